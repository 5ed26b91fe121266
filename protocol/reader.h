#pragma once

#include <concepts>
#include <cstdint>

#include "support/bytes.h"

namespace ackmq::protocol {

/// The one place where a length from the wire meets the bytes that arrived. Reading past the end
/// throws FRAME_ERROR. What it returns borrows from its input.
class Reader {
 public:
  explicit Reader(Bytes input) : rest_{input} {}

  [[nodiscard]] Bytes rest() const { return rest_; }

  [[gnu::always_inline]] Bytes bytes(std::size_t count) {
    if (count > rest_.size()) throw_truncated(count, rest_.size());
    const Bytes taken{rest_.data(), count};
    rest_.remove_prefix(count);
    return taken;
  }

  template <std::integral Integer>
  [[gnu::always_inline]] Integer integer() {
    return load_big_endian<Integer>(bytes(sizeof(Integer)).data());
  }

  [[gnu::always_inline]] Bytes short_string() { return bytes(integer<std::uint8_t>()); }
  [[gnu::always_inline]] Bytes long_string() { return bytes(integer<std::uint32_t>()); }

  void expect_end() const {
    if (!rest_.empty()) throw_trailing(rest_.size());
  }

 private:
  [[noreturn, gnu::cold, gnu::noinline]] static void throw_truncated(std::size_t wanted,
                                                                     std::size_t left);
  [[noreturn, gnu::cold, gnu::noinline]] static void throw_trailing(std::size_t left);

  Bytes rest_;
};

}  // namespace ackmq::protocol
