"""Runs blocking UI calls of async code on the caller's thread, which receives Ctrl-C and notebook input."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from babyagi.concurrency import run_blocking, start_thread


class UIBridge:
    def __init__(self) -> None:
        self.interruptible_task: asyncio.Task[Any] | None = None  # Cancelled by Ctrl-C; if None, the main task is.
        self._jobs: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._main_task: Future[asyncio.Task[Any]] = Future()

    def post_call(self, function: Callable[..., object], *args: Any) -> None:
        self._jobs.put(partial(function, *args))

    async def await_call[T](self, function: Callable[..., T], *args: Any) -> T:
        result_future: Future[T] = Future()

        def run_job() -> None:
            if result_future.set_running_or_notify_cancel():
                result_future.set_result(function(*args))

        self.post_call(run_job)
        return await asyncio.wrap_future(result_future)

    def run_until_complete[T](self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Run `coroutine` on another thread, and execute the calls that it posts on this one, in order."""

        async def run_main_task() -> T:
            task = asyncio.current_task()
            assert task
            self._main_task.set_result(task)
            return await coroutine

        completion_future: Future[T] = start_thread(run_blocking, run_main_task())
        completion_future.add_done_callback(lambda completion_future: self._jobs.put(None))
        try:
            while True:
                try:
                    self._run_jobs()
                    return completion_future.result()
                except KeyboardInterrupt:
                    if (task := self.interruptible_task) is None:
                        raise
                    _cancel_task(task)
        finally:
            if not completion_future.done():
                _cancel_task(self._main_task.result())
                wait([completion_future], 3)

    def _run_jobs(self) -> None:
        while True:
            with suppress(Empty):
                if (job := self._jobs.get(timeout=0.2)) is None:  # Short waits let Ctrl-C arrive on Windows.
                    return
                job()


def _cancel_task(task: asyncio.Task[Any]) -> None:
    task.get_loop().call_soon_threadsafe(task.cancel)
