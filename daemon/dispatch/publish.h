#pragma once

#include <cstdint>
#include <span>

#include "dispatch/queue.h"

namespace ackmq::dispatch {

struct Publication {
  Confirmee* confirmee = nullptr;  ///< Null if nobody asked for a confirm.
  std::uint64_t number = 0;
  bool transactional = false;
};

/// Puts a message in each of `queues`, atomically, and has it confirmed as soon as it is safe. That
/// is at once, unless it is persistent and one of them is durable.
void publish(Engine& engine, Message message, std::span<Queue* const> queues,
             Publication publication);

}  // namespace ackmq::dispatch
