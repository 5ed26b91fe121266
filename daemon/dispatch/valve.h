#pragma once

#include "dispatch/consumer.h"
#include "dispatch/engine.h"

namespace ackmq::dispatch {

/// A limit that several consumers share: a socket, or a channel's prefetch. While it is shut they
/// line up here, where their queues need not look at them. On opening it lets them go one at a
/// time, for as long as it stays open, so its cost does not grow with the length of the line.
class Valve : Task {
 public:
  explicit Valve(Engine& engine) : engine_{&engine} {}

  void set_open(bool open) {
    open_ = open;
    if (open && has_line()) engine_->schedule(*this);
  }

  /// If not, the consumer joins the line.
  [[nodiscard]] bool admits(Consumer& consumer) {
    if (open_ && (!has_line() || consumer.has_pass)) return true;
    line_up(consumer);
    return false;
  }

 private:
  using Line = List<Consumer, &Consumer::parked_hook>;

  [[nodiscard]] bool has_line() const { return !owed_a_turn_.empty() || !line_.empty(); }
  void run() override;
  void line_up(Consumer& consumer);
  void let_betters_go(Consumer& consumer);

  Engine* engine_;
  Line owed_a_turn_;  ///< These go first.
  Line line_;
  bool open_ = true;
};

/// The limit on what a channel's consumers hold together.
class Window final : public Valve, public Counted<Window> {
 public:
  using Valve::Valve;

  void update() { set_open((prefetch == 0 || unacked < prefetch) && !ledger_full); }

  std::uint32_t prefetch = 0;  ///< 0 is no limit.
  std::uint64_t unacked = 0;
  bool ledger_full = false;
};

}  // namespace ackmq::dispatch
