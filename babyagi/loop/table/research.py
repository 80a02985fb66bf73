"""Researches the cells of one row: retrieval, one answer for all columns, then a retry for the missing ones."""

import re
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import batched
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool

from babyagi.agent import ToolLoop, ToolResult
from babyagi.chains.execution_input import NoSourcesError, build_initial_calls
from babyagi.chains.prompt_builder import Goal
from babyagi.chains.table.cells import CellAnswer, RowAnswer, RowSubject, request_cells
from babyagi.citations import CitationVerifier, Statement
from babyagi.concurrency import run_in_thread
from babyagi.errors import ModelError
from babyagi.events import Json
from babyagi.loop.table.values import combine_cells, create_cell, format_answer, is_unsupported
from babyagi.models.gateway import Gateway
from babyagi.reports import Cell, Column, Reference
from babyagi.run import get_current_run
from babyagi.sources.manager import SourceManager
from babyagi.tasks import Task
from babyagi.text import collapse_whitespace, compute_digest
from babyagi.tools.base import create_builtin_tool, get_tool_effect
from babyagi.tools.calculator import calculate
from babyagi.tools.retrieval import create_retrieval_tools
from babyagi.tools.todo import todo_tool

MAX_REQUEST_COLUMN_COUNT = 6
MAX_RETRY_STEP_COUNT = 4
MAX_COLUMN_QUERY_COUNT = 2
MAX_NAME_QUERY_CHARS = 200
DOCUMENT_QUERY_TOKENS_BY_DEPTH = {"quick": 2600, "normal": 5000, "deep": 8000}  # A dense page has about 1,500.
_LABEL_PATTERN = re.compile(r"\bS\d+\b")


@dataclass
class CellBatch:
    """Cells by column name, and the references whose numbers their claims use."""

    cells: dict[str, Cell]
    references: list[Reference] = field(default_factory=list)


@dataclass
class _Attempt:
    batch: CellBatch
    next_queries: dict[str, str] = field(default_factory=dict)  # By column name, as the model proposed them.

    def select_cells(self, columns: Sequence[Column]) -> CellBatch:
        return CellBatch({column.name: self.batch.cells[column.name] for column in columns}, self.batch.references)


class RowResearcher:
    """Researches one row, in the current run's scope.

    Args:
        gateway: Sends the model requests.
        source_manager: Provides the documents.
        tools: The run's tools. A row that is a document gets only tools that read that document.
        goal: The objective.
        subject: The row.
        queries: By column name, searches that find its value in a document.
    """

    def __init__(
        self,
        gateway: Gateway,
        source_manager: SourceManager,
        tools: Sequence[BaseTool],
        goal: Goal,
        subject: RowSubject,
        queries: Mapping[str, Sequence[str]],
    ) -> None:
        self._gateway = gateway
        self._source_manager = source_manager
        self._goal = goal
        self._subject = subject
        self._queries = queries
        self._is_small_model = gateway.get_capabilities("execute").is_small
        self._is_short_document = False
        self._first_page: int | None = None
        self._tools = (
            [_create_document_tool(source_manager, subject.document_uri), calculate]
            if subject.document_uri
            else [tool for tool in tools if tool is not todo_tool]
        )

    async def research_cells(self, columns: Sequence[Column]) -> AsyncIterator[CellBatch]:
        """Yield each column's cell once, as soon as it is final.

        Raises:
            BabyAGIError: A limit was reached, or the sources or the model failed. The other cells stay pending.
        """
        if uri := self._subject.document_uri:
            document = await self._source_manager.read_document(uri)
            self._is_short_document = len(await run_in_thread(self._source_manager.split_into_parts, document)) <= 1
            self._first_page = document.passages[0].page if document.passages else None
        for group in batched(columns, 1 if self._is_small_model else MAX_REQUEST_COLUMN_COUNT, strict=False):
            first_attempt = await self._run_attempt(group, None)
            retry_columns = [column for column in group if self._needs_retry(first_attempt.batch.cells[column.name])]
            yield first_attempt.select_cells([column for column in group if column not in retry_columns])
            if not retry_columns:
                continue
            try:
                retry = await self._run_attempt(retry_columns, first_attempt)
            except NoSourcesError:
                raise
            except ModelError:  # It ran out of steps or gave no valid answer, so the first answer stands.
                retry = first_attempt
            found_columns = [column for column in retry_columns if retry.batch.cells[column.name].status != "not_found"]
            yield retry.select_cells(found_columns)
            yield first_attempt.select_cells([column for column in retry_columns if column not in found_columns])

    def _needs_retry(self, cell: Cell) -> bool:
        is_missing = cell.status == "not_found" and not self._is_short_document  # A short one was shown whole.
        return self._goal.depth != "quick" and (is_missing or is_unsupported(cell))

    async def _run_attempt(self, columns: Sequence[Column], previous: _Attempt | None) -> _Attempt:
        scope = f"{'retry' if previous else 'cells'}-{compute_digest([column.name for column in columns])}"
        with get_current_run().create_child(scope).activate_scope():
            retriever = ToolLoop(self._gateway, self._tools, task=self._subject.name)
            results = await self._retrieve_passages(retriever, columns, previous)
            # The first attempt offers no tools, whose schemas would be paid for in every row.
            has_tools = not results or (previous and not self._is_small_model)
            if not has_tools and not any(result.get("excerpt_labels") for result in results):
                return _Attempt(CellBatch({column.name: Cell("not_found") for column in columns}))
            tools = self._tools if has_tools else []
            agent = ToolLoop(
                self._gateway, tools, task=self._subject.name, output=RowAnswer, max_steps=MAX_RETRY_STEP_COUNT
            )
            agent.tool_context.artifacts = retriever.tool_context.artifacts
            rejections = {
                name: f"Rejected: {cell.claim.text} ({cell.claim.reason})"
                for name, cell in (previous.batch.cells.items() if previous else ())
                if cell.claim and is_unsupported(cell)
            }
            answers = await request_cells(agent, self._goal, self._subject, columns, results, rejections)
            batch = await self._verify_answers(columns, answers, [*results, *agent.results])
        return _Attempt(batch, {columns[answer.column - 1].name: answer.query for answer in answers if answer.query})

    async def _retrieve_passages(
        self, retriever: ToolLoop, columns: Sequence[Column], previous: _Attempt | None
    ) -> list[ToolResult]:
        if self._subject.document_uri:
            calls = self._build_document_calls(columns, previous)
        else:
            calls = self._build_search_calls(retriever.tools, columns, previous)
        context = retriever.tool_context
        max_tokens = self._gateway.get_max_prompt_tokens("execute") * 2 // 3 // max(len(calls), 1)
        if self._subject.document_uri and not self._is_short_document:
            max_tokens = min(max_tokens, DOCUMENT_QUERY_TOKENS_BY_DEPTH[self._goal.depth])
        context.max_result_tokens = min(context.max_result_tokens, max_tokens)
        # A document's calls run in order, so that each omits the passages of the earlier ones.
        for batch in [[call] for call in calls] if self._subject.document_uri else [calls]:
            await retriever.execute_calls(batch)
        failures = [result for result in retriever.results if result["failed"]]
        if failures and (len(failures) == len(calls) or not self._subject.document_uri):
            raise NoSourcesError(failures[-1]["error"])
        return [result for result in retriever.results if not result["failed"]]

    def _build_document_calls(self, columns: Sequence[Column], previous: _Attempt | None) -> list[Json]:
        questions = []
        for column in columns:
            own_query = f"{column.name.replace('_', ' ')} {column.description}".strip()
            if previous:
                questions += [previous.next_queries.get(column.name, own_query), own_query]
            else:
                questions += [own_query, *self._queries.get(column.name, ())[:MAX_COLUMN_QUERY_COUNT]]
        arguments: list[Json] = [{"question": question} for question in dict.fromkeys(questions)]
        if self._is_short_document:
            arguments = [{}]
        elif self._first_page and not self._is_small_model:  # It says whose document this is, and for what period.
            arguments.insert(0, {"fragment": f"page={self._first_page}"})
        return [{"name": "read_document", "args": call_arguments} for call_arguments in arguments]

    def _build_search_calls(
        self, tools: dict[str, BaseTool], columns: Sequence[Column], previous: _Attempt | None
    ) -> list[Json]:
        topics = [column.name.replace("_", " ") for column in columns]
        name = self._subject.name[:MAX_NAME_QUERY_CHARS]
        if not previous:
            topics = [" ".join(topics)]
        elif not get_current_run().is_private:  # Otherwise the model's words might need approval.
            topics = [
                previous.next_queries.get(column.name, topic).replace(name, "")
                for column, topic in zip(columns, topics, strict=True)
            ]
        tasks = [Task(0, name, collapse_whitespace(f"{name} {topic}")) for topic in dict.fromkeys(topics)]
        calls = [call for task in tasks for call in build_initial_calls(task, tools)]
        for call in calls:
            if "broad" in tools[call["name"]].args and get_tool_effect(tools[call["name"]]) == "reads":
                call["args"]["broad"] = not previous and len(columns) > 1
        return calls

    async def _is_retrieved_url(self, source: str) -> bool:
        return "://" in source and await self._source_manager.get_document(source) is not None

    async def _verify_answers(
        self, columns: Sequence[Column], answers: Sequence[CellAnswer], results: Sequence[ToolResult]
    ) -> CellBatch:
        """Return the verified cells. A value that cites nothing shown for this row counts as not found."""
        shown_labels = [
            label for result in results for label in [*result.get("excerpt_labels", ()), result.get("label")] if label
        ]
        cited_answers, statements = [], []
        for answer in answers:
            citations = [label for label in _LABEL_PATTERN.findall(" ".join(answer.sources)) if label in shown_labels]
            if not self._subject.document_uri:
                citations += [source for source in answer.sources if await self._is_retrieved_url(source)]
            if answer.value and citations:
                column, name = columns[answer.column - 1], self._subject.name
                citations += [f"[={answer.formula}]"] if answer.formula else []
                topic = f"{column.name} ({column.description})" if column.description else column.name
                cited_answers.append(answer)
                statements.append(Statement(format_answer(answer, column), citations, f"{name}, {topic}", name))
        verifier = CitationVerifier(self._source_manager, self._gateway, shown_labels=shown_labels)
        claims = await verifier.verify_statements(statements)
        if verifier.limit_error:
            raise verifier.limit_error
        cells: dict[str, list[Cell]] = {column.name: [] for column in columns}
        for answer, claim in zip(cited_answers, claims, strict=True):
            column = columns[answer.column - 1]
            cells[column.name].append(create_cell(answer, column, claim))
        return CellBatch({name: combine_cells(values) for name, values in cells.items()}, verifier.get_references())


def _create_document_tool(source_manager: SourceManager, uri: str) -> BaseTool:
    """Return `read_page` bound to `uri`."""
    read_page = next(tool for tool in create_retrieval_tools(source_manager) if tool.name == "read_page")

    async def read_document(question: str = "", fragment: str = "", part: int = 1, view: int = 0) -> Any:
        """This row's document, by question, fragment (page=3, section=TITLE) or part. view: PDF page to see."""
        assert isinstance(read_page, StructuredTool) and read_page.coroutine
        url = f"{uri}#{fragment.rpartition('#')[2]}" if fragment else uri
        return await read_page.coroutine(url=url, question=question, part=part, view=view)

    return create_builtin_tool(read_document, "reads")
