"""The journal's database protocol and its SQLite implementation."""

import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

from filelock import FileLock, Timeout
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_fixed

from babyagi.errors import StorageError

Row = tuple[Any, ...]
BUSY_TIMEOUT_SECONDS = 30
# VACUUM rewrites the whole file, so this threshold keeps its cost proportional to the amount of deleted data.
VACUUM_FREE_FRACTION = 0.25


class TransactionConflictError(StorageError):
    """A transaction lost its connection and its reads changed before the replay. Nothing was committed."""


class Database(Protocol):
    """A blocking, thread-safe SQL database. Statements use ? placeholders, and every failure raises StorageError."""

    name: str  # For error messages.
    is_persistent: bool
    data_directory: Path | None  # Where its file is, if it is a file on this machine.

    @property
    def column_types(self) -> Mapping[str, str]: ...

    def query(self, sql: str, *values: Any) -> list[Row]: ...

    def execute(self, sql: str, *values: Any) -> int:
        """Execute a statement and return the number of changed rows."""

    def transaction(self, *, exclusive: bool = False) -> AbstractContextManager[None]:
        """Open a transaction, or join the open one. Unless it is `exclusive`, others may commit concurrently."""

    def acquire_transaction_lock(self, name: str) -> None:
        """Hold the lock `name` until the transaction ends, so that generated ids commit in ascending order."""

    def flush(self) -> None:
        """Make committed transactions durable across a power failure."""

    def purge_deleted_data(self) -> None:
        """Erase remaining copies of deleted rows, and return large amounts of free space to the file system."""

    def acquire_lock(self, name: str, timeout: float = 0) -> Callable[[], None] | None:
        """Acquire a lock that ends with this process. Return its release function, or None after `timeout` seconds.

        A suspended process can lose the lock, so only the run's epoch prevents writes by a previous owner.
        """

    def is_locked(self, name: str) -> bool: ...

    def close(self) -> None: ...


def replace_lone_surrogates(values: tuple[Any, ...]) -> list[Any]:
    """Replace lone surrogates in string `values`: models and pages can send them, and databases reject them."""
    return [value.encode(errors="replace").decode() if isinstance(value, str) else value for value in values]


def reclaim_free_space(connection: sqlite3.Connection) -> None:
    """Shrink the file if more than VACUUM_FREE_FRACTION of its pages are free. No transaction may be open."""
    [(free_page_count, page_count)] = connection.execute("SELECT * FROM pragma_freelist_count, pragma_page_count")
    if free_page_count > page_count * VACUUM_FREE_FRACTION:
        with suppress(sqlite3.OperationalError):  # On a full disk, the free pages stay in the file and are reused.
            # The checkpoint frees the disk space that VACUUM needs for its copy.
            connection.executescript("PRAGMA wal_checkpoint(TRUNCATE); VACUUM")


def _is_busy_error(error: BaseException) -> bool:
    return isinstance(error, sqlite3.OperationalError) and error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY


class SQLiteDatabase:
    """A `Database` in one SQLite file, with file locks for run ownership."""

    column_types: Mapping[str, str] = {"real": "REAL", "bytes": "BLOB", "serial": "INTEGER PRIMARY KEY AUTOINCREMENT"}

    def __init__(self, data_directory: Path | None) -> None:
        """Open the journal in `data_directory`, or in memory if that is None."""
        self.name = str(data_directory / "journal.sqlite3") if data_directory else ":memory:"
        self.data_directory = data_directory
        self.is_persistent = data_directory is not None
        self._mutex = threading.RLock()
        with self._translate_errors():
            if data_directory and not (data_directory / "locks").exists():
                create_data_directory(data_directory)
            self._connection = sqlite3.connect(
                self.name, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
            )
            # This pragma ignores the busy timeout if another process is creating the file.
            Retrying(
                retry=retry_if_exception(_is_busy_error),
                stop=stop_after_delay(BUSY_TIMEOUT_SECONDS),
                wait=wait_fixed(0.02),
                reraise=True,
            )(self._connection.execute, "PRAGMA journal_mode=WAL")
            self._connection.executescript("PRAGMA synchronous=NORMAL; PRAGMA secure_delete=ON")

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            with self._mutex:
                yield
        except (sqlite3.OperationalError, OSError) as error:
            raise StorageError(
                f"{self.name} cannot be used ({error}): check free disk space and permissions."
            ) from error
        except sqlite3.DatabaseError as error:
            raise StorageError(
                f"{self.name} cannot be read ({error}) and was left as it is: restore it, or set BABYAGI_HOME."
            ) from error

    def query(self, sql: str, *values: Any) -> list[Row]:
        with self._translate_errors():
            return self._connection.execute(sql, replace_lone_surrogates(values)).fetchall()

    def execute(self, sql: str, *values: Any) -> int:
        with self._translate_errors():
            return self._connection.execute(sql, replace_lone_surrogates(values)).rowcount

    @contextmanager
    def transaction(self, *, exclusive: bool = False) -> Iterator[None]:
        with self._translate_errors():
            if self._connection.in_transaction:
                yield
                return
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield

    def acquire_transaction_lock(self, name: str) -> None:
        """Do nothing, as SQLite transactions are always exclusive."""

    def flush(self) -> None:
        self.query("PRAGMA wal_checkpoint(FULL)")

    def purge_deleted_data(self) -> None:
        with self._translate_errors():
            reclaim_free_space(self._connection)
        self.query("PRAGMA wal_checkpoint(TRUNCATE)")

    def acquire_lock(self, name: str, timeout: float = 0) -> Callable[[], None] | None:
        if self.data_directory is None:
            return lambda: None
        lock = FileLock(self.data_directory / "locks" / name, thread_local=False)
        try:
            lock.acquire(timeout=timeout)
        except Timeout:
            return None
        return lock.release

    def is_locked(self, name: str) -> bool:
        if release_lock := self.acquire_lock(name):
            release_lock()
        return release_lock is None

    def close(self) -> None:
        with self._translate_errors():
            self._connection.close()


def create_data_directory(data_directory: Path) -> None:
    data_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (data_directory / ".gitignore").exists():
        (data_directory / ".gitignore").write_text("*\n")
    (data_directory / "locks").mkdir(exist_ok=True)
