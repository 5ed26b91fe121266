#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/assignment.h"
#include "config/environment.h"

namespace ackmq::config {

struct Variables {
  std::optional<std::string> config_file;
  std::vector<Assignment> assignments;
  std::vector<std::string> warnings;
};

[[nodiscard]] Variables read_variables(const Environment& environment);

}  // namespace ackmq::config
