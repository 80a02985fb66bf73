"""The `mcp` command, which starts the MCP server."""

from importlib.util import find_spec
from typing import Annotated, Any

import typer

from babyagi.cli.options import LIMIT_SETTINGS, PERMISSION_SETTINGS, add_setting_options
from babyagi.errors import create_missing_extra_error
from babyagi.settings import Settings


@add_setting_options(*LIMIT_SETTINGS, "daily_budget", "depth", "table_name", "files", *PERMISSION_SETTINGS)
def serve_mcp(
    max_runs: Annotated[int, typer.Option(min=1, help="The maximum number of concurrent runs.")] = 4,
    **flags: Any,
) -> None:
    """Serve research, table jobs and verification to an MCP client on stdio. A client may name only the --files."""
    settings = Settings.load(**flags)
    if find_spec("mcp") is None:
        raise create_missing_extra_error("mcp", "The MCP server")

    from babyagi.mcp_server.server import serve_stdio

    serve_stdio(settings, max_runs)
