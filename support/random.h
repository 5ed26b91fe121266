#pragma once

#include <cstddef>
#include <string>

namespace ackmq {

/// From OpenSSL's generator, so fit for secrets.
[[nodiscard]] std::string random_bytes(std::size_t count);

/// 128 random bits as 22 characters of URL-safe base64: the shape of RabbitMQ's generated names.
[[nodiscard]] std::string random_token();

}  // namespace ackmq
