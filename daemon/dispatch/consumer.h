#pragma once

#include <boost/intrusive/set_hook.hpp>
#include <cstdint>
#include <string>

#include "support/intrusive.h"
#include "support/pinned.h"

namespace ackmq::dispatch {

class Queue;
class Session;

struct ConsumerOptions {
  std::string tag;
  std::int64_t priority = 0;
  std::uint32_t prefetch = 0;  ///< 0 is no limit.
  bool auto_ack = false;
  bool exclusive = false;
};

/// Joins a channel to a queue. It outlives its cancel, and keeps the queue object alive, while it
/// holds unacked messages. basic.get uses one that never subscribes.
struct Consumer : ConsumerOptions, Counted<Consumer>, Pinned {
  Consumer(Session& owner, Queue& source, ConsumerOptions options);
  ~Consumer();

  [[nodiscard]] bool subscribed() const { return subscribed_hook.is_linked(); }
  [[nodiscard]] bool has_room() const { return prefetch == 0 || unacked < prefetch; }

  Session* session;
  Ref<Queue> queue;
  std::uint64_t unacked = 0;
  std::uint64_t last_served = 0;  ///< By its valve's count of deliveries.
  bool is_getter = false;

  ListHook subscribed_hook;
  ListHook parked_hook;
  boost::intrusive::set_member_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>
      turn_hook;
};

/// A limit that several consumers share: a socket, or a channel's prefetch. While it is shut they
/// wait here, where their queues need not look at them.
class Valve : Pinned {
 public:
  [[nodiscard]] bool is_open() const { return open_; }
  /// On opening, the consumer that has waited longest for a message goes first.
  void set_open(bool open) {
    open_ = open;
    if (open && !parked_.empty()) release();
  }

  void park(Consumer& consumer) { parked_.add(consumer); }
  void note_served(Consumer& consumer) { consumer.last_served = ++deliveries_; }

 private:
  void release();

  List<Consumer, &Consumer::parked_hook> parked_;
  std::uint64_t deliveries_ = 0;
  bool open_ = true;
};

}  // namespace ackmq::dispatch
