#include "dispatch/timetable.h"

#include <algorithm>

#include "protocol/codec.h"

namespace ackmq::dispatch {
namespace {

/// Entries are read this long before they are due.
constexpr Duration kLead = std::chrono::milliseconds{500};
constexpr std::size_t kEntryOverheadBytes = 128;

struct StoredKey {
  std::int64_t due = 0;
  std::uint64_t serial = 0;
  void fields(this auto& k, auto visit) { visit(k.due, k.serial); }

  static StoredKey from(Timetable::Key key) {
    return {key.due.time_since_epoch().count(), key.serial};
  }
  [[nodiscard]] Timetable::Key key() const { return {Instant{Duration{due}}, serial}; }
};

struct Record {
  StoredKey first;
  std::uint64_t size = 0;
  std::uint64_t size_bytes = 0;
  void fields(this auto& r, auto visit) {
    visit(r.first.due, r.first.serial, r.size, r.size_bytes);
  }
};

std::string encode(Timetable::Key key) { return protocol::encode(StoredKey::from(key)); }
Timetable::Key decode(Bytes key) { return protocol::decode<StoredKey>(key).key(); }

std::size_t weight(const Message& message) { return message.record().size() + kEntryOverheadBytes; }

}  // namespace

Timetable::Timetable(Engine& engine, Task& reader, storage::IndexId id, Bytes stored)
    : engine_{&engine}, reader_{&reader}, id_{id}, in_store_{!stored.empty()} {
  if (!in_store_) return;
  const auto record = protocol::decode<Record>(stored);
  horizon_ = record.first.key();
  size_ = record.size;
  size_bytes_ = record.size_bytes;
}

std::size_t Timetable::window_bytes() const {
  return std::min(4_MiB, engine_->pager().budget_bytes() / 8);
}

Timetable::Key Timetable::add(Instant due, const Message& message) {
  Committer& committer = engine_->committer();
  const Key key{.due = due, .serial = std::to_underlying(committer.new_id())};
  ++size_;
  size_bytes_ += message.record().size();
  known_bytes_ += weight(message);
  unwritten_bytes_ += weight(message);
  committer.add_unwritten(static_cast<std::int64_t>(weight(message)));
  committer.changed(*this);
  known_.try_emplace(known_.end(), key, message, committer.open_position());
  unwritten_.push_back(key);
  return key;
}

void Timetable::remove(Key key) {
  Committer& committer = engine_->committer();
  const auto [entry, unknown] = known_.try_emplace(key);
  if (unknown) known_bytes_ += kEntryOverheadBytes;
  const std::size_t bytes = std::exchange(entry->second.message, {}).record().size();
  if (entry->second.written_in != committer.open_position()) {
    committer.batch().changes.emplace_back(storage::EraseEntry{.index = id_, .key = encode(key)});
    committer.batch().freed_bytes += bytes;
  }
  entry->second.written_in = committer.open_position();
  known_bytes_ -= bytes;
  size_bytes_ = --size_ == 0 ? 0 : size_bytes_ - bytes;
  committer.changed(*this);
}

void Timetable::clear() {
  Committer& committer = engine_->committer();
  // Now, since a deleted queue will be gone by the seal.
  if (std::exchange(in_store_, false)) {
    committer.batch().changes.emplace_back(storage::EraseLane{id_.lane});
  }
  if (size_ == 0) return;
  committer.batch().changes.emplace_back(storage::EraseIndex{id_});
  committer.batch().freed_bytes += size_bytes_;
  known_.clear();
  horizon_ = kEnd;
  known_bytes_ = size_ = size_bytes_ = 0;
  read_is_stale_ = reading_;
}

std::optional<Timetable::Due> Timetable::peek() {
  while (knows_first() && !known_.begin()->second.message) {
    known_bytes_ -= kEntryOverheadBytes;
    known_.erase(known_.begin());
  }
  if (next_read() <= engine_->now()) {
    reading_ = true;
    engine_->read(*this,
                  {.index = id_, .first = encode(horizon_), .enough_bytes = window_bytes() / 16});
  }
  if (!knows_first()) return std::nullopt;
  const auto& [key, entry] = *known_.begin();
  if (key.due > engine_->now()) return std::nullopt;
  return Due{.key = key, .message = entry.message};
}

bool Timetable::knows_first() const { return !known_.empty() && known_.begin()->first < horizon_; }

std::size_t Timetable::cached_bytes() const {
  return known_bytes_ - std::min(known_bytes_, unwritten_bytes_ + in_flight_bytes_);
}

Instant Timetable::next_read() const {
  if (horizon_ == kEnd || reading_ || (knows_first() && cached_bytes() > window_bytes() / 2))
    return kNever;
  return horizon_.due - kLead;
}

Instant Timetable::next_due() const {
  return std::min(next_read(), knows_first() ? known_.begin()->first.due : kNever);
}

void Timetable::on_committed() {
  in_flight_bytes_ = 0;
  forget_distant();
}

void Timetable::on_read(storage::EntriesFound found) {
  reading_ = false;
  engine_->schedule(*reader_);
  if (std::exchange(read_is_stale_, false)) return;
  for (storage::Entry& stored : found.entries) {
    const auto [entry, added] =
        known_.try_emplace(decode(stored.key), Message{std::move(stored.value)});
    if (added) known_bytes_ += weight(entry->second.message);
  }
  horizon_ = found.next ? decode(*found.next) : kEnd;
  forget_distant();
}

/// Only what a later read is sure to find as it is here, and so never while one is under way.
void Timetable::forget_distant() {
  const Instant near = engine_->now() + (2 * kLead);
  for (auto each = known_.end(); !reading_ && each != known_.begin();) {
    const auto& [key, entry] = *--each;
    // Below half of the window, it would only be read again at once.
    const std::size_t enough_bytes =
        std::max(window_bytes(), (window_bytes() / 2) + weight(entry.message));
    if (key < horizon_ && key.due <= near &&
        (cached_bytes() <= enough_bytes || each == known_.begin())) {
      break;
    }
    if (entry.written_in > engine_->committer().committed()) continue;
    horizon_ = std::min(horizon_, key);
    known_bytes_ -= weight(entry.message);
    each = known_.erase(each);
  }
  engine_->wake_at(*reader_, next_due());
}

void Timetable::write_changes(storage::Batch& batch) {
  in_flight_bytes_ = std::exchange(unwritten_bytes_, 0);
  for (const Key key : std::exchange(unwritten_, {})) {
    const auto entry = known_.find(key);
    if (entry == known_.end() || !entry->second.message) continue;
    batch.changes.emplace_back(storage::PutEntry{
        .index = id_, .entry = {.key = encode(key), .value = entry->second.message.record()}});
  }
  if (id_.space == storage::Space::kTransient) return;
  if (size_ != 0) {
    const Key first = known_.empty() ? horizon_ : std::min(horizon_, known_.begin()->first);
    batch.changes.emplace_back(storage::PutLane{
        .lane = id_.lane,
        .bytes = protocol::encode(Record{StoredKey::from(first), size_, size_bytes_})});
  } else if (in_store_) {
    batch.changes.emplace_back(storage::EraseLane{id_.lane});
  }
  in_store_ = size_ != 0;
}

}  // namespace ackmq::dispatch
