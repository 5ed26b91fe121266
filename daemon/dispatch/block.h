#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "dispatch/history.h"
#include "dispatch/message.h"
#include "dispatch/receipts.h"
#include "storage/journal.h"
#include "support/intrusive.h"

namespace ackmq::dispatch {

using storage::Sequence;

class Lane;

/// A held message is out with a consumer, or waits in its queue to be requeued or moved.
enum class State : std::uint8_t { kSettled, kReady, kHeld };

/// Which of a lane's messages survive a restart.
enum class Durability : std::uint8_t { kNone, kPersistent, kAll };

[[nodiscard]] inline bool survives(const Message& message, Durability durability) {
  return durability == Durability::kAll ||
         (durability == Durability::kPersistent && message.persistent());
}

/// All that stays in memory of a message whose block is paged out.
struct Slot {
  std::uint32_t body_bytes = 0;
  std::uint32_t envelope_bytes : 24 = 0;
  State state : 3 = State::kSettled;
  bool durable : 1 = false;
  bool stored : 1 = false;         ///< It is in a part that has been submitted.
  bool awaits_commit : 1 = false;  ///< No consumer may see it before it is synced.
  bool has_ttl : 1 = false;

  [[nodiscard]] static Slot ready(const Message& message, bool durable);
  [[nodiscard]] std::uint32_t record_bytes() const { return body_bytes + envelope_bytes; }
};

/// A run of one lane's messages that is paged, and deleted, as one. It knows each message's state,
/// and what of it is on disk. Its lane decides when things happen.
class Block : Pinned {
 public:
  using Index = std::uint16_t;

  struct Resident {
    Message message;
    ReceiptId receipt{};
  };

  /// An open block, with no messages yet.
  Block(Lane& lane, storage::BlockId id) : lane_{&lane}, id_{id} {}
  /// A block from the store, of which nothing was known.
  Block(Lane& lane, storage::BlockId id, storage::StoredBlock stored, Durability durability);

  [[nodiscard]] Lane& lane() const { return *lane_; }
  [[nodiscard]] Sequence first() const { return id_.first; }
  [[nodiscard]] Sequence end() const { return id_.first + slots_.size(); }
  [[nodiscard]] Index size() const { return static_cast<Index>(slots_.size()); }
  [[nodiscard]] bool full() const;
  [[nodiscard]] bool empty() const { return live_ == 0; }
  [[nodiscard]] bool has_ready() const { return ready_ != 0; }
  [[nodiscard]] const Slot& slot(Index index) const { return slots_[index]; }

  void append(Slot slot, Resident resident);
  /// There must be one.
  [[nodiscard]] Index first_ready();
  /// For a message that is not settled, to a state other than that.
  void set_state(Index index, State state);
  /// Returns the message too, if it was resident.
  Resident settle(Index index);

  /// Null for a message that has not failed here.
  [[nodiscard]] const History* history(Index index) const {
    return index < histories_.size() ? histories_[index].get() : nullptr;
  }
  void set_history(Index index, Ref<const History> history);
  /// For one that the message's own record holds, and so needs no writing.
  void recall_history(Index index, Ref<const History> history);

  [[nodiscard]] bool resident() const { return !residents_.empty(); }
  [[nodiscard]] const Message& message(Index index) const { return residents_[index].message; }
  /// What paging out would free.
  [[nodiscard]] std::size_t memory_bytes() const;
  /// Has the transient messages written with the next changes, and returns how many bytes they are.
  std::size_t spill();
  [[nodiscard]] bool has_unstored() const { return live_bytes_ != stored_live_bytes_; }
  void page_out() { residents_ = std::vector<Resident>{}; }
  void page_in(std::vector<storage::Record> records);
  /// Reading it again would show all that is known of it, so it can be forgotten.
  [[nodiscard]] bool forgettable() const { return live_ == ready_ && !state_changed_ && !pinned_; }
  /// Its messages must stay addressable.
  void pin() { pinned_ = true; }

  /// Most of its space on disk is held by settled messages.
  [[nodiscard]] bool sparse() const;
  /// Has the survivors written afresh with the first changes for which it is resident.
  void rewrite() { rewrite_ = true; }
  [[nodiscard]] bool awaits_rewrite() const { return rewrite_; }

  void write_changes(storage::Batch& batch, storage::Position position);
  void erase_from_store(storage::Batch& batch);
  [[nodiscard]] bool in_store() const { return stored_bytes_ != 0; }
  [[nodiscard]] bool survives_restart() const { return stored_durable_live_ != 0; }
  /// The batch that holds its latest part or state.
  [[nodiscard]] storage::Position written_at() const { return written_at_; }

  // Its places in the lane's and the pager's containers.
  SetHook ready_hook;
  ListHook changed_hook;
  ListHook wanted_hook;
  ListHook cached_hook;
  ListHook leaving_hook;
  ListHook sparse_hook;
  Instant sparse_since;
  Instant alarm = kNever;  ///< Its lane will look at it no later than this.

 private:
  void count_live(const Slot& slot);
  void count_stored(Slot& slot);
  void write_part(storage::Batch& batch, storage::Space space, Index from,
                  storage::Position position);
  void erase_space(storage::Batch& batch, storage::Space space);
  [[nodiscard]] std::string encode_state() const;
  void decode_histories(Bytes runs);

  Lane* lane_;
  storage::BlockId id_;
  std::vector<Slot> slots_;
  std::vector<Resident> residents_;            ///< Beside slots_, or empty.
  std::vector<Ref<const History>> histories_;  ///< Beside slots_, as far as any has one.
  Index live_ = 0;
  Index ready_ = 0;
  Index none_ready_below_ = 0;
  Index written_below_ = 0;
  Index stored_durable_live_ = 0;
  std::size_t appended_bytes_ = 0;
  std::size_t live_bytes_ = 0;
  std::size_t stored_bytes_ = 0;
  std::size_t stored_live_bytes_ = 0;
  std::array<storage::PartRange, 2> parts_;
  storage::Position written_at_{};
  bool pinned_ = false;
  bool state_stored_ = false;
  bool state_changed_ = false;
  bool spill_ = false;
  bool rewrite_ = false;
};

}  // namespace ackmq::dispatch
