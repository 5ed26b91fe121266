#pragma once

#include <algorithm>
#include <catch2/catch.hpp>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "storage/rocks_journal.h"
#include "support/log.h"

namespace ackmq::storage {

namespace fs = std::filesystem;

/// Contents by path.
using Files = std::map<fs::path, std::string>;

inline std::string read_file(const fs::path& path) {
  std::string contents(fs::file_size(path), '\0');
  std::ifstream{path, std::ios::binary}.read(contents.data(), std::ssize(contents));
  return contents;
}

inline void write_file(const fs::path& path, Bytes contents) {
  std::ofstream{path, std::ios::binary} << contents;
}

/// A journal in a scratch directory. The test's thread plays the broker's.
class Store final : Journal::Listener {
 public:
  Store() {
    log::set_level(log::Level::kError);
    REQUIRE(mkdtemp(scratch_.data()) != nullptr);
  }
  ~Store() {
    close();
    std::error_code ignored;
    fs::remove_all(scratch_, ignored);
  }

  fs::path directory() const { return fs::path{scratch_} / "data"; }
  Journal& journal() { return *journal_; }

  /// Closes the journal first, if it is open.
  Recovered open(std::uint64_t disk_free_limit = 0) {
    close();
    journal_.emplace(RocksJournal::Options{
        .data_dir = directory(),
        .disk_free_limit = disk_free_limit,
        .post = [this](RocksJournal::Task task) { tasks_.push(std::move(task)); }});
    Recovered recovered = journal_->recover();
    journal_->start(*this);
    return recovered;
  }

  /// Unless the last batch was a clean stop, this leaves the log in place, as a crash does.
  void close() {
    journal_.reset();
    while (tasks_.pop({})) {
    }
    committed.clear();
  }

  /// Why the store does not open, or "opened".
  std::string refusal() {
    try {
      open();
      return "opened";
    } catch (const StoreError& error) {
      return error.what();
    }
  }

  /// Runs the journal's callbacks meanwhile.
  void wait_until(const auto& condition) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes{2};
    while (!condition()) {
      if (std::chrono::steady_clock::now() > deadline) FAIL("the condition never came true");
      if (auto task = tasks_.pop(std::chrono::milliseconds{20})) (*task)();
    }
  }

  Position commit(Batch batch) {
    const Position position = journal_->submit(std::move(batch));
    wait_until([&] { return std::ranges::contains(committed, position); });
    return position;
  }

  Position commit(const Change& change) { return commit(Batch{.changes = {change}}); }

  BlocksFound read(const BlockRead& request) {
    found_.reset();
    journal_->read(request);
    wait_until([this] { return found_.has_value(); });
    return *found_;
  }

  EntriesFound read_entries(EntryRead request) {
    entries_.reset();
    journal_->read(std::move(request));
    wait_until([this] { return entries_.has_value(); });
    return *entries_;
  }

  Files files() const {
    Files all;
    for (const auto& entry : fs::recursive_directory_iterator{directory()}) {
      if (entry.is_regular_file()) all[entry.path()] = read_file(entry.path());
    }
    return all;
  }

  /// Not an assertion's operands, which would be printed.
  bool holds_exactly(const Files& expected) const { return files() == expected; }

  void restore(const Files& saved) {
    close();
    for (const auto& [path, contents] : files()) fs::remove(path);
    for (const auto& [path, contents] : saved) write_file(path, contents);
  }

  std::uintmax_t disk_bytes() const {
    std::uintmax_t total = 0;
    for (const auto& entry : fs::directory_iterator{directory() / "store"}) {
      std::error_code vanished;
      if (const auto size = entry.file_size(vanished); !vanished) total += size;
    }
    return total;
  }

  std::vector<Position> committed;
  bool low_space = false;

 private:
  void on_committed(Position position) override { committed.push_back(position); }
  void on_read(BlocksFound found) override { found_ = std::move(found); }
  void on_read(EntriesFound found) override { entries_ = std::move(found); }
  void on_low_space(bool low) override { low_space = low; }

  std::string scratch_ = fs::temp_directory_path() / "ackmq-storage-XXXXXX";
  Mailbox<RocksJournal::Task> tasks_;
  std::optional<BlocksFound> found_;
  std::optional<EntriesFound> entries_;
  std::optional<RocksJournal> journal_;
};

}  // namespace ackmq::storage
