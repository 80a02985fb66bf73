"""The dashboard view and chat UI for Jupyter notebooks."""

import io
import sys
import threading
import time
from collections.abc import Callable
from html import escape
from importlib import import_module
from typing import Any

from babyagi import events
from babyagi.events import DelegationFinished, DelegationStarted
from babyagi.run import Action, Verdict
from babyagi.ui import approval, formatting
from babyagi.ui.base import PlainView
from babyagi.ui.chat import UI
from babyagi.ui.escape import sanitize_for_terminal

REDRAW_INTERVAL_SECONDS = 0.2  # Jupyter drops output that exceeds its message rate limit.


def is_in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


class _OutputArea:
    """An updatable region of a cell's output. `render` returns its HTML and plain text."""

    def __init__(self, render: Callable[[], tuple[str, str]]) -> None:
        self._render = render
        self._lock = threading.RLock()
        self._display_handle: Any = None
        self._timer: threading.Timer | None = None
        self._next_redraw_time = 0.0

    def request_redraw(self) -> None:
        """Redraw now, or schedule a single redraw if the last one was too recent."""
        with self._lock:
            if self._timer:
                return
            if (delay_seconds := self._next_redraw_time - time.monotonic()) <= 0:
                return self.redraw_now()
            self._timer = threading.Timer(delay_seconds, self.redraw_now)
            self._timer.start()

    def redraw_now(self) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            start_time = time.thread_time()
            self._timer = None
            mime_bundle = dict(zip(["text/html", "text/plain"], self._render(), strict=True))
            if self._display_handle:
                self._display_handle.update(mime_bundle, raw=True)
            else:
                self._display_handle = import_module("IPython.display").display(mime_bundle, raw=True, display_id=True)
            # Scale the interval with the render time, so that a long report uses at most a tenth of the CPU.
            self._next_redraw_time = time.monotonic() + max(
                REDRAW_INTERVAL_SECONDS, 10 * (time.thread_time() - start_time)
            )


class _NotebookDashboard:
    def __init__(self) -> None:
        from babyagi.ui.dashboard import Dashboard

        self._dashboard, self._area, self._is_cleared = Dashboard(), _OutputArea(self._render_dashboard), False

    def _render_dashboard(self) -> tuple[str, str]:
        from rich.console import Console

        if self._is_cleared:
            return "", ""
        console = Console(file=io.StringIO(), record=True, force_jupyter=False, width=100, height=40)
        console.print(self._dashboard)
        html = console.export_html(inline_styles=True, code_format="<pre>{code}</pre>", clear=False)
        return html, console.export_text()

    def apply_event(self, event: events.Event) -> None:
        self._dashboard.apply_event(event)
        self._area.request_redraw()

    def clear_output(self) -> None:
        self._is_cleared = True
        self._area.redraw_now()


class _MarkdownStream:
    """Renders streamed Markdown, with a new output area for each reply or report."""

    def __init__(self) -> None:
        from markdown_it import MarkdownIt

        # HTML and images are disabled, so the text cannot run a script or request a URL.
        self._markdown = MarkdownIt("js-default").disable("image")
        self._start_area()

    def _start_area(self) -> None:
        self._chunks = chunks = list[str]()
        self._area = _OutputArea(lambda: (self._markdown.render(text := "".join(chunks)), sanitize_for_terminal(text)))

    def append_text(self, text: str) -> None:
        self._chunks.append(text)
        self._area.request_redraw()

    def finish_area(self) -> None:
        if self._chunks:
            self._area.redraw_now()
            self._start_area()


class NotebookView(PlainView):
    """An event listener that renders a run's dashboard and report in the cell."""

    def __init__(self) -> None:
        super().__init__()
        self._dashboard = _NotebookDashboard()
        self._report_stream = _MarkdownStream()

    def _show_event(self, event: events.Event) -> None:
        if isinstance(event, events.TextChunk):
            return self._report_stream.append_text(event.text)
        if isinstance(event, events.ReportWritten | events.RunStopped):
            self._report_stream.finish_area()
        if isinstance(event, events.RunStopped):
            self._dashboard.clear_output()
        else:
            self._dashboard.apply_event(event)
        super()._show_event(event)

    def _release_terminal(self) -> None:
        self._report_stream.finish_area()
        super()._release_terminal()

    def _format_event(self, event: events.Event) -> str:
        return formatting.format_persistent_event(event)

    def _print_line(self, line: str) -> None:
        _display_status(line)


def _display_status(text: str) -> None:
    _OutputArea(lambda: (f'<pre style="opacity: 0.7; white-space: pre-wrap">{escape(text)}</pre>', text)).redraw_now()


class NotebookUI(UI):
    def __init__(self) -> None:
        self._reply_stream = _MarkdownStream()
        self._dashboard: _NotebookDashboard | None = None

    def read(self) -> str | None:
        try:
            return input("You: ")
        except EOFError, KeyboardInterrupt:
            return None

    def write(self, text: str) -> None:
        self._reply_stream.append_text(text)

    def end(self) -> None:
        self._reply_stream.finish_area()

    def note(self, text: str) -> None:
        _display_status(sanitize_for_terminal(text))

    def approve(self, action: Action) -> bool | Verdict:
        self.end()
        self.note(approval.format_action(action))
        return approval.prompt_for_verdict(input)

    def show(self, event: events.Event) -> None:
        if isinstance(event, DelegationStarted):
            self._dashboard = _NotebookDashboard()
        elif self._dashboard and isinstance(event, DelegationFinished):
            self._dashboard.clear_output()
            self._dashboard = None
        if self._dashboard:
            self._dashboard.apply_event(event)
        super().show(event)

    def _format_event(self, event: events.Event) -> str:
        return formatting.format_persistent_event(event) if self._dashboard else super()._format_event(event)
