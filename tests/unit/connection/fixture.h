#pragma once

#include <algorithm>
#include <array>
#include <catch2/catch.hpp>
#include <deque>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "connection/connection.h"
#include "memory_journal.h"
#include "protocol/properties.h"
#include "support/log.h"

namespace ackmq::testing {

using namespace std::chrono_literals;
using namespace protocol;  // NOLINT(*-using-namespace): it names every method

using Methods = std::vector<MethodId>;
using Strings = std::vector<std::string>;

struct Greeting {
  std::string user = "guest";
  std::string password = "guest";
  std::uint16_t heartbeat = 0;
  bool from_loopback = true;
  bool capable = true;  ///< It can be told of a refused login, and of being blocked.
};

/// Both ends of a socket: a client's side, and what the server does for a Connection.
class Client final : connection::Transport {
 public:
  Client(connection::Broker& broker, bool from_loopback) {
    connection_.emplace(broker, static_cast<Transport&>(*this),
                        connection::Peer{.address = "client", .is_loopback = from_loopback});
  }

  void send_bytes(Bytes bytes) { unsent += bytes; }
  void send(const auto& method, ChannelNumber channel = 1) {
    unsent += write_to_string([&](auto& sink) { write_method_frame(sink, channel, method); });
  }
  void send_heartbeat() { send_frame(FrameType::kHeartbeat, 0, ""); }

  /// The whole handshake, and the opening of channel 1.
  void greet(const Greeting& greeting) {
    const Table properties{
        {"capabilities", Table{{"authentication_failure_close", greeting.capable},
                               {"connection.blocked", greeting.capable}}}};
    const std::string response = '\0' + greeting.user + '\0' + greeting.password;
    send_bytes(kProtocolHeader);
    send(
        ConnectionStartOk{
            .client_properties = properties.view(), .mechanism = "PLAIN", .response = {response}},
        0);
    send(
        ConnectionTuneOk{.channel_max = 8, .frame_max = kFrameMax, .heartbeat = greeting.heartbeat},
        0);
    send(ConnectionOpen{.virtual_host = "/"}, 0);
    send(ChannelOpen{});
  }

  void publish(std::string_view queue, Bytes body, bool persistent = true) {
    publish_with({.delivery_mode = persistent ? 2 : 1}, queue, body);
  }
  void publish_with(const Properties& chosen, std::string_view queue, Bytes body) {
    const std::string properties = chosen.encode();
    send(BasicPublish{.routing_key = queue});
    unsent += write_to_string([&](auto& sink) {
      write_header_frame(sink, 1, {.body_bytes = body.size(), .properties = properties});
    });
    constexpr std::size_t kStep = kFrameMax - kFrameOverheadBytes;
    for (std::size_t at = 0; at < body.size(); at += kStep) {
      send_frame(FrameType::kBody, 1, body.substr(at, kStep));
    }
  }

  /// The methods that have arrived and not been taken.
  Methods take_methods() {
    Methods methods;
    for (const Reply& reply : std::exchange(replies_, {})) methods.push_back(reply.method);
    return methods;
  }
  /// The next method, which must be of this type. It borrows until the next call.
  template <typename Method>
  Method take() {
    REQUIRE_FALSE(replies_.empty());
    REQUIRE(replies_.front().method == Method::kId);
    taken_ = std::move(replies_.front());
    replies_.pop_front();
    return decode<Method>(taken_.arguments);
  }
  /// Such as "3", "up to 3" for a multiple one, or "nack 3".
  Strings take_confirms() {
    Strings confirms;
    while (!replies_.empty()) {
      if (replies_.front().method == BasicNack::kId) {
        const auto nack = take<BasicNack>();
        confirms.push_back(text("nack {}{}", nack.multiple ? "up to " : "", nack.delivery_tag));
        continue;
      }
      const auto ack = take<BasicAck>();
      confirms.push_back((ack.multiple ? "up to " : "") + std::to_string(ack.delivery_tag));
    }
    return confirms;
  }

  bool dropped() const { return !connection_; }
  bool finished() const { return connection_ && connection_->finished(); }
  bool paused() const { return connection_->paused(); }
  void vanish() { connection_.reset(); }
  void force_close() { connection_->force_close("shutdown"); }

  // For the server. The first two are false if there was nothing to do.
  bool read() {
    if (dropped() || paused() || unsent.empty()) return false;
    const std::size_t count = std::min(unsent.size(), bytes_per_read);
    unparsed_.append(unsent, 0, count);
    unsent.erase(0, count);
    resume();
    return true;
  }
  bool flush() {
    if (dropped() || !reading || !std::exchange(flush_wanted_, false)) return false;
    std::array<Bytes, 1> pieces;
    while (!connection_->peek_output(pieces).empty()) {
      const Bytes piece = pieces[0].substr(0, bytes_per_write);
      heard += piece;
      connection_->sent(piece.size());
    }
    parse_replies();
    return true;
  }
  Instant deadline() const { return dropped() ? kNever : timer_.value_or(connection_->deadline()); }
  void on_deadline() {
    if (connection_->on_deadline()) {
      deadline_changed();
    } else {
      vanish();
    }
  }

  std::string unsent;
  std::string heard;
  Strings bodies;
  std::vector<Table> headers;  ///< One for each body.
  int heartbeats = 0;
  bool reading = true;
  std::size_t bytes_per_read = 256_KiB;
  std::size_t bytes_per_write = SIZE_MAX;

 private:
  static constexpr std::uint32_t kFrameMax = 8192;

  struct Reply {
    MethodId method = 0;
    std::string arguments;
  };

  void flush_soon() override { flush_wanted_ = true; }
  void resume() override { unparsed_.erase(0, connection_->receive(unparsed_)); }
  void deadline_changed() override { timer_ = connection_->deadline(); }

  void send_frame(FrameType type, ChannelNumber channel, Bytes payload) {
    unsent += write_to_string([&](auto& sink) {
      write_frame(sink, type, channel, [&](auto& frame) { frame.bytes(payload); });
    });
  }

  void parse_replies() {
    if (heard.starts_with(kProtocolHeader)) return;
    while (const auto frame = peek_frame(Bytes{heard}.substr(parsed_), kFrameMax)) {
      parsed_ += frame->wire_bytes();
      if (frame->type == FrameType::kHeartbeat) ++heartbeats;
      if (frame->type == FrameType::kHeader) {
        const auto properties = Properties::decode(ContentHeader::read(frame->payload).properties);
        headers.emplace_back(properties.headers.value_or(TableView{}));
        bodies.emplace_back();
      }
      if (frame->type == FrameType::kBody) bodies.back() += frame->payload;
      if (frame->type != FrameType::kMethod) continue;
      Reader reader{frame->payload};
      const auto method = reader.integer<MethodId>();
      replies_.emplace_back(method, std::string{reader.rest()});
    }
  }

  std::string unparsed_;
  std::size_t parsed_ = 0;
  std::deque<Reply> replies_;
  Reply taken_;
  bool flush_wanted_ = false;
  std::optional<Instant> timer_;
  std::optional<connection::Connection> connection_;
};

/// A real broker, with the event loop, the clock and the disk in the test's hands.
class Server : Pinned {
 public:
  static constexpr auto kHandshakeTimeout = 10s;

  explicit Server(std::optional<std::string> first_user = {})
      : options_{.heartbeat = 60s,
                 .handshake_timeout = kHandshakeTimeout,
                 .channel_max = 2047,
                 .max_message_bytes = 1_MiB,
                 .cache_bytes = 64_MiB,
                 .first_user = std::move(first_user),
                 .first_password = "guest",
                 .first_vhost = "/"} {
    log::set_level(log::Level::kError);
    crash();
  }

  Client& accept(bool from_loopback = true) {
    return clients_.emplace_back(*broker_, from_loopback);
  }
  /// With the broker's answers not yet taken.
  Client& greet(const Greeting& greeting) {
    Client& client = accept(greeting.from_loopback);
    client.greet(greeting);
    run();
    return client;
  }
  /// With channel 1 open, and the durable queue "q" declared.
  Client& connect(const Greeting& greeting = {}) {
    Client& client = greet(greeting);
    client.send(QueueDeclare{.queue = "q", .durable = true});
    run();
    REQUIRE(client.take_methods().back() == QueueDeclareOk::kId);
    return client;
  }

  /// A durable queue.
  void declare(std::string_view queue, const Table& arguments) {
    Client& client = connect();
    client.send(QueueDeclare{.queue = queue, .durable = true, .arguments = arguments.view()});
    run();
    client.take<QueueDeclareOk>();
  }

  /// The number of ready messages, as a new client is told it.
  std::uint32_t count(std::string_view queue) {
    Client& client = greet({});
    client.take_methods();
    client.send(QueueDeclare{.queue = queue, .passive = true});
    run();
    return client.take<QueueDeclareOk>().message_count;
  }

  /// Takes turns until only time, or what the journal holds back, could change anything.
  void run() {
    dispatch::Engine& engine = broker_->engine();
    for (bool busy = true; busy;) {
      busy = false;
      for (Client& client : clients_) busy = client.read() || busy;
      due_ = engine.end_turn();
      for (Client& client : clients_) busy = client.flush() || busy;
      busy = journal.work() || engine.has_tasks() || busy;
    }
  }
  void run_for(Duration time) {
    const Instant end = now_ + time;
    for (run(); now_ < end; run()) {
      now_ = std::min(end, due_);
      for (const Client& client : clients_) now_ = std::min(now_, client.deadline());
      broker_->engine().set_time(now_);
      for (Client& client : clients_) {
        if (client.deadline() <= now_) client.on_deadline();
      }
    }
  }
  void release_commits() {
    journal.release_commits();
    run();
  }

  /// Ends every client.
  void crash() {
    clients_.clear();
    broker_.emplace(journal, journal.restart(), options_, now_);
    run();
  }

  /// A clean stop, and a start.
  void restart() {
    dispatch::Engine& engine = broker_->engine();
    engine.begin_stop();
    for (Client& client : clients_) {
      if (!client.dropped()) client.force_close();
    }
    run();
    engine.committer().flush_for_stop();
    journal.work();
    crash();
  }

  Instant now() const { return now_; }

  MemoryJournal journal;

 private:
  connection::BrokerOptions options_;
  Instant now_{std::chrono::years{50}};
  Instant due_ = kNever;
  std::optional<connection::Broker> broker_;
  std::list<Client> clients_;
};

}  // namespace ackmq::testing
