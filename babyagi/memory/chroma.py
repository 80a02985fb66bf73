"""Chroma clients, collection names, and reads and writes of sharded collections."""

import importlib
import re
import warnings
from array import array
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from babyagi.journal.memories import MemoryRepository, VectorEntry
from babyagi.memory.base import build_metadata
from babyagi.text import compute_digest

if TYPE_CHECKING:
    from chromadb.api import ClientAPI
    from chromadb.api.models.Collection import Collection
    from chromadb.config import Settings

# Chroma loads a whole collection into memory and a filtered query scans all of it, so collections are sharded.
SHARD_VECTOR_COUNT = 5_000
SYNC_THRESHOLD = 100  # At least a new HNSW graph's capacity, so that its first save overwrites the whole file.
MAX_LOADED_FLOAT_COUNT = 40_000_000  # 160 MB of full shards.
Vector = Sequence[float]
Neighbor = tuple[float, int]  # Cosine distance, and the memory's id.


class IndexSearchResult(NamedTuple):
    hits: list[list[Neighbor]]  # One list for each query.
    covered_ids: range  # The ids of the vectors that the search covered.


def import_chroma() -> None:
    # Chroma imports a NumPy submodule first, which fails if another thread is importing NumPy concurrently.
    importlib.import_module("numpy")
    # Chroma calls this deprecated function on import. Under -W error, the warning would disable the index.
    warnings.filterwarnings("ignore", "'asyncio.iscoroutinefunction'", DeprecationWarning, module="chromadb")
    importlib.import_module("chromadb")


def _create_chroma_settings() -> Settings:
    import_chroma()
    import chromadb.config

    # Without `_env_file=None`, Chroma reads settings from the user's .env.
    return chromadb.config.Settings(_env_file=None, anonymized_telemetry=False)  # type: ignore[call-arg]


def connect_to_directory(directory: Path) -> ClientAPI:
    settings = _create_chroma_settings()
    import chromadb

    return chromadb.PersistentClient(directory, settings)


def connect_to_server(url: str) -> ClientAPI:
    settings = _create_chroma_settings()
    parsed_url = urlsplit(url)
    import chromadb

    is_https = parsed_url.scheme == "https"
    return chromadb.HttpClient(url, parsed_url.port or (443 if is_https else 80), is_https, settings=settings)


def build_collection_name(table: str, embedder: str, dimensions: int, shard_index: int) -> str:
    slugs = [re.sub(r"[^A-Za-z0-9]+", "-", part)[:40].strip("-") for part in (table, embedder)]
    shard_suffix = str(shard_index + 1) if shard_index else ""
    return "-".join(filter(None, [*slugs, compute_digest(table, embedder, dimensions)[:12], shard_suffix]))


class ChromaCollections:
    """Blocking access to the collections of a Chroma client. With a local client, it is not thread-safe."""

    def __init__(self, client: ClientAPI, suffix: str = "") -> None:
        self._client = client
        self._suffix = suffix
        self._collection_cache: dict[str, Collection] = {}

    def close(self) -> None:
        self._collection_cache.clear()
        self._client.close()  # type: ignore[attr-defined]

    def add_vectors(self, entries: Sequence[VectorEntry]) -> None:
        import numpy

        groups = defaultdict(list)
        for entry in entries:
            dimensions = len(entry.vector) // array("f").itemsize
            name = build_collection_name(entry.table, entry.embedder, dimensions, entry.vector_id // SHARD_VECTOR_COUNT)
            groups[name + self._suffix].append(entry)
        for name, group in groups.items():
            if name not in self._collection_cache:
                self._collection_cache[name] = self._client.get_or_create_collection(
                    name,
                    configuration={"hnsw": {"space": "cosine", "sync_threshold": SYNC_THRESHOLD, "num_threads": 1}},
                    metadata={"table": group[0].table, "embedder": group[0].embedder},
                    embedding_function=None,
                )
            self._collection_cache[name].upsert(
                ids=[str(entry.record.id) for entry in group],
                embeddings=numpy.nan_to_num([numpy.frombuffer(entry.vector, "float32") for entry in group]),
                documents=[entry.record.result for entry in group],
                metadatas=[build_metadata(entry.record, entry.scope) for entry in group],
            )

    def search_shards(
        self, repository: MemoryRepository, embedder: str, last_vector_id: int, query_vectors: list[Vector], k: int
    ) -> IndexSearchResult:
        """Search the newest shards of an index that contains the vectors up to `last_vector_id`."""
        # Reading one scope's vectors from the journal is faster than loading older shards.
        older_shard_count = (
            0 if repository.scope else MAX_LOADED_FLOAT_COUNT // (SHARD_VECTOR_COUNT * len(query_vectors[0]))
        )
        first_shard_index = max(0, last_vector_id // SHARD_VECTOR_COUNT - older_shard_count)
        hits: list[list[Neighbor]] = [[] for _ in query_vectors]
        for shard_index in range(first_shard_index, last_vector_id // SHARD_VECTOR_COUNT + 1):
            shard_hits = self.search_shard(repository, embedder, shard_index, query_vectors, k)
            hits = [previous_hits + new_hits for previous_hits, new_hits in zip(hits, shard_hits, strict=True)]
        return IndexSearchResult(hits, range(first_shard_index * SHARD_VECTOR_COUNT, last_vector_id + 1))

    def search_shard(
        self, repository: MemoryRepository, embedder: str, shard_index: int, query_vectors: list[Vector], k: int
    ) -> list[list[Neighbor]]:
        from chromadb.errors import NotFoundError

        name = build_collection_name(repository.table, embedder, len(query_vectors[0]), shard_index) + self._suffix
        if name not in self._collection_cache:
            try:
                self._collection_cache[name] = self._client.get_collection(name, embedding_function=None)
            except NotFoundError:
                return [[] for _ in query_vectors]
        where: Any = {"scope": repository.scope} if repository.scope else None
        response = self._collection_cache[name].query(query_vectors, n_results=k, where=where, include=["distances"])
        return [
            list(zip(distances, map(int, ids), strict=True))
            for distances, ids in zip(response["distances"] or [], response["ids"], strict=True)
        ]
