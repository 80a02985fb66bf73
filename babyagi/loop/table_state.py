"""The state of a table job. Only events change it, so replaying a run's events restores it."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from pydantic import TypeAdapter

from babyagi import events
from babyagi.reports import Cell, Column, ResultTable

# A number that converts back to the same text, so that typing it loses nothing.
_CANONICAL_NUMBER_PATTERN = re.compile(r"0|-?[1-9][0-9]{0,13}|-?(?:0|[1-9][0-9]{0,7})\.[0-9]{0,3}[1-9]")


class TableState:
    """The table's definition and filled cells. A follow-up keeps them, and a new cycle of the objective does not."""

    def __init__(self, history: Iterable[events.Event] = ()) -> None:
        self.row_task_count = self.search_allowance = 0  # Of all cycles: they raise the default limits.
        self._reset_table()
        for event in history:
            self.apply_event(event)

    def _reset_table(self) -> None:
        self.definition = events.TableDefined([], [])
        self.columns: list[Column] = []
        self._cell_events: dict[tuple[int, str], events.CellsFilled] = {}  # By row index and column name.
        self.row_tasks: dict[int, events.TaskAdded] = {}  # Of this cycle, by task id.
        self.earlier_row_tasks: dict[int, events.TaskAdded] = {}
        self._start_cycle()

    def _start_cycle(self) -> None:
        self.is_current = False  # Whether this cycle defined or changed the table.
        self.read_guidance_count: int | None = None  # None until the table planner has seen this cycle's request.
        self.earlier_row_tasks |= self.row_tasks
        self.row_tasks = {}
        self.user_task_ids: list[int] = []

    def apply_event(self, event: events.Event) -> None:
        match event:
            case events.CycleStarted() if event.question:
                self._start_cycle()
            case events.CycleStarted():
                self._reset_table()
            case events.TableDefined():
                self._reindex_rows(match_rows(self.definition.rows, event.rows))
                self.definition = event
                self.columns = [Column(**fields) for fields in event.columns]
                self.is_current = True
            case events.TableInstructionsRead():
                self.read_guidance_count = event.guidance_count
            case events.TaskAdded() if event.rows:
                self.row_tasks[event.task] = event
                self.row_task_count += 1
                self.search_allowance += 0 if event.read else 1 + len(event.columns)
            case events.TaskAdded() if event.by_user:
                self.user_task_ids.append(event.task)
            case events.CellsFilled():
                for name, cell in event.cells.items():
                    if cell["status"] == "pending":
                        self._cell_events.pop((event.row, name), None)
                    else:
                        self._cell_events[event.row, name] = event

    def _reindex_rows(self, new_indexes: dict[int, int]) -> None:
        """Move cells and tasks to their rows' new indexes. A task whose rows were all removed is left with none."""
        self._cell_events = {
            (new_indexes[index], name): event
            for (index, name), event in self._cell_events.items()
            if index in new_indexes
        }
        for tasks in (self.row_tasks, self.earlier_row_tasks):
            for task_id, task in tasks.items():
                tasks[task_id] = replace(task, rows=[new_indexes[index] for index in task.rows if index in new_indexes])

    @property
    def row_count(self) -> int:
        return len(self.definition.rows)

    def get_row_name(self, row_index: int) -> str:
        return self.definition.rows[row_index].get(self.definition.name_column, "").strip()

    def get_cell_event(self, row_index: int, column_name: str) -> events.CellsFilled | None:
        return self._cell_events.get((row_index, column_name))

    def get_researched_cell(self, row_index: int, column_name: str) -> Cell:
        event = self.get_cell_event(row_index, column_name)
        return _get_cell_adapter().validate_python(event.cells[column_name]) if event else Cell("pending")

    def list_pending_columns(self, row_index: int) -> list[str]:
        """Return the names of the columns whose cell neither the user nor research has filled."""
        row = self.definition.rows[row_index]
        return [
            column.name
            for column in self.columns
            if not (column.is_input or row.get(column.name, "").strip() or self.get_cell_event(row_index, column.name))
        ]

    def build_table(self) -> ResultTable:
        """Return the table so far. A reference number in a cell indexes the references of that cell's event."""
        columns = [self._type_input_column(column) if column.is_input else column for column in self.columns]
        rows = [[self._build_cell(row_index, column) for column in columns] for row_index in range(self.row_count)]
        return ResultTable(columns, rows)

    def _type_input_column(self, column: Column) -> Column:
        texts = [text for row in self.definition.rows if (text := row.get(column.name))]
        is_numeric = texts and all(map(_CANONICAL_NUMBER_PATTERN.fullmatch, texts))
        return Column(column.name, "number" if is_numeric else "text", is_input=True)

    def _build_cell(self, row_index: int, column: Column) -> Cell:
        text = self.definition.rows[row_index].get(column.name, "")
        if column.type == "number" and _CANONICAL_NUMBER_PATTERN.fullmatch(text):
            return Cell("input", float(text) if "." in text else int(text))
        if column.is_input or text.strip():
            return Cell("input", text or None)
        return self.get_researched_cell(row_index, column.name)


def match_rows(old_rows: Sequence[dict[str, str]], new_rows: Sequence[dict[str, str]]) -> dict[int, int]:
    """Return the new index by old index of each row that is unchanged in the columns that both lists have."""
    names = sorted({name for row in old_rows for name in row} & {name for row in new_rows for name in row})

    def get_row_key(row: dict[str, str]) -> tuple[str, ...]:
        return tuple(row.get(name, "").strip() for name in names)

    indexes_by_key: dict[tuple[str, ...], deque[int]] = defaultdict(deque)
    for index, row in enumerate(new_rows if names else ()):
        indexes_by_key[get_row_key(row)].append(index)
    return {
        index: indexes.popleft() for index, row in enumerate(old_rows) if (indexes := indexes_by_key[get_row_key(row)])
    }


@cache
def _get_cell_adapter() -> TypeAdapter[Cell]:
    return TypeAdapter(Cell)
