"""Access to the events and output files of a run that another process owns."""

import asyncio
import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from babyagi import events
from babyagi.api.run_control import ACTIVE_STATUSES
from babyagi.concurrency import iterate_blocking, run_in_thread
from babyagi.errors import BabyAGIError, StorageError
from babyagi.events import Json
from babyagi.journal import Journal, RunRecord
from babyagi.sources.protected import is_protected
from babyagi.tools.output_files import OutputFile, hash_content

POLL_INTERVAL_SECONDS = 0.15
CHANGE_TIMEOUT_SECONDS = 2  # A crash updates no row, so waiters must periodically reload the run.


def is_run_active(run: RunRecord) -> bool:
    """Return whether `run` will continue unaided. A service or worker recovers its own crashed runs."""
    return run.status in ACTIVE_STATUSES or (run.status == "crashed" and bool(run.owner))


class RunUpdate(NamedTuple):
    record: RunRecord
    events: list[Json]  # The events since the previous update, each with its `seq`.
    spend: Json


class RunFollower:
    """Follows runs through the journal, with one polling query for all of them."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._waiters: dict[asyncio.Event, RunRecord] = {}
        self._poll_task: asyncio.Task[None] | None = None
        self._read_lock = asyncio.Lock()  # Serializes followers' reads, so other requests do not queue behind them all.

    async def follow_run(self, run_id: str, after_seq: int = 0) -> AsyncGenerator[RunUpdate]:
        """Yield an update now and after each change, until the run stops. Raise NotFoundError if it is deleted."""
        journal = self._journal

        def read_update() -> RunUpdate:  # The status is read first: once it is final, every event has been written.
            return RunUpdate(
                journal.find_run(run_id), journal.list_events(run_id, after_seq), journal.get_spend(run_id)
            )

        while True:
            async with self._read_lock:
                update = await run_in_thread(read_update)
            yield update
            if not is_run_active(update.record):
                return
            after_seq = update.events[-1]["seq"] if update.events else after_seq
            await self._wait_for_change(update.record)

    async def _wait_for_change(self, run: RunRecord) -> None:
        """Wait until the stored run differs from `run`, or CHANGE_TIMEOUT_SECONDS have elapsed."""
        self._waiters[change_event := asyncio.Event()] = run
        if self._poll_task is None or self._poll_task.done():
            self._poll_task = asyncio.create_task(self._poll_runs())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(change_event.wait(), CHANGE_TIMEOUT_SECONDS)
        finally:
            del self._waiters[change_event]

    async def _poll_runs(self) -> None:
        while self._waiters:
            await asyncio.sleep(POLL_INTERVAL_SECONDS)
            waiters = dict(self._waiters)
            with suppress(StorageError):  # Each waiter gets the error on its next read.
                versions = await run_in_thread(self._journal.get_run_versions, {run.id for run in waiters.values()})
                for change_event, run in waiters.items():
                    if versions.get(run.id) != (run.status, run.updated):
                        change_event.set()


def follow_events(journal: Journal, run_id: str) -> Iterator[events.Event]:
    """Yield the events since the last RunStopped until the run stops. A report is also yielded as a TextChunk."""
    while True:
        rows = journal.list_events(run_id)
        status = journal.find_run(run_id).status
        if not (status == "running" and rows and rows[-1]["type"] == events.RunStopped.type):
            break
        time.sleep(POLL_INTERVAL_SECONDS)  # The run is about to end, or has just been resumed.
    previous_rows = rows if status == "new" else rows[:-1]
    after_seq = max((row["seq"] for row in previous_rows if row["type"] == events.RunStopped.type), default=0)
    report = None
    for update in iterate_blocking(RunFollower(journal).follow_run(run_id, after_seq)):
        for event in events.parse_events(update.events):
            if isinstance(event, events.ReportWritten) and not event.scope and event.markdown != report:
                yield events.TextChunk(report := event.markdown)
            yield event


def export_output_file(
    journal: Journal, name: str, output_file: OutputFile, output_directory: Path, data_directory: Path
) -> Path:
    """Write a run's output file into `output_directory`, without overwriting a file. Returns its path."""
    path = output_directory / name
    if not output_file.is_persisted or (data := journal.get_blob(output_file.content_hash)) is None:
        raise BabyAGIError(f"{name} was too large for the journal to keep.")
    if not path.resolve().is_relative_to(output_directory.resolve()) or is_protected(path, data_directory):
        raise BabyAGIError(f"{name} was not saved, as it would be outside {output_directory} or at a protected path.")
    try:
        if not (path.is_file() and hash_content(path.read_bytes()) == output_file.content_hash):
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.write(data)
    except FileExistsError:
        raise BabyAGIError(f"{path} exists and was left as it is: choose another directory with --to.") from None
    except OSError as error:
        raise BabyAGIError(f"{path} could not be saved: {error.strerror}.") from None
    return path
