"""Executes a queued run to its end, and recovers it after a crash. Used by the service and by workers."""

import asyncio
from collections.abc import Awaitable, Callable

from babyagi import redaction
from babyagi.concurrency import run_in_thread
from babyagi.errors import BabyAGIError, NotFoundError, StorageError
from babyagi.journal import Journal, RunRecord, RunStillActiveError

POLL_INTERVAL_SECONDS = 0.5
UNFINISHED_STATUSES = ("new", "running", "crashed")


async def supervise_run(
    journal: Journal,
    run_id: str,
    execute_attempt: Callable[[RunRecord], Awaitable[None]],
    log_message: Callable[[str], None],
    should_stop: Callable[[], bool] = lambda: False,
) -> RunRecord | None:
    """Call `execute_attempt` whenever the run is queued, until the run has ended or `should_stop` returns True.

    Returns:
        The run's last record, or None if the run was deleted.
    """
    while True:
        try:
            record = await run_in_thread(journal.find_run, run_id)
        except NotFoundError:
            return None
        if record.status not in UNFINISHED_STATUSES or should_stop():
            return record
        if record.status == "crashed":
            await run_in_thread(journal.recover_run, run_id)
        elif record.status == "running":  # Its owner is alive, or the lock of a dead owner has not expired yet.
            await asyncio.sleep(POLL_INTERVAL_SECONDS)
        else:
            try:
                await execute_attempt(record)
            except (RunStillActiveError, StorageError) as error:
                log_message(f"Let go of run {run_id}: {redaction.describe_error(error)}")
                await asyncio.sleep(POLL_INTERVAL_SECONDS)
            except Exception as error:
                reason = redaction.describe_error(error)
                if not isinstance(error, BabyAGIError):
                    log_message(f"Run {run_id} failed with {type(error).__name__}: {reason}")
                await run_in_thread(journal.reject_run, run_id, reason)  # For an error before the run was opened.
