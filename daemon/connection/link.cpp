#include "connection/link.h"

#include <algorithm>

#include "protocol/error.h"

namespace ackmq::connection {

void Link::send_shared_body(ChannelNumber channel, const dispatch::Message& message, Bytes body) {
  const std::size_t step = login.frame_max - protocol::kFrameOverheadBytes;
  for (std::size_t at = 0; at < body.size(); at += step) {
    const Bytes piece = body.substr(at, step);
    send_bytes([&](auto& sink) {
      protocol::write_frame_header(sink, protocol::FrameType::kBody, channel, piece.size());
    });
    output.share(message.record(), piece);
    send_bytes([](auto& sink) { sink.integer(protocol::kFrameEnd); });
  }
}

void Link::reply_after(storage::Position position) {
  dispatch::Committer& committer = engine().committer();
  if (position <= committer.committed()) return;
  committer.hurry(position);
  output.hold_until(position);
}

void Link::reply_after_own_changes() {
  if (moved_messages) reply_after(engine().committer().latest());
}

void Link::hold(std::size_t bytes) {
  const std::size_t limit = std::max(128_MiB, 2 * broker->options().max_message_bytes);
  if (bytes > limit - held_bytes_) {
    throw protocol::Error{protocol::ReplyCode::kPreconditionFailed,
                          "a connection may hold at most {} MiB of unfinished messages and "
                          "uncommitted transactions",
                          limit / 1_MiB};
  }
  held_bytes_ += bytes;
}

}  // namespace ackmq::connection
