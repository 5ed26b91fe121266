#pragma once

#include <chrono>
#include <map>

#include "dispatch/block.h"
#include "storage/journal.h"

namespace ackmq::dispatch {

/// Keeps the messages in memory, across all queues, within one budget.
class Pager : Pinned {
 public:
  /// How long a block may stay sparse before its stragglers are rewritten alone.
  static constexpr Duration kStragglerPatience = std::chrono::seconds{3};

  Pager(storage::Journal& journal, std::size_t budget_bytes)
      : journal_{&journal}, budget_bytes_{budget_bytes} {}

  [[nodiscard]] std::size_t cached_bytes() const { return cached_bytes_; }
  [[nodiscard]] std::size_t budget_bytes() const { return budget_bytes_; }
  /// What a lane may read now, beyond the one block that it needs.
  [[nodiscard]] std::size_t read_ahead_bytes() const;

  /// Counts a resident block against the budget, as the last to be evicted.
  void cache(Block& block);
  void uncache(Block& block);
  /// Makes a change to a block that may alter the memory that it takes.
  decltype(auto) resize(Block& block, auto change);

  /// The block is paged out once all its messages are on disk.
  void page_out_later(Block& block) { leaving_.add(block); }
  void note_sparse(Block& block, Instant now);

  /// One at a time for each lane. The answer goes to Lane::on_read, unless it is forgotten.
  void read(Lane& lane, const storage::BlockRead& request);
  void forget_read(storage::LaneId lane) { reading_.erase(lane); }

  void on_read(storage::BlocksFound found);
  void on_committed(storage::Position position);
  /// Evicts down to the budget, and has stragglers rewritten. Returns when to call again.
  Instant tidy(Instant now);

 private:
  class Recount : Pinned {
   public:
    Recount(Pager& pager, const Block& block) : pager_{&pager}, block_{&block} {
      if (block_->cached_hook.is_linked()) pager_->cached_bytes_ -= block_->memory_bytes();
    }
    ~Recount() {
      if (block_->cached_hook.is_linked()) pager_->cached_bytes_ += block_->memory_bytes();
    }

   private:
    Pager* pager_;
    const Block* block_;
  };

  storage::Journal* journal_;
  std::size_t budget_bytes_;
  std::size_t cached_bytes_ = 0;
  List<Block, &Block::cached_hook> cached_;  ///< Least recently used first.
  List<Block, &Block::leaving_hook> leaving_;
  List<Block, &Block::sparse_hook> sparse_;  ///< Longest sparse first.
  std::map<storage::LaneId, Lane*> reading_;
};

decltype(auto) Pager::resize(Block& block, auto change) {
  const Recount recount{*this, block};
  return change();
}

}  // namespace ackmq::dispatch
