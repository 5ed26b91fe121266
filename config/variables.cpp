#include "config/variables.h"

#include <algorithm>

#include "config/names.h"
#include "support/text.h"

namespace ackmq::config {
namespace {

constexpr std::string_view kFileVariable = "ACKMQ_CONFIG";

std::vector<std::string> warn_of_unknown(const Environment& environment) {
  std::vector<std::string> known{std::string{kFileVariable}};
  for (const Setting& setting : schema()) known.push_back(variable_name(setting.key));

  std::vector<std::string> warnings;
  for (const auto& [name, value] : environment) {
    if (name.starts_with(kVariablePrefix) && !value.empty() &&
        !std::ranges::contains(known, name)) {
      warnings.push_back(
          text("ignoring unknown variable {}; the nearest is {}", name, nearest(name, known)));
    }
  }
  return warnings;
}

}  // namespace

Variables read_variables(const Environment& environment) {
  Variables variables{.config_file = lookup(environment, kFileVariable),
                      .warnings = warn_of_unknown(environment)};
  for (const Setting& setting : schema()) {
    for (const std::string& name :
         {variable_name(setting.key), std::string{setting.rabbitmq_variable}}) {
      const auto value = lookup(environment, name);
      if (!value) continue;
      const std::string origin = setting.secret ? name : text("{}={}", name, *value);
      if (name == "ACKMQ_PORT" && value->starts_with("tcp://")) {
        variables.warnings.push_back(
            text("ignoring {}, which Kubernetes sets for a Service named ackmq", origin));
        continue;
      }
      variables.assignments.emplace_back(&setting, *value, origin);
      break;
    }
  }
  return variables;
}

}  // namespace ackmq::config
