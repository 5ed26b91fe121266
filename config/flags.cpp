#include "config/flags.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "config/names.h"
#include "support/text.h"
#include "support/version.h"

namespace ackmq::config {
namespace {

std::string help(std::string_view default_file) {
  std::string page = text(
      "ackmq, an AMQP 0-9-1 message broker\n\n"
      "Usage: ackmq [flags]\n\n"
      "A setting comes from its flag (--data-dir), else its variable (ACKMQ_DATA_DIR),\n"
      "else the YAML file (data_dir), else its default.\n\n"
      "  -h, --help\n      Print this help.\n"
      "  --version\n      Print the version.\n"
      "  --config FILE\n      The YAML file.\n      Default: {}, if it exists\n",
      default_file);
  for (const Setting& setting : schema()) {
    const std::string name = setting.secret ? variable_name(setting.key) + " (no flag)"
                                            : flag_name(setting.key) + " VALUE";
    page += text("  {}\n      {}.\n      Takes {}.\n", name, setting.help, setting.binding.allowed);
    if (!setting.secret) page += text("      Default: {}\n", setting.binding.shown_default);
  }
  return page;
}

/// Names the flag alone: its value, or the arguments after it, may be a password.
[[noreturn]] void refuse_unknown(std::string_view argument, const CLI::App& app) {
  const std::string_view name = argument.substr(0, argument.find('='));
  if (!name.starts_with('-')) throw Mistake{text("unexpected argument {}; see --help", name)};
  for (const Setting& setting : schema()) {
    if (setting.secret && name.starts_with(flag_name(setting.key))) {
      throw Mistake{text("{} has no flag, which other users could see; set {} or use the file",
                         setting.key, variable_name(setting.key))};
    }
  }
  std::vector<std::string> known;
  for (const CLI::Option* option : app.get_options()) known.push_back(option->get_name());
  throw Mistake{text("unknown flag {}; the nearest is {}", name, nearest(name, known))};
}

std::optional<std::string> value_of(const CLI::App& app, const std::string& flag) {
  const CLI::results_t& values = app.get_option(flag)->results();
  if (values.empty()) return std::nullopt;
  // CLI11 takes the next flag as the value when the value is missing.
  if (values.back().empty() || values.back().starts_with("--")) {
    throw Mistake{text("{} needs a value; see --help", flag)};
  }
  return values.back();
}

}  // namespace

Flags read_flags(std::span<const char* const> arguments, std::string_view default_file) {
  CLI::App app;
  app.allow_extras();
  app.option_defaults()->take_last();
  app.set_version_flag("--version", text("ackmq {}\n", version()));
  app.add_option("--config")->type_name("FILE");
  for (const Setting& setting : schema()) {
    if (!setting.secret) app.add_option(flag_name(setting.key))->type_name("VALUE");
  }

  try {
    app.parse(static_cast<int>(arguments.size()), arguments.data());
  } catch (const CLI::CallForHelp&) {
    return {.printout = help(default_file)};
  } catch (const CLI::CallForVersion& call) {
    return {.printout = call.what()};
  } catch (const CLI::ParseError& error) {
    throw Mistake{text("{}; see --help", error.what())};
  }

  Flags flags{.config_file = value_of(app, "--config")};
  for (const Setting& setting : schema()) {
    if (setting.secret) continue;
    const std::string flag = flag_name(setting.key);
    if (const auto value = value_of(app, flag)) {
      flags.assignments.emplace_back(&setting, *value, text("{}={}", flag, *value));
    }
  }
  if (const auto unknown = app.remaining(); !unknown.empty()) refuse_unknown(unknown.front(), app);
  return flags;
}

}  // namespace ackmq::config
