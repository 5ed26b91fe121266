#include "protocol/frame.h"

#include "protocol/error.h"

namespace ackmq::protocol {

void throw_frame_too_large(FrameType type, std::size_t size, std::size_t frame_max) {
  throw Error{ReplyCode::kFrameError, "type {}, all octets = <<>>: {{frame_too_large,{},{}}}",
              std::to_underlying(type), size, frame_max - kFrameOverheadBytes};
}

void throw_bad_frame_end(FrameType type, std::uint8_t end) {
  throw Error{ReplyCode::kFrameError, "type {}: {{invalid_frame_end_marker,{}}}",
              std::to_underlying(type), end};
}

}  // namespace ackmq::protocol
