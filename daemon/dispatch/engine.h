#pragma once

#include <map>
#include <string>

#include "dispatch/committer.h"
#include "dispatch/pager.h"
#include "storage/journal.h"

namespace ackmq::dispatch {

/// Something that asks to be called later, once however often it asks.
class Task : Pinned {
 public:
  virtual void run() = 0;

 protected:
  ~Task() = default;

 private:
  friend class Engine;
  ListHook hook_;
};

/// What all queues share: the time, the open batch, the memory budget and the list of work to do.
/// It reads no clock and does no I/O.
class Engine final : public storage::Journal::Listener {
 public:
  /// What the store holds for the lanes of one queue, by lane number.
  using StoredLanes = std::map<std::uint16_t, std::string>;

  Engine(storage::Journal& journal, const storage::Recovered& recovered, std::size_t cache_bytes);

  [[nodiscard]] Committer& committer() { return committer_; }
  [[nodiscard]] Pager& pager() { return pager_; }
  [[nodiscard]] bool low_on_space() const { return low_on_space_; }
  /// The last stop was not clean, so the delivered marks on disk may be behind.
  [[nodiscard]] bool after_crash() const { return after_crash_; }
  /// Each queue's can be taken once.
  [[nodiscard]] StoredLanes take_stored_lanes(storage::ObjectId queue);

  [[nodiscard]] Instant now() const { return now_; }
  void set_time(Instant now) { now_ = now; }

  /// Work is put off until `run_tasks`, so that a burst of changes is dispatched once, in order.
  void schedule(Task& task) { scheduled_.add(task); }
  void run_tasks();
  /// Runs `task` at the end of a turn, and never from within `run_tasks`.
  void defer(Task& task) {
    task.hook_.unlink();
    deferred_.add(task);
  }
  /// Defers `task` when the journal next reports anything.
  void await_journal(Task& task) { awaiting_journal_.add(task); }
  [[nodiscard]] bool has_tasks() const { return !scheduled_.empty() || !deferred_.empty(); }

  /// Runs the tasks, and hands the journal what is due. Returns when to call again at the latest.
  Instant end_turn();

  void on_committed(Position position) override;
  void on_read(storage::BlocksFound found) override;
  void on_low_space(bool low) override;

 private:
  using Tasks = List<Task, &Task::hook_>;

  void on_progress();

  Committer committer_;
  Pager pager_;
  std::map<storage::ObjectId, StoredLanes> stored_lanes_;
  bool after_crash_;
  bool low_on_space_ = false;
  Instant now_;
  Tasks scheduled_;
  Tasks deferred_;
  Tasks awaiting_journal_;
};

}  // namespace ackmq::dispatch
