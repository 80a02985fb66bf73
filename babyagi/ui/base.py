"""Event listeners that display a run. The report goes to stdout, and everything else to stderr."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from babyagi import events
from babyagi.text import to_json
from babyagi.ui import formatting
from babyagi.ui.output import OutputWorker, configure_stream, write_stream
from babyagi.ui.text_writer import TextWriter, supports_redrawing

VERBATIM_RUN_KIND = "flow"  # Its result may be JSON or code, which Markdown rendering would alter.


def create_text_writer(run_kind: str = "") -> TextWriter:
    """Return a writer that renders Markdown if stdout is a terminal, or else one that writes verbatim."""
    if run_kind == VERBATIM_RUN_KIND or not supports_redrawing(sys.stdout):
        return TextWriter()
    from babyagi.ui.markdown_writer import MarkdownWriter

    return MarkdownWriter()


def print_essential_notice(event: events.Event) -> None:
    """An event listener for a run whose progress output is off."""
    if isinstance(event, events.Notice) and event.is_essential:
        write_stream(sys.stderr, f"{formatting.format_persistent_event(event)}\n")


class View:
    """An event listener that prints only the report. Subclasses add progress output."""

    def __init__(self) -> None:
        self._pause_count = 0
        self._buffered_events: list[events.Event] = []
        self._run_kind = ""
        self._has_text = False
        self._text_writer = TextWriter()

    def __enter__(self) -> Self:
        configure_stream(sys.stdout)
        configure_stream(sys.stderr)
        self._output_worker = OutputWorker()
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._output_worker.submit_job(self._release_terminal)
        self._output_worker.close()

    def __call__(self, event: events.Event) -> None:
        self._output_worker.submit_job(
            lambda: self._buffered_events.append(event) if self._pause_count else self._show_event(event)
        )

    @contextmanager
    def pause_output(self) -> Iterator[None]:
        """Suspend output so that a prompt can use the terminal. Events are buffered until the context exits."""
        self._output_worker.submit_job(self._begin_pause)
        self._output_worker.wait_until_idle()
        try:
            yield
        finally:
            self._output_worker.submit_job(self._end_pause)

    def _begin_pause(self) -> None:
        self._pause_count += 1
        self._release_terminal()

    def _end_pause(self) -> None:
        self._pause_count -= 1
        while self._buffered_events and not self._pause_count:
            self._show_event(self._buffered_events.pop(0))

    def _release_terminal(self) -> None:
        self._text_writer.end_text()

    def _show_event(self, event: events.Event) -> None:
        if isinstance(event, events.RunStarted):
            self._run_kind = event.kind
        elif isinstance(event, events.TextChunk):
            if not self._has_text:  # Importing the renderer earlier would delay the run's first model request.
                self._has_text = True
                self._text_writer = create_text_writer(self._run_kind)
            self._text_writer.write_text(event.text)
        elif isinstance(event, events.ReportWritten | events.RunStopped):
            self._text_writer.end_text()


class QuietView(View):
    def _show_event(self, event: events.Event) -> None:
        super()._show_event(event)
        print_essential_notice(event)


class JsonView(View):
    def _show_event(self, event: events.Event) -> None:
        # Escape characters that a terminal would interpret, or that a line splitter would treat as a newline.
        unsafe_pattern = "[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
        write_stream(
            sys.stdout,
            re.sub(unsafe_pattern, lambda match: json.dumps(match[0])[1:-1], to_json(event.to_json())) + "\n",
        )


class PlainView(View):
    """Logs one line to stderr for each event."""

    def __init__(self) -> None:
        super().__init__()
        self._deciles_by_label: dict[str, int] = {}
        self._pending_lines: list[str] = []  # Held until the stdout line ends, since both streams may share a file.

    def _release_terminal(self) -> None:
        super()._release_terminal()
        self._enqueue_line("")

    def _show_event(self, event: events.Event) -> None:
        super()._show_event(event)
        self._enqueue_line(self._format_event(event))

    def _format_event(self, event: events.Event) -> str:
        if not isinstance(event, events.Progress):
            return formatting.format_persistent_event(event) or formatting.format_step_event(event)
        decile = event.done * 10 // event.total if event.total > 1 else 0
        if self._deciles_by_label.get(event.label) == decile:
            return ""
        self._deciles_by_label[event.label] = decile
        return ": ".join(filter(None, [formatting.format_one_line(event.label), formatting.format_percentage(event)]))

    def _enqueue_line(self, line: str) -> None:
        if line:
            self._pending_lines.append(line)
        while self._pending_lines and not self._text_writer.is_mid_line:
            with self._text_writer.hide_preview():
                self._print_line(self._pending_lines.pop(0))

    def _print_line(self, line: str) -> None:
        write_stream(sys.stderr, f"{line}\n")
