"""The tool loop: request a reply, execute its tool calls, and repeat until the model answers."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel

from babyagi.agent.calling import FINAL_ANSWER_TOOL_NAME, Calling, JsonCalls, NativeCalls
from babyagi.agent.context_window import fit_turns
from babyagi.agent.programs import ProgramCalls, extract_answer, is_program
from babyagi.agent.signatures import capture_return_value
from babyagi.agent.structured_output import StructuredOutput
from babyagi.agent.tagged_calls import TaggedCalls
from babyagi.agent.tool_execution import Turn, execute_tool_call
from babyagi.agent.tool_result import ToolResult
from babyagi.concurrency import gather_or_cancel
from babyagi.errors import ModelError, SettingsError
from babyagi.events import Json
from babyagi.models.gateway import Gateway, NativeToolsUnsupportedError, PromptBuilder, Request
from babyagi.models.pricing import Usage
from babyagi.models.token_counting import count_message_tokens
from babyagi.run import get_current_run
from babyagi.text import count_tokens
from babyagi.tools.base import ToolContext, get_tool_context, get_tool_effect

DEFAULT_MAX_STEPS = 25
MAX_RESULT_TOKENS = 16_000
SEARCH_BUDGET_FRACTION = 0.05
LAST_STEP_PROMPT = "You have no tool calls left. Answer now from what you have, and say what is missing."
TextCallback = Callable[[str], None]
CALLING_STYLES: dict[str, Callable[[], Calling]] = {
    "native": NativeCalls,
    "json": JsonCalls,
    "tags": TaggedCalls,
    "program": ProgramCalls,
}


class ToolLoop:
    """The tool loop for one task or message, inside the current run.

    Args:
        gateway: Sends the model requests, in the "execute" role.
        tools: The tools that the model may call.
        task: Name of the task, which tools read from their context.
        calling: The calling style; native by default.
        fallback_calling: The style to use if the model rejects native tools; JSON by default.
        output: If set, the answer is JSON that this Pydantic model accepts.
        max_steps: Maximum number of model replies.
    """

    def __init__(
        self,
        gateway: Gateway,
        tools: Sequence[BaseTool],
        *,
        task: str = "",
        calling: Calling | None = None,
        fallback_calling: Calling | None = None,
        output: type[BaseModel] | None = None,
        max_steps: int = DEFAULT_MAX_STEPS,
    ) -> None:
        self.gateway = gateway
        self.max_steps = max_steps
        self.tools = {
            tool.name: capture_return_value(tool) if isinstance(calling, ProgramCalls) else tool for tool in tools
        }
        self.calling = calling if calling and tools else NativeCalls()
        self._fallback_calling = fallback_calling or JsonCalls()
        self._structured_output = StructuredOutput(output) if output else None
        if self._structured_output and tools:
            self.tools[FINAL_ANSWER_TOOL_NAME] = self._structured_output.tool
        self.tool_context = ToolContext(
            task, get_max_result_tokens(gateway), source_manager=get_tool_context().source_manager
        )
        self.turns: list[Turn] = []
        self.results: list[ToolResult] = []

    @property
    def has_structured_output(self) -> bool:
        return self._structured_output is not None

    async def run_until_answer(self, build_prompt: PromptBuilder) -> str:
        """Return the final answer. `build_prompt` gives the messages before `turns`, system message first."""
        while (turn := await self.run_step(build_prompt)).calls:
            pass
        return turn.text

    async def run_step(self, build_prompt: PromptBuilder, on_text: TextCallback | None = None) -> Turn:
        """Request one reply and execute its calls. Even after an error, each call in `turns` has a result."""
        if self.turns and isinstance(self.calling, ProgramCalls) and (answer := extract_answer(self.turns[-1])):
            if on_text:
                on_text(answer)
            self.turns.append(Turn(answer))
            return self.turns[-1]
        if len(self.turns) >= self.max_steps:
            raise ModelError(f"It was still calling tools after {self.max_steps} steps.")
        turn = await self._request_turn_with_fallback(build_prompt, on_text)
        result_count = len(self.results)
        self.turns.append(turn)
        failure_text = "It was not run: no steps were left."
        try:
            if len(self.turns) < self.max_steps:
                failure_text = "It was stopped before it gave a result, and may or may not have happened."
                await self._execute_turn(turn)
        finally:
            new_results = self.results[result_count:]
            turn.results = new_results + [
                ToolResult(tool=call["name"], text=failure_text, artifact={}, failed=True, error=failure_text)
                for call in turn.calls[len(new_results) :]
            ]
        return turn

    async def execute_calls(self, calls: Sequence[Json]) -> list[ToolResult]:
        """Execute `calls`: concurrently if all are read-only, otherwise in order."""
        effects = {get_tool_effect(self.tools[call["name"]]) for call in calls if call["name"] in self.tools}
        results: list[ToolResult] = []
        with self._activate_tool_context():
            for batch in [calls] if effects <= {"reads"} else [[call] for call in calls]:
                new_results = await self._execute_batch(batch)
                self.results += new_results
                results += new_results
        return results

    async def _execute_batch(self, calls: Sequence[Json]) -> list[ToolResult]:
        new_results = await gather_or_cancel(*(execute_tool_call(call, self.tools) for call in calls))
        self.tool_context.artifacts += [result["artifact"] for result in new_results]
        return new_results

    async def _execute_turn(self, turn: Turn) -> None:
        async def execute_single_call(call: Json) -> ToolResult:
            return (await self._execute_batch([call]))[0]

        if isinstance(self.calling, ProgramCalls) and len(turn.calls) == 1 and is_program(turn.calls[0]):
            tools = list(map(_describe_tool, self.tools.values()))
            with self._activate_tool_context():
                self.results.append(
                    await self.calling.run_program(turn.calls[0], tools, execute_single_call, self._structured_output)
                )
        else:
            await self.execute_calls(turn.calls)

    def _activate_tool_context(self) -> AbstractContextManager[None]:
        self.tool_context.affordable_tokens = _compute_affordable_tokens(self.gateway)
        return self.tool_context.activate()

    async def _request_turn_with_fallback(self, build_prompt: PromptBuilder, on_text: TextCallback | None) -> Turn:
        # Fallback replies have their own step path, so that a resume parses each reply in its original style.
        run = get_current_run()
        scope = f"stand-in-{len(self.turns)}"
        are_tools_refused = not self.gateway.get_capabilities("execute").supports_tools or run.has_started_step(
            f"{scope}/model/call"
        )
        if self.tools and are_tools_refused and isinstance(self.calling, NativeCalls):
            self.calling = self._fallback_calling
        try:
            with run.create_child(scope).activate_scope() if self.calling is self._fallback_calling else nullcontext():
                return await self._request_turn(build_prompt, on_text)
        except NativeToolsUnsupportedError:
            self.calling = self._fallback_calling
            return await self._request_turn_with_fallback(build_prompt, on_text)

    async def _request_turn(self, build_prompt: PromptBuilder, on_text: TextCallback | None) -> Turn:
        tools = list(map(_describe_tool, self.tools.values()))
        structured_output = self._structured_output
        request = Request("execute", lambda max_tokens: self._build_messages(build_prompt, tools, max_tokens))
        request.on_text = None if structured_output else on_text
        self.calling.prepare(request, tools)
        if structured_output and tools:
            structured_output.require_valid_answer(request, self.calling)
        elif structured_output:
            request.schema = structured_output.output_model.model_json_schema()
            request.read = structured_output.validate_json
        reply = await self.gateway.request_reply(request)
        turn = self.calling.turn(reply)
        turn.is_incomplete = reply.incomplete
        turn = structured_output.finalize_turn(turn) if structured_output else turn
        if on_text and not request.on_text and not turn.calls:
            on_text(turn.text)
        return turn

    def _build_messages(self, build_prompt: PromptBuilder, tools: Sequence[Json], max_tokens: int) -> list[BaseMessage]:
        instructions = self.calling.instructions(tools)
        final_messages: list[BaseMessage] = (
            [HumanMessage(LAST_STEP_PROMPT)] if len(self.turns) + 1 == self.max_steps > 1 else []
        )
        max_tokens -= count_tokens(instructions) + count_message_tokens(final_messages) + 1
        system_message, *initial_messages = build_prompt(
            max(max_tokens // 2, max_tokens - count_message_tokens(fit_turns(self.turns, self.calling, max_tokens)))
        )
        history = fit_turns(
            self.turns, self.calling, max_tokens - count_message_tokens([system_message, *initial_messages])
        )
        return [
            SystemMessage(f"{system_message.text}\n\n{instructions}".strip()),
            *initial_messages,
            *history,
            *final_messages,
        ]


def _describe_tool(tool: BaseTool) -> Json:
    """Return the OpenAI description of `tool`, with boolean property schemas normalized: callers expect objects."""
    description = convert_to_openai_tool(tool)
    parameters = description["function"]["parameters"]
    if properties := parameters.get("properties"):
        schemas: Json = {
            name: {} if schema is True else schema for name, schema in properties.items() if schema is not False
        }
        description["function"]["parameters"] = parameters | {"properties": schemas}
    return description


def _compute_affordable_tokens(gateway: Gateway) -> float:
    """Return the number of prompt tokens that SEARCH_BUDGET_FRACTION of the remaining budget pays for."""
    budget = get_current_run().budget
    unit_spend = gateway.estimate_spend("execute", Usage(input_tokens=1000, output_tokens=0), elapsed_seconds=0)
    amounts = zip(budget.limits, budget.settled_spend, unit_spend, strict=True)
    unit_count = min(((limit - spent) / unit for limit, spent, unit in amounts if limit and unit), default=math.inf)
    return 1000 * unit_count * SEARCH_BUDGET_FRACTION


def get_max_result_tokens(gateway: Gateway) -> int:
    """Return the token limit of one tool result. Small models get less: long input slows and degrades them."""
    return min(
        gateway.get_max_prompt_tokens("execute") // 2,
        1100 if gateway.get_capabilities("execute").is_small else MAX_RESULT_TOKENS,
    )


def resolve_calling_style(style: str | Calling) -> Calling:
    if isinstance(style, Calling):
        return style
    if style not in CALLING_STYLES:
        raise SettingsError(f"There is no calling style {style!r}: choose from {', '.join(CALLING_STYLES)}.")
    return CALLING_STYLES[style]()
