"""Writes to stdout and stderr without blocking the event loop."""

import errno
import io
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Queue, ShutDown
from typing import TextIO

from babyagi.concurrency import start_thread
from babyagi.errors import StorageError


def configure_stream(stream: TextIO) -> None:
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="replace")


def write_stream(stream: TextIO, text: str) -> None:
    """Write and flush `text`. Raise StorageError on any failure except a closed pipe, which discards the output."""
    try:
        stream.write(text)
        stream.flush()
    except OSError as error:
        # Redirect the descriptor, or the interpreter's flush at exit would fail too.
        with open(os.devnull, "w") as null_file:  # noqa: PTH123
            os.dup2(null_file.fileno(), stream.fileno())
        # Windows can report a closed pipe as EINVAL.
        if not (isinstance(error, BrokenPipeError) or (os.name == "nt" and error.errno == errno.EINVAL)):
            raise StorageError(f"The output cannot be written: {error.strerror or error}.") from error


class OutputWorker:
    """Runs jobs in order on a dedicated thread, because a full pipe or a paused terminal blocks the writer."""

    def __init__(self) -> None:
        self._jobs: Queue[Callable[[], object]] = Queue()
        self._first_error: Exception | None = None
        start_thread(self._process_jobs)

    def _process_jobs(self) -> None:
        while True:
            try:
                self._jobs.get()()
            except ShutDown:
                return
            except Exception as error:
                self._first_error = self._first_error or error

    def submit_job(self, job: Callable[[], object]) -> None:
        with suppress(ShutDown):  # A cancelled prompt can resume its view after close().
            self._jobs.put(job)

    def wait_until_idle(self) -> None:
        idle_event = threading.Event()
        self.submit_job(idle_event.set)
        idle_event.wait()

    def close(self) -> None:
        """Wait for all jobs, stop the thread, and re-raise the first job's error, if any."""
        self.wait_until_idle()
        self._jobs.shutdown()
        if self._first_error:
            raise self._first_error
