#include "storage/entry_reader.h"

#include "storage/keys.h"
#include "storage/rocks.h"

namespace ackmq::storage {
namespace {

void look_up(rocksdb::DB& db, EntriesFound& found) {
  for (const std::string& key : found.request.keys) {
    rocksdb::PinnableSlice value;
    if (get(db, keys::entry(found.request.index, key), value)) {
      found.entries.emplace_back(key, SharedBytes{value.ToStringView()});
    }
  }
}

void scan(rocksdb::DB& db, EntriesFound& found) {
  const EntryRead& request = found.request;
  const std::size_t prefix_bytes = keys::entry(request.index).size();
  std::size_t bytes = 0;
  for (Cursor cursor{db, keys::entry(request.index, request.first), keys::after(request.index)};
       cursor.valid(); cursor.next()) {
    std::string key{cursor.key().substr(prefix_bytes)};
    if (bytes > request.enough_bytes) {
      found.next = std::move(key);
      return;
    }
    bytes += cursor.key().size() + cursor.value().size();
    found.entries.emplace_back(std::move(key), SharedBytes{cursor.value()});
  }
}

}  // namespace

EntriesFound read_entries(rocksdb::DB& db, EntryRead request) {
  EntriesFound found{.request = std::move(request)};
  if (found.request.keys.empty()) {
    scan(db, found);
  } else {
    look_up(db, found);
  }
  return found;
}

}  // namespace ackmq::storage
