"""Validated requests to the service, in any protocol."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from babyagi.api.run_control import MAX_MESSAGE_CHARS
from babyagi.service.uploads import MAX_FILES_PER_RUN
from babyagi.table_spec import MAX_COLUMN_COUNT, MAX_ROW_COUNT

MessageText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_MESSAGE_CHARS)]
Site = Annotated[str, StringConstraints(min_length=1, max_length=300)]
RowText = Annotated[str, StringConstraints(max_length=MAX_MESSAGE_CHARS)]
ColumnText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]
UploadId = Annotated[str, StringConstraints(pattern="^[0-9a-f]{1,64}$")]
UploadIds = Annotated[list[UploadId], Field(max_length=MAX_FILES_PER_RUN, description="The ids of uploads to attach.")]
ROWS_FIELD = Field(min_length=1, max_length=MAX_ROW_COUNT, description="A table job's rows: names, or records.")
COLUMNS_FIELD = Field(max_length=MAX_COLUMN_COUNT, description="A table job's columns, such as `Staff (number)`.")


class StrictRequestModel(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, strict=True)


class Limits(StrictRequestModel):
    """Limits of a run. None may exceed the corresponding limit of the service."""

    budget: Annotated[float, Field(ge=0, description="In dollars.")] | None = None
    max_tasks: Annotated[int, Field(ge=1)] | None = None
    max_searches: Annotated[int, Field(ge=0)] | None = None
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    max_minutes: Annotated[float, Field(ge=0)] | None = None


class ObjectiveRequest(Limits):
    """Each field but `uploads` overrides the setting of the same name. The default is the service's setting."""

    objective: MessageText
    uploads: UploadIds | None = None
    initial_task: MessageText | None = None
    depth: Literal["quick", "normal", "deep"] | None = None
    recall: Literal["objective", "all"] | None = None
    rows: Annotated[list[RowText] | list[dict[ColumnText, RowText]], ROWS_FIELD] | None = None
    columns: Annotated[list[ColumnText], COLUMNS_FIELD] | None = None
    sites: Annotated[list[Site], Field(max_length=100)] | None = None
    since_last: bool | None = None
    continuous: bool | None = None
    every: Annotated[float, Field(ge=0, le=366 * 86400, description="In seconds.")] | None = None


class FollowUpRequest(Limits):
    text: MessageText
    is_task: bool = Field(default=False, description="Whether `text` is a task to add, not a question or revision.")
    uploads: UploadIds | None = None
