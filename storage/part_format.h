#pragma once

#include <cstddef>
#include <cstdint>

#include "support/bytes.h"

/// A part is its records back to back, each after a header: its index in the block (16 bits) and
/// its size (32 bits). With kSharedBit in the size, the bytes are the key of a shared record.
namespace ackmq::storage {

inline constexpr std::size_t kRecordHeaderBytes = 6;
inline constexpr std::uint32_t kSharedBit = 1U << 31U;

}  // namespace ackmq::storage
