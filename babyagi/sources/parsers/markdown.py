"""Parsing plain text and Markdown."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from babyagi.documents import Document
from babyagi.sources.parsers.chunking import PassageWriter
from babyagi.sources.parsers.dates import parse_date

if TYPE_CHECKING:
    from markdown_it.token import Token

_FRONT_MATTER = re.compile(r"---\n((?:\w[\w -]*:.*\n)(?:.*\n){0,50}?)---\n")
_BLOCK_MARKUP = re.compile(r"^ {0,3}(?:#|```|~~~|[=|:-][ =|:-]+$)", re.MULTILINE)
_CELL_DELIMITER = re.compile(r"(?<!\\)\|")
_URL = re.compile(r"https?://[^\s<>\"'`)\]]+")
_LIST_MARKER = re.compile(r"\s*(?:[-*+•◦▪>|]|\(?\w{1,2}[.)]\s|\d+(?:\.\d+)+\s)")
_MIN_WRAPPED_LINE_BYTES = 55


def parse_text(uri: str, text: str, *, markdown: bool = True) -> Document:
    """Parses `text` as Markdown or, for source code and logs, as blocks that keep their line breaks."""
    writer = PassageWriter()
    metadata = {}
    first_heading = ""
    if markdown and (front_matter := _FRONT_MATTER.match(text)):
        fields = (line.partition(":") for line in front_matter[1].split("\n"))
        metadata = {key: value.strip(" \"'") for key, _, value in fields}
        writer.add_paragraph(front_matter[1].strip())
        text = text[front_matter.end() :]
    if markdown:
        first_heading = _write_markdown(writer, text)
    else:
        for block in text.split("\n\n"):
            writer.add_paragraph(block)
    title = metadata.get("title") or first_heading
    return Document(
        uri, writer.build_passages(), title, date=parse_date(metadata.get("date", "")), links=extract_links(text)
    )


def extract_links(text: str) -> list[str]:
    return list(dict.fromkeys(url.rstrip(".,;:") for url in _URL.findall(text)))


def _write_markdown(writer: PassageWriter, text: str) -> str:
    """Writes headings, code blocks and tables, and all other lines as prose. Returns the first heading."""
    from markdown_it import MarkdownIt

    # Lists and quotations are written as prose, so parsing them would only cost time.
    parser = MarkdownIt("zero").enable(["code", "fence", "heading", "hr", "lheading", "table"]).disable("inline")
    tokens = parser.parse(text) if _BLOCK_MARKUP.search(text) else []
    lines = re.split(r"\r\n?|\n", text)
    first_heading = ""
    next_line_index = 0
    for index, token in enumerate(tokens):
        if not token.map or token.type not in ("heading_open", "fence", "table_open", "hr"):
            continue
        start, end = token.map
        if token.type == "heading_open" and end - start > 2:  # A paragraph of plain text above a rule.
            continue
        _write_prose(writer, lines[next_line_index:start])
        next_line_index = end
        if token.type == "heading_open":
            writer.add_heading(int(token.tag[1]), tokens[index + 1].content)
            first_heading = first_heading or tokens[index + 1].content
        elif token.type == "fence":
            writer.add_paragraph(token.content.rstrip())
        elif token.type == "table_open":
            header, *rows = _extract_table_rows(tokens, index)
            for row, line in zip(rows, lines[start + 2 : end], strict=False):
                # The parser discards cells that have no header.
                row += map(str.strip, _CELL_DELIMITER.split(line.strip().removeprefix("|"))[len(header) :])
            writer.add_table(header, rows)
    _write_prose(writer, lines[next_line_index:])
    return first_heading


def _extract_table_rows(tokens: Sequence[Token], index: int) -> list[list[str]]:
    rows: list[list[str]] = []
    while (token := tokens[index]).type != "table_close":
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "inline":
            rows[-1].append(token.content)
        index += 1
    return rows


def _write_prose(writer: PassageWriter, lines: list[str]) -> None:
    for has_text, paragraph_lines in groupby(lines, lambda line: bool(line.strip())):
        if has_text:
            writer.add_paragraph(_unwrap_lines(list(paragraph_lines)))


def _unwrap_lines(lines: list[str]) -> str:
    """Joins hard-wrapped lines, and keeps the line breaks of lists and tables."""
    parts = []
    previous_line = ""
    for line in lines:
        first_char = line.lstrip()[0]
        continues_sentence = first_char.islower() and len(previous_line) > _MIN_WRAPPED_LINE_BYTES / 2
        if _LIST_MARKER.match(line) or not (continues_sentence or (_is_wrapped(previous_line) and "\t" not in line)):
            parts += ["\n", line.rstrip()]
        else:
            is_cjk = previous_line[-1] > "\u2e7f" and "\u2e7f" < first_char < "\uac00"
            is_hyphenated = previous_line[-1] == "-" and previous_line[-2].isalpha()
            parts += ["" if is_cjk or is_hyphenated else " ", line.strip()]
        previous_line = line.strip()
    return "".join(parts[1:])


def _is_wrapped(line: str) -> bool:
    return len(line.encode(errors="replace")) >= _MIN_WRAPPED_LINE_BYTES and (line[-1].isalpha() or line[-1] in ",，、")
