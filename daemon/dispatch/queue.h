#pragma once

#include <boost/intrusive/set.hpp>
#include <cstdint>
#include <optional>
#include <string>

#include "dispatch/consumer.h"
#include "dispatch/lane.h"
#include "dispatch/queue_arguments.h"

namespace ackmq::dispatch {

/// What becomes of an unacked message.
enum class Outcome : std::uint8_t { kAck, kRequeue, kReject };

/// How a message enters a queue.
struct Admission {
  ReceiptId receipt{};
  bool awaits_commit = false;  ///< Hidden from consumers until it is synced.
};

/// Hands its messages to its consumers: the highest priority first, and in turns among equals.
class Queue final : public Counted<Queue>, Task {
 public:
  Queue(Engine& engine, storage::ObjectId id, std::string name, bool durable, QueueOptions options);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const QueueOptions& options() const { return options_; }
  [[nodiscard]] bool durable() const { return durable_; }
  [[nodiscard]] bool destroyed() const { return destroyed_; }
  [[nodiscard]] std::uint64_t ready_count() const { return lane_.ready().messages; }
  [[nodiscard]] std::size_t consumer_count() const { return consumer_count_; }
  [[nodiscard]] bool has_exclusive_consumer() const {
    return !consumers_.empty() && consumers_.front().exclusive;
  }
  /// An ack is likely to confirm the next message about as soon as a write would.
  [[nodiscard]] bool expects_prompt_ack() const {
    return consumer_count_ != 0 && lane_.acks_promptly();
  }

  void enqueue(const Message& message, Admission admission);
  /// Nothing if no message is ready, or if the first must wait for the journal.
  [[nodiscard]] std::optional<Lane::Taken> take() { return lane_.take(); }
  void settle(Sequence sequence, Outcome outcome);

  void subscribe(Consumer& consumer);
  void unsubscribe(Consumer& consumer);
  /// The consumer may have room again.
  void offer(Consumer& consumer);

  /// Returns how many ready messages were discarded.
  std::uint64_t purge();
  /// Discards everything and cancels the consumers. Messages that are out may still be settled,
  /// to no effect.
  void destroy();

 private:
  struct HigherPriority {
    bool operator()(const Consumer& left, const Consumer& right) const {
      return left.priority > right.priority;
    }
  };
  using Turns = boost::intrusive::multiset<
      Consumer,
      boost::intrusive::member_hook<Consumer, decltype(Consumer::turn_hook), &Consumer::turn_hook>,
      boost::intrusive::compare<HigherPriority>, boost::intrusive::constant_time_size<false>>;

  void run() override;
  void wake();

  Engine* engine_;
  std::string name_;
  bool durable_;
  bool destroyed_ = false;
  QueueOptions options_;
  Lane lane_;
  List<Consumer, &Consumer::subscribed_hook> consumers_;
  std::size_t consumer_count_ = 0;
  Turns turns_;  ///< The consumers that are not known to be busy.
};

}  // namespace ackmq::dispatch
