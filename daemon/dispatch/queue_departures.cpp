// How a message leaves without an ack: expiry, length limits, dead letters and parking.

#include <algorithm>
#include <boost/container/small_vector.hpp>

#include "dispatch/dead_letter.h"
#include "dispatch/publish.h"
#include "dispatch/queue.h"
#include "protocol/frame.h"
#include "support/log.h"

namespace ackmq::dispatch {
namespace {

using namespace std::chrono_literals;

/// Moving this many bytes is a step of its own.
constexpr std::size_t kBytesPerStep = 8_KiB;
/// Looking at a block is worth this many.
constexpr std::size_t kStepsPerBlock = 16;

std::vector<Sequence> ready_in(const Block& block) {
  std::vector<Sequence> ready;
  for (Block::Index index = 0; index < block.size(); ++index) {
    if (block.slot(index).state == State::kReady) ready.push_back(block.first() + index);
  }
  return ready;
}

}  // namespace

std::optional<Death> Queue::death_of(const Message& message, const History* history) const {
  if (history != nullptr && history->death) return history->death;
  if ((options_.message_ttl || message.ttl()) && expiry_of(message) <= now())
    return Death::kExpired;
  return std::nullopt;
}

void Queue::begin_departure(const Departure& departure) {
  backlog_.lane(departure.sequence).hold(departure.sequence);
  departures_.push_back(departure);
  wake();
}

bool Queue::ring_alarm(Slice& slice) {
  Lane* lane = backlog_.next_alarm();
  if (lane == nullptr || lane->next_alarm() > now()) return false;
  const std::optional<const Block*> block = lane->ring_alarm();
  if (!block) return false;
  slice.count(kStepsPerBlock);
  if (*block == nullptr) return true;
  Instant next = kNever;
  for (const Sequence sequence : ready_in(**block)) {
    const Message& message = *lane->fetch(sequence);
    if (const auto death = death_of(message, lane->history(sequence))) {
      begin_departure({sequence, death, now()});
    } else {
      next = std::min(next, expiry_of(message));
    }
  }
  // Not sooner, or a block would be searched once for each of its messages.
  if (next != kNever) lane->set_alarm((*block)->first(), std::max(next, now() + 1ms));
  return true;
}

bool Queue::push_out_head() {
  if (options_.overflow != Overflow::kDropHead || !exceeds_limits(0, 0)) return false;
  const std::optional<Lane::Head> head = backlog_.peek();
  if (!head) return false;
  const std::optional<Death> death = death_of(*head->message, head->history);
  if (!death) ++counters_.over_limit;
  begin_departure({head->sequence, death.value_or(Death::kMaxLength), now()});
  return true;
}

/// True if all have left, and there is time for more.
bool Queue::depart(Slice& slice) {
  while (!departures_.empty() && !slice.used_up()) {
    const auto [sequence, death, decided_at] = departures_.front();
    Lane& lane = backlog_.lane(sequence);
    if (lane.slot(sequence) != nullptr) {
      const Message* resident = lane.fetch(sequence);
      if (resident == nullptr) return false;
      const Message message = *resident;
      const Ref<const History> history = lane.history(sequence);
      lane.discard(sequence);
      engine_->cascade() = {};
      if (!death) {
        const Instant due =
            std::min(decided_at + backoff_after(history->failures), expiry_of(message));
        late_.moved(sequence, backlog_.delay(with_history(message, *history), due), due);
        if (due <= now()) engine_->wake_at(*this, now());
      } else if (send_on(message, *death) == Forwarded::kNowhere) {
        if (const auto parked = park(message, history.get(), *death)) follow(sequence, *parked);
      }
      slice.count(steps_for(message));
    }
    departures_.pop_front();
    remembered_departures_ -= std::min<std::size_t>(remembered_departures_, 1);
    slice.count();
  }
  return !slice.used_up();
}

/// A reject that could not be carried out in this turn is stored with an alarm, so that a restart
/// carries it out. That keeps it atomic with the rest of its batch.
void Queue::remember_departures() {
  for (; remembered_departures_ < departures_.size(); ++remembered_departures_) {
    const Departure& departure = departures_[remembered_departures_];
    Lane& lane = backlog_.lane(departure.sequence);
    if (departure.death && lane.slot(departure.sequence) != nullptr)
      lane.set_alarm(departure.sequence, now());
  }
}

/// What moving it has just cost, beyond one step.
std::size_t Queue::steps_for(const Message& message) const {
  const std::size_t copies = engine_->cascade().offers;
  return (message.record().size() / kBytesPerStep) + (copies / 2);
}

Message Queue::with_history(const Message& message, const History& history) {
  const std::string encoded = history.encode();
  Content content = message.content();
  content.history = encoded;
  return Message{content, message.enqueued_at()};
}

std::optional<Sequence> Queue::park(const Message& message, const History* history, Death death) {
  if (!parks(message, death)) return std::nullopt;
  const Bytes own = message.content().history;
  const Ref<History> parked =
      History::following(history != nullptr || own.empty() ? history : History::decode(own).get());
  parked->death = death;
  const Sequence sequence = backlog_.parked_lane().append(with_history(message, *parked), {});
  if (now() - parking_logged_at_ >= 10s) {
    parking_logged_at_ = now();
    log::warning(
        "parked a message in {} ({}): {}. Parked there: {}", host_->describe(*this), name_of(death),
        options_.dead_letter_exchange
            ? text("no queue took it from the exchange '{}'", *options_.dead_letter_exchange)
            : "it has no dead-letter exchange",
        parked_count());
  }
  return sequence;
}

bool Queue::parks(const Message& message, Death death) const {
  // A length limit is there to bound the disk.
  return keeps(message) && death != Death::kMaxLength &&
         options_.dead_letter_strategy != DeadLetterStrategy::kAtMostOnce &&
         (options_.dead_letter_exchange || death == Death::kDeliveryLimit);
}

Forwarded Queue::send_on(const Message& message, Death death) {
  if (!options_.dead_letter_exchange) return Forwarded::kNowhere;
  const std::string& exchange = *options_.dead_letter_exchange;
  const bool is_due = death == Death::kDue;
  Message letter = is_due ? after_delay(message, now())
                          : dead_letter(message, death,
                                        {.queue = name_,
                                         .exchange = exchange,
                                         .routing_key = options_.dead_letter_routing_key},
                                        now());
  const Content content = letter.content();
  // Properties cannot span frames, so no consumer could be sent these.
  if (content.properties.size() > protocol::most_properties_bytes(protocol::kLargestFrameMax)) {
    return Forwarded::kNowhere;
  }
  Cascade& cascade = engine_->cascade();
  boost::container::small_vector<Queue*, 8> queues;
  for (Queue* queue : host_->route(exchange, letter)) {
    ++cascade.offers;
    const bool may_cycle =
        !is_due && death != Death::kRejected && !queue->options_.holds_delayed_publishes;
    if (!may_cycle || !would_cycle(letter, queue->name())) queues.push_back(queue);
  }
  ++cascade.depth;
  const Forwarded sent = forward(letter, {queues.data(), queues.size()}, !content.dead_lettered);
  --cascade.depth;
  if (sent == Forwarded::kTaken) ++counters_.dead_lettered;
  return sent;
}

void Queue::resend_parked(Slice& slice) {
  if (options_.dead_letter_strategy != DeadLetterStrategy::kAtLeastOnce ||
      !options_.dead_letter_exchange)
    return;
  if (parked_count() == 0) {
    resend_.reset();
    return;
  }
  engine_->await_route(route_watch_);
  Lane& lane = backlog_.parked_lane();
  if (!resend_) {
    if (!resend_wanted_) return;
    if (now() < resend_not_before_) return wake_at(resend_not_before_);
    resend_wanted_ = false;
    resend_ = {.next = 0, .end = lane.end(), .started_at = now()};
  }
  while (resend_->next < resend_->end) {
    const std::optional<Block*> block =
        slice.used_up() ? std::nullopt : lane.block_from(resend_->next);
    if (!block) return;
    if (*block == nullptr) break;
    resend_->next = (*block)->end();
    for (const Sequence sequence : ready_in(**block)) {
      const Message message = *lane.fetch(sequence);
      engine_->cascade() = {};
      const Forwarded sent = send_on(message, *History::decode(message.content().history)->death);
      if (sent == Forwarded::kTaken) lane.discard(sequence);
      if (sent == Forwarded::kAwaitsJournal) resend_wanted_ = true;
      slice.count(1 + steps_for(message));
    }
  }
  // Routes may change all the time, so it rests as long as it worked, but acts within a second.
  resend_not_before_ = now() + std::min<Duration>(now() - resend_->started_at, 500ms) + 10ms;
  resend_.reset();
  if (resend_wanted_) wake_at(resend_not_before_);
}

}  // namespace ackmq::dispatch
