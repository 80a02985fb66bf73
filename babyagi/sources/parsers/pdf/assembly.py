"""Assembling the pages of a PDF into a Document."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator

from babyagi.documents import Document, format_ranges
from babyagi.retrieval.tokenizer import split_sentences_with_spacing
from babyagi.sources.parsers.chunking import PassageWriter
from babyagi.sources.parsers.dates import parse_date
from babyagi.sources.parsers.errors import UnreadableContentError
from babyagi.sources.parsers.markdown import extract_links
from babyagi.sources.parsers.pdf.elements import Block, Metadata, Page, PdfParagraph, PdfTable
from babyagi.sources.parsers.pdf.provenance import choose_date, choose_publisher
from babyagi.sources.parsers.pdf.structure import (
    HeadingDetector,
    choose_title,
    find_body_font_size,
    remove_running_text,
)

_MAX_CAPTION_CHARS = 240
_MAX_CAPTION_LINE_CHARS = 120
_MAX_CAPTION_DISTANCE = 45  # Points.
_TABLE_LABEL = re.compile(r"(?:Tab(?:le|elle|la|leau|ella|el|\.)|Exhibit|Таблица|表) ?[\dIVX]+", re.IGNORECASE)
_HYPHENATED_WORD = re.compile(r"\b([^\W\d]{0,30})-\n([^\W\d]*)")
_UNSPACED_LINE_WRAP = re.compile("(?<=[\u2e80-\u9fff\uff00-\uffef])\n(?=[\u2e80-\u9fff\uff00-\uffef])")


def assemble_document(address: str, metadata: Metadata, pages: list[Page]) -> Document:
    """Raises UnreadableContentError if no page has text."""
    gaps = _describe_gaps(metadata, pages)
    if not any(page.blocks for page in pages):
        raise UnreadableContentError(
            f"the PDF has no readable text ({'; '.join(gaps)})" if gaps else "the PDF has no text"
        )
    body_font_size = find_body_font_size(pages)
    title = choose_title(address, metadata.title, pages, body_font_size)
    creation_date = parse_date(metadata.date)
    date = choose_date(creation_date, pages)
    publisher = choose_publisher(metadata.author, pages)
    remove_running_text(pages, body_font_size)
    _unwrap_lines(pages)
    headings = HeadingDetector(pages, metadata.bookmarks, body_font_size)
    writer = PassageWriter()
    previous_table = None
    for page in pages:
        levels = headings.assign_levels(page)
        _attach_captions(page.blocks, set(levels))
        is_ocr = None
        for index, block in enumerate(page.blocks):
            if block.is_ocr != is_ocr:
                is_ocr = block.is_ocr
                writer.start_page(page.number, is_ocr=is_ocr)
            if isinstance(block, PdfTable):
                if previous_table:
                    _inherit_header(block, previous_table)
                writer.add_table(block.header, block.rows, block.caption)
                previous_table = block
            elif index in levels:
                writer.add_heading(levels[index], block.text)
            else:
                writer.add_paragraph(block.text)
                if len(block.text) > _MAX_CAPTION_LINE_CHARS:
                    previous_table = None
    passages = writer.build_passages()
    link_texts = [link for page in pages for link in page.links] + [
        item.text for item in passages if "://" in item.text
    ]
    return Document(
        address,
        passages,
        title=title,
        publisher=publisher,
        date=date,
        creation_date=creation_date,
        links=extract_links(" ".join(link_texts)),
        gaps=gaps,
    )


def _describe_gaps(metadata: Metadata, pages: list[Page]) -> list[str]:
    page_numbers: defaultdict[str, list[int]] = defaultdict(list)
    for page in pages:
        if page.problem:
            page_numbers[page.problem].append(page.number)
    gaps = [
        f"page{'s' * (len(numbers) > 1)} {format_ranges(numbers)}: {problem}"
        for problem, numbers in page_numbers.items()
    ]
    if count := metadata.attachment_count:
        gaps.append(f"{count} attached file{'s' * (count > 1)}: not read")
    return gaps


def _unwrap_lines(pages: list[Page]) -> None:
    """Joins wrapped lines. A hyphen at a line end stays if the document's other words show it to be a compound's."""
    tokens: set[str] = set()
    for page in pages:
        for block in page.blocks:
            if isinstance(block, PdfParagraph):
                tokens.update(block.text.replace("-\n", "--").split())
    vocabulary = {token.casefold().strip(".,;:()") for token in tokens}

    def join_word(match: re.Match[str]) -> str:
        start, end = match[1].casefold(), match[2]
        is_compound = f"{start}-{end}" in vocabulary or {start, end} <= vocabulary
        is_broken_word = start and end[:1].islower() and (start + end in vocabulary or not is_compound)
        return match[1] + end if is_broken_word else f"{match[1]}-{end}"

    def unwrap_text(text: str) -> str:
        if "\n" not in text:
            return text
        if "-\n" in text:
            text = _HYPHENATED_WORD.sub(join_word, text.replace(" -\n", " - "))
        return (text if text.isascii() else _UNSPACED_LINE_WRAP.sub("", text)).replace("\n", " ")

    for page in pages:
        for block in page.blocks:
            if isinstance(block, PdfParagraph):
                block.text = unwrap_text(block.text)
            else:
                block.header = list(map(unwrap_text, block.header))
                block.rows = [list(map(unwrap_text, row)) for row in block.rows]


def _attach_captions(blocks: list[Block], heading_indexes: set[int]) -> None:
    """Moves the text that names a table or states its units from the adjacent paragraphs to its caption."""

    def list_paragraphs(table: PdfTable, indexes: range) -> Iterator[PdfParagraph]:
        for index in indexes:
            block = blocks[index]
            if (
                isinstance(block, PdfTable)
                or index in heading_indexes
                or not block.text
                or block.is_ocr != table.is_ocr
            ):
                return
            yield block

    for index, table in enumerate(blocks):
        if not isinstance(table, PdfTable):
            continue
        top = table.box.top
        for paragraph in list_paragraphs(table, range(index - 1, max(index - 4, -1), -1)):
            if not -5 < top - paragraph.box.bottom < _MAX_CAPTION_DISTANCE or not _move_to_caption(paragraph, table):
                break
            top = paragraph.box.top
        is_before_table = any(isinstance(block, PdfTable) for block in blocks[index + 2 : index + 3])
        for paragraph in list_paragraphs(table, range(index + 1, min(index + 2, len(blocks)))):
            is_label_below = _TABLE_LABEL.match(paragraph.text) and not _TABLE_LABEL.match(table.caption)
            if is_label_below and not is_before_table and paragraph.box.top - table.box.bottom < _MAX_CAPTION_DISTANCE:
                _move_to_caption(paragraph, table)


def _move_to_caption(paragraph: PdfParagraph, table: PdfTable) -> bool:
    """Returns whether the paragraph before `paragraph` may also be part of the caption."""
    available_chars = _MAX_CAPTION_CHARS - len(table.caption)
    if _TABLE_LABEL.match(paragraph.text):
        label = textwrap.shorten(paragraph.text, max(available_chars, 20), placeholder=" …")
        table.caption = f"{label}\n{table.caption}".rstrip()
        paragraph.text = "" if label == paragraph.text else paragraph.text
        return False
    *earlier_sentences, sentence = split_sentences_with_spacing(paragraph.text)
    is_title = not earlier_sentences and len(sentence) <= _MAX_CAPTION_LINE_CHARS and sentence[-1] not in ".。"
    is_introduction = sentence.endswith((":", "：", ").")) or " table" in sentence
    if (is_title or is_introduction) and len(sentence) <= available_chars:
        table.caption = f"{sentence}\n{table.caption}".rstrip()
        paragraph.text = "".join(earlier_sentences).rstrip()
    return is_title and not paragraph.text


def _inherit_header(table: PdfTable, previous_table: PdfTable) -> None:
    """Gives a table that continues `previous_table` in the same columns its header and caption."""
    if len(table.column_ranges) != len(previous_table.column_ranges):
        return
    column_pairs = zip(table.column_ranges, previous_table.column_ranges, strict=True)
    if not all(left < other_right and other_left < right for (left, right), (other_left, other_right) in column_pairs):
        return
    if not table.header:
        table.header = previous_table.header
        if len(previous_table.caption + table.caption) <= _MAX_CAPTION_CHARS:
            table.caption = f"{previous_table.caption}\n{table.caption}".strip()
    elif table.header == previous_table.header and not table.caption and table.box.top < previous_table.box.bottom:
        table.caption = previous_table.caption
