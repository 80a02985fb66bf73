"""Accumulation of a streamed reply: its answer text, size, finish reason and usage."""

import re
from collections.abc import Callable, Iterator
from typing import Any, cast

from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.messages.ai import add_ai_message_chunks

from babyagi.events import Json
from babyagi.models.client import ModelClient
from babyagi.models.error_classification import IncompleteStreamError
from babyagi.models.pricing import Usage

FILTERED_REASONS = {"content_filter", "sensitive", "refusal"}
MAX_TOKENS_REASONS = {"length", "max_tokens", "incomplete"}
TRUNCATED_REASONS = {"model_context_window_exceeded", *MAX_TOKENS_REASONS, *FILTERED_REASONS}
FAILED_REASONS = {"error", "failed", "network_error", "insufficient_system_resource"}
NON_STANDARD_TIERS = ("priority", "fast", "flex")
_CJK_CHARACTER = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]")


class ReplyStream:
    """Collects the chunks of one reply, and passes each piece of the answer to `on_text`."""

    def __init__(self, client: ModelClient, max_output_tokens: int, on_text: Callable[[str], None]) -> None:
        self.chunks: list[AIMessage] = []
        self.exceeded_limit = False
        self.has_reasoning_text = False
        self._client = client
        self._max_output_tokens = max_output_tokens
        self._on_text = on_text
        self._output_pieces: list[str] = []
        self._token_count = 0.0
        self._commentary_indexes: set[int | None] = set()
        self._answer_parts: dict[int | None, list[str]] = {}

    def add_chunk(self, chunk: AIMessage) -> None:
        """Record `chunk`. Set `exceeded_limit` if it adds output to a reply already over `max_output_tokens`."""
        self.chunks.append(chunk)
        reasoning = "".join(_iter_reasoning(chunk))
        self.has_reasoning_text |= bool(reasoning)
        arguments = "".join(call["args"] or "" for call in getattr(chunk, "tool_call_chunks", ()))
        if output := chunk.text + reasoning + arguments:
            self.exceeded_limit = self._token_count > self._max_output_tokens
            self._output_pieces.append(output)
            self._token_count += self._count_tokens(output)
        if not self._client.uses_responses_api:
            self._add_answer_text(None, chunk.text)
            return
        for block in _get_blocks(chunk, "text"):
            if block.get("phase") == "commentary":
                self._commentary_indexes.add(block.get("index"))
            elif block.get("index") not in self._commentary_indexes:
                self._add_answer_text(block.get("index"), block.get("text", ""))

    def _count_tokens(self, text: str) -> float:
        """Underestimate, so that a compliant server is not interrupted, until the server has ignored a limit."""
        if self._client.ignores_output_limit:
            return len(text.encode(errors="replace")) / 3  # As `count_tokens`, without rounding each piece.
        return len(text) / 6 + len(_CJK_CHARACTER.findall(text)) / 3

    def _add_answer_text(self, index: int | None, text: str) -> None:
        if text:
            self._answer_parts.setdefault(index, []).append(text)
            if len(self._answer_parts) == 1:
                self._on_text(text)

    def flush_text(self) -> str:
        """Return the answer, after emitting the distinct messages that follow the first. Call it once."""
        parts = list(dict.fromkeys("".join(pieces) for pieces in self._answer_parts.values()))
        for part in parts[1:]:
            self._on_text(f"\n\n{part}")
        return "\n\n".join(parts)

    def merge_chunks(self) -> AIMessage:
        if not self.chunks:
            raise IncompleteStreamError("the reply was empty")
        chunks = cast(list[AIMessageChunk], self.chunks)
        return add_ai_message_chunks(*chunks) if len(chunks) > 1 else chunks[0]

    @property
    def output(self) -> str:
        """All generated text that was received, including reasoning and tool call arguments."""
        return "".join(self._output_pieces)

    @property
    def has_output(self) -> bool:
        return bool(self._output_pieces) or any(_get_blocks(chunk, "reasoning") for chunk in self.chunks)

    @property
    def finish_reason(self) -> str:
        """Read per chunk, because merging concatenates a repeated reason. An abnormal reason takes precedence."""
        reasons = list(filter(None, map(_get_finish_reason, self.chunks)))
        abnormal_reasons = [reason for reason in reasons if reason in TRUNCATED_REASONS | FAILED_REASONS]
        return (abnormal_reasons or reasons or [""])[-1]

    @property
    def refusal(self) -> str | None:
        """The model's explanation if it refused to answer."""
        if all(chunk.response_metadata.get("normalized_finish_reason") != "refusal" for chunk in self.chunks):
            return None
        pieces = [block["refusal"] for chunk in self.chunks for block in _get_blocks(chunk, "refusal")]
        pieces += [chunk.additional_kwargs.get("refusal") or "" for chunk in self.chunks]
        return "".join(pieces) or "it gave no reason"

    @property
    def last_usage(self) -> Usage | None:
        """The final usage report. In OpenAI's protocol each report is a running total, so reports are not summed."""
        return next(filter(None, map(extract_usage, reversed(self.chunks))), None)


def _get_blocks(message: AIMessage, block_type: str) -> list[Json]:
    blocks = message.content if isinstance(message.content, list) else []
    return [block for block in blocks if isinstance(block, dict) and block.get("type") == block_type]


def _iter_reasoning(chunk: AIMessage) -> Iterator[str]:
    yield chunk.additional_kwargs.get("reasoning_content") or ""
    yield from (block.get("thinking") or "" for block in _get_blocks(chunk, "thinking"))


def _get_finish_reason(message: AIMessage) -> str:
    metadata = message.response_metadata
    if (metadata.get("incomplete_details") or {}).get("reason") == "content_filter":
        return "content_filter"
    keys = ("finish_reason", "stop_reason", "done_reason", "status")
    return next((str(reason).lower() for key in keys if (reason := metadata.get(key))), "")


def extract_usage(message: AIMessage) -> Usage | None:
    """Return the usage that `message` reports, or None if it reports no input tokens."""
    if not (usage := message.usage_metadata) or not usage["input_tokens"]:
        return None
    input_details: dict[str, Any] = dict(usage.get("input_token_details", {}))
    output_details: dict[str, Any] = dict(usage.get("output_token_details", {}))

    def sum_details(details: dict[str, Any], suffix: str) -> int:
        """LangChain prefixes these keys with the service tier or the cache lifetime."""
        return sum(count or 0 for key, count in details.items() if key.endswith(suffix))

    # Gemini counts reasoning only in total_tokens.
    unlisted_tokens = max(0, usage["total_tokens"] - usage["input_tokens"] - usage["output_tokens"])
    tiers = (message.response_metadata.get("service_tier"), *input_details)
    return Usage(
        usage["input_tokens"],
        usage["output_tokens"] + unlisted_tokens,
        sum_details(input_details, "cache_read"),
        max(sum_details(input_details, "cache_creation"), sum_details(input_details, "_input_tokens")),
        reasoning_tokens=sum_details(output_details, "reasoning") or unlisted_tokens,
        service_tier=next((tier for tier in tiers if tier in NON_STANDARD_TIERS), None),
        reported_dollars=message.response_metadata.get("reported_dollars", [None])[-1],
    )
