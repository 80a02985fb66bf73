"""Dispatches recorded runs to a thread, a subprocess or the cluster."""

import asyncio
import logging
import os
import pickle
import signal
import sys
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from importlib import import_module
from queue import Queue, ShutDown
from typing import Protocol

from babyagi.api.runs import RUN_KIND_MODULES
from babyagi.concurrency import cancel_tasks, run_in_thread, start_thread
from babyagi.garbage_collection import reduce_gc_frequency
from babyagi.service import runner
from babyagi.service.options import ServiceOptions
from babyagi.settings import Settings

BOOTSTRAP_CODE = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import main; main()"
SHUTDOWN_TIMEOUT_SECONDS = 10
MAX_RESTART_DELAY_SECONDS = 60
logger = logging.getLogger(__name__)


class Dispatcher(Protocol):
    async def dispatch_run(self, run_id: str) -> None:
        """Schedule a run whose status is `new`, without waiting for it to execute."""


def open_dispatcher(settings: Settings, options: ServiceOptions) -> AbstractAsyncContextManager[Dispatcher]:
    if settings.temporal_address:
        return _open_cluster_dispatcher(settings, options)
    if options.use_subprocess:
        return _open_runner_process(settings, options)
    return _open_thread_dispatcher(settings, options)


@asynccontextmanager
async def _open_cluster_dispatcher(settings: Settings, options: ServiceOptions) -> AsyncIterator[Dispatcher]:
    from babyagi.cluster.submitter import open_submitter

    async with open_submitter(settings) as submitter:
        await submitter.dispatch_unfinished_runs(options.owner)
        yield submitter


class _RunQueue(Queue[str]):
    async def dispatch_run(self, run_id: str) -> None:
        self.put(run_id)

    async def iter_run_ids(self) -> AsyncIterator[str]:
        with suppress(ShutDown):
            while True:
                yield await run_in_thread(self.get)


@asynccontextmanager
async def _open_thread_dispatcher(settings: Settings, options: ServiceOptions) -> AsyncIterator[Dispatcher]:
    queue = _RunQueue()
    runner_coroutine = runner.execute_runs(settings, options, queue.iter_run_ids())
    runner_future = asyncio.wrap_future(start_thread(asyncio.run, runner_coroutine))
    try:
        yield queue
    finally:
        queue.shutdown()
        await runner_future


class RunnerProcess:
    """Executes runs in a subprocess, so that they neither hold the service's GIL nor crash the service.

    Its stdin receives the pickled settings and options, one run id per line, and an empty line to shut down.
    """

    def __init__(self, settings: Settings, options: ServiceOptions) -> None:
        self._settings = settings
        self._options = options
        self._process: asyncio.subprocess.Process | None = None

    async def dispatch_run(self, run_id: str) -> None:
        self._write_stdin(f"{run_id}\n".encode())

    def _write_stdin(self, data: bytes) -> None:
        """Drop `data` if no process is running: each new process reads the unfinished runs from the journal."""
        if self._process and self._process.stdin and not self._process.stdin.is_closing():
            self._process.stdin.write(data)

    async def supervise_process(self) -> None:
        restart_delay = 1
        while True:
            command = (sys.executable, "-c", BOOTSTRAP_CODE, *sys.path)
            start_time = time.monotonic()
            pipe = asyncio.subprocess.PIPE
            self._process = await asyncio.create_subprocess_exec(*command, stdin=pipe, start_new_session=True)
            self._write_stdin(pickle.dumps((self._settings, self._options)))
            exit_status = await self._process.wait()
            restart_delay = 1 if time.monotonic() - start_time > MAX_RESTART_DELAY_SECONDS else restart_delay
            logger.error("The runner process ended with status %s. Restarting it in %s s.", exit_status, restart_delay)
            await asyncio.sleep(restart_delay)
            restart_delay = min(restart_delay * 2, MAX_RESTART_DELAY_SECONDS)

    async def close(self) -> None:
        if self._process:
            self._write_stdin(b"\n")
            with suppress(TimeoutError):
                await asyncio.wait_for(self._process.wait(), SHUTDOWN_TIMEOUT_SECONDS)
            if self._process.returncode is None:
                self._process.kill()


@asynccontextmanager
async def _open_runner_process(settings: Settings, options: ServiceOptions) -> AsyncIterator[RunnerProcess]:
    runner_process = RunnerProcess(settings, options)
    supervisor_task = asyncio.create_task(runner_process.supervise_process())
    try:
        yield runner_process
    finally:
        await cancel_tasks(supervisor_task)
        await runner_process.close()


async def _read_run_ids() -> AsyncIterator[str]:
    while line := await run_in_thread(sys.stdin.buffer.readline):
        if not line.strip():
            return
        yield line.decode().strip()
    os._exit(1)  # EOF: the service was killed. After a restart it recovers the runs as crashed.


def main() -> None:
    for signal_number in (signal.SIGINT, signal.SIGTERM):  # The parent handles these and orders the shutdown.
        signal.signal(signal_number, lambda *_: None)
    reduce_gc_frequency()
    settings, options = pickle.load(sys.stdin.buffer)
    settings = settings.copy_with()  # Revalidation registers the keys for redaction.
    for module in RUN_KIND_MODULES.values():
        import_module(module)
    asyncio.run(runner.execute_runs(settings, options, _read_run_ids()))
    sys.stdout.flush()
    os._exit(0)
