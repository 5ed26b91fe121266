"""The command line, the settings, the first start, refusals to start, and signals."""
import re
import signal
import socket
import stat

import pytest

from traffic import stored
from wire import Broker, spec

PASSWORD = "correct-horse-battery"


def config(daemon, text):
    path = daemon.home / "settings.yaml"
    path.write_text(text)
    return path


def offered_heartbeat(daemon):
    return daemon.broker.dial().login().heartbeat


def test_help_lists_the_flags_and_starts_nothing(daemon):
    result = daemon.run("--help")
    assert result.returncode == 0 and not daemon.data_dir.exists()
    assert {"--config", "--data-dir", "--bind", "--port", "--help", "--version"} <= set(
        re.findall(r"--[a-z-]+", result.stdout))


def test_version_is_the_one_that_clients_are_told(daemon):
    result = daemon.run("--version")
    assert result.returncode == 0 and not daemon.data_dir.exists()
    properties = daemon.start().broker.dial().start().server_properties
    assert result.stdout.split()[:2] == [properties["product"], properties["version"]]
    assert properties["product"] == "ackmq"


def test_flag_beats_environment_beats_file_beats_default(daemon):
    file = ["--config", config(daemon, "heartbeat: 30s\n")]
    for flags, env, expected in [([], {}, 60), (file, {}, 30), (file, {"ACKMQ_HEARTBEAT": "20s"}, 20),
                                 ([*file, "--heartbeat", "10s"], {"ACKMQ_HEARTBEAT": "20s"}, 10)]:
        assert offered_heartbeat(daemon.start(*flags, **env)) == expected
        daemon.stop()


def test_each_setting_finds_its_own_source(daemon):
    daemon.start("--config", config(daemon, "channel_max: 7\nheartbeat: 30s\n"), "--heartbeat", "5s")
    tune = daemon.broker.dial().login()
    assert (tune.channel_max, tune.heartbeat) == (7, 5)


def test_environment_alone_can_place_the_broker(daemon):
    daemon.location = []
    daemon.start(ACKMQ_BIND="127.0.0.1", ACKMQ_PORT=str(daemon.port), ACKMQ_DATA_DIR=str(daemon.data_dir))
    daemon.broker.channel()
    assert (daemon.data_dir / "format").exists()


@pytest.mark.parametrize("line, named", [("hartbeat: 5s", "heartbeat"), ("heartbeat: soon", "heartbeat"),
                                         ("channel_max: 70000", "channel_max"), ("log_level: loud", "log_level"),
                                         ("message_cache: [1, 2]", "message_cache"), ("a: b: c", "")])
def test_bad_line_in_the_file_stops_the_start_and_is_pointed_at(daemon, line, named):
    path = config(daemon, f"# a comment\nhandshake_timeout: 5s\n{line}\n")
    complaint = daemon.refusal("--config", path)
    assert f"{path}:3" in complaint and named in complaint
    assert not daemon.data_dir.exists()


def test_missing_file_stops_the_start(daemon):
    assert "absent.yaml" in daemon.refusal("--config", daemon.home / "absent.yaml")


def test_bad_flag_or_variable_stops_the_start(daemon):
    assert "--sideways" in daemon.refusal("--sideways")
    assert "--heartbeat" in daemon.refusal("--heartbeat", "soon")
    assert "ACKMQ_HEARTBEAT" in daemon.refusal(ACKMQ_HEARTBEAT="soon")


def test_unknown_variable_only_warns(daemon):
    assert offered_heartbeat(daemon.start(ACKMQ_HARTBEAT="5s")) == 60
    assert "ACKMQ_HARTBEAT" in daemon.log()


def test_port_in_use_is_refused(daemon):
    with socket.create_server(("127.0.0.1", daemon.port)):
        complaint = daemon.refusal()
    assert str(daemon.port) in complaint and "in use" in complaint


def test_data_directory_of_a_running_broker_is_refused_and_left_alone(daemon, new_daemon):
    q = stored(daemon.start().broker.channel(), "a")
    second = new_daemon()
    second.location[-1] = str(daemon.data_dir)
    with daemon.frozen():
        before = daemon.files()
        assert str(daemon.data_dir) in second.refusal()
        assert daemon.files() == before
    daemon.restart().broker.channel().expect_queue(q, "a")


@pytest.mark.parametrize("path", ["file", "file/data"])
def test_data_directory_that_cannot_be_made_is_refused(daemon, path):
    (daemon.home / "file").touch()
    daemon.location[-1] = str(daemon.home / path)
    assert str(daemon.home / path) in daemon.refusal()


def test_data_directory_is_private(daemon):
    assert stat.S_IMODE(daemon.start().data_dir.stat().st_mode) == 0o700


def test_first_start_takes_its_user_and_vhost_from_the_environment(daemon):
    daemon.start(RABBITMQ_DEFAULT_USER="ada", RABBITMQ_DEFAULT_PASS=PASSWORD, RABBITMQ_DEFAULT_VHOST="shop")
    ada = Broker(daemon.url("ada", PASSWORD, "shop"))
    ada.channel().sync()
    guest, lost = daemon.broker.dial(), ada.dial()
    with guest.fails(403, "ACCESS_REFUSED"):
        guest.login()
    with lost.fails(530, "NOT_ALLOWED - vhost / not found", spec.Connection.Open):
        lost.open(vhost="/")
    ada.clean_up()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def test_later_starts_keep_the_first_user(daemon, how):
    daemon.start(RABBITMQ_DEFAULT_USER="ada", RABBITMQ_DEFAULT_PASS=PASSWORD).stop(how)
    daemon.start(RABBITMQ_DEFAULT_USER="ada", RABBITMQ_DEFAULT_PASS="changed")
    ada = Broker(daemon.url("ada", PASSWORD))
    ada.connect().close()
    conn = ada.dial()
    with conn.fails(403, "ACCESS_REFUSED"):
        conn.login(password="changed")
    ada.clean_up()


def test_passwords_reach_neither_the_log_nor_the_disk(daemon):
    daemon.start("--log-level", "debug", RABBITMQ_DEFAULT_USER="ada", RABBITMQ_DEFAULT_PASS=PASSWORD)
    ada = Broker(daemon.url("ada", PASSWORD))
    for mechanism in ("PLAIN", "AMQPLAIN"):
        ada.connect(mechanism=mechanism).close()
        conn = ada.dial()
        with conn.fails(403, "ACCESS_REFUSED"):
            conn.login(mechanism, PASSWORD + "-mistyped")
    ada.clean_up()
    daemon.stop(signal.SIGKILL)  # leaves the store's log as written, and so uncompressed
    assert PASSWORD not in daemon.log()
    assert [path for path, content in daemon.files().items() if PASSWORD.encode() in content] == []


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT], ids=lambda how: how.name)
def test_signal_closes_every_connection_with_320_and_exits_zero(daemon, how):
    idle, busy = daemon.start().broker.connect(), daemon.broker.channel()
    busy.consume(stored(busy, "a"))
    daemon.process.send_signal(how)
    for conn in (idle, busy.conn):
        with conn.fails(320, "CONNECTION_FORCED"):
            pass
    daemon.expect_exit(0)


def test_clients_that_never_answer_do_not_hold_up_a_stop(daemon):
    daemon.start("--handshake-timeout", "600s")
    daemon.broker.dial(), daemon.broker.dial().start()
    deaf = daemon.broker.channel()
    q = stored(deaf, "a b")
    deaf.take(q)
    daemon.process.terminate()
    daemon.expect_exit(0)
    daemon.start().broker.channel().expect_queue(q, "a* b")
