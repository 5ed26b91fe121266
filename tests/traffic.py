"""Publishing and consuming in bulk, with bodies that show where each message belongs."""
import contextlib
import random
import time

from wire import Basic

KiB, MiB = 1 << 10, 1 << 20
TRANSIENT, PERSISTENT = 1, 2
BACKLOG = range(3000)  # at a KiB each, three times the smallest message cache
HOUR = 3_600_000  # milliseconds


def body(number, size):
    """Starts with its number, and does not compress."""
    return b"%08d" % number + random.Random(number).randbytes(size - 8)


def bodies(numbers, size):
    return (body(number, size) for number in numbers)


def numbers(messages, size):
    """The numbers of `messages`, each of which must be whole."""
    found = [int(message.body[:8]) for message in messages]
    assert [n for n, message in zip(found, messages) if message.body != body(n, size)] == []
    return found


def store(ch, key, contents, exchange="", mode=PERSISTENT, **properties):
    """Publishes on a new channel beside `ch`, and returns once all is confirmed.

    `contents` is words or an iterable of bodies. `mode` is a delivery mode, or a function from an index to one.
    """
    publisher, waiting = ch.conn.channel(), set()
    publisher.confirm_select()
    for index, content in enumerate(contents.split() if isinstance(contents, str) else contents):
        publisher.publish(key, content, exchange, delivery_mode=mode(index) if callable(mode) else mode, **properties)
        waiting.add(index + 1)
    while waiting:
        confirm = publisher.next(Basic.Ack, Basic.Nack)
        assert isinstance(confirm.method, Basic.Ack)
        waiting.remove(confirm.delivery_tag)
        if confirm.multiple:
            waiting = {tag for tag in waiting if tag > confirm.delivery_tag}


def stored(ch, contents, **options):
    """A new durable queue into which `contents` are confirmed."""
    queue = ch.queue()
    store(ch, queue, contents, **options)
    return queue


def receive(ch, count):
    return [ch.next(Basic.Deliver) for _ in range(count)]


def hold(ch, queue, count):
    """Leaves the first `count` messages unacknowledged on `ch`, with no consumer."""
    ch.qos(count)
    consumer = ch.consume(queue)
    messages = receive(ch, count)
    ch.cancel(consumer)
    return messages


def consume_all(ch, queue, count):
    """The queue must hold exactly `count` ready messages; consumes and returns them."""
    assert ch.status(queue).message_count == count
    consumer = ch.consume(queue, no_ack=True)
    messages = receive(ch, count)
    ch.cancel(consumer)
    assert (ch.pending(Basic.Deliver), ch.status(queue).message_count) == ([], 0)
    return messages


def fail_all(ch, queue, count, requeue=True):
    """Nacks the first `count` messages on a new channel, whose close-ok says that this is on disk."""
    worker = ch.conn.channel()
    messages = hold(worker, queue, count)
    worker.nack(0, multiple=True, requeue=requeue)
    worker.close()
    return messages


def await_all(ch, queue, count):
    """Like consume_all, for messages that are still on their way."""
    ch.expect_ready(queue, count)
    return consume_all(ch, queue, count)


def delivery_counts(messages):
    return [message.headers.get("x-delivery-count", 0) for message in messages]


def reasons(messages):
    """Why these dead letters last died."""
    return {message.headers["x-death"][0]["reason"] for message in messages}


def expect_hidden(ch, queue):
    """The queue has nothing ready, yet keeps something: parked or delayed messages."""
    ch.expect_ready(queue, 0)
    probe = ch.conn.channel()
    with probe.fails(406, f"PRECONDITION_FAILED - queue '{queue}' in vhost '/' not empty"):
        probe.queue_delete(queue=queue, if_empty=True)


@contextlib.contextmanager
def not_before(milliseconds):
    started = time.monotonic()
    yield
    assert (time.monotonic() - started) * 1000 >= milliseconds
