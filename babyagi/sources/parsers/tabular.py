"""Grids of cells: parsing CSV and TSV, and finding the tables, captions and headers of a sheet."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise, zip_longest
from typing import NamedTuple

from babyagi.documents import Document
from babyagi.sources.parsers.chunking import PassageWriter, Row
from babyagi.sources.parsers.markdown import extract_links
from babyagi.text import collapse_whitespace

_DELIMITERS = "\t;,|"
_DELIMITER_HINT = re.compile(r'"?sep=(.)"?\n')
_NUMBER = re.compile(r"\W*\d[\d\W]*")
_PERIOD = re.compile(r"(?:19|20)\d\d(?:[-/]\d\d){0,2}")
_SAMPLE_ROW_COUNT = 50
_SAMPLE_CHARS = 30_000
_MAX_REPEATED_CELL_CHARS = 100


class Table(NamedTuple):
    """The arguments of `PassageWriter.add_table`."""

    header: Row
    rows: Sequence[Row]
    caption: str = ""


def repeat_merged_cell(text: str) -> str:
    """Returns the text for the other positions that a merged cell covers."""
    return text if len(text) <= _MAX_REPEATED_CELL_CHARS else "(same)"


def merge_header_rows(header_rows: Sequence[Row]) -> Row:
    """Joins the distinct labels of each column, from top to bottom."""
    return [" ".join(dict.fromkeys(filter(None, labels))) for labels in zip_longest(*header_rows, fillvalue="")]


def parse_csv(uri: str, text: str) -> Document:
    if hint := _DELIMITER_HINT.match(text):
        text = text[hint.end() :]
        delimiter = hint[1]
    else:
        delimiter = max(_DELIMITERS, key=lambda candidate: _count_regular_rows(text[:_SAMPLE_CHARS], candidate))
    rows = _split_rows(text, delimiter)
    writer = PassageWriter()
    title = write_sheet(writer, rows)
    return Document(uri, writer.build_passages(), title, links=extract_links("\n".join(map(" ".join, rows))))


def _split_rows(text: str, delimiter: str) -> list[Row]:
    def normalize_rows(rows: Iterable[list[str]]) -> list[Row]:
        return [[collapse_whitespace(cell) for cell in row] for row in rows]

    try:
        return normalize_rows(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:  # An unclosed quotation mark would turn all later rows into one cell.
        return normalize_rows(_split_line(line, delimiter) for line in text.split("\n"))


def _split_line(line: str, delimiter: str) -> list[str]:
    if line.count('"') % 2 or len(line) > csv.field_size_limit():
        return line.split(delimiter)
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))


def _count_regular_rows(sample: str, delimiter: str) -> int:
    """Counts the rows that `delimiter` splits into the most frequent number of cells."""
    rows = [row for row in _split_rows(sample, delimiter) if any(row)][:_SAMPLE_ROW_COUNT]
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def write_sheet(writer: PassageWriter, rows: Sequence[Row]) -> str:
    """Writes each table in `rows` under its own caption and header. Returns the caption of the first."""
    tables = [
        _detect_header(table_rows)
        for band in _split_stacked_tables(list(_separate_diagonal_tables(rows)))
        for columns in _split_adjacent_tables(band)
        for table_rows in _split_stacked_tables(columns)
    ]
    for table in tables:
        writer.add_table(*table)
    return tables[0].caption if tables else ""


def _get_filled_columns(rows: Iterable[Row]) -> list[int]:
    return sorted({index for row in rows for index, cell in enumerate(row) if cell})


def is_amount(cell: str) -> bool:
    """Returns whether `cell` is a number other than a year or a date, which could be a column's label."""
    return bool(_NUMBER.fullmatch(cell)) and not _PERIOD.fullmatch(cell)


def _separate_diagonal_tables(rows: Sequence[Row]) -> Iterator[Row]:
    """Inserts an empty row before a table that touches the previous one only at its corner."""
    for index, row in enumerate(rows):
        if 0 < index < len(rows) - 1 and row and not row[0]:
            upper, columns, lower = (_get_filled_columns([item]) for item in rows[index - 1 : index + 2])
            if len(upper) > 1 < len(columns) and upper[-1] < columns[0] and lower == columns:
                yield []
        yield row


def _split_stacked_tables(rows: Sequence[Row]) -> Iterator[list[Row]]:
    """Splits at empty rows that precede a header. Other empty rows only separate the sections of one table."""
    table: list[Row] = []
    last_data_row: Row = []
    title_rows: list[Row] = []  # Rows of one cell, which belong to the next block with several columns.
    empty_rows: list[Row] = []
    for is_filled, group in groupby(rows, any):
        block = list(group)
        if not is_filled:
            empty_rows = block
            continue
        data_rows = [row for row in block if sum(map(bool, row)) > 1]
        if not data_rows:
            title_rows += [*empty_rows, *block]
            continue
        if last_data_row and len(data_rows) > 1 and _is_new_header(data_rows[0], last_data_row, len(empty_rows)):
            yield table
            table = []
        table += [*title_rows, *empty_rows, *block]
        title_rows = []
        last_data_row = data_rows[-1]
    if table or title_rows:
        yield table + title_rows


def _is_new_header(row: Row, previous_row: Row, empty_row_count: int) -> bool:
    if any(map(is_amount, row)):
        return False
    cell_pairs = list(zip_longest(row, previous_row, fillvalue=""))
    changes_type = any(cell and is_amount(previous_cell) for cell, previous_cell in cell_pairs)
    shares_columns = any(cell and previous_cell for cell, previous_cell in cell_pairs)
    return changes_type or not shares_columns or empty_row_count > 1


def _split_adjacent_tables(rows: list[Row]) -> Iterator[list[Row]]:
    """Splits at empty columns that precede a table with its own height and labels. Drops all empty columns."""
    columns = _get_filled_columns(rows)
    runs = [[column for _, column in run] for _, run in groupby(enumerate(columns), lambda pair: pair[1] - pair[0])]

    def select_columns(indexes: list[int]) -> list[Row]:
        return [[row[index] if index < len(row) else "" for index in indexes] for row in rows]

    def get_row_range(indexes: list[int]) -> list[int]:
        filled_rows = [index for index, row in enumerate(select_columns(indexes)) if sum(map(bool, row)) > 1]
        return filled_rows[:1] + filled_rows[-1:]

    def starts_table(run: list[int], previous_run: list[int]) -> bool:
        row_range = get_row_range(run)
        previous_row_range = get_row_range(previous_run)
        if not row_range or not previous_row_range or row_range == previous_row_range:
            return False
        first_row = rows[row_range[0]]
        has_labels = not any(is_amount(cell) for [cell] in select_columns(run[:1]))
        is_beside_data = any(map(is_amount, first_row[: run[0]])) or row_range[0] > previous_row_range[1]
        return has_labels or (is_beside_data and not any(map(is_amount, first_row[run[0] : run[-1] + 1])))

    table_columns = runs[0]
    for previous_run, run in pairwise(runs):
        if starts_table(run, previous_run):
            yield select_columns(table_columns)
            table_columns = []
        table_columns = table_columns + run
    yield select_columns(table_columns)


def _detect_header(rows: Sequence[Row]) -> Table:
    """Treats the sparse rows above the header as the caption."""
    rows = [row for row in rows if any(row)]
    margin = min(next(index for index, cell in enumerate(row) if cell) for row in rows)
    rows = [row[margin:] for row in rows]
    cell_counts = [sum(map(bool, row)) for row in rows[:_SAMPLE_ROW_COUNT]]
    max_cell_count = max(cell_counts)
    # The corner cell of a header may be empty.
    start = next(index for index, count in enumerate(cell_counts) if count + (not rows[index][0]) > max_cell_count / 2)
    header = rows[start]
    body = rows[start + 1 :]
    for index in (start - 1, start):
        if 0 <= index < len(rows) - 2 and (grouped_header := _merge_grouped_header(*rows[index : index + 3])):
            start = index
            header = grouped_header
            body = rows[index + 2 :]
            break
    else:
        if _is_data_row(header, body[0] if body else []):
            start = next(index for index, count in enumerate(cell_counts) if count > 1)
            header, body = [], rows[start:]
    return Table(header, body, " · ".join(dict.fromkeys(cell for row in rows[:start] for cell in row if cell)))


def _is_data_row(row: Row, next_row: Row) -> bool:
    """Returns True for a numbered item or a label with one amount, if `next_row` has amounts in the same columns."""
    amount_indexes = [index for index, cell in enumerate(row) if is_amount(cell)]
    filled_count = sum(map(bool, row))
    return (
        filled_count > 1
        and (0 in amount_indexes or (filled_count == 2 and bool(row[0] and amount_indexes)))
        and any(map(is_amount, next_row[amount_indexes[0] : amount_indexes[0] + 1]))
    )


def _merge_grouped_header(groups: Row, names: Row, first_data_row: Row) -> Row | None:
    """Returns the header if `groups` span several columns each, and `names` label columns of numbers."""
    columns = list(zip_longest(groups, names, first_data_row, fillvalue=""))
    spanned_cells = [
        (name, value) for (previous, _, _), (group, name, value) in pairwise(columns) if group in ("", previous)
    ]
    has_numbers = any(_NUMBER.fullmatch(value) for name, value in spanned_cells if name)
    has_wide_group = any(
        previous and group in ("", previous) for (previous, _, _), (group, _, _) in pairwise(columns[1:])
    )
    has_wide_group &= sum(map(bool, groups)) > 1
    if not has_wide_group or not has_numbers or any(is_amount(name) for name, _ in spanned_cells):
        return None
    filled_groups: list[str] = []
    for group, _, _ in columns:
        # The first column holds row labels, so its heading is not a group.
        filled_groups.append(group or "".join(filled_groups[-1:] if len(filled_groups) > 1 else []))
    return merge_header_rows([filled_groups, names])
