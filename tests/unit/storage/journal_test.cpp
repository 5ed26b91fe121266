#include <catch2/catch.hpp>
#include <string>
#include <vector>

#include "storage/data_directory.h"
#include "storage/part_format.h"
#include "store.h"

namespace ackmq::storage {
namespace {

using Catch::Contains;
using enum Space;
using Sequences = std::vector<Sequence>;
using Bodies = std::map<int, std::string>;

constexpr LaneId kLane{ObjectId{7}, 1};
constexpr LaneId kNextLane{ObjectId{7}, 2};
constexpr LaneId kNextQueue{ObjectId{8}, 1};
constexpr BlockId kBlock{kLane, 100};

Record record(std::uint16_t index, Bytes bytes) { return {index, SharedBytes{bytes}}; }

/// A block of one record.
PutPart block(LaneId lane, Sequence first, Space space = kDurable, Bytes bytes = "body") {
  return {{lane, first}, space, 0, {record(0, bytes)}};
}

BlockRead all_of(LaneId lane) { return {lane, 0, UINT64_MAX, SIZE_MAX}; }

Sequences firsts(const BlocksFound& found) {
  Sequences all;
  for (const StoredBlock& each : found.blocks) all.push_back(each.first);
  return all;
}

StoredBlock only_block(Store& store, LaneId lane = kLane) {
  const BlocksFound found = store.read(all_of(lane));
  REQUIRE(found.blocks.size() == 1);
  return found.blocks.front();
}

Bodies bodies(const StoredBlock& stored) {
  Bodies all;
  for (const Record& each : stored.records) all[each.index] += each.bytes.view();
  return all;
}

std::string parts(const StoredBlock& stored, Space space) {
  const PartRange range = stored.parts.at(std::to_underlying(space));
  return range.empty() ? "none" : text("[{}, {})", range.first, range.end);
}

bool is_whole(const StoredBlock& stored, Bytes body) {
  return stored.records.size() == 1 && stored.records.front().bytes.view() == body;
}

TEST_CASE("a new store is empty, and private to its owner") {
  Store store;
  const Recovered recovered = store.open();
  CHECK(recovered.position == Position{0});
  CHECK(recovered.definitions.empty());
  CHECK(recovered.lanes.empty());
  CHECK(fs::status(store.directory()).permissions() == fs::perms::owner_all);
}

TEST_CASE("batches are numbered from 1, and commit in the order given") {
  Store store;
  store.open();
  std::vector<Position> submitted;
  for (std::uint64_t number = 1; number <= 50; ++number) {
    submitted.push_back(store.journal().submit({{PutLane{kLane, text("{}", number)}}}));
    REQUIRE(submitted.back() == Position{number});
  }
  store.wait_until([&] { return store.committed.size() == submitted.size(); });
  CHECK(store.committed == submitted);
  CHECK(store.open().lanes.at(kLane) == "50");
}

TEST_CASE("closing waits for the batches already submitted, and the numbering goes on") {
  Store store;
  store.open();
  for (int count = 0; count < 20; ++count) store.journal().submit({});
  CHECK(store.open().position == Position{20});
  CHECK(store.commit(Batch{}) == Position{21});
}

TEST_CASE("a start recovers the latest definitions, lanes and id, however the last run ended") {
  const bool clean_stop = GENERATE(false, true);
  Store store;
  store.open();
  store.commit({{PutDefinition{ObjectId{1}, "old"}, PutDefinition{ObjectId{2}, "erased"},
                 PutDefinition{ObjectId{300}, "kept"}, PutLane{kLane, "old"},
                 PutLane{kNextLane, "erased"}, PutLane{kNextQueue, "kept"}, block(kLane, 0)}});
  store.commit({.changes = {PutDefinition{ObjectId{1}, "new"}, EraseDefinition{ObjectId{2}},
                            PutLane{kLane, "new"}, EraseLane{kNextLane}},
                .last_id = ObjectId{301},
                .clean_stop = clean_stop});
  const Recovered recovered = store.open();
  CHECK(recovered.definitions ==
        std::map<ObjectId, std::string>{{ObjectId{1}, "new"}, {ObjectId{300}, "kept"}});
  CHECK(recovered.lanes == std::map<LaneId, std::string>{{kLane, "new"}, {kNextQueue, "kept"}});
  CHECK(recovered.last_id == ObjectId{301});
  CHECK(recovered.clean_stop == clean_stop);
  CHECK(bodies(only_block(store)) == Bodies{{0, "body"}});
}

TEST_CASE("a stop counts as clean only until another batch follows") {
  Store store;
  store.open();
  store.commit({.changes = {block(kLane, 0, kTransient)}, .clean_stop = true});
  CHECK(store.open().clean_stop);
  CHECK(store.open().clean_stop);
  store.commit(Batch{});
  CHECK_FALSE(store.open().clean_stop);
}

TEST_CASE("the changes in a batch apply in order") {
  Store store;
  store.open();
  store.commit({{block(kLane, 1), EraseBlocks{kLane, 0, 10}, block(kLane, 2)}});
  CHECK(firsts(store.read(all_of(kLane))) == Sequences{2});
}

TEST_CASE("a block is read as one, from its parts in both spaces and its latest state") {
  Store store;
  store.open();
  store.commit({{PutPart{kBlock, kDurable, 0, {record(0, "a"), record(2, "")}},
                 PutPart{kBlock, kTransient, 3, {record(1, "b")}}, PutBlockState{kBlock, "old"}}});
  store.commit(
      {{PutPart{kBlock, kDurable, 1, {record(65535, "c")}}, PutBlockState{kBlock, "new"}}});
  const StoredBlock stored = only_block(store);
  CHECK(stored.first == kBlock.first);
  CHECK(bodies(stored) == Bodies{{0, "a"}, {1, "b"}, {2, ""}, {65535, "c"}});
  CHECK(parts(stored, kDurable) == "[0, 2)");
  CHECK(parts(stored, kTransient) == "[3, 4)");
  CHECK(stored.state == "new");
}

TEST_CASE("erasing some parts of a block, or its state, leaves the rest") {
  Store store;
  store.open();
  store.commit(
      {{PutPart{kBlock, kDurable, 0, {record(0, "a")}},
        PutPart{kBlock, kDurable, 1, {record(1, "b")}},
        PutPart{kBlock, kDurable, 2, {record(2, "c")}},
        PutPart{kBlock, kTransient, 0, {record(3, "d")}}, PutBlockState{kBlock, "state"}}});

  store.commit(EraseParts{kBlock, kDurable, {0, 2}});
  CHECK(bodies(only_block(store)) == Bodies{{2, "c"}, {3, "d"}});
  CHECK(parts(only_block(store), kDurable) == "[2, 3)");
  CHECK(only_block(store).state == "state");

  store.commit(EraseBlockState{kBlock});
  CHECK(bodies(only_block(store)) == Bodies{{2, "c"}, {3, "d"}});
  CHECK(only_block(store).state.empty());

  store.commit({{EraseParts{kBlock, kDurable, {2, 3}}, EraseParts{kBlock, kTransient, {0, 1}}}});
  CHECK(store.read(all_of(kLane)).blocks.empty());
}

TEST_CASE("erasing a range takes its blocks from both spaces, with their state, and no others") {
  Store store;
  store.open();
  Batch batch{{block(kNextLane, 20), block(kNextQueue, 20)}};
  for (const Sequence first : Sequences{9, 10, 29, 30}) {
    batch.changes.append_range(std::vector<Change>{
        block(kLane, first), block(kLane, first, kTransient), PutBlockState{{kLane, first}, "s"}});
  }
  store.commit(batch);
  store.commit(EraseBlocks{kLane, 10, 30});
  CHECK(firsts(store.read(all_of(kLane))) == Sequences{9, 30});
  store.commit(EraseBlocks{kLane, 0, UINT64_MAX});
  store.open();
  CHECK(store.read(all_of(kLane)).blocks.empty());
  CHECK(firsts(store.read(all_of(kNextLane))) == Sequences{20});
  CHECK(firsts(store.read(all_of(kNextQueue))) == Sequences{20});
}

TEST_CASE("a start empties the transient space, and only that") {
  Store store;
  store.open();
  store.commit({.changes = {PutPart{kBlock, kDurable, 0, {record(0, "durable")}},
                            PutPart{kBlock, kTransient, 0, {record(1, "transient")}},
                            block(kNextQueue, 0, kTransient)},
                .clean_stop = GENERATE(false, true)});
  store.open();
  CHECK(bodies(only_block(store)) == Bodies{{0, "durable"}});
  CHECK(parts(only_block(store), kTransient) == "none");
  CHECK(store.read(all_of(kNextQueue)).blocks.empty());
}

TEST_CASE("a read gives the blocks that start in its range, in order across both spaces") {
  Store store;
  store.open();
  store.commit({{block(kLane, 70'000), block(kLane, 256, kTransient), block(kLane, 255),
                 block(kLane, 5, kTransient), block(kNextLane, 6), block(kNextQueue, 7)}});
  CHECK(firsts(store.read(all_of(kLane))) == Sequences{5, 255, 256, 70'000});
  CHECK(firsts(store.read({kLane, 255, 256, SIZE_MAX})) == Sequences{255});

  const BlocksFound found = store.read({kLane, 6, 1000, SIZE_MAX});
  CHECK(firsts(found) == Sequences{255, 256});
  CHECK(found.lane == kLane);
  CHECK(found.first == 6);
  CHECK(found.end == 1000);

  const BlocksFound gap = store.read({kLane, 6, 255, SIZE_MAX});
  CHECK(gap.blocks.empty());
  CHECK(gap.end == 255);
}

TEST_CASE("a read stops after the block that makes enough bytes, and says where to go on") {
  Store store;
  store.open();
  const std::string body(100, 'x');
  store.commit({{block(kLane, 10, kDurable, body), block(kLane, 20, kTransient, body),
                 block(kLane, 30, kDurable, body)}});
  CHECK(firsts(store.read({kLane, 0, 99, 0})) == Sequences{10});
  CHECK(firsts(store.read({kLane, 0, 99, 100})) == Sequences{10});
  const BlocksFound found = store.read({kLane, 0, 99, 101});
  CHECK(firsts(found) == Sequences{10, 20});
  CHECK(firsts(store.read({kLane, found.end, 99, 101})) == Sequences{30});
}

TEST_CASE("records around the size for sharing come back whole, however many parts hold them") {
  Store store;
  store.open();
  const std::size_t size = GENERATE(kShareFromBytes - 1, kShareFromBytes);
  const std::string first(size, 'a');
  const std::string second(size, 'b');
  const std::string alone(size, 'c');
  // Twice, so that a later batch's shared records could displace an earlier one's.
  for (const auto& [lane, body] : {std::pair{kLane, first}, std::pair{kNextLane, second}}) {
    const Record shared = record(0, body);
    store.commit({{PutPart{{lane, 0}, kDurable, 0, {shared, record(1, "small")}},
                   PutPart{{lane, 0}, kDurable, 1, {{2, shared.bytes}, record(3, alone)}}}});
  }
  store.open();
  CHECK(bodies(only_block(store)) == Bodies{{0, first}, {1, "small"}, {2, first}, {3, alone}});
  CHECK(bodies(only_block(store, kNextLane)).at(2) == second);
}

TEST_CASE("a large record in several parts is stored once, and freed after its last holder") {
  Store store;
  store.open();
  const std::string body(2_MiB, 's');
  const Record shared = record(0, body);
  store.commit({{PutPart{{kLane, 0}, kDurable, 0, {shared}},
                 PutPart{{kNextLane, 0}, kTransient, 0, {shared}},
                 PutPart{{kNextQueue, 0}, kDurable, 0, {shared}}}});
  CHECK(store.disk_bytes() < 3_MiB);
  CHECK(is_whole(only_block(store, kNextLane), body));

  // The ballast's going shows that a pass has run since the other holders went.
  store.commit(block(kLane, 1, kDurable, std::string(8_MiB, 'b')));
  store.commit(
      {.changes = {EraseBlocks{kLane, 0, 2}, EraseBlocks{kNextLane, 0, 1}}, .freed_bytes = 12_MiB});
  store.wait_until([&] { return store.disk_bytes() < 3_MiB; });
  CHECK(is_whole(only_block(store, kNextQueue), body));

  store.commit({.changes = {EraseParts{{kNextQueue, 0}, kDurable, {0, 1}}}, .freed_bytes = 2_MiB});
  store.wait_until([&] { return store.disk_bytes() < 1_MiB; });
}

TEST_CASE("space comes back while nothing is written, though a few blocks survive") {
  Store store;
  store.open();
  const std::string body(128_KiB, 'x');
  Batch fill;
  Batch drain{.freed_bytes = 62 * body.size()};
  for (Sequence first = 0; first < 64; ++first) {
    fill.changes.emplace_back(block(kLane, first, kDurable, body));
    if (first % 32 != 0) drain.changes.emplace_back(EraseParts{{kLane, first}, kDurable, {0, 1}});
  }
  store.commit(fill);
  store.open();  // Moves the blocks from the log into one file, which the survivors then pin.
  REQUIRE(store.disk_bytes() >= 8_MiB);
  store.commit(drain);
  store.wait_until([&] { return store.disk_bytes() < 1_MiB; });
  const BlocksFound found = store.read(all_of(kLane));
  CHECK(firsts(found) == Sequences{0, 32});
  for (const StoredBlock& survivor : found.blocks) CHECK(is_whole(survivor, body));
}

TEST_CASE("the space of transient blocks comes back after a start") {
  Store store;
  store.open();
  store.commit(block(kLane, 0, kTransient, std::string(4_MiB, 'x')));
  REQUIRE(store.disk_bytes() >= 4_MiB);
  store.open();
  store.wait_until([&] { return store.disk_bytes() < 1_MiB; });
}

TEST_CASE("free space under the limit is reported, and batches still commit") {
  const bool low = GENERATE(false, true);
  Store store;
  store.open(low ? UINT64_MAX : 1);
  store.commit(Batch{});
  CHECK(store.low_space == low);
}

TEST_CASE("a directory that another journal holds is refused untouched, until it is released") {
  Store store;
  store.open();
  const Files before = store.files();
  CHECK_THROWS_WITH(RocksJournal({.data_dir = store.directory()}), Contains("is locked"));
  CHECK(store.holds_exactly(before));
  store.close();
  CHECK_NOTHROW(RocksJournal({.data_dir = store.directory()}));
}

TEST_CASE("a newer or unreadable format is refused untouched") {
  const auto [format, reason] = GENERATE(
      table<std::string, std::string>({{text("{}\n", kFormatVersion + 1), "start a newer ackmq"},
                                       {"", "cannot read a format version"},
                                       {"0\n", "cannot read a format version"},
                                       {"one\n", "cannot read a format version"}}));
  Store store;
  store.open();
  store.commit(block(kLane, 0));
  store.close();
  write_file(store.directory() / "format", format);
  const Files before = store.files();
  CHECK_THAT(store.refusal(), Contains(reason));
  CHECK(store.holds_exactly(before));
}

TEST_CASE("a store that has gone missing is refused at every start, and not made anew") {
  Store store;
  store.open();
  store.close();
  fs::remove_all(store.directory() / "store");
  CHECK_THAT(store.refusal(), Contains("cannot open the store"));
  CHECK_THAT(store.refusal(), Contains("cannot open the store"));
}

TEST_CASE("a data directory that cannot be created is refused by name") {
  Store store;
  write_file(store.directory(), "a file is in the way");
  CHECK_THAT(store.refusal(),
             Contains("cannot create the data directory " + store.directory().string()));
}

}  // namespace
}  // namespace ackmq::storage
