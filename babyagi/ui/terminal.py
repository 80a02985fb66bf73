"""The terminal chat UI, with line editing and the task loop's dashboard."""

import asyncio
import sys
from collections.abc import Callable
from contextlib import ExitStack, nullcontext

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.output import create_output
from rich.console import Console
from rich.text import Text

from babyagi import events
from babyagi.chat.session import COMMAND_DESCRIPTIONS
from babyagi.events import DelegationFinished, DelegationStarted
from babyagi.run import Action, Verdict
from babyagi.ui.base import View
from babyagi.ui.chat import UI
from babyagi.ui.escape import sanitize_for_terminal


class TerminalUI(UI):
    def __init__(self, create_view: Callable[[], View]) -> None:
        self._create_view = create_view
        key_bindings = KeyBindings()
        key_bindings.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
        self._prompt_session: PromptSession[str] = PromptSession(
            completer=WordCompleter(list(COMMAND_DESCRIPTIONS), meta_dict=COMMAND_DESCRIPTIONS, sentence=True),
            complete_while_typing=False,
            reserve_space_for_menu=0,
            key_bindings=key_bindings,
            output=create_output(sys.stderr),
        )
        self._console = Console(stderr=True, highlight=False)
        self._view_stack = ExitStack()
        self._view: View | None = None

    def _read_input(self, label: str, text: str = "") -> str:
        self._console.line()
        has_running_loop = asyncio._get_running_loop() is not None
        return self._prompt_session.prompt([("bold ansicyan", label)], default=text, in_thread=has_running_loop)

    def read(self) -> str | None:
        self._close_view()
        try:
            return self._read_input("> ")
        except KeyboardInterrupt:
            self.note("Ctrl-D or /quit leaves.")
            return ""
        except EOFError:
            return None

    def edit(self, text: str) -> str:
        try:
            return self._read_input("System prompt: ", text)
        except KeyboardInterrupt, EOFError:
            return text

    def note(self, text: str) -> None:
        self._close_view()
        self._console.print(
            Text(sanitize_for_terminal(text), "red" if text.startswith("Error") else "dim"), soft_wrap=True
        )

    def write(self, text: str) -> None:
        self._close_view()
        super().write(text)

    def approve(self, action: Action) -> bool | Verdict:
        with self._view.pause_output() if self._view else nullcontext():
            try:
                return super().approve(action)
            except KeyboardInterrupt:
                self._console.line()
                raise

    def show(self, event: events.Event) -> None:
        if isinstance(event, DelegationFinished | events.RunStopped) or (
            isinstance(event, events.Progress) and not event.scope and 0 < event.total <= event.done
        ):
            self._close_view()
        elif isinstance(event, DelegationStarted | events.Progress) and not self._view:
            self.end()
            self._view = self._view_stack.enter_context(self._create_view())
        (self._view or super().show)(event)

    def _close_view(self) -> None:
        self._view = None
        self._view_stack.close()
