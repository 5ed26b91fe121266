#include "dispatch/consumer.h"

#include "dispatch/queue.h"
#include "dispatch/valve.h"

namespace ackmq::dispatch {

Consumer::Consumer(Session& owner, Window& shared, Queue& source, ConsumerOptions options)
    : ConsumerOptions{std::move(options)}, session{&owner}, window{&shared}, queue{&source} {}

Consumer::~Consumer() = default;

void Consumer::take_slot() {
  ++unacked;
  if (!is_getter) ++window->unacked;
  window->update();
}

void Consumer::free_slot() {
  if (--unacked == 0) alone_until = kNever;
  if (!is_getter) --window->unacked;
  queue->offer(*this);
  window->update();
}

}  // namespace ackmq::dispatch
