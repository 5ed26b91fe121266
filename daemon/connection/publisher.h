#pragma once

#include <span>
#include <vector>

#include "connection/confirms.h"
#include "connection/intake.h"

namespace ackmq::connection {

/// The publishing side of one channel: routing, returns, confirms, and a transaction's publishes.
class Publisher : Pinned {
 public:
  Publisher(Link& link, ChannelNumber channel) : link_{&link}, channel_{channel} {}
  ~Publisher() { close(); }

  void select_confirms();
  void select_transactions();
  [[nodiscard]] bool transactional() const { return transactional_; }

  /// These two return false, with nothing done, if they must be called again once the journal has
  /// made progress.
  [[nodiscard]] bool publish(Arrival& arrival);
  [[nodiscard]] bool commit();
  void rollback();
  void close();

 private:
  /// Routed when it was published, as in RabbitMQ.
  struct Uncommitted {
    dispatch::Message message;
    std::vector<Ref<dispatch::Queue>> queues;
    bool mandatory;
  };

  [[nodiscard]] bool can_commit();
  [[nodiscard]] bool enqueue(dispatch::Message& message, std::span<dispatch::Queue* const> queues,
                             bool mandatory);

  Link* link_;
  ChannelNumber channel_;
  Ref<Confirms> confirms_;
  std::uint64_t last_number_ = 0;  ///< Counted from confirm.select.
  bool transactional_ = false;
  std::vector<Uncommitted> uncommitted_;
  std::size_t uncommitted_bytes_ = 0;
};

}  // namespace ackmq::connection
