#include "support/version.h"

namespace ackmq {

std::string_view version() { return ACKMQ_VERSION; }

}  // namespace ackmq
