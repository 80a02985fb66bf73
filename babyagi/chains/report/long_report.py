"""Writes a long report from an outline, generating its sections or table rows concurrently."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from babyagi.chains import prompts
from babyagi.chains.plan_schema import (
    INTEGER_ARRAY_SCHEMA,
    STRING_ARRAY_SCHEMA,
    STRING_SCHEMA,
    build_object_schema,
    coerce_integers,
)
from babyagi.chains.report.section_writer import SectionWriter
from babyagi.chains.report.stream import TextCallback, TextStream
from babyagi.concurrency import cancel_tasks, gather_or_cancel
from babyagi.errors import LimitReachedError, ModelError, RequestTooLargeError
from babyagi.events import Json
from babyagi.models.parsing import extract_json
from babyagi.retrieval.tokenizer import extract_terms
from babyagi.run import get_current_run
from babyagi.tasks import Task
from babyagi.text import collapse_whitespace, count_tokens

SECTIONS_SCHEMA = {
    "type": "array",
    "items": build_object_schema({"title": STRING_SCHEMA, "ids": INTEGER_ARRAY_SCHEMA}, "title", "ids"),
}
OUTLINE_SCHEMA = build_object_schema(
    {
        "columns": STRING_ARRAY_SCHEMA,
        "sections": SECTIONS_SCHEMA,
        "unused": INTEGER_ARRAY_SCHEMA,
        "summary": STRING_SCHEMA,
    },
    "sections",
    "summary",
)
MAX_GROUP_TOKENS = 2500  # Result tokens per request. Generation is slow, so small groups run concurrently.


@dataclass(frozen=True)
class _ReportSection:
    title: str
    result_ids: tuple[int, ...]
    columns: tuple[str, ...]
    requirements: tuple[str, ...] = ()  # If not empty, write rows only for these.


@dataclass
class LongReportWriter:
    writer: SectionWriter
    results: Sequence[Task]
    results_by_outline_id: dict[int, list[Task]] = field(default_factory=dict)
    section_streams: dict[_ReportSection, TextStream] = field(default_factory=dict)
    emitted_rows: list[str] = field(default_factory=list)
    _non_table_lines: list[str] = field(default_factory=list)  # Emitted after the table, which they would split.

    def __post_init__(self) -> None:
        self.results_by_outline_id = {task.id: [task] for task in self.results}

    async def write_report(self, on_text: TextCallback) -> None:
        try:
            outline = await self._request_outline()
            sections = self._start_sections(outline)
            columns = _get_column_names(outline)
            used_ids = {result_id for section in sections for result_id in section.result_ids} | set(
                coerce_integers(outline.get("unused"))
            )
            title = "Further findings" if sections else "Findings"
            remaining_ids = [result_id for result_id in self.results_by_outline_id if result_id not in used_ids]
            for result_ids in self._split_into_groups(
                remaining_ids, lambda result_id: sum(map(_count_result_tokens, self.results_by_outline_id[result_id]))
            ):
                sections.append(self._start_section(_ReportSection(title, tuple(result_ids), columns)))
            on_text(summary := f"{str(outline.get('summary') or '').strip()}\n".lstrip())
            if summary.strip() == prompts.NOTHING_NEW_SENTINEL:
                return
            if columns:
                on_text(f"\n| {' | '.join(columns)} |\n|{' --- |' * len(columns)}\n")
            for index, section in enumerate(sections):
                if not columns:
                    on_text(
                        "\n" if index and sections[index - 1].title == section.title else f"\n## {section.title}\n\n"
                    )
                await self._emit_section(section, on_text)
            if columns and (missing_requirements := self._find_missing_requirements()):
                await self._emit_section(
                    self._start_section(
                        _ReportSection("", tuple(self.results_by_outline_id), columns, missing_requirements)
                    ),
                    on_text,
                )
            on_text("".join(f"\n{line}" for line in self._non_table_lines))
        finally:
            await cancel_tasks(*(stream.producer_task for stream in self.section_streams.values()))

    async def _request_outline(self) -> Json:
        outline_inputs = self.results
        try:
            while True:
                try:
                    options = {"schema": OUTLINE_SCHEMA, "read": extract_json, "on_partial": self._start_sections}
                    outline: Json = (
                        await self.writer.request_reply(
                            prompts.OUTLINE_PROMPT, outline_inputs, self.writer.requirements_text, **options
                        )
                    ).value
                    return outline
                except RequestTooLargeError:
                    outline_inputs = await self._condense_results(outline_inputs)
        except (LimitReachedError, ModelError) as error:
            get_current_run().notify_once(f"The report has no outline or summary: {error}")
            return {}

    async def _condense_results(self, results: Sequence[Task]) -> list[Task]:
        """Summarize `results` in groups for the outline request. Sections still use the original results."""
        groups = self._split_into_groups(results, _count_result_tokens)

        async def condense_group(group: list[Task]) -> Task:
            chunks: list[str] = []
            await self.writer.write_section(prompts.CONDENSE_PROMPT, group, chunks.append, "")
            return Task(group[0].id, group[0].name if len(group) == 1 else "Several results", result="".join(chunks))

        condensed_results = await gather_or_cancel(*map(condense_group, groups))
        original_chars, condensed_chars = (
            sum(len(task.name + task.result) for task in tasks) for tasks in (results, condensed_results)
        )
        if condensed_chars > original_chars * 0.9:
            raise ModelError("the results could not be condensed to fit the model's window.")
        self.results_by_outline_id = {
            group[0].id: [member for task in group for member in self.results_by_outline_id[task.id]]
            for group in groups
        }
        return condensed_results

    def _split_into_groups[T](self, items: Sequence[T], count_item_tokens: Callable[[T], int]) -> list[list[T]]:
        """Split `items`, in order, into groups of at most MAX_GROUP_TOKENS or half the prompt limit."""
        max_tokens = min(MAX_GROUP_TOKENS, self.writer.gateway.get_max_prompt_tokens("report") // 2)
        groups = list[list[T]]()
        group_tokens = 0
        for item in items:
            item_tokens = count_item_tokens(item)
            if not groups or group_tokens + item_tokens > max_tokens:
                groups.append([])
                group_tokens = 0
            groups[-1].append(item)
            group_tokens += item_tokens
        return groups

    def _start_sections(self, outline: Json) -> list[_ReportSection]:
        """Return the sections of a complete or partial `outline`, and start writing those not yet started."""
        columns = _get_column_names(outline)
        sections = []
        assigned_ids = set[int]()
        for item in outline["sections"] if isinstance(outline.get("sections"), list) else []:
            if isinstance(item, dict):
                result_ids = tuple(
                    result_id
                    for result_id in coerce_integers(item.get("ids"))
                    if result_id in self.results_by_outline_id and result_id not in assigned_ids
                )
                assigned_ids.update(
                    result_ids if columns else ()
                )  # Table rows are unique; prose sections may share a result.
                if result_ids:
                    sections.append(
                        self._start_section(
                            _ReportSection(collapse_whitespace(str(item.get("title") or "")), result_ids, columns)
                        )
                    )
        return list(dict.fromkeys(sections))

    def _start_section(self, section: _ReportSection) -> _ReportSection:
        if section not in self.section_streams:
            results = [task for result_id in section.result_ids for task in self.results_by_outline_id[result_id]]
            system_prompt = prompts.SECTION_PROMPT
            instruction = f"Your section: {section.title}"
            if section.columns:
                system_prompt = prompts.TABLE_ROWS_PROMPT
                instruction = f"Columns: {' | '.join(section.columns)}"
                instruction += (
                    f"\nWrite rows only for: {'; '.join(section.requirements)}" if section.requirements else ""
                )
            self.section_streams[section] = TextStream(
                lambda on_text: self.writer.write_section(system_prompt, results, on_text, instruction)
            )
        return section

    async def _emit_section(self, section: _ReportSection, on_text: TextCallback) -> None:
        async for line in self.section_streams[section].iter_lines():
            cells = tuple(cell.strip() for cell in line.strip().strip("|").split("|"))
            if not section.columns:
                on_text("" if line.strip("#* ") in (section.title, prompts.NOTHING_NEW_SENTINEL) else f"{line}\n")
            elif len(cells) == 1:
                self._non_table_lines += [line] if line.strip("` ") else []
            elif cells != section.columns and not re.fullmatch(r"[\s|:-]+", line) and line not in self.emitted_rows:
                self.emitted_rows.append(line)
                on_text(f"{line.strip()}\n")

    def _find_missing_requirements(self) -> tuple[str, ...]:
        """Return the requirements that have distinctive terms, none of which occurs in the table's output."""
        terms_by_requirement = {text: set(extract_terms(text)) for text in self.writer.goal.brief.requirements}
        emitted_terms = set(extract_terms("\n".join([*self.emitted_rows, *self._non_table_lines])))
        distinctive_terms = {
            text: requirement_terms.difference(
                *(other_terms for name, other_terms in terms_by_requirement.items() if name != text)
            )
            for text, requirement_terms in terms_by_requirement.items()
        }
        return tuple(
            text
            for text, requirement_terms in distinctive_terms.items()
            if requirement_terms and not requirement_terms & emitted_terms
        )


def _count_result_tokens(task: Task) -> int:
    return count_tokens(task.name + task.result)


def _get_column_names(outline: Json) -> tuple[str, ...]:
    columns = outline.get("columns")
    return (
        tuple(collapse_whitespace(str(name)).replace("|", "/") for name in columns) if isinstance(columns, list) else ()
    )
