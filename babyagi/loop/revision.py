"""Revises the previous report as a follow-up asks. Copied lines keep their claims, and new lines are verified."""

import re
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import groupby

from babyagi import events
from babyagi.chains.report.revision import RevisedLine, request_revision
from babyagi.citations import CitationVerifier
from babyagi.citations.markdown import CodeFenceTracker, escape_markdown_outside_code, is_delimiter_row
from babyagi.citations.references import format_reference
from babyagi.errors import LimitReachedError, ModelError
from babyagi.loop import cited_lines
from babyagi.loop.cited_lines import CitedLine
from babyagi.loop.context import LoopContext
from babyagi.loop.recall import ResultRecaller
from babyagi.loop.reference_merger import ReferenceMerger
from babyagi.loop.state import LoopState, parse_report_event
from babyagi.loop.stop_reason import REVISION_FAILED, StopReason
from babyagi.models.gateway import Gateway
from babyagi.reports import Reference, Report
from babyagi.retrieval.labels import get_label_registry
from babyagi.run import Run
from babyagi.sources.manager import SourceManager

_EDIT_REQUEST = re.compile(
    r"(?i)(?:(?:please|now|can you|could you),? )*(?:make (?:it|this|the (?:report|memo|table|summary|text|answer))"
    r"|shorten|condense|rewrite|reword|rephrase|translate|reformat|reorder|sort(?! of)|remove|delete)\b"
)
_NEW_CONTENT = re.compile(
    r"(?i)\b(?:add|includ|cover|find|look|search|check|updat|verif|research|long|detail|thorough|current|recent"
    r"|latest|replac|complet|about|also|and|with)"
)
_NOTES = re.compile(r"\n## Notes\n\n(?:- .*\n)+\Z")
_CELL_COUNT_NOTE = re.compile(r"(?m)^- Cells: \d.*\n")
_WARNING_MARK = re.compile(r" ?\[(?:not (?:in|supported by) source(?:\\.|[^\]\\])*)\]")
_SEPARATOR = "# \u2063"  # A heading, so that no citation covers a sentence across it.


def is_wording_request(question: str) -> bool:
    """Return whether the English `question` plainly asks for a revision that needs no facts, and so no planning."""
    return bool(_EDIT_REQUEST.match(question)) and not _NEW_CONTENT.search(question)


def is_revision(state: LoopState) -> bool:
    question = state.cycle.question
    return bool(question) and (state.brief.revises_report or bool(_EDIT_REQUEST.match(question)))


class Reviser:
    def __init__(
        self, context: LoopContext, gateway: Gateway, source_manager: SourceManager, recaller: ResultRecaller
    ) -> None:
        self._context = context
        self._gateway = gateway
        self._source_manager = source_manager
        self._recaller = recaller

    async def revise_report(self, stop: StopReason) -> tuple[events.ReportWritten, StopReason]:
        """Return the revised report. If the model fails or a limit is reached, return the text unchanged, with why."""
        context, state = self._context, self._context.state
        base_event = state.last_reports[max(cycle for cycle in state.last_reports if cycle < state.cycle.cycle)]
        base = parse_report_event(base_event)
        text = base.markdown.rpartition("\n## Sources\n\n")[0] or base.markdown
        notes = match[0] if (match := _NOTES.search(text)) else ""
        base_lines = cited_lines.split_lines(text.removesuffix(notes).rstrip("\n"), base.claims)
        results = state.get_tasks_in_state("done")
        if not is_wording_request(state.cycle.question):
            results += await self._recaller.recall_results(state.cycle.question, [task.id for task in results])
        event = replace(base_event, time=time.time(), revised_version=state.reports.index(base_event) + 1)
        try:
            # A resume after a failure has one more report, and so does not replay the unusable reply.
            with context.run.create_child(f"revision-{len(state.reports)}").activate_scope():
                texts = [line.text for line in base_lines]
                revised_lines = await request_revision(self._gateway, context.goal, texts, results)
        except LimitReachedError as error:
            stop = StopReason(error.limit, f"the report was not revised. {error}".rstrip("."))
        except ModelError as error:
            stop = StopReason(REVISION_FAILED, f"the report was not revised: {error}".rstrip("."))
        else:
            trusted_texts = [context.objective, state.cycle.question, *state.guidance]
            verifier = CitationVerifier(self._source_manager, self._gateway, trusted_texts=trusted_texts)
            lines, references = await _verify_lines(context.run, verifier, base, base_lines, revised_lines)
            if lines == base_lines:
                context.run.emit_event(events.Notice("The revision changed nothing. Say more exactly what to change."))
            if _list_table_rows(lines) != _list_table_rows(base_lines):
                event = replace(event, table=None)  # Spreadsheets then use the revised Markdown table.
                notes = _CELL_COUNT_NOTE.sub("", notes).removesuffix("\n## Notes\n\n")
            new_notes = self._source_manager.tracker.describe_file_changes()
            if stop.status != "finished":
                new_notes.append(f"This revision is partial: {stop.message}.")
            for note in new_notes:
                if (note_line := f"- {escape_markdown_outside_code(note)}\n") not in notes:
                    notes = f"{notes or '\n## Notes\n\n'}{note_line}"
            # The first paragraph after the text is the verification summary, which is rewritten.
            closing_text = base.body[len(text) :].strip().partition("\n\n")[2]
            event = _build_event(event, verifier, lines, notes, references, closing_text)
        context.run.emit_event(events.TextChunk(event.markdown))
        return replace(event, stop_reason=stop.code), stop


def _build_event(
    event: events.ReportWritten,
    verifier: CitationVerifier,
    lines: Sequence[CitedLine],
    notes: str,
    references: Sequence[Reference],
    closing_text: str,
) -> events.ReportWritten:
    text, claims = cited_lines.join_lines(lines)
    text = f"{text.rstrip()}\n{notes}"
    cited_numbers = cited_lines.list_cited_numbers(text, claims, references)
    references = [reference for reference in references if reference.number in cited_numbers]
    verifier.summary.claims = claims
    verifier.summary.model_count = sum(claim.verified_by == "model" for claim in claims)
    verifier.summary.verbatim_count = 0  # Unknown for the copied claims.
    summary = "\n".join(filter(None, [verifier.format_summary(), closing_text and f"{closing_text}\n"]))
    sources = f"## Sources\n\n{''.join(map(format_reference, references))}" if references else ""
    return replace(
        event,
        markdown="\n".join(filter(None, [text, sources, summary])),
        body=f"{text}\n{summary}",
        references=list(map(asdict, references)),
        claims=list(map(asdict, claims)),
    )


async def _verify_lines(
    run: Run,
    verifier: CitationVerifier,
    base: Report,
    base_lines: Sequence[CitedLine],
    revised_lines: Sequence[RevisedLine],
) -> tuple[list[CitedLine], list[Reference]]:
    """Verify the lines that the model wrote. Return all lines, and the references with their earlier numbers."""
    lines, is_new = _copy_lines(base_lines, revised_lines)
    registry = await get_label_registry(run)
    merger = ReferenceMerger(base.references)

    def format_citation(number: int) -> str:
        if not (reference := merger.references.get(number)):
            return f"[{number}]"
        if reference.address:
            return f"({reference.address})"
        output = "\n".join(passage.text for passage in reference.passages) or reference.excerpt
        return f"[{registry.register_tool_output(reference.title, output, reference.derivation)}]"

    runs = [list(indexes) for key, indexes in groupby(range(len(lines)), is_new.__getitem__) if key]
    headers = [_get_table_header(lines, indexes[0]) for indexes in runs]
    draft = []
    for indexes, header in zip(runs, headers, strict=True):
        texts = [*header, *(_WARNING_MARK.sub("", lines[index].text) for index in indexes)]
        draft += [_SEPARATOR, *(cited_lines.replace_citations(text, format_citation) for text in texts)]
    verified_text = await verifier.verify_markdown("\n".join([*draft, _SEPARATOR]))
    numbers = merger.add_references(verifier.get_references())
    verified_runs: list[list[CitedLine]] = []
    for line in cited_lines.split_lines(verified_text, verifier.get_claims()):
        if line.text == _SEPARATOR:
            verified_runs.append([])
        else:
            verified_runs[-1].append(cited_lines.renumber_line(line, numbers))
    for indexes, header, verified_run in reversed(list(zip(runs, headers, verified_runs[:-1], strict=True))):
        lines[indexes[0] : indexes[-1] + 1] = verified_run[len(header) :]
    return lines, list(merger.references.values())


def _copy_lines(
    base_lines: Sequence[CitedLine], revised_lines: Sequence[RevisedLine]
) -> tuple[list[CitedLine], list[bool]]:
    """Return the revised lines, with the claims of those that are copies, and whether each needs verification."""
    base_fences, fences = CodeFenceTracker(), CodeFenceTracker()
    was_code = [base_fences.is_fenced(line.text) for line in base_lines]
    lines, is_new = [], []
    for revised_line in revised_lines:
        index = revised_line.source_index
        line = CitedLine(revised_line.text.replace("\u2063", "")) if index is None else base_lines[index]
        lines.append(
            cited_lines.select_columns(line, revised_line.column_indexes) if revised_line.column_indexes else line
        )
        is_new.append(not fences.is_fenced(lines[-1].text) and (index is None or was_code[index]))
    return lines, is_new


def _list_table_rows(lines: Sequence[CitedLine]) -> list[str]:
    return [line.text for line in lines if line.text.startswith("|")]


def _get_table_header(lines: Sequence[CitedLine], index: int) -> list[str]:
    """Return the lines of the table header above the row at `index`, which gives its cells their subjects."""
    while index > 0 and "|" in lines[index].text and "|" in lines[index - 1].text:
        index -= 1
        if is_delimiter_row(lines[index].text):
            return [cited_lines.replace_citations(lines[index - 1].text, lambda _: ""), lines[index].text]
    return []
