"""Malformed and misplaced input closes only its own channel or connection, and loses nothing."""
import contextlib
import random
import socket
import struct

import pytest

from traffic import stored
from wire import (BODY, HEADER, HEARTBEAT, METHOD, Basic, Closed, Queue, eventually, frame, header_frame, method_frame,
                  pack, spec)

PUBLISH = method_frame(1, Basic.Publish(routing_key="nowhere"))
HUGE = b"\xff\xff\xff\xff"
HEADERS_FLAG = b"\x20\0"


def sized(data):
    return struct.pack(">I", len(data)) + data


def raw_method(kind, fields):
    return frame(METHOD, 1, struct.pack(">I", kind.INDEX) + fields)


def declare_with(table):
    """Declares a server-named exclusive queue with `table`, which includes its length, as the arguments."""
    return raw_method(Queue.Declare, b"\0\0\0\x04" + table)


def publish_with(properties):
    return PUBLISH + header_frame(1, 0, properties)


def nested(depth, tag="F"):
    """A table that holds tables or arrays, `depth` levels in all."""
    value = b""
    for _ in range(depth - 2):
        value = (b"\1kF" if tag == "F" else b"A") + sized(value)
    return sized(b"\1k" + tag.encode() + sized(value))


@contextlib.contextmanager
def harmless(broker):
    """Yields a channel that holds a message. The block must end that channel, and a bystander must notice nothing."""
    bystander, offender = broker.channel(), broker.channel()
    q = stored(bystander, "a b c")
    offender.take(q), bystander.take(q)
    yield offender
    bystander.ack(1)
    bystander.expect_queue(q, "a* c")


def expect_hang_up(conn):
    """The broker must close the socket, whatever it sends first."""
    with pytest.raises((EOFError, ConnectionResetError)):
        while True:
            conn.read(1)


AS_IN_RABBITMQ = {
    "empty method frame": (501, frame(METHOD, 1, b"")),
    "method cut short": (501, raw_method(Basic.Ack, b"\0")),
    "method with octets left over": (501, raw_method(Basic.Ack, bytes(10))),
    "string longer than its frame": (501, raw_method(Basic.Get, b"\0\0\xffq\0")),
    "table longer than its frame": (501, declare_with(HUGE)),
    "content header cut short": (501, PUBLISH + frame(HEADER, 1, b"\0\x3c")),
    "frame that claims 4 GiB": (501, b"\1\0\1" + HUGE),
    "heartbeat with a payload": (501, frame(HEARTBEAT, 0, b"x")),
    "connection method on a channel": (503, method_frame(1, spec.Connection.Close(200, "", 0, 0))),
    "method that only servers send": (503, method_frame(1, Basic.QosOk())),
    "close-ok that nothing asked for": (503, method_frame(1, spec.Channel.CloseOk())),
    "channel method on channel 0": (504, method_frame(0, Basic.Qos())),
    "opening channel 0": (504, method_frame(0, spec.Channel.Open())),
    "second connection.open": (504, method_frame(0, spec.Connection.Open("/"))),
    "second tune-ok": (504, method_frame(0, spec.Connection.TuneOk(1, 4096, 0))),
    "closing a channel that is not open": (504, method_frame(7, spec.Channel.Close(200, "", 0, 0))),
    "heartbeat on a channel": (505, frame(HEARTBEAT, 1, b"")),
    "content header on channel 0": (505, header_frame(0, 0)),
    "content header without publish": (505, header_frame(1, 0)),
    "content header of another class": (505, PUBLISH + frame(HEADER, 1, struct.pack(">HHQH", 50, 0, 0, 0))),
    "second content header": (505, PUBLISH + header_frame(1, 1) * 2),
    "body in place of header": (505, PUBLISH + frame(BODY, 1, b"x")),
    "method in mid-body": (505, PUBLISH + header_frame(1, 2) + frame(BODY, 1, b"x") + PUBLISH),
    "pausing a channel": (540, method_frame(1, spec.Channel.Flow(False))),
}

# RabbitMQ answers these with an internal error, a reset or not at all.
OUR_OWN = {
    "field longer than its table": (501, declare_with(sized(b"\1kS" + HUGE))),
    "field name longer than its table": (501, declare_with(sized(b"\xffk"))),
    "field without a value": (501, declare_with(sized(b"\1k"))),
    "array element cut short": (501, declare_with(sized(b"\1kA" + sized(b"I\0")))),
    "properties without flags": (501, publish_with(b"")),
    "property flagged but absent": (501, publish_with(b"\x80\0")),
    "properties with octets left over": (501, publish_with(b"\0\0x")),
    "headers longer than their frame": (501, publish_with(HEADERS_FLAG + HUGE)),
    "unknown field type in arguments": (502, declare_with(sized(b"\1k?"))),
    "unknown field type in headers": (502, publish_with(HEADERS_FLAG + sized(b"\1kF" + sized(b"\1k?")))),
    "arguments nested 65 deep": (502, declare_with(nested(65))),
    "headers nested 65 deep": (502, publish_with(HEADERS_FLAG + nested(65))),
    "arrays nested as deep as a frame allows": (502, publish_with(HEADERS_FLAG + nested(20_000, "A"))),
}


@pytest.mark.parametrize("case", AS_IN_RABBITMQ)
def test_bad_frame_closes_its_connection_as_rabbitmq_does(broker, case):
    code, data = AS_IN_RABBITMQ[case]
    with harmless(broker) as ch, ch.conn.fails(code, ""):
        ch.conn.write(data)


@pytest.mark.parametrize("case", OUR_OWN)
def test_bad_table_or_properties_close_their_connection(daemon, case):
    code, data = OUR_OWN[case]
    with harmless(daemon.start().broker) as ch, ch.conn.fails(code, {501: "FRAME_ERROR", 502: "SYNTAX_ERROR"}[code]):
        ch.conn.write(data)


@pytest.mark.parametrize("data", [frame(METHOD, 1, struct.pack(">HH", 60, 999)),
                                  frame(METHOD, 1, struct.pack(">HH", 999, 10)),
                                  PUBLISH + header_frame(1, 1) + frame(BODY, 1, b"xx")],
                         ids=["unknown method", "unknown class", "body longer than announced"])
def test_input_with_no_agreed_code_still_gets_a_connection_close(daemon, data):
    with harmless(daemon.start().broker) as ch, pytest.raises(Closed, match="channel 0: 5[0-4]"):
        ch.conn.write(data)
        ch.conn.reply()


@pytest.mark.parametrize("size", [2**32, 2**63, 2**64 - 1])
def test_huge_announced_body_is_refused_before_it_arrives(daemon, size):
    with harmless(daemon.start().broker) as ch, ch.fails(406, "PRECONDITION_FAILED - message size", Basic.Publish):
        ch.conn.write(PUBLISH + header_frame(1, size) + frame(BODY, 1, b"x"))
    ch.conn.channel().sync()


def test_headers_nested_64_deep_pass_unchanged(ch):
    q, properties = ch.queue(), HEADERS_FLAG + nested(64)
    ch.conn.write(method_frame(1, Basic.Publish(routing_key=q)) + header_frame(1, 0, properties))
    assert ch.take(q)[0].raw_properties == properties


def test_cc_that_is_not_an_array_closes_the_channel(broker):
    with harmless(broker) as ch, ch.fails(406, "PRECONDITION_FAILED - invalid message", Basic.Publish):
        ch.conn.write(publish_with(HEADERS_FLAG + pack("F", {"CC": ("S", b"q")})[1:]))


def test_connection_lost_in_mid_publish_leaves_no_part_of_the_message(broker, ch):
    q = ch.queue()
    with harmless(broker) as offender:
        offender.conn.write(b"".join(offender.content(q, bytes(200_000)))[:-10])
        offender.conn.sock.close()
    ch.expect_queue(q, "")


def test_what_came_before_a_bad_frame_stands_and_what_follows_does_not(conn, ch, other):
    q = ch.queue()
    ch.publish(q, "before")
    ch.sync()
    with conn.fails(501, "FRAME_ERROR"):
        conn.write(b"".join([raw_method(Basic.Ack, b"\0"), *ch.content(q, "after")]))
    other.expect_queue(q, "before")


def test_mangled_sessions_never_harm_the_broker(daemon):
    dice, broker = random.Random(3), daemon.start().broker
    with harmless(broker) as ch:
        session = b"".join([
            method_frame(1, Queue.Declare(queue="q", arguments={"x-max-length": 5, "k": ["v", {"n": 1}]})),
            method_frame(1, Queue.Bind(queue="q", exchange="amq.topic", routing_key="a.#")),
            *ch.content("a.b", "body", "amq.topic", headers={"CC": ["a"]}, delivery_mode=2, expiration="1000"),
            method_frame(1, Basic.Consume(queue="q")), method_frame(1, Basic.Nack(0, True, False))])
        for _ in range(300):
            mangled, conn = bytearray(session), broker.channel().conn
            for _ in range(dice.randint(1, 3)):
                mangled[dice.randrange(len(mangled))] = dice.choice([0, 1, 0xFF, dice.randrange(256)])
            conn.write(mangled)
            with contextlib.suppress(OSError):  # the broker may have hung up already
                conn.sock.shutdown(socket.SHUT_WR)
            expect_hang_up(conn)
            conn.sock.close()
        ch.close()


def test_another_protocol_is_answered_with_our_header(daemon):
    conn = daemon.start().broker.dial()
    conn.write(b"GET / HT")
    assert conn.read(8) == b"AMQP\0\0\x09\x01"
    expect_hang_up(conn)


@pytest.mark.parametrize("data", [method_frame(0, spec.Connection.Open("/")),
                                  method_frame(0, spec.Connection.TuneOk(1, 4096, 0)),
                                  method_frame(1, spec.Channel.Open()),
                                  method_frame(0, spec.Connection.StartOk({}, "SIDEWAYS", b"", "en_US")),
                                  method_frame(0, spec.Connection.StartOk({}, "PLAIN", b"guest", "en_US")),
                                  method_frame(0, spec.Connection.StartOk({}, "AMQPLAIN", b"\xff", "en_US")),
                                  b"\1\0\0" + HUGE],
                         ids=["open", "tune-ok", "channel.open", "unknown mechanism", "bad PLAIN", "bad AMQPLAIN",
                              "huge frame"])
def test_nothing_but_a_login_gets_past_connection_start(daemon, data):
    conn = daemon.start("--handshake-timeout", "600s").broker.dial()
    conn.start()
    conn.channel(open=False)
    conn.write(data)
    with pytest.raises((Closed, EOFError, ConnectionResetError)):  # with or without a connection.close
        conn.reply()
    daemon.broker.channel()


def test_unfinished_handshakes_time_out_and_finished_ones_do_not(daemon):
    broker = daemon.start("--handshake-timeout", "1s").broker
    finished = broker.channel()
    mute, halfway, started, logged_in = (broker.dial() for _ in range(4))
    halfway.write(b"AMQ"), started.start(), logged_in.login()
    for conn in (mute, halfway, started, logged_in):
        expect_hang_up(conn)
    finished.sync()


def test_silent_peer_is_dropped(broker):
    with harmless(broker) as ch:
        silent = broker.connect(heartbeat=1)
        q = silent.channel().queue(exclusive=True)
        expect_hang_up(silent)
        ch.close()
    eventually(lambda: broker.exists(q), False)


def test_peer_that_never_confirms_a_close_gives_up_its_messages(daemon):
    with harmless(daemon.start().broker) as ch, ch.conn.fails(505, "UNEXPECTED_FRAME"):
        ch.conn.confirm_closes = False
        ch.conn.write(header_frame(1, 0))
