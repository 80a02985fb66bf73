"""Renders untrusted Markdown for a terminal, without dropping any of its text."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import ClassVar

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich import box
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown, MarkdownElement, TableElement
from rich.syntax import Syntax
from rich.table import Column, Table
from rich.text import Text
from rich.theme import Theme

from babyagi.ui.escape import sanitize_for_terminal

MIN_COLUMN_WIDTH = 12
# Only the terminal's own palette is used, which is legible on both light and dark backgrounds.
THEME = Theme({"markdown.code": "cyan", "markdown.citation": "cyan", "markdown.warning": "bold red"})
_MARK_PATTERN = re.compile(
    r"(?P<citation>\[\d{1,5}\])|(?P<warning>\[(?:unverified|not (?:in|supported by) source[^\]]{0,600})\])"
)
# Raw HTML and link reference definitions stay text.
_PARSER = MarkdownIt("js-default", {"maxNesting": 20}).disable("reference")


class _Heading(Heading):
    LEVEL_ALIGN: ClassVar = dict.fromkeys(Heading.LEVEL_ALIGN, "default")


class _CodeBlock(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = Syntax("", self.lexer_name, theme="ansi_light").highlight(self.text.plain.rstrip("\n"))
        code.no_wrap = False
        yield code


class _Table(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        """Yield a grid that wraps its cells or, if the terminal is too narrow, each row as a list of fields."""
        headings = [cell.content for cell in self.header.row.cells] if self.header and self.header.row else []
        rows = [[cell.content for cell in row.cells] for row in self.body.rows] if self.body else []
        widths = [max(cell.cell_len for cell in column) for column in zip(headings, *rows, strict=True)]
        if not rows or sum(min(width, MIN_COLUMN_WIDTH) + 2 for width in widths) <= options.max_width:
            columns = [Column(heading, overflow="fold") for heading in headings]
            table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
            for row in rows:
                table.add_row(*row)
            yield table
            return
        for row in rows:
            for heading, cell in zip(headings, row, strict=True):
                yield Text.assemble((f"{heading.plain}: ", "bold"), cell)
            yield Text()


class TerminalMarkdown(Markdown):
    """Markdown that keeps line breaks, shows each link's address, and highlights citations and failed claims."""

    elements: ClassVar[dict[str, type[MarkdownElement]]] = Markdown.elements | {
        "heading_open": _Heading,
        "fence": _CodeBlock,
        "code_block": _CodeBlock,
        "table_open": _Table,
    }
    inlines = Markdown.inlines | _MARK_PATTERN.groupindex.keys()

    def __init__(self, markdown: str) -> None:
        super().__init__("", justify="default")
        self.parsed = _PARSER.parse(markdown)
        for token in self.parsed:
            token.children = token.children and list(_convert_inline_tokens(token.children))


def split_blocks(markdown: str) -> list[str]:
    """Split `markdown` before each top-level block. Appended text can change only the last item."""
    lines = markdown.split("\n")
    # An incomplete last line is not parsed: "2" would end a list that "2. Text" continues.
    tokens = _PARSER.parse("\n".join(lines[:-1]))
    start_indexes = [token.map[0] for token in tokens if token.map and not token.level][1:]
    if tokens and tokens[-1].type in ("paragraph_close", "heading_close", "table_close") and not lines[-2]:
        start_indexes.append(len(lines) - 1)
    return ["\n".join(lines[start:end]) for start, end in pairwise([0, *start_indexes, len(lines)])]


def _convert_inline_tokens(tokens: Iterable[Token]) -> Iterator[Token]:
    address_suffix = ""
    for token in tokens:
        # The parser decodes entities and an autolink's percent escapes, which can yield control characters.
        token.content = sanitize_for_terminal(token.content)
        match token.type:
            case "text":
                yield from _split_marks(re.sub("<br ?/?>", "\n", token.content))
            case "softbreak":
                yield _create_text_token("\n")
            case "image":
                yield _create_text_token(f"[Image: {token.content} ({token.attrs['src']})]")
            case "link_open":
                address = str(token.attrs["href"])
                address_suffix = "" if token.markup == "autolink" else f" ({address})"
                token.attrs["href"] = address if address.startswith(("http://", "https://")) else ""
                yield token
            case "link_close":
                yield from (_create_text_token(address_suffix), token)
            case _:
                yield token


def _split_marks(text: str) -> Iterator[Token]:
    position = 0
    for match in _MARK_PATTERN.finditer(text):
        yield _create_text_token(text[position : match.start()])
        yield Token("mark", str(match.lastgroup), 0, content=match[0])
        position = match.end()
    yield _create_text_token(text[position:])


def _create_text_token(text: str) -> Token:
    return Token("text", "", 0, content=text)
