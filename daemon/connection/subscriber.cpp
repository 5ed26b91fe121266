#include "connection/subscriber.h"

#include <algorithm>

#include "protocol/error.h"
#include "protocol/properties.h"
#include "support/random.h"

namespace ackmq::connection {

using protocol::Error;
using protocol::ReplyCode;

void Subscriber::qos(const protocol::BasicQos& method) {
  if (method.prefetch_size != 0) {
    throw Error{ReplyCode::kNotImplemented, "prefetch_size!=0 ({})", method.prefetch_size};
  }
  // As in RabbitMQ 4.2, a limit for each consumer lifts the channel's.
  session_.set_shared_prefetch(method.global ? method.prefetch_count : 0);
  if (!method.global) {
    prefetch_ = method.prefetch_count;
    // Celery widens a running consumer this way for each scheduled task that it holds, unless the
    // broker calls itself RabbitMQ. It would starve if that applied only to later consumers.
    if (link_->login.is_py_amqp) session_.resize_running_consumers(prefetch_);
  }
  link_->send(channel_, protocol::BasicQosOk{});
}

void Subscriber::consume(const protocol::BasicConsume& method) {
  if (session_.has_consumer(method.consumer_tag)) {
    throw Error{ReplyCode::kNotAllowed, "attempt to reuse consumer tag '{}'", method.consumer_tag};
  }
  if (link_->consumers >= kMostConsumers) {
    throw Error{ReplyCode::kNotAllowed, "reached maximum ({}) of consumers per connection",
                kMostConsumers};
  }
  const auto timeout = dispatch::parse_consumer_timeout(
      method.arguments, link_->vhost().describe("queue", method.queue));
  dispatch::Queue& queue =
      method.queue == routing::kReplyTo ? open_reply_queue(method) : consumable_queue(method);
  const std::string tag =
      method.consumer_tag.empty() ? "amq.ctag-" + random_token() : std::string{method.consumer_tag};
  session_.consume(queue, {.tag = tag,
                           .priority = method.arguments.integer("x-priority").value_or(0),
                           .prefetch = prefetch_,
                           .auto_ack = method.no_ack,
                           .exclusive = method.exclusive,
                           .timeout = timeout});
  ++link_->consumers;
  link_->moved_messages = true;
  if (!method.no_wait) link_->send(channel_, protocol::BasicConsumeOk{.consumer_tag = tag});
}

dispatch::Queue& Subscriber::open_reply_queue(const protocol::BasicConsume& method) {
  if (!method.no_ack)
    throw Error{ReplyCode::kPreconditionFailed, "reply consumer cannot acknowledge"};
  if (!reply_queue_.empty())
    throw Error{ReplyCode::kPreconditionFailed, "reply consumer already set"};
  dispatch::Queue& queue = link_->vhost().open_reply_queue();
  reply_queue_ = queue.name();
  return queue;
}

dispatch::Queue& Subscriber::consumable_queue(const protocol::BasicConsume& method) {
  dispatch::Queue& queue = link_->vhost().queue(method.queue, link_->client);
  const auto resource = [&] { return link_->vhost().describe("queue", queue.name()); };
  if (const auto priority = method.arguments.find("x-priority"); priority && !priority->integer()) {
    throw Error{ReplyCode::kPreconditionFailed,
                R"(invalid arg 'x-priority' for {}: "expected integer, got {}")", resource(),
                priority->type_name()};
  }
  if (queue.options().type == dispatch::QueueType::kQuorum && session_.has_shared_prefetch()) {
    throw Error{ReplyCode::kNotImplemented, "{} does not support global qos", resource()};
  }
  if (queue.has_exclusive_consumer() ||
      (method.exclusive && queue.options().single_active_consumer) ||
      (method.exclusive && queue.consumer_count() != 0)) {
    throw Error{ReplyCode::kAccessRefused, "{} in exclusive use", resource()};
  }
  return queue;
}

void Subscriber::cancel(const protocol::BasicCancel& method) {
  if (const Ref<dispatch::Queue> queue = session_.cancel(method.consumer_tag)) {
    --link_->consumers;
    if (queue->name() == reply_queue_) reply_queue_.clear();
    link_->vhost().consumer_left(*queue);
  }
  if (!method.no_wait) {
    link_->send(channel_, protocol::BasicCancelOk{.consumer_tag = method.consumer_tag});
  }
}

bool Subscriber::get(const protocol::BasicGet& method) {
  using enum dispatch::Session::GetResult;
  if (session_.holds_too_many() && !method.no_ack) {
    throw Error{ReplyCode::kPreconditionFailed, "this channel holds too many unacked messages"};
  }
  link_->moved_messages = true;
  const auto result =
      session_.get(link_->vhost().queue(method.queue, link_->client), method.no_ack);
  if (result == kEmpty) link_->send(channel_, protocol::BasicGetEmpty{});
  return result != kAwaitsJournal;
}

void Subscriber::recover(bool requeue) {
  if (!requeue) throw Error{ReplyCode::kNotImplemented, "requeue=false"};
  session_.requeue_all();
}

void Subscriber::close() {
  link_->consumers -= session_.consumer_count();
  for (const auto& queue : session_.close(link_->ending)) link_->vhost().consumer_left(*queue);
  for (const auto& queue : std::exchange(revoked_from_, {})) link_->vhost().consumer_left(*queue);
}

void Subscriber::deliver(const dispatch::Delivery& delivery) {
  dispatch::Content content = delivery.message->content();
  if (delivery.delivery_count == 0) return send(delivery, content);
  constexpr std::string_view kCount = "x-delivery-count";
  auto properties = protocol::Properties::decode(content.properties);
  auto headers =
      protocol::Table::without(properties.headers.value_or(protocol::TableView{}), kCount);
  headers.add(kCount, static_cast<std::int64_t>(delivery.delivery_count));
  properties.headers = headers.view();
  const std::string encoded = properties.encode();
  if (encoded.size() <= protocol::most_properties_bytes(link_->login.frame_max))
    content.properties = encoded;
  send(delivery, content);
}

// Flattened, so that measuring and writing its frames become one straight run of stores.
[[gnu::flatten]] void Subscriber::send(const dispatch::Delivery& delivery,
                                       const dispatch::Content& content) {
  if (delivery.consumer->is_getter) {
    link_->send(
        channel_,
        protocol::BasicGetOk{.delivery_tag = std::to_underlying(delivery.tag),
                             .redelivered = delivery.redelivered,
                             .exchange = content.exchange,
                             .routing_key = content.routing_key,
                             .message_count = wire_count(delivery.consumer->queue->ready_count())},
        *delivery.message, content);
  } else {
    link_->send(channel_,
                protocol::BasicDeliver{.consumer_tag = delivery.consumer->tag,
                                       .delivery_tag = std::to_underlying(delivery.tag),
                                       .redelivered = delivery.redelivered,
                                       .exchange = content.exchange,
                                       .routing_key = content.routing_key},
                *delivery.message, content);
  }
}

void Subscriber::revoked(const dispatch::Consumer& consumer) {
  --link_->consumers;
  if (!consumer.queue->destroyed() && !std::ranges::contains(revoked_from_, consumer.queue)) {
    revoked_from_.push_back(consumer.queue);
  }
  if (!link_->login.wants_cancel) return;
  link_->send(channel_, protocol::BasicCancel{.consumer_tag = consumer.tag, .no_wait = true});
}

}  // namespace ackmq::connection
