"""Execution of untrusted SQL against loaded tables: read-only, with no file or network access, and within limits."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection, StatementType

from babyagi.tables.schema import (
    QueryLimits,
    QueryResult,
    TableError,
    TableSchema,
    build_parquet_sql,
    quote_identifier,
    quote_literal,
)
from babyagi.tables.statistics import register_functions

MAX_SQL_CHARS = 20_000
_MAX_CELL_CHARS = 2000
_MAX_ERROR_CHARS = 800
_SIGNIFICANT_DIGITS = 12
_THREAD_COUNT = 2
_TOKEN_START_PATTERN = re.compile(rb'"?(\w+|.)')
# DuckDB may write to the files that it may read. A SELECT can hold a COPY in a WITH clause, or run SQL from a string.
_INDIRECT_WRITE_PATTERN = re.compile(r"\b(?:as|materialized)(?: \()+ copy\b|\b(?:query|json_execute_serialized_sql) \(")


def connect_database(memory_limit: str, temporary_directory: str = "") -> DuckDBPyConnection:
    """Return an in-memory database that never loads extensions. It spills only to `temporary_directory`, if set."""
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "allow_persistent_secrets": False,
            "python_enable_replacements": False,
            "memory_limit": memory_limit,
            "temp_directory": temporary_directory,
            "threads": _THREAD_COUNT,
        }
    )
    connection.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


def execute_query(
    sql: str, tables: Mapping[str, TableSchema], limits: QueryLimits
) -> tuple[list[str], list[tuple[Any, ...]]]:
    """Return the column names of `sql` and at most `limits.max_row_count + 1` rows.

    Raises:
        TableError: `sql` is not a single SELECT statement, fails, or exceeds a limit.
    """
    if len(sql) > MAX_SQL_CHARS:
        raise TableError(f"`sql` has over {MAX_SQL_CHARS:,} characters.")
    try:
        with connect_database(f"{limits.memory_megabytes}MB") as connection:
            _create_views(connection, tables)
            register_functions(connection, sql)
            connection.execute(f"SET max_execution_time = {int(limits.timeout_seconds * 1000)}")
            connection.execute("SET enable_external_access = false; SET lock_configuration = true")
            _validate_statement(connection, sql)
            connection.execute(sql)
            return [column[0] for column in connection.description], connection.fetchmany(limits.max_row_count + 1)
    except duckdb.InterruptException:
        raise TableError(f"The query exceeded the timeout of {limits.timeout_seconds:g} seconds.") from None
    except duckdb.OutOfMemoryException, MemoryError:
        raise TableError(f"The query exceeded the memory limit of {limits.memory_megabytes:,} MB.") from None
    except duckdb.PermissionException:
        raise TableError("A query cannot access files or the network. Select from the tables by name.") from None
    except (duckdb.Error, OverflowError) as error:
        raise TableError(summarize_error(error)) from None


def run_query(sql: str, tables: Mapping[str, TableSchema], limits: QueryLimits) -> QueryResult:
    """Return the formatted result of `sql`. Raises TableError as `execute_query` does."""
    return format_result(*execute_query(sql, tables, limits), limits.max_row_count)


def format_result(column_names: list[str], rows: list[tuple[Any, ...]], max_row_count: int) -> QueryResult:
    formatted_rows = [list(map(format_value, row)) for row in rows[:max_row_count]]
    return QueryResult(list(map(format_value, column_names)), formatted_rows, len(rows) > max_row_count)


def _create_views(connection: DuckDBPyConnection, tables: Mapping[str, TableSchema]) -> None:
    connection.execute(
        f"SET allowed_paths = [{', '.join(quote_literal(str(table.path)) for table in tables.values())}]"
    )
    for name, table in tables.items():
        connection.execute(f"CREATE VIEW {quote_identifier(name)} AS {build_parquet_sql(table.path)}")


def _validate_statement(connection: DuckDBPyConnection, sql: str) -> None:
    types = [statement.type for statement in connection.extract_statements(sql)]
    # DuckDB expands PIVOT into several statements.
    is_pivot = types == [StatementType.MULTI] and re.match(r"(?is)[\s(]*(?=pivot|select|with|from).*\bpivot", sql)
    if (types != [StatementType.SELECT] and not is_pivot) or _INDIRECT_WRITE_PATTERN.search(_join_tokens(sql)):
        raise TableError("`sql` must be exactly one SELECT statement. The tables are read-only; use WITH for steps.")


def _join_tokens(sql: str) -> str:
    """Return the first word or character of each token, which leaves out comments and the content of strings."""
    sql = re.sub(r"[^\S\r\n]|[\u200b-\u200f\u2060\ufeff]", " ", sql)  # The parser, unlike `tokenize`, skips these.
    data = sql.encode().lower()
    offsets = [offset for offset, kind in duckdb.tokenize(sql) if kind != duckdb.token_type.comment]  # In bytes.
    matches = (_TOKEN_START_PATTERN.match(data, offset) for offset in offsets)
    return " ".join(match[1].decode(errors="replace") for match in matches if match)


def summarize_error(error: Exception) -> str:
    return str(error).partition("\nAt:\n")[0].strip()[:_MAX_ERROR_CHARS]


def format_value(value: Any) -> str:
    """Return `value` on one line. A float is rounded to hide the error that summation accumulates."""
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).lower()
        case float() if 1e-6 <= abs(value) < 1e15:
            decimal_count = max(_SIGNIFICANT_DIGITS - 1 - Decimal(value).adjusted(), 2)
            return f"{value:.{decimal_count}f}".rstrip("0").removesuffix(".")
        case float():
            return f"{value + 0.0:.{_SIGNIFICANT_DIGITS}g}"
        case Decimal():
            return f"{value:f}"
        case dict():
            text = "{" + ", ".join(f"{key}: {format_value(item)}" for key, item in value.items()) + "}"
        case list() | tuple():
            text = "[" + ", ".join(map(format_value, value[:_MAX_CELL_CHARS])) + "]"
        case _:
            text = " ".join(str(value)[: _MAX_CELL_CHARS * 2].split())
    return text if len(text) <= _MAX_CELL_CHARS else text[:_MAX_CELL_CHARS].rpartition(" ")[0] + " … (truncated)"
