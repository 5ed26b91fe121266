#include "dispatch/session.h"

#include <algorithm>

namespace ackmq::dispatch {

Ref<Consumer> Session::make_consumer(Queue& queue, ConsumerOptions options) {
  if (!options.timeout) options.timeout = queue.options().consumer_timeout;
  return make_ref<Consumer>(*this, *window_, queue, std::move(options));
}

void Session::consume(Queue& queue, ConsumerOptions options) {
  const Ref<Consumer> consumer = make_consumer(queue, std::move(options));
  consumers_.emplace(consumer->tag, consumer);
  queue.subscribe(*consumer);
}

Ref<Queue> Session::cancel(std::string_view tag) {
  const auto found = consumers_.find(tag);
  if (found == consumers_.end()) return nullptr;
  Ref<Queue> queue = found->second->queue;
  queue->unsubscribe(*found->second);
  consumers_.erase(found);
  return queue;
}

void Session::revoke(Consumer& consumer) {
  outlet_->revoked(consumer);
  cancel(consumer.tag);
}

Session::GetResult Session::get(Queue& queue, bool auto_ack) {
  if (!getter_ || getter_->queue != &queue) {
    getter_ = make_consumer(queue, {});
    getter_->is_getter = getter_->exempt_from_isolation = true;
  }
  getter_->auto_ack = auto_ack;
  return queue.get(*getter_);
}

std::vector<Ref<Queue>> Session::close(Outcome outcome) {
  std::vector<Ref<Queue>> queues;
  for (const auto& [tag, consumer] : std::exchange(consumers_, {})) {
    consumer->queue->unsubscribe(*consumer);
    queues.push_back(consumer->queue);
  }
  rollback();
  apply(kNoTag, last_tag_, outcome);
  return queues;
}

void Session::set_shared_prefetch(std::uint32_t count) {
  window_->prefetch = count;
  window_->update();
}

void Session::resize_running_consumers(std::uint32_t prefetch) {
  for (const auto& [tag, consumer] : consumers_) {
    consumer->prefetch = prefetch;
    consumer->queue->offer(*consumer);
  }
}

bool Session::admits(Consumer& consumer) {
  return consumer.has_room() && window_->admits(consumer) && socket_->admits(consumer);
}

void Session::deliver(Consumer& consumer, const Lane::Head& head, std::uint64_t delivery_count) {
  last_tag_ = DeliveryTag{std::to_underlying(last_tag_) + 1};
  consumer.used_pass = true;
  outlet_->deliver({.consumer = &consumer,
                    .tag = last_tag_,
                    .message = head.message,
                    .redelivered = head.redelivered,
                    .delivery_count = delivery_count});
  if (consumer.auto_ack) return;
  ledger_.add(last_tag_, consumer, head.sequence, engine_->now());
  window_->ledger_full = ledger_.full();
  consumer.take_slot();
  if (!consumer.timeout) return;
  deadline_cursors_.try_emplace(*consumer.timeout, last_tag_);
  engine_->wake_at(*this, engine_->now() + *consumer.timeout);
}

void Session::run() {
  constexpr std::size_t kMostInOneTurn = 2048;
  std::vector<Ref<Consumer>> hopeless;
  const auto take_back = [&](DeliveryTag tag, Consumer& consumer, Sequence sequence) {
    late_.emplace_hint(late_.end(), tag, consumer.queue->take_back(sequence, consumer));
    if (consumer.late_answers == kMostLateAnswers) hopeless.emplace_back(&consumer);
  };
  for (auto each = deadline_cursors_.begin(); each != deadline_cursors_.end();) {
    auto& [timeout, cursor] = *each;
    const Instant next =
        ledger_.for_each_overdue(cursor, timeout, engine_->now(), kMostInOneTurn, take_back);
    engine_->wake_at(*this, next);
    each = next == kNever ? deadline_cursors_.erase(each) : std::next(each);
  }
  for (const Ref<Consumer>& consumer : hopeless) {
    if (consumer->subscribed()) revoke(*consumer);
  }
}

std::optional<std::pair<DeliveryTag, DeliveryTag>> Session::range_of(DeliveryTag tag,
                                                                     bool multiple) const {
  if (multiple && tag == kNoTag) return std::pair{staged_through_, last_tag_};
  if (!holds(tag)) return std::nullopt;
  return std::pair{multiple ? staged_through_ : tag, tag};
}

bool Session::settle(DeliveryTag tag, bool multiple, Outcome outcome) {
  const auto range = range_of(tag, multiple);
  if (range) apply(range->first, range->second, outcome);
  return range.has_value();
}

bool Session::stage(DeliveryTag tag, bool multiple, Outcome outcome) {
  const auto range = range_of(tag, multiple);
  if (!range) return false;
  ledger_.stage(range->first, range->second,
                [&](DeliveryTag each) { staged_.emplace_back(each, outcome); });
  if (multiple) staged_through_ = range->second;
  return true;
}

void Session::commit() {
  for (const auto [tag, outcome] : std::exchange(staged_, {})) {
    ledger_.unstage(tag);
    apply(tag, tag, outcome == Outcome::kAck ? Outcome::kCommittedAck : outcome);
  }
  staged_through_ = kNoTag;
}

void Session::rollback() {
  for (const Staged& staged : std::exchange(staged_, {})) ledger_.unstage(staged.tag);
  staged_through_ = kNoTag;
}

void Session::apply(DeliveryTag first, DeliveryTag last, Outcome outcome) {
  ledger_.remove(first, last, [&](DeliveryTag tag, Consumer& consumer, Sequence sequence) {
    if (const auto late =
            consumer.late_answers == 0 ? decltype(late_)::node_type{} : late_.extract(tag)) {
      consumer.queue->answer_late(late.mapped().get(), outcome, consumer);
    } else {
      consumer.queue->settle(sequence, outcome, consumer);
    }
  });
  window_->ledger_full = ledger_.full();
  window_->update();
}

}  // namespace ackmq::dispatch
