#include "dispatch/deduplicator.h"

#include <algorithm>

#include "protocol/codec.h"
#include "protocol/properties.h"
#include "support/digest.h"

namespace ackmq::dispatch {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t kAnyRun = UINT64_MAX;
constexpr std::size_t kEntryOverheadBytes = 128;
/// That of the longest message id.
constexpr std::size_t kLongestKeyBytes = 256;

struct Value {
  std::int64_t accepted_at = 0;
  std::uint64_t run = kAnyRun;  ///< The only one in which the key counts.
  void fields(this auto& v, auto visit) { visit(v.accepted_at, v.run); }
};

}  // namespace

std::optional<std::string> Deduplicator::key_of(const Message& message) {
  const auto properties = protocol::Properties::decode(message.content().properties);
  const auto header =
      properties.headers ? properties.headers->find("x-deduplication-header") : std::nullopt;
  if (header && header->type != protocol::FieldType::kVoid) {
    // A header can be of any size, and keys are kept in memory for a while.
    const std::string key = header->canonical();
    return key.size() <= kLongestKeyBytes ? key : '#' + sha256(key);
  }
  if (properties.message_id.value_or("").empty()) return std::nullopt;
  return protocol::Field{.type = protocol::FieldType::kString, .payload = *properties.message_id}
      .canonical();
}

Deduplicator::Deduplicator(Engine& engine, storage::IndexId id, Duration window, Bytes stored)
    : engine_{&engine}, id_{id}, window_{window} {
  if (stored.empty()) {
    filter_ = filter_for(0);
    return;
  }
  keys_ = protocol::Reader{stored}.integer<std::uint64_t>();
  sweep_due_ = engine.now();
  engine.schedule(*this);
}

/// With room to grow, so that sweeps cost a constant for each key. Past its share of the memory
/// budget it only gets fuller, and more keys are looked up.
BloomFilter Deduplicator::filter_for(std::uint64_t keys) const {
  const std::size_t most_words = engine_->pager().budget_bytes() / 2 / sizeof(std::uint64_t);
  return BloomFilter{
      std::min(std::max<std::size_t>(4 * keys, 1024), most_words * BloomFilter::kKeysPerWord)};
}

bool Deduplicator::in_window(const Sighting& sighting) const {
  return sighting.accepted_at > engine_->now() - window_;
}

Deduplicator::Sighting Deduplicator::decode(Bytes value) const {
  const auto [accepted_at, run] = protocol::decode<Value>(value);
  if (run != kAnyRun && Position{run} != engine_->run_id()) return {};
  return {.accepted_at = Instant{Duration{accepted_at}}, .durable = run == kAnyRun};
}

Deduplicator::Verdict Deduplicator::check(const std::string& key, bool durable) {
  if (filter_ && !filter_->may_contain(key)) return Verdict::kNew;
  for (const StringMap<Sighting>* sightings : {&recent_, &answers_}) {
    const auto found = sightings->find(key);
    if (found == sightings->end()) continue;
    // A transient original would not survive the crash that this one must.
    if (!in_window(found->second) || (durable && !found->second.durable)) return Verdict::kNew;
    return found->second.written_in > engine_->committer().committed() ? Verdict::kUnsyncedDuplicate
                                                                       : Verdict::kDuplicate;
  }
  questions_.push_back(key);
  engine_->schedule(*this);
  return Verdict::kUnknown;
}

void Deduplicator::accept(std::string key, bool durable) {
  Committer& committer = engine_->committer();
  const Value value{.accepted_at = engine_->now().time_since_epoch().count(),
                    .run = durable ? kAnyRun : std::to_underlying(engine_->run_id())};
  committer.batch().changes.emplace_back(storage::PutEntry{
      .index = id_, .entry = {.key = key, .value = SharedBytes{protocol::encode(value)}}});
  committer.add_unwritten(static_cast<std::int64_t>(key.size() + kEntryOverheadBytes));
  committer.changed(*this);
  ++keys_;
  if (filter_) filter_->add(key);
  if (sweep_) {
    sweep_->filter.add(key);
    ++sweep_->keys;
  }
  if (!answers_.empty()) answers_.erase(key);
  recent_.insert_or_assign(std::move(key),
                           Sighting{engine_->now(), committer.open_position(), durable});
}

void Deduplicator::run() {
  if (reading_) return;
  const Instant now = engine_->now();
  erase_if(recent_, [&](const auto& each) {
    return each.second.written_in <= engine_->committer().committed();
  });
  if (recent_.empty()) recent_ = {};
  if (now >= answers_expire_at_) {
    answers_ = {};
    answers_expire_at_ = kNever;
  }
  if (keys_ != 0) sweep_due_ = std::min(sweep_due_, now + std::max<Duration>(window_, 1s));
  const bool outgrown = filter_ && keys_ > filter_->capacity() && keys_ >= 2 * keys_at_sweep_;
  if (!sweep_ && (now >= sweep_due_ || outgrown)) begin_sweep();
  // In turns, so that neither starves the other.
  looked_up_last_ = !questions_.empty() && !(looked_up_last_ && sweep_);
  reading_ = looked_up_last_ || sweep_;
  if (looked_up_last_) {
    engine_->read(*this, {.index = id_, .keys = std::exchange(questions_, {})});
  } else if (sweep_) {
    engine_->read(*this, {.index = id_, .first = sweep_->next_key, .enough_bytes = 32_KiB});
  } else {
    engine_->wake_at(*this, std::min(sweep_due_, answers_expire_at_));
  }
}

void Deduplicator::on_read(storage::EntriesFound found) {
  reading_ = false;
  engine_->schedule(*this);
  if (found.request.keys.empty()) {
    continue_sweep(std::move(found));
    return;
  }
  // Those who asked for the earlier answers have long since come back for them.
  if (answers_.size() > 4096) answers_ = {};
  for (const std::string& key : found.request.keys) answers_[key] = {};
  for (const storage::Entry& entry : found.entries)
    answers_[entry.key] = decode(entry.value.view());
  for (const std::string& key : found.request.keys) {
    if (recent_.contains(key)) answers_.erase(key);
  }
  answers_expire_at_ = engine_->now() + 1s;
}

void Deduplicator::begin_sweep() {
  sweep_ = Sweep{.filter = filter_for(keys_), .keys = recent_.size()};
  for (const auto& [key, sighting] : recent_) sweep_->filter.add(key);
}

void Deduplicator::continue_sweep(storage::EntriesFound found) {
  for (storage::Entry& entry : found.entries) {
    if (in_window(decode(entry.value.view())) || recent_.contains(entry.key)) {
      sweep_->filter.add(entry.key);
      ++sweep_->keys;
      continue;
    }
    storage::Batch& batch = engine_->committer().batch();
    batch.freed_bytes += entry.key.size() + entry.value.size();
    batch.changes.emplace_back(storage::EraseEntry{.index = id_, .key = std::move(entry.key)});
  }
  if (found.next) {
    sweep_->next_key = std::move(*found.next);
    return;
  }
  filter_ = std::move(sweep_->filter);
  keys_ = keys_at_sweep_ = sweep_->keys;
  sweep_.reset();
  sweep_due_ = kNever;
  engine_->committer().changed(*this);
}

void Deduplicator::write_changes(storage::Batch& batch) {
  if (id_.space == storage::Space::kTransient) return;
  if (keys_ == 0) {
    batch.changes.emplace_back(storage::EraseLane{id_.lane});
    return;
  }
  std::string record;
  append_big_endian(record, keys_);
  batch.changes.emplace_back(storage::PutLane{.lane = id_.lane, .bytes = std::move(record)});
}

void Deduplicator::destroy() {
  storage::Batch& batch = engine_->committer().batch();
  if (keys_ != 0) batch.changes.emplace_back(storage::EraseIndex{id_});
  batch.changes.emplace_back(storage::EraseLane{id_.lane});
  batch.freed_bytes += keys_ * kEntryOverheadBytes;
}

}  // namespace ackmq::dispatch
