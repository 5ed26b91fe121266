#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "support/text.h"

namespace ackmq::protocol {

enum class ReplyCode : std::uint16_t {
  kNoRoute = 312,
  kConnectionForced = 320,
  kAccessRefused = 403,
  kNotFound = 404,
  kResourceLocked = 405,
  kPreconditionFailed = 406,
  kFrameError = 501,
  kSyntaxError = 502,
  kCommandInvalid = 503,
  kChannelError = 504,
  kUnexpectedFrame = 505,
  kResourceError = 506,
  kNotAllowed = 530,
  kNotImplemented = 540,
};

[[nodiscard]] std::string_view name_of(ReplyCode code);

/// A peer's mistake. Its code decides whether the channel or the whole connection closes.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  Error(ReplyCode code, std::format_string<const Args&...> format, const Args&... args)
      : Error{text(format, args...), code} {}

  [[nodiscard]] ReplyCode code() const { return code_; }
  [[nodiscard]] bool closes_connection() const;
  /// Such as "NOT_FOUND - no queue ...", cut between characters to fit a short string.
  [[nodiscard]] std::string reply_text() const;

 private:
  Error(const std::string& explanation, ReplyCode code);

  ReplyCode code_;
};

}  // namespace ackmq::protocol
