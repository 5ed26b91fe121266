#pragma once

#include <rocksdb/db.h>

#include "storage/journal.h"

namespace ackmq::storage {

/// Throws StoreError on damage.
[[nodiscard]] EntriesFound read_entries(rocksdb::DB& db, EntryRead request);

}  // namespace ackmq::storage
