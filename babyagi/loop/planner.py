"""Calls the creation chain, and applies its validated output to the loop's state."""

import asyncio
from collections.abc import Mapping
from dataclasses import asdict, replace

from babyagi import events
from babyagi.chains import prompts, small_model
from babyagi.chains.creation import TaskCreationChain
from babyagi.chains.plan_schema import MAX_PLAN_TASK_COUNT, Plan, TaskProposal
from babyagi.chains.planning_input import PlanningInput
from babyagi.concurrency import cancel_tasks
from babyagi.errors import ModelError
from babyagi.loop.context import LoopContext
from babyagi.loop.recall import ResultRecaller
from babyagi.models.gateway import Gateway
from babyagi.retrieval.tokenizer import extract_terms
from babyagi.sources.manager import SourceManager
from babyagi.tasks import Task

MAX_FINAL_CHECK_COUNT = 5
MAX_FILE_LIST_TOKENS = 4000
# Every planning call resends the task list, so a call waits for one new result per this many tasks.
TASKS_PER_BATCHED_RESULT = 12
# With at most this many open tasks, each is on the critical path, so planning starts from its passages.
MAX_EARLY_PLANNING_TASK_COUNT = 3


class Planner:
    """Decides when to plan, and adds the planned tasks.

    Args:
        context: The loop.
        gateway: Sends the requests.
        source_manager: Lists the user's files, and tells whether any source was found.
        recaller: Provides older results.
        tool_groups: The purpose of each tool group that a task may select, by name.
        can_choose_table: Whether a first plan may hand the request to a table job.
    """

    def __init__(
        self,
        context: LoopContext,
        gateway: Gateway,
        source_manager: SourceManager,
        recaller: ResultRecaller,
        tool_groups: Mapping[str, str],
        *,
        can_choose_table: bool,
    ) -> None:
        self.context = context
        self.state = context.state
        self._gateway = gateway
        self._source_manager = source_manager
        self._recaller = recaller
        self._tool_groups = tool_groups
        self._can_choose_table = can_choose_table and not context.state.table.columns
        self.error: ModelError | None = None
        self._failed_result_count = 0  # A failed call is retried only with more results than it had.
        self._empty_plan_count = 0  # Consecutive calls that added no task.
        self._recalled_tasks: list[Task] | None = None

    def has_new_input(self) -> bool:
        state = self.state
        if self.error:
            return len(state.unplanned_task_ids) > self._failed_result_count
        if not state.has_plan:
            return not state.get_tasks_in_state("pending", "running")  # The user's initial task runs first.
        return not state.is_table_requested and self._has_enough_results()

    def _has_enough_results(self) -> bool:
        state = self.state
        # Each empty plan doubles the batch size, up to the number of running tasks.
        batch_size = min(
            max(len(state.cycle_tasks) // TASKS_PER_BATCHED_RESULT, 2**self._empty_plan_count),
            len(state.get_tasks_in_state("running")),
        )
        return (
            state.planner_request is not None
            or bool(self._get_early_planning_ids())
            or len(state.unplanned_task_ids) >= max(1, batch_size)
        )

    def _get_early_planning_ids(self) -> list[int]:
        state = self.state
        open_tasks = state.get_tasks_in_state("pending", "running")
        if not state.has_plan or len(open_tasks) > MAX_EARLY_PLANNING_TASK_COUNT:
            return []
        # After several empty plans, the only call worth sending early is the one that can end the loop.
        if self._empty_plan_count > 1 and any(task.id not in state.initial_passages for task in open_tasks):
            return []
        return [task_id for task_id in state.initial_passages if task_id not in state.early_planned_task_ids]

    def request_final_check(self) -> bool:
        """Request a final planning call that the brief or depth requires. Return False if none is left."""
        state = self.state
        if self.error or not state.get_tasks_in_state("done") or state.is_table_requested:
            return False
        has_sources = self._source_manager.tracker.has_found_sources
        requirement_numbers = ", ".join(map(str, state.open_requirements))
        required_checks = [
            requirement_numbers and prompts.OPEN_REQUIREMENTS_TEMPLATE.format(numbers=requirement_numbers),
            has_sources and state.brief.recommends and prompts.COUNTER_EVIDENCE_INSTRUCTION,
            has_sources and self.context.settings.depth == "deep" and prompts.CROSS_CHECK_INSTRUCTION,
        ]
        remaining_checks = [
            text for text in required_checks if isinstance(text, str) and text and text not in state.final_checks
        ]
        if remaining_checks and len(state.final_checks) < MAX_FINAL_CHECK_COUNT:
            self.context.record_event(events.FinalCheckRequested(remaining_checks[0]))
            return True
        return False

    def start_planning(self) -> events.PlanningStarted:
        state = self.state
        early_task_ids = self._get_early_planning_ids()
        started_event = events.PlanningStarted(
            state.planning_count + 1, [*state.unplanned_task_ids, *early_task_ids], state.planner_request
        )
        self.context.record_event(started_event)
        return started_event

    async def run_planning(self, started_event: events.PlanningStarted, *, can_ask_questions: bool = False) -> None:
        with self.context.create_child_run(f"plan-{started_event.number}").activate_scope():
            planning_input = await self._build_planning_input(started_event, can_ask_questions)
            recall_task = asyncio.create_task(self._recall_results())  # Prefetches for the next planning call.
            try:
                plan = await TaskCreationChain().create_plan(
                    self._gateway,
                    planning_input,
                    lambda partial_plan: self._apply_plan(partial_plan, planning_input),
                )
            except ModelError as error:
                return self._record_failure(started_event, error)
            finally:
                await cancel_tasks(recall_task)
        self._apply_plan(plan, planning_input)
        self._empty_plan_count = (
            0 if len(self.state.tasks) >= planning_input.next_task_id else self._empty_plan_count + 1
        )
        has_work = self.state.cycle_tasks or self.state.is_table_requested
        if planning_input.is_first_plan and not has_work and not planning_input.goal.question:
            self.context.add_task(TaskProposal(planning_input.goal.objective))
        self.error = None
        is_done = plan.is_done and not planning_input.is_first_plan
        is_plan_full = len(plan.tasks) >= MAX_PLAN_TASK_COUNT and not self._empty_plan_count
        self.context.record_event(
            events.PlanningFinished(
                started_event.number, is_done, plan.answered_requirements, plan.missing_requirements, full=is_plan_full
            )
        )

    def _record_failure(self, started_event: events.PlanningStarted, error: ModelError) -> None:
        self.context.record_event(events.PlanningFinished(started_event.number, error=str(error)))
        if not self.state.cycle_tasks:
            raise error
        self.error, self._failed_result_count = error, len(self.state.unplanned_task_ids)

    async def _recall_results(self) -> None:
        state = self.state
        query = " ".join([state.cycle.question or self.context.objective, *state.open_requirements.values()])
        self._recalled_tasks = await self._recaller.recall_results(query, excluded_ids=state.unplanned_task_ids)

    async def _build_planning_input(
        self, started_event: events.PlanningStarted, can_ask_questions: bool
    ) -> PlanningInput:
        context = self.context
        state = self.state
        is_first_plan = not self.state.has_plan
        if self._recalled_tasks is None or started_event.request:
            await self._recall_results()
        ended_tasks = [state.tasks[task_id] for task_id in started_event.results if not state.tasks[task_id].is_open]
        max_tokens = min(MAX_FILE_LIST_TOKENS, self._gateway.get_max_prompt_tokens("plan") // 4)
        return PlanningInput(
            goal=context.goal,
            is_first_plan=is_first_plan,
            tasks=list(state.cycle_tasks),
            ended_tasks=ended_tasks,
            initial_passages={
                task_id: state.initial_passages[task_id]
                for task_id in started_event.results
                if task_id in state.initial_passages
            },
            older_tasks=[task for task in self._recalled_tasks or [] if task.id not in started_event.results],
            open_requirements={} if is_first_plan else state.open_requirements,
            next_task_id=len(state.tasks) + 1,
            file_listing=self._source_manager.describe_files(max_tokens),
            has_data_tables=bool(self._source_manager.tables and self._source_manager.tables.has_tables),
            file_part_counts=self._source_manager.count_file_parts() if is_first_plan else {},
            tool_groups=self._tool_groups,
            can_ask_questions=can_ask_questions,
            can_choose_table=is_first_plan and self._can_choose_table,
            planner_request=started_event.request or "",
        )

    def _apply_plan(self, plan: Plan, planning_input: PlanningInput) -> None:
        has_added_tasks = len(self.state.tasks) >= planning_input.next_task_id
        is_table = plan.brief.is_table and planning_input.can_choose_table and not has_added_tasks
        brief = replace(plan.brief, is_table=is_table)
        if planning_input.is_first_plan and brief != self.state.brief:
            self.context.record_event(events.BriefSet(asdict(brief)))
        if is_table:
            return
        task_ids_by_number = {
            task_id: task_id for task_id in range(1, planning_input.next_task_id)
        }  # Maps the model's task numbers to task ids.
        for number, proposal in enumerate(plan.tasks, planning_input.next_task_id):
            task = self.state.find_task(proposal.name)
            if task and task.read and proposal.read_uri not in ("", task.read):  # Same name, different file or part.
                proposal = replace(proposal, name=f"{proposal.name} ({proposal.read_uri})")
                task = self.state.find_task(proposal.name)
            if not task:
                dependency_ids = [
                    task_ids_by_number[dependency_number]
                    for dependency_number in proposal.dependency_ids
                    if dependency_number in task_ids_by_number
                ]
                tool_groups = [name for name in self._tool_groups if name in proposal.tool_groups]
                task = self.context.add_task(
                    replace(proposal, dependency_ids=dependency_ids, tool_groups=tool_groups),
                    parent_id=_find_parent_id(proposal, planning_input),
                )
            if task:
                task_ids_by_number[number] = task.id


class SmallModelPlanner(Planner):
    """Plans once, and again only if no task found anything: a small model cannot judge whether an objective is met."""

    def _has_enough_results(self) -> bool:
        return bool(self.state.unplanned_task_ids) and small_model.is_every_result_empty(self.state.cycle_tasks)

    def request_final_check(self) -> bool:
        return False


def _find_parent_id(proposal: TaskProposal, planning_input: PlanningInput) -> int | None:
    name_terms = set(extract_terms(proposal.name))
    texts_by_task_id = {task.id: task.result for task in planning_input.ended_tasks} | dict(
        planning_input.initial_passages
    )
    return max(
        texts_by_task_id,
        key=lambda task_id: len(name_terms.intersection(extract_terms(texts_by_task_id[task_id]))),
        default=None,
    )
