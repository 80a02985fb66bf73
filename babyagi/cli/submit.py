"""Implements --detach, which submits a run to the workers instead of executing it in this process."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated

import typer

from babyagi.cli.foreground import get_program_name, print_stderr
from babyagi.cli.options import PERMISSION_SETTINGS
from babyagi.cli.runs import print_lines
from babyagi.errors import SettingsError
from babyagi.settings import ARGUMENT_SOURCE, Settings

if TYPE_CHECKING:
    from babyagi.cluster.submitter import Submitter
    from babyagi.journal import RunRecord

DetachFlag = Annotated[bool, typer.Option("--detach", help="Submit the run to the workers, and print its id.")]
UNSUPPORTED_SETTING_HINTS = {
    "output": "save the report with `babyagi watch > FILE` or `babyagi show --html`",
    "workspace": "fetch the run's files with `babyagi files --to DIRECTORY`",
} | dict.fromkeys(PERMISSION_SETTINGS, "a worker has only the permissions that `babyagi worker` was given")


def is_worker_run(run: RunRecord) -> bool:
    """Return whether `run` belongs to a worker or a service, and Temporal is configured to resume it."""
    return bool(run.owner and Settings.load().temporal_address)


def format_resume_command(run: RunRecord) -> str:
    return f"{get_program_name()} resume {run.id}{' --detach' if is_worker_run(run) else ''}"


def submit_run(
    send_request: Callable[[Submitter], Awaitable[str]], settings: Settings, *, as_json: bool, quiet: bool
) -> None:
    from babyagi.cluster.prerequisites import check_cluster_prerequisites
    from babyagi.concurrency import run_blocking

    check_cluster_prerequisites(settings, "--detach")
    for name, hint in UNSUPPORTED_SETTING_HINTS.items():
        if getattr(settings, name) and settings.origins[name].source == ARGUMENT_SOURCE:
            raise SettingsError(f"--{name.replace('_', '-')} does not go with --detach: {hint}.")

    from babyagi.cluster.submitter import open_submitter

    async def open_and_submit() -> str:
        async with open_submitter(settings, print_stderr) as submitter:
            return await send_request(submitter)

    run_id = run_blocking(open_and_submit())
    print_lines([{"run": run_id} if as_json else run_id])
    if not (quiet or as_json):
        print_stderr(f"Submitted. To follow it: {get_program_name()} watch {run_id}")
