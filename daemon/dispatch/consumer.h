#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "support/clock.h"
#include "support/intrusive.h"
#include "support/pinned.h"

namespace ackmq::dispatch {

class Queue;
class Session;
class Valve;
class Window;

struct ConsumerOptions {
  std::string tag;
  std::int64_t priority = 0;
  std::uint32_t prefetch = 0;  ///< 0 is no limit.
  bool auto_ack = false;
  bool exclusive = false;
  std::optional<Duration> timeout;  ///< For each answer. Unset: its queue's.
};

/// Joins a channel to a queue. It outlives its cancel, and keeps the queue object alive, while it
/// holds unacked messages. basic.get uses one that never subscribes.
struct Consumer : ConsumerOptions, Counted<Consumer>, Pinned {
  Consumer(Session& owner, Window& shared, Queue& source, ConsumerOptions options);
  ~Consumer();

  [[nodiscard]] bool subscribed() const { return subscribed_hook.is_linked(); }
  [[nodiscard]] bool has_room() const {
    return (prefetch == 0 || unacked < prefetch) && alone_until == kNever;
  }
  void take_slot();
  /// Even after its channel has closed.
  void free_slot();

  Session* session;  ///< Valid while it is subscribed or answering.
  Ref<Window> window;
  Ref<Queue> queue;
  std::uint64_t unacked = 0;        ///< Prefetch slots in use.
  std::uint64_t late_answers = 0;   ///< Owed, for messages that were taken back.
  Instant alone_until = kNever;     ///< Set while it holds a suspect message's last attempt.
  const Valve* waits_at = nullptr;  ///< Valid while `parked_hook` is linked.
  bool exempt_from_isolation = false;
  bool is_getter = false;
  bool has_pass = false;  ///< A valve has let it go ahead of those still in line.
  bool used_pass = false;

  ListHook subscribed_hook;
  ListHook parked_hook;
  SetHook turn_hook;
};

}  // namespace ackmq::dispatch
