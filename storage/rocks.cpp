#include "storage/rocks.h"

#include <rocksdb/cache.h>
#include <rocksdb/env.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/listener.h>
#include <rocksdb/table.h>

#include <array>
#include <cstdarg>
#include <cstdio>

#include "storage/keys.h"
#include "storage/rocks_journal.h"
#include "support/log.h"

namespace ackmq::storage {
namespace {

/// In place of RocksDB's own log files. Its failures also reach us as statuses.
class DebugLogger : public rocksdb::Logger {
 public:
  DebugLogger() : Logger{rocksdb::WARN_LEVEL} {}

  using Logger::Logv;
  void LogHeader(const char* /*format*/, va_list /*arguments*/) override {}
  void Logv(const char* format, va_list arguments) override {
    std::array<char, 512> line{};
    if (std::vsnprintf(line.data(), line.size(), format, arguments) > 0) {
      log::debug("rocksdb: {}", std::string_view{line.data()});
    }
  }
};

/// After a failed sync the kernel may have dropped the pages, so a later success proves nothing.
class NoResume : public rocksdb::EventListener {
 public:
  void OnErrorRecoveryBegin(rocksdb::BackgroundErrorReason /*reason*/, rocksdb::Status /*error*/,
                            bool* auto_recovery) override {
    *auto_recovery = false;
  }
};

rocksdb::Options options() {
  rocksdb::Options options;
  options.info_log = std::make_shared<DebugLogger>();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;

  // This mode cuts a log at its first bad record, so check_logs must have passed.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kPointInTimeRecovery;
  options.avoid_flush_during_recovery = false;  // remove_logs relies on this.
  options.track_and_verify_wals_in_manifest = true;
  options.listeners.push_back(std::make_shared<NoResume>());
  options.max_bgerror_resume_count = 0;

  // These bound both memory and the log that a start must replay.
  options.write_buffer_size = 16_MiB;
  options.max_write_buffer_number = 3;
  options.max_manifest_file_size = 4_MiB;
  options.max_open_files = RocksJournal::kFileDescriptors / 2;
  options.table_cache_numshardbits = 2;

  // Messages are written once and soon deleted. In blob files, compaction does not copy them.
  options.enable_blob_files = true;
  options.min_blob_size = 4_KiB;
  options.compression = rocksdb::kNoCompression;
  options.level_compaction_dynamic_level_bytes = true;
  options.allow_fallocate = false;
  options.allow_concurrent_memtable_write = false;
  options.max_background_jobs = 3;
  // Or a sync of the log may have to wait for all of a flush's data.
  options.bytes_per_sync = 1_MiB;

  rocksdb::BlockBasedTableOptions table;
  table.block_size = 16_KiB;
  // For deduplication keys, which are looked up one by one.
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  table.block_cache = rocksdb::NewLRUCache(4_MiB, 0);
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

}  // namespace

void check(const rocksdb::Status& status) {
  if (!status.ok()) throw StoreError{status.ToString()};
}

std::unique_ptr<rocksdb::DB> open_database(const std::filesystem::path& path, bool create) {
  rocksdb::Options chosen = options();
  chosen.create_if_missing = create;
  rocksdb::DB* opened = nullptr;
  const rocksdb::Status status = rocksdb::DB::Open(chosen, path, &opened);
  if (!status.ok()) {
    throw StoreError{text("cannot open the store {}: {}", path.string(), status.ToString())};
  }
  return std::unique_ptr<rocksdb::DB>{opened};
}

bool get(rocksdb::DB& db, Bytes key, rocksdb::PinnableSlice& value) {
  const rocksdb::Status status = db.Get({}, db.DefaultColumnFamily(), key, &value);
  if (!status.IsNotFound()) check(status);
  return status.ok();
}

void write_synced(rocksdb::DB& db, rocksdb::WriteBatch& batch) {
  rocksdb::WriteOptions options;
  options.sync = true;
  check(db.Write(options, &batch));
}

Cursor::Cursor(rocksdb::DB& db, const std::string& first, std::string end,
               const rocksdb::Snapshot* snapshot)
    : end_{std::move(end)} {
  rocksdb::ReadOptions options;
  options.iterate_upper_bound = &bound_;
  options.snapshot = snapshot;
  iterator_.reset(db.NewIterator(options));
  iterator_->Seek(first);
}

Cursor::Cursor(rocksdb::DB& db, char kind) : Cursor{db, keys::make(kind), keys::after(kind)} {}

bool Cursor::valid() const {
  if (iterator_->Valid()) return true;
  check(iterator_->status());
  return false;
}

}  // namespace ackmq::storage
