#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "support/bytes.h"

namespace ackmq::dispatch {

/// Tells, in one memory access, that a key was never added. At capacity, about one in a hundred
/// such keys gets "maybe".
class BloomFilter {
 public:
  static constexpr std::size_t kKeysPerWord = 5;

  explicit BloomFilter(std::size_t capacity) : words_((capacity / kKeysPerWord) + 1) {}

  [[nodiscard]] std::size_t capacity() const { return words_.size() * kKeysPerWord; }

  void add(Bytes key) {
    const std::size_t hash = std::hash<Bytes>{}(key);
    words_[word_of(hash)] |= bits_of(hash);
  }

  [[nodiscard]] bool may_contain(Bytes key) const {
    const std::size_t hash = std::hash<Bytes>{}(key);
    return (words_[word_of(hash)] & bits_of(hash)) == bits_of(hash);
  }

 private:
  [[nodiscard]] std::size_t word_of(std::size_t hash) const {
    return ((hash >> 32U) * words_.size()) >> 32U;
  }

  static std::uint64_t bits_of(std::size_t hash) {
    std::uint64_t bits = 0;
    for (unsigned shift = 0; shift < 30; shift += 6)
      bits |= std::uint64_t{1} << ((hash >> shift) & 63U);
    return bits;
  }

  std::vector<std::uint64_t> words_;
};

}  // namespace ackmq::dispatch
