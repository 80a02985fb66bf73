"""Detection of total and subtotal rows, which would be counted twice if they stayed among the data."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from duckdb import DuckDBPyConnection

from babyagi.tables.layout import EXACT_TOTAL_LABEL, TOTAL_LABEL
from babyagi.tables.schema import quote_literal

_LABEL_COLUMN_COUNT = 3
_MAX_CANDIDATE_COUNT = 5000
_MAX_COMPARED_COLUMN_COUNT = 20
_ROUNDING_TOLERANCE = 0.011
_STATISTIC_LABEL = re.compile(
    r"(?:average|avg|mean|median|min(?:imum)?|max(?:imum)?|count|mittelwert|durchschnitt|moyenne|promedio|平均)[.:]?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _Candidate:
    """A row that has a total's label or is the last. The sums and count cover the non-candidate rows above it."""

    row_id: int
    row_number: str
    label: str
    label_index: int
    values: list[float | None]
    running_sums: list[float]
    preceding_count: int
    is_last: bool


def find_total_rows(
    connection: DuckDBPyConnection, column_indexes: Sequence[int], number_sql: Mapping[int, str]
) -> tuple[list[int], list[str]]:
    """Return the row ids of the totals in the table `raw`, and notes on them and on doubtful rows.

    Args:
        connection: Has the staged table `raw`.
        column_indexes: The indexes of its columns.
        number_sql: The expression for the value of each numeric column, by index.
    """
    number_sql = dict(list(number_sql.items())[-_MAX_COMPARED_COLUMN_COUNT:])
    if not number_sql:
        return [], []
    candidates = _select_candidates(connection, column_indexes, number_sql)
    totals: list[_Candidate] = []
    doubtful_rows: list[_Candidate] = []
    notes = []
    for index, candidate in enumerate(candidates):
        # A total sums from the start, or from one of the nearest earlier totals.
        starts = [None, *candidates[max(index - 50, 0) : index]]
        is_exact_label = re.fullmatch(EXACT_TOTAL_LABEL, candidate.label.lower())
        if any(_is_sum(candidate, start, list(number_sql)) for start in starts):
            totals.append(candidate)
        elif is_exact_label and candidate.is_last and not doubtful_rows and candidate.label_index <= min(number_sql):
            totals.append(candidate)
            notes.append(f"The total in row {candidate.row_number} is not the sum of the rows above it.")
        elif is_exact_label or (candidate.label and candidate.is_last):
            doubtful_rows.append(candidate)
    if totals:
        totals += _select_statistic_rows(connection, column_indexes, totals[-1])
        notes.insert(0, f"Totals are not among the data rows: {_list_rows(totals)}.")
    if doubtful_rows:
        notes.append(f"Kept as data, but may be totals that a sum should exclude: {_list_rows(doubtful_rows)}.")
    return [total.row_id for total in totals], notes


def _select_candidates(
    connection: DuckDBPyConnection, column_indexes: Sequence[int], number_sql: Mapping[int, str]
) -> list[_Candidate]:
    label_sql = " ".join(
        f"WHEN regexp_full_match(lower(c{index}), {quote_literal(TOTAL_LABEL)}) THEN (c{index}, {index})"
        for index in column_indexes[:_LABEL_COLUMN_COUNT]
    )
    last_sql = "rowid = (SELECT max(rowid) FROM raw)"
    first_column = f"c{column_indexes[0]}"
    candidates_sql = f"""
        SELECT rowid, row_number, CASE {label_sql} ELSE ('', -1) END AS label, [{", ".join(number_sql.values())}],
            {last_sql}
        FROM raw WHERE label[1] != '' OR ({last_sql} AND {first_column} IS NULL)
        ORDER BY rowid LIMIT {_MAX_CANDIDATE_COUNT}"""
    rows = connection.execute(candidates_sql).fetchall()
    if not rows:
        return []
    sums_sql = ", ".join(f"coalesce(fsum({sql}), 0)" for sql in number_sql.values())
    segments_sql = f"""
        SELECT marker.id, count(*), [{sums_sql}]
        FROM raw ASOF JOIN (SELECT unnest($ids) AS id) AS marker ON raw.rowid <= marker.id
        WHERE raw.rowid != marker.id GROUP BY marker.id"""
    segment_rows = connection.execute(segments_sql, {"ids": [row[0] for row in rows]}).fetchall()
    segments = {row_id: (count, sums) for row_id, count, sums in segment_rows}
    candidates = []
    running_sums = [0.0] * len(number_sql)
    preceding_count = 0
    for row_id, row_number, (label, label_index), values, is_last in rows:
        if row_id in segments:
            preceding_count += segments[row_id][0]
            running_sums = [left + right for left, right in zip(running_sums, segments[row_id][1], strict=True)]
        candidates.append(
            _Candidate(row_id, row_number, label, label_index, values, running_sums, preceding_count, is_last)
        )
    return candidates


def _select_statistic_rows(
    connection: DuckDBPyConnection, column_indexes: Sequence[int], last_total: _Candidate
) -> list[_Candidate]:
    """Return the rows such as "Average" that directly follow `last_total`."""
    label_sql = f"coalesce({', '.join(f'c{index}' for index in column_indexes[:_LABEL_COLUMN_COUNT])}, '')"
    sql = f"SELECT rowid, row_number, {label_sql} FROM raw WHERE rowid > {last_total.row_id} ORDER BY rowid LIMIT 10"
    rows = takewhile(lambda row: _STATISTIC_LABEL.fullmatch(row[2]), connection.execute(sql).fetchall())
    return [replace(last_total, row_id=row_id, row_number=number, label=label) for row_id, number, label in rows]


def _is_sum(candidate: _Candidate, start: _Candidate | None, number_indexes: list[int]) -> bool:
    """Return whether the numbers after the label of `candidate` are the sums of the rows since `start`."""
    row_count = candidate.preceding_count - (start.preceding_count if start else 0)
    start_sums = start.running_sums if start else [0.0] * len(number_indexes)
    matches = [
        math.isclose(value, end_sum - start_sum, rel_tol=1e-9, abs_tol=_ROUNDING_TOLERANCE * (abs(value) > 10))
        for index, value, start_sum, end_sum in zip(
            number_indexes, candidate.values, start_sums, candidate.running_sums, strict=True
        )
        if value and index > candidate.label_index
    ]
    if not candidate.label:
        return row_count > 2 and bool(matches) and all(matches)
    return any(matches) and (row_count > 1 or (row_count == 1 and all(matches)))


def _list_rows(candidates: list[_Candidate]) -> str:
    listed = ", ".join(f"row {row.row_number} ({row.label[:40] or 'no label'})" for row in candidates[:5])
    return listed + (f" and {len(candidates) - 5:,} more" if len(candidates) > 5 else "")
