"""The chain that proposes tasks and decides whether the objective is met."""

from collections.abc import Callable

from babyagi.chains import prompts, small_model
from babyagi.chains.base import Chain, get_task_name
from babyagi.chains.plan_schema import Plan, build_plan, build_plan_schema, parse_plan
from babyagi.chains.planning_input import PlanningInput
from babyagi.chains.prompt_builder import DataSection, Goal, build_prompt, format_numbered_item
from babyagi.events import Json
from babyagi.models.gateway import Gateway, Request
from babyagi.settings import Settings
from babyagi.tasks import Task, normalize_task_name
from babyagi.text import truncate_to_tokens

MAX_OLDER_RESULT_TOKENS = 300


class TaskCreationChain(Chain[list[str]]):
    """Proposes new tasks for an objective.

    `invoke` takes a dict with `objective` and optionally `task_description`, `result` and `incomplete_tasks`. It
    returns the names of the new tasks, without duplicates of the given ones.
    """

    required_inputs = ("objective",)

    async def create_plan(
        self, gateway: Gateway, planning_input: PlanningInput, on_plan: Callable[[Plan], None] | None = None
    ) -> Plan:
        """Request a plan. `on_plan` receives the partial plan each time a task has streamed in completely."""
        if gateway.get_capabilities("plan").is_small and (
            planning_input.is_first_plan or small_model.is_every_result_empty(planning_input.tasks)
        ):
            return await small_model.create_plan(gateway, planning_input)
        request = _build_request(planning_input)
        if on_plan:
            request.on_partial = lambda partial_reply: on_plan(build_plan(partial_reply))
        plan: Plan = (await gateway.request_reply(request)).value
        return plan

    async def _run_standalone(self, inputs: Json, gateway: Gateway, settings: Settings) -> list[str]:
        result = inputs.get("result") or ""
        last_task = Task(1, inputs.get("task_description") or "The last task", state="done", result=str(result))
        ended_tasks = [last_task] if result else []
        incomplete_tasks = inputs.get("incomplete_tasks") or []
        names = [incomplete_tasks] if isinstance(incomplete_tasks, str) else map(get_task_name, incomplete_tasks)
        tasks = [*ended_tasks, *(Task(number, name) for number, name in enumerate(names, len(ended_tasks) + 1))]
        planning_input = PlanningInput(
            Goal(inputs["objective"]), not tasks, tasks, ended_tasks, next_task_id=len(tasks) + 1
        )
        names_by_normalized_name = {normalize_task_name(task.name): "" for task in tasks} | {"": ""}
        for task in (await self.create_plan(gateway, planning_input)).tasks:
            names_by_normalized_name.setdefault(normalize_task_name(task.name), task.name)
        return list(filter(None, names_by_normalized_name.values()))


def _build_request(planning_input: PlanningInput) -> Request:
    group_descriptions = "; ".join(f"{name} ({purpose})" for name, purpose in planning_input.tool_groups.items())
    system_prompt_parts = [
        prompts.FIRST_PLAN_PROMPT if planning_input.is_first_plan else prompts.NEXT_PLAN_PROMPT,
        prompts.REQUIREMENTS_INSTRUCTION if planning_input.open_requirements else "",
        prompts.TABLE_INSTRUCTION if planning_input.can_choose_table else "",
        prompts.QUESTIONS_INSTRUCTION if planning_input.can_ask_questions else "",
        group_descriptions and prompts.TOOL_GROUPS_TEMPLATE.format(groups=group_descriptions),
        planning_input.file_listing and prompts.FILES_INSTRUCTION,
        prompts.DATA_TABLES_INSTRUCTION if planning_input.has_data_tables else "",
        prompts.PLAN_DEPTH_INSTRUCTIONS[planning_input.goal.depth],
        planning_input.goal.question and planning_input.is_first_plan and prompts.FOLLOW_UP_INSTRUCTION,
    ]
    # The task list is append-only and the states follow it, so providers can cache the prompt prefix.
    ids_by_label = {
        label: ", ".join(
            str(task.id)
            for task in planning_input.tasks
            if task.state in task_states and task.id not in planning_input.initial_passages
        )
        for label, task_states in (
            ("Under way", ("pending", "running")),
            ("Failed", ("failed",)),
            ("Dropped", ("dropped",)),
        )
    }
    older_results = (
        format_numbered_item(task.id, task.name, truncate_to_tokens(task.result, MAX_OLDER_RESULT_TOKENS))
        for task in planning_input.older_tasks
    )
    new_results = (f"Task {task.id}: {task.result or f'failed ({task.error})'}" for task in planning_input.ended_tasks)
    requirements = "\n".join(format_numbered_item(*item) for item in planning_input.open_requirements.items())
    messages = build_prompt(
        "\n".join(part for part in system_prompt_parts if part),
        str(planning_input.goal),
        DataSection("files", planning_input.file_listing),
        DataSection("tasks", "\n".join(format_numbered_item(task.id, task.name) for task in planning_input.tasks)),
        DataSection("", "\n".join(f"{label}: {task_ids}" for label, task_ids in ids_by_label.items() if task_ids)),
        DataSection("open_requirements", requirements),
        DataSection("older_results", "\n".join(older_results)),
        DataSection("new_results", "\n".join(new_results)),
        *(
            DataSection(
                "",
                f"Task {task_id} is answering from this, and reads further by itself. Take it as its result:\n{text}",
            )
            for task_id, text in planning_input.initial_passages.items()
        ),
        f"{planning_input.planner_request} Your tasks are numbered from {planning_input.next_task_id}.".strip(),
    )
    schema = build_plan_schema(
        is_first_plan=planning_input.is_first_plan,
        can_ask_questions=planning_input.can_ask_questions,
        tool_groups=planning_input.tool_groups,
        can_choose_table=planning_input.can_choose_table,
        has_open_requirements=bool(requirements),
        is_follow_up=bool(planning_input.goal.question),
    )
    return Request("plan", messages, schema=schema, read=parse_plan)
