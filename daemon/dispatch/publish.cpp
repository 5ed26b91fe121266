#include "dispatch/publish.h"

namespace ackmq::dispatch {

void publish(Engine& engine, Message message, std::span<Queue* const> queues,
             Publication publication) {
  message.stamp(engine.now());
  Committer& committer = engine.committer();
  ReceiptId receipt = ReceiptId::kNone;
  if (publication.confirmee != nullptr) {
    std::uint32_t durable_copies = 0;
    for (const Queue* queue : queues) {
      if (!queue->durable() || !message.persistent()) continue;
      ++durable_copies;
      if (!queue->expects_prompt_ack()) committer.hurry(committer.open_position());
    }
    if (durable_copies == 0) {
      publication.confirmee->confirm(publication.number);
    } else {
      receipt = committer.receipts().issue(*publication.confirmee, publication.number,
                                           durable_copies, engine.now());
    }
  }
  for (Queue* queue : queues) {
    // A consumer must not see part of a transaction that a crash could still undo.
    queue->enqueue(message, {.receipt = queue->durable() ? receipt : ReceiptId::kNone,
                             .awaits_commit = publication.transactional});
  }
}

}  // namespace ackmq::dispatch
