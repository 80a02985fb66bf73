"""A fake embedder, and a harness that opens memories in a temporary data directory."""

import asyncio
import re
import zlib
from contextlib import asynccontextmanager

import pytest

from babyagi.events import Notice
from babyagi.journal import Journal
from babyagi.memory import open_memory
from babyagi.memory.chroma import connect_to_directory
from babyagi.run import get_spend_limits, open_run
from babyagi.settings import Settings


class BagOfWordsEmbedder:
    """Embeds hashed word counts, so texts that share words have similar vectors."""

    def __init__(self, name="words", dimensions=256):
        self.name = name
        self.dimensions = dimensions
        self.requests = []
        self.error = None
        self.is_stalled = False

    def compute_vector(self, text):
        vector = [0.0] * self.dimensions
        for word in re.findall(r"\w+", text.lower()):
            vector[zlib.crc32(word.encode()) % self.dimensions] += 1
        return vector

    async def embed(self, texts):
        self.requests.append(list(texts))
        if self.is_stalled:
            await asyncio.Event().wait()
        if self.error:
            raise self.error
        return [self.compute_vector(text) for text in texts]


class MemoryHarness:
    def __init__(self, path):
        self.path = path
        self.settings = Settings(home=path)
        self.journal = Journal.open(path)
        self.embedder = BagOfWordsEmbedder()
        self.notices = []

    def record_notice(self, event):
        if isinstance(event, Notice):
            self.notices.append(event.text)

    @asynccontextmanager
    async def open_run_memory(self, objective="Garden", run=None, vectorstore=None, **changes):
        settings = self.settings.copy_with(**changes)
        run = self.journal.create_run("objective", objective, {}, run=run)
        async with (
            open_run(self.journal, run, get_spend_limits(settings), listeners=[self.record_notice]) as active_run,
            open_memory(settings, active_run, objective, self.embedder, vectorstore) as memory,
        ):
            yield memory

    async def populate_memory(self, results, objective="Garden", **options):
        async with self.open_run_memory(objective, **options) as memory:
            await store_results(memory, results)

    def read_collections(self):
        """Return each collection's records, read with a plain Chroma client."""
        with connect_to_directory(self.path / "chroma") as client:
            return {collection.name: collection.get() for collection in client.list_collections()}

    def list_documents(self):
        return sorted(text for records in self.read_collections().values() for text in records["documents"])

    def find_files_containing(self, text):
        return [file.name for file in self.path.rglob("*") if file.is_file() and text.encode() in file.read_bytes()]


async def store_results(memory, results):
    for number, result in enumerate(results, 1):
        await memory.store(f"task-{number}", "Look", result, ["https://example.org/a"], 0.25)


async def recall_results(memory, query, k=1):
    return [record.result for record in await memory.recall(query, k)]


async def wait_until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.01)


FRUIT_RESULTS = [
    "apples are red",
    "bananas are yellow",
    "cherries are dark",
    "dates are sweet",
    "elderberries are small",
]


@pytest.fixture
def harness(tmp_path, monkeypatch):
    monkeypatch.setattr("babyagi.memory.local_index.POLL_INTERVAL_SECONDS", 0.01)
    monkeypatch.setattr("babyagi.memory.journal_memory.BATCH_DELAY_SECONDS", 0.02)
    harness = MemoryHarness(tmp_path / "home")
    with harness.journal:
        yield harness
