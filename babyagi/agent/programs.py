"""The calling style in which a reply is a Python program that nests and chains tool calls."""

import re
import textwrap
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from babyagi.agent.calling import FINAL_ANSWER_TOOL_NAME, reject_unparsed_tool_call
from babyagi.agent.signatures import assign_identifiers, bind_arguments, format_signature, get_return_value
from babyagi.agent.structured_output import StructuredOutput
from babyagi.agent.tool_execution import MAX_IMAGE_COUNT, Turn
from babyagi.agent.tool_result import ToolResult, add_typed_fields, render_result
from babyagi.errors import ToolError
from babyagi.events import Json, ToolCalled, ToolFailed
from babyagi.models.gateway import Reply, Request
from babyagi.run import get_current_run
from babyagi.text import compute_digest, to_json, truncate_to_tokens, wrap_in_tag
from babyagi.tools.base import get_call_key, get_tool_context

PROGRAM_TOOL_NAME = "program"
ANSWER_ARTIFACT_KEY = "answer"
# A tag directly after a backtick is quoted text, not a call.
OPENING_TAG_PATTERN = re.compile(r"(?<!`)<program>")
BLOCK_PATTERN = re.compile(OPENING_TAG_PATTERN.pattern + r"(?:\s*```\w*\n)?(.*?)(?:```\s*)?</program>", re.DOTALL)
MAX_CALL_SUMMARY_TOKENS = 100
TEXT_ANSWER_FUNCTION = {
    "name": FINAL_ANSWER_TOOL_NAME,
    "description": "Ends the program, and gives the user this answer.",
    "parameters": {"properties": {"text": {"type": "string"}}, "required": ["text"]},
}
PROGRAM_INSTRUCTIONS = f"""\
To use the functions below, reply with one short Python program between <program> and </program>, and stop there. \
Nest and chain calls so that one program does the whole job, and end it with {FINAL_ANSWER_TOOL_NAME}(...). \
Only if you must read a result before you can go on, print it instead: what is printed comes in the next message. \
A call that fails raises RuntimeError. Variables do not outlive a program. It can import json, re, math and datetime, \
and has no files or network. A reply with no program is your answer. \
The functions, which return text unless they say otherwise:"""
CallExecutor = Callable[[Json], Awaitable[ToolResult]]


@dataclass(frozen=True)
class ProgramCalls:
    """Tool calls as a sandboxed Python program. The limits apply to each program.

    Args:
        seconds: Execution time limit, excluding time spent in tools.
        megabytes: Memory limit.
        calls: Maximum number of tool calls.
        zone: Time zone of the program's clock; the local one by default.
    """

    seconds: float = 5
    megabytes: int = 100
    calls: int = 50
    zone: tzinfo | None = None

    def instructions(self, tools: Sequence[Json]) -> str:
        return "\n".join(
            [
                PROGRAM_INSTRUCTIONS,
                *(format_signature(name, function) for name, function in _index_functions(tools).items()),
            ]
        )

    def prepare(self, request: Request, tools: Sequence[Json]) -> None:
        def parse_reply(text: str) -> Turn:
            if block := BLOCK_PATTERN.search(text):  # Discard later text: the model had no results yet.
                code = textwrap.dedent(block[1]).strip()
                return Turn(
                    text[: block.start()].strip(), [{"id": "call", "name": PROGRAM_TOOL_NAME, "args": {"code": code}}]
                )
            if OPENING_TAG_PATTERN.search(text):
                raise ValueError("its program does not end with </program>")
            return Turn(reject_unparsed_tool_call(text, [*tools, {"function": TEXT_ANSWER_FUNCTION}]))

        request.read = parse_reply
        request.on_text = None

    def turn(self, reply: Reply) -> Turn:
        return reply.value or Turn(reply.text, reply.calls)  # Some models make native calls although none were offered.

    def messages(self, turn: Turn) -> list[BaseMessage]:
        # Earlier turns of a resumed chat may use another calling style.
        lines = (call["args"]["code"] if is_program(call) else f"print({_format_call(call)})" for call in turn.calls)
        results = (re.sub(r"<(/?program)>", r"(\1)", result["text"]) for result in turn.results)
        return [
            AIMessage("\n".join([turn.text, "<program>", *lines, "</program>"]).strip()),
            HumanMessage("\n".join(wrap_in_tag("program_result", text) for text in results)),
        ]

    async def run_program(
        self, call: Json, tools: Sequence[Json], execute_call: CallExecutor, structured_output: StructuredOutput | None
    ) -> ToolResult:
        """Run the program as one step with a child step per call. An interrupted one replays the recorded results."""
        tool_context = get_tool_context()
        program = _ProgramExecution(self, _index_functions(tools), execute_call, structured_output)
        artifact_count = len(tool_context.artifacts)

        async def execute_program() -> Json:
            return {
                "result": await program.execute_code(call["args"]["code"]),
                "artifacts": tool_context.artifacts[artifact_count:],
            }

        step_result = await get_current_run().run_step(
            PROGRAM_TOOL_NAME, execute_program, request={"tool": PROGRAM_TOOL_NAME, "arguments": call["args"]}
        )
        tool_context.artifacts[artifact_count:] = step_result["artifacts"]
        return add_typed_fields(step_result["result"])


def is_program(call: Json) -> bool:
    return call["name"] == PROGRAM_TOOL_NAME and isinstance(call.get("args", {}).get("code"), str)


def extract_answer(turn: Turn) -> str | None:
    """Return the final answer of the program in `turn`, if it gave one."""
    return next(
        (result["artifact"].get(ANSWER_ARTIFACT_KEY) for result in turn.results if result["tool"] == PROGRAM_TOOL_NAME),
        None,
    )


def _index_functions(tools: Sequence[Json]) -> dict[str, Json]:
    functions = {tool["function"]["name"]: tool["function"] for tool in tools}
    functions.setdefault(FINAL_ANSWER_TOOL_NAME, TEXT_ANSWER_FUNCTION)
    return {identifier: functions[name] for identifier, name in assign_identifiers(functions).items()}


def _format_call(call: Json) -> str:
    return f"{call['name']}({', '.join(f'{name}={value!r}' for name, value in call.get('args', {}).items())})"


class _FinalAnswerSignal(Exception):
    pass


class _ProgramExecution:
    def __init__(
        self,
        style: ProgramCalls,
        functions: dict[str, Json],
        execute_call: CallExecutor,
        structured_output: StructuredOutput | None,
    ) -> None:
        self._style = style
        self._index_functions = functions
        self._execute_call = execute_call
        self._structured_output = structured_output
        self._call_summaries: list[str] = []
        self._images: list[Json] = []

    async def execute_code(self, code: str) -> ToolResult:
        from babyagi.agent.interpreter import ProgramError, ProgramInterpreter

        async def read_clock() -> float:
            return datetime.now().timestamp()

        run = get_current_run()
        style = self._style
        run.emit_event(ToolCalled(PROGRAM_TOOL_NAME, {"code": code}))
        now = datetime.fromtimestamp(await run.run_step("clock", read_clock)).astimezone(style.zone)
        interpreter = ProgramInterpreter(style.seconds, style.megabytes, now, get_call_key())
        result = ToolResult(tool=PROGRAM_TOOL_NAME, text="", artifact={}, failed=False)
        try:
            value = await interpreter.run_program(code, self._index_functions, self._call_function)
            final_output = "" if value is None else value if isinstance(value, str) else to_json(value)
        except _FinalAnswerSignal as answer_signal:
            result["artifact"] = {ANSWER_ARTIFACT_KEY: str(answer_signal)}
            final_output = "The answer was given."
        except ProgramError as error:
            result["failed"] = True
            result["error"] = truncate_to_tokens(str(error), 1000)
            final_output = f"Error: {result['error']}"
            run.emit_event(ToolFailed(PROGRAM_TOOL_NAME, final_output.splitlines()[-1]))
        max_tokens = get_tool_context().max_result_tokens
        call_summary = truncate_to_tokens(
            "\n".join(["These calls were made. Do not repeat what is done:", *self._call_summaries]), max_tokens // 3
        )
        parts = [call_summary if self._call_summaries else "", interpreter.stdout.strip(), final_output]
        result["text"] = truncate_to_tokens("\n\n".join(filter(None, parts)), max_tokens) or "(no output)"
        if self._images:
            result["images"] = self._images[-MAX_IMAGE_COUNT:]
        return result

    async def _call_function(self, identifier: str, positional_arguments: list[Any], keyword_arguments: Json) -> Any:
        from babyagi.agent.interpreter import ProgramError

        function = self._index_functions[identifier]
        call: Json = {
            "id": "call",
            "name": function["name"],
            "args": bind_arguments(function, positional_arguments, keyword_arguments),
        }
        if call["name"] == FINAL_ANSWER_TOOL_NAME:
            raise _FinalAnswerSignal(self._validate_answer(call["args"]))
        if len(self._call_summaries) >= self._style.calls:
            raise ProgramError(f"A program may make at most {self._style.calls} calls.")
        # The step path hashes the call, so a replay never returns the result of a different call.
        with get_current_run().create_child(compute_digest(call)).activate_scope():
            result = await self._execute_call(call)
        self._call_summaries.append(
            f"{truncate_to_tokens(_format_call(call), MAX_CALL_SUMMARY_TOKENS)} -> "
            f"{truncate_to_tokens(render_result(result)['text'], MAX_CALL_SUMMARY_TOKENS)}"
        )
        self._images += result.get("images", [])
        return get_return_value(result)

    def _validate_answer(self, arguments: Json) -> str:
        if self._structured_output:
            try:
                return self._structured_output.validate_json(to_json(arguments))
            except ValueError as error:
                raise ToolError(f"The answer is not valid: {error}") from None
        text = arguments.get("text", "")
        if not (answer := (text if isinstance(text, str) else to_json(text)).strip()):
            raise ToolError("The answer has no text.")
        return answer
