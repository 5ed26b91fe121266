#include "config/resolve.h"

#include <filesystem>
#include <system_error>

#include "config/file.h"
#include "config/flags.h"
#include "config/variables.h"
#include "support/text.h"

namespace ackmq::config {
namespace {

namespace fs = std::filesystem;

std::vector<Assignment> read_chosen_file(const Flags& flags, const Variables& variables,
                                         const Host& host) {
  if (flags.config_file) return read_file(*flags.config_file);
  if (variables.config_file) return read_file(*variables.config_file);
  // A file that we may not look at is not absent: reading it reports why.
  std::error_code error;
  if (fs::symlink_status(host.default_file, error).type() == fs::file_type::not_found) return {};
  return read_file(host.default_file);
}

void assign_all(std::span<const Assignment> assignments, Settings& settings) {
  for (const auto& [setting, value, origin] : assignments) {
    if (!setting->binding.assign(settings, value)) {
      throw Mistake{text("{}: expected {}", origin, setting->binding.allowed)};
    }
  }
}

fs::path default_data_dir(const Environment& environment, const Host& host) {
  if (const auto state = lookup(environment, "STATE_DIRECTORY")) return *state;
  if (host.is_root) return "/var/lib/ackmq";
  if (const auto data = lookup(environment, "XDG_DATA_HOME")) return fs::path{*data} / "ackmq";
  if (const auto home = lookup(environment, "HOME")) return fs::path{*home} / ".local/share/ackmq";
  throw Mistake{"HOME is not set, so there is no default data directory; give one with --data-dir"};
}

}  // namespace

Resolution resolve(std::span<const char* const> arguments, const Environment& environment,
                   const Host& host) {
  const Variables variables = read_variables(environment);
  try {
    const Flags flags = read_flags(arguments, host.default_file);
    if (flags.printout) return {.outcome = Resolution::Printout{*flags.printout}};

    Settings settings;
    assign_all(read_chosen_file(flags, variables, host), settings);
    assign_all(variables.assignments, settings);
    assign_all(flags.assignments, settings);
    if (settings.data_dir.empty()) settings.data_dir = default_data_dir(environment, host);
    return {.outcome = settings, .warnings = variables.warnings};
  } catch (const Mistake& mistake) {
    return {.outcome = Resolution::Refusal{mistake.what()}};
  }
}

}  // namespace ackmq::config
