"""The interactive approval prompt for tool calls that have side effects."""

import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack

from babyagi.concurrency import run_in_thread
from babyagi.run import Action, Approver, Verdict
from babyagi.ui.base import View
from babyagi.ui.output import write_stream

APPROVAL_PROMPT = "Allow it? [y]es, [a]lways for this tool, [n]o and why: "
NO_APPROVER_VERDICT = Verdict(False, "nobody is there to approve it (see --yes)")


def escape_nonprintable(text: str) -> str:
    """Escape the non-printable characters in `text`. Removing them would hide part of what will be executed."""
    return "".join(char if char.isprintable() or char in "\n\t" else ascii(char)[1:-1] for char in text)


def format_action(action: Action) -> str:
    lines = [f"  | {line}" for line in escape_nonprintable(action.details).split("\n")]
    return "\n".join([f"{escape_nonprintable(action.tool)} needs your approval:", *lines])


def prompt_for_verdict(read_line: Callable[[str], str]) -> Verdict:
    """Prompt through `read_line`, which behaves like `input`. A yes with further text is asked again."""
    while True:
        try:
            word, _, reason = read_line(APPROVAL_PROMPT).strip().partition(" ")
        except EOFError:
            return Verdict(False)
        word = word.lower().rstrip(",.:;")
        if word in ("y", "yes", "a", "always") and not reason:
            return Verdict(True, always=word.startswith("a"))
        if word in ("n", "no"):
            return Verdict(False, reason.strip())


def is_interactive_terminal() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))


def prompt_on_terminal(action: Action, cancel_event: threading.Event | None = None) -> Verdict:
    """Prompt on stderr and read stdin. Setting `cancel_event` stops the read without consuming a line."""
    if not is_interactive_terminal():
        return NO_APPROVER_VERDICT

    def read_line(prompt: str) -> str:
        write_stream(sys.stderr, prompt)
        if sys.platform != "win32":
            import select

            has_input = False
            while not has_input:
                has_input = bool(select.select([sys.stdin], [], [], 0.1)[0])
                if cancel_event and cancel_event.is_set():
                    raise EOFError
        if not (line := sys.stdin.readline()):
            write_stream(sys.stderr, "\n")
            raise EOFError
        return line

    if sys.platform != "win32":
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # Discard type-ahead, so that it cannot approve the action.
    write_stream(sys.stderr, f"\n{format_action(action)}\n")
    return prompt_for_verdict(read_line)


def create_terminal_approver(view: View) -> Approver:
    """Return an approver that pauses `view` while it prompts, or False if there is no terminal."""

    async def request_approval(action: Action) -> Verdict:
        cancel_event = threading.Event()
        with ExitStack() as stack:
            await run_in_thread(stack.enter_context, view.pause_output())
            try:
                return await run_in_thread(prompt_on_terminal, action, cancel_event)
            except BaseException:
                cancel_event.set()
                await run_in_thread(write_stream, sys.stderr, "\n")
                raise

    return request_approval if is_interactive_terminal() else False
