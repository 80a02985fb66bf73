"""Staging: each table of a file becomes a DuckDB relation of text columns, from which types are inferred."""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path

from babyagi.tables import readers
from babyagi.tables.formats import Conventions, infer_conventions
from babyagi.tables.layout import Layout, Row, assign_layouts, is_total_row, split_side_by_side
from babyagi.tables.schema import (
    JSON_LINES_SUFFIXES,
    JSON_SUFFIXES,
    WORKBOOK_SUFFIXES,
    TableError,
    make_unique_name,
    quote_literal,
    quote_path,
)

SAMPLE_ROW_COUNT = 1000
MAX_TABLE_COUNT = 200
MAX_COLUMN_COUNT = 2000
_MIN_DIRECT_BYTES = 2_000_000
_MAX_LINE_BYTES = 8_000_000


@dataclass
class StagedTable:
    """A table before type inference.

    Attributes:
        select_sql: Selects `row_number` and the text columns `c0`, `c1` and so on, with NULL for an empty cell.
        layout: Its title and header.
        sheet_name: The sheet or JSON key that contains it.
        column_names: A unique name for each column, by index. Columns with no header and no value are absent.
        sample_rows: Its first rows.
        row_count: The number of rows, or None if they have not been read.
        conventions: The locale that the sample shows.
        may_have_totals: Whether a row may be a total of other rows.
        untrimmed_sql: If DuckDB parses the original file, a faster `select_sql` that keeps spaces around cells.
    """

    select_sql: str
    layout: Layout
    sheet_name: str
    column_names: dict[int, str]
    sample_rows: list[Row]
    row_count: int | None
    conventions: Conventions
    may_have_totals: bool
    untrimmed_sql: str = ""


def stage_file(path: Path, suffix: str, temporary_directory: Path) -> Iterator[StagedTable]:
    """Yield the tables in `path`, whose format is that of the lowercase `suffix`."""
    sheets: Iterable[readers.Sheet]
    with path.open("rb") as file:
        is_workbook = file.read(4) in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
    if suffix in JSON_SUFFIXES:
        sheets = readers.read_json(path, suffix in JSON_LINES_SUFFIXES)
    elif is_workbook or (suffix in WORKBOOK_SUFFIXES and suffix != ".xls"):  # Many exports named .xls are text.
        sheets = readers.read_workbook(path)
    else:
        sheets = [readers.read_delimited(path)]
    tables = ((sheet, *table) for sheet in sheets for table in _split_sheet(sheet))
    for index, (sheet, layout, rows) in enumerate(tables):
        if index == MAX_TABLE_COUNT:
            raise TableError(f"it has over {MAX_TABLE_COUNT} tables")
        if (table := _spool_table(sheet, layout, rows, temporary_directory / f"{index}.csv")).column_names:
            yield table


def _split_sheet(sheet: readers.Sheet) -> Iterator[tuple[Layout, Iterable[Row]]]:
    if sheet.header is not None:
        yield Layout(sheet.header), sheet.rows
        return
    for rows in split_side_by_side(sheet.rows) if isinstance(sheet.rows, list) else [sheet.rows]:
        for _, pairs in groupby(assign_layouts(rows), lambda pair: id(pair[0])):
            layout, _ = next(pairs)
            yield layout, (row for _, row in pairs if row)  # noqa: B031  (`next` took one item.)


def _spool_table(sheet: readers.Sheet, layout: Layout, rows: Iterable[Row], spool_path: Path) -> StagedTable:
    """Write `rows` to `spool_path` as regular CSV."""
    sample_rows: list[Row] = []
    used_indexes = {index for index, name in enumerate(layout.header) if name}
    width = len(layout.header)
    overlong_row_numbers = []
    row_count = 0
    with spool_path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_STRINGS)
        for row in rows:
            row_count += 1
            writer.writerow([row.number, *row.cells])
            if len(row.cells) > len(used_indexes) or len(used_indexes) < width:
                used_indexes.update(index for index, cell in enumerate(row.cells) if cell)
                width = max(width, len(row.cells))
            if len(row.cells) > len(layout.header) > 0:
                overlong_row_numbers.append(row.number)
            if len(sample_rows) < SAMPLE_ROW_COUNT:
                sample_rows.append(row)
    if width > MAX_COLUMN_COUNT:
        raise TableError(f"it has over {MAX_COLUMN_COUNT:,} columns")
    if overlong_row_numbers:
        layout.notes.append(
            f"Rows with more cells than the header: {len(overlong_row_numbers):,}, the first being row "
            f"{overlong_row_numbers[0]}. The extra cells are in numbered columns; an unquoted delimiter shifts values."
        )
    layout.notes[:0] = sheet.notes
    options = "delim = ',', null_padding = true, parallel = false"
    scan_sql = _build_scan_sql(spool_path, ["row_number", *(f"c{index}" for index in range(width))], options)
    conventions = infer_conventions(_collect_values(sample_rows), sheet.default_decimal_separator)
    if sheet.has_native_numbers and not conventions.decimal_separator:
        conventions = Conventions(".", conventions.is_day_first)
    column_names = _name_columns(layout.header, used_indexes)
    return StagedTable(
        f"FROM {scan_sql}", layout, sheet.name, column_names, sample_rows, row_count, conventions, sheet.header is None
    )


def stage_regular_csv(path: Path) -> StagedTable | None:
    """Return a large UTF-8 file as one table that DuckDB parses directly, or None if its start or end is irregular.

    An irregular row elsewhere makes the strict scan fail, and the caller then uses `stage_file`.
    """
    if path.stat().st_size < _MIN_DIRECT_BYTES:
        return None
    with path.open("rb") as file:
        head_data = file.read(readers.SAMPLE_CHARS).rpartition(b"\n")[0]
        file.seek(-readers.SAMPLE_CHARS // 10, io.SEEK_END)
        tail_data = file.read().partition(b"\n")[2]
    try:
        head = head_data.decode("utf-8-sig")
        delimiter = readers.detect_delimiter(head)
        head_rows = list(readers.parse_delimited(io.StringIO(head, newline=None), delimiter))
        tail_rows = list(readers.parse_delimited(io.StringIO(tail_data.decode().rstrip(), newline=None), delimiter))
    except UnicodeDecodeError, TableError:
        return None
    pairs = list(assign_layouts(head_rows))
    sample_rows = [row for _, row in pairs if row][:SAMPLE_ROW_COUNT]
    if not sample_rows or not tail_rows or pairs[0][0] is not pairs[-1][0]:
        return None
    layout = pairs[0][0]
    width = len(layout.header)
    if layout.notes or not 1 < width <= MAX_COLUMN_COUNT or any(row.value_count < 2 for row in tail_rows):
        return None
    if any(map(is_total_row, chain(sample_rows, tail_rows))) or not tail_rows[-1].cells[0]:
        return None
    raw_names = [f"c{index}" for index in range(width)]
    options = f"delim = {quote_literal(delimiter)}, skip = {layout.header_row_number}"
    scan_sql = _build_scan_sql(path, raw_names, options)
    columns_sql = ", ".join(f"nullif(trim({name}), '') AS {name}" for name in raw_names)
    conventions = infer_conventions(_collect_values(sample_rows), readers.get_decimal_default(delimiter))
    column_names = _name_columns(layout.header, range(width))
    untrimmed_sql = f"FROM {scan_sql} WHERE coalesce({', '.join(raw_names)}) NOTNULL"
    select_sql = f"SELECT NULL AS row_number, {columns_sql} {untrimmed_sql}"
    return StagedTable(
        select_sql,
        layout,
        "",
        column_names,
        sample_rows,
        None,
        conventions,
        may_have_totals=False,
        untrimmed_sql=untrimmed_sql,
    )


def _build_scan_sql(path: Path, column_names: list[str], options: str) -> str:
    columns_sql = ", ".join(f"{name}: 'VARCHAR'" for name in column_names)
    return (
        f"read_csv({quote_path(path)}, columns = {{{columns_sql}}}, auto_detect = false, header = false, quote = '\"', "
        f"escape = '\"', compression = 'none', hive_partitioning = false, max_line_size = {_MAX_LINE_BYTES}, "
        f"buffer_size = {_MAX_LINE_BYTES}, {options})"
    )


def _collect_values(rows: list[Row]) -> set[str]:
    return {cell for row in rows for cell in row.cells}


def _name_columns(header: list[str], indexes: Iterable[int]) -> dict[int, str]:
    lowercase_names: set[str] = set()
    names = {}
    for position, index in enumerate(sorted(indexes), 1):
        name = " ".join(header[index].replace("\0", "").split()) if index < len(header) else ""
        names[index] = make_unique_name(name or f"column{position}", lowercase_names)
    return names
