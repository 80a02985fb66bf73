"""Grouping the text of an HTML body into sections, cards, lists and tables."""

import re
from dataclasses import dataclass

from lxml import etree

from babyagi.documents import Heading
from babyagi.sources.parsers.chunking import PASSAGE_BYTES, PassageWriter
from babyagi.sources.parsers.html.elements import (
    Element,
    contains_main_content,
    extract_text,
    get_icon_label,
    get_positive_integer,
    has_similar_sibling,
    is_boilerplate,
    is_callout,
    is_hidden,
    is_navigation,
    is_peripheral,
    is_superscript,
)
from babyagi.sources.parsers.html.tables import parse_table
from babyagi.sources.parsers.tabular import Table
from babyagi.sources.parsers.typography import format_subscript, format_superscript
from babyagi.text import collapse_whitespace

_HEADING_LEVELS = {f"h{level}": level for level in range(1, 7)}
_BLOCK_TAGS = {
    *_HEADING_LEVELS, "address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details",
    "dialog", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "header", "hr", "html", "legend",
    "li", "main", "nav", "ol", "option", "p", "pre", "section", "summary", "table", "td", "th", "tr", "ul",
}  # fmt: skip
_SKIPPED_TAGS = {
    "title", "script", "style", "template", "svg", "iframe", "canvas", "video", "audio", "annotation", "rt", "ix:header"
}  # fmt: skip
_STRIKETHROUGH_TAGS = {"s", "del", "strike"}
_SECTION_TAGS = {"section", "article", "aside", "li", "details", "footer"}
_PRICE = re.compile(r"\W*(?:\w+ )?(?:[A-Z]{0,2}[$€£¥₹] ?\d|\d[\d.,]* ?[$€£¥₹%]).{0,20}")
_AMOUNT = re.compile(r"[$€£¥₹] ?\d|\d ?[$€£¥₹]")
_LINE_BREAK = "\0"
_MIN_COLLAPSED_TEXT_CHARS = 80  # Shorter hidden inline text is a sort key, a tooltip or an alternative label.

type _Part = str | Heading | Table  # A Heading with no title ends a section.


@dataclass
class _OpenBlock:
    element: Element | None
    first_part_index: int
    is_peripheral: bool = False
    is_hidden: bool = False
    next_item_number: int | None = None  # Set in an ordered list.


class _BodyWalker:
    """Visits elements without recursion, because real pages nest deeper than Python's recursion limit."""

    def __init__(self, *, is_in_cell: bool = False) -> None:
        self._is_in_cell = is_in_cell
        self._parts: list[_Part] = []
        self._open_blocks = [_OpenBlock(None, 0)]
        self._line_fragments: list[str] = []
        self._has_only_links = True
        self._link_depth = 0
        self._preformatted_depth = 0

    def collect_parts(self, root: Element) -> list[_Part]:
        walker = etree.iterwalk(root, events=("start", "end"))
        skipped_element = None
        for event, element in walker:
            if event == "start":
                if not self._enter_element(element):
                    skipped_element = element
                    walker.skip_subtree()
                continue
            if element is not skipped_element:
                self._exit_element(element)
            if element is not root:
                self._append_text(element.tail)
        self._end_line()
        return self._parts

    def _enter_element(self, element: Element) -> bool:
        """Returns whether to visit the element's content."""
        tag = element.tag
        # Hidden blocks are mostly tabs and accordions, so they are kept with a label.
        is_collapsed = is_hidden(element) and not contains_main_content(element)
        is_short = is_collapsed and len(extract_text(element)) < _MIN_COLLAPSED_TEXT_CHARS
        if is_short and (self._is_in_cell or _is_inline(element)):
            return False
        if self._is_in_cell and (label := get_icon_label(element)):
            self._append_text(f" {label} ")
        if tag in _SKIPPED_TAGS or is_boilerplate(element):
            return False
        if tag in _BLOCK_TAGS or is_collapsed:
            self._end_line()
            parent = self._open_blocks[-1]
            block = _OpenBlock(element, len(self._parts), is_hidden=is_collapsed or parent.is_hidden)
            if tag == "table" and not self._is_in_cell and (table := parse_table(element, _extract_cell_text)):
                self._parts.append(table._replace(caption=f"[hidden] {table.caption}") if block.is_hidden else table)
                return False
            if tag not in _HEADING_LEVELS and tag != "main":
                block.is_peripheral = parent.is_peripheral or is_peripheral(element)
            block.next_item_number = get_positive_integer(element, "start") if tag == "ol" else None
            self._open_blocks.append(block)
        elif tag == "br":
            self._line_fragments.append(_LINE_BREAK)
        elif tag in _STRIKETHROUGH_TAGS:
            self._line_fragments.append(" ~~")
        elif (tag == "sub" or is_superscript(element)) and _is_inline(element):
            for child in element.findall(".//*"):
                if child.tag in _SKIPPED_TAGS or is_hidden(child):
                    child[:] = []
                    child.text = ""
            text = "".join(map(str, element.itertext()))
            preceding_text = "".join(self._line_fragments[-1:])
            self._line_fragments.append(
                (format_subscript(text, preceding_text) if tag == "sub" else format_superscript(text)) or " "
            )
            self._has_only_links &= bool(self._link_depth) or element.find("a") is not None
            return False
        elif self._needs_leading_space(element):
            self._line_fragments.append(" ")
        self._link_depth += _is_navigation_link(element)
        self._preformatted_depth += tag == "pre"
        self._append_text(element.text)
        return True

    def _needs_leading_space(self, element: Element) -> bool:
        """Returns whether CSS, not whitespace, probably separates `element` from its previous sibling."""
        previous = element.getprevious()
        if previous is None or previous.tail or self._preformatted_depth or not self._line_fragments:
            return False
        if is_hidden(previous) or (len(element) and element[0].tag in ("sub", "sup") and not element.text):
            return False
        text = element.text or (element[0].text if len(element) else "") or ""
        return self._line_fragments[-1][-1].isalnum() and (not text or text[0].isalnum() or bool(_AMOUNT.match(text)))

    def _exit_element(self, element: Element) -> None:
        if element is self._open_blocks[-1].element:
            self._end_line()
            start = self._open_blocks.pop().first_part_index
            parts = self._parts[start:]
            texts = [part for part in parts if isinstance(part, str)]
            if len(texts) < len(parts):
                self._parts[start:] = _scope_headings(element, parts, texts)
            elif texts:
                self._merge_texts(element, start, texts)
        elif element.tag in _STRIKETHROUGH_TAGS:
            self._line_fragments.append("~~ ")
        self._link_depth -= _is_navigation_link(element)
        self._preformatted_depth -= element.tag == "pre"

    def _merge_texts(self, element: Element, start: int, texts: list[str]) -> None:
        """Replaces the parts from index `start` with a heading, a definition, a list item or a paragraph."""
        tag = element.tag
        parent = self._open_blocks[-1]
        if tag == "li" and not self._is_in_cell:
            number = parent.next_item_number
            texts[0] = f"- {texts[0]}" if number is None else f"{number}. {texts[0]}"
            parent.next_item_number = None if number is None else number + 1
        if sum(map(len, texts)) < PASSAGE_BYTES:
            texts = ["\n".join(texts)]
        is_heading = not self._is_in_cell and (tag in _HEADING_LEVELS or element.get("role") == "heading")
        if is_heading and not _PRICE.fullmatch(
            collapse_whitespace(texts[0])
        ):  # Pricing cards mark up prices as headings.
            self._parts[start:] = [Heading(_HEADING_LEVELS.get(tag, 3), " ".join(texts))]
        elif (
            tag == "dd"
            and start > parent.first_part_index
            and isinstance(term := self._parts[start - 1], str)
            and len(term) < PASSAGE_BYTES
        ):
            separator = ": " if getattr(element.getprevious(), "tag", "") == "dt" else "; "
            self._parts[start - 1 :] = [f"{term.rstrip(':')}{separator}{texts[0]}", *texts[1:]]
        else:
            self._parts[start:] = texts

    def _append_text(self, text: str | None) -> None:
        if text:
            self._line_fragments.append(text)
            if self._has_only_links and not self._link_depth and any(map(str.isalnum, text)):
                self._has_only_links = False

    def _end_line(self) -> None:
        if not self._line_fragments:
            return
        lines = "".join(self._line_fragments).split(_LINE_BREAK)
        text = (
            "\n".join(lines if self._preformatted_depth else filter(None, map(collapse_whitespace, lines)))
            .strip("\n")
            .rstrip()
        )
        block = self._open_blocks[-1]
        if text and not (self._has_only_links and block.is_peripheral and not _AMOUNT.search(text)):
            self._parts.append(f"[hidden] {text}" if block.is_hidden else text)
        self._line_fragments = []
        self._has_only_links = True


def _is_inline(element: Element) -> bool:
    return next(element.iter(*_BLOCK_TAGS), None) is None


def _is_navigation_link(element: Element) -> bool:
    if element.tag == "a":
        return not element.get("href", "tel:").startswith(("mailto:", "tel:"))
    return element.tag == "button"


def _scope_headings(element: Element, parts: list[_Part], texts: list[str]) -> list[_Part]:
    """Returns the `parts` of a block so that the heading of a card covers all of the card and nothing after it."""
    headings = [part for part in parts if isinstance(part, Heading) and part.title]
    level = min((heading.level for heading in headings), default=1)
    if level == 1:
        return parts
    if not texts:
        return [part for part in parts if isinstance(part, Table)] if is_navigation(element) else parts
    is_card = sum(map(len, texts)) < PASSAGE_BYTES and has_similar_sibling(element)
    if is_card and len(headings) == 1:
        parts = [headings[0], *(part for part in parts if not isinstance(part, Heading))]
    return [*parts, Heading(level, "")] if is_card or element.tag in _SECTION_TAGS or is_callout(element) else parts


def _extract_cell_text(cell: Element) -> str:
    parts = _BodyWalker(is_in_cell=True).collect_parts(cell)
    return collapse_whitespace("; ".join(part for part in parts if isinstance(part, str)))


def write_body(writer: PassageWriter, root: Element) -> str:
    """Writes the page's content without menus and consent banners, and returns the written text."""
    texts = []
    for part in _BodyWalker().collect_parts(root):
        if isinstance(part, str):
            writer.add_paragraph(part)
            texts.append(part)
        elif isinstance(part, Table):
            writer.add_table(*part)
            texts += map(" ".join, [part.header, *part.rows])
        elif part.title:
            writer.add_heading(*part)
            texts.append(part.title)
        else:
            writer.close_sections(part.level)
    return "\n".join(texts)
