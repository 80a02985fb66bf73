"""Opens a run, and closes it with its final status and stop reason."""

import asyncio
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from babyagi import events, redaction
from babyagi.concurrency import RUN_LOOP, run_in_thread
from babyagi.errors import LimitReachedError, RunInterruptedError, StorageError
from babyagi.journal import Journal
from babyagi.run.approvals import ApprovalManager, Approver
from babyagi.run.budget import Budget, Spend, get_spend_limits
from babyagi.run.daily_budget import DailyBudget
from babyagi.run.run import CURRENT_RUN, Inbox, Listener, Run, RunState
from babyagi.settings import Settings

INBOX_POLL_INTERVAL_SECONDS = 0.25
OPEN_FILE_LIMIT = 8192


@asynccontextmanager
async def open_run(
    journal: Journal,
    run_id: str,
    limits: Spend,
    *,
    approve: Approver = False,
    listeners: Sequence[Listener] = (),
    daily_budget: DailyBudget | None = None,
) -> AsyncIterator[Run]:
    """Claim a new or stopped run, and make it the current run for the duration of the context.

    Args:
        journal: The journal in which `create_run` recorded the run.
        run_id: The run's id.
        limits: The maximum spend, including that of earlier owners.
        approve: The approver for tool calls that have side effects.
        listeners: Callbacks that receive every event.
        daily_budget: A limit on the day's spend, shared with other runs.

    Yields:
        The root scope of the run.

    Raises:
        RunStillActiveError: Another process owns the run.
        RunInterruptedError: A stop message arrived.
        StorageError: A journal write failed.
    """
    root_task = asyncio.current_task()
    assert root_task
    _raise_open_file_limit()

    def claim_run() -> tuple[RunState, events.RunStarted]:
        journal_writer = journal.claim_run(run_id)
        record = journal.find_run(run_id)
        history = events.parse_events(journal.list_events(run_id))
        run_state = RunState(
            journal=journal,
            journal_writer=journal_writer,
            budget=Budget(limits, Spend(**journal.get_spend(run_id)), daily_budget),
            approvals=ApprovalManager(approve),
            inbox=Inbox(journal.list_messages(run_id)),
            listeners=list(listeners),
            history=history,
            step_states=journal.get_step_states(run_id),
            is_private=any(isinstance(event, events.RunMarkedPrivate) for event in history),
            root_task=root_task,
        )
        return run_state, events.RunStarted(run_id, record.kind, record.title, resumed=bool(history))

    run_state, started_event = await run_in_thread(claim_run)
    run = Run(run_state)
    inbox_task = asyncio.create_task(_poll_inbox(run))
    failure: BaseException | None = None
    context_token = RUN_LOOP.set(root_task.get_loop())
    try:
        with run.activate_scope():
            run.emit_event(started_event)
            yield run
    except BaseException as error:
        failure = error
    RUN_LOOP.reset(context_token)
    run_state.is_closing = True
    inbox_task.cancel()
    if run_state.abort_error:
        root_task.uncancel()
    failure = run_state.abort_error or failure
    await _close_run(run, failure)
    if failure := failure or run_state.abort_error:
        raise failure


def _raise_open_file_limit() -> None:
    """Raise RLIMIT_NOFILE to OPEN_FILE_LIMIT. One run's connections can reach the macOS default of 256."""
    if sys.platform != "win32":
        import resource

        soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < soft_limit < OPEN_FILE_LIMIT:
            with suppress(ValueError, OSError):
                resource.setrlimit(
                    resource.RLIMIT_NOFILE,
                    (hard_limit if 0 < hard_limit < OPEN_FILE_LIMIT else OPEN_FILE_LIMIT, hard_limit),
                )


async def _poll_inbox(run: Run) -> None:
    try:
        while not any(message.kind == "stop" for message in run.inbox.messages):
            await asyncio.sleep(INBOX_POLL_INTERVAL_SECONDS)
            await run.read_inbox()
        run.abort_run(RunInterruptedError("The run was asked to stop."))
    except StorageError as error:
        run.abort_run(error)


async def _close_run(run: Run, failure: BaseException | None) -> None:
    if failure is None:
        status, reason = run.state.final_status
    elif isinstance(failure, RunInterruptedError) or not isinstance(failure, Exception):
        status = "interrupted"
        reason = ""
    else:
        status = "partial" if isinstance(failure, LimitReachedError) else "failed"
        reason = redaction.describe_error(failure)
    try:
        run.emit_event(events.RunStopped(status, reason, run.budget.settled_spend._asdict()))
        run.enqueue_write(run.journal_writer.set_status, status, reason)
    finally:
        with suppress(StorageError):
            await run.call_journal(run.journal_writer.release_lock)
        run.state.write_executor.shutdown(wait=False)
        if run.budget.daily_budget:
            await run.budget.daily_budget.flush_writes()


@asynccontextmanager
async def ensure_run(
    name: str,
    settings: Settings | None = None,
    *,
    approve: Approver = False,
    listeners: Sequence[Listener] = (),
    daily_budget: DailyBudget | None = None,
) -> AsyncIterator[Run]:
    """Yield a child scope of the current run or, if there is none, a new run on an in-memory journal."""
    if parent := CURRENT_RUN.get():
        with parent.create_child(name).activate_scope() as run:
            yield run
        return
    with Journal.open(None) as journal:
        run_id = journal.create_run(name, name, {})
        limits = get_spend_limits(settings or Settings.load())
        async with open_run(
            journal, run_id, limits, approve=approve, listeners=listeners, daily_budget=daily_budget
        ) as run:
            yield run
