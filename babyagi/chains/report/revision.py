"""Requests a revision of a report. The model copies unchanged lines by number, so it cannot alter them by retyping."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from babyagi.chains import prompts
from babyagi.chains.prompt_builder import DataSection, Goal, build_prompt, format_numbered_item
from babyagi.citations.markdown import is_delimiter_row
from babyagi.errors import ModelError
from babyagi.models.gateway import Gateway, Request
from babyagi.tasks import Task
from babyagi.text import count_tokens, wrap_in_tag

SAMPLE_ROW_COUNT = 10  # The rows shown of each table, if the whole report does not fit the context window.
_COPY_COMMAND = re.compile(r"\{\{(\d{1,7})(?: ?[-–] ?(\d{1,7}))?(?: columns? (\d{1,3}(?:, ?\d{1,3})*))?\}\}")
_REPLACE_COMMAND = re.compile(r"\{\{replace \d+\}\} ?")
CELL_SEPARATOR = re.compile(r"(?<!\\)\|")


@dataclass(frozen=True)
class RevisedLine:
    text: str
    source_index: int | None = None  # The index of the original line that it copies; None if the model wrote it.
    column_indexes: tuple[int, ...] = ()  # If not empty, the copy keeps only these cells of `text`.


async def request_revision(
    gateway: Gateway, goal: Goal, lines: Sequence[str], results: Sequence[Task]
) -> list[RevisedLine]:
    """Return `lines` as changed by `goal.question`, which may draw on `results`.

    Raises:
        ModelError: The reply is incomplete or unusable.
    """
    listing = _number_lines(lines, len(lines))
    if count_tokens(listing) > gateway.get_max_prompt_tokens("report") * 3 // 4:
        listing = _number_lines(lines, SAMPLE_ROW_COUNT)
    results_text = "\n".join(format_numbered_item(task.id, task.name, task.result) for task in results)
    messages = build_prompt(
        prompts.REVISION_PROMPT, str(goal), wrap_in_tag("report", listing), DataSection("results", results_text)
    )
    reply = await gateway.request_reply(Request("report", messages))
    if reply.incomplete:
        raise ModelError("the model's reply was cut off")
    return apply_revision(lines, reply.text)


def apply_revision(lines: Sequence[str], reply: str) -> list[RevisedLine]:
    """Expand the commands in `reply`. A retyped row of an unchanged table is replaced by the original row."""
    revised_lines: list[RevisedLine] = []
    indexes_by_text = {line.strip(): index for index, line in reversed(list(enumerate(lines))) if line.strip()}
    row_indexes = _index_table_rows(lines)
    header: tuple[str, ...] = ()
    for text in reply.strip().split("\n"):
        command = _COPY_COMMAND.match(text.strip())
        remainder = _COPY_COMMAND.sub("", text).strip()
        if command and not remainder:
            new_lines = [line for match in _COPY_COMMAND.finditer(text) for line in _copy_lines(lines, match)]
        elif _REPLACE_COMMAND.match(text):
            new_lines = [RevisedLine(_REPLACE_COMMAND.sub("", text))]
        else:
            text = remainder if command else text  # The model echoed a line's number before its text.
            index = indexes_by_text.get(text.strip())
            if index is None and "|" in text:
                index = row_indexes.get((header, split_row(text)[0]))
            new_lines = [RevisedLine(text) if index is None else RevisedLine(lines[index], index)]
        for line in new_lines:
            if revised_lines and is_delimiter_row(line.text):
                header = () if line.column_indexes else split_row(revised_lines[-1].text)
            elif revised_lines and _needs_blank_line(revised_lines[-1], line):
                revised_lines.append(RevisedLine(""))
            revised_lines.append(line)
    if not any(line.text.strip() for line in revised_lines):
        raise ModelError("the model's reply was empty")
    return revised_lines


def split_row(line: str) -> tuple[str, ...]:
    return tuple(cell.strip() for cell in CELL_SEPARATOR.split(line.strip().removeprefix("|").removesuffix("|")))


def _number_lines(lines: Sequence[str], max_row_count: int) -> str:
    numbered_lines, row_count = [], 0
    for number, line in enumerate(lines, 1):
        row_count = row_count + 1 if line.startswith("|") else 0
        is_last_row = number == len(lines) or not lines[number].startswith("|")
        if row_count <= max_row_count + 2 or is_last_row:
            numbered_lines.append(f"{{{{{number}}}}} {line}" if line.strip() else "")
        elif row_count == max_row_count + 3:
            numbered_lines.append("(more rows)")
    return "\n".join(numbered_lines)


def _copy_lines(lines: Sequence[str], command: re.Match[str]) -> list[RevisedLine]:
    first, last = int(command[1]), min(len(lines), int(command[2] or command[1]))
    if not 1 <= first <= last:
        raise ModelError(f"the model asked to copy {command[0]}, but the report has {len(lines)} lines")
    column_indexes = tuple(int(number) - 1 for number in re.findall(r"\d+", command[3] or ""))
    return [
        RevisedLine(lines[index], index, column_indexes if "|" in lines[index] else ())
        for index in range(first - 1, last)
    ]


def _index_table_rows(lines: Sequence[str]) -> dict[tuple[tuple[str, ...], str], int | None]:
    """Return each row's index by its table's header and its first cell, or None where rows share these."""
    row_indexes: dict[tuple[tuple[str, ...], str], int | None] = {}
    header: tuple[str, ...] = ()
    for index, line in enumerate(lines):
        if is_delimiter_row(line):
            header = split_row(lines[index - 1])
        elif "|" not in line:
            header = ()
        elif header:
            key = header, split_row(line)[0]
            row_indexes[key] = None if key in row_indexes else index
    return row_indexes


def _needs_blank_line(previous: RevisedLine, line: RevisedLine) -> bool:
    """Return whether a copied line would merge into the block before it, as blank lines have no numbers to copy."""
    if not (previous.text.strip() and line.text.strip()):
        return False
    if previous.source_index is not None and line.source_index == previous.source_index + 1:
        return False
    if previous.text.startswith("|") != line.text.startswith("|"):
        return True
    is_copied = previous.source_index is not None and line.source_index is not None
    return is_copied and not re.match(r"\s|\||[-*+>] |\d+[.)] ", line.text)
