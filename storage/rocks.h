#pragma once

#include <rocksdb/db.h>

#include <filesystem>
#include <memory>
#include <string>

#include "storage/journal.h"

/// How the store uses RocksDB. Only this folder's sources may include it.
namespace ackmq::storage {

/// Throws StoreError unless `status` is OK.
void check(const rocksdb::Status& status);

[[nodiscard]] std::unique_ptr<rocksdb::DB> open_database(const std::filesystem::path& path,
                                                         bool create);

/// False if there is no such key.
[[nodiscard]] bool get(rocksdb::DB& db, Bytes key, rocksdb::PinnableSlice& value);

void write_synced(rocksdb::DB& db, rocksdb::WriteBatch& batch);

/// Walks the keys in [first, end). The bound keeps it from wading through tombstones beyond.
class Cursor : Pinned {
 public:
  Cursor(rocksdb::DB& db, const std::string& first, std::string end,
         const rocksdb::Snapshot* snapshot = nullptr);
  /// All the keys of one kind.
  Cursor(rocksdb::DB& db, char kind);

  [[nodiscard]] bool valid() const;
  [[nodiscard]] Bytes key() const { return iterator_->key().ToStringView(); }
  [[nodiscard]] Bytes value() const { return iterator_->value().ToStringView(); }
  void next() { iterator_->Next(); }

 private:
  std::string end_;
  rocksdb::Slice bound_{end_};
  std::unique_ptr<rocksdb::Iterator> iterator_;
};

}  // namespace ackmq::storage
