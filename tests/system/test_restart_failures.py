"""Attempts, backoff, dead letters and parking across a restart, on backlogs larger than the cache."""
import pytest

from traffic import (BACKLOG, HOUR, KiB, TRANSIENT, await_all, bodies, consume_all, delivery_counts, expect_hidden,
                     fail_all, hold, not_before, numbers, reasons, receive, store)

ALL, COUNT = list(BACKLOG), len(BACKLOG)
QUORUM = {"x-queue-type": "quorum"}
AT_LEAST_ONCE = {"x-dead-letter-strategy": "at-least-once"}


def test_attempts_add_up_across_restarts_until_the_limit(node):
    ch = node.channel()
    q, dead = ch.dead_lettering({"x-delivery-limit": 2})
    store(ch, q, bodies(BACKLOG, KiB))
    for attempt in range(3):
        assert delivery_counts(fail_all(ch, q, COUNT)) == [attempt] * COUNT
        ch = node.restart()
    letters = await_all(ch, dead, COUNT)
    assert (numbers(letters, KiB), reasons(letters)) == (ALL, {"delivery_limit"})
    ch.queue_delete(queue=q, if_empty=True)


def test_the_brokers_own_stop_is_not_a_failed_attempt(node):
    ch = node.channel()
    q = ch.queue({"x-delivery-limit": 0, "x-delayed-retry-min": HOUR})
    store(ch, q, "a b")
    hold(ch, q, 2)
    node.restart()
    assert delivery_counts(node.expect_queue(q, "a* b*")) == [0, 0]


def test_wait_for_a_retry_outlasts_a_restart_and_then_ends(node):
    ch = node.channel()
    q = ch.queue({"x-delayed-retry-min": 600})
    store(ch, q, "a b")
    with not_before(600):
        fail_all(ch, q, 2)
        ch = node.restart()
        ch.consume(q)
        assert delivery_counts(ch.expect_deliveries("a* b*")) == [1, 1]


def test_others_pass_waiting_retries_and_a_purge_removes_those_for_good(node):
    ch = node.channel()
    q = ch.queue({"x-delayed-retry-min": HOUR})
    store(ch, q, "a b c")
    fail_all(ch, q, 2)
    ch = node.restart()
    node.expect_queue(q, "c")
    expect_hidden(ch, q)
    assert ch.queue_purge(queue=q).message_count == 2
    node.restart().queue_delete(queue=q, if_empty=True)


def test_rejected_backlog_moves_wholly_and_once(node):
    ch = node.channel()
    q, dead = ch.dead_lettering()
    store(ch, q, bodies(BACKLOG, KiB))
    fail_all(ch, q, COUNT, requeue=False)
    ch = node.restart()
    letters = await_all(ch, dead, COUNT)
    assert (numbers(letters, KiB), reasons(letters)) == (ALL, {"rejected"})
    ch.queue_delete(queue=q, if_empty=True)


def test_dead_letter_keeps_its_deaths_across_a_restart(node):
    ch = node.channel()
    q = ch.queue({"x-dead-letter-exchange": ""})  # back to itself
    store(ch, q, "a")
    for _ in range(2):
        fail_all(ch, q, 1, requeue=False)
        ch = node.restart()
    assert [death["count"] for death in ch.take(q)[0].headers["x-death"]] == [2]


@pytest.mark.parametrize("arguments, requeue", [({"x-delivery-limit": 0}, True),
                                                ({"x-dead-letter-exchange": "missing"}, False)],
                         ids=["out of attempts", "no route"])
def test_parked_message_outlives_a_purge_and_a_restart(node, arguments, requeue):
    ch = node.channel()
    q = ch.queue(arguments)
    store(ch, q, "a")
    fail_all(ch, q, 1, requeue)
    assert ch.queue_purge(queue=q).message_count == 0
    assert f"parked a message in queue '{q}'" in node.daemon.log()
    expect_hidden(node.restart(), q)


def test_at_least_once_sends_a_parked_backlog_on_when_a_route_appears(node):
    ch = node.channel()
    q = ch.queue({"x-dead-letter-exchange": "later", **AT_LEAST_ONCE})
    store(ch, q, bodies(BACKLOG, KiB))
    fail_all(ch, q, COUNT, requeue=False)
    ch = node.restart()
    expect_hidden(ch, q)
    dead = ch.bound(ch.exchange("fanout", name="later", durable=True))
    ch = node.restart()
    letters = await_all(ch, dead, COUNT)
    assert (numbers(letters, KiB), reasons(letters)) == (ALL, {"rejected"})
    ch.queue_delete(queue=q, if_empty=True)


def test_at_most_once_drops_what_has_no_route(node):
    ch = node.channel()
    q = ch.queue({"x-dead-letter-exchange": "missing", "x-dead-letter-strategy": "at-most-once"})
    store(ch, q, "a")
    fail_all(ch, q, 1, requeue=False)
    node.restart().queue_delete(queue=q, if_empty=True)


def test_quorum_queue_stores_transient_messages_too(node):
    ch = node.channel()
    q = ch.queue(QUORUM)
    store(ch, q, bodies(BACKLOG, KiB), mode=TRANSIENT)
    assert numbers(consume_all(node.restart(), q, COUNT), KiB) == ALL


def test_quorum_queue_gives_21_attempts_across_a_restart(node):
    ch = node.channel()
    q, dead = ch.dead_lettering(QUORUM)
    store(ch, q, "a")
    for attempt in range(21):
        assert delivery_counts(fail_all(ch, q, 1)) == [attempt]
        if attempt == 10:
            ch = node.restart()
    assert reasons(ch.drain(dead, 1)) == {"delivery_limit"}


def test_restart_does_not_forget_which_messages_are_suspects(node):
    ch = node.channel()
    q = ch.queue({"x-delivery-limit": 1})
    store(ch, q, "a b")
    crashing = node.channel()
    hold(crashing, q, 2)
    crashing.conn.sock.close()
    ch.expect_ready(q, 2)
    store(ch, q, "c")  # its confirm is behind the failures in the journal
    ch = node.restart()
    ch.consume(q)
    ch.ack(ch.expect_deliveries("a*")[0].delivery_tag)
    ch.expect_deliveries("b*")


def test_backoff_of_a_backlog_outlasts_a_restart_and_then_ends(node):
    ch = node.channel()
    q = ch.queue({"x-delayed-retry-min": 1000})
    store(ch, q, bodies(BACKLOG, KiB))
    with not_before(1000):
        fail_all(ch, q, COUNT)
        ch = node.restart()
        ch.consume(q, no_ack=True)
        retries = receive(ch, 1)
    retries += ch.deliveries(COUNT - 1)
    assert (numbers(retries, KiB), delivery_counts(retries)) == (ALL, [1] * COUNT)
    assert all(message.redelivered for message in retries)
