"""Parsing JSON and JSON Lines into one passage per record."""

import json
from collections.abc import Iterator
from typing import Any

from babyagi.documents import Document, Passage
from babyagi.sources.parsers.chunking import PASSAGE_BYTES, PassageWriter, count_bytes
from babyagi.sources.parsers.errors import UnreadableContentError
from babyagi.sources.parsers.markdown import extract_links
from babyagi.text import collapse_whitespace

_MAX_DEPTH = 60
_NAME_KEYS = ("name", "title", "headline", "label", "id")


def load_json(text: str) -> Any:
    """Returns the value of `text` with numbers as their source strings, or None if `text` is not JSON."""
    try:
        return json.loads(text, parse_float=str, parse_int=str, strict=False)
    except ValueError, RecursionError:
        return None


def parse_json(uri: str, text: str) -> Document | None:
    """Returns None if `text` is neither JSON nor JSON Lines."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    value = load_json(text)
    if value is None:
        value = [load_json(line) for line in text.split("\n") if line.strip()]
        if None in value:
            return None
    writer = PassageWriter()
    write_json(writer, value)
    passages = writer.build_passages() or [
        Passage(collapse_whitespace(text)[:PASSAGE_BYTES])
    ]  # An empty list is a valid result.
    return Document(uri, passages, links=extract_links("\n".join(passage.text for passage in passages)))


def write_json(writer: PassageWriter, value: Any, name: str = "", level: int = 1) -> None:
    """Writes a record as one paragraph if it fits in a passage, and otherwise as a section under its name."""
    _check_depth(level)
    has_records = isinstance(value, list) and any(isinstance(item, dict) for item in value)
    if not has_records and (text := _format_if_short(value, name)) is not None:
        writer.add_paragraph(text)
    elif isinstance(value, list):
        for item in value:
            write_json(writer, item, name, level + 1)
    elif isinstance(value, dict):
        record_name = next((value[key] for key in _NAME_KEYS if isinstance(value.get(key), str)), "")
        writer.add_heading(level, ": ".join(filter(None, [name, record_name[:100]])))
        for key, item in value.items():
            write_json(writer, item, key, level + 1)
        writer.close_sections(level)
    else:
        writer.add_paragraph(f"{name}: {value}" if name else value)


def _check_depth(depth: int) -> None:
    if depth > _MAX_DEPTH:
        raise UnreadableContentError(f"its JSON is nested more than {_MAX_DEPTH} levels deep")


def _format_if_short(value: Any, name: str) -> str | None:
    text = f"{name}: " if name else ""
    for fragment in _serialize_value(value):
        text += fragment
        if count_bytes(text) > PASSAGE_BYTES:
            return None
    return text


def _serialize_value(value: Any, depth: int = 0) -> Iterator[str]:
    if not isinstance(value, dict | list):
        yield value if isinstance(value, str) else json.dumps(value)
        return
    _check_depth(depth)
    brackets = ("", "") if value and not depth else "{}" if isinstance(value, dict) else "[]"
    yield brackets[0]
    for index, item in enumerate(value):
        yield "; " if index else ""
        if isinstance(value, dict):
            yield f"{item}: "
        yield from _serialize_value(value[item] if isinstance(value, dict) else item, depth + 1)
    yield brackets[1]
