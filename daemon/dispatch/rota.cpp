#include "dispatch/rota.h"

#include "dispatch/session.h"

namespace ackmq::dispatch {

void Rota::add(Consumer& consumer) {
  all_.add(consumer);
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

void Rota::offer(Consumer& consumer) {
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
