#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace ackmq {

/// Borrowed bytes, which need not be text.
using Bytes = std::string_view;

constexpr std::size_t operator""_KiB(unsigned long long count) { return count << 10U; }
constexpr std::size_t operator""_MiB(unsigned long long count) { return count << 20U; }

static_assert(std::endian::native == std::endian::little);

template <std::integral Integer>
[[nodiscard]] Integer load_big_endian(const char* from) {
  Integer value{};
  std::memcpy(&value, from, sizeof value);
  return std::byteswap(value);
}

template <std::integral Integer>
void store_big_endian(char* to, Integer value) {
  value = std::byteswap(value);
  std::memcpy(to, &value, sizeof value);
}

template <std::integral Integer>
void append_big_endian(std::string& to, Integer value) {
  const auto bytes = std::bit_cast<std::array<char, sizeof value>>(std::byteswap(value));
  to.append(bytes.data(), bytes.size());
}

/// Bytes that are filled once, then shared without copying, between threads too.
class SharedBytes {
 public:
  SharedBytes() = default;
  explicit SharedBytes(std::size_t size)
      : data_{std::make_shared_for_overwrite<Array>(size)}, size_{size} {}
  explicit SharedBytes(Bytes source) : SharedBytes{source.size()} {
    source.copy(data_.get(), size_);
  }

  [[nodiscard]] Bytes view() const { return {data_.get(), size()}; }
  [[nodiscard]] std::size_t size() const { return data_ ? size_ : 0; }
  /// Only until the first copy is made.
  [[nodiscard]] std::span<char> fillable() { return {data_.get(), size()}; }
  explicit operator bool() const { return data_ != nullptr; }

 private:
  using Array = char[];  // NOLINT(*-avoid-c-arrays): how shared_ptr spells "one allocation"

  std::shared_ptr<Array> data_;
  std::size_t size_ = 0;
};

}  // namespace ackmq
