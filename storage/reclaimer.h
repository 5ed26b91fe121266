#pragma once

#include <rocksdb/db.h>

#include <atomic>
#include <cstdint>

/// Gives disk space back. RocksDB frees nothing while nothing is written, and never copies the
/// last live values out of a blob file unless told to.
namespace ackmq::storage {

/// Whether enough is dead to pay for a pass, whose cost grows with what is still alive.
[[nodiscard]] bool worth_reclaiming(rocksdb::DB& db, std::uint64_t dead_bytes, bool busy);

/// One pass, which needs no more than `free_bytes` while it works. It ends early, and harmlessly,
/// once `cancelled` is set.
void reclaim(rocksdb::DB& db, std::uint64_t free_bytes, std::atomic<bool>& cancelled);

}  // namespace ackmq::storage
