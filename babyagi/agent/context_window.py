"""Fitting tool-loop turns into the context window."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage

from babyagi.agent.calling import Calling
from babyagi.agent.tool_execution import Turn
from babyagi.agent.tool_result import render_result
from babyagi.models.token_counting import count_message_tokens
from babyagi.text import count_tokens, truncate_to_tokens

MIN_RESULT_TOKENS = 60


def fit_turns(turns: Sequence[Turn], calling: Calling, max_tokens: int) -> list[BaseMessage]:
    """Return `turns` as messages within `max_tokens`: truncate the oldest results, then drop all but the last turn."""
    turns = [replace(turn, results=[render_result(result) for result in turn.results]) for turn in turns]
    turn_messages = [[*calling.messages(turn), *_build_image_messages(turn)] for turn in turns]
    token_counts = [count_message_tokens(messages) for messages in turn_messages]
    for index, turn in enumerate(turns):
        if sum(token_counts) <= max_tokens:
            break
        images = _build_image_messages(turn) if turn is turns[-1] else []
        available_tokens = max_tokens - sum(token_counts) + token_counts[index] - count_message_tokens(images)
        turn_messages[index] = [*_truncate_turn(turn, calling, available_tokens), *images]
        token_counts[index] = count_message_tokens(turn_messages[index])
    while len(token_counts) > 1 and sum(token_counts) > max_tokens:
        del turn_messages[0], token_counts[0]
    return [message for messages in turn_messages for message in messages]


def _truncate_turn(turn: Turn, calling: Calling, max_tokens: int) -> list[BaseMessage]:
    messages = calling.messages(turn)
    max_result_tokens = (
        min(max_tokens, max((count_tokens(result["text"]) for result in turn.results), default=0)) * 10 // 9 + 1
    )
    while count_message_tokens(messages) > max_tokens:
        max_result_tokens = max(MIN_RESULT_TOKENS, max_result_tokens * 9 // 10)
        results = [result.copy() for result in turn.results]
        for result in results:
            result["text"] = truncate_to_tokens(result["text"], max_result_tokens)
        messages = calling.messages(replace(turn, results=results))
        if max_result_tokens == MIN_RESULT_TOKENS:
            break
    return messages


def _build_image_messages(turn: Turn) -> list[BaseMessage]:
    """Return the images of `turn` in a user message, the only role in which most providers accept them."""
    blocks: list[Any] = [image for result in turn.results for image in result.get("images", ())]
    label = {"type": "text", "text": "The images that the tools returned:"}
    return [HumanMessage([label, *blocks])] if blocks else []
