#include "config/names.h"

#include <algorithm>
#include <cctype>
#include <cstddef>
#include <numeric>
#include <utility>
#include <vector>

namespace ackmq::config {
namespace {

char upper(char letter) {
  return static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
}

/// How many letters must be dropped or added, ignoring case.
std::size_t edits_between(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::ranges::iota(row, 0UZ);
  for (const char letter : from) {
    std::size_t diagonal = row.front()++;
    for (std::size_t column = 1; column < row.size(); ++column) {
      const bool same = upper(letter) == upper(to[column - 1]);
      const std::size_t edits = same ? diagonal : std::min(row[column], row[column - 1]) + 1;
      diagonal = std::exchange(row[column], edits);
    }
  }
  return row.back();
}

}  // namespace

std::string flag_name(std::string_view key) {
  std::string name = "--";
  for (const char letter : key) name += letter == '_' ? '-' : letter;
  return name;
}

std::string variable_name(std::string_view key) {
  std::string name{kVariablePrefix};
  for (const char letter : key) name += upper(letter);
  return name;
}

std::string nearest(std::string_view typed, std::span<const std::string> known) {
  // Relative to the lengths, or "user" would be nearer to "port" than to "default_user".
  return *std::ranges::min_element(known, {}, [typed](const std::string& name) {
    return static_cast<double>(edits_between(typed, name)) /
           static_cast<double>(typed.size() + name.size());
  });
}

}  // namespace ackmq::config
