#include "dispatch/ledger.h"

#include <algorithm>

namespace ackmq::dispatch {

void Ledger::add(DeliveryTag tag, Consumer& consumer, storage::Sequence sequence, Instant now) {
  if (!runs_.empty()) {
    Run& run = runs_.back();
    if (run.held != 0 && run.length < kRunLength && run.consumer == &consumer &&
        run.delivered_at == now && run.first_tag + run.length == std::to_underlying(tag) &&
        run.first_sequence + run.length == sequence) {
      run.held |= bit(run.length++);
      return;
    }
  }
  runs_.push_back({.first_tag = std::to_underlying(tag),
                   .first_sequence = sequence,
                   .consumer = &consumer,
                   .held = 1,
                   .staged = 0,
                   .delivered_at = now,
                   .length = 1});
}

std::size_t Ledger::index_of(DeliveryTag tag) const {
  const auto ends_before = [&](const Run& run) {
    return run.first_tag + run.length <= std::to_underlying(tag);
  };
  if (runs_.empty() || !ends_before(runs_.front())) return 0;  // Most consumers ack in order.
  return static_cast<std::size_t>(std::ranges::partition_point(runs_, ends_before) - runs_.begin());
}

bool Ledger::is_open(DeliveryTag tag) const {
  const std::size_t index = index_of(tag);
  if (index == runs_.size()) return false;
  const Run& run = runs_[index];
  return run.first_tag <= std::to_underlying(tag) &&
         (run.held & ~run.staged & bit(std::to_underlying(tag) - run.first_tag)) != 0;
}

void Ledger::unstage(DeliveryTag tag) {
  Run& run = runs_[index_of(tag)];
  run.staged &= ~bit(std::to_underlying(tag) - run.first_tag);
}

void Ledger::drop_spent_runs() {
  for (; !runs_.empty() && runs_.front().held == 0; --spent_runs_) runs_.pop_front();
  if (spent_runs_ * 2 <= runs_.size()) return;
  std::erase_if(runs_, [](const Run& run) { return run.held == 0; });
  spent_runs_ = 0;
}

}  // namespace ackmq::dispatch
