#include "net/server.h"

#include <asio/ip/v6_only.hpp>
#include <asio/post.hpp>
#include <asio/signal_set.hpp>
#include <csignal>
#include <list>
#include <stdexcept>

#include "net/socket.h"
#include "support/log.h"

namespace ackmq::net {
namespace {

using namespace std::chrono_literals;
using asio::ip::tcp;

/// How long a stop waits for clients to take their connection.close.
constexpr Duration kStopPatience = 1s;

/// The first is required. A second is IPv6's twin of it, which not every host has.
std::vector<asio::ip::address> addresses_for(const std::string& bind) {
  using asio::ip::address_v4;
  using asio::ip::address_v6;
  if (bind == "*") return {address_v4::any(), address_v6::any()};
  if (bind == "localhost") return {address_v4::loopback(), address_v6::loopback()};
  return {asio::ip::make_address(bind)};
}

struct Listener {
  Listener(asio::io_context& io, const tcp::endpoint& endpoint, bool v6_only)
      : acceptor{io, endpoint.protocol()}, pause{io} {
    acceptor.set_option(tcp::acceptor::reuse_address{true});
    if (endpoint.address().is_v6()) acceptor.set_option(asio::ip::v6_only{v6_only});
    acceptor.bind(endpoint);
  }

  asio::basic_socket_acceptor<tcp, asio::io_context::executor_type> acceptor;
  asio::steady_timer pause;
  tcp::endpoint peer;
};

}  // namespace

class Server::Impl {
 public:
  explicit Impl(ServerOptions options) : options_{std::move(options)} {
    for (const asio::ip::address& address : addresses_for(options_.bind)) {
      const bool is_twin = !listeners_.empty();
      try {
        listeners_.emplace_back(io_, tcp::endpoint{address, options_.port}, is_twin);
      } catch (const std::system_error& error) {
        if (!is_twin || error.code() == asio::error::address_in_use)
          throw_cannot_listen(error.code());
      }
    }
  }

  [[nodiscard]] const Clock& clock() const { return clock_; }

  void post(std::move_only_function<void()> task) {
    asio::post(io_, [this, task = std::move(task)] mutable {
      loop_->begin_event();
      task();
    });
  }

  void run(connection::Broker& broker) {
    loop_.emplace(io_, clock_, broker, [this] { after_turn(); });
    awaited_ = committer().open_position();
    // Posted, so that what the sockets had ready at the signal is read first.
    signals_.async_wait([this](std::error_code, int) { post([this] { begin_stop(); }); });
    loop_->begin_event();
    try {
      io_.run();
    } catch (...) {
      close_sockets();
      throw;
    }
    close_sockets();
  }

 private:
  enum class Phase : std::uint8_t { kStarting, kServing, kStopping };

  [[nodiscard]] dispatch::Committer& committer() { return loop_->broker().engine().committer(); }

  [[noreturn]] void throw_cannot_listen(std::error_code error) const {
    throw std::runtime_error{
        text("cannot listen on port {} of {}: {}", options_.port, options_.bind, error.message())};
  }

  void after_turn() {
    if (phase_ == Phase::kServing || committer().committed() < awaited_) return;
    if (phase_ == Phase::kStarting) {
      open_port();
    } else if (sockets_.empty() || out_of_patience_) {
      io_.stop();
    }
  }

  void open_port() {
    phase_ = Phase::kServing;
    for (Listener& listener : listeners_) {
      std::error_code error;
      listener.acceptor.listen(tcp::acceptor::max_listen_connections, error);
      if (error) throw_cannot_listen(error);
      accept(listener);
    }
    log::info("ready: listening on port {} of {}", options_.port, options_.bind);
  }

  void accept(Listener& listener) {
    listener.acceptor.async_accept(
        listener.peer, [this, &listener](std::error_code error, Socket::Tcp socket) {
          if (phase_ != Phase::kServing) return;
          loop_->begin_event();
          if (error) return accept_later(listener, error.message());
          make_ref<Socket>(*loop_, sockets_, std::move(socket), listener.peer)->start();
          if (sockets_.size() < options_.max_connections) return accept(listener);
          accept_later(listener, text("the limit on open files allows {} connections",
                                      options_.max_connections));
        });
  }

  /// New clients wait in the kernel's backlog meanwhile.
  void accept_later(Listener& listener, std::string_view reason) {
    if (const Instant now = clock_.now(); !reason.empty() && now - warned_at_ > 10s) {
      log::warning("not accepting connections for now: {}", reason);
      warned_at_ = now;
    }
    listener.pause.expires_after(50ms);
    listener.pause.async_wait([this, &listener](std::error_code) {
      if (phase_ != Phase::kServing) return;
      if (sockets_.size() < options_.max_connections) return accept(listener);
      accept_later(listener, "");
    });
  }

  void begin_stop() {
    log::info("stopping");
    phase_ = Phase::kStopping;
    for (Listener& listener : listeners_) listener.acceptor.close();
    loop_->broker().engine().run_tasks();
    loop_->broker().engine().begin_stop();
    for (const auto& [address, socket] : sockets_) {
      socket->force_close("broker forced connection closure with reason 'shutdown'");
    }
    awaited_ = committer().open_position();
    committer().flush_for_stop();
    patience_.expires_after(kStopPatience);
    patience_.async_wait([this](std::error_code) {
      out_of_patience_ = true;
      loop_->begin_event();
    });
  }

  /// Connections must not outlive the broker.
  void close_sockets() {
    loop_->broker().engine().begin_stop();
    for (const auto& [address, socket] : std::exchange(sockets_, {})) socket->close();
  }

  ServerOptions options_;
  Clock clock_;
  asio::io_context io_{1};
  asio::signal_set signals_{io_, SIGTERM, SIGINT};
  asio::steady_timer patience_{io_};
  std::list<Listener> listeners_;
  std::optional<Loop> loop_;
  Socket::Registry sockets_;
  Phase phase_ = Phase::kStarting;
  storage::Position awaited_{};  ///< The batch that ends the start, or the stop.
  bool out_of_patience_ = false;
  Instant warned_at_;
};

Server::Server(ServerOptions options) : impl_{std::make_unique<Impl>(std::move(options))} {}

Server::~Server() = default;

const Clock& Server::clock() const { return impl_->clock(); }

void Server::post(std::move_only_function<void()> task) { impl_->post(std::move(task)); }

void Server::run(connection::Broker& broker) { impl_->run(broker); }

}  // namespace ackmq::net
