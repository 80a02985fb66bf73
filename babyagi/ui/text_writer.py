"""Writes a streamed report or reply to stdout."""

import os
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import TextIO

from babyagi.ui.escape import sanitize_for_terminal
from babyagi.ui.output import write_stream


class TextWriter:
    """Writes text verbatim, apart from control characters."""

    is_mid_line = False  # Other output would land inside a line of the text.
    has_preview = False  # The last lines of the terminal are being redrawn.

    def write_text(self, text: str) -> None:
        if text := sanitize_for_terminal(text):
            self.is_mid_line = not text.endswith("\n")
            write_stream(sys.stdout, text)

    def end_text(self) -> None:
        """Write whatever is buffered, and leave the cursor at the start of a line."""
        if self.is_mid_line:
            self.is_mid_line = False
            write_stream(sys.stdout, "\n")

    def hide_preview(self) -> AbstractContextManager[None]:
        """Return a context in which other output can be written to the terminal."""
        return nullcontext()


def supports_redrawing(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"
