"""Translates a request into a provider's options, and streams it through a LangChain chat model."""

import asyncio
import json
import secrets
import sys
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, TypeGuard, cast

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from babyagi.errors import BabyAGIError
from babyagi.events import Json
from babyagi.models.claude import PREFIX_HASH_KEY, build_output_format, drop_stale_thinking, is_claude
from babyagi.models.client import ModelClient
from babyagi.models.error_classification import IncompleteStreamError, PartialReplyError, classify_error
from babyagi.models.images import count_images
from babyagi.models.pricing import Usage
from babyagi.models.stream import (
    FAILED_REASONS,
    FILTERED_REASONS,
    MAX_TOKENS_REASONS,
    TRUNCATED_REASONS,
    ReplyStream,
    extract_usage,
)
from babyagi.models.token_counting import (
    MESSAGE_OVERHEAD_TOKENS,
    compute_max_input_tokens,
    estimate_billed_tokens,
    estimate_input_tokens,
    serialize_message,
)
from babyagi.text import to_json

if TYPE_CHECKING:
    from langchain_openai.chat_models.base import BaseChatOpenAI

METERED_CALL_TAG = "babyagi"  # Tags a call that the gateway has already metered.


class Completion(TypedDict):
    """A reply in the form that the journal stores."""

    model: str
    text: str
    calls: list[Json]  # Each has id, name, and either args or the unparsable `raw` string.
    cut: bool
    filtered: NotRequired[bool]
    refusal: NotRequired[str]
    echo: Json  # Message fields to send back with the tool results, such as reasoning.


def is_openai_model(llm: BaseChatModel) -> TypeGuard[BaseChatOpenAI]:
    module = sys.modules.get("langchain_openai.chat_models.base")
    return module is not None and isinstance(llm, module.BaseChatOpenAI)


def build_log_message(message: BaseMessage) -> Json:
    calls = {"calls": message.tool_calls} if isinstance(message, AIMessage) and message.tool_calls else {}
    images = {"images": image_count} if (image_count := count_images(message)) else {}
    return {"role": message.type, "content": message.text, **calls, **images}


@dataclass
class ProviderRequest:
    """A request reduced to the options that `client` supports."""

    client: ModelClient
    messages: list[BaseMessage]
    tools: Sequence[Json]
    schema: Json | None
    effort: str | None
    is_cacheable: bool  # A later request may extend this prompt, so caching it can pay off.
    uses_reasoning: bool

    def __post_init__(self) -> None:
        client = self.client
        is_openai = is_openai_model(self.client.llm)
        is_anthropic = is_claude(self.client.llm)

        def select_first_supported(*options: str, is_supported: bool = is_openai) -> list[str]:
            return [option for option in options if is_supported and option not in client.unsupported_options][:1]

        sampling_options = client.sampling_options | (
            {} if client.temperature is None else {"temperature": client.temperature}
        )
        forbids_sampling = self.effort not in (None, "none") and not client.provider.reasoning_efforts
        self.sampling_options = {
            name: value
            for name, value in sampling_options.items()
            if not (forbids_sampling or name in client.unsupported_options)
        }
        has_structured_output = is_anthropic and (client.llm.profile or {}).get("structured_output")
        self.output_format = build_output_format(self.schema) if self.schema and has_structured_output else None
        can_switch_api = client.provider.supports_responses_api and not client.uses_responses_api
        is_schema_rejected = client.provider.rejects_root_union and "anyOf" in (self.schema or {})
        json_options = ("json_object",) if is_schema_rejected else ("json_schema", "json_object")
        self.options = {
            "output_limit",
            *select_first_supported("stream_options"),
            *select_first_supported("max_tokens"),
            *(select_first_supported(*json_options) if self.schema else []),
            *select_first_supported("json_schema", is_supported=bool(self.output_format)),
            *(
                select_first_supported("reasoning_effort", is_supported=is_openai or is_anthropic)
                if self.effort
                else []
            ),
            *(
                select_first_supported("prompt_cache_options")
                if client.charges_for_cache_writes and not self.is_cacheable
                else []
            ),
            *select_first_supported("cache_control", is_supported=is_anthropic and self.is_cacheable),
            *self.sampling_options,
            *(["chat_completions"] if can_switch_api else []),
            *(["tools"] if self.tools else []),
            *(["images"] if count_images(*self.messages) else []),
        }
        if self.schema and "json_schema" not in self.options:
            self.messages = [
                *self.messages,
                HumanMessage(f"Reply with only JSON of this schema: {to_json(self.schema)}"),
            ]
        self.echo_metadata: Json = {}
        if is_anthropic:
            self.messages, prefix_hash = drop_stale_thinking(client.name, self.tools, self.messages)
            self.echo_metadata[PREFIX_HASH_KEY] = prefix_hash

    @property
    def max_input_tokens(self) -> int:
        return compute_max_input_tokens(self.messages, self.tools, self.schema)

    async def send_request(
        self, max_output_tokens: int, on_text: Callable[[str], None], keep_partial_text: bool
    ) -> tuple[Completion, Usage | None]:
        """Stream one reply. With `keep_partial_text`, text before a transient error is returned as truncated."""
        client = self.client
        reply = ReplyStream(client, max_output_tokens, on_text)
        try:
            await self._read_stream(max_output_tokens, reply)
            message = reply.merge_chunks()
            finish_reason = "length" if reply.exceeded_limit else reply.finish_reason
            if finish_reason in FAILED_REASONS or (not finish_reason and is_openai_model(client.llm)):
                raise IncompleteStreamError("the stream ended without a successful finish reason")
        except BabyAGIError:
            raise
        except Exception as error:
            if not reply.has_output:
                raise
            is_transient = classify_error(error, client.provider).kind in ("transient", "rate_limited")
            if keep_partial_text and is_transient and (text := reply.flush_text()).strip():
                return Completion(model=client.name, text=text, calls=[], cut=True, echo={}), None
            raise PartialReplyError(error) from error
        calls = _extract_tool_calls(message)
        text = reply.flush_text()
        echo = {"content": message.content, "additional_kwargs": message.additional_kwargs | self.echo_metadata}
        completion = Completion(
            model=client.name,
            text=text,
            calls=calls,
            cut=finish_reason in TRUNCATED_REASONS,
            echo=echo if calls else {},
        )
        if finish_reason in FILTERED_REASONS:
            completion["filtered"] = True
        if not (text or calls) and (refusal := reply.refusal):
            completion["refusal"] = refusal
        usage = reply.last_usage if is_openai_model(client.llm) else extract_usage(message)
        if usage is None or reply.exceeded_limit:
            usage = self._estimate_usage(reply, message, max_output_tokens)
        client.ignores_output_limit |= reply.exceeded_limit
        # A local model's context window is too small to set tokens aside before reasoning has truncated a reply.
        client.is_reasoning_model |= bool(usage.reasoning_tokens or reply.has_reasoning_text) and not client.is_local
        return completion, usage

    def _estimate_usage(self, reply: ReplyStream, message: AIMessage, max_output_tokens: int) -> Usage:
        """Count what was sent and received. Reasoning that was not streamed counts up to `max_output_tokens`."""
        output_tokens = estimate_billed_tokens(reply.output or serialize_message(message))
        output_tokens += MESSAGE_OVERHEAD_TOKENS * (1 + len(message.tool_calls))
        if reply.finish_reason in MAX_TOKENS_REASONS and not reply.exceeded_limit:
            output_tokens = max_output_tokens
        elif self.uses_reasoning and not reply.has_reasoning_text:
            output_tokens = max(output_tokens, max_output_tokens)
        return Usage(estimate_input_tokens(self.messages, self.tools, self.schema), output_tokens, is_estimate=True)

    async def _read_stream(self, max_output_tokens: int, reply: ReplyStream) -> None:
        model, arguments = (
            self._build_openai_call(max_output_tokens)
            if is_openai_model(self.client.llm)
            else self._build_generic_call(max_output_tokens)
        )
        stream = cast(
            AsyncGenerator[AIMessage], model.astream(self.messages, {"tags": [METERED_CALL_TAG]}, **arguments)
        )
        loop = asyncio.get_running_loop()
        async with asyncio.timeout(self.client.timeout) as idle_timeout, aclosing(stream):
            async for chunk in stream:
                idle_timeout.reschedule(loop.time() + self.client.timeout)
                reply.add_chunk(chunk)
                if reply.exceeded_limit:
                    break

    def _build_openai_call(self, max_output_tokens: int) -> tuple[Any, Json]:
        client = self.client
        options = self.options
        assert is_openai_model(client.llm)
        arguments: Json = {"tools": list(self.tools)} if self.tools else {}
        body = dict(client.llm.extra_body or {})
        arguments |= self.sampling_options
        if "reasoning_effort" in options:
            arguments["reasoning_effort"] = self.effort
        if "prompt_cache_options" in options:
            body.setdefault("prompt_cache_options", {"mode": "explicit"})
        # In `extra_body`, these two bypass LangChain's renaming and its slower, stricter parser.
        target_arguments = arguments if client.uses_responses_api else body
        target_arguments["max_tokens" if "max_tokens" in options else "max_completion_tokens"] = max_output_tokens
        if "json_schema" in options:
            # Some compatible servers require a root type, which a union of objects lacks.
            schema = {"type": "object"} | self.schema if self.schema and "anyOf" in self.schema else self.schema
            json_schema = {"name": "reply", "schema": schema, "strict": False}
            target_arguments["response_format"] = {"type": "json_schema", "json_schema": json_schema}
        elif "json_object" in options:
            target_arguments["response_format"] = {"type": "json_object"}
        if not client.uses_responses_api:
            arguments["stream_usage"] = "stream_options" in options
        return client.llm, arguments | {"extra_body": body, "timeout": client.timeout}

    def _build_generic_call(self, max_output_tokens: int) -> tuple[Any, Json]:
        llm = self.client.llm
        limit_fields = {"max_tokens", "max_output_tokens", "max_new_tokens", "num_predict"} & type(
            llm
        ).model_fields.keys()
        overrides: Json = dict.fromkeys(limit_fields, max_output_tokens)
        if "temperature" in type(llm).model_fields and self.client.temperature is not None:
            overrides["temperature"] = self.sampling_options.get("temperature")
        llm = llm.model_copy(update=overrides) if overrides else llm
        arguments: Json = {}
        if "cache_control" in self.options:
            arguments["cache_control"] = {"type": "ephemeral"}
        if "reasoning_effort" in self.options:
            arguments["reasoning_effort"] = self.effort
        if "json_schema" in self.options:
            arguments["output_config"] = {"format": self.output_format}
        return (llm.bind_tools(list(self.tools)) if self.tools else llm), arguments


def _extract_tool_calls(message: AIMessage) -> list[Json]:
    # LangChain repairs truncated JSON by guessing, so the raw arguments are parsed again.
    raw_calls = getattr(message, "tool_call_chunks", None) or [*message.tool_calls, *message.invalid_tool_calls]
    calls = []
    for call in raw_calls:
        try:
            arguments = call["args"] if isinstance(call["args"], dict) else json.loads(call["args"] or "{}")
        except ValueError:
            arguments = None
        call_fields = {"id": call["id"] or f"call_{secrets.token_hex(6)}", "name": call["name"] or ""}
        calls.append(call_fields | ({"args": arguments} if isinstance(arguments, dict) else {"raw": call["args"]}))
    return calls
