"""All event types. Fields are JSON values, so an event has the same form in the journal and in --json output."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from time import time as now
from typing import Any, ClassVar, dataclass_transform

from babyagi.errors import StorageError

Json = dict[str, Any]
_EVENT_CLASSES: dict[str, type[Event]] = {}


@dataclass_transform(field_specifiers=(field,))
@dataclass(repr=False, eq=False)
class Event:
    """Base class of events. A subclass becomes a dataclass and declares its stored name: `class X(Event, type="x")`.

    `type` and the field names are stored in journals, so changing one needs a migration.
    """

    type: ClassVar[str]
    is_journaled: ClassVar[bool] = True
    scope: str = field(default="", kw_only=True)  # Step path of the child run that emitted the event.
    time: float = field(default_factory=now, kw_only=True)

    def __init_subclass__(cls, *, type: str) -> None:
        if type in _EVENT_CLASSES:
            raise TypeError(f"Event type {type!r} is already declared by {_EVENT_CLASSES[type].__name__}.")
        dataclass(cls, repr=False, eq=False)
        cls.type = type
        _EVENT_CLASSES[cls.type] = cls

    def to_json(self) -> Json:
        return {"type": self.type, **vars(self)}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({vars(self)})"


def parse_events(records: Iterable[Json]) -> list[Event]:
    """Rebuild events from journal records.

    Raises:
        StorageError: A record has an unknown `type`. Skipping it could lose state, such as the run's private flag.
    """
    parsed_events = []
    for record in records:
        if (event_class := _EVENT_CLASSES.get(record["type"])) is None:
            raise StorageError(
                f"The journal has an event of unknown type {record['type']!r}, probably from a newer release: "
                "upgrade babyagi-chroma."
            )
        parsed_events.append(event_class(**{name: record[name] for name in record if name not in ("type", "seq")}))
    return parsed_events


class RunStarted(Event, type="run_started"):
    run: str
    kind: str
    title: str
    resumed: bool


class RunStopped(Event, type="run_stopped"):
    status: str  # finished, partial, failed or interrupted
    reason: str
    spend: Json


class Notice(Event, type="notice"):
    text: str
    is_essential: bool = False  # It is printed even when progress output is off, as an order is.


class Progress(Event, type="progress"):
    is_journaled = False
    label: str
    done: int
    total: int


class SpendUpdated(Event, type="spent"):
    is_journaled = False
    spend: Json
    limits: Json
    reserved: float = 0  # Dollars held for requests in flight, which `spend` excludes.


class TextChunk(Event, type="text"):
    """The next chunk of a streamed report or answer."""

    is_journaled = False
    text: str


class RunMarkedPrivate(Event, type="made_private"):
    pass


class ToolCalled(Event, type="tool_called"):
    tool: str
    arguments: Json


class ToolFailed(Event, type="tool_failed"):
    tool: str
    error: str


class ApprovalRequested(Event, type="approval_asked"):
    tool: str
    details: str


class ApprovalAnswered(Event, type="approval_answered"):
    tool: str
    allowed: bool
    reason: str


class InboxRead(Event, type="inbox_read"):
    message: int


class CycleStarted(Event, type="cycle_started"):
    cycle: int
    since: str = ""  # ISO date. If set, the cycle reports only what is new since then.
    question: str = ""  # A follow-up, which this cycle answers in place of the objective.


class PlanningStarted(Event, type="planning_started"):
    number: int
    results: list[int]
    request: str | None = None


class PlanningFinished(Event, type="planning_finished"):
    number: int
    done: bool = False
    answered: list[int] = field(default_factory=list)  # Requirement numbers.
    missing: list[int] = field(default_factory=list)
    error: str = ""
    full: bool = False  # The plan reached its task limit, so its input results may yield more tasks.


class FinalCheckRequested(Event, type="last_look_asked"):
    """Before the run ends, the planner receives `text` as a final check."""

    text: str


class BriefSet(Event, type="brief_set"):
    brief: Json


class PlanReviewed(Event, type="plan_reviewed"):
    pass


class GuidanceAdded(Event, type="guidance_given"):
    text: str


class TaskAdded(Event, type="task_added"):
    task: int
    name: str
    search: str = ""
    after: list[int] = field(default_factory=list)
    tools: list[str] = field(default_factory=list)
    read: str = ""
    parent: int | None = None
    by_user: bool = False
    rows: list[int] = field(default_factory=list)  # In a table job: the indexes of the identical rows that it fills.
    columns: list[str] = field(default_factory=list)  # In a table job: the names of the columns that it fills.


class TasksOrdered(Event, type="tasks_ordered"):
    tasks: list[int]


class TaskPromoted(Event, type="task_promoted"):
    task: int


class TaskStarted(Event, type="task_started"):
    task: int
    name: str = ""  # For listeners that missed TaskAdded, as after a resume.


class TaskFinished(Event, type="task_finished"):
    task: int
    result: str
    sources: list[str]
    cost: float
    computed: list[str] = field(default_factory=list)
    foreseen: bool = False  # The planner already received the passages behind this result.
    labelled_result: str = ""  # `result` with passage labels instead of URIs, if it has any.


class TaskFailed(Event, type="task_failed"):
    task: int
    error: str
    afresh: bool = False  # A retry must not replay the recorded steps, which gave no usable result.


class TaskReopened(Event, type="task_reopened"):
    task: int
    findings: str = ""  # Markdown: what its tools had returned when a limit stopped it.
    computed: list[str] = field(default_factory=list)  # The tool outputs in `findings`.
    is_stale: bool = False  # A file changed: discard earlier findings and do not replay the recorded steps.


class TaskDropped(Event, type="task_dropped"):
    task: int


class TableDefined(Event, type="table_defined"):
    """The whole layout of a table job. A later one keeps the filled cells of the rows whose values are unchanged."""

    columns: list[Json]  # The fields of each `reports.Column`, in display order.
    rows: list[dict[str, str]]  # The user's values, by column name.
    name_column: str = ""  # The column that says what each row is about.
    queries: dict[str, list[str]] = field(default_factory=dict)  # By column name: search terms for a document.
    needs_summary: bool = False
    document_uris: dict[str, str] = field(default_factory=dict)  # By row name, for the rows that are files.
    notes: list[str] = field(default_factory=list)  # What was assumed or left out when the rows were read.
    added_names: list[str] = field(default_factory=list)  # Of the rows that a message added after the input rows.


class CellsFilled(Event, type="cells_filled"):
    """Cells of one row of a table job. They replace earlier ones."""

    row: int  # An index of `TableDefined.rows`.
    cells: Json  # The fields of each `reports.Cell`, by column name.
    references: list[Json] = field(default_factory=list)  # What the cells cite, numbered for this event alone.


class TableInstructionsRead(Event, type="table_instructions_read"):
    """The table planner has seen the current cycle's request and the first `guidance_count` guidance messages."""

    guidance_count: int


class ReportWritten(Event, type="report_written"):
    markdown: str
    body: str  # Without the list of sources.
    references: list[Json]
    stop_reason: str
    next_since: str = ""  # ISO date: the `since` of the next cycle.
    status: str = ""  # This and the next two fields are empty in format 1.
    stop_text: str = ""
    spend: Json = field(default_factory=dict)  # The run's total so far.
    revised_version: int | None = None  # The 1-based index of the report that this one revises.
    claims: list[Json] = field(default_factory=list)  # The fields of each `reports.Claim`.
    table: Json | None = None  # The fields of a table job's `reports.ResultTable`.
    has_findings: bool | None = None  # False if it only says that nothing was found. None in format 1.


class FileSaved(Event, type="file_saved"):
    path: str
    digest: str = ""


class ClientCallRequested(Event, type="client_asked"):
    call: Json  # A `Pending`.


class InboxApprovalOpened(Event, type="question_opened"):
    """An approval request that waits for an answer in the run's inbox."""

    question: str
    tool: str
    details: str


class InboxApprovalClosed(Event, type="question_closed"):
    question: str


class ObjectivePartiallyCompleted(Event, type="objective_fell_short"):
    """An objective step produced a partial report, which makes the flow's result partial."""

    reason: str


class DelegationStarted(Event, type="handed_over"):
    objective: str


class DelegationFinished(Event, type="handed_back"):
    pass


class MessageSent(Event, type="message_sent"):
    text: str
    images: list[Json]


class MessageAnswered(Event, type="message_answered"):
    text: str
    turns: list[Json]  # Only the turns that called tools.
    labelled_text: str = ""  # The answer as the model wrote it, if verification changed it.
    claims: list[Json] = field(default_factory=list)  # As in ReportWritten.
    references: list[Json] = field(default_factory=list)


class HistorySummarized(Event, type="history_condensed"):
    notes: str
    exchanges: int  # Number of oldest exchanges that `notes` replaces.


class HistoryCleared(Event, type="history_cleared"):
    pass


class SystemPromptSet(Event, type="system_prompt_set"):
    text: str
