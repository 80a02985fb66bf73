"""Streams Markdown to a terminal. A complete block is printed once, and the last block is a redrawn preview."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console, ConsoleOptions, RenderResult
from rich.live import Live
from rich.segment import Segment, SegmentLines

from babyagi.ui.escape import sanitize_for_terminal
from babyagi.ui.markdown import THEME, TerminalMarkdown, split_blocks
from babyagi.ui.text_writer import TextWriter

TABLE_HEADER_LINE_COUNT = 2


class MarkdownWriter(TextWriter):
    def __init__(self) -> None:
        self._console = Console(highlight=False, theme=THEME)
        self._pending_text = ""
        self._has_printed_block = False
        self._preview: Live | None = None

    def write_text(self, text: str) -> None:
        previous_tail = self._pending_text[-2:]
        self._pending_text += (text := sanitize_for_terminal(text))
        if "\n\n" in previous_tail + text:  # Parsing on every chunk would take quadratic time in a long table.
            *complete_blocks, self._pending_text = split_blocks(self._pending_text)
            for block in complete_blocks:
                self._print_block(block)
        self._start_preview()

    def end_text(self) -> None:
        self._stop_preview()
        text, self._pending_text = self._pending_text, ""
        for block in split_blocks(text):
            self._print_block(block)
        self._has_printed_block = False

    @contextmanager
    def hide_preview(self) -> Iterator[None]:
        self._stop_preview()
        yield
        self._start_preview()

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        """Render the end of the pending block. A preview taller than the terminal could not be erased."""
        max_line_count = max(1, console.height - 3)
        lines = self._pending_text.split("\n")
        del lines[TABLE_HEADER_LINE_COUNT:-max_line_count]
        rendered_lines = _render_lines(console, "\n".join(lines))[-max_line_count:]
        yield SegmentLines([[]] * self._has_printed_block + rendered_lines, new_lines=True)

    def _print_block(self, markdown: str) -> None:
        if lines := _render_lines(self._console, markdown):
            self._console.print(SegmentLines([[]] * self._has_printed_block + lines, new_lines=True))
            self._has_printed_block = True

    def _start_preview(self) -> None:
        if self._pending_text and not self._preview:
            self._preview = Live(
                self,
                console=self._console,
                transient=True,
                refresh_per_second=12,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._preview.start()
            self.has_preview = True

    def _stop_preview(self) -> None:
        if self._preview:
            self._preview.update("")  # Live.stop() draws its renderable once more.
            self._preview.stop()
            self._preview = None
            self.has_preview = False


def _render_lines(console: Console, markdown: str) -> list[list[Segment]]:
    """Render `markdown` without the blank lines that Rich puts around some blocks."""
    lines = console.render_lines(TerminalMarkdown(markdown), pad=False)
    indexes = [index for index, line in enumerate(lines) if any(segment.text.strip() for segment in line)]
    return lines[indexes[0] : indexes[-1] + 1] if indexes else []
