#pragma once

#include <filesystem>

namespace ackmq::storage {

/// Throws StoreError if RocksDB's write-ahead logs in `store` are damaged. It changes nothing.
///
/// RocksDB would cut a log at its first bad record and report success. That is right only for the
/// torn tail that a power cut leaves. Each batch is synced before the next is written, so a bad
/// record with a later batch intact behind it was once whole, and maybe confirmed.
void check_logs(const std::filesystem::path& store);

}  // namespace ackmq::storage
