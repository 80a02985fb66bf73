"""The earlier reports that a report of what is new must not repeat."""

from functools import partial

from babyagi import events
from babyagi.loop.state import LoopState, has_new_findings
from babyagi.loop.stop_reason import COMPLETION_MESSAGES
from babyagi.run import Run

OBJECTIVE_RUN_KIND = "objective"
MAX_PREVIOUS_REPORT_COUNT = 7


def join_previous_reports(state: LoopState, previous_run_reports: list[events.ReportWritten]) -> str:
    """Return the text that a `since` report must not repeat, excluding the current cycle's own partial report."""
    previous_cycle_reports = [
        report_event for cycle, report_event in reversed(state.last_reports.items()) if cycle < state.cycle.cycle
    ]
    report_bodies = (
        [
            report_event.body
            for report_event in [*previous_cycle_reports, *previous_run_reports]
            if has_new_findings(report_event)
        ]
        if state.cycle.since
        else []
    )
    return "\n\n".join(report_bodies[:MAX_PREVIOUS_REPORT_COUNT])


async def load_previous_reports(run: Run, objective: str) -> list[events.ReportWritten]:
    """Return the complete reports of earlier runs with the same objective and files, newest first."""
    journal = run.journal
    current_record = await run.call_journal(journal.find_run, run.id)
    reports: list[events.ReportWritten] = []
    for other_record in await run.call_journal(partial(journal.list_runs, kind=OBJECTIVE_RUN_KIND, title=objective)):
        if sum(map(has_new_findings, reports)) >= MAX_PREVIOUS_REPORT_COUNT:
            break
        if other_record.created < current_record.created and other_record.spec["settings"].get(
            "files"
        ) == current_record.spec["settings"].get("files"):
            history = events.parse_events(await run.call_journal(journal.list_events, other_record.id))
            if any(isinstance(event, events.RunMarkedPrivate) for event in history):
                run.mark_private()
            reports += reversed(_extract_complete_reports(history))
    return reports


def _extract_complete_reports(history: list[events.Event]) -> list[events.ReportWritten]:
    cycle = events.CycleStarted(0)
    reports = {}
    for event in history:
        if isinstance(event, events.CycleStarted):
            cycle = event
        elif (
            isinstance(event, events.ReportWritten) and event.stop_reason in COMPLETION_MESSAGES and not cycle.question
        ):
            reports[cycle.cycle] = event
    return list(reports.values())
