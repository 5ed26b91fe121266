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

}  // namespace

Lane::Lane(Engine& engine, LaneGroup& group, storage::LaneId id, const StoredLane& stored)
    : engine_{&engine},
      group_{&group},
      id_{id},
      alarms_{id, stored.alarms},
      marks_{.end = first_in_lane(id.number), .delivered = first_in_lane(id.number)},
      submitted_marks_{marks_},
      committed_marks_{marks_} {
  if (!stored.record.empty()) restore(stored.record);
}

Lane::~Lane() {
  for (auto& [first, block] : blocks_) engine_->pager().uncache(block);
  if (reading_) engine_->pager().forget_read(id_);
}

void Lane::restore(Bytes stored) {
  const auto record = protocol::decode<LaneRecord>(stored);
  record_stored_ = true;
  durable_messages_ = record.durable;
  reset_ready(record.durable);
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
    if (block->survives_restart()) alarms_.write(block->first(), batch);
  }
  submitted_marks_ = marks_;
  if (engine_->now() - Committer::kAckPatience >= engine_->committer().receipts().oldest()) {
    group_->acks_promptly = false;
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
  if (std::exchange(awaits_commit_, false)) engine_->schedule(*group_->reader);
}

Sequence Lane::append(Message message, const Admission& admission) {
  if (open_ == nullptr) {
    const storage::BlockId id{.lane = id_, .first = marks_.end};
    open_ = &blocks_.try_emplace(blocks_.end(), id.first, *this, id)->second;
    engine_->pager().cache(*open_);
  }
  Block& block = *open_;
  Slot slot = Slot::ready(message, survives(message, group_->durability));
  slot.awaits_commit = admission.awaits_commit && slot.durable;
  engine_->pager().resize(block, [&] {
    block.append(slot, {.message = std::move(message), .receipt = admission.receipt});
  });
  ready_.add(slot);
  group_->ready.add(slot);
  update_ready(block);
  set_alarm(block, admission.expires_at);
  if (slot.durable) {
    durable_messages_.add(slot);
    engine_->committer().add_unwritten(slot.record_bytes());
    block_changed(block);
  }
  if (block.full()) {
    open_ = nullptr;
    // Behind a backlog on disk, it would only push out messages that are needed sooner.
    if (!gaps_.empty()) evict(block);
  }
  return marks_.end++;
}

std::optional<Lane::Head> Lane::peek() {
  if (ready_.messages == 0) return std::nullopt;
  if (ready_blocks_.empty() && gaps_.empty()) {
    throw storage::StoreError{"a queue's count of messages is more than the store holds"};
  }
  if (ready_blocks_.empty() || !ready_blocks_.begin()->resident() ||
      (!gaps_.empty() && gaps_.begin()->first < ready_blocks_.begin()->first())) {
    read_ahead();
    return std::nullopt;
  }
  Block& block = *(last_found_ = &*ready_blocks_.begin());
  if (std::exchange(last_peeked_, &block) != &block) {
    if (block.cached_hook.is_linked()) engine_->pager().cache(block);
    read_ahead();
  }
  const Block::Index index = block.first_ready();
  const Sequence sequence = block.first() + index;
  const Message& message = block.message(index);
  // Its next failure must add to this, when the message itself may be paged out.
  if (message.has_history() && block.history(index) == nullptr) {
    block.recall_history(index, History::decode(message.content().history));
  }
  return Head{.sequence = sequence,
              .message = &message,
              .history = block.history(index),
              .redelivered = sequence < marks_.delivered || message.has_history()};
}

bool Lane::take(Sequence head) {
  Block& block = *find(head);
  const Slot& slot = block.slot(index_in(block, head));
  if (!may_deliver(slot, head)) return false;
  if (head >= marks_.delivered) {
    marks_.delivered = head + 1;
    if (slot.durable) changed();
  }
  set_state(block, index_in(block, head), State::kHeld);
  return true;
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
  const bool unsynced = slot.awaits_commit && sequence >= committed_marks_.end;
  if (unsynced && !slot.stored) committer.hurry(committer.open_position());
  if (unsynced || (marked && sequence >= committed_marks_.delivered + kUnrecordedDeliveries)) {
    awaits_commit_ = true;
    return false;
  }
  return true;
}

Block* Lane::find(Sequence sequence) {
  if (last_found_ == nullptr || sequence < last_found_->first() || sequence >= last_found_->end()) {
    const auto after = blocks_.upper_bound(sequence);
    if (after == blocks_.begin() || std::prev(after)->second.end() <= sequence) return nullptr;
    last_found_ = &std::prev(after)->second;
  }
  return last_found_;
}

const Slot* Lane::slot(Sequence sequence) {
  const Block* block = find(sequence);
  if (block == nullptr) return nullptr;
  const Slot& slot = block->slot(index_in(*block, sequence));
  return slot.state == State::kSettled ? nullptr : &slot;
}

const History* Lane::history(Sequence sequence) {
  const Block& block = *find(sequence);
  return block.history(index_in(block, sequence));
}

void Lane::set_history(Sequence sequence, Ref<const History> history) {
  Block& block = *find(sequence);
  block.set_history(index_in(block, sequence), std::move(history));
  if (block.slot(index_in(block, sequence)).durable) block_changed(block);
}

void Lane::hold(Sequence sequence) {
  Block& block = *find(sequence);
  set_state(block, index_in(block, sequence), State::kHeld);
}

void Lane::requeue(Sequence sequence) {
  Block& block = *find(sequence);
  set_state(block, index_in(block, sequence), State::kReady);
}

void Lane::ack(Sequence sequence) {
  Block& block = *find(sequence);
  const auto [message, receipt] = settle(block, index_in(block, sequence));
  group_->acks_promptly =
      message && engine_->now() - message.enqueued_at() < Committer::kAckPatience;
  engine_->committer().receipts().acked(receipt);
  after_settling(block);
}

void Lane::discard(Sequence sequence) {
  Block& block = *find(sequence);
  settle(block, index_in(block, sequence));
  after_settling(block);
}

void Lane::set_state(Block& block, Block::Index index, State state) {
  const Slot& slot = block.slot(index);
  invariant(slot.state != state && slot.state != State::kSettled);
  if (state == State::kReady) {
    ready_.add(slot);
    group_->ready.add(slot);
  } else {
    ready_.remove(slot);
    group_->ready.remove(slot);
  }
  block.set_state(index, state);
  update_ready(block);
  // What gaps are left can only be the holes that settled blocks left.
  if (ready_.messages == 0) gaps_.clear();
}

void Lane::reset_ready(Tally ready) {
  group_->ready.messages += ready.messages - ready_.messages;
  group_->ready.body_bytes += ready.body_bytes - ready_.body_bytes;
  group_->ready.record_bytes += ready.record_bytes - ready_.record_bytes;
  ready_ = ready;
}

void Lane::set_alarm(Block& block, Instant due) {
  if (due >= block.alarm) return;
  block.alarm = due;
  alarms_.set(block.first(), due);
  if (block.survives_restart()) block_changed(block);
}

void Lane::remove_alarm(Sequence block) {
  if (!alarms_.remove(block)) return;
  engine_->committer().batch().changes.emplace_back(
      storage::EraseAlarm{{.lane = id_, .first = block}});
}

std::optional<const Block*> Lane::ring_alarm() {
  const Sequence first = alarms_.next_block();
  const std::optional<Block*> block = block_from(first);
  if (!block) return std::nullopt;
  if (*block == nullptr || (*block)->first() != first) {
    remove_alarm(first);
    return nullptr;
  }
  alarms_.silence(first);
  (*block)->alarm = kNever;
  return *block;
}

Block::Resident Lane::settle(Block& block, Block::Index index) {
  const Slot& slot = block.slot(index);
  if (slot.state == State::kReady) set_state(block, index, State::kHeld);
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
  remove_alarm(block.first());
  erase(block);
}

void Lane::erase(Block& block) {
  engine_->pager().uncache(block);
  for (Block** pointer : {&open_, &last_found_, &last_peeked_}) {
    if (*pointer == &block) *pointer = nullptr;
  }
  blocks_.erase(block.first());
}

void Lane::purge() {
  erase_gaps();
  while (!ready_blocks_.empty()) {
    Block& block = *ready_blocks_.begin();
    while (block.has_ready()) settle(block, block.first_ready());
    after_settling(block);
  }
  reset_ready({});
  for (const Sequence block : alarms_.blocks()) {
    if (!blocks_.contains(block)) remove_alarm(block);
  }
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
  for (const Sequence block : alarms_.blocks()) remove_alarm(block);
  reset_ready({});
  durable_messages_ = {};
  if (std::exchange(record_stored_, false)) {
    engine_->committer().batch().changes.emplace_back(storage::EraseLane{id_});
  }
}

}  // namespace ackmq::dispatch
