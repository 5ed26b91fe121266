#pragma once

#include <boost/container/deque.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "dispatch/backlog.h"
#include "dispatch/deduplicator.h"
#include "dispatch/late_deliveries.h"
#include "dispatch/queue_arguments.h"
#include "dispatch/rota.h"

namespace ackmq::dispatch {

/// What became of a message that a queue sent on.
enum class Forwarded : std::uint8_t {
  kTaken,
  kNowhere,
  kAwaitsJournal,  ///< Nothing yet: a deduplication key must be looked up.
};

/// The one way from a queue back up to routing.
class Host : Pinned {
 public:
  /// Where `message` goes from `exchange`, which need not exist. Valid until the next routing.
  [[nodiscard]] virtual std::span<Queue* const> route(std::string_view exchange,
                                                      const Message& message) = 0;
  /// It has been unused for its x-expires.
  virtual void expire(Queue& queue) = 0;
  /// Such as "queue 'orders' in vhost '/'".
  [[nodiscard]] virtual std::string describe(const Queue& queue) const = 0;

 protected:
  ~Host() = default;
};

/// A message's life in one queue, from its arrival until it is acked, sent on or parked.
///
/// Each source file has one part of that: queue.cpp arrivals and the turn's work,
/// queue_delivery.cpp deliveries, queue_failures.cpp what a failed attempt leads to, and
/// queue_departures.cpp expiry, length limits, dead letters and parking.
class Queue final : public Counted<Queue>, Task {
 public:
  enum class Verdict : std::uint8_t { kAccept, kFull, kDuplicate, kUnsyncedDuplicate, kUnknown };
  /// Why there are no more deliveries for now.
  enum class Stop : std::uint8_t { kNothingToDo, kAwaitsJournal };
  enum class GetResult : std::uint8_t { kDelivered, kEmpty, kAwaitsJournal };

  struct Counters {
    std::uint64_t dead_lettered = 0;
    std::uint64_t over_limit = 0;  ///< Pushed out or refused by a length limit.
    std::uint64_t duplicates = 0;
  };

  Queue(Engine& engine, Host& host, storage::ObjectId id, std::string name, bool durable,
        QueueOptions options);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const QueueOptions& options() const { return options_; }
  [[nodiscard]] const Counters& counters() const { return counters_; }
  [[nodiscard]] bool durable() const { return backlog_.durability() != Durability::kNone; }
  [[nodiscard]] bool destroyed() const { return destroyed_; }
  [[nodiscard]] std::uint64_t ready_count() const { return backlog_.ready().messages; }
  [[nodiscard]] std::uint64_t delayed_count() const { return backlog_.delayed_count(); }
  [[nodiscard]] std::uint64_t parked_count() const { return backlog_.parked_count(); }
  [[nodiscard]] std::size_t consumer_count() const { return rota_.size(); }
  [[nodiscard]] bool has_exclusive_consumer() const { return rota_.has_exclusive(); }

  // Arrivals. See publish.h.
  /// It would survive a restart here.
  [[nodiscard]] bool keeps(const Message& message) const {
    return survives(message, backlog_.durability());
  }
  /// An ack is likely to confirm the next message about as soon as a write would.
  [[nodiscard]] bool expects_prompt_ack() const {
    return consumer_count() != 0 && backlog_.acks_promptly();
  }
  /// Only a message `from_client` can be a duplicate. This may deliver, but never routes.
  [[nodiscard]] Verdict judge(const Message& message, bool from_client) {
    if (options_.overflow == Overflow::kDropHead && !deduplicator_) return Verdict::kAccept;
    return judge_closely(message, from_client);
  }
  /// It is far over a length limit, and its publishers must wait for the journal to report, while
  /// its oldest messages leave.
  [[nodiscard]] bool overrun();
  /// It would take that much more without refusing any.
  [[nodiscard]] bool has_room_for(std::uint64_t messages, std::uint64_t body_bytes);
  void enqueue(Message message, Admission admission, bool from_client);
  /// Acts on a verdict other than kAccept. This may route. True if another queue took it.
  bool turn_away(const Message& message, Verdict verdict);

  // Consumers.
  void subscribe(Consumer& consumer);
  void unsubscribe(Consumer& consumer);
  /// The consumer may have room again.
  void offer(Consumer& consumer) {
    rota_.offer(consumer);
    wake();
  }
  [[nodiscard]] Rota& rota() { return rota_; }
  /// Gives the consumers all that they can take. It never routes.
  Stop deliver();
  [[nodiscard]] GetResult get(Consumer& getter);
  /// Ends a delivery that needed an answer, and frees its prefetch slot.
  void settle(Sequence sequence, Outcome outcome, Consumer& consumer);
  /// Its deadline has passed. The slot stays taken until `answer_late`. The claim may be null.
  [[nodiscard]] Ref<LateDeliveries::Claim> take_back(Sequence sequence, Consumer& consumer);
  void answer_late(LateDeliveries::Claim* claim, Outcome outcome, Consumer& consumer);

  /// Starts its x-expires afresh.
  void renew();
  /// Discards the ready and the delayed messages, and returns how many they were.
  std::uint64_t purge();
  /// Discards everything and cancels the consumers. Messages that are out may still be settled,
  /// to no effect.
  void destroy();
  /// Lets go of the consumers that wait for it, and so keep it alive. Its owner's last call.
  void abandon();

 private:
  /// A held message that is to leave its lane, which may have to wait until it is paged in.
  struct Departure {
    Sequence sequence;
    std::optional<Death> death;  ///< Unset: to wait out a backoff.
    Instant decided_at;
  };

  /// Something that ends at a time, for a consumer.
  struct Wait {
    Instant until;
    Ref<Consumer> consumer;  ///< For a braked message: whose slot it keeps, if anyone's.
    Sequence sequence = 0;
  };

  /// A pass over the parked messages, to send on those that now have a route.
  struct Resend {
    Sequence next;
    Sequence end;
    Instant started_at;
  };

  /// The history that the last failure led to, for the messages that fail with it.
  struct LastFailure {
    Ref<const History> before;
    Ref<const History> after;
  };

  /// Waits in one of the engine's lists for the queue, which can be in only one itself.
  class Watch final : public Task {
   public:
    /// `flag`, if there is one, is set when the wait is over.
    explicit Watch(Queue& queue, bool* flag = nullptr) : queue_{&queue}, flag_{flag} {}
    void run() override {
      if (flag_ != nullptr) *flag_ = true;
      queue_->wake();
    }

   private:
    Queue* queue_;
    bool* flag_;
  };

  // queue.cpp
  void run() override;
  void wake() { engine_->schedule(*this); }
  void wake_at(Instant due);
  void expire();
  [[nodiscard]] Instant now() const { return engine_->now(); }
  [[nodiscard]] Verdict judge_closely(const Message& message, bool from_client);
  [[nodiscard]] bool exceeds_limits(std::uint64_t more_messages, std::uint64_t more_bytes) const;
  [[nodiscard]] Instant expiry_of(const Message& message) const;
  Sequence append(Message message, bool is_retry, Admission admission);

  // queue_delivery.cpp
  [[nodiscard]] std::optional<Lane::Head> deliverable_head();
  [[nodiscard]] bool hand_over(const Lane::Head& head, Consumer& consumer);
  [[nodiscard]] Consumer* choose_for_retry(const Lane::Head& head);
  [[nodiscard]] bool needs_isolation(const History& history) const;
  void end_isolations();

  // queue_failures.cpp
  /// These two return true if the message keeps its prefetch slot for now.
  bool conclude(Sequence sequence, Outcome outcome, Consumer& consumer);
  bool fail(Sequence sequence, Outcome cause, Consumer& consumer);
  const History& record_failure(Sequence sequence, Outcome cause, const Consumer& consumer);
  [[nodiscard]] bool backs_off(Outcome cause) const;
  [[nodiscard]] bool owes_backoff(const Message& message, const History* history) const;
  [[nodiscard]] Duration backoff_after(std::uint64_t failures) const;
  void requeue(Sequence sequence);
  void release_braked(Slice& slice);
  void release_delayed(Slice& slice);
  /// A message has moved within the queue, to a lane.
  void follow(Sequence from, Sequence to);

  // queue_departures.cpp
  [[nodiscard]] std::optional<Death> death_of(const Message& message, const History* history) const;
  /// For a message that is ready.
  void begin_departure(const Departure& departure);
  [[nodiscard]] bool ring_alarm(Slice& slice);
  [[nodiscard]] bool push_out_head();
  [[nodiscard]] bool depart(Slice& slice);
  void remember_departures();
  [[nodiscard]] std::size_t steps_for(const Message& message) const;
  /// For a message that no queue took. Returns where it is parked, unless it is dropped.
  std::optional<Sequence> park(const Message& message, const History* history, Death death);
  [[nodiscard]] Forwarded send_on(const Message& message, Death death);
  [[nodiscard]] bool parks(const Message& message, Death death) const;
  void resend_parked(Slice& slice);
  [[nodiscard]] static Message with_history(const Message& message, const History& history);

  Engine* engine_;
  Host* host_;
  std::string name_;
  QueueOptions options_;
  Engine::StoredLanes stored_;  ///< Only while it is constructed.
  Backlog backlog_;
  Rota rota_;
  std::unique_ptr<Deduplicator> deduplicator_;
  LateDeliveries late_;
  Counters counters_;
  std::uint64_t in_flight_ = 0;
  Instant used_at_;

  boost::container::deque<Departure> departures_;
  std::size_t remembered_departures_ = 0;
  boost::container::deque<Wait> braked_;
  boost::container::deque<Wait> isolations_;
  Wait awaiting_empty_consumer_{.until = kNever};
  LastFailure last_failure_;

  Watch slice_watch_{*this};
  std::optional<Resend> resend_;
  Instant resend_not_before_;
  bool resend_wanted_ = true;
  Watch route_watch_{*this, &resend_wanted_};

  Instant parking_logged_at_;
  std::optional<std::uint32_t> smallest_refused_bytes_;  ///< Since there was last room for one.
  bool brake_logged_ = false;
  bool awaited_ = false;  ///< Somebody waits for departures, and will not hear from the journal.
  bool destroyed_ = false;
};

}  // namespace ackmq::dispatch
