"""Network failures of the PostgreSQL backend: outages, lost acknowledgements and suspended clients."""

import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from babyagi.errors import StorageError
from babyagi.journal.database import TransactionConflictError
from tests.fakes.servers import find_free_port, wait_until

pytestmark = [pytest.mark.integration, pytest.mark.parametrize("database", ["postgresql"], indirect=True)]


class FaultyProxy:
    """A TCP proxy that injects `fault` once, at the first message that contains `trigger`."""

    def __init__(self, port):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.target_port = port
        self.trigger = None
        self.fault = None
        self.triggered_event = threading.Event()
        self.resume_event = threading.Event()
        threading.Thread(target=self.accept_connections, daemon=True).start()

    def accept_connections(self):
        with suppress(OSError):
            while True:
                sockets = self.listener.accept()[0], socket.create_connection(("127.0.0.1", self.target_port))
                for pair in (sockets, sockets[::-1]):
                    threading.Thread(target=self.forward_data, args=pair, daemon=True).start()

    def forward_data(self, source, sink):
        with suppress(OSError), source:
            while data := source.recv(65536):
                if self.trigger and self.trigger in data and not self.triggered_event.is_set():
                    self.triggered_event.set()
                    if self.fault == "freeze":
                        self.resume_event.wait()
                    else:
                        source.shutdown(socket.SHUT_RDWR)
                        data = data if self.fault == "lose the answer" else b""
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)


@pytest.fixture
def proxy(postgres, database, monkeypatch):
    proxy = FaultyProxy(postgres.port)
    direct_url = os.environ["BABYAGI_DATABASE_URL"]
    monkeypatch.setenv(
        "BABYAGI_DATABASE_URL", direct_url.replace(f":{postgres.port}/", f":{proxy.listener.getsockname()[1]}/")
    )
    yield proxy
    proxy.resume_event.set()
    proxy.listener.close()


@pytest.fixture
def short_leases(monkeypatch):
    monkeypatch.setattr("babyagi.journal.leases.LEASE_DURATION_SECONDS", 1.0)


def test_transaction_is_replayed_after_server_crash(postgres, journal, writer):
    with writer.owner_transaction():
        writer.add_event({"type": "before"})
        postgres.stop()
        (restart_timer := threading.Timer(0.5, postgres.start)).start()
        writer.add_event({"type": "after"})
    restart_timer.join()
    assert [event["type"] for event in journal.list_events("first")] == ["before", "after"]
    assert journal.find_run().status == "running"


@pytest.mark.parametrize("fault", ["lose the answer", "lose the request"])
def test_unacknowledged_commit_is_applied_once(proxy, journal, writer, fault):
    proxy.trigger = b"COMMIT"
    proxy.fault = fault
    writer.add_event({"type": "once"})
    writer.add_event({"type": "next"})
    assert proxy.triggered_event.is_set() and [event["type"] for event in journal.list_events("first")] == [
        "once",
        "next",
    ]


def test_stale_reads_abort_replay_and_invalidate_the_writer(proxy, journal_factory, journal, writer):
    with pytest.raises(TransactionConflictError), writer.owner_transaction():
        writer.add_event({"messages": len(journal.list_messages("first"))})
        journal_factory().post_message("first", "tell", {})
        proxy.trigger = b"COMMIT"
        proxy.fault = "lose the request"
    with pytest.raises(StorageError):
        writer.add_event({"type": "after a gap"})
    assert journal.list_events("first") == []


@pytest.mark.parametrize("freeze_trigger", [b"COMMIT", b"halfway"])
def test_stalled_transaction_is_terminated_for_the_next_owner(proxy, journal_factory, writer, freeze_trigger):
    proxy.trigger = freeze_trigger
    proxy.fault = "freeze"
    with ThreadPoolExecutor() as pool:
        stale_write = pool.submit(writer.put_blob, "stale", "key", bytes(300_000) + b"halfway" * 2 + bytes(300_000))
        try:
            assert proxy.triggered_event.wait(10)
            writer.release_lock()  # Simulates the expiry of its lease.
            start_time = time.monotonic()
            successor = journal_factory()
            successor.claim_run("first").put_blob("fresh", "key", b"fresh")
            assert time.monotonic() - start_time < 10
        finally:
            proxy.resume_event.set()
        assert isinstance(stale_write.exception(), StorageError)
    assert successor.get_blob_keys_by_name("first") == {"fresh": "key"} and successor.get_blob("key") == b"fresh"


def test_lease_expires_when_renewal_stops(short_leases, journal_factory):
    owner = journal_factory()
    other_journal = journal_factory()
    owner.claim_run(owner.create_run("objective", "", {}, run="first"))
    assert other_journal.database.acquire_lock("first", timeout=2) is None
    owner.close()
    wait_until(lambda: other_journal.find_run().status == "crashed", 5)
    other_journal.claim_run("first").add_event({})


def test_outage_beyond_timeout_raises_storage_error(postgres, journal_factory):
    journal = journal_factory(outage_timeout_seconds=0.3)
    postgres.stop()
    try:
        with pytest.raises(StorageError, match="cannot be used"):
            journal.list_runs()
    finally:
        postgres.start()
    assert journal.list_runs() == []


def test_invalid_database_url_is_reported_without_its_password(postgres, database, command, monkeypatch):
    valid_url = postgres.get_database_url("postgres")
    for url, status, expected_message in [
        (valid_url.replace(postgres.password, "hunter2"), 1, "password authentication failed"),
        (valid_url.replace(f":{postgres.port}/", f":{find_free_port()}/"), 1, "refused"),
        (postgres.get_database_url("absent"), 1, '"absent" does not exist'),
        ("mysql://babyagi:hunter2@127.0.0.1/journal", 2, "should be like postgresql://"),
    ]:
        monkeypatch.setenv("BABYAGI_DATABASE_URL", url)
        result = command("runs")
        assert result.status == status and expected_message in result.err
        assert "hunter2" not in result.err and postgres.password not in result.err
