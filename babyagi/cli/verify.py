"""The `verify` command, which checks an existing document against its sources."""

from pathlib import Path
from typing import Annotated, Any

import typer

from babyagi.cli.foreground import run_in_foreground
from babyagi.cli.options import JsonFlag, QuietFlag, add_setting_options
from babyagi.settings import Settings


@add_setting_options("files", "output", "budget", "max_tokens", "max_minutes", "model", "fallback_model")
def verify(
    report: Annotated[Path, typer.Argument(help="The document to verify, in any format that --files reads.")],
    as_json: JsonFlag = False,
    quiet: QuietFlag = False,
    **flags: Any,
) -> None:
    """Verify a document against its links and the given files. It is printed with a mark on each claim that fails."""
    from babyagi.api.verification import start_verification

    settings = Settings.load(**flags)
    run_in_foreground(
        lambda hooks, view: start_verification(report, settings, hooks), settings, as_json=as_json, quiet=quiet
    )
