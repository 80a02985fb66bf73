"""Per-host rules for fetching pages: a connection limit, `Retry-After` and robots.txt (RFC 9309)."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

import httpx2

from babyagi.concurrency import run_in_thread
from babyagi.errors import ToolError

if TYPE_CHECKING:
    from protego import Protego

PRODUCT_TOKEN = "babyagi-chroma"
MAX_CONNECTIONS_PER_HOST = 6
MAX_BACKOFF_WAIT_SECONDS = 5.0  # A longer Retry-After fails the read, so the model can use another source.
ROBOTS_FAILURE_TTL_SECONDS = 30.0
ROBOTS_TTL_SECONDS = 24 * 3600.0


class RequestNotSentError(ToolError):
    """A host's rules prevented the request, so it does not count as an attempt."""


def _parse_robots(data: bytes) -> Protego:
    from protego import Protego

    return Protego.parse(data.decode("utf-8-sig", errors="replace"))


class HostLimiter:
    """Limits the concurrent requests to each host, and delays them as its `Retry-After` header asks."""

    def __init__(self) -> None:
        self._semaphores: dict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(MAX_CONNECTIONS_PER_HOST)
        )
        self._retry_times: dict[str, float] = defaultdict(float)

    def defer_requests(self, host: str, delay_seconds: float) -> None:
        self._retry_times[host] = max(self._retry_times[host], time.monotonic() + delay_seconds)

    @asynccontextmanager
    async def acquire_slot(self, host: str) -> AsyncIterator[None]:
        """Hold one connection to `host`. Raise RequestNotSentError if it asked for a long delay."""
        async with self._semaphores[host]:
            while (delay := self._retry_times[host] - time.monotonic()) > 0:
                if delay > MAX_BACKOFF_WAIT_SECONDS:
                    raise RequestNotSentError(f"{host} asked for no requests for another {delay:.0f} s")
                await asyncio.sleep(delay)
            yield


class RobotsCache:
    """The robots.txt rules of each origin. Concurrent requests to an origin share one download."""

    def __init__(self) -> None:
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._entries: dict[str, tuple[float, Protego | ToolError]] = {}  # The expiry time, and rules or an error.

    async def check_url(self, url: httpx2.URL, download_robots: Callable[[str], Awaitable[bytes]]) -> None:
        """Raise ToolError if the origin's robots.txt disallows `url`, or if `download_robots` raises it."""
        robots_url = f"{url.scheme}://{url.netloc.decode()}/robots.txt"
        async with self._locks[robots_url]:
            if robots_url not in self._entries or self._entries[robots_url][0] < time.monotonic():
                try:
                    parsed_rules = await run_in_thread(_parse_robots, await download_robots(robots_url))
                    self._entries[robots_url] = (time.monotonic() + ROBOTS_TTL_SECONDS, parsed_rules)
                except RequestNotSentError:
                    raise
                except ToolError as error:
                    self._entries[robots_url] = (time.monotonic() + ROBOTS_FAILURE_TTL_SECONDS, error)
            rules = self._entries[robots_url][1]
        if isinstance(rules, ToolError):
            raise RequestNotSentError(f"its robots.txt could not be read: {rules}")
        if not rules.can_fetch(str(url), PRODUCT_TOKEN):
            raise RequestNotSentError("the site's robots.txt disallows it")
