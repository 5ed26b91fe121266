"""Expiry, deduplication, priorities, length limits and the plugin exchanges across a restart."""
import pytest

from traffic import (BACKLOG, HOUR, KiB, PERSISTENT, TRANSIENT, await_all, bodies, body, consume_all, fail_all, hold,
                     not_before, numbers, reasons, receive, store)
from wire import eventually

ALL, COUNT = list(BACKLOG), len(BACKLOG)


def store_each(ch, key_of, exchange="", properties_of=lambda number: {}):
    """Confirms a backlog whose messages differ in more than their bodies."""
    publisher = ch.conn.channel()
    publisher.tx_select()
    for number in BACKLOG:
        publisher.publish(key_of(number), body(number, KiB), exchange, delivery_mode=PERSISTENT,
                          **properties_of(number))
    publisher.tx_commit()


def delayed_exchange(ch):
    return ch.exchange("x-delayed-message", {"x-delayed-type": "direct"}, durable=True)


def test_backlog_expires_while_the_broker_is_down(node):
    ch = node.channel()
    q, dead = ch.dead_lettering({"x-message-ttl": 700})
    store(ch, q, bodies(BACKLOG, KiB))
    ch = node.restart(downtime=0.7)
    assert ch.get(q) is None
    letters = await_all(ch, dead, COUNT)
    assert (sorted(numbers(letters, KiB)), reasons(letters)) == (ALL, {"expired"})


def test_messages_expire_in_the_middle_of_a_paged_out_backlog(node):
    ch = node.channel()
    q, dead = ch.dead_lettering()
    store_each(ch, lambda _: q, properties_of=lambda n: {"expiration": "600" if n % 10 == 5 else str(HOUR)})
    ch = node.restart()
    assert sorted(numbers(await_all(ch, dead, COUNT // 10), KiB)) == ALL[5::10]
    assert numbers(consume_all(ch, q, COUNT - COUNT // 10), KiB) == [n for n in ALL if n % 10 != 5]


def test_unused_queue_still_expires_after_a_restart_and_stays_gone(node):
    ch = node.channel()
    q = ch.queue({"x-expires": 300})
    ch.consume(q)
    ch = node.restart()
    ch.confirm_select()
    sent = iter(range(1, 100_000))

    def returned():  # a declare, even a passive one, would renew it
        ch.publish(q, "a", mandatory=True)
        ch.confirms(1, next(sent))
        return bool(ch.inbox)

    eventually(returned, True)
    ch.conn.close()
    node.restart()
    assert not node.exists(q)


def test_duplicates_are_dropped_after_their_originals_were_acked_and_a_restart(node):
    def publish(ch, count):
        ch.confirm_select()
        for number in range(count):
            ch.publish(q, str(number), message_id=str(number).ljust(200), delivery_mode=PERSISTENT)
        assert ch.confirms(count) == "+" * count

    ch = node.channel()
    q = ch.queue({"x-deduplication-window": HOUR})
    publish(ch, COUNT)
    hold(ch, q, COUNT)
    ch.ack(0, multiple=True)
    ch.close()
    publish(node.restart(), COUNT + 1)
    node.expect_queue(q, str(COUNT))


def test_deduplication_window_runs_out_while_the_broker_is_down(node):
    ch = node.channel()
    q = ch.queue({"x-deduplication-window": 300})
    store(ch, q, "a", message_id="same")
    store(node.restart(downtime=0.35), q, "b", message_id="same")
    node.expect_queue(q, "a b")


def test_transient_message_that_a_restart_lost_can_be_published_again(node):
    ch = node.channel()
    q = ch.queue({"x-deduplication-window": HOUR})
    store(ch, q, "a", mode=TRANSIENT, message_id="same")
    store(node.restart(), q, "b", message_id="same")
    node.expect_queue(q, "b")


def test_priorities_order_a_backlog_after_a_restart(node):
    ch = node.channel()
    q = ch.queue({"x-max-priority": 4})
    store_each(ch, lambda _: q, properties_of=lambda n: {"priority": n % 7})
    hold(ch, q, 10)
    messages = consume_all(node.restart(), q, COUNT)
    assert numbers(messages, KiB) == sorted(ALL, key=lambda n: -min(n % 7, 4))
    node.expect_flags(messages, 10)


@pytest.mark.parametrize("limit", [{"x-max-length": COUNT}, {"x-max-length-bytes": COUNT * KiB}], ids=str)
def test_length_limit_pushes_out_the_head_of_a_recovered_backlog(node, limit):
    ch = node.channel()
    q, dead = ch.dead_lettering(limit)
    store(ch, q, bodies(range(COUNT + 500), KiB))
    ch = node.restart()
    store(ch, q, bodies(range(COUNT + 500, COUNT + 1000), KiB))
    letters = await_all(ch, dead, 1000)
    assert (numbers(letters, KiB), reasons(letters)) == (ALL[:1000], {"maxlen"})
    assert numbers(consume_all(ch, q, COUNT), KiB) == list(range(1000, COUNT + 1000))


def test_full_queue_still_refuses_after_a_restart(node):
    ch = node.channel()
    q = ch.queue({"x-max-length-bytes": COUNT * KiB, "x-overflow": "reject-publish"})
    store(ch, q, bodies(BACKLOG, KiB))
    ch = node.restart()
    ch.confirm_select()
    ch.publish(q, "a")
    assert ch.confirms(1) == "-"
    ch.get(q, no_ack=True)
    ch.publish(q, "a")
    assert ch.confirms(1, first=2) == "+"


def test_delayed_backlog_is_routed_once_and_not_before_it_is_due(node):
    ch = node.channel()
    x = delayed_exchange(ch)
    q = ch.bound(x, "k")
    store(ch, "k", "beyond-32-bits", x, headers={"x-delay": (1 << 32) + 1})
    with not_before(1000):
        store(ch, "k", bodies(BACKLOG, KiB), x, headers={"x-delay": 1000})
        ch = node.restart()
        ch.consume(q, no_ack=True)
        messages = receive(ch, 1)
    assert numbers(messages + ch.deliveries(COUNT - 1), KiB) == ALL


def test_delayed_message_that_is_due_with_no_route_waits_for_one(node):
    ch = node.channel()
    x = delayed_exchange(ch)
    store(ch, "k", "a", x, headers={"x-delay": 1})
    eventually(lambda: f"parked a message in exchange '{x}'" in node.daemon.log(), True)
    ch = node.restart()
    assert ch.drain(ch.bound(x, "k"), 1)[0].body == b"a"


def test_deleted_delayed_exchange_takes_its_messages_with_it(node):
    ch = node.channel()
    x = delayed_exchange(ch)
    store(ch, "k", "old", x, headers={"x-delay": 200})
    ch.exchange_delete(exchange=x)
    q = ch.bound(ch.exchange("x-delayed-message", {"x-delayed-type": "direct"}, name=x, durable=True), "k")
    ch = node.restart()
    store(ch, "k", "new", x, headers={"x-delay": 200})
    ch.expect_queue(q, "new")


def test_consistent_hash_keeps_each_key_on_its_queue_and_moves_keys_only_to_a_new_one(node):
    def spread():
        store_each(ch, str, x)
        shares = [set(numbers(fail_all(ch, q, ch.status(q).message_count, requeue=False), KiB)) for q in queues]
        assert sum(map(len, shares)) == COUNT
        return shares

    ch = node.channel()
    x = ch.exchange("x-consistent-hash", durable=True)
    queues = [ch.bound(x, weight) for weight in "13"]
    before = spread()
    assert 0 < 2 * len(before[0]) < len(before[1])
    ch = node.restart()
    queues.append(ch.bound(x, "2"))
    after = spread()
    assert after[2] and [share - after[2] for share in before] == after[:2]


def test_retry_keeps_its_priority_across_a_restart(node):
    ch = node.channel()
    q = ch.queue({"x-max-priority": 2, "x-delayed-retry-min": 200})
    store(ch, q, "low")
    store(ch, q, "high", priority=2)
    fail_all(ch, q, 1)
    node.restart().expect_ready(q, 2)
    node.expect_queue(q, "high* low")


def test_keys_of_a_large_transaction_are_remembered(node):
    ch = node.channel()
    q = ch.queue({"x-deduplication-window": HOUR})
    store_each(ch, lambda _: q, properties_of=lambda n: {"message_id": str(n)})
    hold(ch, q, COUNT)
    ch.ack(0, multiple=True)
    ch.close()
    ch = node.restart()
    ch.confirm_select()
    for number in range(COUNT + 1):
        ch.publish(q, str(number), message_id=str(number), delivery_mode=PERSISTENT)
    assert ch.confirms(COUNT + 1) == "+" * (COUNT + 1)
    node.expect_queue(q, str(COUNT))


def test_persistent_message_is_not_the_duplicate_of_a_transient_one(node):
    ch = node.channel()
    q = ch.queue({"x-deduplication-window": HOUR})
    store(ch, q, "a", mode=TRANSIENT, message_id="same")
    store(ch, q, "b c", message_id="same")
    node.restart()
    node.expect_queue(q, "b")
