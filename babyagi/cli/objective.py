"""The default command, which runs an objective, and the `resume` command."""

import sys
from typing import Annotated, Any

import typer

from babyagi.cli.foreground import run_in_foreground
from babyagi.cli.options import (
    LIMIT_SETTINGS,
    PERMISSION_SETTINGS,
    JsonFlag,
    QuietFlag,
    RunArgument,
    add_setting_options,
)
from babyagi.cli.runs import print_lines
from babyagi.cli.submit import DetachFlag, submit_run
from babyagi.errors import SettingsError
from babyagi.settings import Settings


@add_setting_options(
    *("objective", "initial_task", "table_name", "files", "sites", "depth", "recall", "output", "workspace"),
    *("rows", "columns", "since_last", "continuous", "every", *LIMIT_SETTINGS, *PERMISSION_SETTINGS),
)
def run_objective(
    context: typer.Context,
    review: Annotated[bool, typer.Option("--review", help="Edit the first plan before it starts.")] = False,
    as_json: JsonFlag = False,
    quiet: QuietFlag = False,
    detach: DetachFlag = False,
    version: Annotated[bool, typer.Option("--version", help="Print the version and exit.")] = False,
    **flags: Any,
) -> None:
    """Run an objective, and print a report with checked sources to stdout."""
    if version:
        print_lines([_get_version()])
        raise typer.Exit
    if command := context.invoked_subcommand:
        if review or as_json or quiet or detach or any(flags.values()):
            raise SettingsError(f"Flags go after the subcommand: put `{command}` first.")
        return
    settings = Settings.load(**flags)
    if review and detach:
        raise SettingsError("--review does not go with --detach: edit the plan with `babyagi tasks` as it runs.")
    if review and not sys.stdin.isatty():
        raise SettingsError("--review asks on a terminal, and there is none: leave it out.")
    if not settings.objective and sys.stdin.isatty():
        settings = settings.copy_with(objective=typer.prompt("Objective", err=True))

    from functools import partial

    from babyagi.api import objective, runs
    from babyagi.cli.review import TerminalReviewer

    title = objective.validate_objective(settings)
    if detach:
        from babyagi.concurrency import run_blocking
        from babyagi.loop.table.rows import inline_rows

        settings = run_blocking(inline_rows(settings))
        return submit_run(
            lambda submitter: submitter.submit_run("objective", title, {}), settings, as_json=as_json, quiet=quiet
        )

    def start_run(hooks: runs.RunHooks, view: Any) -> Any:
        overrides = objective.Overrides(reviewer=TerminalReviewer(view) if review else None)
        return runs.start_run(
            settings, "objective", title, {}, partial(objective.execute_objective, overrides=overrides), hooks
        )

    run_in_foreground(start_run, settings, as_json=as_json, quiet=quiet)


def _get_version() -> str:
    from importlib import metadata

    try:
        return f"babyagi-chroma {metadata.version('babyagi-chroma')}"
    except metadata.PackageNotFoundError:
        return "babyagi-chroma, from a clone that is not installed"


@add_setting_options(*LIMIT_SETTINGS, *PERMISSION_SETTINGS, "output")
def resume(
    run: RunArgument = None,
    as_json: JsonFlag = False,
    quiet: QuietFlag = False,
    detach: DetachFlag = False,
    **flags: Any,
) -> None:
    """Resume a stopped run. It accepts new limits, and does not repeat or pay for completed steps."""
    from babyagi.api import runs

    settings = Settings.load(**flags)
    if detach:
        return submit_run(lambda submitter: submitter.resume_run(run), settings, as_json=as_json, quiet=quiet)
    run_in_foreground(lambda hooks, view: runs.resume_run(settings, run, hooks), settings, as_json=as_json, quiet=quiet)
