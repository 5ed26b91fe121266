// The delayed-message and consistent-hash exchanges.

#include <catch2/catch.hpp>
#include <ranges>
#include <set>

#include "fixture.h"

namespace ackmq::testing {
namespace {

using Catch::Contains;
using Catch::StartsWith;

constexpr std::string_view kDelayed = "x-delayed-message";
constexpr std::string_view kHash = "x-consistent-hash";

Flags routing_as(std::string_view type) { return {.arguments = {{"x-delayed-type", type}}}; }

/// The exchange "later", and the queue "q".
void declare_later(Host& host, std::string_view type = "fanout") {
  host.exchange("later", kDelayed, routing_as(type));
  host.queue("q");
}

Letter delayed(std::string key, const protocol::Value& ms, bool persistent = true) {
  return {.key = std::move(key),
          .headers = {{"x-delay", ms}},
          .properties = {.delivery_mode = persistent ? 2 : 1}};
}

TEST_CASE("a delayed exchange routes as its x-delayed-type does, when the message is due") {
  const auto [type, key, expected] = GENERATE(table<std::string, std::string, Names>({
      {"direct", "a.b", {"a.b"}},
      {"topic", "*.c", {"a.c"}},
      {"fanout", "any", {"a.b", "a.c"}},
      {"headers", "any", {"a.b", "a.c"}},
      {"x-consistent-hash", "1", {"a.b", "a.c"}},
  }));
  Host host;
  declare_later(host, type);
  host.publish("later", delayed("a.b", 100));
  host.publish("later", delayed("a.c", 100));
  host.bind("later", "q", key);
  host.run_for(99ms);
  CHECK(host.take("q").empty());
  host.run_for(1ms);
  CHECK(host.take_keys("q") == expected);
}

TEST_CASE("a delayed exchange needs another type of exchange as its x-delayed-type") {
  Host host;
  const auto refusal = [&](const Flags& flags) {
    return refusal_of([&] { host.exchange("later", kDelayed, flags); });
  };
  for (const Flags& flags :
       {Flags{}, routing_as("nonsense"), Flags{.arguments = {{"x-delayed-type", 1}}}}) {
    CHECK(refusal(flags) ==
          "PRECONDITION_FAILED - Invalid argument, 'x-delayed-type' must be an existing exchange "
          "type");
  }
  CHECK_THAT(refusal(routing_as(kDelayed)), Contains("can't be used for 'x-delayed-type'"));
  CHECK_FALSE(host.has_exchange("later"));
}

TEST_CASE("a delayed exchange is equivalent only to one that delays and routes alike") {
  Host host;
  declare_later(host, "direct");
  if (GENERATE(false, true)) host.restart();
  CHECK_NOTHROW(host.exchange("later", kDelayed, routing_as("direct")));
  CHECK_THAT(refusal_of([&] { host.exchange("later", kDelayed, routing_as("topic")); }),
             Contains("inequivalent arg 'x-delayed-type'"));
  CHECK_THAT(refusal_of([&] { host.exchange("later", "direct", routing_as("direct")); }),
             Contains("inequivalent arg 'type'"));
}

TEST_CASE("a message with no positive x-delay passes a delayed exchange at once") {
  Host host;
  declare_later(host);
  host.bind("later", "q");
  for (const Letter& letter : {Letter{}, delayed("", 0), delayed("", -5), delayed("", "soon")}) {
    CHECK(host.route("later", letter) == Names{"q"});
  }
}

TEST_CASE("delayed messages come out in due order, and in publish order when due together") {
  Host host;
  declare_later(host);
  host.bind("later", "q");
  host.publish("later", delayed("fourth", 60'000));
  host.publish("later", delayed("second", "2000"));
  host.publish("later", delayed("third", 2000));
  host.publish("later", delayed("first", 10, false));
  host.run_for(1min);
  CHECK(host.take_keys("q") == Names{"first", "second", "third", "fourth"});
}

TEST_CASE("a delay beyond 32 bits is kept to the millisecond, and comes out negated") {
  constexpr std::int64_t kMs = (std::int64_t{1} << 32U) + 7;
  Host host;
  declare_later(host);
  host.bind("later", "q");
  host.publish("later", delayed("key", kMs));
  host.run_for(std::chrono::milliseconds{kMs - 1});
  CHECK(host.take("q").empty());
  host.run_for(1ms);
  const auto received = host.take("q");
  REQUIRE(received.size() == 1);
  CHECK(received[0].exchange == "later");
  CHECK(received[0].headers.view().integer("x-delay") == -kMs);
  CHECK_FALSE(received[0].headers.view().find("x-death"));
}

TEST_CASE("a message is delayed once, through any number of delayed exchanges") {
  Host host;
  declare_later(host);
  host.exchange("next", kDelayed, routing_as("fanout"));
  host.bind("amq.fanout", "later");
  host.bind("later", "next");
  host.bind("next", "q");
  host.publish("amq.fanout", delayed("key", 100));
  CHECK(host.take("q").empty());
  host.run_for(100ms);
  CHECK(host.take_keys("q") == Names{"key"});
}

TEST_CASE("a delayed message keeps its CC and BCC keys") {
  Host host;
  declare_later(host, "direct");
  host.queue("blind");
  for (const char* name : {"q", "blind"}) host.bind("later", name, name);
  host.publish("later", {.key = "k", .headers = {{"x-delay", 5}}, .cc = {"q"}, .bcc = {"blind"}});
  host.run_for(5ms);
  CHECK(host.take_keys("q") == Names{"k"});
  CHECK(host.take_keys("blind") == Names{"k"});
}

TEST_CASE("a persistent message with no route when it is due is sent on, once, when it has one") {
  Host host;
  declare_later(host);
  host.publish("later", delayed("kept", 100));
  host.publish("later", delayed("transient", 100, false));
  host.run_for(1h);
  if (GENERATE(false, true)) host.restart();
  host.run_for(1h);
  host.bind("later", "q");
  host.run_for(1s);
  CHECK(host.take_keys("q") == Names{"kept"});
  host.restart();
  host.run_for(1h);
  CHECK(host.take("q").empty());
}

TEST_CASE("persistent delayed messages survive a restart, and the time shut down counts") {
  Host host;
  declare_later(host);
  host.bind("later", "q");
  host.publish("later", delayed("still waiting", 10'000));
  host.publish("later", delayed("overdue", 1000));
  host.publish("later", delayed("transient", 1000, false));
  host.restart(9s);
  CHECK(host.take_keys("q") == Names{"overdue"});
  host.run_for(1s);
  CHECK(host.take_keys("q") == Names{"still waiting"});
}

TEST_CASE("deleting a delayed exchange deletes the messages that wait or are kept in it") {
  Host host;
  declare_later(host);
  host.publish("later", delayed("unroutable", 1));
  host.publish("later", delayed("waiting", 60'000));
  host.run_for(1s);
  REQUIRE_FALSE(host.journal().holds_only_definitions());
  host->delete_exchange("later", false);
  declare_later(host);
  host.bind("later", "q");
  host.run_for(1h);
  CHECK(host.journal().holds_only_definitions());
  CHECK(host.take("q").empty());
}

/// The exchange "hash", with a queue for each weight: "a", "b" and so on.
void declare_hash(Host& host, const Names& weights, const Table& arguments = {}) {
  host.exchange("hash", kHash, {.arguments = arguments});
  for (std::string name = "a"; const std::string& weight : weights) {
    host.queue(name);
    host.bind("hash", name, weight);
    ++name[0];
  }
}

constexpr int kKeys = 4000;

/// The one queue for each of many keys.
Names spread(Host& host) {
  Names queues;
  for (int key = 0; key < kKeys; ++key) {
    queues.append_range(host.route("hash", {.key = std::to_string(key)}));
  }
  REQUIRE(queues.size() == kKeys);
  return queues;
}

double share_of(const Names& queues, std::string_view name) {
  return static_cast<double>(std::ranges::count(queues, name)) / kKeys;
}

TEST_CASE("a hash exchange shares keys out in proportion to the weights") {
  Host host;
  declare_hash(host, {"1", "2", "5"});
  const Names queues = spread(host);
  CHECK(share_of(queues, "a") == Approx(0.125).margin(0.03));
  CHECK(share_of(queues, "b") == Approx(0.25).margin(0.03));
  CHECK(share_of(queues, "c") == Approx(0.625).margin(0.03));
}

TEST_CASE("a key keeps its queue across a restart, and whatever the order of the bindings") {
  Host host;
  declare_hash(host, {"1", "1", "1"});
  const Names before = spread(host);
  host.unbind("hash", "a", "1");
  host.bind("hash", "a", "1");
  CHECK(spread(host) == before);
  host.restart();
  CHECK(spread(host) == before);
}

TEST_CASE("a key keeps its queue from one release to the next") {
  Host host;
  declare_hash(host, {"1", "1", "1"});
  CHECK(std::ranges::fold_left(spread(host) | std::views::take(24), std::string{}, std::plus{}) ==
        "bbccacbcabcaaabaacaccbbc");
}

TEST_CASE("removing a queue from a hash exchange moves only its own keys") {
  Host host;
  declare_hash(host, {"1", "2", "1"});
  const Names before = spread(host);
  host.delete_queue("b");
  const Names after = spread(host);
  CHECK(std::ranges::equal(before, after, [](const std::string& was, const std::string& is) {
    return was == "b" ? is != "b" : is == was;
  }));
  CHECK(share_of(after, "a") == Approx(0.5).margin(0.03));
}

TEST_CASE("hash-header and hash-property choose the queue in place of the routing key") {
  const auto [argument, source] = GENERATE(table<std::string, std::string>({
      {"hash-header", "tenant"},
      {"hash-property", "message_id"},
      {"hash-property", "correlation_id"},
      {"hash-property", "timestamp"},
  }));
  Host host;
  declare_hash(host, {"1", "1", "1"}, {{argument, source}});
  std::set<Names> reached;
  for (std::uint8_t number = 0; number < 50; ++number) {
    const std::string value = std::to_string(number);
    Letter letter;
    if (source == "tenant") letter.headers.add(source, value);
    if (source == "message_id") letter.properties.message_id = value;
    if (source == "correlation_id") letter.properties.correlation_id = value;
    if (source == "timestamp") letter.properties.timestamp = number;
    const Names queues = host.route("hash", letter);
    letter.key = value;
    CHECK(host.route("hash", letter) == queues);
    reached.insert(queues);
  }
  CHECK(reached == std::set<Names>{{"a"}, {"b"}, {"c"}});
  CHECK(host.route("hash", {.key = "has nothing to hash"}).size() == 1);
}

TEST_CASE("a hash exchange refuses a weight that is not a positive integer") {
  Host host;
  declare_hash(host, {});
  host.queue("q");
  for (const char* key : {"", "heavy", "1.5", "1 ", "99999999999999999999"}) {
    CHECK_THAT(refusal_of([&] { host.bind("hash", "q", key); }), Contains("must be an integer"));
  }
  for (const char* key : {"0", "-1"}) {
    CHECK_THAT(refusal_of([&] { host.bind("hash", "q", key); }), Contains("greater than 0"));
  }
  CHECK(host.route("hash").empty());
}

TEST_CASE("a hash exchange refuses an unknown property, and both a header and a property") {
  Host host;
  const Table arguments = GENERATE(Table{{"hash-property", "app_id"}}, Table{{"hash-property", 1}},
                                   Table{{"hash-property", "timestamp"}, {"hash-header", "h"}});
  CHECK_THAT(refusal_of([&] { declare_hash(host, {}, arguments); }),
             StartsWith("PRECONDITION_FAILED"));
  CHECK_FALSE(host.has_exchange("hash"));
}

TEST_CASE("a queue and an exchange of one name each get their share of a hash exchange") {
  Host host;
  declare_hash(host, {"1"});
  host.exchange("a", "fanout");
  host.queue("behind");
  host.bind("a", "behind");
  host.bind("hash", "a", "1");
  CHECK(share_of(spread(host), "behind") == Approx(0.5).margin(0.03));
}

}  // namespace
}  // namespace ackmq::testing
