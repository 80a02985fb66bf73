"""The `chat` command."""

import signal
import sys
from typing import Annotated, Any

import typer

from babyagi.cli.foreground import EXIT_CODES, format_error, format_limit_flag, get_program_name, print_stderr
from babyagi.cli.options import PERMISSION_SETTINGS, add_setting_options
from babyagi.errors import BabyAGIError, RunInterruptedError, SettingsError


@add_setting_options(
    *("model", "fallback_model", "files", "sites", "workspace"),
    *("budget", "max_tasks", "max_searches", "max_tokens", "max_minutes", *PERMISSION_SETTINGS),
)
def chat(
    continue_latest: Annotated[bool, typer.Option("--continue", help="Continue the latest chat.")] = False,
    run: Annotated[str | None, typer.Option("--run", help="Continue the chat with this id or id suffix.")] = None,
    system: Annotated[str | None, typer.Option("--system", help="The system prompt.")] = None,
    calling: Annotated[
        str, typer.Option("--calling", help="How the model writes tool calls: native, json, tags or program.")
    ] = "native",
    **flags: Any,
) -> None:
    """Chat with an assistant that has the same tools, and can delegate a large objective to the task loop."""
    from babyagi.api.chat import Convo

    conversation = Convo(prompt=system, calling=calling, resume=run or continue_latest, **flags)
    limit = ""
    # KeyboardInterrupt only cancels the current reply, so SIGTERM must raise SystemExit instead.
    previous_handler = signal.signal(signal.SIGTERM, lambda *signal_arguments: sys.exit())
    try:
        conversation.loop()
        status = "failed" if conversation.failure_count and not sys.stdin.isatty() else "finished"
    except KeyboardInterrupt, SystemExit, RunInterruptedError:
        status = "interrupted"
    except SettingsError:
        raise
    except BabyAGIError as error:
        limit = getattr(error, "limit", "")
        status = "partial" if limit else "failed"
        print_stderr(format_error(error))
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
    if conversation.id and (status != "finished" or sys.stdin.isatty()):
        print_stderr(f"To go on: {get_program_name()} chat --run {conversation.id}{format_limit_flag(limit)}")
    raise typer.Exit(EXIT_CODES[status])
