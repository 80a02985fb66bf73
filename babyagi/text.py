"""Token estimation, truncation, pluralization, tagging, JSON encoding and hashing of text."""

import hashlib
import json
import re
from typing import Any

MAX_WORD_CHARS = 200
OMISSION_MARKER = "\n[… {:,} characters left out …]\n"


def count_tokens(text: str) -> int:
    """Estimate tokens without a tokenizer. Overestimates for prose in any script."""
    return len(text.encode(errors="replace")) // 3 + 1


def truncate_to_tokens(text: str, max_tokens: int) -> str:
    """Return `text` within about `max_tokens`, replacing its middle with OMISSION_MARKER."""
    token_count = count_tokens(text)
    if token_count <= max_tokens:
        return text
    retained_chars = max(0, len(text) * (max_tokens - count_tokens(OMISSION_MARKER) - 4) // token_count)
    while True:
        tail_chars = retained_chars // 3
        start = _strip_partial_word(text[: retained_chars - tail_chars])
        end = _strip_partial_word(text[len(text) - tail_chars :][::-1])[::-1]
        truncated_text = start + OMISSION_MARKER.format(len(text) - len(start) - len(end)) + end
        if not retained_chars or count_tokens(truncated_text) <= max_tokens:
            return truncated_text
        retained_chars = retained_chars * 3 // 4


def _strip_partial_word(text: str) -> str:
    """Drop the trailing ASCII word, which truncation may have split into a wrong URL or number."""
    partial_word = re.search(r"(?<!\S)[!-~]*\Z", text[-MAX_WORD_CHARS:])
    return text[: len(text) - len(partial_word[0])] if partial_word and partial_word.start() else text


def truncate_to_chars(text: str, max_chars: int) -> str:
    """Return the first `max_chars` characters of `text`, followed by an ellipsis if any were omitted."""
    return text if len(text) <= max_chars else text[:max_chars] + "…"


def truncate_to_width(text: str, width: int) -> str:
    """Like `truncate_to_chars`, but the ellipsis counts towards `width`."""
    return text if len(text) <= width else truncate_to_chars(text, width - 1)


def format_count(count: int, noun: str) -> str:
    """Return `count` with thousands separators and `noun`, which takes an "s" unless `count` is 1."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


def wrap_in_tag(tag: str, text: str) -> str:
    """Wrap `text` in `tag`, escaping occurrences of that tag inside it."""
    escaped_text = re.sub(rf"<(?=\s*/?\s*{tag}\b)", "&lt;", text, flags=re.IGNORECASE)
    return f"<{tag}>\n{escaped_text}\n</{tag}>"


def to_json(value: Any) -> str:
    """Return compact JSON with non-ASCII characters unescaped."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)


def encode_json(value: object) -> bytes:
    """Return compact UTF-8 JSON, with dataclasses as objects. Blob keys hash it, so it must not change."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=vars).encode(errors="replace")


def compute_digest(*parts: Any) -> str:
    """Return a 16-digit hex hash of `parts`. Step paths and cache keys store it, so it must not change."""
    return hashlib.sha256(to_json(parts).encode(errors="replace")).hexdigest()[:16]
