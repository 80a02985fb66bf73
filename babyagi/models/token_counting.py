"""Token estimates for messages, made without a tokenizer."""

import re
from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage

from babyagi.events import Json
from babyagi.models.images import MAX_IMAGE_TOKENS, TYPICAL_IMAGE_TOKENS, count_images, is_image
from babyagi.text import count_tokens, to_json

MESSAGE_OVERHEAD_TOKENS = 12  # The chat template's overhead per message.


def compute_max_input_tokens(messages: Sequence[BaseMessage], tools: Sequence[Json], schema: Json | None = None) -> int:
    """Return an upper bound on a request's input tokens: at most 1 token per byte."""
    text = "".join(map(serialize_message, messages)) + to_json([tools, schema])
    overhead_tokens = MESSAGE_OVERHEAD_TOKENS * (len(messages) + len(tools) + 1)
    return len(text.encode(errors="replace")) + overhead_tokens + MAX_IMAGE_TOKENS * count_images(*messages)


def count_message_tokens(messages: Sequence[BaseMessage]) -> int:
    text_tokens = sum(count_tokens(serialize_message(message)) + MESSAGE_OVERHEAD_TOKENS for message in messages)
    return text_tokens + TYPICAL_IMAGE_TOKENS * count_images(*messages)


def count_dense_message_tokens(messages: Sequence[BaseMessage]) -> int:
    """Estimate for a small vocabulary: 1 token per digit or symbol, and over 2 per Chinese character."""
    return _count_dense_tokens("".join(map(serialize_message, messages))) + MESSAGE_OVERHEAD_TOKENS * len(messages)


def _count_dense_tokens(text: str) -> int:
    encoded_text = text.encode(errors="replace")
    letter_count, non_ascii_count, space_count = (
        len(re.findall(pattern, encoded_text)) for pattern in (rb"[A-Za-z]", rb"[\x80-\xff]", rb" ")
    )
    symbol_count = len(encoded_text) - letter_count - non_ascii_count - space_count
    return letter_count * 2 // 7 + non_ascii_count * 3 // 4 + symbol_count


def estimate_billed_tokens(text: str) -> int:
    """Return a token count of `text` that errs high for prose, digits and CJK text alike."""
    return max(count_tokens(text), _count_dense_tokens(text))


def estimate_input_tokens(messages: Sequence[BaseMessage], tools: Sequence[Json], schema: Json | None = None) -> int:
    """Return the input tokens to charge for a request whose usage was not reported."""
    text = "".join(map(serialize_message, messages)) + to_json([tools, schema])
    overhead_tokens = MESSAGE_OVERHEAD_TOKENS * (len(messages) + len(tools) + 1)
    return estimate_billed_tokens(text) + overhead_tokens + MAX_IMAGE_TOKENS * count_images(*messages)


def serialize_message(message: BaseMessage) -> str:
    calls = message.tool_calls if isinstance(message, AIMessage) else None
    content = message.content
    text = content if isinstance(content, str) else to_json([block for block in content if not is_image(block)])
    return text + (to_json(calls) if calls else "")
