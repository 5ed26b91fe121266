#include "dispatch/rota.h"

#include <algorithm>

#include "dispatch/session.h"

namespace ackmq::dispatch {

// NOLINTBEGIN(misc-no-recursion): a change of the active consumer does not cause another
void Rota::add(Consumer& consumer) {
  const auto is_lower = [&](const Consumer& other) { return other.priority < consumer.priority; };
  all_.insert(preempts_ && !all_.empty()
                  ? std::find_if(std::next(all_.begin()), all_.end(), is_lower)
                  : all_.end(),
              consumer);
  ++size_;
  if (consumer.priority != 0) ++ranked_;
  offer(consumer);
}

void Rota::remove(Consumer& consumer) {
  consumer.subscribed_hook.unlink();
  consumer.parked_hook.unlink();
  consumer.turn_hook.unlink();
  --size_;
  if (consumer.priority != 0) --ranked_;
  if (single_active_ && !all_.empty()) offer(all_.front());
}

bool Rota::active_is_outranked() const {
  if (!preempts_ || size_ < 2) return false;
  const Consumer& next = *std::next(all_.begin());
  return next.priority > all_.front().priority && next.late_answers == 0;
}

void Rota::offer(Consumer& consumer) {
  if (active_is_outranked()) {
    all_.front().turn_hook.unlink();
    if (all_.front().unacked == 0) yield(all_.front());
    return;
  }
  if (!consumer.subscribed() || consumer.turn_hook.is_linked() ||
      consumer.parked_hook.is_linked() || (single_active_ && &consumer != &all_.front())) {
    return;
  }
  turns_.insert(consumer);
}

void Rota::yield(Consumer& consumer) {
  if (!single_active_ || all_.empty() || &consumer != &all_.front()) return;
  remove(consumer);
  add(consumer);
}

// NOLINTEND(misc-no-recursion)

void Rota::served(Consumer& consumer) {
  if (size_ == 1) return;
  consumer.turn_hook.unlink();
  turns_.insert(consumer);
}

bool Rota::can_take(Consumer& consumer) {
  if (consumer.session->admits(consumer)) return true;
  consumer.turn_hook.unlink();
  return false;
}

}  // namespace ackmq::dispatch
