#include <catch2/catch.hpp>

#include "dispatch/queue_arguments.h"
#include "fixture.h"
#include "refusal.h"

namespace ackmq::testing {
namespace {

using namespace std::chrono_literals;
using Catch::Contains;
using Catch::StartsWith;

TEST_CASE("a persistent publish is confirmed only after the journal commits it") {
  OneQueue broker;
  broker.journal.hold_commits();
  broker.publish({"q"});
  broker.run_for(1min);
  CHECK(broker.confirms.empty());
  broker.journal.release_commits();
  broker.run();
  CHECK(broker.confirms == Numbers{1});
}

TEST_CASE("a publish that no restart would keep is confirmed at once") {
  OneQueue broker;
  broker.declare("scratch", {}, false);
  broker.publish({"q"}, {.persistent = false});
  broker.publish({"scratch"});
  broker.publish({});
  CHECK(broker.confirms == Numbers{1, 2, 3});
}

TEST_CASE("a publish is confirmed before its commit once every durable queue has had it acked") {
  OneQueue broker;
  broker.declare("other");
  broker.journal.hold_commits();
  broker.publish({"q", "other"});
  Channel& channel = broker.consumer();
  channel.get("other");
  REQUIRE(channel.ack(1));
  CHECK(broker.confirms.empty());
  REQUIRE(channel.ack(2));
  CHECK(broker.confirms == Numbers{1});
}

TEST_CASE("a reject is not an ack, so the confirm still waits for the commit") {
  OneQueue broker;
  broker.journal.hold_commits();
  broker.publish({"q"});
  REQUIRE(broker.consumer().reject(1));
  broker.run_for(kAWhile);
  CHECK(broker.confirms.empty());
  broker.journal.release_commits();
  broker.run();
  CHECK(broker.confirms == Numbers{1});
}

TEST_CASE("an ack in a transaction confirms no publish, since a crash could still undo it") {
  OneQueue broker;
  broker.journal.hold_commits();
  broker.publish({"q"});
  Channel& channel = broker.consumer();
  channel.transactional = true;
  REQUIRE(channel.ack(1));
  CHECK(broker.confirms.empty());
  channel.commit();
  broker.run_for(kAWhile);
  CHECK(broker.confirms.empty());
  broker.journal.release_commits();
  broker.run();
  CHECK(broker.confirms == Numbers{1});
}

TEST_CASE("a message that is acked before its batch is sealed is never written") {
  OneQueue broker;
  Channel& channel = broker.consumer();
  broker.publish({"q"}, {.count = 2});
  broker.dispatch();
  REQUIRE(channel.ack(1));
  broker.run_for(kAWhile);
  CHECK(broker.journal.records_written() == 1);
}

TEST_CASE("an ack reaches the disk within 100 ms though nothing else happens") {
  OneQueue broker;
  broker.publish({"q"}, {.count = 3});
  REQUIRE(broker.consumer().ack(2));
  broker.run_for(100ms);
  broker.crash();
  CHECK(broker.consumer().messages() == Numbers{1, 3});
}

TEST_CASE("a requeued message goes back to its place, flagged") {
  OneQueue broker;
  broker.publish({"q"}, {.count = 5});
  Channel& first = broker.consumer(3);
  REQUIRE(first.requeue(3));
  REQUIRE(first.ack(2));
  first.close();
  const Channel& second = broker.consumer();
  CHECK(second.messages() == Numbers{1, 3, 4, 5});
  CHECK(second.redelivered() == Numbers{1, 3});
}

TEST_CASE("after a clean stop exactly the delivered messages are flagged") {
  OneQueue broker;
  broker.publish({"q"}, {.count = 5});
  broker.consumer(2);
  broker.stop_and_start();
  const Channel& channel = broker.consumer();
  CHECK(channel.messages() == from_to(1, 5));
  CHECK(channel.redelivered() == Numbers{1, 2});
}

TEST_CASE("delivery runs at most 10,000 messages past the mark on disk") {
  OneQueue broker;
  broker.publish({"q"}, {.count = 12'000});
  broker.run_for(kAWhile);
  broker.journal.hold_commits();
  const Channel& channel = broker.consumer();
  CHECK(channel.messages().size() == 10'000);

  SECTION("and goes on once the mark is committed") {
    broker.journal.release_commits();
    broker.run();
    CHECK(channel.messages() == from_to(1, 12'000));
  }
  SECTION("so a crash flags that many, and no more") {
    broker.crash();
    CHECK(broker.consumer().redelivered() == from_to(1, 10'000));
  }
}

TEST_CASE("a backlog beyond the cache budget waits on disk, and comes back in order") {
  OneQueue broker{1_MiB};
  const bool persistent = GENERATE(true, false);
  for (int burst = 0; burst < 100; ++burst) {
    broker.publish({"q"}, {.count = 100, .bytes = 1_KiB, .persistent = persistent});
    broker.run_for(kAWhile);
    REQUIRE(broker.cached_bytes() <= 1_MiB);
  }
  CHECK(broker.consumer().messages() == from_to(1, 10'000));
  CHECK(broker.cached_bytes() <= 1_MiB);
  // What had to be read was not in memory.
  CHECK(broker.journal.records_read() >= 10'000 - 1024);
}

TEST_CASE("a start reads no message, and drops the transient ones that were paged out") {
  OneQueue broker{1};
  broker.publish({"q"}, {.persistent = false});
  broker.publish({"q"});
  broker.run_for(kAWhile);
  REQUIRE(broker.journal.records_stored() == 2);
  broker.stop_and_start();
  CHECK(broker.ready("q") == 1);
  CHECK(broker.journal.records_read() == 0);
  CHECK(broker.consumer().messages() == Numbers{2});
}

TEST_CASE("a read that a purge overtakes brings nothing back") {
  OneQueue broker{1};
  broker.publish({"q"}, {.count = 3});
  broker.run_for(kAWhile);
  broker.journal.hold_reads();
  const Channel& channel = broker.consumer();
  REQUIRE(broker.journal.perform_read());
  CHECK(broker.purge("q") == 3);
  broker.publish({"q"});
  broker.journal.release_reads();
  broker.run_for(kAWhile);
  CHECK(channel.messages() == Numbers{4});
}

TEST_CASE("a straggler is rewritten alone, so that it does not pin its block") {
  OneQueue broker{GENERATE(std::size_t{1}, 64_MiB)};
  broker.publish({"q"}, {.count = 100, .bytes = 1_KiB});
  Channel& channel = broker.consumer();
  broker.run_for(kAWhile);
  REQUIRE(channel.ack_through(99));
  broker.run_for(kAWhile);
  CHECK(broker.journal.records_stored() == 100);
  broker.run_for(10s);
  CHECK(broker.journal.records_stored() == 1);
  broker.crash();
  CHECK(broker.consumer().redelivered() == Numbers{100});
}

TEST_CASE("consumers take turns, and a busy one is passed over") {
  OneQueue broker;
  Channel& channel = broker.open_channel();
  channel.consume("q", {.tag = "a"});
  channel.consume("q", {.tag = "busy", .prefetch = 1});
  channel.consume("q", {.tag = "c"});
  broker.publish({"q"}, {.count = 7});
  broker.run();
  CHECK(channel.messages_of("a") == Numbers{1, 4, 6});
  CHECK(channel.messages_of("busy") == Numbers{2});
  CHECK(channel.messages_of("c") == Numbers{3, 5, 7});
}

TEST_CASE("a consumer of low priority gets only what a higher one has no room for") {
  OneQueue broker;
  Channel& channel = broker.open_channel();
  channel.consume("q", {.tag = "low", .priority = -1});
  channel.consume("q", {.tag = "high", .priority = 5, .prefetch = 2});
  broker.publish({"q"}, {.count = 3});
  broker.run();
  REQUIRE(channel.ack(1));
  broker.publish({"q"});
  broker.run();
  CHECK(channel.messages_of("high") == Numbers{1, 2, 4});
  CHECK(channel.messages_of("low") == Numbers{3});
}

TEST_CASE("the queues behind a shared prefetch take turns at it") {
  OneQueue broker;
  broker.declare("other");
  broker.publish({"q"}, {.count = 3});
  broker.publish({"other"}, {.count = 3});
  Channel& channel = broker.open_channel();
  channel.share_prefetch(1);
  channel.consume("q", {.tag = "a"});
  broker.run();
  channel.consume("other", {.tag = "b"});
  for (Tag tag = 1; tag <= 6; ++tag) {
    broker.run();
    REQUIRE(channel.ack(tag));
  }
  CHECK(channel.messages() == Numbers{1, 2, 4, 3, 5, 6});
}

TEST_CASE("deleting a queue cancels its consumers, whose acks are then harmless") {
  OneQueue broker;
  broker.publish({"q"}, {.count = 2});
  Channel& channel = broker.consumer(1);
  broker.remove("q");
  CHECK(channel.cancelled == Names{"consumer"});
  CHECK(channel.ack(1));
  broker.run_for(kAWhile);
  CHECK(broker.journal.holds_only_definitions());
}

std::string declaring(const Table& arguments) {
  return refusal_of(
      [&] { std::ignore = dispatch::parse_queue_arguments(arguments.view(), "queue 'q'"); });
}

std::string redeclaring(const Table& current, const Table& received) {
  return refusal_of([&] {
    dispatch::check_queue_arguments_equivalent(current.view(), received.view(), "queue 'q'");
  });
}

TEST_CASE("queue arguments are accepted to the ends of their ranges, as are unknown ones") {
  CHECK(declaring({{"x-message-ttl", 0},
                   {"x-expires", dispatch::kLongestMs},
                   {"x-max-priority", 255},
                   {"x-delivery-limit", -1},
                   {"x-overflow", "reject-publish-dlx"},
                   {"x-single-active-consumer", true},
                   {"x-of-my-own", "anything"}})
            .empty());
}

TEST_CASE("a queue argument of the wrong type or out of range is refused by name") {
  static const std::string too_long(256, 'x');
  const auto [name, value] = GENERATE(table<std::string, protocol::Value>({
      {"x-message-ttl", -1},
      {"x-message-ttl", "60"},
      {"x-expires", 0},
      {"x-max-priority", 256},
      {"x-delivery-limit", -2},
      {"x-delayed-retry-multiplier", 0},
      {"x-overflow", "drop"},
      {"x-single-active-consumer", 1},
      {"x-dead-letter-exchange", too_long},
      {"x-dead-letter-routing-key", "without an exchange"},
      {"x-queue-type", "stream"},
  }));
  CHECK_THAT(declaring({{name, value}}),
             StartsWith("PRECONDITION_FAILED - invalid arg '" + name + "' for queue 'q'"));
}

TEST_CASE("a queue argument of the other queue type is refused") {
  CHECK_THAT(declaring({{"x-queue-type", "quorum"}, {"x-max-priority", 5}}),
             Contains("'x-max-priority'") && Contains("rabbit_quorum_queue"));
}

TEST_CASE("a redeclaration must agree on the known arguments only") {
  CHECK(redeclaring({{"x-of-my-own", 1}}, {{"x-queue-type", "classic"}}).empty());
  CHECK(redeclaring({{"x-message-ttl", 1}}, {{"x-message-ttl", 2}}) ==
        "PRECONDITION_FAILED - inequivalent arg 'x-message-ttl' for queue 'q': "
        "received '2' but current is '1'");
  CHECK_THAT(redeclaring({{"x-max-length", 1}}, {}), Contains("received none"));
}

}  // namespace
}  // namespace ackmq::testing
