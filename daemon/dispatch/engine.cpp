#include "dispatch/engine.h"

#include <algorithm>

namespace ackmq::dispatch {

Engine::Engine(storage::Journal& journal, const storage::Recovered& recovered,
               std::size_t cache_bytes)
    : committer_{journal, recovered},
      pager_{journal, cache_bytes},
      after_crash_{!recovered.clean_stop} {
  for (const auto& [id, bytes] : recovered.lanes) stored_lanes_[id.queue][id.number] = bytes;
  // The first batch takes back the mark of a clean stop.
  committer_.hurry(committer_.open_position());
  journal.start(*this);
}

Engine::StoredLanes Engine::take_stored_lanes(storage::ObjectId queue) {
  const auto stored = stored_lanes_.extract(queue);
  return stored ? std::move(stored.mapped()) : StoredLanes{};
}

void Engine::run_tasks() {
  while (Task* task = scheduled_.take()) task->run();
}

Instant Engine::end_turn() {
  // Before anything is evicted, so that whoever waited for a block gets to use it.
  Tasks due;
  due.swap(deferred_);
  while (Task* task = due.take()) task->run();
  run_tasks();
  const Instant tidy_at = pager_.tidy(now_);
  return std::min(tidy_at, committer_.flush(now_));
}

void Engine::on_committed(Position position) {
  committer_.on_committed(position);
  pager_.on_committed(position);
  on_progress();
}

void Engine::on_read(storage::BlocksFound found) {
  pager_.on_read(std::move(found));
  on_progress();
}

void Engine::on_low_space(bool low) {
  low_on_space_ = low;
  on_progress();
}

void Engine::on_progress() { deferred_.splice(deferred_.end(), awaiting_journal_); }

}  // namespace ackmq::dispatch
