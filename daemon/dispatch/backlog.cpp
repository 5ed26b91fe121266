#include "dispatch/backlog.h"

#include <algorithm>

namespace ackmq::dispatch {

Backlog::Backlog(Engine& engine, Task& reader, storage::ObjectId queue, Durability durability,
                 const Engine::StoredLanes& stored)
    : engine_{&engine},
      queue_{queue},
      active_{.reader = &reader, .durability = durability},
      parked_{active_} {
  for (const auto& [number, lane] : stored) {
    if (number <= kParkedLane) open_lane(number, lane);
    if (number == kDelayedLane) timetable(number, lane.record);
  }
  none_ready_from_ = lanes_.size();
}

Lane& Backlog::open_lane(std::uint16_t number, const StoredLane& stored) {
  const bool is_parked = number == kParkedLane;
  if (!is_parked && number >= lanes_.size()) lanes_.resize(number + 1U);
  std::unique_ptr<Lane>& lane = is_parked ? parked_lane_ : lanes_[number];
  lane = std::make_unique<Lane>(*engine_, is_parked ? parked_ : active_,
                                storage::LaneId{.queue = queue_, .number = number}, stored);
  return *lane;
}

Lane& Backlog::parked_lane() { return parked_lane_ ? *parked_lane_ : open_lane(kParkedLane); }

Timetable& Backlog::timetable(std::uint16_t number, Bytes stored) {
  std::unique_ptr<Timetable>& timetable = timetables_.at(number - kDelayedLane);
  if (!timetable) {
    const auto space =
        number == kDelayedLane ? storage::Space::kDurable : storage::Space::kTransient;
    timetable = std::make_unique<Timetable>(
        *engine_, *active_.reader,
        storage::IndexId{.lane = {.queue = queue_, .number = number}, .space = space}, stored);
  }
  return *timetable;
}

std::uint64_t Backlog::delayed_count() const {
  std::uint64_t count = 0;
  for (const auto& timetable : timetables_) count += timetable ? timetable->size() : 0;
  return count;
}

Sequence Backlog::append(Message message, std::uint8_t priority, bool is_retry,
                         const Admission& admission) {
  const auto number = static_cast<std::uint16_t>((2 * priority) + (is_retry ? 1 : 0));
  none_ready_from_ = std::max<std::size_t>(none_ready_from_, number + 1U);
  Lane& lane = number < lanes_.size() && lanes_[number] ? *lanes_[number] : open_lane(number);
  return lane.append(std::move(message), admission);
}

void Backlog::requeue(Sequence sequence) {
  none_ready_from_ = std::max<std::size_t>(none_ready_from_, lane_of(sequence) + 1U);
  lane(sequence).requeue(sequence);
}

std::optional<Lane::Head> Backlog::peek() {
  for (; none_ready_from_ != 0; --none_ready_from_) {
    Lane* lane = lanes_[none_ready_from_ - 1].get();
    if (lane != nullptr && lane->ready().messages != 0) return lane->peek();
  }
  return std::nullopt;
}

Lane* Backlog::next_alarm() {
  Lane* first = nullptr;
  for (const auto& lane : lanes_) {
    if (lane && lane->next_alarm() < (first == nullptr ? kNever : first->next_alarm()))
      first = lane.get();
  }
  return first;
}

Sequence Backlog::delay(const Message& message, Instant due) {
  const std::uint16_t number =
      survives(message, durability()) ? kDelayedLane : kDelayedTransientLane;
  return first_in_lane(number) + timetable(number).add(due, message).serial;
}

void Backlog::remove_delayed(Sequence sequence, Instant due) {
  const std::uint16_t number = lane_of(sequence);
  timetable(number).remove({.due = due, .serial = sequence - first_in_lane(number)});
}

std::optional<Backlog::Due> Backlog::peek_due() {
  std::optional<Due> first;
  for (const std::uint16_t number : {kDelayedLane, kDelayedTransientLane}) {
    const auto& timetable = timetables_.at(number - kDelayedLane);
    std::optional<Timetable::Due> due = timetable ? timetable->peek() : std::nullopt;
    if (!due || (first && first->key < due->key)) continue;
    const Sequence sequence = first_in_lane(number) + due->key.serial;
    first = Due{std::move(*due), sequence};
  }
  for (const auto& timetable : timetables_) {
    if (first && timetable && timetable->may_precede(first->key)) return std::nullopt;
  }
  return first;
}

Instant Backlog::next_due() const {
  Instant due = kNever;
  for (const auto& timetable : timetables_) {
    if (timetable) due = std::min(due, timetable->next_due());
  }
  return due;
}

void Backlog::purge() {
  for (const auto& lane : lanes_) {
    if (lane) lane->purge();
  }
  for (const auto& timetable : timetables_) {
    if (timetable) timetable->clear();
  }
}

void Backlog::destroy() {
  for (const auto& lane : lanes_) {
    if (lane) lane->destroy();
  }
  if (parked_lane_) parked_lane_->destroy();
  purge();
}

}  // namespace ackmq::dispatch
