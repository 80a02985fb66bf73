"""The `babyagi` command and its subcommands."""

import os
import signal
import sys
from contextlib import suppress
from typing import Any, NoReturn

import typer
from typer.core import TyperGroup

from babyagi.cli import chat, cluster, doctor, flow, mcp, memory, objective, runs, serve, tasks, verify
from babyagi.cli.foreground import USAGE_EXIT_CODE, format_error, get_program_name, print_stderr
from babyagi.cli.options import expand_file_arguments
from babyagi.errors import SettingsError, StorageError


class _CommandGroup(TyperGroup):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for command in self.commands.values():
            # Typer truncates the default short help.
            command.short_help = (command.help or "").partition(". ")[0].rstrip(".") + "."

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] not in self.commands and (" " in args[0] or ctx.params["objective"]):
            example = f'{get_program_name()} --objective "Compare three heat pumps"'
            raise SettingsError(f"{args[0]!r} is not a command. Pass an objective in quotes after its flag: {example}")
        return super().resolve_command(ctx, args)


app = typer.Typer(cls=_CommandGroup, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
app.callback(invoke_without_command=True)(objective.run_objective)
app.command()(objective.resume)
app.add_typer(runs.app, name="runs")
app.command()(runs.show)
app.add_typer(tasks.app, name="tasks")
app.command()(tasks.tell)
app.add_typer(memory.app, name="memory")
app.command()(verify.verify)
app.command()(doctor.doctor)
app.command()(chat.chat)
app.add_typer(flow.app, name="flow")
app.command()(serve.serve)
app.command("mcp")(mcp.serve_mcp)
app.add_typer(cluster.app)


def run_command(arguments: list[str]) -> int:
    """Run the command line `arguments` and return the exit status."""
    try:
        app(expand_file_arguments(arguments), prog_name=get_program_name())
    except SystemExit as exit_request:
        return int(exit_request.code or 0)
    except BrokenPipeError:
        return 0
    except Exception as error:
        print_stderr(format_error(error))
        return USAGE_EXIT_CODE if isinstance(error, SettingsError) else 1
    return 0


def run_and_exit() -> NoReturn:
    from babyagi.ui.output import configure_stream, write_stream

    # If stdout is closed, sys.stdout is None and print() discards text. A read-only stream makes each write fail.
    sys.stdout = sys.stdout or open(os.devnull)  # noqa: PTH123, SIM115
    configure_stream(sys.stdout)
    configure_stream(sys.stderr)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    exit_status = run_command(sys.argv[1:])
    try:
        if sys.stdout.writable():
            write_stream(sys.stdout, "")  # Flushes, so that a failure changes the exit status.
    except StorageError as error:
        print_stderr(format_error(error))
        exit_status = exit_status or 1
    with suppress(OSError):
        sys.stderr.flush()
    # The journal is committed. Interpreter shutdown takes half a second and can block on a pending request.
    os._exit(exit_status)
