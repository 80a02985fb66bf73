"""The `Memory` protocol, and the scope and metadata of a result in a vector store."""

from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from babyagi.journal.memories import MemoryRecord
from babyagi.text import collapse_whitespace, compute_digest, to_json


class Memory(Protocol):
    async def recall(self, query: str, k: int) -> list[MemoryRecord]:
        """Return at most `k` records, nearest to `query` first. If at most `k` exist, they are unordered."""

    async def store(self, path: str, task: str, result: str, sources: list[str], cost: float) -> None:
        """Store a task's result, unless the current run already has one for `path`."""

    def warm_up(self) -> None:
        """Allow slow initialization to start, as it can no longer delay the first model request."""


def compute_scope(objective: str, files: Iterable[Path] = ()) -> str:
    return compute_digest(collapse_whitespace(objective), sorted({str(file) for file in files}))


def build_metadata(record: MemoryRecord, scope: str) -> dict[str, str | float | bool]:
    """Return a record's metadata as scalar values, because many vector stores accept no other types."""
    return {
        "scope": scope,
        "run": record.run,
        "path": record.path,
        "objective": record.objective,
        "task": record.task,
        "sources": to_json(record.sources),
        "cost": float(record.cost),
        "private": record.private,
        "time": record.time,
    }
