#pragma once

#include <string>

#include "connection/broker.h"
#include "connection/output.h"
#include "dispatch/valve.h"
#include "protocol/frame.h"

namespace ackmq::connection {

using protocol::ChannelNumber;

/// A connection's socket.
class Transport : Pinned {
 public:
  /// Asks for a look at the output, at the end of the turn.
  virtual void flush_soon() = 0;
  /// The connection has stopped pausing: offer it again the input that it left.
  virtual void resume() = 0;
  /// The connection's deadline is now sooner.
  virtual void deadline_changed() = 0;

 protected:
  ~Transport() = default;
};

struct Peer {
  std::string address;  ///< With the port, for the log.
  bool is_loopback = false;
};

/// What the handshake settles.
struct Login {
  std::string user;
  routing::VirtualHost* vhost = nullptr;
  std::size_t frame_max = 8192;
  std::uint16_t channel_max = 0;
  std::chrono::seconds heartbeat{0};
  bool wants_cancel = false;
  bool wants_blocked = false;
  bool is_py_amqp = false;
};

/// What the channels of one connection share, above all the way out to the client.
class Link : Pinned {
 public:
  /// Consumers get no more while this much is unsent.
  static constexpr std::size_t kEnoughOutputBytes = 256_KiB;

  Link(Broker& shared, Transport& socket, Peer remote)
      : broker{&shared}, transport{&socket}, peer{std::move(remote)} {}

  [[nodiscard]] dispatch::Engine& engine() const { return broker->engine(); }
  [[nodiscard]] routing::VirtualHost& vhost() const { return *login.vhost; }

  /// `write` is called with a Measurer, then with a Writer.
  void send_bytes(const auto& write) {
    protocol::Measurer measurer;
    write(measurer);
    if (output.size() == 0) transport->flush_soon();
    protocol::Writer writer{output.extend(measurer.size())};
    write(writer);
  }

  void send(ChannelNumber channel, const auto& method) {
    send_bytes([&](auto& sink) { protocol::write_method_frame(sink, channel, method); });
  }

  /// `content` is that of `message`.
  void send(ChannelNumber channel, const auto& method, const dispatch::Message& message,
            const dispatch::Content& content) {
    const Bytes body = content.body;
    const bool copy_body = body.size() <= kCopyUpToBytes;
    send_bytes([&](auto& sink) {
      protocol::write_method_frame(sink, channel, method);
      protocol::write_header_frame(sink, channel,
                                   {.body_bytes = body.size(), .properties = content.properties});
      if (!copy_body || body.empty()) return;
      protocol::write_frame(sink, protocol::FrameType::kBody, channel,
                            [&](auto& payload) { payload.bytes(body); });
    });
    if (!copy_body) send_shared_body(channel, message, body);
    if (output.size() >= kEnoughOutputBytes) valve.set_open(false);
  }

  /// What is sent next waits until `position` has committed.
  void reply_after(storage::Position position);
  /// What is sent next waits until this connection's acks and publishes have committed.
  void reply_after_own_changes();

  /// Charges memory that is not yet in a queue: a body on its way, or an open transaction. Throws
  /// past the limit.
  void hold(std::size_t bytes);
  [[nodiscard]] bool holds_any() const { return held_bytes_ != 0; }
  void release(std::size_t bytes) { held_bytes_ -= bytes; }

  Broker* broker;
  Transport* transport;
  Peer peer;
  Login login;
  routing::Client client;
  Output output;
  dispatch::Valve valve{engine()};
  std::size_t consumers = 0;
  dispatch::Outcome ending = dispatch::Outcome::kChannelClosed;  ///< For a channel that ends now.
  bool moved_messages = false;
  std::size_t work = 0;  ///< Done in this turn, in units of about one enqueue.

 private:
  /// Fits the smallest frame_max. Above it, a reference costs less than a copy.
  static constexpr std::size_t kCopyUpToBytes = 4096 - protocol::kFrameOverheadBytes;

  [[gnu::noinline]] void send_shared_body(ChannelNumber channel, const dispatch::Message& message,
                                          Bytes body);

  std::size_t held_bytes_ = 0;
};

}  // namespace ackmq::connection
