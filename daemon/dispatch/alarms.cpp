#include "dispatch/alarms.h"

#include <algorithm>
#include <ranges>

namespace ackmq::dispatch {

using storage::Sequence;

Alarms::Alarms(storage::LaneId lane, const std::map<Sequence, Instant>& stored) : lane_{lane} {
  for (const auto& [block, due] : stored) {
    set(block, due);
    by_block_.at(block).stored = due;
  }
}

void Alarms::set(Sequence block, Instant due) {
  Alarm& alarm = by_block_[block];
  if (due >= alarm.due) return;
  by_time_.erase({alarm.due, block});
  by_time_.emplace(due, block);
  alarm.due = due;
  alarm.earliest = std::min(alarm.earliest, due);
}

void Alarms::silence(Sequence block) {
  by_time_.erase({std::exchange(by_block_.at(block).due, kNever), block});
}

void Alarms::write(Sequence block, storage::Batch& batch) {
  const auto found = by_block_.find(block);
  if (found == by_block_.end() || found->second.earliest == found->second.stored) return;
  found->second.stored = found->second.earliest;
  batch.changes.emplace_back(
      storage::PutAlarm{.block = {.lane = lane_, .first = block},
                        .due = found->second.stored.time_since_epoch().count()});
}

bool Alarms::remove(Sequence block) {
  const auto node = by_block_.extract(block);
  if (!node) return false;
  by_time_.erase({node.mapped().due, block});
  return node.mapped().stored != kNever;
}

std::vector<Sequence> Alarms::blocks() const {
  return {std::from_range, std::views::keys(by_block_)};
}

}  // namespace ackmq::dispatch
