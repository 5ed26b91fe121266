#include "dispatch/committer.h"

#include <algorithm>
#include <utility>

namespace ackmq::dispatch {
namespace {

constexpr std::int64_t kFullBatchBytes = 8_MiB;
constexpr std::int64_t kCongestedBytes = 16_MiB;

}  // namespace

Committer::Committer(storage::Journal& journal, const storage::Recovered& recovered)
    : journal_{&journal},
      last_id_{recovered.last_id},
      submitted_{recovered.position},
      committed_{recovered.position} {}

storage::ObjectId Committer::new_id() {
  last_id_ = storage::ObjectId{std::to_underlying(last_id_) + 1};
  return last_id_;
}

bool Committer::congested() const { return unwritten_bytes_ + in_flight_bytes_ > kCongestedBytes; }

Instant Committer::flush(Instant now) {
  if (stopped_ || (!dirty_ && !hurried_)) return kNever;
  dirty_since_ = std::min(dirty_since_, now);
  if (committed_ != submitted_) return kNever;
  const Instant due = std::min(dirty_since_ + kLongestDelay,
                               std::min(receipts_.oldest(), kNever - kAckPatience) + kAckPatience);
  if (now < due && !hurried_ && unwritten_bytes_ < kFullBatchBytes) return due;
  seal();
  return kNever;
}

void Committer::flush_for_stop() {
  stopped_ = open_.clean_stop = true;
  seal();
}

void Committer::seal() {
  while (Participant* participant = changed_.take()) {
    participant->write_changes(open_);
    in_flight_.add(*participant);
  }
  open_.last_id = last_id_;
  submitted_ = journal_->submit(std::exchange(open_, {}));
  receipts_in_flight_end_ = receipts_.end();
  in_flight_bytes_ = std::exchange(unwritten_bytes_, 0);
  steps_ = 0;
  dirty_since_ = kNever;
  dirty_ = false;
  hurried_ = false;
}

void Committer::on_committed(Position position) {
  committed_ = position;
  if (committed_ != submitted_) return;
  in_flight_bytes_ = 0;
  receipts_.committed_before(receipts_in_flight_end_);
  while (Participant* participant = in_flight_.take()) participant->on_committed();
}

}  // namespace ackmq::dispatch
