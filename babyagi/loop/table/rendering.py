"""Numbers a table's references in row order, and renders the table as Markdown with its claims."""

from collections import Counter
from dataclasses import replace

from pydantic import TypeAdapter

from babyagi.citations import format_marks
from babyagi.citations.markdown import escape_markdown
from babyagi.loop.cited_lines import CitedLine, renumber_line
from babyagi.loop.reference_merger import ReferenceMerger
from babyagi.loop.table.values import CONFLICT_PREFIX, format_value, is_number, list_evidence, unify_units
from babyagi.loop.table_state import TableState
from babyagi.reports import Cell, Column, Reference, ResultTable

_STATUS_LABELS = {
    "found": "found",
    "conflicting": "where sources disagree",
    "not_found": "not found",
    "pending": "not researched yet",
}


def assemble_table(state: TableState, merger: ReferenceMerger) -> ResultTable:
    """Return the table, with the references that its cells cite added to `merger`."""
    table, adapter = state.build_table(), TypeAdapter(list[Reference])
    for row_index, row in enumerate(table.rows):
        for index, (cell, column) in enumerate(zip(row, table.columns, strict=True)):
            if event := state.get_cell_event(row_index, column.name):
                cited_numbers = {evidence.reference_number for evidence in list_evidence(cell)}
                cited_references = [fields for fields in event.references if fields["number"] in cited_numbers]
                row[index] = _renumber_cell(cell, merger.add_references(adapter.validate_python(cited_references)))
    return unify_units(table)


def render_table(table: ResultTable) -> list[CitedLine]:
    headers = [
        escape_markdown(f"{column.name} ({column.unit})" if column.unit else column.name) for column in table.columns
    ]
    alignments = ["---:" if column.type == "number" else "---" for column in table.columns]
    lines = [CitedLine(f"| {' | '.join(cells)} |") for cells in (headers, alignments)]
    return lines + [_render_row(row, table.columns) for row in table.rows]


def describe_table(table: ResultTable, name_column: str) -> list[str]:
    """Return the notes on how many cells are filled, and on the rows and values that are exceptions."""
    counts = Counter[str](cell.status for row in table.rows for cell in row)
    count_text = ", ".join(f"{counts[status]:,} {label}" for status, label in _STATUS_LABELS.items() if counts[status])
    notes = [f"Cells: {count_text}."] if count_text else []
    for index, column in enumerate(table.columns):
        cells = [row[index] for row in table.rows]
        if column.name == name_column and (blank_count := sum(not format_value(cell).strip() for cell in cells)):
            notes.append(f"Rows with a blank {column.name}, which were not researched: {blank_count:,}.")
        units = {cell.unit for cell in cells if cell.status == "found" and is_number(cell.value)} - {column.unit}
        if units:
            notes.append(f"{column.name} has values in {', '.join(sorted(units))}, which have no fixed conversion.")
    return notes


def _renumber_cell(cell: Cell, numbers: dict[int, int]) -> Cell:
    claim = cell.claim and renumber_line(CitedLine("", [cell.claim]), numbers).claims[0]
    return replace(cell, claim=claim, alternatives=[_renumber_cell(each, numbers) for each in cell.alternatives])


def _render_row(row: list[Cell], columns: list[Column]) -> CitedLine:
    text, claims = "|", []
    for cell, column in zip(row, columns, strict=True):
        text += f" {CONFLICT_PREFIX}" if cell.alternatives else " "
        for index, value in enumerate(cell.alternatives or [cell]):
            text += "; " if index else ""
            start = len(text)
            text += escape_markdown(format_value(value, column.unit))
            if value.claim:
                text += f" {format_marks(value.claim)}".rstrip()
                claims.append(replace(value.claim, start=start, end=len(text)))
        text += " |"
    return CitedLine(text, claims)
