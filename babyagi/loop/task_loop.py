"""The task loop of one cycle: planning, prioritization and execution, until it stops."""

from collections.abc import Callable
from dataclasses import dataclass

from babyagi import events
from babyagi.loop.context import LoopContext
from babyagi.loop.executor import RunnableExecutor, TaskExecutor
from babyagi.loop.invalidation import invalidate_stale_tasks
from babyagi.loop.planner import Planner
from babyagi.loop.prioritizer import Prioritizer
from babyagi.loop.scheduler import TaskScheduler
from babyagi.loop.stop_reason import StopReason, get_stop_reason
from babyagi.sources.tracker import ReadTracker


@dataclass(frozen=True)
class TaskLoop:
    """`create_planner` is called for each loop, as a planner counts its own failures and empty plans."""

    context: LoopContext
    tracker: ReadTracker
    create_planner: Callable[[], Planner]
    prioritizer: Prioritizer | None
    executor: TaskExecutor
    worker_count: int

    def reopen_tasks(self) -> None:
        """Queue the tasks that were interrupted, failed, or used a file that has changed since."""
        context = self.context
        invalidate_stale_tasks(context, self.tracker, has_custom_executor=isinstance(self.executor, RunnableExecutor))
        for task in context.state.get_tasks_in_state("running", "failed"):
            context.record_event(events.TaskReopened(task.id))

    async def create_plan(self, *, can_ask_questions: bool = False) -> None:
        """Run one planning call, or finish an interrupted one, without starting a task."""
        planner = self.create_planner()
        started_event = next(iter(self.context.state.active_plannings.values()), None) or planner.start_planning()
        await planner.run_planning(started_event, can_ask_questions=can_ask_questions)

    async def run_tasks(self) -> StopReason:
        planner = self.create_planner()
        scheduler = TaskScheduler(self.context, self.executor, self.worker_count, planner, self.prioritizer)
        return get_stop_reason(self.context, self.tracker, await scheduler.run_until_stopped(), planner.error)

    async def run_queued_tasks(self, executor: TaskExecutor) -> StopReason:
        """Run the queued tasks with `executor`, in order, and plan no others."""
        limit_error = await TaskScheduler(self.context, executor, self.worker_count).run_until_stopped()
        return get_stop_reason(self.context, self.tracker, limit_error, None)
