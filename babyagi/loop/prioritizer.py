"""Calls the prioritization chain, and reorders the queue."""

from collections.abc import Sequence

from babyagi import events
from babyagi.chains.prioritization import TaskPrioritizationChain
from babyagi.loop.context import LoopContext
from babyagi.models.gateway import Gateway
from babyagi.tasks import Task
from babyagi.text import compute_digest

MAX_PRIORITIZED_TASK_COUNT = 100


class Prioritizer:
    def __init__(self, context: LoopContext, gateway: Gateway) -> None:
        self._context = context
        self._gateway = gateway

    async def order_tasks(self, ready_tasks: Sequence[Task]) -> None:
        context, tasks = self._context, ready_tasks[:MAX_PRIORITIZED_TASK_COUNT]
        with context.create_child_run(f"order-{compute_digest(sorted(task.id for task in tasks))}").activate_scope():
            ordered_ids = await TaskPrioritizationChain().order_tasks(self._gateway, context.goal, tasks)
        context.record_event(events.TasksOrdered(ordered_ids))
