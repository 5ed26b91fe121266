#pragma once

#include <rocksdb/db.h>

#include "storage/journal.h"

namespace ackmq::storage {

/// Throws StoreError on damage. It never skips anything.
[[nodiscard]] BlocksFound read_blocks(rocksdb::DB& db, const BlockRead& request);

}  // namespace ackmq::storage
