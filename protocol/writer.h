#pragma once

#include <concepts>
#include <cstdint>
#include <span>

#include "support/bytes.h"
#include "support/invariant.h"

namespace ackmq::protocol {

inline constexpr std::size_t kShortStringMax = 255;

/// Fills space that was sized beforehand.
class Writer {
 public:
  explicit Writer(std::span<char> space) : rest_{space} {}

  [[nodiscard]] std::span<char> rest() const { return rest_; }

  [[gnu::always_inline]] void bytes(Bytes value) {
    value.copy(advance(value.size()), value.size());
  }

  template <std::integral Integer>
  [[gnu::always_inline]] void integer(Integer value) {
    store_big_endian(advance(sizeof value), value);
  }

  [[gnu::always_inline]] void short_string(Bytes value) {
    invariant(value.size() <= kShortStringMax);
    integer(static_cast<std::uint8_t>(value.size()));
    bytes(value);
  }

  void long_string(Bytes value) {
    integer(static_cast<std::uint32_t>(value.size()));
    bytes(value);
  }

 private:
  [[gnu::always_inline]] char* advance(std::size_t count) {
    invariant(count <= rest_.size());
    return std::exchange(rest_, rest_.subspan(count)).data();
  }

  std::span<char> rest_;
};

/// Stands in for a Writer, to learn how much space the same calls need.
class Measurer {
 public:
  [[nodiscard]] std::size_t size() const { return size_; }

  void bytes(Bytes value) { size_ += value.size(); }
  void integer(std::integral auto value) { size_ += sizeof value; }
  void short_string(Bytes value) { size_ += sizeof(std::uint8_t) + value.size(); }
  void long_string(Bytes value) { size_ += sizeof(std::uint32_t) + value.size(); }

 private:
  std::size_t size_ = 0;
};

/// `write` is called twice, with a Measurer and then with a Writer.
[[nodiscard]] std::string write_to_string(const auto& write) {
  Measurer measurer;
  write(measurer);
  std::string bytes(measurer.size(), '\0');
  Writer writer{bytes};
  write(writer);
  return bytes;
}

}  // namespace ackmq::protocol
