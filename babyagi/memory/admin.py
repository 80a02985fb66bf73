"""Lists, searches and deletes the records of a memory table, for the CLI and the service."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched

from babyagi.concurrency import run_in_thread
from babyagi.errors import NotFoundError, SettingsError
from babyagi.journal import Journal
from babyagi.journal.copies import find_runs_containing
from babyagi.journal.memories import MemoryRecord, MemoryRepository
from babyagi.memory.local_index import purge_index
from babyagi.memory.search import EMBEDDING_BATCH_SIZE, build_embedding_text, find_nearest_records
from babyagi.run import Listener, ensure_run
from babyagi.settings import Settings

LARGE_BACKLOG_COUNT = 256


@dataclass(frozen=True)
class ForgetResult:
    ids: list[int]
    runs: list[str]  # The runs whose events and steps still contain the text.


def list_memories(
    settings: Settings, journal: Journal, limit: int = 50, objective: str | None = None
) -> list[MemoryRecord]:
    """List the records of the table `settings.table_name`. Blocks.

    Args:
        settings: Selects the table.
        journal: The open journal.
        limit: The maximum number of records.
        objective: If not None, only this objective's records are listed.

    Returns:
        The records, newest first.
    """
    return MemoryRepository(journal.database, settings.table_name).list_newest(limit, objective)


async def search_memories(
    settings: Settings, journal: Journal, query: str, k: int = 10, listeners: Sequence[Listener] = ()
) -> list[MemoryRecord]:
    """Search the table by semantic similarity, after embedding the records that lack a vector, within the budget.

    Args:
        settings: Selects the table, embedder and budget.
        journal: The open journal.
        query: The search text.
        k: The maximum number of records.
        listeners: Receive progress notices.

    Returns:
        The records, nearest first.

    Raises:
        SettingsError: `query` is blank.
    """
    from babyagi.models.embeddings import DEFAULT_EMBEDDING_MODEL, select_embedder

    if not query.strip():
        raise SettingsError("The memory search query is empty.")
    repository = MemoryRepository(journal.database, settings.table_name)
    if not await run_in_thread(repository.get_last_id):
        return []
    # Keep local results private: default to OpenAI's embedder only if all stored vectors came from it.
    embedder_names = await run_in_thread(repository.list_embedders)
    embedder = select_embedder(settings, is_chat_at_openai=embedder_names == {DEFAULT_EMBEDDING_MODEL})
    async with ensure_run("memory", settings) as run:
        run.state.listeners += listeners
        while records := await run_in_thread(repository.list_without_vector, embedder.name, LARGE_BACKLOG_COUNT):
            if len(records) == LARGE_BACKLOG_COUNT:
                run.notify_once(f"Embedding earlier results with {embedder.name}, once.")
            for batch in batched(records, EMBEDDING_BATCH_SIZE, strict=False):
                vectors = await embedder.embed([build_embedding_text(record) for record in batch])
                await run_in_thread(repository.add_vectors, embedder.name, batch, vectors)
        (vector,) = await embedder.embed([query])
    return (await run_in_thread(find_nearest_records, repository, embedder.name, [vector], k))[0]


def forget(
    settings: Settings,
    journal: Journal,
    ids: Sequence[int] = (),
    *,
    objective: str | None = None,
    everything: bool = False,
) -> ForgetResult:
    """Delete records from the journal and from Chroma. Blocks.

    Args:
        settings: Selects the table and the index.
        journal: The open journal.
        ids: Delete the records with these ids.
        objective: Delete this objective's records.
        everything: Delete all records of the table.

    Returns:
        The deleted ids, and the runs that still contain their text.

    Raises:
        SettingsError: Not exactly one selector is set, or an id or the objective is unknown. Nothing is deleted.
    """
    if [bool(ids), objective is not None, everything].count(True) != 1:
        raise SettingsError("Select results in one way: ids from `babyagi memory list`, --objective, or --all.")
    repository = MemoryRepository(journal.database, settings.table_name)
    run_ids_by_memory = (
        {record.id: record.run for record in repository.get_records(ids).values()}
        if ids
        else repository.get_run_ids(objective)
    )
    if unknown_ids := [str(memory_id) for memory_id in ids if memory_id not in run_ids_by_memory]:
        raise NotFoundError(f"There is no memory {', '.join(unknown_ids)} in this table: see `babyagi memory list`.")
    if objective is not None and not run_ids_by_memory:
        raise SettingsError(f"No memory in this table has the objective {objective!r}: see `babyagi memory list`.")
    source_run_ids = set(run_ids_by_memory.values())
    results = (record.result for record in repository.get_records(list(run_ids_by_memory)).values())
    recalling_run_ids = find_runs_containing(journal, results, source_run_ids)
    repository.delete_records(list(run_ids_by_memory))
    purge_index(settings, journal)
    return ForgetResult(sorted(run_ids_by_memory), sorted([*source_run_ids, *recalling_run_ids]))
