"""Fixtures that run a test against both SQLite and PostgreSQL."""

from contextlib import ExitStack

import pytest

from babyagi.api.runs import open_journal
from babyagi.settings import Settings
from tests.fakes.servers import PostgresServer, yield_server


@pytest.fixture(scope="package")
def postgres():
    yield from yield_server(PostgresServer)


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.integration)])
def database(request, monkeypatch):
    """Configure the environment for an empty database of each backend."""
    if request.param == "postgresql":
        monkeypatch.setenv("BABYAGI_DATABASE_URL", request.getfixturevalue("postgres").create_database())
    return request.param


@pytest.fixture
def journal_factory(database):
    """Return a function that opens a separate connection to the journal, as another process would."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(open_journal(Settings.load(), **options))


@pytest.fixture
def journal(journal_factory):
    return journal_factory()


@pytest.fixture
def writer(journal):
    writer = journal.claim_run(journal.create_run("objective", "Count the bridges", {}, run="first"))
    yield writer
    writer.release_lock()
