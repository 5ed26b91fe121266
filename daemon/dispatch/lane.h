#pragma once

#include <boost/intrusive/set.hpp>
#include <cstdint>
#include <map>
#include <optional>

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

/// Messages in order, wherever they are: in blocks that are resident, in blocks that are paged out,
/// or in gaps, which are ranges of ready messages that only the store knows about. A backlog of any
/// length is one gap.
class Lane final : Committer::Participant {
 public:
  /// After a crash, messages up to this far past the stored delivered mark are flagged as
  /// redelivered. So delivery may run that far ahead of the disk, and needs no write of its own.
  static constexpr Sequence kUnrecordedDeliveries = 10'000;

  struct Taken {
    Sequence sequence;
    const Message* message;  ///< Valid until the lane next changes.
    bool redelivered;
  };

  /// `reader` is scheduled when something that `take` waited for has happened. `stored` is the
  /// lane's record from the last run, or empty.
  Lane(Engine& engine, Task& reader, storage::LaneId id, bool durable, Bytes stored);
  ~Lane();

  [[nodiscard]] const Tally& ready() const { return ready_; }
  /// Recent messages were acked before their confirms would have had to be written.
  [[nodiscard]] bool acks_promptly() const { return acks_promptly_; }

  void append(const Message& message, ReceiptId receipt, bool awaits_commit);
  /// Makes the first ready message unacked. Nothing if there is none, or if it must wait for the
  /// journal.
  [[nodiscard]] std::optional<Taken> take();
  /// These three are for unacked messages, and do nothing once the lane is destroyed.
  void ack(Sequence sequence);
  void discard(Sequence sequence);
  void requeue(Sequence sequence);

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
  using ReadyBlocks = boost::intrusive::set<
      Block, boost::intrusive::member_hook<Block, decltype(Block::ready_hook), &Block::ready_hook>,
      boost::intrusive::compare<ByFirst>, boost::intrusive::constant_time_size<false>>;

  void write_changes(storage::Batch& batch) override;
  void on_committed() override;
  void restore(Bytes stored);
  void changed();
  void block_changed(Block& block);

  [[nodiscard]] Block* find(Sequence sequence);
  [[nodiscard]] bool may_deliver(const Slot& slot, Sequence sequence);
  Block::Resident settle(Block& block, Block::Index index);
  void update_ready(Block& block);
  void after_settling(Block& block);
  void erase(Block& block);
  void erase_gaps();

  void add_gap(Sequence first, Sequence end);
  [[nodiscard]] bool remove_gap(Sequence first, Sequence end);
  void read_ahead();
  void read_from(const Block& block, std::size_t enough_bytes);
  void read(Sequence first, Sequence end, std::size_t enough_bytes);

  Engine* engine_;
  Task* reader_;
  storage::LaneId id_;
  bool durable_;

  std::map<Sequence, Block> blocks_;
  std::map<Sequence, Sequence> gaps_;  ///< First to end.
  ReadyBlocks ready_blocks_;
  List<Block, &Block::changed_hook> changed_blocks_;
  List<Block, &Block::wanted_hook> wanted_blocks_;  ///< To be paged in, though not for delivery.
  Block* open_ = nullptr;
  Block* last_found_ = nullptr;
  Block* last_taken_from_ = nullptr;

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
  bool acks_promptly_ = false;
};

}  // namespace ackmq::dispatch
