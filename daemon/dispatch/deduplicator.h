#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "dispatch/bloom_filter.h"
#include "dispatch/engine.h"
#include "dispatch/message.h"
#include "support/string_map.h"

namespace ackmq::dispatch {

/// The keys that a queue has accepted within its window. They live in an index on disk. A filter
/// in memory passes nearly all new keys without a look there, and a sweep now and then erases the
/// old keys and builds the filter anew.
class Deduplicator final : Committer::Participant, EntryReader, Task {
 public:
  enum class Verdict : std::uint8_t {
    kNew,
    kDuplicate,
    kUnsyncedDuplicate,  ///< Its original has not committed yet.
    kUnknown,            ///< Ask again when the journal has reported something.
  };

  /// The x-deduplication-header header, or else the message id.
  [[nodiscard]] static std::optional<std::string> key_of(const Message& message);

  /// `stored` is its record from the last run, or empty.
  Deduplicator(Engine& engine, storage::IndexId id, Duration window, Bytes stored);
  ~Deduplicator() { engine_->forget_read(id_.lane); }

  [[nodiscard]] Verdict check(const std::string& key, bool durable);
  /// Unless it is `durable`, the key ends with this run, as its message does.
  void accept(std::string key, bool durable);
  void destroy();

 private:
  struct Sighting {
    Instant accepted_at = Instant::min();  ///< If never.
    Position written_in{};
    bool durable = false;
  };

  struct Sweep {
    std::string next_key;
    BloomFilter filter;
    std::uint64_t keys = 0;
  };

  void run() override;
  void write_changes(storage::Batch& batch) override;
  void on_committed() override { engine_->schedule(*this); }
  void on_read(storage::EntriesFound found) override;
  void begin_sweep();
  void continue_sweep(storage::EntriesFound found);
  [[nodiscard]] BloomFilter filter_for(std::uint64_t keys) const;
  [[nodiscard]] Sighting decode(Bytes value) const;
  [[nodiscard]] bool in_window(const Sighting& sighting) const;

  Engine* engine_;
  storage::IndexId id_;
  Duration window_;
  std::uint64_t keys_ = 0;  ///< No fewer than the index holds.
  std::uint64_t keys_at_sweep_ = 0;
  std::optional<BloomFilter> filter_;  ///< Unset until the first sweep after a start has ended.
  StringMap<Sighting> recent_;         ///< Accepted, and a read might miss them.
  StringMap<Sighting> answers_;        ///< Looked up, for publishes that will ask again.
  Instant answers_expire_at_ = kNever;
  std::vector<std::string> questions_;
  std::optional<Sweep> sweep_;
  Instant sweep_due_ = kNever;
  bool reading_ = false;
  bool looked_up_last_ = false;
};

}  // namespace ackmq::dispatch
