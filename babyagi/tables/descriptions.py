"""Text renderings of tables and query results for a model, each within a token limit."""

import re
from collections.abc import Mapping, Sequence

from babyagi.tables.schema import ColumnSchema, QueryResult, TableSchema, quote_identifier
from babyagi.text import count_tokens, format_count, truncate_to_chars

_MAX_SAMPLE_CELL_CHARS = 40
_MAX_TITLE_CHARS = 200


def format_table_name(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) else quote_identifier(name)


def describe_tables(tables: Mapping[str, tuple[str, TableSchema]], max_tokens: int) -> str:
    """Describe `tables`, which maps each table name to a file name and a schema.

    If the text exceeds `max_tokens`, it omits sample rows first, then columns, and then whole tables.
    """
    for sample_row_count, max_column_count in ((3, None), (1, None), (0, None), (0, 40), (0, 12)):
        blocks = [
            _describe_table(name, file_name, table, sample_row_count, max_column_count)
            for name, (file_name, table) in tables.items()
        ]
        if count_tokens("\n".join(blocks)) <= max_tokens:
            return "\n".join(blocks)
    blocks = _take_lines(blocks, max_tokens // 2)
    names = _take_lines(list(map(format_table_name, tables))[len(blocks) :], max_tokens // 2 - 20)
    remainder = f"{len(tables) - len(blocks):,} more tables (DESCRIBE shows their columns): {', '.join(names)}"
    return "\n".join([*blocks, remainder])


def _describe_table(
    name: str, file_name: str, table: TableSchema, sample_row_count: int, max_column_count: int | None
) -> str:
    columns = list(map(_describe_column, table.columns[:max_column_count]))
    if len(columns) < len(table.columns):
        columns.append(f"and {len(table.columns) - len(columns):,} more, which DESCRIBE shows")
    title = f", {table.title[:_MAX_TITLE_CHARS]}" if table.title else ""
    row_count = format_count(table.row_count, "row")
    lines = [f"Table {format_table_name(name)} ({file_name}{title}; {row_count}): {', '.join(columns)}"]
    lines += [" | ".join(map(_truncate_cell, row)) for row in table.sample_rows[:sample_row_count]]
    return "\n".join([*lines, *(f"Note: {note}" for note in table.notes)])


def _describe_column(column: ColumnSchema) -> str:
    unit = f" in {column.unit}" if column.unit else ""
    null_count = f" ({column.null_count:,} NULL)" if column.null_count else ""
    return f"{format_table_name(column.name)} {column.sql_type}{unit}{null_count}"


def _truncate_cell(text: str) -> str:
    return truncate_to_chars(text, _MAX_SAMPLE_CELL_CHARS)


def render_result(result: QueryResult, max_tokens: int) -> str:
    """Return the header and the whole rows that fit, and say so if there are more."""
    header, *rows = (" | ".join(cell.replace("|", "¦") for cell in row) for row in [result.column_names, *result.rows])
    lines = _take_lines(rows, max_tokens - count_tokens(header) - 40) or rows[:1]
    if result.is_truncated or len(lines) < len(rows):
        lines.append(f"(Only the first {len(lines):,} rows are shown. Aggregate, filter or use OFFSET.)")
    return "\n".join([header, *(lines or ["(no rows)"])])


def _take_lines(lines: Sequence[str], max_tokens: int) -> list[str]:
    for index, line in enumerate(lines):
        max_tokens -= count_tokens(line) + 1
        if max_tokens < 0:
            return list(lines[:index])
    return list(lines)
