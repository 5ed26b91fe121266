#pragma once

#include <chrono>

namespace ackmq {

using Duration = std::chrono::nanoseconds;
using Instant = std::chrono::sys_time<Duration>;

inline constexpr Instant kNever = Instant::max();

/// The wall time at start, advanced by a steady clock. Stored times stay meaningful across a
/// restart, and a jump of the wall clock while running moves no deadline.
class Clock {
 public:
  [[nodiscard]] Instant now() const { return wall_ + (std::chrono::steady_clock::now() - steady_); }
  [[nodiscard]] std::chrono::steady_clock::time_point to_steady(Instant instant) const {
    return steady_ + (instant - wall_);
  }

 private:
  Instant wall_ = std::chrono::system_clock::now();
  std::chrono::steady_clock::time_point steady_ = std::chrono::steady_clock::now();
};

}  // namespace ackmq
