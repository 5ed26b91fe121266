"""Which messages come back after a stop or a crash, in what order, and with what flag."""
import random

import pytest

from traffic import KiB, MiB, PERSISTENT, TRANSIENT, bodies, body, consume_all, hold, numbers, store, stored


def test_unacked_messages_come_back_in_order_and_flagged_and_acked_ones_stay_gone(node):
    ch = node.channel()
    q = stored(ch, "a b c d e f")
    ch.consume(q)
    ch.expect_deliveries("a b c d e f")
    ch.ack(2, multiple=True)
    ch.ack(4)
    ch.sync()
    node.await_stored(q, 3)
    node.restart()
    node.expect_queue(q, "c* e* f*")


def test_messages_that_were_never_delivered_follow_those_that_were(node):
    ch = node.channel()
    q = stored(ch, "a b c d e")
    ch.take(q, 3)
    ch.reject(2)
    ch.sync()
    store(node.restart(), q, "f")
    assert not node.expect_queue(q, "a* b* c* d e f")[-1].redelivered


@pytest.mark.parametrize("delivered", [3, 12_000])
def test_redelivered_is_never_missing_and_reaches_only_so_far_into_the_backlog(node, delivered):
    ch, count = node.channel(), delivered + 12_000
    q = stored(ch, bodies(range(count), 8))
    hold(ch, q, delivered)
    messages = consume_all(node.restart(), q, count)
    assert numbers(messages, 8) == list(range(count))
    node.expect_flags(messages, delivered)


def test_scattered_acks_stay_acked(node):
    ch, count = node.channel(), 3000
    q = stored(ch, bodies(range(count), KiB))
    hold(ch, q, 2500)
    # Holes everywhere, then a long stretch with a lone straggler in it.
    acked = random.Random(1).sample(range(1000), 700) + [n for n in range(1000, 2400) if n != 1700]
    for n in acked:
        ch.ack(n + 1)
    ch.close()
    left = sorted(set(range(count)) - set(acked))
    messages = consume_all(node.restart(), q, len(left))
    assert numbers(messages, KiB) == left
    node.expect_flags(messages, len(left) - 500)


@pytest.mark.parametrize("closing", ["channel", "connection"])
def test_acks_are_durable_once_close_ok_is_sent(node, closing):
    ch = node.channel()
    q = stored(ch, "a b c d")
    ch.take(q, 3)
    ch.ack(1), ch.ack(3)
    (ch if closing == "channel" else ch.conn).close()
    node.restart()
    node.expect_queue(q, "b* d")


def test_automatic_acks_and_discards_are_durable_too(node):
    ch = node.channel()
    q, consumed = stored(ch, "a b c d"), stored(ch, "e f")
    ch.get(q, no_ack=True), ch.take(q, 2)
    ch.reject(2, requeue=False), ch.nack(3, requeue=False)
    consume_all(ch, consumed, 2)
    ch.close()
    node.restart()
    node.expect_queue(q, "d")
    node.expect_queue(consumed, "")


def test_messages_that_went_straight_to_a_consumer_are_stored_unless_acked(node):
    ch, publisher = node.channel(), node.channel()
    q = ch.queue()
    ch.consume(q)
    store(publisher, q, "a b c")
    ch.expect_deliveries("a b c")
    ch.ack(2)
    ch.sync()
    node.await_stored(q, 2)
    node.restart()
    node.expect_queue(q, "a* c*")


def test_transient_messages_among_persistent_ones_are_dropped(node):
    ch = node.channel()
    q = stored(ch, "a gone b gone c gone", mode=lambda n: TRANSIENT if n % 2 else PERSISTENT)
    ch.take(q, 2)
    node.restart()
    node.expect_queue(q, "a* b c")


def test_transient_messages_are_dropped_even_when_they_were_paged_out(node):
    ch, count = node.channel(), 3000
    kept = [n for n in range(count) if n % 3 == 0 and not 1000 < n < 2000]
    mixed = stored(ch, bodies(range(count), 4 * KiB), mode=lambda n: PERSISTENT if n in kept else TRANSIENT)
    transient = stored(ch, bodies(range(1000), 4 * KiB), mode=TRANSIENT)
    ch = node.restart()
    store(ch, mixed, [body(count, 4 * KiB)])
    ch = node.restart()
    assert numbers(consume_all(ch, mixed, len(kept) + 1), 4 * KiB) == kept + [count]
    node.expect_queue(transient, "")


def test_properties_and_the_route_taken_survive(node):
    ch = node.channel()
    q = ch.bound("amq.topic", "orders.#")
    store(ch, "orders.new", ["full", ""], "amq.topic", headers={"k": ["v", 1]}, message_id="m", priority=3)
    before = ch.take(q, 2)
    after = node.restart().drain(q, 2)
    assert [(m.exchange, m.routing_key, m.raw_properties, m.body) for m in after] == [
        ("amq.topic", "orders.new", m.raw_properties, m.body) for m in before]


def test_purged_messages_stay_gone_and_later_ones_stay(node):
    ch = node.channel()
    q, bystander = stored(ch, bodies(range(1000), 4 * KiB)), stored(ch, "x")
    assert ch.queue_purge(queue=q).message_count == 1000
    ch = node.restart()
    node.expect_queue(q, "")
    store(ch, q, "a b")
    ch.queue_purge(queue=q)
    store(ch, q, "c")
    node.restart()
    node.expect_queue(q, "c")
    node.expect_queue(bystander, "x")


def test_messages_that_were_unacked_during_a_purge_come_back(node):
    ch = node.channel()
    q = stored(ch, "a b c d e f")
    ch.take(q, 4)
    ch.reject(2)
    assert ch.queue_purge(queue=q).message_count == 3
    ch.ack(3)
    store(ch, q, "g")
    node.await_stored(q, 3)
    node.restart()
    node.expect_queue(q, "a* d* g")


def test_queue_deleted_and_declared_again_holds_only_its_new_messages(node):
    ch = node.channel()
    q = stored(ch, "old old old")
    ch.take(q, 2)
    ch.queue_delete(queue=q)
    store(ch, ch.queue(name=q), "a b")
    ch.ack(1), ch.nack(2)  # tags of the old queue must not touch the new one
    ch.close()
    node.restart()
    node.expect_queue(q, "a b")


def test_new_queue_inherits_nothing_from_one_deleted_before_the_restart(node):
    ch = node.channel()
    q = stored(ch, "old old")
    ch.queue_delete(queue=q)
    ch = node.restart()
    assert not node.exists(q)
    store(ch, ch.queue(name=q), "a")
    node.restart()
    node.expect_queue(q, "a")


@pytest.mark.parametrize("size", [16, 2 * MiB], ids=["small", "large"])
def test_shared_body_outlives_all_but_the_last_of_its_queues(node, size):
    ch = node.channel()
    deleted, purged, drained, later, last = (ch.bound("amq.fanout") for _ in range(5))
    store(ch, "", bodies(range(3), size), "amq.fanout")
    ch.queue_delete(queue=deleted)
    ch.queue_purge(queue=purged)
    assert numbers(consume_all(ch, drained, 3), size) == [0, 1, 2]
    ch.close()
    ch = node.restart()
    assert [ch.status(q).message_count for q in (purged, drained)] == [0, 0]
    assert numbers(consume_all(ch, later, 3), size) == [0, 1, 2]
    ch.queue_delete(queue=later)
    assert numbers(consume_all(node.restart(), last, 3), size) == [0, 1, 2]


def test_large_body_for_many_queues_is_stored_once(node):
    ch, size = node.channel(), 4 * MiB
    queues = [ch.bound("amq.fanout") for _ in range(12)]
    before = node.daemon.data_bytes()
    store(ch, "", [body(0, size)], "amq.fanout")
    assert node.daemon.data_bytes() - before < 3 * size  # the log and a table may each hold it for a while
    ch = node.restart()
    assert node.daemon.data_bytes() - before < 3 * size
    for q in queues:
        assert numbers(consume_all(ch, q, 1), size) == [0]


def test_committed_transaction_stands_whole(node):
    ch = node.channel()
    source, first, second = stored(ch, "a b c"), ch.queue(), ch.queue()
    ch.tx_select()
    ch.take(source, 3)
    ch.ack(1), ch.reject(3, requeue=False)
    ch.publish_all(first, "d e", delivery_mode=PERSISTENT)
    ch.publish(second, "f", delivery_mode=PERSISTENT)
    ch.tx_commit()
    node.restart()
    for q, expected in [(source, "b*"), (first, "d e"), (second, "f")]:
        node.expect_queue(q, expected)


def test_open_and_rolled_back_transactions_leave_no_trace(node):
    ch = node.channel()
    source, target = stored(ch, "a b"), ch.queue()
    ch.tx_select()
    ch.take(source, 2)
    ch.ack(1), ch.publish(target, "rolled-back", delivery_mode=PERSISTENT)
    ch.tx_rollback()
    ch.ack(2), ch.publish(target, "open", delivery_mode=PERSISTENT)
    ch.sync()
    store(node.channel(), target, "later")  # a commit that anything written too early would ride along with
    node.restart()
    node.expect_queue(source, "a* b*")
    node.expect_queue(target, "later")


def test_restart_in_mid_publish_keeps_all_that_was_confirmed_and_no_gaps(node):
    ch = node.channel()
    q = stored(ch, bodies(range(500), KiB))
    for content in bodies(range(500, 2000), KiB):
        ch.publish(q, content, delivery_mode=PERSISTENT)
    ch = node.restart()
    count = ch.status(q).message_count
    assert count >= 500
    assert numbers(consume_all(ch, q, count), KiB) == list(range(count))


def test_repeated_restarts_lose_and_revive_nothing(node):
    ch, dice = node.channel(), random.Random(2)
    q, waiting, delivered = ch.queue(), [], set()
    for first in range(0, 1200, 200):
        store(ch, q, bodies(range(first, first + 200), 2 * KiB))
        waiting += range(first, first + 200)
        assert ch.status(q).message_count == len(waiting)
        held = hold(ch, q, dice.randrange(50, len(waiting)))
        assert numbers(held, 2 * KiB) == waiting[:len(held)]
        for n, message in zip(waiting[:], held):
            assert message.redelivered == (n in delivered) or (message.redelivered and not node.clean and n < first)
            delivered.add(n)
            if dice.random() < 0.7:
                ch.ack(message.delivery_tag)
                waiting.remove(n)
        ch.close()
        ch = node.restart()
    assert numbers(consume_all(ch, q, len(waiting)), 2 * KiB) == waiting


def test_flags_outlast_restarts_in_which_nothing_is_delivered(node):
    ch = node.channel()
    q = stored(ch, "a b")
    ch.take(q)
    node.restart()
    node.daemon.restart()
    node.restart()
    node.expect_queue(q, "a* b")
