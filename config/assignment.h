#pragma once

#include <stdexcept>
#include <string>

#include "config/schema.h"

namespace ackmq::config {

/// A value that a flag, a variable or the file gives to a setting, not yet parsed.
struct Assignment {
  const Setting* setting;
  std::string value;
  std::string origin;  ///< Starts a message about the value. It holds no secret.
};

/// A mistake that stops the start. Its text is one line for the user, and holds no secret.
class Mistake : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace ackmq::config
