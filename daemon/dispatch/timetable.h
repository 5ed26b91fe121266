#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "dispatch/engine.h"
#include "dispatch/message.h"

namespace ackmq::dispatch {

/// Messages that wait for a time, in the order of that time. They live in an index on disk, and
/// only those that are nearly due stay in memory.
class Timetable final : Committer::Participant, EntryReader {
 public:
  struct Key {
    Instant due;
    std::uint64_t serial = 0;  ///< Unique in the store, and rising.
    auto operator<=>(const Key&) const = default;
  };

  struct Due {
    Key key;
    Message message;
  };

  /// `reader` is scheduled when something that `peek` waited for has happened. `stored` is its
  /// record from the last run, or empty.
  Timetable(Engine& engine, Task& reader, storage::IndexId id, Bytes stored);
  ~Timetable() { engine_->forget_read(id_.lane); }

  [[nodiscard]] std::uint64_t size() const { return size_; }

  Key add(Instant due, const Message& message);
  /// It must be there.
  void remove(Key key);
  void clear();

  /// The first message, if it is due and has been read.
  [[nodiscard]] std::optional<Due> peek();
  /// A message may be due that has not been read, and it could be due before `key`.
  [[nodiscard]] bool may_precede(Key key) const { return horizon_ < key; }
  /// When to call `peek` again, unless the reader is scheduled first.
  [[nodiscard]] Instant next_due() const;

 private:
  static constexpr Key kEnd{.due = kNever, .serial = 0};

  struct Entry {
    Message message;  ///< Null if it was removed, and a read might still find it.
    Position written_in;
  };

  void write_changes(storage::Batch& batch) override;
  void on_committed() override;
  void on_read(storage::EntriesFound found) override;
  void forget_distant();
  [[nodiscard]] bool knows_first() const;
  [[nodiscard]] Instant next_read() const;
  /// Of the known entries that could be forgotten.
  [[nodiscard]] std::size_t cached_bytes() const;
  [[nodiscard]] std::size_t window_bytes() const;

  Engine* engine_;
  Task* reader_;
  storage::IndexId id_;
  /// All the entries below the horizon, and those from there on that a read might miss.
  std::map<Key, Entry> known_;
  Key horizon_ = kEnd;
  std::vector<Key> unwritten_;
  std::size_t known_bytes_ = 0;
  std::size_t unwritten_bytes_ = 0;
  std::size_t in_flight_bytes_ = 0;
  std::uint64_t size_ = 0;
  std::uint64_t size_bytes_ = 0;
  bool in_store_ = false;
  bool reading_ = false;
  bool read_is_stale_ = false;
};

}  // namespace ackmq::dispatch
