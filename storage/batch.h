#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "support/bytes.h"

/// What the store holds, as plain data. It knows queues, sequence numbers and opaque bytes.
namespace ackmq::storage {

/// Batches are numbered from 1, without gaps, for the life of a store.
enum class Position : std::uint64_t {};

[[nodiscard]] constexpr Position next(Position position) {
  return Position{std::to_underlying(position) + 1};
}

/// Names a queue, or any other definition. Never reused.
enum class ObjectId : std::uint64_t {};

/// A message's place in its lane.
using Sequence = std::uint64_t;

struct LaneId {
  ObjectId queue{};
  std::uint16_t number = 0;
  auto operator<=>(const LaneId&) const = default;
};

/// A block is a run of a lane's messages that is paged in, and deleted, as one.
struct BlockId {
  LaneId lane;
  Sequence first = 0;
  auto operator<=>(const BlockId&) const = default;
};

/// The transient space only extends memory: each start empties it.
enum class Space : std::uint8_t { kDurable, kTransient };

/// A block is stored in parts: one for each commit that added to it, in each space.
using PartNumber = std::uint16_t;

struct PartRange {
  PartNumber first = 0;
  PartNumber end = 0;
  [[nodiscard]] bool empty() const { return first == end; }
};

/// A record of this size is stored once, however many parts of a batch hold it. Below it, a copy in
/// each part costs less than a second look-up.
inline constexpr std::size_t kShareFromBytes = 4_KiB;

struct Record {
  std::uint16_t index = 0;  ///< Within its block.
  SharedBytes bytes;
};

struct PutDefinition {
  ObjectId id{};
  std::string bytes;
};

struct EraseDefinition {
  ObjectId id{};
};

struct PutLane {
  LaneId lane;
  std::string bytes;
};

struct EraseLane {
  LaneId lane;
};

struct PutPart {
  BlockId block;
  Space space{};
  PartNumber number = 0;
  std::vector<Record> records;
};

/// What has happened to a block's durable messages since they were written.
struct PutBlockState {
  BlockId block;
  std::string bytes;
};

struct EraseBlockState {
  BlockId block;
};

struct EraseParts {
  BlockId block;
  Space space{};
  PartRange parts;
};

/// Every block that starts in [first, end), in both spaces, with its state.
struct EraseBlocks {
  LaneId lane;
  Sequence first = 0;
  Sequence end = 0;
};

/// When a block must next be looked at. A start reads these, and not the blocks.
struct PutAlarm {
  BlockId block;
  std::int64_t due = 0;
};

struct EraseAlarm {
  BlockId block;
};

/// A sorted map that belongs to a queue. It is numbered like a lane, and may have a lane record.
struct IndexId {
  LaneId lane;
  Space space{};
};

struct Entry {
  std::string key;
  SharedBytes value;
};

struct PutEntry {
  IndexId index;
  Entry entry;
};

struct EraseEntry {
  IndexId index;
  std::string key;
};

struct EraseIndex {
  IndexId index;
};

using Change = std::variant<PutDefinition, EraseDefinition, PutLane, EraseLane, PutPart,
                            PutBlockState, EraseBlockState, EraseParts, EraseBlocks, PutAlarm,
                            EraseAlarm, PutEntry, EraseEntry, EraseIndex>;

/// Applied in order, wholly or not at all.
struct Batch {
  std::vector<Change> changes;
  std::uint64_t freed_bytes = 0;  ///< Roughly what the erasures free. It paces compaction.
  ObjectId last_id{};             ///< The highest ever given out.
  bool clean_stop = false;        ///< The state is exact, until another batch follows.
};

}  // namespace ackmq::storage
