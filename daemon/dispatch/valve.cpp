#include "dispatch/valve.h"

#include "dispatch/queue.h"

namespace ackmq::dispatch {
namespace {

void let_go(Consumer& consumer) {
  consumer.parked_hook.unlink();
  consumer.has_pass = true;
  consumer.used_pass = false;
  consumer.queue->offer(consumer);
}

}  // namespace

void Valve::line_up(Consumer& consumer) {
  // One that was let go, and found the valve shut before it got anything, has not had its turn.
  (consumer.has_pass && !consumer.used_pass ? owed_a_turn_ : line_).push_back(consumer);
  consumer.has_pass = false;
  consumer.waits_at = this;
}

/// Its turn goes first to those of its queue who outrank it, and wait here too.
void Valve::let_betters_go(Consumer& consumer) {
  for (Consumer& other : consumer.queue->rota().all()) {
    if (other.priority > consumer.priority && other.parked_hook.is_linked() &&
        other.waits_at == this) {
      let_go(other);
      consumer.used_pass = true;
    }
  }
}

void Valve::run() {
  // More would only page in messages that could be evicted again before their turn.
  constexpr int kMostWaitingForJournal = 2;
  int waiting = 0;
  while (open_ && has_line()) {
    if (waiting == kMostWaitingForJournal) return engine_->await_journal(*this);
    Consumer& consumer = *(owed_a_turn_.empty() ? line_ : owed_a_turn_).take();
    let_go(consumer);
    if (consumer.queue->rota().ranked()) let_betters_go(consumer);
    if (consumer.queue->deliver() == Queue::Stop::kAwaitsJournal) ++waiting;
  }
}

}  // namespace ackmq::dispatch
