#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "connection/broker.h"
#include "support/clock.h"

namespace ackmq::net {

struct ServerOptions {
  std::string bind;  ///< An IP address, "localhost", or "*" for every interface.
  std::uint16_t port = 0;
  std::size_t max_connections = 0;
};

/// The event loop and its listeners. Its thread owns all the broker's state.
class Server : Pinned {
 public:
  /// Claims the port without opening it, and takes over SIGTERM and SIGINT. Throws if the address
  /// cannot be used.
  explicit Server(ServerOptions options);
  ~Server();

  [[nodiscard]] const Clock& clock() const;
  /// Runs `task` on the loop. Any thread may call it.
  void post(std::move_only_function<void()> task);

  /// Opens the port once the broker can serve. Returns after a signal, when the connections are
  /// closed and the exact state is stored. A task's exception passes through.
  void run(connection::Broker& broker);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace ackmq::net
