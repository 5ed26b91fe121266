"""A store that the broker must refuse, and the marks of a power cut that it must not take for damage."""
import signal
import struct

import pytest

from traffic import bodies, body, consume_all, numbers, store

COUNT, SIZE = 20, 100
RECORD_HEADER = struct.Struct("<IHB")  # of RocksDB's log: checksum, length, type


class Crashed:
    """A killed broker whose log holds each of COUNT messages in a record of its own."""

    def __init__(self, daemon):
        ch = daemon.start().broker.channel()
        self.queue = ch.queue()
        for content in bodies(range(COUNT), SIZE):
            store(ch, self.queue, [content])
        daemon.stop(signal.SIGKILL)
        (self.path,) = (path for path in daemon.data_dir.glob("store/*.log") if body(0, SIZE) in path.read_bytes())
        self.log = bytearray(self.path.read_bytes())

    def record(self, number):
        """Where the record that holds a message starts, and where the message's body does."""
        start, position = 0, self.log.index(body(number, SIZE))
        while (end := start + RECORD_HEADER.size + RECORD_HEADER.unpack_from(self.log, start)[1]) < position:
            start = end
        return start, position


@pytest.fixture
def crashed(daemon):
    return Crashed(daemon)


def test_newer_format_is_refused_and_left_untouched(daemon):
    daemon.start().stop()
    version = daemon.data_dir / "format"
    assert version.read_text() == "1\n"
    version.write_text("2\n")
    before = daemon.files()
    complaint = daemon.refusal()
    assert str(daemon.data_dir) in complaint and "format" in complaint
    assert daemon.files() == before


@pytest.mark.parametrize("part", ["checksum", "length", "type", "body"])
def test_changed_byte_in_the_middle_of_the_log_stops_the_start(daemon, crashed, part):
    start, position = crashed.record(COUNT // 2)
    # The changed length points past the end of the file, which is also how a torn tail looks.
    crashed.log[{"checksum": start, "length": start + 5, "type": start + 6, "body": position + 50}[part]] ^= 0x40
    crashed.path.write_bytes(crashed.log)
    before = daemon.files()
    assert crashed.path.name in daemon.refusal()
    assert daemon.files() == before


@pytest.mark.parametrize("zeros", [0, 100_000], ids=["cut short", "followed by zeros"])
@pytest.mark.parametrize("part", ["header", "body"])
def test_torn_last_record_costs_only_that_record(daemon, crashed, part, zeros):
    start, position = crashed.record(COUNT - 1)
    crashed.path.write_bytes(crashed.log[:start + 3 if part == "header" else position + 50] + bytes(zeros))
    store(daemon.start().broker.channel(), crashed.queue, [body(COUNT, SIZE)])
    ch = daemon.restart(signal.SIGKILL).broker.channel()
    assert numbers(consume_all(ch, crashed.queue, COUNT), SIZE) == [*range(COUNT - 1), COUNT]
