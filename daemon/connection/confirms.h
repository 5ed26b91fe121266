#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "connection/link.h"
#include "dispatch/receipts.h"

namespace ackmq::connection {

/// Confirms a channel's publishes in as few frames as are true: one `multiple`
/// for all those that are safe with no gap before them, and one frame for each of the others.
class Confirms final : public dispatch::Confirmee, dispatch::Task {
 public:
  Confirms(Link& link, ChannelNumber channel) : link_{&link}, channel_{channel} {}

  void confirm(std::uint64_t number) override;
  void refuse(std::uint64_t number) override;
  /// The channel has closed. Receipts may outlive it.
  void detach() { link_ = nullptr; }

 private:
  enum class Status : std::uint8_t { kPending, kSafe, kSent };

  void run() override;
  void mark(std::uint64_t number, Status status);
  void advance(Status status);

  Link* link_;
  ChannelNumber channel_;
  std::uint64_t first_pending_ = 1;
  std::deque<Status> from_first_pending_;  ///< Empty while publishes become safe in order.
  std::vector<std::uint64_t> early_;       ///< Safe while an earlier one was not.
  std::uint64_t last_unsent_ = 0;          ///< Below first_pending_, as is the count.
  std::uint64_t unsent_count_ = 0;
};

}  // namespace ackmq::connection
