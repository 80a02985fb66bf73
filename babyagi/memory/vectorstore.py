"""A `Memory` in a LangChain vector store that the user provides."""

import asyncio
import json
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from babyagi import redaction
from babyagi.journal.memories import MemoryRecord
from babyagi.memory.base import build_metadata, compute_scope
from babyagi.run.run import CURRENT_RUN
from babyagi.text import compute_digest

if TYPE_CHECKING:
    from langchain_core.documents import Document
    from langchain_core.vectorstores import VectorStore

MAX_SEARCH_HIT_COUNT = 10_000


class VectorStoreMemory:
    """Stores and recalls results in any LangChain vector store.

    Stores have no common filter syntax, so a search requests more hits until enough of them are in the scope.

    Args:
        vectorstore: The store.
        objective: With `files`, it defines the scope.
        files: The run's input paths.
        recall_all: Whether to recall documents outside the scope too.
    """

    def __init__(
        self, vectorstore: VectorStore, objective: str, *, files: Iterable[Path] = (), recall_all: bool = False
    ) -> None:
        self._store = vectorstore
        self._objective = objective
        self._recall_all = recall_all
        self._scope = compute_scope(objective, files)
        self._added_records: dict[int, MemoryRecord] = {}  # Some stores are only eventually consistent.
        self._write_lock = asyncio.Lock()
        self._default_run_id = uuid.uuid4().hex
        self._has_warned = False

    def warm_up(self) -> None:
        """Do nothing, as the store is already open."""

    async def store(self, path: str, task: str, result: str, sources: list[str], cost: float) -> None:
        run = CURRENT_RUN.get()
        run_id, is_private = (run.id, run.is_private) if run else (self._default_run_id, False)
        record = MemoryRecord(
            _compute_record_id(run_id, path),
            run_id,
            path,
            self._objective,
            task,
            result,
            sources,
            cost,
            is_private,
            time.time(),
        )
        if self._added_records.setdefault(record.id, record) is not record:
            return
        document_id = str(uuid.UUID(int=record.id, version=4))  # A UUID is the only id format that every store accepts.
        try:
            async with self._write_lock:
                with suppress(NotImplementedError):
                    if await self._store.aget_by_ids([document_id]):
                        return
                await self._store.aadd_texts([result or task], [build_metadata(record, self._scope)], ids=[document_id])
        except Exception as error:
            self._handle_store_error(error)

    async def recall(self, query: str, k: int) -> list[MemoryRecord]:
        matches: dict[int, MemoryRecord] = {}
        hit_count = k * 4
        try:
            while len(matches) < k:
                documents = await self._store.asimilarity_search(query, k=hit_count)
                scope_documents = (
                    document
                    for document in documents
                    if self._recall_all or document.metadata.get("scope") == self._scope
                )
                matches = {record.id: record for record in map(_build_record, scope_documents)}
                if len(documents) < hit_count or hit_count >= MAX_SEARCH_HIT_COUNT:
                    break
                hit_count = min(hit_count * 8, MAX_SEARCH_HIT_COUNT)
        except Exception as error:
            self._handle_store_error(error)
        recent_records = (record for record in reversed(self._added_records.values()) if record.id not in matches)
        return [*matches.values(), *recent_records][: max(k, 0)]

    def _handle_store_error(self, error: Exception) -> None:
        """In a run, emit one notice and continue without the store. Outside a run, raise `error`."""
        if (run := CURRENT_RUN.get()) is None:
            raise error
        if not self._has_warned:
            self._has_warned = True
            run.notify_once(
                f"The vector store failed, so only this run's results are recalled: {redaction.describe_error(error)}"
            )


def _compute_record_id(*parts: str) -> int:
    return int(compute_digest(*parts)[:13], 16)  # 52 bits, so that JavaScript represents it exactly.


def _build_record(document: Document) -> MemoryRecord:
    text = document.page_content
    metadata = document.metadata
    if not {"scope", "run", "path", "objective", "task", "sources", "cost", "private", "time"} <= metadata.keys():
        # The user added this document, so treat it as private.
        return MemoryRecord(
            _compute_record_id(text), "", "", "", str(metadata.get("task", "")), text, [], 0.0, True, 0.0
        )
    return MemoryRecord(
        id=_compute_record_id(metadata["run"], metadata["path"]),
        run=metadata["run"],
        path=metadata["path"],
        objective=metadata["objective"],
        task=metadata["task"],
        result=text,
        sources=json.loads(metadata["sources"]),
        cost=float(metadata["cost"]),
        private=bool(metadata["private"]),
        time=float(metadata["time"]),
    )
