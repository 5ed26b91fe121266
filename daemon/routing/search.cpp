#include "routing/search.h"

#include "protocol/error.h"

namespace ackmq::routing {

void Search::start(const Address& address) {
  address_ = &address;
  steps_ = 0;
  conditions.reset();
}

void Search::throw_too_long() {
  throw protocol::Error{protocol::ReplyCode::kPreconditionFailed,
                        "routing this message takes more than {} steps", kMostSteps};
}

}  // namespace ackmq::routing
