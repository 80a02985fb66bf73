"""Storage of documents and source state records in a run's journal."""

import hashlib
import json
from collections import defaultdict

from babyagi.concurrency import run_in_thread
from babyagi.documents import Document
from babyagi.errors import StorageError
from babyagi.events import Json
from babyagi.run import Run
from babyagi.text import to_json

MAX_CACHE_BYTES = 20_000_000


def _decode_document(data: bytes) -> Document:
    return Document.from_dict(json.loads(data))


class DocumentStore:
    """Stores documents behind an LRU cache, and an append-only log of state records that is replayed on resume."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._cache: dict[str, tuple[Document, int]] = {}
        self._cached_bytes = 0

    async def load_records(self) -> dict[str, list[Json]]:
        records = defaultdict(list)
        run = self._run
        if run.state.history:
            for topic, record in await run.call_journal(run.journal.list_source_records, run.id, run.scope):
                records[topic].append(record)
        return records

    def append_record(self, topic: str, record: Json) -> None:
        self._run.enqueue_write(self._run.journal_writer.add_source_record, self._run.scope, topic, to_json(record))

    def save_document(self, document: Document, data: bytes) -> str:
        """Store `data`, the encoded `document`, and return its blob key."""
        key = self._put_blob(data)
        self._cache_document(key, document, len(data))
        return key

    def save_image(self, data: bytes) -> None:
        self._put_blob(data)

    async def load_image(self, document: Document) -> bytes:
        return await self._run.call_journal(self._get_blob, document.image)

    def _put_blob(self, data: bytes) -> str:
        key = hashlib.sha256(data).hexdigest()
        self._run.enqueue_write(self._run.journal_writer.put_blob, key, key, data)
        return key

    def _get_blob(self, key: str) -> bytes:
        if (data := self._run.journal.get_blob(key)) is None:
            raise StorageError(f"The journal has lost a source of run {self._run.id}.")
        return data

    async def load_document(self, key: str) -> Document:
        if key in self._cache:
            document, size_bytes = self._cache[key]
        else:
            data = await self._run.call_journal(self._get_blob, key)
            document = await run_in_thread(_decode_document, data)
            size_bytes = len(data)
        self._cache_document(key, document, size_bytes)
        return document

    def _cache_document(self, key: str, document: Document, size_bytes: int) -> None:
        self._cached_bytes += size_bytes - self._cache.pop(key, (None, 0))[1]
        self._cache[key] = (document, size_bytes)
        while self._cached_bytes > MAX_CACHE_BYTES and len(self._cache) > 1:
            self._cached_bytes -= self._cache.pop(next(iter(self._cache)))[1]
