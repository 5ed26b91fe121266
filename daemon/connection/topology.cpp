#include "connection/topology.h"

#include "connection/subscriber.h"
#include "protocol/error.h"

namespace ackmq::connection {
namespace {

using namespace protocol;  // NOLINT(*-using-namespace): it names every method

/// RabbitMQ drops line breaks from names, which are easily pasted in by mistake.
std::string stripped(std::string_view name) {
  std::string kept{name};
  std::erase_if(kept, [](char character) { return character == '\n' || character == '\r'; });
  return kept;
}

}  // namespace

template <typename... Methods>
bool Topology::handle_any(MethodId method, Bytes arguments) {
  return ((method == Methods::kId && (on(decode<Methods>(arguments)), true)) || ...);
}

bool Topology::handle(MethodId method, Bytes arguments) {
  return handle_any<ExchangeDeclare, ExchangeDelete, ExchangeBind, ExchangeUnbind, QueueDeclare,
                    QueueBind, QueueUnbind, QueuePurge, QueueDelete>(method, arguments);
}

void Topology::reply(bool no_wait, const auto& method) {
  if (no_wait) return;
  link_->reply_after(link_->broker->catalog().changed_at());
  link_->send(channel_, method);
}

std::string_view Topology::resolve(std::string_view queue) const {
  if (!queue.empty()) return queue;
  if (last_queue_.empty()) throw Error{ReplyCode::kNotFound, "no previously declared queue"};
  return last_queue_;
}

void Topology::on(const ExchangeDeclare& method) {
  const std::string name = stripped(method.exchange);
  if (method.passive) {
    std::ignore = link_->vhost().named_exchange(name);
  } else {
    link_->vhost().declare_exchange({{.name = name,
                                      .durable = method.durable,
                                      .auto_delete = method.auto_delete,
                                      .arguments = method.arguments},
                                     method.type,
                                     method.internal});
  }
  reply(method.no_wait, ExchangeDeclareOk{});
}

void Topology::on(const ExchangeDelete& method) {
  link_->vhost().delete_exchange(stripped(method.exchange), method.if_unused);
  reply(method.no_wait, ExchangeDeleteOk{});
}

void Topology::change_binding(bool add, routing::BindingRequest request) {
  const std::string source = stripped(request.source);
  const std::string destination = stripped(request.destination);
  request.source = source;
  request.destination = destination;
  if (add) {
    link_->vhost().bind(request, link_->client);
  } else {
    link_->vhost().unbind(request, link_->client);
  }
}

void Topology::change_exchange_binding(bool add, const auto& method) {
  change_binding(add, {.source = method.source,
                       .destination = method.destination,
                       .to_exchange = true,
                       .key = method.routing_key,
                       .arguments = method.arguments});
}

void Topology::change_queue_binding(bool add, const auto& method) {
  change_binding(add,
                 {.source = method.exchange,
                  .destination = resolve(method.queue),
                  .key = method.queue.empty() ? resolve(method.routing_key) : method.routing_key,
                  .arguments = method.arguments});
}

void Topology::on(const ExchangeBind& method) {
  change_exchange_binding(true, method);
  reply(method.no_wait, ExchangeBindOk{});
}

void Topology::on(const ExchangeUnbind& method) {
  change_exchange_binding(false, method);
  reply(method.no_wait, ExchangeUnbindOk{});
}

void Topology::on(const QueueBind& method) {
  change_queue_binding(true, method);
  reply(method.no_wait, QueueBindOk{});
}

void Topology::on(const QueueUnbind& method) {
  change_queue_binding(false, method);
  reply(false, QueueUnbindOk{});
}

void Topology::on(const QueueDeclare& method) {
  routing::VirtualHost& vhost = link_->vhost();
  const std::string name = stripped(method.queue);
  // Clients declare these to learn whether the broker has direct reply-to, or a requester is there.
  if (name == routing::kReplyTo || vhost.has_reply_queue(name)) {
    reply(method.no_wait, QueueDeclareOk{.queue = name, .consumer_count = 1});
    return;
  }
  dispatch::Queue& queue = method.passive || name.starts_with(routing::kReplyTo)
                               ? vhost.queue(name, link_->client)
                               : vhost.declare_queue({{.name = name,
                                                       .durable = method.durable,
                                                       .auto_delete = method.auto_delete,
                                                       .arguments = method.arguments},
                                                      method.exclusive},
                                                     link_->client);
  queue.renew();
  last_queue_ = queue.name();
  reply(method.no_wait, QueueDeclareOk{.queue = queue.name(),
                                       .message_count = wire_count(queue.ready_count()),
                                       .consumer_count = wire_count(queue.consumer_count())});
}

void Topology::on(const QueuePurge& method) {
  dispatch::Queue& queue = link_->vhost().queue(resolve(method.queue), link_->client);
  const std::uint64_t count = queue.purge();
  if (queue.durable() && !method.no_wait) link_->reply_after(link_->engine().committer().latest());
  reply(method.no_wait, QueuePurgeOk{.message_count = wire_count(count)});
}

void Topology::on(const QueueDelete& method) {
  const std::uint64_t count = link_->vhost().delete_queue(
      stripped(resolve(method.queue)), link_->client, method.if_unused, method.if_empty);
  reply(method.no_wait, QueueDeleteOk{.message_count = wire_count(count)});
}

}  // namespace ackmq::connection
