"""Writes a report's table as CSV."""

import csv
import re
from collections.abc import Sequence
from decimal import Decimal
from io import StringIO

from babyagi.export.blocks import parse_blocks
from babyagi.export.formats import ExportedFile
from babyagi.export.sheets import SheetCell, create_sheets
from babyagi.export.values import Value, is_missing_text
from babyagi.reports import Report

_FORMULA_PREFIXES = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def write_report(report: Report) -> ExportedFile:
    """Write the largest table, joined with those that have the same headers."""
    sheets = create_sheets(report, parse_blocks(report))
    headers = max(sheets, key=lambda sheet: len(sheet.rows) * len(sheet.headers)).headers
    rows = [row for sheet in sheets if sheet.headers == headers for row in sheet.rows]
    columns: list[list[Value]] = []
    notes: list[list[str]] = [[] for _ in rows]
    for index, header in enumerate(headers):
        cells = [row[index] for row in rows]
        is_typed = any(not isinstance(cell.value, str | None) for cell in cells)
        values = [None if is_typed and is_missing_text(cell.value) else cell.value for cell in cells]
        for row_notes, cell, value in zip(notes, cells, values, strict=True):
            if text := cell.warning or (cell.value if value is None else ""):
                row_notes.append(f"{header}: {text}")
        columns += _create_columns(header, values, cells)
    sources = [_list_sources(row) for row in rows]
    for header, texts in (("Sources", sources), ("Notes", ["; ".join(row_notes) for row_notes in notes])):
        if any(texts):
            columns.append([f"{header} (export)" if header in headers else header, *texts])
    csv.writer(buffer := StringIO()).writerows(map(_format_value, row) for row in zip(*columns, strict=True))
    text = buffer.getvalue()
    omitted_count = sum(sheet.headers != headers for sheet in sheets)
    warning = f"A CSV file holds one table, so {omitted_count} of {len(sheets)} were left out. Use .xlsx for all."
    # Excel reads UTF-8 only after a byte-order mark.
    return ExportedFile(text.encode("ascii" if text.isascii() else "utf-8-sig"), [warning] if omitted_count else [])


def _create_columns(header: str, values: list[Value], cells: Sequence[SheetCell]) -> list[list[Value]]:
    """Put a unit that all numbers share in the header, and differing units in a column of their own."""
    units = [cell.unit if isinstance(cell.value, Decimal) else None for cell in cells]
    if len({unit.removesuffix("s") for unit in units if unit is not None}) > 1:
        return [[header, *values], [f"{header} unit", *units]]
    unit = max(filter(None, units), key=len, default="")
    is_unit_stated = not unit or re.search(rf"(?i)(?<!\w){re.escape(unit)}(?!\w)", header)
    return [[header if is_unit_stated else f"{header} ({unit})", *values]]


def _list_sources(row: Sequence[SheetCell]) -> str:
    shown_uris = {uri for cell in row if isinstance(cell.value, str) for uri in cell.value.split("; ")}
    return "; ".join(dict.fromkeys(uri for cell in row for uri in cell.source_uris if uri not in shown_uris))


def _format_value(value: Value) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case Decimal():
            return f"{value:f}"
        case str() if value.lstrip().startswith(_FORMULA_PREFIXES) and not re.fullmatch(r"-[0-9.,]*", value):
            return f"'{value}"
    return str(value)
