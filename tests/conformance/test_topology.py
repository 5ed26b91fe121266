"""Declaring, binding, purging and deleting queues and exchanges."""
from wire import Basic, Exchange, Queue, eventually

INEQUIVALENT = "PRECONDITION_FAILED - inequivalent arg"


def test_redeclare_reports_ready_messages_and_consumers(ch):
    q = ch.filled("a b c")
    ch.qos(1)
    ch.consume(q)
    ch.expect_deliveries("a")
    ok = ch.queue_declare(queue=q, durable=True)
    assert (ok.queue, ok.message_count, ok.consumer_count) == (q, 2, 1)


def test_queue_redeclared_differently(conn, ch):
    ttl = {"x-message-ttl": 60000}
    q = ch.queue(ttl)
    for what, change in [("durable", dict(durable=False, arguments=ttl)),
                         ("auto_delete", dict(auto_delete=True, arguments=ttl)),
                         ("x-message-ttl", dict(arguments={"x-message-ttl": 1})),
                         ("x-message-ttl", dict()),
                         ("x-max-length", dict(arguments={**ttl, "x-max-length": 1}))]:
        ch = conn.channel()
        with ch.fails(406, f"{INEQUIVALENT} '{what}' for queue '{q}'", Queue.Declare):
            ch.queue(name=q, **change)


def test_unknown_arguments_and_the_default_type_do_not_affect_equivalence(ch):
    q = ch.filled("a", {"x-owner": "billing"})
    ch.queue({"x-owner": "shipping", "x-queue-type": "classic"}, name=q)
    ch.expect_queue(q, "a")


def test_exchange_redeclared_differently(conn, ch):
    x = ch.exchange("direct")
    ch.exchange("direct", name=x)
    for what, change in [("type", dict(kind="topic")), ("durable", dict(durable=True)),
                         ("auto_delete", dict(auto_delete=True)), ("internal", dict(internal=True))]:
        ch = conn.channel()
        with ch.fails(406, f"{INEQUIVALENT} '{what}' for exchange '{x}'", Exchange.Declare):
            ch.exchange(name=x, **change)


def test_invalid_queue_arguments(broker, conn):
    for key, value in [("x-message-ttl", -1), ("x-message-ttl", "60"), ("x-expires", 0), ("x-max-length", -1),
                       ("x-overflow", "sideways"), ("x-dead-letter-routing-key", "without-an-exchange")]:
        ch, q = conn.channel(), broker.name()
        with ch.fails(406, f"PRECONDITION_FAILED - invalid arg '{key}' for queue '{q}'", Queue.Declare):
            ch.queue({key: value}, name=q)
        assert not broker.exists(q)


def test_unknown_exchange_type_is_a_channel_error(ch):
    with ch.fails(406, "PRECONDITION_FAILED - unknown exchange type 'sideways'", Exchange.Declare):
        ch.exchange("sideways")


def test_passive_declare_ignores_attributes_and_never_creates(broker, conn, ch):
    q, x, missing = ch.queue(), ch.exchange("fanout"), broker.name()
    assert ch.queue({"x-max-length": 1}, name=q, passive=True, durable=False, auto_delete=True) == q
    ch.exchange("topic", name=x, passive=True, durable=True)
    with ch.fails(404, f"NOT_FOUND - no queue '{missing}'", Queue.Declare):
        ch.status(missing)
    ch = conn.channel()
    with ch.fails(404, f"NOT_FOUND - no exchange '{missing}'", Exchange.Declare):
        ch.exchange(name=missing, passive=True)


def test_exclusive_queue_is_locked_to_its_connection(broker, conn, ch):
    q, stranger = ch.queue(exclusive=True), broker.connect()
    for method in [Queue.Declare(queue=q, passive=True), Basic.Consume(queue=q), Basic.Get(queue=q),
                   Queue.Bind(queue=q, exchange="amq.direct"), Queue.Purge(queue=q), Queue.Delete(queue=q)]:
        locked = stranger.channel()
        with locked.fails(405, f"RESOURCE_LOCKED - cannot obtain exclusive access to locked queue '{q}'", type(method)):
            locked.call(method)
    stranger.channel().publish(q, "a")
    conn.channel().expect_queue(q, "a")


def test_exclusive_queue_outlives_its_channel_but_not_its_connection(broker, conn, ch):
    q = ch.queue(exclusive=True)
    ch.close()
    assert broker.exists(q)
    conn.close()
    eventually(lambda: broker.exists(q), False)


def test_auto_delete_queue_goes_with_its_last_consumer(broker, ch):
    q = ch.queue(auto_delete=True, durable=False)
    assert ch.get(q) is None
    first, second = ch.consume(q), ch.consume(q)
    ch.cancel(first)
    assert ch.status(q).consumer_count == 1
    ch.cancel(second)
    eventually(lambda: broker.exists(q), False)


def test_auto_delete_exchange_goes_with_its_last_binding(broker, ch):
    x = ch.exchange(auto_delete=True)
    first, second = ch.bound(x, "k"), ch.bound(x, "k")
    ch.queue_unbind(queue=first, exchange=x, routing_key="k")
    assert broker.exists(exchange=x)
    ch.queue_delete(queue=second)
    eventually(lambda: broker.exists(exchange=x), False)


def test_server_named_queues_and_the_empty_name_shorthand(ch):
    first, last = ch.queue(name="", exclusive=True), ch.queue(name="", exclusive=True)
    assert first != last and first.startswith("amq.gen-") and last.startswith("amq.gen-")
    ch.publish(last, "a")
    assert ch.take("")[0].routing_key == last


def test_standard_exchanges_exist_and_amq_names_are_reserved(broker, conn, ch):
    for name, kind in dict(direct="direct", fanout="fanout", topic="topic", headers="headers", match="headers").items():
        ch.exchange(kind, name=f"amq.{name}", durable=True)
    name = "amq." + broker.name()
    for method, text in [(Queue.Declare(queue=name, durable=True), f"queue name '{name}' contains reserved prefix"),
                         (Exchange.Declare(0, name, "direct"), f"exchange name '{name}' contains reserved prefix"),
                         (Exchange.Delete(exchange=name), f"deletion of system exchange '{name}'")]:
        ch = conn.channel()
        with ch.fails(403, f"ACCESS_REFUSED - {text}", type(method)):
            ch.call(method)


def test_default_exchange_cannot_be_declared_bound_or_deleted(conn, ch):
    q = ch.queue()
    for method in [Exchange.Declare(0, "", "direct"), Queue.Bind(queue=q, exchange="", routing_key="k"),
                   Exchange.Delete(exchange="")]:
        ch = conn.channel()
        with ch.fails(403, "ACCESS_REFUSED - operation not permitted on the default exchange", type(method)):
            ch.call(method)


def test_delete_reports_the_message_count_and_is_idempotent(broker, ch):
    q, x = ch.filled("a b"), ch.exchange()
    assert [ch.queue_delete(queue=q).message_count for _ in range(2)] == [2, 0]
    ch.exchange_delete(exchange=x)
    ch.exchange_delete(exchange=x)
    assert not broker.exists(q) and not broker.exists(exchange=x)


def test_conditional_deletes_are_refused(conn, ch):
    full, x = ch.filled("a"), ch.exchange()
    used = ch.bound(x)
    ch.consume(used)
    for method, text in [(Queue.Delete(queue=full, if_empty=True), f"queue '{full}'"),
                         (Queue.Delete(queue=used, if_unused=True), f"queue '{used}'"),
                         (Exchange.Delete(exchange=x, if_unused=True), f"exchange '{x}'")]:
        refused = conn.channel()
        with refused.fails(406, f"PRECONDITION_FAILED - {text}", type(method)):
            refused.call(method)
    ch.expect_queue(full, "a")


def test_bind_and_unbind_are_idempotent(ch):
    x = ch.exchange()
    q = ch.bound(x, "k")
    ch.queue_bind(queue=q, exchange=x, routing_key="k")
    for body in "ab":
        ch.publish("k", body, x)
        ch.queue_unbind(queue=q, exchange=x, routing_key="k")
    ch.expect_queue(q, "a")


def test_bind_needs_both_ends(broker, conn, ch):
    q, missing = ch.queue(), broker.name()
    for kind, ends in [("exchange", dict(queue=q, exchange=missing)),
                       ("queue", dict(queue=missing, exchange="amq.direct"))]:
        ch = conn.channel()
        with ch.fails(404, f"NOT_FOUND - no {kind} '{missing}'", Queue.Bind):
            ch.queue_bind(**ends)
