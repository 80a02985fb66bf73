"""Executes one task: recalls related results, runs the executor, and stores the result in memory."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable
from langchain_core.runnables.config import merge_configs
from langchain_core.tools import BaseTool

from babyagi import events, redaction
from babyagi.chains.execution import ExecutionChain, TaskResult, format_labelled_records, format_memory_records
from babyagi.chains.execution_input import ExecutionInput, NoSourcesError
from babyagi.chains.plan_schema import TaskProposal
from babyagi.citations import extract_cited_uris
from babyagi.errors import BabyAGIError, FatalError, LimitReachedError, ModelError
from babyagi.loop.affordability import TaskCostEstimator
from babyagi.loop.context import REPORT_BUDGET_FRACTION, LoopContext
from babyagi.loop.findings import format_findings
from babyagi.loop.invalidation import is_superseded
from babyagi.memory import Memory, MemoryRecord
from babyagi.models.gateway import Gateway
from babyagi.models.metering import meter_model_calls
from babyagi.retrieval.labels import get_label_registry
from babyagi.run import Run, get_current_run
from babyagi.sources.manager import SourceManager
from babyagi.tasks import Task
from babyagi.text import count_tokens
from babyagi.tools.base import ToolGroup
from babyagi.tools.tables import TABLE_TOOL_NAMES

RECALL_RECORD_COUNT = 5
MAX_EARLY_PASSAGE_TOKENS = 1200  # For longer passages, the planner waits for the task's result instead.


class TaskStoppedError(LimitReachedError):
    """A limit stopped a task. `reopen_event` has what its tools had returned by then."""

    def __init__(self, error: LimitReachedError, reopen_event: events.TaskReopened) -> None:
        super().__init__(error.limit, str(error))
        self.reopen_event = reopen_event


class TaskExecutor(ABC):
    """Runs a task in its own scope, stores its result in `memory`, and records how it ended."""

    def __init__(self, context: LoopContext, memory: Memory) -> None:
        self._context = context
        self._memory = memory

    def find_exceeded_limit(self, running_job_count: int) -> LimitReachedError | None:
        """Return the limit that one more task would exceed, or None if there is none or its cost is unknown."""
        return None

    async def run_task(self, task: Task) -> None:
        context = self._context
        with self._create_task_run(task).activate_scope() as run:
            try:
                result = await self._compute_result(task)
            except FatalError, LimitReachedError:
                raise
            except Exception as error:
                if task.state == "running":
                    is_replay_useless = isinstance(error, NoSourcesError)
                    context.record_event(events.TaskFailed(task.id, redaction.describe_error(error), is_replay_useless))
                return
            text = (await get_label_registry(run)).export_result(result.text)
            await self._memory.store(context.run.scope + task.step_path, task.name, text, result.sources, run.cost)
        if task.state == "running":
            for name in result.subtask_names:
                context.add_task(TaskProposal(name, tool_groups=task.tools), parent_id=task.id)
            is_planned_early = result.is_single_turn and task.id in context.state.early_planned_task_ids
            context.record_event(
                events.TaskFinished(
                    task.id,
                    text,
                    result.sources,
                    run.cost,
                    result.tool_outputs,
                    is_planned_early,
                    labelled_result=result.text if result.text != text else "",
                )
            )

    def _create_task_run(self, task: Task) -> Run:
        return self._context.create_child_run(task.step_path)

    @abstractmethod
    async def _compute_result(self, task: Task) -> TaskResult: ...

    def _get_dependencies(self, task: Task) -> list[Task]:
        return [self._context.state.tasks[task_id] for task_id in task.after]

    async def _recall_records(self, task: Task) -> list[MemoryRecord]:
        registry = await get_label_registry(get_current_run())
        dependency_results = {registry.expand_labels(dependency.result) for dependency in self._get_dependencies(task)}
        return [
            record
            for record in await self._memory.recall(task.name, RECALL_RECORD_COUNT)
            if not is_superseded(self._context, record) and record.result not in dependency_results
        ]


class ChainExecutor(TaskExecutor):
    """Executes tasks with ExecutionChain. Every task gets `tools`, and those of `tool_groups` that it names."""

    def __init__(
        self,
        context: LoopContext,
        memory: Memory,
        gateway: Gateway,
        source_manager: SourceManager,
        tools: Sequence[BaseTool],
        tool_groups: Mapping[str, ToolGroup],
    ) -> None:
        super().__init__(context, memory)
        self._gateway = gateway
        self._source_manager = source_manager
        self._tools = tools
        self._tool_groups = tool_groups
        self._cost_estimator = TaskCostEstimator(context.run, gateway, REPORT_BUDGET_FRACTION)

    def find_exceeded_limit(self, running_job_count: int) -> LimitReachedError | None:
        return self._cost_estimator.find_exceeded_limit(running_job_count)

    async def _compute_result(self, task: Task) -> TaskResult:
        async def recall_results() -> str:
            return await format_labelled_records(await self._recall_records(task))

        def publish_passages(passages: str) -> None:
            if count_tokens(passages) <= MAX_EARLY_PASSAGE_TOKENS:
                self._context.publish_passages(task, passages)

        groups = self._tool_groups
        execution_input = ExecutionInput(
            self._context.goal,
            task,
            lambda: get_current_run().run_step("recall", recall_results),
            self._get_dependencies(task),
            [tool for name in task.tools if name in groups for tool in groups[name].tools],
            publish_passages,
            tables=self._source_manager.tables,
            table_tools=[tool for group in groups.values() for tool in group.tools if tool.name in TABLE_TOOL_NAMES],
        )
        try:
            result = await ExecutionChain().execute_task(self._gateway, self._tools, execution_input)
        except LimitReachedError as error:
            findings, tool_outputs = await format_findings(self._source_manager, execution_input.tool_results)
            raise TaskStoppedError(error, events.TaskReopened(task.id, findings, tool_outputs)) from error
        self._cost_estimator.record_task(get_current_run())
        return result


class RunnableExecutor(TaskExecutor):
    """Executes tasks with the caller's `runnable`, then fetches the URLs that it cites, for verification."""

    def __init__(
        self,
        context: LoopContext,
        memory: Memory,
        gateway: Gateway,
        source_manager: SourceManager,
        runnable: Runnable[Any, Any],
    ) -> None:
        super().__init__(context, memory)
        self._gateway = gateway
        self._source_manager = source_manager
        self._runnable = runnable

    async def _compute_result(self, task: Task) -> TaskResult:
        async def recall_results() -> str:
            return format_memory_records(await self._recall_records(task))

        run = get_current_run()
        texts = [dependency.result for dependency in self._get_dependencies(task)]
        context_text = "\n".join([*texts, await run.run_step("recall", recall_results)]).strip()
        inputs = {"objective": self._context.objective, "task": task.name, "context": context_text}

        async def invoke_runnable() -> str:
            async with meter_model_calls(self._gateway) as callbacks:
                config = merge_configs(None, {"callbacks": callbacks})
                return extract_output_text(await self._runnable.ainvoke(inputs, config))

        text = await run.run_step("chain", invoke_runnable, request=inputs)
        cited_uris = extract_cited_uris(text)
        readings = map(self._source_manager.read_document, cited_uris)
        for outcome in await asyncio.gather(*readings, return_exceptions=True):
            if isinstance(outcome, Exception) and not isinstance(outcome, BabyAGIError):
                raise outcome
        return TaskResult(text, cited_uris)


def extract_output_text(output: Any) -> str:
    """Return the text of a runnable's `output`: a string, a message, or a dict that contains either."""
    if isinstance(output, dict):
        output_values = (output[key] for key in ("output", "result", "text") if key in output)
        output = next(output_values, output["messages"][-1] if output.get("messages") else output)
    if not (text := (output.text if isinstance(output, BaseMessage) else str(output or "")).strip()):
        raise ModelError("The execution chain returned no text.")
    return text
