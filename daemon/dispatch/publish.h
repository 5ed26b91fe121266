#pragma once

#include <cstdint>
#include <span>

#include "dispatch/queue.h"

namespace ackmq::dispatch {

struct Publication {
  Confirmee* confirmee = nullptr;  ///< Null if nobody asked for a confirm.
  std::uint64_t number = 0;
  /// Its queues have judged the whole transaction, and can take it. It never has to wait.
  bool transactional = false;
};

/// Offers a client's message to each of `queues`, atomically. It is refused if one of them is full,
/// and otherwise confirmed as soon as it is safe: at once, unless one of them keeps it on disk.
///
/// It may take `message`. False, with nothing done, if it must be offered again once the journal
/// has reported something.
[[nodiscard]] bool publish(Engine& engine, Message& message, std::span<Queue* const> queues,
                           Publication publication);

/// Offers a message that a queue sends on. It is taken if any of `queues` has it, had it before or
/// passed it on. Only one that is `from_client`, after a delay, can be a duplicate.
[[nodiscard]] Forwarded forward(Message& message, std::span<Queue* const> queues, bool from_client);

}  // namespace ackmq::dispatch
