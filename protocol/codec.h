#pragma once

#include <concepts>
#include <cstdint>
#include <string_view>

#include "protocol/reader.h"
#include "protocol/table.h"
#include "protocol/writer.h"

/// The wire form of a struct, derived from the types that its `fields()` lists: integers are
/// themselves, adjacent bools share an octet, and a string_view is a short string.
namespace ackmq::protocol {

struct LongString {
  Bytes bytes;
};

class Decoder {
 public:
  explicit Decoder(Reader& reader) : reader_{&reader} {}

  template <typename... Fields>
  void operator()(Fields&... fields) {
    ((get(fields), bit_ = std::same_as<Fields, bool> ? bit_ + 1 : 0), ...);
  }

 private:
  void get(bool& value) {
    if (bit_ == 0) bits_ = reader_->integer<std::uint8_t>();
    value = ((bits_ >> bit_) & 1U) != 0;
  }
  template <std::integral Integer>
  void get(Integer& value) {
    value = reader_->integer<Integer>();
  }
  void get(std::string_view& value) { value = reader_->short_string(); }
  void get(LongString& value) { value.bytes = reader_->long_string(); }
  void get(TableView& value) { value = TableView::validate(reader_->long_string()); }

  Reader* reader_;
  unsigned bits_ = 0;
  unsigned bit_ = 0;
};

/// `Sink` is a Writer or a Measurer.
template <typename Sink>
class Encoder {
 public:
  explicit Encoder(Sink& sink) : sink_{&sink} {}

  template <typename... Fields>
  void operator()(const Fields&... fields) {
    (((std::same_as<Fields, bool> ? void() : flush_bits()), put(fields)), ...);
    flush_bits();
  }

 private:
  void put(bool value) { bits_ |= static_cast<unsigned>(value) << bit_++; }
  void put(std::integral auto value) { sink_->integer(value); }
  void put(std::string_view value) { sink_->short_string(value); }
  void put(LongString value) { sink_->long_string(value.bytes); }
  void put(TableView value) { sink_->long_string(value.bytes()); }

  void flush_bits() {
    if (std::exchange(bit_, 0) != 0) sink_->integer(static_cast<std::uint8_t>(bits_));
    bits_ = 0;
  }

  Sink* sink_;
  unsigned bits_ = 0;
  unsigned bit_ = 0;
};

/// The result borrows from `arguments`, which it must use up exactly.
template <typename Struct>
[[nodiscard]] Struct decode(Bytes arguments) {
  Reader reader{arguments};
  Struct decoded;
  decoded.fields(Decoder{reader});
  reader.expect_end();
  return decoded;
}

[[nodiscard]] std::string encode(const auto& value) {
  return write_to_string([&](auto& sink) { value.fields(Encoder{sink}); });
}

}  // namespace ackmq::protocol
