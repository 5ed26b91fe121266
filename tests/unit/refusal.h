#pragma once

#include <string>

#include "protocol/error.h"

namespace ackmq::testing {

/// The text that a client would be closed with, or nothing if `request` is accepted.
std::string refusal_of(auto request) {
  try {
    request();
  } catch (const protocol::Error& error) {
    return std::string{error.reply_text()};
  }
  return {};
}

}  // namespace ackmq::testing
