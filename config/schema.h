#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "config/settings.h"

namespace ackmq::config {

/// How text reaches one member of Settings.
struct Binding {
  /// Returns false, and changes nothing, if the text is not allowed.
  std::function<bool(Settings&, std::string_view)> assign;
  std::string allowed;
  std::string shown_default;
};

/// The one description of a setting. Its flag, variable, line in the file and help derive from it.
struct Setting {
  std::string_view key;
  std::string_view help;
  Binding binding;
  std::string_view rabbitmq_variable;
  bool secret = false;  ///< Never printed, and has no flag, which `ps` would show to anyone.
};

[[nodiscard]] std::span<const Setting> schema();

}  // namespace ackmq::config
