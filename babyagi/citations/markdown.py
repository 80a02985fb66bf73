"""Markdown escaping, removal of remote content, and tracking of code fences."""

import re
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from babyagi.reports import SUBSCRIPT_REGEX
from babyagi.text import collapse_whitespace

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

CODE_SPAN_REGEX = r"(?<![`\\])(?P<ticks>`{1,5})(?!`).{1,500}?(?<!`)(?P=ticks)(?!`)"
LOCAL_PATH_PATTERN = re.compile(r"(?!//)[\w./%#-]+")
LINE_PREFIX_PATTERN = re.compile(
    r"(?:\s*(?:>|[-*+•](?=\s)|#{1,6}(?=\s)|(?:\*\*)?\d{1,3}(?:[.)](?:\*\*)?(?=\s)|[、）])))*\s*"
)
_DELIMITER_ROW_PATTERN = re.compile(r"(?=.*\|)(?=.*-)[\s|:-]+")
_SAFE_TAG_REGEX = r"<(?!(?i:style|script))/?[A-Za-z]\w*\s?/?>"
_REMOTE_CONTENT_PATTERN = re.compile(
    rf"(?P<safe>\\.|{CODE_SPAN_REGEX}|{_SAFE_TAG_REGEX}|<https?://[^\s<>`]*>|!(?=\[[^\[\]`\\]*\]\({LOCAL_PATH_PATTERN.pattern}\)))"
    r"|<(?=[A-Za-z/!?])|!(?=\[)|`"
)


@cache
def _get_parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    return MarkdownIt()


def is_delimiter_row(line: str) -> bool:
    """Return whether `line` is the row that separates a table's header from its body."""
    return bool(_DELIMITER_ROW_PATTERN.fullmatch(line))


def escape_markdown(text: str) -> str:
    """Return `text` on one line, with Markdown syntax escaped."""
    return escape_special_characters(collapse_whitespace(text))


def escape_markdown_outside_code(text: str) -> str:
    """Like `escape_markdown`, but leave code spans unescaped so that a command can be copied."""
    segments = re.split(r"(?<= )(`[^`]+`)(?=[ .,;)]|$)", collapse_whitespace(text))
    return "".join(
        segment if index % 2 else escape_special_characters(segment) for index, segment in enumerate(segments)
    )


def escape_false_marks(text: str, reference_count: int) -> str:
    """Escape each bracketed number in `text`, such as the list `[1]`, that would read as one of the references."""
    return re.sub(
        rf"\\.|{CODE_SPAN_REGEX}|{SUBSCRIPT_REGEX}|\[(?P<number>[1-9][0-9]{{0,4}})\](?!\()",
        lambda match: f"\\{match[0]}" if match["number"] and int(match["number"]) <= reference_count else match[0],
        text,
    )


def escape_special_characters(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|~]|&(?=#?\w+;)|(?<!\w)_|_(?!\w)", r"\\\g<0>", text)


def unwrap_paragraphs(markdown: str) -> str:
    """Return `markdown` with the lines of each paragraph joined, so that no sentence spans a line break."""
    lines = re.split(r"\r\n|\r|\n", markdown)
    continuation_indexes = {
        index
        for token in _get_parser().parse(markdown)
        if token.type == "paragraph_open" and token.map
        for index in range(token.map[0] + 1, token.map[1])
        # Table rows and the entries of a source list are not separate blocks in CommonMark.
        if "|" not in lines[index] and not re.match(r"\s*\[\^?\d+\]:? ", lines[index])
    }
    return "".join(
        f" {line.lstrip('> ')}" if index in continuation_indexes else f"\n{line}" for index, line in enumerate(lines)
    ).lstrip("\n")


def sanitize_line(line: str) -> str:
    """Escape the remote images, resource-loading HTML and link definitions in `line`."""
    line = _REMOTE_CONTENT_PATTERN.sub(
        lambda match: match["safe"] or ("!\\" if match[0] == "!" else f"\\{match[0]}"), line
    )
    line = re.sub(rf"^(?>{LINE_PREFIX_PATTERN.pattern})(?=<(?!https?:)|\[[^\]]*\]:)", r"\g<0>\\", line)
    # Code span boundaries depend on links and table cells, so confirm the result with a full parser.
    if any(map(_has_remote_content, {line, *line.split("|")})):
        return line.replace("<", "&lt;").replace("![", "!\\[")
    return line


def map_sanitized_offsets(line: str, sanitized_line: str) -> Sequence[int]:
    """Return the offset in `sanitized_line` of each offset in `line`. Sanitizing only inserts, and replaces "<"."""
    if line == sanitized_line:
        return range(len(line) + 1)
    offsets = [0]
    for character in line:
        offset = offsets[-1]
        while character != "\\" and sanitized_line.startswith("\\", offset):
            offset += 1
        offsets.append(offset + (len("&lt;") if character == "<" and sanitized_line.startswith("&", offset) else 1))
    return offsets


def _has_remote_content(text: str) -> bool:
    return ("<" in text or "![" in text) and any(
        (token.type == "image" and not LOCAL_PATH_PATTERN.fullmatch(str(token.attrs["src"])))
        or (token.type == "html_inline" and not re.fullmatch(_SAFE_TAG_REGEX, token.content))
        for token in _get_parser().parseInline(text)[0].children or []
    )


class CodeFenceTracker:
    """Determines incrementally whether each line is inside a fenced code block."""

    def __init__(self) -> None:
        self._block_lines: list[str] = []  # The context needed to classify the next line.
        self._fence_indent: str | None = None  # The line prefix of the open fence, if any.

    def is_fenced(self, line: str) -> bool:
        has_fence_marker = "```" in line or "~~~" in line
        if self._fence_indent is not None and not has_fence_marker and line.startswith(self._fence_indent):
            return True
        if self._fence_indent is None and line[:1].strip() and self._block_lines and not self._block_lines[-1].strip():
            self._block_lines.clear()
        self._block_lines.append(line)
        if self._fence_indent is None and not has_fence_marker:
            return False
        last_index = len(self._block_lines) - 1
        tokens = _get_parser().parse("\n".join(self._block_lines).replace("<", "x") + "\n")
        for token in tokens:
            if token.type == "fence" and token.map and token.map[0] <= last_index < token.map[1]:
                is_closed = token.content.count("\n") < last_index - token.map[0]
                indent = re.sub(r"[^>\s]", " ", self._block_lines[token.map[0]].partition(token.markup)[0])
                self._fence_indent = None if is_closed else indent
                return True
        self._fence_indent = None
        return False
