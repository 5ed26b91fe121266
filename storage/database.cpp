#include "storage/database.h"

#include "storage/batch_encoder.h"
#include "storage/block_reader.h"
#include "storage/entry_reader.h"
#include "storage/keys.h"
#include "storage/log_check.h"
#include "storage/reclaimer.h"
#include "storage/rocks.h"

namespace ackmq::storage {
namespace {

constexpr std::size_t kMetaBytes = 25;

}  // namespace

Database::Database(const std::filesystem::path& data_dir) : directory_{data_dir} {
  const TornLogs torn_logs = check_logs(directory_.store());
  db_ = open_database(directory_.store(), directory_.is_new());
  remove_logs(torn_logs);
  if (directory_.is_new()) directory_.mark_created();
  read_meta();
  drop_transient_space();
}

void Database::read_meta() {
  const Cursor meta{*db_, keys::kMeta};
  if (!meta.valid()) return;
  const Bytes value = meta.value();
  if (value.size() != kMetaBytes) throw StoreError{"the store's summary record is damaged"};
  meta_ = {.position = Position{load_big_endian<std::uint64_t>(value.data())},
           .last_id = ObjectId{load_big_endian<std::uint64_t>(&value[8])},
           .clean_stop = value[24] != 0};
  dead_bytes_ = load_big_endian<std::uint64_t>(&value[16]);
}

void Database::drop_transient_space() {
  for (const char kind : {keys::kTransient, keys::kTransientEntry}) {
    if (Cursor{*db_, kind}.valid())
      check(pending_.DeleteRange(keys::make(kind), keys::after(kind)));
  }
  if (pending_.Count() == 0) return;
  // How much that frees is unknown, so claim enough to start a pass.
  dead_bytes_ += space().capacity;
  commit();
}

Recovered Database::recover() {
  Recovered recovered{
      .position = meta_.position, .last_id = meta_.last_id, .clean_stop = meta_.clean_stop};
  for (Cursor cursor{*db_, keys::kDefinition}; cursor.valid(); cursor.next()) {
    recovered.definitions.emplace(keys::object_of(cursor.key()), cursor.value());
  }
  for (Cursor cursor{*db_, keys::kLane}; cursor.valid(); cursor.next()) {
    recovered.lanes.emplace(keys::lane_of(cursor.key()), cursor.value());
  }
  for (Cursor cursor{*db_, keys::kAlarm}; cursor.valid(); cursor.next()) {
    const BlockId block{.lane = keys::lane_of(cursor.key()), .first = keys::first_of(cursor.key())};
    recovered.alarms.emplace(block, load_big_endian<std::int64_t>(cursor.value().data()));
  }
  return recovered;
}

std::size_t Database::write(const Batch& batch, Position position) {
  encode_batch(batch, position, pending_);
  const std::size_t bytes = pending_.GetDataSize();
  meta_ = {.position = position, .last_id = batch.last_id, .clean_stop = batch.clean_stop};
  commit();
  // Only now, or a pass could take the count before it can see the erasures.
  dead_bytes_ += batch.freed_bytes;
  if (batch.clean_stop) {
    write_trailer();
    check(db_->Flush({}));  // Leaves no log for the next start to replay.
  }
  return bytes;
}

void Database::write_trailer() { commit(); }

void Database::commit() {
  std::string meta;
  append_big_endian(meta, std::to_underlying(meta_.position));
  append_big_endian(meta, std::to_underlying(meta_.last_id));
  append_big_endian(meta, dead_bytes_.load());
  meta += static_cast<char>(meta_.clean_stop);
  check(pending_.Put(keys::make(keys::kMeta), meta));
  write_synced(*db_, pending_);
  // The buffer is reused, unless one large batch has bloated it.
  if (pending_.GetDataSize() > 8_MiB) pending_ = rocksdb::WriteBatch{};
  pending_.Clear();
}

BlocksFound Database::read(const BlockRead& request) { return read_blocks(*db_, request); }

EntriesFound Database::read(EntryRead request) { return read_entries(*db_, std::move(request)); }

std::filesystem::space_info Database::space() const {
  return std::filesystem::space(directory_.path());
}

void Database::reclaim(bool busy, std::atomic<bool>& cancelled) {
  const std::uint64_t dead_bytes = dead_bytes_;
  if (!worth_reclaiming(*db_, dead_bytes, busy)) return;
  storage::reclaim(*db_, space().available, cancelled);
  if (!cancelled) dead_bytes_ -= dead_bytes;
}

}  // namespace ackmq::storage
