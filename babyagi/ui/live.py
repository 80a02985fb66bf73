"""The terminal view: a self-refreshing dashboard that is hidden while the report streams."""

from rich.console import Console
from rich.live import Live
from rich.text import Text

from babyagi import events
from babyagi.ui import formatting
from babyagi.ui.base import PlainView
from babyagi.ui.dashboard import Dashboard

_ACTIVITY_EVENTS = (
    events.RunStarted,
    events.CycleStarted,
    events.PlanningStarted,
    events.TaskStarted,
    events.ToolCalled,
)


class LiveView(PlainView):
    def __init__(self) -> None:
        super().__init__()
        self._console = Console(stderr=True, highlight=False)
        self._dashboard = Dashboard()
        self._live_display: Live | None = None
        self._is_working = False
        self._is_reporting = False

    def _show_event(self, event: events.Event) -> None:
        self._dashboard.apply_event(event)
        if isinstance(event, events.TextChunk | events.RunStopped):
            self._is_working = False
            self._hide_dashboard()
        elif isinstance(event, _ACTIVITY_EVENTS) or (isinstance(event, events.Progress) and not self._is_reporting):
            self._is_working = True
        if isinstance(event, events.TextChunk) and not self._is_reporting:
            self._console.line()
        self._is_reporting = isinstance(event, events.TextChunk) or (self._is_reporting and not self._is_working)
        super()._show_event(event)
        self._show_dashboard()

    def _format_event(self, event: events.Event) -> str:
        return formatting.format_persistent_event(event)

    def _print_line(self, line: str) -> None:
        if self._is_reporting:
            self._console.line()
            self._is_reporting = False
        self._console.print(Text(line, "dim"), soft_wrap=not self._live_display)

    def _end_pause(self) -> None:
        super()._end_pause()
        self._show_dashboard()

    def _release_terminal(self) -> None:
        self._hide_dashboard()
        super()._release_terminal()

    def _show_dashboard(self) -> None:
        is_writing_text = self._text_writer.is_mid_line or self._text_writer.has_preview
        if self._is_working and not (self._live_display or self._pause_count or is_writing_text):
            self._live_display = Live(
                self._dashboard, console=self._console, transient=True, refresh_per_second=8, redirect_stdout=False
            )
            self._live_display.start(refresh=True)

    def _hide_dashboard(self) -> None:
        if self._live_display:
            self._live_display.stop()
            self._live_display = None
