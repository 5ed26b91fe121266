#include "storage/rocks_journal.h"

#include <pthread.h>

#include <algorithm>

#include "storage/database.h"
#include "support/log.h"

namespace ackmq::storage {

using namespace std::chrono_literals;

RocksJournal::RocksJournal(Options options)
    : options_{std::move(options)},
      database_{std::make_unique<Database>(options_.data_dir)},
      disk_free_limit_{options_.disk_free_limit.value_or(
          std::min<std::uint64_t>(256_MiB, database_->space().capacity / 4))} {}

RocksJournal::~RocksJournal() {
  stopping_ = true;
  writes_.close();
  reads_.close();
  reclaimer_wakeups_.close();
}

Recovered RocksJournal::recover() {
  Recovered recovered = database_->recover();
  submitted_ = recovered.position;
  return recovered;
}

void RocksJournal::start(Listener& listener) {
  listener_ = &listener;
  watch_space();
  run_thread("journal-write", &RocksJournal::write_batches);
  run_thread("journal-read", &RocksJournal::serve_reads);
  run_thread("journal-reclaim", &RocksJournal::reclaim_space);
}

Position RocksJournal::submit(Batch batch) {
  submitted_ = next(submitted_);
  writes_.push({.batch = std::move(batch), .position = submitted_});
  return submitted_;
}

void RocksJournal::run_thread(const char* name, void (RocksJournal::*work)()) {
  threads_.emplace_back([this, name, work] {
    pthread_setname_np(pthread_self(), name);
    try {
      (this->*work)();
    } catch (const std::exception& error) {
      options_.post([reason = text("the store in {} failed: {}", options_.data_dir.string(),
                                   std::string_view{error.what()})] { throw StoreError{reason}; });
    }
  });
}

void RocksJournal::write_batches() {
  bool needs_trailer = false;
  std::uint64_t watched_at_bytes = 0;
  auto watched_at = std::chrono::steady_clock::now();
  while (!writes_.finished()) {
    if (const auto submission = writes_.pop(needs_trailer ? 50ms : 500ms)) {
      written_bytes_ += database_->write(submission->batch, submission->position);
      options_.post([this, position = submission->position] { listener_->on_committed(position); });
      needs_trailer = !submission->batch.clean_stop;
    } else if (std::exchange(needs_trailer, false)) {
      database_->write_trailer();
    }
    const auto now = std::chrono::steady_clock::now();
    if (now - watched_at < 100ms && written_bytes_ - watched_at_bytes < 1_MiB) continue;
    watch_space();
    watched_at = now;
    watched_at_bytes = written_bytes_;
  }
}

void RocksJournal::watch_space() {
  const std::uint64_t available = database_->space().available;
  const bool low = available < disk_free_limit_;
  if (low_space_.exchange(low) == low) return;
  log::warning("{} MiB are free in {}, and the limit is {} MiB: publishers {}", available / 1_MiB,
               options_.data_dir.string(), disk_free_limit_ / 1_MiB,
               low ? "are blocked" : "may go on");
  options_.post([this, low] { listener_->on_low_space(low); });
}

void RocksJournal::serve_reads() {
  const auto serve = [this](auto request) {
    options_.post([this, found = database_->read(std::move(request))] mutable {
      listener_->on_read(std::move(found));
    });
  };
  while (!stopping_) {
    if (auto request = reads_.pop(1h)) std::visit(serve, std::move(*request));
  }
}

void RocksJournal::reclaim_space() {
  std::uint64_t seen_bytes = 0;
  std::chrono::milliseconds rest = 1s;
  while (!stopping_) {
    reclaimer_wakeups_.pop(low_space_ ? 1s : rest);
    const std::uint64_t written = written_bytes_;
    const bool busy = written - std::exchange(seen_bytes, written) > 256_KiB;
    const auto started = std::chrono::steady_clock::now();
    if (!stopping_) database_->reclaim(busy && !low_space_, stopping_);
    // Passes take at most a fifth of the time, however large the store.
    const auto took = std::chrono::steady_clock::now() - started;
    rest =
        std::max<std::chrono::milliseconds>(1s, duration_cast<std::chrono::milliseconds>(4 * took));
  }
}

}  // namespace ackmq::storage
