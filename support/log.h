#pragma once

#include <cstdint>
#include <string_view>

#include "support/text.h"

/// One line on standard error for each call, from any thread. Control characters and bytes that
/// are not UTF-8 are escaped, so a client's names cannot forge a line or drive a terminal.
namespace ackmq::log {

enum class Level : std::uint8_t { kDebug, kInfo, kWarning, kError };

void set_level(Level level);
[[nodiscard]] bool enabled(Level level);
void write(Level level, std::string_view message);

template <Level kLevel>
struct Writer {
  template <typename... Args>
  void operator()(std::format_string<const Args&...> format, const Args&... args) const {
    if (enabled(kLevel)) write(kLevel, text(format, args...));
  }
};

inline constexpr Writer<Level::kDebug> debug;
inline constexpr Writer<Level::kInfo> info;
inline constexpr Writer<Level::kWarning> warning;
inline constexpr Writer<Level::kError> error;

}  // namespace ackmq::log
