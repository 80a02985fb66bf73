"""One execution attempt of a run on a worker, and the temporary directory for its files."""

import asyncio
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from babyagi.api import run_control, runs
from babyagi.cluster import input_files
from babyagi.cluster.clients import restrict_client_definitions
from babyagi.cluster.shutdown import GatedRun, StepGate
from babyagi.concurrency import cancel_tasks, run_in_thread
from babyagi.errors import FatalError, StorageError
from babyagi.events import Json, Notice
from babyagi.journal import Journal, RunRecord
from babyagi.journal.database import TransactionConflictError
from babyagi.run import Action, Run, Verdict
from babyagi.run.daily_budget import DailyBudget
from babyagi.settings import Settings, is_attachment_directory
from babyagi.tools.workspace import DEFAULT_OUTPUT_DIRECTORY

SHUTDOWN_GRACE_SECONDS = 20  # Time for active steps to finish after a shutdown request.
DIRECTORY_PREFIX = "babyagi-worker-"
LOCK_FILE_NAME = "lock"
RUNS_DIRECTORY_NAME = "runs"


class RunHandoffError(FatalError):
    """The worker released the run for another worker to resume."""


class RunExecution:
    def __init__(self, settings: Settings, journal: Journal, record: RunRecord, shutdown_event: asyncio.Event) -> None:
        self._settings = settings
        self._journal = journal
        self._record = record
        self._shutdown_event = shutdown_event
        self._gate = StepGate()

    async def execute(self, scratch_directory: Path, daily_budget: DailyBudget) -> None:
        """Execute the run until it ends or `shutdown_event` is set."""
        record = self._record
        run_directory = Path(await run_in_thread(lambda: tempfile.mkdtemp(dir=scratch_directory)))

        async def execute_gated(run: Run, settings: Settings, spec: Json) -> Any:
            shutdown_task = asyncio.create_task(self._hand_off_on_shutdown(run))
            try:
                # The submitter's paths are invalid on this machine and must not be read or written.
                files = await run_in_thread(input_files.download_files, self._journal, run.id, run_directory / "inputs")
                local_paths = {
                    "files": [*files, *filter(is_attachment_directory, settings.files)],
                    "workspace": run_directory / DEFAULT_OUTPUT_DIRECTORY / run.id,
                    "output": None,
                }
                run_handler, spec = await run_in_thread(
                    lambda: (runs.get_run_function(record), restrict_client_definitions(spec))
                )
                with GatedRun(run, self._gate).activate_scope() as gated_run:
                    return await run_handler(
                        gated_run, settings.model_copy(update=local_paths), spec | {"saves_named_file": False}
                    )
            except TransactionConflictError:
                await run.call_journal(run.journal_writer.requeue_run)
                raise
            finally:
                await cancel_tasks(shutdown_task)

        try:
            settings = run_control.restore_run_settings(self._settings, record)
            hooks = runs.RunHooks(self._settings.yes or self._request_approval, daily_budget=daily_budget)
            await runs.execute_run(self._journal, record.id, settings, hooks, execute_gated)
        finally:
            await run_in_thread(shutil.rmtree, run_directory, True)

    async def _request_approval(self, action: Action) -> Verdict:
        with self._gate.track_step(is_idle=True):
            return await run_control.request_approval_via_inbox(action)

    async def _hand_off_on_shutdown(self, run: Run) -> None:
        await self._shutdown_event.wait()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._gate.close(), SHUTDOWN_GRACE_SECONDS)
        run.emit_event(Notice("Its worker is stopping, so the run waits for another."))
        with suppress(StorageError):
            await run.call_journal(run.journal_writer.requeue_run)
        run.abort_run(RunHandoffError())


@contextmanager
def open_scratch_directory() -> Iterator[Path]:
    """Yield a new locked directory, after deleting those of killed workers, which may contain private files."""
    for stale_directory in Path(tempfile.gettempdir()).glob(f"{DIRECTORY_PREFIX}*/{RUNS_DIRECTORY_NAME}"):
        # filelock.Timeout is an OSError.
        with suppress(OSError), FileLock(stale_directory.with_name(LOCK_FILE_NAME), timeout=0):
            shutil.rmtree(stale_directory.parent)
    with (
        tempfile.TemporaryDirectory(prefix=DIRECTORY_PREFIX, ignore_cleanup_errors=True) as root_directory,
        FileLock(Path(root_directory, LOCK_FILE_NAME)),
    ):
        (runs_directory := Path(root_directory, RUNS_DIRECTORY_NAME)).mkdir()
        yield runs_directory
