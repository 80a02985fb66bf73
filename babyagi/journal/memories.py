"""SQL for stored task results and their embedding vectors. All functions block."""

import json
import time
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any, NamedTuple

from babyagi.journal.database import Database, Row
from babyagi.journal.writer import JournalWriter
from babyagi.text import to_json

PAGE_ROW_COUNT = 500
_RECORD_COLUMNS = "m.id, m.run, m.path, m.objective, m.task, m.result, m.sources, m.cost, m.private, m.time"
_VECTOR_JOIN_SQL = "memories m JOIN vectors v ON v.memory = m.id"


@dataclass(frozen=True)
class MemoryRecord:
    """A stored task result. `run` and `path` identify the step that produced it."""

    id: int
    run: str
    path: str
    objective: str
    task: str
    result: str
    sources: list[str]
    cost: float
    private: bool
    time: float


class VectorEntry(NamedTuple):
    vector_id: int  # Increases in insertion order, across all memory tables.
    table: str
    scope: str
    embedder: str
    vector: bytes
    record: MemoryRecord


def _build_record(row: Sequence[Any]) -> MemoryRecord:
    memory_id, run_id, path, objective, task, result, sources, cost, private, timestamp = row
    return MemoryRecord(
        memory_id, run_id, path, objective, task, result, json.loads(sources), cost, bool(private), timestamp
    )


def _strip_nul(text: str) -> str:
    return text.replace("\0", "")


def _iter_id_conditions(ids: Sequence[int]) -> Iterator[tuple[str, Sequence[int]]]:
    valid_ids = [memory_id for memory_id in ids if 0 < memory_id < 2**63]
    for page in batched(valid_ids, PAGE_ROW_COUNT, strict=False):
        yield f"m.id IN ({', '.join('?' * len(page))})", page


class MemoryRepository:
    """Reads and writes the memory records of `table`, limited to `scope` if that is not None."""

    def __init__(self, database: Database, table: str, scope: str | None = None) -> None:
        self.database = database
        self.table = _strip_nul(table)
        self.scope = scope
        self._filter_sql = "m.table_name = ?" if scope is None else "m.table_name = ? AND m.scope = ?"
        self._filter_values = [self.table] if scope is None else [self.table, scope]

    def _select_rows(self, columns: str, sql_suffix: str, *values: Any, source: str = "memories m") -> list[Row]:
        return self.database.query(
            f"SELECT {columns} FROM {source} WHERE {self._filter_sql} {sql_suffix}", *self._filter_values, *values
        )

    def add_record(
        self,
        writer: JournalWriter,
        path: str,
        objective: str,
        task: str,
        result: str,
        sources: list[str],
        cost: float,
        private: bool,
    ) -> None:
        """Insert a record, unless the writer's run already has one for `path`."""
        with writer.owner_transaction():
            self.database.acquire_transaction_lock(f"memories {self.table}")
            self.database.execute(
                """INSERT INTO memories
                   (table_name, scope, run, path, objective, task, result, sources, cost, private, time)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (run, path) DO NOTHING""",
                *(
                    self.table,
                    self.scope,
                    writer.run_id,
                    path,
                    _strip_nul(objective),
                    _strip_nul(task),
                    _strip_nul(result),
                ),
                *(to_json(sources), cost, int(private), time.time()),
            )

    def list_newest(self, limit: int, objective: str | None = None) -> list[MemoryRecord]:
        condition, values = ("", []) if objective is None else ("AND m.objective = ?", [_strip_nul(objective)])
        rows = self._select_rows(_RECORD_COLUMNS, f"{condition} ORDER BY m.id DESC LIMIT ?", *values, min(limit, 2**62))
        return [_build_record(row) for row in rows]

    def get_records(self, ids: Sequence[int]) -> dict[int, MemoryRecord]:
        """Return the records with `ids`, by id. Ids that are unknown in this table and scope are omitted."""
        return {
            row[0]: _build_record(row)
            for id_condition, page in _iter_id_conditions(ids)
            for row in self._select_rows(_RECORD_COLUMNS, f"AND {id_condition}", *page)
        }

    def get_run_ids(self, objective: str | None = None) -> dict[int, str]:
        """Map each record's id to its run id, optionally for one `objective` only."""
        if objective is None:
            return dict(self._select_rows("m.id, m.run", ""))
        return dict(self._select_rows("m.id, m.run", "AND m.objective = ?", _strip_nul(objective)))

    def delete_records(self, ids: Sequence[int]) -> None:
        with self.database.transaction(exclusive=True):
            for id_condition, page in _iter_id_conditions(ids):
                select_ids_sql = f"SELECT m.id FROM memories m WHERE {self._filter_sql} AND {id_condition}"
                self.database.execute(
                    f"DELETE FROM vectors WHERE memory IN ({select_ids_sql})", *self._filter_values, *page
                )
                self.database.execute(
                    f"DELETE FROM memories WHERE id IN ({select_ids_sql})", *self._filter_values, *page
                )
        self.database.purge_deleted_data()

    def list_embedders(self) -> set[str]:
        return {name for (name,) in self._select_rows("DISTINCT v.embedder", "", source=_VECTOR_JOIN_SQL)}

    def get_last_id(self) -> int:
        return next((memory_id for (memory_id,) in self._select_rows("m.id", "ORDER BY m.id DESC LIMIT 1")), 0)

    def list_without_vector(self, embedder: str, limit: int, after_id: int = 0) -> list[MemoryRecord]:
        """Return up to `limit` records with an id above `after_id` and no vector from `embedder`, newest first."""
        no_vector_sql = "NOT EXISTS (SELECT 1 FROM vectors v WHERE v.memory = m.id AND v.embedder = ?)"
        rows = self._select_rows(
            _RECORD_COLUMNS, f"AND m.id > ? AND {no_vector_sql} ORDER BY m.id DESC LIMIT ?", after_id, embedder, limit
        )
        return [_build_record(row) for row in rows]

    def add_vectors(self, embedder: str, records: Sequence[MemoryRecord], vectors: Sequence[Sequence[float]]) -> None:
        """Store one vector for each record, skipping records that were deleted concurrently."""
        with self.database.transaction():
            self.database.acquire_transaction_lock("vectors")
            for record, vector in zip(records, vectors, strict=True):
                self.database.execute(
                    """INSERT INTO vectors (memory, embedder, vector) SELECT id, ?, ? FROM memories WHERE id = ?
                       ON CONFLICT (memory, embedder) DO NOTHING""",
                    *(embedder, array("f", vector).tobytes(), record.id),
                )

    def iter_vector_pages(self, embedder: str, excluded_ids: range) -> Iterator[list[tuple[int, bytes]]]:
        """Yield pages of (memory id, float32 bytes), omitting the vectors whose ids are in `excluded_ids`."""
        sql_suffix = (
            f"AND v.embedder = ? AND NOT (v.id >= ? AND v.id < ?) AND m.id > ? ORDER BY m.id LIMIT {PAGE_ROW_COUNT}"
        )
        after_id = 0
        while rows := self._select_rows(
            "m.id, v.vector",
            sql_suffix,
            embedder,
            excluded_ids.start,
            excluded_ids.stop,
            after_id,
            source=_VECTOR_JOIN_SQL,
        ):
            yield [(memory_id, bytes(vector)) for memory_id, vector in rows]
            after_id = rows[-1][0]


def list_vectors_after(database: Database, vector_id: int, limit: int) -> list[VectorEntry]:
    """Return up to `limit` vectors of all tables with an id above `vector_id`, for synchronizing an index."""
    rows = database.query(
        f"""SELECT v.id, m.table_name, m.scope, v.embedder, v.vector, {_RECORD_COLUMNS} FROM {_VECTOR_JOIN_SQL}
            WHERE v.id > ? ORDER BY v.id LIMIT ?""",
        *(vector_id, limit),
    )
    return [VectorEntry(row[0], row[1], row[2], row[3], bytes(row[4]), _build_record(row[5:])) for row in rows]


def get_vector_fingerprint(database: Database, last_vector_id: int) -> tuple[int, float]:
    """Return the count of vectors up to `last_vector_id`, and that vector's timestamp. Any deletion changes this."""
    count_sql = "SELECT (SELECT COUNT(*) FROM vectors) - (SELECT COUNT(*) FROM vectors WHERE id > ?)"
    time_rows = database.query(f"SELECT m.time FROM {_VECTOR_JOIN_SQL} WHERE v.id = ?", last_vector_id)
    return database.query(count_sql, last_vector_id)[0][0], time_rows[0][0] if time_rows else 0.0
