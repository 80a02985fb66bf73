"""Real PostgreSQL, Temporal and Chroma servers on loopback, which can be stopped and started again."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path


class MissingProgramError(Exception):
    """A server's program is not installed."""


def find_program(name, *extra_directories):
    if path := shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, extra_directories)])):
        return path
    raise MissingProgramError(f"{name} is not on PATH: see docs/cluster.md")


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, timeout_seconds=60):
    """Poll `condition` and return its first truthy result. Fail after `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"The condition was still false after {timeout_seconds} s."
        time.sleep(0.01)
    return result


class ServerProcess:
    user = None
    stop_signal = signal.SIGTERM

    def __init__(self):
        self.port = find_free_port()
        self.process = None

    def __enter__(self):
        self.directory = Path(tempfile.mkdtemp(prefix="babyagi-server-"))
        try:
            self.initialize_data()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exc_info):
        self.stop()
        shutil.rmtree(self.directory)

    def initialize_data(self):
        pass

    def start(self):
        log_path = self.directory / "log"
        with log_path.open("a") as output:
            options = {"stdout": output, "stderr": output, "cwd": self.directory, "user": self.user}
            self.process = subprocess.Popen(list(map(str, self.build_command())), stdin=subprocess.DEVNULL, **options)
        wait_until(lambda: self.process.poll() is not None or self.is_ready())
        assert self.process.poll() is None, log_path.read_text()

    def is_ready(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        """Stop the server without a graceful shutdown."""
        if self.process:
            self.process.send_signal(self.stop_signal)
            self.process.wait()


class PostgresServer(ServerProcess):
    stop_signal = getattr(signal, "SIGQUIT", None)  # Immediate shutdown: a restart needs WAL recovery.
    password = "journal-password-0123"
    fsync = "off"  # fsync only protects against power loss, and slows recovery.

    def initialize_data(self):
        self.bin_directory = Path(find_program("initdb", *Path("/usr/lib/postgresql").glob("*/bin"))).resolve().parent
        (self.directory / "password").write_text(self.password)
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            self.user = "nobody"
            shutil.chown(self.directory, self.user)
        options = ["-Ddata", "-Ubabyagi", "-EUTF8", "--locale=C", "--auth=password", "--pwfile=password", "--no-sync"]
        subprocess.run(
            [self.bin_directory / "initdb", *options],
            cwd=self.directory,
            user=self.user,
            check=True,
            stdout=subprocess.PIPE,
        )

    def build_command(self):
        return [
            self.bin_directory / "postgres",
            "-Ddata",
            "-h",
            "127.0.0.1",
            "-p",
            self.port,
            "-k",
            "",
            f"--fsync={self.fsync}",
        ]

    def is_ready(self):
        probe = [self.bin_directory / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self.port), "-U", "babyagi"]
        return subprocess.run(probe).returncode == 0

    def get_database_url(self, name):
        return f"postgresql://babyagi:{self.password}@127.0.0.1:{self.port}/{name}"

    def create_database(self):
        import psycopg

        with psycopg.connect(self.get_database_url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {(name := f'journal_{secrets.token_hex(4)}')}")
        return self.get_database_url(name)


class TemporalServer(ServerProcess):
    stop_signal = getattr(signal, "SIGKILL", None)

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    def build_command(self):
        options = ["--ip", "127.0.0.1", "--port", self.port, "--headless", "--db-filename", "temporal.db"]
        return [find_program("temporal"), "server", "start-dev", *options]

    def is_ready(self):
        return super().is_ready() and self.run_cli("operator", "namespace", "describe", "-n", "default").returncode == 0

    def run_cli(self, *arguments):
        return subprocess.run([find_program("temporal"), *arguments, "--address", self.address], capture_output=True)


class ChromaServer(ServerProcess):
    stop_signal = getattr(signal, "SIGKILL", None)

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def build_command(self):
        chroma = find_program("chroma", Path(sys.executable).parent)
        return [chroma, "run", "--path", "data", "--host", "127.0.0.1", "--port", self.port]


@contextmanager
def _skip_if_program_missing():
    """Skip the test on MissingProgramError, except in CI, where it fails."""
    import pytest

    try:
        yield
    except MissingProgramError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


def yield_server(server_class):
    """Yield a running `server_class` instance. Use it with `yield from` in a fixture."""
    with _skip_if_program_missing(), server_class() as server:
        yield server


def require_program(name):
    with _skip_if_program_missing():
        return find_program(name)
