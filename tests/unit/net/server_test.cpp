#include "net/server.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <chrono>
#include <csignal>
#include <functional>
#include <stdexcept>
#include <utility>

#include "support/log.h"

namespace ackmq::net {
namespace {

using namespace std::chrono_literals;

/// A loopback port that the kernel picked. It stays bound, so that no other process is given it,
/// but in a way that lets a server bind it too.
class Port : Pinned {
 public:
  Port() {
    log::set_level(log::Level::kError);
    const int on = 1;
    socklen_t size = sizeof address_;
    REQUIRE(setsockopt(holder_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0);
    REQUIRE(bind(holder_, address(), size) == 0);
    REQUIRE(getsockname(holder_, address(), &size) == 0);
  }
  ~Port() { close(holder_); }

  ServerOptions options() const {
    return {.bind = "127.0.0.1", .port = ntohs(address_.sin_port), .max_connections = 10};
  }

  void occupy() const { REQUIRE(listen(holder_, 1) == 0); }

  bool is_open() {
    const int client = socket(AF_INET, SOCK_STREAM, 0);
    const bool connected = connect(client, address(), sizeof address_) == 0;
    close(client);
    return connected;
  }

 private:
  sockaddr* address() { return reinterpret_cast<sockaddr*>(&address_); }

  int holder_ = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address_{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
};

/// Commits only when told to.
class HeldJournal final : public storage::Journal {
 public:
  void start(Listener& listener) override { listener_ = &listener; }
  storage::Position submit(storage::Batch batch) override {
    clean_stop_ = batch.clean_stop;
    return submitted_ = next(submitted_);
  }
  void read(const storage::BlockRead& /*request*/) override { FAIL("there is nothing to read"); }
  void read(storage::EntryRead /*request*/) override { FAIL("there is nothing to read"); }

  void commit() {
    while (committed_ < submitted_) listener_->on_committed(committed_ = next(committed_));
  }
  bool has_pending() const { return committed_ < submitted_; }
  bool stopped_cleanly() const { return clean_stop_ && !has_pending(); }

 private:
  Listener* listener_ = nullptr;
  storage::Position submitted_{};
  storage::Position committed_{};
  bool clean_stop_ = false;
};

struct Daemon {
  /// Runs the server, and `step` again and again between its turns.
  void run(const std::function<void()>& step) {
    const Instant deadline = server.clock().now() + 2min;
    std::function<void()> repeat = [&] {
      if (server.clock().now() > deadline) FAIL("the server never stopped");
      step();
      server.post(repeat);
    };
    server.post(repeat);
    server.run(broker);
  }

  Port port;
  Server server{port.options()};
  HeldJournal journal;
  connection::Broker broker{journal,
                            {},
                            {.heartbeat = 60s,
                             .handshake_timeout = 10s,
                             .channel_max = 10,
                             .max_message_bytes = 1_MiB,
                             .cache_bytes = 1_MiB,
                             .first_password = "guest",
                             .first_vhost = "/"},
                            server.clock().now()};
};

TEST_CASE("a port in use is refused, by its number and address") {
  const Port port;
  port.occupy();
  CHECK_THROWS_WITH(
      Server{port.options()},
      text("cannot listen on port {} of 127.0.0.1: Address already in use", port.options().port));
}

TEST_CASE("the port is open only from the start's commit until a signal, which stores the state") {
  Daemon daemon;
  int held_turns = 0;
  bool opened = false;
  CHECK_FALSE(daemon.port.is_open());
  daemon.run([&] {
    if (held_turns < 20) {
      REQUIRE_FALSE(daemon.port.is_open());
      if (daemon.journal.has_pending()) ++held_turns;
      return;
    }
    daemon.journal.commit();
    if (opened || !daemon.port.is_open()) return;
    opened = true;
    REQUIRE(std::raise(SIGTERM) == 0);
  });
  CHECK(opened);
  CHECK(daemon.journal.stopped_cleanly());
  CHECK_FALSE(daemon.port.is_open());
}

TEST_CASE("a failure of the store ends the run with its error") {
  Daemon daemon;
  CHECK_THROWS_WITH(daemon.run([] { throw storage::StoreError{"the disk is gone"}; }),
                    "the disk is gone");
}

}  // namespace
}  // namespace ackmq::net
