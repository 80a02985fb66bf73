"""The `doctor` command, which prints the settings and runs the health checks."""

from typing import Any

import typer

from babyagi.cli.options import add_setting_options
from babyagi.events import Event, Notice, Progress, TextChunk
from babyagi.settings import Settings


@add_setting_options("model", "fallback_model")
def doctor(**flags: Any) -> None:
    """Show each setting and its source, and try the model, search, embeddings and sandbox."""
    from babyagi.api.doctor import describe_settings, run_health_checks
    from babyagi.concurrency import run_blocking
    from babyagi.ui.base import PlainView

    settings = Settings.load(**flags)
    rows = describe_settings(settings)
    name_width = max(len(row.name) for row in rows)

    def forward_event(event: Event) -> None:
        if isinstance(event, Notice | Progress):
            view(event)

    async def run_checks() -> bool:
        is_healthy = True
        async for finding in run_health_checks(settings, [forward_event]):
            status_label = "ok" if finding.is_ok else "FAILED" if finding.is_required else "note"
            view(TextChunk(f"{status_label:6}  {finding.subject}: {finding.text}\n"))
            is_healthy = is_healthy and (finding.is_ok or not finding.is_required)
        return is_healthy

    with PlainView() as view:
        view(TextChunk("".join(f"{row.name:{name_width}}  {row.value}  ({row.source})\n" for row in rows) + "\n"))
        is_healthy = run_blocking(run_checks())
    raise typer.Exit(0 if is_healthy else 1)
