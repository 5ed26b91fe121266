#pragma once

#include <cstdint>
#include <span>

#include "connection/channels.h"
#include "connection/handshake.h"
#include "connection/link.h"

namespace ackmq::connection {

/// One client's connection as a state machine: bytes in, bytes out. It has no socket and no clock.
/// Destroying it is the loss of the connection.
class Connection final : dispatch::Task {
 public:
  Connection(Broker& broker, Transport& transport, Peer peer);
  ~Connection();

  /// Returns how much of `input` it used. The rest must be offered again, before what follows it.
  [[nodiscard]] std::size_t receive(Bytes input);
  /// It wants no input until it calls Transport::resume.
  [[nodiscard]] bool paused() const { return pause_ != Pause::kNone; }

  /// It is paused until there is more disk space, which may be long.
  [[nodiscard]] bool blocked() const { return blocked_; }

  /// Fills `pieces` with what may be sent now, and returns the part that it filled.
  [[nodiscard]] std::span<Bytes> peek_output(std::span<Bytes> pieces);
  void sent(std::size_t bytes);
  /// Nothing more will be sent, and the peer may be shown the end of the stream.
  [[nodiscard]] bool finished() const {
    return state_ == State::kClosed && !lingers_ && link_.output.size() == 0;
  }

  /// When to call `on_deadline`.
  [[nodiscard]] Instant deadline() const { return deadline_; }
  /// False if the socket is to be dropped.
  [[nodiscard]] bool on_deadline();

  /// Closes it with 320.
  void force_close(std::string_view reason);
  /// For the log, when the socket ends.
  void note_loss(std::string_view reason) const;

 private:
  enum class State : std::uint8_t { kAwaitingHeader, kHandshaking, kOpen, kClosing, kClosed };
  enum class Pause : std::uint8_t { kNone, kNextTurn, kJournal, kOutput };

  void run() override;
  void pause(Pause reason);
  void receive_frames(Bytes& input);
  void on_protocol_header(Bytes header);
  [[nodiscard]] bool on_frame(const protocol::Frame& frame);
  void on_connection_method(Bytes arguments);
  [[nodiscard]] bool may_publish();
  void set_blocked(bool blocked);
  [[nodiscard]] std::size_t output_limit() const;

  void fail(const protocol::Error& error, protocol::MethodId method);
  void end(State state);
  [[nodiscard]] Instant next_check() const;
  void set_deadline(Instant deadline);
  [[nodiscard]] Instant now() const { return link_.engine().now(); }

  Link link_;
  Handshake handshake_{link_};
  Channels channels_{link_};
  State state_ = State::kAwaitingHeader;
  Pause pause_ = Pause::kNone;
  protocol::MethodId method_ = 0;  ///< The one being handled.
  storage::Position last_published_in_{};
  bool blocked_ = false;
  bool lingers_ = false;

  Instant deadline_;
  Instant heard_at_;
  Instant sent_at_;
};

}  // namespace ackmq::connection
