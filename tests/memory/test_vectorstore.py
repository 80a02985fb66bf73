"""Memory in a user-provided LangChain vector store."""

import pytest
from langchain_core.embeddings import Embeddings
from langchain_core.vectorstores import InMemoryVectorStore

from babyagi.memory import VectorStoreMemory
from tests.memory.conftest import FRUIT_RESULTS, BagOfWordsEmbedder, recall_results, store_results


class WordEmbeddings(Embeddings):
    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text):
        return BagOfWordsEmbedder().compute_vector(text)


class FailingVectorStore(InMemoryVectorStore):
    async def asimilarity_search(self, *arguments, **options):
        raise ConnectionError("no route")

    aadd_documents = asimilarity_search


@pytest.fixture
def vectorstore():
    return InMemoryVectorStore(WordEmbeddings())


async def test_recall_filters_by_objective_despite_nearer_results(vectorstore):
    await store_results(VectorStoreMemory(vectorstore, "Shopping"), ["bananas"] * 100)
    assert await recall_results(VectorStoreMemory(vectorstore, "Garden"), "bananas", 5) == []
    await store_results(VectorStoreMemory(vectorstore, "Garden"), FRUIT_RESULTS)
    (record,) = await VectorStoreMemory(vectorstore, "Garden").recall("bananas", 1)
    assert (record.result, record.objective, record.task) == ("bananas are yellow", "Garden", "Look")
    assert (record.sources, record.cost, record.private) == (["https://example.org/a"], 0.25, False)


async def test_a_resumed_run_stores_nothing_twice_and_uses_only_that_store(harness, vectorstore):
    await harness.populate_memory(FRUIT_RESULTS, run="the-run", vectorstore=vectorstore)
    async with harness.open_run_memory(run="the-run", vectorstore=vectorstore) as memory:
        await store_results(memory, ["changed"])
        assert sorted(await recall_results(memory, "are", 9)) == FRUIT_RESULTS
    assert len(vectorstore.store) == 5
    assert harness.embedder.requests == []
    assert not (harness.path / "chroma").exists()


async def test_user_documents_are_recalled_as_private_with_recall_all(harness, vectorstore):
    vectorstore.add_texts(["my diary"])
    async with harness.open_run_memory(vectorstore=vectorstore) as memory:
        assert await memory.recall("diary", 1) == []
    async with harness.open_run_memory(vectorstore=vectorstore, recall="all") as memory:
        assert [(record.result, record.private) for record in await memory.recall("diary", 1)] == [("my diary", True)]


async def test_store_failure_warns_once_in_a_run_and_raises_outside(harness):
    async with harness.open_run_memory(vectorstore=FailingVectorStore(WordEmbeddings())) as memory:
        await store_results(memory, FRUIT_RESULTS)
        assert await recall_results(memory, "apples") == [FRUIT_RESULTS[4]]
    (notice,) = harness.notices
    assert "no route" in notice
    with pytest.raises(ConnectionError):
        await VectorStoreMemory(FailingVectorStore(WordEmbeddings()), "Garden").recall("apples", 1)
