"""The run function of objective runs, with the default models, memory and tools."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from langchain_core.runnables import Runnable

from babyagi.agent.resources import open_run_resources
from babyagi.api.export import ReportSaver
from babyagi.api.reports import load_latest_report
from babyagi.api.tables import convert_to_records
from babyagi.chains.execution import ExecutionChain
from babyagi.concurrency import run_in_thread, start_thread
from babyagi.errors import SettingsError
from babyagi.events import Json
from babyagi.export import FormatName, export_report
from babyagi.export.files import save_report, validate_output_path
from babyagi.loop.assembly import create_context, create_cycle_runner
from babyagi.loop.commands import Reviewer
from babyagi.loop.state import parse_report_event
from babyagi.loop.table.rows import add_row_directory
from babyagi.memory import open_memory
from babyagi.models.client_config import ClientLike
from babyagi.models.embeddings import select_embedder
from babyagi.models.providers import is_openai_url
from babyagi.models.registry import Model, create_gateway
from babyagi.reports import Claim, Report, ResultTable
from babyagi.retrieval.labels import get_label_registry
from babyagi.run import Run, Spend
from babyagi.settings import DEFAULT_INITIAL_TASK, Settings
from babyagi.tasks import Task
from babyagi.tools.base import ToolLike, as_tool

if TYPE_CHECKING:
    from langchain_core.vectorstores import VectorStore

MAX_OBJECTIVE_CHARS = 20_000
PRELOAD_MODULES = ("protego", "babyagi.sources.parsers.html.page", "w3lib.encoding", "genai_prices.data")


@dataclass(frozen=True, repr=False)
class Outcome:
    """The result of an objective run."""

    id: str
    objective: str
    report: str
    tasks: list[Task]
    sources: list[Json]  # The report's references: address, title, publisher, date and passages.
    spend: Spend
    stop_reason: str
    status: str  # finished, partial or failed
    document: Report  # The report as structured data.
    result_table: ResultTable | None = None  # A table job's cells, each with its unit, evidence and verdict.

    @property
    def table(self) -> list[dict[str, Any]] | None:
        """A table job's rows as dicts by column name, with None where no value passed verification."""
        return convert_to_records(self.result_table) if self.result_table else None

    @property
    def claims(self) -> list[Claim]:
        """Each cited claim of `report`, with its evidence and verdict."""
        return self.document.claims

    @property
    def cost(self) -> float | None:
        """The cost in dollars, or None if a model has no known price."""
        return None if self.spend.unpriced_tokens else self.spend.dollars

    def export(self, format: FormatName) -> bytes:
        """Return the report as the content of a file in `format`, such as "pdf".

        Raises:
            ExportError: The format cannot hold this report.
        """
        return export_report(self.document, format).data

    def save(self, path: str | Path) -> Path:
        """Save the report in the format of `path`'s suffix. Return the path used, which differs if `path` exists.

        Raises:
            BabyAGIError: The suffix is unknown, the format cannot hold this report, or the write failed.
        """
        return save_report(self.document, Path(path).expanduser()).path

    def __repr__(self) -> str:
        return f"<Outcome of run {self.id}: {self.stop_reason}, {len(self.tasks)} tasks, {self.spend}>"

    def _repr_markdown_(self) -> str:
        return self.report


@dataclass(frozen=True)
class Overrides:
    """Caller-provided replacements for the default components."""

    llm: Model | None = None
    fallback_llm: Model | None = None
    vectorstore: VectorStore | None = None
    tools: Sequence[ToolLike] | None = None
    extra_tools: Sequence[ToolLike] = ()
    executor: Runnable[Any, Any] | None = None
    reviewer: Reviewer | None = None
    clients: Mapping[str, ClientLike] = field(default_factory=dict)
    roles: Mapping[str, Model] = field(default_factory=dict)
    trusted_text: str | None = None  # The user-provided URLs, if a model wrote part of the objective.


def validate_objective(settings: Settings) -> str:
    if not (objective := (settings.objective or "").strip()):
        raise SettingsError('There is no objective: pass --objective "…", or set OBJECTIVE in .env.')
    if len(objective) > MAX_OBJECTIVE_CHARS:
        raise SettingsError(f"The objective is over {MAX_OBJECTIVE_CHARS:,} characters: pass long texts with --files.")
    return objective


async def execute_objective(run: Run, settings: Settings, spec: Json, overrides: Overrides | None = None) -> Outcome:
    overrides = overrides or Overrides()
    objective = validate_objective(settings)
    if settings.output:
        await run_in_thread(validate_output_path, settings.output, objective)
    chain = ExecutionChain(tools=overrides.tools)
    executor = overrides.executor
    if isinstance(executor, ExecutionChain):  # Run it in the loop, which verifies citations and meters calls.
        chain = executor
        executor = None
    if executor and (settings.rows or settings.columns):
        raise SettingsError("A table job cannot use task_execution_chain: pass `tools` or `extra_tools` instead.")
    settings = add_row_directory(settings)
    roles = {
        **overrides.roles,
        **({"execute": chain.llm} if chain.llm not in (None, overrides.llm) and chain.llm else {}),
    }
    gateway = await create_gateway(
        settings, overrides.llm, overrides.fallback_llm, clients=overrides.clients, roles=roles
    )
    embedder = select_embedder(settings, is_chat_at_openai=is_openai_url(gateway.get_capabilities("execute").base_url))
    async with (
        open_run_resources(settings, gateway, include_builtin=chain.tools is None) as resources,
        open_memory(settings, run, objective, embedder, overrides.vectorstore) as memory,
    ):

        def preload_dependencies() -> None:
            start_thread(lambda: [import_module(name) for name in PRELOAD_MODULES])
            memory.warm_up()

        def schedule_preload() -> None:
            gateway.on_request = lambda: None
            asyncio.get_running_loop().call_later(0.1, preload_dependencies)  # The request is sent by then.

        gateway.on_request = schedule_preload
        resources.source_manager.add_user_text(objective if overrides.trusted_text is None else overrides.trusted_text)
        if settings.initial_task != DEFAULT_INITIAL_TASK:
            resources.source_manager.add_user_text(settings.initial_task)
        tools = [*chain.get_tools(resources), *map(as_tool, overrides.extra_tools)]
        loop_context = create_context(objective, settings, run, gateway, resources)
        saver = ReportSaver(
            loop_context,
            resources.registry,
            can_save_named_files=not run.scope and spec.get("saves_named_file", True),
            has_custom_tools=bool(
                chain.tools or overrides.extra_tools or executor or settings.mcp or settings.load_tools
            ),
        )
        loop_context.needs_table = saver.needs_table
        cycle_runner = create_cycle_runner(
            loop_context, gateway, resources, memory, tools=tools, runnable=executor, sink=saver
        )
        stop = await cycle_runner.run_cycles(overrides.reviewer)
    run.set_final_status(stop.status, stop.message)
    report = loop_context.state.reports[-1]
    registry = await get_label_registry(run)
    tasks = [replace(task, result=registry.expand_labels(task.result)) for task in loop_context.state.tasks.values()]
    document = await load_latest_report(run)
    spend = run.budget.settled_spend
    table_event = next((event for event in reversed(loop_context.state.reports) if event.table), None)
    table = document.table or (parse_report_event(table_event).table if table_event else None)
    return Outcome(
        run.id, objective, report.markdown, tasks, report.references, spend, stop.code, stop.status, document, table
    )
