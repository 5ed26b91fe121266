#include "storage/block_reader.h"

#include <rocksdb/snapshot.h>

#include <algorithm>

#include "storage/keys.h"
#include "storage/part_format.h"
#include "storage/rocks.h"

namespace ackmq::storage {
namespace {

Bytes take(Bytes& from, std::size_t count) {
  if (count > from.size()) throw StoreError{"a stored block of messages is cut short"};
  return std::exchange(from, from.substr(count)).substr(0, count);
}

class BlockReader {
 public:
  BlockReader(rocksdb::DB& db, const BlockRead& request)
      : db_{&db},
        request_{request},
        snapshot_{&db},
        durable_{open(Space::kDurable)},
        transient_{open(Space::kTransient)} {}

  BlocksFound read() {
    BlocksFound found{.lane = request_.lane, .first = request_.first, .end = next_block()};
    while (found.end < request_.end && (found.blocks.empty() || bytes_ < request_.enough_bytes)) {
      StoredBlock& block = found.blocks.emplace_back();
      block.first = found.end;
      read_parts(durable_, Space::kDurable, block);
      read_parts(transient_, Space::kTransient, block);
      found.end = next_block();
    }
    return found;
  }

 private:
  Cursor open(Space space) {
    return {*db_, keys::part(space, {.lane = request_.lane, .first = request_.first}),
            keys::part(space, {.lane = request_.lane, .first = request_.end}),
            snapshot_.snapshot()};
  }

  [[nodiscard]] Sequence block_at(const Cursor& cursor) const {
    return cursor.valid() ? keys::first_of(cursor.key()) : request_.end;
  }

  [[nodiscard]] Sequence next_block() const {
    return std::min(block_at(durable_), block_at(transient_));
  }

  void read_parts(Cursor& cursor, Space space, StoredBlock& block) {
    PartRange& parts = block.parts.at(std::to_underlying(space));
    for (; block_at(cursor) == block.first; cursor.next()) {
      const PartNumber number = keys::part_of(cursor.key());
      if (number == keys::kStatePart) {
        block.state = cursor.value();
        continue;
      }
      if (parts.empty()) parts.first = number;
      parts.end = static_cast<PartNumber>(number + 1);
      read_records(cursor.value(), block);
    }
  }

  void read_records(Bytes part, StoredBlock& block) {
    while (!part.empty()) {
      const auto index = load_big_endian<std::uint16_t>(take(part, 2).data());
      const auto size = load_big_endian<std::uint32_t>(take(part, 4).data());
      const Bytes bytes = take(part, size & ~kSharedBit);
      block.records.emplace_back(
          index, (size & kSharedBit) != 0 ? read_shared(bytes) : SharedBytes{bytes});
      bytes_ += block.records.back().bytes.size();
    }
  }

  SharedBytes read_shared(Bytes key) {
    rocksdb::ReadOptions options;
    options.snapshot = snapshot_.snapshot();
    rocksdb::PinnableSlice value;
    check(db_->Get(options, db_->DefaultColumnFamily(), key, &value));
    return SharedBytes{value.ToStringView()};
  }

  rocksdb::DB* db_;
  BlockRead request_;
  rocksdb::ManagedSnapshot snapshot_;  // Or a shared record could be reclaimed under its part.
  Cursor durable_;
  Cursor transient_;
  std::size_t bytes_ = 0;
};

}  // namespace

BlocksFound read_blocks(rocksdb::DB& db, const BlockRead& request) {
  return BlockReader{db, request}.read();
}

}  // namespace ackmq::storage
