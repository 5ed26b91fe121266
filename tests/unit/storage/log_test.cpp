#include <catch2/catch.hpp>
#include <string>
#include <vector>

#include "store.h"

namespace ackmq::storage {
namespace {

constexpr std::size_t kPageBytes = 32_KiB;
constexpr std::size_t kHeaderBytes = 7;
constexpr std::size_t kSectorBytes = 512;

struct Extent {
  std::size_t first = 0;
  std::size_t end = 0;
};

/// Where each fragment of an intact log is, with its header.
std::vector<Extent> fragments_of(Bytes log) {
  std::vector<Extent> fragments;
  for (std::size_t at = 0; at < log.size(); at = fragments.back().end) {
    if (const std::size_t left = kPageBytes - at % kPageBytes; left < kHeaderBytes) at += left;
    const std::size_t size = std::byteswap(load_big_endian<std::uint16_t>(&log[at + 4]));
    fragments.push_back({at, at + kHeaderBytes + size});
  }
  return fragments;
}

std::string zeroed(std::string log, std::size_t first, std::size_t end) {
  return log.replace(first, end - first, end - first, '\0');
}

std::string changed(std::string log, std::size_t at, unsigned bits = 1) {
  log.at(at) = static_cast<char>(static_cast<unsigned char>(log.at(at)) ^ bits);
  return log;
}

/// A store as a crash left it, which can be started again and again with other logs.
class Crashed {
 public:
  /// Each batch holds one definition of the size given. The log is cut after the last of them.
  explicit Crashed(const std::vector<std::size_t>& sizes) {
    store.open();
    store.commit({.clean_stop = true});  // So that the log does not start at the first sequence.
    store.open();
    for (std::uint64_t id = 0; const std::size_t size : sizes) {
      store.commit(PutDefinition{ObjectId{++id}, std::string(size, 'x')});
    }
    store.close();
    files_ = store.files();
    for (const auto& [path, contents] : files_) {
      if (path.extension() == ".log" && !contents.empty()) path_ = path;
    }
    log = files_.at(path_);
    find_batches();
    REQUIRE(batches.size() == sizes.size());
    log.resize(batches.back().end);
  }

  /// Puts the store back as it was, but with these logs.
  void install(const std::vector<std::string>& logs) {
    store.restore(files_);
    for (std::size_t index = 0; const std::string& each : logs) write_file(path(index++), each);
  }

  fs::path path(std::size_t index = 0) const {
    return path_.parent_path() / text("{:06}.log", std::stoul(path_.stem()) + 100 * index);
  }

  /// How many of the batches a start finds.
  std::size_t recovered_from(const std::vector<std::string>& logs) {
    install(logs);
    return store.open().definitions.size();
  }

  void check_refused(const std::vector<std::string>& logs, std::size_t damaged = 0) {
    install(logs);
    const Files before = store.files();
    REQUIRE_THAT(store.refusal(), Catch::Contains(path(damaged).string() + " is damaged"));
    REQUIRE(store.holds_exactly(before));
  }

  Store store;
  std::string log;
  std::vector<Extent> batches;

 private:
  /// Leaves out the trailers that the journal adds whenever it has been idle.
  void find_batches() {
    constexpr char kFull = 1;
    constexpr char kFirst = 2;
    constexpr std::size_t kTrailerBytes = 48;
    for (const Extent fragment : fragments_of(log)) {
      const char type = log.at(fragment.first + 6);
      if (type == kFull || type == kFirst) batches.push_back(fragment);
      batches.back().end = fragment.end;
    }
    std::erase_if(batches, [](Extent batch) {
      return batch.end - batch.first <= kTrailerBytes + kHeaderBytes;
    });
  }

  Files files_;
  fs::path path_;
};

/// A first batch of this size ends `spare` bytes before its page does.
std::size_t size_that_leaves(std::size_t spare) {
  constexpr std::size_t kProbe = 20'000;
  const Crashed probe{{kProbe}};
  return kProbe + kPageBytes - probe.log.size() - spare;
}

TEST_CASE("a log that is cut anywhere in its last batch starts without that batch") {
  Crashed crashed{{8, 8}};
  for (std::size_t cut = crashed.batches[1].first; cut < crashed.log.size(); ++cut) {
    CAPTURE(cut);
    REQUIRE(crashed.recovered_from({crashed.log.substr(0, cut)}) == 1);
  }
  CHECK(crashed.recovered_from({crashed.log}) == 2);
}

TEST_CASE("a last batch of several pages may be cut, or end in zeros, around any of its edges") {
  Crashed crashed{{8, 80'000}};
  for (const Extent fragment : fragments_of(crashed.log)) {
    if (fragment.first < crashed.batches[1].first) continue;
    for (const std::size_t cut :
         {fragment.first, fragment.first + 5, fragment.first + kHeaderBytes, fragment.end - 30}) {
      CAPTURE(cut);
      CHECK(crashed.recovered_from({crashed.log.substr(0, cut)}) == 1);
      CHECK(crashed.recovered_from({zeroed(crashed.log, cut, crashed.log.size())}) == 1);
    }
  }
}

TEST_CASE("zeros after the last batch cost nothing") {
  Crashed crashed{{8, 8}};
  for (const std::size_t count : {1UZ, kHeaderBytes, 3 * kPageBytes}) {
    CHECK(crashed.recovered_from({crashed.log + std::string(count, '\0')}) == 2);
  }
}

TEST_CASE("a last batch whose later pages reached the disk before an earlier one is dropped") {
  Crashed crashed{{8, 80'000}};
  const std::size_t first = crashed.batches[1].first;
  for (const Extent hole :
       {Extent{first, kSectorBytes}, Extent{first, kPageBytes},
        Extent{kSectorBytes, 2 * kSectorBytes}, Extent{kPageBytes, 2 * kPageBytes}}) {
    CAPTURE(hole.first, hole.end);
    CHECK(crashed.recovered_from({zeroed(crashed.log, hole.first, hole.end)}) == 1);
  }
}

TEST_CASE("a store that started from a torn log starts again after the next crash") {
  const std::size_t whole = GENERATE(0UZ, 1UZ);
  CAPTURE(whole);
  Crashed crashed{{80'000, 80'000}};
  const std::size_t cut = crashed.batches[whole].first + GENERATE(3UZ, 40'000UZ);
  REQUIRE(crashed.recovered_from({crashed.log.substr(0, cut)}) == whole);
  crashed.store.commit(PutDefinition{ObjectId{99}, "later"});
  CHECK(crashed.store.open().definitions.size() == whole + 1);
}

TEST_CASE("a store whose only log is zeros starts, and starts again after the next crash") {
  Crashed crashed{{8}};
  REQUIRE(crashed.recovered_from({std::string(kSectorBytes, '\0')}) == 0);
  crashed.store.commit(PutDefinition{ObjectId{99}, "later"});
  CHECK(crashed.store.open().definitions.size() == 1);
}

TEST_CASE("a torn log that outlives the start that dropped its tail is not taken for damage") {
  Crashed crashed{{8, 8}};
  const std::string torn = crashed.log.substr(0, crashed.log.size() - 10);
  REQUIRE(crashed.recovered_from({torn}) == 1);
  crashed.store.commit(PutDefinition{ObjectId{99}, "later"});
  crashed.store.close();
  write_file(crashed.path(), torn);
  CHECK(crashed.store.open().definitions.size() == 2);
}

TEST_CASE("a changed byte anywhere before the last batch is refused, with nothing changed") {
  Crashed crashed{{8, 8, 8}};
  for (std::size_t at = 0; at < crashed.batches[2].first; ++at) {
    for (const unsigned bits : {0x01U, 0xFFU}) {
      CAPTURE(at, bits);
      crashed.check_refused({changed(crashed.log, at, bits)});
    }
  }
}

TEST_CASE("a changed byte in any fragment of a batch of several pages is refused") {
  Crashed crashed{{80'000, 80'000, GENERATE(8UZ, 80'000UZ)}};
  for (const Extent fragment : fragments_of(crashed.log)) {
    if (fragment.first >= crashed.batches[2].first) break;
    for (const std::size_t offset : {0UZ, 4UZ, 5UZ, 6UZ, 7UZ, fragment.end - fragment.first - 1}) {
      CAPTURE(fragment.first, offset);
      crashed.check_refused({changed(crashed.log, fragment.first + offset)});
    }
  }
}

TEST_CASE("zeros in place of a batch or a page are refused when a batch follows") {
  Crashed crashed{{8, 80'000, 8}};
  for (const Extent hole : {crashed.batches[0], crashed.batches[1], Extent{0, kPageBytes},
                            Extent{kPageBytes, 2 * kPageBytes}}) {
    CAPTURE(hole.first, hole.end);
    crashed.check_refused({zeroed(crashed.log, hole.first, hole.end)});
  }
}

TEST_CASE("damage is refused even when the batch behind it is torn after its first page") {
  Crashed crashed{{8, 80'000}};
  crashed.check_refused({changed(crashed.log, 30).substr(0, kPageBytes + 100)});
}

TEST_CASE("a batch that ends close to the end of a page is neither damage nor a cover for it") {
  // Too little room for a header, room for an empty fragment, and for part of a sequence number.
  const std::size_t spare = GENERATE(0UZ, 1UZ, 6UZ, 7UZ, 8UZ, 18UZ);
  CAPTURE(spare);
  Crashed crashed{{size_that_leaves(spare), 8}};
  REQUIRE(crashed.batches[0].end == kPageBytes - spare);
  CHECK(crashed.recovered_from({crashed.log}) == 2);
  crashed.check_refused({changed(crashed.log, 100)});
}

TEST_CASE("once the journal has been idle, damage to its last batch cannot pass for a torn tail") {
  Store store;
  store.open();
  store.commit(PutDefinition{ObjectId{1}, "confirmed"});
  fs::path path;
  for (const auto& entry : fs::directory_iterator{store.directory() / "store"}) {
    if (entry.path().extension() == ".log") path = entry.path();
  }
  const std::size_t end = fragments_of(read_file(path)).front().end;
  store.wait_until([&] { return fs::file_size(path) > end; });
  store.close();
  write_file(path, changed(read_file(path), end - 1));
  CHECK_THAT(store.refusal(), Catch::Contains("is damaged at byte 0"));
}

TEST_CASE("two log files are checked as one stream") {
  Crashed crashed{{8, 8, 8, 8}};
  const std::size_t split = crashed.batches[2].first;
  const std::string older = crashed.log.substr(0, split);
  const std::string newer = crashed.log.substr(split);

  SECTION("both are replayed") { CHECK(crashed.recovered_from({older, newer}) == 4); }
  SECTION("the newer may end in a torn batch") {
    CHECK(crashed.recovered_from({older, newer.substr(0, newer.size() - 10)}) == 3);
    CHECK(crashed.recovered_from({older, newer.substr(0, 10)}) == 2);
  }
  SECTION("a changed byte anywhere in the older is refused") {
    for (std::size_t at = 0; at < older.size(); ++at) {
      CAPTURE(at);
      crashed.check_refused({changed(older, at), newer});
    }
  }
  SECTION("the older may not be cut short") {
    crashed.check_refused({older.substr(0, older.size() - 10), newer});
    crashed.check_refused({older.substr(0, 10), newer});
  }
  SECTION("a changed byte in the first batch of the newer is refused") {
    crashed.check_refused({older, changed(newer, 30)}, 1);
  }
}

}  // namespace
}  // namespace ackmq::storage
