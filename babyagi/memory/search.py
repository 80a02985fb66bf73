"""Nearest-neighbor search over the index and the vectors that only the journal contains."""

from collections.abc import Sequence

from babyagi.journal.memories import MemoryRecord, MemoryRepository
from babyagi.memory.chroma import IndexSearchResult, Neighbor, Vector
from babyagi.memory.local_index import VectorIndex
from babyagi.text import truncate_to_tokens

EMBEDDING_BATCH_SIZE = 64
MAX_EMBEDDING_TOKENS = 1_000


def build_embedding_text(record: MemoryRecord) -> str:
    return truncate_to_tokens(f"{record.task}\n{record.result}".strip() or record.path, MAX_EMBEDDING_TOKENS)


def find_nearest_records(
    repository: MemoryRepository, embedder: str, query_vectors: list[Vector], k: int, index: VectorIndex | None = None
) -> list[list[MemoryRecord]]:
    """Return the `k` nearest records for each query vector. Blocks.

    Every hit is read from the journal, so deleted records and records of other scopes are never returned.
    """
    index_result = index.find_nearest(repository, embedder, query_vectors, k) if index else None
    hits, covered_ids = index_result or IndexSearchResult([[] for _ in query_vectors], range(0))
    for page in repository.iter_vector_pages(embedder, excluded_ids=covered_ids):
        hits = [
            sorted(previous_hits + new_hits)[:k]
            for previous_hits, new_hits in zip(hits, _rank_by_cosine_distance(page, query_vectors, k), strict=True)
        ]
    ranked_ids = [[memory_id for _, memory_id in sorted(query_hits)[:k]] for query_hits in hits]
    requested_ids = {memory_id for memory_ids in ranked_ids for memory_id in memory_ids}
    records = repository.get_records(list(requested_ids))
    if covered_ids and len(records) < len(requested_ids):
        return find_nearest_records(repository, embedder, query_vectors, k)
    return [[records[memory_id] for memory_id in memory_ids if memory_id in records] for memory_ids in ranked_ids]


def _rank_by_cosine_distance(
    page: Sequence[tuple[int, bytes]], query_vectors: list[Vector], k: int
) -> list[list[Neighbor]]:
    import numpy

    query_matrix = numpy.array(query_vectors, "float32")
    # Skip vectors of other dimensions: a server can replace the model behind an embedder name.
    page = [row for row in page if len(row[1]) == query_matrix[0].nbytes]
    stored_matrix = numpy.frombuffer(b"".join(vector for _, vector in page), "float32").reshape(
        len(page), query_matrix.shape[1]
    )
    norm_products = numpy.outer(numpy.linalg.norm(query_matrix, axis=1), numpy.linalg.norm(stored_matrix, axis=1))
    # einsum is single-threaded, whereas a matrix product would start a busy-waiting BLAS thread pool.
    distances = 1 - numpy.einsum("qd,sd->qs", query_matrix, stored_matrix) / numpy.maximum(norm_products, 1e-12)
    return [[(float(row[index]), page[index][0]) for index in row.argsort()[:k]] for row in distances]
