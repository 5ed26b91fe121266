"""Runs the program under test as a user would, on a loopback port and in a directory of its own."""
import contextlib
import os
import pathlib
import shutil
import signal
import socket
import subprocess

import wire

ROOT = pathlib.Path(__file__).resolve().parents[1]
PROGRAM = pathlib.Path(os.environ.get("TEST_BROKER") or ROOT / "build" / "ackmq").resolve()
PATIENCE = 20  # seconds allowed for a start or a stop


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Daemon:
    """One installation of the broker, which keeps its port and its data from one start to the next."""

    def __init__(self, home):
        home.mkdir(exist_ok=True)
        self.home, self.data_dir, self.log_file, self.port = home, home / "data", home / "log", free_port()
        self.location = ["--bind", "127.0.0.1", "--port", str(self.port), "--data-dir", str(self.data_dir)]
        self.process, self.flags, self.env = None, (), {}
        self.broker = wire.Broker(self.url())
        self.log_file.touch()

    def url(self, user="guest", password="guest", vhost="%2F"):
        return f"amqp://{user}:{password}@127.0.0.1:{self.port}/{vhost}"

    def invocation(self, flags, env):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("ACKMQ_", "RABBITMQ_"))}
        return dict(args=[PROGRAM, *self.location, *map(str, flags)], env={**inherited, **env}, cwd=self.home,
                    stdin=subprocess.DEVNULL)

    def run(self, *flags, **env):
        """Runs the program when it is expected to exit by itself."""
        return subprocess.run(**self.invocation(flags, env), capture_output=True, text=True, timeout=PATIENCE)

    def refusal(self, *flags, **env):
        """The program must refuse to start, with one line on stderr, which is returned."""
        result = self.run(*flags, **env)
        assert result.returncode > 0, result.stderr
        assert len(result.stderr.splitlines()) == 1, result.stderr
        return result.stderr

    def start(self, *flags, **env):
        """Returns once the port is open. Keyword arguments are environment variables."""
        assert self.process is None
        self.flags, self.env = flags, env
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(**self.invocation(flags, env), stdout=log, stderr=log)
        wire.eventually(self.listening, True, PATIENCE)
        return self

    def listening(self):
        assert self.process.poll() is None, f"the broker exited with {self.process.returncode}:\n{self.log()}"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self, how=signal.SIGTERM):
        """Clients lose their sockets only after the signal is sent, so the broker meets them as they were."""
        self.process.send_signal(how)
        if how != signal.SIGKILL:
            for conn in self.broker.connections:
                await_farewell(conn)
        self.expect_exit(-how if how == signal.SIGKILL else 0)

    def expect_exit(self, status):
        try:
            assert self.process.wait(PATIENCE) == status, self.log()[-4000:]
        finally:
            self.process.kill()
            self.process.wait()
            self.process = None
            for conn in self.broker.connections:
                conn.sock.close()
            self.broker.connections.clear()

    def restart(self, how=signal.SIGTERM):
        self.stop(how)
        return self.start(*self.flags, **self.env)

    def close(self):
        """A broker that has crashed meanwhile, or whose sanitizers object at exit, fails here."""
        try:
            if self.process:
                for conn in self.broker.connections:
                    conn.sock.close()
                self.process.terminate()
                self.expect_exit(0)
        finally:
            shutil.rmtree(self.data_dir, ignore_errors=True)

    @contextlib.contextmanager
    def frozen(self):
        """While frozen, the data directory is what a crash at this instant would leave."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            os.waitpid(self.process.pid, os.WUNTRACED)
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def log(self):
        return self.log_file.read_text(errors="replace")

    def files(self):
        """The content of every file in the data directory."""
        return {path: path.read_bytes() for path in self.data_dir.rglob("*") if path.is_file()}

    def data_bytes(self):
        total = 0
        for path in self.data_dir.rglob("*"):
            with contextlib.suppress(FileNotFoundError):  # the store removes files as it goes
                total += path.stat().st_size
        return total


def await_farewell(conn):
    """Answers the broker's connection.close, which it might otherwise wait for."""
    with contextlib.suppress(OSError, EOFError):
        while not conn.closed:
            conn.pump()
    conn.sock.close()
