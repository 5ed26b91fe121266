#include "protocol/reader.h"

#include "protocol/error.h"

namespace ackmq::protocol {

void Reader::throw_truncated(std::size_t wanted, std::size_t left) {
  throw Error{ReplyCode::kFrameError, "cannot decode a field of {} octets: only {} are left",
              wanted, left};
}

void Reader::throw_trailing(std::size_t left) {
  throw Error{ReplyCode::kFrameError, "cannot decode {} octets after the last field", left};
}

}  // namespace ackmq::protocol
