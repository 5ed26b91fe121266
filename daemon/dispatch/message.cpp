#include "dispatch/message.h"

#include "protocol/writer.h"

namespace ackmq::dispatch {

Message::Message(const Envelope& envelope, std::size_t body_bytes) {
  const auto write = [&](auto& sink) {
    sink.integer(static_cast<std::uint8_t>((envelope.persistent ? kPersistent : 0) |
                                           (envelope.bcc.empty() ? 0 : kHasBcc)));
    sink.integer(std::int64_t{0});
    sink.integer(static_cast<std::uint32_t>(body_bytes));
    sink.short_string(envelope.exchange);
    sink.short_string(envelope.routing_key);
    if (!envelope.bcc.empty()) sink.long_string(envelope.bcc.bytes());
    sink.bytes(envelope.properties);
  };
  protocol::Measurer measurer;
  write(measurer);
  record_ = SharedBytes{measurer.size() + body_bytes};
  protocol::Writer writer{record_.fillable()};
  write(writer);
}

void Message::stamp(Instant enqueued_at) {
  store_big_endian(&record_.fillable()[kTimeOffset], enqueued_at.time_since_epoch().count());
}

}  // namespace ackmq::dispatch
