#include <catch2/catch.hpp>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "config/schema.h"
#include "support/text.h"

namespace ackmq::config {
namespace {

TEST_CASE("the table in docs/configuration.md is the code's") {
  std::ifstream page{std::filesystem::path{__FILE__}.parent_path() /
                     "../../../docs/configuration.md"};
  REQUIRE(page.is_open());
  std::vector<std::string> documented;
  for (std::string line; std::getline(page, line);) {
    if (!line.starts_with("| `")) continue;
    std::erase(line, '`');
    documented.push_back(line);
  }

  std::vector<std::string> described;
  for (const Setting& setting : schema()) {
    described.push_back(text("| {} | {} | {} | {} |", setting.key, setting.help,
                             setting.binding.shown_default, setting.binding.allowed));
  }
  CHECK(documented == described);
}

}  // namespace
}  // namespace ackmq::config
