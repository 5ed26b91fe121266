#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <deque>
#include <utility>

#include "dispatch/consumer.h"
#include "storage/batch.h"

namespace ackmq::dispatch {

enum class DeliveryTag : std::uint64_t {};

/// A channel's unacked deliveries, by tag. They are kept in runs, without their messages, so that a
/// channel can hold millions and settle them in any order.
class Ledger {
 public:
  /// Tags rise.
  void add(DeliveryTag tag, Consumer& consumer, storage::Sequence sequence, Instant now);

  /// Unacked, and not staged.
  [[nodiscard]] bool is_open(DeliveryTag tag) const;
  /// Bounds the memory of a channel that never acks. It takes over two million deliveries.
  [[nodiscard]] bool full() const { return runs_.size() - spent_runs_ >= kMostRuns; }

  /// Forgets the open deliveries from `first` to `last`, and calls `visit(tag, consumer,
  /// sequence)`.
  void remove(DeliveryTag first, DeliveryTag last, auto visit) {
    for_each_open(first, last, [&](Run& run, unsigned offset) {
      run.held &= ~bit(offset);
      if (run.held == 0) ++spent_runs_;
      visit(DeliveryTag{run.first_tag + offset}, *run.consumer, run.first_sequence + offset);
    });
    drop_spent_runs();
  }

  /// Sets aside, for a transaction, the open deliveries from `first` to `last`, and calls
  /// `visit(tag)`. They stay unacked.
  void stage(DeliveryTag first, DeliveryTag last, auto visit) {
    for_each_open(first, last, [&](Run& run, unsigned offset) {
      run.staged |= bit(offset);
      visit(DeliveryTag{run.first_tag + offset});
    });
  }
  void unstage(DeliveryTag tag);

  /// Calls `visit(tag, consumer, sequence)` for the deliveries from `cursor` on that have been out
  /// for `timeout`, to consumers with that timeout, and moves the cursor past them. Returns when
  /// the next is due, which is now if it stopped at `most`.
  Instant for_each_overdue(DeliveryTag& cursor, Duration timeout, Instant now, std::size_t most,
                           auto visit) {
    std::size_t count = 0;
    for (std::size_t index = index_of(cursor); index < runs_.size(); ++index) {
      const Run& run = runs_[index];
      if (run.held != 0 && run.consumer->timeout == timeout) {
        if (run.delivered_at + timeout > now || count >= most)
          return std::max(now, run.delivered_at + timeout);
        for (std::uint64_t held = run.held; held != 0; held &= held - 1, ++count) {
          const auto offset = static_cast<unsigned>(std::countr_zero(held));
          visit(DeliveryTag{run.first_tag + offset}, *run.consumer, run.first_sequence + offset);
        }
      }
      cursor = DeliveryTag{run.first_tag + run.length};
    }
    return kNever;
  }

 private:
  static constexpr unsigned kRunLength = 64;
  static constexpr std::size_t kMostRuns = 1U << 21U;

  /// Consecutive tags, for consecutive messages, to one consumer at one time. The masks have a bit
  /// for each.
  struct Run {
    std::uint64_t first_tag;
    storage::Sequence first_sequence;
    Ref<Consumer> consumer;
    std::uint64_t held;
    std::uint64_t staged;
    Instant delivered_at;
    unsigned length;
  };

  static std::uint64_t bit(std::uint64_t offset) { return std::uint64_t{1} << offset; }

  /// The first run that does not end before `tag`.
  [[nodiscard]] std::size_t index_of(DeliveryTag tag) const;
  void drop_spent_runs();

  void for_each_open(DeliveryTag first, DeliveryTag last, auto visit) {
    const std::uint64_t from = std::to_underlying(first);
    const std::uint64_t to = std::to_underlying(last);
    for (std::size_t index = index_of(first); index < runs_.size(); ++index) {
      Run& run = runs_[index];
      if (run.first_tag > to) break;
      std::uint64_t open = run.held & ~run.staged;
      if (from > run.first_tag) open &= ~(bit(from - run.first_tag) - 1);
      const bool is_last = to - run.first_tag < run.length;
      if (is_last) open &= (bit(to - run.first_tag) << 1U) - 1;
      for (; open != 0; open &= open - 1) visit(run, static_cast<unsigned>(std::countr_zero(open)));
      if (is_last) break;
    }
  }

  std::deque<Run> runs_;
  std::size_t spent_runs_ = 0;  ///< Wholly settled, but behind a run that is not.
};

}  // namespace ackmq::dispatch
