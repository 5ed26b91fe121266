#include "net/socket.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <boost/container/static_vector.hpp>

#include "support/text.h"

namespace ackmq::net {
namespace {

/// A connection's share of a turn.
constexpr std::size_t kReadBytes = 256_KiB;
/// The most that Asio passes to one system call.
constexpr std::size_t kPiecesPerWrite = 64;

connection::Peer describe(const asio::ip::tcp::endpoint& peer) {
  const std::string host = peer.address().to_string();
  return {.address = peer.address().is_v6() ? text("[{}]:{}", host, peer.port())
                                            : text("{}:{}", host, peer.port()),
          .is_loopback = peer.address().is_loopback()};
}

}  // namespace

Socket::Socket(Loop& loop, Registry& registry, Tcp tcp, const asio::ip::tcp::endpoint& peer)
    : loop_{&loop}, registry_{&registry}, tcp_{std::move(tcp)}, timer_{tcp_.get_executor()} {
  connection_.emplace(loop.broker(), static_cast<Transport&>(*this), describe(peer));
}

void Socket::start() {
  registry_->emplace(this, this);
  std::error_code error;
  tcp_.non_blocking(true, error);
  if (!error) tcp_.set_option(asio::ip::tcp::no_delay{true}, error);
  // Finds a vanished peer that has turned heartbeats off.
  if (!error) tcp_.set_option(asio::socket_base::keep_alive{true}, error);
  if (error) return lose(error.message());
  deadline_changed();
  await_input();
}

void Socket::close() {
  if (!connection_) return;
  loop_->begin_event();
  connection_.reset();
  std::error_code ignored;
  tcp_.close(ignored);
  timer_.cancel();
  registry_->erase(this);
}

void Socket::lose(std::string_view reason) {
  connection_->note_loss(reason);
  close();
}

/// Reading would not show that until all the input before it was taken.
bool Socket::peer_hung_up() {
  pollfd state{.fd = tcp_.native_handle(), .events = POLLRDHUP};
  return poll(&state, 1, 0) == 1;
}

void Socket::await_input() {
  if (connection_->paused() || std::exchange(awaiting_input_, true)) return;
  tcp_.async_wait(Tcp::wait_read, [self = Ref<Socket>{this}](std::error_code) {
    self->awaiting_input_ = false;
    if (self->connection_) self->read();
  });
}

void Socket::read() {
  loop_->begin_event();
  const std::span<char> space = loop_->read_buffer().subspan(unparsed_.size(), kReadBytes);
  std::error_code error;
  const std::size_t count = tcp_.read_some(asio::buffer(space.data(), space.size()), error);
  if (error == asio::error::would_block) return await_input();
  if (error)
    return lose(error == asio::error::eof ? "the client closed the socket" : error.message());
  feed(count);
}

void Socket::resume() { feed(0); }

/// The fresh bytes are in the read buffer, after room for the unparsed ones.
void Socket::feed(std::size_t fresh_bytes) {
  const std::span<char> buffer = loop_->read_buffer();
  std::ranges::copy(unparsed_, buffer.begin());
  const Bytes input{buffer.data(), unparsed_.size() + fresh_bytes};
  unparsed_ = input.substr(connection_->receive(input));
  if (unparsed_.empty()) unparsed_.shrink_to_fit();
  await_input();
}

void Socket::flush() {
  if (!connection_ || awaiting_room_) return;
  const Ref<Socket> self{this};
  std::array<Bytes, kPiecesPerWrite> pieces;
  boost::container::static_vector<asio::const_buffer, kPiecesPerWrite> buffers;
  while (true) {
    buffers.clear();
    for (const Bytes piece : connection_->peek_output(pieces))
      buffers.push_back(asio::buffer(piece));
    if (buffers.empty()) break;
    std::error_code error;
    const std::size_t count = tcp_.write_some(buffers, error);
    if (error == asio::error::would_block) return await_room();
    if (error) return lose(error.message());
    connection_->sent(count);
    if (count < asio::buffer_size(buffers)) return await_room();
  }
  // Closing outright with input unread would reset the connection, and lose our last words.
  if (connection_->finished() && !std::exchange(sent_end_, true)) {
    std::error_code error;
    tcp_.shutdown(Tcp::shutdown_send, error);
    if (error) close();
  }
}

void Socket::await_room() {
  awaiting_room_ = true;
  tcp_.async_wait(Tcp::wait_write, [self = Ref<Socket>{this}](std::error_code) {
    self->awaiting_room_ = false;
    if (!self->connection_) return;
    self->loop_->begin_event();
    self->flush_soon();
  });
}

void Socket::deadline_changed() {
  if (connection_->deadline() == kNever) {
    timer_.cancel();
    return;
  }
  timer_.expires_at(loop_->clock().to_steady(connection_->deadline()));
  timer_.async_wait([self = Ref<Socket>{this}](std::error_code error) {
    if (error || !self->connection_) return;
    self->loop_->begin_event();
    if (self->connection_->blocked() && self->peer_hung_up()) {
      self->lose("the client closed the socket");
    } else if (self->connection_->on_deadline()) {
      self->deadline_changed();
    } else {
      self->close();
    }
  });
}

}  // namespace ackmq::net
