"""Extracts the answer text or JSON from model output."""

import json
import re
from collections.abc import Callable
from contextlib import suppress

from babyagi.events import Json

THINK_OPEN_TAG = "<think>"
THINK_CLOSE_TAG = "</think>"
_decoder = json.JSONDecoder(strict=False)


def strip_thinking(text: str) -> str:
    """Return the text after the thinking block, or "" while it is open. Some templates omit its opening tag."""
    if THINK_CLOSE_TAG in text:
        return strip_thinking(text.partition(THINK_CLOSE_TAG)[2].lstrip())
    stripped_text = text.lstrip()
    return "" if stripped_text.startswith(THINK_OPEN_TAG) or THINK_OPEN_TAG.startswith(stripped_text) else text


def extract_json(text: str) -> Json:
    """Return the last top-level JSON object in `text`, ignoring prose and fences. Raise ValueError if there is none."""
    last_object = None
    end_index = 0
    for start_match in re.finditer(r'\{\s*["}]', text):
        if start_match.start() >= end_index:
            try:
                last_object, end_index = _decoder.raw_decode(text, start_match.start())
            except json.JSONDecodeError as error:
                # An object nested in malformed JSON must not be returned as the answer.
                raise ValueError(f"its JSON is broken or cut off ({error.msg})") from None
    if not isinstance(last_object, dict):
        raise ValueError("it holds no JSON object")
    return last_object


class AnswerBuffer:
    """Joins the visible text of an answer and its continuations, and passes each new piece to `on_text`."""

    def __init__(self, on_text: Callable[[str], None]) -> None:
        self.text = ""
        self._on_text = on_text
        self._pending_text: str | None = ""

    def begin_reply(self) -> None:
        self._pending_text = ""

    def feed_text(self, piece: str) -> None:
        if self._pending_text is not None:
            self._pending_text += piece
            visible_text = (
                strip_thinking(self._pending_text) if self.text else strip_thinking(self._pending_text).lstrip()
            )
            if self.text.startswith(visible_text):  # A continuation may repeat the text from its start.
                return
            piece = visible_text.removeprefix(self.text)
            self._pending_text = None
        self.append_text(piece)

    def append_text(self, piece: str) -> None:
        self.text += piece
        self._on_text(piece)


def create_partial_json_parser(on_partial: Callable[[Json], None]) -> Callable[[str], None]:
    """Return a consumer of streamed JSON that calls `on_partial` each time an object in a list is complete."""
    pieces: list[str] = []

    def feed_text(piece: str) -> None:
        pieces.append(piece)
        if "}" in piece:
            text = strip_thinking("".join(pieces))
            partial_object = None
            with suppress(ValueError):
                partial_object = _decoder.decode(text[text.index("{") : text.rindex("}") + 1] + "]}")
            if partial_object:
                on_partial(partial_object)

    return feed_text
