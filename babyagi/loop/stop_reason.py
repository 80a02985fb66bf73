"""Determines the stop reason and status of a task loop that has ended."""

from dataclasses import dataclass

from babyagi.documents import FILE_SCHEME
from babyagi.errors import LimitReachedError
from babyagi.loop.context import LoopContext
from babyagi.sources.tracker import ReadTracker

COMPLETION_MESSAGES = {"objective_met": "the objective is met", "nothing_left": "nothing is left to do"}
FILE_NOT_SAVED = "file_not_saved"
ROWS_FAILED = "rows_failed"
REVISION_FAILED = "revision_failed"


@dataclass(frozen=True)
class StopReason:
    code: str  # A key of COMPLETION_MESSAGES, a failure such as no_sources or file_not_saved, or a limit's setting.
    message: str

    @property
    def status(self) -> str:
        return (
            "finished" if self.code in COMPLETION_MESSAGES else "failed" if self.code == "tasks_failed" else "partial"
        )


def lacks_sources(context: LoopContext, tracker: ReadTracker) -> bool:
    """Return whether tasks looked for sources and got none. A query of a data file is a source without passages."""
    has_queried_file = any(
        task.computed and any(uri.startswith(FILE_SCHEME) for uri in task.sources)
        for task in context.state.get_tasks_in_state("done")
    )
    return tracker.has_requested_sources and not (tracker.has_found_sources or has_queried_file)


def get_stop_reason(
    context: LoopContext, tracker: ReadTracker, limit_error: LimitReachedError | None, planning_error: Exception | None
) -> StopReason:
    state = context.state
    failed_tasks = state.get_tasks_in_state("failed")
    if limit_error and (state.get_ready_tasks() or not state.is_objective_met):
        return StopReason(limit_error.limit, str(limit_error))
    if state.get_ready_tasks():
        return StopReason("max_tasks", f"the limit of {context.max_task_count} tasks was reached")
    # With a `since` date, a successful search without hits means that nothing is new, and is not a failure.
    if lacks_sources(context, tracker) and (failed_tasks or not state.cycle.since):
        return StopReason("no_sources", "tasks looked for sources and got none")
    if failed_tasks and not state.get_tasks_in_state("done"):
        return StopReason("tasks_failed", f"every task failed. {failed_tasks[0].error}".rstrip("."))
    if planning_error:
        return StopReason("planning_failed", f"further tasks could not be planned. {planning_error}".rstrip("."))
    reason = "objective_met" if state.is_objective_met else "nothing_left"
    return StopReason(reason, COMPLETION_MESSAGES[reason])
