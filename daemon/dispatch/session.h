#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "dispatch/ledger.h"
#include "dispatch/queue.h"
#include "support/string_map.h"

namespace ackmq::dispatch {

struct Delivery {
  const Consumer* consumer;
  DeliveryTag tag;
  const Message* message;
  bool redelivered;
};

/// Where a session's deliveries go. It must not call back into the session.
class Outlet : Pinned {
 public:
  virtual void deliver(const Delivery& delivery) = 0;
  /// The broker ended the subscription.
  virtual void revoked(const Consumer& consumer) = 0;

 protected:
  ~Outlet() = default;
};

/// The consuming side of one channel: its consumers, prefetch, delivery tags and unacked messages.
class Session : Pinned {
 public:
  enum class GetResult : std::uint8_t { kDelivered, kEmpty, kAwaitsJournal };

  /// `socket` is shut while the connection has enough to write.
  Session(Outlet& outlet, Valve& socket) : outlet_{&outlet}, socket_{&socket} {}
  ~Session() { close(); }

  [[nodiscard]] bool has_consumer(std::string_view tag) const { return consumers_.contains(tag); }
  [[nodiscard]] std::size_t consumer_count() const { return consumers_.size(); }
  /// The tag must be unused.
  void consume(Queue& queue, ConsumerOptions options);
  /// Returns the consumer's queue, or null for an unknown tag. Its messages stay unacked.
  Ref<Queue> cancel(std::string_view tag);
  [[nodiscard]] GetResult get(Queue& queue, bool auto_ack);
  /// Cancels every consumer, returning their queues, and requeues whatever is unacked.
  std::vector<Ref<Queue>> close();

  /// A limit on all the consumers together. 0 is none.
  void set_shared_prefetch(std::uint32_t count);
  [[nodiscard]] bool has_shared_prefetch() const { return shared_prefetch_ != 0; }
  void resize_running_consumers(std::uint32_t prefetch);

  [[nodiscard]] bool holds(DeliveryTag tag) const { return ledger_.is_open(tag); }
  [[nodiscard]] bool issued(DeliveryTag tag) const { return tag != kNoTag && tag <= last_tag_; }
  [[nodiscard]] bool holds_too_many() const { return ledger_.full(); }

  /// With `multiple`, every tag up to this one; tag 0 then means all. False, with nothing done, for
  /// a tag that it does not hold.
  [[nodiscard]] bool settle(DeliveryTag tag, bool multiple, Outcome outcome);
  /// As `settle`, but to take effect at `commit`.
  [[nodiscard]] bool stage(DeliveryTag tag, bool multiple, Outcome outcome);
  void commit();
  void rollback();
  void requeue_all() { apply(kNoTag, last_tag_, Outcome::kRequeue); }

  // For queues.
  /// If not, the consumer is offered to its queue again when that changes.
  [[nodiscard]] bool admits(Consumer& consumer);
  void deliver(Consumer& consumer, const Lane::Taken& taken);
  void revoke(Consumer& consumer);

 private:
  static constexpr DeliveryTag kNoTag{0};

  struct Staged {
    DeliveryTag tag;
    Outcome outcome;
  };

  /// The tags that a settlement names, or nothing if it names one that is not held.
  [[nodiscard]] std::optional<std::pair<DeliveryTag, DeliveryTag>> range_of(DeliveryTag tag,
                                                                            bool multiple) const;
  void apply(DeliveryTag first, DeliveryTag last, Outcome outcome);
  void update_window();

  Outlet* outlet_;
  Valve* socket_;
  Valve window_;
  StringMap<Ref<Consumer>> consumers_;
  Ref<Consumer> getter_;  ///< Reused while basic.get stays with one queue.
  Ledger ledger_;
  DeliveryTag last_tag_ = kNoTag;
  std::uint32_t shared_prefetch_ = 0;
  std::uint64_t unacked_by_consumers_ = 0;
  std::vector<Staged> staged_;
  DeliveryTag staged_through_ = kNoTag;  ///< Nothing up to here is open.
};

}  // namespace ackmq::dispatch
