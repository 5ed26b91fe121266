#pragma once

#include <cstdint>
#include <optional>

#include "protocol/codec.h"
#include "protocol/methods.h"

namespace ackmq::protocol {

using ChannelNumber = std::uint16_t;

inline constexpr Bytes kProtocolHeader{"AMQP\0\0\x09\x01", 8};
inline constexpr std::size_t kFrameHeaderBytes = 7;
inline constexpr std::size_t kFrameOverheadBytes = kFrameHeaderBytes + 1;
/// The largest frame that the broker offers to exchange.
inline constexpr std::uint32_t kLargestFrameMax = 131'072;
inline constexpr std::uint8_t kFrameEnd = 0xCE;
inline constexpr std::uint16_t kBasicClass = 60;

enum class FrameType : std::uint8_t { kMethod = 1, kHeader = 2, kBody = 3, kHeartbeat = 8 };

struct Frame {
  FrameType type;
  ChannelNumber channel;
  Bytes payload;

  [[nodiscard]] std::size_t wire_bytes() const { return payload.size() + kFrameOverheadBytes; }
};

/// The payload of a header frame.
struct ContentHeader {
  std::uint16_t class_id = kBasicClass;
  std::uint64_t body_bytes = 0;
  Bytes properties;

  static ContentHeader read(Bytes payload) {
    Reader reader{payload};
    const auto class_id = reader.integer<std::uint16_t>();
    reader.integer<std::uint16_t>();  // The weight, which is unused.
    return {.class_id = class_id,
            .body_bytes = reader.integer<std::uint64_t>(),
            .properties = reader.rest()};
  }

  void write(auto& sink) const {
    sink.integer(class_id);
    sink.integer(std::uint16_t{0});
    sink.integer(body_bytes);
    sink.bytes(properties);
  }
};

/// What fits in a header frame.
[[nodiscard]] constexpr std::size_t most_properties_bytes(std::size_t frame_max) {
  return frame_max - kFrameOverheadBytes - 12;
}

[[noreturn]] void throw_frame_too_large(FrameType type, std::size_t size, std::size_t frame_max);
[[noreturn]] void throw_bad_frame_end(FrameType type, std::uint8_t end);

/// Nothing until `input` starts with a whole frame. The payload borrows from `input`, and the
/// type may be any octet.
[[nodiscard]] inline std::optional<Frame> peek_frame(Bytes input, std::size_t frame_max) {
  if (input.size() < kFrameHeaderBytes) return std::nullopt;
  Reader reader{input};
  const FrameType type{reader.integer<std::uint8_t>()};
  const auto channel = reader.integer<ChannelNumber>();
  const std::size_t size = reader.integer<std::uint32_t>();
  // Refused before its payload arrives, so that a claimed size cannot make us buffer it. As in
  // RabbitMQ, a client that forgets to count the frame's own 8 octets is forgiven.
  if (size > frame_max) throw_frame_too_large(type, size, frame_max);
  if (reader.rest().size() <= size) return std::nullopt;
  const Bytes payload = reader.bytes(size);
  if (const auto end = reader.integer<std::uint8_t>(); end != kFrameEnd) {
    throw_bad_frame_end(type, end);
  }
  return Frame{.type = type, .channel = channel, .payload = payload};
}

void write_frame_header(auto& sink, FrameType type, ChannelNumber channel, std::size_t size) {
  sink.integer(std::to_underlying(type));
  sink.integer(channel);
  sink.integer(static_cast<std::uint32_t>(size));
}

/// `write_payload` is called with a Measurer, then with `sink`.
void write_frame(auto& sink, FrameType type, ChannelNumber channel, const auto& write_payload) {
  Measurer payload;
  write_payload(payload);
  write_frame_header(sink, type, channel, payload.size());
  write_payload(sink);
  sink.integer(kFrameEnd);
}

template <typename Method>
void write_method_frame(auto& sink, ChannelNumber channel, const Method& method) {
  write_frame(sink, FrameType::kMethod, channel, [&](auto& payload) {
    payload.integer(Method::kId);
    method.fields(Encoder{payload});
  });
}

void write_header_frame(auto& sink, ChannelNumber channel, const ContentHeader& header) {
  write_frame(sink, FrameType::kHeader, channel, [&](auto& payload) { header.write(payload); });
}

}  // namespace ackmq::protocol
