"""A cache of values shared by the runs that are open at the same time."""

import asyncio
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field
from threading import Lock
from weakref import WeakValueDictionary

from babyagi.concurrency import start_thread
from babyagi.run.run import Run, RunState


@dataclass
class _CacheEntry[T]:
    future: Future[T]
    run_states: WeakValueDictionary[str, RunState] = field(default_factory=WeakValueDictionary)  # By run id.

    @property
    def is_in_use(self) -> bool:
        has_failed = self.future.done() and self.future.exception()
        return not has_failed and any(not run_state.is_closing for run_state in self.run_states.values())


class SharedCache[T]:
    """Each value belongs to the runs that requested it, and expires when the last of them closes."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, _CacheEntry[T]] = {}
        self._lock = Lock()

    async def get_or_create(self, run: Run, key: Hashable, factory: Callable[[], T]) -> T:
        """Return the value that an open run on this event loop holds for `key`, or call `factory` on a thread."""
        key = (asyncio.get_running_loop(), key)
        with self._lock:
            if key not in self._entries or not self._entries[key].is_in_use:
                self._entries = {key: entry for key, entry in self._entries.items() if entry.is_in_use}
                self._entries[key] = _CacheEntry(start_thread(factory))
            entry = self._entries[key]
            entry.run_states[run.id] = run.state
        return entry.future.result() if entry.future.done() else await asyncio.wrap_future(entry.future)
