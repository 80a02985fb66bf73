"""The calling style with tagged blocks in the model's reply: [__SHELL__] ls [/__SHELL__]."""

import re
import textwrap
from collections.abc import Callable, Sequence
from contextlib import suppress

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from babyagi.agent.calling import reject_unparsed_tool_call
from babyagi.agent.tool_execution import Turn
from babyagi.events import Json
from babyagi.models.gateway import Reply, Request
from babyagi.models.parsing import extract_json
from babyagi.text import to_json, wrap_in_tag

# A tag directly after a backtick is quoted text, not a call.
OPENING_TAG_PATTERN = re.compile(r"(?<!`)\[__([\w-]+?)__\]")
BLOCK_PATTERN = re.compile(OPENING_TAG_PATTERN.pattern + r"(.*?)\[/__\1__\]", re.DOTALL | re.IGNORECASE)
PARTIAL_TAG_PATTERN = re.compile(r"\[(_(_[\w-]*)?)?\Z")
TAG_INSTRUCTIONS = """\
To use a tool, write its block in your message and stop there: the result comes in the next message. \
Never write a result yourself. A message with no block is your answer. The tools:"""


class TaggedCalls:
    """Parses blocks only in model replies, never in user messages or tool results."""

    def instructions(self, tools: Sequence[Json]) -> str:
        return "\n".join([TAG_INSTRUCTIONS, *(_format_usage(tool["function"]) for tool in tools)])

    def prepare(self, request: Request, tools: Sequence[Json]) -> None:
        text_filter = _TextStreamFilter(request.on_text) if request.on_text else None
        functions = {tool["function"]["name"].upper(): tool["function"] for tool in tools}

        def parse_reply(text: str) -> Turn:
            if text_filter:
                text_filter.flush_buffer()
            if unclosed_tag := OPENING_TAG_PATTERN.search(BLOCK_PATTERN.sub("", text)):
                raise ValueError(f"its {unclosed_tag[0]} block does not end with [/__{unclosed_tag[1]}__]")
            if not (blocks := list(BLOCK_PATTERN.finditer(text))):
                return Turn(text if text_filter else reject_unparsed_tool_call(text, tools))
            # Discard text between and after the blocks: the model had no results yet.
            return Turn(text[: blocks[0].start()].strip(), [_parse_block(block, functions) for block in blocks])

        request.read = parse_reply
        request.on_text = text_filter.feed_chunk if text_filter else None

    def turn(self, reply: Reply) -> Turn:
        turn: Turn = reply.value
        return turn

    def messages(self, turn: Turn) -> list[BaseMessage]:
        blocks = (_format_block(call["name"], call.get("body") or to_json(call.get("args", {}))) for call in turn.calls)
        results = (escape_tags(result["text"]) for result in turn.results)
        return [
            AIMessage("\n".join([turn.text, *blocks]).strip()),
            HumanMessage("\n".join(wrap_in_tag("tool_result", text) for text in results)),
        ]


def escape_tags(text: str) -> str:
    """Escape the tags in `text`, so that no block runs even if a model copies it."""
    return re.sub(r"\[(/?__[\w-]+?__)\]", r"(\1)", text)


def _format_block(name: str, body: str) -> str:
    separator = "\n" if "\n" in body else " "
    return f"[__{name.upper()}__]{separator}{body}{separator}[/__{name.upper()}__]"


def _get_text_parameter(function: Json) -> str | None:
    """Return the parameter that receives a non-JSON block body: the only required one, if it is a string."""
    properties = function["parameters"].get("properties", {})
    required_names = function["parameters"].get("required") or list(properties)[:1]
    return (
        required_names[0]
        if len(required_names) == 1 and properties.get(required_names[0], {}).get("type") == "string"
        else None
    )


def _format_usage(function: Json) -> str:
    properties = function["parameters"].get("properties", {})
    text_parameter = _get_text_parameter(function)
    body = text_parameter or ("a JSON object" if properties else "")
    fields = "" if properties.keys() <= {text_parameter} else f" JSON fields: {to_json(properties)}"
    return f"- {_format_block(function['name'], body)} {function.get('description', '')}{fields}"


def _parse_block(block: re.Match[str], functions: dict[str, Json]) -> Json:
    body = textwrap.dedent(block[2]).strip()
    function: Json = functions.get(block[1].upper(), {"name": block[1].lower(), "parameters": {}})
    call = {"id": "call", "name": function["name"], "body": body}
    text_parameter = _get_text_parameter(function)
    if body.startswith("{") or not text_parameter:
        with suppress(ValueError):
            arguments = extract_json(body) if function["parameters"].get("properties") else {}
            if not text_parameter or text_parameter in arguments:
                return call | {"args": arguments}
    return call | {"args": {text_parameter: body}} if text_parameter else call


class _TextStreamFilter:
    """Forwards a streamed reply to `on_text`, up to its first block."""

    def __init__(self, on_text: Callable[[str], None]) -> None:
        self._on_text = on_text
        self._last_char = ""
        self._buffer = ""
        self._has_seen_tag = False

    def feed_chunk(self, chunk: str) -> None:
        if self._has_seen_tag:
            return
        text = self._last_char + self._buffer + chunk
        start = len(self._last_char)
        opening_tag = OPENING_TAG_PATTERN.search(text, start)
        tag_match = opening_tag or PARTIAL_TAG_PATTERN.search(text, start)
        end = tag_match.start() if tag_match else len(text)
        self._last_char = text[:end][-1:]
        self._buffer = text[end:]
        self._has_seen_tag = bool(opening_tag)
        if end > start:
            self._on_text(text[start:end])

    def flush_buffer(self) -> None:
        if self._buffer and not self._has_seen_tag:
            self._on_text(self._buffer)
        self._last_char = ""
        self._buffer = ""
        self._has_seen_tag = False
