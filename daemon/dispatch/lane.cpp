#include "dispatch/lane.h"

#include <algorithm>
#include <utility>

#include "protocol/codec.h"
#include "support/invariant.h"

namespace ackmq::dispatch {
namespace {

/// What a start needs to know of a lane, so that it reads none of its messages.
struct LaneRecord {
  Sequence first = 0;
  Sequence end = 0;
  Sequence delivered = 0;
  Tally durable;

  void fields(this auto& r, auto visit) {
    visit(r.first, r.end, r.delivered, r.durable.messages, r.durable.body_bytes,
          r.durable.record_bytes);
  }
};

Block::Index index_in(const Block& block, Sequence sequence) {
  return static_cast<Block::Index>(sequence - block.first());
}

}  // namespace

Lane::Lane(Engine& engine, Task& reader, storage::LaneId id, bool durable, Bytes stored)
    : engine_{&engine}, reader_{&reader}, id_{id}, durable_{durable} {
  if (!stored.empty()) restore(stored);
}

Lane::~Lane() {
  for (auto& [first, block] : blocks_) engine_->pager().uncache(block);
  if (reading_) engine_->pager().forget_read(id_);
}

void Lane::restore(Bytes stored) {
  const auto record = protocol::decode<LaneRecord>(stored);
  record_stored_ = true;
  ready_ = durable_messages_ = record.durable;
  marks_ = submitted_marks_ = committed_marks_ = {.end = record.end, .delivered = record.delivered};
  if (ready_.messages != 0) add_gap(record.first, record.end);
  if (engine_->after_crash() && record.delivered < record.end) {
    marks_.delivered = std::min(record.end, record.delivered + kUnrecordedDeliveries);
    changed();
  }
}

void Lane::changed() { engine_->committer().changed(*this); }

void Lane::block_changed(Block& block) {
  changed_blocks_.add(block);
  changed();
}

void Lane::write_changes(storage::Batch& batch) {
  while (Block* block = changed_blocks_.take()) {
    block->write_changes(batch, engine_->committer().open_position());
  }
  submitted_marks_ = marks_;
  if (engine_->now() - Committer::kAckPatience >= engine_->committer().receipts().oldest()) {
    acks_promptly_ = false;
  }
  // A lane that is as empty on disk as it is here needs no record of what passed through it.
  if (durable_messages_.messages == 0) {
    if (std::exchange(record_stored_, false)) batch.changes.emplace_back(storage::EraseLane{id_});
    return;
  }
  const LaneRecord record{.first = std::min(blocks_.empty() ? marks_.end : blocks_.begin()->first,
                                            gaps_.empty() ? marks_.end : gaps_.begin()->first),
                          .end = marks_.end,
                          .delivered = marks_.delivered,
                          .durable = durable_messages_};
  batch.changes.emplace_back(storage::PutLane{.lane = id_, .bytes = protocol::encode(record)});
  record_stored_ = true;
}

void Lane::on_committed() {
  committed_marks_ = submitted_marks_;
  if (std::exchange(awaits_commit_, false)) engine_->schedule(*reader_);
}

void Lane::append(const Message& message, ReceiptId receipt, bool awaits_commit) {
  if (open_ == nullptr) {
    const storage::BlockId id{.lane = id_, .first = marks_.end};
    open_ = &blocks_.try_emplace(blocks_.end(), id.first, *this, id)->second;
    engine_->pager().cache(*open_);
  }
  Block& block = *open_;
  Slot slot = Slot::ready(message, durable_ && message.persistent());
  slot.awaits_commit = awaits_commit && slot.durable;
  engine_->pager().resize(block,
                          [&] { block.append(slot, {.message = message, .receipt = receipt}); });
  ++marks_.end;
  ready_.add(slot);
  update_ready(block);
  if (slot.durable) {
    durable_messages_.add(slot);
    engine_->committer().add_unwritten(slot.record_bytes());
    block_changed(block);
  }
  if (!block.full()) return;
  open_ = nullptr;
  // Behind a backlog on disk, it would only push out messages that are needed sooner.
  if (!gaps_.empty()) evict(block);
}

std::optional<Lane::Taken> Lane::take() {
  if (ready_.messages == 0) return std::nullopt;
  if (ready_blocks_.empty() && gaps_.empty()) {
    throw storage::StoreError{"a queue's count of messages is more than the store holds"};
  }
  if (ready_blocks_.empty() || !ready_blocks_.begin()->resident() ||
      (!gaps_.empty() && gaps_.begin()->first < ready_blocks_.begin()->first())) {
    read_ahead();
    return std::nullopt;
  }
  Block& block = *ready_blocks_.begin();
  const Block::Index index = block.first_ready();
  const Sequence sequence = block.first() + index;
  const Slot& slot = block.slot(index);
  if (!may_deliver(slot, sequence)) return std::nullopt;

  const bool redelivered = sequence < marks_.delivered;
  if (!redelivered) {
    marks_.delivered = sequence + 1;
    if (slot.durable) changed();
  }
  ready_.remove(slot);
  block.set_state(index, State::kUnacked);
  update_ready(block);
  // What gaps are left can only be the holes that settled blocks left.
  if (ready_.messages == 0) gaps_.clear();
  if (std::exchange(last_taken_from_, &block) != &block) {
    if (block.cached_hook.is_linked()) engine_->pager().cache(block);
    read_ahead();
  }
  return Taken{.sequence = sequence, .message = &block.message(index), .redelivered = redelivered};
}

bool Lane::may_deliver(const Slot& slot, Sequence sequence) {
  Committer& committer = engine_->committer();
  // A message that is not yet stored will be stored together with a mark that covers it.
  const bool marked = slot.durable && slot.stored;
  if (marked && sequence >= submitted_marks_.delivered + (kUnrecordedDeliveries / 2)) {
    marks_.delivered = std::max(marks_.delivered, sequence);
    changed();
    committer.hurry(committer.open_position());
  }
  if ((marked && sequence >= committed_marks_.delivered + kUnrecordedDeliveries) ||
      (slot.awaits_commit && sequence >= committed_marks_.end)) {
    awaits_commit_ = true;
    return false;
  }
  return true;
}

Block* Lane::find(Sequence sequence) {
  if (last_found_ == nullptr || sequence < last_found_->first() || sequence >= last_found_->end()) {
    if (blocks_.empty()) return nullptr;
    last_found_ = &std::prev(blocks_.upper_bound(sequence))->second;
  }
  invariant(last_found_->slot(index_in(*last_found_, sequence)).state == State::kUnacked);
  return last_found_;
}

void Lane::ack(Sequence sequence) {
  Block* block = find(sequence);
  if (block == nullptr) return;
  const auto [message, receipt] = settle(*block, index_in(*block, sequence));
  acks_promptly_ = message && engine_->now() - message.enqueued_at() < Committer::kAckPatience;
  engine_->committer().receipts().acked(receipt);
  after_settling(*block);
}

void Lane::discard(Sequence sequence) {
  Block* block = find(sequence);
  if (block == nullptr) return;
  settle(*block, index_in(*block, sequence));
  after_settling(*block);
}

void Lane::requeue(Sequence sequence) {
  Block* block = find(sequence);
  if (block == nullptr) return;
  block->set_state(index_in(*block, sequence), State::kReady);
  ready_.add(block->slot(index_in(*block, sequence)));
  update_ready(*block);
}

Block::Resident Lane::settle(Block& block, Block::Index index) {
  const Slot& slot = block.slot(index);
  if (slot.durable) {
    durable_messages_.remove(slot);
    changed();
    if (slot.stored) {
      block_changed(block);
    } else {
      engine_->committer().add_unwritten(-std::int64_t{slot.record_bytes()});
    }
  }
  return engine_->pager().resize(block, [&] { return block.settle(index); });
}

void Lane::update_ready(Block& block) {
  if (block.has_ready() == block.ready_hook.is_linked()) return;
  if (block.has_ready()) {
    ready_blocks_.insert(ready_blocks_.end(), block);
  } else {
    block.ready_hook.unlink();
  }
}

void Lane::after_settling(Block& block) {
  if (!block.empty()) {
    engine_->pager().note_sparse(block, engine_->now());
    return;
  }
  if (block.in_store()) block.erase_from_store(engine_->committer().batch());
  erase(block);
}

void Lane::erase(Block& block) {
  engine_->pager().uncache(block);
  for (Block** pointer : {&open_, &last_found_, &last_taken_from_}) {
    if (*pointer == &block) *pointer = nullptr;
  }
  blocks_.erase(block.first());
}

void Lane::purge() {
  erase_gaps();
  while (!ready_blocks_.empty()) {
    Block& block = *ready_blocks_.begin();
    while (block.has_ready()) settle(block, block.first_ready());
    update_ready(block);
    after_settling(block);
  }
  ready_ = {};
  durable_messages_ = {};
  for (const auto& [first, block] : blocks_) {
    for (Block::Index index = 0; index < block.size(); ++index) {
      const Slot& slot = block.slot(index);
      if (slot.durable && slot.state != State::kSettled) durable_messages_.add(slot);
    }
  }
  marks_.delivered = marks_.end;
  if (record_stored_) changed();
}

void Lane::erase_gaps() {
  if (gaps_.empty()) return;
  storage::Batch& batch = engine_->committer().batch();
  for (const auto& [first, end] : std::exchange(gaps_, {})) {
    batch.changes.emplace_back(storage::EraseBlocks{.lane = id_, .first = first, .end = end});
  }
  batch.freed_bytes += ready_.record_bytes;
}

void Lane::destroy() {
  erase_gaps();
  while (!blocks_.empty()) {
    Block& block = blocks_.begin()->second;
    if (block.in_store()) block.erase_from_store(engine_->committer().batch());
    erase(block);
  }
  ready_ = durable_messages_ = {};
  if (std::exchange(record_stored_, false)) {
    engine_->committer().batch().changes.emplace_back(storage::EraseLane{id_});
  }
}

}  // namespace ackmq::dispatch
