"""Defines a table from the settings and the table planner's reply, and changes it as the user asks."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from time import time

from babyagi import events
from babyagi.chains.plan_schema import TaskProposal
from babyagi.chains.table import planning
from babyagi.chains.table.planning import ColumnProposal, TablePlan
from babyagi.concurrency import run_in_thread
from babyagi.errors import LimitReachedError, ModelError, SettingsError
from babyagi.loop.context import LoopContext
from babyagi.loop.table.columns import ColumnSpec, find_proposal, get_column_key, merge_columns, parse_columns
from babyagi.loop.table.rows import InputRows, create_document_rows, get_document_name, load_rows
from babyagi.loop.table_state import match_rows
from babyagi.loop.task_loop import TaskLoop
from babyagi.models.gateway import Gateway
from babyagi.reports import Column
from babyagi.sources.manager import SourceManager
from babyagi.sources.privacy import record_text
from babyagi.table_spec import DEFAULT_NAME_COLUMN, MAX_COLUMN_COUNT
from babyagi.text import compute_digest, truncate_to_tokens

MAX_FILE_LIST_TOKENS = 1000
SAMPLE_NAME_COUNT = 5
MAX_SAMPLE_TOKENS = 200


class TableDesigner:
    """Records TableDefined events. `task_loop` runs a task that discovers the rows."""

    def __init__(
        self, context: LoopContext, gateway: Gateway, source_manager: SourceManager, task_loop: TaskLoop
    ) -> None:
        self._context = context
        self._table = context.state.table
        self._gateway = gateway
        self._source_manager = source_manager
        self._task_loop = task_loop
        self._has_loaded_rows = False

    @property
    def has_unread_instructions(self) -> bool:
        """Whether this cycle may be a table job, and the table planner has not seen its request or guidance."""
        state = self._context.state
        is_candidate = self._table.columns or state.is_table_requested or self._is_explicit
        return bool(is_candidate) and self._table.read_guidance_count != len(state.guidance)

    @property
    def _is_explicit(self) -> bool:
        settings = self._context.settings
        return bool(settings.rows or settings.columns) and not self._context.state.cycle.question

    async def read_instructions(self) -> None:
        """Define or change the table, if the user's words call for it.

        Raises:
            SettingsError: The `rows` or `columns` setting is invalid, or nothing supplies the one that is missing.
            LimitReachedError: A limit stopped the table planner or the discovery of the rows.
        """
        state = self._context.state
        while self.has_unread_instructions:
            guidance_count = len(state.guidance)
            if self._table.read_guidance_count is None and not (state.cycle.question and self._table.columns):
                await self._define_table()
                guidance_count = 0 if self._context.settings.columns else guidance_count  # It may add other columns.
            elif self._table.columns:
                try:
                    await self._update_table(guidance_count)
                except ModelError as error:
                    self._context.run.notify_once(f"The table's columns and rows were not changed. {error}")
            self._context.record_event(events.TableInstructionsRead(guidance_count))

    async def reload_rows(self) -> None:
        """Apply the changes that were made to the `rows` file or directory while the run was stopped."""
        path, definition = self._context.settings.rows, self._table.definition
        if self._has_loaded_rows or not isinstance(path, Path):
            return
        self._has_loaded_rows = True
        try:
            rows = await run_in_thread(load_rows, self._context.settings)
        except SettingsError as error:
            self._record_change(definition, f"The stored rows were kept, and may be out of date. {error}")
            return
        if rows.records == definition.rows[: len(definition.rows) - len(definition.added_names)]:
            return
        if definition.name_column in rows.header:
            rows = replace(rows, name_column=definition.name_column)
        self._register_user_rows(rows)
        existing_names = [record.get(rows.name_column, "").strip() for record in rows.records]
        added_names = _select_new_names(definition.added_names, existing_names)
        records = [*rows.records, *({rows.name_column: name} for name in added_names)]
        new_definition = replace(
            definition,
            columns=list(map(asdict, self._merge_header(rows.header))),
            rows=records,
            name_column=rows.name_column,
            document_uris=self._find_document_uris(records, rows.name_column),
            notes=list(rows.notes),
            added_names=added_names,
        )
        unchanged_count = len(match_rows(definition.rows, records))
        self._record_change(
            new_definition,
            f"{path.name} changed while the run was stopped, and was read again. "
            f"Rows unchanged: {unchanged_count:,} of {len(definition.rows):,}; "
            f"new or edited: {len(records) - unchanged_count:,}.",
        )

    def _merge_header(self, header: Sequence[str]) -> list[Column]:
        """Return the columns of `header`, except those that a message removed, merged with the researched ones."""
        columns = self._table.columns
        previous_names = {name for row in self._table.definition.rows for name in row}
        removed_names = previous_names - {column.name for column in columns}
        input_columns = [Column(name, is_input=True) for name in header if name not in removed_names]
        return merge_columns(input_columns, [column for column in columns if not column.is_input])

    def _record_change(self, definition: events.TableDefined, note: str) -> None:
        self._context.run.notify_once(note)
        self._context.record_event(
            replace(definition, notes=list(dict.fromkeys([*definition.notes, note])), time=time())
        )

    async def _define_table(self) -> None:
        settings = self._context.settings
        specs = parse_columns(settings.columns)
        rows = await run_in_thread(load_rows, settings) if settings.rows else None
        self._has_loaded_rows = True
        self._source_manager.add_user_text("\n".join(f"{spec.name} {spec.description}" for spec in specs))
        if rows:
            self._register_user_rows(rows)
        if rows and specs and not self._table.columns:  # The table exists even if a limit stops the planner.
            self._record_definition(rows, specs, TablePlan(columns=[]))
        try:
            plan = await self._request_plan(specs, rows)
        except ModelError:
            if not (rows and specs):
                raise
            return  # The plan would only have added types, units and queries.
        specs = specs or _create_specs(plan.columns)
        rows = rows or (await self._find_rows(plan) if specs else None)
        if rows and any(get_column_key(spec.name) != get_column_key(rows.name_column) for spec in specs):
            self._record_definition(rows, specs, plan)
        elif self._is_explicit and not rows and specs:
            raise SettingsError("No rows were found for the table: pass --rows, or name them in the objective.")
        elif self._is_explicit:
            raise SettingsError("The table has no column to research: pass --columns, or name them in the objective.")

    async def _request_plan(self, specs: Sequence[ColumnSpec], rows: InputRows | None) -> TablePlan:
        given_columns = [
            " | ".join(filter(None, [spec.name, spec.type, spec.unit, spec.description])) for spec in specs
        ]
        row_description = file_listing = ""
        if rows:
            names = "; ".join(record.get(rows.name_column, "") for record in rows.records[:SAMPLE_NAME_COUNT])
            row_description = f"{rows.name_column}, such as: {truncate_to_tokens(names, MAX_SAMPLE_TOKENS)}"
        else:
            file_listing = self._source_manager.describe_files(MAX_FILE_LIST_TOKENS)
        with self._context.create_child_run(f"table-{self._context.state.cycle.cycle}").activate_scope():
            goal = self._context.goal
            return await planning.plan_table(self._gateway, goal, given_columns, row_description, file_listing)

    async def _find_rows(self, plan: TablePlan) -> InputRows | None:
        if plan.has_file_rows and (uris := self._list_file_uris()):
            return create_document_rows(uris)
        names = _select_new_names(plan.rows or await self._discover_names(plan.discovery_task))
        header = plan.row_header or DEFAULT_NAME_COLUMN
        return InputRows([header], [{header: name} for name in names], header) if names else None

    async def _discover_names(self, task_name: str) -> list[str]:
        context = self._context
        context.add_task(TaskProposal(task_name, search_query=task_name))
        stop = await self._task_loop.run_queued_tasks(self._task_loop.executor)
        if context.state.get_ready_tasks():
            raise LimitReachedError(stop.code, stop.message)
        if failed_tasks := context.state.get_tasks_in_state("failed"):
            raise ModelError(f"The table's rows could not be found. {failed_tasks[0].error}")
        if not (result := "\n".join(task.result for task in context.state.get_tasks_in_state("done"))):
            return []
        with context.create_child_run(f"table-rows-{compute_digest(result)}").activate_scope():
            return await planning.list_rows(self._gateway, context.goal, result)

    def _register_user_rows(self, rows: InputRows) -> None:
        """Let the row names be searched for, and make the other columns private."""
        run, name_column = self._context.run, rows.name_column
        for note in rows.notes:
            run.notify_once(note)
        document_uris = self._find_document_uris(rows.records, name_column)
        names = [record.get(name_column, "") for record in rows.records]
        self._source_manager.add_user_text("\n".join(name for name in names if name not in document_uris))
        if texts := [text for record in rows.records for name, text in record.items() if name != name_column and text]:
            record_text(run, "private", "\n".join(texts))
            run.mark_private()
            run.notify_once(f"Rows are looked up by the column {name_column}. The other columns stay out of searches.")

    def _record_definition(self, rows: InputRows, specs: Sequence[ColumnSpec], plan: TablePlan) -> None:
        name_column = rows.name_column
        definition = events.TableDefined(
            [asdict(Column(name, is_input=True)) for name in rows.header],
            rows.records,
            name_column,
            needs_summary=plan.needs_summary or self._context.state.brief.recommends,
            document_uris=self._find_document_uris(rows.records, name_column),
            notes=list(rows.notes),
        )
        self._context.record_event(_add_columns(definition, specs, plan.columns))

    async def _update_table(self, guidance_count: int) -> None:
        context, definition = self._context, self._table.definition
        with context.create_child_run(f"table-{context.state.cycle.cycle}.{guidance_count}").activate_scope():
            update = await planning.plan_update(
                self._gateway, context.goal, [each.name for each in self._table.columns]
            )
        removed_keys = set(map(get_column_key, update.removed_columns)) - {get_column_key(definition.name_column)}
        names = _select_new_names(update.rows, list(map(self._table.get_row_name, range(self._table.row_count))))
        records = [*definition.rows, *({definition.name_column: name} for name in names)]
        new_definition = replace(
            definition,
            columns=[fields for fields in definition.columns if get_column_key(fields["name"]) not in removed_keys],
            rows=records,
            added_names=[*definition.added_names, *names],
            document_uris=definition.document_uris | self._find_document_uris(records, definition.name_column),
            time=time(),
        )
        new_definition = _add_columns(new_definition, _create_specs(update.columns), update.columns)
        if (new_definition.columns, new_definition.rows) != (definition.columns, definition.rows):
            context.record_event(new_definition)

    def _list_file_uris(self) -> list[str]:
        unreadable_uris = (uri for uri in self._source_manager.failures if "://" not in uri)
        return sorted({*self._source_manager.file_uris, *unreadable_uris})

    def _find_document_uris(self, records: Sequence[dict[str, str]], name_column: str) -> dict[str, str]:
        uris_by_name = {get_document_name(uri).strip(): uri for uri in self._list_file_uris()}
        names = (record.get(name_column, "").strip() for record in records)
        return {name: uris_by_name[name] for name in names if name in uris_by_name}


def _create_specs(proposals: Sequence[ColumnProposal]) -> list[ColumnSpec]:
    return parse_columns([proposal.name for proposal in proposals[:MAX_COLUMN_COUNT] if proposal.name])


def _select_new_names(names: Sequence[str], existing_names: Sequence[str] = ()) -> list[str]:
    names_by_key = dict.fromkeys(map(str.casefold, existing_names), "")
    for name in names:
        names_by_key.setdefault(name.casefold(), name)
    return list(filter(None, names_by_key.values()))


def _add_columns(
    definition: events.TableDefined, specs: Sequence[ColumnSpec], proposals: Sequence[ColumnProposal]
) -> events.TableDefined:
    name_key = get_column_key(definition.name_column)
    new_columns = [
        spec.create_column(find_proposal(spec.name, proposals))
        for spec in specs
        if get_column_key(spec.name) != name_key
    ]
    columns = merge_columns([Column(**fields) for fields in definition.columns], new_columns)
    queries = {
        column.name: list(filter(None, proposal.queries))
        for column in columns
        if (proposal := find_proposal(column.name, proposals))
    }
    return replace(definition, columns=list(map(asdict, columns)), queries=queries | definition.queries)
