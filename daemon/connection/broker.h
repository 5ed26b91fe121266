#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "access/users.h"
#include "dispatch/engine.h"
#include "routing/virtual_host.h"

namespace ackmq::connection {

struct BrokerOptions {
  std::chrono::seconds heartbeat;
  std::chrono::milliseconds handshake_timeout;
  std::uint16_t channel_max;
  std::size_t max_message_bytes;
  std::size_t cache_bytes;

  /// What a new store starts with. No user means guest, from loopback only.
  std::optional<std::string> first_user;
  std::string first_password;
  std::string first_vhost;
};

/// All the state that connections share, rebuilt from the store alone.
class Broker : Pinned {
 public:
  /// Serve only once `engine().committer().latest()` has committed: until then, the store may
  /// still say that the last stop was clean.
  Broker(storage::Journal& journal, const storage::Recovered& recovered, BrokerOptions options,
         Instant now);

  [[nodiscard]] const BrokerOptions& options() const { return options_; }
  [[nodiscard]] dispatch::Engine& engine() { return engine_; }
  [[nodiscard]] const routing::Catalog& catalog() const { return catalog_; }
  [[nodiscard]] const access::Users& users() const { return users_; }
  /// Null if there is none.
  [[nodiscard]] routing::VirtualHost* find_vhost(std::string_view name);

 private:
  void restore(storage::ObjectId id, protocol::TableView definition);
  void define(const protocol::Table& definition);

  BrokerOptions options_;
  dispatch::Engine engine_;
  routing::Catalog catalog_;
  access::Users users_;
  StringMap<std::unique_ptr<routing::VirtualHost>> vhosts_;
};

}  // namespace ackmq::connection
