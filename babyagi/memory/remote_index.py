"""The index on a Chroma server, which any number of processes synchronize without a lock.

A head record stores the synchronization state. Upserts are idempotent, so a head that moves backwards is harmless.
Every collection name contains the head's id, so deleting the head starts a new index that stale writers cannot modify.
"""

import math
import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from babyagi import redaction
from babyagi.concurrency import start_thread
from babyagi.errors import StorageError
from babyagi.journal import Database
from babyagi.journal.memories import MemoryRepository, get_vector_fingerprint, list_vectors_after
from babyagi.journal.schema import get_journal_id
from babyagi.memory.chroma import ChromaCollections, IndexSearchResult, Vector, connect_to_server
from babyagi.text import collapse_whitespace

if TYPE_CHECKING:
    from chromadb.api.models.Collection import Collection

BATCH_SIZE = 256
POLL_INTERVAL_SECONDS = 0.5
RETRY_DELAY_SECONDS = 3
REVALIDATION_INTERVAL_SECONDS = 60
SEARCH_TIMEOUT_SECONDS = 0.5
PURGE_TIMEOUT_SECONDS = 10
_get_client = cache(connect_to_server)


class ReplicaHandle(NamedTuple):
    head: Collection
    collections: ChromaCollections


class ChromaReplica:
    """The replica of one journal's vectors on the server. Methods block, and the runs of a process share it."""

    def __init__(self, url: str, database: Database) -> None:
        self.url = url
        self._database = database
        self._journal_id = get_journal_id(database)
        self._handle: ReplicaHandle | None = None
        self._last_vector_id = 0
        self._revalidate_at = 0.0
        self._lock = threading.Lock()
        self._error_message = ""
        self._retry_at = 0.0

    def sync_batch(self) -> bool:
        """Index the next batch of vectors from the journal. Return whether more may remain."""
        with self._lock:
            if time.monotonic() > self._revalidate_at:
                self._handle = None
                self._revalidate_at = time.monotonic() + REVALIDATION_INTERVAL_SECONDS
            if self._handle and not list_vectors_after(self._database, self._last_vector_id, 1):
                return False
            if time.monotonic() >= self._retry_at:
                try:
                    return self._add_batch()
                except Exception as error:
                    self._error_message = redaction.describe_error(error)
                    self._retry_at = time.monotonic() + RETRY_DELAY_SECONDS
                    self._handle = None
            raise _create_redacted_error(f"Chroma at {self.url} cannot be used ({self._error_message})")

    def _add_batch(self) -> bool:
        from chromadb.errors import NotFoundError

        try:
            handle = self._handle or self._open_handle()
            last_vector_id, vector_count, _ = _read_sync_state(handle.head)
            if entries := list_vectors_after(self._database, last_vector_id, BATCH_SIZE):
                handle.collections.add_vectors(entries)
                last_vector_id = entries[-1].vector_id
                state = {
                    "last": last_vector_id,
                    "count": vector_count + len(entries),
                    "time": repr(entries[-1].record.time),
                }
                handle.head.upsert(ids=["head"], embeddings=[[1.0]], metadatas=[state])  # type: ignore[arg-type,list-item]
        except NotFoundError:
            if self._handle is None:
                raise
            self._handle = None
            return True
        self._handle = handle
        self._last_vector_id = last_vector_id
        return len(entries) == BATCH_SIZE

    def _open_handle(self) -> ReplicaHandle:
        head = self._get_head_collection()
        last_vector_id, *fingerprint = _read_sync_state(head)
        # The index missed a deletion, or the journal was restored from a backup.
        if tuple(fingerprint) != get_vector_fingerprint(self._database, last_vector_id):
            self.delete_index()
            head = self._get_head_collection()
        self._drop_stale_collections()
        return ReplicaHandle(head, ChromaCollections(_get_client(self.url), f"-{self._journal_id}-{head.id.hex}"))

    def _get_head_collection(self) -> Collection:
        return _get_client(self.url).get_or_create_collection(f"babyagi-{self._journal_id}", embedding_function=None)

    def delete_index(self) -> None:
        self._drop_collection(f"babyagi-{self._journal_id}")
        self._drop_stale_collections()

    def _drop_stale_collections(self) -> None:
        names = [collection.name for collection in _get_client(self.url).list_collections()]
        head_id = (
            self._get_head_collection().id.hex
        )  # Read after the list, so that no listed collection has a newer head.
        for name in names:
            if f"-{self._journal_id}-" in name and not name.endswith(head_id):
                self._drop_collection(name)

    def _drop_collection(self, name: str) -> None:
        client = _get_client(self.url)  # Imports chromadb through `import_chroma`.
        from chromadb.errors import NotFoundError

        with suppress(NotFoundError):
            client.delete_collection(name)

    def find_nearest(
        self, repository: MemoryRepository, embedder: str, query_vectors: list[Vector], k: int
    ) -> IndexSearchResult | None:
        if (handle := self._handle) is None:
            return None
        try:
            last_vector_id = _read_sync_state(handle.head)[0]
            result = (
                handle.collections.search_shards(repository, embedder, last_vector_id, query_vectors, k)
                if last_vector_id
                else None
            )
            handle.head.count()  # Raises if the index was deleted during the search, when hits could be missing.
        except Exception:
            self._handle = None
            return None
        return result


def _create_redacted_error(text: str) -> StorageError:
    """Remove proxy credentials from URLs in `text`, because a run's notices are stored."""
    return StorageError(re.sub(r"//[^/\s]*@", "//", collapse_whitespace(text)))


def _read_sync_state(head: Collection) -> tuple[int, int, float]:
    """Return the index's last vector id, its vector count, and the last vector's timestamp."""
    for state in head.get(ids=["head"])["metadatas"] or []:
        return int(str(state["last"])), int(str(state["count"])), float(str(state["time"]))
    return 0, 0, 0.0


class RemoteIndex:
    """Synchronizes and searches the replica for one run. During an outage, searches fall back to the journal."""

    def __init__(self, replica: ChromaReplica, on_error: Callable[[StorageError], object]) -> None:
        self._replica = replica
        self._on_error = on_error
        self._warm_up_event = threading.Event()
        self._stop_event = threading.Event()
        self._deadline = math.inf

    def warm_up(self) -> None:
        self._warm_up_event.set()

    def stop(self, grace_seconds: float) -> None:
        self._deadline = time.monotonic() + grace_seconds
        self._stop_event.set()
        self._warm_up_event.set()

    def run_sync_loop(self) -> None:
        self._warm_up_event.wait()
        is_last_iteration = False
        while not is_last_iteration:
            is_last_iteration = self._stop_event.is_set()
            try:
                while time.monotonic() < self._deadline and self._replica.sync_batch():
                    pass
            except StorageError as error:
                self._on_error(error)
            self._stop_event.wait(POLL_INTERVAL_SECONDS)

    def find_nearest(
        self, repository: MemoryRepository, embedder: str, query_vectors: list[Vector], k: int
    ) -> IndexSearchResult | None:
        try:
            return start_thread(self._replica.find_nearest, repository, embedder, query_vectors, k).result(
                SEARCH_TIMEOUT_SECONDS
            )
        except TimeoutError:
            return None


def purge_remote_index(url: str, database: Database) -> None:
    """Delete the journal's collections from the server at `url`. The next run rebuilds them."""
    try:
        start_thread(ChromaReplica(url, database).delete_index).result(PURGE_TIMEOUT_SECONDS)
    except Exception as error:
        raise _create_redacted_error(
            f"The journal no longer has the data, but Chroma at {url} may ({redaction.describe_error(error)}). "
            "It is never recalled, and a later run that reaches Chroma clears it."
        ) from None
