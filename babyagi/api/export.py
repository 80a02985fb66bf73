"""Saves each report of a run to the files that the user asked for, or says why it cannot."""

import os
import re
from pathlib import Path, PurePath

from babyagi import events
from babyagi.api.reports import load_latest_report
from babyagi.concurrency import run_in_thread
from babyagi.errors import ExportError, SettingsError
from babyagi.export import get_format
from babyagi.export.file_names import find_requested_names, is_save_request
from babyagi.export.files import save_report, validate_output_path
from babyagi.loop.context import LoopContext
from babyagi.loop.revision import is_revision
from babyagi.loop.state import has_new_findings
from babyagi.loop.stop_reason import FILE_NOT_SAVED, StopReason
from babyagi.sources.protected import is_protected
from babyagi.tools.registry import ToolRegistry

# Formats that neither an exporter nor the file tools can write.
UNSUPPORTED_SUFFIXES = (".doc", ".xls", ".ppt", ".pptx", ".odt", ".ods", ".odp", ".epub")


class ReportSaver:
    """The `ReportSink` of an objective run.

    Args:
        context: The run's loop.
        registry: The run's tool groups, and the files that they have made.
        can_save_named_files: False in a service or worker, where a request may not choose a path.
        has_custom_tools: Whether the caller's own tools may write a requested file.
    """

    def __init__(
        self, context: LoopContext, registry: ToolRegistry, *, can_save_named_files: bool, has_custom_tools: bool
    ) -> None:
        self._context = context
        self._registry = registry
        self._can_save_named_files = can_save_named_files
        self._has_custom_tools = has_custom_tools
        self._saves: list[tuple[int, events.FileSaved]] = []  # With their cycle numbers.
        cycle_number = 0
        for event in context.run.history:
            if isinstance(event, events.CycleStarted):
                cycle_number = event.cycle
            elif isinstance(event, events.FileSaved):
                self._saves.append((cycle_number, event))

    def needs_table(self) -> bool:
        names = [
            *self._list_requested_names(),
            *([] if self._is_output_optional() else [self._context.settings.output]),
        ]
        return any(name and (file_format := get_format(PurePath(name))) and file_format.needs_table for name in names)

    async def validate_requests(self) -> None:
        """Raise SettingsError if a file that the objective names cannot be made. For a follow-up, emit a notice."""
        context = self._context
        can_tools_write = self._has_custom_tools or "code" in self._registry.groups
        for name in self._list_requested_names():
            try:
                if PurePath(name).suffix.lower() in UNSUPPORTED_SUFFIXES and not can_tools_write:
                    validate_output_path(Path(name))
                elif get_format(PurePath(name)) and self._is_local_request(name):
                    await run_in_thread(validate_output_path, self._resolve_name(name), context.objective)
            except SettingsError as error:
                if not context.state.reports:
                    raise
                context.run.notify_once(str(error))

    async def handle_save_request(self, message: str) -> bool:
        if not is_save_request(message):
            return False
        for problem in await self._save_files(find_requested_names(message), None, message):
            self._context.run.emit_event(events.Notice(problem))
        return True

    async def save_files(self, stop: StopReason) -> StopReason:
        context, output = self._context, self._context.settings.output
        made_names = {PurePath(name).name for name in self._registry.list_output_files()}
        names = [
            name
            for name in self._list_requested_names()
            # A task's own data file is the deliverable, and --output replaces a name in the same format.
            if not (PurePath(name).name in made_names and PurePath(name).suffix.lower() not in (".md", ".html"))
            and not (
                output and get_format(output) == get_format(PurePath(name)) and name not in context.state.cycle.question
            )
            and (get_format(PurePath(name)) or not self._has_custom_tools)
        ]
        is_output_optional = self._is_output_optional()
        problems = await self._save_files(names, output)
        is_required = (names or not is_output_optional) and has_new_findings(context.state.reports[-1])
        if problems and is_required and stop.status == "finished":
            return StopReason(FILE_NOT_SAVED, " ".join(problems).rstrip("."))
        for problem in problems:
            context.run.emit_event(events.Notice(problem))
        return stop

    async def _save_files(self, names: list[str], output: Path | None, request: str = "") -> list[str]:
        """Save the latest report, and return the reason for each file that was not saved."""
        run, state, problems, report = self._context.run, self._context.state, [], None
        targets: list[str | Path] = [*names, output] if output else [*names]
        for name in targets:
            if isinstance(name, str) and get_format(PurePath(name)) and not self._is_local_request(name, request):
                if not run.scope:
                    run.notify_once(f"{name} is not saved on this server: download the report in that format.")
                continue
            report = report or await load_latest_report(run)
            digests = {event.path: event.digest for cycle, event in self._saves if cycle == state.cycle.cycle}
            try:
                path = self._resolve_name(name) if isinstance(name, str) else name
                saved_file = await run_in_thread(save_report, report, path, digests)
            except SettingsError as error:
                problems.append(str(error))
            except ExportError as error:
                problems.append(f"{PurePath(name).name} was not saved. {error}")
            else:
                for notice in saved_file.notices:
                    run.emit_event(events.Notice(notice))
                self._saves.append(
                    (state.cycle.cycle, event := events.FileSaved(str(saved_file.path), saved_file.digest))
                )
                self._context.record_event(event)
        return problems

    def _list_requested_names(self) -> list[str]:
        """Return the file names in the current request and its guidance. A revision inherits the objective's."""
        context, state = self._context, self._context.state
        request = state.cycle.question or context.objective
        guidance = [] if state.cycle.question else state.guidance
        names = [name for text in (request, *guidance) for name in find_requested_names(text)]
        # The planner finds a name in any language. It counts only if the user wrote it, as a source may suggest one.
        planned_name = state.brief.save_as
        if PurePath(planned_name).suffix and re.search(rf"(?<![A-Za-z0-9_./~\\-]){re.escape(planned_name)}", request):
            names = [planned_name, *(name for name in names if name not in planned_name)]
        if not names and is_revision(state):
            names = [name for name in find_requested_names(context.objective) if get_format(PurePath(name))]
        return names

    def _is_output_optional(self) -> bool:
        """Return whether `output` was satisfied by an earlier cycle, so that an answer need not fit its format."""
        state, output = self._context.state, self._context.settings.output
        if not (output and state.cycle.question) or is_revision(state):
            return False
        return any(cycle < state.cycle.cycle and event.path.endswith(output.suffix) for cycle, event in self._saves)

    def _is_local_request(self, name: str, request: str = "") -> bool:
        state = self._context.state
        texts = [request] if request else [state.cycle.question, *state.guidance]
        return self._can_save_named_files and not any(
            message.data.get("remote") and message.data["text"] in texts and name in message.data["text"]
            for message in self._context.run.inbox.messages
        )

    def _resolve_name(self, name: str) -> Path:
        path = Path(os.path.expanduser(name)).absolute()  # noqa: PTH111  Path.expanduser raises for an unknown user.
        if is_protected(path, self._context.settings.home):
            raise SettingsError(f"{name} cannot be written, as it is a protected path.")
        return path
