"""Synchronizes the local Chroma index with the journal, during a run or after a deletion."""

import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from babyagi.concurrency import start_thread
from babyagi.errors import StorageError
from babyagi.journal import Database, Journal
from babyagi.journal.memories import MemoryRepository
from babyagi.memory.chroma import IndexSearchResult, Vector, import_chroma
from babyagi.memory.chroma_directory import ChromaDirectory
from babyagi.settings import Settings

WARM_UP_TIMEOUT_SECONDS = 3
POLL_INTERVAL_SECONDS = 0.5
BATCH_INTERVAL_SECONDS = 0.05
SCOPE_SEARCH_TIMEOUT_SECONDS = 0.02
TABLE_SEARCH_TIMEOUT_SECONDS = 0.5
PURGE_TIMEOUT_SECONDS = 10
REBUILD_TIMEOUT_SECONDS = 3
MAX_REBUILD_COUNT = 2


class VectorIndex(Protocol):
    """A Chroma index of the journal's vectors, in the data directory or on a server."""

    def warm_up(self) -> None: ...

    def run_sync_loop(self) -> None: ...

    def stop(self, grace_seconds: float) -> None: ...

    def find_nearest(
        self, repository: MemoryRepository, embedder: str, query_vectors: list[Vector], k: int
    ) -> IndexSearchResult | None: ...


class LocalIndex:
    """The index in the data directory. Vectors that it does not contain yet are searched in the journal."""

    def __init__(self, data_directory: Path, database: Database) -> None:
        self._directory = ChromaDirectory(data_directory, database)
        self._lock = threading.Lock()
        self._warm_up_event = threading.Event()
        self._stop_event = threading.Event()
        self._grace_seconds = 0.0
        self._search_error: Exception | None = None

    def warm_up(self) -> None:
        self._warm_up_event.set()

    def stop(self, grace_seconds: float) -> None:
        """Make `run_sync_loop` return once the index is synchronized, or after `grace_seconds`."""
        self._grace_seconds = grace_seconds
        self._stop_event.set()
        self._warm_up_event.set()

    def run_sync_loop(self) -> None:
        """Block and synchronize until `stop` is called, acquiring the directory's lock when it becomes free."""
        self._warm_up_event.wait(WARM_UP_TIMEOUT_SECONDS)
        for remaining_rebuilds in reversed(range(MAX_REBUILD_COUNT + 1)):
            is_consistent = False
            try:
                self._sync_until_stopped()
                is_consistent = not self._search_error
                return
            except KeyboardInterrupt, SystemExit:
                raise
            except BaseException as error:  # A Rust panic in Chroma does not derive from Exception.
                if not remaining_rebuilds:
                    raise StorageError(f"{self._directory.path} cannot be used ({error})") from error
            finally:
                with self._lock:
                    self._search_error = None
                    self._directory.release_lock(is_consistent=is_consistent)

    def _sync_until_stopped(self) -> None:
        while not self._stop_event.is_set():
            has_backlog = self._sync_batch()
            if (
                self._directory.is_locked
            ):  # Import Chroma now, so that the import does not delay the end of a short run.
                import_chroma()
                with self._lock:
                    self._directory.open_collections()
            self._stop_event.wait(BATCH_INTERVAL_SECONDS if has_backlog else POLL_INTERVAL_SECONDS)
        deadline = time.monotonic() + self._grace_seconds
        while time.monotonic() < deadline and self._sync_batch():
            pass

    def _sync_batch(self) -> bool:
        with self._lock:
            if self._search_error:
                raise self._search_error
            return (self._directory.is_locked or self._directory.try_acquire()) and self._directory.sync_batch()

    def find_nearest(
        self, repository: MemoryRepository, embedder: str, query_vectors: list[Vector], k: int
    ) -> IndexSearchResult | None:
        """Search Chroma. Return None if another process holds the lock, or if the search fails or times out."""
        timeout = SCOPE_SEARCH_TIMEOUT_SECONDS if repository.scope else TABLE_SEARCH_TIMEOUT_SECONDS
        if not self._directory.last_vector_id:
            return None
        try:
            return start_thread(self._search_with_lock, repository, embedder, query_vectors, k, timeout).result(timeout)
        except TimeoutError:
            return None

    def _search_with_lock(
        self, repository: MemoryRepository, embedder: str, query_vectors: list[Vector], k: int, timeout: float
    ) -> IndexSearchResult | None:
        if not self._lock.acquire(timeout=timeout):
            return None
        try:
            if not (last_vector_id := self._directory.last_vector_id) or self._search_error:
                return None
            return self._directory.open_collections().search_shards(
                repository, embedder, last_vector_id, query_vectors, k
            )
        except BaseException as error:  # On this thread, only Chroma's errors and panics are possible.
            self._search_error = StorageError(str(error))
            return None
        finally:
            self._lock.release()


def purge_index(settings: Settings, journal: Journal) -> None:
    """Remove the records that were deleted from the journal from the local and remote index. Blocks.

    Raises:
        StorageError: An index could not be purged. A later run purges it.
    """
    try:
        _purge_directory(ChromaDirectory(settings.home, journal.database))
    finally:
        if settings.chroma_url:
            from babyagi.memory.remote_index import purge_remote_index

            purge_remote_index(settings.chroma_url, journal.database)


def _purge_directory(directory: ChromaDirectory) -> None:
    if not directory.has_manifest:
        return
    deadline = time.monotonic() + PURGE_TIMEOUT_SECONDS
    try:
        directory.purge_request_path.touch()
        while not directory.try_acquire():
            if not directory.purge_request_path.exists():  # The lock's owner has deleted the index.
                return
            if time.monotonic() > deadline:
                raise StorageError(
                    f"The journal no longer has the data, but {directory.path} still does: the run that holds its lock "
                    "is not responding. It is purged when that run continues, or by the next run."
                )
            time.sleep(0.02)
        directory.delete_index()
        deadline = time.monotonic() + REBUILD_TIMEOUT_SECONDS
        with suppress(Exception):  # The next run finishes the rebuild.
            while directory.sync_batch() and time.monotonic() < deadline:
                pass
            directory.release_lock(is_consistent=True)
    except OSError as error:
        raise StorageError(
            f"{directory.path} cannot be cleared ({error}): close what uses it, or delete it."
        ) from error
    finally:
        directory.release_lock(is_consistent=False)
