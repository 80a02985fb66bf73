"""Argument types and results of the MCP tools. The client's model reads their descriptions."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from babyagi.service.requests import Limits

DEFAULT_WAIT_SECONDS = 45  # Many clients abandon a call after 60 seconds.
MAX_WAIT_SECONDS = 3600

Depth = Literal["quick", "normal", "deep"]
ReportFormat = Literal["md", "json", "csv", "bib"]
RunId = Annotated[str, Field(description="The run_id of an earlier call.")]
Paths = Annotated[
    list[str] | None,
    Field(max_length=1000, description="Files or directories to read, from list_files. None is read by default."),
]
Budget = Annotated[
    float | None,
    Field(ge=0, allow_inf_nan=False, description="The limit in dollars. The server's is the default and maximum."),
]
WaitSeconds = Annotated[
    float, Field(ge=0, le=MAX_WAIT_SECONDS, description="How long to wait for the run to end. It continues afterwards.")
]


class RunRequest(Limits):
    """The settings that a client's call overrides. Every path has passed `FileAccess.resolve_path`."""

    objective: str | None = None
    files: list[str] | None = None
    depth: Depth | None = None
    sites: list[str] | None = None
    rows: str | list[str] | list[dict[str, str]] | None = None
    columns: list[str] | None = None


class ReportPart(BaseModel):
    text: str
    total_chars: int
    next_offset: int | None = Field(description="If set, pass it to get_report for the rest of the text.")


class RunSummary(BaseModel):
    run_id: str
    title: str
    status: str = Field(description="new, running, finished, partial (a limit was reached), failed or interrupted.")
    is_active: bool = Field(description="If true, call get_run to wait for the result.")
    reason: str = Field(description="Why it stopped.")
    cost: float | None = Field(description="In dollars. Null if a model has no known price.")


class RunState(RunSummary):
    task_counts: dict[str, int] = Field(description="The number of tasks in each state.")
    notices: list[str] = Field(description="The latest warnings, failures and refused actions.")
    report: ReportPart | None = Field(description="The latest report in Markdown, once the run has stopped.")
