#include <catch2/catch.hpp>
#include <set>

#include "fixture.h"

namespace ackmq::testing {
namespace {

using namespace std::chrono_literals;
using Counts = std::vector<std::uint64_t>;
using Millis = std::vector<std::int64_t>;

enum class Restart : std::uint8_t { kStop, kCrash };
using enum Restart;

constexpr std::size_t kRoomy = 64_MiB;
constexpr std::size_t kNoCache = 1;

/// With the queue "dead" behind the exchange "dlx".
struct Broker : OneQueue {
  explicit Broker(const Table& arguments, std::size_t cache_bytes = kRoomy)
      : OneQueue{arguments, cache_bytes} {
    declare("dead");
    bind("dlx", {"dead"});
    run_for(kAWhile);
  }

  /// Once all is on disk.
  void restart(Restart how, Duration downtime = {}) {
    run_for(kAWhile);
    if (how == kCrash) return crash(downtime);
    stop_and_start(downtime);
  }

  /// Requeues the channel's last delivery, and any that directly follows.
  void fail(Channel& channel, int times = 1) {
    for (; times > 0; --times) {
      REQUIRE(channel.requeue(channel.last().tag));
      run();
    }
  }

  /// How long the next message waits after each of its failures.
  Millis waits(int failures) {
    publish({"q"});
    Channel& channel = consumer();
    Millis waits;
    for (; failures > 0; --failures) {
      const Instant failed_at = now();
      fail(channel);
      run_for(1h);
      waits.push_back((channel.last().at - failed_at) / 1ms);
    }
    return waits;
  }

  /// Takes all that is in a queue, as "1 rejected".
  Names letters(const std::string& queue = "dead") {
    Channel& channel = consumer(0, queue);
    Names letters;
    for (const Received& each : channel.received()) {
      letters.push_back(std::to_string(each.message) + " " + each.reason);
    }
    REQUIRE(channel.ack_through(0));
    channel.close();
    return letters;
  }

  /// The first `count` messages go to a worker that dies with them.
  void lose_worker_with(std::uint32_t count) {
    consumer(count).close(Outcome::kConnectionLost);
    run();
  }
};

Counts delivery_counts(const Channel& channel) {
  Counts counts;
  for (const Received& each : channel.received()) counts.push_back(each.delivery_count);
  return counts;
}

// Delivery limits.

TEST_CASE("a delivery limit of N gives N+1 counted attempts, then a dead letter") {
  Broker broker{{{"x-delivery-limit", 2}, {"x-dead-letter-exchange", "dlx"}},
                GENERATE(kRoomy, kNoCache)};
  broker.publish({"q"});
  Channel& channel = broker.consumer();
  broker.fail(channel, 3);
  CHECK(delivery_counts(channel) == Counts{0, 1, 2});
  CHECK(broker.letters() == Names{"1 delivery_limit"});
}

TEST_CASE("a quorum queue has a limit of 20 unless it is -1, and a plain queue counts nothing") {
  const auto [arguments, deliveries, last_count] = GENERATE(table<Table, Tag, std::uint64_t>({
      {Table{{"x-queue-type", "quorum"}}, 21, 20},
      {Table{{"x-queue-type", "quorum"}, {"x-delivery-limit", -1}}, 22, 21},
      {Table{}, 22, 0},
  }));
  Broker broker{arguments};
  broker.publish({"q"});
  Channel& channel = broker.consumer();
  broker.fail(channel, 21);
  CHECK(channel.last().tag == deliveries);
  CHECK(channel.last().delivery_count == last_count);
}

TEST_CASE("a closed channel is a failed attempt, and a recover or a restart is not") {
  Broker broker{{{"x-delivery-limit", 5}}, GENERATE(kRoomy, kNoCache)};
  broker.publish({"q"});
  broker.consumer().close();
  broker.consumer().recover();
  broker.restart(GENERATE(kStop, kCrash));
  CHECK(delivery_counts(broker.consumer()) == Counts{1});
}

// Backoff.

TEST_CASE("a backoff grows with the failures, or by its multiplier, up to its cap") {
  CHECK(Broker{{{"x-delayed-retry-min", 100}}}.waits(4) == Millis{100, 200, 300, 400});
  CHECK(Broker{{{"x-delayed-retry-min", 100}, {"x-delayed-retry-multiplier", 3}}, kNoCache}.waits(
            4) == Millis{100, 300, 900, 2700});
  CHECK(Broker{{{"x-delayed-retry-min", 100}, {"x-delayed-retry-max", 250}}}.waits(4) ==
        Millis{100, 200, 250, 250});
}

TEST_CASE("jitter spreads the waits below the cap") {
  Broker broker{{{"x-delayed-retry-min", 1000},
                 {"x-delayed-retry-max", 1000},
                 {"x-delayed-retry-jitter", 40}}};
  const auto [shortest, longest] = std::ranges::minmax(broker.waits(50));
  CHECK(shortest >= 600);
  CHECK(shortest < 700);
  CHECK(longest > 900);
  CHECK(longest <= 1000);
}

TEST_CASE("the retry type says which failures wait") {
  const auto [type, nack_waits, close_waits] = GENERATE(table<std::string, bool, bool>({
      {"all", true, true},
      {"returned", true, false},
      {"failed", false, true},
      {"disabled", false, false},
  }));
  Broker broker{{{"x-delayed-retry-min", 1000}, {"x-delayed-retry-type", type}}};
  broker.publish({"q"}, {.count = 2});
  Channel& channel = broker.consumer();
  REQUIRE(channel.requeue(1));
  channel.close();
  broker.run();
  const Numbers at_once = broker.consumer().messages();
  CHECK(std::ranges::contains(at_once, 1U) != nack_waits);
  CHECK(std::ranges::contains(at_once, 2U) != close_waits);
}

TEST_CASE("a message in backoff frees its slot and is passed, then goes first when due") {
  Broker broker{{{"x-delayed-retry-min", 1000}}, GENERATE(kRoomy, kNoCache)};
  broker.publish({"q"}, {.count = 3});
  Channel& channel = broker.consumer(1);
  broker.fail(channel);
  CHECK(broker.delayed("q") == 1);
  broker.run_for(1s);
  REQUIRE(channel.ack(2));
  broker.run();
  CHECK(channel.messages() == Numbers{1, 2, 1});
  CHECK(channel.redelivered() == Numbers{1});
}

TEST_CASE("a backoff goes on across a restart, and downtime counts") {
  Broker broker{{{"x-delayed-retry-min", 60'000}}, GENERATE(kRoomy, kNoCache)};
  broker.publish({"q"});
  broker.fail(broker.consumer());
  const Instant failed_at = broker.now();
  broker.restart(GENERATE(kStop, kCrash), 20s);
  const Channel& channel = broker.consumer();
  broker.run_for(1h);
  CHECK(delivery_counts(channel) == Counts{1});
  CHECK(channel.last().at == failed_at + 1min);
}

TEST_CASE("a backoff is kept though a restart comes before its message is paged in") {
  Broker broker{{{"x-delayed-retry-min", 60'000}}, kNoCache};
  broker.publish({"q"});
  Channel& first = broker.consumer();
  broker.run_for(kAWhile);
  broker.journal.hold_reads();
  broker.fail(first);
  const Instant failed_at = broker.now();
  broker.restart(GENERATE(kStop, kCrash));
  const Channel& second = broker.consumer();
  broker.run_for(1h);
  CHECK(delivery_counts(second) == Counts{1});
  CHECK(second.last().at == failed_at + 1min);
}

TEST_CASE("a backoff that ends while its message is paged in waits no longer") {
  Broker broker{{{"x-delayed-retry-min", 10}}, kNoCache};
  broker.publish({"q"});
  Channel& channel = broker.consumer();
  broker.run_for(kAWhile);
  broker.journal.hold_reads();
  broker.fail(channel);
  broker.run_for(kAWhile);
  broker.journal.release_reads();
  broker.run();
  CHECK(channel.messages() == Numbers{1, 1});
}

TEST_CASE("a queue that is deleted as its last backoff ends leaves nothing in the store") {
  Broker broker{{{"x-delayed-retry-min", 1000}}};
  broker.publish({"q"});
  broker.consumer().close();
  broker.run_for(1s);
  broker.remove("q");
  broker.run_for(kAWhile);
  CHECK(broker.journal.holds_only_definitions());
}

TEST_CASE("a message remembers its count of failures, and the last few in detail") {
  Broker broker{{{"x-delayed-retry-min", 10}}, GENERATE(kRoomy, kNoCache)};
  broker.publish({"q"});
  Channel& first = broker.consumer();
  CHECK(first.last().history.empty());
  for (int failure = 0; failure < 3; ++failure) {
    broker.fail(first);
    broker.run_for(1s);
  }
  const Instant lost_at = broker.now();
  first.close(Outcome::kConnectionLost);
  broker.restart(GENERATE(kStop, kCrash));
  const auto history = dispatch::History::decode(broker.consumer().last().history);
  CHECK(history->failures == 4);
  REQUIRE(history->latest.size() == 3);
  CHECK(history->latest[1].cause == Outcome::kRequeue);
  CHECK(history->latest[2].cause == Outcome::kConnectionLost);
  CHECK(history->latest[2].at == lost_at);
  CHECK(history->latest[2].consumer == "consumer");
  CHECK(history->latest[2].channel == "channel 1");
}

TEST_CASE("from its 100th failure a requeue is 100 ms late, keeps its slot, and is logged once") {
  Broker broker{Table{}};
  broker.publish({"q"}, {.count = 2});
  Channel& channel = broker.consumer(1);
  broker.fail(channel, 99);
  for (const Tag deliveries : {100U, 101U}) {
    broker.fail(channel);
    broker.run_for(99ms);
    CHECK(channel.last().tag == deliveries);
    broker.run_for(1ms);
  }
  CHECK(channel.messages() == Numbers(102, 1));
  CHECK(broker.lines_logged == 1);

  broker.fail(channel);
  broker.stop_and_start();
  CHECK(broker.consumer().messages() == Numbers{1, 2});
}

// Dead letters and parking.

TEST_CASE("a dead letter with no route is parked, out of sight and of reach of a purge") {
  Broker broker{{{"x-dead-letter-exchange", "nowhere"}}, GENERATE(kRoomy, kNoCache)};
  broker.publish({"q"}, {.count = 2});
  broker.publish({"q"}, {.persistent = false});
  REQUIRE(broker.consumer().settle(0, true, Outcome::kReject));
  broker.run();
  CHECK(broker.purge("q") == 0);
  CHECK(broker.lines_logged == 1);
  broker.restart(GENERATE(kStop, kCrash));
  broker.bind("nowhere", {"dead"});
  broker.run_for(1min);
  CHECK(broker.parked("q") == 2);
  CHECK(broker.consumer().messages().empty());
}

TEST_CASE("with no dead-letter exchange, only a message that is out of attempts is parked") {
  Broker broker{{{"x-delivery-limit", 0}}};
  broker.publish({"q"}, {.count = 2});
  Channel& channel = broker.consumer();
  broker.publish({"q"}, {.ttl = 10ms});
  channel.cancel("consumer");
  REQUIRE(channel.reject(1));
  REQUIRE(channel.requeue(2));
  broker.run_for(kAWhile);
  CHECK(broker.parked("q") == 1);
  CHECK(broker.ready("q") == 0);
}

TEST_CASE("at-most-once drops what it cannot dead-letter") {
  Broker broker{
      {{"x-dead-letter-exchange", "nowhere"}, {"x-dead-letter-strategy", "at-most-once"}}};
  broker.publish({"q"});
  REQUIRE(broker.consumer().reject(1));
  broker.run_for(kAWhile);
  CHECK(broker.parked("q") == 0);
  CHECK(broker.journal.holds_only_definitions());
}

TEST_CASE("a dead letter that would go round for ever is parked, unless a consumer rejects it") {
  Broker broker{{{"x-dead-letter-exchange", "back"}, {"x-message-ttl", 10}}};
  broker.bind("back", {"q"});
  broker.publish({"q"});
  SECTION("expired") {
    broker.run_for(1s);
    CHECK(broker.parked("q") == 1);
  }
  SECTION("rejected") {
    Channel& channel = broker.consumer();
    REQUIRE(channel.reject(1));
    broker.run();
    CHECK(channel.messages() == Numbers{1, 1});
  }
}

/// "q" resends at least once through the exchange "out", and has had all its messages rejected.
struct Resending : Broker {
  explicit Resending(std::size_t cache_bytes = kRoomy)
      : Broker{{{"x-dead-letter-exchange", "out"}, {"x-dead-letter-strategy", "at-least-once"}},
               cache_bytes} {}

  void reject(const Publish& how) {
    publish({"q"}, how);
    REQUIRE(consumer().settle(0, true, Outcome::kReject));
    run_for(kAWhile);
  }
};

TEST_CASE("at-least-once sends parked messages on, in order, within a second of a route") {
  Resending broker{GENERATE(kRoomy, kNoCache)};
  broker.reject({.count = 1500});
  broker.restart(GENERATE(kStop, kCrash));
  REQUIRE(broker.parked("q") == 1500);
  broker.bind("out", {"dead"});
  broker.run_for(1s);
  CHECK(broker.parked("q") == 0);
  const Channel& channel = broker.consumer(0, "dead");
  CHECK(channel.messages() == from_to(1, 1500));
  CHECK(channel.last().reason == "rejected");
}

TEST_CASE("at-least-once sends a refused dead letter again when there is room") {
  Resending broker;
  broker.declare("small", {{"x-max-length", 1}, {"x-overflow", "reject-publish"}});
  broker.bind("out", {"small"});
  broker.reject({.count = 3});
  REQUIRE(broker.parked("q") == 2);
  const Channel& channel = broker.consumer(0, "small");
  broker.run_for(1s);
  CHECK(channel.messages() == Numbers{1, 2, 3});
}

TEST_CASE("a dead letter that is too large for its target is not tried again and again") {
  Resending broker;
  broker.declare("small", {{"x-max-length-bytes", 100}, {"x-overflow", "reject-publish"}});
  broker.bind("out", {"small"});
  broker.reject({.bytes = 200});
  broker.run_for(10s);
  CHECK(broker.parked("q") == 1);
  CHECK(broker.queue("small").counters().over_limit <= 2);
}

TEST_CASE("a dead letter that a full queue sends on in turn is not also parked") {
  Resending broker;
  broker.declare("full", {{"x-max-length", 0},
                          {"x-overflow", "reject-publish-dlx"},
                          {"x-dead-letter-exchange", "dlx"}});
  broker.bind("out", {"full"});
  broker.reject({});
  CHECK(broker.parked("q") == 0);
  CHECK(broker.letters() == Names{"1 maxlen"});
}

TEST_CASE("a length limit pushes out the head, refuses, or refuses and dead-letters") {
  const auto [overflow, kept, refused, letters] =
      GENERATE(table<std::string, Numbers, Numbers, Names>({
          {"drop-head", Numbers{2, 3}, Numbers{}, Names{"1 maxlen"}},
          {"reject-publish", Numbers{1, 2}, Numbers{3}, Names{}},
          {"reject-publish-dlx", Numbers{1, 2}, Numbers{3}, Names{"3 maxlen"}},
      }));
  const bool by_bytes = GENERATE(false, true);
  Broker broker{{{by_bytes ? "x-max-length-bytes" : "x-max-length", by_bytes ? 32 : 2},
                 {"x-overflow", overflow},
                 {"x-dead-letter-exchange", "dlx"}},
                GENERATE(kRoomy, kNoCache)};
  broker.publish({"q"}, {.count = 2});
  broker.restart(GENERATE(kStop, kCrash));
  broker.publish({"q"});
  broker.run();
  CHECK(broker.refusals == refused);
  CHECK(broker.letters() == letters);
  CHECK(broker.consumer().messages() == kept);
}

TEST_CASE("what a length limit pushes out or refuses is counted, and never parked") {
  Broker broker{{{"x-max-length", 1},
                 {"x-overflow", GENERATE("drop-head", "reject-publish-dlx")},
                 {"x-dead-letter-exchange", "nowhere"}}};
  broker.publish({"q"}, {.count = 3});
  broker.run();
  CHECK(broker.parked("q") == 0);
  CHECK(broker.queue("q").counters().over_limit == 2);
}

TEST_CASE("a reject that waits for its message to be paged in is carried out after a restart") {
  Broker broker{{{"x-dead-letter-exchange", "dlx"}}, kNoCache};
  broker.publish({"q"}, {.count = 3});
  Channel& channel = broker.consumer();
  broker.run_for(kAWhile);
  broker.journal.hold_reads();
  channel.transactional = true;
  REQUIRE(channel.ack(1));
  REQUIRE(channel.reject(2));
  channel.commit();
  broker.restart(GENERATE(kStop, kCrash));
  CHECK(broker.letters() == Names{"2 rejected"});
  CHECK(broker.consumer().messages() == Numbers{3});
}

TEST_CASE("a dead letter that a crash undoes is back in its queue, and only there") {
  Broker broker{{{"x-dead-letter-exchange", "dlx"}}, GENERATE(kRoomy, kNoCache)};
  broker.publish({"q"});
  Channel& channel = broker.consumer();
  broker.run_for(kAWhile);
  broker.journal.hold_commits();
  REQUIRE(channel.reject(1));
  broker.run_for(kAWhile);
  REQUIRE(broker.ready("dead") == 1);
  broker.crash();
  CHECK(broker.ready("q") == 1);
  CHECK(broker.ready("dead") == 0);
}

// Blaming only the culprit.

TEST_CASE("after a worker dies, last attempts are made alone, so only the culprit is blamed") {
  Broker broker{{{"x-delivery-limit", 1}, {"x-dead-letter-exchange", "dlx"}},
                GENERATE(kRoomy, kNoCache)};
  broker.publish({"q"}, {.count = 4});
  broker.lose_worker_with(3);
  broker.restart(GENERATE(kStop, kCrash));
  Channel& channel = broker.consumer();
  REQUIRE(channel.messages() == Numbers{1});
  REQUIRE(channel.ack(1));
  broker.run();
  REQUIRE(channel.messages() == Numbers{1, 2});
  channel.close(Outcome::kConnectionLost);
  CHECK(broker.letters() == Names{"2 delivery_limit"});
  CHECK(broker.consumer().messages() == Numbers{3});
}

TEST_CASE("an orderly close, an attempt that is not the last, and a get need no isolation") {
  Broker broker{{{"x-delivery-limit", 2}}};
  broker.publish({"q"}, {.count = 2});
  broker.lose_worker_with(2);
  Channel& second = broker.consumer();
  CHECK(second.messages() == Numbers{1, 2});
  SECTION("close") {
    second.close();
    CHECK(broker.consumer().messages() == Numbers{1, 2});
  }
  SECTION("get") {
    second.close(Outcome::kConnectionLost);
    Channel& getter = broker.open_channel();
    getter.get("q");
    getter.get("q");
    CHECK(getter.messages() == Numbers{1, 2});
  }
}

TEST_CASE("neither wait for isolation lasts over 30 s, and the consumer is then exempt") {
  Broker broker{{{"x-delivery-limit", 1}}};
  broker.publish({"q"}, {.count = 3});
  Channel& worker = broker.consumer(3);
  const bool holds_another = GENERATE(false, true);
  if (holds_another) broker.publish({"q"});
  const Channel& slow = broker.consumer();
  worker.close(Outcome::kConnectionLost);
  broker.run_for(30s - 1ms);
  CHECK(slow.messages() == Numbers{holds_another ? 4U : 1U});
  broker.run_for(1ms);
  CHECK(slow.redelivered() == Numbers{1, 2, 3});
}

// Consumer timeouts.

TEST_CASE("only the late message is taken back, on time, and for another consumer") {
  Broker broker{{{"x-consumer-timeout", 1000}}, GENERATE(kRoomy, kNoCache)};
  broker.publish({"q"});
  const Channel& slow = broker.consumer();
  broker.run_for(500ms);
  broker.publish({"q"});
  broker.run();
  const Channel& other = broker.consumer();
  broker.run_for(499ms);
  CHECK(other.messages().empty());
  broker.run_for(1ms);
  CHECK(other.redelivered() == Numbers{1});
  CHECK(slow.messages() == Numbers{1, 2});
  CHECK(slow.cancelled.empty());
}

TEST_CASE("a late message keeps its slot until a late nack, which does nothing else") {
  Broker broker{{{"x-consumer-timeout", 1000}, {"x-delivery-limit", 5}}};
  broker.publish({"q"});
  Channel& slow = broker.consumer(1);
  broker.run_for(1min);
  CHECK(slow.messages() == Numbers{1});
  REQUIRE(slow.settle(1, false, GENERATE(Outcome::kRequeue, Outcome::kReject)));
  broker.run();
  CHECK(delivery_counts(slow) == Counts{0, 1});
}

TEST_CASE("a late ack settles a message that is ready, delayed or parked") {
  const auto [name, value, counts] = GENERATE(table<std::string, std::int64_t, Counts>({
      {"x-delivery-limit", 5, Counts{1, 0, 0}},
      {"x-delayed-retry-min", 10, Counts{1, 0, 0}},
      {"x-delayed-retry-min", 3'600'000, Counts{0, 1, 0}},
      {"x-delivery-limit", 0, Counts{0, 0, 1}},
  }));
  Broker broker{{{"x-consumer-timeout", 1000}, {name, value}}, GENERATE(kRoomy, kNoCache)};
  const auto count = [&] {
    return Counts{broker.ready("q"), broker.delayed("q"), broker.parked("q")};
  };
  broker.publish({"q"});
  Channel& slow = broker.consumer(1);
  broker.run_for(10s);
  REQUIRE(count() == counts);
  REQUIRE(slow.ack(1));
  CHECK(count() == Counts{0, 0, 0});
  broker.restart(GENERATE(kStop, kCrash));
  CHECK(broker.journal.holds_only_definitions());
}

TEST_CASE("a late ack settles a message that another holds, whose answer is then harmless") {
  Broker broker{{{"x-consumer-timeout", 1000}, {"x-dead-letter-exchange", "dlx"}}};
  broker.publish({"q"});
  Channel& slow = broker.consumer(1);
  Channel& other = broker.consumer(1);
  broker.run_for(1s);
  REQUIRE(slow.ack(1));
  slow.close();
  REQUIRE(other.settle(1, false, GENERATE(Outcome::kAck, Outcome::kRequeue, Outcome::kReject)));
  broker.publish({"q"});
  broker.run();
  CHECK(other.messages() == Numbers{1, 2});
  CHECK(broker.ready("q") + broker.ready("dead") == 0);
}

TEST_CASE("a late single active consumer yields to the next") {
  Broker broker{{{"x-consumer-timeout", 1000}, {"x-single-active-consumer", true}}};
  const Channel& first = broker.consumer();
  const Channel& second = broker.consumer();
  broker.publish({"q"}, {.count = 2});
  broker.run_for(999ms);
  CHECK(second.messages().empty());
  broker.run_for(1ms);
  broker.publish({"q"});
  broker.run();
  CHECK(first.messages() == Numbers{1, 2});
  CHECK(second.messages() == Numbers{1, 2, 3});
}

TEST_CASE("a consumer that owes 1,000 late answers is cancelled") {
  Broker broker{{{"x-consumer-timeout", 1000}, {"x-delivery-limit", 0}}};
  broker.publish({"q"}, {.count = 999});
  const Channel& channel = broker.consumer();
  broker.run_for(1s);
  CHECK(channel.cancelled.empty());
  broker.publish({"q"});
  broker.run_for(1s);
  CHECK(channel.cancelled == Names{"consumer"});
}

// Expiry.

TEST_CASE("a message expires on time in the middle of a backlog on disk, which stays unread") {
  Broker broker{{{"x-dead-letter-exchange", "dlx"}}, kNoCache};
  broker.publish({"q"}, {.count = 2000});
  broker.publish({"q"}, {.ttl = 1min});
  broker.publish({"q"}, {.count = 2000});
  const Instant due = broker.now() + 1min;
  broker.restart(GENERATE(kStop, kCrash), 10s);
  broker.run_for(due - broker.now());
  CHECK(broker.ready("dead") == 0);
  broker.run_for(1ms);
  CHECK(broker.ready("q") == 4000);
  CHECK(broker.journal.records_read() <= 512);
  CHECK(broker.letters() == Names{"2001 expired"});
}

TEST_CASE("time spent shut down counts toward a TTL, of a message that was out too") {
  Broker broker{{{"x-message-ttl", 60'000}, {"x-dead-letter-exchange", "dlx"}},
                GENERATE(kRoomy, kNoCache)};
  broker.publish({"q"}, {.count = 2});
  broker.consumer(1);
  broker.restart(GENERATE(kStop, kCrash), 1min);
  CHECK(broker.letters() == Names{"1 expired", "2 expired"});
}

TEST_CASE("a message does not expire while it is out, but does once it is back or in backoff") {
  Broker broker{{{"x-message-ttl", 1000},
                 {"x-dead-letter-exchange", "dlx"},
                 {"x-delayed-retry-min", GENERATE(0, 3'600'000)}}};
  broker.publish({"q"});
  Channel& channel = broker.consumer();
  broker.run_for(1min);
  CHECK(broker.ready("dead") == 0);
  channel.close();
  broker.run_for(kAWhile);
  CHECK(broker.letters() == Names{"1 expired"});
}

TEST_CASE("a TTL of zero reaches only a consumer that has room at once") {
  Broker broker{{{"x-message-ttl", 0}, {"x-dead-letter-exchange", "dlx"}}};
  const Channel& channel = broker.consumer(1);
  broker.publish({"q"}, {.count = 2});
  broker.run_for(1ms);
  CHECK(channel.messages() == Numbers{1});
  CHECK(broker.letters() == Names{"2 expired"});
}

TEST_CASE("a mass expiry is spread over turns") {
  Broker broker{{{"x-message-ttl", 1000}, {"x-dead-letter-exchange", "dlx"}}};
  broker.publish({"q"}, {.count = 10'000});
  broker.run();
  broker.skip(2s);
  if (GENERATE(false, true)) broker.open_channel().consume("q");
  broker.end_turn();
  CHECK(broker.ready("dead") > 0);
  CHECK(broker.ready("dead") <= 2048);
  broker.run();
  CHECK(broker.ready("dead") == 10'000);
}

TEST_CASE("a get behind a mass expiry is answered, though the journal has nothing to report") {
  Broker broker{Table{}};
  broker.publish({"q"}, {.count = 1500, .persistent = false, .ttl = 10ms});
  broker.publish({"q"}, {.count = 2, .persistent = false});
  broker.run();
  broker.skip(1s);
  Channel& getter = broker.open_channel();
  getter.get("q");
  broker.consumer(1);
  CHECK(getter.messages().size() == 1);
}

TEST_CASE("a queue expires once it has been unused for its x-expires") {
  Broker broker{{{"x-expires", 1000}}};
  Channel& channel = broker.consumer();
  broker.run_for(1min);
  channel.close();
  broker.run_for(999ms);
  CHECK(broker.has_queue("q"));
  broker.run_for(1ms);
  CHECK(!broker.has_queue("q"));
}

TEST_CASE("delayed publishes leave in the order of their times, across a restart") {
  Broker broker{Table{}, GENERATE(kRoomy, kNoCache)};
  broker.declare_with("waiting", {.dead_letter_exchange = "dlx", .holds_delayed_publishes = true});
  const std::int64_t beyond_32_bits = std::int64_t{1} << 33;
  const Instant start = broker.now();
  for (const std::int64_t delay : Millis{beyond_32_bits, 2000, 1000}) {
    broker.publish({"waiting"}, {.headers = {{"x-delay", delay}}});
  }
  broker.restart(GENERATE(kStop, kCrash));
  const Channel& channel = broker.consumer(0, "dead");
  broker.run_for(std::chrono::years{1});
  CHECK(channel.messages() == Numbers{3, 2, 1});
  CHECK((channel.last().at - start) / 1ms == beyond_32_bits);
}

// Deduplication.

Table deduplicating() { return {{"x-deduplication-window", 60'000}}; }

TEST_CASE("a key is a duplicate within its window, even after an ack and a restart") {
  Broker broker{deduplicating()};
  const Instant end = broker.now() + 1min;
  broker.publish({"q"}, {.id = "a"});
  REQUIRE(broker.consumer().ack(1));
  broker.restart(GENERATE(kStop, kCrash), 10s);
  const Channel& channel = broker.consumer();
  broker.run_for(end - broker.now() - 1ms);
  broker.publish({"q"}, {.id = "a"});
  broker.run_for(1ms);
  broker.publish({"q"}, {.id = "a"});
  broker.run_for(kAWhile);
  CHECK(channel.messages() == Numbers{3});
  CHECK(broker.confirms == Numbers{1, 2, 3});
}

TEST_CASE("the deduplication header goes before the message id, and with neither all pass") {
  Broker broker{deduplicating()};
  broker.publish({"q"}, {.id = "a", .headers = {{"x-deduplication-header", "x"}}});
  broker.publish({"q"}, {.id = "b", .headers = {{"x-deduplication-header", "x"}}});
  broker.publish({"q"}, {.id = "a"});
  broker.publish({"q"}, {.count = 2});
  CHECK(broker.consumer().messages() == Numbers{1, 3, 4, 5});
  CHECK(broker.queue("q").counters().duplicates == 1);
}

TEST_CASE("a transient message's key ends with the process") {
  Broker broker{deduplicating()};
  broker.publish({"q"}, {.count = 2, .persistent = false, .id = "a"});
  CHECK(broker.ready("q") == 1);
  broker.restart(GENERATE(kStop, kCrash));
  broker.publish({"q"}, {.id = "a"});
  CHECK(broker.consumer().messages() == Numbers{3});
}

TEST_CASE("a key on disk is looked up off the loop, and a new one needs no look") {
  Broker broker{deduplicating()};
  broker.publish({"q"}, {.id = "a"});
  broker.run_for(kAWhile);
  broker.journal.hold_reads();
  CHECK(broker.try_publish({"q"}, {.id = "b"}));
  CHECK(!broker.try_publish({"q"}, {.id = "a"}));
  broker.journal.release_reads();
  broker.run();
  CHECK(broker.try_publish({"q"}, {.id = "a"}));
  CHECK(broker.ready("q") == 2);
}

TEST_CASE("sweeps keep every key in its window, and erase the rest") {
  Broker broker{deduplicating(), GENERATE(kRoomy, kNoCache)};
  for (int pass = 0; pass < 2; ++pass) {
    for (int key = 0; key < 3000; ++key) broker.publish({"q"}, {.id = std::to_string(key)});
    broker.run_for(10s);
  }
  CHECK(broker.purge("q") == 3000);
  broker.run_for(2min);
  CHECK(broker.journal.holds_only_definitions());
}

TEST_CASE("neither a delivery nor a duplicate's confirm comes before the key is synced") {
  Broker broker{deduplicating()};
  const Channel& channel = broker.consumer();
  broker.journal.hold_commits();
  broker.publish({"q"}, {.id = "a"});
  broker.run_for(kAWhile);
  broker.publish({"q"}, {.id = "a"});
  broker.run_for(kAWhile);
  CHECK(channel.messages().empty());
  CHECK(broker.confirms.empty());
  broker.journal.release_commits();
  broker.run();
  CHECK(channel.messages() == Numbers{1});
  CHECK(broker.confirms == Numbers{1, 2});
}

TEST_CASE("a refused publish is not remembered") {
  Broker broker{
      {{"x-deduplication-window", 60'000}, {"x-max-length", 1}, {"x-overflow", "reject-publish"}}};
  broker.publish({"q"});
  broker.publish({"q"}, {.id = "a"});
  const Channel& channel = broker.consumer();
  broker.publish({"q"}, {.id = "a"});
  broker.run();
  CHECK(broker.refusals == Numbers{2});
  CHECK(channel.messages() == Numbers{1, 3});
}

TEST_CASE("retries and dead letters are never duplicates") {
  Broker broker{{{"x-deduplication-window", 60'000},
                 {"x-delayed-retry-min", 10},
                 {"x-dead-letter-exchange", "back"}}};
  broker.bind("back", {"q"});
  broker.publish({"q"}, {.id = "a"});
  Channel& channel = broker.consumer();
  broker.fail(channel);
  broker.run_for(kAWhile);
  REQUIRE(channel.reject(2));
  broker.run();
  CHECK(channel.messages() == Numbers{1, 1, 1});
}

// Who gets what.

TEST_CASE("x-max-in-flight caps what all of a queue's consumers and getters hold") {
  Broker broker{{{"x-max-in-flight", 3}}};
  broker.publish({"q"}, {.count = 5});
  Channel& first = broker.consumer(2);
  Channel& second = broker.consumer();
  second.get("q");
  CHECK(second.messages() == Numbers{3});
  first.cancel("consumer");
  REQUIRE(first.ack(1));
  broker.run();
  CHECK(second.messages() == Numbers{3, 4});
}

TEST_CASE("higher priorities go first, up to the queue's maximum, and keep their order") {
  Broker broker{{{"x-max-priority", 5}}, GENERATE(kRoomy, kNoCache)};
  broker.publish({"q"});
  broker.publish({"q"}, {.priority = 5});
  broker.publish({"q"}, {.priority = 1});
  broker.publish({"q"}, {.priority = 200});
  broker.consumer(1).close();
  broker.restart(GENERATE(kStop, kCrash));
  const Channel& channel = broker.consumer();
  CHECK(channel.messages() == Numbers{2, 4, 3, 1});
}

TEST_CASE("a slow socket does not let a consumer of low priority ahead of a higher one") {
  Broker broker{Table{}};
  Channel& channel = broker.open_channel();
  channel.set_socket_room(0);
  channel.consume("q", {.tag = "low"});
  channel.consume("q", {.tag = "high", .priority = 1});
  broker.publish({"q"}, {.count = 4});
  for (int turn = 0; turn < 5; ++turn) {
    broker.run();
    channel.set_socket_room(1);
  }
  CHECK(channel.messages_of("high") == Numbers{1, 2, 3, 4});
}

TEST_CASE("many consumers behind one slow socket each get a turn before any gets a second") {
  Broker broker{Table{}, GENERATE(kRoomy, kNoCache)};
  Channel& channel = broker.open_channel();
  channel.set_socket_room(0);
  constexpr std::size_t kQueues = 200;
  for (std::size_t index = 0; index < kQueues; ++index) {
    const std::string name = std::to_string(index);
    broker.declare(name);
    broker.publish({name}, {.count = 3});
    channel.consume(name, {.tag = name});
  }
  broker.run_for(kAWhile);
  std::set<std::string> served;
  for (std::size_t turn = 0; turn < kQueues; ++turn) {
    channel.set_socket_room(1);
    broker.run();
    served.insert(channel.last().consumer);
  }
  CHECK(served.size() == kQueues);
  channel.set_socket_room(SIZE_MAX);
  broker.run();
  CHECK(channel.messages().size() == 3 * kQueues);
}

}  // namespace
}  // namespace ackmq::testing
