"""The scheduler: starts planning, prioritization and task jobs as they become ready, until the loop stops."""

import asyncio
from collections.abc import Coroutine
from itertools import islice
from typing import Any

from babyagi import events
from babyagi.concurrency import cancel_tasks
from babyagi.errors import LimitReachedError
from babyagi.loop.context import LoopContext
from babyagi.loop.executor import TaskExecutor, TaskStoppedError
from babyagi.loop.planner import Planner
from babyagi.loop.prioritizer import Prioritizer
from babyagi.tasks import Task

MAX_CONCURRENT_PLANNER_COUNT = 2


class TaskScheduler:
    """Runs one task loop. Without a planner or a prioritizer, it runs the queued tasks in their order."""

    def __init__(
        self,
        context: LoopContext,
        executor: TaskExecutor,
        worker_count: int,
        planner: Planner | None = None,
        prioritizer: Prioritizer | None = None,
    ) -> None:
        self.context = context
        self.state = context.state
        self._executor = executor
        self._worker_count = worker_count
        self._planner = planner
        self._prioritizer = prioritizer
        self.limit_error: LimitReachedError | None = None
        self._jobs: dict[tuple[str, int], asyncio.Task[None]] = {}

    async def run_until_stopped(self) -> LimitReachedError | None:
        """Run jobs until none can start. Return the spending limit that stopped the loop, if any."""
        planner = self._planner
        try:
            while True:
                self.context.change_event.clear()
                self._collect_jobs()
                if not self.limit_error:
                    if planner:
                        self._schedule_planning(planner)
                    if self._prioritizer:
                        self._schedule_prioritization(self._prioritizer)
                    self._schedule_tasks()
                if self._jobs:
                    await self.context.change_event.wait()
                elif (
                    self.limit_error or self.state.get_ready_tasks() or not (planner and planner.request_final_check())
                ):
                    return self.limit_error
        finally:
            await cancel_tasks(*self._jobs.values())

    def _schedule_planning(self, planner: Planner) -> None:
        state = self.state
        planning_count = self._count_jobs("plan")
        if self._is_single_worker_busy() or planning_count >= (MAX_CONCURRENT_PLANNER_COUNT if state.has_plan else 1):
            return
        if interrupted_plannings := [
            started_event
            for job_id, started_event in state.active_plannings.items()
            if ("plan", job_id) not in self._jobs
        ]:
            return self._start_job(
                "plan", interrupted_plannings[0].number, planner.run_planning(interrupted_plannings[0])
            )
        if self._jobs and self._find_exceeded_limit():
            return  # The running jobs may need the rest of the budget.
        if planner.has_new_input() and not (
            state.get_ready_tasks() and (self._count_remaining_tasks() <= 0 or self._find_exceeded_limit())
        ):
            started_event = planner.start_planning()
            self._start_job("plan", started_event.number, planner.run_planning(started_event))

    def _schedule_prioritization(self, prioritizer: Prioritizer) -> None:
        if self._is_single_worker_busy() or self._count_jobs("order"):
            return
        ready_tasks = self.state.get_ready_tasks()
        free_worker_count = self._worker_count - self._count_jobs("task")
        has_enough_new_tasks = self.state.unordered_task_count >= (
            1 if self._worker_count == 1 else max(2, len(ready_tasks) // 3)
        )
        if (
            len(ready_tasks) > max(free_worker_count, 1)
            and has_enough_new_tasks
            and self._count_remaining_tasks() > 0
            and not self._find_exceeded_limit()
        ):
            waiting_tasks = ready_tasks if self._worker_count == 1 else ready_tasks[free_worker_count:]
            self._start_job("order", 0, prioritizer.order_tasks(waiting_tasks))

    def _schedule_tasks(self) -> None:
        if self._is_single_worker_busy():
            return
        start_count = min(self._worker_count - self._count_jobs("task"), self._count_remaining_tasks())
        for task in list(islice(self.state.iter_ready_tasks(), max(0, start_count))):
            if limit_error := self._find_exceeded_limit():
                self.limit_error = (
                    None if self._jobs else limit_error
                )  # A running job may yet cost less than estimated.
                return
            self.context.record_event(events.TaskStarted(task.id, task.name))
            self._start_job("task", task.id, self._executor.run_task(task))

    def _find_exceeded_limit(self) -> LimitReachedError | None:
        return self._executor.find_exceeded_limit(len(self._jobs))

    def _is_single_worker_busy(self) -> bool:
        return self._worker_count == 1 and bool(self._jobs)

    def _count_jobs(self, kind: str) -> int:
        return sum(job_kind == kind for job_kind, _ in self._jobs)

    def _count_remaining_tasks(self) -> int:
        return self.context.max_task_count - len(self.state.started_task_ids)

    def _start_job(self, kind: str, job_id: int, coroutine: Coroutine[Any, Any, None]) -> None:
        self._jobs[kind, job_id] = job = asyncio.create_task(coroutine)
        job.add_done_callback(lambda job: self.context.change_event.set())

    def _collect_jobs(self) -> None:
        """Remove finished jobs, re-raising any error but LimitReachedError, and cancel the jobs of dropped tasks."""
        for (kind, job_id), job in list(self._jobs.items()):
            task: Task | None = self.state.tasks[job_id] if kind == "task" else None
            if not job.done():
                if task and task.state == "dropped":
                    job.cancel()
                continue
            del self._jobs[kind, job_id]
            reopen_event = None
            try:
                if not job.cancelled():
                    job.result()
            except LimitReachedError as limit_error:
                self.limit_error = self.limit_error or limit_error
                reopen_event = limit_error.reopen_event if isinstance(limit_error, TaskStoppedError) else None
            if task and task.state == "running":
                self.context.record_event(reopen_event or events.TaskReopened(task.id))
