#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "dispatch/lane.h"
#include "dispatch/timetable.h"

namespace ackmq::dispatch {

/// The numbers of a queue's lanes. They are stored. Each priority has two lanes below these: an
/// even one for new messages, and above it one for those that are back from a backoff.
inline constexpr std::uint16_t kParkedLane = 512;
inline constexpr std::uint16_t kDelayedLane = 513;
inline constexpr std::uint16_t kDelayedTransientLane = 514;
inline constexpr std::uint16_t kDeduplicationLane = 515;

/// All the messages of one queue: ready or held in the lanes of their priorities, delayed, or
/// parked. Each part is made when it is first needed.
class Backlog : Pinned {
 public:
  struct Due : Timetable::Due {
    Sequence sequence;
  };

  Backlog(Engine& engine, Task& reader, storage::ObjectId queue, Durability durability,
          const Engine::StoredLanes& stored);

  [[nodiscard]] Durability durability() const { return active_.durability; }
  [[nodiscard]] const Tally& ready() const { return active_.ready; }
  [[nodiscard]] std::uint64_t parked_count() const { return parked_.ready.messages; }
  [[nodiscard]] std::uint64_t delayed_count() const;
  [[nodiscard]] bool acks_promptly() const { return active_.acks_promptly; }

  /// Of a message that is not delayed.
  [[nodiscard]] Lane& lane(Sequence sequence) {
    return lane_of(sequence) == kParkedLane ? parked_lane() : *lanes_[lane_of(sequence)];
  }
  [[nodiscard]] Lane& parked_lane();

  Sequence append(Message message, std::uint8_t priority, bool is_retry,
                  const Admission& admission);
  void requeue(Sequence sequence);
  /// The first ready message of the highest lane that has one.
  [[nodiscard]] std::optional<Lane::Head> peek();
  /// The lane whose alarm is next, or null if none is set.
  [[nodiscard]] Lane* next_alarm();

  Sequence delay(const Message& message, Instant due);
  /// The first delayed message, if it is due and has been read.
  [[nodiscard]] std::optional<Due> peek_due();
  void remove_delayed(Sequence sequence, Instant due);
  [[nodiscard]] Instant next_due() const;

  /// Discards the ready and the delayed messages.
  void purge();
  void destroy();

 private:
  Lane& open_lane(std::uint16_t number, const StoredLane& stored = {});
  Timetable& timetable(std::uint16_t number, Bytes stored = {});

  Engine* engine_;
  storage::ObjectId queue_;
  LaneGroup active_;
  LaneGroup parked_;
  std::vector<std::unique_ptr<Lane>> lanes_;  ///< By number.
  std::size_t none_ready_from_ = 0;
  std::unique_ptr<Lane> parked_lane_;
  std::array<std::unique_ptr<Timetable>, 2> timetables_;
};

}  // namespace ackmq::dispatch
