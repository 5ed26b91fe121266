#pragma once

#include <span>
#include <string>
#include <variant>
#include <vector>

#include "config/environment.h"
#include "config/settings.h"

namespace ackmq::config {

/// What the defaults depend on, besides the environment.
struct Host {
  bool is_root;
  std::string default_file;  ///< Read if it exists and no other file is named.
};

struct Resolution {
  /// The answer to --help or --version.
  struct Printout {
    std::string text;
  };
  struct Refusal {
    std::string reason;
  };

  std::variant<Settings, Printout, Refusal> outcome;
  std::vector<std::string> warnings;
};

/// Lays the flags over the environment over the file over the defaults, and prints nothing. A bad
/// value is refused even when a later one would replace it.
[[nodiscard]] Resolution resolve(std::span<const char* const> arguments,
                                 const Environment& environment, const Host& host);

}  // namespace ackmq::config
