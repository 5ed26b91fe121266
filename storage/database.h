#pragma once

#include <rocksdb/db.h>

#include <atomic>
#include <filesystem>
#include <memory>

#include "storage/data_directory.h"
#include "storage/journal.h"

namespace ackmq::storage {

/// An open store. Every call blocks, and throws StoreError on failure. One thread at a time may
/// write, while others read and reclaim.
class Database : Pinned {
 public:
  /// Empties the transient space.
  explicit Database(const std::filesystem::path& data_dir);

  [[nodiscard]] Recovered recover();

  /// Returns the batch's size in bytes, once it is synced.
  std::size_t write(const Batch& batch, Position position);
  /// Puts a record behind the last batch, so that damage to that batch cannot pass for a torn tail.
  void write_trailer();
  [[nodiscard]] BlocksFound read(const BlockRead& request);
  [[nodiscard]] EntriesFound read(EntryRead request);

  [[nodiscard]] std::filesystem::space_info space() const;
  /// Frees dead space, if there is enough of it. A `busy` store waits for more.
  void reclaim(bool busy, std::atomic<bool>& cancelled);

 private:
  /// The record that every write replaces.
  struct Meta {
    Position position{};
    ObjectId last_id{};
    bool clean_stop = false;
  };

  void read_meta();
  void drop_transient_space();
  void commit();

  DataDirectory directory_;
  std::unique_ptr<rocksdb::DB> db_;
  Meta meta_;
  std::atomic<std::uint64_t> dead_bytes_ = 0;
  rocksdb::WriteBatch pending_;
};

}  // namespace ackmq::storage
