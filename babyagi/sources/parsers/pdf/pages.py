"""The PDFium operations that run in a worker process. Page numbers are one-based."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from difflib import SequenceMatcher
from itertools import groupby
from pathlib import Path
from statistics import median

import pypdfium2
import pypdfium2.raw as pdfium_api

from babyagi.sources.parsers.errors import UnreadableContentError
from babyagi.sources.parsers.pdf import ocr
from babyagi.sources.parsers.pdf.annotations import read_annotations
from babyagi.sources.parsers.pdf.borders import extract_bordered_regions
from babyagi.sources.parsers.pdf.checkboxes import mark_checkboxes
from babyagi.sources.parsers.pdf.elements import (
    Block,
    Bookmark,
    Box,
    Metadata,
    Page,
    PdfParagraph,
    PdfWord,
    merge_boxes,
)
from babyagi.sources.parsers.pdf.font_maps import has_misdecoded_arabic, is_confirmed_by_ocr, is_implausible_text
from babyagi.sources.parsers.pdf.graphics import classify_graphics
from babyagi.sources.parsers.pdf.layout import build_blocks, build_text_columns
from babyagi.sources.parsers.pdf.objects import read_objects
from babyagi.sources.parsers.pdf.text_layer import UNDECODABLE_CHAR, PageGeometry, has_invisible_text, read_words
from babyagi.sources.parsers.pdf.underscores import restore_underscores

_MAX_UNDECODABLE_SHARE = 0.2
_MIN_REPORTED_UNDECODABLE_CHARS = 20
_MIN_MATCH_CHARS = 4
_WRONG_FONT_MAP_PROBLEM = "a font maps its glyphs to wrong characters, so the text is unreliable"
_NON_ALPHANUMERIC = re.compile(r"[\W_⁰¹²³⁴-⁾]+")


@contextmanager
def _open_document(source: Path | bytes) -> Iterator[pypdfium2.PdfDocument]:
    try:
        document = pypdfium2.PdfDocument(source)
    except pypdfium2.PdfiumError as error:
        is_encrypted = error.err_code in (pdfium_api.FPDF_ERR_PASSWORD, pdfium_api.FPDF_ERR_SECURITY)
        raise UnreadableContentError(
            "the PDF is encrypted, and needs a password" if is_encrypted else "the PDF is damaged"
        ) from None
    with closing(document):
        document.init_forms()
        yield document


def _load_page(document: pypdfium2.PdfDocument, page_number: int) -> closing[pypdfium2.PdfPage]:
    if not 1 <= page_number <= len(document):
        raise UnreadableContentError(f"page {page_number} is out of range: the PDF has pages 1 to {len(document)}")
    return closing(document[page_number - 1])


def read_metadata(path: Path) -> Iterator[Metadata]:
    with _open_document(path) as document:
        bookmarks = []
        for bookmark in document.get_toc():
            destination = bookmark.get_dest()
            if destination and (page_index := destination.get_index()) is not None:
                bookmarks.append(Bookmark(page_index + 1, bookmark.level + 1, _read_lenient(bookmark.get_title)))
        title, author, date = (
            _read_lenient(document.get_metadata_value, key) for key in ("Title", "Author", "CreationDate")
        )
        yield Metadata(
            len(document), title, author, date.removeprefix("D:")[:8], bookmarks, document.count_attachments()
        )


def _read_lenient(read_string: Callable[..., str], *args: str) -> str:
    try:
        return read_string(*args)
    except UnicodeDecodeError:
        return ""


def read_pages(path: Path, page_numbers: Sequence[int]) -> Iterator[Page]:
    """Yields each page without OCR. `Page.ocr_regions` says whether it needs `recognize_page`."""
    with _open_document(path) as document:
        for page_number in page_numbers:
            try:
                with _load_page(document, page_number) as pdf_page:
                    page, _ = _read_page(pdf_page, page_number)
            except pypdfium2.PdfiumError:
                page = Page(page_number, problem="damaged")
            yield page


def recognize_pages(path: Path, page_numbers: Sequence[int]) -> Iterator[Page]:
    """Yields each page with the OCR text of its regions among its blocks."""
    with _open_document(path) as document:
        for page_number in page_numbers:
            with _load_page(document, page_number) as pdf_page:
                page, words = _read_page(pdf_page, page_number)
                for region in page.ocr_regions:
                    result = ocr.recognize_words(pdf_page, region)
                    if page.has_implausible_text and not is_confirmed_by_ocr(words, result.words):
                        if result.has_illegible_text or not result.words:
                            page.problem = _WRONG_FONT_MAP_PROBLEM
                            continue
                        words, page.blocks = [], []
                    result = result._replace(words=_omit_known_words(result.words, words))
                    blocks = build_blocks(result.words, page.height)
                    _mark_as_ocr(blocks, result.words, allows_headings=region.bottom - region.top > 0.8 * page.height)
                    _insert_blocks(page, region, blocks)
                    if result.has_illegible_text:
                        page.problem = "some text in a scan or picture is illegible to OCR"
                if not page.blocks and not page.problem:
                    page.problem = "a scan or drawing with no text"
            yield page


def render_page(data: bytes, page_number: int, max_side_pixels: int) -> Iterator[bytes]:
    with _open_document(data) as document, _load_page(document, page_number) as page:
        file = io.BytesIO()
        page.render(scale=(max_side_pixels - 0.01) / max(page.get_size())).to_pil().save(file, "PNG")
        yield file.getvalue()


def find_text_boxes(data: bytes, page_number: int, text: str) -> Iterator[Box]:
    with _open_document(data) as document, _load_page(document, page_number) as pdf_page:
        page, words = _read_page(pdf_page, page_number)
        boxes = _match_text(words, text)
        for region in page.ocr_regions:
            boxes = boxes or _match_text(ocr.recognize_words(pdf_page, region).words, text)
        width, height = pdf_page.get_size()
        for box in boxes:
            yield Box(box.left / width, box.top / height, box.right / width, box.bottom / height)


def _read_page(pdf_page: pypdfium2.PdfPage, page_number: int) -> tuple[Page, list[PdfWord]]:
    geometry = PageGeometry(pdf_page)
    page = Page(page_number, geometry.height)
    with closing(pdf_page.get_textpage()) as text_page:
        words = read_words(text_page, geometry)
        is_ocr_layer = has_invisible_text(text_page)
    text = "".join([word.text for word in words])
    if undecodable_count := text.count(UNDECODABLE_CHAR):
        if undecodable_count > _MAX_UNDECODABLE_SHARE * len(text):
            words = []  # OCR reads the whole page instead.
        # A symbol on its own is a bullet or icon. Within a word the marker stays, to show that a character is missing.
        words = [word for word in words if word.text != UNDECODABLE_CHAR]
        if sum(word.text.count(UNDECODABLE_CHAR) for word in words) >= _MIN_REPORTED_UNDECODABLE_CHARS:
            page.problem = "some characters are in a font that cannot be decoded"
    if has_misdecoded_arabic(text):
        page.problem = _WRONG_FONT_MAP_PROBLEM
    objects = read_objects(pdf_page, geometry)
    if words and is_implausible_text(text):
        page.has_implausible_text = True
        page.ocr_regions = [Box(0, 0, geometry.width, geometry.height)]
    elif not (is_ocr_layer and words):
        page.ocr_regions, has_figure = classify_graphics(pdf_page, objects, words)
        if has_figure:
            page.problem = page.problem or "a chart or diagram is a picture, and was not read"
    restore_underscores(objects.rules, words)
    annotations = read_annotations(pdf_page, geometry)
    words += annotations.field_values
    if len(objects.frames):
        mark_checkboxes(pdf_page, objects.frames, words)
    regions, other_words = extract_bordered_regions(objects.rules, words, page.height)
    page.blocks = build_blocks(other_words, page.height)
    for box, blocks in sorted(regions, key=lambda region: (region.box.left // 20, region.box.top)):
        _insert_blocks(page, box, blocks)
    if is_ocr_layer:
        _mark_as_ocr(page.blocks, words, allows_headings=True)
    page.blocks += annotations.comments
    page.links = annotations.links
    return page, words


def _omit_known_words(ocr_words: list[PdfWord], text_layer_words: list[PdfWord]) -> list[PdfWord]:
    """Omits the text that the text layer already has, such as a stamp on a scan."""
    known_boxes = [word.page_box for word in text_layer_words]

    def is_new_word(word: PdfWord) -> bool:
        box = word.page_box
        known_width = sum(known.right - known.left for known in known_boxes if box.contains_center(known))
        return known_width < 0.5 * (box.right - box.left)

    return list(filter(is_new_word, ocr_words))


def _mark_as_ocr(blocks: list[Block], words: list[PdfWord], *, allows_headings: bool) -> None:
    """OCR measures font size only roughly, so only much larger text keeps the size that makes it a heading."""
    min_heading_size = 1.4 * median([word.font_size for word in words] or [0])
    for block in blocks:
        block.is_ocr = True
        if isinstance(block, PdfParagraph) and (
            not allows_headings or block.font_size < min_heading_size or block is blocks[-1]
        ):
            block.font_size = 0


def _insert_blocks(page: Page, region: Box, blocks: list[Block]) -> None:
    """Inserts the `blocks` of `region` after the last block that is above them in the same text column."""
    top = min((block.box.top for block in blocks), default=0)
    boxes = [block.box for block in page.blocks]
    column_indexes = [index for index, box in enumerate(boxes) if box.left < region.right and region.left < box.right]
    first_later_index = next((index for index in column_indexes if boxes[index].top >= top), len(boxes))
    index = max((index + 1 for index in column_indexes if index < first_later_index), default=0)
    # A short caption need not overlap `region`, nor does a table to its left.
    while index < len(boxes) and boxes[index].top < top + 3 and (not index or boxes[index - 1].top <= boxes[index].top):
        index += 1
    page.blocks[index:index] = blocks


def _match_text(words: list[PdfWord], text: str) -> list[Box]:
    """Returns one box for each line of the best match of `text`, ignoring case, spacing and punctuation."""
    lines = [line for column in build_text_columns(words) for line in column]
    page_text = ""
    char_owners: list[tuple[int, PdfWord]] = []
    for line_index, line in enumerate(lines):
        for word in line.words:
            word_text = _NON_ALPHANUMERIC.sub("", word.text.casefold())
            page_text += word_text
            char_owners += [(line_index, word)] * len(word_text)
    query = _NON_ALPHANUMERIC.sub("", text.casefold())
    if (offset := page_text.find(query)) >= 0:
        owners = char_owners[offset : offset + len(query)]
    else:  # Wrapped table cells and superscripts are in another order on the page than in a passage.
        matches = SequenceMatcher(None, page_text, query, autojunk=False).get_matching_blocks()
        owners = [
            owner
            for start, _, size in matches
            if size >= _MIN_MATCH_CHARS
            for owner in char_owners[start : start + size]
        ]
        if len(owners) < 0.7 * len(query):
            return []
    return [merge_boxes(word.page_box for _, word in group) for _, group in groupby(owners, lambda owner: owner[0])]
