"""Request and response schemas of the assistant API."""

import json
from typing import Annotated, Any, Literal, Self, get_args
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, Field, JsonValue, StringConstraints, model_validator

from babyagi.agent.calling import FINAL_ANSWER_TOOL_NAME
from babyagi.agent.programs import PROGRAM_TOOL_NAME
from babyagi.events import Json
from babyagi.reports import Claim, Reference
from babyagi.server.schemas import Message, Upload
from babyagi.service.requests import Limits, MessageText, StrictRequestModel, UploadIds

ServerCommand = Literal[
    "now", "convert_time", "calculate", "translate", "edit_text", "write_code", "search", "start_objective"
]
ValueType = Literal["string", "integer", "number", "boolean", "array", "object"]
ReturnType = Literal[ValueType, "void"]
MAX_VALUE_BYTES = 200_000
MAX_VALUE_DEPTH = 30


def parse_time_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except KeyError, ValueError, OSError, ImportError, TypeError, RecursionError:
        raise ValueError(f"{name!r} is no IANA time zone, such as Europe/Oslo") from None


def _get_depth(value: Any) -> int:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if items is None else 1 + max(map(_get_depth, items), default=0)


def _validate_storable(value: Any) -> Any:
    """Return `value`. Raise ValueError if it is too large or too deep, or contains NaN or a lone surrogate."""
    if len(json.dumps(value, allow_nan=False, ensure_ascii=False).encode()) > MAX_VALUE_BYTES:
        raise ValueError(f"it is over {MAX_VALUE_BYTES // 1000} kB")
    if _get_depth(value) > MAX_VALUE_DEPTH:
        raise ValueError(f"it is nested over {MAX_VALUE_DEPTH} deep")
    return value


def _validate_unique_names(items: list[Any]) -> list[Any]:
    names = [item.name for item in items]
    if duplicates := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"two are named {duplicates[0]}")
    return items


Identifier = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,63}$")]
ShortText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
Description = Annotated[str, StringConstraints(max_length=1000)]


class Argument(StrictRequestModel):
    name: Identifier
    type: ValueType
    description: Description = ""
    required: bool = True


class Command(StrictRequestModel):
    """A command that the client can execute."""

    name: Identifier
    description: Description
    arguments: Annotated[list[Argument], Field(max_length=20), AfterValidator(_validate_unique_names)] = Field(
        default=[]
    )
    returns: ReturnType = "void"
    cost: Annotated[float, Field(ge=0, description="On any scale. The cheapest are offered first.")] = 0
    triggers: Annotated[
        list[ShortText],
        Field(max_length=50, description="If any are given, it is offered only once a word starts with one."),
    ] = Field(default=[])


class ConversationSetup(StrictRequestModel):
    commands: Annotated[list[Command], Field(max_length=500), AfterValidator(_validate_unique_names)] = Field(
        default=[]
    )
    server_commands: list[ServerCommand] = Field(default=list(get_args(ServerCommand)))
    time_zone: Annotated[ShortText, AfterValidator(lambda name: parse_time_zone(name).key)] = "UTC"
    instructions: Annotated[str, Field(max_length=4000, description="Added to the system prompt.")] = ""

    @model_validator(mode="after")
    def _reject_reserved_names(self) -> Self:
        for command in self.commands:
            if command.name in (FINAL_ANSWER_TOOL_NAME, PROGRAM_TOOL_NAME, *self.server_commands):
                raise ValueError(f"the server has a command named {command.name}: rename yours")
        return self


class ConversationRequest(ConversationSetup, Limits):
    title: MessageText = "Assistant"


class ConversationMessage(Message):
    uploads: UploadIds | None = None


class Outcome(StrictRequestModel):
    """The return value of a call, or its error."""

    value: Annotated[JsonValue, AfterValidator(_validate_storable)] = None
    error: Annotated[str, Field(min_length=1, max_length=2000, description="The model reads it.")] | None = None


class Pending(BaseModel):
    id: str
    kind: Literal["command", "approval"] = Field(description="Run one of your commands, or allow one of the server's.")
    command: str
    arguments: Json
    returns: ReturnType
    details: str = Field(description="For an approval, exactly what will happen.")


class Call(BaseModel):
    command: str
    arguments: Json
    error: str = ""
    run_id: str | None = Field(default=None, description="The run that a `start_objective` call started.")


class Exchange(BaseModel):
    message: str
    programs: list[str] = []
    calls: list[Call] = []
    answer: str | None = None
    html: str = Field(default="", description="The answer. All text in it is escaped.")
    cited_html: str = Field(default="", description="As a report's `html`: with evidence, and no list of sources.")
    claims: list[Claim] = []
    references: list[Reference] = []


class Conversation(BaseModel):
    id: str
    state: Literal["ready", "working", "waiting", "stopped"]
    reason: str = Field(description="Why it is `stopped`.")
    pending: Pending | None = Field(description="What it is `waiting` for.")
    exchanges: list[Exchange]
    notices: list[str] = Field(description="The latest warnings about an unanswered message, such as retries.")
    attachments: list[Upload]
    cost: float | None
    limits: Limits
    reached_limit: str | None = Field(description="The field of `limits` that must be raised to resume it.")
