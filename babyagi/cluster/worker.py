"""The Temporal worker. Each run executes as one activity that resumes from the journal."""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from importlib import import_module
from pathlib import Path

from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.service import RPCError
from temporalio.worker import PollerBehaviorSimpleMaximum, Worker

from babyagi import redaction
from babyagi.api import runs
from babyagi.api.supervisor import UNFINISHED_STATUSES, supervise_run
from babyagi.cluster import temporal
from babyagi.cluster.execution import SHUTDOWN_GRACE_SECONDS, RunExecution, RunHandoffError, open_scratch_directory
from babyagi.concurrency import cancel_tasks, run_in_thread
from babyagi.errors import StorageError
from babyagi.journal import Journal, RunRecord
from babyagi.journal.leases import list_orphaned_runs
from babyagi.memory import chroma
from babyagi.run.daily_budget import DailyBudget
from babyagi.settings import Settings
from babyagi.tools.plugins import load_tools

HEARTBEAT_INTERVAL = timedelta(seconds=1)
SHUTDOWN_TIMEOUT_SECONDS = SHUTDOWN_GRACE_SECONDS + 5
LogCallback = Callable[[str], None]
SCAN_INTERVAL_SECONDS = 3  # Longer than a live owner needs to renew its lease after a journal outage.


async def run_worker(
    settings: Settings, max_concurrency: int, shutdown_event: asyncio.Event, log_message: LogCallback
) -> None:
    """Execute runs from Temporal until shutdown, then hand the active ones off to other workers.

    Args:
        settings: The worker's settings, including server addresses and API keys.
        max_concurrency: The maximum number of concurrent runs per task queue.
        shutdown_event: Set it to begin a graceful shutdown.
        log_message: Receives each status line.

    Raises:
        SettingsError: A tool file cannot be loaded.
        TemporalUnavailableError: Connecting to or polling Temporal failed.
    """
    for path in settings.load_tools:  # Fail early: a broken tool file would fail every queued run.
        await run_in_thread(load_tools, path)
    client = await temporal.connect_client(settings)
    await run_in_thread(_preload_libraries, settings)
    # A journal outage affects all workers equally, so retry without a timeout.
    with (
        await run_in_thread(runs.open_journal, settings, math.inf) as journal,
        open_scratch_directory() as scratch_directory,
    ):
        task_queue = await run_in_thread(temporal.get_task_queue, journal)
        run_activity = RunActivity(settings, journal, scratch_directory, shutdown_event, log_message)
        workers = [
            _create_worker(client, name, max_concurrency, run_activity)
            for name in (task_queue, temporal.get_takeover_queue(task_queue))
        ]
        recovery_task = asyncio.create_task(resubmit_orphaned_runs(client, journal, task_queue))
        worker_tasks = [asyncio.create_task(worker.run()) for worker in workers]
        shutdown_task = asyncio.create_task(shutdown_event.wait())
        log_message(f"Taking up to {max_concurrency} runs at once from {task_queue} at {settings.temporal_address}.")
        completed_tasks, _ = await asyncio.wait([*worker_tasks, shutdown_task], return_when=asyncio.FIRST_COMPLETED)
        shutdown_event.set()
        await cancel_tasks(recovery_task)
        log_message(f"Stopping: steps that are under way get {SHUTDOWN_GRACE_SECONDS} s to end.")
        await asyncio.wait(
            [asyncio.create_task(worker.shutdown()) for worker in workers], timeout=SHUTDOWN_TIMEOUT_SECONDS
        )
        for task in completed_tasks:
            if isinstance(error := task.exception(), Exception):
                raise temporal.TemporalUnavailableError(settings, error)


def _preload_libraries(settings: Settings) -> None:
    """Import slow modules now, since importing them during a run would delay its heartbeats."""
    for module in (*runs.RUN_KIND_MODULES.values(), "langchain_openai"):
        import_module(module)
    if settings.chroma_url:
        chroma.import_chroma()


def _create_worker(client: Client, task_queue: str, max_concurrency: int, run_activity: RunActivity) -> Worker:
    return Worker(
        client,
        task_queue=task_queue,
        max_concurrent_activities=max_concurrency,
        # Tasks cached on a dead worker, or sent to a paused worker's open poll, are stuck until they time out.
        max_cached_workflows=0,
        # Without a cache, workflow tasks run serially. More slots would time out while queued and delay failover.
        max_concurrent_workflow_tasks=2,
        activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
        workflow_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
        max_heartbeat_throttle_interval=HEARTBEAT_INTERVAL * 2,
        graceful_shutdown_timeout=timedelta(seconds=SHUTDOWN_TIMEOUT_SECONDS),
        activities=[run_activity.execute_run],
        workflows=[temporal.RunWorkflow],
    )


class RunActivity:
    def __init__(
        self,
        settings: Settings,
        journal: Journal,
        scratch_directory: Path,
        shutdown_event: asyncio.Event,
        log_message: LogCallback,
    ) -> None:
        self._settings = settings
        self._journal = journal
        self._scratch_directory = scratch_directory
        self._shutdown_event = shutdown_event
        self._log_message = log_message
        self._daily_budget = DailyBudget(journal.database, settings.daily_budget)

    @activity.defn(name=temporal.ACTIVITY_NAME)
    async def execute_run(self, run_id: str) -> str:
        """Execute the run, sending heartbeats. Temporal outages also cancel attempts, so only the lease ends one."""
        attempt_cancelled = asyncio.Event()
        task = asyncio.create_task(self._supervise_run(run_id, attempt_cancelled))
        while not task.done():
            activity.heartbeat()
            try:
                await asyncio.wait([task], timeout=HEARTBEAT_INTERVAL.total_seconds())
            except asyncio.CancelledError:
                details = activity.cancellation_details()
                if details is None or details.worker_shutdown:
                    await cancel_tasks(task)
                    raise
                attempt_cancelled.set()
        try:
            status = task.result()
        except Exception as error:
            self._log_message(f"Run {run_id}: {redaction.describe_error(error)}")
            status = None
        if status is None:  # The error text is kept out of Temporal's history.
            raise ApplicationError("The run waits for another worker.", category=ApplicationErrorCategory.BENIGN)
        return status

    async def _supervise_run(self, run_id: str, attempt_cancelled: asyncio.Event) -> str | None:
        """Return the run's final status, or None if another attempt must finish it."""
        record = await supervise_run(
            self._journal,
            run_id,
            self._execute_attempt,
            self._log_message,
            lambda: self._shutdown_event.is_set() or attempt_cancelled.is_set(),
        )
        if record is None:
            return "deleted"
        if record.status in UNFINISHED_STATUSES:
            return None
        self._log_message(f"Run {run_id} is {record.status}{': ' if record.reason else '.'}{record.reason}")
        return record.status

    async def _execute_attempt(self, record: RunRecord) -> None:
        self._log_message(f"Took run {record.id}.")
        execution = RunExecution(self._settings, self._journal, record, self._shutdown_event)
        try:
            await execution.execute(self._scratch_directory, self._daily_budget)
        except RunHandoffError:
            self._log_message(f"Handed run {record.id} over.")


async def resubmit_orphaned_runs(client: Client, journal: Journal, task_queue: str) -> None:
    """Resubmit runs with an expired lease in two consecutive scans, until cancelled. Errors keep the old workflow.

    Temporal's own failover needs a workflow task, which can be queued behind a burst of new runs.
    """
    expired_ids: set[str] = set()
    while True:
        await asyncio.sleep(SCAN_INTERVAL_SECONDS)
        previous_expired_ids = expired_ids
        expired_ids = set()
        with suppress(StorageError, RPCError):
            expired_ids = {
                run
                for run, kind in await run_in_thread(list_orphaned_runs, journal.database)
                if kind in runs.RUN_KIND_MODULES
            }
            for run_id in previous_expired_ids & expired_ids:
                if await run_in_thread(journal.recover_run, run_id):
                    await temporal.enqueue_run(client, temporal.get_takeover_queue(task_queue), run_id, replace=True)
