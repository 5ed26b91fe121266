#include "support/invariant.h"

#include <cstdlib>

#include "support/log.h"

namespace ackmq {

void broken_invariant(std::source_location where) {
  log::error("stopping on a bug: broken invariant at {}:{}", where.file_name(), where.line());
  std::abort();
}

}  // namespace ackmq
