#include "connection/publisher.h"

#include "dispatch/publish.h"
#include "protocol/error.h"

namespace ackmq::connection {
namespace {

using protocol::Error;
using protocol::ReplyCode;

/// What a transaction is charged for each copy of a message, beyond its bytes. It also bounds the
/// time that a commit takes.
constexpr std::size_t kCopyOverheadBytes = 128;
constexpr std::size_t kWorkPerDeadLetter = 16;

}  // namespace

void Publisher::select_confirms() {
  if (transactional_) {
    throw Error{ReplyCode::kPreconditionFailed, "cannot switch from tx to confirm mode"};
  }
  if (!confirms_) confirms_ = make_ref<Confirms>(*link_, channel_);
}

void Publisher::select_transactions() {
  if (confirms_)
    throw Error{ReplyCode::kPreconditionFailed, "cannot switch from confirm to tx mode"};
  transactional_ = true;
}

bool Publisher::publish(Arrival& arrival) {
  const auto queues = link_->vhost().route(arrival.exchange, arrival.address);
  link_->work += queues.size() + link_->vhost().routing_steps() / 4;
  if (!transactional_) return enqueue(arrival.message, queues, arrival.mandatory);
  const std::size_t record_bytes = arrival.message.record().size();
  const std::size_t copies = record_bytes < storage::kShareFromBytes ? queues.size() : 0;
  const std::size_t bytes =
      ((copies + 1) * record_bytes) + ((queues.size() + 1) * kCopyOverheadBytes);
  link_->hold(bytes);
  uncommitted_bytes_ += bytes;
  uncommitted_.push_back({.message = std::move(arrival.message),
                          .queues = {queues.begin(), queues.end()},
                          .mandatory = arrival.mandatory});
  return true;
}

bool Publisher::enqueue(dispatch::Message& message, std::span<dispatch::Queue* const> queues,
                        bool mandatory) {
  if (queues.empty() && mandatory) {
    const dispatch::Content content = message.content();
    link_->send(channel_,
                protocol::BasicReturn{.reply_code = std::to_underlying(ReplyCode::kNoRoute),
                                      .reply_text = name_of(ReplyCode::kNoRoute),
                                      .exchange = content.exchange,
                                      .routing_key = content.routing_key},
                message, content);
  }
  link_->moved_messages = true;
  if (!dispatch::publish(link_->engine(), message, queues,
                         {.confirmee = confirms_.get(),
                          .number = last_number_ + 1,
                          .transactional = transactional_})) {
    return false;
  }
  link_->work += kWorkPerDeadLetter * link_->engine().cascade().offers;
  if (confirms_) ++last_number_;
  return true;
}

/// Asks every queue first, so that the commit itself can neither wait nor be refused halfway.
bool Publisher::can_commit() {
  using Verdict = dispatch::Queue::Verdict;
  boost::unordered_flat_map<dispatch::Queue*, dispatch::Tally> additions;
  bool known = true;
  for (Uncommitted& publish : uncommitted_) {
    std::erase_if(publish.queues, [](const auto& queue) { return queue->destroyed(); });
    for (const auto& queue : publish.queues) {
      const Verdict verdict = queue->judge(publish.message, true);
      known = known && verdict != Verdict::kUnknown;
      if (verdict != Verdict::kAccept && verdict != Verdict::kFull) continue;
      dispatch::Tally& tally = additions[queue.get()];
      ++tally.messages;
      tally.body_bytes += publish.message.body_bytes();
    }
  }
  for (const auto& [queue, tally] : additions) {
    if (queue->has_room_for(tally.messages, tally.body_bytes)) continue;
    throw Error{ReplyCode::kPreconditionFailed, "{} is full, so the transaction was rolled back",
                link_->vhost().describe("queue", queue->name())};
  }
  return known;
}

bool Publisher::commit() {
  if (!can_commit()) return false;
  std::vector<dispatch::Queue*> queues;
  for (Uncommitted& publish : uncommitted_) {
    queues.clear();
    for (const auto& queue : publish.queues) queues.push_back(queue.get());
    invariant(enqueue(publish.message, queues, publish.mandatory));
  }
  rollback();
  return true;
}

void Publisher::rollback() {
  uncommitted_ = std::vector<Uncommitted>{};
  link_->release(std::exchange(uncommitted_bytes_, 0));
}

void Publisher::close() {
  rollback();
  if (confirms_) confirms_->detach();
}

}  // namespace ackmq::connection
