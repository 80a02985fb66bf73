"""The base class of chat user interfaces."""

import sys
from functools import cached_property

from babyagi import events
from babyagi.run import Action, Spend, Verdict
from babyagi.ui import approval, formatting
from babyagi.ui.base import create_text_writer
from babyagi.ui.escape import sanitize_for_terminal
from babyagi.ui.output import write_stream
from babyagi.ui.text_writer import TextWriter


class UI:
    """A chat on standard streams: replies go to stdout, everything else to stderr. Any method may be overridden.

    Methods are called sequentially, on the thread that called `loop()`.
    """

    @cached_property
    def _text_writer(self) -> TextWriter:
        return create_text_writer()

    def read(self) -> str | None:
        """Return the user's next message, or None to end the chat."""
        line = sys.stdin.buffer.readline()
        return line.decode("utf-8-sig", errors="replace") if line else None

    def edit(self, text: str) -> str:
        """Let the user edit the system prompt `text`, and return the result."""
        self.note(f"{text}\n(Replace it with /system TEXT.)")
        return text

    def write(self, text: str) -> None:
        """Display the next chunk of a reply."""
        self._text_writer.write_text(text)

    def end(self) -> None:
        """Terminate the current reply, because it is complete or other output follows."""
        self._text_writer.end_text()

    def note(self, text: str) -> None:
        """Display a status message that is not part of a reply."""
        write_stream(sys.stderr, f"{sanitize_for_terminal(text)}\n")

    def approve(self, action: Action) -> bool | Verdict:
        """Ask the user whether `action` may run, and return the decision."""
        self.end()
        return approval.prompt_on_terminal(action)

    def show(self, event: events.Event) -> None:
        """Display `event`. Receives every event of the run, including those of a delegated objective."""
        if isinstance(event, events.TextChunk):
            self.write(event.text)
        elif line := self._format_event(event):
            self.end()
            self.note(line)
        elif isinstance(event, events.ReportWritten):
            self.end()

    def _format_event(self, event: events.Event) -> str:
        match event:
            case events.RunStarted():
                return f"Chat {event.run}. /help lists the commands."
            case events.RunStopped():
                return f"Spent: {Spend(**event.spend)}."
            case events.ToolCalled() if formatting.get_task_id(event) is None:
                return f"· {formatting.format_tool_call(event)}"
            case events.ToolFailed() if formatting.get_task_id(event) is None:
                return f"· {formatting.format_one_line(f'{event.tool} failed: {event.error}', 400)}"
            case events.ApprovalAnswered():
                return ""
            case events.Progress():
                return formatting.format_one_line(event.label) if not event.done else ""
        return formatting.format_persistent_event(event) or formatting.format_step_event(event)
