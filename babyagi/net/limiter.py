"""An adaptive limit on concurrent requests to one endpoint."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class ConcurrencyLimiter:
    """Halves its limit on a rate limit and raises it by about 1 per `limit` successes. Not thread-safe."""

    def __init__(self, max_concurrency: int) -> None:
        self.max_concurrency = max_concurrency
        self._limit = float(max_concurrency)
        self._active_count = 0
        self._blocked_until = 0.0
        self._waiters: deque[asyncio.Future[None]] = deque()

    @asynccontextmanager
    async def acquire_slot(self) -> AsyncIterator[None]:
        is_acquired = False
        try:
            await self._wait_for_slot()
            self._active_count = self._active_count + 1
            is_acquired = True
            yield
            self._limit = min(self.max_concurrency, self._limit + 1 / self._limit)
        finally:  # A waiter that is cancelled after its wake-up must also wake the next one.
            self._active_count -= is_acquired
            self._wake_waiters()

    async def _wait_for_slot(self) -> None:
        while (delay := self._blocked_until - time.monotonic()) > 0 or self._active_count >= int(self._limit):
            if delay > 0:
                await asyncio.sleep(delay)
            else:
                self._waiters.append(asyncio.get_running_loop().create_future())
                await self._waiters[-1]

    def _wake_waiters(self) -> None:
        free_slot_count = int(self._limit) - self._active_count
        while free_slot_count > 0 and self._waiters:
            if not (waiter := self._waiters.popleft()).done():
                waiter.set_result(None)
                free_slot_count -= 1

    def throttle(self, seconds: float) -> None:
        """Block new requests for `seconds`, and halve the concurrency limit."""
        now = time.monotonic()
        if now >= self._blocked_until:  # A burst of rate limit errors halves the limit only once.
            self._limit = max(1.0, min(self._limit, self._active_count + 1) / 2)
        self._blocked_until = max(self._blocked_until, now + seconds)
