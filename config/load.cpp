#include "config/load.h"

#include <unistd.h>

#include <iostream>
#include <variant>

#include "config/resolve.h"
#include "support/log.h"

namespace ackmq::config {

std::expected<Settings, Exit> load(std::span<const char* const> arguments,
                                   const Environment& environment) {
  const Host host{.is_root = geteuid() == 0, .default_file = "/etc/ackmq/ackmq.yaml"};
  const auto [outcome, warnings] = resolve(arguments, environment, host);

  if (const auto* printout = std::get_if<Resolution::Printout>(&outcome)) {
    std::cout << printout->text << std::flush;
    return std::unexpected{Exit{0}};
  }
  if (const auto* refusal = std::get_if<Resolution::Refusal>(&outcome)) {
    log::error("{}", refusal->reason);
    return std::unexpected{Exit{2}};
  }
  for (const std::string& warning : warnings) log::warning("{}", warning);
  return std::get<Settings>(outcome);
}

}  // namespace ackmq::config
