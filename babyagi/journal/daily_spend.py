"""The spend of each UTC day. A day's total is one row with no run id, so it survives run deletion."""

import secrets
import time
from typing import NamedTuple

from babyagi.journal.database import Database

# An older reservation may belong to a dead process, so it counts as spent and no caller waits for it to settle.
RESERVATION_TIMEOUT_SECONDS = 180


class DailyReservation(NamedTuple):
    id: str
    day: str
    dollars: float


def get_utc_date() -> str:
    return time.strftime("%Y-%m-%d", time.gmtime())


def get_spent_today(database: Database) -> float:
    """Return the dollars settled on the current UTC day, excluding live reservations."""
    rows = database.query(
        """SELECT dollars - (SELECT COALESCE(SUM(dollars), 0) FROM holds WHERE day = days.day AND time > ?)
           FROM days WHERE day = ?""",
        *(time.time() - RESERVATION_TIMEOUT_SECONDS, get_utc_date()),
    )
    return max(0.0, rows[0][0]) if rows else 0.0


def add_reservation(database: Database, dollars: float, max_dollars: float) -> DailyReservation | None:
    """Reserve `dollars`, or return None if today's spend and reservations would then exceed `max_dollars`."""
    day = get_utc_date()
    with database.transaction():
        database.execute("INSERT INTO days VALUES (?, 0) ON CONFLICT DO NOTHING", day)
        sql = "UPDATE days SET dollars = dollars + ? WHERE day = ? AND dollars + ? <= ?"
        if not database.execute(sql, dollars, day, dollars, max_dollars):
            return None
        reservation = DailyReservation(secrets.token_hex(8), day, dollars)
        database.execute("INSERT INTO holds VALUES (?, ?, ?, ?)", *reservation, time.time())
        return reservation


def settle_reservation(database: Database, reservation: DailyReservation, dollars: float) -> None:
    with database.transaction():
        sql = "UPDATE days SET dollars = dollars + ? WHERE day = ?"
        database.execute(sql, dollars - reservation.dollars, reservation.day)
        database.execute("DELETE FROM holds WHERE id = ?", reservation.id)
