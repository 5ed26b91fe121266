#include "access/users.h"

#include <openssl/crypto.h>

#include "protocol/error.h"
#include "support/digest.h"
#include "support/random.h"

namespace ackmq::access {
namespace {

using protocol::Error;
using protocol::ReplyCode;

constexpr std::size_t kSaltBytes = 4;

std::string salted_hash(const std::string& salt, std::string_view password) {
  return salt + sha256(salt + std::string{password});
}

bool has_password(const User& user, std::string_view password) {
  const std::string hash = salted_hash(user.password_hash.substr(0, kSaltBytes), password);
  return hash.size() == user.password_hash.size() &&
         CRYPTO_memcmp(hash.data(), user.password_hash.data(), hash.size()) == 0;
}

/// An identity to act as, which is ignored; the user; the password. A zero ends the first two.
Credentials parse_plain(Bytes response) {
  const std::size_t first = response.find('\0');
  const std::size_t second = first == Bytes::npos ? first : response.find('\0', first + 1);
  if (second == Bytes::npos) throw Error{ReplyCode::kSyntaxError, "invalid PLAIN response"};
  return {.user = response.substr(first + 1, second - first - 1),
          .password = response.substr(second + 1)};
}

Credentials parse_amqplain(Bytes response) {
  const auto table = protocol::TableView::validate(response);
  const auto user = table.string("LOGIN");
  const auto password = table.string("PASSWORD");
  if (!user || !password) {
    throw Error{ReplyCode::kSyntaxError, "AMQPLAIN auth info is missing LOGIN or PASSWORD"};
  }
  return {.user = *user, .password = *password};
}

}  // namespace

User User::with_password(std::string name, std::string_view password, bool loopback_only) {
  return {.name = std::move(name),
          .password_hash = salted_hash(random_bytes(kSaltBytes), password),
          .loopback_only = loopback_only};
}

User User::from_definition(protocol::TableView definition) {
  return {.name = std::string{definition.string("name").value_or("")},
          .password_hash = std::string{definition.string("password_hash").value_or("")},
          .loopback_only = definition.flag("loopback_only")};
}

protocol::Table User::definition() const {
  return {{"kind", "user"},
          {"name", name},
          {"password_hash", password_hash},
          {"loopback_only", loopback_only}};
}

Credentials parse_credentials(std::string_view mechanism, Bytes response) {
  if (mechanism == "PLAIN") return parse_plain(response);
  if (mechanism == "AMQPLAIN") return parse_amqplain(response);
  throw Error{ReplyCode::kCommandInvalid, "unknown authentication mechanism '{}'", mechanism};
}

void Users::add(User user) {
  std::string name = user.name;
  users_.insert_or_assign(std::move(name), std::move(user));
}

std::expected<void, std::string> Users::authenticate(const Credentials& credentials,
                                                     bool from_loopback) const {
  const auto found = users_.find(credentials.user);
  if (found == users_.end() || !has_password(found->second, credentials.password)) {
    return std::unexpected{text("user '{}' - invalid credentials", credentials.user)};
  }
  if (found->second.loopback_only && !from_loopback) {
    return std::unexpected{
        text("user '{}' can only connect via localhost. For a user who can connect from anywhere, "
             "set RABBITMQ_DEFAULT_USER and RABBITMQ_DEFAULT_PASS before the first start",
             credentials.user)};
  }
  return {};
}

}  // namespace ackmq::access
