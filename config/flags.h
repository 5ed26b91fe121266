#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/assignment.h"

namespace ackmq::config {

struct Flags {
  std::optional<std::string> printout;  ///< The answer to --help or --version.
  std::optional<std::string> config_file;
  std::vector<Assignment> assignments;
};

/// `arguments` starts with the program's name. `default_file` is for the help. Throws Mistake.
[[nodiscard]] Flags read_flags(std::span<const char* const> arguments,
                               std::string_view default_file);

}  // namespace ackmq::config
