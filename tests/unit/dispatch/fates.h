#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <vector>

#include "fixture.h"

namespace ackmq::testing {

/// What may become of each message in queues with any arguments. Unlike Model, it knows nothing of
/// order or turns. It keeps what happened to a message as a list, which a crash cuts short.
class Fates {
 public:
  /// Where the exchange of the same name leads, while it is bound. Only gets take from it.
  static constexpr const char* kDead = "dead";
  static constexpr std::uint64_t kDeadCapacity = 40;

  struct Consumer : ConsumerOptions {
    std::string queue;
    std::vector<Instant> braked_until;
  };

  struct Unacked {
    Number message;
    std::string consumer;
    Instant deadline;
    bool late = false;
  };

  struct Session {
    Channel* channel = nullptr;
    std::map<std::string, Consumer> consumers;
    std::map<Tag, Unacked> unacked;
  };

  explicit Fates(const Dispatcher& real) : real_{&real} {}

  /// The first promise that was broken, or empty.
  const std::string& broken() const { return broken_; }
  bool expect(bool holds, const char* promise, Number message = 0) {
    if (holds || !broken_.empty()) return holds;
    broken_ = message == 0 ? promise : text("{} (message {})", promise, message);
    return false;
  }

  void declare(const std::string& name) {
    queues_[name] = {.options = real_->queue(name).options(),
                     .durable = real_->queue(name).durable()};
  }
  Names queue_names() const {
    Names names;
    for (const auto& [name, queue] : queues_) {
      if (real_->has_queue(name)) names.push_back(name);
    }
    return names;
  }

  /// False for a duplicate.
  bool publish(const std::string& queue, const Publish& how, Number number) {
    const auto& [options, durable] = queues_.at(queue);
    const bool keyed = options.deduplication_window && !how.id.empty();
    for (const auto& [original, other] : messages_) {
      if (!keyed) break;
      if (other.queue != queue || other.id != how.id ||
          now() >= other.published_at + *options.deduplication_window) {
        continue;
      }
      // A transient original would not survive the crash that this one must.
      if (durable && how.persistent && !other.durable) continue;
      if (how.persistent && other.durable) duplicates_[number] = other.published_in;
      return false;
    }
    const Duration ttl = std::min<Duration>(options.message_ttl.value_or(kForever),
                                            how.ttl ? Duration{*how.ttl} : kForever);
    messages_[number] = {.queue = queue,
                         .id = how.id,
                         .persistent = how.persistent,
                         .durable = durable && how.persistent,
                         .hidden = keyed && ttl != Duration{0},
                         .published_at = now(),
                         .published_in = open_batch(),
                         .fresh_until = now() + ttl};
    return true;
  }
  void retract(Number number) {
    messages_.erase(number);
    duplicates_.erase(number);
  }

  void settle(Session& session, Tag tag, Outcome outcome) {
    const Unacked unacked = std::move(session.unacked.extract(tag).mapped());
    Message& message = messages_.at(unacked.message);
    if (!unacked.late) message.held = false;
    if (outcome == Outcome::kAck) message.acked = true;
    if (!in_its_queue(message)) return;
    if (outcome == Outcome::kAck) return move(message, Place::kGone);
    if (unacked.late || outcome == Outcome::kReturn) return;
    if (outcome == Outcome::kReject) {
      return move(message,
                  options_of(message).dead_letter_exchange ? Place::kRejected : Place::kGone);
    }
    fail(message, outcome);
    const auto consumer = session.consumers.find(unacked.consumer);
    if (consumer != session.consumers.end() && outcome == Outcome::kRequeue) {
      consumer->second.braked_until.push_back(message.braked_until);
    }
  }

  /// The dispatcher must be at rest.
  void purge(const std::string& queue) {
    for (auto& [number, message] : messages_) {
      if (message.queue == queue && is_waiting(message)) move(message, Place::kGone);
    }
  }
  void remove(const std::string& queue) {
    for (auto& [number, message] : messages_) {
      if (message.queue == queue && in_its_queue(message)) move(message, Place::kGone);
    }
    for (Session& session : sessions) {
      std::erase_if(session.consumers,
                    [&](const auto& each) { return each.second.queue == queue; });
    }
  }

  /// A turn must follow.
  void on_time() {
    for (Session& session : sessions) {
      for (auto& [tag, unacked] : session.unacked) {
        if (unacked.late || unacked.deadline > now()) continue;
        unacked.late = true;
        Message& message = messages_.at(unacked.message);
        message.held = false;
        if (in_its_queue(message)) fail(message, Outcome::kTimeout);
      }
    }
  }

  void on_start(Position found) {
    sessions = {};
    for (auto& [number, message] : messages_) {
      while (message.states.back().since > found) message.states.pop_back();
      message.held = false;
      message.braked_until = {};
    }
    std::erase_if(messages_, [&](const auto& entry) {
      const Message& message = entry.second;
      const bool is_dead = message.states.back().place == Place::kDead;
      return !(is_dead ? message.persistent : message.durable) || message.published_in > found;
    });
  }

  void on_confirm(Number number) {
    if (const auto duplicate = duplicates_.extract(number)) {
      expect(committed(duplicate.mapped()), "a duplicate waits for its original", number);
    }
    if (!messages_.contains(number)) return;
    const Message& message = messages_.at(number);
    expect(!message.durable || message.acked || committed(message.published_in),
           "a confirm waits for the commit or an ack", number);
  }

  void on_delivery(Session& session, const Received& delivery) {
    const Number number = delivery.message;
    if (!expect(messages_.contains(number), "only what was accepted is delivered", number)) return;
    Message& message = messages_.at(number);
    const State state = message.states.back();
    if (delivery.queue == kDead) {
      expect(state.place == Place::kDead, "a dead letter arrives once", number);
      return move(message, Place::kGone);
    }
    const dispatch::QueueOptions& options = options_of(message);
    expect(is_waiting(message), "only a waiting message is delivered", number);
    expect(now() >= state.earliest, "no retry is early", number);
    expect(now() <= message.fresh_until, "no expired message is delivered", number);
    expect(delivery.redelivered || state.failures == 0, "a retry is flagged", number);
    const bool counts = options.delivery_limit >= 0 || options.backoff.min != Duration{0};
    expect(delivery.delivery_count == (counts ? state.failures : 0), "failures are counted",
           number);
    expect(!message.hidden || !message.durable || committed(message.published_in),
           "a key is synced before its message is delivered", number);
    if (delivery.auto_ack) {
      message.acked = true;
      return move(message, Place::kGone);
    }
    expect(in_flight(message.queue) < options.max_in_flight, "x-max-in-flight is kept", number);
    expect(delivery.consumer.empty() || has_room(session, session.consumers.at(delivery.consumer)),
           "prefetch is kept", number);
    message.held = true;
    session.unacked[delivery.tag] = {
        .message = number,
        .consumer = delivery.consumer,
        .deadline = options.consumer_timeout ? now() + *options.consumer_timeout : kNever};
  }

  void on_dead_letter(Number number, const std::string& reason) {
    Message& message = messages_.at(number);
    expect(may_die(message, reason), "a message dies once, and for a true reason", number);
    if (has_route()) return move(message, Place::kDead);
    move(message, reason == "maxlen" ? Place::kGone : resting_place(message));
  }

  /// What must hold when the disk has caught up, and a turn has been taken.
  void expect_rest() {
    std::map<std::string, Census> censuses;
    for (const auto& [number, message] : messages_) count(number, censuses[message.queue]);
    std::uint64_t dead = 0;
    for (const auto& [name, census] : censuses) dead += census.dead;
    expect(real_->ready(kDead) == dead, "every dead letter is kept");
    for (const std::string& name : queue_names()) {
      const Census& census = censuses[name];
      const std::uint64_t waiting = real_->ready(name) + real_->delayed(name);
      expect(waiting >= census.fresh, "no message is lost");
      expect(waiting <= census.fresh + census.just_expired, "no message outstays its time");
      expect(real_->delayed(name) <= census.maybe_delayed, "no retry is late");
      expect(real_->parked(name) == census.parked, "exactly what has nowhere to go is parked");
      if (real_->ready(name) != 0) expect_no_idle_consumer(name);
      const dispatch::QueueOptions& options = queues_.at(name).options;
      expect(options.overflow != dispatch::Overflow::kDropHead ||
                 real_->ready(name) <= options.max_length,
             "a length limit is kept");
    }
  }

  /// After a second with no change of routes.
  void expect_resent() {
    for (const std::string& name : queue_names()) {
      const dispatch::QueueOptions& options = queues_.at(name).options;
      expect(!has_route() || !options.dead_letter_exchange || !resends(options) ||
                 real_->parked(name) == 0,
             "at-least-once sends on what has a route");
    }
  }

  std::array<Session, 3> sessions;
  bool bound = false;

 private:
  static constexpr Duration kForever = std::chrono::years{100};

  enum class Place : std::uint8_t { kQueue, kRejected, kOutOfAttempts, kParked, kDead, kGone };

  struct State {
    Position since{};
    Place place = Place::kQueue;
    std::uint64_t failures = 0;
    Instant earliest;  ///< Its backoff ends between these two.
    Instant latest;
  };

  struct Message {
    std::string queue;
    std::string id;
    bool persistent = false;
    bool durable = false;
    bool hidden = false;  ///< Until it is synced, if it is durable.
    Instant published_at;
    Position published_in{};
    Instant fresh_until;
    std::vector<State> states{State{}};
    Instant braked_until;
    bool held = false;
    bool acked = false;
  };

  struct Queue {
    dispatch::QueueOptions options;
    bool durable = false;
  };

  struct Census {
    std::uint64_t fresh = 0;
    std::uint64_t just_expired = 0;
    std::uint64_t maybe_delayed = 0;
    std::uint64_t parked = 0;
    std::uint64_t dead = 0;
  };

  Instant now() const { return real_->now(); }
  Position open_batch() const { return next(real_->journal.submitted()); }
  bool committed(Position batch) const { return batch <= real_->journal.reported(); }
  bool has_route() const { return bound && real_->ready(kDead) < kDeadCapacity; }
  const dispatch::QueueOptions& options_of(const Message& message) const {
    return queues_.at(message.queue).options;
  }
  static bool resends(const dispatch::QueueOptions& options) {
    return options.dead_letter_strategy == dispatch::DeadLetterStrategy::kAtLeastOnce;
  }
  static bool in_its_queue(const Message& message) {
    return message.states.back().place <= Place::kParked;
  }
  /// Ready or delayed, unless it has expired.
  bool is_waiting(const Message& message) const {
    return message.states.back().place == Place::kQueue && !message.held &&
           now() >= message.braked_until;
  }
  Place resting_place(const Message& message) const {
    const bool drops =
        options_of(message).dead_letter_strategy == dispatch::DeadLetterStrategy::kAtMostOnce;
    return message.durable && !drops ? Place::kParked : Place::kGone;
  }

  State& change(Message& message) const {
    message.states.push_back(message.states.back());
    message.states.back().since = open_batch();
    return message.states.back();
  }
  void move(Message& message, Place place) const { change(message).place = place; }

  void fail(Message& message, Outcome cause) const {
    using enum dispatch::RetryType;
    const dispatch::QueueOptions& options = options_of(message);
    const dispatch::Backoff& backoff = options.backoff;
    State& state = change(message);
    ++state.failures;
    if (options.delivery_limit >= 0 && std::cmp_greater(state.failures, options.delivery_limit)) {
      state.place = options.dead_letter_exchange ? Place::kOutOfAttempts : resting_place(message);
    } else if (backoff.min != Duration{0} &&
               backoff.type != (cause == Outcome::kRequeue ? kFailed : kReturned)) {
      const Duration wait =
          std::min(backoff.min * static_cast<int>(state.failures), backoff.max.value_or(kForever));
      state.earliest = now() + wait * (100 - static_cast<int>(backoff.jitter_percent)) / 100;
      state.latest = now() + wait;
    } else if (state.failures >= 100) {
      message.braked_until = now() + std::chrono::milliseconds{100};
    }
  }

  bool may_die(const Message& message, const std::string& reason) const {
    const Place place = message.states.back().place;
    if (place == Place::kParked) return resends(options_of(message));
    if (reason == "rejected") return place == Place::kRejected;
    if (reason == "delivery_limit") return place == Place::kOutOfAttempts;
    if (reason == "expired") return is_waiting(message) && is_stale(message);
    return is_waiting(message) && options_of(message).max_length != UINT64_MAX;
  }

  /// A TTL of zero has its one chance on arrival.
  bool is_stale(const Message& message) const {
    return now() > message.fresh_until || message.fresh_until == message.published_at;
  }

  void count(Number number, Census& census) {
    const Message& message = messages_.at(number);
    const State& state = message.states.back();
    expect(state.place != Place::kRejected && state.place != Place::kOutOfAttempts,
           "a condemned message leaves", number);
    if (state.place == Place::kParked) ++census.parked;
    if (state.place == Place::kDead) ++census.dead;
    if (!is_waiting(message)) return;
    if (now() > message.fresh_until + std::chrono::milliseconds{1}) {
      expect(!options_of(message).dead_letter_exchange, "expiry is on time", number);
      return;
    }
    ++(is_stale(message) ? census.just_expired : census.fresh);
    if (now() < state.latest) ++census.maybe_delayed;
  }

  std::uint64_t in_flight(const std::string& queue) const {
    if (queues_.at(queue).options.max_in_flight == UINT64_MAX) return 0;
    std::uint64_t count = 0;
    for (const Session& session : sessions) {
      for (const auto& [tag, unacked] : session.unacked) {
        if (!unacked.late && messages_.at(unacked.message).queue == queue) ++count;
      }
    }
    return count;
  }

  std::size_t slots_taken(const Session& session, const Consumer& consumer) const {
    return static_cast<std::size_t>(
        std::ranges::count_if(
            session.unacked,
            [&](const auto& each) { return each.second.consumer == consumer.tag; }) +
        std::ranges::count_if(consumer.braked_until, [&](Instant until) { return until > now(); }));
  }
  bool has_room(const Session& session, const Consumer& consumer) const {
    return consumer.prefetch == 0 || slots_taken(session, consumer) < consumer.prefetch;
  }

  /// Isolation and deadlines may keep a message from a consumer, but not from one that is empty.
  void expect_no_idle_consumer(const std::string& queue) {
    const dispatch::QueueOptions& options = queues_.at(queue).options;
    if (options.single_active_consumer || in_flight(queue) >= options.max_in_flight) return;
    const bool is_choosy = options.delivery_limit > 0 || options.consumer_timeout;
    for (const Session& session : sessions) {
      for (const auto& [tag, consumer] : session.consumers) {
        if (consumer.queue != queue || !session.channel->socket_has_room()) continue;
        expect(is_choosy ? slots_taken(session, consumer) != 0 : !has_room(session, consumer),
               "no message waits while a consumer could take it");
      }
    }
  }

  const Dispatcher* real_;
  std::map<std::string, Queue> queues_;  ///< Deleted ones too, since a crash may bring them back.
  std::map<Number, Message> messages_;
  std::map<Number, Position> duplicates_;  ///< To the batch of the original.
  std::string broken_;
};

}  // namespace ackmq::testing
