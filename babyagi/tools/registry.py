"""The registry of a run's tool groups, other than retrieval. Only the enabled groups are imported."""

import re
from collections.abc import AsyncIterator, Callable, Container, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from itertools import count

from langchain_core.tools import BaseTool

from babyagi.concurrency import run_in_thread
from babyagi.config import CONFIG_PATH
from babyagi.errors import create_missing_extra_error
from babyagi.run import Run
from babyagi.settings import Settings
from babyagi.sources.manager import SourceManager
from babyagi.tools.base import ToolGroup
from babyagi.tools.excerpts import abbreviate_text
from babyagi.tools.files import create_file_tools
from babyagi.tools.table_catalog import TableCatalog
from babyagi.tools.tables import QUERY_TOOL_NAME, create_chart_tool, create_query_tool
from babyagi.tools.workspace import Workspace

RESERVED_TOOL_NAMES = ("web_search", "read_page", "search_files", "calculate", QUERY_TOOL_NAME, "todo", "answer")
MAX_PURPOSE_CHARS = 120


@dataclass
class ToolRegistry:
    list_output_files: Callable[[], list[str]]
    groups: dict[str, ToolGroup] = field(default_factory=dict)

    def add_custom_tools(self, name: str, tools: Sequence[BaseTool], purpose: str = "") -> None:
        """Add `tools` as a group. Names are sanitized for all providers, and prefixed with `name` on a collision."""
        used_names = {*RESERVED_TOOL_NAMES, *(tool.name for group in self.groups.values() for tool in group.tools)}
        name = _make_unique_name(name, self.groups)
        renamed_tools = []
        for tool in tools:
            used_names.add(
                unique_name := _make_unique_name(
                    f"{name}_{tool.name}" if tool.name in used_names else tool.name, used_names
                )
            )
            renamed_tools.append(tool.model_copy(update={"name": unique_name}))
        if renamed_tools:
            purpose = purpose or abbreviate_text(", ".join(tool.name for tool in renamed_tools), MAX_PURPOSE_CHARS)
            self.groups[name] = ToolGroup(purpose, renamed_tools)


def _make_unique_name(name: str, used_names: Container[str]) -> str:
    name = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:60] or "tools"
    return next(
        unique_name
        for suffix in count(1)
        if (unique_name := name if suffix == 1 else f"{name}_{suffix}") not in used_names
    )


@asynccontextmanager
async def open_tool_registry(
    settings: Settings,
    run: Run,
    source_manager: SourceManager,
    table_catalog: TableCatalog,
    workspace: Workspace,
    *,
    include_builtin: bool = True,
) -> AsyncIterator[ToolRegistry]:
    """Open the workspace and the enabled tool groups, and close their processes on exit.

    Args:
        settings: Selects the groups.
        run: The run that owns the workspace.
        source_manager: Fetches and stores documents for the file and mail tools.
        table_catalog: Gains the workspace's data files.
        workspace: The directory that the tools write to.
        include_builtin: If False, only the tools of `settings.load_tools` and `settings.mcp` are registered.

    Yields:
        The registry.

    Raises:
        SettingsError: The workspace or a plugin is invalid, or an MCP server does not start.
    """
    await workspace.open()
    registry = ToolRegistry(workspace.list_output_files)
    async with AsyncExitStack() as stack:
        if include_builtin:
            file_tools = [*create_file_tools(workspace, source_manager), create_chart_tool(table_catalog, workspace)]
            if not table_catalog.has_tables:  # Otherwise it is a core tool.
                file_tools.append(create_query_tool(table_catalog))
            registry.groups["files"] = ToolGroup("write, edit, download data, chart", file_tools)
            table_catalog.workspace = workspace
            await _add_optional_groups(registry, run, workspace, source_manager, stack)
        for path in settings.load_tools:
            from babyagi.tools.plugins import load_tools

            registry.add_custom_tools(path.stem, await run_in_thread(load_tools, path))
        if (include_config_file := include_builtin and CONFIG_PATH.is_file()) or settings.mcp:
            await _add_mcp_servers(registry, settings, include_config_file, stack)
        yield registry


async def _add_optional_groups(
    registry: ToolRegistry, run: Run, workspace: Workspace, source_manager: SourceManager, stack: AsyncExitStack
) -> None:
    settings = source_manager.settings
    if settings.enable_dangerous:
        from babyagi.tools.sandbox import Sandbox
        from babyagi.tools.shell import CommandTools

        commands = CommandTools(settings, run, workspace, await run_in_thread(Sandbox, settings, workspace.root))
        stack.push_async_callback(commands.close)
        registry.groups["code"] = ToolGroup("run shell or Python, plot", commands.create_tools())
    if _check_credentials(
        run, ALPACA_MARKETS_API_KEY=settings.alpaca_key, ALPACA_MARKETS_SECRET_KEY=settings.alpaca_secret
    ):
        from babyagi.tools.alpaca import create_alpaca_tools

        registry.groups["trading"] = ToolGroup("the user's Alpaca account, orders", create_alpaca_tools(settings))
    if _check_credentials(run, IMAP_USER=settings.mail_user, IMAP_PASSWORD=settings.mail_password):
        from babyagi.tools.mail import create_mail_tools

        registry.groups["mail"] = ToolGroup("read the user's mail", create_mail_tools(settings, source_manager))


def _check_credentials(run: Run, **credentials: object) -> bool:
    if len(missing_names := [name for name, value in credentials.items() if not value]) == 1:
        run.notify_once(f"{missing_names[0]} is not set, so the tools that need {' and '.join(credentials)} are off.")
    return not missing_names


async def _add_mcp_servers(
    registry: ToolRegistry, settings: Settings, include_config_file: bool, stack: AsyncExitStack
) -> None:
    from babyagi.tools.mcp_settings import load_server_configs

    if not (servers := await run_in_thread(load_server_configs, settings, include_config_file)):
        return
    if find_spec("mcp") is None:
        raise create_missing_extra_error("mcp", "An MCP server")
    client_module = await run_in_thread(import_module, "babyagi.tools.mcp_client")
    tool_futures = [await stack.enter_async_context(client_module.connect_server(server)) for server in servers]
    for server, tools_future in zip(servers, tool_futures, strict=True):
        registry.add_custom_tools(server.name, await tools_future, server.purpose)
