"""A pool of worker processes for parsers, because only a process can be stopped when a library hangs or crashes."""

import atexit
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import psutil

from babyagi import redaction
from babyagi.concurrency import run_in_thread, start_thread
from babyagi.sources.parsers.errors import UnreadableContentError

WORKER_COUNT = os.process_cpu_count() or 2
# The time allowed between two items. It is CPU time, so that a busy machine does not cause a timeout.
STALL_TIMEOUT_SECONDS = 120.0
_WALL_CLOCK_FACTOR = 10  # For a worker that blocks without using the CPU.
_IDLE_TIMEOUT_SECONDS = 5.0
_POLL_INTERVAL_SECONDS = 0.1

type Failure = Literal["timeout", "crash"]


@dataclass(frozen=True)
class WorkerResult[T]:
    """The items that a function yielded and, if it did not finish, why. "crash" includes any unexpected exception."""

    items: list[T]
    failure: Failure | None = None


async def run_in_worker[T](
    function: Callable[..., Iterable[T]],
    *args: object,
    on_item: Callable[[T], None] | None = None,
    pool: WorkerPool | None = None,
) -> WorkerResult[T]:
    """Iterates over `function(*args)` in a worker process that has no API keys. Cancellation kills the process.

    Args:
        function: A module-level generator function. Each item resets the stall timeout, so it should yield once per
            page or sheet. It should import heavy libraries in its body, which keeps them out of this process.
        args: Picklable arguments.
        on_item: Called with each item as it arrives, on another thread.
        pool: Replaces the shared pool, which has one worker for each core.

    Raises:
        UnreadableContentError: `function` raised it.
    """
    stop_event = threading.Event()
    try:
        # A thread, because the event loop of a notebook on Windows cannot start processes.
        return await run_in_thread((pool or _shared_pool).run_job, (function, args), on_item, stop_event)
    finally:
        stop_event.set()


class _Worker:
    def __init__(self) -> None:
        environment = redaction.get_minimal_environment() | {
            "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
            "ORT_DISABLE_TELEMETRY": "1",
            "OPENBLAS_NUM_THREADS": "1",
            "MALLOC_MMAP_THRESHOLD_": str(1 << 20),  # Makes glibc return the large buffers of OCR when they are freed.
            "MALLOC_TRIM_THRESHOLD_": str(4 << 20),  # Keeps the heap of one PDF page for the next.
            "MALLOC_ARENA_MAX": "1",  # Each OCR thread would otherwise keep its own heap.
        }
        script = Path(__file__).with_name("worker_main.py")
        self.process = subprocess.Popen(
            [sys.executable, "-P", str(script), str(STALL_TIMEOUT_SECONDS * (_WALL_CLOCK_FACTOR + 1))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
        )
        self.idle_timer: threading.Timer | None = None

    def run_job(
        self, job: object, on_item: Callable[[Any], None] | None, stop_event: threading.Event
    ) -> WorkerResult[Any]:
        items: list[Any] = []
        exchange = start_thread(self._exchange_messages, job, items, on_item)
        exchange.add_done_callback(lambda _: stop_event.set())
        has_timed_out = self._wait_for_stall(items, stop_event)
        if not exchange.done():
            self.process.kill()
            self.process.wait()
        is_complete = exchange.result()
        return WorkerResult(items, None if is_complete else "timeout" if has_timed_out else "crash")

    def terminate(self) -> None:
        self.process.kill()
        with suppress(OSError):
            self.process.__exit__(None, None, None)

    def _wait_for_stall(self, items: list[Any], stop_event: threading.Event) -> bool:
        """Returns True if `items` stops growing, or False once `stop_event` is set."""
        item_count = -1
        deadline = 0.0
        while not stop_event.wait(_POLL_INTERVAL_SECONDS):
            elapsed_seconds = time.monotonic() / _WALL_CLOCK_FACTOR
            with suppress(psutil.Error):
                elapsed_seconds += sum(psutil.Process(self.process.pid).cpu_times()[:2])
            if len(items) != item_count:
                item_count = len(items)
                deadline = elapsed_seconds + STALL_TIMEOUT_SECONDS
            elif elapsed_seconds > deadline:
                return True
        return False

    def _exchange_messages(self, job: object, items: list[Any], on_item: Callable[[Any], None] | None) -> bool:
        """Sends `job` and appends its output to `items`. Returns whether the job finished."""
        assert self.process.stdin and self.process.stdout
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            pickle.dump(job, self.process.stdin)
            self.process.stdin.flush()
            while True:
                match pickle.load(self.process.stdout):
                    case "item", item:
                        items.append(item)
                        if on_item:
                            on_item(item)
                    case "unreadable", reason:
                        raise UnreadableContentError(reason)
                    case _:
                        return True
        return False


class WorkerPool:
    """Runs at most `worker_count` jobs at once. An idle worker is reused, which saves its start-up time."""

    def __init__(self, worker_count: int, idle_timeout_seconds: float = _IDLE_TIMEOUT_SECONDS) -> None:
        _pools.append(self)
        self._idle_timeout_seconds = idle_timeout_seconds
        self._semaphore = threading.Semaphore(worker_count)
        self._lock = threading.Lock()
        self._idle_workers: list[_Worker] = []

    def run_job(
        self, job: object, on_item: Callable[[Any], None] | None, stop_event: threading.Event
    ) -> WorkerResult[Any]:
        with self._semaphore:
            if stop_event.is_set():
                return WorkerResult([], "timeout")
            worker = self._acquire_worker()
            try:
                result = worker.run_job(job, on_item, stop_event)
            except BaseException:
                worker.terminate()
                raise
            if result.failure:
                worker.terminate()
            else:
                self._release_worker(worker)
            return result

    def terminate_idle_workers(self) -> None:
        for worker in self._idle_workers.copy():
            self._terminate_if_idle(worker)

    def _acquire_worker(self) -> _Worker:
        with self._lock:
            while self._idle_workers:
                worker = self._idle_workers.pop()
                if worker.idle_timer:
                    worker.idle_timer.cancel()
                if worker.process.poll() is None:
                    return worker
                worker.terminate()
        return _Worker()

    def _release_worker(self, worker: _Worker) -> None:
        with self._lock:
            self._idle_workers.append(worker)
            worker.idle_timer = threading.Timer(self._idle_timeout_seconds, self._terminate_if_idle, [worker])
            worker.idle_timer.daemon = True
            worker.idle_timer.start()

    def _terminate_if_idle(self, worker: _Worker) -> None:
        with self._lock:
            if worker in self._idle_workers:
                self._idle_workers.remove(worker)
                worker.terminate()


_pools: list[WorkerPool] = []
_shared_pool = WorkerPool(WORKER_COUNT)


@atexit.register
def terminate_idle_workers() -> None:
    for pool in _pools:
        pool.terminate_idle_workers()
