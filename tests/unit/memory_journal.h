#pragma once

#include <array>
#include <deque>
#include <map>
#include <utility>
#include <variant>
#include <vector>

#include "storage/journal.h"

namespace ackmq::testing {

/// A journal in memory, whose disk moves only when a test says so. A batch is submitted, written,
/// then reported. A read is requested, performed on whatever is written by then, then answered.
class MemoryJournal final : public storage::Journal {
 public:
  void start(Listener& listener) override { listener_ = &listener; }
  storage::Position submit(storage::Batch batch) override {
    unwritten_.push_back(std::move(batch));
    return submitted_ = next(submitted_);
  }
  void read(const storage::BlockRead& request) override { requests_.emplace_back(request); }
  void read(storage::EntryRead request) override { requests_.emplace_back(std::move(request)); }

  /// These four only affect `work`.
  void hold_commits() { commits_held_ = true; }
  void release_commits() { commits_held_ = false; }
  void hold_reads() { reads_held_ = true; }
  void release_reads() { reads_held_ = false; }

  /// Finishes all that is not held. False if there was nothing.
  bool work() {
    bool worked = false;
    while (!commits_held_ && (write_batch() || report_commits())) worked = true;
    while (!reads_held_ && (perform_read() || answer_read())) worked = true;
    return worked;
  }

  /// Each of these four takes one step, and is false if there was none to take.
  bool write_batch() {
    if (unwritten_.empty()) return false;
    const storage::Batch& batch = unwritten_.front();
    for (const storage::Change& change : batch.changes) {
      std::visit([this](const auto& each) { apply(each); }, change);
    }
    metadata_.position = next(metadata_.position);
    metadata_.last_id = batch.last_id;
    metadata_.clean_stop = batch.clean_stop;
    unwritten_.pop_front();
    return true;
  }
  bool report_commits() {
    if (reported_ == metadata_.position) return false;
    reported_ = metadata_.position;
    listener_->on_committed(reported_);
    return true;
  }
  bool perform_read() {
    if (requests_.empty()) return false;
    std::visit([this](const auto& request) { answers_.emplace_back(find(request)); },
               requests_.front());
    requests_.pop_front();
    return true;
  }
  bool answer_read() {
    if (answers_.empty()) return false;
    auto answer = std::move(answers_.front());
    answers_.pop_front();
    std::visit([this](auto& found) { listener_->on_read(std::move(found)); }, answer);
    return true;
  }

  void report_low_space(bool low) { listener_->on_low_space(low); }

  /// The process ends. What was written stays, reported or not, except for the transient space.
  storage::Recovered restart() {
    unwritten_.clear();
    requests_.clear();
    answers_.clear();
    commits_held_ = reads_held_ = false;
    submitted_ = reported_ = metadata_.position;
    for (auto& [key, block] : blocks_) block.in(storage::Space::kTransient).clear();
    std::erase_if(blocks_, [](const auto& entry) { return entry.second.empty(); });
    std::erase_if(indexes_, [](const auto& entry) {
      return entry.first.second == storage::Space::kTransient;
    });
    return metadata_;
  }

  storage::Position submitted() const { return submitted_; }
  storage::Position reported() const { return reported_; }
  const storage::Recovered& metadata() const { return metadata_; }
  /// Nothing is left of any message: no part, block state, lane, alarm or entry.
  bool holds_only_definitions() const {
    return blocks_.empty() && metadata_.lanes.empty() && metadata_.alarms.empty() &&
           entries_stored() == 0;
  }
  std::size_t records_written() const { return records_written_; }
  std::size_t records_read() const { return records_read_; }
  std::size_t entries_stored() const {
    std::size_t count = 0;
    for (const auto& [id, entries] : indexes_) count += entries.size();
    return count;
  }
  std::size_t records_stored() const {
    std::size_t count = 0;
    for (const auto& [key, block] : blocks_) count += block.load(key.second).records.size();
    return count;
  }

 private:
  using Key = std::pair<storage::LaneId, storage::Sequence>;
  using Parts = std::map<storage::PartNumber, std::vector<storage::Record>>;

  using Entries = std::map<std::string, SharedBytes>;

  struct Block {
    std::string state;
    std::array<Parts, 2> spaces;

    Parts& in(storage::Space space) { return spaces.at(std::to_underlying(space)); }
    bool empty() const { return state.empty() && spaces[0].empty() && spaces[1].empty(); }

    storage::StoredBlock load(storage::Sequence first) const {
      storage::StoredBlock stored{.first = first, .state = state};
      for (std::size_t space = 0; space < spaces.size(); ++space) {
        storage::PartRange& range = stored.parts.at(space);
        for (const auto& [number, records] : spaces.at(space)) {
          if (range.empty()) range.first = number;
          range.end = static_cast<storage::PartNumber>(number + 1);
          stored.records.insert(stored.records.end(), records.begin(), records.end());
        }
      }
      return stored;
    }
  };

  void edit(const storage::BlockId& id, auto change) {
    const auto entry = blocks_.try_emplace({id.lane, id.first}).first;
    change(entry->second);
    if (entry->second.empty()) blocks_.erase(entry);
  }

  void apply(const storage::PutDefinition& put) { metadata_.definitions[put.id] = put.bytes; }
  void apply(const storage::EraseDefinition& erase) { metadata_.definitions.erase(erase.id); }
  void apply(const storage::PutLane& put) { metadata_.lanes[put.lane] = put.bytes; }
  void apply(const storage::EraseLane& erase) { metadata_.lanes.erase(erase.lane); }
  void apply(const storage::PutPart& put) {
    edit(put.block, [&](Block& block) { block.in(put.space)[put.number] = put.records; });
    records_written_ += put.records.size();
  }
  void apply(const storage::PutBlockState& put) {
    edit(put.block, [&](Block& block) { block.state = put.bytes; });
  }
  void apply(const storage::EraseBlockState& erase) {
    edit(erase.block, [](Block& block) { block.state.clear(); });
  }
  void apply(const storage::EraseParts& erase) {
    edit(erase.block, [&](Block& block) {
      Parts& parts = block.in(erase.space);
      parts.erase(parts.lower_bound(erase.parts.first), parts.lower_bound(erase.parts.end));
    });
  }
  void apply(const storage::EraseBlocks& erase) {
    blocks_.erase(blocks_.lower_bound({erase.lane, erase.first}),
                  blocks_.lower_bound({erase.lane, erase.end}));
  }

  void apply(const storage::PutAlarm& put) { metadata_.alarms[put.block] = put.due; }
  void apply(const storage::EraseAlarm& erase) { metadata_.alarms.erase(erase.block); }
  void apply(const storage::PutEntry& put) { index(put.index)[put.entry.key] = put.entry.value; }
  void apply(const storage::EraseEntry& erase) { index(erase.index).erase(erase.key); }
  void apply(const storage::EraseIndex& erase) { index(erase.index).clear(); }

  Entries& index(storage::IndexId id) { return indexes_[{id.lane, id.space}]; }

  storage::EntriesFound find(const storage::EntryRead& request) {
    storage::EntriesFound found{.request = request};
    const Entries& entries = index(request.index);
    for (const std::string& key : request.keys) {
      if (entries.contains(key)) found.entries.emplace_back(key, entries.at(key));
    }
    if (!request.keys.empty()) return found;
    std::size_t bytes = 0;
    for (auto each = entries.lower_bound(request.first); each != entries.end(); ++each) {
      if (bytes > request.enough_bytes) {
        found.next = each->first;
        break;
      }
      found.entries.emplace_back(each->first, each->second);
      bytes += each->first.size() + each->second.size();
    }
    return found;
  }

  storage::BlocksFound find(const storage::BlockRead& request) {
    storage::BlocksFound found{.lane = request.lane, .first = request.first, .end = request.end};
    const auto end = blocks_.lower_bound({request.lane, request.end});
    std::size_t bytes = 0;
    for (auto each = blocks_.lower_bound({request.lane, request.first}); each != end; ++each) {
      const storage::Sequence first = each->first.second;
      if (!found.blocks.empty() && bytes >= request.enough_bytes) {
        found.end = first;
        break;
      }
      const storage::StoredBlock& block = found.blocks.emplace_back(each->second.load(first));
      for (const storage::Record& record : block.records) bytes += record.bytes.size();
      records_read_ += block.records.size();
    }
    return found;
  }

  Listener* listener_ = nullptr;
  storage::Recovered metadata_;
  std::map<Key, Block> blocks_;
  std::deque<storage::Batch> unwritten_;
  std::map<std::pair<storage::LaneId, storage::Space>, Entries> indexes_;
  std::deque<std::variant<storage::BlockRead, storage::EntryRead>> requests_;
  std::deque<std::variant<storage::BlocksFound, storage::EntriesFound>> answers_;
  storage::Position submitted_{};
  storage::Position reported_{};
  std::size_t records_written_ = 0;
  std::size_t records_read_ = 0;
  bool commits_held_ = false;
  bool reads_held_ = false;
};

}  // namespace ackmq::testing
