// How a lane's messages move between memory and the store.

#include <algorithm>
#include <utility>

#include "dispatch/lane.h"

namespace ackmq::dispatch {

void Lane::evict(Block& block) {
  Committer& committer = engine_->committer();
  engine_->pager().uncache(block);
  if (open_ == &block) open_ = nullptr;
  committer.add_unwritten(static_cast<std::int64_t>(block.spill()));
  if (block.has_unstored() || block.awaits_rewrite()) {
    block_changed(block);
  } else if (block.written_at() <= committer.committed()) {
    page_out(block);
    return;
  }
  engine_->pager().page_out_later(block);
}

void Lane::page_out(Block& block) {
  if (!block.forgettable()) {
    block.page_out();
    return;
  }
  add_gap(block.first(), block.end());
  erase(block);
}

void Lane::rewrite(Block& block) {
  block.rewrite();
  if (block.resident()) {
    block_changed(block);
    return;
  }
  want(block);
}

void Lane::want(Block& block) {
  wanted_blocks_.add(block);
  read_from(block, engine_->pager().read_ahead_bytes() / 2);
}

const Message* Lane::fetch(Sequence sequence) {
  Block& block = *find(sequence);
  if (block.resident()) return &block.message(index_in(block, sequence));
  want(block);
  return nullptr;
}

std::optional<Block*> Lane::block_from(Sequence from) {
  auto block = blocks_.upper_bound(from);
  if (block != blocks_.begin() && std::prev(block)->second.end() > from) --block;
  auto gap = gaps_.upper_bound(from);
  if (gap != gaps_.begin() && std::prev(gap)->second > from) --gap;
  if (gap != gaps_.end() && (block == blocks_.end() || gap->first < block->first)) {
    read(std::max(from, gap->first), gap->second, 0);
    return std::nullopt;
  }
  if (block == blocks_.end()) return nullptr;
  if (block->second.resident()) return &block->second;
  want(block->second);
  return std::nullopt;
}

/// Only gaps that touch are merged: between others may lie a block whose erasure has not yet
/// committed, and reading across it would bring it back.
void Lane::add_gap(Sequence first, Sequence end) {
  if (const auto following = gaps_.extract(end)) end = following.mapped();
  const auto after = gaps_.lower_bound(first);
  if (after != gaps_.begin() && std::prev(after)->second == first) {
    std::prev(after)->second = end;
  } else {
    gaps_.emplace_hint(after, first, end);
  }
}

/// False unless one gap covered the whole range.
bool Lane::remove_gap(Sequence first, Sequence end) {
  const auto after = gaps_.upper_bound(first);
  if (after == gaps_.begin() || std::prev(after)->second < end) return false;
  const auto [gap_first, gap_end] = *std::prev(after);
  gaps_.erase(gap_first);
  if (gap_first < first) gaps_.emplace(gap_first, first);
  if (end < gap_end) gaps_.emplace(end, gap_end);
  return true;
}

/// Reads the first ready messages that are not resident, unless enough resident ones precede them.
void Lane::read_ahead() {
  if (reading_) return;
  const std::size_t window_bytes = engine_->pager().read_ahead_bytes();
  const Sequence gap_first = gaps_.empty() ? marks_.end : gaps_.begin()->first;
  std::size_t resident_bytes = 0;
  for (const Block& block : ready_blocks_) {
    if (block.first() > gap_first) break;
    if (!block.resident()) {
      read_from(block, window_bytes / 2);
      return;
    }
    resident_bytes += block.memory_bytes();
    if (resident_bytes > window_bytes) return;
  }
  if (!gaps_.empty()) read(gap_first, gaps_.begin()->second, window_bytes / 2);
}

/// Reads a block that is paged out, and those like it that directly follow.
void Lane::read_from(const Block& block, std::size_t enough_bytes) {
  constexpr int kMostBlocks = 64;
  Sequence end = block.end();
  for (int count = 1; count < kMostBlocks; ++count) {
    const auto next = blocks_.find(end);
    if (next == blocks_.end() || next->second.resident()) break;
    end = next->second.end();
  }
  read(block.first(), end, enough_bytes);
}

void Lane::read(Sequence first, Sequence end, std::size_t enough_bytes) {
  if (std::exchange(reading_, true)) return;
  engine_->pager().read(*this,
                        {.lane = id_, .first = first, .end = end, .enough_bytes = enough_bytes});
}

/// The disk lags the loop, so what was read counts only where the lane still has a gap or a block.
void Lane::on_read(storage::BlocksFound found) {
  reading_ = false;
  const bool fills_gap = remove_gap(found.first, found.end);
  for (storage::StoredBlock& stored : found.blocks) {
    const storage::BlockId id{.lane = id_, .first = stored.first};
    if (fills_gap) {
      Block& block = blocks_.try_emplace(id.first, *this, id, std::move(stored), group_->durability)
                         .first->second;
      engine_->pager().cache(block);
      update_ready(block);
      after_settling(block);
    } else if (const auto known = blocks_.find(id.first); known != blocks_.end()) {
      Block& block = known->second;
      block.page_in(std::move(stored.records));
      engine_->pager().cache(block);
      block.wanted_hook.unlink();
      if (block.awaits_rewrite()) block_changed(block);
    }
  }
  if (const auto asked = blocks_.find(found.first);
      asked != blocks_.end() && !asked->second.resident()) {
    throw storage::StoreError{"a block of messages is missing from the store"};
  }
  if (!wanted_blocks_.empty()) read_from(wanted_blocks_.front(), 0);
  engine_->schedule(*group_->reader);
}

}  // namespace ackmq::dispatch
