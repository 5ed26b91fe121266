#pragma once

#include <cstdint>
#include <string_view>

#include "protocol/table.h"

namespace ackmq::dispatch {

/// The longest TTL or delay: ten years, as in RabbitMQ.
inline constexpr std::int64_t kLongestMs = 315'360'000'000;

/// There is one queue engine. The type only picks defaults, and what is refused.
enum class QueueType : std::uint8_t { kClassic, kQuorum };

/// What a queue's arguments mean.
struct QueueOptions {
  QueueType type = QueueType::kClassic;
};

/// Throws PRECONDITION_FAILED for a known argument with a bad value. Unknown ones are ignored.
/// `resource` names the queue in the error.
[[nodiscard]] QueueOptions parse_queue_arguments(protocol::TableView arguments,
                                                 std::string_view resource);

/// Throws PRECONDITION_FAILED unless every known argument is the same in both.
void check_queue_arguments_equivalent(protocol::TableView current, protocol::TableView received,
                                      std::string_view resource);

}  // namespace ackmq::dispatch
