"""The default `Memory`: writes results to the journal immediately and embeds them in the background."""

import asyncio
import time
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from babyagi import redaction
from babyagi.concurrency import run_in_thread
from babyagi.journal.memories import MemoryRecord, MemoryRepository
from babyagi.memory.base import compute_scope
from babyagi.memory.chroma import Vector
from babyagi.memory.local_index import VectorIndex
from babyagi.memory.search import EMBEDDING_BATCH_SIZE, MAX_EMBEDDING_TOKENS, build_embedding_text, find_nearest_records
from babyagi.run import Run
from babyagi.settings import Settings
from babyagi.text import truncate_to_tokens

if TYPE_CHECKING:
    from babyagi.models.embeddings import Embedder

BATCH_DELAY_SECONDS = 0.05  # The delay for batching stored results. A recall ends it early.
RECALL_TIMEOUT_SECONDS = 10
RETRY_DELAY_SECONDS = 30
MAX_BLOCKING_BACKLOG_COUNT = 256


class RecallRequest(NamedTuple):
    query: str
    k: int
    future: asyncio.Future[list[MemoryRecord]]


class JournalMemory:
    def __init__(
        self, settings: Settings, run: Run, objective: str, embedder: Embedder, index: VectorIndex | None
    ) -> None:
        self._run = run
        self._objective = objective
        self._embedder = embedder
        self._index = index
        self._scope_repository = MemoryRepository(
            run.journal.database, settings.table_name, compute_scope(objective, settings.files)
        )
        self._recall_repository = (
            MemoryRepository(run.journal.database, settings.table_name)
            if settings.recall == "all"
            else self._scope_repository
        )
        self._pending_requests: list[RecallRequest] = []
        self._work_event = asyncio.Event()
        self._flush_event = asyncio.Event()
        self._last_embedded_id = 0
        self._retry_at = 0.0
        self._is_finishing = False

    def warm_up(self) -> None:
        if self._index:
            self._index.warm_up()
        self._work_event.set()

    async def store(self, path: str, task: str, result: str, sources: list[str], cost: float) -> None:
        run = self._run
        await run.call_journal(
            self._scope_repository.add_record,
            run.journal_writer,
            path,
            self._objective,
            task,
            result,
            sources,
            cost,
            run.is_private,
        )
        self.warm_up()

    async def recall(self, query: str, k: int) -> list[MemoryRecord]:
        if k <= 0:
            return []
        newest_records = await self._run.call_journal(self._recall_repository.list_newest, k + 1)
        if len(newest_records) <= k or not query.strip() or time.monotonic() < self._retry_at:
            return newest_records[:k]
        request = RecallRequest(
            truncate_to_tokens(query, MAX_EMBEDDING_TOKENS), k, asyncio.get_running_loop().create_future()
        )
        self._pending_requests.append(request)
        self._work_event.set()
        self._flush_event.set()
        try:
            nearest_records = await asyncio.wait_for(request.future, RECALL_TIMEOUT_SECONDS)
        except TimeoutError:
            self._enter_fallback_mode("embedding is slow")
            nearest_records = []
        return list({record.id: record for record in nearest_records + newest_records}.values())[:k]

    def _enter_fallback_mode(self, cause: str) -> None:
        if not self._retry_at:
            self._run.notify_once(f"Memory recalls the newest results for now, not the nearest: {cause.rstrip('.')}.")
        self._retry_at = time.monotonic() + RETRY_DELAY_SECONDS

    def request_shutdown(self) -> None:
        """Make `run_embedding_loop` return after one more batch."""
        self._is_finishing = True
        self._work_event.set()
        self._flush_event.set()

    async def run_embedding_loop(self) -> None:
        """Embed in batches. Queries and results that arrive during one batch are processed together in the next."""
        is_last_batch = False
        while not is_last_batch:
            await self._work_event.wait()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._flush_event.wait(), BATCH_DELAY_SECONDS)
            await self._run.call_journal(
                lambda: None
            )  # Wait for concurrent recalls that are still reading the journal.
            self._work_event.clear()
            self._flush_event.clear()
            is_last_batch = self._is_finishing
            requests = [request for request in self._pending_requests if not request.future.done()]
            self._pending_requests = []
            results: list[list[MemoryRecord]] = [[] for _ in requests]
            try:
                if time.monotonic() >= self._retry_at:
                    results = await self._process_batch(requests)
            except Exception as error:
                self._enter_fallback_mode(redaction.describe_error(error))
            for request, records in zip(requests, results, strict=True):
                if not request.future.done():
                    request.future.set_result(records[: request.k])

    async def _process_batch(self, requests: list[RecallRequest]) -> list[list[MemoryRecord]]:
        embedder_name = self._embedder.name
        limit = MAX_BLOCKING_BACKLOG_COUNT if requests or self._is_finishing else EMBEDDING_BATCH_SIZE

        def read_backlog() -> tuple[int, list[MemoryRecord]]:
            return self._recall_repository.get_last_id(), self._recall_repository.list_without_vector(
                embedder_name, limit, self._last_embedded_id
            )

        last_id, records = await self._run.call_journal(read_backlog)
        texts = [build_embedding_text(record) for record in records] + [request.query for request in requests]
        query_vectors: list[Vector] = []
        for start in range(0, len(texts), EMBEDDING_BATCH_SIZE):
            with self._run.activate_scope():
                vectors = await self._embedder.embed(texts[start : start + EMBEDDING_BATCH_SIZE])
            if batch := records[start : start + EMBEDDING_BATCH_SIZE]:
                await self._run.call_journal(
                    self._recall_repository.add_vectors, embedder_name, batch, vectors[: len(batch)]
                )
            query_vectors += vectors[len(batch) :]
        if len(records) < limit:
            self._last_embedded_id = last_id
        else:
            self._work_event.set()
        if len(query_vectors) != len(requests):
            raise ValueError(f"{embedder_name} returned {len(query_vectors)} vectors for {len(requests)} texts")
        if not requests:
            return []
        return await run_in_thread(
            find_nearest_records,
            self._recall_repository,
            embedder_name,
            query_vectors,
            max(request.k for request in requests),
            self._index,
        )
