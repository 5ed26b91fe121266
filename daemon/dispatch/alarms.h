#pragma once

#include <map>
#include <set>
#include <utility>

#include "storage/batch.h"
#include "support/clock.h"

namespace ackmq::dispatch {

/// When each of a lane's blocks must next be looked at, for messages that expire. They are kept
/// apart from the blocks, so that a block on disk needs no reading until then.
class Alarms {
 public:
  Alarms(storage::LaneId lane, const std::map<storage::Sequence, Instant>& stored);

  [[nodiscard]] Instant next_due() const {
    return by_time_.empty() ? kNever : by_time_.begin()->first;
  }
  /// The block that is due next. There must be one.
  [[nodiscard]] storage::Sequence next_block() const { return by_time_.begin()->second; }

  /// Never puts an alarm back.
  void set(storage::Sequence block, Instant due);
  /// Until it is set again. A restart still looks at the block.
  void silence(storage::Sequence block);
  /// For a block that has durable messages on disk.
  void write(storage::Sequence block, storage::Batch& batch);

  /// True if there is a stored one to erase, with storage::EraseAlarm.
  [[nodiscard]] bool remove(storage::Sequence block);
  [[nodiscard]] std::vector<storage::Sequence> blocks() const;

 private:
  struct Alarm {
    Instant due = kNever;
    /// What is stored is the earliest ever set: a restart makes held messages ready again.
    Instant earliest = kNever;
    Instant stored = kNever;
  };

  storage::LaneId lane_;
  std::map<storage::Sequence, Alarm> by_block_;
  std::set<std::pair<Instant, storage::Sequence>> by_time_;
};

}  // namespace ackmq::dispatch
