"""Which exchanges, queues and bindings come back after a stop or a crash."""
from traffic import store, stored
from wire import Exchange, Queue, eventually

INEQUIVALENT = "PRECONDITION_FAILED - inequivalent arg"


def test_only_durable_exchanges_and_queues_survive(node):
    ch = node.channel()
    exchanges = [ch.exchange(durable=True), ch.exchange(durable=False)]
    queues = [ch.queue(), ch.queue(durable=False), ch.queue(exclusive=True)]
    for q in queues:
        store(ch, q, "a")
    node.restart()
    assert [node.exists(exchange=x) for x in exchanges] == [True, False]
    assert [node.exists(q) for q in queues] == [True, False, False]


def test_transient_queue_declared_again_is_empty(node):
    ch = node.channel()
    q = ch.queue(durable=False)
    store(ch, q, [bytes(4096)] * 1000)
    node.restart().queue(name=q, durable=False)
    node.expect_queue(q, "")


def test_queue_keeps_its_arguments(node):
    arguments = {"x-message-ttl": 2**33, "x-dead-letter-exchange": "dead", "x-queue-type": "quorum"}
    q = node.channel().queue(arguments)
    node.restart().queue(arguments, name=q)
    for key, value in {"x-message-ttl": 1, "x-dead-letter-exchange": "other", "x-queue-type": "classic"}.items():
        ch = node.channel()
        with ch.fails(406, f"{INEQUIVALENT} '{key}'", Queue.Declare):
            ch.queue({**arguments, key: value}, name=q)


def test_exchange_keeps_its_type_flags_and_alternate(node):
    ch = node.channel()
    alternate = ch.exchange("fanout", durable=True, internal=True)
    declared = dict(kind="topic", arguments={"alternate-exchange": alternate}, durable=True, auto_delete=True)
    x, rest = ch.exchange(**declared), ch.bound(alternate)
    ch = node.restart()
    ch.exchange(name=x, **declared)
    store(ch, "stray", "a", x)
    ch.expect_queue(rest, "a")
    with ch.fails(406, f"{INEQUIVALENT} 'internal'", Exchange.Declare):
        ch.exchange("fanout", name=alternate, durable=True)


def test_bindings_of_every_kind_route_as_before(node):
    ch = node.channel()
    direct, fanout, topic, headers = (ch.exchange(k, durable=True) for k in ("direct", "fanout", "topic", "headers"))
    for x in (direct, topic, headers, "amq.direct"):
        ch.exchange_bind(source=fanout, destination=x)
    expected = {ch.bound(direct, "a.b"): "a.b", ch.bound("amq.direct", "c"): "c", ch.bound(fanout): "a.b a.c c",
                ch.bound(topic, "a.*"): "a.b a.c",
                ch.bound(headers, match={"x-match": "any", "key": "a.c", "n": 2}): "a.c c"}
    ch = node.restart()
    for n, key in enumerate(["a.b", "a.c", "c"]):
        store(ch, key, key, fanout, headers={"key": key, "n": n})
    for q, keys in expected.items():
        ch.expect_queue(q, keys)


def test_bindings_that_differ_only_in_arguments_are_stored_and_removed_apart(node):
    ch = node.channel()
    q = ch.queue()
    red, green, blue = (dict(queue=q, exchange="amq.headers", arguments={"colour": c}) for c in "rgb")
    for binding in (red, green, blue):
        ch.queue_bind(**binding)
    ch.queue_unbind(**red)
    node.restart().queue_unbind(**green)
    ch = node.restart()
    for colour in "rgb":
        store(ch, "", colour, "amq.headers", headers={"colour": colour})
    ch.expect_queue(q, "b")


def test_binding_with_a_transient_end_does_not_return_with_its_name(node):
    ch = node.channel()
    x, transient = ch.exchange("fanout"), ch.queue(durable=False)
    durable = ch.bound(x)
    ch.queue_bind(queue=transient, exchange="amq.fanout")
    ch = node.restart()
    ch.exchange("fanout", name=x, durable=True), ch.queue(name=transient)
    ch = node.restart()
    store(ch, "", "a", x), store(ch, "", "b", "amq.fanout")
    ch.expect_queue(durable, "")
    ch.expect_queue(transient, "")


def test_deleting_either_end_removes_a_binding_for_good(node):
    ch = node.channel()
    x = ch.exchange("fanout", durable=True)
    of_x, q = ch.bound(x), ch.bound("amq.fanout")
    ch.exchange_bind(source="amq.fanout", destination=x)
    ch.exchange_delete(exchange=x), ch.queue_delete(queue=q)
    ch.exchange("fanout", name=x, durable=True), ch.queue(name=q)
    new = ch.bound(x)
    ch = node.restart()
    store(ch, "", "a", x), store(ch, "", "b", "amq.fanout")
    for queue, expected in [(of_x, ""), (q, ""), (new, "a")]:
        ch.expect_queue(queue, expected)


def test_deleted_exchange_stays_deleted(node):
    ch = node.channel()
    x = ch.exchange(durable=True)
    node.restart().exchange_delete(exchange=x)
    node.restart()
    assert not node.exists(exchange=x)


def test_the_brokers_own_stop_deletes_no_auto_delete_queue(node):
    ch = node.channel()
    x, q = ch.exchange(durable=True, auto_delete=True), ch.queue(auto_delete=True)
    ch.queue_bind(queue=q, exchange=x, routing_key="k")
    ch.consume(q)
    store(ch, "k", "a", x)
    ch.expect_deliveries("a")
    ch = node.restart()
    assert node.exists(exchange=x)
    node.expect_queue(q, "a*")
    ch.cancel(ch.consume(q))
    eventually(lambda: (node.exists(q), node.exists(exchange=x)), (False, False))


def test_names_that_share_a_prefix_or_hold_odd_bytes_stay_distinct(node):
    ch = node.channel()
    names = ["q", "q\0", "q\0q", "q/..", "队列", "q" * 255]
    for n, name in enumerate(names):
        store(ch, ch.queue(name=name), str(n))
    gone = stored(ch, "x")
    ch.queue_delete(queue=gone), ch.queue_delete(queue=names[0])
    node.restart()
    for n, name in enumerate(names[1:], 1):
        node.expect_queue(name, str(n))
