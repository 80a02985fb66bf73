"""Request rules of Anthropic's Messages API: thinking block binding and output schemas."""

import hashlib
import json
from collections.abc import Sequence

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage

from babyagi.events import Json

PREFIX_HASH_KEY = "prefix_hash"  # In a message's additional_kwargs: the hash of the request that produced it.


def is_claude(llm: BaseChatModel) -> bool:
    return llm._llm_type == "anthropic-chat"


def drop_stale_thinking(
    model_name: str, tools: Sequence[Json], messages: Sequence[BaseMessage]
) -> tuple[list[BaseMessage], str]:
    """Return `messages` without the thinking blocks whose prefix has changed, and the hash of that request.

    Claude binds a thinking block to the tools and messages before it, and answers 400 if they differ. They do after
    a retry prompt, a truncated tool result, or a resume that changes the date in the prompt.
    """
    digest = hashlib.sha256(_serialize([model_name, tools]))
    valid_messages = []
    for message in messages:
        if isinstance(message.content, list) and message.additional_kwargs.get(PREFIX_HASH_KEY) != digest.hexdigest():
            content = [block for block in message.content if not _is_thinking(block)]
            message = message.model_copy(update={"content": content})
        valid_messages.append(message)
        digest.update(_serialize([message.type, message.content, getattr(message, "tool_calls", None)]))
    return valid_messages, digest.hexdigest()


def _is_thinking(block: str | Json) -> bool:
    return isinstance(block, dict) and block.get("type") in ("thinking", "redacted_thinking")


def _serialize(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, default=str).encode()


def build_output_format(schema: Json) -> Json | None:
    """Return `schema` as an `output_config.format`, or None if Claude's schema subset cannot express it."""
    from anthropic import transform_schema

    if _has_open_object(schema):
        return None
    try:
        return {"type": "json_schema", "schema": transform_schema(schema)}
    except ValueError, TypeError, AssertionError:
        return None


def _has_open_object(node: object) -> bool:
    """Claude forbids additional properties, which would force a free-form mapping to be empty."""
    if isinstance(node, list):
        return any(map(_has_open_object, node))
    if not isinstance(node, dict):
        return False
    is_open = node.get("type") == "object" and (node.get("additionalProperties") or not node.get("properties"))
    return bool(is_open) or _has_open_object(list(node.values()))
