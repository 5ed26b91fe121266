"""Consumers that crash, hang or spin, and the arguments that deal with them."""
import pytest

from traffic import HOUR, delivery_counts, expect_hidden, fail_all, not_before, reasons, receive, store
from wire import Basic, Queue, eventually, method_frame


def test_crashing_worker_costs_only_the_culprit(daemon, own):
    q, dead = own.dead_lettering({"x-delivery-limit": 1})
    store(own, q, "a poison b c")
    first = daemon.broker.channel()
    first.consume(q)
    first.expect_deliveries("a poison b c")
    first.conn.sock.close()
    own.expect_ready(q, 4)

    second = daemon.broker.channel()
    second.consume(q)
    second.ack(second.expect_deliveries("a*")[0].delivery_tag)
    second.expect_deliveries("poison*")
    second.conn.sock.close()
    assert reasons(own.expect_queue(dead, "poison")) == {"delivery_limit"}
    own.expect_queue(q, "b* c*")


def test_worker_that_closes_in_good_order_makes_no_suspects(daemon, own):
    q = own.queue({"x-delivery-limit": 1})
    store(own, q, "a b")
    worker = daemon.broker.channel()
    worker.take(q, 2)
    worker.conn.close()
    own.consume(q)
    assert delivery_counts(own.expect_deliveries("a* b*")) == [1, 1]


def hung_consumer(broker, queue, timeout=100):
    """Holds "a", with room for no more. The deadline is its own, so that other consumers need not hurry."""
    ch = broker.channel()
    ch.qos(1)
    ch.consume(queue, arguments={"x-consumer-timeout": timeout})
    return ch, ch.expect_deliveries("a")[0].delivery_tag


def test_missed_deadline_takes_back_the_message_and_leaves_the_channel_open(daemon, own):
    q = own.filled("a", {"x-consumer-timeout": 200, "x-delivery-limit": 5})
    hung = daemon.broker.channel()
    hung.qos(1)
    with not_before(200):
        hung.consume(q)
        hung.expect_deliveries("a")
        own.expect_ready(q, 1)
    hung.expect_deliveries("")
    assert delivery_counts(own.expect_queue(q, "a*")) == [1]


def test_late_ack_settles_a_message_that_is_ready_again(daemon, own):
    q = own.filled("a b")
    hung, tag = hung_consumer(daemon.broker, q)
    own.expect_ready(q, 2)
    hung.ack(tag)
    hung.expect_deliveries("b")


def test_late_ack_settles_a_message_that_another_holds_who_may_still_answer(daemon, own):
    q = own.filled("a")
    hung, tag = hung_consumer(daemon.broker, q)
    own.consume(q)
    (again,) = own.expect_deliveries("a*")
    hung.ack(tag)
    hung.sync()
    own.nack(again.delivery_tag)
    own.expect_deliveries("")
    hung.expect_deliveries("")
    own.queue_delete(queue=q, if_empty=True)


@pytest.mark.parametrize("arguments", [{"x-delayed-retry-min": HOUR}, {"x-delivery-limit": 0}],
                         ids=["delayed", "parked"])
def test_late_ack_settles_a_hidden_message_for_good(node, arguments):
    ch = node.channel()
    q = ch.queue({**arguments, "x-max-in-flight": 1})
    store(ch, q, "a b")
    hung, tag = hung_consumer(node, q)
    ch.ack(ch.take(q)[0].delivery_tag)  # b is held back until a has been taken back
    expect_hidden(ch, q)
    ch.close()
    hung.ack(tag)
    hung.close()
    node.restart().queue_delete(queue=q, if_empty=True)


def test_late_nack_only_frees_the_slot(daemon, own):
    q = own.filled("a", {"x-delivery-limit": 5})
    hung, tag = hung_consumer(daemon.broker, q)
    own.expect_ready(q, 1)
    hung.nack(tag, requeue=False)
    assert delivery_counts(receive(hung, 1)) == [1]


def test_late_single_active_consumer_yields_to_the_next(daemon, own):
    q = own.queue({"x-single-active-consumer": True})
    standby = daemon.broker.channel()
    own.qos(1)
    own.consume(q, arguments={"x-consumer-timeout": 100})
    standby.consume(q)
    own.publish_all(q, "a b")
    own.expect_deliveries("a")
    standby.expect_deliveries("a* b")


def test_consumer_that_owes_a_thousand_answers_is_cancelled(own):
    q = own.filled("a " * 1000, {"x-consumer-timeout": 50})
    consumer = own.consume(q)
    assert own.next(Basic.Cancel).consumer_tag == consumer
    own.ack(0, multiple=True)
    own.queue_delete(queue=q, if_empty=True)


def test_hot_loop_is_braked_in_place_and_logged_once(daemon, own):
    def spin(times):
        for _ in range(times):
            (message,) = receive(own, 1)
            assert message.body == b"bad"
            own.nack(message.delivery_tag)

    q = own.filled("bad good")
    own.qos(1)
    own.consume(q)
    spin(99)
    own.sync()
    assert "has failed" not in daemon.log()
    with not_before(300):
        spin(3)
        (message,) = own.expect_deliveries("bad*")
    own.ack(message.delivery_tag)
    own.expect_deliveries("good")
    eventually(lambda: daemon.log().count("has failed 100 times"), 1)


@pytest.mark.parametrize("growth, waits", [({}, [50, 100, 150]), ({"x-delayed-retry-multiplier": 3}, [50, 150, 450])],
                         ids=["linear", "exponential"])
def test_backoff_grows_with_each_failure(own, growth, waits):
    q = own.filled("a", {"x-delayed-retry-min": 50, **growth})
    own.consume(q)
    (message,) = receive(own, 1)
    for wait in waits:
        with not_before(wait):
            own.sync()
            own.nack(message.delivery_tag)
            (message,) = receive(own, 1)


def test_recover_is_not_a_failed_attempt(own):
    q = own.filled("a", {"x-delivery-limit": 0})
    own.take(q)
    own.basic_recover(requeue=True)
    own.expect_queue(q, "a*")


def test_max_in_flight_is_shared_by_all_consumers_and_gets(daemon, own):
    q = own.filled("a b c d", {"x-max-in-flight": 2})
    other = daemon.broker.channel()
    own.qos(1)
    own.consume(q)
    own.expect_deliveries("a")
    other.consume(q)
    other.expect_deliveries("b")
    assert own.get(q) is None
    own.close()
    other.ack(other.expect_deliveries("a*")[0].delivery_tag)
    other.expect_deliveries("c")


def test_deduplication_prefers_the_header_and_passes_messages_with_no_key(own):
    q = own.queue({"x-deduplication-window": HOUR})
    store(own, q, "a dropped", message_id="1")
    store(own, q, "b dropped", message_id="1", headers={"x-deduplication-header": "2"})
    store(own, q, "c c")
    own.expect_queue(q, "a b c c")


def test_dead_letter_is_never_a_duplicate(own):
    q = own.queue({"x-deduplication-window": HOUR, "x-dead-letter-exchange": ""})
    store(own, q, "a", message_id="1")
    fail_all(own, q, 1, requeue=False)
    own.expect_queue(q, "a")


def test_refused_publish_is_not_remembered(own):
    q = own.filled("a", {"x-deduplication-window": HOUR, "x-max-length": 1, "x-overflow": "reject-publish"})
    own.confirm_select()
    own.publish(q, "b", message_id="1")
    assert own.confirms(1) == "-"
    own.expect_queue(q, "a")
    own.publish(q, "b", message_id="1")
    own.expect_queue(q, "b")


def test_transaction_that_would_overflow_a_queue_fails_whole(own):
    full, roomy = own.queue({"x-max-length": 1, "x-overflow": "reject-publish"}), own.queue()
    own.tx_select()
    own.publish(roomy, "a")
    own.publish_all(full, "b c")
    with own.fails(406, f"PRECONDITION_FAILED - queue '{full}' in vhost '/' is full"):
        own.tx_commit()
    for q in (full, roomy):
        own.conn.channel().expect_queue(q, "")


def test_dead_letter_that_any_one_queue_takes_is_not_parked(own):
    x = own.exchange("fanout")
    own.bound(x, arguments={"x-max-length": 0, "x-overflow": "reject-publish"})
    roomy, q = own.bound(x), own.queue({"x-dead-letter-exchange": x})
    store(own, q, "a")
    fail_all(own, q, 1, requeue=False)
    own.expect_queue(roomy, "a")
    own.queue_delete(queue=q, if_empty=True)


def test_mandatory_delayed_publish_is_not_returned(own):
    x = own.exchange("x-delayed-message", {"x-delayed-type": "direct"})
    own.confirm_select()
    own.publish("unbound", "a", x, mandatory=True, headers={"x-delay": HOUR})
    assert (own.confirms(1), own.pending(Basic.Return)) == ("+", [])


BAD_VALUES = {
    "x-delivery-limit": [-2, "3"], "x-delayed-retry-min": [-1, "1s", 1 << 62], "x-delayed-retry-max": [-1],
    "x-delayed-retry-multiplier": [0, 1001, "2"], "x-delayed-retry-jitter": [-1, 101],
    "x-delayed-retry-type": ["some", 1], "x-consumer-timeout": [0, -1, True], "x-deduplication-window": [0, "1"],
    "x-max-in-flight": [0, -1], "x-dead-letter-strategy": ["park"], "x-max-priority": [256], "x-overflow": [""],
}


def test_bad_value_is_refused_with_what_is_allowed_and_declares_nothing(daemon, own):
    for name, values in BAD_VALUES.items():
        for value in values:
            ch = own.conn.channel()
            with ch.fails(406, f"PRECONDITION_FAILED - invalid arg '{name}' for queue 'q' in vhost '/': expected ",
                          Queue.Declare):
                ch.queue({name: value}, name="q")
    assert not daemon.broker.exists("q")


def test_bad_deadline_of_a_consumer_is_refused(own):
    q = own.queue()
    with own.fails(406, "PRECONDITION_FAILED - invalid arg 'x-consumer-timeout'", Basic.Consume):
        own.consume(q, arguments={"x-consumer-timeout": -1})


def test_stream_is_refused_by_name(own):
    with own.fails(406, "PRECONDITION_FAILED - invalid arg 'x-queue-type' for queue 'q' in vhost '/': "
                        "ackmq does not support streams"):
        own.queue({"x-queue-type": "stream"}, name="q")


def test_full_queues_that_dead_letter_to_each_other_answer_at_once(ch):
    x = ch.exchange("fanout")
    full = {"x-max-length": 0, "x-overflow": "reject-publish-dlx", "x-dead-letter-exchange": x}
    for _ in range(20):
        ch.bound(x, arguments=full)
    ch.confirm_select()
    ch.publish("", "a", x)
    assert ch.confirms(1) == "-"


def test_braked_message_keeps_its_place_under_max_in_flight(ch):
    q = ch.filled("a b", {"x-max-in-flight": 1})
    ch.consume(q)
    for _ in range(102):
        delivery = ch.next(Basic.Deliver)
        assert delivery.body == b"a"
        ch.nack(delivery.delivery_tag)


def test_late_message_does_not_wait_for_a_consumer_that_is_late_too(ch, other):
    q = ch.queue()
    other.qos(1)
    other.consume(q, arguments={"x-consumer-timeout": 50})
    ch.publish(q, "a")
    other.expect_deliveries("a")
    ch.consume(q, arguments={"x-consumer-timeout": 50})
    assert [m.body for m in receive(ch, 2)] == [b"a", b"a"]


def test_delayed_publishes_are_deduplicated_when_due(ch):
    x = ch.exchange("x-delayed-message", {"x-delayed-type": "fanout"}, durable=True)
    q = ch.bound(x, arguments={"x-deduplication-window": HOUR})
    store(ch, "", "a", x, message_id="same", headers={"x-delay": 1})
    ch.expect_queue(q, "a")
    store(ch, "", "b c", x, message_id="same", headers={"x-delay": 1})
    store(ch, "", "d", x, message_id="other", headers={"x-delay": 1})
    ch.expect_queue(q, "d")


def test_long_deduplication_headers_are_told_apart(ch):
    q = ch.queue({"x-deduplication-window": HOUR})
    for word, ending in ["a1", "b2", "c1"]:
        store(ch, q, word, headers={"x-deduplication-header": "k" * 1000 + ending})
    ch.expect_queue(q, "a b")


def test_delayed_exchange_may_share_its_name_with_a_queue_that_dead_letters_to_it(broker, ch):
    name = broker.name()
    target = ch.bound(ch.exchange("x-delayed-message", {"x-delayed-type": "fanout"}, name=name))
    ch.queue({"x-dead-letter-exchange": name, "x-message-ttl": 1}, name=name)
    store(ch, name, "a", headers={"x-delay": 1})
    ch.expect_queue(target, "a")


def test_get_right_behind_a_publish_with_no_time_to_live_finds_nothing(ch):
    q = ch.queue({"x-message-ttl": 0})
    ch.conn.write(b"".join(ch.content(q, "a")) + method_frame(ch.number, Basic.Get(queue=q)))
    assert ch.reply().NAME == "Basic.GetEmpty"
