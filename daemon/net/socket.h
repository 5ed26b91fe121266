#pragma once

#include <asio/ip/tcp.hpp>
#include <asio/steady_timer.hpp>
#include <optional>
#include <string>

#include "connection/connection.h"
#include "net/loop.h"

namespace ackmq::net {

/// Carries one connection's bytes, and keeps its time. Its pending waits keep it alive.
class Socket final : public Counted<Socket>, connection::Transport, Flushable {
 public:
  using Tcp = asio::basic_stream_socket<asio::ip::tcp, asio::io_context::executor_type>;

  /// The sockets that are open. Each leaves when it closes.
  class Registry;

  Socket(Loop& loop, Registry& registry, Tcp tcp, const asio::ip::tcp::endpoint& peer);

  void start();
  void force_close(std::string_view reason) { connection_->force_close(reason); }
  /// Drops the connection, whatever state it is in.
  void close();

 private:
  void flush_soon() override { loop_->flush_soon(*this); }
  void resume() override;
  void deadline_changed() override;
  void flush() override;

  [[nodiscard]] bool peer_hung_up();
  void await_input();
  void read();
  void feed(std::size_t fresh_bytes);
  void await_room();
  void lose(std::string_view reason);

  Loop* loop_;
  Registry* registry_;
  Tcp tcp_;
  asio::steady_timer timer_;
  std::string unparsed_;
  bool awaiting_input_ = false;
  bool awaiting_room_ = false;
  bool sent_end_ = false;
  std::optional<connection::Connection> connection_;
};

class Socket::Registry : public boost::unordered_flat_map<Socket*, Ref<Socket>> {};

}  // namespace ackmq::net
