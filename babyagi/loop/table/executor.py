"""Executes the row tasks of a table job, and projects its cost."""

from collections.abc import Sequence
from dataclasses import asdict

from langchain_core.tools import BaseTool

from babyagi import events
from babyagi.chains.execution import TaskResult
from babyagi.chains.table.cells import RowSubject
from babyagi.errors import LimitReachedError
from babyagi.loop.affordability import TaskCostEstimator
from babyagi.loop.context import LoopContext
from babyagi.loop.executor import TaskExecutor
from babyagi.loop.table.projection import CostProjector
from babyagi.loop.table.research import CellBatch, RowResearcher
from babyagi.loop.table.values import describe_cells, list_evidence
from babyagi.loop.table_state import TableState
from babyagi.memory import Memory
from babyagi.models.gateway import Gateway
from babyagi.reports import Column
from babyagi.run import Run, get_current_run
from babyagi.sources.manager import SourceManager
from babyagi.tasks import Task

SUMMARY_BUDGET_FRACTION = 0.1


class RowExecutor(TaskExecutor):
    """Executes one pass over the queued rows. `default_executor` executes any other task, such as the user's."""

    def __init__(
        self,
        context: LoopContext,
        memory: Memory,
        gateway: Gateway,
        source_manager: SourceManager,
        tools: Sequence[BaseTool],
        default_executor: TaskExecutor,
    ) -> None:
        super().__init__(context, memory)
        self._table = context.state.table
        self._gateway = gateway
        self._source_manager = source_manager
        self._tools = tools
        self._default_executor = default_executor
        # Code assembles the table, so only a summary needs a share of the budget.
        self._reserved_fraction = SUMMARY_BUDGET_FRACTION if self._table.definition.needs_summary else 0
        self._cost_estimator = TaskCostEstimator(context.run, gateway, self._reserved_fraction)
        self._projector = CostProjector(context.run, context.state, self._reserved_fraction)

    def find_exceeded_limit(self, running_job_count: int) -> LimitReachedError | None:
        return self._cost_estimator.find_exceeded_limit(running_job_count)

    async def run_task(self, task: Task) -> None:
        if task.id not in self._table.row_tasks:
            return await self._default_executor.run_task(task)
        self._projector.start_row(task)
        await super().run_task(task)
        self._projector.report_projection()

    def _create_task_run(self, task: Task) -> Run:
        return self._context.run.create_child(task.step_path, reserved_fraction=self._reserved_fraction)

    async def _compute_result(self, task: Task) -> TaskResult:
        table, assignment = self._table, self._table.row_tasks[task.id]
        row_index = assignment.rows[0]
        columns = [column for column in table.columns if column.name in assignment.columns]
        subject = _create_subject(table, row_index, task.read)
        researcher = RowResearcher(
            self._gateway, self._source_manager, self._tools, self._context.goal, subject, table.definition.queries
        )
        async for batch in researcher.research_cells(self._select_columns(task, columns)):
            for index in assignment.rows:
                self._record_cells(index, batch)
        self._cost_estimator.record_task(get_current_run())
        cells = [(column, table.get_researched_cell(row_index, column.name)) for column in columns]
        addresses = (evidence.address for _, cell in cells for evidence in list_evidence(cell) if evidence.address)
        return TaskResult(describe_cells(subject.name, cells), list(dict.fromkeys(addresses)))

    def _select_columns(self, task: Task, columns: list[Column]) -> list[Column]:
        """A first attempt replays its recorded steps at no cost. A later one is for missing cells or a changed file."""
        if task.attempt == 1 or task.read:
            return columns
        pending_names = self._table.list_pending_columns(self._table.row_tasks[task.id].rows[0])
        return [column for column in columns if column.name in pending_names] or columns

    def _record_cells(self, row_index: int, batch: CellBatch) -> None:
        if cells := {
            name: asdict(cell)
            for name, cell in batch.cells.items()
            if cell != self._table.get_researched_cell(row_index, name)
        }:
            self._context.record_event(events.CellsFilled(row_index, cells, list(map(asdict, batch.references))))


def _create_subject(table: TableState, row_index: int, document_uri: str) -> RowSubject:
    row, name_column = table.definition.rows[row_index], table.definition.name_column
    details = {name: text for name, text in row.items() if name != name_column and text.strip()}
    return RowSubject(table.get_row_name(row_index), details, document_uri)
