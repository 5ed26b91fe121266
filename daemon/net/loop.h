#pragma once

#include <asio/io_context.hpp>
#include <asio/steady_timer.hpp>
#include <functional>
#include <span>
#include <vector>

#include "connection/broker.h"
#include "support/clock.h"
#include "support/intrusive.h"

namespace ackmq::net {

/// Something that writes at the end of a turn.
class Flushable : Pinned {
 public:
  virtual void flush() = 0;

 protected:
  ~Flushable() = default;

 private:
  friend class Loop;
  ListHook hook_;
};

/// Groups events into turns. A turn takes in whatever is ready, then dispatches once, hands the
/// journal one batch, and writes each socket once.
class Loop : Pinned {
 public:
  /// `after_turn` is called at the end of each.
  Loop(asio::io_context& io, const Clock& clock, connection::Broker& broker,
       std::function<void()> after_turn);

  [[nodiscard]] connection::Broker& broker() const { return *broker_; }
  [[nodiscard]] const Clock& clock() const { return *clock_; }
  /// Shared by all sockets, so that an idle one holds no buffer.
  [[nodiscard]] std::span<char> read_buffer() { return read_buffer_.fillable(); }

  /// Every handler that touches the broker calls this first.
  void begin_event();
  void flush_soon(Flushable& flushable) { to_flush_.add(flushable); }

 private:
  void request_turn();
  void end_turn();
  void wake_at(Instant due);

  asio::io_context* io_;
  const Clock* clock_;
  connection::Broker* broker_;
  std::function<void()> after_turn_;
  asio::steady_timer timer_;
  Instant timer_due_ = kNever;
  bool turn_requested_ = false;
  List<Flushable, &Flushable::hook_> to_flush_;
  SharedBytes read_buffer_{512_KiB};
};

}  // namespace ackmq::net
