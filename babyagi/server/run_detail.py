"""Builds the detailed view of a run from its journal."""

import re
import time
from collections.abc import Sequence

from babyagi import events
from babyagi.api import run_control
from babyagi.journal import Journal, RunRecord
from babyagi.journal.uploads import list_uploads
from babyagi.server.approvals import format_arguments
from babyagi.server.schemas import Approval, RunDetail
from babyagi.service import Service
from babyagi.service.limits import find_reached_limit, get_run_limits
from babyagi.tasks import Task
from babyagi.tools.output_files import read_output_files
from babyagi.ui import formatting
from babyagi.ui.approval import escape_nonprintable

MAX_EXCERPT_CHARS = 240
URL_OR_MARKUP_PATTERN = re.compile(r" ?\((?:https?|file):[^\s)]*\)|\*\*|^(?:#+|[-*]) ", re.MULTILINE)


def build_run_detail(service: Service, run: RunRecord) -> RunDetail:
    journal = service.reader
    history = run_control.load_display_history(journal, run)
    state = run_control.build_loop_state(history)
    progress_events = (event for event in history if not isinstance(event, events.RunStarted | events.RunStopped))
    approval_requests = run_control.list_pending_approvals(journal, run, history)
    is_running = run.status == "running"
    active_seconds, is_working = _measure_active_time(history, is_running=is_running)
    limits = get_run_limits(service.settings, run)
    if "max_searches" not in run.spec.get("settings", {}):  # A table job extends the default limit for its rows.
        limits["max_searches"] += state.table.search_allowance
    return RunDetail.model_validate(
        vars(run)
        | {
            "spend": journal.get_spend(run.id),
            "limits": limits,
            "reached_limit": find_reached_limit(run, history),
            "resumable": run_control.is_resumable(run),
            "brief": state.brief,
            "tasks": [vars(task) | {"excerpt": _make_excerpt(task)} for task in state.tasks.values()],
            "queue": [task.id for task in state.queue],
            "approvals": list(map(_describe_approval, approval_requests)),
            "waiting": bool(approval_requests),
            "news": list(filter(None, map(formatting.format_persistent_event, progress_events))),
            "planning": is_running and bool(state.active_plannings),
            "writing": is_running
            and state.has_plan
            and not (state.report or state.active_plannings or state.get_tasks_in_state("running")),
            "active_seconds": active_seconds,
            "is_working": is_working,
            "open_question": "" if state.report else state.cycle.question,
            "unread_messages": [
                message.data["text"]
                for message in journal.list_messages(run.id, state.last_read_message_id)
                if message.kind == "tell"
            ],
            "has_open_table": _has_open_table(history),
            "reports": len(state.reports),
            "files": list(get_output_files(journal, run.id)),
            "attachments": list(map(vars, list_uploads(journal.database, run.id))),
        }
    )


def get_output_files(journal: Journal, run_id: str) -> dict[str, str]:
    """Return the blob key of each file that the run wrote, by file name."""
    return {
        name: output_file.content_hash
        for name, output_file in read_output_files(journal, run_id).items()
        if output_file.is_persisted
    }


def _make_excerpt(task: Task) -> str:
    plain_text = URL_OR_MARKUP_PATTERN.sub("", task.result[: MAX_EXCERPT_CHARS * 4])
    return formatting.format_one_line(plain_text, MAX_EXCERPT_CHARS)


def _describe_approval(request: events.InboxApprovalOpened) -> Approval:
    return Approval(
        id=request.question,
        tool=request.tool,
        details=escape_nonprintable(request.details),
        arguments=format_arguments(request.tool, request.details),
    )


def _has_open_table(history: Sequence[events.Event]) -> bool:
    for event in reversed(history):
        if not event.scope and isinstance(event, events.TableDefined | events.CellsFilled | events.ReportWritten):
            return not isinstance(event, events.ReportWritten)
    return False


def _measure_active_time(history: Sequence[events.Event], *, is_running: bool) -> tuple[float, bool]:
    """Return the seconds of work, and whether they are increasing.

    A run is idle while it is stopped or crashed, waits for an approval, or waits for its next cycle.
    """
    active_seconds = previous_time = 0.0
    is_open = is_between_cycles = is_working = False
    approval_ids = set[str]()
    for event in history:
        if is_working and not isinstance(event, events.RunStarted):
            active_seconds += max(0, event.time - previous_time)
        previous_time = event.time
        match event:
            case events.RunStarted() | events.RunStopped():
                is_open, is_between_cycles = isinstance(event, events.RunStarted), False
                approval_ids.clear()
            case events.ReportWritten() if not event.scope:
                is_between_cycles = True
            case events.CycleStarted() | events.TaskStarted() | events.PlanningStarted():
                is_between_cycles = False
            case events.InboxApprovalOpened():
                approval_ids.add(event.question)
            case events.InboxApprovalClosed():
                approval_ids.discard(event.question)
        is_working = is_open and not is_between_cycles and not approval_ids
    if is_working and is_running:
        return active_seconds + max(0, time.time() - previous_time), True
    return active_seconds, False
