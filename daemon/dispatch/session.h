#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "dispatch/ledger.h"
#include "dispatch/queue.h"
#include "dispatch/valve.h"
#include "support/string_map.h"

namespace ackmq::dispatch {

struct Delivery {
  const Consumer* consumer;
  DeliveryTag tag;
  const Message* message;
  bool redelivered;
  std::uint64_t delivery_count;  ///< For the x-delivery-count header. 0 is none.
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
class Session final : Task {
 public:
  using GetResult = Queue::GetResult;

  /// A consumer that owes this many late answers is cancelled.
  static constexpr std::uint64_t kMostLateAnswers = 1000;

  /// `socket` is shut while the connection has enough to write. `name` goes into failure histories.
  Session(Engine& engine, Outlet& outlet, Valve& socket, std::string name)
      : engine_{&engine}, outlet_{&outlet}, socket_{&socket}, name_{std::move(name)} {}
  ~Session() { close(Outcome::kChannelClosed); }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool has_consumer(std::string_view tag) const { return consumers_.contains(tag); }
  [[nodiscard]] std::size_t consumer_count() const { return consumers_.size(); }
  /// The tag must be unused.
  void consume(Queue& queue, ConsumerOptions options);
  /// Returns the consumer's queue, or null for an unknown tag. Its messages stay unacked.
  Ref<Queue> cancel(std::string_view tag);
  [[nodiscard]] GetResult get(Queue& queue, bool auto_ack);
  /// Cancels every consumer, returning their queues, and ends whatever is unacked with `outcome`.
  std::vector<Ref<Queue>> close(Outcome outcome);

  /// A limit on all the consumers together. 0 is none.
  void set_shared_prefetch(std::uint32_t count);
  [[nodiscard]] bool has_shared_prefetch() const { return window_->prefetch != 0; }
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
  void requeue_all() { apply(kNoTag, last_tag_, Outcome::kReturn); }

  // For queues.
  /// If not, the consumer is offered to its queue again when that changes.
  [[nodiscard]] bool admits(Consumer& consumer);
  void deliver(Consumer& consumer, const Lane::Head& head, std::uint64_t delivery_count);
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
  [[nodiscard]] Ref<Consumer> make_consumer(Queue& queue, ConsumerOptions options);
  /// Takes back the deliveries whose deadlines have passed.
  void run() override;

  Engine* engine_;
  Outlet* outlet_;
  Valve* socket_;
  std::string name_;
  Ref<Window> window_ = make_ref<Window>(*engine_);
  StringMap<Ref<Consumer>> consumers_;
  Ref<Consumer> getter_;  ///< Reused while basic.get stays with one queue.
  Ledger ledger_;
  DeliveryTag last_tag_ = kNoTag;
  /// For each timeout in use, the first tag that may not have reached it.
  std::map<Duration, DeliveryTag> deadline_cursors_;
  std::map<DeliveryTag, Ref<LateDeliveries::Claim>> late_;
  std::vector<Staged> staged_;
  DeliveryTag staged_through_ = kNoTag;  ///< Nothing up to here is open.
};

}  // namespace ackmq::dispatch
