"""The PostgreSQL implementation of `Database`, for a journal that several machines share.

A transaction that loses its connection is replayed on a new one, so a server restart only delays writers.
"""

import queue
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import psycopg
from psycopg.conninfo import conninfo_to_dict

from babyagi import redaction
from babyagi.errors import SettingsError, StorageError
from babyagi.journal.database import Row, TransactionConflictError, replace_lone_surrogates
from babyagi.journal.leases import LeaseManager
from babyagi.text import collapse_whitespace

Connection = psycopg.Connection[Row]
POOL_SIZE = 8
RETRY_DELAY_SECONDS = 0.2
STALL_TIMEOUT_SECONDS = 3
# These detect an unreachable server in about ten seconds. Options in the URL override them.
DEFAULT_CONNECTION_OPTIONS = {
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 10_000,
}
_CREATE_TABLES_SQL = """
    CREATE TABLE IF NOT EXISTS leases (name TEXT PRIMARY KEY, holder TEXT NOT NULL, until TIMESTAMPTZ NOT NULL);
    CREATE TABLE IF NOT EXISTS receipts (line TEXT PRIMARY KEY, number BIGINT NOT NULL, time TIMESTAMPTZ NOT NULL);
    DELETE FROM receipts WHERE time < now() - INTERVAL '7 days'"""
# Changes no row if this transaction was already committed and its acknowledgement was lost.
_RECEIPT_SQL = """INSERT INTO receipts VALUES ('{}', {}, now()) ON CONFLICT (line)
              DO UPDATE SET number = excluded.number, time = now() WHERE receipts.number < excluded.number"""
# Server timeouts miss a client that stalls in mid-message, so a blocked client terminates its session.
_TERMINATE_STALLED_SQL = f"""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE application_name = 'babyagi' AND datname = current_database() AND usename = current_user
      AND xact_start IS NOT NULL AND wait_event_type = 'Client'
      AND state_change < clock_timestamp() - INTERVAL '{STALL_TIMEOUT_SECONDS} seconds'"""


class _StatementResult(NamedTuple):
    rows: list[Row]
    row_count: int


@dataclass
class _PooledConnection:
    """A pool slot: an optional connection, and the statements of its open transaction for replay."""

    name: str = field(default_factory=lambda: secrets.token_hex(12))
    connection: Connection | None = None
    transaction_count: int = 0
    begin_sql: str = ""
    statements: list[tuple[str, list[Any], _StatementResult]] = field(default_factory=list)

    def disconnect(self) -> None:
        if self.connection:
            self.connection.close()
        self.connection = None


class PostgresDatabase:
    column_types: Mapping[str, str] = {"real": "DOUBLE PRECISION", "bytes": "BYTEA", "serial": "BIGSERIAL PRIMARY KEY"}
    is_persistent = True
    data_directory: Path | None = None

    def __init__(self, url: str, outage_seconds: float) -> None:
        """Connect to `url` with no retry. Later calls retry a lost connection for up to `outage_seconds`."""
        try:
            url_options = conninfo_to_dict(url)
        except psycopg.Error:  # The error's message can contain the password.
            raise SettingsError("BABYAGI_DATABASE_URL should be like postgresql://user:password@host/name.") from None
        redaction.register_secret(str(url_options.get("password", "")))
        self._options: dict[str, Any] = (
            DEFAULT_CONNECTION_OPTIONS | url_options | {"application_name": "babyagi", "client_encoding": "utf8"}
        )
        self.name = f"PostgreSQL's database {url_options.get('dbname', '')} at {url_options.get('host', 'localhost')}"
        self._pool: queue.LifoQueue[_PooledConnection] = queue.LifoQueue()
        for _ in range(POOL_SIZE):
            self._pool.put(_PooledConnection())
        self._thread_state = threading.local()
        self._is_closed = False
        self._outage_seconds = 0.0
        with self._borrow_connection() as slot:
            self._call_with_reconnect(slot, lambda connection: None)
        self._outage_seconds = outage_seconds
        with self._borrow_connection() as slot:
            self._call_with_reconnect(
                slot, lambda connection: connection.execute(f"SELECT pg_advisory_xact_lock(0, 1); {_CREATE_TABLES_SQL}")
            )
        self._leases = LeaseManager(self)

    @contextmanager
    def _borrow_connection(self) -> Iterator[_PooledConnection]:
        """Yield this thread's pool slot, which it holds until its outermost call returns."""
        if slot := getattr(self._thread_state, "slot", None):
            yield slot
            return
        slot = self._thread_state.slot = self._pool.get()
        try:
            yield slot
        except BaseException:
            slot.disconnect()  # Rolls back the transaction, whatever state the error left it in.
            raise
        finally:
            slot.begin_sql = ""
            slot.statements = []
            self._thread_state.slot = None
            if self._is_closed:
                slot.disconnect()
            self._pool.put(slot)

    def _call_with_reconnect[T](self, slot: _PooledConnection, operation: Callable[[Connection], T]) -> T | None:
        """Return the result of `operation`, or None if the replay finds the transaction already committed."""
        deadline = time.monotonic() + self._outage_seconds
        is_blocked = False
        while not self._is_closed:
            try:
                if slot.connection is None:
                    slot.connection = psycopg.connect(**self._options, autocommit=True)
                    slot.connection.execute(f"SET lock_timeout = '{STALL_TIMEOUT_SECONDS}s'")
                    if is_blocked:
                        slot.connection.execute(_TERMINATE_STALLED_SQL)
                    if slot.begin_sql and not self._replay_transaction(slot, slot.connection):
                        slot.disconnect()
                        return None
                return operation(slot.connection)
            except psycopg.Error as error:
                is_blocked = isinstance(error, psycopg.errors.LockNotAvailable | psycopg.errors.DeadlockDetected)
                is_disconnected = slot.connection is None or slot.connection.closed
                slot.disconnect()
                if not (is_blocked or is_disconnected) or time.monotonic() >= deadline:
                    raise StorageError(
                        f"{self.name} cannot be used: {collapse_whitespace(redaction.describe_error(error))}"
                    ) from None
                time.sleep(RETRY_DELAY_SECONDS)
        raise StorageError(f"{self.name} is closed.")

    def _replay_transaction(self, slot: _PooledConnection, connection: Connection) -> bool:
        if not _begin_transaction(connection, slot.begin_sql):
            return False
        if any(_send_statement(connection, sql, values) != result for sql, values, result in slot.statements):
            slot.disconnect()
            raise TransactionConflictError(
                f"{self.name} changed while this process was disconnected, or the run was taken over."
            )
        return True

    def _run_statement(self, sql: str, values: tuple[Any, ...]) -> _StatementResult:
        sql = sql.replace("%", "%%").replace("?", "%s")
        parameters = [
            value.replace("\0", "") if isinstance(value, str) else value for value in replace_lone_surrogates(values)
        ]
        with self._borrow_connection() as slot:
            result = self._call_with_reconnect(slot, lambda connection: _send_statement(connection, sql, parameters))
            assert result  # Only a COMMIT can have succeeded without an acknowledgement.
            if slot.begin_sql:
                slot.statements.append((sql, parameters, result))
            return result

    def query(self, sql: str, *values: Any) -> list[Row]:
        return self._run_statement(sql, values).rows

    def execute(self, sql: str, *values: Any) -> int:
        with self.transaction():
            return self._run_statement(sql, values).row_count

    @contextmanager
    def transaction(self, *, exclusive: bool = False) -> Iterator[None]:
        with self._borrow_connection() as slot:
            if slot.begin_sql:
                yield
                return
            slot.transaction_count += 1
            receipt_sql = _RECEIPT_SQL.format(slot.name, slot.transaction_count)
            begin_sql = f"BEGIN; SELECT pg_advisory_xact_lock{'' if exclusive else '_shared'}(0, 0); {receipt_sql}"
            self._call_with_reconnect(slot, lambda connection: _begin_transaction(connection, begin_sql))
            slot.begin_sql = begin_sql
            yield
            self._call_with_reconnect(slot, lambda connection: connection.execute("COMMIT"))

    def acquire_transaction_lock(self, name: str) -> None:
        self.query("SELECT pg_advisory_xact_lock(hashtextextended(?, 0))", name)

    def flush(self) -> None:
        """Do nothing, as PostgreSQL commits are already durable."""

    def purge_deleted_data(self) -> None:
        """Do nothing: a client cannot erase the server's files, logs or backups, and autovacuum reuses the space."""

    def acquire_lock(self, name: str, timeout: float = 0) -> Callable[[], None] | None:
        return self._leases.acquire_lease(name, timeout)

    def is_locked(self, name: str) -> bool:
        return self._leases.is_leased(name)

    def close(self) -> None:
        self._is_closed = True
        self._leases.close()
        idle_slots = []
        with suppress(queue.Empty):
            while True:
                idle_slots.append(self._pool.get_nowait())
        for slot in idle_slots:
            slot.disconnect()
            self._pool.put(slot)


def _begin_transaction(connection: Connection, begin_sql: str) -> bool:
    return bool(connection.execute(begin_sql, prepare=False).set_result(-1).rowcount)


def _send_statement(connection: Connection, sql: str, values: list[Any]) -> _StatementResult:
    cursor = connection.execute(sql, values, binary=True)
    return _StatementResult(cursor.fetchall() if cursor.rownumber is not None else [], cursor.rowcount)
