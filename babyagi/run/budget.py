"""Budget accounting. Each call reserves its maximum cost first, so concurrent calls cannot exceed a limit."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from babyagi.errors import LimitReachedError
from babyagi.journal.daily_spend import DailyReservation
from babyagi.run.daily_budget import DailyBudget
from babyagi.settings import Settings

DEFAULT_BUDGET_DOLLARS = 1.0


class Spend(NamedTuple):
    dollars: float = 0
    tokens: int = 0
    unpriced_tokens: int = 0
    searches: int = 0
    local_seconds: float = 0

    def add_amounts(self, *other_amounts: Spend) -> Spend:
        return Spend._make(sum(amounts) for amounts in zip(self, *other_amounts, strict=True))

    def scale_amounts(self, factor: float) -> Spend:
        return Spend._make(amount * factor for amount in self)

    def __str__(self) -> str:
        cost_text = f"${self.dollars:.4f}"
        if self.unpriced_tokens:
            cost_text = f"{cost_text} plus an unknown cost" if self.dollars else "cost unknown"
        return f"{cost_text}, {self.tokens:,} tokens, {self.searches} search{'' if self.searches == 1 else 'es'}"


def get_spend_limits(settings: Settings) -> Spend:
    dollars = DEFAULT_BUDGET_DOLLARS if settings.budget is None else settings.budget
    return Spend(dollars, 0, settings.max_tokens, settings.max_searches, settings.max_minutes * 60)


class Budget:
    def __init__(self, limits: Spend, settled_spend: Spend, daily_budget: DailyBudget | None = None) -> None:
        self.limits = limits
        self.settled_spend = settled_spend
        self.daily_budget = daily_budget
        self._daily_reservations: list[DailyReservation] = []
        self._reservations: list[Spend] = []
        self._waiters: list[tuple[float, asyncio.Future[None]]] = []
        self._daily_offset_dollars: float | None = None  # The day's total minus `spent`, at the last reservation.

    @property
    def reserved_dollars(self) -> float:
        return sum((amount.dollars for amount in self._reservations), 0.0)

    def find_exceeded_limit(self, amount: Spend, reserved_fraction: float) -> LimitReachedError | None:
        """Return the limit that `amount` plus the settled spend would exceed, or None. Reserves nothing."""
        if errors := self._find_exceeded_limits(self.settled_spend, amount, reserved_fraction):
            return errors[0]
        if self.daily_budget and amount.dollars and self._daily_offset_dollars is not None:
            max_dollars = self.daily_budget.limit_dollars - reserved_fraction * min(
                self.limits.dollars, self.daily_budget.limit_dollars
            )
            if self._daily_offset_dollars + self.settled_spend.dollars + amount.dollars > max_dollars:
                return self.daily_budget.create_limit_error()
        return None

    async def reserve_amount(self, amounts: Sequence[Spend], reserved_fraction: float, start_time: float) -> Spend:
        """Reserve the first affordable entry of `amounts`, waiting for other reservations to settle if necessary.

        Waiters resume in `start_time` order, so a low budget finishes a few tasks instead of starting all of them.

        Args:
            amounts: Candidate reservations, largest first.
            reserved_fraction: The fraction of each limit, except searches, that the caller may not use.
            start_time: The monotonic time at which the caller's scope started.

        Returns:
            The amount reserved, to be passed to `settle_reservation`.

        Raises:
            LimitReachedError: Even the last amount, added to the settled spend, exceeds a limit.
        """
        while True:
            amount = next(
                (
                    amount
                    for amount in amounts
                    if not self._find_exceeded_limits(self.settled_spend, amount, reserved_fraction)
                ),
                None,
            )
            if amount is None:
                raise self._find_exceeded_limits(self.settled_spend, amounts[-1], reserved_fraction)[0]
            if not self._find_exceeded_limits(
                self.settled_spend.add_amounts(*self._reservations), amount, reserved_fraction
            ):
                self._reservations.append(amount)
                return await self._reserve_daily_budget(amounts[amounts.index(amount) :], reserved_fraction)
            self._waiters.append((start_time, wakeup_future := asyncio.get_running_loop().create_future()))
            await wakeup_future

    def _wake_waiters(self) -> None:
        waiters = self._waiters
        self._waiters = []
        for _, wakeup_future in sorted(waiters, key=lambda waiter: waiter[0]):
            if not wakeup_future.done():
                wakeup_future.set_result(None)

    async def _reserve_daily_budget(self, amounts: Sequence[Spend], reserved_fraction: float) -> Spend:
        """Replace the reservation `amounts[0]` with the first of `amounts` that the daily budget allows."""
        if not (self.daily_budget and amounts[0].dollars):
            return amounts[0]
        dollar_amounts = [amount.dollars for amount in amounts]
        try:
            daily_reservation = await self.daily_budget.reserve_dollars(
                dollar_amounts, reserved_fraction * min(self.limits.dollars, self.daily_budget.limit_dollars)
            )
        finally:
            self._reservations.remove(amounts[0])
            self._wake_waiters()
        self._daily_reservations.append(daily_reservation)
        self._daily_offset_dollars = self.daily_budget.last_spent_dollars - self.settled_spend.dollars
        self._reservations.append(amount := amounts[dollar_amounts.index(daily_reservation.dollars)])
        return amount

    def settle_reservation(self, reserved_amount: Spend, actual_amount: Spend) -> None:
        if self.daily_budget and reserved_amount.dollars:
            self._daily_reservations.remove(
                daily_reservation := next(
                    daily_reservation
                    for daily_reservation in self._daily_reservations
                    if daily_reservation.dollars == reserved_amount.dollars
                )
            )
            self.daily_budget.settle_reservation(daily_reservation, actual_amount.dollars)
        self._reservations.remove(reserved_amount)
        self.settled_spend = self.settled_spend.add_amounts(actual_amount)
        self._wake_waiters()

    def _find_exceeded_limits(
        self, committed_spend: Spend, amount: Spend, reserved_fraction: float
    ) -> list[LimitReachedError]:
        usable_fraction = 1 - reserved_fraction
        limits = self.limits
        limit_checks = [
            ("dollars", usable_fraction, "budget", f"the budget of ${limits.dollars:g}"),
            ("unpriced_tokens", usable_fraction, "max_tokens", f"the limit of {limits.unpriced_tokens:,} tokens"),
            ("local_seconds", usable_fraction, "max_minutes", f"the limit of {limits.local_seconds / 60:g} minutes"),
            ("searches", 1, "max_searches", f"the limit of {limits.searches} searches"),
        ]
        return [
            LimitReachedError(setting_name, f"{description} was reached")
            for field_name, fraction, setting_name, description in limit_checks
            if (requested_amount := getattr(amount, field_name))
            and getattr(committed_spend, field_name) + requested_amount > getattr(limits, field_name) * fraction
        ]
