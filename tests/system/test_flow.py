"""Consumers that stop reading, and publishers that are blocked while the disk is low."""
import socket

import pytest

from traffic import KiB, PERSISTENT, bodies, numbers, receive, store, stored
from wire import CAPABILITIES, HEARTBEAT, Basic, frame, spec

COUNT, SIZE = 800, 64 * KiB  # several times what the sockets between a broker and a client can hold
TOLD_WHEN_BLOCKED = {**CAPABILITIES, "connection.blocked": True}


def stalled_consumer(broker, queue, **fields):
    ch = broker.channel()
    ch.conn.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 128 * KiB)
    ch.consume(queue, **fields)
    return ch


@pytest.mark.parametrize("no_ack", [True, False], ids=["automatic acks", "no prefetch"])
def test_consumer_that_stops_reading_leaves_the_rest_to_another(daemon, no_ack):
    ch = daemon.start().broker.channel()
    q = ch.queue()
    stalled = stalled_consumer(daemon.broker, q, no_ack=no_ack)
    store(ch, q, bodies(range(COUNT), SIZE))
    assert ch.status(q).message_count > COUNT // 2
    consumer = ch.consume(q, no_ack=True)
    rest = receive(ch, COUNT // 2)
    ch.expect_ready(q, 0)
    ch.cancel(consumer)
    rest += ch.pending(Basic.Deliver)
    assert sorted(numbers(rest + stalled.deliveries(COUNT - len(rest)), SIZE)) == list(range(COUNT))


def test_consumer_that_reads_again_gets_the_rest_in_order(broker, ch):
    q = ch.queue()
    stalled = stalled_consumer(broker, q, no_ack=True)
    store(ch, q, bodies(range(COUNT), SIZE))
    assert numbers(stalled.deliveries(COUNT), SIZE) == list(range(COUNT))


def test_stalled_consumer_that_dies_gives_everything_back(broker, ch):
    q = ch.queue()
    stalled = stalled_consumer(broker, q)
    store(ch, q, bodies(range(COUNT), SIZE))
    stalled.conn.sock.close()
    ch.expect_ready(q, COUNT)
    ch.consume(q, no_ack=True)
    assert numbers(receive(ch, COUNT), SIZE) == list(range(COUNT))


@pytest.fixture
def backlog(daemon):
    """A queue that holds "a b c", on a broker that finds the disk too full."""
    q = stored(daemon.start().broker.channel(), "a b c")
    daemon.stop()
    daemon.start("--disk-free-limit", "1000000GiB")
    return q


def blocked_publisher(broker, **options):
    ch = broker.channel(capabilities=TOLD_WHEN_BLOCKED, **options)
    ch.confirm_select()
    ch.publish("nowhere", "x", delivery_mode=PERSISTENT)
    assert "disk" in ch.conn.next(spec.Connection.Blocked).reason
    return ch


def test_low_disk_blocks_publishers_while_consumers_still_drain(daemon, backlog):
    publisher = blocked_publisher(daemon.broker)
    publisher.publish(backlog, "held-back", delivery_mode=PERSISTENT)
    ch = daemon.broker.channel(capabilities=TOLD_WHEN_BLOCKED)
    ch.qos(1)
    ch.consume(backlog)
    for expected in "abc":
        ch.ack(ch.expect_deliveries(expected)[0].delivery_tag)
    ch.expect_deliveries("")
    ch.close()
    assert ch.conn.pending(spec.Connection.Blocked) == []
    ch.conn.channel().expect_queue(backlog, "")


def test_publisher_that_did_not_ask_is_blocked_without_being_told(daemon, backlog):
    ch = daemon.broker.channel()
    ch.publish_all(backlog, "x y z")
    blocked_publisher(daemon.broker)
    assert daemon.broker.channel().status(backlog).message_count <= 4  # the publish that blocks it may pass
    daemon.stop()
    assert spec.Connection.Blocked not in ch.conn.log


def test_blocked_publisher_is_not_taken_for_a_silent_one(daemon, backlog):
    conn = blocked_publisher(daemon.broker, heartbeat=1).conn
    silent = daemon.broker.channel(heartbeat=1)
    silent.take(backlog)
    ch = daemon.broker.channel()
    # The broker's heartbeats pace ours, until the time has come for it to drop the silent client, and a little longer.
    while ch.status(backlog).message_count != 3:
        conn.pump()
        conn.write(frame(HEARTBEAT, 0, b""))
    conn.pump(), conn.pump()
    assert not conn.closed


@pytest.mark.parametrize("unread", [0, 16], ids=["all read", "publishes unread"])
def test_blocked_publisher_that_hangs_up_releases_what_it_held(daemon, backlog, unread):
    ch = daemon.broker.channel(capabilities=TOLD_WHEN_BLOCKED)
    exclusive = ch.queue(exclusive=True)
    ch.take(backlog, 2)
    ch.publish("nowhere", "x")
    ch.conn.next(spec.Connection.Blocked)
    for content in bodies(range(unread), KiB):
        ch.publish("nowhere", content)
    ch.conn.sock.close()
    daemon.broker.channel().expect_queue(backlog, "a* b* c")
    assert not daemon.broker.exists(exclusive)
