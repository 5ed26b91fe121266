#include "dispatch/block.h"

#include <algorithm>
#include <utility>

#include "support/invariant.h"

namespace ackmq::dispatch {
namespace {

using storage::Space;

constexpr std::size_t kMostMessages = 512;
constexpr std::size_t kMostBytes = 128_KiB;
/// The allocator's header and rounding, and the reference count.
constexpr std::size_t kAllocationOverheadBytes = 40;

/// A block's state starts with a count of octets, then a bit for each message, set if it is
/// settled. Runs of messages that share a history follow: first index, length, and the history.
class SettledBits {
 public:
  explicit SettledBits(Bytes state)
      : bits_{state.empty() ? Bytes{} : protocol::Reader{state}.short_string()} {}

  [[nodiscard]] std::size_t encoded_bytes() const { return 1 + bits_.size(); }
  [[nodiscard]] bool contains(std::size_t index) const {
    return index / 8 < bits_.size() &&
           ((static_cast<unsigned char>(bits_[index / 8]) >> (index % 8)) & 1U) != 0;
  }

 private:
  Bytes bits_;
};

}  // namespace

Slot Slot::ready(const Message& message, bool durable) {
  const std::size_t envelope_bytes = message.record().size() - message.body_bytes();
  invariant(envelope_bytes <= 0xFFFFFFU);
  Slot slot;
  slot.body_bytes = message.body_bytes();
  slot.envelope_bytes = envelope_bytes & 0xFFFFFFU;
  slot.state = State::kReady;
  slot.durable = durable;
  slot.has_ttl = message.ttl().has_value();
  return slot;
}

Block::Block(Lane& lane, storage::BlockId id, storage::StoredBlock stored, Durability durability)
    : lane_{&lane}, id_{id}, parts_{stored.parts}, state_stored_{!stored.state.empty()} {
  const SettledBits settled{stored.state};
  slots_.resize(std::ranges::max(stored.records, {}, &storage::Record::index).index + 1U);
  residents_.resize(slots_.size());
  written_below_ = size();
  for (storage::Record& record : stored.records) {
    if (settled.contains(record.index)) {
      stored_bytes_ += record.bytes.size();
      continue;
    }
    const Message& message = residents_[record.index].message = Message{std::move(record.bytes)};
    Slot& slot = slots_[record.index] = Slot::ready(message, survives(message, durability));
    count_live(slot);
    count_stored(slot);
  }
  if (state_stored_) decode_histories(Bytes{stored.state}.substr(settled.encoded_bytes()));
}

bool Block::full() const { return slots_.size() >= kMostMessages || appended_bytes_ >= kMostBytes; }

void Block::count_live(const Slot& slot) {
  ++live_;
  ++ready_;
  live_bytes_ += slot.record_bytes();
}

void Block::count_stored(Slot& slot) {
  slot.stored = true;
  stored_bytes_ += slot.record_bytes();
  stored_live_bytes_ += slot.record_bytes();
  if (slot.durable) ++stored_durable_live_;
}

void Block::append(Slot slot, Resident resident) {
  slots_.push_back(slot);
  residents_.push_back(std::move(resident));
  appended_bytes_ += slot.record_bytes();
  count_live(slot);
}

Block::Index Block::first_ready() {
  while (slots_[none_ready_below_].state != State::kReady) ++none_ready_below_;
  return none_ready_below_;
}

void Block::set_state(Index index, State state) {
  Slot& slot = slots_[index];
  if (slot.state == State::kReady) --ready_;
  if (state == State::kReady) {
    ++ready_;
    none_ready_below_ = std::min(none_ready_below_, index);
  }
  slot.state = state;
}

void Block::recall_history(Index index, Ref<const History> history) {
  if (index >= histories_.size()) histories_.resize(slots_.size());
  histories_[index] = std::move(history);
}

void Block::set_history(Index index, Ref<const History> history) {
  recall_history(index, std::move(history));
  // Transient messages have no state on disk.
  (slots_[index].durable ? state_changed_ : pinned_) = true;
}

Block::Resident Block::settle(Index index) {
  set_state(index, State::kSettled);
  const Slot& slot = slots_[index];
  --live_;
  live_bytes_ -= slot.record_bytes();
  if (slot.stored) {
    stored_live_bytes_ -= slot.record_bytes();
    if (slot.durable) {
      --stored_durable_live_;
      state_changed_ = true;
    } else {
      pinned_ = true;
    }
  }
  if (index < histories_.size()) histories_[index] = nullptr;
  return resident() ? std::exchange(residents_[index], {}) : Resident{};
}

std::size_t Block::memory_bytes() const {
  return live_bytes_ + (live_ * kAllocationOverheadBytes) +
         (residents_.capacity() * (sizeof(Resident) + sizeof(Slot))) + sizeof(Block);
}

std::size_t Block::spill() {
  std::size_t bytes = 0;
  for (const Slot& slot : slots_) {
    if (slot.state != State::kSettled && !slot.durable && !slot.stored)
      bytes += slot.record_bytes();
  }
  spill_ = true;
  return bytes;
}

void Block::page_in(std::vector<storage::Record> records) {
  residents_.resize(slots_.size());
  std::size_t found = 0;
  for (storage::Record& record : records) {
    if (slots_.at(record.index).state == State::kSettled) continue;
    residents_[record.index].message = Message{std::move(record.bytes)};
    ++found;
  }
  if (found != live_) throw storage::StoreError{"a stored block lacks some of its messages"};
}

bool Block::sparse() const {
  return stored_bytes_ > 4_KiB && stored_live_bytes_ < stored_bytes_ / 4;
}

void Block::write_changes(storage::Batch& batch, storage::Position position) {
  if (rewrite_ && resident()) {
    erase_from_store(batch);
    for (Slot& slot : slots_) slot.stored = false;
    written_below_ = 0;
    rewrite_ = false;
    state_changed_ = !histories_.empty();
  }
  write_part(batch, Space::kDurable, std::exchange(written_below_, size()), position);
  if (spill_) write_part(batch, Space::kTransient, 0, position);
  if (!std::exchange(state_changed_, false)) return;
  if (stored_durable_live_ == 0) {
    // Nothing would read these parts after a restart, so nothing would erase them.
    erase_space(batch, Space::kDurable);
  } else {
    batch.changes.emplace_back(storage::PutBlockState{.block = id_, .bytes = encode_state()});
    state_stored_ = true;
    written_at_ = position;
  }
}

void Block::write_part(storage::Batch& batch, Space space, Index from, storage::Position position) {
  std::vector<storage::Record> records;
  for (Index index = from; index < size(); ++index) {
    Slot& slot = slots_[index];
    if (slot.state == State::kSettled || slot.stored ||
        slot.durable != (space == Space::kDurable)) {
      continue;
    }
    if (records.empty()) records.reserve(size() - index);
    records.emplace_back(index, message(index).record());
    count_stored(slot);
  }
  if (records.empty()) return;
  batch.changes.emplace_back(storage::PutPart{.block = id_,
                                              .space = space,
                                              .number = parts_.at(std::to_underlying(space)).end++,
                                              .records = std::move(records)});
  written_at_ = position;
}

void Block::erase_space(storage::Batch& batch, Space space) {
  storage::PartRange& parts = parts_.at(std::to_underlying(space));
  if (!parts.empty()) {
    batch.changes.emplace_back(storage::EraseParts{.block = id_, .space = space, .parts = parts});
  }
  parts.first = parts.end;
  if (space == Space::kDurable && std::exchange(state_stored_, false)) {
    batch.changes.emplace_back(storage::EraseBlockState{id_});
  }
}

void Block::erase_from_store(storage::Batch& batch) {
  erase_space(batch, Space::kDurable);
  erase_space(batch, Space::kTransient);
  batch.freed_bytes += std::exchange(stored_bytes_, 0);
  stored_live_bytes_ = 0;
  stored_durable_live_ = 0;
  state_changed_ = false;
}

std::string Block::encode_state() const {
  const std::size_t octets = (slots_.size() + 7) / 8;
  std::string state(1 + octets, '\0');
  state[0] = static_cast<char>(octets);
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    if (slots_[index].state != State::kSettled) continue;
    char& octet = state[1 + (index / 8)];
    octet = static_cast<char>(static_cast<unsigned char>(octet) | (1U << (index % 8)));
  }
  for (std::size_t first = 0, end = 0; first < histories_.size(); first = end) {
    while (end < histories_.size() && histories_[end] == histories_[first]) ++end;
    if (!histories_[first]) continue;
    const std::string history = histories_[first]->encode();
    append_big_endian(state, static_cast<Index>(first));
    append_big_endian(state, static_cast<Index>(end - first));
    append_big_endian(state, static_cast<std::uint32_t>(history.size()));
    state += history;
  }
  return state;
}

void Block::decode_histories(Bytes runs) {
  for (protocol::Reader reader{runs}; !reader.rest().empty();) {
    const std::size_t first = reader.integer<Index>();
    const std::size_t end = std::min(first + reader.integer<Index>(), slots_.size());
    const Ref<const History> history = History::decode(reader.long_string());
    histories_.resize(slots_.size());
    for (std::size_t index = first; index < end; ++index) histories_[index] = history;
  }
}

}  // namespace ackmq::dispatch
