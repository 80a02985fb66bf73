"""Recall from the default memory: scopes, batching and embedder failures."""

import asyncio

import pytest

from babyagi.errors import LimitReachedError, ModelError
from babyagi.memory import list_memories, open_memory
from babyagi.run import ensure_run, get_current_run
from tests.memory.conftest import FRUIT_RESULTS, BagOfWordsEmbedder, recall_results, store_results, wait_until

EDGE_CASE_NAMES = ["AI", "Что такое ИИ?", "wait... what?", "long " * 119 + "first", "long " * 119 + "other"]


async def test_results_are_recalled_immediately_and_in_a_later_run(harness):
    async with harness.open_run_memory() as memory:
        await store_results(memory, FRUIT_RESULTS)
        assert await recall_results(memory, "yellow bananas") == ["bananas are yellow"]
    async with harness.open_run_memory() as memory:
        assert await recall_results(memory, "red apples or cherries", 2) == ["apples are red", "cherries are dark"]
    assert harness.list_documents() == FRUIT_RESULTS
    assert harness.notices == []


@pytest.mark.parametrize("field", ["objective", "table_name"])
async def test_distinct_names_have_isolated_memories(harness, field):
    for text in EDGE_CASE_NAMES:
        await harness.populate_memory([f"about {text}"], **{field: text})
    for text in EDGE_CASE_NAMES:
        async with harness.open_run_memory(**{field: text}) as memory:
            assert await recall_results(memory, "about", 5) == [f"about {text}"]
    assert len(harness.read_collections()) == (5 if field == "table_name" else 1)
    assert harness.notices == []


async def test_recall_skips_embedding_with_at_most_k_memories(harness):
    harness.embedder.is_stalled = True
    with pytest.raises(ZeroDivisionError):
        async with harness.open_run_memory() as memory:
            assert await memory.recall("the query", 5) == []
            await store_results(memory, FRUIT_RESULTS[:2])
            assert sorted(await recall_results(memory, "the query", 5)) == FRUIT_RESULTS[:2]
            assert await memory.recall("the query", 0) == []
            raise ZeroDivisionError
    assert not any("the query" in request for request in harness.embedder.requests)
    assert harness.notices == []


async def test_other_objectives_and_files_are_recalled_only_on_request(harness, tmp_path):
    await harness.populate_memory(["sourdough crumb-7731"], "Sourdough")
    await harness.populate_memory(["notes crumb-7731"], "Brakes", files=[tmp_path / "notes.txt"])
    async with harness.open_run_memory("Brakes") as memory:
        await store_results(memory, FRUIT_RESULTS)
        assert set(await recall_results(memory, "sourdough crumb-7731", 4)) < set(FRUIT_RESULTS)
    async with harness.open_run_memory("Brakes", recall="all") as memory:
        assert await recall_results(memory, "sourdough crumb-7731", 2) == ["sourdough crumb-7731", "notes crumb-7731"]
    assert len(harness.list_documents()) == 7


async def test_a_result_is_enriched_and_stored_once_across_a_resume(harness):
    for result in ("first\0 \ud83d", "second"):
        async with harness.open_run_memory(run="the-run") as memory:
            get_current_run().mark_private()
            await store_results(memory, [result])
    (record,) = list_memories(harness.settings, harness.journal)
    assert (record.run, record.path, record.objective, record.task) == ("the-run", "task-1", "Garden", "Look")
    assert (record.result, record.sources, record.cost, record.private) == (
        "first ?",
        ["https://example.org/a"],
        0.25,
        True,
    )
    ((name, records),) = harness.read_collections().items()
    assert name.startswith("babyagi-words-")
    assert records["metadatas"][0].items() >= {"task": "Look", "objective": "Garden", "private": True}.items()


async def test_concurrent_recalls_share_an_embedding_request(harness):
    await harness.populate_memory(FRUIT_RESULTS)
    harness.embedder.requests.clear()
    async with harness.open_run_memory() as memory:
        results = await asyncio.gather(*(recall_results(memory, fruit) for fruit in FRUIT_RESULTS * 6))
    assert results == [[fruit] for fruit in FRUIT_RESULTS * 6]
    assert len(harness.embedder.requests) == 1


async def test_cancelled_recall_does_not_affect_others(harness):
    await harness.populate_memory(FRUIT_RESULTS)
    async with harness.open_run_memory() as memory:
        cancelled_task, remaining_task = (
            asyncio.create_task(recall_results(memory, query)) for query in ("apples", "bananas")
        )
        await asyncio.sleep(0)
        cancelled_task.cancel()
        assert await remaining_task == ["bananas are yellow"]


@pytest.mark.parametrize(
    "error", [ModelError("It is down."), LimitReachedError("budget", "It is spent."), KeyError("It")]
)
async def test_embedding_failure_falls_back_to_newest_and_backfills_later(harness, error):
    harness.embedder.error = error
    async with harness.open_run_memory() as memory:
        await store_results(memory, FRUIT_RESULTS)
        for _ in range(3):
            assert await recall_results(memory, "apples", 2) == [FRUIT_RESULTS[4], FRUIT_RESULTS[3]]
    assert len(harness.notices) == len(harness.embedder.requests) == 1
    harness.embedder.error = None
    await harness.populate_memory([])
    assert harness.list_documents() == FRUIT_RESULTS


async def test_stalled_embedder_blocks_neither_recall_nor_cancellation(harness, monkeypatch):
    monkeypatch.setattr("babyagi.memory.journal_memory.RECALL_TIMEOUT_SECONDS", 0.05)
    harness.embedder.is_stalled = True
    results = []

    async def recall_and_block():
        async with harness.open_run_memory() as memory:
            await store_results(memory, FRUIT_RESULTS)
            results.extend(await recall_results(memory, "apples"))
            await asyncio.Event().wait()

    task = asyncio.create_task(recall_and_block())
    await wait_until(lambda: results)
    task.cancel()
    await asyncio.wait([task], timeout=4)
    assert task.cancelled()
    assert results == [FRUIT_RESULTS[4]]
    assert len(list_memories(harness.settings, harness.journal)) == 5


async def test_another_embedder_gets_its_own_vectors_and_collection(harness):
    await harness.populate_memory(FRUIT_RESULTS + [f"filler {index}" for index in range(70)])
    harness.embedder = BagOfWordsEmbedder("other", 128)
    async with harness.open_run_memory() as memory:
        assert await recall_results(memory, "red apples") == ["apples are red"]
    assert [len(records["ids"]) for records in harness.read_collections().values()] == [75, 75]


async def test_vectors_with_mismatched_dimensions_are_ignored(harness):
    await harness.populate_memory(FRUIT_RESULTS)
    harness.embedder = BagOfWordsEmbedder(dimensions=128)
    async with harness.open_run_memory() as memory:
        await store_results(memory, ["figs are soft", "grapes are round"])
        assert await recall_results(memory, "soft figs", 3) == ["figs are soft", "grapes are round", FRUIT_RESULTS[4]]
    assert harness.notices == []


async def test_in_memory_run_does_not_modify_the_data_directory(harness):
    await harness.populate_memory(FRUIT_RESULTS)
    async with (
        ensure_run("alone", harness.settings) as run,
        open_memory(harness.settings, run, "Garden", BagOfWordsEmbedder()) as memory,
    ):
        await store_results(memory, ["figs are soft", "grapes are round"])
        assert await recall_results(memory, "figs") == ["figs are soft"]
    assert harness.list_documents() == FRUIT_RESULTS
