import asyncio
import os
import threading
import time

import psutil
import pytest

from babyagi.errors import ToolError
from babyagi.sources.parsers import worker
from babyagi.sources.parsers.errors import UnreadableContentError
from babyagi.sources.parsers.worker import WorkerResult, run_in_worker


def yield_slowly(item_count, cpu_seconds):
    for index in range(item_count):
        deadline = time.process_time() + cpu_seconds
        while time.process_time() < deadline:
            pass
        print("library output")
        yield index


def yield_pid_and_hang():
    yield os.getpid()
    while True:
        pass


def yield_and_exit():
    yield "first"
    os._exit(1)


def yield_environment():
    yield os.getpid(), dict(os.environ)


def raise_unreadable():
    raise UnreadableContentError("it is encrypted")


async def test_job_that_makes_progress_outlasts_the_stall_timeout(monkeypatch):
    await run_in_worker(yield_slowly, 1, 0)  # Imports this module in the worker.
    monkeypatch.setattr(worker, "STALL_TIMEOUT_SECONDS", 0.6)
    assert await run_in_worker(yield_slowly, 10, 0.1) == WorkerResult(list(range(10)))


async def test_stalled_job_is_killed_and_keeps_its_items(monkeypatch):
    await run_in_worker(yield_slowly, 1, 0)
    monkeypatch.setattr(worker, "STALL_TIMEOUT_SECONDS", 0.3)
    result = await run_in_worker(yield_pid_and_hang)
    assert result.failure == "timeout"
    assert not psutil.pid_exists(result.items[0])


async def test_crash_keeps_earlier_items():
    assert await run_in_worker(yield_and_exit) == WorkerResult(["first"], "crash")


async def test_unreadable_error_reaches_the_caller():
    with pytest.raises(ToolError, match=r"^could not read: it is encrypted$"):
        await run_in_worker(raise_unreadable)


async def test_worker_is_reused_and_has_no_api_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-made-up")
    worker.terminate_idle_workers()
    [(first_pid, environment)] = (await run_in_worker(yield_environment)).items
    [(second_pid, _)] = (await run_in_worker(yield_environment)).items
    assert first_pid == second_pid
    assert "sk-made-up" not in str(environment)


async def test_cancellation_kills_the_worker():
    processes = []
    started_event = threading.Event()

    def record_process(pid):
        processes.append(psutil.Process(pid))
        started_event.set()

    task = asyncio.create_task(run_in_worker(yield_pid_and_hang, on_item=record_process))
    assert await asyncio.to_thread(started_event.wait, 60)
    task.cancel()
    async with asyncio.timeout(10):
        while processes[0].is_running():
            await asyncio.sleep(0.05)
