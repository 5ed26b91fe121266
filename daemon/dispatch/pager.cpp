#include "dispatch/pager.h"

#include <algorithm>

#include "dispatch/lane.h"

namespace ackmq::dispatch {

std::size_t Pager::read_ahead_bytes() const {
  // Lanes that read at the same time share a part of the budget, or they would evict each other.
  return std::min(2_MiB, budget_bytes_ / (8 * (reading_.size() + 1)));
}

void Pager::cache(Block& block) {
  uncache(block);
  cached_.add(block);
  cached_bytes_ += block.memory_bytes();
}

void Pager::uncache(Block& block) {
  if (!block.cached_hook.is_linked()) return;
  block.cached_hook.unlink();
  cached_bytes_ -= block.memory_bytes();
}

void Pager::note_sparse(Block& block, Instant now) {
  if (block.sparse_hook.is_linked() || !block.sparse()) return;
  block.sparse_since = now;
  sparse_.add(block);
}

void Pager::read(Lane& lane, const storage::BlockRead& request) {
  reading_.emplace(request.lane, &lane);
  journal_->read(request);
}

void Pager::on_read(storage::BlocksFound found) {
  if (const auto reader = reading_.extract(found.lane)) reader.mapped()->on_read(std::move(found));
}

void Pager::on_committed(storage::Position position) {
  for (auto each = leaving_.begin(); each != leaving_.end();) {
    Block& block = *each++;
    if (block.has_unstored() || block.awaits_rewrite() || block.written_at() > position) continue;
    block.leaving_hook.unlink();
    block.lane().page_out(block);
  }
}

Instant Pager::tidy(Instant now) {
  while (cached_bytes_ > budget_bytes_) cached_.front().lane().evict(cached_.front());
  while (!sparse_.empty()) {
    const Instant due = sparse_.front().sparse_since + kStragglerPatience;
    if (due > now) return due;
    Block& block = *sparse_.take();
    if (block.sparse()) block.lane().rewrite(block);
  }
  return kNever;
}

}  // namespace ackmq::dispatch
