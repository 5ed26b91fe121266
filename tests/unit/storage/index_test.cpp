// Alarms and index entries.

#include <array>
#include <catch2/catch.hpp>
#include <string>
#include <vector>

#include "store.h"

namespace ackmq::storage {
namespace {

using namespace std::string_literals;
using enum Space;
using Strings = std::vector<std::string>;
using Alarms = std::map<BlockId, std::int64_t>;

constexpr LaneId kLane{ObjectId{7}, 255};
constexpr IndexId kIndex{kLane, kDurable};
constexpr auto kNeighbours = std::to_array<IndexId>({{{ObjectId{7}, 254}, kDurable},
                                                     {{ObjectId{7}, 256}, kDurable},
                                                     {{ObjectId{8}, 255}, kDurable},
                                                     {kLane, kTransient}});

PutEntry put(std::string key, Bytes value, IndexId index = kIndex) {
  return {index, {std::move(key), SharedBytes{value}}};
}

/// Such as "key=value".
Strings pairs(const EntriesFound& found) {
  Strings all;
  for (const Entry& each : found.entries) {
    all.push_back(each.key + "=" + std::string{each.value.view()});
  }
  return all;
}

Strings all_in(Store& store, IndexId index = kIndex) {
  return pairs(store.read_entries({.index = index, .enough_bytes = SIZE_MAX}));
}

TEST_CASE("a start finds each block's latest alarm, and none that was erased") {
  Store store;
  store.open();
  const BlockId moved{kLane, 0};
  const BlockId erased{kLane, 100};
  const BlockId distant{{ObjectId{8}, 0}, UINT64_MAX};
  store.commit(
      {.changes = {PutAlarm{moved, 5}, PutAlarm{erased, 6}, PutAlarm{distant, INT64_MAX}}});
  store.commit({.changes = {PutAlarm{moved, -9}, EraseAlarm{erased}}});
  CHECK(store.open().alarms == Alarms{{moved, -9}, {distant, INT64_MAX}});
}

TEST_CASE("entries are scanned in the order of their keys' bytes, with their latest values") {
  Store store;
  store.open();
  store.commit({.changes = {put("\xff", "high"), put("ab", "old"), put("a", ""), put("\0"s, "0")}});
  store.commit(put("ab", "new"));
  CHECK(all_in(store) == Strings{"\0=0"s, "a=", "ab=new", "\xff=high"});
  CHECK(pairs(store.read_entries({.index = kIndex, .first = "aa", .enough_bytes = SIZE_MAX})) ==
        Strings{"ab=new", "\xff=high"});
}

TEST_CASE("erasing an entry leaves those whose keys begin with its own") {
  Store store;
  store.open();
  store.commit({.changes = {put("a", "1"), put("ab", "2")}});
  store.commit({.changes = {EraseEntry{kIndex, "a"}, EraseEntry{kIndex, "never there"}}});
  CHECK(all_in(store) == Strings{"ab=2"});
}

TEST_CASE("erasing an index spares its neighbours, and what the same batch then puts") {
  Store store;
  store.open();
  Batch batch{.changes = {put("", "lowest"), put("\xff\xff", "highest")}};
  for (const IndexId index : kNeighbours) batch.changes.emplace_back(put("", "kept", index));
  store.commit(batch);
  CHECK(all_in(store) == Strings{"=lowest", "\xff\xff=highest"});
  store.commit({.changes = {put("before", "1"), EraseIndex{kIndex}, put("after", "2")}});
  CHECK(all_in(store) == Strings{"after=2"});
  for (const IndexId index : kNeighbours) CHECK(all_in(store, index) == Strings{"=kept"});
}

TEST_CASE("a scan by pages finds every entry once, however small the pages") {
  Store store;
  store.open();
  Batch batch{.changes = {put("", "another's", kNeighbours[1])}};
  for (int key = 100; key < 150; ++key) {
    batch.changes.emplace_back(put(std::to_string(key), std::string(100, 'x')));
  }
  store.commit(batch);
  const std::size_t page_bytes = GENERATE(0U, 1000U);
  Strings scanned;
  for (std::optional<std::string> next = ""; next;) {
    const EntriesFound page =
        store.read_entries({.index = kIndex, .first = *next, .enough_bytes = page_bytes});
    REQUIRE_FALSE(page.entries.empty());
    CHECK(page.entries.size() <= page_bytes / 100 + 1);
    scanned.append_range(pairs(page));
    next = page.next;
  }
  CHECK(scanned.size() == 50);
  CHECK(scanned == all_in(store));
}

TEST_CASE("a look-up finds only the keys that are there, and returns its question") {
  Store store;
  store.open();
  store.commit({.changes = {put("a", "1"), put("b", "2"), put("cc", "3"),
                            put("d", "another's", kNeighbours[0])}});
  const Strings keys{"a", "c", "cc", "d"};
  const EntriesFound found = store.read_entries({.index = kIndex, .keys = keys});
  CHECK(pairs(found) == Strings{"a=1", "cc=3"});
  CHECK(found.request.keys == keys);
  CHECK_FALSE(found.next);
}

TEST_CASE("a start drops transient entries, and keeps durable ones of any size") {
  Store store;
  store.open();
  constexpr IndexId kScratch{kLane, kTransient};
  const std::string large(1_MiB, 'x');
  store.commit({.changes = {put("a", large), put("a", "scratch", kScratch)},
                .clean_stop = GENERATE(false, true)});
  store.open();
  CHECK(all_in(store, kScratch).empty());
  const bool is_whole = all_in(store) == Strings{"a=" + large};
  CHECK(is_whole);
}

}  // namespace
}  // namespace ackmq::storage
