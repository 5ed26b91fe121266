#pragma once

#include <span>
#include <string>
#include <string_view>

namespace ackmq::config {

inline constexpr std::string_view kVariablePrefix = "ACKMQ_";

/// data_dir gives --data-dir.
[[nodiscard]] std::string flag_name(std::string_view key);

/// data_dir gives ACKMQ_DATA_DIR.
[[nodiscard]] std::string variable_name(std::string_view key);

/// The name in `known`, which must not be empty, that `typed` is most likely a slip for.
[[nodiscard]] std::string nearest(std::string_view typed, std::span<const std::string> known);

}  // namespace ackmq::config
