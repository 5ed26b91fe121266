#pragma once

#include <chrono>
#include <cstdint>
#include <utility>

#include "dispatch/receipts.h"
#include "storage/journal.h"
#include "support/clock.h"
#include "support/intrusive.h"

namespace ackmq::dispatch {

using storage::Position;

/// Group commit: gathers every change into the open batch, and decides when to seal it. One batch
/// is in flight at a time, and sealing happens only between turns, so what one call changes is
/// atomic.
class Committer : Pinned {
 public:
  /// How long a confirm may wait for an ack, which would make the write needless.
  static constexpr Duration kAckPatience = std::chrono::milliseconds{2};
  /// How long a change that nobody waits for may stay unwritten.
  static constexpr Duration kLongestDelay = std::chrono::milliseconds{25};

  /// Keeps its changes to itself until the seal, since most are undone before it.
  class Participant : Pinned {
   public:
    virtual void write_changes(storage::Batch& batch) = 0;
    /// The batch that it last wrote to has committed.
    virtual void on_committed() = 0;

   protected:
    ~Participant() = default;

   private:
    friend Committer;
    ListHook changed_;
    ListHook in_flight_;
  };

  Committer(storage::Journal& journal, const storage::Recovered& recovered);

  [[nodiscard]] storage::ObjectId new_id();
  /// The open batch, which will now be written.
  [[nodiscard]] storage::Batch& batch() {
    dirty_ = true;
    return open_;
  }
  void changed(Participant& participant) {
    dirty_ = true;
    changed_.add(participant);
  }
  [[nodiscard]] Receipts& receipts() { return receipts_; }

  /// Bytes of messages that the open batch has gained or, if negative, no longer needs.
  void add_unwritten(std::int64_t bytes) { unwritten_bytes_ += bytes; }
  /// Steps of the broker's own long work, which should wait once the open batch has enough.
  void add_steps(std::size_t steps) { steps_ += steps; }
  [[nodiscard]] bool has_enough_steps() const {
    return steps_ >= 2048 && std::cmp_greater(unwritten_bytes_, 1_MiB);
  }
  /// Publishers should pause: the disk is behind.
  [[nodiscard]] bool congested() const;

  [[nodiscard]] Position committed() const { return committed_; }
  [[nodiscard]] Position open_position() const { return next(submitted_); }
  /// Once this has committed, so has every change made so far.
  [[nodiscard]] Position latest() const { return dirty_ ? open_position() : submitted_; }
  /// Somebody waits for `position`, so it is sealed as soon as it can be.
  void hurry(Position position) { hurried_ = hurried_ || position > submitted_; }

  /// Seals the open batch if it is due. Returns when to call again, if nothing happens before.
  Instant flush(Instant now);
  /// Seals the last batch, whatever is in flight, and marks the store as exact.
  void flush_for_stop();
  void on_committed(Position position);

 private:
  void seal();

  storage::Journal* journal_;
  storage::Batch open_;
  storage::ObjectId last_id_;
  Position submitted_;
  Position committed_;
  List<Participant, &Participant::changed_> changed_;
  List<Participant, &Participant::in_flight_> in_flight_;
  Receipts receipts_;
  ReceiptId receipts_in_flight_end_{};
  std::int64_t unwritten_bytes_ = 0;
  std::int64_t in_flight_bytes_ = 0;
  std::size_t steps_ = 0;
  Instant dirty_since_ = kNever;
  bool dirty_ = false;
  bool hurried_ = false;
  bool stopped_ = false;
};

}  // namespace ackmq::dispatch
