"""Dead-lettering and its causes: rejection, time to live and length limits."""
import time

from wire import Basic, eventually


def deaths(message):
    return [(d["queue"], d["reason"], d["count"]) for d in message.headers["x-death"]]


def test_exact_headers_of_a_rejected_message(ch):
    x, dlx = ch.exchange(), ch.exchange()
    q, dead = ch.bound(x, "k", arguments={"x-dead-letter-exchange": dlx}), ch.bound(dlx, "k")
    ch.publish("k", "a", x, headers={"mine": "kept"})
    ch.take(q)
    ch.reject(1, requeue=False)
    (m,) = ch.expect_queue(dead, "a")
    when = m.typed_headers["x-death"][1][0][1]["time"][1]
    origin = {"queue": ("S", q.encode()), "reason": ("S", b"rejected"), "exchange": ("S", x.encode())}
    assert m.typed_headers == {
        "mine": ("S", b"kept"),
        "x-death": ("A", [("F", {**origin, "count": ("l", 1), "time": ("T", when),
                                 "routing-keys": ("A", [("S", b"k")])})]),
        **{f"x-{end}-death-{key}": value for end in ("first", "last") for key, value in origin.items()}}
    assert abs(when - time.time()) < 300 and (m.exchange, m.routing_key) == (dlx, "k")


def test_nack_multiple_dead_letters_in_order_under_the_configured_key(ch):
    q, dead = ch.dead_lettering()
    ch.publish_all(q, "a b c d")
    ch.take(q, 4)
    ch.ack(2)
    ch.nack(4, multiple=True, requeue=False)
    for m in ch.expect_queue(dead, "a c d"):
        assert (m.exchange, m.routing_key, m.headers["x-death"][0]["routing-keys"]) == ("", dead, [q])


def test_dead_letter_exchange_may_be_declared_after_the_queue(broker, ch):
    dlx = broker.name()
    q = ch.filled("a", {"x-dead-letter-exchange": dlx})
    dead = ch.bound(ch.exchange("fanout", name=dlx))
    ch.take(q)
    ch.nack(1, requeue=False)
    assert deaths(ch.expect_queue(dead, "a")[0]) == [(q, "rejected", 1)]


def test_queue_ttl(ch):
    q, dead = ch.dead_lettering({"x-message-ttl": 200})
    started = time.monotonic()
    ch.publish_all(q, "a b")
    assert [deaths(m) for m in ch.expect_queue(dead, "a b")] == [[(q, "expired", 1)]] * 2
    assert time.monotonic() - started > 0.19
    ch.expect_queue(q, "")


def test_expiration_moves_into_x_death(ch):
    q, dead = ch.dead_lettering({"x-message-ttl": 600000})
    ch.publish(q, "a", expiration="50")
    (m,) = ch.expect_queue(dead, "a")
    assert deaths(m) == [(q, "expired", 1)]
    assert (m.properties["expiration"], m.headers["x-death"][0]["original-expiration"]) == (None, "50")


def test_invalid_expiration(conn):
    for value in ("soon", "-1"):
        ch = conn.channel()
        with ch.fails(406, f"PRECONDITION_FAILED - invalid expiration '{value}'", Basic.Publish):
            ch.publish("k", "a", expiration=value)


def test_zero_ttl_reaches_only_a_consumer_that_can_take_it_now(ch):
    q, dead = ch.dead_lettering({"x-message-ttl": 0})
    ch.qos(1)
    ch.consume(q)
    ch.publish_all(q, "a b")
    ch.expect_queue(dead, "b")
    ch.expect_deliveries("a")


def test_unacked_message_expires_only_once_requeued(ch):
    q, dead = ch.dead_lettering({"x-message-ttl": 300})
    ch.qos(1)
    ch.consume(q)
    ch.publish_all(q, "held later")
    ch.expect_deliveries("held")
    ch.expect_queue(dead, "later")
    ch.nack(1)
    assert deaths(ch.expect_queue(dead, "held")[0]) == [(q, "expired", 1)]
    ch.expect_deliveries("")


def test_max_length_drops_the_oldest_and_ignores_unacked(ch):
    q, dead = ch.dead_lettering({"x-max-length": 2})
    ch.publish(q, "held")
    ch.take(q)
    ch.publish_all(q, "a b c")
    assert deaths(ch.expect_queue(dead, "a")[0]) == [(q, "maxlen", 1)]
    ch.expect_queue(q, "b c")


def test_max_length_bytes_counts_bodies_only(ch):
    q, dead = ch.dead_lettering({"x-max-length-bytes": 6})
    ch.publish_all(q, "aa bb cc dddd", headers={"padding": "x" * 100})
    ch.expect_queue(dead, "aa bb")
    ch.expect_queue(q, "cc dddd")


def test_reject_publish_nacks_the_newest_until_there_is_room(ch):
    q, dead = ch.dead_lettering({"x-max-length": 2, "x-overflow": "reject-publish"})
    ch.confirm_select()
    for n, (body, verdict) in enumerate(zip("abc", "++-"), 1):
        ch.publish(q, body)
        assert ch.confirms(1, first=n) == verdict
    ch.expect_queue(q, "a b")
    ch.publish(q, "d")
    assert ch.confirms(1, first=4) == "+"
    ch.expect_queue(dead, "")


def test_reject_publish_dlx_nacks_and_dead_letters(ch):
    q, dead = ch.dead_lettering({"x-max-length": 1, "x-overflow": "reject-publish-dlx"})
    ch.publish(q, "a")
    ch.confirm_select()
    ch.publish(q, "b")
    assert ch.confirms(1) == "-"
    assert deaths(ch.expect_queue(dead, "b")[0]) == [(q, "maxlen", 1)]
    ch.expect_queue(q, "a")


def test_cycle_without_a_rejection_stops_where_it_would_repeat(ch):
    dlx = ch.exchange("fanout")
    q, witness = ch.bound(dlx, arguments={"x-dead-letter-exchange": dlx, "x-message-ttl": 20}), ch.bound(dlx)
    for body in "ab":
        ch.publish(q, body)
        assert deaths(ch.expect_queue(witness, body)[0]) == [(q, "expired", 1)]
    ch.expect_queue(q, "")


def test_delayed_retry_loop_counts_rounds_per_queue_and_reason(ch):
    orders, retries = ch.exchange("topic"), ch.exchange("topic")
    work = ch.bound(orders, "order.payment", arguments={
        "x-dead-letter-exchange": retries, "x-dead-letter-routing-key": "order.payment.retry"})
    wait = ch.bound(retries, "order.payment.retry", arguments={
        "x-dead-letter-exchange": orders, "x-dead-letter-routing-key": "order.payment", "x-message-ttl": 30})
    ch.consume(work)
    ch.publish("order.payment", "a", orders, delivery_mode=2)
    (m,) = ch.expect_deliveries("a")
    for n in (1, 2, 3):
        ch.nack(m.delivery_tag, requeue=False)
        (m,) = ch.expect_deliveries("a")
        assert deaths(m) == [(wait, "expired", n), (work, "rejected", n)]
    assert [[m.headers[f"x-{end}-death-{key}"] for key in ("queue", "reason", "exchange")]
            for end in ("first", "last")] == [[work, "rejected", orders], [wait, "expired", retries]]


def test_unused_queue_expires_without_dead_lettering_but_a_consumed_one_stays(broker, ch):
    kept = ch.queue({"x-expires": 1000})
    ch.consume(kept)
    x = ch.exchange(auto_delete=True)  # goes with the queue, and looking at it does not renew the queue's lease
    q, dead = ch.dead_lettering({"x-expires": 1200})
    ch.queue_bind(queue=q, exchange=x)
    ch.publish(q, "a")
    eventually(lambda: broker.exists(exchange=x), False)
    assert (broker.exists(q), broker.exists(kept)) == (False, True)
    ch.expect_queue(dead, "")
