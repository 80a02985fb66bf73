"""Streams a cycle's report, verifies its citations line by line, and appends the notes and sources."""

import datetime
from collections.abc import Callable, Sequence
from dataclasses import asdict

from babyagi import events
from babyagi.chains import prompts
from babyagi.chains.report import ReportChain, TextCallback, TextStream
from babyagi.citations import CitationVerifier, extract_cited_uris
from babyagi.citations.markdown import escape_markdown, escape_markdown_outside_code
from babyagi.concurrency import cancel_tasks
from babyagi.loop.context import LoopContext
from babyagi.loop.recall import ResultRecaller
from babyagi.loop.stop_reason import StopReason, lacks_sources
from babyagi.models.gateway import Gateway
from babyagi.retrieval.labels import extract_labels
from babyagi.sources.manager import SourceManager
from babyagi.tasks import Task
from babyagi.tools.tables import find_chart_links

NO_SOURCES_MESSAGE = "**No source could be found or read, so nothing below is backed by one.**\n\n"
NO_NEW_FINDINGS_PREFIX = "Nothing new was found since"
NO_RESULTS_MESSAGE = "There are no results yet."
MAX_LISTED_ITEM_COUNT = 30


class Reporter:
    """Writes a cycle's report from its task results. `list_output_files` returns the files that tools have made."""

    def __init__(
        self,
        context: LoopContext,
        gateway: Gateway,
        source_manager: SourceManager,
        recaller: ResultRecaller,
        list_output_files: Callable[[], Sequence[str]],
    ) -> None:
        self._context = context
        self._gateway = gateway
        self._source_manager = source_manager
        self._recaller = recaller
        self._list_output_files = list_output_files

    async def write_report(self, stop: StopReason, previous_reports: str) -> events.ReportWritten:
        """Write the report. With since_last or continuous, `previous_reports` is the text that it must not repeat."""
        state = self._context.state
        chunks = list[str]()

        def emit_text(text: str) -> None:
            if text := text if chunks else text.lstrip("\n"):
                chunks.append(text)
                self._context.run.emit_event(events.TextChunk(text))

        results = state.get_tasks_in_state("done")
        if state.cycle.question:
            results += await self._recaller.recall_results(state.cycle.question, [task.id for task in results])
        findings = [
            state.findings[task.id] for task in state.get_tasks_in_state("pending") if task.id in state.findings
        ]
        verifier = self.create_verifier(results)

        async def emit_verified_text(markdown: str) -> None:
            emit_text(await verifier.verify_markdown(markdown, sum(map(len, chunks))))

        has_no_sources = lacks_sources(self._context, self._source_manager.tracker)
        if has_no_sources and stop.status != "finished":
            emit_text(NO_SOURCES_MESSAGE)

        async def write_body(on_text: TextCallback) -> None:
            if results and not (state.cycle.since and has_no_sources and not any(task.computed for task in results)):
                await ReportChain().write_report(self._gateway, self._context.goal, results, on_text, previous_reports)

        text_stream = TextStream(write_body)
        header_chunk_count = len(chunks)
        try:
            async for lines in text_stream.iter_line_batches():
                await emit_verified_text(
                    "".join(f"{line}\n" for line in lines if line.strip("*. ") != prompts.NOTHING_NEW_SENTINEL)
                )
        finally:
            await cancel_tasks(text_stream.producer_task)
        if findings:
            emit_text("\n## Found by unfinished tasks\n")
        for event in findings:
            emit_text(f"\n### {escape_markdown(state.tasks[event.task].name)}\n\n")
            await emit_verified_text(f"{event.findings}\n")
        has_findings = len(chunks) > header_chunk_count
        if not has_findings:
            is_up_to_date = state.cycle.since and stop.status == "finished"
            emit_text(
                f"{NO_NEW_FINDINGS_PREFIX} {state.cycle.since}.\n" if is_up_to_date else f"{NO_RESULTS_MESSAGE}\n"
            )
        for name, image_markdown in find_chart_links(output for task in results for output in task.computed).items():
            if f"]({name})" not in "".join(chunks):
                emit_text(f"\n{image_markdown}\n")
        emit_text(self.format_notes(stop))
        expects_citations = bool(results) and self._source_manager.tracker.has_found_sources
        body = "".join(chunks) + f"\n{verifier.format_summary(expects_citations=expects_citations)}"
        if footer := verifier.format_footer(expects_citations=expects_citations):
            emit_text(f"\n{footer}")
            if engines_sentence := self._source_manager.tracker.describe_engines():
                emit_text(engines_paragraph := f"\n{escape_markdown(engines_sentence)}\n")
                body += engines_paragraph
        references, claims = list(map(asdict, verifier.get_references())), list(map(asdict, verifier.get_claims()))
        return events.ReportWritten(
            "".join(chunks),
            body,
            references,
            stop.code,
            self.get_next_since(stop),
            claims=claims,
            has_findings=has_findings,
        )

    def get_next_since(self, stop: StopReason) -> str:
        """Return the `since` date of the next cycle. It advances only if this cycle covered its period."""
        state = self._context.state
        is_period_covered = stop.status == "finished" and not state.get_tasks_in_state("failed")
        return str(datetime.date.fromtimestamp(state.cycle.time)) if is_period_covered else state.cycle.since

    def create_verifier(self, results: Sequence[Task]) -> CitationVerifier:
        """Return one report's verifier. A result that cites nothing is matched to the sources that its task read."""
        uncited_results = [
            task for task in results if not (extract_labels(task.result) or extract_cited_uris(task.result))
        ]
        state = self._context.state
        return CitationVerifier(
            self._source_manager,
            self._gateway,
            trusted_texts=[self._context.objective, state.cycle.question, *state.guidance, str(datetime.date.today())],
            attribution_uris=sorted({uri for task in uncited_results for uri in task.sources}),
            cited_labels=[label for task in results for label in extract_labels(task.result)],
        )

    def format_notes(self, stop: StopReason, extra_notes: Sequence[str] = ()) -> str:
        state = self._context.state
        source_manager = self._source_manager
        execution_model = self._gateway.get_capabilities("execute")
        requirements = dict(enumerate(state.brief.requirements, 1))
        failed_pages = [f"{uri} ({reason})" for uri, reason in source_manager.failures.items() if "://" in uri]
        items_by_label = {
            "Assumed": state.brief.assumptions,
            "Not found": [
                requirements[number] for number in sorted(state.missing_requirements) if number in requirements
            ],
            "Not confirmed as answered": list(state.open_requirements.values()),
            "Failed": [f"{task.name} ({task.error.rstrip('.')})" for task in state.get_tasks_in_state("failed")],
            "Not done": [
                task.name
                for task in (state.get_ready_tasks() if state.is_objective_met else state.get_tasks_in_state("pending"))
            ],
            "Files made": self._list_output_files(),
            "Pages that could not be read": failed_pages,
        }
        notes = [f"This report is partial: {stop.message}."] if stop.status != "finished" else []
        notes += extra_notes
        notes += [f"{label}: {_format_item_list(items)}." for label, items in items_by_label.items() if items]
        notes += source_manager.describe_coverage()
        if execution_model.is_small:
            notes.append(
                f"A small model wrote this ({execution_model.name}), so read the sources before relying on it."
            )
        return "\n## Notes\n\n" * bool(notes) + "".join(f"- {escape_markdown_outside_code(note)}\n" for note in notes)


def _format_item_list(items: Sequence[str]) -> str:
    overflow_suffix = f"; and {len(items) - MAX_LISTED_ITEM_COUNT} more" if len(items) > MAX_LISTED_ITEM_COUNT else ""
    return "; ".join(item.rstrip(".") for item in items[:MAX_LISTED_ITEM_COUNT]) + overflow_suffix
