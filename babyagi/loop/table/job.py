"""Runs a table job: defines the table, queues one task per row, and executes them."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from textwrap import shorten

from babyagi import events
from babyagi.errors import LimitReachedError
from babyagi.loop.context import LoopContext
from babyagi.loop.executor import TaskExecutor
from babyagi.loop.invalidation import clear_stale_cells
from babyagi.loop.stop_reason import COMPLETION_MESSAGES, ROWS_FAILED, StopReason
from babyagi.loop.table.definition import TableDesigner
from babyagi.loop.table.reporter import TableReporter
from babyagi.loop.task_loop import TaskLoop
from babyagi.reports import Cell
from babyagi.text import collapse_whitespace

MAX_NAME_CHARS = 200
MAX_COLUMN_LIST_CHARS = 120


@dataclass(frozen=True)
class TableJob:
    context: LoopContext
    task_loop: TaskLoop
    designer: TableDesigner
    create_executor: Callable[[], TaskExecutor]
    reporter: TableReporter

    async def queue_rows(self) -> bool:
        """Queue the tasks for the cells that have none. Return False if this cycle is not a table job."""
        self._extend_search_limit()
        await self.designer.read_instructions()
        if self.context.state.table.is_current:
            await self.designer.reload_rows()
            self._drop_tasks_of_removed_rows()
            clear_stale_cells(self.context, self.task_loop.tracker)
            self._add_row_tasks()
            self._extend_search_limit()
        return self.context.state.table.is_current

    async def fill_table(self) -> StopReason | None:
        """Fill the pending cells, including those that guidance adds. Return None if this is not a table job."""
        while True:
            try:
                if not await self.queue_rows():
                    return None
            except LimitReachedError as error:
                return StopReason(error.limit, str(error))
            stop = await self.task_loop.run_queued_tasks(self.create_executor())
            if self.context.state.get_ready_tasks():
                return stop
            if not self.designer.has_unread_instructions:
                return self._get_final_stop_reason(stop)

    async def write_report(self, stop: StopReason) -> events.ReportWritten:
        return await self.reporter.write_report(stop)

    def _get_final_stop_reason(self, stop: StopReason) -> StopReason:
        if stop.code in ("no_sources", "tasks_failed"):
            return stop
        if failed_tasks := self.context.state.get_tasks_in_state("failed"):
            count_text = "1 row" if len(failed_tasks) == 1 else f"{len(failed_tasks):,} rows"
            return StopReason(ROWS_FAILED, f"{count_text} could not be researched")
        return StopReason("objective_met", COMPLETION_MESSAGES["objective_met"])

    def _extend_search_limit(self) -> None:
        """Allow one search per row and one per cell on top of the default. A nested run's limits are its root's."""
        run, settings = self.context.run, self.context.settings
        if not run.scope and "max_searches" not in settings.origins:
            search_count = settings.max_searches + self.context.state.table.search_allowance
            run.budget.limits = run.budget.limits._replace(searches=search_count)

    def _drop_tasks_of_removed_rows(self) -> None:
        state = self.context.state
        for task_id, assignment in state.table.row_tasks.items():
            if not assignment.rows and state.tasks[task_id].is_open:
                self.context.record_event(events.TaskDropped(task_id))

    def _add_row_tasks(self) -> None:
        """Rows with equal values share one task. A row without a name has nothing to search for."""
        table = self.context.state.table
        assigned_cells = {
            (row, name) for task in table.row_tasks.values() for row in task.rows for name in task.columns
        }
        row_groups: dict[tuple[tuple[str, ...], frozenset[tuple[str, str]]], list[int]] = {}
        for index, row in enumerate(table.definition.rows):
            names = tuple(name for name in table.list_pending_columns(index) if (index, name) not in assigned_cells)
            if names and table.get_row_name(index):
                values = frozenset((name, text.strip()) for name, text in row.items() if text.strip())
                row_groups.setdefault((names, values), []).append(index)
            elif names:
                self.context.record_event(events.CellsFilled(index, dict.fromkeys(names, asdict(Cell("not_found")))))
        for (names, _), row_indexes in row_groups.items():
            self._add_row_task(row_indexes, list(names))

    def _add_row_task(self, row_indexes: list[int], column_names: list[str]) -> None:
        state = self.context.state
        row_name = state.table.get_row_name(row_indexes[0])
        column_list = shorten(", ".join(column_names), MAX_COLUMN_LIST_CHARS, placeholder="…")
        name = f"{collapse_whitespace(row_name)[:MAX_NAME_CHARS]}: {column_list}"
        self.context.record_event(
            events.TaskAdded(
                len(state.tasks) + 1,
                f"{name} (row {row_indexes[0] + 1})" if state.find_task(name) else name,
                read=state.table.definition.document_uris.get(row_name, ""),
                rows=row_indexes,
                columns=column_names,
            )
        )
