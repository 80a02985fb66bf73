"""Builds the task loop's components, and selects each role's implementation for its model."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool

from babyagi.agent.resources import RunResources
from babyagi.loop.commands import CommandHandler
from babyagi.loop.context import LoopContext
from babyagi.loop.cycles import CycleRunner, ReportSink
from babyagi.loop.executor import ChainExecutor, RunnableExecutor
from babyagi.loop.planner import Planner, SmallModelPlanner
from babyagi.loop.prioritizer import Prioritizer
from babyagi.loop.recall import ResultRecaller
from babyagi.loop.reporter import Reporter
from babyagi.loop.revision import Reviser
from babyagi.loop.source_policy import bind_source_policy
from babyagi.loop.table.definition import TableDesigner
from babyagi.loop.table.executor import RowExecutor
from babyagi.loop.table.job import TableJob
from babyagi.loop.table.reporter import TableReporter
from babyagi.loop.task_loop import TaskLoop
from babyagi.memory import Memory
from babyagi.models.gateway import Gateway
from babyagi.run import Run
from babyagi.settings import Settings

HOSTED_WORKER_COUNT = 32


def create_context(
    objective: str, settings: Settings, run: Run, gateway: Gateway, resources: RunResources
) -> LoopContext:
    can_select_tools = not gateway.get_capabilities("execute").is_small
    context = LoopContext(objective, settings, run, list(resources.registry.groups) if can_select_tools else [])
    bind_source_policy(context, resources.source_manager)
    return context


def create_cycle_runner(
    context: LoopContext,
    gateway: Gateway,
    resources: RunResources,
    memory: Memory,
    *,
    tools: Sequence[BaseTool],
    runnable: Runnable[Any, Any] | None,
    sink: ReportSink,
) -> CycleRunner:
    """Wire the loop. Every task is offered `tools`, unless `runnable` replaces ExecutionChain."""
    sources, registry = resources.source_manager, resources.registry
    recaller = ResultRecaller(context, gateway, memory)
    planner_class = SmallModelPlanner if gateway.get_capabilities("plan").is_small else Planner
    group_purposes = {name: group.purpose for name, group in registry.groups.items()}
    executor = (
        RunnableExecutor(context, memory, gateway, sources, runnable)
        if runnable
        else ChainExecutor(context, memory, gateway, sources, tools, registry.groups)
    )
    task_loop = TaskLoop(
        context,
        sources.tracker,
        partial(planner_class, context, gateway, sources, recaller, group_purposes, can_choose_table=not runnable),
        None if gateway.get_capabilities("order").is_small else Prioritizer(context, gateway),
        executor,
        context.settings.workers or min(HOSTED_WORKER_COUNT, gateway.get_capabilities("execute").max_concurrency),
    )
    reporter = Reporter(context, gateway, sources, recaller, registry.list_output_files)
    table_job = TableJob(
        context,
        task_loop,
        TableDesigner(context, gateway, sources, task_loop),
        partial(RowExecutor, context, memory, gateway, sources, tools, executor),
        TableReporter(context, gateway, sources.tracker, reporter),
    )
    commands = CommandHandler(context, sources.add_user_text)
    reviser = Reviser(context, gateway, sources, recaller)
    return CycleRunner(context, sources, commands, task_loop, table_job, reporter, reviser, sink)
