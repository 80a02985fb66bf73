"""Builds the tools' results from the journal."""

import asyncio
from collections import Counter
from contextlib import aclosing, suppress
from typing import Any

from mcp.server.mcpserver import Context

from babyagi import events
from babyagi.api import run_control
from babyagi.api.event_stream import is_run_active
from babyagi.api.reports import load_report
from babyagi.export import export_report
from babyagi.journal import Journal, RunRecord
from babyagi.mcp_server.schemas import ReportFormat, ReportPart, RunState, RunSummary
from babyagi.service import Service
from babyagi.ui import formatting

MAX_PART_CHARS = 40_000  # Clients truncate or reject a larger tool result.
MAX_NOTICE_COUNT = 10
MAX_TITLE_CHARS = 200


def summarize_run(run: RunRecord) -> RunSummary:
    return RunSummary(
        run_id=run.id,
        title=formatting.format_one_line(run.title, MAX_TITLE_CHARS),
        status=run.status,
        is_active=is_run_active(run),
        reason=run.reason,
        cost=run.cost,
    )


def load_report_part(journal: Journal, run: RunRecord, file_format: ReportFormat, offset: int) -> ReportPart:
    """Return up to MAX_PART_CHARS of the latest report, from the character `offset`. Blocking."""
    text = export_report(load_report(journal, run), file_format).data.decode("utf-8-sig")
    end = offset + MAX_PART_CHARS
    return ReportPart(text=text[offset:end], total_chars=len(text), next_offset=end if end < len(text) else None)


def load_run_state(journal: Journal, run_id: str) -> RunState:
    """Blocking."""
    run = journal.find_run(run_id)
    history = run_control.load_history(journal, run_id)
    state = run_control.build_loop_state(history)
    progress_events = (event for event in history if not isinstance(event, events.RunStarted | events.RunStopped))
    return RunState(
        **dict(summarize_run(run)),
        task_counts=Counter(task.state for task in state.tasks.values()),
        notices=list(filter(None, map(formatting.format_persistent_event, progress_events)))[-MAX_NOTICE_COUNT:],
        report=load_report_part(journal, run, "md", 0) if state.reports and not is_run_active(run) else None,
    )


async def wait_for_run(service: Service, run_id: str, timeout_seconds: float, context: Context[Any, Any]) -> None:
    """Wait until the run stops or `timeout_seconds` elapse, and send the client each update's latest step."""
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout_seconds), aclosing(service.follower.follow_run(run_id)) as updates:
            async for update in updates:
                lines = (
                    formatting.format_persistent_event(event) or formatting.format_step_event(event)
                    for event in events.parse_events(reversed(update.events))
                )
                if message := next(filter(None, lines), ""):
                    # The protocol requires an increasing value. There is no total, since a plan grows as it runs.
                    await context.report_progress(update.events[-1]["seq"], message=message)
