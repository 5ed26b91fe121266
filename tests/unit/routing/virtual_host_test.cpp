#include <catch2/catch.hpp>

#include "fixture.h"

namespace ackmq::testing {
namespace {

using Catch::StartsWith;

Flags with_alternate(std::string_view name) {
  return {.arguments = {{"alternate-exchange", name}}};
}

TEST_CASE("a message reaches a queue once, however many of its keys and bindings lead there") {
  Host host;
  for (const char* name : {"a", "b", "c", "d"}) {
    host.queue(name);
    host.bind("amq.direct", name, name);
  }
  host.bind("amq.direct", "a", "b");
  const Letter letter{.key = "a", .cc = {"a", "b"}, .bcc = {"c", "nowhere"}};
  CHECK(host.route("amq.direct", letter) == Names{"a", "b", "c"});
  CHECK(host.route("", letter) == Names{"a", "b", "c"});
}

TEST_CASE("a cycle of exchanges delivers to each queue once") {
  Host host;
  for (const char* name : {"x", "y"}) host.exchange(name, "fanout");
  for (const char* name : {"a", "b"}) host.queue(name);
  host.bind("x", "x");
  host.bind("x", "y");
  host.bind("y", "x");
  host.bind("x", "a");
  host.bind("y", "a");
  host.bind("y", "b");
  CHECK(host.route("x") == Names{"a", "b"});
  CHECK(host.route("y") == Names{"a", "b"});
}

TEST_CASE("an alternate exchange gets only what no binding matched") {
  Host host;
  host.exchange("x", "direct", with_alternate("spare"));
  host.queue("bound");
  host.bind("x", "bound", "key");
  CHECK(host.route("x", {.key = "other"}).empty());
  host.exchange("spare", "fanout");
  host.queue("unrouted");
  host.bind("spare", "unrouted");
  CHECK(host.route("x", {.key = "key"}) == Names{"bound"});
  CHECK(host.route("x", {.key = "other"}) == Names{"unrouted"});
}

TEST_CASE("a cycle of alternate exchanges is followed once round") {
  Host host;
  host.exchange("x", "direct", with_alternate("y"));
  host.exchange("y", "direct", with_alternate("z"));
  host.exchange("z", "direct", with_alternate("x"));
  host.queue("q");
  host.bind("z", "q", "key");
  CHECK(host.route("x", {.key = "key"}) == Names{"q"});
  CHECK(host.route("x", {.key = "other"}).empty());
}

TEST_CASE("an internal exchange is reached only through another") {
  Host host;
  host.exchange("inner", "fanout", {.internal = true});
  host.queue("q");
  host.bind("amq.fanout", "inner");
  host.bind("inner", "q");
  CHECK(host.route("amq.fanout") == Names{"q"});
  CHECK_THAT(refusal_of([&] { host.route("inner"); }), StartsWith("ACCESS_REFUSED"));
}

TEST_CASE("a binding is the same whatever the order of its arguments") {
  Host host;
  host.queue("q");
  host.bind("amq.fanout", "q", "", {{"a", 1}, {"b", 2}});
  host.bind("amq.fanout", "q", "", {{"b", 2}, {"a", 1}});
  host.unbind("amq.fanout", "q", "", {{"a", 1}});
  CHECK(host.route("amq.fanout") == Names{"q"});
  host.unbind("amq.fanout", "q", "", {{"b", 2}, {"a", 1}});
  CHECK(host.route("amq.fanout").empty());
}

TEST_CASE("an auto-delete exchange goes with its last binding") {
  Host host;
  host.exchange("x", "direct", {.auto_delete = true});
  host.queue("q");
  host.bind("x", "q", "one");
  host.bind("x", "q", "two");
  host.unbind("x", "q", "one");
  CHECK(host.has_exchange("x"));
  host.unbind("x", "q", "two");
  CHECK_FALSE(host.has_exchange("x"));
}

TEST_CASE("the last consumer takes a chain of auto-delete objects with it, however long") {
  Host host;
  host.queue("0", {.auto_delete = true});
  for (int link = 1; link <= 10'000; ++link) {
    host.exchange(std::to_string(link), "fanout", {.auto_delete = true});
    host.bind(std::to_string(link), std::to_string(link - 1));
  }
  REQUIRE(host.route("10000") == Names{"0"});
  host.lose_last_consumer("0");
  CHECK_FALSE(host.has_queue("0"));
  CHECK_FALSE(host.has_exchange("10000"));
  host.restart();
  CHECK(host.stored_definitions() == 0);
}

TEST_CASE("deleting one of a cycle of auto-delete exchanges deletes them all") {
  Host host;
  for (const char* name : {"x", "y"}) host.exchange(name, "fanout", {.auto_delete = true});
  host.bind("x", "y");
  host.bind("y", "x");
  host->delete_exchange("x", false);
  CHECK_FALSE(host.has_exchange("y"));
  host.restart();
  CHECK(host.stored_definitions() == 0);
}

TEST_CASE("the broker's own stop deletes no auto-delete queue") {
  Host host;
  host.queue("q", {.auto_delete = true});
  host.begin_stop();
  host.lose_last_consumer("q");
  host.restart();
  CHECK(host.has_queue("q"));
}

TEST_CASE("an exclusive queue is locked to its client, and goes with it") {
  Host host;
  host.queue("q", {.exclusive = true});
  const routing::Client other;
  CHECK_THAT(refusal_of([&] { std::ignore = host->queue("q", other); }),
             StartsWith("RESOURCE_LOCKED"));
  host->client_left(host.client);
  CHECK_FALSE(host.has_queue("q"));
}

TEST_CASE("a restart brings back durable objects with their flags, arguments and bindings") {
  Host host;
  const Flags inner{.auto_delete = true, .internal = true};
  const Flags limited{.arguments = {{"x-max-length", 5}}};
  host.exchange("x", "topic", with_alternate("amq.fanout"));
  host.exchange("inner", "headers", inner);
  host.queue("q", limited);
  host.queue("unrouted");
  host.bind("x", "inner", "a.*");
  host.bind("inner", "q", "", {{"colour", "red"}});
  host.bind("amq.fanout", "unrouted");
  host.restart();
  CHECK(host.route("x", {.key = "a.b", .headers = {{"colour", "red"}}}) == Names{"q"});
  CHECK(host.route("x", {.key = "a.b", .headers = {{"colour", "blue"}}}).empty());
  CHECK(host.route("x", {.key = "b"}) == Names{"unrouted"});
  CHECK_NOTHROW(host.exchange("inner", "headers", inner));
  CHECK_NOTHROW(host.queue("q", limited));
  CHECK_THAT(refusal_of([&] { host.queue("q"); }), StartsWith("PRECONDITION_FAILED"));
}

TEST_CASE("a restart brings back nothing that was transient, exclusive, unbound or deleted") {
  Host host;
  host.exchange("transient", "fanout", {.durable = false});
  host.queue("kept");
  host.queue("scratch", {.durable = false});
  host.queue("private", {.exclusive = true});
  host.queue("deleted");
  for (const char* name : {"kept", "scratch", "private", "deleted"}) host.bind("amq.fanout", name);
  host.bind("transient", "kept");
  host.unbind("amq.fanout", "kept");
  host.delete_queue("deleted");
  host.restart();
  CHECK(host.has_queue("kept"));
  CHECK(host.stored_definitions() == 1);
}

TEST_CASE("a refused request changes nothing") {
  Host host;
  host.queue("q");
  CHECK_THROWS(host.bind("amq.headers", "q", "", {{"x-match", "most"}}));
  CHECK_THROWS(host.exchange("x", "no such type"));
  CHECK_THROWS(host.queue("bad", {.arguments = {{"x-message-ttl", -1}}}));
  CHECK(host.route("amq.headers").empty());
  CHECK_FALSE(host.has_exchange("x"));
  CHECK_FALSE(host.has_queue("bad"));
  host.restart();
  CHECK(host.stored_definitions() == 1);
}

TEST_CASE("a queue that is unused for its x-expires goes, with its messages and bindings") {
  Host host;
  host.queue("q", {.arguments = {{"x-expires", 1000}}});
  host.exchange("x", "fanout", {.auto_delete = true});
  host.bind("x", "q");
  host.run_for(999ms);
  CHECK(host.take("q").empty());
  host.run_for(500ms);
  host.publish("x", {.key = "a publish is no use, as a get is"});
  host.run_for(499ms);
  CHECK(host.has_queue("q"));
  host.run_for(1ms);
  CHECK_FALSE(host.has_queue("q"));
  CHECK_FALSE(host.has_exchange("x"));
  host.restart();
  CHECK(host.stored_definitions() == 0);
  CHECK(host.journal().holds_only_definitions());
}

TEST_CASE("a restart starts a queue's x-expires afresh") {
  Host host;
  host.queue("q", {.arguments = {{"x-expires", 1000}}});
  host.restart(1h);
  host.run_for(999ms);
  CHECK(host.has_queue("q"));
  host.run_for(1ms);
  CHECK_FALSE(host.has_queue("q"));
}

TEST_CASE("a queue with only a parked or a delayed message is not empty") {
  Host host;
  host.queue("q", {.arguments = GENERATE(Table{{"x-delivery-limit", 0}},
                                         Table{{"x-delayed-retry-min", 60'000}})});
  host.publish("", {.key = "q"});
  host.take("q", dispatch::Outcome::kRequeue);
  REQUIRE(host.take("q").empty());
  CHECK(refusal_of([&] { host->delete_queue("q", host.client, false, true); }) ==
        "PRECONDITION_FAILED - queue 'q' in vhost '/' not empty");
  CHECK(host.has_queue("q"));
}

TEST_CASE("a dead letter goes by all of its keys, unless a dead-letter routing key replaces them") {
  Host host;
  const Names names{"key", "copy", "blind", "instead"};
  host.exchange("dead", "direct", {.internal = true});
  for (const std::string& name : names) {
    host.queue(name);
    host.bind("dead", name, name);
  }
  const bool replaced = GENERATE(false, true);
  Table arguments{{"x-dead-letter-exchange", GENERATE(as<std::string>{}, "dead", "")}};
  if (replaced) arguments.add("x-dead-letter-routing-key", "instead");
  host.queue("q", {.arguments = arguments});
  host.bind("amq.fanout", "q");
  host.publish("amq.fanout", {.key = "key", .cc = {"copy"}, .bcc = {"blind"}});
  host.restart();
  host.take("q", dispatch::Outcome::kReject);

  Names reached;
  for (const std::string& name : names) {
    for (const Received& letter : host.take(name)) {
      reached.push_back(name);
      CHECK(letter.key == (replaced ? "instead" : "key"));
      CHECK_FALSE(letter.headers.view().bytes().contains("blind"));
    }
  }
  CHECK(reached == (replaced ? Names{"instead"} : Names{"key", "copy", "blind"}));
}

TEST_CASE("a message whose search is too long is refused, or parked if it is a dead letter") {
  Host host;
  host.queue("end");
  for (int number = 0; number < 2000; ++number) {
    host.bind("amq.direct", "end", "k", {{"number", number}});
  }
  const Letter letter{.key = "q", .cc = Names(routing::Search::kMostSteps / 2000, "k")};
  CHECK(refusal_of([&] { host.route("amq.direct", letter); }) ==
        "PRECONDITION_FAILED - routing this message takes more than 4000000 steps");
  CHECK(host.route("amq.direct", {.key = "k"}) == Names{"end"});

  host.queue("q", {.arguments = {{"x-dead-letter-exchange", "amq.direct"}}});
  host.publish("", letter);
  host.take("q", dispatch::Outcome::kReject);
  CHECK(host->queue("q", host.client).parked_count() == 1);
  CHECK(host.take("end").empty());
}

TEST_CASE("at the memory limit, only new definitions are refused, until one is deleted") {
  Host host;
  const auto others = host.catalog().charge(routing::Catalog::kMostMemoryBytes - 1_MiB);
  host.queue("q");
  host.exchange("x", "direct");
  host.bind("x", "q", "key");
  const Table large{{"padding", std::string(1_MiB, 'x')}};
  const std::string_view kind = GENERATE("queue", "exchange", "binding");
  if (kind == "queue") host.queue("large", {.durable = false, .arguments = large});
  if (kind == "exchange") host.exchange("large", "direct", {.arguments = large});
  if (kind == "binding") host.bind("x", "q", "large", large);

  const auto is_full = Catch::EndsWith("have reached their limit of 1024 MiB");
  CHECK_THAT(refusal_of([&] { host.queue("new"); }), is_full);
  CHECK_THAT(refusal_of([&] { host.exchange("new", "direct"); }), is_full);
  CHECK_THAT(refusal_of([&] { host.bind("x", "q", "new"); }), is_full);
  CHECK_NOTHROW(host.queue("q"));
  CHECK_NOTHROW(host.exchange("x", "direct"));
  CHECK_NOTHROW(host.bind("x", "q", "key"));

  host.delete_queue("large");
  host->delete_exchange("large", false);
  host.unbind("x", "q", "large", large);
  CHECK_NOTHROW(host.queue("new"));
}

TEST_CASE("large headers count towards the search at each exchange that reads them") {
  const auto [type, arguments] = GENERATE(table<std::string, Table>({
      {"direct", Table{}},
      {"x-consistent-hash", Table{{"hash-header", "CC"}}},
      {"x-delayed-message", Table{{"x-delayed-type", "fanout"}}},
  }));
  Host host;
  for (int number = 0; number < 400; ++number) {
    host.exchange(std::to_string(number), type, {.arguments = arguments});
    host.bind("amq.fanout", std::to_string(number));
  }
  CHECK_NOTHROW(host.route("amq.fanout", {.cc = {std::string(1_KiB, 'x')}}));
  CHECK_THAT(refusal_of([&] { host.route("amq.fanout", {.cc = {std::string(100_KiB, 'x')}}); }),
             Catch::EndsWith("steps"));
}

}  // namespace
}  // namespace ackmq::testing
