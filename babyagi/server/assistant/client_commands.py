"""Commands that the client executes. The run is suspended at each call, and replayed once its inbox has the result."""

import re
from collections.abc import Sequence
from typing import Any

from jsonschema import Draft202012Validator
from langchain_core.tools import BaseTool

from babyagi.agent.signatures import PYTHON_TYPE_NAMES, VALUE_ARTIFACT_KEY
from babyagi.api.run_control import SUSPENSION_REASON
from babyagi.errors import FatalError, ToolError
from babyagi.events import ClientCallRequested, Json
from babyagi.run import Action, Verdict, get_current_run
from babyagi.server.assistant.schemas import Command, Outcome, Pending, ReturnType
from babyagi.text import to_json
from babyagi.tools.base import ToolPolicy, get_call_key

OUTCOME_MESSAGE_KIND = "outcome"
MAX_COMMAND_COUNT = 40


class ConversationSuspendedError(FatalError):
    """The program is suspended until the client resolves the pending call."""


def select_commands(commands: Sequence[Command], recent_text: str) -> list[Command]:
    """Return the commands triggered by `recent_text`, then those without triggers, each group by ascending cost."""
    recent_text = recent_text.casefold()

    def is_triggered(command: Command) -> bool:
        # Not \b: writing systems without spaces have no word boundaries.
        return any(re.search(rf"(?<![a-z]){re.escape(word.casefold())}", recent_text) for word in command.triggers)

    candidates = [command for command in commands if not command.triggers or is_triggered(command)]
    return sorted(candidates, key=lambda command: (not command.triggers, command.cost))[:MAX_COMMAND_COUNT]


def is_of_type(value: Any, value_type: ReturnType) -> bool:
    return Draft202012Validator({"type": "null" if value_type == "void" else value_type}).is_valid(value)


def _coerce_integer(value: Any, value_type: ReturnType) -> Any:
    """Convert an "integer" value to int: JSON Schema accepts 3.0, but most languages do not."""
    return int(value) if value_type == "integer" else value


def _get_outcome_or_suspend(call: Pending) -> Outcome:
    run = get_current_run()
    for message in run.inbox.messages:
        if message.kind == OUTCOME_MESSAGE_KIND and message.data["call"] == call.id:
            return Outcome(**message.data["outcome"])
    run.emit_event(ClientCallRequested(call.model_dump()))
    raise ConversationSuspendedError(f"{SUSPENSION_REASON}, at {call.command}")


async def request_client_approval(action: Action) -> Verdict:
    """Request approval of `action` from the client, suspending the run until it responds."""
    call: Json = {"command": action.tool, "arguments": action.arguments, "details": action.details}
    outcome = _get_outcome_or_suspend(Pending(id=get_call_key(), kind="approval", returns="boolean", **call))
    return Verdict(outcome.value is True and not outcome.error, outcome.error or "")


class ClientTool(BaseTool):
    """A command that the client executes. It needs no server-side approval, since the client can reject the call."""

    command: Command

    @classmethod
    def from_command(cls, command: Command) -> ClientTool:
        properties = {
            argument.name: {"type": argument.type}
            | ({"description": argument.description} if argument.description else {})
            for argument in command.arguments
        }
        required = [argument.name for argument in command.arguments if argument.required]
        return_type = (PYTHON_TYPE_NAMES | {"void": "None", "array": "list"})[command.returns]
        return cls(
            name=command.name,
            description=f"{command.description} Returns {return_type}."
            + f" Cost: {command.cost:g}." * bool(command.cost),
            args_schema={"type": "object", "properties": properties, "required": required},
            response_format="content_and_artifact",
            metadata={"effect": "writes", "conduct": ToolPolicy(is_idempotent=True)},
            command=command,
        )

    def _run(self) -> None:
        raise NotImplementedError("ClientTool must be invoked asynchronously, inside a run.")

    async def _arun(self, /, **arguments: Any) -> tuple[str, Json]:
        command = self.command
        assert isinstance(self.args_schema, dict)
        for validation_error in Draft202012Validator(self.args_schema | {"additionalProperties": False}).iter_errors(
            arguments
        ):
            raise ToolError(
                f"Wrong arguments. {': '.join([*map(str, validation_error.path), validation_error.message])}"
            )
        argument_types = {argument.name: argument.type for argument in command.arguments}
        arguments = {name: _coerce_integer(value, argument_types[name]) for name, value in arguments.items()}
        call: Json = {"command": command.name, "arguments": arguments, "details": ""}
        outcome = _get_outcome_or_suspend(Pending(id=get_call_key(), kind="command", returns=command.returns, **call))
        if outcome.error:
            raise ToolError(outcome.error)
        return to_json(outcome.value), {VALUE_ARTIFACT_KEY: _coerce_integer(outcome.value, command.returns)}
