"""Generator functions for a worker process. Each yields one item, its result or a TableError, and imports lazily."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from babyagi.tables.schema import ChartSpec, QueryLimits, QueryResult, TableError, TableSchema


def run_load_job(path: Path, output_directory: Path, suffix: str) -> Iterator[list[TableSchema] | TableError]:
    from babyagi.tables.loader import load_file

    try:
        yield load_file(path, output_directory, suffix)
    except TableError as error:
        yield error


def run_query_job(
    sql: str, tables: Mapping[str, TableSchema], limits: QueryLimits
) -> Iterator[QueryResult | TableError]:
    from babyagi.tables.engine import run_query

    try:
        yield run_query(sql, tables, limits)
    except TableError as error:
        yield error


def run_chart_job(
    sql: str, tables: Mapping[str, TableSchema], limits: QueryLimits, spec: ChartSpec
) -> Iterator[tuple[QueryResult, bytes] | TableError]:
    """The result is the query's first rows and the PNG."""
    from babyagi.tables.charts import MAX_POINT_COUNT, draw_chart
    from babyagi.tables.engine import execute_query, format_result

    try:
        column_names, rows = execute_query(sql, tables, replace(limits, max_row_count=MAX_POINT_COUNT))
        yield format_result(column_names, rows, limits.max_row_count), draw_chart(spec, column_names, rows)
    except TableError as error:
        yield error
