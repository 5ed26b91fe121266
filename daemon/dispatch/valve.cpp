#include "dispatch/valve.h"

#include "dispatch/queue.h"

namespace ackmq::dispatch {

void Valve::line_up(Consumer& consumer) {
  // One that was let go, and found the valve shut before it got anything, has not had its turn.
  (consumer.has_pass && !consumer.used_pass ? owed_a_turn_ : line_).push_back(consumer);
  consumer.has_pass = false;
}

void Valve::run() {
  // More would only page in messages that could be evicted again before their turn.
  constexpr int kMostWaitingForJournal = 2;
  int waiting = 0;
  while (open_ && has_line()) {
    if (waiting == kMostWaitingForJournal) return engine_->await_journal(*this);
    Consumer& consumer = *(owed_a_turn_.empty() ? line_ : owed_a_turn_).take();
    consumer.has_pass = true;
    consumer.used_pass = false;
    consumer.queue->offer(consumer);
    if (consumer.queue->deliver() == Queue::Stop::kAwaitsJournal) ++waiting;
  }
}

}  // namespace ackmq::dispatch
