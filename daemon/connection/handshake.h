#pragma once

#include <cstdint>

#include "connection/link.h"
#include "protocol/error.h"

namespace ackmq::connection {

/// A refused login, for a client that cannot be told why: the socket just closes.
class SilentRefusal : public protocol::Error {
 public:
  using Error::Error;
};

/// From connection.start to connection.open-ok. It fills in the link's login, and throws
/// protocol::Error to refuse.
class Handshake {
 public:
  static constexpr std::uint32_t kSmallestFrameMax = 4096;

  explicit Handshake(Link& link) : link_{&link} {}

  void start();
  void on_method(protocol::MethodId method, Bytes arguments);
  [[nodiscard]] bool done() const { return link_->login.vhost != nullptr; }

 private:
  void on(const protocol::ConnectionStartOk& method);
  void on(const protocol::ConnectionTuneOk& method);
  void on(const protocol::ConnectionOpen& method);

  Link* link_;
  protocol::MethodId expected_ = protocol::ConnectionStartOk::kId;
};

}  // namespace ackmq::connection
