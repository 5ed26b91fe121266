#pragma once

#include <map>
#include <random>
#include <string>

#include "dispatch/committer.h"
#include "dispatch/pager.h"
#include "storage/journal.h"

namespace ackmq::dispatch {

class Engine;

/// Something that asks to be called later, once however often it asks.
class Task : Pinned {
 public:
  virtual void run() = 0;

 protected:
  ~Task() = default;

 private:
  friend Engine;
  ListHook hook_;
  SetHook timer_hook_;
  Instant due_;
};

class EntryReader : Pinned {
 public:
  virtual void on_read(storage::EntriesFound found) = 0;

 protected:
  ~EntryReader() = default;
};

/// The dead letters that one message has set off, as full queues refuse them.
struct Cascade {
  [[nodiscard]] bool too_large() const { return depth >= 32 || offers >= 4096; }

  int depth = 0;
  std::size_t offers = 0;
};

/// What the last run left of a lane.
struct StoredLane {
  std::string record;
  std::map<Sequence, Instant> alarms;  ///< By block.
};

/// What all queues share: the time, the open batch, the memory budget and the list of work to do.
/// It reads no clock and does no I/O.
class Engine final : public storage::Journal::Listener {
 public:
  /// What the store holds for the lanes of one queue, by lane number.
  using StoredLanes = std::map<std::uint16_t, StoredLane>;

  Engine(storage::Journal& journal, const storage::Recovered& recovered, std::size_t cache_bytes);

  [[nodiscard]] Committer& committer() { return committer_; }
  [[nodiscard]] Pager& pager() { return pager_; }
  [[nodiscard]] bool low_on_space() const { return low_on_space_; }
  /// The last stop was not clean, so the delivered marks on disk may be behind.
  [[nodiscard]] bool after_crash() const { return after_crash_; }
  /// The same for the whole of a run, and for no other run.
  [[nodiscard]] Position run_id() const { return run_id_; }
  /// Consumers now leave only because the broker stops, which is no fault of theirs.
  [[nodiscard]] bool stopping() const { return stopping_; }
  void begin_stop() { stopping_ = true; }
  /// Each queue's can be taken once.
  [[nodiscard]] StoredLanes take_stored_lanes(storage::ObjectId queue);

  /// For jitter. Its seed is the run's id, so that a test repeats.
  [[nodiscard]] std::minstd_rand& random() { return random_; }
  [[nodiscard]] Cascade& cascade() { return cascade_; }

  [[nodiscard]] Instant now() const { return now_; }
  void set_time(Instant now) { now_ = now; }

  /// Work is put off until `run_tasks`, so that a burst of changes is dispatched once, in order.
  void schedule(Task& task) { scheduled_.add(task); }
  static void unschedule(Task& task) { task.hook_.unlink(); }
  void run_tasks();
  /// Runs `task` at the end of a turn, and never from within `run_tasks`.
  void defer(Task& task) {
    task.hook_.unlink();
    deferred_.add(task);
  }
  /// Defers `task` when the journal next reports anything.
  void await_journal(Task& task) { awaiting_journal_.add(task); }
  /// Wakes those tasks though the journal has said nothing.
  void note_progress() { deferred_.splice(deferred_.end(), awaiting_journal_); }
  /// Schedules `task` at the end of the first turn from `due` on, or sooner if it asked for that.
  void wake_at(Task& task, Instant due);
  /// Schedules `task` when a message that had nowhere to go might have somewhere.
  void await_route(Task& task) { awaiting_route_.add(task); }
  void note_new_route() { scheduled_.splice(scheduled_.end(), awaiting_route_); }
  [[nodiscard]] bool has_tasks() const { return !scheduled_.empty() || !deferred_.empty(); }

  /// One at a time for each index. The answer goes to `reader`, unless it is forgotten.
  void read(EntryReader& reader, storage::EntryRead request);
  void forget_read(storage::LaneId index) { reading_.erase(index); }

  /// Runs the tasks, and hands the journal what is due. Returns when to call again at the latest.
  Instant end_turn();

  void on_committed(Position position) override;
  void on_read(storage::BlocksFound found) override;
  void on_read(storage::EntriesFound found) override;
  void on_low_space(bool low) override;

 private:
  using Tasks = List<Task, &Task::hook_>;

  struct Sooner {
    bool operator()(const Task& left, const Task& right) const { return left.due_ < right.due_; }
  };
  friend class Slice;

  storage::Journal* journal_;
  Committer committer_;
  Pager pager_;
  std::map<storage::ObjectId, StoredLanes> stored_lanes_;
  std::map<storage::LaneId, EntryReader*> reading_;
  Position run_id_;
  bool after_crash_;
  bool stopping_ = false;
  bool low_on_space_ = false;
  Instant now_;
  Tasks scheduled_;
  Tasks deferred_;
  Tasks awaiting_journal_;
  Tasks awaiting_route_;
  Multiset<Task, &Task::timer_hook_, Sooner> timers_;
  std::size_t steps_this_turn_ = 0;
  Cascade cascade_;
  std::minstd_rand random_{std::to_underlying(run_id_)};
};

/// One task's share of long work. A step is about one message moved. A turn has only so many, to
/// keep the loop quick, and so has a batch, to keep other clients' confirms quick.
class Slice {
 public:
  explicit Slice(Engine& engine) : engine_{&engine} {}

  void count(std::size_t steps = 1) {
    steps_ += steps;
    engine_->steps_this_turn_ += steps;
    engine_->committer_.add_steps(steps);
  }
  /// Every task gets a little, however busy the others are.
  [[nodiscard]] bool used_up() const {
    return steps_ >= kStepsAssured && (engine_->steps_this_turn_ >= kStepsPerTurn || fills_batch());
  }
  /// Runs `task` when there can be more.
  void resume_later(Task& task);

 private:
  static constexpr std::size_t kStepsAssured = 16;
  static constexpr std::size_t kStepsPerTurn = 2048;

  [[nodiscard]] bool fills_batch() const { return engine_->committer_.has_enough_steps(); }

  Engine* engine_;
  std::size_t steps_ = 0;
};

}  // namespace ackmq::dispatch
