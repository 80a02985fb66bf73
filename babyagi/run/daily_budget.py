"""The daily budget, shared by every run and process that uses one journal."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from babyagi.errors import LimitReachedError
from babyagi.journal import Database, daily_spend
from babyagi.journal.daily_spend import DailyReservation

POLL_INTERVAL_SECONDS = 0.1


class DailyBudget:
    def __init__(self, database: Database, limit_dollars: float) -> None:
        self.limit_dollars = limit_dollars
        self._database = database
        self._write_executor = ThreadPoolExecutor(1, "daily-cap")
        self.last_spent_dollars = 0.0  # The day's settled total, as read by the latest reservation.

    def get_spent_dollars(self) -> float:
        return daily_spend.get_spent_today(self._database)

    def create_limit_error(self) -> LimitReachedError:
        return LimitReachedError("daily_budget", f"the daily budget of ${self.limit_dollars:g} was reached")

    async def reserve_dollars(self, amounts: Sequence[float], headroom_dollars: float) -> DailyReservation:
        """Reserve the first of `amounts` that leaves `headroom_dollars`, polling until other reservations settle."""
        while True:
            reservation_future = self._write_executor.submit(
                self._try_reserve, amounts, self.limit_dollars - headroom_dollars
            )
            try:
                if reservation := await asyncio.shield(asyncio.wrap_future(reservation_future)):
                    return reservation
            except asyncio.CancelledError:
                self._write_executor.submit(self._release_reservation, reservation_future)
                raise
            await asyncio.sleep(POLL_INTERVAL_SECONDS)

    def settle_reservation(self, reservation: DailyReservation, dollars: float) -> None:
        """Queue the settlement without waiting. If the write fails, `reservation` counts in full."""
        self._write_executor.submit(daily_spend.settle_reservation, self._database, reservation, dollars)

    async def flush_writes(self) -> None:
        await asyncio.shield(asyncio.wrap_future(self._write_executor.submit(lambda: None)))

    def _try_reserve(self, amounts: Sequence[float], max_dollars: float) -> DailyReservation | None:
        with self._database.transaction():
            spent_dollars = self.last_spent_dollars = self.get_spent_dollars()
            if (amount := next((amount for amount in amounts if spent_dollars + amount <= max_dollars), None)) is None:
                raise self.create_limit_error()
            return daily_spend.add_reservation(self._database, amount, max_dollars)

    def _release_reservation(self, reservation_future: Future[DailyReservation | None]) -> None:
        if not reservation_future.exception() and (reservation := reservation_future.result()):
            daily_spend.settle_reservation(self._database, reservation, 0)
