#pragma once

#include <deque>
#include <span>

#include "storage/batch.h"
#include "support/bytes.h"

namespace ackmq::connection {

/// What a connection has yet to send, in order. Empty, it holds no buffer.
class Output {
 public:
  [[nodiscard]] std::size_t size() const { return size_; }

  /// Appends `count` bytes, for the caller to fill at once.
  [[nodiscard]] std::span<char> extend(std::size_t count) {
    if (count > spare_.size() || !extendable_) start_chunk(count);
    Bytes& last = chunks_.back().bytes;
    last = {last.data(), last.size() + count};
    size_ += count;
    return std::exchange(spare_, spare_.subspan(count)).first(count);
  }

  /// Appends `bytes`, which lie within `owner`, without copying them.
  void share(const SharedBytes& owner, Bytes bytes);

  /// Whatever is appended from now on waits until `position` has committed. That makes a reply
  /// durable without stopping the input, and keeps every later reply behind it.
  void hold_until(storage::Position position);

  /// Fills `pieces` with what may be sent now, and returns the part that it filled.
  [[nodiscard]] std::span<Bytes> peek(std::span<Bytes> pieces, storage::Position committed) const;
  void consume(std::size_t count);
  [[nodiscard]] storage::Position held_until() const { return held_until_; }

 private:
  struct Chunk {
    SharedBytes owner;
    Bytes bytes;
    storage::Position after;
  };

  [[gnu::noinline]] void start_chunk(std::size_t count);

  std::deque<Chunk> chunks_;
  SharedBytes buffer_;
  std::span<char> spare_;    ///< The unused end of buffer_.
  bool extendable_ = false;  ///< The last chunk ends where spare_ starts.
  storage::Position held_until_{};
  std::size_t size_ = 0;
};

}  // namespace ackmq::connection
