"""The tools that write, edit, show, list and download files in the workspace."""

import codecs
import difflib
from itertools import islice
from pathlib import Path

from langchain_core.tools import BaseTool

from babyagi.concurrency import run_in_thread
from babyagi.errors import ToolError
from babyagi.sources.manager import WORKSPACE_PREFIX, SourceManager
from babyagi.sources.parsers import is_image
from babyagi.text import count_tokens, truncate_to_tokens, wrap_in_tag
from babyagi.tools.base import ToolPolicy, create_builtin_tool, get_tool_context
from babyagi.tools.retrieval import ContentAndArtifact, read_first_part
from babyagi.tools.workspace import Workspace

MAX_LISTED_FILE_COUNT = 200
DOWNLOAD_TIMEOUT_SECONDS = 120
MAX_TABLE_LISTING_TOKENS = 1500
MAX_DIFF_BYTES = 1_000_000  # difflib is too slow on larger files.


def create_file_tools(workspace: Workspace, source_manager: SourceManager) -> list[BaseTool]:
    files = _FileTools(workspace, source_manager)
    return [
        create_builtin_tool(files.write_file, "writes", ToolPolicy(files.preview_write, is_idempotent=True)),
        create_builtin_tool(files.edit_file, "writes", ToolPolicy(files.preview_edit)),
        create_builtin_tool(files.show_file, "reads"),
        create_builtin_tool(files.list_files, "reads"),
        create_builtin_tool(files.download, "writes", ToolPolicy(is_idempotent=True)),
    ]


class _FileTools:
    def __init__(self, workspace: Workspace, source_manager: SourceManager) -> None:
        self._workspace = workspace
        self._source_manager = source_manager

    async def write_file(self, path: str, text: str) -> str:
        """Create or replace a text file in the workspace."""
        async with self._workspace.lock:
            return await self._save_file(await self._resolve_path(path), text.encode(errors="replace"))

    async def preview_write(self, path: str, text: str) -> str | None:
        return await self._preview_overwrite(await self._resolve_path(path), text.encode(errors="replace"))

    async def edit_file(self, path: str, old: str, new: str) -> str:
        """Replace the one place in a workspace file where `old` stands."""
        async with self._workspace.lock:
            target = await self._resolve_path(path)
            return await self._save_file(target, await self._apply_edit(target, old, new))

    async def preview_edit(self, path: str, old: str, new: str) -> str | None:
        target = await self._resolve_path(path)
        return await self._preview_overwrite(target, await self._apply_edit(target, old, new))

    async def show_file(self, path: str, line: int = 1) -> ContentAndArtifact:
        """A workspace file's exact text, from a line on."""
        target = await self._resolve_path(path)
        data = await self._read_existing_file(target)
        name = self._workspace.get_relative_name(target)
        if is_image(data) or (text := await run_in_thread(_decode_text, data)) is None:
            return await read_first_part(self._source_manager, f"file:{WORKSPACE_PREFIX}{name}")
        return await run_in_thread(_format_lines, text, max(line, 1), get_tool_context().max_result_tokens - 40), {}

    async def list_files(self, folder: str = "") -> str:
        """The workspace's files, with their sizes in bytes."""
        workspace = self._workspace
        directory = await self._resolve_path(folder)
        entries = await run_in_thread(lambda: list(islice(workspace.iter_files(directory), MAX_LISTED_FILE_COUNT + 1)))
        await workspace.mark_private_if_user_files([path for path, _ in entries])
        lines = [f"{workspace.get_relative_name(path)} {size}" for path, (size, *_) in entries[:MAX_LISTED_FILE_COUNT]]
        return (
            "\n".join(lines + ["There are more: list a folder."] * (len(entries) > MAX_LISTED_FILE_COUNT))
            or "No files."
        )

    async def download(self, url: str, path: str) -> str:
        """Save what an address serves as a workspace file."""
        target = await self._resolve_path(path)
        source_manager = self._source_manager
        try:
            response = await source_manager.download(url, timeout=DOWNLOAD_TIMEOUT_SECONDS)
        except ToolError as error:
            raise ToolError(f"Could not download it: {error}") from None
        if response.truncation_reason:
            raise ToolError(f"Nothing was saved, as the file is not whole ({response.truncation_reason}).")
        async with self._workspace.lock:
            if await self._workspace.is_user_file(target) and await self._workspace.read_file(target) != response.data:
                raise ToolError(f"{path} is a file of the user's. Choose another name.")
            message = await self._save_file(target, response.data)
        if tables := source_manager.tables:
            await tables.refresh()
            max_tokens = min(MAX_TABLE_LISTING_TOKENS, get_tool_context().max_result_tokens // 2)
            message += "\n" + tables.describe_tables(max_tokens, self._workspace.get_relative_name(target))
        return message

    async def _resolve_path(self, path: str) -> Path:
        return await run_in_thread(self._workspace.resolve_path, path)

    async def _read_existing_file(self, path: Path) -> bytes:
        if (data := await self._workspace.read_file(path)) is None:
            raise ToolError(
                f"The workspace has no {self._workspace.get_relative_name(path)}. read_page reads the user's files."
            )
        return data

    async def _save_file(self, path: Path, data: bytes) -> str:
        await self._workspace.write_file(path, data)
        return f"Saved {self._workspace.get_relative_name(path)} ({len(data):,} bytes)."

    async def _apply_edit(self, path: Path, old: str, new: str) -> bytes:
        data = await self._read_existing_file(path)
        if (text := await run_in_thread(_decode_text, data)) is None:
            raise ToolError("Only UTF-8 text can be edited.")
        if text.count("\r\n") > text.count("\n") / 2:  # Preserve CRLF line endings, which a model never writes.
            old, new = (part.replace("\r\n", "\n").replace("\n", "\r\n") for part in (old, new))
        if not old or (match_count := text.count(old)) == 0:
            raise ToolError("`old` is not in the file. Copy it exactly from show_file.")
        if match_count > 1:
            raise ToolError(f"`old` occurs in {match_count} places. Include more of the surrounding text.")
        bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
        return bom + text.replace(old, new).encode(errors="replace")

    async def _preview_overwrite(self, path: Path, new_data: bytes) -> str | None:
        if path == self._workspace.root:
            raise ToolError("The path needs a file's name.")
        old_data = await self._workspace.read_file(path)
        if old_data is None or old_data == new_data or not await self._workspace.is_user_file(path):
            return None
        return f"Replace your file {path}\n{await run_in_thread(_format_diff, old_data, new_data)}"


def _decode_text(data: bytes) -> str | None:
    try:
        return None if b"\0" in data or data.startswith(b"%PDF-") else data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return None


def _format_diff(old_data: bytes, new_data: bytes) -> str:
    old_text = _decode_text(old_data)
    new_text = _decode_text(new_data)
    if old_text is None or new_text is None or max(len(old_data), len(new_data)) > MAX_DIFF_BYTES:
        excerpt = truncate_to_tokens(new_data.decode(errors="replace"), 2000)
        return f"Replace its {len(old_data):,} bytes with these {len(new_data):,}:\n{excerpt}"
    lines = difflib.unified_diff(old_text.splitlines(), new_text.splitlines(), "now", "after", lineterm="")
    return "\n".join(lines) or "Only its line ends or byte-order mark change."


def _format_lines(text: str, start_line: int, max_tokens: int) -> str:
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    output_lines = list[str]()
    if start_line > len(lines):
        raise ToolError(f"It has only {len(lines):,} lines.")
    for line in islice(lines, start_line - 1, None):
        if output_lines and count_tokens(line) > max_tokens:
            break
        output_lines.append(truncate_to_tokens(line, max_tokens))
        max_tokens -= count_tokens(line)
    next_line = start_line + len(output_lines)
    continuation_hint = f"\nIt goes on at line {next_line} of {len(lines)}." if next_line <= len(lines) else ""
    return wrap_in_tag("file", "\n".join(output_lines)) + continuation_hint
