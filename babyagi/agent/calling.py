"""The Calling protocol, and its native and JSON implementations."""

import re
from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from babyagi.agent.tool_execution import Turn
from babyagi.events import Json, Notice
from babyagi.models.gateway import Reply, Request
from babyagi.models.parsing import extract_json
from babyagi.run import get_current_run
from babyagi.text import to_json, wrap_in_tag

FINAL_ANSWER_TOOL_NAME = "final_answer"  # Receives structured output.


@runtime_checkable
class Calling(Protocol):
    """A calling style: how tools are offered and calls are parsed. `tools` are OpenAI function descriptions."""

    def instructions(self, tools: Sequence[Json]) -> str:
        """Return text to append to the system prompt."""

    def prepare(self, request: Request, tools: Sequence[Json]) -> None:
        """Set the tools or schema of `request`, and the parser of its reply."""

    def turn(self, reply: Reply) -> Turn: ...

    def messages(self, turn: Turn) -> list[BaseMessage]:
        """Return a completed `turn` as messages for later requests."""


def reject_unparsed_tool_call(text: str, tools: Sequence[Json]) -> str:
    """Return `text`, or raise ValueError if it contains a tool call as plain text, whose result would be invented."""
    name_pattern = "|".join(re.escape(tool["function"]["name"]) for tool in tools) or "(?!)"
    patterns = [
        r"^[^\w\n]*<(tool_call|function_call|function=|invoke\b)",
        r"^Action: .*\n+Action Input:",
        rf'^[^\w\n]*(json\s*)?\{{\s*"(name|tool)":\s*"({name_pattern})"',
        rf"^[\[` \t]*({name_pattern})\(.*\)[\]` \t]*$",
    ]
    if re.search("|".join(patterns), text, re.MULTILINE):
        raise ValueError("it writes a tool call as text, which runs nothing. Really call a tool, or say what is undone")
    return text


def _warn_of_unparsed_tool_call(text: str, tools: Sequence[Json]) -> str:
    """Like reject_unparsed_tool_call, but only emit a notice: `text` was already streamed to the user."""
    try:
        return reject_unparsed_tool_call(text, tools)
    except ValueError:
        get_current_run().emit_event(Notice("The reply writes a tool call as text. That ran nothing."))
        return text


class NativeCalls:
    def instructions(self, tools: Sequence[Json]) -> str:
        return ""

    def prepare(self, request: Request, tools: Sequence[Json]) -> None:
        request.tools = [{"type": "function", "function": _remove_empty_defaults(tool["function"])} for tool in tools]
        if tools:
            validate_text = _warn_of_unparsed_tool_call if request.on_text else reject_unparsed_tool_call
            request.read = lambda text: validate_text(text, tools)

    def turn(self, reply: Reply) -> Turn:
        return Turn(reply.text, reply.calls, reply.echo)

    def messages(self, turn: Turn) -> list[BaseMessage]:
        calls = [{"id": call["id"], "name": call["name"], "args": call.get("args", {})} for call in turn.calls]
        pairs = zip(turn.calls, turn.results, strict=True)
        return [
            AIMessage(**{"content": turn.text, **turn.echo}, tool_calls=calls),
            *(ToolMessage(result["text"], tool_call_id=call["id"]) for call, result in pairs),
        ]


def _remove_empty_defaults(function: Json) -> Json:
    """Remove empty parameter defaults, which cost tokens in every request and carry no information."""
    parameters = function.get("parameters", {})
    properties = {
        name: {key: value for key, value in schema.items() if key != "default" or value}
        for name, schema in parameters.get("properties", {}).items()
    }
    return function | {"parameters": parameters | {"properties": properties}}


class JsonCalls:
    """For models without native tool calls: a response schema restricts each reply to one call or the answer."""

    ANSWER_TOOL_NAME = "answer"

    def instructions(self, tools: Sequence[Json]) -> str:
        lines = [
            f"- {tool['name']} {to_json(tool['parameters'].get('properties', {}))}: {tool.get('description', '')}"
            for tool in (tool["function"] for tool in tools)
        ]
        format_instruction = 'Reply with one JSON object, {"tool": NAME, "arguments": {...}}. The tools:'
        answer_lines = (
            [f'- {self.ANSWER_TOOL_NAME} {{"text": ...}}: Give your final answer.']
            if self._accepts_text_answer(tools)
            else []
        )
        return "\n".join([format_instruction, *lines, *answer_lines])

    def _accepts_text_answer(self, tools: Sequence[Json]) -> bool:
        return all(tool["function"]["name"] != FINAL_ANSWER_TOOL_NAME for tool in tools)

    def prepare(self, request: Request, tools: Sequence[Json]) -> None:
        answer_schema = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
        schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in tools}
        if self._accepts_text_answer(tools):
            schemas[self.ANSWER_TOOL_NAME] = answer_schema
        request.schema = {
            "anyOf": [
                {
                    "type": "object",
                    "properties": {"tool": {"const": name}, "arguments": schema},
                    "required": ["tool", "arguments"],
                }
                for name, schema in schemas.items()
            ]
        }
        request.read = lambda text: self._parse_reply(text, tools)
        request.on_text = None

    def _parse_reply(self, text: str, tools: Sequence[Json]) -> Turn:
        if '"tool"' not in text:  # A server that ignores the schema may return plain text.
            return Turn(reject_unparsed_tool_call(text, tools))
        call = extract_json(text)
        name = call.get("tool")
        arguments = call.get("arguments", {})
        if not isinstance(name, str) or not isinstance(arguments, dict):
            raise ValueError("it needs a tool's name and an object of arguments")
        if name != self.ANSWER_TOOL_NAME:
            return Turn("", [{"id": "call", "name": name, "args": arguments}])
        if not (answer := str(arguments.get("text") or "").strip()):
            raise ValueError("the answer has no text")
        return Turn(answer)

    def turn(self, reply: Reply) -> Turn:
        turn: Turn = reply.value
        return turn

    def messages(self, turn: Turn) -> list[BaseMessage]:
        messages: list[BaseMessage] = []
        for call, result in zip(turn.calls, turn.results, strict=True):
            messages.append(AIMessage(to_json({"tool": call["name"], "arguments": call.get("args", {})})))
            messages.append(HumanMessage(wrap_in_tag("tool_result", result["text"])))
        return messages
