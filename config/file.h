#pragma once

#include <string>
#include <vector>

#include "config/assignment.h"

namespace ackmq::config {

/// Reads a YAML file of `key: value` lines. Throws Mistake, which names the line but never quotes
/// a value: one slip in the syntax can make a password part of any other.
[[nodiscard]] std::vector<Assignment> read_file(const std::string& path);

}  // namespace ackmq::config
