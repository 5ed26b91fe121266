#pragma once

#include <boost/container/small_vector.hpp>
#include <map>

#include "dispatch/consumer.h"
#include "storage/batch.h"
#include "support/clock.h"

namespace ackmq::dispatch {

/// The messages that a queue took back from consumers who have yet to answer. It follows each one
/// as it moves within the queue, so that a late ack can still settle it.
class LateDeliveries : Pinned {
 public:
  /// Shared by the channels that owe an answer for one message.
  struct Claim : Counted<Claim>, Pinned {
    ~Claim() {
      if (owner != nullptr) owner->claims_.erase(sequence);
    }

    LateDeliveries* owner = nullptr;  ///< Null once the message cannot be found any more.
    storage::Sequence sequence = 0;
    Instant due;  ///< If it is delayed.
    boost::container::small_vector<const Consumer*, 1> holders;
  };

  /// Bounds memory. Past it, a late ack only frees its slot, and the message is delivered again.
  static constexpr std::size_t kMostClaims = 100'000;

  ~LateDeliveries() { forget_from(0); }

  /// Null past the limit.
  [[nodiscard]] Ref<Claim> add(storage::Sequence sequence, const Consumer& holder) {
    Ref<Claim> claim = find(sequence);
    if (!claim) {
      if (claims_.size() >= kMostClaims) return nullptr;
      claim = make_ref<Claim>();
      claim->owner = this;
      claim->sequence = sequence;
      claims_.emplace(sequence, claim.get());
    }
    claim->holders.push_back(&holder);
    return claim;
  }

  [[nodiscard]] Claim* find(storage::Sequence sequence) const {
    const auto found = claims_.find(sequence);
    return found == claims_.end() ? nullptr : found->second;
  }

  /// False if nobody has a claim on it.
  bool moved(storage::Sequence from, storage::Sequence to, Instant due = {}) {
    auto node = claims_.extract(from);
    if (!node) return false;
    node.key() = node.mapped()->sequence = to;
    node.mapped()->due = due;
    claims_.insert(std::move(node));
    return true;
  }

  void forget(Claim& claim) {
    claims_.erase(claim.sequence);
    claim.owner = nullptr;
  }

  void forget_from(storage::Sequence first) {
    while (!claims_.empty() && claims_.rbegin()->first >= first) forget(*claims_.rbegin()->second);
  }

 private:
  std::map<storage::Sequence, Claim*> claims_;
};

}  // namespace ackmq::dispatch
