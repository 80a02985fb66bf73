"""Formats events as lines of text for logs and the dashboard."""

import re

from babyagi import events
from babyagi.run.budget import Spend
from babyagi.text import collapse_whitespace, truncate_to_width
from babyagi.ui.escape import sanitize_for_terminal


def format_one_line(text: str, max_chars: int = 200) -> str:
    line = collapse_whitespace(sanitize_for_terminal(text[: max_chars * 4]))
    return truncate_to_width(line, max_chars)


def get_task_id(event: events.Event) -> int | None:
    """Return the id of the innermost task in `event.scope`, or None."""
    task_ids = re.findall(r"(?:^|/)task-(\d+)", event.scope)
    return int(task_ids[-1]) if task_ids else None


def format_tool_call(event: events.ToolCalled) -> str:
    return format_one_line(f"{event.tool} {next(iter(event.arguments.values()), '')}", 140)


def format_percentage(progress: events.Progress) -> str:
    """Return the percentage done, or "" if `progress.total` is at most 1."""
    return f"{progress.done * 100 // progress.total}%" if progress.total > 1 else ""


def format_run_stopped(event: events.RunStopped) -> str:
    status = "Stopped early" if event.status == "partial" else event.status.capitalize()
    reason = format_one_line(event.reason, 2000).rstrip(".")
    return f"{status}{': ' if reason else ''}{reason} ({Spend(**event.spend)})"


def format_persistent_event(event: events.Event) -> str:
    """Return the line for an event that stays visible after the run, or "" for any other event."""
    match event:
        case events.RunStarted():
            return f"{'Resuming' if event.resumed else 'Run'} {event.run}: {format_one_line(event.title)}"
        case events.Notice():
            return sanitize_for_terminal(event.text)
        case events.CycleStarted() if event.question:
            return f"Follow-up: {format_one_line(event.question)}"
        case events.CycleStarted() if event.cycle > 1:
            return f"Cycle {event.cycle}"
        case events.GuidanceAdded():
            return f"Guidance: {format_one_line(event.text)}"
        case events.ApprovalAnswered() if not event.allowed:
            return format_one_line(f"Not allowed: {event.tool}. {event.reason}", 400)
        case events.TaskFailed():
            return f"Task {event.task} failed: {format_one_line(event.error, 400)}"
        case events.PlanningFinished() if event.error:
            return f"Planning failed: {format_one_line(event.error, 400)}"
        case events.FileSaved():
            return f"Saved {format_one_line(event.path, 4096)}"
        case events.RunStopped():
            return format_run_stopped(event)
    return ""


def format_step_event(event: events.Event) -> str:
    """Return the log line for a task or tool event, or "" for any other event."""
    label = f"Task {task_id}" if (task_id := get_task_id(event)) is not None else "Tool"
    match event:
        case events.TaskAdded():
            return f"Task {event.task} added: {format_one_line(event.name)}"
        case events.TaskStarted():
            return f"Task {event.task} started"
        case events.TaskFinished():
            return f"Task {event.task} done"
        case events.TaskDropped():
            return f"Task {event.task} dropped"
        case events.TaskReopened():
            return f"Task {event.task} will be tried again"
        case events.ToolCalled():
            return f"{label}: {format_tool_call(event)}"
        case events.ToolFailed():
            return f"{label}: {format_one_line(f'{event.tool} failed: {event.error}')}"
    return ""
