"""The metadata of loaded tables and query results. Importing this module does not import DuckDB."""

import glob
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Literal

from babyagi.errors import ToolError

ChartKind = Literal["bar", "line", "scatter"]

DELIMITED_SUFFIXES = (".csv", ".tsv", ".tab")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
JSON_SUFFIXES = (".json", *JSON_LINES_SUFFIXES)
PARQUET_SUFFIXES = (".parquet",)
DATA_SUFFIXES = (*DELIMITED_SUFFIXES, *WORKBOOK_SUFFIXES, *JSON_SUFFIXES, *PARQUET_SUFFIXES)


class TableError(ToolError):
    """A data file cannot be loaded, or a query or chart is invalid."""


@dataclass(frozen=True)
class ColumnSchema:
    name: str
    sql_type: str
    unit: str = ""
    null_count: int = 0


@dataclass(frozen=True)
class TableSchema:
    """A table that was loaded from a file.

    Attributes:
        path: The Parquet file that stores the table.
        name_suffix: What distinguishes it from the file's other tables, such as a sheet name. May be empty.
        title: The text above the header.
        columns: The columns in file order.
        row_count: The number of rows.
        sample_rows: The first rows, formatted.
        notes: One sentence for each assumption, and for each row or value that was not loaded as data.
        is_totals: Whether it holds the total rows of the preceding table.
    """

    path: Path
    name_suffix: str
    title: str
    columns: list[ColumnSchema]
    row_count: int
    sample_rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    is_totals: bool = False


@dataclass(frozen=True)
class QueryResult:
    """Formatted rows. `is_truncated` means that the query has more rows than `rows`."""

    column_names: list[str]
    rows: list[list[str]]
    is_truncated: bool = False


@dataclass(frozen=True)
class QueryLimits:
    timeout_seconds: float = 30
    memory_megabytes: int = 1000
    max_row_count: int = 200


@dataclass(frozen=True)
class ChartSpec:
    """`x_label` describes the query's first column and `y_label` its values, each with the unit."""

    kind: ChartKind
    title: str
    x_label: str = ""
    y_label: str = ""


def is_data_file(name: str) -> bool:
    """Return whether the suffix of `name` is that of a supported format."""
    return PurePosixPath(name).suffix.lower() in DATA_SUFFIXES


def quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote_literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def quote_path(path: Path) -> str:
    """Return `path` as a SQL literal that DuckDB does not expand as a glob."""
    return quote_literal(glob.escape(str(path.absolute())))


def build_parquet_sql(path: Path) -> str:
    return f"FROM read_parquet({quote_path(path)}, hive_partitioning = false)"


def make_unique_name(name: str, lowercase_names: set[str]) -> str:
    """Return `name`, with a numeric suffix if it is in `lowercase_names`, and add the result to that set."""
    unique_name = name
    number = 1
    while unique_name.lower() in lowercase_names:
        number += 1
        unique_name = f"{name}_{number}"
    lowercase_names.add(unique_name.lower())
    return unique_name
