"""Journal operations that need no run ownership: create, query, message and delete runs."""

import json
import secrets
import time
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from babyagi.errors import ConflictError, NotFoundError
from babyagi.events import Json
from babyagi.journal.database import Database, Row, SQLiteDatabase
from babyagi.journal.schema import apply_migrations
from babyagi.journal.writer import JournalWriter
from babyagi.text import to_json

SPEND_COLUMNS = ("dollars", "tokens", "unpriced_tokens", "searches", "local_seconds")
MAX_CRASH_COUNT = 5
RUN_TABLES = (
    *("events", "steps", "charges", "inbox", "memories", "run_blobs"),
    *("source_records", "output_files", "orders", "order_calls", "uploads", "draft_chunks"),
)
_SELECT_RUNS_SQL = """SELECT id, kind, title, spec, status, reason, owner, created, updated,
          (SELECT CASE WHEN SUM(unpriced_tokens) > 0 THEN NULL ELSE COALESCE(SUM(dollars * (1 - pending)), 0) END
           FROM charges WHERE run = runs.id),
          (SELECT COALESCE(SUM(dollars), 0) FROM charges WHERE run = runs.id AND pending = 1) FROM runs"""


class RunStillActiveError(ConflictError):
    """Another process holds the run's lock."""


@dataclass(frozen=True)
class RunRecord:
    id: str
    kind: str
    title: str
    spec: Json  # The data needed to resume the run.
    status: str  # new (queued), running, finished, partial, failed, interrupted or crashed (owner died).
    reason: str
    owner: str
    created: float
    updated: float
    cost: float | None  # Settled dollars. None if a model had no known price.
    reserved: float  # Dollars held for requests in flight.


@dataclass(frozen=True)
class InboxMessage:
    id: int
    kind: str
    data: Json


class Journal:
    """Stores runs with their events, steps, charges, messages and blobs.

    Every method blocks, so code in a run calls it on the run's I/O thread.

    Args:
        database: The database, to which pending migrations are applied.

    Raises:
        StorageError: The database is unusable, or its format is from a newer release.
    """

    def __init__(self, database: Database) -> None:
        self.database = database
        apply_migrations(database)

    @classmethod
    def open(cls, data_directory: Path | None) -> Self:
        return cls(SQLiteDatabase(data_directory))

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def create_run(self, kind: str, title: str, spec: Json, *, run: str | None = None, owner: str = "") -> str:
        """Create a run and return its id. If a run with the id `run` exists, it is left unchanged."""
        run = run or time.strftime("%Y%m%d-") + secrets.token_hex(4)
        now = time.time()
        self.database.execute(
            "INSERT INTO runs VALUES (?, ?, ?, ?, 'new', '', 0, ?, ?, ?) ON CONFLICT DO NOTHING",
            *(run, kind, title.replace("\0", ""), to_json(spec), owner, now, now),
        )
        return run

    def claim_run(self, run_id: str) -> JournalWriter:
        """Lock a run and return its only valid writer. Raise RunStillActiveError if another process holds the lock."""
        # The timeout is needed because `list_runs` briefly acquires each run's lock.
        if (release_lock := self.database.acquire_lock(run_id, timeout=0.3)) is None:
            raise RunStillActiveError(f"Run {run_id} is still running: stop it first, or steer it with `babyagi tell`.")
        try:
            return JournalWriter(self.database, run_id, release_lock)
        except BaseException:
            release_lock()
            raise

    def recover_run(self, run_id: str) -> bool:
        """Requeue a crashed run. Its next owner receives any stop request that the previous owner missed.

        A run that crashes MAX_CRASH_COUNT times at one step fails instead, as it may be the cause of the crashes. If
        several processes recover from the same crash, only the first gets True.
        """
        is_recovered = False
        if release_lock := self.database.acquire_lock(run_id):
            try:
                with self.database.transaction():
                    sql = "UPDATE runs SET status = 'new', epoch = epoch + 1 WHERE id = ? AND status = 'running'"
                    is_recovered = bool(self.database.execute(sql, run_id))
                    if is_recovered and self._record_crash(run_id) % MAX_CRASH_COUNT == 0:
                        self.reject_run(run_id, f"its process died {MAX_CRASH_COUNT} times without finishing a step")
            finally:
                release_lock()
        return is_recovered

    def _record_crash(self, run_id: str) -> int:
        """Record a crash and return the number of crashes since the run last completed a step."""
        self.post_message(run_id, "crash", progress := {"steps": sum(self.get_step_states(run_id).values())})
        return sum(message.kind == "crash" and message.data == progress for message in self.list_messages(run_id))

    def reject_run(self, run_id: str, reason: str) -> None:
        """Mark a run as failed with `reason`, if it is still queued."""
        sql = "UPDATE runs SET status = 'failed', reason = ? WHERE id = ? AND status = 'new'"
        self.database.execute(sql, reason.replace("\0", ""), run_id)

    def interrupt_crashed_run(self, run_id: str) -> None:
        """Mark a crashed run as interrupted, so that no service or worker recovers it."""
        if release_lock := self.database.acquire_lock(run_id, timeout=0.3):
            try:
                sql = "UPDATE runs SET status = 'interrupted', epoch = epoch + 1 WHERE id = ? AND status = 'running'"
                self.database.execute(sql, run_id)
            finally:
                release_lock()

    def rename_run(self, run_id: str, title: str) -> None:
        self.database.execute("UPDATE runs SET title = ? WHERE id = ?", title, run_id)

    def list_unfinished_run_ids(self, owner: str) -> list[str]:
        """Return the ids of the queued, running and crashed runs of `owner`, oldest first."""
        sql = "SELECT id FROM runs WHERE owner = ? AND status IN ('new', 'running') ORDER BY created"
        return [run_id for (run_id,) in self.database.query(sql, owner)]

    def get_run_versions(self, run_ids: Collection[str]) -> dict[str, tuple[str, float]]:
        """Map each of `run_ids` that exists to its stored status and the time of its last write."""
        sql = f"SELECT id, status, updated FROM runs WHERE id IN ({_format_placeholders(run_ids)})"
        return {run_id: (status, updated) for run_id, status, updated in self.database.query(sql, *run_ids)}

    def filter_runs_with_event(self, run_ids: Collection[str], event_type: str) -> list[str]:
        """Return those of `run_ids` that have an event of `event_type`, which is the first field of an event's JSON."""
        sql = f"SELECT DISTINCT run FROM events WHERE run IN ({_format_placeholders(run_ids)})"
        rows = self.database.query(f"{sql} AND substr(data, 1, 40) LIKE ?", *run_ids, f'%"{event_type}"%')
        return [run_id for (run_id,) in rows]

    def list_runs(
        self, *, kind: str | None = None, title: str | None = None, limit: int = 1_000_000
    ) -> list[RunRecord]:
        """Return the runs that match `kind` and `title`, newest first."""
        filters = {column: value for column, value in (("kind", kind), ("title", title)) if value is not None}
        condition = " AND ".join(f"{column} = ?" for column in filters) or "TRUE"
        rows = self.database.query(
            f"{_SELECT_RUNS_SQL} WHERE {condition} ORDER BY created DESC LIMIT ?", *filters.values(), limit
        )
        return [self._build_run_record(row) for row in rows]

    def find_run(self, id_fragment: str | None = None) -> RunRecord:
        """Return the run whose id equals, starts with or ends with `id_fragment`, or the latest run if that is None.

        Raises:
            NotFoundError: No run matches, or more than one does.
        """
        if id_fragment is None:
            if latest_runs := self.list_runs(limit=1):
                return latest_runs[0]
            raise NotFoundError("There are no runs here yet: start one with --objective.")
        id_fragment = id_fragment.replace("\0", "")
        rows = self.database.query(f"{_SELECT_RUNS_SQL} WHERE id = ?", id_fragment) or self.database.query(
            f"{_SELECT_RUNS_SQL} WHERE substr(id, 1, ?) = ? OR substr(id, length(id) - ? + 1) = ? LIMIT 2",
            *(len(id_fragment), id_fragment) * 2,
        )
        if len(rows) != 1:
            raise NotFoundError(f"{'More than one' if rows else 'No'} run matches {id_fragment!r}: see `babyagi runs`.")
        return self._build_run_record(rows[0])

    def _build_run_record(self, row: Row) -> RunRecord:
        run_id, kind, title, spec, status, *other_columns = row
        if status == "running" and not self.database.is_locked(run_id):
            # Read the row again: the run may have ended since, with a new reason and cost.
            run_id, kind, title, spec, status, *other_columns = (
                self.database.query(f"{_SELECT_RUNS_SQL} WHERE id = ?", run_id) or [row]
            )[0]
            status = "crashed" if status == "running" and not self.database.is_locked(run_id) else status
        record = RunRecord(run_id, kind, title, json.loads(spec), status, *other_columns)
        if status == "running" or not record.reserved:
            return record
        # The owner died with requests in flight. Their cost is unknown, so their reservations count as spent.
        return replace(record, cost=None if record.cost is None else record.cost + record.reserved, reserved=0.0)

    def list_events(self, run_id: str, after_seq: int = 0) -> list[Json]:
        rows = self.database.query(
            "SELECT seq, data FROM events WHERE run = ? AND seq > ? ORDER BY seq", run_id, after_seq
        )
        return [{**json.loads(data), "seq": seq} for seq, data in rows]

    def list_steps(self, run_id: str, prefix: str = "") -> list[Json]:
        rows = self.database.query(
            """SELECT path, started, ended, request, result, error FROM steps
               WHERE run = ? AND substr(path, 1, ?) = ? ORDER BY started""",
            *(run_id, len(prefix), prefix),
        )
        return [
            {"path": path, "started": start_time, "ended": end_time, "request": json.loads(request)}
            | {"result": json.loads(result or "null"), "error": error}
            for path, start_time, end_time, request, result, error in rows
        ]

    def get_step_states(self, run_id: str) -> dict[str, bool]:
        """Map the path of each started step to whether it has a result."""
        rows = self.database.query("SELECT path, result IS NOT NULL FROM steps WHERE run = ?", run_id)
        return {path: bool(has_result) for path, has_result in rows}

    def get_step_result(self, run_id: str, path: str) -> Any:
        return json.loads(
            self.database.query("SELECT result FROM steps WHERE run = ? AND path = ?", run_id, path)[0][0]
        )

    def get_spend(self, run_id: str) -> Json:
        """Return the settled totals. Pending reservations count in full once the run has no owner to settle them."""
        sums = ", ".join(f"COALESCE(SUM({column}), 0)" for column in SPEND_COLUMNS)
        condition = " AND pending = 0" if self.database.is_locked(run_id) else ""
        rows = self.database.query(f"SELECT {sums} FROM charges WHERE run = ?{condition}", run_id)
        return dict(zip(SPEND_COLUMNS, rows[0], strict=True))

    def post_message(self, run_id: str, kind: str, data: Json) -> None:
        with self.database.transaction():
            self.database.acquire_transaction_lock(f"inbox {run_id}")
            self.database.execute("INSERT INTO inbox (run, kind, data) VALUES (?, ?, ?)", run_id, kind, to_json(data))

    def list_messages(self, run_id: str, after_id: int = 0) -> list[InboxMessage]:
        rows = self.database.query(
            "SELECT id, kind, data FROM inbox WHERE run = ? AND id > ? ORDER BY id", run_id, after_id
        )
        return [InboxMessage(message_id, kind, json.loads(data)) for message_id, kind, data in rows]

    def get_blob(self, key: str) -> bytes | None:
        rows = self.database.query("SELECT data FROM blobs WHERE key = ?", key)
        return bytes(rows[0][0]) if rows else None

    def list_blob_keys(self) -> set[str]:
        return {key for (key,) in self.database.query("SELECT key FROM blobs")}

    def get_blob_keys_by_name(self, run_id: str) -> dict[str, str]:
        return dict(self.database.query("SELECT name, key FROM run_blobs WHERE run = ?", run_id))

    def list_source_records(self, run_id: str, scope: str) -> list[tuple[str, Json]]:
        """Return the (topic, record) pairs of one scope's sources, oldest first."""
        sql = "SELECT topic, data FROM source_records WHERE run = ? AND scope = ? ORDER BY seq"
        return [(topic, json.loads(data)) for topic, data in self.database.query(sql, run_id, scope)]

    def list_latest_source_records(self, run_id: str) -> list[tuple[str, Json]]:
        """Return the (topic, record) pairs of every scope's sources, newest first within a scope."""
        sql = "SELECT topic, data FROM source_records WHERE run = ? ORDER BY scope DESC, seq DESC"
        return [(topic, json.loads(data)) for topic, data in self.database.query(sql, run_id)]

    def get_draft(self, run_id: str) -> str:
        """Return the part of the report that has been written so far, or "" if none is being written."""
        rows = self.database.query("SELECT text FROM draft_chunks WHERE run = ? ORDER BY id", run_id)
        return "".join(text for (text,) in rows)

    def list_output_files(self, run_id: str) -> list[tuple[str, str, bool, bool]]:
        """Return the (name, content hash, is persisted, is user-owned) of each output file that was not removed."""
        rows = self.database.query(
            """SELECT name, content_hash, persisted, user_owned FROM output_files
               WHERE run = ? AND content_hash IS NOT NULL""",
            run_id,
        )
        return sorted(
            (name, content_hash, bool(persisted), bool(owned)) for name, content_hash, persisted, owned in rows
        )

    def delete_runs(self, *run_ids: str) -> None:
        """Delete runs, each in one transaction, with their memories and the blobs that no other run references."""
        try:
            for run_id in run_ids:
                self._delete_rows(run_id)
        finally:
            # Both operations scan the whole journal, so they run once and not for each run.
            self.delete_unreferenced_blobs()
            self.database.purge_deleted_data()

    def delete_unreferenced_blobs(self) -> None:
        with self.database.transaction(exclusive=True):  # No run may add a reference to a blob during its deletion.
            self.database.execute(
                """DELETE FROM blobs WHERE NOT EXISTS (SELECT 1 FROM run_blobs WHERE run_blobs.key = blobs.key)
                   AND NOT EXISTS (SELECT 1 FROM output_files WHERE content_hash = blobs.key AND persisted = 1)
                   AND NOT EXISTS (SELECT 1 FROM uploads WHERE content_hash = blobs.key)"""
            )

    def _delete_rows(self, run_id: str) -> None:
        writer = self.claim_run(run_id)
        execute = self.database.execute
        try:
            with self.database.transaction(exclusive=True):
                execute("DELETE FROM vectors WHERE memory IN (SELECT id FROM memories WHERE run = ?)", run_id)
                for table in RUN_TABLES:
                    execute(f"DELETE FROM {table} WHERE run = ?", run_id)
                execute("DELETE FROM runs WHERE id = ?", run_id)
        finally:
            writer.release_lock()


def _format_placeholders(values: Collection[str]) -> str:
    return ", ".join("?" * len(values)) or "NULL"
