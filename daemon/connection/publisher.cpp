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

void Publisher::publish(Arrival& arrival) {
  const auto queues = link_->vhost().route(arrival.exchange, arrival.address);
  link_->work += queues.size();
  if (!transactional_) {
    enqueue(std::move(arrival.message), queues, arrival.mandatory);
    return;
  }
  const std::size_t bytes =
      arrival.message.record().size() + ((queues.size() + 1) * kCopyOverheadBytes);
  link_->hold(bytes);
  uncommitted_bytes_ += bytes;
  uncommitted_.push_back({.message = std::move(arrival.message),
                          .queues = {queues.begin(), queues.end()},
                          .mandatory = arrival.mandatory});
}

void Publisher::enqueue(dispatch::Message message, std::span<dispatch::Queue* const> queues,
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
  dispatch::publish(link_->engine(), std::move(message), queues,
                    {.confirmee = confirms_.get(),
                     .number = confirms_ ? confirms_->next_number() : 0,
                     .transactional = transactional_});
}

void Publisher::commit() {
  std::vector<dispatch::Queue*> queues;
  for (Uncommitted& publish : uncommitted_) {
    queues.clear();
    for (const auto& queue : publish.queues) {
      if (!queue->destroyed()) queues.push_back(queue.get());
    }
    enqueue(std::move(publish.message), queues, publish.mandatory);
  }
  rollback();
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
