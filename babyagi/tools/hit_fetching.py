"""Fetches a search's hits concurrently, and decides how long the search waits for them."""

import asyncio
from collections.abc import Sequence
from typing import Self

from babyagi import retrieval
from babyagi.concurrency import cancel_tasks, run_in_thread
from babyagi.documents import Document
from babyagi.errors import ToolError
from babyagi.sources.manager import SourceManager
from babyagi.sources.search import SearchHit

# Each timeout counts from the start of the fetches.
REQUIRED_PAGE_TIMEOUT_SECONDS = 8.0
OPTIONAL_PAGE_TIMEOUT_SECONDS = 1.0
UNANSWERED_TIMEOUT_SECONDS = 3.0
ANSWERED_TOP_HIT_TIMEOUT_SECONDS = 2.0
# The pages that a search waits for.
NARROW_QUERY_PAGE_COUNT = 2
BROAD_QUERY_PAGE_COUNT = 3


class HitFetcher:
    """Starts reading `hits`, which are in rank order. After exit, the source manager's downloads continue."""

    def __init__(self, source_manager: SourceManager, hits: Sequence[SearchHit]) -> None:
        self._source_manager = source_manager
        self._start_time = asyncio.get_running_loop().time()
        self._tasks = {hit.address: asyncio.create_task(self._read_hit(hit)) for hit in hits}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        for task in self._tasks.values():
            task.cancel()

    def get_outcomes(self) -> dict[str, Document | ToolError]:
        """Return the document or error of each hit that has finished, by its URI."""
        return {uri: task.result() for uri, task in self._tasks.items() if task.done()}

    def get_documents(self) -> list[Document]:
        documents = [outcome for outcome in self.get_outcomes().values() if isinstance(outcome, Document)]
        return list({document.address: document for document in documents}.values())

    async def wait_for_pages(self, required_count: int) -> None:
        """Wait for the first `required_count` readable hits, and for the others with a shorter timeout."""
        await self._wait_for_top_hits(required_count, REQUIRED_PAGE_TIMEOUT_SECONDS)
        await self._wait_for_top_hits(len(self._tasks), OPTIONAL_PAGE_TIMEOUT_SECONDS)

    async def wait_for_narrow_query(self, query: str) -> None:
        await self.wait_for_pages(NARROW_QUERY_PAGE_COUNT)
        if not self._get_pending_tasks():
            return
        # If no passage stands out yet, a page that is still loading may answer, and would save a second tool round.
        if await run_in_thread(retrieval.is_broad_query, query, self.get_documents()):
            await self._wait_for_top_hits(BROAD_QUERY_PAGE_COUNT, REQUIRED_PAGE_TIMEOUT_SECONDS)
            await self._wait_for_top_hits(len(self._tasks), UNANSWERED_TIMEOUT_SECONDS)

    async def wait_for_answer(self, query: str) -> None:
        """Like `wait_for_narrow_query`, but with shorter timeouts once a page has a direct match for `query`."""
        waiters = [
            asyncio.create_task(self.wait_for_narrow_query(query)),
            asyncio.create_task(self._wait_for_direct_match(query)),
        ]
        try:
            finished_waiters, _ = await asyncio.wait(waiters, return_when=asyncio.FIRST_COMPLETED)
            finished_waiters.pop().result()
        finally:
            await cancel_tasks(*waiters)

    async def _wait_for_direct_match(self, query: str) -> None:
        """Wait for a direct match, then for the top hit and for a second source, which may disagree."""
        checked_uris = set[str]()
        while self._get_pending_tasks():
            documents = [document for document in self.get_documents() if document.address not in checked_uris]
            checked_uris.update(document.address for document in documents)
            if not documents:
                await asyncio.wait(self._get_pending_tasks(), return_when=asyncio.FIRST_COMPLETED)
            elif await run_in_thread(retrieval.has_direct_match, query, documents):
                break
        await self._wait_for_top_hits(1, ANSWERED_TOP_HIT_TIMEOUT_SECONDS)
        while len(self.get_documents()) < NARROW_QUERY_PAGE_COUNT and (pending_tasks := self._get_pending_tasks()):
            timeout = self._get_remaining_seconds(OPTIONAL_PAGE_TIMEOUT_SECONDS)
            if not (await asyncio.wait(pending_tasks, timeout=timeout, return_when=asyncio.FIRST_COMPLETED))[0]:
                return

    async def _wait_for_top_hits(self, readable_count: int, timeout: float) -> None:
        for task in self._tasks.values():
            if readable_count <= 0:
                return
            if not task.done():
                await asyncio.wait([task], timeout=self._get_remaining_seconds(timeout))
            readable_count -= task.done() and isinstance(task.result(), Document)

    def _get_remaining_seconds(self, timeout: float) -> float:
        return self._start_time + timeout - asyncio.get_running_loop().time()

    def _get_pending_tasks(self) -> list[asyncio.Task[Document | ToolError]]:
        return [task for task in self._tasks.values() if not task.done()]

    async def _read_hit(self, hit: SearchHit) -> Document | ToolError:
        try:
            return await self._source_manager.read_document(hit.address, hit.date)
        except ToolError as error:
            return error
