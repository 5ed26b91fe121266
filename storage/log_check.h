#pragma once

#include <filesystem>
#include <set>

namespace ackmq::storage {

using TornLogs = std::set<std::filesystem::path>;

/// Throws StoreError if RocksDB's write-ahead logs in `store` are damaged. It changes nothing.
///
/// RocksDB would cut a log at its first bad record and report success. That is right only for the
/// torn tail that a power cut leaves. Each batch is synced before the next is written, so a bad
/// record with a later batch intact behind it was once whole, and maybe confirmed.
[[nodiscard]] TornLogs check_logs(const std::filesystem::path& store);

/// Call after opening the store, which moves what the logs held into tables, and before any write.
/// RocksDB keeps a log that was torn in its first batch, and with later batches behind it the next
/// check would take it for damage.
void remove_logs(const TornLogs& logs);

}  // namespace ackmq::storage
