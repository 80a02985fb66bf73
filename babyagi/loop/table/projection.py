"""Tells the user what a table job will cost, once its first rows are done."""

from statistics import fmean

from babyagi.events import Notice
from babyagi.loop.state import LoopState
from babyagi.run import Run
from babyagi.tasks import Task

SAMPLE_ROW_COUNT = 5


class CostProjector:
    """Samples the first rows to start: the first to finish are the cheapest, as they need no retry."""

    def __init__(self, run: Run, state: LoopState, reserved_fraction: float) -> None:
        self._run = run
        self._state = state
        self._usable_dollars = run.budget.limits.dollars * (1 - reserved_fraction)
        self._sample: list[Task] = []
        self._start_dollars = run.budget.settled_spend.dollars
        self._row_count = sum(state.tasks[task_id].is_open for task_id in state.table.row_tasks)
        self._is_done = self._row_count <= SAMPLE_ROW_COUNT

    def start_row(self, task: Task) -> None:
        """Add `task` to the sample, unless part of it was paid for before a resume."""
        if len(self._sample) < SAMPLE_ROW_COUNT and task.id not in self._state.reopened_task_ids:
            self._sample.append(task)

    def report_projection(self) -> None:
        if self._is_done or len(self._sample) < SAMPLE_ROW_COUNT or any(task.is_open for task in self._sample):
            return
        self._is_done = True
        if not (costs := [task.cost for task in self._sample if task.cost]):  # The model is free or has no price.
            return
        row_dollars = fmean(costs)
        total_dollars = self._start_dollars + row_dollars * self._row_count
        text = (
            f"Projected cost: about ${total_dollars:,.{2 if total_dollars >= 0.1 else 4}f} in all, "
            f"at ${row_dollars:.4f} for each of {self._row_count:,} rows."
        )
        if total_dollars > self._usable_dollars:
            affordable_count = max(0, int((self._usable_dollars - self._start_dollars) / row_dollars))
            text += (
                f" The budget of ${self._run.budget.limits.dollars:g} covers about {affordable_count:,} of them: "
                "resume with a higher --budget to fill the rest."
            )
        self._run.emit_event(Notice(text))
