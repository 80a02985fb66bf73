"""Memory with a real Chroma server as its index."""

import asyncio

import pytest

from babyagi.errors import StorageError
from babyagi.journal.memories import MemoryRepository
from babyagi.journal.schema import get_journal_id
from babyagi.memory import forget
from babyagi.memory.chroma import connect_to_server
from babyagi.memory.remote_index import ChromaReplica
from tests.fakes.servers import ChromaServer, yield_server
from tests.memory.conftest import FRUIT_RESULTS, recall_results, store_results, wait_until

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def chroma():
    yield from yield_server(ChromaServer)


@pytest.fixture
def document_reader(harness, chroma, monkeypatch):
    """Configure the Chroma server, and return a function that lists this journal's documents on it."""
    monkeypatch.setattr("babyagi.memory.remote_index.RETRY_DELAY_SECONDS", 0.1)
    monkeypatch.setattr("babyagi.memory.factory.SYNC_GRACE_SECONDS", 20)
    monkeypatch.setattr("babyagi.memory.factory.FLUSH_TIMEOUT_SECONDS", 20)
    harness.settings = harness.settings.copy_with(chroma_url=chroma.url)
    journal_marker = f"-{get_journal_id(harness.journal.database)}-"

    def list_server_documents():
        collections = [
            collection
            for collection in connect_to_server(chroma.url).list_collections()
            if journal_marker in collection.name
        ]
        return sorted(text for collection in collections for text in collection.get()["documents"])

    return list_server_documents


async def test_server_returns_vectors_stored_by_other_runs(harness, chroma, document_reader):
    await asyncio.gather(harness.populate_memory(FRUIT_RESULTS[:2]), harness.populate_memory(FRUIT_RESULTS[2:]))
    assert document_reader() == FRUIT_RESULTS and not (harness.path / "chroma").exists()
    replica = ChromaReplica(chroma.url, harness.journal.database)
    repository = MemoryRepository(harness.journal.database, "babyagi")
    replica.sync_batch()
    result = replica.find_nearest(repository, "words", [harness.embedder.compute_vector("yellow bananas")], 1)
    [[(_, memory_id)]] = result.hits
    assert (
        repository.get_records([memory_id])[memory_id].result == "bananas are yellow"
        and len(FRUIT_RESULTS) in result.covered_ids
    )


async def test_recall_works_during_outage_and_replica_resyncs(harness, chroma, document_reader):
    await harness.populate_memory(FRUIT_RESULTS[:2])
    async with harness.open_run_memory(chroma_url=chroma.url.replace("//", "//proxy:hunter2@")) as memory:
        chroma.stop()
        try:
            await store_results(memory, FRUIT_RESULTS[2:])
            assert await recall_results(memory, "dark cherries") == ["cherries are dark"]
            await wait_until(lambda: harness.notices)
        finally:
            await asyncio.to_thread(chroma.start)
        await wait_until(lambda: document_reader() == FRUIT_RESULTS)
    assert "Results are still kept in the journal" in harness.notices[0] and "hunter2" not in str(harness.notices)


async def test_deletion_reaches_the_server_after_an_outage(harness, chroma, document_reader):
    await harness.populate_memory(FRUIT_RESULTS)
    forget(harness.settings, harness.journal, [1])
    assert FRUIT_RESULTS[0] not in document_reader()
    await harness.populate_memory(["figs are soft"])
    assert document_reader() == [*FRUIT_RESULTS[1:], "figs are soft"]
    chroma.stop()
    try:
        with pytest.raises(StorageError, match="a later run that reaches Chroma clears it"):
            forget(harness.settings, harness.journal, [2])
    finally:
        chroma.start()
    await harness.populate_memory(["grapes are round"])
    assert document_reader() == [*FRUIT_RESULTS[2:], "figs are soft", "grapes are round"]
