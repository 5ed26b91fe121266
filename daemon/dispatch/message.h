#pragma once

#include <cstdint>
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
  std::string_view exchange;
  std::string_view routing_key;
  protocol::ArrayView bcc;  ///< Routing keys that consumers must not see.
  Bytes properties;         ///< As they travel on the wire.
};

struct Content : Envelope {
  Bytes body;
};

/// One allocation, shared by every queue that gets the message, and in the form that is stored.
class Message {
 public:
  Message() = default;
  explicit Message(SharedBytes record) : record_{std::move(record)} {}
  /// Fill in the body, and stamp it, before the first copy is made.
  Message(const Envelope& envelope, std::size_t body_bytes);

  [[nodiscard]] std::span<char> unfilled_body(std::size_t bytes) {
    return record_.fillable().last(bytes);
  }
  void stamp(Instant enqueued_at);

  explicit operator bool() const { return static_cast<bool>(record_); }
  [[nodiscard]] const SharedBytes& record() const { return record_; }

  [[nodiscard]] bool persistent() const { return (field<std::uint8_t>(0) & kPersistent) != 0; }
  [[nodiscard]] Instant enqueued_at() const {
    return Instant{Duration{field<std::int64_t>(kTimeOffset)}};
  }
  [[nodiscard]] std::uint32_t body_bytes() const { return field<std::uint32_t>(kSizeOffset); }

  [[nodiscard]] Content content() const {
    protocol::Reader reader{record_.view().substr(kFixedBytes)};
    Content content;
    content.persistent = persistent();
    content.exchange = reader.short_string();
    content.routing_key = reader.short_string();
    if ((field<std::uint8_t>(0) & kHasBcc) != 0) {
      content.bcc = protocol::ArrayView{reader.long_string()};
    }
    content.properties = reader.bytes(reader.rest().size() - body_bytes());
    content.body = reader.rest();
    return content;
  }

 private:
  // Flags, time, size of the body; exchange, routing key, the BCC array if flagged; properties;
  // body.
  static constexpr std::uint8_t kPersistent = 1;
  static constexpr std::uint8_t kHasBcc = 2;
  static constexpr std::size_t kTimeOffset = 1;
  static constexpr std::size_t kSizeOffset = 9;
  static constexpr std::size_t kFixedBytes = 13;

  template <typename Integer>
  [[nodiscard]] Integer field(std::size_t offset) const {
    return load_big_endian<Integer>(&record_.view()[offset]);
  }

  SharedBytes record_;
};

}  // namespace ackmq::dispatch
