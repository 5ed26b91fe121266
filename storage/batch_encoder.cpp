#include "storage/batch_encoder.h"

#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <vector>

#include "storage/keys.h"
#include "storage/part_format.h"
#include "storage/rocks.h"

namespace ackmq::storage {
namespace {

/// A large record, and the keys of the parts that hold it. It has no reference count to keep
/// true: the reclaimer deletes it once none of those parts is left.
struct LargeRecord {
  Bytes bytes;
  std::string holders;
  std::string key;  ///< Set if it has several holders, and so is stored apart.
};

class BatchEncoder {
 public:
  explicit BatchEncoder(rocksdb::WriteBatch& out) : out_{&out} {}

  void share_large_records(const Batch& batch, Position position) {
    for (const Change& change : batch.changes) {
      if (const auto* part = std::get_if<PutPart>(&change)) note_large_records(*part);
    }
    std::uint32_t ordinal = 0;
    for (auto& [address, record] : large_) {
      if (record.holders.size() == keys::kPartKeyBytes) continue;
      record.key = keys::make(keys::kShared, std::to_underlying(position), ordinal);
      check(out_->Put(record.key, record.bytes));
      check(out_->Put(keys::make(keys::kHolders, std::to_underlying(position), ordinal++),
                      record.holders));
    }
  }

  void operator()(const PutDefinition& put) {
    check(out_->Put(keys::definition(put.id), put.bytes));
  }
  void operator()(const EraseDefinition& erase) { check(out_->Delete(keys::definition(erase.id))); }
  void operator()(const PutLane& put) { check(out_->Put(keys::lane(put.lane), put.bytes)); }
  void operator()(const EraseLane& erase) { check(out_->Delete(keys::lane(erase.lane))); }
  void operator()(const PutBlockState& put) { check(out_->Put(keys::state(put.block), put.bytes)); }
  void operator()(const EraseBlockState& erase) { check(out_->Delete(keys::state(erase.block))); }

  void operator()(const EraseAlarm& erase) { check(out_->Delete(keys::alarm(erase.block))); }
  void operator()(const PutAlarm& put) {
    std::string due;
    append_big_endian(due, put.due);
    check(out_->Put(keys::alarm(put.block), due));
  }
  void operator()(const PutEntry& put) {
    check(out_->Put(keys::entry(put.index, put.entry.key), put.entry.value.view()));
  }
  void operator()(const EraseEntry& erase) {
    check(out_->Delete(keys::entry(erase.index, erase.key)));
  }
  void operator()(const EraseIndex& erase) {
    check(out_->DeleteRange(keys::entry(erase.index), keys::after(erase.index)));
  }

  void operator()(const EraseParts& erase) {
    for (PartNumber number = erase.parts.first; number != erase.parts.end; ++number) {
      check(out_->Delete(keys::part(erase.space, erase.block, number)));
    }
  }

  void operator()(const EraseBlocks& erase) {
    for (const Space space : {Space::kDurable, Space::kTransient}) {
      check(out_->DeleteRange(keys::part(space, {.lane = erase.lane, .first = erase.first}),
                              keys::part(space, {.lane = erase.lane, .first = erase.end})));
    }
  }

  /// Gathers the records straight into the RocksDB batch, with no copy between.
  void operator()(const PutPart& put) {
    headers_.resize(put.records.size());
    slices_.clear();
    for (auto header = headers_.begin(); const Record& record : put.records) {
      const Bytes shared_key = shared_key_of(record);
      const Bytes bytes = shared_key.empty() ? record.bytes.view() : shared_key;
      store_big_endian(header->data(), record.index);
      store_big_endian(&(*header)[sizeof record.index], static_cast<std::uint32_t>(bytes.size()) |
                                                            (shared_key.empty() ? 0 : kSharedBit));
      slices_.emplace_back(header->data(), header->size());
      slices_.emplace_back(bytes);
      ++header;
    }
    const std::string key = keys::part(put.space, put.block, put.number);
    const rocksdb::Slice key_slice{key};
    check(out_->Put(rocksdb::SliceParts{&key_slice, 1},
                    rocksdb::SliceParts{slices_.data(), static_cast<int>(slices_.size())}));
  }

 private:
  void note_large_records(const PutPart& part) {
    for (const Record& record : part.records) {
      if (record.bytes.size() < kShareFromBytes) continue;
      LargeRecord& large = large_[record.bytes.view().data()];
      large.bytes = record.bytes.view();
      large.holders += keys::part(part.space, part.block, part.number);
    }
  }

  [[nodiscard]] Bytes shared_key_of(const Record& record) const {
    if (record.bytes.size() < kShareFromBytes) return {};
    return large_.at(record.bytes.view().data()).key;
  }

  rocksdb::WriteBatch* out_;
  boost::unordered_flat_map<const char*, LargeRecord> large_;
  std::vector<std::array<char, kRecordHeaderBytes>> headers_;
  std::vector<rocksdb::Slice> slices_;
};

}  // namespace

void encode_batch(const Batch& batch, Position position, rocksdb::WriteBatch& out) {
  BatchEncoder encoder{out};
  encoder.share_large_records(batch, position);
  for (const Change& change : batch.changes) std::visit(encoder, change);
}

}  // namespace ackmq::storage
