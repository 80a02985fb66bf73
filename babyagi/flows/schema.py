"""The Pydantic models of flows: their definitions, and the context that passes from step to step."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from babyagi.events import Json
from babyagi.models.client_config import ClientSpec
from babyagi.text import to_json

STEP_KINDS = ("prompt", "objective", "function", "flow")
VALIDATOR_KINDS = ("contains", "regex", "json_schema", "function", "judge")
RESERVED_VARIABLES = ("text", "input", "memory", "images", "item", "context", "feedback")


class Context(BaseModel):
    """The state of a flow between steps.

    Attributes:
        text: The flow's input before the first step, and then the latest step's output.
        memory: The initial values and the output of each named step.
        images: The images that are sent with prompts.
    """

    model_config = ConfigDict(extra="forbid", ser_json_bytes="base64", val_json_bytes="base64")

    text: str = ""
    memory: Json = Field(default_factory=dict)
    images: list[bytes] = Field(default_factory=list, repr=False)

    def __str__(self) -> str:
        return self.text

    def to_stored_json(self) -> Json:
        return self.model_dump(mode="json", exclude_defaults=True)


def to_text(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value)


def _validate_variable_name(name: str) -> str:
    if not name.isidentifier():
        raise ValueError(f"templates use this name, so write it like {re.sub(r'[^0-9A-Za-z]+', '_', name)!r}".lower())
    if name in RESERVED_VARIABLES:
        raise ValueError(f"{name!r} already has a meaning in templates: choose another name")
    return name


def _validate_regex(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"it is not a valid regular expression: {error}") from None
    return pattern


def _validate_json_schema(schema: Json) -> Json:
    from babyagi.flows.json_schema import check_schema

    check_schema(schema)
    return schema


def ensure_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


VariableName = Annotated[str, AfterValidator(_validate_variable_name)]
NonEmptyString = Annotated[str, Field(min_length=1)]


class _StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, serialize_by_alias=True)

    def _require_exactly_one(self, kinds: tuple[str, ...]) -> None:
        provided_kinds = [kind for kind in kinds if getattr(self, kind) is not None]
        if len(provided_kinds) != 1:
            detail = (
                f"it has {' and '.join(provided_kinds)}: make each an entry of its own"
                if provided_kinds
                else "it has none"
            )
            raise ValueError(f"it needs one of {', '.join(kinds).replace('json_', '')}, and {detail}")


class Validator(_StrictModel):
    """A condition that a step's output must satisfy."""

    contains: NonEmptyString | None = None
    """A template of text that the output must contain."""
    regex: Annotated[NonEmptyString, AfterValidator(_validate_regex)] | None = None
    """A regular expression that must match somewhere in the output."""
    json_schema: Annotated[Json, AfterValidator(_validate_json_schema)] | None = Field(None, alias="schema")
    """A JSON Schema. The step's value in memory is then the parsed JSON."""
    function: NonEmptyString | None = None
    """A registered function that returns True, or False or a reason."""
    judge: NonEmptyString | None = None
    """A template of a requirement that a model evaluates against the output."""
    client: NonEmptyString | None = None
    """The judge's client."""

    @model_validator(mode="after")
    def _validate_fields(self) -> Self:
        self._require_exactly_one(VALIDATOR_KINDS)
        if self.client and not self.judge:
            raise ValueError("only a judge has a client: move it up to the step")
        return self


class FlowStep(_StrictModel):
    """One of prompt, objective, function or flow."""

    name: VariableName | None = None
    """The name under which the output is stored in memory."""
    prompt: NonEmptyString | None = None
    """A template to send to a model."""
    objective: NonEmptyString | None = None
    """A template of an objective for the task loop."""
    function: NonEmptyString | None = None
    """A registered Python function."""
    flow: NonEmptyString | None = None
    """Another flow."""
    system: NonEmptyString | None = None
    """A template of the prompt's system message."""
    tools: Annotated[list[NonEmptyString], BeforeValidator(ensure_list, json_schema_input_type=list[str] | str)] = []
    """Tools, groups of tools or flows, which make a prompt an agent."""
    images: bool = True
    """Whether a prompt is sent with the context's images."""
    input: NonEmptyString | None = None
    """A template of the input text of a function or flow. It defaults to the previous output or the item."""
    reads: bool = False
    """Declares that the function has no side effects, so a retry or a resume may call it again."""
    client: NonEmptyString | None = None
    """The client to use, in place of the flow's."""
    when: NonEmptyString | None = None
    """An expression. The step is skipped unless it is true."""
    each: NonEmptyString | None = None
    """An expression that gives a list. The step runs for each `item`, in parallel."""
    validators: Annotated[
        list[Validator], BeforeValidator(ensure_list, json_schema_input_type=list[Validator] | Validator)
    ] = Field([], alias="validate")
    """The validators that the output must pass."""
    retries: int = Field(2, ge=0, le=20)
    """The maximum number of retries after a validator rejects the output."""

    @model_validator(mode="after")
    def _validate_fields(self) -> Self:
        self._require_exactly_one(STEP_KINDS)
        prompt_only_keys = dict.fromkeys(("system", "tools", "images"), ("prompt",))
        step_kinds_by_key = {
            "input": ("function", "flow"),
            "reads": ("function",),
            "client": ("prompt", "objective", "flow"),
        }
        for key, kinds in (prompt_only_keys | step_kinds_by_key).items():
            if key in self.model_fields_set and not any(getattr(self, kind) for kind in kinds):
                raise ValueError(f"{key} goes only with {' or '.join(kinds)}: remove it")
        return self

    @property
    def output_schema(self) -> Json | None:
        return next((validator.json_schema for validator in self.validators if validator.json_schema is not None), None)


def _coerce_step(value: Any) -> Any:
    return {"prompt": value} if isinstance(value, str) else value


class Definition(_StrictModel):
    """A flow."""

    description: str = ""
    """Shown by `flow list`, and to agents that use the flow as a tool."""
    client: NonEmptyString | None = None
    """The default client of the steps."""
    inputs: list[VariableName] = []
    """The names that the caller must put in memory."""
    memory: dict[VariableName, Any] = {}
    """Initial memory values, which the caller may override."""
    steps: list[Annotated[FlowStep, BeforeValidator(_coerce_step, json_schema_input_type=FlowStep | str)]] = Field(
        min_length=1
    )
    """The steps in execution order. A string is a prompt step."""


class FlowFile(_StrictModel):
    """Clients and flows for babyagi."""

    editor_schema: str | None = Field(None, alias="$schema")
    clients: dict[str, ClientSpec] = {}
    flows: dict[NonEmptyString, Definition] = {}
