"""Creates a run's `Memory`, and manages its background embedding and indexing tasks."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from babyagi.concurrency import run_in_thread
from babyagi.errors import StorageError
from babyagi.memory.base import Memory
from babyagi.memory.journal_memory import JournalMemory
from babyagi.memory.local_index import LocalIndex, VectorIndex
from babyagi.memory.vectorstore import VectorStoreMemory
from babyagi.run import Run
from babyagi.run.shared_cache import SharedCache
from babyagi.settings import Settings, is_attachment_directory

if TYPE_CHECKING:
    from langchain_core.vectorstores import VectorStore

    from babyagi.memory.remote_index import ChromaReplica
    from babyagi.models.embeddings import Embedder

FLUSH_TIMEOUT_SECONDS = 5
SYNC_GRACE_SECONDS = 1
ABORT_TIMEOUT_SECONDS = 0.7
_REPLICA_CACHE: SharedCache[ChromaReplica] = SharedCache()


@asynccontextmanager
async def open_memory(
    settings: Settings, run: Run, objective: str, embedder: Embedder, vectorstore: VectorStore | None = None
) -> AsyncIterator[Memory]:
    """Open the memory of `run`, and flush pending embeddings on exit.

    Args:
        settings: Selects the table, the recall scope and the index.
        run: The run that stores and recalls results.
        objective: With `settings.files`, it defines the scope.
        embedder: Embeds results and queries.
        vectorstore: If not None, it is used instead of the journal and `embedder`.

    Yields:
        The memory.
    """
    if vectorstore is not None:
        yield VectorStoreMemory(vectorstore, objective, files=settings.files, recall_all=settings.recall == "all")
        return
    index = await _create_index(settings, run)
    memory = JournalMemory(await _restore_submitted_files(settings, run), run, objective, embedder, index)
    embedding_task = asyncio.create_task(memory.run_embedding_loop())
    indexing_task = asyncio.create_task(_sync_index(index, run))
    is_aborted = True
    try:
        yield memory
        memory.request_shutdown()
        await asyncio.wait([embedding_task], timeout=FLUSH_TIMEOUT_SECONDS)
        is_aborted = False
    finally:
        embedding_task.cancel()
        if index:
            index.stop(0 if is_aborted else SYNC_GRACE_SECONDS)
        try:
            await asyncio.wait(
                [embedding_task, indexing_task], timeout=ABORT_TIMEOUT_SECONDS if is_aborted else FLUSH_TIMEOUT_SECONDS
            )
        finally:
            indexing_task.cancel()


async def _create_index(settings: Settings, run: Run) -> VectorIndex | None:
    database = run.journal.database
    url = settings.chroma_url
    if not database.is_persistent:  # Chroma indexes the persistent journal only.
        return None
    if not url:
        # With a shared journal, a local index would retain records that another machine deletes.
        return LocalIndex(settings.home, database) if database.data_directory else None
    from babyagi.memory.remote_index import ChromaReplica, RemoteIndex

    replica = await _REPLICA_CACHE.get_or_create(run, (url, run.journal), lambda: ChromaReplica(url, database))
    loop = asyncio.get_running_loop()
    return RemoteIndex(replica, lambda error: loop.call_soon_threadsafe(_report_index_error, run, error))


async def _restore_submitted_files(settings: Settings, run: Run) -> Settings:
    """Restore the submitted `files`: a worker reads temporary copies, but the scope depends on the original paths."""
    if settings.files and settings.database_url:
        record = await run.call_journal(run.journal.find_run, run.id)
        if record.owner and "files" in record.spec["settings"]:
            files = [*record.spec["settings"]["files"][0], *filter(is_attachment_directory, settings.files)]
            return settings.model_copy(update={"files": files})
    return settings


def _report_index_error(run: Run, error: Exception) -> None:
    if not run.state.is_closing:
        run.notify_once(f"{error}. Results are still kept in the journal, and recalled from it.")


async def _sync_index(index: VectorIndex | None, run: Run) -> None:
    try:
        if index:
            await run_in_thread(index.run_sync_loop)
    except (StorageError, OSError) as error:
        _report_index_error(run, error)
