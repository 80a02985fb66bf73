"""Executes the service's runs on the local machine."""

import asyncio
import logging
from collections.abc import AsyncIterator

from babyagi import redaction
from babyagi.api import run_control, runs
from babyagi.api.supervisor import supervise_run
from babyagi.concurrency import cancel_tasks, run_in_thread
from babyagi.errors import SettingsError, StorageError
from babyagi.journal import Journal, RunRecord
from babyagi.run.daily_budget import DailyBudget
from babyagi.service.limits import clamp_run_settings
from babyagi.service.options import ServiceOptions
from babyagi.settings import Settings

logger = logging.getLogger(__name__)


async def execute_runs(settings: Settings, options: ServiceOptions, run_ids: AsyncIterator[str]) -> None:
    """Execute the service's unfinished runs and each of `run_ids`. When `run_ids` ends, requeue the active runs."""
    async with runs.open_journal_async(settings) as journal:
        runner = _LocalRunner(settings, options, journal)
        try:
            for run_id in await run_in_thread(journal.list_unfinished_run_ids, options.owner):
                runner.start_run(run_id)
            async for run_id in run_ids:
                runner.start_run(run_id)
        finally:
            await cancel_tasks(*runner.tasks.values())


class _LocalRunner:
    def __init__(self, settings: Settings, options: ServiceOptions, journal: Journal) -> None:
        self._settings = settings
        self._owner = options.owner
        self._journal = journal
        self._hooks = runs.RunHooks(
            settings.yes or (options.accepts_approvals and run_control.request_approval_via_inbox),
            daily_budget=DailyBudget(journal.database, settings.daily_budget),
        )
        self.tasks: dict[str, asyncio.Task[None]] = {}
        self._requeued_ids: set[str] = set()

    def start_run(self, run_id: str) -> None:
        def on_task_done(task: asyncio.Task[None]) -> None:
            del self.tasks[run_id]
            if run_id in self._requeued_ids and not task.cancelled():
                self._requeued_ids.remove(run_id)
                self.start_run(run_id)

        if run_id in self.tasks:  # The run may have been resumed while its previous task was finishing.
            self._requeued_ids.add(run_id)
        else:
            self.tasks[run_id] = asyncio.create_task(self._execute_run(run_id))
            self.tasks[run_id].add_done_callback(on_task_done)

    async def _execute_run(self, run_id: str) -> None:
        async def execute_attempt(record: RunRecord) -> None:
            await runs.execute_run(self._journal, run_id, clamp_run_settings(self._settings, record, {}), self._hooks)

        try:
            await supervise_run(self._journal, run_id, execute_attempt, logger.error)
        except asyncio.CancelledError:
            await run_in_thread(self._requeue_for_restart, run_id)
            raise
        except StorageError as error:
            logger.error("Run %s cannot be executed: %s", run_id, redaction.describe_error(error))

    def _requeue_for_restart(self, run_id: str) -> None:
        try:
            run = self._journal.find_run(run_id)
            if run.status == "interrupted" and all(
                message.kind != "stop" for message in self._journal.list_messages(run_id)
            ):
                run_control.reassign_run(self._journal, run, clamp_run_settings(self._settings, run, {}), self._owner)
        except SettingsError as error:
            logger.warning("Run %s will not be resumed: %s", run_id, redaction.describe_error(error))
