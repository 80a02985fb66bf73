"""Rate limiting, retries and the availability of one search engine."""

import asyncio
import math
import time

import tenacity

from babyagi.errors import ToolError
from babyagi.net.limiter import ConcurrencyLimiter
from babyagi.sources.fetcher import HttpStatusError, is_transient_error
from babyagi.sources.search.engine import (
    SearchEngine,
    SearchHit,
    SearchKeyError,
    SearchQuotaError,
    SearchRequest,
    SearchThrottledError,
)

RETRY_DELAYS_SECONDS = (0.5, 2.0)
MAX_RETRY_DELAY_SECONDS = 20.0  # After a longer Retry-After, the engine is skipped for that time.


def _get_requested_delay(error: BaseException | None) -> float:
    return (error.retry_delay or 0) if isinstance(error, HttpStatusError) else 0


def _is_throttled(error: BaseException | None) -> bool:
    return isinstance(error, SearchThrottledError) or (isinstance(error, HttpStatusError) and error.status == 429)


class PacedEngine:
    """Applies an engine's traits. While it is disabled, a search raises the error that disabled it."""

    def __init__(self, engine: SearchEngine) -> None:
        self.traits = engine.traits
        self._engine = engine
        self._limiter = ConcurrencyLimiter(self.traits.max_concurrency)
        self._start_lock = asyncio.Lock()
        self._interval_seconds = self.traits.min_interval_seconds
        self._schedule_time = 0.0  # When the next search would start if there were no burst.
        self._disabled_until = 0.0
        self._disabling_error: Exception | None = None

    async def search(self, request: SearchRequest) -> list[SearchHit]:
        """Return the hits for `request`.

        Raises:
            SearchQuotaError: The engine gives no more searches.
            SearchKeyError: The engine refused its key or configuration.
            ToolError: The engine still failed after the retries.
        """
        self._check_availability()
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(self._is_retryable),
            stop=tenacity.stop_after_attempt(1 + len(RETRY_DELAYS_SECONDS) * self.traits.is_retried),
            wait=self._get_retry_delay,
            before_sleep=self._throttle_requests,
            reraise=True,
        )
        try:
            return await retrying(self._send_request, request)
        except (ToolError, SearchKeyError) as error:
            if error is self._disabling_error:
                raise
            if _is_throttled(error) and self.traits.has_quota:
                quota_error = SearchQuotaError(str(error))
                self._disable(quota_error, _get_requested_delay(error) or math.inf)
                raise quota_error from None
            if isinstance(error, SearchQuotaError | SearchKeyError):
                self._disable(error, math.inf)
            elif is_transient_error(error):
                self._disable(error, max(self.traits.cooldown_seconds, _get_requested_delay(error)))
            raise

    def _is_retryable(self, error: BaseException) -> bool:
        is_transient = isinstance(error, ToolError) and is_transient_error(error) and error is not self._disabling_error
        return is_transient and _get_requested_delay(error) <= MAX_RETRY_DELAY_SECONDS

    def _get_retry_delay(self, state: tenacity.RetryCallState) -> float:
        default_delay = (*RETRY_DELAYS_SECONDS, 0)[state.attempt_number - 1]
        return max(default_delay, _get_requested_delay(state.outcome.exception() if state.outcome else None))

    def _throttle_requests(self, state: tenacity.RetryCallState) -> None:
        if state.outcome and _is_throttled(state.outcome.exception()):
            self._limiter.throttle(state.upcoming_sleep)
            self._interval_seconds = max(self._interval_seconds, self.traits.throttled_interval_seconds)

    def _disable(self, error: Exception, seconds: float) -> None:
        if (end_time := time.monotonic() + seconds) > self._disabled_until:
            self._disabled_until = end_time
            self._disabling_error = error

    def _check_availability(self) -> None:
        if self._disabling_error and time.monotonic() < self._disabled_until:
            raise self._disabling_error.with_traceback(None)

    async def _send_request(self, request: SearchRequest) -> list[SearchHit]:
        async with self._limiter.acquire_slot():
            async with self._start_lock:
                self._check_availability()
                burst_seconds = (self.traits.burst_size - 1) * self._interval_seconds
                await asyncio.sleep(self._schedule_time - burst_seconds - time.monotonic())
                self._check_availability()
                self._schedule_time = max(self._schedule_time, time.monotonic()) + self._interval_seconds
            return await self._engine.search(request)
