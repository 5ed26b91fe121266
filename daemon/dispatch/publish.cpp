#include "dispatch/publish.h"

#include <algorithm>
#include <boost/container/small_vector.hpp>

namespace ackmq::dispatch {
namespace {

using Verdict = Queue::Verdict;

/// A copy of the routing's result, since turning a message away may route another.
class Offers {
 public:
  Offers(Message& message, std::span<Queue* const> queues, bool from_client)
      : message_{&message}, from_client_{from_client} {
    for (Queue* queue : queues) offers_.emplace_back(queue, queue->judge(message, from_client));
  }

  [[nodiscard]] bool any(Verdict verdict) const {
    return std::ranges::contains(offers_, verdict, &Offer::verdict);
  }

  /// For keys that were found new before the commit began. The transaction's own keys have since
  /// filled the filter, which is all that makes them look doubtful.
  void accept_unknown() {
    for (Offer& offer : offers_) {
      if (offer.verdict == Verdict::kUnknown) offer.verdict = Verdict::kAccept;
    }
  }

  /// How many copies must be acked, if the message is to be safe without a commit.
  [[nodiscard]] std::uint32_t count_unsafe(Committer& committer) const {
    std::uint32_t count = 0;
    for (const auto [queue, verdict] : offers_) {
      // No ack ever counts for a duplicate, which waits for its original's sync.
      const bool waits = verdict == Verdict::kUnsyncedDuplicate;
      if (!queue->keeps(*message_) || (verdict != Verdict::kAccept && !waits)) continue;
      ++count;
      if (waits || !queue->expects_prompt_ack()) committer.hurry(committer.open_position());
    }
    return count;
  }

  /// True if a queue has it now.
  bool carry_out(ReceiptId receipt, bool awaits_commit) {
    for (const auto [queue, verdict] : offers_) {
      if (verdict != Verdict::kAccept) continue;
      const Admission admission{.receipt = queue->keeps(*message_) ? receipt : ReceiptId::kNone,
                                .awaits_commit = awaits_commit};
      if (offers_.size() == 1) {
        queue->enqueue(std::move(*message_), admission, from_client_);
        return true;
      }
      queue->enqueue(*message_, admission, from_client_);
    }
    bool taken = false;
    for (const auto [queue, verdict] : offers_) {
      if (verdict == Verdict::kAccept || queue->turn_away(*message_, verdict)) taken = true;
    }
    return taken;
  }

 private:
  struct Offer {
    Queue* queue;
    Verdict verdict;
  };

  Message* message_;
  bool from_client_;
  boost::container::small_vector<Offer, 16> offers_;
};

/// Answers the publisher now, or returns the receipt that will.
ReceiptId answer(Engine& engine, const Offers& offers, const Publication& publication) {
  Confirmee& confirmee = *publication.confirmee;
  if (offers.any(Verdict::kFull)) {
    confirmee.refuse(publication.number);
  } else if (const std::uint32_t unsafe = offers.count_unsafe(engine.committer()); unsafe == 0) {
    confirmee.confirm(publication.number);
  } else {
    return engine.committer().receipts().issue(confirmee, publication.number, unsafe, engine.now());
  }
  return ReceiptId::kNone;
}

}  // namespace

bool publish(Engine& engine, Message& message, std::span<Queue* const> queues,
             Publication publication) {
  if (!publication.transactional && std::ranges::any_of(queues, &Queue::overrun)) return false;
  Offers offers{message, queues, true};
  if (publication.transactional) offers.accept_unknown();
  if (offers.any(Verdict::kUnknown)) return false;
  message.stamp(engine.now());
  engine.cascade() = {};
  const ReceiptId receipt =
      publication.confirmee == nullptr ? ReceiptId::kNone : answer(engine, offers, publication);
  // A consumer must not see part of a transaction that a crash could still undo.
  offers.carry_out(receipt, publication.transactional);
  return true;
}

Forwarded forward(Message& message, std::span<Queue* const> queues, bool from_client) {
  Offers offers{message, queues, from_client};
  if (offers.any(Verdict::kUnknown)) return Forwarded::kAwaitsJournal;
  const bool taken = offers.carry_out(ReceiptId::kNone, false) || offers.any(Verdict::kDuplicate) ||
                     offers.any(Verdict::kUnsyncedDuplicate);
  return taken ? Forwarded::kTaken : Forwarded::kNowhere;
}

}  // namespace ackmq::dispatch
