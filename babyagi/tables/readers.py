"""Readers that turn delimited text, workbooks and JSON into rows of text."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

from babyagi.tables.formats import classify_value
from babyagi.tables.layout import LOOKAHEAD_ROW_COUNT, Row, create_row
from babyagi.tables.schema import TableError

SAMPLE_CHARS = 100_000
_DELIMITERS = "\t;,|"
_DELIMITER_DECLARATION = re.compile(r'"?sep=(.)"?[,;]*\r?\n')
_MAX_FIELD_CHARS = 10_000_000
_STYLED_ROW_COUNT = 500  # Later rows are assumed to have the number format that their column last had.
_MAX_SHEET_CELL_COUNT = 20_000_000
_MAX_JSON_DEPTH = 4
_MAX_JSON_COLUMN_COUNT = 2000


@dataclass
class Sheet:
    """Rows of text. If `header` is None, they may include titles, headers and several tables."""

    rows: Iterable[Row]
    name: str = ""
    header: list[str] | None = None
    default_decimal_separator: str = "."
    has_native_numbers: bool = False  # The format stores numbers, so a dot is known to be the decimal separator.
    notes: list[str] = field(default_factory=list)


def decode_text(data: bytes) -> tuple[str, list[str]]:
    """Return the text of `data`, and a note if its encoding was assumed."""
    from w3lib.encoding import html_to_unicode

    encoding, text = html_to_unicode(None, data)
    sample = text[:SAMPLE_CHARS]
    if sample.count("\0") * 10 > len(sample):
        raise TableError("it is a binary file, or text in an unknown encoding: save it as UTF-8")
    text = text.replace("\0", "")  # Fixed-width exports pad with NUL.
    if encoding.startswith("utf") or text.isascii():
        return text, []
    return text, [f"The file is not UTF-8 and was read as {encoding}, so some letters may be wrong."]


def detect_delimiter(sample: str) -> str:
    """Return the declared delimiter, or the one that splits the most rows of `sample` into equal numbers of cells."""
    if declaration := _DELIMITER_DECLARATION.match(sample):
        return declaration[1]

    def score_delimiter(delimiter: str) -> tuple[int, int]:
        reader = csv.reader(io.StringIO(sample, newline=None), delimiter=delimiter, skipinitialspace=True)
        rows = [row for row in islice(reader, LOOKAHEAD_ROW_COUNT) if any(row)]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        width, row_count = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
        unsplit_count = sum(len(row) == 1 for row in rows)
        if unsplit_count > max(row_count, 3) and len(rows[0]) == 1:  # One column, with the delimiter in some values.
            return 0, 0
        return row_count, width if delimiter != "," else min(width, 2)

    delimiter = max(_DELIMITERS, key=score_delimiter)
    lines = [line for line in sample.splitlines()[:LOOKAHEAD_ROW_COUNT] if line]
    is_number_column = all(classify_value(line) == "number" for line in lines[1:])
    body = "\n".join(lines[1:])
    is_name_column = body.count(delimiter) == len(re.findall(r", \D", body))  # Such as "Quay, Ltd".
    if not score_delimiter(delimiter)[0] or ((is_number_column or is_name_column) and delimiter not in lines[0]):
        return "\t"
    return delimiter


def parse_delimited(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    csv.field_size_limit(_MAX_FIELD_CHARS)
    is_exhausted = False

    def iterate_lines() -> Iterator[str]:
        nonlocal is_exhausted
        for index, line in enumerate(lines):
            yield "\n" if index == 0 and _DELIMITER_DECLARATION.match(line) else line
        is_exhausted = True

    reader = csv.reader(iterate_lines(), delimiter=delimiter, skipinitialspace=True)
    line_number = 1
    try:
        for cells in reader:
            # Either means that a stray quotation mark has merged the following rows into one cell.
            if is_exhausted or (reader.line_num > line_number and _has_merged_rows(cells, delimiter)):
                raise csv.Error("a quotation mark is not closed")
            yield create_row(line_number, cells)
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise TableError(f"line {line_number} is not valid CSV: {error}") from None


def _has_merged_rows(cells: list[str], delimiter: str) -> bool:
    """Return whether a multi-line cell ends at the opening quotation mark of a later row's cell."""
    return any(
        "\n" in cell and re.search(f'[{re.escape(delimiter)}\n][^"\n]+"$', cell) and cell.count('"') == 1
        for cell in cells
    )


def read_delimited(path: Path) -> Sheet:
    text, notes = decode_text(path.read_bytes())
    delimiter = detect_delimiter(text[:SAMPLE_CHARS])
    lines = (match[0] for match in re.finditer(r"[^\r\n]*(?:\r*\n|\r)|[^\r\n]+", text))
    normalized_lines = (line.rstrip("\r\n") + "\n" for line in lines)
    return Sheet(parse_delimited(normalized_lines, delimiter), "", None, get_decimal_default(delimiter), notes=notes)


def get_decimal_default(delimiter: str) -> str:
    """Spreadsheets save with semicolons in the locales that have a decimal comma."""
    return "," if delimiter == ";" else "."


def read_workbook(path: Path) -> Iterator[Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        styles = _read_styles(path)
        for metadata in workbook.sheets_metadata:
            if metadata.typ != SheetTypeEnum.WorkSheet:
                continue
            worksheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=True)
            if worksheet.end is None:
                continue
            if (worksheet.end[0] + 1) * (worksheet.end[1] + 1) > _MAX_SHEET_CELL_COUNT:
                raise TableError(f"sheet {metadata.name!r} has over {_MAX_SHEET_CELL_COUNT:,} cells: save it as CSV")
            values: list[list[Any]] = worksheet.to_python(skip_empty_area=False, preserve_errors=True)
            for (top, left), (bottom, _) in worksheet.merged_cell_ranges or ():
                for row in values[top + 1 : bottom + 1]:
                    if left < len(row) and not isinstance(values[top][left], int | float):  # A number counts once.
                        row[left] = values[top][left]
            notes = [] if metadata.visible == SheetVisibleEnum.Visible else ["The sheet is hidden in the workbook."]
            rows = list(_format_rows(values, styles.get(metadata.name, []), notes))
            yield Sheet(rows, metadata.name, has_native_numbers=True, notes=notes)
    except CalamineError as error:
        raise TableError(f"the workbook is damaged or has a password ({error})") from None


def _read_styles(path: Path) -> dict[str, list[list[tuple[str, bool]]]]:
    """Return (number format, is a formula) for the first rows of each sheet, which calamine does not expose."""
    import openpyxl

    # Formats other than .xlsx fail in many ways, and their values are still usable without styles.
    with suppress(Exception), path.open("rb") as file:
        return {
            sheet.title: [
                [(cell.number_format or "", cell.data_type == "f") for cell in row]
                for row in sheet.iter_rows(min_row=1, min_col=1, max_row=_STYLED_ROW_COUNT)
            ]
            for sheet in openpyxl.load_workbook(file, read_only=True).worksheets
        }
    return {}


def _format_rows(values: list[list[Any]], styles: list[list[tuple[str, bool]]], notes: list[str]) -> Iterator[Row]:
    number_formats: dict[int, str] = {}
    uncached_row_numbers = []
    for row_index, row in enumerate(values):
        for index, (number_format, is_formula) in enumerate(styles[row_index] if row_index < len(styles) else ()):
            value = row[index] if index < len(row) else ""
            if isinstance(value, int | float):
                number_formats[index] = number_format
            elif is_formula and value == "":
                uncached_row_numbers.append(row_index + 1)
        yield create_row(
            row_index + 1, (_format_cell(value, number_formats.get(index, "")) for index, value in enumerate(row))
        )
    if uncached_row_numbers:
        notes.append(
            f"Formulas with an empty or unsaved result are NULL, the first in row {uncached_row_numbers[0]}. "
            "A spreadsheet program saves their results."
        )


def _format_cell(value: Any, number_format: str) -> str:
    """Return `value` at full precision, with the percent sign, currency or zero padding of `number_format`."""
    if isinstance(value, str):
        return value
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(getattr(value, "value", value))  # The attribute is an error cell's text.
    number = Decimal(f"{value:.15g}" if abs(value) < 1e15 else repr(value))
    if number_format in ("", "General"):
        return f"{number:f}"
    if "%" in re.sub(r'"[^"]*"|\\.', "", number_format):
        return f"{number.scaleb(2):f}%"
    if re.fullmatch("00+", number_format) and value == int(value):
        return f"{int(value):0{len(number_format)}}"
    currency = re.search(r"[€£¥₹₩₽$]|\b(?:USD|EUR|GBP|CHF)\b", re.sub(r"\[\$([^-\]]*)[^\]]*\]", r"\1", number_format))
    return f"{number:f} {currency[0]}" if currency else f"{number:f}"


def read_json(path: Path, is_json_lines: bool) -> Iterator[Sheet]:
    """Yield a sheet for each collection of records. A JSON value with none, such as a configuration, yields nothing."""
    text, notes = decode_text(path.read_bytes())
    try:
        value = _parse_json_lines(text) if is_json_lines else json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise TableError(f"line {error.lineno} is not valid JSON: {error.msg}") from None
        value = _parse_json_lines(text)
    for sheet in _find_records(value, "", 0):
        sheet.notes += notes
        yield sheet


def _parse_json_lines(text: str) -> list[Any]:
    values = []
    for line_number, line in enumerate(text.split("\n"), 1):
        try:
            values += [json.loads(line, strict=False)] if line.strip() else []
        except json.JSONDecodeError as error:
            raise TableError(f"line {line_number} is not valid JSON: {error.msg}") from None
    return values


def _find_records(value: Any, name: str, depth: int) -> Iterator[Sheet]:
    if not value or not isinstance(value, dict | list) or depth > _MAX_JSON_DEPTH:
        return
    items = list(value.values()) if isinstance(value, dict) else value
    if isinstance(value, list):
        if all(map(_is_scalar_list, items)):
            yield Sheet(_create_json_rows(items), name, has_native_numbers=True)
        elif any(isinstance(item, dict) for item in items) and not any(isinstance(item, list) for item in items):
            yield _create_record_sheet([item if isinstance(item, dict) else {"value": item} for item in items], name)
        else:
            for item in items:
                yield from _find_records(item, name, depth + 1)
    elif (
        _is_scalar_list(value.get("columns"))
        and isinstance(rows := value.get("data", value.get("rows")), list)
        and all(map(_is_scalar_list, rows))
    ):
        yield Sheet(_create_json_rows(rows), name, list(map(str, value["columns"])), has_native_numbers=True)
    elif len(items) > 1 and all(_is_scalar_list(item) and len(item) == len(items[0]) > 1 for item in items):
        yield Sheet(_create_json_rows(zip(*items, strict=True)), name, list(value), has_native_numbers=True)
    elif len(items) > 1 and all(isinstance(item, dict) and item and item.keys() == items[0].keys() for item in items):
        if all(key.isdecimal() for key in items[0]):  # Columns keyed by row index, which is pandas' default.
            yield _create_record_sheet([{key: value[key][index] for key in value} for index in items[0]], name)
        else:
            key_name = "_key" if "key" in items[0] else "key"
            yield _create_record_sheet([{key_name: key, **item} for key, item in value.items()], name)
    else:
        for key, item in value.items():
            yield from _find_records(item, key, depth + 1)


def _is_scalar_list(value: Any) -> bool:
    return isinstance(value, list) and not any(isinstance(item, dict | list) for item in value)


def _create_json_rows(rows: Iterable[Iterable[Any]]) -> list[Row]:
    def format_value(value: Any) -> str:
        return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)

    return [create_row(number, map(format_value, row)) for number, row in enumerate(rows, 1)]


def _create_record_sheet(records: list[dict[str, Any]], name: str) -> Sheet:
    flat_records = [dict(_flatten_record(record, "", 0)) for record in records]
    header = list(dict.fromkeys(key for record in flat_records for key in record))
    if len(header) > _MAX_JSON_COLUMN_COUNT:
        raise TableError(f"its records have over {_MAX_JSON_COLUMN_COUNT:,} different keys")
    rows = _create_json_rows(map(record.get, header) for record in flat_records)
    return Sheet(rows, name, header, has_native_numbers=True)


def _flatten_record(record: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and depth < _MAX_JSON_DEPTH:
            yield from _flatten_record(value, f"{prefix}{key}.", depth + 1)
        else:
            yield prefix + key, value
