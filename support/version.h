#pragma once

#include <string_view>

namespace ackmq {

[[nodiscard]] std::string_view version();

}  // namespace ackmq
