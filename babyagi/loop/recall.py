"""Selects the finished tasks of this run that a planner or writer should see again."""

from collections.abc import Sequence

from babyagi.agent.tool_loop import get_max_result_tokens
from babyagi.loop.context import LoopContext
from babyagi.memory import Memory
from babyagi.models.gateway import Gateway
from babyagi.tasks import Task
from babyagi.text import count_tokens

OLDER_RESULT_COUNT = 3
MIN_FOLLOW_UP_RESULT_COUNT = 8


class ResultRecaller:
    def __init__(self, context: LoopContext, gateway: Gateway, memory: Memory) -> None:
        self._run = context.run
        self._state = context.state
        self._gateway = gateway
        self._memory = memory

    async def recall_results(self, query: str, excluded_ids: Sequence[int] = ()) -> list[Task]:
        """Return this run's finished tasks that best match `query`. Results of earlier runs are never included."""
        state = self._state
        tasks = state.tasks.values() if state.cycle.question else state.cycle_tasks
        finished_tasks = {
            self._run.scope + task.step_path: task
            for task in tasks
            if task.state == "done" and task.id not in excluded_ids
        }
        max_result_count = OLDER_RESULT_COUNT
        if state.cycle.question:  # A follow-up may compare all results, so include as many as fit.
            token_count = sum(count_tokens(task.result) for task in finished_tasks.values())
            max_result_count = max(
                MIN_FOLLOW_UP_RESULT_COUNT,
                len(finished_tasks) * get_max_result_tokens(self._gateway) // max(token_count, 1),
            )
        if len(finished_tasks) <= max_result_count:
            return list(finished_tasks.values())
        records = await self._memory.recall(query, 2 * max_result_count + len(excluded_ids))
        recalled_paths = [
            record.path for record in records if record.run == self._run.id and record.path in finished_tasks
        ]
        paths = list(dict.fromkeys([*recalled_paths, *reversed(finished_tasks)]))
        return [finished_tasks[path] for path in paths[:max_result_count]]
