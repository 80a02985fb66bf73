"""Submits runs to the workers through Temporal."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode
from tenacity import AsyncRetrying, retry_if_exception, wait_fixed

from babyagi.api import run_control, runs
from babyagi.cluster import input_files, temporal
from babyagi.concurrency import cancel_tasks, run_in_thread
from babyagi.errors import BabyAGIError, SettingsError
from babyagi.events import Json
from babyagi.journal import Journal, RunRecord
from babyagi.settings import Settings

WORKER_OWNER = "workers"
RETRY_DELAY_SECONDS = 1
TRANSIENT_STATUS_CODES = (RPCStatusCode.UNAVAILABLE, RPCStatusCode.DEADLINE_EXCEEDED, RPCStatusCode.RESOURCE_EXHAUSTED)
INTERRUPTED_STATUS_CODES = (RPCStatusCode.CANCELLED, RPCStatusCode.UNKNOWN)
logger = logging.getLogger(__name__)


class Submitter:
    def __init__(self, settings: Settings, journal: Journal, client: Client, notify: Callable[[str], None]) -> None:
        self._settings = settings
        self._journal = journal
        self._client = client
        self._notify = notify
        self._task_queue = ""
        self.pending_tasks: set[asyncio.Task[None]] = set()

    async def submit_run(self, kind: str, title: str, spec: Json) -> str:
        """Create a run, upload its input files and enqueue it.

        Args:
            kind: The run kind, such as "objective" or "flow".
            title: The title shown in run listings.
            spec: The run's JSON specification.

        Returns:
            The run id, once Temporal has accepted the workflow.

        Raises:
            SettingsError: The run depends on in-process objects, or its files cannot be uploaded.
            BabyAGIError: Temporal is unavailable. The run stays in the journal.
        """
        if spec.get("in_code"):
            raise SettingsError("This run uses objects of this program, so no worker can take it.")
        journal = self._journal
        run_id = await run_in_thread(
            lambda: runs.create(journal, self._settings, kind, title, spec, owner=WORKER_OWNER)
        )
        try:
            await run_in_thread(lambda: self._upload_files(journal.find_run(run_id)))
        except SettingsError:
            await run_in_thread(journal.delete_runs, run_id)
            raise
        await self._enqueue_with_timeout(run_id)
        return run_id

    async def resume_run(self, run_id_prefix: str | None) -> str:
        def reopen_run() -> str:
            record = self._journal.find_run(run_id_prefix)
            runs.get_run_function(record)  # Raises for a run that only its original program can resume.
            self._upload_files(record)
            run_control.reassign_run(
                self._journal, record, self._settings.merge_persisted_values(record.spec["settings"]), WORKER_OWNER
            )
            return record.id

        await self._enqueue_with_timeout(run_id := await run_in_thread(reopen_run))
        return run_id

    async def dispatch_run(self, run_id: str, *, replace: bool = True) -> None:
        """Enqueue an existing run in a background task, which retries throughout a Temporal outage."""

        async def upload_and_enqueue() -> None:
            try:
                await run_in_thread(lambda: self._upload_files(self._journal.find_run(run_id)))
                await self._enqueue_with_retry(run_id, replace=replace)
            except BabyAGIError as error:
                await run_in_thread(self._journal.reject_run, run_id, str(error))

        self.pending_tasks.add(task := asyncio.create_task(upload_and_enqueue()))
        task.add_done_callback(self.pending_tasks.discard)

    async def dispatch_unfinished_runs(self, owner: str) -> None:
        """Enqueue `owner`'s unfinished runs, in case a submitter crashed first. Existing workflows are kept."""
        for run_id in await run_in_thread(self._journal.list_unfinished_run_ids, owner):
            await self.dispatch_run(run_id, replace=False)

    def _upload_files(self, record: RunRecord) -> None:
        settings = run_control.restore_run_settings(self._settings, record)
        if "files" not in record.spec["settings"] or input_files.has_uploaded_files(self._journal, record.id):
            return
        files = input_files.find_input_files(settings)
        for file in files:
            if file.error:
                self._notify(f"{file.path} was left out: {file.error}.")
        writer = self._journal.claim_run(record.id)
        try:
            input_files.upload_files(writer, settings, files)
        finally:
            writer.requeue_run()
            writer.release_lock()

    async def _enqueue_with_timeout(self, run_id: str) -> None:
        try:
            async with asyncio.timeout(runs.OUTAGE_TIMEOUT_SECONDS):
                await self._enqueue_with_retry(run_id)
        except (TimeoutError, temporal.TemporalUnavailableError) as error:
            cause = str(error) or "Temporal does not answer"
            raise BabyAGIError(f"{cause}. The run is kept: submit it with `resume {run_id} --detach`.") from None

    async def _enqueue_with_retry(self, run_id: str, *, replace: bool = True) -> None:
        self._task_queue = self._task_queue or await run_in_thread(temporal.get_task_queue, self._journal)
        retrying = AsyncRetrying(retry=retry_if_exception(_is_transient_error), wait=wait_fixed(RETRY_DELAY_SECONDS))
        try:
            await retrying(temporal.enqueue_run, self._client, self._task_queue, run_id, replace=replace)
        except RPCError as error:
            raise temporal.TemporalUnavailableError(self._settings, error) from None


def _is_transient_error(error: BaseException) -> bool:
    return isinstance(error, RPCError) and error.status in (*TRANSIENT_STATUS_CODES, *INTERRUPTED_STATUS_CODES)


@asynccontextmanager
async def open_submitter(
    settings: Settings, notify: Callable[[str], None] = logger.warning
) -> AsyncIterator[Submitter]:
    """Connect to Temporal and the journal. `notify` receives a warning for each file that cannot be uploaded."""
    client = await temporal.connect_client(settings)
    async with runs.open_journal_async(settings) as journal:
        submitter = Submitter(settings, journal, client, notify)
        try:
            yield submitter
        finally:
            await cancel_tasks(*submitter.pending_tasks)
