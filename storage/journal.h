#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "storage/batch.h"
#include "support/pinned.h"

namespace ackmq::storage {

/// Why a store cannot be opened or used, in words for the operator.
class StoreError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// All that a start reads: metadata, and no messages.
struct Recovered {
  Position position{};
  ObjectId last_id{};
  bool clean_stop = false;
  std::map<ObjectId, std::string> definitions;
  std::map<LaneId, std::string> lanes;
  std::map<BlockId, std::int64_t> alarms;
};

/// Asks for the blocks that start in [first, end): at least one if there is one, and more until
/// `enough_bytes` have been read.
struct BlockRead {
  LaneId lane;
  Sequence first = 0;
  Sequence end = 0;
  std::size_t enough_bytes = 0;
};

struct StoredBlock {
  Sequence first = 0;
  std::string state;               ///< Empty if there is none.
  std::array<PartRange, 2> parts;  ///< By Space.
  std::vector<Record> records;     ///< Of both spaces, in no particular order.
};

/// Every block that starts in [first, end), in order.
struct BlocksFound {
  LaneId lane;
  Sequence first = 0;
  Sequence end = 0;
  std::vector<StoredBlock> blocks;
};

/// Asks for the entries with these `keys` or, if there are none, for those from `first` on: at
/// least one if there is one, and more until `enough_bytes` have been read.
struct EntryRead {
  IndexId index;
  std::vector<std::string> keys;
  std::string first;
  std::size_t enough_bytes = 0;
};

struct EntriesFound {
  EntryRead request;
  std::vector<Entry> entries;
  std::optional<std::string> next;  ///< The first key that a read from `first` did not reach.
};

/// The only way that durable state changes. Call it, and expect its callbacks, on the broker's
/// thread. No call blocks, and none calls back before it returns.
class Journal : Pinned {
 public:
  class Listener : Pinned {
   public:
    /// Every batch up to `position` now survives a power cut.
    virtual void on_committed(Position position) = 0;
    virtual void on_read(BlocksFound found) = 0;
    virtual void on_read(EntriesFound found) = 0;
    /// Free space went below the limit, or came back.
    virtual void on_low_space(bool low) = 0;

   protected:
    ~Listener() = default;
  };

  virtual ~Journal() = default;

  /// Call once, before anything else.
  virtual void start(Listener& listener) = 0;
  /// Batches commit in the order given.
  virtual Position submit(Batch batch) = 0;
  /// Sees every batch that has been reported committed, and maybe later ones.
  virtual void read(const BlockRead& request) = 0;
  virtual void read(EntryRead request) = 0;
};

}  // namespace ackmq::storage
