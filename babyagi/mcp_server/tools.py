"""The MCP tools. Each public method of `ServiceTools` is one, and its docstring is what the client's model reads."""

import asyncio
from pathlib import Path
from typing import Annotated

from mcp.server.mcpserver import Context
from pydantic import Field

from babyagi.api import run_control
from babyagi.api.verification import MAX_DOCUMENT_CHARS, VERIFICATION_RUN_KIND
from babyagi.concurrency import run_in_thread, start_thread
from babyagi.errors import InvalidInputError, NotFoundError
from babyagi.events import Json
from babyagi.journal import RunRecord
from babyagi.mcp_server import results
from babyagi.mcp_server.file_access import FileAccess
from babyagi.mcp_server.schemas import (
    DEFAULT_WAIT_SECONDS,
    Budget,
    Depth,
    Paths,
    ReportFormat,
    ReportPart,
    RunId,
    RunRequest,
    RunState,
    RunSummary,
    WaitSeconds,
)
from babyagi.service import Service
from babyagi.service.requests import COLUMNS_FIELD, ROWS_FIELD, ColumnText, FollowUpRequest, Limits, MessageText, Site

MAX_LISTED_RUN_COUNT = 50
MAX_LISTED_PATH_COUNT = 500
STOP_TIMEOUT_SECONDS = 10
Sites = Annotated[list[Site] | None, Field(description="Only these sites; +site prefers one, -site excludes it.")]


class ServiceTools:
    service: Service  # Set while the server is connected to its client.

    def __init__(self, file_access: FileAccess) -> None:
        self._file_access = file_access

    async def research(
        self,
        context: Context,
        objective: MessageText,
        files: Paths = None,
        sites: Sites = None,
        depth: Depth | None = None,
        budget: Budget = None,
        wait_seconds: WaitSeconds = DEFAULT_WAIT_SECONDS,
    ) -> RunState:
        """Research an objective on the web and in files, and write a report whose cited claims are verified.
        State the whole objective: the run sees nothing of your conversation."""
        paths = await self._resolve_paths(files)
        request = RunRequest(objective=objective, files=paths, sites=sites, depth=depth, budget=budget)
        return await self._start_run(context, "objective", objective, {}, request, wait_seconds)

    async def fill_table(
        self,
        context: Context,
        objective: MessageText,
        columns: Annotated[list[ColumnText] | None, COLUMNS_FIELD] = None,
        rows: Annotated[list[str] | list[dict[str, str]] | None, ROWS_FIELD] = None,
        rows_path: Annotated[
            str | None, Field(description="In place of rows: a CSV or Excel file, or a directory of documents.")
        ] = None,
        files: Paths = None,
        sites: Sites = None,
        budget: Budget = None,
        wait_seconds: WaitSeconds = DEFAULT_WAIT_SECONDS,
    ) -> RunState:
        """Research the same columns for many rows. Each cell is typed and cited, or marked as not found.
        If rows or columns are omitted, they are derived from the objective. get_report has the table as CSV or JSON."""
        if rows and rows_path:
            raise InvalidInputError("Pass rows or rows_path, not both.")
        if not (rows or rows_path or columns):
            raise InvalidInputError("Pass columns, rows or rows_path. For an open question, call research.")
        request = RunRequest(
            objective=objective,
            rows=await run_in_thread(self._file_access.resolve_path, rows_path) if rows_path else rows,
            columns=columns,
            files=await self._resolve_paths(files),
            sites=sites,
            budget=budget,
        )
        return await self._start_run(context, "objective", objective, {}, request, wait_seconds)

    async def verify(
        self,
        context: Context,
        text: Annotated[str, Field(max_length=MAX_DOCUMENT_CHARS, description="The document, as Markdown.")] = "",
        path: Annotated[str, Field(description="In place of text: the document's file.")] = "",
        files: Paths = None,
        budget: Budget = None,
        wait_seconds: WaitSeconds = DEFAULT_WAIT_SECONDS,
    ) -> RunState:
        """Check each factual sentence of a document against the pages that it links to and the given files.
        The report is the document with a mark on each claim that its source does not support."""
        if bool(text.strip()) == bool(path):
            raise InvalidInputError("Pass the document as either text or path.")
        spec = {"path": await run_in_thread(self._file_access.resolve_path, path)} if path else {"text": text}
        title = f"Verification of {Path(path).name or 'a text'}"
        request = RunRequest(files=await self._resolve_paths(files), budget=budget)
        return await self._start_run(context, VERIFICATION_RUN_KIND, title, spec, request, wait_seconds)

    async def get_run(
        self, context: Context, run_id: RunId, wait_seconds: WaitSeconds = DEFAULT_WAIT_SECONDS
    ) -> RunState:
        """Wait for a run to end, and return its progress or its report."""
        await self._find_run(run_id)
        await results.wait_for_run(self.service, run_id, wait_seconds, context)
        return await run_in_thread(results.load_run_state, self.service.reader, run_id)

    async def get_report(
        self, run_id: RunId, format: ReportFormat = "md", offset: Annotated[int, Field(ge=0)] = 0
    ) -> ReportPart:
        """Return a run's latest report from a character offset. json has each claim's verdict and evidence,
        csv has the report's table, and bib has its sources as BibTeX."""
        run = await self._find_run(run_id)
        return await run_in_thread(results.load_report_part, self.service.reader, run, format, offset)

    async def stop_run(self, context: Context, run_id: RunId) -> RunState:
        """Stop an active run. Its finished work is kept for resume_run."""
        await run_in_thread(run_control.request_stop, self.service.journal, await self._find_run(run_id))
        return await self.get_run(context, run_id, STOP_TIMEOUT_SECONDS)

    async def resume_run(
        self,
        context: Context,
        run_id: RunId,
        follow_up: Annotated[MessageText | None, Field(description="A question, or a change to the report.")] = None,
        budget: Budget = None,
        wait_seconds: WaitSeconds = DEFAULT_WAIT_SECONDS,
    ) -> RunState:
        """Continue a stopped run, or send a follow-up to a finished one. The budget includes what it has spent."""
        await self._find_run(run_id)
        limits = FollowUpRequest(text=follow_up, budget=budget) if follow_up else Limits(budget=budget)
        await self.service.resume_run(run_id, limits)
        return await self.get_run(context, run_id, wait_seconds)

    async def list_runs(self) -> list[RunSummary]:
        """List the newest runs that this server started, including those of earlier connections."""
        runs = [run for run in await run_in_thread(self.service.reader.list_runs) if self._is_own_run(run)]
        return list(map(results.summarize_run, runs[:MAX_LISTED_RUN_COUNT]))

    async def list_files(self, name_contains: str = "") -> list[str]:
        """List the files that runs may read. Any directory above one of them, within the server's roots, works too."""
        all_paths = await run_in_thread(self._file_access.list_paths)
        paths = [path for path in all_paths if name_contains.casefold() in path.casefold()]
        if (omitted_count := len(paths) - MAX_LISTED_PATH_COUNT) > 0:
            paths[MAX_LISTED_PATH_COUNT:] = [f"({omitted_count:,} more: narrow the list with name_contains)"]
        return paths

    async def _resolve_paths(self, names: list[str] | None) -> list[str]:
        return await run_in_thread(lambda: [self._file_access.resolve_path(name) for name in names or []])

    def _is_own_run(self, run: RunRecord) -> bool:
        return run.owner == self.service.options.owner

    async def _find_run(self, run_id: str) -> RunRecord:
        """Other runs in the journal may quote files that this client is not allowed to read."""
        if not self._is_own_run(run := await run_in_thread(self.service.find_run, run_id)):
            raise NotFoundError("There is no such run.")
        return run

    async def _start_run(
        self, context: Context, kind: str, title: str, spec: Json, request: RunRequest, wait_seconds: float
    ) -> RunState:
        run_id = await self.service.submit_run(kind, title, spec, request, None)
        try:
            return await self.get_run(context, run_id, wait_seconds)
        except asyncio.CancelledError:  # The client never received `run_id`, so it cannot stop the spending.
            start_thread(lambda: run_control.request_stop(self.service.journal, self.service.find_run(run_id)))
            raise
