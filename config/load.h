#pragma once

#include <expected>
#include <span>

#include "config/environment.h"
#include "config/settings.h"

namespace ackmq::config {

/// The process should end with this status. What there was to say has been printed.
struct Exit {
  int status;
};

/// The settings for this start, from `arguments` (all of argv), the environment and the YAML file.
/// Answers --help and --version on standard output, with status 0. Logs one line for a mistake,
/// with status 2.
[[nodiscard]] std::expected<Settings, Exit> load(std::span<const char* const> arguments,
                                                 const Environment& environment);

}  // namespace ackmq::config
