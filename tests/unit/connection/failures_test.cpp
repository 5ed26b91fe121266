// Refused and duplicate publishes, failed attempts, and channel errors.

#include "fixture.h"

namespace ackmq::testing {
namespace {

using Catch::Contains;
using Counts = std::vector<std::int64_t>;

/// The queue "full", which refuses more than `length`.
void declare_bounded(Server& server, int length) {
  server.declare("full", {{"x-max-length", length}, {"x-overflow", "reject-publish"}});
}

void publish_once(Client& client, std::string_view id) {
  client.publish_with({.delivery_mode = 2, .message_id = id}, "once", id);
}

/// The queue "once" holds the message "old", whose key is now only on the disk.
void remember_on_disk(Server& server) {
  server.declare("once", {{"x-deduplication-window", 3'600'000}});
  publish_once(server.connect(), "old");
  server.run_for(1s);
  server.restart();
}

/// The x-delivery-count of each message so far, or -1 where there was none.
Counts delivery_counts(const Client& client) {
  Counts counts;
  for (const Table& headers : client.headers) {
    counts.push_back(headers.view().integer("x-delivery-count").value_or(-1));
  }
  return counts;
}

TEST_CASE("a refused publish is nacked alone, and the confirms around it still wait for the disk") {
  Server server;
  declare_bounded(server, 1);
  Client& client = server.connect();
  client.send(ConfirmSelect{.no_wait = true});
  server.journal.hold_commits();
  for (const char* queue : {"full", "full", "q", "full"}) client.publish(queue, "body");
  server.run();
  CHECK(client.take_confirms() == Strings{"nack 2", "nack 4"});
  server.release_commits();
  server.run_for(1s);
  CHECK(client.take_confirms() == Strings{"up to 3"});
  client.publish("q", "body");
  server.run();
  CHECK(client.take_confirms() == Strings{"5"});
  CHECK(server.count("full") == 1);
}

TEST_CASE("a nack comes before any multiple confirm that would cover it") {
  Server server;
  declare_bounded(server, 0);
  Client& client = server.connect();
  client.send(ConfirmSelect{.no_wait = true});
  for (const char* queue : {"q", "full", "q"}) client.publish(queue, "body", false);
  server.run();
  CHECK(client.take_confirms() == Strings{"nack 2", "up to 3"});
}

TEST_CASE("a transaction that would overfill a queue changes nothing") {
  Server server;
  declare_bounded(server, 2);
  Client& client = server.connect();
  client.publish("q", "held");
  client.send(BasicGet{.queue = "q"});
  client.send(TxSelect{});
  client.send(BasicAck{.delivery_tag = 1});
  for (const char* queue : {"q", "q", "full", "full", "full"}) client.publish(queue, "body");
  server.run();
  client.take_methods();
  client.send(TxCommit{});
  server.run();
  CHECK(client.take<ChannelClose>().reply_text ==
        "PRECONDITION_FAILED - queue 'full' in vhost '/' is full, so the transaction was rolled "
        "back");
  CHECK(server.count("full") == 0);
  CHECK(server.count("q") == 1);
}

TEST_CASE("a connection may hold 128 MiB of transactions, and a rollback gives that back") {
  Server server;
  Client& client = server.connect();
  client.send(TxSelect{});
  const auto publish_mib = [&](int count, const std::string& body = std::string(1_MiB, 'x')) {
    for (; count != 0; --count) {
      client.publish("q", body);
      server.run();
    }
  };
  publish_mib(120);
  client.send(TxRollback{});
  publish_mib(120);
  server.run_for(1s);
  CHECK(client.take_methods() == Methods{TxSelectOk::kId, TxRollbackOk::kId});
  publish_mib(8);
  server.run_for(1s);
  CHECK_THAT(std::string{client.take<ChannelClose>().reply_text}, Contains("at most 128 MiB"));
  CHECK(server.count("q") == 0);
}

TEST_CASE("a publish that waits for a deduplication look-up keeps its place and its number") {
  Server server;
  remember_on_disk(server);
  Client& client = server.connect();
  client.send(ConfirmSelect{.no_wait = true});
  server.journal.hold_reads();
  publish_once(client, "old");
  publish_once(client, "new");
  server.run_for(5s);
  CHECK(client.paused());
  CHECK(client.take_confirms().empty());
  CHECK(server.count("once") == 1);
  server.journal.release_reads();
  server.run_for(1s);
  CHECK(client.take_confirms() == Strings{"1", "2"});
  client.send(BasicConsume{.queue = "once"});
  server.run();
  CHECK(client.bodies == Strings{"old", "new"});
}

TEST_CASE("a commit that waits for a deduplication look-up does nothing until it can do all") {
  Server server;
  remember_on_disk(server);
  Client& client = server.connect();
  server.journal.hold_reads();
  client.send(TxSelect{});
  client.publish("q", "body");
  for (const char* id : {"new", "old", "new"}) publish_once(client, id);
  client.send(TxCommit{});
  server.run_for(5s);
  CHECK(client.take_methods() == Methods{TxSelectOk::kId});
  CHECK(server.count("q") == 0);
  server.journal.release_reads();
  server.run();
  CHECK(client.take_methods() == Methods{TxCommitOk::kId});
  CHECK(server.count("q") == 1);
  CHECK(server.count("once") == 2);
}

TEST_CASE("a publish that waits for a look-up goes on when its queue is deleted") {
  Server server;
  remember_on_disk(server);
  Client& client = server.connect();
  client.send(ConfirmSelect{.no_wait = true});
  server.journal.hold_reads();
  publish_once(client, "old");
  server.run();
  REQUIRE(client.paused());
  server.connect().send(QueueDelete{.queue = "once"});
  server.run();
  CHECK(client.take_confirms() == Strings{"1"});
}

TEST_CASE("a transaction may hold more new keys than its queue has ever seen") {
  Server server;
  server.declare("once", {{"x-deduplication-window", 3'600'000}});
  Client& client = server.connect();
  client.send(TxSelect{});
  for (int id = 0; id < 5000; ++id) publish_once(client, std::to_string(id));
  client.send(TxCommit{});
  server.run();
  CHECK(client.take_methods() == Methods{TxSelectOk::kId, TxCommitOk::kId});
  CHECK(server.count("once") == 5000);
}

TEST_CASE("redeliveries carry x-delivery-count on a quorum queue, or with a limit or a backoff") {
  const auto [arguments, expected] = GENERATE(table<Table, Counts>({
      {Table{}, {-1, -1, -1}},
      {Table{{"x-queue-type", "quorum"}}, {-1, 1, 2}},
      {Table{{"x-delivery-limit", 5}}, {-1, 1, 2}},
      {Table{{"x-delayed-retry-min", 10}}, {-1, 1, 2}},
  }));
  Server server;
  server.declare("work", arguments);
  Client& client = server.connect();
  client.publish("work", "body");
  client.send(BasicConsume{.queue = "work"});
  for (const std::uint64_t tag : {1U, 2U}) {
    server.run_for(1s);
    client.send(BasicReject{.delivery_tag = tag, .requeue = true});
  }
  server.run_for(1s);
  CHECK(delivery_counts(client) == expected);
  CHECK(client.bodies == Strings(3, "body"));
}

TEST_CASE("x-delivery-count replaces a publisher's own, and leaves the other headers") {
  Server server;
  server.declare("work", {{"x-delivery-limit", 5}});
  Client& client = server.connect();
  const Table headers{{"x-delivery-count", 40}, {"colour", "red"}};
  client.publish_with({.headers = headers.view()}, "work", "body");
  client.send(BasicGet{.queue = "work"});
  client.send(BasicNack{.delivery_tag = 1, .requeue = true});
  client.send(BasicGet{.queue = "work"});
  server.run();
  REQUIRE(client.headers.size() == 2);
  CHECK(client.headers[1].view().bytes() ==
        Table{{"colour", "red"}, {"x-delivery-count", 1}}.view().bytes());
}

TEST_CASE("a close or a lost connection is a failed attempt, and the broker's own end is not") {
  Server server;
  server.declare("work", {{"x-delivery-limit", 5}});
  Client& client = server.connect();
  client.publish("work", "body");
  client.send(BasicConsume{.queue = "work"});
  server.run_for(1s);
  REQUIRE(client.bodies.size() == 1);

  Counts expected{1};
  SECTION("a channel's close") { client.send(ChannelClose{}); }
  SECTION("a channel's error") { client.send(BasicAck{.delivery_tag = 9}); }
  SECTION("a connection's close") { client.send(ConnectionClose{}, 0); }
  SECTION("a lost connection") { client.vanish(); }
  SECTION("a stop") {
    server.restart();
    expected = {-1};
  }
  SECTION("a crash") {
    server.crash();
    expected = {-1};
  }
  Client& next = server.connect();
  next.send(BasicGet{.queue = "work"});
  server.run();
  CHECK(next.take<BasicGetOk>().redelivered);
  CHECK(delivery_counts(next) == expected);
}

TEST_CASE("last attempts are made one at a time after a lost connection, but not after a close") {
  Server server;
  server.declare("work", {{"x-delivery-limit", 1}});
  Client& client = server.connect();
  for (const char* body : {"first", "second"}) client.publish("work", body);
  client.send(BasicConsume{.queue = "work"});
  server.run();
  const bool lost = GENERATE(true, false);
  if (lost) {
    client.vanish();
  } else {
    client.send(ConnectionClose{}, 0);
  }
  Client& next = server.connect();
  next.send(BasicConsume{.queue = "work"});
  server.run_for(1s);
  CHECK(next.bodies.size() == (lost ? 1 : 2));
  next.send(BasicAck{.delivery_tag = 1});
  server.run();
  CHECK(next.bodies == Strings{"first", "second"});
}

TEST_CASE("the close for a method that has no reply waits for the next request, or 20 ms") {
  Server server;
  Client& client = server.connect();
  const MethodId method =
      GENERATE(BasicPublish::kId, BasicAck::kId, BasicNack::kId, BasicReject::kId);
  if (method == BasicPublish::kId) client.publish_with({.expiration = "soon"}, "q", "body");
  if (method == BasicAck::kId) client.send(BasicAck{.delivery_tag = 9});
  if (method == BasicNack::kId) client.send(BasicNack{.delivery_tag = 9});
  if (method == BasicReject::kId) client.send(BasicReject{.delivery_tag = 9});
  client.publish("q", "too late, and no request");
  server.run_for(19ms);
  CHECK(client.take_methods().empty());

  SECTION("the time") { server.run_for(1ms); }
  SECTION("a request") {
    client.send(BasicQos{});
    server.run();
  }
  CHECK(client.take<ChannelClose>().failed_method == method);
  client.send(ChannelCloseOk{});
  client.send(ChannelOpen{});
  server.run_for(1s);
  CHECK(client.take_methods() == Methods{ChannelOpenOk::kId});
  CHECK(server.count("q") == 0);
}

TEST_CASE("a client that closes straight after a mistake is still told of it") {
  Server server;
  Client& client = server.connect();
  client.send(BasicAck{.delivery_tag = 9});
  Methods expected{ChannelClose::kId};
  SECTION("its channel") {
    client.send(ChannelClose{});
    expected.push_back(ChannelCloseOk::kId);
  }
  SECTION("its connection") {
    client.send(ConnectionClose{}, 0);
    expected.push_back(ConnectionCloseOk::kId);
  }
  server.run_for(100ms);
  CHECK(client.take_methods() == expected);
}

TEST_CASE("the close for a request is sent at once") {
  Server server;
  Client& client = server.connect();
  client.send(BasicGet{.queue = "missing"});
  server.run();
  CHECK(client.take<ChannelClose>().reply_code == 404);
}

TEST_CASE("a blocked connection has a deadline twice a second, even without heartbeats") {
  Server server;
  Client& client = server.connect({.heartbeat = 0});
  server.journal.report_low_space(true);
  client.publish("q", "body");
  for (int check = 0; check < 3; ++check) {
    server.run_for(1min);
    CHECK(client.deadline() <= server.now() + 500ms);
  }
  CHECK_FALSE(client.dropped());
  CHECK(client.heartbeats == 0);
  server.journal.report_low_space(false);
  server.run();
  CHECK(client.deadline() == kNever);
  CHECK(server.count("q") == 1);
}

TEST_CASE("an auto-delete queue whose consumer was cancelled for lateness goes with that channel") {
  Server server;
  Client& client = server.connect();
  const Table arguments{{"x-consumer-timeout", 1000}};
  client.send(QueueDeclare{.queue = "brief", .auto_delete = true, .arguments = arguments.view()});
  for (std::uint64_t count = 0; count < dispatch::Session::kMostLateAnswers; ++count) {
    client.publish("brief", "body");
  }
  client.send(BasicConsume{.queue = "brief"});
  server.run_for(2s);
  REQUIRE(server.count("brief") == dispatch::Session::kMostLateAnswers);
  client.take_methods();
  client.send(ChannelClose{});
  client.send(ChannelOpen{});
  client.send(QueueDeclare{.queue = "brief", .passive = true});
  server.run();
  CHECK(client.take_methods() ==
        Methods{ChannelCloseOk::kId, ChannelOpenOk::kId, ChannelClose::kId});
}

}  // namespace
}  // namespace ackmq::testing
