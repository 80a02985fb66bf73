"""Request and response schemas of the API."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from babyagi.events import Json
from babyagi.reports import Claim, Reference, ResultTable
from babyagi.service.requests import Limits, MessageText, StrictRequestModel, UploadIds
from babyagi.tasks import Brief, Task, TaskState

ResultHTML = Annotated[str, Field(description="The result as escaped HTML. Citations are 1-based source indexes.")]
RunStatus = Literal["new", "running", "finished", "partial", "failed", "interrupted", "crashed"]


class FlowInput(StrictRequestModel):
    text: Annotated[str, Field(min_length=0)] = ""
    memory: Json = Field(default_factory=dict, description="The values of the flow's `inputs`.")
    images: list[str] = Field(default_factory=list, description="Each image's bytes, in base64.")
    image_uploads: UploadIds | None = Field(default=None, description="Uploads to copy as further images.")


class FlowRequest(Limits):
    uploads: UploadIds | None = None
    input: FlowInput | Annotated[list[FlowInput], Field(min_length=1)] = Field(
        default_factory=FlowInput, description="One input, or a batch of inputs that share one budget."
    )


class Message(StrictRequestModel):
    text: MessageText


class Answer(StrictRequestModel):
    allowed: bool
    reason: Annotated[str, Field(max_length=2000, description="The model reads it.")] = ""
    always: bool = Field(default=False, description="Do not ask about this tool again while the run is open.")


class Spending(BaseModel):
    dollars: float
    tokens: int
    unpriced_tokens: int = Field(description="Tokens of models with no known price, which `dollars` excludes.")
    searches: int
    local_seconds: float


class RunSummary(BaseModel):
    id: str
    kind: str
    title: str
    status: RunStatus = Field(description="`new` is queued; `crashed` means that its process died.")
    reason: str
    created: float
    updated: float
    cost: float | None = Field(description="Settled dollars. Null if a model had no known price.")
    reserved: float = Field(description="Dollars held for requests in flight, which `cost` excludes.")
    waiting: bool = Field(default=False, description="Whether an action of the run is awaiting approval.")


class TaskSummary(BaseModel):
    id: int
    name: str
    state: TaskState
    after: list[int]
    parent: int | None
    cycle: int
    cost: float
    excerpt: str = Field(description="The start of its result.")
    error: str
    started: float | None
    ended: float | None


class Approval(BaseModel):
    id: str
    tool: str
    details: str = Field(description="Exactly what will happen.")
    arguments: list[tuple[str, str]] = Field(description="The names and values in `details`, if it lists arguments.")


class Upload(BaseModel):
    id: str
    name: str
    size_bytes: int


class RunDetail(RunSummary):
    spend: Spending
    limits: Limits
    reached_limit: str | None = Field(description="The field of `limits` that must be raised to resume the run.")
    resumable: bool
    active_seconds: float = Field(description="Without the time spent stopped, between cycles or awaiting approval.")
    is_working: bool = Field(description="Whether `active_seconds` is increasing.")
    open_question: str = Field(description="The follow-up that has no report yet, if any.")
    unread_messages: list[str] = Field(description="Any that is still unread after the report becomes a follow-up.")
    has_open_table: bool = Field(description="Whether the run's table has changed since its latest report.")
    brief: Brief
    tasks: list[TaskSummary]
    queue: list[int] = Field(description="The pending tasks, in the order in which they will start.")
    planning: bool = Field(description="Whether the planner is running.")
    writing: bool = Field(description="Whether only the report remains to be written.")
    approvals: list[Approval]
    news: list[str] = Field(description="Notices, guidance and failures, oldest first.")
    reports: int = Field(description="The number of reports: one for each cycle, follow-up or resume.")
    files: list[str]
    attachments: list[Upload]


class Step(BaseModel):
    path: str
    started: float
    ended: float | None
    request: Any
    result: Any
    error: str | None


class TaskDetail(BaseModel):
    task: Task
    html: ResultHTML
    steps: list[Step]


class Report(BaseModel):
    version: int
    question: str = Field(description="The follow-up that it answers or the revision request, if any.")
    revised_version: int | None
    status: str
    stop_reason: str
    stop_text: str
    cost: float | None = Field(description="Dollars for this version alone. Null if a model had no known price.")
    markdown: str
    html: str = Field(description="Without the list of sources and `table`. All text in it is escaped.")
    table: ResultTable | None
    references: list[Reference]
    claims: list[Claim] = Field(description="A citation's `data-claim` in `html` is an index of this list.")
    formats: list[str] = Field(description="The formats in which it can be downloaded.")


class Draft(BaseModel):
    markdown: str = Field(description="Empty unless a report is being written.")
    html: str


class UploadRows(BaseModel):
    rows: list[dict[str, str]] = Field(description="As a table job's request takes them.")
    notes: list[str] = Field(description="What was left out or assumed.")


class Memory(BaseModel):
    id: int
    run: str
    objective: str
    task: str
    result: str
    html: ResultHTML
    sources: list[str]
    time: float


class FlowSummary(BaseModel):
    name: str
    description: str
    inputs: list[str] = Field(description="Each is required, unless `memory` has it.")
    memory: Json = Field(description="The starting values, which a request may override.")
    needs_text: bool
    step_names: list[str]


class About(BaseModel):
    limits: Limits
    max_runs: int
    max_file_bytes: int
    max_image_bytes: int
    max_files_per_run: int
    daily_budget: float
    spent_today: float = Field(description="Since midnight UTC.")
