#pragma once

#include <cstddef>

#include "dispatch/consumer.h"

namespace ackmq::dispatch {

/// A queue's consumers, and whose turn it is: the highest priority first, and round among equals.
class Rota : Pinned {
 public:
  /// With `single_active`, only the first to subscribe gets turns. With `preempts` too, it gives
  /// way to a higher priority as soon as it holds nothing.
  Rota(bool single_active, bool preempts)
      : single_active_{single_active}, preempts_{single_active && preempts} {}

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] auto& all() { return all_; }
  [[nodiscard]] bool has_exclusive() const { return !all_.empty() && all_.front().exclusive; }
  /// Not all have the default priority.
  [[nodiscard]] bool ranked() const { return ranked_ != 0; }
  [[nodiscard]] bool single_active() const { return single_active_; }

  void add(Consumer& consumer);
  void remove(Consumer& consumer);
  /// The consumer may have room again.
  void offer(Consumer& consumer);
  /// If it is the single active consumer, the next takes over.
  void yield(Consumer& consumer);

  /// The first with room, or null.
  [[nodiscard]] Consumer* next() {
    return next([](const Consumer&) { return true; });
  }
  [[nodiscard]] Consumer* next(auto suits) {
    for (auto each = turns_.begin(); each != turns_.end();) {
      Consumer& consumer = *each++;
      if (can_take(consumer) && suits(consumer)) return &consumer;
    }
    return nullptr;
  }
  void served(Consumer& consumer);

 private:
  struct HigherPriority {
    bool operator()(const Consumer& left, const Consumer& right) const {
      return left.priority > right.priority;
    }
  };

  /// If not, it loses its turns until it is offered again.
  static bool can_take(Consumer& consumer);

  [[nodiscard]] bool active_is_outranked() const;

  bool single_active_;
  bool preempts_;
  List<Consumer, &Consumer::subscribed_hook> all_;
  std::size_t size_ = 0;
  std::size_t ranked_ = 0;
  Multiset<Consumer, &Consumer::turn_hook, HigherPriority> turns_;  ///< Not known to be busy.
};

}  // namespace ackmq::dispatch
