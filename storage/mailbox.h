#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>

namespace ackmq::storage {

/// Hands work to one other thread.
template <typename Item>
class Mailbox {
 public:
  void push(Item item) {
    {
      const std::scoped_lock lock{mutex_};
      items_.push_back(std::move(item));
    }
    changed_.notify_one();
  }

  /// Nothing if `patience` runs out first, or if the mailbox is closed and empty.
  std::optional<Item> pop(std::chrono::milliseconds patience) {
    std::unique_lock lock{mutex_};
    changed_.wait_for(lock, patience, [this] { return closed_ || !items_.empty(); });
    if (items_.empty()) return std::nullopt;
    std::optional<Item> item{std::move(items_.front())};
    items_.pop_front();
    return item;
  }

  void close() {
    const std::scoped_lock lock{mutex_};
    closed_ = true;
    changed_.notify_one();
  }

  [[nodiscard]] bool finished() {
    const std::scoped_lock lock{mutex_};
    return closed_ && items_.empty();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Item> items_;
  bool closed_ = false;
};

}  // namespace ackmq::storage
