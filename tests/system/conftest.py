import shutil
import signal
import time

import pytest

from wire import eventually, words


class Node:
    """A broker that is restarted in one way, and what may be expected of it afterwards."""

    def __init__(self, new_daemon, how):
        self.new_daemon, self.how, self.clean = new_daemon, how, how != signal.SIGKILL
        self.daemon = new_daemon().start("--message-cache", "1MiB")
        self.channel, self.exists = self.daemon.broker.channel, self.daemon.broker.exists

    def restart(self, downtime=0):
        """Returns a channel to the restarted broker."""
        self.daemon.stop(self.how)
        time.sleep(downtime)
        self.daemon.start(*self.daemon.flags)
        return self.channel()

    def expect_queue(self, queue, expected):
        """Like Channel.expect_queue, except that a crash may also flag messages that were never delivered."""
        ch = self.channel()
        assert ch.status(queue).message_count == len(expected.split())
        messages = ch.drain(queue, len(expected.split()))
        seen = words(messages).split()
        if not self.clean:
            seen = [wanted if word == wanted + "*" else word for word, wanted in zip(seen, expected.split())]
        assert " ".join(seen) == expected
        return messages

    def expect_flags(self, messages, delivered):
        """The first `delivered` must be flagged; the rest must not be, but for those that a crash leaves in doubt."""
        flags = [message.redelivered for message in messages]
        assert all(flags[:delivered])
        assert not any(flags[delivered + (0 if self.clean else 10_000):])

    def await_stored(self, queue, count):
        """Waits until a crash would leave `count` messages. No reply tells a client that a plain ack is on disk."""
        def survivors():
            copy = self.new_daemon()
            with self.daemon.frozen():
                shutil.copytree(self.daemon.data_dir, copy.data_dir)
            try:
                return copy.start().broker.channel().status(queue).message_count
            finally:
                copy.close()

        if not self.clean:
            eventually(survivors, count)


@pytest.fixture(params=[signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def node(request, new_daemon):
    return Node(new_daemon, request.param)


@pytest.fixture
def own(daemon):
    """A channel to a broker of the test's own, for what is not true of RabbitMQ."""
    return daemon.start().broker.channel()
