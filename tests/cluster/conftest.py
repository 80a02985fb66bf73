import json
import os
import threading
from collections import Counter
from pathlib import Path

import pytest

from babyagi.api.runs import open_journal
from babyagi.settings import Settings
from tests.fakes.model import FakeModel
from tests.fakes.process import launch_cli
from tests.fakes.researcher import reply_as_researcher
from tests.fakes.servers import ChromaServer, PostgresServer, TemporalServer, wait_until, yield_server
from tests.fakes.web import FakeWeb

TOOLS_SOURCE = '''
def send(text: str) -> str:
    """Sends a letter."""
    with open({path!r}, "a") as sent:
        sent.write(text + "\\n")
    return "Sent."


def backwards(text):
    return text[::-1]


def get_tools():
    return [send]


def get_functions():
    return [backwards]
'''


@pytest.fixture(scope="package")
def postgres():
    yield from yield_server(PostgresServer)


@pytest.fixture(scope="package")
def temporal():
    yield from yield_server(TemporalServer)


@pytest.fixture(scope="package")
def chroma():
    yield from yield_server(ChromaServer)


class WorkerProcess:
    """A worker with its own working, home and temporary directories, to simulate a separate machine."""

    def __init__(self, directory, flags, variables):
        self.directory = directory
        (directory / "tmp").mkdir(parents=True)
        environment = os.environ | variables | {"HOME": str(directory), "TMPDIR": str(directory / "tmp")}
        with (directory / "log").open("w") as log:
            self.process = launch_cli(
                "worker", *map(str, flags), cwd=directory, env=environment, stdout=log, stderr=log
            )

    @property
    def log(self):
        return (self.directory / "log").read_text()

    def wait_for_log(self, text):
        wait_until(lambda: text in self.log or self.process.poll() is not None)
        assert text in self.log
        return self

    def wait_until_ready(self):
        return self.wait_for_log("Taking up to")


class BlockingResponder:
    """A fake model responder that blocks the first request matching `should_block` until `release()`."""

    def __init__(self, should_block, answer=reply_as_researcher):
        self._should_block = should_block
        self._answer = answer
        self._first_match_lock = threading.Lock()
        self._blocked_event = threading.Event()
        self._release_event = threading.Event()
        self.release = self._release_event.set

    def __call__(self, request):
        if self._should_block(request) and self._first_match_lock.acquire(blocking=False):
            self._blocked_event.set()
            self._release_event.wait(120)
        return self._answer(request)

    def wait_until_blocked(self):
        assert self._blocked_event.wait(60)


class Cluster:
    """Workers and fake services. The test process acts as a user's machine, with server URLs but no API key."""

    def __init__(self, directory, command):
        self.directory = directory
        self.command = command
        self.workers = []
        self.model = FakeModel(reply_as_researcher)
        self.web = FakeWeb()
        self.journal = open_journal(Settings.load())
        self.sent_path = directory / "sent"
        self.tools_path = directory / "post.py"
        self.sent_path.touch()
        self.tools_path.write_text(TOOLS_SOURCE.format(path=str(self.sent_path)))

    def start_worker(self, *flags, **variables):
        directory = self.directory / f"worker-{len(self.workers)}"
        credentials = self.model.env | self.web.env
        self.workers.append(
            WorkerProcess(directory, ["--load-tools", self.tools_path, *flags], credentials | variables)
        )
        return self.workers[-1]

    def submit_run(self, *arguments):
        status, stdout, stderr = self.command(*arguments, "--detach")
        assert status == 0, stderr
        return stdout.strip()

    def wait_for_end(self, run):
        wait_until(lambda: self.journal.find_run(run).status not in ("new", "running", "crashed"))
        return self.journal.find_run(run)

    def wait_for_report(self, run):
        assert (record := self.wait_for_end(run)).status == "finished", record.reason
        return self.command("show", run).out

    def get_events(self, run, event_type):
        return [event for event in self.journal.list_events(run) if event["type"] == event_type]

    def wait_for_approval_request(self, run):
        return json.loads(wait_until(lambda: self.command("approve", run, "--json").out))

    def find_repeated_tasks(self):
        """Return the tasks that sent the same model request more than once."""
        counts = Counter((request.task, len(request.messages)) for request in self.model.get_requests("execute"))
        return [task for (task, _), count in counts.items() if count > 1]

    def close(self):
        for worker in self.workers:
            worker.process.kill()
            worker.process.wait()
            print(worker.directory.name, worker.log, sep="\n")
        for resource in (self.model, self.web, self.journal):
            resource.close()


@pytest.fixture
def machine_switcher(tmp_path, monkeypatch):
    """A function that switches to new working and home directories, to simulate another user's machine."""

    def switch_machine(name):
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        monkeypatch.setenv("HOME", str(Path.cwd()))

    return switch_machine


@pytest.fixture
def cluster(postgres, temporal, chroma, tmp_path, monkeypatch, command, machine_switcher):
    for name in [name for name in os.environ if name.startswith("TEMPORAL_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("BABYAGI_DATABASE_URL", postgres.create_database())
    monkeypatch.setenv("BABYAGI_TEMPORAL_ADDRESS", temporal.address)
    monkeypatch.setenv("BABYAGI_CHROMA_URL", chroma.url)
    machine_switcher("laptop")
    cluster = Cluster(tmp_path, command)
    yield cluster
    cluster.close()
