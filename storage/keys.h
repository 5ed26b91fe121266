#pragma once

#include <cstdint>
#include <string>

#include "storage/batch.h"

/// RocksDB keys: one letter for the kind of record, then big-endian numbers, so that keys sort as
/// their numbers do.
namespace ackmq::storage::keys {

inline constexpr char kAlarm = 'A';       // queue id, lane, first sequence
inline constexpr char kDefinition = 'D';  // object id
inline constexpr char kLane = 'L';        // queue id, lane
inline constexpr char kMeta = 'M';
inline constexpr char kDurable = 'b';         // queue id, lane, first sequence, part
inline constexpr char kHolders = 'h';         // shared id
inline constexpr char kDurableEntry = 'i';    // queue id, lane, the entry's own key
inline constexpr char kShared = 's';          // shared id
inline constexpr char kTransient = 't';       // as kDurable
inline constexpr char kTransientEntry = 'u';  // as kDurableEntry

/// A block's state sorts after its parts.
inline constexpr PartNumber kStatePart = 0xFFFF;
inline constexpr std::size_t kPartKeyBytes = 21;

template <typename... Numbers>
[[nodiscard]] std::string make(char kind, Numbers... numbers) {
  std::string key;
  key.reserve(1 + (0 + ... + sizeof numbers));
  key += kind;
  (append_big_endian(key, numbers), ...);
  return key;
}

/// The first key after every key of a kind.
[[nodiscard]] inline std::string after(char kind) { return make(static_cast<char>(kind + 1)); }

[[nodiscard]] inline std::string definition(ObjectId id) {
  return make(kDefinition, std::to_underlying(id));
}

[[nodiscard]] inline std::string lane(LaneId id) {
  return make(kLane, std::to_underlying(id.queue), id.number);
}

[[nodiscard]] inline std::string part(Space space, BlockId block, PartNumber number = 0) {
  return make(space == Space::kDurable ? kDurable : kTransient,
              std::to_underlying(block.lane.queue), block.lane.number, block.first, number);
}

[[nodiscard]] inline std::string state(BlockId block) {
  return part(Space::kDurable, block, kStatePart);
}

[[nodiscard]] inline std::string alarm(BlockId block) {
  return make(kAlarm, std::to_underlying(block.lane.queue), block.lane.number, block.first);
}

[[nodiscard]] inline std::string entry(IndexId index, Bytes key = {}) {
  return make(index.space == Space::kDurable ? kDurableEntry : kTransientEntry,
              std::to_underlying(index.lane.queue), index.lane.number)
      .append(key);
}

/// The first key after every entry of an index.
[[nodiscard]] inline std::string after(IndexId index) {
  ++index.lane.number;
  return entry(index);
}

[[nodiscard]] inline ObjectId object_of(Bytes key) {
  return ObjectId{load_big_endian<std::uint64_t>(&key[1])};
}

[[nodiscard]] inline LaneId lane_of(Bytes key) {
  return {.queue = object_of(key), .number = load_big_endian<std::uint16_t>(&key[9])};
}

[[nodiscard]] inline Sequence first_of(Bytes key) { return load_big_endian<Sequence>(&key[11]); }

[[nodiscard]] inline PartNumber part_of(Bytes key) { return load_big_endian<PartNumber>(&key[19]); }

}  // namespace ackmq::storage::keys
