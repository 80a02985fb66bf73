"""Splitting headings, paragraphs and tables into self-contained passages."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from babyagi.documents import Heading, Passage
from babyagi.retrieval.tokenizer import split_sentences_with_spacing
from babyagi.text import collapse_whitespace

# Sizes are in UTF-8 bytes, which track token counts more closely than characters do.
PASSAGE_BYTES = 700
_MIN_PASSAGE_BYTES = 200
_MAX_UNSPLIT_PARAGRAPH_BYTES = 400
_MIN_TABLE_BODY_BYTES = 300
_MAX_TABLE_ROW_BYTES = 900
_MAX_HEADING_CHARS = 200
_MAX_CAPTION_CHARS = 300
_HEADING_PATH_DEPTH = 3

Row = Sequence[str]


def count_bytes(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


class PassageWriter:
    """Builds passages from the elements of a document, which are added in reading order."""

    def __init__(self) -> None:
        self._passages: list[Passage] = []
        self._heading_stack: list[Heading] = []
        self._pending_heading_count = 0  # The headings on top of the stack that have no passage yet.
        self._buffer = ""
        self._repeated_chars = 0
        self._separator = "\n"
        self._page: int | None = None
        self._is_ocr = False

    def start_page(self, page_number: int | None, *, is_ocr: bool = False) -> None:
        """Sets the page and the OCR flag of later passages. Call it again to change the flag within a page."""
        self._flush_buffer()
        self._page = page_number
        self._is_ocr = is_ocr

    def add_heading(self, level: int, text: str) -> None:
        """Opens a section. Text that is too long for a heading is added as a paragraph."""
        text = collapse_whitespace(text)
        if not text or len(text) > _MAX_HEADING_CHARS:
            self.add_paragraph(text)
            return
        self.close_sections(level)
        self._heading_stack.append(Heading(level, text))
        self._pending_heading_count += 1

    def close_sections(self, level: int) -> None:
        """Closes the sections of `level` and deeper. The heading of an empty section is kept as text."""
        self._flush_buffer()
        while self._heading_stack and self._heading_stack[-1].level >= level:
            heading = self._heading_stack.pop()
            if self._pending_heading_count:
                self._pending_heading_count -= 1
                self._append_passage(heading.title)

    def add_paragraph(self, text: str) -> None:
        """Adds `text`, which stays in one passage if it fits."""
        if not text.strip():
            return
        buffer_bytes = count_bytes(self._buffer)
        text_bytes = count_bytes(text)
        if buffer_bytes + text_bytes >= PASSAGE_BYTES and (
            buffer_bytes >= _MIN_PASSAGE_BYTES or text_bytes <= _MAX_UNSPLIT_PARAGRAPH_BYTES
        ):
            self._flush_buffer()
        chunks = _split_text(f"{self._buffer}\n{text}" if self._buffer else text, PASSAGE_BYTES)
        self._buffer = chunks[0]
        if len(chunks) > 1:
            self._buffer = ""
            self._append_chunks(chunks)

    def add_table(self, header: Row, rows: Sequence[Row], caption: str = "") -> None:
        """Adds a table. Each of its passages starts with `caption`, which should include the units, and `header`."""
        if not rows:
            self.add_paragraph(f"{caption}\n{_format_row(header)}".strip())
            return
        if len(caption) > _MAX_CAPTION_CHARS:
            self.add_paragraph(caption)
            caption = ""
        prefix = _join_lines(caption.strip(), _format_row(header))
        if prefix and count_bytes(self._buffer) + count_bytes(prefix) > _MIN_PASSAGE_BYTES:
            self._flush_buffer()
        max_bytes = max(PASSAGE_BYTES, count_bytes(prefix) + _MIN_TABLE_BODY_BYTES)
        has_wide_header = count_bytes(_format_row(header)) > PASSAGE_BYTES
        is_prefix_in_buffer = is_continuation = False
        for row in rows:
            if not (line := _format_row(row)):
                continue
            if has_wide_header or count_bytes(line) > _MAX_TABLE_ROW_BYTES:
                self._add_wide_row(header, row, caption)
                is_prefix_in_buffer = is_continuation = False
                continue
            if is_prefix_in_buffer and count_bytes(self._buffer) + count_bytes(line) >= max_bytes:
                self._flush_buffer()
                is_prefix_in_buffer = False
            if is_continuation and prefix and not is_prefix_in_buffer:
                self._repeated_chars = len(prefix) + 1
            self._buffer = _join_lines(self._buffer, "" if is_prefix_in_buffer else prefix, line)
            is_prefix_in_buffer = is_continuation = True
        if prefix:
            self._flush_buffer()

    def build_passages(self) -> list[Passage]:
        """Closes all sections and returns the passages."""
        self.close_sections(0)
        return self._passages

    def _add_wide_row(self, header: Row, row: Row, caption: str) -> None:
        """Adds `row` as "column: value" lines. Each passage repeats `caption` and the first cell."""
        self._flush_buffer()
        labels = [f"{name[:_MAX_HEADING_CHARS]}: " if name else "" for name in header[: len(row)]]
        lines = [label + cell for label, cell in zip_longest(labels, row, fillvalue="") if cell]
        row_label = lines.pop(0) if len(lines) > 1 and len(lines[0]) <= _MAX_HEADING_CHARS else ""
        prefix = _join_lines(caption.strip(), row_label.strip())
        self._append_chunks(_split_text("\n".join(lines), PASSAGE_BYTES), f"{prefix}\n" if prefix else "")

    def _append_chunks(self, chunks: list[str], prefix: str = "") -> None:
        for index, chunk in enumerate(chunks):
            self._repeated_chars = len(prefix) if index else 0
            self._append_passage(prefix + chunk)
            self._separator = chunk[len(chunk.rstrip()) :][:1]
        self._separator = "\n"

    def _flush_buffer(self) -> None:
        self._append_passage(self._buffer)
        self._buffer = ""

    def _append_passage(self, text: str) -> None:
        if text := text.strip():
            titles = dict.fromkeys(heading.title for heading in self._heading_stack[-_HEADING_PATH_DEPTH:])
            passage = Passage(
                text,
                heading=" > ".join(titles),
                page=self._page,
                is_ocr=self._is_ocr,
                opening_headings=tuple(self._heading_stack[len(self._heading_stack) - self._pending_heading_count :]),
                repeated_chars=self._repeated_chars,
                separator=self._separator,
            )
            self._passages.append(passage)
            self._pending_heading_count = 0
        self._repeated_chars = 0


def _join_lines(*lines: str) -> str:
    return "\n".join(filter(None, lines))


def _format_row(row: Row) -> str:
    """Trailing empty cells are omitted. A row whose first cell is empty starts with "|"."""
    return " | ".join(row).rstrip(" |").lstrip()


def _split_text(text: str, max_bytes: int) -> list[str]:
    """Splits `text` into chunks of similar size and at most `max_bytes`, at sentence boundaries where possible."""
    remaining_bytes = count_bytes(text)
    if remaining_bytes <= max_bytes:
        return [text]
    chunks = []
    chunk = ""
    chunk_bytes = 0
    for sentence in split_sentences_with_spacing(text):
        for fragment in _split_sentence(sentence, max_bytes):
            fragment_bytes = count_bytes(fragment)
            target_bytes = remaining_bytes / -(-remaining_bytes // max_bytes)
            is_past_target = remaining_bytes > max_bytes and chunk_bytes + fragment_bytes / 2 > target_bytes
            if chunk and (chunk_bytes + fragment_bytes > max_bytes or is_past_target):
                chunks.append(chunk)
                remaining_bytes -= chunk_bytes
                chunk = ""
                chunk_bytes = 0
            chunk += fragment
            chunk_bytes += fragment_bytes
    return [*chunks, chunk]


def _split_sentence(sentence: str, max_bytes: int) -> Iterator[str]:
    start = 0
    while count_bytes(window := sentence[start : start + max_bytes + 1]) > max_bytes:
        window = window.encode(errors="replace")[:max_bytes].decode(errors="ignore")
        midpoint = len(window) // 2
        offsets = (window.rfind(delimiter, midpoint) + len(delimiter) for delimiter in ("; ", "；", ", ", "，", " "))
        end = next((offset for offset in offsets if offset > midpoint), len(window))
        yield window[:end]
        start += end
    yield window
