#pragma once

#include <expected>
#include <string>
#include <string_view>

#include "protocol/table.h"
#include "support/string_map.h"

namespace ackmq::access {

struct User {
  std::string name;
  /// Four bytes of salt, then SHA-256 of the salt and the password: RabbitMQ's scheme, so that
  /// users can move between the two.
  std::string password_hash;
  bool loopback_only = false;

  [[nodiscard]] static User with_password(std::string name, std::string_view password,
                                          bool loopback_only);
  [[nodiscard]] static User from_definition(protocol::TableView definition);
  [[nodiscard]] protocol::Table definition() const;
};

/// Borrowed from a SASL response.
struct Credentials {
  std::string_view user;
  std::string_view password;
};

inline constexpr std::string_view kMechanisms = "AMQPLAIN PLAIN";

/// Throws protocol::Error for an unknown mechanism or a malformed response.
[[nodiscard]] Credentials parse_credentials(std::string_view mechanism, Bytes response);

class Users {
 public:
  void add(User user);

  /// The error says why, for our log and not for the client.
  [[nodiscard]] std::expected<void, std::string> authenticate(const Credentials& credentials,
                                                              bool from_loopback) const;

 private:
  StringMap<User> users_;
};

}  // namespace ackmq::access
