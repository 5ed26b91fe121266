#include "protocol/error.h"

#include <utility>

namespace ackmq::protocol {

std::string_view name_of(ReplyCode code) {
  switch (code) {
    using enum ReplyCode;
      // clang-format off
    case kNoRoute: return "NO_ROUTE";
    case kConnectionForced: return "CONNECTION_FORCED";
    case kAccessRefused: return "ACCESS_REFUSED";
    case kNotFound: return "NOT_FOUND";
    case kResourceLocked: return "RESOURCE_LOCKED";
    case kPreconditionFailed: return "PRECONDITION_FAILED";
    case kFrameError: return "FRAME_ERROR";
    case kSyntaxError: return "SYNTAX_ERROR";
    case kCommandInvalid: return "COMMAND_INVALID";
    case kChannelError: return "CHANNEL_ERROR";
    case kUnexpectedFrame: return "UNEXPECTED_FRAME";
    case kResourceError: return "RESOURCE_ERROR";
    case kNotAllowed: return "NOT_ALLOWED";
    case kNotImplemented: return "NOT_IMPLEMENTED";
      // clang-format on
  }
  std::unreachable();
}

Error::Error(const std::string& explanation, ReplyCode code)
    : std::runtime_error{text("{} - {}", name_of(code), explanation)}, code_{code} {}

bool Error::closes_connection() const {
  return code_ < ReplyCode::kAccessRefused || code_ > ReplyCode::kPreconditionFailed;
}

std::string Error::reply_text() const {
  const std::string_view whole = what();
  if (whole.size() <= 255) return std::string{whole};
  std::size_t size = 252;
  // Clients decode the text as UTF-8, and some fail on half a character.
  while (size != 0 && (static_cast<unsigned char>(whole[size]) & 0xC0U) == 0x80U) --size;
  return std::string{whole.substr(0, size)} + "...";
}

}  // namespace ackmq::protocol
