"""The input of a task's execution, and the tool calls that run before its first model request."""

import re
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.tools import BaseTool

from babyagi.agent import ToolResult
from babyagi.chains.plan_schema import MAX_FIELD_CHARS
from babyagi.chains.prompt_builder import Goal
from babyagi.errors import ModelError
from babyagi.events import Json
from babyagi.sources.table_provider import TableProvider
from babyagi.tasks import Task
from babyagi.tools.base import get_tool_effect
from babyagi.tools.tables import QUERY_TOOL_NAME

RETRIEVAL_TOOL_NAMES = {"web_search", "read_page", "search_files"}
SQL_PREFIX = "sql:"


class NoSourcesError(ModelError):
    """Every retrieval call of a task failed, so its answer has no source."""


@dataclass
class ExecutionInput:
    goal: Goal
    task: Task
    recall_results: Callable[[], Coroutine[Any, Any, str]]  # Awaited concurrently with the initial search.
    dependencies: Sequence[Task] = ()
    extra_tools: Sequence[BaseTool] = ()
    on_passages: Callable[[str], None] | None = None  # Receives the initial search's text before the model does.
    tool_results: list[ToolResult] = field(default_factory=list)  # Appended to live, so it survives an exception.
    tables: TableProvider | None = None
    table_tools: Sequence[BaseTool] = ()  # Offered once `tables` has a table, which may come from the initial read.


def build_initial_calls(task: Task, tools: dict[str, BaseTool]) -> list[Json]:
    calls: list[Json] = []
    if task.read:
        part_match = re.fullmatch(r"(.*?)[ ,]+part (\d{1,6})", task.read)
        calls.append(
            {
                "name": "read_page",
                "args": {"url": part_match[1], "part": int(part_match[2])} if part_match else {"url": task.read},
            }
        )
    elif task.search.startswith(SQL_PREFIX):
        if len(task.search) < MAX_FIELD_CHARS:  # A truncated query could still be valid, and wrong.
            calls.append({"name": QUERY_TOOL_NAME, "args": {"sql": task.search.removeprefix(SQL_PREFIX).strip()}})
    elif task.search:
        query = task.search.removeprefix("web:").strip()
        is_file_search = "search_files" in tools and not task.search.startswith("web:")
        calls.append({"name": "search_files" if is_file_search else "web_search", "args": {"query": query}})
    return [call for call in calls if call["name"] in tools and get_tool_effect(tools[call["name"]]) == "reads"]


def require_sources(results: Sequence[ToolResult]) -> None:
    retrieval_results = [result for result in results if result["tool"] in RETRIEVAL_TOOL_NAMES]
    if retrieval_results and all(result["failed"] for result in results):
        raise NoSourcesError(retrieval_results[-1]["error"])
