import os
import signal
import socket
from collections import namedtuple
from functools import partial

import pytest

from babyagi.settings import Settings
from tests.fakes.model import FakeModel
from tests.fakes.web import FakeWeb

CommandResult = namedtuple("Finished", "status out err")


def pytest_configure():
    # A shell starts background jobs with SIGINT ignored, which the subprocesses that tests interrupt would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def stub_server_url():
    server = FakeWeb()
    yield server.url
    server.close()


def resolve_loopback_only(resolve, host, port, family=0, type=0, proto=0, flags=0):
    is_localhost = host in ("localhost", b"localhost", None)
    return resolve(host, port, family, type, proto, flags if is_localhost else flags | socket.AI_NUMERICHOST)


@pytest.fixture(autouse=True)
def isolated_environment(request, tmp_path, monkeypatch, stub_server_url):
    """Isolate each test from the developer's keys, .env, data directory and proxy, and from external DNS."""
    settings_variables = {
        variable for name in Settings.model_fields for variable in Settings.get_field_metadata(name)["variables"]
    }
    for name in list(os.environ):
        if (
            name in settings_variables
            or name.upper().endswith(("_API_KEY", "_PROXY"))
            or name.startswith(("LANGSMITH_", "LANGCHAIN_"))
        ):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath), prepend=os.pathsep)  # For child processes.
    for name in (
        *("OLLAMA_HOST", "SERPAPI_BASE_URL", "SERPER_BASE_URL", "BRAVE_BASE_URL", "TAVILY_BASE_URL", "EXA_BASE_URL"),
        *("WIKIPEDIA_URL", "OPENALEX_URL", "ARXIV_URL", "EUROPE_PMC_URL"),
    ):
        monkeypatch.setenv(name, stub_server_url)
    if not request.node.get_closest_marker("integration"):  # Integration tests may download a model.
        monkeypatch.setattr(socket, "getaddrinfo", partial(resolve_loopback_only, socket.getaddrinfo))


def yield_fake_server(server, monkeypatch):
    for name, value in server.env.items():
        monkeypatch.setenv(name, value)
    yield server
    server.close()


@pytest.fixture
def model(monkeypatch):
    """A fake model and embedder, which the environment points at."""
    yield from yield_fake_server(FakeModel(), monkeypatch)


@pytest.fixture
def web(monkeypatch):
    """A fake web and search, which the environment points at."""
    yield from yield_fake_server(FakeWeb(), monkeypatch)


@pytest.fixture
def command(capsys):
    """A function that runs the CLI in this process and returns its exit status, stdout and stderr."""
    from babyagi.cli.app import run_command

    def invoke_cli(*arguments):
        status = run_command([str(argument) for argument in arguments])
        return CommandResult(status, *capsys.readouterr())

    return invoke_cli
