"""Runs an objective's cycles: a task loop and a report, repeated for follow-ups and --continuous."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Protocol

from babyagi import events
from babyagi.chains.plan_schema import TaskProposal
from babyagi.concurrency import cancel_tasks
from babyagi.loop.commands import CommandHandler, Reviewer
from babyagi.loop.context import LoopContext
from babyagi.loop.previous_reports import join_previous_reports, load_previous_reports
from babyagi.loop.reporter import Reporter
from babyagi.loop.revision import Reviser, is_revision, is_wording_request
from babyagi.loop.stop_reason import COMPLETION_MESSAGES, FILE_NOT_SAVED, ROWS_FAILED, StopReason
from babyagi.loop.table.job import TableJob
from babyagi.loop.task_loop import TaskLoop
from babyagi.sources.manager import SourceManager

_CONTINUABLE_STOP_CODES = (
    *COMPLETION_MESSAGES,
    "no_sources",
    "tasks_failed",
    "planning_failed",
    FILE_NOT_SAVED,
    ROWS_FAILED,
)


class ReportSink(Protocol):
    """Saves reports to the files that the user asked for."""

    async def validate_requests(self) -> None:
        """Check the files that the current cycle must produce, before it spends anything."""

    async def save_files(self, stop: StopReason) -> StopReason:
        """Save the report that was just recorded. Return `stop`, or the reason that a file is missing."""

    async def handle_save_request(self, message: str) -> bool:
        """If `message` only asks for files, save the latest report to them and return True."""


@dataclass(frozen=True)
class CycleRunner:
    """Runs an objective's cycles.

    Attributes:
        context: The objective, its run and its state.
        source_manager: Its caches are cleared between continuous cycles.
        commands: Applies the user's input.
        task_loop: Plans and executes the tasks of a cycle that is not a table job.
        table_job: Defines, fills and reports a table.
        reporter: Writes a new report.
        reviser: Revises the previous report.
        sink: Saves each cycle's report.
    """

    context: LoopContext
    source_manager: SourceManager
    commands: CommandHandler
    task_loop: TaskLoop
    table_job: TableJob
    reporter: Reporter
    reviser: Reviser
    sink: ReportSink

    async def run_cycles(self, reviewer: Reviewer | None = None) -> StopReason:
        """Run or resume the objective until no further cycle is due, and return the stop reason of the last one.

        Args:
            reviewer: Reviews the first plan before any task starts.

        Raises:
            ModelError: The first plan could not be created.
        """
        context, state = self.context, self.context.state
        previous_run_reports = (
            await load_previous_reports(context.run, context.objective) if context.settings.since_last else []
        )
        if not state.cycle.cycle:
            context.start_cycle(1, since=previous_run_reports[0].next_since if previous_run_reports else "")
        elif state.report and state.report.stop_reason in COMPLETION_MESSAGES:
            last_read_message_id, stop_code = state.last_read_message_id, state.report.stop_reason
            if not await self._start_next_cycle() and state.last_read_message_id != last_read_message_id:
                return StopReason(stop_code, COMPLETION_MESSAGES[stop_code])  # The only commands were to save files.
        await self.sink.validate_requests()
        self.task_loop.reopen_tasks()
        if reviewer and not state.is_reviewed and not state.started_task_ids:
            await self._review_plan(reviewer)
        while True:
            stop = await self._run_tasks()
            if state.table.is_current:
                report = await self.table_job.write_report(stop)
            elif is_revision(state):
                report, stop = await self.reviser.revise_report(stop)
            else:
                report = await self.reporter.write_report(stop, join_previous_reports(state, previous_run_reports))
            spend = context.run.budget.settled_spend._asdict()
            context.record_event(replace(report, status=stop.status, stop_text=stop.message, spend=spend))
            stop = await self.sink.save_files(stop)
            if stop.code not in _CONTINUABLE_STOP_CODES or not await self._start_next_cycle():
                return stop
            await self.sink.validate_requests()

    async def _review_plan(self, reviewer: Reviewer) -> None:
        state = self.context.state
        if not await self.table_job.queue_rows():
            if not state.has_plan:
                await self.task_loop.create_plan(can_ask_questions=not state.guidance)
            if await self.commands.ask_questions(reviewer):
                await self.task_loop.create_plan()
            await self.table_job.queue_rows()
        await self.commands.review_tasks(reviewer)

    async def _run_tasks(self) -> StopReason:
        context, state = self.context, self.context.state
        self.commands.apply_commands()
        listener_task = asyncio.create_task(self.commands.listen_for_commands())
        try:
            if table_stop := await self.table_job.fill_table():
                return table_stop
            if is_wording_request(state.cycle.question) and not state.cycle_tasks:
                return StopReason("objective_met", COMPLETION_MESSAGES["objective_met"])
            stop = await self.task_loop.run_tasks()
            if state.is_table_requested:
                if table_stop := await self.table_job.fill_table():
                    return table_stop
                # The table planner found no rows or columns in the request, so it becomes an ordinary task.
                context.add_task(TaskProposal(state.cycle.question or context.objective))
                stop = await self.task_loop.run_tasks()
        finally:
            await cancel_tasks(listener_task)
        for task in state.get_tasks_in_state("pending") if stop.code == "objective_met" else []:
            context.record_event(events.TaskDropped(task.id))
        return stop

    async def _start_next_cycle(self) -> bool:
        """Return whether the loop continues, for unread commands or, after waiting until it is due, the next cycle."""
        context = self.context
        await context.run.read_inbox()
        cycle = context.state.cycle
        last_report = context.state.report
        if context.settings.continuous:
            next_cycle_time = cycle.time + context.settings.every
            if next_cycle_time > time.time():
                start_text = time.strftime("%a %H:%M:%S", time.localtime(next_cycle_time))
                context.run.emit_event(events.Notice(f"The next cycle starts at {start_text}."))
            with suppress(TimeoutError):
                await asyncio.wait_for(self.commands.wait_for_command(), next_cycle_time - time.time())
            self.source_manager.clear_caches()
            context.start_cycle(cycle.cycle + 1, since=last_report.next_since if last_report else cycle.since)
            return True
        if not (messages := self.commands.get_unread_commands()):
            return False
        if messages[0].kind == "tell" and await self.sink.handle_save_request(messages[0].data["text"]):
            context.record_event(events.InboxRead(messages[0].id))
            return await self._start_next_cycle()
        if messages[0].kind == "tell":
            self.source_manager.add_user_text(messages[0].data["text"])
            context.start_cycle(cycle.cycle + 1, question=messages[0].data["text"])
            context.record_event(events.InboxRead(messages[0].id))
        return True
