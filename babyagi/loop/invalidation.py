"""Invalidation of task results that depend on files edited before a resume."""

from dataclasses import asdict, replace

from babyagi import events
from babyagi.loop.context import LoopContext
from babyagi.memory import MemoryRecord
from babyagi.reports import Cell
from babyagi.sources.tracker import ReadTracker
from babyagi.sources.urls import normalize_uri
from babyagi.tasks import Task
from babyagi.tools.base import EFFECT_STEP


def invalidate_stale_tasks(context: LoopContext, tracker: ReadTracker, *, has_custom_executor: bool) -> None:
    """Queue a new attempt of each task that may depend on a changed file.

    A task is stale if it cites or reads such a file, has no recorded sources (it queried tables, or was interrupted)
    or depends on a stale task. One that began an effect, ran in a custom executor or belongs to an earlier cycle is
    not repeated: the report names it instead.
    """
    if not (changed_keys := tracker.unhandled_changes):
        return
    stale_ids: set[int] = set()
    flagged_names = []
    table = context.state.table
    for task in context.state.tasks.values():  # A task depends only on earlier ones.
        step_paths = _list_step_paths(context, task)
        uses_file = not changed_keys.isdisjoint(map(normalize_uri, [*task.sources, task.read]))
        is_document_row = task.read and (task.id in table.row_tasks or task.id in table.earlier_row_tasks)
        may_be_stale = uses_file or not (task.sources or is_document_row) or stale_ids.intersection(task.after)
        if task.state == "dropped" or not (step_paths and may_be_stale):
            continue
        stale_ids.add(task.id)
        if has_custom_executor or _has_effect(step_paths) or task.cycle != context.state.cycle.cycle:
            flagged_names.append(task.name)
        else:
            context.run.emit_event(events.Notice(f"A file changed, so task {task.id} is redone."))
            context.record_event(events.TaskReopened(task.id, is_stale=True))
    tracker.mark_changes_handled(flagged_names)


def clear_stale_cells(context: LoopContext, tracker: ReadTracker) -> None:
    """Make the cells of an earlier cycle's flagged row tasks pending, so that this cycle researches them again."""
    redone_names = []
    for task_id, assignment in context.state.table.earlier_row_tasks.items():
        task = context.state.tasks[task_id]
        if tracker.is_task_flagged(task.name) and not _has_effect(_list_step_paths(context, task)):
            redone_names.append(task.name)
            cells = dict.fromkeys(assignment.columns, asdict(Cell("pending")))
            for row_index in assignment.rows:
                context.record_event(events.CellsFilled(row_index, cells))
    if redone_names:
        tracker.mark_tasks_redone(redone_names)


def _list_step_paths(context: LoopContext, task: Task) -> list[str]:
    prefix = f"{context.run.scope}/{task.step_path}/".lstrip("/")
    return [path for path in context.run.state.step_states if path.startswith(prefix)]


def _has_effect(step_paths: list[str]) -> bool:
    return any(path.endswith(f"/{EFFECT_STEP}") for path in step_paths)


def is_superseded(context: LoopContext, record: MemoryRecord) -> bool:
    """Return whether `record` is the result of an earlier attempt of a task in this run."""
    return record.run == context.run.id and any(
        record.path == context.run.scope + replace(task, attempt=attempt).step_path
        for task in context.state.tasks.values()
        for attempt in range(1, task.attempt)
    )
