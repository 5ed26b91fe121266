#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "storage/journal.h"
#include "storage/mailbox.h"

namespace ackmq::storage {

class Database;

/// The journal on disk: one thread writes and syncs, one pages in, and one frees dead space.
class RocksJournal final : public Journal {
 public:
  /// To keep free for the store, so that sockets cannot make a write fail.
  static constexpr int kFileDescriptors = 256;

  using Task = std::move_only_function<void()>;

  struct Options {
    std::filesystem::path data_dir;
    /// Unset: 256 MiB, or a quarter of the file system if that is less.
    std::optional<std::uint64_t> disk_free_limit;
    /// Runs a task on the broker's thread, in order. Any thread may call it. A failure of the store
    /// is final, and arrives as a task that throws StoreError: nothing is reported committed after.
    std::function<void(Task)> post;
  };

  /// Blocks while it opens the store. Throws StoreError.
  explicit RocksJournal(Options options);
  /// Waits for the batches already submitted. Tasks that were posted must not run afterwards.
  ~RocksJournal() override;

  /// Blocks. Call it before `start`.
  [[nodiscard]] Recovered recover();

  void start(Listener& listener) override;
  Position submit(Batch batch) override;
  void read(const BlockRead& request) override { reads_.push(request); }
  void read(EntryRead request) override { reads_.push(std::move(request)); }

 private:
  struct Submission {
    Batch batch;
    Position position;
  };

  void run_thread(const char* name, void (RocksJournal::*work)());
  void write_batches();
  void serve_reads();
  void reclaim_space();
  void watch_space();

  Options options_;
  std::unique_ptr<Database> database_;
  std::uint64_t disk_free_limit_;
  Listener* listener_ = nullptr;
  Position submitted_{};

  Mailbox<Submission> writes_;
  Mailbox<std::variant<BlockRead, EntryRead>> reads_;
  Mailbox<std::monostate> reclaimer_wakeups_;
  std::atomic<std::uint64_t> written_bytes_ = 0;
  std::atomic<bool> low_space_ = false;
  std::atomic<bool> stopping_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace ackmq::storage
