"""Loading of a data file into typed DuckDB tables, or into rows of text."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from babyagi.tables.engine import connect_database, format_value, summarize_error
from babyagi.tables.formats import MISSING_MARKERS, TEXT_FORMAT, VALUE, ColumnFormat, classify_value, infer_format
from babyagi.tables.layout import Layout, Row
from babyagi.tables.schema import (
    DELIMITED_SUFFIXES,
    PARQUET_SUFFIXES,
    ColumnSchema,
    TableError,
    TableSchema,
    build_parquet_sql,
    make_unique_name,
    quote_identifier,
    quote_literal,
)
from babyagi.tables.staging import StagedTable, stage_file, stage_regular_csv
from babyagi.tables.totals import find_total_rows

SAMPLE_ROW_COUNT = 3
_LOAD_MEMORY_LIMIT = "1GB"
_PARQUET_OPTIONS = "FORMAT parquet, COMPRESSION uncompressed, WRITE_BLOOM_FILTER false"
_MAX_INFERENCE_ROUNDS = 4
_MAX_REJECTED_VALUE_COUNT = 1000
_MAX_NOTE_COUNT = 12
# The fraction of a typed column's values that may be words, or other text with digits, such as codes.
_MAX_WORD_FRACTION = 0.5
_MAX_MALFORMED_FRACTION = 0.02
_MISSING_SQL = f"lower({VALUE}) IN ({', '.join(map(quote_literal, MISSING_MARKERS))})"


@dataclass(frozen=True)
class TextTable:
    """A table as the file spells it. Each row has one cell per name in `header`, and "" for an empty cell."""

    header: list[str]
    rows: list[Row]
    header_row_number: int = 0  # 0 if the names come from JSON keys or Parquet, or are generated.
    title: str = ""
    notes: tuple[str, ...] = ()
    header_cells: tuple[str, ...] = ()  # As spelled in the header row, where a name may be empty or repeated.


@dataclass
class _Column:
    index: int
    name: str
    format: ColumnFormat
    sample_values: set[str]
    has_rejected_values: bool = False

    def bind_sql(self, template: str) -> str:
        return template.replace(VALUE, f"c{self.index}")

    def build_value_sql(self, is_strict: bool = False) -> str:
        """Return the typed value. An invalid value is NULL, or an error if `is_strict`, which reads untrimmed cells."""
        if self.format.validation_sql == "true":
            return self.bind_sql(f"nullif(trim({VALUE}), '')" if is_strict else VALUE)
        fallback_sql = f"WHEN {VALUE} NOTNULL AND NOT {_MISSING_SQL} THEN error('rejected')" if is_strict else ""
        return self.bind_sql(
            f"CASE WHEN {self.format.validation_sql} THEN {self.format.conversion_sql} {fallback_sql} END"
        )


def load_file(path: Path, output_directory: Path, suffix: str | None = None) -> list[TableSchema]:
    """Load every table in `path` into a Parquet file of its own.

    Args:
        path: A CSV, TSV, Excel, OpenDocument, JSON or Parquet file.
        output_directory: The directory to create for those files.
        suffix: Selects the format, if the suffix of `path` does not.

    Returns:
        The tables in file order. A table's total rows follow it as a table of their own.

    Raises:
        TableError: The file is unreadable or malformed. The message is the reason alone.
    """
    suffix = (suffix or path.suffix).lower()
    with _open_staging_database() as (connection, temporary_directory):
        output_directory.mkdir()
        writer = _TableWriter(connection, output_directory)
        if suffix in PARQUET_SUFFIXES:
            return [writer.create_table(build_parquet_sql(path), Layout([]), "", {})]
        if suffix in DELIMITED_SUFFIXES and (table := stage_regular_csv(path)):
            with suppress(duckdb.InvalidInputException, _IrregularFileError):
                return writer.load_table(table)
        groups = [writer.load_table(table) for table in stage_file(path, suffix, temporary_directory)]
    return _assign_name_suffixes(groups)


def read_text_table(path: Path) -> TextTable:
    """Return the largest table in `path` as text, without its title, total rows and footnotes, which `notes` lists.

    Raises:
        TableError: The file is unreadable, malformed or has no table. The message is the reason alone.
    """
    suffix = path.suffix.lower()
    with _open_staging_database() as (connection, temporary_directory):
        if suffix in PARQUET_SUFFIXES:
            relation = connection.sql(build_parquet_sql(path))
            records = relation.project("coalesce(COLUMNS(*)::VARCHAR, '')").fetchall()
            return TextTable(relation.columns, [Row(number, list(cells)) for number, cells in enumerate(records, 1)])
        tables = sorted(stage_file(path, suffix, temporary_directory), key=lambda table: -(table.row_count or 0))
        if not tables:
            raise TableError("it has no table")
        table = tables.pop(0)
        columns = _infer_columns(table)
        notes = table.layout.notes + _materialize_rows(connection, table, columns)
        cells_sql = ", ".join(f"coalesce(c{column.index}, '')" for column in columns)
        records = connection.execute(f"SELECT row_number, {cells_sql} FROM raw").fetchall()
        if other_names := [
            other.layout.title or other.sheet_name or ", ".join(other.layout.header) for other in tables
        ]:
            notes.append(f"Only the largest table was read, not: {'; '.join(other_names)}.")
    rows = [Row(int(number), cells) for number, *cells in records]
    layout = table.layout
    header_cells = tuple("".join(layout.header[index : index + 1]) for index in table.column_names)
    header = list(table.column_names.values())
    return TextTable(header, rows, layout.header_row_number, layout.title, tuple(notes), header_cells)


class _IrregularFileError(Exception):
    """A file that DuckDB parsed directly has rows that need layout detection."""


@contextmanager
def _open_staging_database() -> Iterator[tuple[DuckDBPyConnection, Path]]:
    try:
        with (
            tempfile.TemporaryDirectory(prefix="babyagi-load-") as directory,
            connect_database(_LOAD_MEMORY_LIMIT, directory) as connection,
        ):
            yield connection, Path(directory)
    except OSError as error:
        raise TableError(f"it cannot be opened ({error.strerror})") from None
    except RecursionError:
        raise TableError("it is nested too deeply") from None
    except duckdb.Error as error:
        raise TableError(summarize_error(error).partition("\n")[0]) from None


def _infer_columns(table: StagedTable) -> list[_Column]:
    columns = []
    for index, name in table.column_names.items():
        values = {row.cells[index] for row in table.sample_rows if index < len(row.cells)}
        columns.append(_Column(index, name, infer_format(name, values, table.conventions), values))
    return columns


def _materialize_rows(connection: DuckDBPyConnection, table: StagedTable, columns: list[_Column]) -> list[str]:
    """Create the tables `raw` and `totals` from `table`, refine the formats of `columns`, and return notes."""
    connection.execute(f"CREATE OR REPLACE TABLE raw AS {table.select_sql}")
    for column in columns:
        _refine_format(connection, column, table)
    number_sql = {column.index: column.build_value_sql() for column in columns if column.format.is_numeric}
    row_ids: list[int] = []
    notes: list[str] = []
    if table.may_have_totals:
        row_ids, notes = find_total_rows(connection, list(table.column_names), number_sql)
    condition_sql = f"rowid IN ({', '.join(map(str, row_ids))})" if row_ids else "false"
    connection.execute(f"CREATE OR REPLACE TABLE totals AS FROM raw WHERE {condition_sql}")
    connection.execute(f"DELETE FROM raw WHERE {condition_sql}")
    return notes


def _count_rejected_values(connection: DuckDBPyConnection, column: _Column) -> dict[str, int]:
    if column.format.validation_sql == "true":
        return {}
    sql = f"""
        SELECT {VALUE}, count(*) FROM raw
        WHERE NOT coalesce({column.format.validation_sql}, false) AND NOT {_MISSING_SQL}
        GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {_MAX_REJECTED_VALUE_COUNT}"""
    return dict(connection.execute(column.bind_sql(sql)).fetchall())


def _refine_format(connection: DuckDBPyConnection, column: _Column, table: StagedTable) -> None:
    """Add the values that the format rejects to the sample and infer again, until no new value is rejected."""
    for _ in range(_MAX_INFERENCE_ROUNDS):
        rejected_values = _count_rejected_values(connection, column).keys()
        column.has_rejected_values = bool(rejected_values)
        if rejected_values <= column.sample_values:
            return
        column.sample_values |= rejected_values
        column.format = infer_format(column.name, column.sample_values, table.conventions)


def _resolve_rejected_values(connection: DuckDBPyConnection, column: _Column) -> str:
    """Keep the format if few values are rejected, and else change it to text. Return a note, or ""."""
    counts = _count_rejected_values(connection, column) if column.has_rejected_values else {}
    column.has_rejected_values = False
    if not counts:
        return ""
    [(valid_count,)] = connection.execute(f"SELECT count({column.build_value_sql()}) FROM raw").fetchall()
    rejected_count = sum(counts.values())
    malformed_count = sum(count for value, count in counts.items() if re.match(r"(?!#DIV/0!).*\d", value))
    value_count = valid_count + rejected_count
    kind = "number" if column.format.is_numeric else column.format.sql_type.lower()
    examples = ", ".join(repr(value[:40]) for value in list(counts)[:3])
    summary = f"{rejected_count:,} of {value_count:,} values in {column.name!r} are not a {kind} ({examples})"
    if (
        len(counts) == _MAX_REJECTED_VALUE_COUNT
        or rejected_count > value_count * _MAX_WORD_FRACTION
        or malformed_count > value_count * _MAX_MALFORMED_FRACTION
    ):
        column.format = TEXT_FORMAT
        return f"{summary}, so the column is text." if rejected_count * 5 <= value_count or not malformed_count else ""
    column.has_rejected_values = True
    return f"{summary}. They are NULL there, and kept in {column.name + ' (text)'!r}."


class _TableWriter:
    """Writes typed tables as Parquet, which takes less time than writing a DuckDB database file."""

    def __init__(self, connection: DuckDBPyConnection, output_directory: Path) -> None:
        self._connection = connection
        self._output_directory = output_directory
        self._table_count = 0

    def load_table(self, table: StagedTable) -> list[TableSchema]:
        """Return the typed table, followed by the table of its total rows if it has any."""
        columns = _infer_columns(table)
        if table.untrimmed_sql:  # One pass suffices if the formats of the sample fit every row.
            with suppress(duckdb.InvalidInputException):
                return [self._convert_rows(f"({table.untrimmed_sql})", table, columns, [], is_strict=True)]
        notes = _materialize_rows(self._connection, table, columns)
        if table.untrimmed_sql and any(self._has_structural_value(column) for column in columns):
            raise _IrregularFileError
        notes += filter(None, (_resolve_rejected_values(self._connection, column) for column in columns))
        schemas = [self._convert_rows("raw", table, columns, notes)]
        if self._connection.execute("FROM totals LIMIT 1").fetchall():
            for column in columns:
                if _has_label(self._connection, column):
                    column.format = TEXT_FORMAT
            totals = self._convert_rows("totals", table, columns, [])
            schemas.append(
                replace(totals, notes=[], is_totals=True, title="The total rows that were excluded from the data")
            )
        return schemas

    def _has_structural_value(self, column: _Column) -> bool:
        """Return whether a rejected value is rare, as the cells of a second header or a total's label are."""
        return column.has_rejected_values and 1 in _count_rejected_values(self._connection, column).values()

    def _convert_rows(
        self, source_sql: str, table: StagedTable, columns: list[_Column], notes: list[str], is_strict: bool = False
    ) -> TableSchema:
        lowercase_names = {column.name.lower() for column in columns}
        expressions = {}
        notes = table.layout.notes + notes
        names_by_assumption: dict[str, list[str]] = {}
        for column in columns:
            expressions[column.name] = column.build_value_sql(is_strict)
            if column.has_rejected_values:
                expressions[make_unique_name(f"{column.name} (text)", lowercase_names)] = column.bind_sql(VALUE)
            if column.format.unit_sql:
                unit_name = make_unique_name(f"{column.name} (unit)", lowercase_names)
                expressions[unit_name] = column.bind_sql(column.format.unit_sql)
                notes.append(f"{column.name!r} mixes units, so its values cannot be added up; see {unit_name!r}.")
            if column.format.assumption:
                names_by_assumption.setdefault(column.format.assumption, []).append(repr(column.name))
        notes += [f"In {', '.join(names)}, {assumption}." for assumption, names in names_by_assumption.items()]
        # The names are applied outside the expressions, where one such as "c0" cannot shadow a staged column.
        names_sql = ", ".join(map(quote_identifier, expressions))
        select_sql = f"FROM (SELECT {', '.join(expressions.values())} FROM {source_sql}) AS typed({names_sql})"
        units = {column.name: column.format.unit for column in columns}
        return self.create_table(select_sql, replace(table.layout, notes=notes), table.sheet_name, units)

    def create_table(self, select_sql: str, layout: Layout, sheet_name: str, units: dict[str, str]) -> TableSchema:
        path = self._output_directory.absolute() / f"{self._table_count}.parquet"
        self._connection.execute(f"COPY ({select_sql}) TO {quote_literal(str(path))} ({_PARQUET_OPTIONS})")
        self._table_count += 1
        relation = self._connection.sql(build_parquet_sql(path))
        [(row_count, *value_counts)] = relation.aggregate("count(*), count(COLUMNS(*))").fetchall()
        columns = [
            ColumnSchema(name, str(sql_type), units.get(name, ""), row_count - value_count)
            for name, sql_type, value_count in zip(relation.columns, relation.types, value_counts, strict=True)
        ]
        sample_rows = [list(map(format_value, row)) for row in relation.limit(SAMPLE_ROW_COUNT).fetchall()]
        notes = layout.notes[:_MAX_NOTE_COUNT]
        if layout.title_row_count > 1:
            notes.insert(0, f"The {layout.title_row_count} rows above the header were read as a title, not as data.")
        if len(layout.notes) > _MAX_NOTE_COUNT:
            notes.append(f"There are {len(layout.notes) - _MAX_NOTE_COUNT:,} more notes of these kinds.")
        return TableSchema(path, sheet_name, layout.title, columns, row_count, sample_rows, notes)


def _has_label(connection: DuckDBPyConnection, column: _Column) -> bool:
    values = connection.execute(f"SELECT DISTINCT c{column.index} FROM totals WHERE c{column.index} NOTNULL").fetchall()
    return any(classify_value(value) == "text" for (value,) in values)


def _assign_name_suffixes(groups: list[list[TableSchema]]) -> list[TableSchema]:
    """Name each table by its sheet if the file has several, and by its title unless it is its sheet's largest."""
    largest_tables: dict[str, TableSchema] = {}
    for table, *_ in sorted(groups, key=lambda group: -group[0].row_count):
        largest_tables.setdefault(table.name_suffix, table)
    schemas = []
    for table, *totals in groups:
        parts = [table.name_suffix] if len(largest_tables) > 1 else []
        if table is not largest_tables[table.name_suffix]:
            parts.append(table.title.rpartition(" · ")[2][:30] or table.columns[0].name[:30])
        suffix = "_".join(re.findall(r"[^\s!-/:-@[-`{-~]+", " ".join(parts)))
        schemas.append(replace(table, name_suffix=suffix))
        schemas += [replace(total, name_suffix=f"{suffix}_totals".lstrip("_")) for total in totals]
    return schemas
