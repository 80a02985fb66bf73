"""Cross-machine locks in PostgreSQL. A lease expires when its holder dies or is suspended and stops renewing it."""

import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from babyagi.concurrency import start_thread
from babyagi.errors import StorageError
from babyagi.journal.database import Database, Row

LEASE_DURATION_SECONDS = 10.0
RENEWALS_PER_LEASE = 5
RETRY_DELAY_SECONDS = 0.1
_EXPIRY_SQL = "clock_timestamp() + make_interval(secs => ?)"  # Uses the server's clock, as client clocks differ.


def list_orphaned_runs(database: Database) -> list[Row]:
    """Return the id and kind of each run of a service or worker whose lease expired while it was running."""
    return database.query(
        """SELECT id, kind FROM runs JOIN leases ON leases.name = runs.id
           WHERE status = 'running' AND owner != '' AND until < clock_timestamp()"""
    )


class LeaseManager:
    """Acquires and renews leases. Each statement is idempotent, so none needs a transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._holder_ids: set[str] = set()
        self._closed_event = threading.Event()
        start_thread(self._renew_leases)

    def acquire_lease(self, name: str, timeout: float) -> Callable[[], None] | None:
        holder_id = secrets.token_hex(12)
        deadline = time.monotonic() + timeout
        sql = f"""INSERT INTO leases VALUES (?, ?, {_EXPIRY_SQL}) ON CONFLICT (name)
                   DO UPDATE SET holder = excluded.holder, until = excluded.until
                   WHERE leases.until < clock_timestamp() OR leases.holder = excluded.holder RETURNING 1"""
        while not self._database.query(sql, name, holder_id, LEASE_DURATION_SECONDS):
            if time.monotonic() >= deadline:
                return None
            time.sleep(RETRY_DELAY_SECONDS)
        self._holder_ids.add(holder_id)

        def release_lease() -> None:
            self._holder_ids.discard(holder_id)
            self._database.query("DELETE FROM leases WHERE name = ? AND holder = ?", name, holder_id)

        return release_lease

    def is_leased(self, name: str) -> bool:
        return bool(self._database.query("SELECT 1 FROM leases WHERE name = ? AND until > clock_timestamp()", name))

    def _renew_leases(self) -> None:
        while not self._closed_event.wait(LEASE_DURATION_SECONDS / RENEWALS_PER_LEASE):
            if holder_ids := list(self._holder_ids):
                sql = f"UPDATE leases SET until = {_EXPIRY_SQL} WHERE holder = ANY(?)"
                with suppress(StorageError):
                    self._database.query(sql, LEASE_DURATION_SECONDS, holder_ids)

    def close(self) -> None:
        self._closed_event.set()
