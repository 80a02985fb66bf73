"""The chain that executes one task, as an agent with an empty message history."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.tools import BaseTool

from babyagi.agent import ToolLoop
from babyagi.agent.resources import MAX_FILE_LISTING_TOKENS, RunResources, open_run_resources
from babyagi.agent.tool_result import render_result
from babyagi.chains import prompts, small_model
from babyagi.chains.base import Chain
from babyagi.chains.execution_input import RETRIEVAL_TOOL_NAMES, ExecutionInput, build_initial_calls, require_sources
from babyagi.chains.prompt_builder import DataSection, Goal, build_prompt, format_numbered_item
from babyagi.citations import extract_cited_uris
from babyagi.concurrency import gather_or_cancel
from babyagi.events import Json
from babyagi.memory import MemoryRecord
from babyagi.models.gateway import Gateway, PromptBuilder
from babyagi.models.registry import Model
from babyagi.retrieval.labels import get_label_registry
from babyagi.run import Approver, get_current_run
from babyagi.settings import Settings
from babyagi.tasks import Task
from babyagi.text import truncate_to_tokens
from babyagi.tools.base import ToolLike, as_tool, get_tool_effect
from babyagi.tools.calculator import calculate
from babyagi.tools.tables import QUERIED_FILES_KEY, QUERY_TOOL_NAME
from babyagi.tools.todo import todo_tool

MAX_RECALLED_RESULT_TOKENS = 200
FILE_CLAIM_PATTERN = re.compile(
    r"\b(?:saved|wrote|written|created|stored)\b[^.\n]{0,60}?([\w-]+\.[a-z]{2,4})\b(?!/)", re.I
)


@dataclass
class TaskResult:
    text: str  # It cites passages by label.
    sources: list[str] = field(default_factory=list)
    tool_outputs: list[str] = field(default_factory=list)
    subtask_names: list[str] = field(default_factory=list)
    is_single_turn: bool = False  # It cites the initial search and made no further tool call.


class ExecutionChain(Chain[str]):
    """Executes one task with tools.

    `invoke` takes a dict with `objective`, `task` and optionally `context`, and returns the result as a string.

    Args:
        llm: A LangChain chat model or a model name. Defaults to the configured model.
        tools: Tools that replace the built-in ones.
        approve: The approver for tool calls that have side effects. False refuses them all.
        verbose: Whether to print each journaled event to stdout.
    """

    required_inputs = ("objective", "task")

    def __init__(
        self,
        llm: Model | None = None,
        tools: Sequence[ToolLike] | None = None,
        *,
        approve: Approver = False,
        verbose: bool = False,
    ) -> None:
        super().__init__(llm, verbose=verbose)
        self.tools = None if tools is None else [as_tool(tool) for tool in tools]
        self.approve = approve

    def get_tools(self, resources: RunResources) -> list[BaseTool]:
        return [*resources.core_tools, todo_tool] if self.tools is None else self.tools

    async def execute_task(
        self, gateway: Gateway, tools: Sequence[BaseTool], execution_input: ExecutionInput
    ) -> TaskResult:
        agent = ToolLoop(gateway, [*tools, *execution_input.extra_tools], task=execution_input.task.name)
        execution_input.tool_results = agent.results
        small_model_tool_names = {*RETRIEVAL_TOOL_NAMES, calculate.name, todo_tool.name}
        if not (execution_input.tables and execution_input.tables.has_unindexed_tables):
            small_model_tool_names.add(QUERY_TOOL_NAME)  # The rows can be searched as text, so it goes unused.
        if gateway.get_capabilities("execute").is_small and agent.tools.keys() <= small_model_tool_names:
            return await _build_task_result(await small_model.run_task(agent, execution_input), execution_input, agent)
        recall_and_results: list[Any] = await gather_or_cancel(
            execution_input.recall_results(),
            agent.execute_calls(build_initial_calls(execution_input.task, agent.tools)),
        )
        source_text = "\n".join(render_result(result)["text"] for result in recall_and_results[1])
        images = [image for result in recall_and_results[1] for image in result.get("images", ())]
        if (
            execution_input.on_passages
            and not images
            and any(result.get("excerpts") for result in recall_and_results[1])
        ):
            execution_input.on_passages(source_text)
        table_listing = await _describe_tables(gateway, execution_input)
        if table_listing:
            agent.tools = {tool.name: tool for tool in execution_input.table_tools} | agent.tools
        text = await agent.run_until_answer(
            _build_task_prompt(execution_input, table_listing, recall_and_results[0], source_text, images)
        )
        require_sources(agent.results)
        return await _build_task_result(text, execution_input, agent)

    async def _run_standalone(self, inputs: Json, gateway: Gateway, settings: Settings) -> str:
        async def get_context() -> str:
            return str(inputs.get("context") or "")

        goal = Goal(inputs["objective"])
        name = str(inputs["task"])
        async with open_run_resources(settings, gateway, include_groups=False) as resources:
            resources.source_manager.add_user_text(f"{goal.objective} {name}")
            # A standalone chain has no task queue to receive subtasks.
            tools = [tool for tool in self.get_tools(resources) if tool is not todo_tool]
            result = await self.execute_task(
                gateway, tools, ExecutionInput(goal, Task(1, name), get_context, tables=resources.source_manager.tables)
            )
            return (await get_label_registry(get_current_run())).expand_labels(result.text)


def format_memory_records(records: Sequence[MemoryRecord], *, include_dates: bool = True) -> str:
    """Format `records` for a prompt. With `include_dates`, results of other runs are marked as possibly stale."""
    run = get_current_run()
    if any(record.private for record in records):
        run.mark_private()

    def format_record(record: MemoryRecord) -> str:
        stale_prefix = (
            f"Lead from {datetime.date.fromtimestamp(record.time)}, to check again: "
            if include_dates and record.run != run.id
            else ""
        )
        return stale_prefix + truncate_to_tokens(record.result, MAX_RECALLED_RESULT_TOKENS)

    return "\n".join(map(format_record, records))


async def format_labelled_records(records: Sequence[MemoryRecord]) -> str:
    """Like `format_memory_records`, but each result cites its passages by labels that are valid in this run."""
    run = get_current_run()
    registry = await get_label_registry(run)
    labelled_records = [
        replace(record, result=await registry.import_result(record.run, record.result)) for record in records
    ]

    async def get_original_results() -> list[str]:
        return [record.result for record in records if record.run != run.id]

    if any(record.run != run.id for record in records):
        # Deleting a run finds the copies of its results by their original text.
        await run.run_step("originals", get_original_results)
    return format_memory_records(labelled_records)


async def _describe_tables(gateway: Gateway, execution_input: ExecutionInput) -> str:
    if not execution_input.tables:
        return ""
    await execution_input.tables.refresh()
    max_tokens = min(MAX_FILE_LISTING_TOKENS, gateway.get_max_prompt_tokens("execute") // 5)
    return execution_input.tables.describe_tables(max_tokens)


def _build_task_prompt(
    execution_input: ExecutionInput, table_listing: str, recalled_text: str, source_text: str, images: Sequence[Json]
) -> PromptBuilder:
    dependency_results = "\n".join(
        format_numbered_item(task.id, task.name, task.result or f"({task.state})")
        for task in execution_input.dependencies
    )
    query_line = (
        f"Searched for: {execution_input.task.search}\n"
        if source_text and execution_input.task.search not in ("", execution_input.task.name)
        else ""
    )
    return build_prompt(
        prompts.EXECUTION_PROMPT,
        str(execution_input.goal),
        DataSection("tables", table_listing),
        DataSection("needed_results", dependency_results),
        DataSection("recalled", recalled_text),
        DataSection("", query_line + source_text),
        ""
        if execution_input.task.search or execution_input.task.read or table_listing
        else prompts.OFFLINE_INSTRUCTION,
        f"Your task: {execution_input.task.name}",
        images=images,
    )


async def _build_task_result(text: str, execution_input: ExecutionInput, agent: ToolLoop) -> TaskResult:
    successful_results = [result for result in agent.results if not result["failed"]]
    has_side_effect = any(
        get_tool_effect(agent.tools[result["tool"]]) != "reads"
        for result in successful_results
        if result["tool"] in agent.tools
    )
    registry = await get_label_registry(get_current_run())
    cited_uris = list(dict.fromkeys([*registry.get_cited_uris(text), *extract_cited_uris(text)]))
    claimed_files = [
        name for name in FILE_CLAIM_PATTERN.findall(text) if name in execution_input.task.name and not cited_uris
    ]
    if claimed_files and not has_side_effect:
        text += f"\n\n*[Unconfirmed: no tool ran that could have written {claimed_files[0]}.]*"
    subtask_names = [name for result in successful_results for name in result.get("subtasks", ())]
    output_results = [result for result in successful_results if not {"excerpts", "subtasks"} & result.keys()]
    tool_outputs = [result.get("computed_value", result["text"]) for result in output_results]
    retrieved_uris = dict.fromkeys(uri for result in successful_results for uri, _ in result.get("excerpts", ()))
    queried_uris = [uri for result in output_results for uri in result["artifact"].get(QUERIED_FILES_KEY, ())]
    return TaskResult(
        text,
        list(dict.fromkeys([*(cited_uris or retrieved_uris), *queried_uris])),
        tool_outputs,
        subtask_names,
        len(agent.turns) == 1 and bool(cited_uris),
    )
