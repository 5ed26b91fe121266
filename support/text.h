#pragma once

#include <format>
#include <string>
#include <string_view>

namespace ackmq {

[[nodiscard, gnu::noinline]] std::string vtext(std::string_view format, std::format_args args);

/// std::format, with its machinery compiled once instead of in every file.
template <typename... Args>
[[nodiscard]] std::string text(std::format_string<const Args&...> format, const Args&... args) {
  return vtext(format.get(), std::make_format_args(args...));
}

}  // namespace ackmq
