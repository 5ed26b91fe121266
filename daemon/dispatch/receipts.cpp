#include "dispatch/receipts.h"

#include <utility>

namespace ackmq::dispatch {

void Receipts::acked(ReceiptId id) {
  if (std::to_underlying(id) < first_) return;
  Receipt& receipt = waiting_[std::to_underlying(id) - first_];
  if (--receipt.unacked_copies == 0) confirm(receipt);
}

void Receipts::committed_before(ReceiptId end) {
  while (first_ < std::to_underlying(end)) confirm(waiting_.front());
}

void Receipts::confirm(Receipt& receipt) {
  std::exchange(receipt.confirmee, nullptr)->confirm(receipt.publish_number);
  for (; !waiting_.empty() && !waiting_.front().confirmee; ++first_) waiting_.pop_front();
}

}  // namespace ackmq::dispatch
