"""Publishing and consuming in bulk, with bodies that show where each message belongs."""
import random

from wire import Basic

KiB, MiB = 1 << 10, 1 << 20
TRANSIENT, PERSISTENT = 1, 2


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
