#include "dispatch/engine.h"

#include <algorithm>

namespace ackmq::dispatch {

Engine::Engine(storage::Journal& journal, const storage::Recovered& recovered,
               std::size_t cache_bytes)
    : journal_{&journal},
      committer_{journal, recovered},
      pager_{journal, cache_bytes},
      run_id_{recovered.position},
      after_crash_{!recovered.clean_stop} {
  for (const auto& [id, bytes] : recovered.lanes) stored_lanes_[id.queue][id.number].record = bytes;
  for (const auto& [block, due] : recovered.alarms) {
    stored_lanes_[block.lane.queue][block.lane.number].alarms.emplace(block.first, Duration{due});
  }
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

void Engine::wake_at(Task& task, Instant due) {
  if (due == kNever || (task.timer_hook_.is_linked() && task.due_ <= due)) return;
  task.timer_hook_.unlink();
  task.due_ = due;
  timers_.insert(task);
}

void Engine::read(EntryReader& reader, storage::EntryRead request) {
  reading_.emplace(request.index.lane, &reader);
  journal_->read(std::move(request));
}

Instant Engine::end_turn() {
  while (!timers_.empty() && timers_.begin()->due_ <= now_) {
    Task& task = *timers_.begin();
    task.timer_hook_.unlink();
    schedule(task);
  }
  // Before anything is evicted, so that whoever waited for a block gets to use it.
  Tasks due;
  due.swap(deferred_);
  while (Task* task = due.take()) task->run();
  run_tasks();
  steps_this_turn_ = 0;
  const Instant tidy_at = pager_.tidy(now_);
  return std::min(
      {tidy_at, committer_.flush(now_), timers_.empty() ? kNever : timers_.begin()->due_});
}

void Engine::on_committed(Position position) {
  committer_.on_committed(position);
  pager_.on_committed(position);
  note_progress();
}

void Engine::on_read(storage::BlocksFound found) {
  pager_.on_read(std::move(found));
  note_progress();
}

void Engine::on_read(storage::EntriesFound found) {
  if (const auto reader = reading_.extract(found.request.index.lane)) {
    reader.mapped()->on_read(std::move(found));
  }
  note_progress();
}

void Engine::on_low_space(bool low) {
  low_on_space_ = low;
  note_progress();
}

void Slice::resume_later(Task& task) {
  if (!fills_batch()) return engine_->wake_at(task, engine_->now());
  engine_->committer_.hurry(engine_->committer_.open_position());
  engine_->await_journal(task);
}

}  // namespace ackmq::dispatch
