#pragma once

#include <string>

#include "support/bytes.h"

namespace ackmq {

/// 32 raw bytes.
[[nodiscard]] std::string sha256(Bytes input);

}  // namespace ackmq
