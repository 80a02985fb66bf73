"""The local Chroma directory: its lock, integrity manifest and synchronization with the journal."""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from babyagi.errors import StorageError
from babyagi.journal import Database
from babyagi.journal.memories import get_vector_fingerprint, list_vectors_after
from babyagi.memory.chroma import SHARD_VECTOR_COUNT, ChromaCollections, connect_to_directory

BATCH_SIZE = 32  # Chroma holds the GIL while it writes, so large batches would block the event loop.


class ChromaDirectory:
    """Opens the Chroma directory under a file lock, and rebuilds it unless it matches its last owner's manifest.

    Concurrent writers corrupt the directory, and a corrupt one can crash the process. Methods block and are not
    thread-safe.
    """

    def __init__(self, data_directory: Path, database: Database) -> None:
        self.path = data_directory / "chroma"
        self.purge_request_path = data_directory / "chroma.purge"
        self.last_vector_id = 0  # The index contains all vectors up to this id.
        self._vector_count = 0
        self._last_vector_time = 0.0
        self._manifest_path = data_directory / "chroma.seal"  # Empty while the directory is open.
        self._lock = FileLock(data_directory / "chroma.lock", thread_local=False)
        self._database = database
        self._collections: ChromaCollections | None = None

    @property
    def is_locked(self) -> bool:
        return self._lock.is_locked

    @property
    def has_manifest(self) -> bool:
        return self._manifest_path.exists()

    def try_acquire(self) -> bool:
        if self.path.exists() and not self.has_manifest:
            raise StorageError("another program made it: move it, or set BABYAGI_HOME")
        try:
            self._lock.acquire(timeout=0)
        except Timeout:
            return False
        try:
            manifest = json.loads(self._manifest_path.read_bytes())
            self.last_vector_id = int(manifest["last"])
            self._vector_count, self._last_vector_time = get_vector_fingerprint(self._database, self.last_vector_id)
            is_intact = manifest == self._build_manifest()
        except OSError, ValueError, LookupError, TypeError:
            is_intact = False
        if not is_intact:
            self.delete_index()
        return True

    def _build_manifest(self) -> dict[str, Any]:
        file_stats = {
            file.relative_to(self.path).as_posix(): file.stat() for file in self.path.rglob("*") if file.is_file()
        }
        return {
            "last": self.last_vector_id,
            "journal": [self._vector_count, self._last_vector_time],
            "files": {name: [stat.st_size, stat.st_mtime_ns] for name, stat in file_stats.items()},
        }

    def open_collections(self) -> ChromaCollections:
        if self._collections is None:
            self._manifest_path.write_text("")
            self._collections = ChromaCollections(connect_to_directory(self.path))
        return self._collections

    def sync_batch(self) -> bool:
        """Index the next batch of vectors from the journal. Return whether more may remain."""
        if self.purge_request_path.exists():
            self.delete_index()
        if entries := list_vectors_after(self._database, self.last_vector_id, BATCH_SIZE):
            if entries[-1].vector_id // SHARD_VECTOR_COUNT > self.last_vector_id // SHARD_VECTOR_COUNT:
                self._close_collections()  # Closing the client is the only way to unload full shards.
            self.open_collections().add_vectors(entries)
            self._zero_unsaved_graphs()
            self.last_vector_id = entries[-1].vector_id
            self._last_vector_time = entries[-1].record.time
            self._vector_count += len(entries)
        return len(entries) == BATCH_SIZE

    def delete_index(self) -> None:
        """Delete the whole directory, because Chroma leaves the bytes of deleted records in its files."""
        self.last_vector_id = 0
        self._vector_count = 0
        self._last_vector_time = 0.0
        self._manifest_path.write_text("")
        self._close_collections()
        with suppress(FileNotFoundError):
            shutil.rmtree(self.path)
        self.purge_request_path.unlink(missing_ok=True)

    def _close_collections(self) -> None:
        collections = self._collections
        self._collections = None
        if collections:
            collections.close()

    def _zero_unsaved_graphs(self) -> None:
        """Zero unsaved HNSW graph files, whose uninitialized memory can include keys or deleted text."""
        for graph_path in self.path.glob("*/data_level0.bin"):
            if not graph_path.with_name("index_metadata.pickle").exists():
                for file in (graph_path, graph_path.with_name("length.bin")):
                    with file.open("r+b") as stream:
                        stream.write(bytes(file.stat().st_size))

    def release_lock(self, *, is_consistent: bool) -> None:
        try:
            if self._collections:
                self._close_collections()
                self._zero_unsaved_graphs()
                if is_consistent:
                    self._manifest_path.write_text(json.dumps(self._build_manifest()))
        finally:
            self.last_vector_id = 0
            self._lock.release()
