#include "dispatch/session.h"

#include <algorithm>

namespace ackmq::dispatch {

void Session::consume(Queue& queue, ConsumerOptions options) {
  const auto consumer = make_ref<Consumer>(*this, queue, std::move(options));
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
  if (queue.ready_count() == 0) return GetResult::kEmpty;
  const std::optional<Lane::Taken> taken = queue.take();
  if (!taken) return GetResult::kAwaitsJournal;
  if (!getter_ || getter_->queue != &queue) {
    getter_ = make_ref<Consumer>(*this, queue, ConsumerOptions{});
    getter_->is_getter = true;
  }
  getter_->auto_ack = auto_ack;
  deliver(*getter_, *taken);
  return GetResult::kDelivered;
}

std::vector<Ref<Queue>> Session::close() {
  std::vector<Ref<Queue>> queues;
  for (const auto& [tag, consumer] : std::exchange(consumers_, {})) {
    consumer->queue->unsubscribe(*consumer);
    queues.push_back(consumer->queue);
  }
  rollback();
  requeue_all();
  return queues;
}

void Session::set_shared_prefetch(std::uint32_t count) {
  shared_prefetch_ = count;
  update_window();
}

void Session::resize_running_consumers(std::uint32_t prefetch) {
  for (const auto& [tag, consumer] : consumers_) {
    consumer->prefetch = prefetch;
    consumer->queue->offer(*consumer);
  }
}

void Session::update_window() {
  window_.set_open((shared_prefetch_ == 0 || unacked_by_consumers_ < shared_prefetch_) &&
                   !ledger_.full());
}

bool Session::admits(Consumer& consumer) {
  if (!consumer.has_room()) return false;
  if (window_.is_open() && socket_->is_open()) return true;
  (window_.is_open() ? *socket_ : window_).park(consumer);
  return false;
}

void Session::deliver(Consumer& consumer, const Lane::Taken& taken) {
  last_tag_ = DeliveryTag{std::to_underlying(last_tag_) + 1};
  socket_->note_served(consumer);
  outlet_->deliver({.consumer = &consumer,
                    .tag = last_tag_,
                    .message = taken.message,
                    .redelivered = taken.redelivered});
  if (consumer.auto_ack) {
    consumer.queue->settle(taken.sequence, Outcome::kAck);
    return;
  }
  ledger_.add(last_tag_, consumer, taken.sequence);
  ++consumer.unacked;
  if (!consumer.is_getter) ++unacked_by_consumers_;
  update_window();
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
    apply(tag, tag, outcome);
  }
  staged_through_ = kNoTag;
}

void Session::rollback() {
  for (const Staged& staged : std::exchange(staged_, {})) ledger_.unstage(staged.tag);
  staged_through_ = kNoTag;
}

void Session::apply(DeliveryTag first, DeliveryTag last, Outcome outcome) {
  ledger_.remove(first, last, [&](Consumer& consumer, Sequence sequence) {
    consumer.queue->settle(sequence, outcome);
    --consumer.unacked;
    if (!consumer.is_getter) --unacked_by_consumers_;
    consumer.queue->offer(consumer);
  });
  update_window();
}

}  // namespace ackmq::dispatch
