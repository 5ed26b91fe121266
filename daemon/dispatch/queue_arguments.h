#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/table.h"
#include "support/clock.h"

namespace ackmq::dispatch {

/// The longest TTL or delay: ten years, as in RabbitMQ.
inline constexpr std::int64_t kLongestMs = 315'360'000'000;

/// There is one queue engine. The type only picks defaults, and what is refused.
enum class QueueType : std::uint8_t { kClassic, kQuorum };

// Each of these is in the order of its argument's choices.
enum class DeadLetterStrategy : std::uint8_t { kAtMostOnce, kAtLeastOnce, kPark };
enum class Overflow : std::uint8_t { kDropHead, kRejectPublish, kRejectPublishDlx };
enum class RetryType : std::uint8_t { kAll, kReturned, kFailed, kDisabled };

struct Backoff {
  Duration min{};  ///< Zero is no backoff.
  std::optional<Duration> max;
  std::optional<double> multiplier;
  std::uint64_t jitter_percent = 0;
  RetryType type = RetryType::kAll;
};

/// What a queue's arguments mean.
struct QueueOptions {
  QueueType type = QueueType::kClassic;
  std::optional<Duration> expires;
  std::optional<Duration> message_ttl;
  std::optional<std::string> dead_letter_exchange;
  std::optional<std::string> dead_letter_routing_key;
  DeadLetterStrategy dead_letter_strategy = DeadLetterStrategy::kPark;
  std::uint64_t max_length = UINT64_MAX;
  std::uint64_t max_length_bytes = UINT64_MAX;
  Overflow overflow = Overflow::kDropHead;
  std::uint64_t max_priority = 0;
  bool single_active_consumer = false;
  std::int64_t delivery_limit = -1;  ///< -1 is none.
  Backoff backoff;
  std::optional<Duration> consumer_timeout;
  std::optional<Duration> deduplication_window;
  std::uint64_t max_in_flight = UINT64_MAX;
  /// No argument sets this. The queue is the waiting room of the delayed-message exchange that it
  /// has as its dead-letter exchange.
  bool holds_delayed_publishes = false;
};

/// Throws PRECONDITION_FAILED for a known argument with a bad value. Unknown ones are ignored.
/// `resource` names the queue in the error.
[[nodiscard]] QueueOptions parse_queue_arguments(protocol::TableView arguments,
                                                 std::string_view resource);

/// A consumer's own x-consumer-timeout, under the same rules.
[[nodiscard]] std::optional<Duration> parse_consumer_timeout(protocol::TableView arguments,
                                                             std::string_view resource);

/// Throws PRECONDITION_FAILED unless every known argument is the same in both.
void check_queue_arguments_equivalent(protocol::TableView current, protocol::TableView received,
                                      std::string_view resource);

}  // namespace ackmq::dispatch
