"""Inferring what a single page cannot show: running headers and footers, headings, and the document's title."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from urllib.parse import unquote

from babyagi.documents import FILE_SCHEME
from babyagi.sources.parsers.pdf.elements import Bookmark, Page, PdfParagraph, PdfTable
from babyagi.sources.parsers.titles import is_descriptive_title
from babyagi.text import collapse_whitespace

_MARGIN_SHARE = 0.14  # Of the page height.
_MARGIN_BLOCK_COUNT = 3
_MAX_RUNNING_TEXT_CHARS = 200
_MAX_HEADING_CHARS = 140
_INTEGER = re.compile(r"(?<![\d,.])\d{1,4}(?![,.]?\d)")
_PAGE_NUMBER = re.compile(r"\W*(?:[A-Z]-)?\d+\W*")
_SECTION_NUMBER = re.compile(r"\d{1,2}(?:\.\d{1,2})*(?=\.? )")
_LETTERS = re.compile(r"[^\W\d_]{2,}")
_NOT_A_HEADING = re.compile(r"[(•◦▪●·☐☒*]|(?:Table|Tab\.|Figure|Fig\.) ?[\dIVX]|.*: \W?\d[\d.,]*\W?\S?$")


def find_body_font_size(pages: list[Page]) -> float:
    char_counts: Counter[float] = Counter()
    for page in pages:
        for block in page.blocks:
            if isinstance(block, PdfParagraph) and block.font_size and not block.is_ocr:
                char_counts[round(block.font_size * 2) / 2] += len(block.text)
    return max(char_counts, key=char_counts.__getitem__, default=10)


def remove_running_text(pages: list[Page], body_font_size: float) -> None:
    """Removes page numbers, and every running header and footer after its first occurrence."""
    occurrences: defaultdict[tuple[object, ...], list[tuple[Page, PdfParagraph]]] = defaultdict(list)
    for page in pages:
        for is_header, paragraph in _find_margin_paragraphs(page):
            text = collapse_whitespace(paragraph.text)
            occurrences[is_header, text].append((page, paragraph))
            if paragraph.font_size <= 1.15 * body_font_size:
                # A number may differ between pages only if it advances with them. Any other number is content.
                for match in _INTEGER.finditer(text):
                    key = is_header, text[: match.start()], int(match[0]) - page.number, text[match.end() :]
                    occurrences[key].append((page, paragraph))
    min_count = min(5, max(3, (len(pages) + 1) // 2))
    removed_ids = set()
    for group in occurrences.values():
        page_numbers = {page.number for page, _ in group}
        if len(page_numbers) >= min_count:
            for index, (page, paragraph) in enumerate(group):
                is_repeat = index > 0 and not page_numbers.isdisjoint((page.number - 1, page.number - 2))
                if is_repeat or _PAGE_NUMBER.fullmatch(paragraph.text):
                    removed_ids.add(id(paragraph))
    for page in pages:
        page.blocks = [block for block in page.blocks if id(block) not in removed_ids] or page.blocks


def _find_margin_paragraphs(page: Page) -> Iterator[tuple[bool, PdfParagraph]]:
    """Yields each short paragraph at the top or bottom of `page`, with True for the top."""
    blocks = sorted(page.blocks, key=lambda block: block.box.top)
    for index, block in enumerate(blocks):
        if isinstance(block, PdfTable) or len(block.text) > _MAX_RUNNING_TEXT_CHARS:
            continue
        if index < _MARGIN_BLOCK_COUNT and block.box.bottom < _MARGIN_SHARE * page.height:
            # A parenthesis here states the units of a table that continues from the previous page.
            if not block.text.startswith("("):
                yield True, block
        elif index >= len(blocks) - _MARGIN_BLOCK_COUNT and (
            block.box.top > (1 - _MARGIN_SHARE) * page.height or _PAGE_NUMBER.fullmatch(block.text)
        ):
            yield False, block


class HeadingDetector:
    """Assigns heading levels from bookmarks, and below those from font size, weight, capitals and numbering."""

    def __init__(self, pages: list[Page], bookmarks: list[Bookmark], body_font_size: float) -> None:
        self._body_font_size = body_font_size
        self._bookmark_levels = {(number, _normalize_heading(title)): level for number, level, title in bookmarks}
        paragraphs = [block for page in pages for block in page.blocks if isinstance(block, PdfParagraph)]
        bold_chars = sum(len(paragraph.text) for paragraph in paragraphs if paragraph.is_bold)
        self._is_body_bold = bold_chars > 0.7 * sum(len(paragraph.text) for paragraph in paragraphs) > 300
        char_counts: Counter[float] = Counter()
        for paragraph in paragraphs:
            char_counts[paragraph.font_size] += len(paragraph.text)
        self._prose_sizes = {
            size for size, count in char_counts.items() if count > max(300, 0.15 * char_counts.total())
        }
        self._rank_stack: list[tuple[float, ...]] = []  # A lower rank is a more prominent heading.

    def assign_levels(self, page: Page) -> dict[int, int]:
        """Returns the level of each heading on `page`, by block index. Call it for each page in order."""
        paragraphs = {index: block for index, block in enumerate(page.blocks) if isinstance(block, PdfParagraph)}
        prose_sizes = {item.font_size for item in paragraphs.values() if len(item.text) > 3 * _MAX_HEADING_CHARS}
        levels: dict[int, int] = {}
        for index, paragraph in paragraphs.items():
            has_prose_style = not paragraph.is_bold and paragraph.font_size in prose_sizes | self._prose_sizes
            if level := self._assign_level(paragraph, page.number, has_prose_style, index - 1 in levels):
                levels[index] = level
        return levels

    def _assign_level(
        self, paragraph: PdfParagraph, page_number: int, has_prose_style: bool, follows_heading: bool
    ) -> int | None:
        text = collapse_whitespace(paragraph.text)
        if len(text) > _MAX_HEADING_CHARS or not _LETTERS.search(text):
            return None
        rank: tuple[float, ...]
        if bookmark_level := self._bookmark_levels.pop((page_number, _normalize_heading(text)), None):
            rank = (0, bookmark_level)
        elif self._has_heading_style(paragraph, text) and (not has_prose_style or text.isupper()):
            number = _SECTION_NUMBER.match(text)
            depth = number[0].count(".") if number else 9
            rank = (1, -round(paragraph.font_size), not paragraph.is_bold, depth, not text.isupper())
            if follows_heading and self._rank_stack and self._rank_stack[-1][:5] == rank and not number:
                rank = (*rank, len(self._rank_stack))  # A subtitle in the style of its title.
        else:
            return None
        while self._rank_stack and self._rank_stack[-1] >= rank:
            self._rank_stack.pop()
        self._rank_stack.append(rank)
        return len(self._rank_stack)

    def _has_heading_style(self, paragraph: PdfParagraph, text: str) -> bool:
        is_sentence = text[-1] in ",;" or (text[-1] in ".。" and text.count(" ") > 8)
        if is_sentence or text[0].islower() or _NOT_A_HEADING.match(text):
            return False
        size_ratio = paragraph.font_size / self._body_font_size
        if paragraph.is_ocr:
            return size_ratio > 0 and paragraph.box.right - paragraph.box.left > 100
        is_emphasized = (paragraph.is_bold and not self._is_body_bold) or (
            bool(_SECTION_NUMBER.match(text)) and text.isupper()
        )
        return size_ratio > 1.14 or (is_emphasized and size_ratio > 0.88)


def _normalize_heading(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold())).lstrip("0123456789")


def choose_title(address: str, metadata_title: str, pages: list[Page], body_font_size: float) -> str:
    """Returns the metadata title unless software generated it, else the largest text of the first page.

    Returns "" if the file name identifies the document better, since `Document.label` falls back to it.
    """
    file_name = unquote(address.removeprefix(FILE_SCHEME)).rpartition("/")[2] if address.startswith(FILE_SCHEME) else ""
    stem = file_name.rpartition(".")[0].casefold()
    name_words = {word for word in _LETTERS.findall(stem) if len(word) > 3}
    has_descriptive_name = bool(name_words) or "_" in stem
    paragraphs = [block for page in pages[:1] for block in page.blocks if isinstance(block, PdfParagraph)]

    title = collapse_whitespace(metadata_title)
    if is_descriptive_title(title):
        # A title that is not printed is often left over from the document that served as a template.
        is_printed = _normalize_heading(title) in _normalize_heading(" ".join(item.text for item in paragraphs))
        if is_printed or not has_descriptive_name:
            return title

    paragraphs = [item for item in paragraphs if _LETTERS.search(item.text) and item.box.right - item.box.left > 60]
    max_font_size = max((paragraph.font_size for paragraph in paragraphs), default=0)
    if max_font_size < 1.14 * body_font_size:
        return ""
    first, *others = [item for item in paragraphs if item.font_size > 0.97 * max_font_size]
    adjacent_texts = [item.text for item in others if 0 < item.box.top - first.box.bottom < 2 * max_font_size]
    if len(others) > len(adjacent_texts) + 1:
        return ""  # These are section headings.
    title = collapse_whitespace(" ".join([first.text, *adjacent_texts]))
    return "" if has_descriptive_name and name_words.isdisjoint(_LETTERS.findall(title.casefold())) else title
