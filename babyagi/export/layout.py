"""The page layout that Word and PDF share: title, column widths, page orientation and the list of sources."""

import re
from dataclasses import dataclass, replace
from unicodedata import east_asian_width

import regex

from babyagi.export.blocks import Block, Paragraph, Span, TableBlock, parse_blocks, walk_blocks
from babyagi.export.images import PageImage, convert_images
from babyagi.export.labels import describe_derivation, describe_reference, describe_status, get_web_url, sanitize_text
from babyagi.reports import Reference, Report
from babyagi.text import truncate_to_chars

# The characters that fit across an A4 page in the table font.
PORTRAIT_CHARS, LANDSCAPE_CHARS = 88, 138
CELL_PADDING_CHARS = 3
MAX_WORD_CHARS = 22  # A longer word is wrapped.
MAX_COLUMN_CHARS = 60
MAX_TITLE_CHARS = 200
_NUMERIC_CELL = re.compile(r"[-+−(]?[$€£¥]?[0-9][0-9.,]*\)? ?%?(?: ?\[.*\])?")
_LANGUAGE_SCRIPTS = {"ja": "Hiragana", "ko": "Hangul", "zh": "Han", "th": "Thai", "ar": "Arabic", "he": "Hebrew"}


@dataclass(frozen=True)
class ReportLayout:
    title: Paragraph
    status_line: str
    blocks: list[Block]
    sources: dict[int, Paragraph]  # By reference number.
    images: dict[str, PageImage]
    languages: list[str]  # Those whose script changes fonts or line breaking, in the order of _LANGUAGE_SCRIPTS.
    warnings: list[str]

    @property
    def is_landscape(self) -> bool:
        """Whether a table needs landscape pages. It applies to all: a change of orientation starts a new page."""
        return any(isinstance(block, TableBlock) and block.is_landscape for block in self.blocks)


def create_layout(report: Report) -> ReportLayout:
    images, warnings = convert_images(report.images)
    blocks = parse_blocks(replace(report, images={name: report.images[name] for name in images}))
    title_text = " ".join(sanitize_text(report.title).split())
    title = Paragraph([Span(truncate_to_chars(title_text, MAX_TITLE_CHARS))])
    levels = [block.heading_level for block in blocks if isinstance(block, Paragraph)]
    if blocks and isinstance(blocks[0], Paragraph) and levels[0] == 1 and levels.count(1) == 1:
        title, blocks = Paragraph(blocks[0].spans), blocks[1:]
    sources = {reference.number: _format_source(reference) for reference in report.references}
    text = "".join([title.text, report.body, *(source.text for source in sources.values())])
    languages = [code for code, script in _LANGUAGE_SCRIPTS.items() if regex.search(rf"\p{{{script}}}", text)]
    blocks = [part for block in _promote_headings(blocks) for part in _fit_block(block)]
    return ReportLayout(title, sanitize_text(describe_status(report)), blocks, sources, images, languages, warnings)


def measure_text(text: str) -> int:
    """Return the width of `text` in Latin characters."""
    return len(text) if text.isascii() else sum(2 if east_asian_width(each) in "WF" else 1 for each in text)


def _promote_headings(blocks: list[Block]) -> list[Block]:
    """Shift heading levels so that the highest is 1."""
    levels = [block.heading_level for block in walk_blocks(blocks) if isinstance(block, Paragraph)]
    offset = min(filter(None, levels), default=1) - 1
    return [
        replace(block, heading_level=block.heading_level - offset)
        if isinstance(block, Paragraph) and block.heading_level
        else block
        for block in blocks
    ]


def _fit_block(block: Block) -> list[Block]:
    """Size a table's columns. One that is too wide for a landscape page is split, repeating its first column."""
    if not isinstance(block, TableBlock):
        return [block]
    columns = [[cell.text for cell in column] for column in zip(*block.rows, strict=True)]
    minimums, preferences = zip(*map(_measure_column, columns), strict=True)
    groups = [[0]]
    for index in range(1, len(columns)):
        if sum(minimums[each] for each in groups[-1]) + minimums[index] > LANDSCAPE_CHARS:
            groups.append([0])
        groups[-1].append(index)
    is_landscape = sum(minimums) > PORTRAIT_CHARS
    tables: list[Block] = []
    for group in groups:
        spare_chars = (LANDSCAPE_CHARS if is_landscape else PORTRAIT_CHARS) - sum(minimums[index] for index in group)
        growth = min(1, spare_chars / (sum(preferences[index] - minimums[index] for index in group) or 1))
        widths = [minimums[index] + growth * (preferences[index] - minimums[index]) for index in group]
        rows = [[row[index] for index in group] for row in block.rows]
        alignments = [block.alignments[index] or "right" * _is_numeric(columns[index][1:]) for index in group]
        tables.append(TableBlock(rows, alignments, [width / sum(widths) for width in widths], is_landscape))
    return tables


def _measure_column(texts: list[str]) -> tuple[int, int]:
    """Return the minimum and preferred width of a column. Text with no spaces between words wraps anywhere."""
    word_chars = max((len(word) for text in texts for word in re.findall(r"[^\s\u0e00-\uffff]+", text)), default=1)
    preferred_chars = min(MAX_COLUMN_CHARS, max(1, *map(measure_text, texts)))
    minimum_chars = max(min(word_chars, MAX_WORD_CHARS), min(preferred_chars, max(8, preferred_chars // 3)))
    return minimum_chars + CELL_PADDING_CHARS, preferred_chars + CELL_PADDING_CHARS


def _is_numeric(texts: list[str]) -> bool:
    return 2 * sum(bool(_NUMERIC_CELL.fullmatch(text)) for text in texts) > len(texts)


def _format_source(reference: Reference) -> Paragraph:
    url = get_web_url(reference.address)
    spans = [Span(reference.title or reference.address or "Computed", ("bold",), url)]
    if description := describe_reference(reference):
        spans.append(Span(f" · {description}"))
    if reference.derivation:
        spans += [Span("\n"), Span(describe_derivation(reference.derivation), ("code",))]
    elif reference.title:
        spans += [Span("\n"), Span(reference.address, url=url)]
    if reference.excerpt and reference.excerpt not in spans[-1].text:
        spans.append(Span(f"\n“{reference.excerpt}”"))
    return Paragraph([replace(span, text=sanitize_text(span.text)) for span in spans])
