"""The chain that reorders tasks. It cannot add, remove or edit them."""

import re
from collections.abc import Sequence
from typing import Any

from babyagi.chains import prompts
from babyagi.chains.base import Chain, get_task_name
from babyagi.chains.plan_schema import INTEGER_ARRAY_SCHEMA, build_object_schema
from babyagi.chains.prompt_builder import DataSection, Goal, build_prompt, format_numbered_item
from babyagi.errors import ModelError
from babyagi.events import Json, Notice
from babyagi.models.gateway import Gateway, Request
from babyagi.run import get_current_run
from babyagi.settings import Settings
from babyagi.tasks import LIST_MARKER_PATTERN, Task, normalize_task_name


class TaskPrioritizationChain(Chain[list[Any]]):
    """Sorts tasks by their value for an objective.

    `invoke` takes a dict with `objective` and `tasks`, and returns the same items, the most useful first.
    """

    required_inputs = ("objective", "tasks")

    async def order_tasks(self, gateway: Gateway, goal: Goal, tasks: Sequence[Task]) -> list[int]:
        """Return a permutation of the ids of `tasks`. Ids that the model omits follow in their original order."""
        task_ids = [task.id for task in tasks]
        if len(task_ids) < 2:
            return task_ids
        task_section = DataSection("tasks", "\n".join(format_numbered_item(task.id, task.name) for task in tasks))
        schema = build_object_schema({"order": INTEGER_ARRAY_SCHEMA | {"maxItems": len(task_ids)}}, "order")
        try:
            reply = await gateway.request_reply(
                Request("order", build_prompt(prompts.PRIORITIZATION_PROMPT, str(goal), task_section), schema=schema)
            )
        except ModelError as error:
            get_current_run().emit_event(Notice(f"The tasks keep their order. {error}"))
            return task_ids
        return list(
            dict.fromkeys(
                [*(task_id for task_id in _parse_task_ids(reply.text, tasks) if task_id in task_ids), *task_ids]
            )
        )

    async def _run_standalone(self, inputs: Json, gateway: Gateway, settings: Settings) -> list[Any]:
        input_tasks = list(inputs["tasks"])
        tasks = [Task(index + 1, get_task_name(task)) for index, task in enumerate(input_tasks)]
        return [
            input_tasks[task_id - 1] for task_id in await self.order_tasks(gateway, Goal(inputs["objective"]), tasks)
        ]


def _parse_task_ids(text: str, tasks: Sequence[Task]) -> list[int]:
    """Return the ids in `text`, which may be truncated. A model renumbers a prose list, so that is matched by name."""
    if array_match := re.search(r"\[((?:\s*\"?\d{1,9}\"?\s*[,\]])+)", text):
        return [int(number) for number in re.findall(r"\d+", array_match[1])]
    ids_by_name = {normalize_task_name(task.name): task.id for task in reversed(tasks)}
    names = (normalize_task_name(line) for line in text.splitlines() if LIST_MARKER_PATTERN.match(line))
    return [ids_by_name[name] for name in names if name in ids_by_name]
