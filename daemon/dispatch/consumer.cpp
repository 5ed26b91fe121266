#include "dispatch/consumer.h"

#include "dispatch/queue.h"

namespace ackmq::dispatch {

Consumer::Consumer(Session& owner, Queue& source, ConsumerOptions options)
    : ConsumerOptions{std::move(options)}, session{&owner}, queue{&source} {}

Consumer::~Consumer() = default;

void Valve::release() {
  parked_.sort([](const Consumer& left, const Consumer& right) {
    return left.last_served < right.last_served;
  });
  while (Consumer* consumer = parked_.take()) consumer->queue->offer(*consumer);
}

}  // namespace ackmq::dispatch
