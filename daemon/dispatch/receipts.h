#pragma once

#include <cstdint>
#include <deque>

#include "support/clock.h"
#include "support/intrusive.h"
#include "support/pinned.h"

namespace ackmq::dispatch {

/// Whoever is to be told that a publish is safe.
class Confirmee : public Counted<Confirmee>, Pinned {
 public:
  virtual ~Confirmee() = default;
  virtual void confirm(std::uint64_t publish_number) = 0;
  /// A queue was full.
  virtual void refuse(std::uint64_t publish_number) = 0;
};

enum class ReceiptId : std::uint64_t { kNone = 0 };

/// The publishes that are not yet safe, oldest first. One becomes safe when its batch commits, or
/// when every durable queue that got it has had it acked, whichever comes first.
class Receipts {
 public:
  [[nodiscard]] ReceiptId issue(Confirmee& confirmee, std::uint64_t publish_number,
                                std::uint32_t durable_copies, Instant now) {
    waiting_.emplace_back(&confirmee, publish_number, durable_copies, now);
    return ReceiptId{first_ + waiting_.size() - 1};
  }

  /// One copy was acked. Does nothing if the publish is already safe.
  void acked(ReceiptId id);

  /// The id that the next receipt will have.
  [[nodiscard]] ReceiptId end() const { return ReceiptId{first_ + waiting_.size()}; }
  void committed_before(ReceiptId end);

  [[nodiscard]] Instant oldest() const {
    return waiting_.empty() ? kNever : waiting_.front().issued_at;
  }

 private:
  struct Receipt {
    Ref<Confirmee> confirmee;  ///< Null once told.
    std::uint64_t publish_number;
    std::uint32_t unacked_copies;
    Instant issued_at;
  };

  void confirm(Receipt& receipt);

  std::deque<Receipt> waiting_;
  std::uint64_t first_ = 1;
};

}  // namespace ackmq::dispatch
