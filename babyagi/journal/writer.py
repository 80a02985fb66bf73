"""Journal writes that require ownership of the run."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from babyagi.errors import StorageError
from babyagi.events import Json
from babyagi.journal.database import Database, TransactionConflictError
from babyagi.text import to_json


class JournalWriter:
    """Writes one run's rows. Construction increments the run's epoch, which invalidates all earlier writers."""

    def __init__(self, database: Database, run_id: str, release_lock: Callable[[], None]) -> None:
        self.run_id = run_id
        self.release_lock = release_lock
        self._database = database
        with database.transaction():
            # Unless the run was queued, a stop request was addressed to a previous owner.
            is_waiting_sql = "SELECT 1 FROM runs WHERE id = ? AND status = 'new'"
            database.execute(
                f"DELETE FROM inbox WHERE run = ? AND kind = 'stop' AND NOT EXISTS ({is_waiting_sql})", run_id, run_id
            )
            database.execute("UPDATE runs SET epoch = epoch + 1, status = 'running', reason = '' WHERE id = ?", run_id)
            # The previous owner's requests have an unknown cost, so their reservations count as spent.
            database.execute("UPDATE charges SET pending = 0 WHERE run = ? AND pending = 1", run_id)
            self._epoch = database.query("SELECT MAX(epoch) FROM runs WHERE id = ?", run_id)[0][0]

    @contextmanager
    def owner_transaction(self) -> Iterator[None]:
        """Open a transaction. Raise StorageError if another process has claimed the run since."""
        sql = "UPDATE runs SET updated = ? WHERE id = ? AND epoch = ?"
        try:
            with self._database.transaction():
                if not self._database.execute(sql, time.time(), self.run_id, self._epoch):
                    raise StorageError(f"Run {self.run_id} was taken over by another process.")
                yield
        except TransactionConflictError:
            self._epoch = None  # Reject later writes, which would leave a gap. The run ends as if it had crashed.
            raise

    def _execute_as_owner(self, sql: str, *values: Any) -> None:
        with self.owner_transaction():
            self._database.execute(sql, *values)

    def add_event(self, event: Json) -> None:
        self._execute_as_owner(
            "INSERT INTO events SELECT ?, COALESCE(MAX(seq), 0) + 1, ? FROM events WHERE run = ?",
            *(self.run_id, to_json(event), self.run_id),
        )

    def begin_step(self, path: str, request: Any) -> None:
        self._execute_as_owner(
            """INSERT INTO steps (run, path, started, request) VALUES (?, ?, ?, ?)
               ON CONFLICT (run, path) DO UPDATE SET request = excluded.request, error = NULL""",
            *(self.run_id, path, time.time(), to_json(request)),
        )

    def end_step(self, path: str, result: Any) -> None:
        sql = "UPDATE steps SET ended = ?, result = ? WHERE run = ? AND path = ?"
        self._execute_as_owner(sql, time.time(), to_json(result), self.run_id, path)

    def fail_step(self, path: str, error: str) -> None:
        sql = "UPDATE steps SET ended = ?, error = ? WHERE run = ? AND path = ?"
        self._execute_as_owner(sql, time.time(), error.replace("\0", ""), self.run_id, path)

    def record_charge(self, charge_id: str, path: str, spend: Json, *, pending: bool = False) -> None:
        """Record a reservation if `pending`, otherwise the settled amount that replaces it."""
        spend = spend | {"pending": int(pending)}
        updates = ", ".join(f"{column} = excluded.{column}" for column in spend)
        self._execute_as_owner(
            f"""INSERT INTO charges (id, run, path, time, {", ".join(spend)}) VALUES (?, ?, ?, ?{", ?" * len(spend)})
                ON CONFLICT (id) DO UPDATE SET {updates}""",
            *(charge_id, self.run_id, path, time.time(), *spend.values()),
        )

    def put_blob(self, name: str, key: str, data: bytes | None = None) -> None:
        """Reference the blob `key` as `name` in this run. Blobs are shared, so only a new key needs `data`."""
        with self.owner_transaction():
            if data is not None:
                self._database.execute("INSERT INTO blobs VALUES (?, ?) ON CONFLICT DO NOTHING", key, data)
            self._database.execute(
                "INSERT INTO run_blobs VALUES (?, ?, ?) ON CONFLICT (run, name) DO UPDATE SET key = excluded.key",
                *(self.run_id, name, key),
            )

    def add_source_record(self, scope: str, topic: str, record_json: str) -> None:
        self._execute_as_owner(
            """INSERT INTO source_records SELECT ?, ?, COALESCE(MAX(seq), 0) + 1, ?, ? FROM source_records
               WHERE run = ? AND scope = ?""",
            *(self.run_id, scope, topic, record_json, self.run_id, scope),
        )

    def put_output_file(self, name: str, content_hash: str, data: bytes | None, *, is_user_owned: bool) -> None:
        """Record an output file, without its content if `data` is None. Once user-owned, a name stays so."""
        with self.owner_transaction():
            if data is not None:
                self._database.execute("INSERT INTO blobs VALUES (?, ?) ON CONFLICT DO NOTHING", content_hash, data)
            self._database.execute(
                """INSERT INTO output_files VALUES (?, ?, ?, ?, ?) ON CONFLICT (run, name) DO UPDATE
                   SET content_hash = excluded.content_hash, persisted = excluded.persisted,
                       user_owned = output_files.user_owned | excluded.user_owned""",
                *(self.run_id, name, content_hash, int(data is not None), int(is_user_owned)),
            )

    def remove_output_file(self, name: str) -> None:
        sql = "UPDATE output_files SET content_hash = NULL, persisted = 0 WHERE run = ? AND name = ?"
        self._execute_as_owner(sql, self.run_id, name)

    def assign_order_id(self, call_key: str, order_digest: str, new_order_id: str) -> str:
        """Durably assign a client order id to a tool call, and return it.

        That is the id that `call_key` already has, else that of an identical unconfirmed order, else `new_order_id`.
        """
        query = self._database.query
        with self.owner_transaction():
            rows = query(
                "SELECT client_order_id FROM order_calls WHERE run = ? AND call_key = ?", self.run_id, call_key
            ) or query(
                "SELECT client_order_id FROM orders WHERE run = ? AND order_digest = ? AND confirmed = 0 ORDER BY 1",
                *(self.run_id, order_digest),
            )
            order_id: str = rows[0][0] if rows else new_order_id
            self._database.execute(
                "INSERT INTO order_calls VALUES (?, ?, ?) ON CONFLICT DO NOTHING", self.run_id, call_key, order_id
            )
        self._database.flush()
        return order_id

    def record_order(self, order_id: str, order_digest: str, *, is_confirmed: bool) -> None:
        """Durably record an order: unconfirmed before it is sent, and confirmed once the broker has it."""
        self._execute_as_owner(
            """INSERT INTO orders VALUES (?, ?, ?, ?)
               ON CONFLICT (run, client_order_id) DO UPDATE SET confirmed = excluded.confirmed""",
            *(self.run_id, order_id, order_digest, int(is_confirmed)),
        )
        self._database.flush()

    def append_draft(self, text: str) -> None:
        self._execute_as_owner(
            "INSERT INTO draft_chunks (run, text) VALUES (?, ?)", self.run_id, text.replace("\0", "")
        )

    def clear_draft(self) -> None:
        self._execute_as_owner("DELETE FROM draft_chunks WHERE run = ?", self.run_id)

    def set_spec(self, spec: Json) -> None:
        self._execute_as_owner("UPDATE runs SET spec = ? WHERE id = ?", to_json(spec), self.run_id)

    def set_owner(self, owner: str) -> None:
        self._execute_as_owner("UPDATE runs SET owner = ? WHERE id = ?", owner, self.run_id)

    def requeue_run(self) -> None:
        """Queue the run for another owner and invalidate this writer."""
        self._execute_as_owner(
            "UPDATE runs SET status = 'new', reason = '', epoch = epoch + 1 WHERE id = ?", self.run_id
        )

    def set_status(self, status: str, reason: str) -> None:
        self._execute_as_owner(
            "UPDATE runs SET status = ?, reason = ? WHERE id = ?", status, reason.replace("\0", ""), self.run_id
        )
