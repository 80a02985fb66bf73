"""Writes a table job's report. Code assembles the table, and a model writes only a requested summary."""

from dataclasses import asdict

from babyagi import events
from babyagi.chains.table.summary import request_summary
from babyagi.citations import CitationVerifier
from babyagi.citations.markdown import escape_markdown
from babyagi.citations.references import format_reference
from babyagi.concurrency import run_in_thread
from babyagi.errors import LimitReachedError, ModelError
from babyagi.loop.cited_lines import join_lines, split_lines
from babyagi.loop.context import LoopContext
from babyagi.loop.reference_merger import ReferenceMerger
from babyagi.loop.reporter import Reporter
from babyagi.loop.stop_reason import StopReason
from babyagi.loop.table.rendering import assemble_table, describe_table, render_table
from babyagi.loop.table.values import describe_cells
from babyagi.models.gateway import Gateway
from babyagi.sources.tracker import ReadTracker
from babyagi.text import compute_digest


class TableReporter:
    """`reporter` provides the verifier and the notes that every report has."""

    def __init__(self, context: LoopContext, gateway: Gateway, tracker: ReadTracker, reporter: Reporter) -> None:
        self._context = context
        self._table = context.state.table
        self._gateway = gateway
        self._tracker = tracker
        self._reporter = reporter

    async def write_report(self, stop: StopReason) -> events.ReportWritten:
        verifier, notes = self._reporter.create_verifier([]), list(self._table.definition.notes)
        introduction = ""
        if self._table.definition.needs_summary and stop.status == "finished":
            try:
                introduction = await verifier.verify_markdown(f"{await self._write_summary()}\n\n")
            except (LimitReachedError, ModelError) as error:
                notes.append(f"The table has no summary: {str(error).rstrip('.')}.")
        for task in map(self._context.state.tasks.__getitem__, self._table.user_task_ids):
            if task.state == "done":
                introduction += f"**{escape_markdown(task.name)}**\n\n"
                introduction += await verifier.verify_markdown(f"{task.result}\n\n", len(introduction))
        event = await run_in_thread(self._build_event, stop, introduction, verifier, notes)
        self._context.run.emit_event(events.TextChunk(event.markdown))
        return event

    async def _write_summary(self) -> str:
        table = self._table.build_table()
        descriptions = []
        for index, row in enumerate(table.rows):
            cells = [pair for pair in zip(table.columns, row, strict=True) if pair[1].status != "input"]
            descriptions.append(describe_cells(self._table.get_row_name(index), cells))
        text, goal = "\n".join(descriptions), self._context.goal
        with self._context.run.create_child(f"summary-{compute_digest(text, goal.guidance)}").activate_scope():
            return await request_summary(self._gateway, goal, text)

    def _build_event(
        self, stop: StopReason, introduction: str, verifier: CitationVerifier, notes: list[str]
    ) -> events.ReportWritten:
        merger = ReferenceMerger(verifier.get_references())
        table = assemble_table(self._table, merger)
        lines = split_lines(f"{introduction.rstrip()}\n", verifier.get_claims()) if introduction.strip() else []
        table_lines = render_table(table)
        text, claims = join_lines(lines + table_lines)
        notes = [*describe_table(table, self._table.definition.name_column), *notes]
        text += f"\n{self._reporter.format_notes(stop, notes)}"
        verifier.summary.claims = claims
        verifier.summary.model_count += sum(
            claim.verified_by == "model" for line in table_lines for claim in line.claims
        )
        engines_sentence = escape_markdown(self._tracker.describe_engines())
        footer = "\n".join(filter(None, [verifier.format_summary(), engines_sentence and f"{engines_sentence}\n"]))
        references = list(merger.references.values())
        sources = f"## Sources\n\n{''.join(map(format_reference, references))}" if references else ""
        return events.ReportWritten(
            "\n".join(filter(None, [text, sources, footer])),
            f"{text}\n{footer}",
            list(map(asdict, references)),
            stop.code,
            self._reporter.get_next_since(stop),
            claims=list(map(asdict, claims)),
            table=asdict(table),
            has_findings=True,
        )
