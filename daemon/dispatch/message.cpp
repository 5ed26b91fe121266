#include "dispatch/message.h"

#include "protocol/writer.h"

namespace ackmq::dispatch {

[[gnu::flatten]] Message::Message(const Envelope& envelope, std::size_t body_bytes) {
  const auto flag = [](bool set, unsigned bit) { return set ? bit : 0U; };
  const auto flags = static_cast<std::uint8_t>(
      flag(envelope.persistent, kPersistent) | flag(!envelope.bcc.empty(), kHasBcc) |
      flag(envelope.ttl.has_value(), kHasTtl) | flag(!envelope.history.empty(), kHasHistory) |
      flag(envelope.dead_lettered, kDeadLettered) | flag(envelope.ignores_cc, kIgnoresCc));
  const auto write = [&](auto& sink) {
    sink.integer(flags);
    sink.integer(std::int64_t{0});
    sink.integer(static_cast<std::uint32_t>(body_bytes));
    if (envelope.ttl) sink.integer(std::int64_t{envelope.ttl->count()});
    sink.short_string(envelope.exchange);
    sink.short_string(envelope.routing_key);
    if (!envelope.bcc.empty()) sink.long_string(envelope.bcc.bytes());
    if (!envelope.history.empty()) sink.long_string(envelope.history);
    sink.bytes(envelope.properties);
  };
  protocol::Measurer measurer;
  write(measurer);
  record_ = SharedBytes{measurer.size() + body_bytes};
  protocol::Writer writer{record_.fillable()};
  write(writer);
}

Message::Message(const Content& content, Instant enqueued_at)
    : Message{content, content.body.size()} {
  protocol::Writer{unfilled_body(content.body.size())}.bytes(content.body);
  stamp(enqueued_at);
}

void Message::stamp(Instant enqueued_at) {
  store_big_endian(&record_.fillable()[kTimeOffset], enqueued_at.time_since_epoch().count());
}

}  // namespace ackmq::dispatch
