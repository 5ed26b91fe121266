#include "access/users.h"

#include <catch2/catch.hpp>
#include <set>
#include <string>

#include "protocol/error.h"

namespace ackmq::access {
namespace {

using namespace std::string_view_literals;
using Catch::Contains;
using Catch::StartsWith;
using protocol::Table;

std::string login(const User& user, const Credentials& credentials, bool from_loopback = true) {
  Users users;
  users.add(user);
  return users.authenticate(credentials, from_loopback).error_or("accepted");
}

std::string parsed(std::string_view mechanism, Bytes response) {
  try {
    const Credentials credentials = parse_credentials(mechanism, response);
    return text("{}/{}", credentials.user, credentials.password);
  } catch (const protocol::Error& error) {
    return error.what();
  }
}

TEST_CASE("a user logs in with the exact password and no other") {
  const User ada = User::with_password("ada", "secret", false);
  CHECK(login(ada, {"ada", "secret"}) == "accepted");
  for (const auto wrong : {""sv, "secre"sv, "secrets"sv, "Secret"sv, "secret\0"sv}) {
    CHECK(login(ada, {"ada", wrong}) == "user 'ada' - invalid credentials");
  }
}

TEST_CASE("an unknown user is refused in the same words as a wrong password") {
  CHECK(login(User::with_password("ada", "secret", false), {"Ada", "secret"}) ==
        "user 'Ada' - invalid credentials");
}

TEST_CASE("a hash made by RabbitMQ's scheme is accepted") {
  // The salt 908DC60A, then SHA-256 of the salt and "test12".
  const User ada{.name = "ada",
                 .password_hash =
                     "\x90\x8d\xc6\x0a"
                     "\xa5\xb9\x24\xb3\x09\x6b\x88\x97\xd6\x5a\x3b\x5f\x80\xfa\x5d\xb6"
                     "\x2a\x94\xb8\x31\x22\xcd\xf4\xf8\xfe\xad\x10\xd5\x15\xd8\xf3\x91"};
  CHECK(login(ada, {"ada", "test12"}) == "accepted");
  CHECK(login(ada, {"ada", "test13"}) != "accepted");
}

TEST_CASE("one password hashes differently under each new salt") {
  std::set<std::string> digests;
  for (int count = 0; count < 4; ++count) {
    const std::string hash = User::with_password("ada", "secret", false).password_hash;
    REQUIRE(hash.size() == 4 + 32);
    digests.insert(hash.substr(4));
  }
  CHECK(digests.size() == 4);
}

TEST_CASE("a user whose hash is empty or cut short cannot log in") {
  User ada = User::with_password("ada", "", false);
  REQUIRE(login(ada, {"ada", ""}) == "accepted");
  ada.password_hash.resize(GENERATE(0UZ, 3UZ, 4UZ, 35UZ));
  CHECK(login(ada, {"ada", ""}) == "user 'ada' - invalid credentials");
}

TEST_CASE("guest is refused from a peer that is not loopback, and the log says what to do") {
  const User guest = User::with_password("guest", "guest", true);
  CHECK(login(guest, {"guest", "guest"}, true) == "accepted");
  CHECK_THAT(login(guest, {"guest", "guest"}, false),
             Contains("can only connect via localhost") && Contains("RABBITMQ_DEFAULT_USER"));
  CHECK(login(guest, {"guest", "wrong"}, false) == "user 'guest' - invalid credentials");
}

TEST_CASE("any other user may connect from anywhere") {
  CHECK(login(User::with_password("ada", "secret", false), {"ada", "secret"}, false) == "accepted");
}

TEST_CASE("adding a user again replaces the password") {
  Users users;
  users.add(User::with_password("ada", "old", false));
  users.add(User::with_password("ada", "new", false));
  CHECK_FALSE(users.authenticate({"ada", "old"}, true).has_value());
  CHECK(users.authenticate({"ada", "new"}, true).has_value());
}

TEST_CASE("a user comes back from a stored definition, which does not hold the password") {
  const bool loopback_only = GENERATE(false, true);
  const Table stored = User::with_password("ada", "open sesame", loopback_only).definition();
  CHECK_FALSE(stored.view().bytes().contains("open sesame"));
  const User restored = User::from_definition(stored.view());
  CHECK(restored.loopback_only == loopback_only);
  CHECK(login(restored, {"ada", "open sesame"}) == "accepted");
}

TEST_CASE("PLAIN gives the user and the password, and ignores the identity to act as") {
  CHECK(parsed("PLAIN", "\0ada\0secret"sv) == "ada/secret");
  CHECK(parsed("PLAIN", "admin\0ada\0secret"sv) == "ada/secret");
  CHECK(parsed("PLAIN", "\0ada\0"sv) == "ada/");
  CHECK(parsed("PLAIN", "\0ada\0se\0cret"sv) == "ada/se\0cret"sv);
}

TEST_CASE("a PLAIN response without both separators is refused, and not quoted") {
  CHECK(parsed("PLAIN", GENERATE(""sv, "secret"sv, "\0"sv, "ada\0secret"sv)) ==
        "SYNTAX_ERROR - invalid PLAIN response");
}

TEST_CASE("AMQPLAIN gives the user and the password from a table, in any order") {
  const Table response{{"PASSWORD", "secret"}, {"other", true}, {"LOGIN", "ada"}};
  CHECK(parsed("AMQPLAIN", response.view().bytes()) == "ada/secret");
}

TEST_CASE("an AMQPLAIN response needs both of its strings") {
  for (const Table& response : {Table{}, Table{{"LOGIN", "ada"}}, Table{{"PASSWORD", "secret"}},
                                Table{{"LOGIN", "ada"}, {"PASSWORD", 1234}}}) {
    CHECK(parsed("AMQPLAIN", response.view().bytes()) ==
          "SYNTAX_ERROR - AMQPLAIN auth info is missing LOGIN or PASSWORD");
  }
}

TEST_CASE("an AMQPLAIN response that is cut anywhere is refused") {
  const Table response{{"LOGIN", "ada"}, {"PASSWORD", "secret"}};
  const Bytes whole = response.view().bytes();
  for (std::size_t size = 0; size < whole.size(); ++size) {
    CHECK_THAT(parsed("AMQPLAIN", whole.substr(0, size)),
               StartsWith("FRAME_ERROR") || StartsWith("SYNTAX_ERROR"));
  }
}

TEST_CASE("a mechanism that was not offered is refused by name") {
  CHECK(parsed("EXTERNAL", "") == "COMMAND_INVALID - unknown authentication mechanism 'EXTERNAL'");
}

}  // namespace
}  // namespace ackmq::access
