#pragma once

#include <string>
#include <tuple>

#include "protocol/error.h"

namespace ackmq::protocol {

/// The name of the reply code that `action` throws, or "accepted".
std::string verdict(const auto& action) {
  try {
    std::ignore = action();
    return "accepted";
  } catch (const Error& error) {
    return std::string{name_of(error.code())};
  }
}

}  // namespace ackmq::protocol
