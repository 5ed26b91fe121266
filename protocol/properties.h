#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/table.h"

namespace ackmq::protocol {

/// A message's properties, borrowed from their encoded bytes.
struct Properties {
  std::optional<std::string_view> content_type;
  std::optional<std::string_view> content_encoding;
  std::optional<TableView> headers;
  std::optional<std::uint8_t> delivery_mode;
  std::optional<std::uint8_t> priority;
  std::optional<std::string_view> correlation_id;
  std::optional<std::string_view> reply_to;
  std::optional<std::string_view> expiration;
  std::optional<std::string_view> message_id;
  std::optional<std::uint64_t> timestamp;
  std::optional<std::string_view> type;
  std::optional<std::string_view> user_id;
  std::optional<std::string_view> app_id;
  std::optional<std::string_view> cluster_id;

  void fields(this auto& p, auto visit) {
    visit(p.content_type, p.content_encoding, p.headers, p.delivery_mode, p.priority,
          p.correlation_id, p.reply_to, p.expiration, p.message_id, p.timestamp, p.type, p.user_id,
          p.app_id, p.cluster_id);
  }

  /// Throws unless `bytes` is well formed, headers included.
  [[nodiscard]] static Properties decode(Bytes bytes);
  [[nodiscard]] std::string encode() const;

  [[nodiscard]] bool persistent() const { return delivery_mode == 2; }
};

}  // namespace ackmq::protocol
