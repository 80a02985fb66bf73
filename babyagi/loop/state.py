"""The task loop's state. Only events change it, so replaying a run's events restores it."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import cache

from pydantic import TypeAdapter

from babyagi import events
from babyagi.journal.format_1 import has_report_findings
from babyagi.loop.table_state import TableState
from babyagi.reports import Report
from babyagi.tasks import Brief, Task, TaskState, normalize_task_name


def parse_report_event(event: events.ReportWritten) -> Report:
    """Return the fields of `event` that `Report` shares, as typed values."""
    return _get_report_adapter().validate_python(vars(event) | {"title": ""})


def has_new_findings(event: events.ReportWritten) -> bool:
    return has_report_findings(event.body) if event.has_findings is None else event.has_findings


@cache
def _get_report_adapter() -> TypeAdapter[Report]:
    return TypeAdapter(Report)


class LoopState:
    def __init__(self, history: Iterable[events.Event] = (), *, use_labels: bool = False) -> None:
        self._use_labels = use_labels  # Whether task results cite by label, for models, or by URI, for users.
        self.tasks: dict[int, Task] = {}
        self.guidance: list[str] = []
        self.reports: list[events.ReportWritten] = []
        self.last_reports: dict[int, events.ReportWritten] = {}  # By cycle number. A resume replaces the entry.
        self.planning_count = self.last_read_message_id = 0
        self.is_reviewed = False
        self.started_task_ids: set[int] = set()  # They count toward the task limit.
        self.reopened_task_ids: set[int] = set()
        self.table = TableState()
        self._start_cycle(events.CycleStarted(0))
        for event in history:
            self.apply_event(event)

    def _start_cycle(self, cycle: events.CycleStarted) -> None:
        self.cycle = cycle
        self.cycle_tasks: list[Task] = []
        self.queue: deque[Task] = deque()
        self.brief = Brief()
        self.has_plan = self.is_objective_met = False
        self.unplanned_task_ids: list[int] = []  # Ended tasks that no planning call has received.
        self.active_plannings: dict[int, events.PlanningStarted] = {}
        self.planner_request: str | None = None  # If not None, a planning call is due even without a new result.
        self.final_checks: list[str] = []
        self.answered_requirements: set[int] = set()
        self.missing_requirements: set[int] = set()
        self.unordered_task_count = 0
        self.findings: dict[int, events.TaskReopened] = {}  # By task id, for tasks that a limit stopped.
        # By task id: what a running task's initial search returned. Not journaled, as a resumed task sets it again.
        self.initial_passages: dict[int, str] = {}
        self.early_planned_task_ids: set[int] = set()  # Running tasks whose passages were sent to the planner.
        self.report: events.ReportWritten | None = None
        self._tasks_by_normalized_name: dict[str, Task] = {}
        # Tasks that run even after the objective is met: the user's, and started ones that the verdict may rely on.
        self._required_task_ids: set[int] = set()
        self._promoted_task_ids: set[int] = set()
        self._restart_task_ids: set[int] = set()

    def find_task(self, name: str) -> Task | None:
        return self._tasks_by_normalized_name.get(normalize_task_name(name))

    def get_ready_tasks(self) -> list[Task]:
        return list(self.iter_ready_tasks())

    def iter_ready_tasks(self) -> Iterator[Task]:
        runnable_tasks = (
            task for task in self.queue if not self.is_objective_met or task.id in self._required_task_ids
        )
        return (
            task for task in runnable_tasks if not any(self._is_blocking(self.tasks[task_id]) for task_id in task.after)
        )

    def _is_blocking(self, task: Task) -> bool:
        return task.state == "running" or (
            task.state == "pending" and (not self.is_objective_met or task.id in self._required_task_ids)
        )

    def get_tasks_in_state(self, *states: str) -> list[Task]:
        return [task for task in self.cycle_tasks if task.state in states]

    @property
    def is_table_requested(self) -> bool:
        """Whether the first plan chose a table job, and the table planner has yet to define it."""
        return self.brief.is_table and self.table.read_guidance_count is None

    @property
    def open_requirements(self) -> dict[int, str]:
        closed_requirements = self.answered_requirements | self.missing_requirements
        return {
            number: text for number, text in enumerate(self.brief.requirements, 1) if number not in closed_requirements
        }

    def apply_event(self, event: events.Event) -> None:
        self.table.apply_event(event)
        match event:
            case events.TableDefined():
                self.has_plan = True
                self.answered_requirements.update(self.open_requirements)  # Each cell has its own status.
                self.report = None
            case events.CycleStarted():
                for task in self.get_tasks_in_state("pending", "running"):
                    task.state = "dropped"
                self._start_cycle(event)
            case events.TaskAdded():
                self._add_task(event)
            case events.TaskStarted():
                self._set_task_state(event.task, "running").started = event.time
                self.started_task_ids.add(event.task)
                self.report = None
            case events.TaskFinished():
                task = self._end_task(event.task, "done", event.time)
                task.result = (self._use_labels and event.labelled_result) or event.result
                task.sources = event.sources
                task.cost = event.cost
                task.computed = event.computed
                if event.foreseen:
                    self.unplanned_task_ids.pop()
            case events.TaskFailed():
                self._end_task(event.task, "failed", event.time).error = event.error
                self.findings.pop(event.task, None)
                self._restart_task_ids |= {event.task} if event.afresh else set()
            case events.TaskReopened():
                if event.is_stale:
                    self.findings.pop(event.task, None)
                    self._restart_task_ids.add(event.task)
                    self.is_objective_met = False
                self._reopen_task(event.task)
                if event.findings:
                    self.findings[event.task] = event
            case events.TaskDropped():
                self._set_task_state(event.task, "dropped")
            case events.TaskPromoted():
                self._promote_task(self.tasks[event.task])
            case events.TasksOrdered():
                ranks = {task_id: index for index, task_id in enumerate(event.tasks)}
                sort_keys = {
                    task.id: -1 if task.id in self._promoted_task_ids else ranks.get(task.id, len(ranks))
                    for task in self.queue
                }
                self.queue = deque(sorted(self.queue, key=lambda task: sort_keys[task.id]))
                self.unordered_task_count = 0
            case events.PlanningStarted():
                self.planning_count = event.number
                self.active_plannings[event.number] = event
                self.early_planned_task_ids.update(self.initial_passages.keys() & event.results)
                self.planner_request = None
                self.report = None
                self.unplanned_task_ids = [
                    task_id for task_id in self.unplanned_task_ids if task_id not in event.results
                ]
            case events.PlanningFinished():
                self._finish_planning(event)
            case events.BriefSet():
                self.brief = Brief(**event.brief)
            case events.FinalCheckRequested():
                self.planner_request = event.text
                self.final_checks.append(event.text)
            case events.GuidanceAdded():
                self.guidance.append(event.text)
                self.planner_request = self.planner_request or ""
                self.is_objective_met = False
            case events.PlanReviewed():
                self.is_reviewed = True
            case events.InboxRead():
                self.last_read_message_id = event.message
            case events.ReportWritten():
                self.report = self.last_reports[self.cycle.cycle] = event
                self.reports.append(event)

    def _add_task(self, event: events.TaskAdded) -> None:
        task = Task(event.task, event.name, event.search, event.after, event.tools, event.read, event.parent)
        task.cycle = self.cycle.cycle
        self.tasks[task.id] = self._tasks_by_normalized_name[normalize_task_name(task.name)] = task
        self.cycle_tasks.append(task)
        self.queue.append(task)
        self.unordered_task_count += 1
        self._required_task_ids |= {task.id} if event.by_user else set()
        self.is_objective_met = self.is_objective_met and event.by_user

    def _set_task_state(self, task_id: int, state: TaskState) -> Task:
        task = self.tasks[task_id]
        if task.state == "pending":
            self.queue.remove(task)
        task.state = state
        self.initial_passages.pop(task_id, None)
        return task

    def _end_task(self, task_id: int, state: TaskState, end_time: float) -> Task:
        task = self._set_task_state(task_id, state)
        task.ended = end_time
        self.unplanned_task_ids.append(task_id)
        return task

    def _reopen_task(self, task_id: int) -> None:
        self.is_objective_met = self.is_objective_met and self.tasks[task_id].state != "failed"
        task = self._set_task_state(task_id, "pending")
        task.attempt += task_id in self._restart_task_ids
        task.error = ""
        task.started = None
        task.ended = None
        self.started_task_ids.discard(task_id)
        self.reopened_task_ids.add(task_id)
        self._restart_task_ids.discard(task_id)
        self._required_task_ids.add(task_id)
        self.unplanned_task_ids = [other_id for other_id in self.unplanned_task_ids if other_id != task_id]
        self.queue.appendleft(task)

    def _promote_task(self, task: Task) -> None:
        for task_id in sorted(self._get_pending_dependencies(task), reverse=True):
            self.queue.remove(self.tasks[task_id])
            self.queue.appendleft(self.tasks[task_id])
            self._required_task_ids.add(task_id)
            self._promoted_task_ids.add(task_id)

    def _get_pending_dependencies(self, task: Task) -> set[int]:
        task_ids = {task.id}
        for other_task in reversed(self.cycle_tasks):  # Dependencies have lower ids, so one pass suffices.
            task_ids.update(other_task.after if other_task.id in task_ids and other_task.state == "pending" else ())
        return {task_id for task_id in task_ids if self.tasks[task_id].state == "pending"}

    def _finish_planning(self, event: events.PlanningFinished) -> None:
        started_event = self.active_plannings.pop(event.number)
        if event.error or event.full:
            self.unplanned_task_ids = list(dict.fromkeys(started_event.results + self.unplanned_task_ids))
            self.planner_request = started_event.request if self.planner_request is None else self.planner_request
        if event.error:
            return
        if event.full:
            self.planner_request = self.planner_request or ""
        self.has_plan = True
        self.answered_requirements.update(event.answered)
        self.missing_requirements = (self.missing_requirements | set(event.missing)) - self.answered_requirements
        # event.done is ignored if user guidance arrived during the call, or if a requirement is still open.
        self.is_objective_met = event.done and self.planner_request is None and not self.open_requirements
