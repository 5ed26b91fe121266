#include "fixture.h"

namespace ackmq::testing {
namespace {

bool is_welcomed(Client& client) {
  return client.take_methods() == Methods{ConnectionStart::kId, ConnectionTune::kId,
                                          ConnectionOpenOk::kId, ChannelOpenOk::kId};
}

TEST_CASE("guest is refused from another host, just as a wrong password is") {
  Server server;
  Client& client =
      server.greet(GENERATE(Greeting{.from_loopback = false}, Greeting{.password = "wrong"}));
  client.take<ConnectionStart>();
  CHECK(client.take<ConnectionClose>().reply_code == 403);
  CHECK(client.take_methods().empty());
}

TEST_CASE("a client that cannot be told of a refused login is just disconnected") {
  Server server;
  Client& client = server.greet({.from_loopback = false, .capable = false});
  CHECK(client.take_methods() == Methods{ConnectionStart::kId});
  CHECK(client.finished());
}

TEST_CASE("a configured first user replaces guest, and may connect from anywhere") {
  Server server{"alice"};
  server.crash();
  CHECK(is_welcomed(server.greet({.user = "alice", .from_loopback = false})));
  CHECK_FALSE(is_welcomed(server.greet({.user = "guest"})));
}

TEST_CASE("a peer that speaks another protocol is told ours") {
  Server server;
  Client& client = server.accept();
  client.send_bytes("GET / HTTP/1.1\r\n\r\n");
  server.run();
  CHECK(client.heard == kProtocolHeader);
  CHECK(client.finished());
}

TEST_CASE("a handshake is dropped at its timeout, even if it trickles on") {
  Server server;
  Client& client = server.accept();
  server.run_for(Server::kHandshakeTimeout - 1ms);
  client.send_bytes(GENERATE(Bytes{}, Bytes{"AMQ"}, kProtocolHeader));
  server.run();
  CHECK_FALSE(client.dropped());
  server.run_for(1ms);
  CHECK(client.dropped());
}

TEST_CASE("an idle connection is sent heartbeats, and lives on the client's") {
  Server server;
  Client& client = server.connect({.heartbeat = 10});
  for (int beat = 0; beat < 10; ++beat) {
    const int before = client.heartbeats;
    client.send_heartbeat();
    server.run_for(10s);
    CHECK(client.heartbeats > before);
  }
  CHECK_FALSE(client.dropped());
}

TEST_CASE("a silent client is dropped after two heartbeats, and its message is requeued") {
  Server server;
  Client& client = server.connect({.heartbeat = 10});
  client.publish("q", "first");
  client.send(BasicConsume{.queue = "q"});
  server.run_for(20s);
  CHECK_FALSE(client.dropped());
  CHECK(server.count("q") == 0);
  server.run_for(5s);
  CHECK(client.dropped());
  CHECK(server.count("q") == 1);
}

TEST_CASE("without heartbeats a connection may be silent for ever") {
  Server server;
  const Client& client = server.connect({.heartbeat = 0});
  server.run_for(24h);
  CHECK_FALSE(client.dropped());
  CHECK(client.heartbeats == 0);
}

TEST_CASE("a client that never answers our close is dropped") {
  Server server;
  Client& client = server.connect();
  client.force_close();
  server.run();
  CHECK(client.take<ConnectionClose>().reply_code == 320);
  server.run_for(1min);
  CHECK(client.dropped());
}

TEST_CASE("after our close-ok the client has a second to hang up first") {
  Server server;
  Client& client = server.connect();
  client.send(ConnectionClose{}, 0);
  server.run_for(999ms);
  CHECK(client.take_methods() == Methods{ConnectionCloseOk::kId});
  CHECK_FALSE(client.finished());
  CHECK_FALSE(client.dropped());
  server.run_for(1ms);
  CHECK(client.dropped());
}

TEST_CASE("low space blocks publishers until it is over, however long, and no one else") {
  Server server;
  const bool capable = GENERATE(true, false);
  Client& publisher = server.connect({.heartbeat = 10, .capable = capable});
  Client& consumer = server.connect();
  publisher.publish("q", "first");
  server.run();

  server.journal.report_low_space(true);
  publisher.publish("q", "second");
  consumer.send(BasicConsume{.queue = "q"});
  server.run_for(5min);
  CHECK(publisher.take_methods() == Methods(capable ? 1 : 0, ConnectionBlocked::kId));
  CHECK(consumer.take_methods() == Methods{BasicConsumeOk::kId, BasicDeliver::kId});

  server.journal.report_low_space(false);
  server.run();
  CHECK(publisher.take_methods() == Methods(capable ? 1 : 0, ConnectionUnblocked::kId));
  CHECK(consumer.bodies == Strings{"first", "second"});
}

TEST_CASE("a publisher that outruns the disk is paused, and does not shut out a trickle") {
  Server server;
  Client& flood = server.connect();
  Client& trickle = server.connect();
  server.journal.hold_commits();
  const std::string body(1_MiB, 'x');
  for (int count = 0; count < 24; ++count) flood.publish("q", body);
  server.run_for(1s);
  CHECK(flood.paused());
  const std::uint32_t admitted = server.count("q");
  CHECK(admitted <= 17);

  trickle.publish("q", "small");
  server.run();
  CHECK(server.count("q") == admitted + 1);

  server.release_commits();
  CHECK(server.count("q") == 25);
}

TEST_CASE("a consumer that stops reading gets no more, even with automatic acks") {
  Server server;
  Client& publisher = server.connect();
  Client& consumer = server.connect();
  consumer.reading = false;
  consumer.send(BasicConsume{.queue = "q", .no_ack = true});
  for (int count = 0; count < 100; ++count) publisher.publish("q", std::string(64_KiB, 'x'));
  server.run();
  CHECK(server.count("q") >= 95);
  consumer.reading = true;
  server.run();
  CHECK(consumer.bodies.size() == 100);
}

TEST_CASE("a client that asks and never reads is paused until it does") {
  Server server;
  Client& client = server.connect();
  for (int count = 0; count < 8; ++count) client.publish("q", std::string(1_MiB, 'x'));
  for (int count = 0; count < 8; ++count) client.send(BasicGet{.queue = "q"});
  client.reading = false;
  server.run();
  CHECK(client.paused());
  CHECK(server.count("q") > 0);
  client.reading = true;
  server.run();
  CHECK(client.bodies.size() == 8);
}

TEST_CASE("an unknown delivery tag closes only its channel, which gives back what it held") {
  Server server;
  Client& client = server.connect();
  client.publish("q", "first");
  client.send(BasicGet{.queue = "q"});
  client.send(BasicAck{.delivery_tag = 2});
  server.run_for(1s);
  client.send(ChannelOpen{}, 2);
  client.send(BasicGet{.queue = "q"}, 2);
  server.run();
  CHECK_FALSE(client.take<BasicGetOk>().redelivered);
  CHECK(client.take<ChannelClose>().reply_text == "PRECONDITION_FAILED - unknown delivery tag 2");
  client.take<ChannelOpenOk>();
  CHECK(client.take<BasicGetOk>().redelivered);
}

/// From the protocol header to the close, with a get for each body.
Client& scripted(Server& server, const Strings& bodies) {
  Client& client = server.accept();
  client.greet({});
  client.send(QueueDeclare{.queue = "q", .durable = true});
  for (const std::string& body : bodies) {
    client.publish("q", body);
    client.send_heartbeat();
    client.send(BasicGet{.queue = "q"});
  }
  client.send(BasicAck{.multiple = true});
  client.send(ConnectionClose{}, 0);
  return client;
}

TEST_CASE("input that is cut at any byte is answered as if it were whole") {
  const Strings bodies{"first", ""};
  Server reference;
  const Client& whole = scripted(reference, bodies);
  const std::string script = whole.unsent;
  reference.run();
  REQUIRE(whole.bodies == bodies);

  for (std::size_t cut = 1; cut < script.size(); ++cut) {
    Server server;
    Client& client = server.accept();
    client.send_bytes(script.substr(0, cut));
    server.run();
    client.send_bytes(script.substr(cut));
    server.run();
    CAPTURE(cut);
    REQUIRE(client.heard == whole.heard);
  }
}

TEST_CASE("a body of several frames survives a socket that moves one byte at a time") {
  std::string body;
  while (body.size() < 20'000) body += std::to_string(body.size());
  Server server;
  Client& client = scripted(server, {body});
  client.bytes_per_read = client.bytes_per_write = 1;
  server.run();
  CHECK(client.bodies == Strings{body});
  CHECK(client.take_methods().back() == ConnectionCloseOk::kId);
}

TEST_CASE("a connection that is lost at any byte of a publish leaves no part of it") {
  Server server;
  for (std::size_t lost = 0;; ++lost) {
    Client& client = server.connect();
    client.publish("q", "body");
    if (lost == client.unsent.size()) break;
    client.unsent.resize(client.unsent.size() - lost);
    server.run();
    client.vanish();
    // The first, which lost nothing.
    REQUIRE(server.count("q") == 1);
  }
}

}  // namespace
}  // namespace ackmq::testing
