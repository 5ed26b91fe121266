#include "storage/reclaimer.h"

#include <rocksdb/metadata.h>
#include <rocksdb/write_batch.h>

#include "storage/keys.h"
#include "storage/rocks.h"

namespace ackmq::storage {
namespace {

bool is_held(rocksdb::DB& db, Bytes holders) {
  for (; !holders.empty(); holders.remove_prefix(keys::kPartKeyBytes)) {
    rocksdb::PinnableSlice part;
    if (get(db, holders.substr(0, keys::kPartKeyBytes), part)) return true;
  }
  return false;
}

void erase_unheld_records(rocksdb::DB& db, const std::atomic<bool>& cancelled) {
  constexpr std::uint32_t kKeysPerBatch = 4096;
  rocksdb::WriteBatch batch;
  for (Cursor holders{db, keys::kHolders}; holders.valid() && !cancelled; holders.next()) {
    if (is_held(db, holders.value())) continue;
    check(batch.Delete(holders.key()));
    check(batch.Delete(keys::kShared + std::string{holders.key().substr(1)}));
    if (batch.Count() < kKeysPerBatch) continue;
    write_synced(db, batch);
    batch.Clear();
  }
  if (batch.Count() != 0) write_synced(db, batch);
}

/// The share of blob files, from the oldest, whose live values are worth moving: the most files
/// that are together at least half garbage, and whose live values fit in `room_bytes`.
double share_worth_moving(rocksdb::DB& db, std::uint64_t room_bytes) {
  rocksdb::ColumnFamilyMetaData metadata;
  db.GetColumnFamilyMetaData(&metadata);
  std::uint64_t live = 0;
  std::uint64_t garbage = 0;
  double files = 0;
  double share = 0;
  for (const rocksdb::BlobMetaData& file : metadata.blob_files) {
    live += file.total_blob_bytes - file.garbage_blob_bytes;
    garbage += file.garbage_blob_bytes;
    ++files;
    // RocksDB rounds the share times the count of files down.
    if (garbage >= live && live <= room_bytes) {
      share = std::min(1.0, (files + 0.5) / static_cast<double>(metadata.blob_files.size()));
    }
  }
  return share;
}

void compact(rocksdb::DB& db, double share_to_move, std::atomic<bool>& cancelled) {
  rocksdb::CompactRangeOptions options;
  options.canceled = &cancelled;
  options.exclusive_manual_compaction = false;
  options.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForceOptimized;
  if (share_to_move > 0) {
    options.blob_garbage_collection_policy = rocksdb::BlobGarbageCollectionPolicy::kForce;
    options.blob_garbage_collection_age_cutoff = share_to_move;
  }
  const rocksdb::Status status = db.CompactRange(options, nullptr, nullptr);
  if (!status.IsManualCompactionPaused()) check(status);
}

std::uint64_t property(rocksdb::DB& db, const std::string& name) {
  std::uint64_t value = 0;
  db.GetIntProperty(name, &value);
  return value;
}

}  // namespace

bool worth_reclaiming(rocksdb::DB& db, std::uint64_t dead_bytes, bool busy) {
  if (dead_bytes < (busy ? 512_MiB : 1_MiB)) return false;
  // A pass rewrites the tables, but only looks at the blob files' sizes.
  return dead_bytes >= property(db, rocksdb::DB::Properties::kLiveSstFilesSize) / (busy ? 2 : 8);
}

void reclaim(rocksdb::DB& db, std::uint64_t free_bytes, std::atomic<bool>& cancelled) {
  erase_unheld_records(db, cancelled);
  // This shows which blobs are garbage, and deletes the files that hold nothing else.
  compact(db, 0, cancelled);
  if (const double share = share_worth_moving(db, free_bytes / 2); share > 0) {
    compact(db, share, cancelled);
  }
}

}  // namespace ackmq::storage
