"""A real Celery worker, with late acks, retries and scheduled tasks."""
import contextlib
import os
import pathlib
import signal
import subprocess
import sys
import time

import pytest
from celery import Celery

from launcher import PATIENCE
from wire import eventually


def kill(worker):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(worker.pid, signal.SIGKILL)
    worker.wait()


@pytest.fixture
def start_worker(daemon, tmp_path):
    workers = []

    def start():
        env = {name: value for name, value in os.environ.items() if not name.startswith("CELERY_")}
        env.update(TEST_CELERY_URL=daemon.url(), PYTHONPATH=str(pathlib.Path(__file__).parent))
        command = [sys.executable, "-m", "celery", "--app=celery_app", "worker", "--concurrency=2",
                   f"--hostname=worker{len(workers)}"]
        workers.append(subprocess.Popen(command, cwd=tmp_path, env=env, stdin=subprocess.DEVNULL,
                                        start_new_session=True))
        return workers[-1]

    yield start
    for worker in workers:
        if worker.returncode is None:
            kill(worker)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_every_task_is_done_though_a_worker_is_killed_in_mid_task(daemon, own, start_worker, tmp_path, monkeypatch):
    def done():
        return {path.stem for path in tmp_path.glob("*.done")}

    def send(task, count, **options):
        names = {f"{task}{len(expected) + index}" for index in range(count)}
        for name in names:
            app.send_task(task, [name], **options)
        expected.update(names)
        return names

    for name in ("CELERY_BROKER_URL", "CELERY_BROKER_WRITE_URL"):  # these would win over the argument
        monkeypatch.delenv(name, raising=False)
    expected = set()
    with Celery(broker=daemon.url(), broker_transport_options={"confirm_publish": True}) as app:
        # More than the prefetch, so a worker starves unless its consumer can be widened.
        for _ in range(5):
            app.send_task("plain", ["tomorrow"], countdown=86_400)
        (stuck,) = send("stuck", 1)
        first = start_worker()
        eventually((tmp_path / f"{stuck}.started").exists, True, PATIENCE)
        due = time.time() + 1
        scheduled, retried = send("plain", 5, countdown=1), send("flaky", 5)
        send("plain", 20)
    kill(first)
    assert stuck not in done()

    second = start_worker()
    eventually(done, expected, PATIENCE)
    assert min(float((tmp_path / f"{name}.done").read_text()) for name in scheduled) >= due
    assert {(tmp_path / f"{name}.done").read_text() for name in retried} == {"2"}
    second.terminate()
    assert second.wait(PATIENCE) == 0
    assert {message.headers["argsrepr"] for message in own.drain("celery", 5)} == {"['tomorrow']"}
