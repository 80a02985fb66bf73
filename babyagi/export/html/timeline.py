"""Computes the SVG coordinates of the task timeline."""

from dataclasses import dataclass
from itertools import pairwise

from babyagi.tasks import Task

TIMELINE_WIDTH_PX = 760
_PLOT_LEFT_PX = 300
_PLOT_RIGHT_PX = 744
_PLOT_TOP_PX = 28
_MAX_IDLE_SECONDS = 120  # A longer period with no running task is collapsed to a narrow break.
_BREAK_WIDTH_FRACTION = 0.04
_MIN_TICK_SPACING_PX = 64


@dataclass(frozen=True)
class TimelineBar:
    task: Task
    left: float
    right: float
    center_y: float
    duration_text: str

    @property
    def percents(self) -> tuple[float, float]:
        """The bar's offset and width in percent, for the narrow layout."""
        pixels_per_percent = (_PLOT_RIGHT_PX - _PLOT_LEFT_PX) / 100
        return round((self.left - _PLOT_LEFT_PX) / pixels_per_percent, 1), round(
            (self.right - self.left) / pixels_per_percent, 1
        )


@dataclass(frozen=True)
class Timeline:
    bars: list[TimelineBar]
    edges: list[tuple[str, str]]  # (CSS class, SVG path).
    ticks: list[tuple[float, str]]
    breaks: list[tuple[float, float, str]]
    row_height: int
    height: int
    active_duration_text: str


def format_duration(seconds: float) -> str:
    for unit_seconds, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= 2 * unit_seconds:
            return f"{seconds / unit_seconds:.0f} {unit}"
    return f"{round(seconds, 1 if seconds < 10 else 0):g} s"


def build_timeline(tasks: list[Task]) -> Timeline:
    spans = {task.id: (task.started, max(task.started, task.ended or 0)) for task in tasks if task.started is not None}
    active_intervals: list[list[float]] = []
    for start, end in sorted(spans.values()):
        if active_intervals and start - active_intervals[-1][1] <= _MAX_IDLE_SECONDS:
            active_intervals[-1][1] = max(active_intervals[-1][1], end)
        else:
            active_intervals.append([start, end])
    active_seconds = sum(end - start for start, end in active_intervals)
    break_width = (_PLOT_RIGHT_PX - _PLOT_LEFT_PX) * min(_BREAK_WIDTH_FRACTION, 0.3 / (len(active_intervals) or 1))
    pixels_per_second = (_PLOT_RIGHT_PX - _PLOT_LEFT_PX - break_width * max(0, len(active_intervals) - 1)) / (
        active_seconds or 1
    )

    def get_x_position(timestamp: float) -> float:
        elapsed_durations = [min(timestamp, end) - start for start, end in active_intervals if start <= timestamp]
        return round(
            _PLOT_LEFT_PX + sum(elapsed_durations) * pixels_per_second + (len(elapsed_durations) - 1) * break_width, 1
        )

    row_height = 22 if len(tasks) <= 40 else 16
    bars = {}
    for index, task in enumerate(tasks):
        center_y = _PLOT_TOP_PX + (index + 0.5) * row_height
        if span := spans.get(task.id):
            left = get_x_position(span[0])
            bars[task.id] = TimelineBar(
                task, left, max(left + 3, get_x_position(span[1])), center_y, format_duration(span[1] - span[0])
            )
        else:
            bars[task.id] = TimelineBar(task, _PLOT_RIGHT_PX, _PLOT_RIGHT_PX + 6, center_y, "")
    edges = [
        ("after" if predecessor_id in task.after else "parent", _build_edge_path(bars[predecessor_id], bars[task.id]))
        for task in tasks
        for predecessor_id in dict.fromkeys([*task.after, task.parent])
        if predecessor_id is not None and predecessor_id in bars
    ]
    tick_intervals = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 86400)
    tick_interval = next(
        (
            tick_interval
            for tick_interval in tick_intervals
            if tick_interval * pixels_per_second >= _MIN_TICK_SPACING_PX
        ),
        int(active_seconds),
    )
    ticks = []
    elapsed_seconds = 0.0
    for start, end in active_intervals:
        tick_offsets = range(
            -int(-elapsed_seconds // tick_interval) * tick_interval,
            int(elapsed_seconds + end - start) + 1,
            tick_interval,
        )
        ticks += [
            (
                get_x_position(start + offset - elapsed_seconds),
                format_duration(offset) if tick_interval >= 60 else f"{offset} s",
            )
            for offset in tick_offsets
        ]
        elapsed_seconds += end - start
    breaks = [
        (get_x_position(end), break_width, format_duration(start - end))
        for (_, end), (start, _) in pairwise(active_intervals)
    ]
    return Timeline(
        list(bars.values()),
        edges,
        ticks,
        breaks,
        row_height,
        _PLOT_TOP_PX + row_height * len(tasks) + 4,
        format_duration(active_seconds),
    )


def _build_edge_path(source: TimelineBar, target: TimelineBar) -> str:
    x = min(source.right, target.left)
    top = source.center_y
    bottom = target.center_y
    return f"M{x} {top}C{x + 6} {top} {x - 6} {bottom} {target.left} {bottom}"
