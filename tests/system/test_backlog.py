"""Backlogs many times the size of the message cache, large bodies, and the disk space that they take."""
import pytest

from traffic import (KiB, MiB, PERSISTENT, TRANSIENT, bodies, body, consume_all, hold, numbers, receive, store,
                     stored)
from wire import Basic, eventually

COUNT, SIZE = 3000, 4 * KiB
MODES = {"persistent": PERSISTENT, "transient": TRANSIENT, "mixed": lambda n: PERSISTENT if n % 7 < 3 else TRANSIENT}
each_mode = pytest.mark.parametrize("mode", MODES.values(), ids=MODES.keys())


@pytest.fixture
def cramped(daemon):
    """A channel to a broker that must page out almost everything."""
    return daemon.start("--message-cache", "1MiB").broker.channel()


@each_mode
def test_backlog_comes_back_whole_and_in_order(cramped, mode):
    q, seen = stored(cramped, bodies(range(COUNT), SIZE), mode=mode), []
    cramped.qos(100)
    cramped.consume(q)
    while len(seen) < COUNT:
        seen += receive(cramped, 50)
        cramped.ack(seen[-1].delivery_tag, multiple=True)
    assert numbers(seen, SIZE) == list(range(COUNT))
    assert not any(message.redelivered for message in seen)
    cramped.expect_deliveries("")


def test_backlog_of_a_transient_queue_comes_back_too(cramped):
    q = cramped.queue(durable=False)
    store(cramped, q, bodies(range(COUNT), SIZE), mode=MODES["mixed"])
    assert numbers(consume_all(cramped, q, COUNT), SIZE) == list(range(COUNT))


def test_get_never_finds_a_paged_out_queue_empty(cramped):
    q = stored(cramped, bodies(range(COUNT), SIZE), mode=MODES["mixed"])
    messages = cramped.drain(q, COUNT)
    assert numbers(messages, SIZE) == list(range(COUNT))
    assert [message.message_count for message in messages] == list(reversed(range(COUNT)))


def test_methods_behind_a_get_that_waits_for_the_disk_keep_their_order(cramped):
    q = stored(cramped, bodies(range(100), 100 * KiB))
    for tag in range(1, 101):
        cramped.send(Basic.Get(queue=q))
        cramped.ack(tag)
    cramped.send(Basic.Get(queue=q))
    assert numbers([cramped.reply() for _ in range(100)], 100 * KiB) == list(range(100))
    assert cramped.reply().NAME == "Basic.GetEmpty"


@each_mode
def test_messages_requeued_after_their_eviction_regain_their_places(cramped, mode):
    q, worker = stored(cramped, bodies(range(COUNT), SIZE), mode=mode), cramped.conn.channel()
    hold(worker, q, 2000)
    for n in range(0, 2000, 3):
        worker.ack(n + 1)
    worker.nack(1001, multiple=True)
    worker.close()
    left = [n for n in range(COUNT) if n % 3 or n >= 2000]
    cramped.expect_ready(q, len(left))
    messages = consume_all(cramped, q, len(left))
    assert numbers(messages, SIZE) == left
    assert [message.redelivered for message in messages] == [n < 2000 for n in left]


def test_many_queues_share_the_cache_and_all_drain_at_once(cramped):
    queues = [stored(cramped, bodies(range(n * 100, n * 100 + 100), SIZE)) for n in range(30)]
    for q in queues:
        cramped.send(Basic.Consume(queue=q, consumer_tag=q, no_ack=True, nowait=True))
    messages = receive(cramped, 3000)
    assert numbers(sorted(messages, key=lambda m: queues.index(m.consumer_tag)), SIZE) == list(range(3000))


def test_purge_while_paging_in_leaves_only_later_messages(cramped):
    q = stored(cramped, bodies(range(COUNT), SIZE))
    cramped.qos(10)
    cramped.consume(q)
    cramped.queue_purge(queue=q)
    store(cramped, q, [body(COUNT, SIZE)])
    seen = []
    while COUNT not in seen:
        seen += numbers(receive(cramped, 1), SIZE)
        cramped.ack(len(seen))
    assert seen == [*range(len(seen) - 1), COUNT] and len(seen) <= 11


@pytest.mark.parametrize("how", ["drain", "drain but for stragglers", "purge", "delete"])
def test_disk_space_comes_back_with_nothing_more_published(daemon, cramped, how):
    count, size = 2048, 64 * KiB
    q = stored(cramped, bodies(range(count), size))
    assert daemon.data_bytes() > count * size
    stragglers = list(range(0, count, 100)) if "stragglers" in how else []
    if how.startswith("drain"):
        cramped.consume(q)
        for n in range(count):
            tag = cramped.next(Basic.Deliver).delivery_tag
            if n not in stragglers:
                cramped.ack(tag)
    else:
        (cramped.queue_purge if how == "purge" else cramped.queue_delete)(queue=q)
    eventually(lambda: daemon.data_bytes() < count * size // 4, True, timeout=30)
    if stragglers:
        cramped.close()
        assert numbers(consume_all(cramped.conn.channel(), q, len(stragglers)), size) == stragglers


def test_bodies_from_empty_to_the_limit_arrive_whole(ch):
    one_frame = ch.conn.frame_max - 8
    sizes = [0, 1, 4095, 4096, one_frame - 1, one_frame, one_frame + 1, 2 * one_frame, MiB, 16 * MiB]
    sent = [body(size, size + 8)[8:] for size in sizes]
    messages = consume_all(ch, stored(ch, sent), len(sent))
    assert [m.size for m, content in zip(messages, sent) if m.body == content] == sizes


def test_one_byte_over_the_limit_closes_the_channel(conn, ch):
    q = ch.filled("a")
    with ch.fails(406, "PRECONDITION_FAILED - message size 16777217 is larger than", Basic.Publish):
        ch.publish(q, bytes(16 * MiB + 1))
    conn.channel().expect_queue(q, "a")


def test_body_limit_is_a_setting(daemon):
    ch = daemon.start("--max-message-size", "1MiB").broker.channel()
    q = stored(ch, [body(0, MiB)])
    with ch.fails(406, "PRECONDITION_FAILED - message size 1048577 is larger than", Basic.Publish):
        ch.publish(q, bytes(MiB + 1))
    assert numbers(consume_all(ch.conn.channel(), q, 1), MiB) == [0]


def test_body_larger_than_the_cache_is_paged_in(daemon, cramped):
    q = stored(cramped, bodies(range(2), 16 * MiB))
    assert numbers(consume_all(daemon.restart().broker.channel(), q, 2), 16 * MiB) == [0, 1]
