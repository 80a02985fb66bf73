"""The Rich renderable that shows a run's tasks, progress and spend."""

import time
from collections import Counter
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from babyagi import events
from babyagi.run.budget import Spend
from babyagi.tasks import TaskState
from babyagi.text import format_count
from babyagi.ui import formatting

_MAX_LINE_COUNT = 24
_SPINNER_FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_STATE_STYLES = {"pending": ("·", "dim"), "done": ("✓", "green"), "failed": ("✗", "red"), "dropped": ("-", "dim")}
_STATE_PRIORITIES = {"running": 0, "pending": 1, "failed": 2, "done": 3, "dropped": 4}


@dataclass
class _TaskRow:
    id: int
    name: str
    state: TaskState = "pending"
    detail: str = ""
    start_time: float = 0
    end_time: float = 0


class Dashboard:
    def __init__(self) -> None:
        self._rows: dict[tuple[str, int], _TaskRow] = {}  # By (scope, id): each loop of a flow numbers from 1.
        self._progress_by_label: dict[str, events.Progress] = {}
        self._settled_spend = self._limits = Spend()
        self._reserved_dollars = 0.0
        self._planning_count = 0
        self._activity = ""
        self._start_time = time.time()

    def apply_event(self, event: events.Event) -> None:
        match event:
            case events.TaskAdded():
                self._get_row(event, event.task).name = formatting.format_one_line(event.name)
            case events.TaskStarted():
                row = self._get_row(event, event.task)
                row.state = "running"
                row.start_time = event.time
                row.detail = ""
                row.name = formatting.format_one_line(event.name) or row.name
            case events.TaskFinished():
                source_count = len(event.sources)
                self._finish_row(
                    event, event.task, "done", format_count(source_count, "source") if source_count else ""
                )
            case events.TaskFailed():
                self._finish_row(event, event.task, "failed", formatting.format_one_line(event.error))
            case events.TaskDropped():
                self._finish_row(event, event.task, "dropped", "dropped")
            case events.TaskReopened():
                self._finish_row(event, event.task, "pending", "")
            case events.ToolCalled() if (task_id := formatting.get_task_id(event)) is not None:
                self._get_row(event, task_id).detail = formatting.format_tool_call(event)
            case events.ToolCalled():
                self._activity = formatting.format_tool_call(event)
            case events.PlanningStarted():
                self._planning_count += 1
            case events.PlanningFinished():
                self._planning_count = max(0, self._planning_count - 1)
            case events.Progress() if event.total and event.done >= event.total:
                self._progress_by_label.pop(event.label, None)
            case events.Progress():
                self._progress_by_label[event.label] = event
            case events.SpendUpdated():
                self._settled_spend = Spend(**event.spend)
                self._limits = Spend(**event.limits)
                self._reserved_dollars = event.reserved
            case events.CycleStarted():
                self._rows = {key: row for key, row in self._rows.items() if row.state in ("pending", "running")}

    def _get_row(self, event: events.Event, task_id: int) -> _TaskRow:
        scope = event.scope
        while scope and (scope, task_id) not in self._rows and not isinstance(event, events.TaskAdded):
            scope = scope.rpartition("/")[0]
        return self._rows.setdefault((scope, task_id), _TaskRow(task_id, f"Task {task_id}"))

    def _finish_row(self, event: events.Event, task_id: int, state: TaskState, detail: str) -> None:
        row = self._get_row(event, task_id)
        row.state = state
        row.detail = detail
        row.end_time = event.time

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        now = time.time()
        spinner = "*" if options.ascii_only else _SPINNER_FRAMES[int(now * 10) % len(_SPINNER_FRAMES)]
        line_budget = min(console.height - 1, _MAX_LINE_COUNT)
        footer = [
            *map(_render_progress_bar, list(self._progress_by_label.values())[:3]),
            self._render_status(spinner, now),
            self._render_spend(),
        ][-max(line_budget, 1) :]
        line_budget -= len(footer) + 1
        rows = list(self._rows.values())
        if rows and line_budget > 1:
            rows_by_priority = sorted(rows, key=lambda row: (_STATE_PRIORITIES[row.state], -row.end_time))
            visible_row_ids = {
                id(row)
                for row in (rows_by_priority if len(rows) <= line_budget else rows_by_priority[: line_budget - 1])
            }
            yield _render_table([row for row in rows if id(row) in visible_row_ids], spinner, now, options.max_width)
            if len(visible_row_ids) < len(rows):
                yield _render_line((f"  and {len(rows) - len(visible_row_ids)} more", "dim"))
            yield Text()
        yield from footer

    def _render_status(self, spinner: str, now: float) -> Text:
        counts = Counter(row.state for row in list(self._rows.values()))
        state_labels: dict[TaskState, str] = {
            "done": "done",
            "running": "running",
            "pending": "waiting",
            "failed": "failed",
        }
        details = [f"{counts[state]} {name}" for state, name in state_labels.items() if counts[state]] or [
            self._activity
        ]
        phase = "Working"
        if self._planning_count and not counts["running"]:
            phase = "Planning"
        elif counts and not (counts["running"] or counts["pending"] or self._progress_by_label):
            phase = "Writing the report"
        summary = " · ".join(filter(None, [_format_duration(now - self._start_time), *details]))
        return _render_line((f"{spinner} {phase}", "bold cyan"), (f"  {summary}", ""))

    def _render_spend(self) -> Text:
        settled_spend = self._settled_spend
        limits = self._limits
        if not limits.dollars and not settled_spend.tokens:
            return Text()
        if settled_spend.local_seconds and not settled_spend.dollars:
            usage = settled_spend.local_seconds
            limit = limits.local_seconds
            usage_text = f"{_format_duration(usage)} of {_format_duration(limit)} model time"
        elif settled_spend.unpriced_tokens:
            usage = settled_spend.unpriced_tokens
            limit = limits.unpriced_tokens
            usage_text = f"cost unknown, limit {limit:,} tokens"
        else:
            usage = settled_spend.dollars
            limit = limits.dollars
            usage_text = f"${usage:.4f} of ${limit:.2f}"
            usage_text += f" (+ ${self._reserved_dollars:.4f} reserved)" if self._reserved_dollars else ""
        filled_width = min(12, round(12 * usage / limit)) if limit else 0
        return _render_line(
            ("  " + "━" * filled_width, "yellow" if filled_width > 9 else "green"),
            ("─" * (12 - filled_width), "dim"),
            (f" {usage_text}", ""),
            (f" · {settled_spend.searches} of {limits.searches} searches · {settled_spend.tokens:,} tokens", "dim"),
        )


def _render_line(*parts: tuple[str, str]) -> Text:
    return Text.assemble(*parts, no_wrap=True, overflow="ellipsis")


def _format_duration(seconds: float) -> str:
    minutes, seconds = divmod(max(0, int(seconds)), 60)
    return f"{minutes}:{seconds:02}"


def _render_table(rows: list[_TaskRow], spinner: str, now: float, width: int) -> Table:
    table = Table.grid(padding=(0, 1), expand=True)
    table.width = min(width, 140)
    table.add_column(width=1)
    table.add_column(justify="right", style="dim", no_wrap=True)
    table.add_column(ratio=3, no_wrap=True)
    table.add_column(ratio=2, no_wrap=True)
    table.add_column(justify="right", style="dim", no_wrap=True, min_width=4)
    for row in rows:
        is_running = row.state == "running"
        symbol, color = _STATE_STYLES.get(row.state, (spinner, "cyan"))
        elapsed_text = (
            _format_duration((now if is_running else row.end_time) - row.start_time)
            if row.start_time and row.state != "pending"
            else ""
        )
        name = Text(row.name, "dim" if color == "dim" else "")
        table.add_row(
            Text(symbol, color), str(row.id), name, Text(row.detail, "cyan" if is_running else "dim"), elapsed_text
        )
    return table


def _render_progress_bar(progress: events.Progress) -> RenderableType:
    line = Table.grid(padding=(0, 1))
    line.add_column(width=1)
    line.add_column(width=12)
    line.add_column(no_wrap=True)
    percentage = formatting.format_percentage(progress)
    bar = ProgressBar(progress.total if percentage else None, progress.done, width=12, complete_style="cyan")
    line.add_row("", bar, Text(f"{percentage} {formatting.format_one_line(progress.label)}".lstrip()))
    return line
