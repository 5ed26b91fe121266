#include "dispatch/queue.h"

#include "dispatch/session.h"

namespace ackmq::dispatch {

Queue::Queue(Engine& engine, storage::ObjectId id, std::string name, bool durable,
             QueueOptions options)
    : engine_{&engine},
      name_{std::move(name)},
      durable_{durable},
      options_{options},
      lane_{engine, *this, {.queue = id}, durable, engine.take_stored_lanes(id)[0]} {}

void Queue::enqueue(const Message& message, Admission admission) {
  lane_.append(message, admission.receipt, admission.awaits_commit);
  wake();
}

void Queue::settle(Sequence sequence, Outcome outcome) {
  switch (outcome) {
    case Outcome::kAck:
      lane_.ack(sequence);
      break;
    case Outcome::kReject:
      lane_.discard(sequence);
      break;
    case Outcome::kRequeue:
      lane_.requeue(sequence);
      wake();
      break;
  }
}

void Queue::subscribe(Consumer& consumer) {
  consumers_.add(consumer);
  ++consumer_count_;
  offer(consumer);
}

void Queue::unsubscribe(Consumer& consumer) {
  consumer.subscribed_hook.unlink();
  consumer.parked_hook.unlink();
  consumer.turn_hook.unlink();
  --consumer_count_;
}

void Queue::offer(Consumer& consumer) {
  if (!consumer.subscribed() || consumer.turn_hook.is_linked() ||
      consumer.parked_hook.is_linked()) {
    return;
  }
  turns_.insert(consumer);
  wake();
}

void Queue::wake() {
  if (!turns_.empty() && ready_count() != 0) engine_->schedule(*this);
}

void Queue::run() {
  while (!turns_.empty() && ready_count() != 0) {
    Consumer& consumer = *turns_.begin();
    if (!consumer.session->admits(consumer)) {
      consumer.turn_hook.unlink();
      continue;
    }
    const std::optional<Lane::Taken> taken = take();
    if (!taken) return;
    consumer.session->deliver(consumer, *taken);
    if (consumer_count_ > 1) {
      consumer.turn_hook.unlink();
      turns_.insert(consumer);
    }
  }
}

std::uint64_t Queue::purge() {
  const std::uint64_t count = ready_count();
  lane_.purge();
  return count;
}

void Queue::destroy() {
  while (!consumers_.empty()) consumers_.front().session->revoke(consumers_.front());
  lane_.destroy();
  destroyed_ = true;
}

}  // namespace ackmq::dispatch
