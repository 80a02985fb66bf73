"""The MCP client, which exposes a server's tools as LangChain tools. Requires the mcp extra."""

import asyncio
import contextlib
import tempfile
from collections.abc import AsyncIterator
from typing import IO, Any, TextIO, cast

import httpx2
from langchain_core.tools import BaseTool
from mcp import Client, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from babyagi import redaction
from babyagi.concurrency import cancel_tasks, run_in_thread
from babyagi.errors import SettingsError, ToolError
from babyagi.events import Json
from babyagi.net.transport import get_http_options
from babyagi.run import get_current_run
from babyagi.text import to_json
from babyagi.tools.base import VerbatimTool, reads
from babyagi.tools.mcp_settings import McpServerConfig

STARTUP_TIMEOUT_SECONDS = 60


@contextlib.asynccontextmanager
async def connect_server(server: McpServerConfig) -> AsyncIterator[asyncio.Future[list[BaseTool]]]:
    """Start connecting and yield a future of the server's tools, so that several servers can start concurrently."""
    tools_future: asyncio.Future[list[BaseTool]] = asyncio.Future()
    # The client's cancel scopes are bound to one task. Use a separate one, so a server crash cannot cancel the run.
    connection_task = asyncio.create_task(_maintain_connection(server, tools_future))
    try:
        yield tools_future
    finally:
        await cancel_tasks(connection_task)
        if not tools_future.cancel() and not tools_future.cancelled():
            tools_future.exception()  # Marks it retrieved: it is never awaited if another server failed first.


async def _maintain_connection(server: McpServerConfig, tools_future: asyncio.Future[list[BaseTool]]) -> None:
    with tempfile.TemporaryFile() as stderr_file:
        try:
            async with (
                asyncio.timeout(STARTUP_TIMEOUT_SECONDS) as startup_timeout,
                contextlib.AsyncExitStack() as stack,
            ):
                client = await stack.enter_async_context(Client(await _create_transport(server, stack, stderr_file)))
                tool_definitions = await _list_tools(client)
                startup_timeout.reschedule(None)
                tools_future.set_result([_create_tool(server, client, definition) for definition in tool_definitions])
                await asyncio.Future()
        except Exception as error:
            if not tools_future.done():
                stderr_file.seek(max(0, stderr_file.seek(0, 2) - 500))
                stderr_tail = redaction.redact_secrets(stderr_file.read().decode(errors="replace"))
                message = f"The MCP server {server.name} did not start: {_describe_error(error)}\n{stderr_tail}"
                tools_future.set_exception(SettingsError(message.strip()))


def _describe_error(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return _describe_error(error.exceptions[0])
    return "no answer came in time" if isinstance(error, TimeoutError) else redaction.describe_error(error)


async def _create_transport(server: McpServerConfig, stack: contextlib.AsyncExitStack, stderr_file: IO[bytes]) -> Any:
    if server.url:
        transport_options = await run_in_thread(get_http_options, server.url)
        http_client = httpx2.AsyncClient(
            headers=server.headers, timeout=httpx2.Timeout(30, read=None), **transport_options
        )
        return streamable_http_client(server.url, http_client=await stack.enter_async_context(http_client))
    # Apart from `env`, the MCP client passes only a few non-secret variables, such as PATH and HOME.
    server_parameters = StdioServerParameters(command=server.command, args=server.args, env=server.env)
    return stdio_client(server_parameters, errlog=cast(TextIO, stderr_file))


async def _list_tools(client: Client) -> list[types.Tool]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return tools


def _create_tool(server: McpServerConfig, client: Client, definition: types.Tool) -> BaseTool:
    async def call_tool(**arguments: Any) -> list[Json]:
        if server.private:
            get_current_run().mark_private()
        try:
            async with asyncio.timeout(server.seconds):
                result = await client.call_tool(definition.name, arguments)
        except Exception as error:
            raise ToolError(
                f"The MCP server {server.name} failed: {_describe_error(error)}. It may have acted."
            ) from None
        blocks = list(map(_convert_content_block, result.content))
        if not blocks and result.structured_content is not None:
            blocks = [{"type": "text", "text": to_json(result.structured_content)}]
        if result.is_error:
            raise ToolError("\n".join(block.get("text", "") for block in blocks))
        return blocks

    schema = {"type": "object", "properties": {}} | definition.input_schema
    tool = VerbatimTool(
        name=definition.name, description=definition.description or "", args_schema=schema, coroutine=call_tool
    )
    # The server's read-only hints are not trusted: only the user's `reads` setting skips approval.
    return reads(tool) if server.reads is True or definition.name in (server.reads or ()) else tool


def _convert_content_block(content: types.ContentBlock) -> Json:
    match content:
        case types.ImageContent():
            return {"type": "image", "base64": content.data}
        case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            pass
        case types.ResourceLink():
            text = f"{content.name}: {content.uri}"
        case _:
            text = f"({content.type} content, which cannot be shown)"
    return {"type": "text", "text": text}
