"""Bridges between blocking and async code."""

import asyncio
import contextlib
import contextvars
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import Future
from functools import cache
from typing import Any

from babyagi.errors import BabyAGIError, FatalError


def start_thread[T](function: Callable[..., T], *args: Any) -> Future[T]:
    """Run `function` on a new daemon thread, which neither occupies a pool nor blocks interpreter exit."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run_function() -> None:
        try:
            future.set_result(function(*args))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=[run_function], daemon=True).start()
    return future


async def run_in_thread[T](function: Callable[..., T], *args: Any) -> T:
    return await asyncio.wrap_future(start_thread(function, *args))


@cache
def _get_shared_loop() -> asyncio.AbstractEventLoop:
    # One loop serves all blocking calls, since a model's connection pool belongs to the loop that first used it.
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True, name="babyagi").start()
    return loop


_loop_lock = threading.Lock()
# The current run's event loop: blocking calls from the run's threads are scheduled on it.
RUN_LOOP: contextvars.ContextVar[asyncio.AbstractEventLoop | None] = contextvars.ContextVar("loop", default=None)


def run_blocking[T](coroutine: Coroutine[Any, Any, T]) -> T:
    """Block until `coroutine` completes, even inside another event loop. Ctrl-C cancels it and awaits cleanup."""
    with _loop_lock:
        loop = RUN_LOOP.get() or _get_shared_loop()
    if asyncio._get_running_loop() is loop:
        coroutine.close()
        raise RuntimeError("A blocking call was made from inside a run. Await its async form instead.")
    completion_event = threading.Event()

    async def await_and_signal() -> T:
        try:
            return await coroutine
        finally:
            completion_event.set()

    future = asyncio.run_coroutine_threadsafe(await_and_signal(), loop)
    try:
        while not completion_event.wait(0.2):  # Short waits let KeyboardInterrupt arrive on Windows.
            pass
        return future.result()
    except KeyboardInterrupt:
        future.cancel()
        completion_event.wait(1.5)
        raise


def iterate_blocking[T](stream: AsyncGenerator[T]) -> Iterator[T]:
    """Iterate over the async generator `stream` from blocking code."""

    async def get_next_item() -> T:
        return await anext(stream)

    try:
        with contextlib.suppress(StopAsyncIteration):
            while True:
                yield run_blocking(get_next_item())
    finally:
        run_blocking(stream.aclose())


async def gather_or_cancel[T](*coroutines: Coroutine[Any, Any, T]) -> list[T]:
    """Like `asyncio.gather`, but cancel the remaining tasks when one raises."""
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        return await asyncio.gather(*tasks)
    finally:
        await cancel_tasks(*tasks)


async def cancel_tasks(*tasks: asyncio.Task[Any]) -> None:
    """Cancel `tasks` and await them, ignoring their exceptions."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def run_concurrently(
    item_count: int, max_concurrency: int, process_item: Callable[[int], Awaitable[None]]
) -> None:
    """Call `process_item` for each index. After a failure, start no more, but await those running: they are billed."""
    pending_indexes = iter(range(item_count))
    failures = list[BabyAGIError]()

    async def run_worker() -> None:
        while not failures and (index := next(pending_indexes, None)) is not None:
            try:
                await process_item(index)
            except FatalError:
                raise
            except BabyAGIError as error:
                failures.append(error)

    await gather_or_cancel(*(run_worker() for _ in range(min(item_count, max_concurrency))))
    if failures:
        raise failures[0]


async def iterate_callback[T](produce: Callable[[Callable[[T], None]], Coroutine[Any, Any, Any]]) -> AsyncGenerator[T]:
    """Yield each item that `produce` passes to its callback, then raise its error, if any. Closing cancels it."""
    queue: asyncio.Queue[T] = asyncio.Queue()
    producer_task = asyncio.create_task(produce(queue.put_nowait))
    producer_task.add_done_callback(lambda task: queue.shutdown())
    try:
        with contextlib.suppress(asyncio.QueueShutDown):
            while True:
                yield await queue.get()
        await producer_task
    finally:
        await cancel_tasks(producer_task)
