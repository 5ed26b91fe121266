#include "fixture.h"

namespace ackmq::testing {
namespace {

/// Expects no answer while commits are held, and `replies` as soon as they are not. Then crashes,
/// so that the test can see what the answer was worth.
void expect_after_commit(Server& server, Client& client, const Methods& replies) {
  server.journal.hold_commits();
  server.run();
  CHECK(client.take_methods().empty());
  server.release_commits();
  CHECK(client.take_methods() == replies);
  server.crash();
}

/// A client that holds the only message of "q", as tag 1.
Client& holding_a_message(Server& server) {
  Client& client = server.connect();
  client.publish("q", "first");
  client.send(BasicGet{.queue = "q"});
  server.run_for(1s);
  REQUIRE(client.take<BasicGetOk>().delivery_tag == 1);
  return client;
}

Client& confirming(Server& server) {
  Client& client = server.connect();
  client.send(ConfirmSelect{.no_wait = true});
  return client;
}

TEST_CASE("a durable declare is answered after its commit, and later replies wait behind it") {
  Server server;
  Client& client = server.connect();
  client.send(QueueDeclare{.queue = "new", .durable = true});
  client.send(BasicQos{});
  expect_after_commit(server, client, {QueueDeclareOk::kId, BasicQosOk::kId});
  CHECK(server.count("new") == 0);
}

TEST_CASE("a declare that finds another client's uncommitted queue waits for that commit") {
  Server server;
  Client& first = server.connect();
  Client& second = server.connect();
  first.send(QueueDeclare{.queue = "new", .durable = true, .no_wait = true});
  second.send(QueueDeclare{.queue = "new", .passive = true});
  expect_after_commit(server, second, {QueueDeclareOk::kId});
}

TEST_CASE("a transient declare does not wait for the disk") {
  Server server;
  Client& client = server.connect();
  server.journal.hold_commits();
  client.publish("q", "keeps the disk busy");
  client.send(QueueDeclare{.queue = "scratch"});
  server.run();
  CHECK(client.take_methods() == Methods{QueueDeclareOk::kId});
}

TEST_CASE("a purge is answered after its commit") {
  Server server;
  Client& client = server.connect();
  client.publish("q", "first");
  server.run_for(1s);
  client.send(QueuePurge{.queue = "q"});
  expect_after_commit(server, client, {QueuePurgeOk::kId});
  CHECK(server.count("q") == 0);
}

TEST_CASE("a delete is answered after its commit") {
  Server server;
  Client& client = holding_a_message(server);
  client.send(QueueDelete{.queue = "q"});
  expect_after_commit(server, client, {QueueDeleteOk::kId});
  CHECK(server.journal.holds_only_definitions());
}

TEST_CASE("a transaction happens wholly or not at all") {
  Server server;
  Client& client = holding_a_message(server);
  client.send(TxSelect{});
  client.send(BasicAck{.delivery_tag = 1});
  client.publish("q", "second");
  client.publish("q", "third");
  server.run_for(1s);
  client.take<TxSelectOk>();
  client.send(TxCommit{});

  SECTION("wholly, once it is answered") {
    expect_after_commit(server, client, {TxCommitOk::kId});
    CHECK(server.count("q") == 2);
  }
  SECTION("not at all, if a crash comes first") {
    server.journal.hold_commits();
    server.run();
    server.crash();
    CHECK(server.count("q") == 1);
  }
}

TEST_CASE("a close is answered once the acks before it are committed") {
  Server server;
  Client& client = holding_a_message(server);
  client.send(BasicAck{.delivery_tag = 1});

  SECTION("of a channel") {
    client.send(ChannelClose{});
    expect_after_commit(server, client, {ChannelCloseOk::kId});
  }
  SECTION("of a connection") {
    client.send(ConnectionClose{}, 0);
    expect_after_commit(server, client, {ConnectionCloseOk::kId});
  }
  CHECK(server.count("q") == 0);
}

TEST_CASE("a close that waits for a slow disk does not time out") {
  Server server;
  Client& client = holding_a_message(server);
  server.journal.hold_commits();
  client.send(BasicAck{.delivery_tag = 1});
  client.send(ConnectionClose{}, 0);
  server.run_for(5min);
  server.release_commits();
  CHECK(client.take_methods() == Methods{ConnectionCloseOk::kId});
}

TEST_CASE("publishes that commit together share one confirm") {
  Server server;
  Client& client = confirming(server);
  for (const char* body : {"first", "second", "third"}) client.publish("q", body);
  server.run();
  CHECK(client.take_confirms() == Strings{"up to 3"});
  server.crash();
  CHECK(server.count("q") == 3);
}

TEST_CASE("a multiple confirm never covers a publish that is not yet safe") {
  Server server;
  Client& client = confirming(server);
  server.journal.hold_commits();
  for (const bool persistent : {false, false, true, false, true, false}) {
    client.publish("q", "body", persistent);
  }
  server.run();
  CHECK(client.take_confirms() == Strings{"up to 2", "4", "6"});
  server.release_commits();
  CHECK(client.take_confirms() == Strings{"up to 5"});
}

TEST_CASE("a consumer's ack confirms its message ahead of the disk, and no other") {
  Server server;
  Client& publisher = confirming(server);
  Client& consumer = server.connect();
  server.journal.hold_commits();
  consumer.send(BasicConsume{.queue = "q"});
  for (const char* body : {"first", "second"}) publisher.publish("q", body);
  server.run();
  consumer.send(BasicAck{.delivery_tag = 2});
  server.run();
  CHECK(publisher.take_confirms() == Strings{"2"});
  server.release_commits();
  CHECK(publisher.take_confirms() == Strings{"1"});
}

TEST_CASE("a closed channel's confirm does not reach the next channel of that number") {
  Server server;
  Client& client = confirming(server);
  client.publish("q", "first");
  client.send(ChannelClose{});
  client.send(ChannelOpen{});
  expect_after_commit(server, client, {ChannelCloseOk::kId, ChannelOpenOk::kId});
}

TEST_CASE("a get that must read the disk keeps later requests behind it") {
  Server server;
  holding_a_message(server);
  server.crash();
  Client& client = server.connect();
  server.journal.hold_reads();
  client.send(BasicGet{.queue = "q"});
  client.send(BasicQos{});
  server.run_for(1s);
  CHECK(client.take_methods().empty());
  server.journal.release_reads();
  server.run();
  CHECK(client.take<BasicGetOk>().redelivered);
  CHECK(client.bodies == Strings{"first"});
  CHECK(client.take_methods() == Methods{BasicQosOk::kId});
}

}  // namespace
}  // namespace ackmq::testing
