"""Reads the table of a table job, while it runs or afterwards."""

import datetime
from contextlib import suppress
from typing import Any

from babyagi.api.run_control import load_history
from babyagi.errors import NotFoundError
from babyagi.journal import Journal, RunRecord
from babyagi.loop.table.values import is_unsupported
from babyagi.loop.table_state import TableState
from babyagi.reports import Cell, Column, ResultTable


def load_table(journal: Journal, run: RunRecord) -> ResultTable:
    """Return the table of `run` with the cells filled so far. Blocking.

    Raises:
        NotFoundError: `run` is not a table job, or has not defined its table yet.
    """
    state = TableState(event for event in load_history(journal, run.id) if not event.scope)
    if not state.columns:
        raise NotFoundError(f"Run {run.id} has no table.")
    return state.build_table()


def convert_to_records(table: ResultTable) -> list[dict[str, Any]]:
    """Return the rows as dicts by column name. A pending, missing, conflicting or unsupported cell is None."""
    return [
        {column.name: _convert_value(cell, column) for column, cell in zip(table.columns, row, strict=True)}
        for row in table.rows
    ]


def _convert_value(cell: Cell, column: Column) -> Any:
    if is_unsupported(cell):
        return None
    if column.type == "date" and isinstance(cell.value, str):
        with suppress(ValueError):  # A year or a month alone stays a string.
            return datetime.date.fromisoformat(cell.value)
    return cell.value
