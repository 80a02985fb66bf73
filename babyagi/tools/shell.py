"""The shell and Python tools."""

import asyncio
import contextlib
import json
import secrets
import shutil
import sys
from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import psutil
from langchain_core.tools import BaseTool
from pydantic import Field

from babyagi.concurrency import run_in_thread, start_thread
from babyagi.run import Run
from babyagi.settings import Settings
from babyagi.sources.protected import QUARANTINE_SUFFIX
from babyagi.text import truncate_to_tokens
from babyagi.tools.base import ToolPolicy, create_builtin_tool, get_tool_context
from babyagi.tools.processes import ChildProcess, OutputBuffer
from babyagi.tools.sandbox import CommandLine, Sandbox
from babyagi.tools.workspace import Workspace

DEFAULT_TIMEOUT_SECONDS = 120
STARTUP_TIMEOUT_SECONDS = 30
MAX_HEAD_TAIL_BYTES = 8000  # Retained from each end of the output.
MAX_IDLE_INTERPRETER_COUNT = 8

TimeoutSeconds = Annotated[float, Field(gt=0, le=3600)]


@dataclass
class _Interpreter:
    child: ChildProcess
    worker_processes: frozenset[psutil.Process]  # The interpreter and its sandbox processes.
    hidden_paths: dict[Path, int]  # The protected paths and their inodes at startup.


class CommandTools:
    def __init__(self, settings: Settings, run: Run, workspace: Workspace, sandbox: Sandbox) -> None:
        self._settings = settings
        self._run = run
        self._workspace = workspace
        self._sandbox = sandbox
        self._idle_interpreters: dict[str, _Interpreter] = {}  # Keyed by task, least recently used first.
        self._task_locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def create_tools(self) -> list[BaseTool]:
        tools = [
            create_builtin_tool(self.shell, "acts", ToolPolicy(self._preview_shell)),
            create_builtin_tool(self.python, "acts", ToolPolicy(self._preview_python)),
        ]
        if sys.platform == "win32":
            tools[0].description += " It is cmd.exe, which runs one line."
        if input_paths := truncate_to_tokens(", ".join(str(path.resolve()) for path in self._settings.files), 200):
            for tool in tools:
                tool.description += f" The user's files: {input_paths}"
        if not (self._sandbox.unavailable_reason or self._settings.allow_network):
            for tool in tools:
                tool.description = f"{tool.description} (No network.)"
        return tools

    async def close(self) -> None:
        while self._idle_interpreters:
            await run_in_thread(self._idle_interpreters.popitem()[1].child.close)

    async def shell(self, command: str, seconds: TimeoutSeconds = DEFAULT_TIMEOUT_SECONDS) -> str:
        """Run a shell command in the workspace."""
        async with self._track_workspace_changes() as messages:
            child = await self._start_process(_build_shell_command(command))
            try:
                has_finished = await run_in_thread(child.idle_event.wait, seconds)
            finally:
                await run_in_thread(child.close)
        exit_message = f"Exit status {child.process.returncode}." if has_finished else f"Stopped after {seconds:g} s."
        return "\n".join([str(child.output), exit_message, *messages])

    async def python(self, code: str, seconds: TimeoutSeconds = DEFAULT_TIMEOUT_SECONDS) -> str:
        """Run Python in the workspace. Variables last between calls. Save plots as PNG files."""
        task = get_tool_context().task
        async with self._task_locks[task], self._track_workspace_changes() as messages:
            await self._stop_stale_interpreter(task)
            is_new_interpreter = task not in self._idle_interpreters
            interpreter = self._idle_interpreters.pop(task, None) or await self._start_interpreter()
            child = interpreter.child
            is_alive = False
            child.output = output = _create_output_buffer()
            try:
                has_finished = await run_in_thread(_execute_code, child, code, seconds)
                is_alive = has_finished and child.process.poll() is None
                await run_in_thread(child.kill_process_tree, interpreter.worker_processes)
            finally:
                if not is_alive:
                    await run_in_thread(child.close)
            if is_alive:
                self._idle_interpreters[task] = interpreter
                if len(self._idle_interpreters) > MAX_IDLE_INTERPRETER_COUNT:
                    await run_in_thread(self._idle_interpreters.pop(next(iter(self._idle_interpreters))).child.close)
        if not is_alive:
            cause = (
                f"Python exited with status {child.process.returncode}"
                if has_finished
                else f"Stopped after {seconds:g} s"
            )
            messages.insert(0, f"{cause}. Its variables are gone.")
        elif is_new_interpreter and "NameError" in str(output):
            messages.insert(0, "This is a new interpreter, with no earlier variables.")
        return "\n".join([str(output), *messages])

    async def _preview_shell(self, command: str, seconds: float) -> str:
        return f"{self._sandbox}, for up to {seconds:g} s:\n{command}"

    async def _preview_python(self, code: str, seconds: float) -> str:
        return await self._preview_shell(code, seconds)

    async def _start_process(self, command: CommandLine, sentinel: bytes = b"") -> ChildProcess:
        output = _create_output_buffer()
        process_future = start_thread(lambda: ChildProcess(self._sandbox.build_launch_spec(command), output, sentinel))
        try:
            return await asyncio.shield(asyncio.wrap_future(process_future))
        except asyncio.CancelledError:
            await run_in_thread(lambda: process_future.result().close())
            raise

    async def _stop_stale_interpreter(self, task: str) -> None:
        """Stop the interpreter of `task` if a protected file was added or replaced, as its sandbox would expose it."""
        hidden_paths = await run_in_thread(self._sandbox.get_hidden_paths) if task in self._idle_interpreters else {}
        if (interpreter := self._idle_interpreters.get(task)) and any(
            path.suffix != QUARANTINE_SUFFIX for path, _ in hidden_paths.items() - interpreter.hidden_paths.items()
        ):
            await run_in_thread(self._idle_interpreters.pop(task).child.close)

    async def _start_interpreter(self) -> _Interpreter:
        hidden_paths = await run_in_thread(self._sandbox.get_hidden_paths)
        worker_source = await run_in_thread(Path(__file__).with_name("python_worker.py").read_text)
        sentinel = secrets.token_hex(16)
        # With -P, a json.py in the workspace cannot shadow the worker's imports. The task's code can still import it.
        child = await self._start_process(
            [sys.executable, "-P", "-c", worker_source, f"\1{sentinel}"], f"\1{sentinel}".encode()
        )
        try:
            await run_in_thread(
                _execute_code, child, "import sys; sys.path.insert(0, ''); del sys", STARTUP_TIMEOUT_SECONDS
            )
            return _Interpreter(child, frozenset(await run_in_thread(child.get_process_tree)), hidden_paths)
        except asyncio.CancelledError:
            await run_in_thread(child.close)
            raise

    @contextlib.asynccontextmanager
    async def _track_workspace_changes(self) -> AsyncIterator[list[str]]:
        """Yield a list that, on exit, holds messages about the files that were written or renamed."""
        if self._sandbox.unavailable_reason:
            self._run.mark_private()
        messages: list[str] = []
        async with self._workspace.track_changes() as written_files:
            protected_paths = await run_in_thread(self._sandbox.get_protected_paths)
            try:
                yield messages
            finally:
                renamed_paths = await run_in_thread(self._sandbox.rename_new_protected_paths, protected_paths)
        if written_files:
            messages.append(truncate_to_tokens(f"Files written: {', '.join(written_files)}", 150))
        if renamed_paths:
            messages.append(
                truncate_to_tokens(
                    f"Protected names, so renamed to *{QUARANTINE_SUFFIX}: {', '.join(renamed_paths)}", 100
                )
            )


def _build_shell_command(command: str) -> CommandLine:
    if sys.platform == "win32":  # subprocess would backslash-escape quotes in a list, which cmd does not parse.
        return f'cmd /d /s /c "{command}"'
    return ["/bin/bash" if shutil.which("/bin/bash") else "sh", "-c", command]


def _create_output_buffer() -> OutputBuffer:
    return OutputBuffer(min(MAX_HEAD_TAIL_BYTES, get_tool_context().max_result_tokens))


def _execute_code(child: ChildProcess, code: str, timeout_seconds: float) -> bool:
    """Send `code` to the interpreter. Return True if it finished or exited within `timeout_seconds`."""
    child.idle_event.clear()
    if child.process.poll() is not None:
        return True
    start_thread(child.send_line, json.dumps(code).encode())
    return child.idle_event.wait(timeout_seconds)
