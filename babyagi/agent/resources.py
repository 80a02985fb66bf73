"""The composition root: opens the sources and tools of every kind of run."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from langchain_core.tools import BaseTool

from babyagi.agent.tool_loop import get_max_result_tokens
from babyagi.models.gateway import Gateway
from babyagi.retrieval.parts import MAX_PART_TOKENS
from babyagi.run import get_current_run
from babyagi.settings import Settings
from babyagi.sources.manager import SourceManager
from babyagi.tools.base import ToolContext
from babyagi.tools.calculator import calculate
from babyagi.tools.registry import ToolRegistry, open_tool_registry
from babyagi.tools.retrieval import create_retrieval_tools
from babyagi.tools.table_catalog import TableCatalog
from babyagi.tools.tables import create_query_tool
from babyagi.tools.workspace import Workspace

MAX_FILE_LISTING_TOKENS = 3000


@dataclass(frozen=True)
class RunResources:
    source_manager: SourceManager
    core_tools: list[BaseTool]  # Read-only tools, offered to every task. The registry holds those that a plan selects.
    registry: ToolRegistry

    @property
    def tools(self) -> list[BaseTool]:
        return [*self.core_tools, *(tool for group in self.registry.groups.values() for tool in group.tools)]

    def describe_files(self, gateway: Gateway) -> str:
        """Return a listing of the user's files for a prompt, or "" if no tool can read them."""
        if not (self.source_manager.settings.files and self.core_tools):
            return ""
        return self.source_manager.describe_files(
            min(MAX_FILE_LISTING_TOKENS, gateway.get_max_prompt_tokens("execute") // 10)
        )


@asynccontextmanager
async def open_run_resources(
    settings: Settings, *gateways: Gateway, include_builtin: bool = True, include_groups: bool = True
) -> AsyncIterator[RunResources]:
    """Open the current run's sources and tools, and close them on exit.

    Args:
        settings: Select the input files and tool groups.
        *gateways: The gateways that will call the tools. A document part fits in one tool result for each of them.
        include_builtin: If False, the only tools are those of `settings.load_tools` and `settings.mcp`.
        include_groups: If False, the only tools are the core tools, and no workspace is opened.

    Raises:
        SettingsError: An input file, the workspace or a plugin is invalid, or an MCP server does not start.
    """
    run = get_current_run()
    part_tokens = min([MAX_PART_TOKENS, *(get_max_result_tokens(gateway) * 4 // 5 for gateway in gateways)])
    workspace = Workspace(settings, run) if include_groups else None
    async with AsyncExitStack() as stack:
        table_catalog = await stack.enter_async_context(TableCatalog(run))
        source_manager = await stack.enter_async_context(
            SourceManager(
                settings,
                run,
                part_tokens=part_tokens,
                tables=table_catalog if include_builtin else None,
                workspace_reader=workspace.find_file if workspace else None,
                model_clients=[gateway.clients["execute"] for gateway in gateways],
            )
        )
        await table_catalog.refresh()
        registry = ToolRegistry(list_output_files=list)
        if workspace:
            registry = await stack.enter_async_context(
                open_tool_registry(
                    settings, run, source_manager, table_catalog, workspace, include_builtin=include_builtin
                )
            )
        core_tools = [*create_retrieval_tools(source_manager), calculate] if include_builtin else []
        if table_catalog.has_tables:
            core_tools.append(create_query_tool(table_catalog))
        stack.enter_context(ToolContext(source_manager=source_manager).activate())  # Each ToolLoop inherits it.
        yield RunResources(source_manager, core_tools, registry)
