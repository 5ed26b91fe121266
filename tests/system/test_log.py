"""What the log tells an operator, and what a client cannot make it say."""
import re

import pytest

from wire import Basic, Broker, eventually

REASONS = ("never issued", "already settled", "another channel")
LINE = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z [^\0-\x1f\x7f]*")


@pytest.mark.parametrize("kind", [Basic.Ack, Basic.Nack, Basic.Reject])
@pytest.mark.parametrize("reason", REASONS)
def test_log_says_why_a_delivery_tag_is_unknown(daemon, reason, kind):
    ch = daemon.start().broker.channel()
    ch.take(ch.filled("a b"), 2)
    ch.ack(1)
    ch, tag = {"never issued": (ch, 3), "already settled": (ch, 1), "another channel": (ch.conn.channel(), 2)}[reason]
    with ch.fails(406, "PRECONDITION_FAILED", kind):
        ch.send(kind(tag))
    assert ch.closed.close.reply_text == f"PRECONDITION_FAILED - unknown delivery tag {tag}"
    eventually(lambda: [each for each in REASONS if each in daemon.log()], [reason])


def test_control_characters_in_names_forge_no_log_lines(daemon):
    broker, name = daemon.start("--log-level", "debug").broker, "x\r\nFORGED \x1b[2J\0"
    ch = broker.channel(product=name, connection_name=name)
    ch.consume(ch.queue(), name)
    with ch.fails(404, "NOT_FOUND"):
        ch.publish(name, "a", exchange=name)
    lost, stranger = broker.dial(), Broker(daemon.url(user="x%0D%0AFORGED")).dial()
    with lost.fails(530, "NOT_ALLOWED"):
        lost.open(vhost=name)
    with stranger.fails(403, "ACCESS_REFUSED"):
        stranger.login()
    stranger.sock.close()
    daemon.stop()
    log = daemon.log_file.read_bytes().decode()
    assert "FORGED" in log
    assert [line for line in log.split("\n")[:-1] if not LINE.fullmatch(line)] == []
