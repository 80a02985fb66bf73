"""Loads the versions of a stored run's report."""

import copy
import datetime
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from babyagi import events
from babyagi.api.run_control import load_display_history
from babyagi.concurrency import run_in_thread
from babyagi.errors import NotFoundError
from babyagi.export.file_names import remove_save_request
from babyagi.export.inferred_claims import infer_claims
from babyagi.journal import Journal, RunRecord
from babyagi.loop.state import LoopState, parse_report_event
from babyagi.reports import Claim, Report
from babyagi.run import Run, Spend
from babyagi.tools.output_files import read_output_images


def load_report(journal: Journal, run: RunRecord, version: int | None = None, *, scope: str = "") -> Report:
    """Return one version of a run's report. Blocking.

    Args:
        journal: The journal that holds `run`.
        run: A run of any kind. A conversation's report is its transcript.
        version: The 1-based index of the report; by default the latest.
        scope: The step path of an objective that is nested in `run`.

    Raises:
        NotFoundError: The run has no such version.
    """
    history = [event for event in load_display_history(journal, run) if event.scope == scope]
    version_count = sum(isinstance(event, events.ReportWritten) for event in history)
    if not version_count:
        raise NotFoundError(f"Run {run.id} is {run.status} and has no report.")
    if not 1 <= (version or version_count) <= version_count:
        raise NotFoundError(f"Run {run.id} has no report version {version}: the latest is {version_count}.")
    return next(_build_reports(history, run, read_output_images(journal, run.id), version or version_count))


def load_reports(journal: Journal, run: RunRecord) -> list[Report]:
    """Return every version of a run's report, oldest first. Blocking."""
    history = [event for event in load_display_history(journal, run) if not event.scope]
    return list(_build_reports(history, run, read_output_images(journal, run.id), 1))


async def load_latest_report(run: Run) -> Report:
    """Return the report that `run`, which this process owns, recorded last."""
    record = await run.call_journal(run.journal.find_run, run.id)  # Runs after the queued event writes.
    return await run_in_thread(lambda: load_report(run.journal, record, scope=run.scope))


def _build_reports(
    history: Sequence[events.Event], run: RunRecord, images: dict[str, bytes], first_version: int
) -> Iterator[Report]:
    state, titles = LoopState(), list[str]()
    total_spend = cycle_start_spend = Spend()
    version_count = sum(isinstance(event, events.ReportWritten) for event in history)
    for index, event in enumerate(history):
        state.apply_event(event)
        if isinstance(event, events.CycleStarted):
            cycle_start_spend = total_spend
        if not isinstance(event, events.ReportWritten):
            continue
        status, stop_text, recorded_spend = _get_outcome(event, islice(history, index + 1, None))
        total_spend = recorded_spend or total_spend
        question = state.cycle.question
        titles.append(titles[event.revised_version - 1] if event.revised_version else question or run.title)
        if len(titles) < first_version:
            continue
        spend = total_spend.add_amounts(cycle_start_spend.scale_amounts(-1))
        # Images are not versioned, so only the latest report gets those that it does not name.
        has_all_images = len(titles) == version_count and not question
        report = parse_report_event(event)
        yield replace(
            report,
            title=remove_save_request(titles[-1]),
            objective=run.title,
            question=question,
            version=len(titles),
            status=status,
            stop_text=stop_text,
            date=str(datetime.date.fromtimestamp(event.time)),
            claims=_complete_claims(report),
            images={name: data for name, data in images.items() if has_all_images or name in report.body},
            cost=spend.dollars if recorded_spend and not spend.unpriced_tokens else None,
            token_count=spend.tokens,
            search_count=spend.searches,
            tasks=list(map(copy.copy, state.cycle_tasks)),
        )


def _complete_claims(report: Report) -> list[Claim]:
    """Add inferred claims for the marks of a format 1 report, and for those that a revision copied from one."""
    if report.table or (report.claims and not report.revised_version):
        return report.claims
    covered_offsets = {offset for claim in report.claims for offset in range(claim.start, claim.end)}
    inferred_claims = infer_claims(report.body, report.references)
    return [*report.claims, *(claim for claim in inferred_claims if claim.end - 1 not in covered_offsets)]


def _get_outcome(report: events.ReportWritten, later_events: Iterable[events.Event]) -> tuple[str, str, Spend | None]:
    """Return the status, the stop text and the run's total spend at `report`.

    A flow, or a run of format 1, recorded these only when it stopped.
    """
    if report.status:
        return report.status, report.stop_text, Spend(**report.spend)
    from babyagi.loop.stop_reason import COMPLETION_MESSAGES, StopReason  # Loads LangChain, which delays `show`.

    boundaries = events.RunStopped | events.RunStarted | events.CycleStarted | events.ReportWritten
    next_event = next((event for event in later_events if isinstance(event, boundaries)), None)
    status = StopReason(report.stop_reason, "").status if report.stop_reason else "finished"
    stop_text = COMPLETION_MESSAGES.get(report.stop_reason, report.stop_reason.replace("_", " "))
    if not isinstance(next_event, events.RunStopped):
        return status, stop_text, None
    if next_event.status != "interrupted":
        status, stop_text = next_event.status, next_event.reason
    return status, stop_text, Spend(**next_event.spend)
