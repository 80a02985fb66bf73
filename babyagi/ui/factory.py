"""Selects the view or chat UI that suits the environment. Notebook and terminal modules are imported on demand."""

import sys
from typing import Literal

from babyagi.ui import approval
from babyagi.ui.base import JsonView, PlainView, QuietView, View
from babyagi.ui.chat import UI
from babyagi.ui.text_writer import supports_redrawing


def create_view(mode: Literal["auto", "json", "quiet"]) -> View:
    if mode != "auto":
        return JsonView() if mode == "json" else QuietView()
    if "ipykernel" in sys.modules:
        from babyagi.ui.notebook import NotebookView, is_in_notebook

        if is_in_notebook():
            return NotebookView()
    if not supports_redrawing(sys.stderr):
        return PlainView()
    from babyagi.ui.live import LiveView

    return LiveView()


def create_default_ui() -> UI:
    from babyagi.ui.notebook import NotebookUI, is_in_notebook

    if is_in_notebook():
        return NotebookUI()
    if not approval.is_interactive_terminal():
        return UI()
    from babyagi.ui.terminal import TerminalUI

    return TerminalUI(lambda: create_view("auto"))
