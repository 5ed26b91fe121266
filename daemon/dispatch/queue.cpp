#include "dispatch/queue.h"

#include <algorithm>

#include "dispatch/dead_letter.h"
#include "dispatch/session.h"
#include "protocol/properties.h"
#include "support/log.h"

namespace ackmq::dispatch {
namespace {

Durability durability_of(bool durable, QueueType type) {
  if (!durable) return Durability::kNone;
  // RabbitMQ's quorum queues store transient messages too, and their users count on it.
  return type == QueueType::kQuorum ? Durability::kAll : Durability::kPersistent;
}

protocol::Properties properties_of(const Message& message) {
  return protocol::Properties::decode(message.content().properties);
}

}  // namespace

Queue::Queue(Engine& engine, Host& host, storage::ObjectId id, std::string name, bool durable,
             QueueOptions options)
    : engine_{&engine},
      host_{&host},
      name_{std::move(name)},
      options_{std::move(options)},
      stored_{engine.take_stored_lanes(id)},
      backlog_{engine, *this, id, durability_of(durable, options_.type), stored_},
      rota_{options_.single_active_consumer, options_.type == QueueType::kQuorum},
      used_at_{engine.now()} {
  if (options_.deduplication_window) {
    const storage::IndexId index{
        .lane = {.queue = id, .number = kDeduplicationLane},
        .space = durable ? storage::Space::kDurable : storage::Space::kTransient};
    deduplicator_ = std::make_unique<Deduplicator>(engine, index, *options_.deduplication_window,
                                                   stored_[kDeduplicationLane].record);
  }
  stored_.clear();
  wake();
}

Queue::Verdict Queue::judge_closely(const Message& message, bool from_client) {
  const auto key = deduplicator_ && from_client ? Deduplicator::key_of(message) : std::nullopt;
  switch (key ? deduplicator_->check(*key, keeps(message)) : Deduplicator::Verdict::kNew) {
    case Deduplicator::Verdict::kNew:
      return has_room_for(1, message.body_bytes()) ? Verdict::kAccept : Verdict::kFull;
    case Deduplicator::Verdict::kDuplicate:
      return Verdict::kDuplicate;
    case Deduplicator::Verdict::kUnsyncedDuplicate:
      return Verdict::kUnsyncedDuplicate;
    case Deduplicator::Verdict::kUnknown:
      return Verdict::kUnknown;
  }
  std::unreachable();
}

bool Queue::exceeds_limits(std::uint64_t more_messages, std::uint64_t more_bytes) const {
  return backlog_.ready().messages + more_messages > options_.max_length ||
         backlog_.ready().body_bytes + more_bytes > options_.max_length_bytes;
}

bool Queue::overrun() {
  const Tally& ready = backlog_.ready();
  if (options_.overflow != Overflow::kDropHead ||
      (ready.messages - std::min(ready.messages, options_.max_length) < 4096 &&
       ready.body_bytes - std::min(ready.body_bytes, options_.max_length_bytes) < 4_MiB)) {
    return false;
  }
  wake();
  awaited_ = true;
  return true;
}

bool Queue::has_room_for(std::uint64_t messages, std::uint64_t body_bytes) {
  if (options_.overflow == Overflow::kDropHead || !exceeds_limits(messages, body_bytes))
    return true;
  // Dispatch waits for the end of the turn, and what consumers could take by now must not count.
  deliver();
  wake();
  return !exceeds_limits(messages, body_bytes);
}

Instant Queue::expiry_of(const Message& message) const {
  const Duration ttl = std::min(options_.message_ttl.value_or(Duration::max()),
                                message.ttl() ? Duration{*message.ttl()} : Duration::max());
  // The first instant at which it is too old, so that a TTL of zero gets one chance.
  return ttl == Duration::max() ? kNever : message.enqueued_at() + ttl + Duration{1};
}

Sequence Queue::append(Message message, bool is_retry, Admission admission) {
  std::uint8_t priority = 0;
  if (options_.max_priority != 0) {
    priority = std::min(properties_of(message).priority.value_or(0),
                        static_cast<std::uint8_t>(options_.max_priority));
  }
  admission.expires_at = expiry_of(message);
  const bool now_or_never = admission.expires_at == now() + Duration{1};
  if (now_or_never) admission.awaits_commit = false;
  const Sequence sequence = backlog_.append(std::move(message), priority, is_retry, admission);
  if (now_or_never && !is_retry) {
    deliver();
    // The clock stands still within a turn, so a get right behind it would still find it fresh.
    const Slot* slot = backlog_.lane(sequence).slot(sequence);
    if (slot != nullptr && slot->state == State::kReady) {
      begin_departure({sequence, Death::kExpired, now()});
    }
  }
  return sequence;
}

void Queue::enqueue(Message message, Admission admission, bool from_client) {
  wake();
  if (options_.holds_delayed_publishes) {
    const auto delay = properties_of(message).headers.and_then(requested_delay);
    backlog_.delay(message, now() + delay.value_or(std::chrono::milliseconds{0}));
    return;
  }
  if (auto key = deduplicator_ && from_client ? Deduplicator::key_of(message) : std::nullopt) {
    deduplicator_->accept(std::move(*key), keeps(message));
    // Or a crash could forget the key of a message that has been handled.
    admission.awaits_commit = true;
  }
  append(std::move(message), false, admission);
}

bool Queue::turn_away(const Message& message, Verdict verdict) {
  if (verdict != Verdict::kFull) {
    ++counters_.duplicates;
    return false;
  }
  ++counters_.over_limit;
  smallest_refused_bytes_ =
      std::min(smallest_refused_bytes_.value_or(UINT32_MAX), message.body_bytes());
  // Its dead letter may be refused in turn, by any number of queues that are full too.
  return options_.overflow == Overflow::kRejectPublishDlx && !engine_->cascade().too_large() &&
         send_on(message, Death::kMaxLength) == Forwarded::kTaken;
}

void Queue::subscribe(Consumer& consumer) {
  rota_.add(consumer);
  wake();
}

void Queue::unsubscribe(Consumer& consumer) {
  rota_.remove(consumer);
  renew();
}

void Queue::renew() {
  used_at_ = now();
  wake();
}

void Queue::wake_at(Instant due) {
  // What is overdue waits for the journal, which wakes the queue itself.
  if (due > now()) engine_->wake_at(*this, due);
}

void Queue::run() {
  if (destroyed_) return;
  if (engine_->stopping()) return remember_departures();
  const Ref<Queue> self{this};  // A consumer that is let go here may be its last owner.
  if (options_.expires && consumer_count() == 0) {
    if (now() >= used_at_ + *options_.expires) return expire();
    wake_at(used_at_ + *options_.expires);
  }
  Slice slice{*engine_};
  end_isolations();
  release_braked(slice);
  release_delayed(slice);
  do {
    deliver();
  } while ((!departures_.empty() || ring_alarm(slice) || push_out_head()) && depart(slice));
  remember_departures();
  resend_parked(slice);

  if (slice.used_up()) {
    // Its own departures have woken it, which would give it another slice in this turn.
    Engine::unschedule(*this);
    slice.resume_later(slice_watch_);
  }
  if (const Lane* lane = backlog_.next_alarm()) wake_at(lane->next_alarm());
  wake_at(backlog_.next_due());
  if (smallest_refused_bytes_ && !exceeds_limits(1, *smallest_refused_bytes_)) {
    smallest_refused_bytes_.reset();
    engine_->note_new_route();
  }
  if (std::exchange(awaited_, false)) engine_->note_progress();
}

void Queue::expire() {
  if (durable() && ready_count() + delayed_count() + parked_count() != 0) {
    log::warning(
        "{} reached its x-expires, and is deleted with {} ready, {} delayed and {} parked messages",
        host_->describe(*this), ready_count(), delayed_count(), parked_count());
  }
  host_->expire(*this);
}

std::uint64_t Queue::purge() {
  const std::uint64_t count = ready_count() + delayed_count();
  backlog_.purge();
  late_.forget_from(first_in_lane(kDelayedLane));
  wake();
  return count;
}

void Queue::destroy() {
  destroyed_ = true;
  while (consumer_count() != 0) rota_.all().front().session->revoke(rota_.all().front());
  backlog_.destroy();
  late_.forget_from(0);
  if (deduplicator_) std::exchange(deduplicator_, nullptr)->destroy();
  departures_.clear();
  abandon();
}

void Queue::abandon() {
  for (const Wait& braked : std::exchange(braked_, {})) {
    if (braked.consumer) braked.consumer->free_slot();
  }
  isolations_.clear();
}

}  // namespace ackmq::dispatch
