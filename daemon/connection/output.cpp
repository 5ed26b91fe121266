#include "connection/output.h"

#include <algorithm>

namespace ackmq::connection {
namespace {

/// Small enough for the allocator's per-thread cache.
constexpr std::size_t kBufferBytes = 28_KiB;

}  // namespace

void Output::start_chunk(std::size_t count) {
  if (count > spare_.size()) {
    buffer_ = SharedBytes{std::max(count, kBufferBytes)};
    spare_ = buffer_.fillable();
  }
  chunks_.emplace_back(buffer_, Bytes{spare_.data(), 0}, held_until_);
  extendable_ = true;
}

void Output::share(const SharedBytes& owner, Bytes bytes) {
  chunks_.emplace_back(owner, bytes, held_until_);
  size_ += bytes.size();
  extendable_ = false;
}

void Output::hold_until(storage::Position position) {
  if (position <= held_until_) return;
  held_until_ = position;
  extendable_ = false;
}

std::span<Bytes> Output::peek(std::span<Bytes> pieces, storage::Position committed) const {
  std::size_t count = 0;
  for (const Chunk& chunk : chunks_) {
    if (count == pieces.size() || chunk.after > committed) break;
    pieces[count++] = chunk.bytes;
  }
  return pieces.first(count);
}

void Output::consume(std::size_t count) {
  size_ -= count;
  while (!chunks_.empty() && chunks_.front().bytes.size() <= count) {
    count -= chunks_.front().bytes.size();
    chunks_.pop_front();
  }
  if (!chunks_.empty()) {
    chunks_.front().bytes.remove_prefix(count);
    return;
  }
  buffer_ = {};
  spare_ = {};
  extendable_ = false;
}

}  // namespace ackmq::connection
