#include "connection/connection.h"

#include "support/log.h"

namespace ackmq::connection {

using namespace protocol;  // NOLINT(*-using-namespace): it names every method
using namespace std::string_view_literals;

namespace {

/// A connection's share of a turn: a few milliseconds.
constexpr std::size_t kWorkPerTurn = 32'768;
/// How long a peer may take to finish closing, without reading anything.
constexpr Duration kClosePatience = std::chrono::seconds{10};
/// After our close-ok the client hangs up first: Go's takes an earlier end for an error.
constexpr Duration kLinger = std::chrono::seconds{1};
constexpr Duration kBlockedCheck = std::chrono::milliseconds{500};

}  // namespace

Connection::Connection(Broker& broker, Transport& transport, Peer peer)
    : link_{broker, transport, std::move(peer)},
      deadline_{now() + broker.options().handshake_timeout},
      heard_at_{now()} {}

Connection::~Connection() {
  link_.ending = dispatch::Outcome::kConnectionLost;
  channels_.close_all();
  if (handshake_.done()) link_.vhost().client_left(link_.client);
}

std::size_t Connection::receive(Bytes input) {
  const std::size_t offered = input.size();
  if (link_.output.size() <= output_limit()) heard_at_ = now();
  link_.work = 0;
  if (state_ == State::kAwaitingHeader) {
    if (input.size() < kProtocolHeader.size()) return 0;
    on_protocol_header(input.substr(0, kProtocolHeader.size()));
    input.remove_prefix(kProtocolHeader.size());
  }
  try {
    receive_frames(input);
  } catch (const Error& error) {
    // The frames cannot be told apart any more, so a close-ok would not be seen.
    fail(error, 0);
    end(State::kClosed);
  }
  return state_ == State::kClosed ? offered : offered - input.size();
}

void Connection::receive_frames(Bytes& input) {
  while (state_ != State::kClosed) {
    const std::optional<Frame> frame = peek_frame(input, link_.login.frame_max);
    if (!frame) return;
    if (link_.work > kWorkPerTurn) return pause(Pause::kNextTurn);
    if (link_.output.size() > output_limit()) return pause(Pause::kOutput);
    try {
      if (!on_frame(*frame)) return pause(Pause::kJournal);
    } catch (const SilentRefusal& refusal) {
      note_loss(refusal.what());
      end(State::kClosed);
    } catch (const Error& error) {
      fail(error, method_);
    }
    input.remove_prefix(frame->wire_bytes());
  }
}

/// Deliveries stop well below this, so only a client that asks and never reads reaches it.
std::size_t Connection::output_limit() const {
  return link_.broker->options().max_message_bytes + 4_MiB;
}

void Connection::pause(Pause reason) {
  pause_ = reason;
  if (reason == Pause::kNextTurn) link_.engine().defer(*this);
  if (reason == Pause::kJournal) link_.engine().await_journal(*this);
}

void Connection::run() {
  link_.transport->flush_soon();
  if (std::exchange(pause_, Pause::kNone) != Pause::kNone) link_.transport->resume();
}

void Connection::on_protocol_header(Bytes header) {
  // RabbitMQ also takes the header of AMQP 0-9, which some clients still send.
  if (header == kProtocolHeader || header == "AMQP\x01\x01\x00\x09"sv) {
    state_ = State::kHandshaking;
    handshake_.start();
    return;
  }
  note_loss("it does not speak AMQP 0-9-1");
  link_.send_bytes([](auto& sink) { sink.bytes(kProtocolHeader); });
  end(State::kClosed);
}

bool Connection::on_frame(const Frame& frame) {
  method_ = 0;
  const bool is_method = frame.type == FrameType::kMethod;
  if (is_method) method_ = Reader{frame.payload}.integer<MethodId>();
  if (is_method && frame.channel == 0) {
    on_connection_method(frame.payload.substr(sizeof method_));
    return true;
  }
  const bool is_channel_frame =
      is_method || frame.type == FrameType::kHeader || frame.type == FrameType::kBody;
  if (is_channel_frame && frame.channel != 0 && state_ == State::kOpen) {
    const bool publishes =
        method_ == BasicPublish::kId || (method_ == TxCommit::kId && link_.holds_any());
    return (!publishes || may_publish()) && channels_.on_frame(frame, method_);
  }
  const bool is_heartbeat = frame.type == FrameType::kHeartbeat && frame.payload.empty();
  if (state_ == State::kClosing || (is_heartbeat && frame.channel == 0)) return true;
  if (!is_channel_frame && !is_heartbeat) {
    throw Error{ReplyCode::kFrameError, "type {}, {} octets: unknown_frame",
                std::to_underlying(frame.type), frame.payload.size()};
  }
  throw Error{ReplyCode::kUnexpectedFrame, "type {}, {} octets, on channel {}",
              std::to_underlying(frame.type), frame.payload.size(), frame.channel};
}

void Connection::on_connection_method(Bytes arguments) {
  if (method_ == ConnectionClose::kId) {
    end(State::kClosed);
    lingers_ = true;
    link_.reply_after_own_changes();
    link_.send(0, ConnectionCloseOk{});
  } else if (state_ == State::kClosing) {
    if (method_ == ConnectionCloseOk::kId) end(State::kClosed);
  } else if (state_ == State::kHandshaking) {
    handshake_.on_method(method_, arguments);
    if (!handshake_.done()) return;
    state_ = State::kOpen;
    set_deadline(next_check());
  } else if (method_ == ConnectionUpdateSecret::kId) {
    // A password does not expire, so there is nothing to renew.
    std::ignore = decode<ConnectionUpdateSecret>(arguments);
    link_.send(0, ConnectionUpdateSecretOk{});
  } else {
    throw Error{ReplyCode::kChannelError, "unexpected method in connection state running"};
  }
}

bool Connection::may_publish() {
  set_blocked(link_.engine().low_on_space());
  if (blocked_) return false;
  // Each connection gets one message into every batch, so a flood cannot shut out a trickle.
  dispatch::Committer& committer = link_.engine().committer();
  const storage::Position batch = committer.open_position();
  if (std::exchange(last_published_in_, batch) != batch || !committer.congested()) return true;
  committer.hurry(batch);
  return false;
}

void Connection::set_blocked(bool blocked) {
  if (std::exchange(blocked_, blocked) == blocked) return;
  set_deadline(next_check());
  if (!link_.login.wants_blocked) return;
  if (blocked) {
    link_.send(0, ConnectionBlocked{.reason = "low on disk"});
  } else {
    link_.send(0, ConnectionUnblocked{});
  }
}

std::span<Bytes> Connection::peek_output(std::span<Bytes> pieces) {
  const storage::Position committed = link_.engine().committer().committed();
  if (link_.output.held_until() > committed) link_.engine().await_journal(*this);
  return link_.output.peek(pieces, committed);
}

void Connection::sent(std::size_t bytes) {
  link_.output.consume(bytes);
  sent_at_ = now();
  link_.valve.set_open(link_.output.size() < Link::kEnoughOutputBytes);
  if (state_ >= State::kClosing) {
    set_deadline(now() + (lingers_ && link_.output.size() == 0 ? kLinger : kClosePatience));
  }
  if (pause_ != Pause::kOutput) return;
  heard_at_ = now();
  if (link_.output.size() <= output_limit()) link_.engine().defer(*this);
}

bool Connection::on_deadline() {
  if (now() < deadline_) return true;
  if (state_ < State::kOpen) note_loss("the handshake timed out");
  if (state_ != State::kOpen) {
    // The wait may be ours, for the disk.
    deadline_ = now() + kClosePatience;
    return link_.output.held_until() > link_.engine().committer().committed();
  }
  // While we do not read, the silence is not the client's.
  if (pause_ == Pause::kJournal) heard_at_ = now();
  const Duration heartbeat = link_.login.heartbeat;
  deadline_ = next_check();
  if (heartbeat == Duration{0}) return true;
  if (now() - heard_at_ > 2 * heartbeat) {
    note_loss(text("missed heartbeats from client, timeout: {}s", link_.login.heartbeat.count()));
    return false;
  }
  if (now() - sent_at_ >= heartbeat / 4 && link_.output.size() == 0) {
    link_.send_bytes([](auto& sink) { write_frame(sink, FrameType::kHeartbeat, 0, [](auto&) {}); });
  }
  return true;
}

Instant Connection::next_check() const {
  // A blocked socket is not read, so its transport needs a look now and then to see it end.
  if (blocked_) return now() + kBlockedCheck;
  const Duration heartbeat = link_.login.heartbeat;
  return heartbeat == Duration{0} ? kNever : now() + (heartbeat / 2);
}

void Connection::force_close(std::string_view reason) {
  if (state_ == State::kAwaitingHeader) end(State::kClosed);
  fail(Error{ReplyCode::kConnectionForced, "{}", reason}, 0);
}

void Connection::note_loss(std::string_view reason) const {
  if (state_ >= State::kClosing) return;
  // Health checks connect and leave without a word.
  log::write(state_ == State::kAwaitingHeader ? log::Level::kDebug : log::Level::kWarning,
             text("{}: connection ended without a close: {}", link_.peer.address, reason));
}

void Connection::fail(const Error& error, MethodId method) {
  if (state_ >= State::kClosing) return;
  log::write(
      error.code() == ReplyCode::kConnectionForced ? log::Level::kDebug : log::Level::kWarning,
      text("{}: closing the connection: {}", link_.peer.address, std::string_view{error.what()}));
  end(State::kClosing);
  link_.send(0, ConnectionClose{.reply_code = std::to_underlying(error.code()),
                                .reply_text = error.reply_text(),
                                .failed_method = method});
}

/// What the client held is free before it hears that the connection is closed.
void Connection::end(State state) {
  state_ = state;
  channels_.close_all();
  if (handshake_.done()) link_.vhost().client_left(link_.client);
  set_deadline(now() + kClosePatience);
  link_.transport->flush_soon();
  if (paused()) link_.engine().defer(*this);
}

void Connection::set_deadline(Instant deadline) {
  deadline_ = deadline;
  link_.transport->deadline_changed();
}

}  // namespace ackmq::connection
