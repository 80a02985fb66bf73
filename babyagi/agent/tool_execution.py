"""Execution of one tool call: approval, journaling, and conversion of errors to tool results."""

import json
import re
from base64 import b64decode
from dataclasses import dataclass, field

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from pydantic import BaseModel, ValidationError

from babyagi import redaction
from babyagi.agent.tool_result import ToolResult, add_typed_fields, build_failed_result
from babyagi.errors import FatalError, LimitReachedError
from babyagi.events import Json, Notice, ToolCalled, ToolFailed
from babyagi.models.images import build_image_block, is_image
from babyagi.retrieval.labels import extract_labels, get_label_registry
from babyagi.run import Action, UnknownOutcomeError, get_current_run
from babyagi.text import to_json, truncate_to_tokens
from babyagi.tools.base import (
    EFFECT_STEP,
    SOURCE_LABEL_KEY,
    ToolPolicy,
    get_tool_context,
    get_tool_effect,
    get_tool_policy,
)

MAX_IMAGE_COUNT = 8
_PROSE_ARGUMENT_NAMES = ("text", "new", "body", "content", "message")
_SUBSCRIPT_PATTERN = re.compile(r"[A-Za-z_]\[S\d")  # Code such as states[S1].


@dataclass
class Turn:
    """A model reply with its tool calls and their results."""

    text: str
    calls: list[Json] = field(default_factory=list)
    echo: Json = field(default_factory=dict)
    results: list[ToolResult] = field(default_factory=list)
    is_incomplete: bool = False  # The output limit cut `text` short.


async def execute_tool_call(call: Json, tools: dict[str, BaseTool]) -> ToolResult:
    name = call["name"]

    async def invoke_tool() -> ToolResult:
        if name not in tools:
            return _report_failure(name, f"There is no tool named {name!r}. There are: {', '.join(tools)}.")
        if "args" not in call:
            return _report_failure(name, "Its arguments were not a whole JSON object.")
        get_current_run().emit_event(ToolCalled(name, call["args"]))
        if get_tool_effect(tools[name]) == "reads":
            return await _invoke_tool(tools[name], call["args"])
        return await _invoke_with_side_effects(tools[name], await _expand_labels(call["args"]))

    request = {"tool": name, "arguments": call.get("args")}
    return add_typed_fields(await get_current_run().run_step("tool", invoke_tool, request=request))


async def _expand_labels(arguments: Json) -> Json:
    """Replace the citation labels in text that a tool will write or send with URIs, which its reader can follow."""
    registry = await get_label_registry(get_current_run())

    def expand_text(text: str) -> str:
        labels = extract_labels(text)
        is_cited = labels and all(map(registry.resolve_label, labels)) and not _SUBSCRIPT_PATTERN.search(text)
        return registry.expand_labels(text) if is_cited else text

    prose_arguments = {name: arguments[name] for name in _PROSE_ARGUMENT_NAMES if name in arguments}
    return arguments | {name: expand_text(text) for name, text in prose_arguments.items() if isinstance(text, str)}


async def _invoke_with_side_effects(tool: BaseTool, arguments: Json) -> ToolResult:
    run = get_current_run()
    policy = get_tool_policy(tool) or ToolPolicy()
    needs_approval = not run.has_started_step(EFFECT_STEP) or (
        policy.is_idempotent and not run.state.step_states[f"{run.scope}/{EFFECT_STEP}"]
    )
    if needs_approval and (refusal := await _get_refusal_reason(tool, policy, arguments)):
        return _report_failure(tool.name, refusal)
    try:
        return await run.run_step(EFFECT_STEP, lambda: _invoke_tool(tool, arguments), effect=not policy.is_idempotent)
    except UnknownOutcomeError:
        call = truncate_to_tokens(f"{tool.name} {to_json(arguments)}", 300)
        run.emit_event(Notice(f"This was under way when the run stopped, and was not repeated. Check it: {call}"))
        return _report_failure(tool.name, "It was interrupted and may have happened. Do not repeat it; tell the user.")


async def _get_refusal_reason(tool: BaseTool, policy: ToolPolicy, arguments: Json) -> str:
    """Return why the call may not run, or "". Requests approval again if the details changed meanwhile."""
    approved_details = None
    while True:
        try:
            details = await _get_approval_details(tool, policy, arguments)
        except Exception as error:
            return _format_tool_error(error)
        if details in (None, approved_details):
            return ""
        action = Action(
            tool.name,
            arguments,
            redaction.redact_secrets(str(details)),
            policy.requires_approval_per_call,
            policy.auto_approval_error,
        )
        verdict = await get_current_run().request_approval(action)
        if not verdict.allowed:
            return f"It was not run: {verdict.reason or 'the user said no'}."
        if verdict.always and policy.requires_approval_per_call:
            get_current_run().notify_once(f"{tool.name} asks each time, even after an answer of always.")
        approved_details = details


async def _get_approval_details(tool: BaseTool, policy: ToolPolicy, arguments: Json) -> str | None:
    if policy.preview:
        assert isinstance(tool.args_schema, type) and issubclass(tool.args_schema, BaseModel)
        return await policy.preview(**dict(tool.args_schema.model_validate(arguments)))
    return f"{tool.name} {to_json(arguments)}" if get_tool_effect(tool) == "acts" else None


async def _invoke_tool(tool: BaseTool, arguments: Json) -> ToolResult:
    try:
        output = await tool.ainvoke({"type": "tool_call", "id": "call", "name": tool.name, "args": arguments})
        message = output if isinstance(output, ToolMessage) else ToolMessage(str(output), tool_call_id="call")
        if message.status == "error":
            return _report_failure(tool.name, redaction.redact_secrets(_extract_text(message)))
        return await _build_result(tool, message)
    except Exception as error:
        return _report_failure(tool.name, _format_tool_error(error))


async def _build_result(tool: BaseTool, message: ToolMessage) -> ToolResult:
    text = truncate_to_tokens(redaction.redact_secrets(_extract_text(message)), get_tool_context().max_result_tokens)
    image_payloads = _extract_images(message)
    images = [build_image_block(data) for data in image_payloads[:MAX_IMAGE_COUNT]]
    if get_tool_policy(tool) is None and (source_manager := get_tool_context().source_manager):
        source_manager.record_tool_output(text)
        for data in image_payloads[:MAX_IMAGE_COUNT]:
            text += f"\nImage: {await source_manager.record_image(data)}"
    if len(image_payloads) > MAX_IMAGE_COUNT:
        text += f"\nOnly the first {MAX_IMAGE_COUNT} of {len(image_payloads)} images are shown."
    text = text.strip() or ("(an image)" if images else "(no output)")
    result = ToolResult(tool=tool.name, text=text, artifact=_sanitize_artifact(message.artifact), failed=False)
    if images:
        result["images"] = images
    if label := await _register_output(tool, result):
        result["label"] = label
    return result


async def _register_output(tool: BaseTool, result: ToolResult) -> str:
    """Return the label of `result`, or "" if it is no source or consists of passages that have labels already."""
    artifact = result["artifact"]
    if (get_tool_policy(tool) and "shown" in artifact) or not (tool.metadata or {}).get("is_source", True):
        return ""
    registry = await get_label_registry(get_current_run())
    label = str(artifact.get(SOURCE_LABEL_KEY))
    return label if registry.resolve_label(label) else registry.register_tool_output(tool.name, result["text"])


def _extract_text(message: ToolMessage) -> str:
    def format_block(block: str | Json) -> str:
        if isinstance(block, str):
            return block
        if is_image(block):
            return "" if _get_image_base64(block) else f"An image, which read_page shows: {_get_image_url(block)}"
        return str(block["text"]) if "text" in block else to_json(block)

    return "\n".join(filter(None, map(format_block, _get_content_blocks(message))))


def _get_content_blocks(message: ToolMessage) -> list[str | Json]:
    return [message.content] if isinstance(message.content, str) else message.content


def _extract_images(message: ToolMessage) -> list[bytes]:
    images = [block for block in _get_content_blocks(message) if isinstance(block, dict) and is_image(block)]
    return [b64decode(base64_data) for base64_data in map(_get_image_base64, images) if base64_data]


def _get_image_url(image: Json) -> str:
    image_source = image.get("image_url") or image.get("source") or image
    return str(image_source if isinstance(image_source, str) else image_source.get("url", ""))


def _get_image_base64(image: Json) -> str:
    """Return the base64 data of a LangChain, OpenAI or Anthropic image block, or "" if it has only a URL."""
    if (url := _get_image_url(image)).startswith("data:"):
        return url.partition(",")[2]
    return str(image.get("base64") or image.get("source", image).get("data", ""))


def _sanitize_artifact(artifact: object) -> Json:
    """Return `artifact` redacted and round-tripped through JSON, as a resume sees it; {} if it is no JSON object."""
    try:
        json_value = json.loads(redaction.redact_secrets(json.dumps(artifact, allow_nan=False)))
    except TypeError, ValueError, RecursionError:
        return {}
    return json_value if isinstance(json_value, dict) else {}


def _format_tool_error(error: BaseException) -> str:
    """Return the error text for the model. Re-raises errors that stop the run."""
    if isinstance(error, FatalError | LimitReachedError):
        raise error
    if isinstance(error, ValidationError):
        error_details = (f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}" for detail in error.errors())
        return redaction.redact_secrets(f"Wrong arguments. {'; '.join(error_details)}")
    return redaction.describe_error(error)


def _report_failure(tool: str, reason: str) -> ToolResult:
    reason = truncate_to_tokens(reason, min(1000, get_tool_context().max_result_tokens))
    get_current_run().emit_event(ToolFailed(tool, reason))
    return build_failed_result(tool, reason)
