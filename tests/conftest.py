"""Fixtures for every suite. `broker` is shared between tests; `daemon` is one test's own."""
import os
import signal

import pytest

pytest.register_assert_rewrite("wire", "launcher", "traffic")
import wire  # noqa: E402
from launcher import PROGRAM, Daemon  # noqa: E402

TEST_LIMIT = 60  # seconds, for a test and again for its clean-up
LOG_TAIL = 6000  # characters of the broker's log shown beside a failure


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "new_daemon" in item.fixturenames:
            item.add_marker(pytest.mark.own_broker)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call():
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"still running after {TEST_LIMIT} s"))
    signal.alarm(TEST_LIMIT)
    yield
    signal.alarm(0)


pytest_runtest_teardown = pytest_runtest_call


def installed(home):
    if not PROGRAM.is_file():
        pytest.exit(f"{PROGRAM} does not exist: run ./dev build, or name the program in TEST_BROKER", returncode=2)
    return Daemon(home)


@pytest.fixture(scope="session")
def shared_daemon(tmp_path_factory):
    daemon = installed(tmp_path_factory.mktemp("shared"))
    yield daemon
    daemon.close()


@pytest.fixture
def broker(request):
    """The broker at AMQP_URL, or else one that is started for the whole run."""
    if url := os.environ.get("AMQP_URL"):
        broker = wire.Broker(url)
        yield broker
        broker.clean_up()
        return
    daemon = request.getfixturevalue("shared_daemon")
    if not daemon.process:
        daemon.start()
    logged, broker = len(daemon.log()), wire.Broker(daemon.url())
    yield broker
    print(daemon.log()[logged:][-LOG_TAIL:])
    if daemon.process.poll() is not None:
        daemon.close()  # blames this test for the crash, and gives the next one a new broker
    broker.clean_up()


@pytest.fixture
def conn(broker):
    return broker.connect()


@pytest.fixture
def ch(conn):
    return conn.channel()


@pytest.fixture
def other(broker):
    """A channel on a second connection."""
    return broker.channel()


@pytest.fixture
def new_daemon(request, tmp_path_factory):
    """Makes brokers that are not started yet."""
    def make():
        daemon = installed(tmp_path_factory.mktemp("broker"))
        request.addfinalizer(daemon.close)
        request.addfinalizer(lambda: print(daemon.log()[-LOG_TAIL:]))
        return daemon
    return make


@pytest.fixture
def daemon(new_daemon):
    """A broker of the test's own, not started yet."""
    return new_daemon()
