// Which consumer gets a queue's next message, and when.

#include <algorithm>

#include "dispatch/queue.h"
#include "dispatch/session.h"

namespace ackmq::dispatch {
namespace {

/// The longest that a suspect message waits for an empty consumer, or keeps one to itself.
constexpr Duration kIsolationPatience = std::chrono::seconds{30};
/// The longest that a late message waits for another consumer, and so holds up those behind it.
constexpr Duration kOtherConsumerPatience = std::chrono::seconds{1};
/// Dead messages at the head are moved out before more of them are looked for.
constexpr std::size_t kMostCondemnedAhead = 1024;
/// Consumers that reject faster than the disk takes dead letters are slowed to its pace.
constexpr std::size_t kMostDepartures = 65'536;

}  // namespace

Queue::Stop Queue::deliver() {
  while (ready_count() != 0 && in_flight_ < options_.max_in_flight &&
         departures_.size() < kMostDepartures) {
    Consumer* consumer = rota_.next();
    if (consumer == nullptr) break;
    const std::optional<Lane::Head> head = deliverable_head();
    if (!head && ready_count() == 0) break;
    if (!head) return Stop::kAwaitsJournal;
    if (head->history != nullptr) consumer = choose_for_retry(*head);
    if (consumer == nullptr) break;
    if (!hand_over(*head, *consumer)) return Stop::kAwaitsJournal;
    rota_.served(*consumer);
  }
  return Stop::kNothingToDo;
}

Queue::GetResult Queue::get(Consumer& getter) {
  if (options_.expires) renew();
  if (!getter.auto_ack && in_flight_ >= options_.max_in_flight) return GetResult::kEmpty;
  const std::optional<Lane::Head> head = deliverable_head();
  if (ready_count() == 0) return GetResult::kEmpty;
  if (head && hand_over(*head, getter)) {
    if (smallest_refused_bytes_) wake();
    return GetResult::kDelivered;
  }
  return GetResult::kAwaitsJournal;
}

/// Passes over messages whose time is up, though their alarm has not rung yet.
std::optional<Lane::Head> Queue::deliverable_head() {
  while (const std::optional<Lane::Head> head = backlog_.peek()) {
    const std::optional<Death> death = death_of(*head->message, head->history);
    if (!death && !owes_backoff(*head->message, head->history)) return head;
    if (departures_.size() >= kMostCondemnedAhead) {
      awaited_ = true;
      break;
    }
    begin_departure({head->sequence, death, death ? now() : head->history->latest.back().at});
  }
  return std::nullopt;
}

bool Queue::hand_over(const Lane::Head& head, Consumer& consumer) {
  Lane& lane = backlog_.lane(head.sequence);
  if (!lane.take(head.sequence)) return false;
  std::uint64_t delivery_count = 0;
  if (head.history != nullptr) {
    if (options_.type == QueueType::kQuorum || options_.delivery_limit >= 0 ||
        options_.backoff.min != Duration{0}) {
      delivery_count = head.history->failures;
    }
    if (needs_isolation(*head.history) && !consumer.exempt_from_isolation && !consumer.auto_ack) {
      consumer.alone_until = now() + kIsolationPatience;
      isolations_.push_back({.until = consumer.alone_until, .consumer = &consumer});
      wake_at(consumer.alone_until);
    }
    awaiting_empty_consumer_.until = kNever;
  }
  consumer.session->deliver(consumer, head, delivery_count);
  if (consumer.auto_ack) {
    lane.ack(head.sequence);
  } else {
    ++in_flight_;
  }
  return true;
}

/// A worker that dies fails all that it had prefetched, so the last attempt of each is made alone.
bool Queue::needs_isolation(const History& history) const {
  return std::cmp_equal(history.failures, options_.delivery_limit) && !history.latest.empty() &&
         history.latest.back().cause == Outcome::kConnectionLost;
}

Consumer* Queue::choose_for_retry(const Lane::Head& head) {
  if (needs_isolation(*head.history)) {
    const auto is_free = [](const Consumer& each) {
      return each.unacked == 0 || each.exempt_from_isolation;
    };
    if (Consumer* consumer = rota_.next(is_free)) return consumer;
    Wait& wait = awaiting_empty_consumer_;
    if (wait.until == kNever || wait.sequence != head.sequence) {
      wait = {.until = now() + kIsolationPatience, .sequence = head.sequence};
    }
    wake_at(wait.until);
    if (now() < wait.until) return nullptr;
    for (Consumer& consumer : rota_.all()) consumer.exempt_from_isolation |= consumer.unacked != 0;
    return rota_.next();
  }
  const LateDeliveries::Claim* claim = late_.find(head.sequence);
  if (claim == nullptr || rota_.single_active()) return rota_.next();
  // Rather than go back to a consumer that still has it, it waits a little for another that is only
  // busy.
  const auto is_other = [&](const Consumer& each) {
    return !std::ranges::contains(claim->holders, &each);
  };
  if (Consumer* consumer = rota_.next(is_other)) return consumer;
  const Instant until = head.history->latest.back().at +
                        std::min(*claim->holders.back()->timeout, kOtherConsumerPatience);
  const auto is_punctual = [](const Consumer& each) { return each.late_answers == 0; };
  if (now() >= until || std::ranges::none_of(rota_.all(), is_punctual)) return rota_.next();
  wake_at(until);
  return nullptr;
}

void Queue::end_isolations() {
  for (; !isolations_.empty(); isolations_.pop_front()) {
    const Wait& isolation = isolations_.front();
    Consumer& consumer = *isolation.consumer;
    if (consumer.alone_until != isolation.until) continue;
    if (isolation.until > now()) return wake_at(isolation.until);
    consumer.alone_until = kNever;
    consumer.exempt_from_isolation = true;
    rota_.offer(consumer);
  }
}

}  // namespace ackmq::dispatch
