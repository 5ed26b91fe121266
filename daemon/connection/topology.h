#pragma once

#include <string>

#include "connection/link.h"

namespace ackmq::connection {

/// One channel's exchange and queue methods. A reply is sent only once what it reports is durable.
class Topology {
 public:
  Topology(Link& link, ChannelNumber channel) : link_{&link}, channel_{channel} {}

  /// False if `method` is not of the exchange or queue class.
  [[nodiscard]] bool handle(protocol::MethodId method, Bytes arguments);

  /// An empty name stands for the queue that this channel last declared.
  [[nodiscard]] std::string_view resolve(std::string_view queue) const;

 private:
  void on(const protocol::ExchangeDeclare& method);
  void on(const protocol::ExchangeDelete& method);
  void on(const protocol::ExchangeBind& method);
  void on(const protocol::ExchangeUnbind& method);
  void on(const protocol::QueueDeclare& method);
  void on(const protocol::QueueBind& method);
  void on(const protocol::QueueUnbind& method);
  void on(const protocol::QueuePurge& method);
  void on(const protocol::QueueDelete& method);

  template <typename... Methods>
  bool handle_any(protocol::MethodId method, Bytes arguments);
  void change_binding(bool add, routing::BindingRequest request);
  void change_queue_binding(bool add, const auto& method);
  void change_exchange_binding(bool add, const auto& method);
  void reply(bool no_wait, const auto& method);

  Link* link_;
  ChannelNumber channel_;
  std::string last_queue_;
};

}  // namespace ackmq::connection
