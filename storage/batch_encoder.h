#pragma once

#include <rocksdb/write_batch.h>

#include "storage/batch.h"

namespace ackmq::storage {

/// Appends the keys and values that make up `batch`, which will commit at `position`.
void encode_batch(const Batch& batch, Position position, rocksdb::WriteBatch& out);

}  // namespace ackmq::storage
