"""What every component of the task loop shares: the objective, the run, and the state that their events change."""

import asyncio
from collections.abc import Callable, Sequence

from babyagi import events
from babyagi.chains.plan_schema import TaskProposal
from babyagi.chains.prompt_builder import Goal
from babyagi.loop.state import LoopState
from babyagi.run import Listener, Run
from babyagi.settings import DEFAULT_INITIAL_TASK, Settings
from babyagi.tasks import Task, normalize_task_name

REPORT_BUDGET_FRACTION = 0.2


class LoopContext:
    """Records the loop's events. It holds no model, source, tool or memory: each component is given those it needs.

    Args:
        objective: The user's objective.
        settings: The run's settings.
        run: The scope in which the loop runs.
        user_tool_groups: The tool groups of a task that the user adds, for which no planner selects any.
    """

    def __init__(self, objective: str, settings: Settings, run: Run, user_tool_groups: Sequence[str] = ()) -> None:
        self.objective = objective
        self.settings = settings
        self.run = run
        self.state = LoopState(run.history, use_labels=True)
        self.change_event = asyncio.Event()
        self.needs_table: Callable[[], bool] = bool  # Whether a requested file is a spreadsheet.
        self._user_tool_groups = user_tool_groups
        self._listeners: list[Listener] = []

    @property
    def max_task_count(self) -> int:
        """The task limit. The rows of a table job count toward it only if the user set it."""
        is_explicit = "max_tasks" in self.settings.origins
        return self.settings.max_tasks + (0 if is_explicit else self.state.table.row_task_count)

    @property
    def goal(self) -> Goal:
        state = self.state
        return Goal(
            self.objective,
            state.brief,
            state.guidance,
            state.cycle.question,
            state.cycle.since,
            self.settings.depth,
            self.needs_table(),
        )

    def create_child_run(self, name: str) -> Run:
        """Return a child scope that cannot spend the REPORT_BUDGET_FRACTION reserved for the report."""
        return self.run.create_child(name, reserved_fraction=REPORT_BUDGET_FRACTION)

    def add_listener(self, listener: Listener) -> None:
        """Call `listener` with each recorded event, after `state` has applied it."""
        self._listeners.append(listener)

    def record_event(self, event: events.Event) -> None:
        self.run.emit_event(event)
        self.state.apply_event(event)
        self.change_event.set()
        for listener in self._listeners:
            listener(event)

    def publish_passages(self, task: Task, passages: str) -> None:
        """Offer the planner what the initial search of `task` returned, while the task is running."""
        if task.state == "running":
            self.state.initial_passages[task.id] = passages
            self.change_event.set()

    def start_cycle(self, cycle_number: int, *, since: str = "", question: str = "") -> None:
        self.record_event(events.CycleStarted(cycle_number, since, question))
        if not question and normalize_task_name(initial_task := self.settings.initial_task) != normalize_task_name(
            DEFAULT_INITIAL_TASK
        ):
            self.add_task(TaskProposal(initial_task), by_user=True)

    def add_task(self, proposal: TaskProposal, *, parent_id: int | None = None, by_user: bool = False) -> Task | None:
        """Return a new task, or the existing one of that name. Only `by_user` may repeat a task that has ended."""
        if not normalize_task_name(proposal.name):
            return None
        existing_task = self.state.find_task(proposal.name)
        if existing_task and (existing_task.is_open or not by_user):
            return existing_task
        task_id = len(self.state.tasks) + 1
        dependency_ids = [
            dependency_id for dependency_id in proposal.dependency_ids if dependency_id in self.state.tasks
        ]
        group_names = list(self._user_tool_groups if by_user else proposal.tool_groups)
        self.record_event(
            events.TaskAdded(
                task_id,
                proposal.name,
                proposal.search_query,
                dependency_ids,
                group_names,
                proposal.read_uri,
                parent_id,
                by_user,
            )
        )
        return self.state.tasks[task_id]
