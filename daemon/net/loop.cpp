#include "net/loop.h"

#include <asio/post.hpp>

namespace ackmq::net {

Loop::Loop(asio::io_context& io, const Clock& clock, connection::Broker& broker,
           std::function<void()> after_turn)
    : io_{&io}, clock_{&clock}, broker_{&broker}, after_turn_{std::move(after_turn)}, timer_{io} {}

void Loop::begin_event() {
  broker_->engine().set_time(clock_->now());
  request_turn();
}

// NOLINTBEGIN(misc-no-recursion): a posted handler runs only after its poster has returned
void Loop::request_turn() {
  // Asio runs this after the handlers that are already ready.
  if (!std::exchange(turn_requested_, true)) asio::post(*io_, [this] { end_turn(); });
}

void Loop::end_turn() {
  turn_requested_ = false;
  dispatch::Engine& engine = broker_->engine();
  engine.set_time(clock_->now());
  wake_at(engine.end_turn());
  while (Flushable* flushable = to_flush_.take()) flushable->flush();
  if (engine.has_tasks()) request_turn();
  after_turn_();
}
// NOLINTEND(misc-no-recursion)

/// Setting a timer costs a system call, so one that would only fire early is left alone.
void Loop::wake_at(Instant due) {
  if (due >= timer_due_) return;
  timer_due_ = due;
  timer_.expires_at(clock_->to_steady(due));
  timer_.async_wait([this](std::error_code error) {
    if (error) return;
    timer_due_ = kNever;
    begin_event();
  });
}

}  // namespace ackmq::net
