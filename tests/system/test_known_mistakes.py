"""Mistakes that AMQP brokers have shipped."""
import signal

import pytest

from traffic import HOUR, delivery_counts, expect_hidden, fail_all, hold, not_before, reasons, receive, store, stored
from wire import CAPABILITIES, spec, tags


def test_delivery_counts_do_not_start_again_after_a_restart(node):
    ch = node.channel()
    q = ch.queue({"x-queue-type": "quorum"})
    store(ch, q, "a b c")
    fail_all(ch, q, 2)
    fail_all(ch, q, 1)
    node.restart()
    assert delivery_counts(node.expect_queue(q, "a* b* c")) == [2, 1, 0]


def test_clean_restart_flags_nothing_that_was_never_delivered(daemon, own):
    q = stored(own, "a b")
    hold(own, q, 1)
    daemon.restart().broker.channel().expect_queue(q, "a* b")


def test_priority_queue_does_not_flag_a_first_delivery(ch):
    q = ch.queue({"x-max-priority": 9})
    store(ch, q, "a b", priority=1)
    fail_all(ch, q, 1)
    store(ch, q, "high", priority=9)
    store(ch, q, "low")
    ch.expect_queue(q, "high a* b low")


def test_expiry_goes_on_while_the_consumer_has_no_room(ch):
    q, dead = ch.dead_lettering()
    ch.qos(1)
    ch.consume(q)
    ch.publish(q, "held")
    ch.publish_all(q, "a b", expiration="50")
    assert reasons(ch.expect_queue(dead, "a b")) == {"expired"}
    ch.expect_deliveries("held")


def test_dead_letter_starts_a_new_clock_in_the_next_queue(ch):
    second, last = ch.dead_lettering({"x-message-ttl": 200})
    first = ch.queue({"x-message-ttl": 200, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": second})
    with not_before(400):
        ch.sync()
        ch.publish(first, "a")
        ch.expect_queue(last, "a")


def test_time_spent_shut_down_counts_toward_a_ttl(node):
    ch = node.channel()
    q = ch.queue()
    store(ch, q, "a", expiration="400")
    assert node.restart(downtime=0.45).get(q) is None


def test_delayed_messages_come_out_in_due_order(own):
    x = own.exchange("x-delayed-message", {"x-delayed-type": "fanout"})
    q = own.bound(x)
    own.tx_select()  # so that all start waiting at the same instant
    for word, delay in (("c", 300), ("a", 100), ("b", 200)):
        own.publish("", word, x, headers={"x-delay": delay})
    own.tx_commit()
    own.expect_queue(q, "a b c")


def test_connection_blocked_is_sent_as_well_as_advertised(daemon):
    broker = daemon.start("--disk-free-limit", "1000000GiB").broker
    assert broker.dial().start().server_properties["capabilities"]["connection.blocked"]
    ch = broker.channel(capabilities={**CAPABILITIES, "connection.blocked": True})
    ch.publish("nowhere", "a")
    ch.conn.next(spec.Connection.Blocked)


@pytest.mark.parametrize("arguments, requeue, following", [
    ({}, True, "a*"), ({}, False, "c"), ({"x-delivery-limit": 0}, True, "c"),
    ({"x-delayed-retry-min": HOUR}, True, "c"),
], ids=["requeued", "rejected", "out of attempts", "backing off"])
@pytest.mark.parametrize("shared", [False, True], ids=["consumer", "channel"])
def test_failed_message_frees_its_prefetch_slot_once(own, arguments, requeue, following, shared):
    q, _ = own.dead_lettering(arguments)
    store(own, q, "a b c d e")
    own.qos(2, shared)
    own.consume(q)
    own.nack(own.expect_deliveries("a b")[0].delivery_tag, requeue=requeue)
    own.expect_deliveries(following)


def test_acks_sent_just_before_a_close_count(conn, ch):
    q = stored(ch, "a b c")
    ch.consume(q)
    for tag in tags(receive(ch, 3)):
        ch.ack(tag)
    ch.close()
    conn.channel().expect_queue(q, "")


def test_client_that_reconnects_can_declare_its_exclusive_queue_again(daemon):
    daemon.start()
    for _ in range(20):
        ch = daemon.broker.channel()
        ch.queue(name="mine", exclusive=True)
        ch.conn.close()


def test_committed_ack_survives_sigkill(daemon, own):
    q = stored(own, "a")
    own.tx_select()
    own.ack(own.take(q)[0].delivery_tag)
    own.tx_commit()
    daemon.restart(signal.SIGKILL).broker.channel().expect_queue(q, "")


@pytest.mark.parametrize("obstacle", ["no exchange", "no binding", "full target"])
def test_dead_letter_with_nowhere_to_go_does_not_vanish(own, obstacle):
    q = own.queue({"x-dead-letter-exchange": "dlx", "x-dead-letter-strategy": "at-least-once"})
    dead = own.filled("filler", {"x-max-length": 1, "x-overflow": "reject-publish"})

    def bind():
        own.queue_bind(queue=dead, exchange=own.exchange("fanout", name="dlx"), routing_key="")

    if obstacle == "no binding":
        own.exchange("fanout", name="dlx")
    elif obstacle == "full target":
        bind()
    store(own, q, "a")
    fail_all(own, q, 1, requeue=False)
    expect_hidden(own, q)
    assert own.get(dead, no_ack=True).body == b"filler"
    bind()
    assert reasons(own.expect_queue(dead, "a")) == {"rejected"}
    own.queue_delete(queue=q, if_empty=True)


def test_dead_letter_caught_in_a_cycle_does_not_vanish(own):
    q = own.queue({"x-dead-letter-exchange": "", "x-message-ttl": 0})
    store(own, q, "a")
    expect_hidden(own, q)
