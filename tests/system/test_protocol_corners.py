"""Rarely used methods, and the edges of common ones, that the conformance suite leaves out."""
import struct

import pytest

from traffic import PERSISTENT, store
from wire import Basic, Exchange, Queue, eventually, method_frame, spec, words

REPLY_TO = "amq.rabbitmq.reply-to"


class UpdateSecret:
    """pika has this method only from version 1.3."""
    INDEX, NAME, synchronous = 0x000A0046, "Connection.UpdateSecret", True

    def encode(self):
        return [struct.pack(">I", 5), b"guest", b"\7renewal"]


class UpdateSecretOk:
    INDEX, NAME = 0x000A0047, "Connection.UpdateSecretOk"

    def decode(self, *_):
        return self


def test_update_secret_is_accepted(conn, ch, monkeypatch):
    monkeypatch.setitem(spec.methods, UpdateSecretOk.INDEX, UpdateSecretOk)
    conn.call(UpdateSecret())
    ch.sync()


def test_channel_flow_may_be_switched_on(ch):
    assert ch.channel_flow(active=True).active


def test_smallest_frame_max_is_honoured(daemon):
    ch, content = daemon.start().broker.channel(frame_max=4096), bytes(range(256)) * 100
    q = ch.queue()
    ch.publish(q, content)
    assert ch.take(q)[0].body == content


def test_publishes_on_different_channels_may_interleave(conn, ch):
    q, sibling = ch.queue(), conn.channel()
    first, second = b"a" * 200_000, b"b" * 200_000
    conn.write(b"".join(a + b for a, b in zip(ch.content(q, first), sibling.content(q, second))))
    assert sorted(m.body for m in ch.drain(q, 2)) == [first, second]


def test_nowait_methods_take_effect_without_a_reply(broker, ch):
    q, x = broker.name(), broker.name()
    for method in [Exchange.Declare(0, x, "fanout", durable=True), Queue.Declare(queue=q, durable=True),
                   Queue.Bind(queue=q, exchange=x), Queue.Purge(queue=q), spec.Confirm.Select(),
                   Basic.Consume(queue=q, consumer_tag="gone"), Basic.Cancel("gone"), Basic.Consume(queue=q)]:
        method.nowait = True
        ch.send(method)
    ch.publish("", "a", x)
    assert (ch.confirms(1), words(ch.deliveries(1)), ch.inbox) == ("+", "a", [])


def test_replies_keep_their_order_when_only_some_wait_for_the_disk(broker, ch):
    q = broker.name()
    methods = [Queue.Declare(queue=q, durable=True), Basic.Qos(), Queue.Bind(queue=q, exchange="amq.direct"),
               Queue.Declare(queue=q, passive=True), Queue.Purge(queue=q), spec.Tx.Select(), spec.Tx.Commit()]
    ch.conn.write(b"".join(method_frame(ch.number, method) for method in methods))
    assert [ch.reply().NAME for _ in methods] == [method.NAME + "Ok" for method in methods]


def test_closes_that_cross_both_complete(broker, conn, ch):
    conn.write(method_frame(1, Basic.Get(queue=broker.name())) + method_frame(1, spec.Channel.Close(200, "", 0, 0)))
    while spec.Channel.CloseOk not in ch.log:
        conn.pump()
    conn.channel().sync()


def test_reopened_channel_gets_no_confirm_of_its_predecessor(conn, ch):
    q = ch.queue()
    ch.confirm_select()
    ch.publish_all(q, "a b c", delivery_mode=PERSISTENT)
    ch.close()
    ch = conn.channel(ch.number)
    store(ch, q, "d")
    ch.expect_queue(q, "a b c d")
    assert Basic.Ack not in ch.log


def test_publish_is_confirmed_even_if_its_queue_is_deleted_at_once(ch):
    q = ch.queue()
    ch.confirm_select()
    ch.conn.write(b"".join([*ch.content(q, "a", delivery_mode=PERSISTENT), method_frame(1, Queue.Delete(queue=q))]))
    assert ch.confirms(1) == "+"


def test_long_name_in_an_error_is_cut_to_fit(ch):
    with ch.fails(404, "NOT_FOUND - no queue 'qqq", Basic.Get):
        ch.get("q" * 255)


def test_empty_queue_name_needs_an_earlier_declare(ch):
    with ch.fails(404, "NOT_FOUND - no previously declared queue", Basic.Get):
        ch.get("")


def test_client_that_did_not_ask_is_not_told_of_a_cancelled_consumer(broker, other):
    ch, q = broker.channel(capabilities={}), other.queue()
    ch.consume(q)
    other.queue_delete(queue=q)
    ch.expect_deliveries("")
    assert Basic.Cancel not in ch.log


def test_cycle_of_exchanges_gives_each_queue_one_copy(ch):
    ring = [ch.exchange("fanout") for _ in range(3)]
    for source, destination in [*zip(ring, ring[1:] + ring[:1]), (ring[0], ring[0])]:
        ch.exchange_bind(source=source, destination=destination)
    queues = [ch.bound(x) for x in ring]
    ch.queue_bind(queue=queues[0], exchange=ring[2])
    ch.publish("", "a", ring[1])
    for q in queues:
        ch.expect_queue(q, "a")


def test_cycle_of_alternate_exchanges_ends_in_a_return(broker, ch):
    first, second = broker.name(), broker.name()
    ch.exchange(name=first, arguments={"alternate-exchange": second})
    ch.exchange(name=second, arguments={"alternate-exchange": first})
    ch.publish("stray", "a", first, mandatory=True)
    assert ch.next(Basic.Return).exchange == first


def test_auto_delete_runs_up_a_chain_of_exchanges(broker, ch):
    chain = [ch.exchange("fanout", auto_delete=True) for _ in range(3)]
    for source, destination in zip(chain, chain[1:]):
        ch.exchange_bind(source=source, destination=destination)
    ch.queue_delete(queue=ch.bound(chain[-1]))
    eventually(lambda: [broker.exists(exchange=x) for x in chain], [False] * 3)


def test_topic_pattern_full_of_hashes_does_not_explode(daemon):
    ch = daemon.start().broker.channel()
    q = ch.bound("amq.topic", "#.a." * 40 + "end")
    ch.publish("a." * 100 + "other", "unmatched", "amq.topic")
    ch.publish("a." * 100 + "end", "matched", "amq.topic")
    ch.expect_queue(q, "matched")


def test_exclusive_queue_is_gone_by_close_ok(daemon):
    broker = daemon.start().broker
    successor = broker.channel()
    for durable in [False, True] * 10:
        owner, successor = successor, broker.channel()
        owner.queue(name="mine", exclusive=True, durable=durable)
        owner.conn.close()


def reply_address(requester, server):
    requests = server.queue()
    requester.publish(requests, "ping", reply_to=REPLY_TO)
    return server.take(requests)[0].properties["reply_to"]


def test_reply_queue_can_be_declared_passively(ch):
    ok = ch.status(REPLY_TO)
    assert (ok.queue, ok.message_count, ok.consumer_count) == (REPLY_TO, 0, 1)


def test_reply_address_exists_only_while_its_consumer_does(broker, ch, other):
    tag = ch.consume(REPLY_TO, no_ack=True)
    address = reply_address(ch, other)
    assert other.status(address).consumer_count == 1
    ch.cancel(tag)
    other.confirm_select()
    other.publish(address, "late")
    assert other.confirms(1) == "+"
    ch.expect_deliveries("")
    assert not broker.exists(address)


def test_each_channel_gets_only_its_own_replies(conn, ch, other):
    requesters = {"first": ch, "second": conn.channel()}
    for reply, requester in requesters.items():
        requester.consume(REPLY_TO, no_ack=True)
        other.publish(reply_address(requester, other), reply)
    for reply, requester in requesters.items():
        requester.expect_deliveries(reply)


def test_mandatory_reply_is_confirmed_and_not_returned(ch, other):
    ch.consume(REPLY_TO, no_ack=True)
    address = reply_address(ch, other)
    other.confirm_select()
    other.publish(address, "pong", mandatory=True, delivery_mode=PERSISTENT)
    assert (other.confirms(1), other.pending(Basic.Return)) == ("+", [])
    ch.expect_deliveries("pong")


def test_reply_to_a_closed_channel_or_a_made_up_address_is_dropped(ch, other):
    ch.consume(REPLY_TO, no_ack=True)
    address = reply_address(ch, other)
    ch.close()
    for key in (address, REPLY_TO + ".nonsense", REPLY_TO + ".", REPLY_TO):
        other.publish(key, "lost")
    other.sync()


def test_channel_has_at_most_one_reply_consumer(ch):
    ch.cancel(ch.consume(REPLY_TO, no_ack=True))
    ch.consume(REPLY_TO, no_ack=True)
    with ch.fails(406, "PRECONDITION_FAILED - reply consumer already set", Basic.Consume):
        ch.consume(REPLY_TO, no_ack=True)


@pytest.mark.parametrize("product, admitted", [("py-amqp", "b c"), ("Pika Python Client Library", "")])
def test_only_celerys_client_resizes_its_running_consumers(daemon, product, admitted):
    ch = daemon.start().broker.channel(product=product)
    ch.qos(1)
    ch.consume(ch.filled("a b c d"))
    ch.expect_deliveries("a")
    ch.qos(3)
    ch.expect_deliveries(admitted)


def test_celerys_client_can_shrink_a_running_consumer_too(daemon):
    ch = daemon.start().broker.channel(product="py-amqp")
    ch.qos(3)
    ch.consume(ch.filled("a b c d e"))
    ch.expect_deliveries("a b c")
    ch.qos(1)
    ch.ack(2, multiple=True)
    ch.expect_deliveries("")
    ch.ack(3)
    ch.expect_deliveries("d")
