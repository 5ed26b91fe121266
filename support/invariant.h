#pragma once

#include <source_location>

namespace ackmq {

[[noreturn, gnu::cold, gnu::noinline]] void broken_invariant(std::source_location where);

/// Stops the process, in every build: what is on disk is safer than a state known to be wrong.
inline void invariant(bool holds, std::source_location where = std::source_location::current()) {
  if (!holds) broken_invariant(where);
}

}  // namespace ackmq
