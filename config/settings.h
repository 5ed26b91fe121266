#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "support/bytes.h"
#include "support/log.h"

namespace ackmq::config {

/// Every setting, with its default.
struct Settings {
  std::filesystem::path data_dir;
  std::string bind = "*";  ///< An IP address, "localhost", or "*" for every interface.
  std::uint16_t port = 5672;
  log::Level log_level = log::Level::kInfo;

  std::chrono::seconds heartbeat{60};
  std::chrono::milliseconds handshake_timeout{10'000};
  std::uint16_t channel_max = 2047;
  std::size_t max_message_size = 16_MiB;

  std::size_t message_cache = 64_MiB;
  std::optional<std::size_t> disk_free_limit;  ///< Unset: chosen from the size of the disk.

  /// What the first start creates. Unset: guest, who may connect from loopback only.
  std::optional<std::string> default_user;
  std::string default_pass = "guest";
  std::string default_vhost = "/";
};

}  // namespace ackmq::config
