// How a delivery ends, and what a failed attempt leads to.

#include <algorithm>
#include <cmath>
#include <random>

#include "dispatch/queue.h"
#include "dispatch/session.h"
#include "support/log.h"

namespace ackmq::dispatch {
namespace {

constexpr std::uint64_t kBrakeFromFailure = 100;
constexpr Duration kBrake = std::chrono::milliseconds{100};

bool is_ack(Outcome outcome) {
  return outcome == Outcome::kAck || outcome == Outcome::kCommittedAck;
}

void acknowledge(Lane& lane, Sequence sequence, Outcome ack) {
  if (ack == Outcome::kAck) {
    lane.ack(sequence);
  } else {
    lane.discard(sequence);
  }
}

}  // namespace

void Queue::settle(Sequence sequence, Outcome outcome, Consumer& consumer) {
  --in_flight_;
  wake();
  // A late ack, or the queue's deletion, may have settled it already.
  const bool settled = backlog_.lane(sequence).slot(sequence) == nullptr;
  if (settled || !conclude(sequence, outcome, consumer)) consumer.free_slot();
}

bool Queue::conclude(Sequence sequence, Outcome outcome, Consumer& consumer) {
  Lane& lane = backlog_.lane(sequence);
  if (is_ack(outcome)) {
    acknowledge(lane, sequence, outcome);
  } else if (outcome == Outcome::kReject && !options_.dead_letter_exchange) {
    lane.discard(sequence);
  } else if (outcome == Outcome::kReject) {
    record_failure(sequence, outcome, consumer);
    departures_.emplace_back(sequence, Death::kRejected, now());
  } else if (outcome == Outcome::kReturn || engine_->stopping()) {
    requeue(sequence);
  } else {
    return fail(sequence, outcome, consumer);
  }
  return false;
}

Ref<LateDeliveries::Claim> Queue::take_back(Sequence sequence, Consumer& consumer) {
  --in_flight_;
  ++consumer.late_answers;
  wake();
  Lane& lane = backlog_.lane(sequence);
  if (lane.slot(sequence) == nullptr) return nullptr;
  rota_.yield(consumer);
  Ref<LateDeliveries::Claim> claim = late_.add(sequence, consumer);
  if (claim) lane.pin(sequence);
  fail(sequence, Outcome::kTimeout, consumer);
  return claim;
}

void Queue::answer_late(LateDeliveries::Claim* claim, Outcome outcome, Consumer& consumer) {
  --consumer.late_answers;
  consumer.free_slot();
  if (claim == nullptr) return;
  claim->holders.erase(std::ranges::find(claim->holders, &consumer));
  if (claim->owner == nullptr || !is_ack(outcome)) return;
  late_.forget(*claim);
  if (lane_of(claim->sequence) >= kDelayedLane) {
    backlog_.remove_delayed(claim->sequence, claim->due);
  } else if (Lane& lane = backlog_.lane(claim->sequence); lane.slot(claim->sequence) != nullptr) {
    acknowledge(lane, claim->sequence, outcome);
  }
}

bool Queue::fail(Sequence sequence, Outcome cause, Consumer& consumer) {
  const History& history = record_failure(sequence, cause, consumer);
  if (history.death || backs_off(cause)) {
    departures_.emplace_back(sequence, history.death, now());
    return false;
  }
  if (history.failures < kBrakeFromFailure) {
    requeue(sequence);
    return false;
  }
  if (!std::exchange(brake_logged_, true)) {
    log::warning(
        "a message in {} has failed {} times, so each of its requeues now takes 100 ms. Set "
        "x-delivery-limit or x-delayed-retry-min to deal with such messages",
        host_->describe(*this), history.failures);
  }
  const bool keeps_slot = cause == Outcome::kRequeue;
  if (keeps_slot) ++in_flight_;
  braked_.push_back({.until = now() + kBrake,
                     .consumer = keeps_slot ? &consumer : nullptr,
                     .sequence = sequence});
  return keeps_slot;
}

const History& Queue::record_failure(Sequence sequence, Outcome cause, const Consumer& consumer) {
  Lane& lane = backlog_.lane(sequence);
  const History* before = lane.history(sequence);
  LastFailure& last = last_failure_;
  const auto is_this = [&](const Failure& failure) {
    return failure.at == now() && failure.cause == cause && failure.consumer == consumer.tag &&
           failure.channel == consumer.session->name();
  };
  if (!last.after || last.before != before || !is_this(last.after->latest.back())) {
    const Ref<History> after = History::following(before);
    after->remember({.at = now(),
                     .cause = cause,
                     .consumer = consumer.tag,
                     .channel = consumer.session->name()});
    if (cause == Outcome::kReject) {
      after->death = Death::kRejected;
    } else if (std::cmp_greater(++after->failures, options_.delivery_limit) &&
               options_.delivery_limit >= 0) {
      after->death = Death::kDeliveryLimit;
    }
    last = {.before = before, .after = after};
  }
  lane.set_history(sequence, last.after);
  return *last.after;
}

bool Queue::backs_off(Outcome cause) const {
  const RetryType own_kind = cause == Outcome::kRequeue ? RetryType::kReturned : RetryType::kFailed;
  return options_.backoff.min != Duration{0} &&
         (options_.backoff.type == RetryType::kAll || options_.backoff.type == own_kind);
}

/// A restart came between its failure and its move to the timetable, which records the failure in
/// the message itself.
bool Queue::owes_backoff(const Message& message, const History* history) const {
  return history != nullptr && backs_off(history->latest.back().cause) &&
         history->failures != History::failures_in(message.content().history);
}

Duration Queue::backoff_after(std::uint64_t failures) const {
  using Nanoseconds = std::chrono::duration<double, std::nano>;
  const Backoff& backoff = options_.backoff;
  const auto count = static_cast<double>(failures);
  const Nanoseconds grown =
      backoff.min * (backoff.multiplier ? std::pow(*backoff.multiplier, count - 1) : count);
  const Nanoseconds capped =
      std::min<Nanoseconds>(grown, backoff.max.value_or(std::chrono::milliseconds{kLongestMs}));
  // Only ever shorter, so that waits stay spread once they reach the cap.
  const double share = std::uniform_real_distribution{}(engine_->random());
  return round<Duration>(capped *
                         (1 - (share * static_cast<double>(backoff.jitter_percent) / 100)));
}

void Queue::requeue(Sequence sequence) {
  Lane& lane = backlog_.lane(sequence);
  backlog_.requeue(sequence);
  // Alarms pass over held messages.
  if (options_.message_ttl || lane.slot(sequence)->has_ttl) lane.set_alarm(sequence, now());
}

void Queue::release_braked(Slice& slice) {
  for (; !braked_.empty() && !slice.used_up(); braked_.pop_front(), slice.count()) {
    const Wait& braked = braked_.front();
    if (braked.until > now()) return wake_at(braked.until);
    if (backlog_.lane(braked.sequence).slot(braked.sequence) != nullptr) requeue(braked.sequence);
    if (!braked.consumer) continue;
    --in_flight_;
    braked.consumer->free_slot();
  }
}

void Queue::release_delayed(Slice& slice) {
  for (; !slice.used_up(); slice.count()) {
    const std::optional<Backlog::Due> due = backlog_.peek_due();
    if (!due) return;
    if (options_.holds_delayed_publishes) {
      engine_->cascade() = {};
      const Forwarded sent = send_on(due->message, Death::kDue);
      if (sent == Forwarded::kAwaitsJournal) return engine_->await_journal(slice_watch_);
      if (sent == Forwarded::kNowhere) park(due->message, nullptr, Death::kDue);
      slice.count(steps_for(due->message));
    } else {
      follow(due->sequence, append(due->message, true, {}));
    }
    backlog_.remove_delayed(due->sequence, due->key.due);
  }
}

void Queue::follow(Sequence from, Sequence to) {
  if (!late_.moved(from, to)) return;
  // It may have been paged out at once, but is not forgotten before its write commits.
  backlog_.lane(to).pin(to);
}

}  // namespace ackmq::dispatch
