#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/bytes.h"
#include "support/clock.h"
#include "support/intrusive.h"

namespace ackmq::dispatch {

/// How a delivery ends. The numbers are stored.
enum class Outcome : std::uint8_t {
  kAck = 0,
  kReject = 1,  ///< A nack or reject without requeue.
  kReturn = 2,  ///< Back to the queue through no fault: basic.recover, or the broker's stop.
  // Failed attempts.
  kRequeue = 3,
  kTimeout = 4,
  kChannelClosed = 5,
  kConnectionLost = 6,
  /// In a transaction. It confirms no publish, since a crash could still undo the transaction.
  kCommittedAck = 7,
};

/// Why a message leaves its queue without an ack. The numbers are stored.
enum class Death : std::uint8_t {
  kRejected = 1,
  kExpired = 2,
  kMaxLength = 3,
  kDeliveryLimit = 4,
  kDue = 5,  ///< It waited in a delayed-message exchange, and its time has come.
};

/// As x-death has it.
[[nodiscard]] std::string_view name_of(Death death);

struct Failure {
  Instant at;
  Outcome cause{};
  std::string consumer;  ///< Its tag; empty for basic.get.
  std::string channel;   ///< The peer's address, and the channel's number.
};

/// What has gone wrong with a message in its queue. It does not change once shared, so messages
/// that fail together share one.
struct History : Counted<History> {
  static constexpr std::size_t kRemembered = 3;

  std::uint64_t failures = 0;
  std::vector<Failure> latest;  ///< Oldest first.
  /// Set once it must leave. If it is parked, this is why.
  std::optional<Death> death;

  /// A copy of `history`, which may be null, to change before sharing.
  [[nodiscard]] static Ref<History> following(const History* history);
  void remember(Failure failure);

  [[nodiscard]] std::string encode() const;
  [[nodiscard]] static Ref<const History> decode(Bytes bytes);
  /// Without decoding the rest. Empty bytes have none.
  [[nodiscard]] static std::uint64_t failures_in(Bytes bytes);
};

}  // namespace ackmq::dispatch
