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
  void read(const storage::BlockRead& request) override { requests_.push_back(request); }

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
    answers_.push_back(find(requests_.front()));
    requests_.pop_front();
    return true;
  }
  bool answer_read() {
    if (answers_.empty()) return false;
    storage::BlocksFound found = std::move(answers_.front());
    answers_.pop_front();
    listener_->on_read(std::move(found));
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
    return metadata_;
  }

  storage::Position submitted() const { return submitted_; }
  storage::Position reported() const { return reported_; }
  const storage::Recovered& metadata() const { return metadata_; }
  /// Nothing is left of any message: no part, no block state and no lane.
  bool holds_only_definitions() const { return blocks_.empty() && metadata_.lanes.empty(); }
  std::size_t records_written() const { return records_written_; }
  std::size_t records_read() const { return records_read_; }
  std::size_t records_stored() const {
    std::size_t count = 0;
    for (const auto& [key, block] : blocks_) count += block.load(key.second).records.size();
    return count;
  }

 private:
  using Key = std::pair<storage::LaneId, storage::Sequence>;
  using Parts = std::map<storage::PartNumber, std::vector<storage::Record>>;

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
  std::deque<storage::BlockRead> requests_;
  std::deque<storage::BlocksFound> answers_;
  storage::Position submitted_{};
  storage::Position reported_{};
  std::size_t records_written_ = 0;
  std::size_t records_read_ = 0;
  bool commits_held_ = false;
  bool reads_held_ = false;
};

}  // namespace ackmq::testing
