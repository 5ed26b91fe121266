#pragma once

#include <catch2/catch.hpp>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <system_error>
#include <variant>
#include <vector>

#include "config/resolve.h"
#include "support/pinned.h"

namespace ackmq::config {

/// One start of the broker by an ordinary user, with a scratch directory for its files.
class Start : Pinned {
 public:
  Start() { REQUIRE(mkdtemp(directory.data()) != nullptr); }
  ~Start() {
    std::error_code ignored;
    std::filesystem::remove_all(directory, ignored);
  }

  /// Returns the file's path. The default name is the one that is read without being asked for.
  std::string write(std::string_view contents, const std::string& name = "ackmq.yaml") const {
    std::string path = directory + "/" + name;
    std::ofstream{path} << contents;
    return path;
  }

  [[nodiscard]] Resolution run(std::vector<const char*> flags = {}) const {
    flags.insert(flags.begin(), "ackmq");
    return resolve(flags, environment,
                   {.is_root = is_root, .default_file = directory + "/ackmq.yaml"});
  }

  [[nodiscard]] Settings settings(const std::vector<const char*>& flags = {}) const {
    REQUIRE(refusal(flags) == "accepted");
    return std::get<Settings>(run(flags).outcome);
  }

  /// The reason, with the scratch directory left out of any path.
  [[nodiscard]] std::string refusal(const std::vector<const char*>& flags = {}) const {
    const Resolution resolution = run(flags);
    const auto* refused = std::get_if<Resolution::Refusal>(&resolution.outcome);
    if (refused == nullptr) return "accepted";
    std::string reason = refused->reason;
    const std::size_t path = reason.find(directory + "/");
    return path == std::string::npos ? reason : reason.erase(path, directory.size() + 1);
  }

  std::string directory = std::filesystem::temp_directory_path() / "ackmq-config-XXXXXX";
  Environment environment{{"HOME", "/home/ada"}};
  bool is_root = false;
};

}  // namespace ackmq::config
