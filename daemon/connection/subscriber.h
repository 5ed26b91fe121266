#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "connection/link.h"
#include "dispatch/session.h"

namespace ackmq::connection {

/// The consuming side of one channel, in the protocol's terms. Queue names arrive resolved.
class Subscriber final : dispatch::Outlet {
 public:
  /// For each connection.
  static constexpr std::size_t kMostConsumers = 100'000;

  Subscriber(Link& link, ChannelNumber channel)
      : link_{&link},
        channel_{channel},
        session_{link.engine(), *this, link.valve, text("{} ({})", link.peer.address, channel)} {}

  [[nodiscard]] dispatch::Session& session() { return session_; }
  /// The address for direct replies to this channel, or empty.
  [[nodiscard]] std::string_view reply_queue() const { return reply_queue_; }

  void qos(const protocol::BasicQos& method);
  void consume(const protocol::BasicConsume& method);
  void cancel(const protocol::BasicCancel& method);
  /// False, with nothing done, if the message must first come from the journal.
  [[nodiscard]] bool get(const protocol::BasicGet& method);
  void recover(bool requeue);
  void close();

 private:
  void deliver(const dispatch::Delivery& delivery) override;
  void revoked(const dispatch::Consumer& consumer) override;

  void send(const dispatch::Delivery& delivery, const dispatch::Content& content);

  dispatch::Queue& open_reply_queue(const protocol::BasicConsume& method);
  dispatch::Queue& consumable_queue(const protocol::BasicConsume& method);

  Link* link_;
  ChannelNumber channel_;
  dispatch::Session session_;
  std::uint32_t prefetch_ = 0;  ///< For consumers that start from now on.
  std::string reply_queue_;
  /// Queues that cancelled a late consumer. An auto-delete one lasts until the channel closes, so
  /// that the client can consume again.
  std::vector<Ref<dispatch::Queue>> revoked_from_;
};

/// A count, for one of the protocol's 32-bit fields.
[[nodiscard]] inline std::uint32_t wire_count(std::uint64_t count) {
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(count, UINT32_MAX));
}

}  // namespace ackmq::connection
