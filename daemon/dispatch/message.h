#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "protocol/reader.h"
#include "protocol/table.h"
#include "support/bytes.h"
#include "support/clock.h"

namespace ackmq::dispatch {

/// All of a message but its body, borrowed.
struct Envelope {
  bool persistent = false;
  bool dead_lettered = false;  ///< Its x-death header is ours, not a client's copy.
  bool ignores_cc = false;     ///< A dead-letter routing key has replaced all its keys.
  std::optional<std::chrono::milliseconds> ttl;  ///< From its expiration property.
  std::string_view exchange;
  std::string_view routing_key;
  protocol::ArrayView bcc;  ///< Routing keys that consumers must not see.
  Bytes history;            ///< Its failures, if it has moved within its queue since.
  Bytes properties;         ///< As they travel on the wire.
};

struct Content : Envelope {
  Bytes body;
};

/// One allocation, shared by every queue that gets the message, and in the form that is stored:
/// flags, time, size of the body, [TTL], exchange, routing key, [BCC], [history], properties, body.
class Message {
 public:
  Message() = default;
  explicit Message(SharedBytes record) : record_{std::move(record)} {}
  /// Fill in the body, and stamp it, before the first copy is made.
  Message(const Envelope& envelope, std::size_t body_bytes);
  Message(const Content& content, Instant enqueued_at);

  [[nodiscard]] std::span<char> unfilled_body(std::size_t bytes) {
    return record_.fillable().last(bytes);
  }
  void stamp(Instant enqueued_at);

  explicit operator bool() const { return static_cast<bool>(record_); }
  [[nodiscard]] const SharedBytes& record() const { return record_; }

  [[nodiscard]] bool persistent() const { return has(kPersistent); }
  [[nodiscard]] bool has_history() const { return has(kHasHistory); }
  [[nodiscard]] Instant enqueued_at() const {
    return Instant{Duration{field<std::int64_t>(kTimeOffset)}};
  }
  [[nodiscard]] std::uint32_t body_bytes() const { return field<std::uint32_t>(kSizeOffset); }
  [[nodiscard]] std::optional<std::chrono::milliseconds> ttl() const {
    if (!has(kHasTtl)) return std::nullopt;
    return std::chrono::milliseconds{field<std::int64_t>(kFixedBytes)};
  }

  [[nodiscard, gnu::always_inline]] Content content() const {
    protocol::Reader reader{record_.view().substr(kFixedBytes)};
    Content content;
    content.persistent = persistent();
    content.dead_lettered = has(kDeadLettered);
    content.ignores_cc = has(kIgnoresCc);
    if (has(kHasTtl)) content.ttl.emplace(reader.integer<std::int64_t>());
    content.exchange = reader.short_string();
    content.routing_key = reader.short_string();
    if (has(kHasBcc)) content.bcc = protocol::ArrayView{reader.long_string()};
    if (has(kHasHistory)) content.history = reader.long_string();
    content.properties = reader.bytes(reader.rest().size() - body_bytes());
    content.body = reader.rest();
    return content;
  }

 private:
  static constexpr unsigned kPersistent = 1;
  static constexpr unsigned kHasBcc = 2;
  static constexpr unsigned kHasTtl = 4;
  static constexpr unsigned kHasHistory = 8;
  static constexpr unsigned kDeadLettered = 16;
  static constexpr unsigned kIgnoresCc = 32;
  static constexpr std::size_t kTimeOffset = 1;
  static constexpr std::size_t kSizeOffset = 9;
  static constexpr std::size_t kFixedBytes = 13;

  template <typename Integer>
  [[nodiscard]] Integer field(std::size_t offset) const {
    return load_big_endian<Integer>(&record_.view()[offset]);
  }
  [[nodiscard]] bool has(unsigned flag) const { return (field<std::uint8_t>(0) & flag) != 0; }

  SharedBytes record_;
};

}  // namespace ackmq::dispatch
