"""The local Chroma index: synchronization, corruption, locking and purging."""

import asyncio
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest
from filelock import FileLock

from babyagi.errors import StorageError
from babyagi.journal import Journal
from babyagi.memory import forget, list_memories, purge_index
from babyagi.memory.chroma import SYNC_THRESHOLD, ChromaCollections, connect_to_directory
from tests.memory.conftest import FRUIT_RESULTS, recall_results, store_results, wait_until

SECRET = "the combination is quux-4417"


@pytest.fixture
def chroma_calls(monkeypatch):
    """Record the results that are added to Chroma and the hits that it returns."""
    recorded_calls = {"added": [], "hits": []}
    original_add = ChromaCollections.add_vectors
    original_search = ChromaCollections.search_shard

    def record_add(self, entries):
        original_add(self, entries)
        recorded_calls["added"] += [entry.record.result for entry in entries]

    def record_search(self, *arguments):
        hits = original_search(self, *arguments)
        recorded_calls["hits"] += hits[0]
        return hits

    monkeypatch.setattr("babyagi.memory.local_index.SCOPE_SEARCH_TIMEOUT_SECONDS", 5)
    monkeypatch.setattr(ChromaCollections, "add_vectors", record_add)
    monkeypatch.setattr(ChromaCollections, "search_shard", record_search)
    return recorded_calls


async def recall_from_chroma(memory, chroma_calls, query, k=1):
    memory.warm_up()
    async with asyncio.timeout(20):
        while True:
            chroma_calls["hits"].clear()
            results = await recall_results(memory, query, k)
            if chroma_calls["hits"]:
                return results


@contextmanager
def start_owner_process(harness, request):
    command = [sys.executable, "-m", "tests.memory.index_owner", harness.path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, cwd=request.config.rootpath) as process:
        yield process


def is_in_chroma_file(harness, text):
    try:
        return text.encode() in (harness.path / "chroma" / "chroma.sqlite3").read_bytes()
    except FileNotFoundError:
        return False


async def test_a_later_run_recalls_from_chroma_without_rebuilding_it(harness, chroma_calls):
    await harness.populate_memory(FRUIT_RESULTS)
    await harness.populate_memory(["bananas bananas"], "Shopping")
    async with harness.open_run_memory() as memory:
        assert await recall_from_chroma(memory, chroma_calls, "bananas") == ["bananas are yellow"]
    await harness.populate_memory([])
    assert sorted(chroma_calls["added"]) == sorted([*FRUIT_RESULTS, "bananas bananas"])


@pytest.mark.parametrize("recall", ["objective", "all"])
async def test_recall_spans_multiple_shards(harness, chroma_calls, monkeypatch, recall):
    monkeypatch.setattr("babyagi.memory.chroma.SHARD_VECTOR_COUNT", 2)
    monkeypatch.setattr("babyagi.memory.chroma_directory.SHARD_VECTOR_COUNT", 2)
    monkeypatch.setattr("babyagi.memory.chroma.MAX_LOADED_FLOAT_COUNT", 2 * harness.embedder.dimensions)
    await harness.populate_memory(FRUIT_RESULTS)
    async with harness.open_run_memory(recall=recall) as memory:
        for fruit in FRUIT_RESULTS:
            assert await recall_from_chroma(memory, chroma_calls, fruit) == [fruit]
    assert len(harness.read_collections()) == 3


def create_corruptor(pattern):
    def corrupt_files(directory):
        files = list(directory.rglob(pattern))
        assert files
        for file in files:
            file.write_bytes(b"\xff" * file.stat().st_size)

    return corrupt_files


@pytest.mark.parametrize(
    "damage",
    [
        shutil.rmtree,
        create_corruptor("*.sqlite3"),
        create_corruptor("*.bin"),
        lambda directory: (directory.parent / "chroma.seal").write_text("[1, 2"),
    ],
    ids=["deleted", "database", "graph", "seal"],
)
async def test_corrupt_directory_is_rebuilt_without_embedding_requests(harness, chroma_calls, damage):
    await harness.populate_memory(FRUIT_RESULTS)
    damage(harness.path / "chroma")
    harness.embedder.requests.clear()
    async with harness.open_run_memory() as memory:
        assert await recall_from_chroma(memory, chroma_calls, "apples") == ["apples are red"]
    assert {text for request in harness.embedder.requests for text in request} == {"apples"}
    assert harness.list_documents() == FRUIT_RESULTS
    assert harness.notices == []


async def test_directory_is_rebuilt_after_journal_replacement(harness):
    await harness.populate_memory([SECRET])
    harness.journal.close()
    (harness.path / "journal.sqlite3").unlink()
    with Journal.open(harness.path) as harness.journal:
        await harness.populate_memory(FRUIT_RESULTS)
    assert harness.list_documents() == FRUIT_RESULTS


async def test_foreign_chroma_directory_is_not_modified(harness):
    (harness.path / "chroma").mkdir()
    (foreign_file := harness.path / "chroma" / "chroma.sqlite3").write_text("precious")
    async with harness.open_run_memory() as memory:
        await store_results(memory, FRUIT_RESULTS)
        assert await recall_results(memory, "apples") == ["apples are red"]
    forget(harness.settings, harness.journal, everything=True)
    assert foreign_file.read_text() == "precious"
    (notice,) = harness.notices
    assert "another program made it" in notice


@pytest.mark.parametrize("method", [ChromaCollections.add_vectors.__name__, ChromaCollections.search_shard.__name__])
async def test_recall_falls_back_to_journal_on_chroma_failure(harness, monkeypatch, method):
    class FakePanicError(BaseException):
        pass

    def raise_panic(*arguments):
        raise FakePanicError("no room")

    monkeypatch.setattr(ChromaCollections, method, raise_panic)
    async with harness.open_run_memory() as memory, asyncio.timeout(20):
        await store_results(memory, FRUIT_RESULTS)
        while not harness.notices:
            assert await recall_results(memory, "apples") == ["apples are red"]
    (notice,) = harness.notices
    assert "no room" in notice


async def test_recall_falls_back_to_journal_on_chroma_timeout(harness, monkeypatch):
    search_started = threading.Event()
    search_released = threading.Event()

    def block_search(*arguments):
        search_started.set()
        search_released.wait(30)
        return [[]]

    monkeypatch.setattr(ChromaCollections, "search_shard", block_search)
    async with harness.open_run_memory() as memory, asyncio.timeout(20):
        await store_results(memory, FRUIT_RESULTS)
        while not search_started.is_set():
            assert await recall_results(memory, "apples") == ["apples are red"]
        assert await recall_results(memory, "bananas") == ["bananas are yellow"]
        search_released.set()


async def test_concurrent_runs_lose_no_results(harness):
    async def store_and_recall(index):
        results = [f"{fruit} in {index}" for fruit in FRUIT_RESULTS]
        async with harness.open_run_memory(f"Garden {index}") as memory:
            await store_results(memory, results)
            assert await recall_results(memory, "yellow bananas") == [results[1]]
        return results

    results_by_run = await asyncio.gather(*map(store_and_recall, range(20)))
    await harness.populate_memory([])
    assert harness.list_documents() == sorted(result for results in results_by_run for result in results)
    assert harness.notices == []


async def test_a_deleted_result_is_never_recalled_and_the_next_run_clears_it(harness, chroma_calls):
    await harness.populate_memory([SECRET], run="secret")
    await harness.populate_memory(FRUIT_RESULTS)
    async with harness.open_run_memory() as memory:
        assert await recall_from_chroma(memory, chroma_calls, "combination apples quux") == [SECRET]
        harness.journal.delete_runs("secret")
        assert await recall_results(memory, "combination apples quux") == ["apples are red"]
    await harness.populate_memory([])
    assert harness.find_files_containing("quux-4417") == []


async def test_purge_removes_deleted_text_from_all_files(harness):
    await harness.populate_memory([SECRET], run="secret")
    await harness.populate_memory(FRUIT_RESULTS)
    harness.journal.delete_runs("secret")
    assert harness.find_files_containing("quux-4417") == ["chroma.sqlite3"]
    purge_index(harness.settings, harness.journal)
    assert harness.find_files_containing("quux-4417") == []
    assert harness.list_documents() == FRUIT_RESULTS


async def test_unsaved_graph_files_are_zeroed_and_remain_usable(harness):
    await harness.populate_memory(FRUIT_RESULTS)
    (graph_path,) = harness.path.rglob("data_level0.bin")
    assert not any(graph_path.read_bytes())
    graph_bytes = graph_path.stat().st_size
    await harness.populate_memory([f"filler {index}" for index in range(SYNC_THRESHOLD - len(FRUIT_RESULTS))])
    assert any(graph_path.read_bytes())
    assert graph_bytes < (SYNC_THRESHOLD + 1) * (harness.embedder.dimensions * 4 + 140)
    with connect_to_directory(harness.path / "chroma") as client:
        results = client.list_collections()[0].query([harness.embedder.compute_vector("yellow bananas")], n_results=1)
    assert results["documents"] == [["bananas are yellow"]]


async def test_memory_works_while_another_process_locks_the_directory(harness, request):
    await harness.populate_memory([SECRET])
    shutil.rmtree(harness.path / "chroma")
    with start_owner_process(harness, request):
        await wait_until(lambda: is_in_chroma_file(harness, "quux-4417"))
        async with harness.open_run_memory() as memory:
            await store_results(memory, FRUIT_RESULTS)
            assert await recall_results(memory, "apples") == ["apples are red"]
        forget(harness.settings, harness.journal, [1])
        assert harness.find_files_containing("quux-4417") == []
    assert harness.list_documents() == FRUIT_RESULTS


async def test_forget_raises_when_the_lock_owner_is_unresponsive(harness, monkeypatch):
    monkeypatch.setattr("babyagi.memory.local_index.PURGE_TIMEOUT_SECONDS", 0.05)
    await harness.populate_memory([SECRET])
    with FileLock(harness.path / "chroma.lock"), pytest.raises(StorageError, match="still does"):
        forget(harness.settings, harness.journal, [1])
    assert list_memories(harness.settings, harness.journal) == []
    await harness.populate_memory([])
    assert harness.find_files_containing("quux-4417") == []
