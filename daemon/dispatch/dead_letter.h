#pragma once

#include <chrono>
#include <optional>
#include <string_view>

#include "dispatch/history.h"
#include "dispatch/message.h"

/// What a message looks like when a queue sends it on: RabbitMQ's headers, in RabbitMQ's order.
namespace ackmq::dispatch {

struct DeadLetterRoute {
  std::string_view queue;  ///< Where it died.
  std::string_view exchange;
  std::optional<std::string_view> routing_key;  ///< Unset: it keeps its keys.
};

/// `message` with one more death on record, and no expiration.
[[nodiscard]] Message dead_letter(const Message& message, Death death, const DeadLetterRoute& route,
                                  Instant now);

/// The dead letter has died in `queue` before, with no rejection since, so it would go round for
/// ever with no consumer involved.
[[nodiscard]] bool would_cycle(const Message& dead_letter, std::string_view queue);

/// The x-delay header, if it asks for a delay.
[[nodiscard]] std::optional<std::chrono::milliseconds> requested_delay(protocol::TableView headers);

/// `message` with its x-delay negated, which tells that the delay is over.
[[nodiscard]] Message after_delay(const Message& message, Instant now);

}  // namespace ackmq::dispatch
