"""Executes a run in the foreground: its view, error output, exit status and resume hint."""

import os
import shlex
import sys
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from babyagi import events
from babyagi.errors import BabyAGIError, RunInterruptedError, SettingsError
from babyagi.settings import Settings
from babyagi.ui.escape import sanitize_for_terminal

if TYPE_CHECKING:
    from babyagi.api.runs import RunHooks
    from babyagi.ui.base import View

EXIT_CODES = {"finished": 0, "failed": 1, "partial": 3, "interrupted": 130}
USAGE_EXIT_CODE = 2
TRACEBACK_VARIABLE = "BABYAGI_TRACEBACK"
LIMIT_METAVARS = {"budget": "DOLLARS", "max_tasks": "N", "max_searches": "N", "max_tokens": "N", "max_minutes": "N"}


def print_stderr(text: str) -> None:
    print(sanitize_for_terminal(text), file=sys.stderr, flush=True)


def get_program_name() -> str:
    script = Path(sys.argv[0])
    return f"python {shlex.quote(sys.argv[0])}" if script.name == "babyagi_chroma.py" else "babyagi"


def run_in_foreground(
    start_run: Callable[[RunHooks, View], Coroutine[Any, Any, Any]], settings: Settings, *, as_json: bool, quiet: bool
) -> Any:
    """Call `start_run` and return its result if the run finishes. Otherwise raise typer.Exit with its exit code."""
    from babyagi.api.runs import RunHooks
    from babyagi.concurrency import run_blocking
    from babyagi.ui.approval import create_terminal_approver
    from babyagi.ui.factory import create_view

    events_by_type: dict[str, Any] = {}

    def record_event(event: events.Event) -> None:
        if not event.scope and isinstance(event, events.RunStarted | events.RunStopped | events.FileSaved):
            events_by_type[event.type] = event

    result = None
    limit = ""
    try:
        with create_view("json" if as_json else "quiet" if quiet else "auto") as view:
            result = run_blocking(
                start_run(RunHooks(settings.yes or create_terminal_approver(view), [view, record_event]), view)
            )
        status = events_by_type["run_stopped"].status
        limit = getattr(result, "stop_reason", "")
        if status != "finished" and (quiet or as_json):
            print_stderr(f"Stopped: {events_by_type['run_stopped'].reason}.")
    except KeyboardInterrupt, RunInterruptedError:
        status = "interrupted"
    except Exception as error:
        if "run_started" not in events_by_type:
            raise
        limit = getattr(error, "limit", "")
        status = "partial" if limit else "failed"
        # The view has printed only an error that ended the run, and not a later one, such as a failed write to stdout.
        is_stop_cause = "run_stopped" in events_by_type and events_by_type["run_stopped"].status == status
        is_already_reported = is_stop_cause and not (quiet or as_json) and isinstance(error, BabyAGIError)
        if not is_already_reported or os.environ.get(TRACEBACK_VARIABLE):
            print_stderr(format_error(error))
        if isinstance(error, SettingsError):
            raise typer.Exit(USAGE_EXIT_CODE) from None
    if quiet and "file_saved" in events_by_type:
        print_stderr(f"Saved {events_by_type['file_saved'].path}")
    if status == "finished":
        return result
    if "run_started" in events_by_type:
        print_stderr(
            f"To go on: {get_program_name()} resume {events_by_type['run_started'].run}{format_limit_flag(limit)}"
        )
    raise typer.Exit(EXIT_CODES[status])


def format_limit_flag(limit: str) -> str:
    """Return the flag that raises `limit`, for a resume hint, or "" if there is none."""
    return f" --{limit.replace('_', '-')} {LIMIT_METAVARS[limit]}" if limit in LIMIT_METAVARS else ""


def format_error(error: Exception) -> str:
    import traceback

    from babyagi import redaction

    if os.environ.get(TRACEBACK_VARIABLE):
        return redaction.redact_secrets("".join(traceback.format_exception(error)))
    if isinstance(error, BabyAGIError):
        return f"Error: {redaction.describe_error(error)}"
    return f"Unexpected {type(error).__name__}: {redaction.describe_error(error)} ({TRACEBACK_VARIABLE}=1 shows where)"
