"""Parsing of MCP server configurations from `--mcp` and babyagi.toml."""

import os
import re
import shlex
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from babyagi import redaction
from babyagi.config import CONFIG_PATH, expand_variables, read_config_table
from babyagi.errors import SettingsError
from babyagi.settings import Settings
from babyagi.sources.protected import is_secret_variable
from babyagi.sources.urls import get_host

UNSUPPORTED_TABLE_NAMES = ("mcpServers", "mcp_servers", "MCP")


class McpServerConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    name: str
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}
    purpose: str = ""
    reads: bool | list[str] = False  # The tools with no side effects, which need no approval.
    private: bool = False  # Calling its tools makes the run private.
    seconds: float = Field(default=120, gt=0)

    @model_validator(mode="after")
    def _require_command_or_url(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either command or url")
        return self


def load_server_configs(settings: Settings, include_config_file: bool) -> list[McpServerConfig]:
    """Return the servers of `--mcp` and, if `include_config_file`, of babyagi.toml. Blocking."""
    tables = read_config_table("mcp") if include_config_file else {}
    if unsupported_names := [
        name for name in UNSUPPORTED_TABLE_NAMES if include_config_file and read_config_table(name)
    ]:
        raise SettingsError(f"In {CONFIG_PATH}, write [mcp.NAME] in place of [{unsupported_names[0]}.NAME].")
    return [
        *(_parse_server_table(name, table) for name, table in tables.items()),
        *map(_parse_server_flag, settings.mcp),
    ]


def _split_command(command: str) -> list[str]:
    command = command.replace("\N{NO-BREAK SPACE}", " ")  # Common in commands copied from a web page.
    try:
        arguments = shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
    except ValueError as error:
        raise SettingsError(f"An MCP server's command cannot be read: {error}.") from None
    if not arguments:
        raise SettingsError("An MCP server's command is empty.")
    return arguments


def _parse_server_flag(text: str) -> McpServerConfig:
    if text.startswith(("http://", "https://")):
        return McpServerConfig(name=get_host(text), url=text)
    command, *args = _split_command(text)
    server_name = next(
        (argument for argument in args if not argument.startswith("-")), command
    )  # Skips npx, uvx or python.
    return McpServerConfig(name=Path(server_name).stem, command=command, args=args)


def _parse_server_table(name: str, table: Any) -> McpServerConfig:
    location = f"[mcp.{name}] in {CONFIG_PATH}"
    if not isinstance(table, dict):
        raise SettingsError(f"In {CONFIG_PATH}, each MCP server needs a table of its own: write [mcp.NAME].")
    try:
        server = McpServerConfig.model_validate(table | {"name": name})
    except ValidationError as error:
        first_error = error.errors()[0]
        message = first_error["msg"].removeprefix("Value error, ")
        raise SettingsError(f"{location}: {': '.join([*map(str, first_error['loc'][:1]), message])}.") from None

    def expand_and_guard_secrets(text: str) -> str:
        for variable in filter(is_secret_variable, re.findall(r"\$\{\w+\}", text)):
            redaction.register_secret(expand_variables(variable, location))
        return expand_variables(text, location)

    if server.command and not server.args and not Path(server.command).exists():
        server.command, *server.args = _split_command(server.command)
    server.command = expand_and_guard_secrets(server.command)
    server.url = expand_and_guard_secrets(server.url)
    server.args = list(map(expand_and_guard_secrets, server.args))
    server.env, server.headers = (
        {key: expand_and_guard_secrets(template) for key, template in mapping.items()}
        for mapping in (server.env, server.headers)
    )
    if server.url and not server.url.startswith(("http://", "https://")):
        raise SettingsError(f"{location}: url should start with http:// or https://.")
    for variable_name, value in [*server.env.items(), *server.headers.items()]:
        if is_secret_variable(variable_name) or variable_name.lower() == "authorization":
            redaction.register_secret(value.rpartition(" ")[2])  # Strips a "Bearer" prefix.
    return server
