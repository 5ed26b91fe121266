#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "dispatch/alarms.h"
#include "dispatch/block.h"
#include "dispatch/engine.h"

namespace ackmq::dispatch {

struct Tally {
  std::uint64_t messages = 0;
  std::uint64_t body_bytes = 0;
  std::uint64_t record_bytes = 0;

  void add(const Slot& slot) {
    ++messages;
    body_bytes += slot.body_bytes;
    record_bytes += slot.record_bytes();
  }
  void remove(const Slot& slot) {
    --messages;
    body_bytes -= slot.body_bytes;
    record_bytes -= slot.record_bytes();
  }
};

/// What the lanes that one reader takes from have in common.
struct LaneGroup {
  Task* reader;  ///< Scheduled when something that a lane waited for has happened.
  Durability durability;
  Tally ready;
  /// Recent messages were acked before their confirms would have had to be written.
  bool acks_promptly = false;
};

/// A sequence number starts with its lane's number, so it names a message within its queue.
[[nodiscard]] constexpr Sequence first_in_lane(std::uint16_t lane) { return Sequence{lane} << 48U; }
[[nodiscard]] constexpr std::uint16_t lane_of(Sequence sequence) {
  return static_cast<std::uint16_t>(sequence >> 48U);
}

/// How a message enters a queue.
struct Admission {
  ReceiptId receipt{};
  bool awaits_commit = false;  ///< Hidden from consumers until it is synced.
  Instant expires_at = kNever;
};

/// Messages in order, wherever they are: in blocks that are resident, in blocks that are paged out,
/// or in gaps, which are ranges of ready messages that only the store knows about. A backlog of any
/// length is one gap.
///
/// A call that needs what is on disk gives nothing, starts the read, and has the reader scheduled
/// when it is worth calling again.
class Lane final : Committer::Participant {
 public:
  /// After a crash, messages up to this far past the stored delivered mark are flagged as
  /// redelivered. So delivery may run that far ahead of the disk, and needs no write of its own.
  static constexpr Sequence kUnrecordedDeliveries = 10'000;

  /// The first ready message. Valid until the lane next changes.
  struct Head {
    Sequence sequence;
    const Message* message;
    const History* history;
    bool redelivered;
  };

  Lane(Engine& engine, LaneGroup& group, storage::LaneId id, const StoredLane& stored);
  ~Lane();

  [[nodiscard]] const Tally& ready() const { return ready_; }
  [[nodiscard]] Sequence end() const { return marks_.end; }

  Sequence append(Message message, const Admission& admission);
  [[nodiscard]] std::optional<Head> peek();
  /// Holds the head for a consumer. False if it must first wait for a commit.
  [[nodiscard]] bool take(Sequence head);

  /// Null once a message is settled, and for one in a gap.
  [[nodiscard]] const Slot* slot(Sequence sequence);
  // The rest are for a message that has a slot.
  [[nodiscard]] const Message* fetch(Sequence sequence);
  [[nodiscard]] const History* history(Sequence sequence);
  void set_history(Sequence sequence, Ref<const History> history);
  /// It keeps its slot until it is settled.
  void pin(Sequence sequence) { find(sequence)->pin(); }
  /// Holds a ready message for the queue itself.
  void hold(Sequence sequence);
  void requeue(Sequence sequence);
  void ack(Sequence sequence);
  void discard(Sequence sequence);

  /// Has the message's block looked at by `due`, in this run or the next.
  void set_alarm(Sequence sequence, Instant due) { set_alarm(*find(sequence), due); }
  [[nodiscard]] Instant next_alarm() const { return alarms_.next_due(); }
  /// Silences the next alarm, and returns its block, resident; null if that block has gone.
  [[nodiscard]] std::optional<const Block*> ring_alarm();
  /// The first block that ends after `from`, resident; null if there is none.
  [[nodiscard]] std::optional<Block*> block_from(Sequence from);

  /// Discards the ready messages.
  void purge();
  /// Discards everything, and the lane's record.
  void destroy();

  // For the pager.
  void evict(Block& block);
  void page_out(Block& block);
  void rewrite(Block& block);
  void on_read(storage::BlocksFound found);

 private:
  struct ByFirst {
    bool operator()(const Block& left, const Block& right) const {
      return left.first() < right.first();
    }
  };

  static Block::Index index_in(const Block& block, Sequence sequence) {
    return static_cast<Block::Index>(sequence - block.first());
  }

  void write_changes(storage::Batch& batch) override;
  void on_committed() override;
  void restore(Bytes stored);
  void changed();
  void block_changed(Block& block);

  [[nodiscard]] Block* find(Sequence sequence);
  [[nodiscard]] bool may_deliver(const Slot& slot, Sequence sequence);
  Block::Resident settle(Block& block, Block::Index index);
  void set_state(Block& block, Block::Index index, State state);
  void update_ready(Block& block);
  void reset_ready(Tally ready);
  void set_alarm(Block& block, Instant due);
  void remove_alarm(Sequence block);
  void after_settling(Block& block);
  void erase(Block& block);
  void erase_gaps();

  void add_gap(Sequence first, Sequence end);
  [[nodiscard]] bool remove_gap(Sequence first, Sequence end);
  void want(Block& block);
  void read_ahead();
  void read_from(const Block& block, std::size_t enough_bytes);
  void read(Sequence first, Sequence end, std::size_t enough_bytes);

  Engine* engine_;
  LaneGroup* group_;
  storage::LaneId id_;
  Alarms alarms_;

  std::map<Sequence, Block> blocks_;
  std::map<Sequence, Sequence> gaps_;  ///< First to end.
  Multiset<Block, &Block::ready_hook, ByFirst> ready_blocks_;
  List<Block, &Block::changed_hook> changed_blocks_;
  List<Block, &Block::wanted_hook> wanted_blocks_;  ///< To be paged in, though not for delivery.
  Block* open_ = nullptr;
  Block* last_found_ = nullptr;
  Block* last_peeked_ = nullptr;

  Tally ready_;
  Tally durable_messages_;  ///< Ready or not: what a restart will find.

  /// Where the lane ends, and its delivered mark: each message below the mark may have been
  /// delivered, and none from there on.
  struct Marks {
    Sequence end = 0;
    Sequence delivered = 0;
  };
  Marks marks_;
  Marks submitted_marks_;
  Marks committed_marks_;

  bool record_stored_ = false;
  bool reading_ = false;
  bool awaits_commit_ = false;
};

}  // namespace ackmq::dispatch
