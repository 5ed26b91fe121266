#include "connection/confirms.h"

#include <algorithm>

namespace ackmq::connection {

void Confirms::confirm(std::uint64_t number) {
  if (link_ == nullptr) return;
  link_->engine().schedule(*this);
  mark(number, Status::kSafe);
}

void Confirms::refuse(std::uint64_t number) {
  link_->send(channel_, protocol::BasicNack{.delivery_tag = number});
  mark(number, Status::kSent);
}

void Confirms::mark(std::uint64_t number, Status status) {
  if (number == first_pending_ && from_first_pending_.empty()) {
    advance(status);
    return;
  }
  const std::size_t offset = number - first_pending_;
  from_first_pending_.resize(std::max(from_first_pending_.size(), offset + 1), Status::kPending);
  from_first_pending_[offset] = status;
  if (status == Status::kSafe) early_.push_back(number);
  while (!from_first_pending_.empty() && from_first_pending_.front() != Status::kPending) {
    advance(from_first_pending_.front());
    from_first_pending_.pop_front();
  }
}

void Confirms::advance(Status status) {
  if (status == Status::kSafe) {
    last_unsent_ = first_pending_;
    ++unsent_count_;
  }
  ++first_pending_;
}

void Confirms::run() {
  if (link_ == nullptr) return;
  if (const std::uint64_t count = std::exchange(unsent_count_, 0); count != 0) {
    link_->send(channel_, protocol::BasicAck{.delivery_tag = last_unsent_, .multiple = count > 1});
  }
  for (const std::uint64_t number : early_) {
    if (number < first_pending_) continue;
    link_->send(channel_, protocol::BasicAck{.delivery_tag = number});
    from_first_pending_[number - first_pending_] = Status::kSent;
  }
  early_.clear();
}

}  // namespace ackmq::connection
