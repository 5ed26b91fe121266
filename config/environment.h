#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace ackmq::config {

using Environment = std::map<std::string, std::string, std::less<>>;

[[nodiscard]] Environment process_environment();

/// An empty variable counts as unset.
[[nodiscard]] std::optional<std::string> lookup(const Environment& environment,
                                                std::string_view name);

}  // namespace ackmq::config
