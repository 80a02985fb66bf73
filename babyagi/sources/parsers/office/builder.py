"""Building a Document from anydoc's block model and the content that the format modules extract."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import anydoc

from babyagi.documents import Document
from babyagi.sources.parsers.chunking import PASSAGE_BYTES, PassageWriter, Row
from babyagi.sources.parsers.errors import UnreadableContentError
from babyagi.sources.parsers.markdown import extract_links
from babyagi.sources.parsers.tabular import Table, is_amount, merge_header_rows, repeat_merged_cell, write_sheet
from babyagi.sources.parsers.titles import is_descriptive_title
from babyagi.text import collapse_whitespace

_PLACEHOLDER = re.compile("\U000f0000(\\d+)\U000f0001")  # Private-use characters.
_PAGE_NUMBER = re.compile(r"\W*+(?:page)?\W*+\d{0,3}\W*+(?:of\W*+\d{0,3}\W*+)?", re.IGNORECASE)
_GENERATED_ALT_TEXT = re.compile(r"automatically generated|AI-generated|\.(?:png|jpe?g|gif)$|^\w+ \d+$")
_MAX_ICON_BYTES = 2000
_MAX_TITLE_CHARS = 150
_ROMAN_NUMERALS = {
    "m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40, "x": 10, "ix": 9, "v": 5, "iv": 4,
    "i": 1,
}  # fmt: skip


@dataclass
class Slide:
    number: int
    is_hidden: bool = False
    comments: list[str] = field(default_factory=list)


class DocumentBuilder:
    """Collects passages, links and omissions.

    Attributes:
        omission_counts: The number of items that were not read, by singular noun, such as "chart".
        character_map: A `str.translate` table that is applied to anydoc's text.
        unread_pictures: The pictures that `picture_documents`, the results of OCR, lacks. Both are keyed by digest.
    """

    def __init__(self, uri: str, picture_documents: dict[bytes, Document]) -> None:
        self.unread_pictures: dict[bytes, bytes] = {}
        self._picture_documents = picture_documents
        self._asset_documents: dict[int | None, Document] = {}
        self._pending_pictures: list[Document] = []
        self._slide_number: int | None = None
        self.writer = PassageWriter()
        self.metadata_title = ""
        self.first_heading = ""
        self.gaps: list[str] = []
        self.omission_counts: Counter[str] = Counter()
        self.character_map: dict[int, str] = {}
        self._uri = uri
        self._links: list[str] = []
        self._placeholder_values: list[Table | Slide] = []
        self._notes: dict[str, anydoc.Note] = {}
        self._note_count = 0
        self._pending_notes: list[tuple[str, anydoc.Note]] = []
        self._is_at_start = True

    def create_placeholder(self, value: Table | Slide) -> str:
        """Returns text to insert in the source, which marks the position of a chart's data or the start of a slide."""
        self._placeholder_values.append(value)
        return f"\U000f0000{len(self._placeholder_values) - 1}\U000f0001"

    def load_blocks(self, data: bytes) -> list[anydoc.Block]:
        document = anydoc.to_document(data)
        self._notes = {note.id: note for note in document.notes}
        for asset in document.assets:
            digest = hashlib.sha256(asset.data).digest()
            if digest in self._picture_documents:
                self._asset_documents[asset.id] = self._picture_documents[digest]
            elif len(asset.data) > _MAX_ICON_BYTES:
                is_picture = asset.media_type.startswith("image/")
                self.omission_counts["picture" if is_picture else "embedded object"] += 1
                if is_picture:
                    self.unread_pictures[digest] = asset.data
        return document.blocks

    def write_blocks(self, blocks: Iterable[anydoc.Block]) -> None:
        for block in blocks:
            if block.table:
                self._write_table(block.table)
            elif block.blocks:
                self.write_blocks(block.blocks)
            elif block.list:
                for marker, item in zip(_generate_markers(block.list), block.list.items, strict=True):
                    # An item that starts with a list only indents it, and displays no marker.
                    has_own_text = bool(item.blocks) and not (item.blocks[0].list or item.blocks[0].table)
                    if has_own_text and (text := self.format_blocks(item.blocks[:1], " ")):
                        self._write_paragraph(f"{marker} {text}")
                    self.write_blocks(item.blocks[has_own_text:])
            elif block.level and not _PLACEHOLDER.search(text := self.format_blocks([block], " ")):
                self.writer.add_heading(block.level, text)
                self._record_first_heading(text)
            else:
                self._write_paragraph(text if block.level else self.format_blocks([block], "\n"))
            self._write_pending_notes()
            self._write_pending_pictures()

    def write_slides(self, blocks: Iterable[anydoc.Block]) -> None:
        """Writes each slide as a page under its title. `blocks` starts with the placeholder of a Slide."""
        slides: list[tuple[Slide, list[anydoc.Block]]] = []
        for block in blocks:
            match = _PLACEHOLDER.fullmatch("".join(inline.text or "" for inline in block.content or []))
            if match and isinstance(slide := self._placeholder_values[int(match[1])], Slide):
                slides.append((slide, []))
            elif slides:
                slides[-1][1].append(block)
        for slide, slide_blocks in slides:
            self.writer.close_sections(0)
            self.writer.start_page(slide.number)
            self._slide_number = slide.number
            title_blocks = [block for block in slide_blocks if block.level][:1]
            title = self.format_blocks(title_blocks, " ")
            self._record_first_heading(title)
            self.writer.add_heading(1, f"{title} (hidden slide)" if slide.is_hidden else title)
            self.write_slide_content(block for block in slide_blocks if block not in title_blocks)
            self.writer.add_paragraph("\n".join(slide.comments))
            self._is_at_start = False
        self._slide_number = None

    def write_slide_content(self, blocks: Iterable[anydoc.Block]) -> None:
        for block in blocks:
            if block.kind == "block_quote":
                self._write_paragraph("Speaker notes: " + self.format_blocks([block], "\n"))
            else:
                self.write_blocks([block])

    def write_sheet(self, name: str, rows: Sequence[Row], *, is_hidden: bool, extras: Sequence[Table | str]) -> None:
        """`extras` are the charts and text boxes of the sheet."""
        if not any(map(any, rows)) and not extras:
            return
        self.writer.add_heading(1, f"{name} (hidden sheet)" if is_hidden else name)
        write_sheet(self.writer, rows)
        for extra in extras:
            if isinstance(extra, Table):
                self.writer.add_table(*extra)
            else:
                self.writer.add_paragraph(extra)

    def write_margin_text(self, label: str, texts: Iterable[str]) -> None:
        """Writes distinct headers, footers or comments outside any section. A bare page number is skipped."""
        lines = [f"{label}: {text}" for text in map(collapse_whitespace, texts) if not _PAGE_NUMBER.fullmatch(text)]
        if lines:
            self.writer.close_sections(0)
            self.writer.add_paragraph("\n".join(dict.fromkeys(lines)))

    def read_sheet_grids(self, blocks: Iterable[anydoc.Block]) -> dict[str, list[Row]]:
        """Returns the rows of each sheet by name. anydoc omits the name of a workbook's only sheet."""
        grids: dict[str, list[Row]] = {}
        name = ""
        for block in blocks:
            if block.table:
                grids.setdefault(name, []).extend(self._expand_grid(block.table))
            elif block.level:
                name = self.format_blocks([block], " ")
        return grids

    def build_document(self) -> Document:
        self.writer.close_sections(0)
        self._pending_pictures += self._asset_documents.values()  # No block refers to these.
        self._write_pending_pictures()
        passages = self.writer.build_passages()
        if count := sum(bool(document.gaps) for document in self._picture_documents.values()):
            self.gaps.append(f"some text in {count} picture{'s' * (count > 1)} is illegible to OCR")
        omissions = [f"{count} {noun}{'s' * (count > 1)}" for noun, count in self.omission_counts.items() if count]
        gaps = [f"not read: {', '.join(omissions)}", *self.gaps] if omissions else self.gaps
        if not passages and omissions:
            raise UnreadableContentError(f"it has no text, only {', '.join(omissions)}")
        text = "\n".join(f"{passage.heading}\n{passage.text}" for passage in passages)
        # A metadata title that the text lacks is often left over from a template.
        is_printed = self.metadata_title.casefold() in text[:5000].casefold()
        can_use_metadata = is_printed or not (self.first_heading or self._uri.startswith("file:"))
        titles = [self.metadata_title if can_use_metadata else "", self.first_heading]
        title = next(filter(is_descriptive_title, titles), "")
        links = extract_links("\n".join([*self._links, text]))
        is_partial = any(document.is_partial for document in self._picture_documents.values())
        return Document(self._uri, passages, title, links=links, gaps=gaps, is_partial=is_partial)

    def _record_first_heading(self, text: str) -> None:
        """Only an unnumbered heading that precedes all other text is the title of the document."""
        if text.strip():
            if self._is_at_start and len(text) <= _MAX_TITLE_CHARS and not re.match(r"\d{1,2}[. ]", text):
                self.first_heading = self.first_heading or collapse_whitespace(text)
            self._is_at_start = False

    def _write_paragraph(self, text: str) -> None:
        for index, part in enumerate(_PLACEHOLDER.split(text)):
            if index % 2 == 0:
                self.writer.add_paragraph(part.strip("\n").rstrip())
                self._is_at_start &= not part.strip()
            elif isinstance(table := self._placeholder_values[int(part)], Table):
                self.writer.add_table(*table)

    def _write_pending_notes(self) -> None:
        while self._pending_notes:
            label, note = self._pending_notes.pop(0)
            self._write_paragraph(f"{label} {self.format_blocks(note.blocks, ' ').strip()}")

    def _write_pending_pictures(self) -> None:
        while self._pending_pictures:
            self.writer.start_page(self._slide_number, is_ocr=True)
            for passage in self._pending_pictures.pop(0).passages:
                headings = [heading.title for heading in passage.opening_headings]
                self.writer.add_paragraph("\n".join([*headings, passage.text]))
            self.writer.start_page(self._slide_number)

    def _write_table(self, table: anydoc.Table) -> None:
        rows = [row for row in self._expand_grid(table) if any(row)] if not _is_layout_table(table) else []
        if not rows:
            self.write_blocks(block for row in table.grid for slot in row if slot.cell for block in slot.cell.blocks)
            return
        self._is_at_start = False
        grid = table.grid
        caption = ""
        if len(rows) > 2 and (cell := grid[0][0].cell) and cell.col_span == len(grid[0]) and not any(rows[0][1:]):
            caption = rows.pop(0)[0]
            grid = grid[1:]
        header_row_count = max(table.header_rows - bool(caption), len(rows[0]) > 2)
        has_column_groups = any(slot.cell and slot.cell.col_span > 1 for slot in grid[0])
        if has_column_groups and len(rows) > 3 and not any(map(is_amount, rows[1])):
            header_row_count = max(header_row_count, 2)
        if header_row_count >= len(rows):  # Every row is marked to repeat on each page.
            header_row_count = 1
        self.writer.add_table(merge_header_rows(rows[:header_row_count]), rows[header_row_count:], caption)

    def _expand_grid(self, table: anydoc.Table) -> list[Row]:
        """Returns the text of every position. A merged cell is repeated, except across a row that has no other."""
        rows: list[Row] = []
        for slots in table.grid:
            row: list[str] = []
            rows.append(row)
            has_several_cells = sum(bool(slot.cell and slot.cell.blocks) for slot in slots) > 1 or any(
                not slot.cell and slot.origin_row != len(rows) - 1 for slot in slots
            )
            for slot in slots:
                if slot.cell:
                    row.append(
                        collapse_whitespace(_PLACEHOLDER.sub(self._format_chart, self.format_blocks(slot.cell.blocks)))
                    )
                elif has_several_cells or slot.origin_col == len(row):
                    row.append(repeat_merged_cell(rows[slot.origin_row or 0][slot.origin_col or 0]))
                else:
                    row.append("")
        return rows

    def _format_chart(self, match: re.Match[str]) -> str:
        table = self._placeholder_values[int(match[1])]
        return f"{table.caption} {_format_nested_rows([table.header, *table.rows])}" if isinstance(table, Table) else ""

    def format_blocks(self, blocks: Iterable[anydoc.Block], separator: str = "; ") -> str:
        parts = []
        for block in blocks:
            if block.table:
                parts.append(_format_nested_rows(self._expand_grid(block.table)))
            elif block.list:
                for marker, item in zip(_generate_markers(block.list), block.list.items, strict=True):
                    text = self.format_blocks(item.blocks, separator)
                    # A bullet before a number would read as a minus sign.
                    parts.append(f"{marker} {text}" if text and marker != "-" and not item.blocks[0].list else text)
            elif block.blocks:
                parts.append(self.format_blocks(block.blocks, separator))
            elif block.kind == "math":
                parts.append(f"${block.text}$")
            else:
                parts.append(block.text or self._format_inlines(block.content or []))
        return separator.join(part for part in parts if part.strip()).translate(self.character_map)

    def _format_inlines(self, inlines: Iterable[anydoc.Inline]) -> str:
        return "".join(map(self._format_inline, inlines)).replace("~~~~", "")

    def _format_inline(self, inline: anydoc.Inline) -> str:
        text = inline.text or ""
        if inline.source and (picture := self._asset_documents.pop(inline.source.asset_id, None)):
            self._pending_pictures.append(picture)
        match inline.kind:
            case "text":
                return f"~~{text}~~" if inline.style and inline.style.strike and text.strip() else text
            case "link":
                self._links += [inline.target.value] if inline.target else []
                return self._format_inlines(inline.content or [])
            case "image" if inline.alt and " " in inline.alt and not _GENERATED_ALT_TEXT.search(inline.alt):
                return f" [Picture: {collapse_whitespace(inline.alt)}] "
            case "note_ref" if note := self._notes.pop(inline.note_id or "", None):
                self._note_count += 1
                self._pending_notes.append((f"[note {self._note_count}]", note))
                return f" [note {self._note_count}]"
            case "line_break":
                return "\n"
            case "math":
                return f"${text}$"
            case "checkbox":
                return "☒ " if inline.checked else "☐ "
        return ""


def _is_layout_table(table: anydoc.Table) -> bool:
    """Returns True for one column, or one row of long text: a frame around prose."""
    if table.kind == "layout" or max(map(len, table.grid), default=0) < 2:
        return True
    blocks = [block for slot in table.grid[0] if slot.cell for block in slot.cell.blocks]
    char_count = sum(len(inline.text or "") for block in blocks for inline in block.content or [])
    return len(table.grid) == 1 and (char_count > PASSAGE_BYTES or any(block.table for block in blocks))


def _format_nested_rows(rows: Iterable[Row]) -> str:
    return f"({'; '.join(' / '.join(row) for row in rows if any(row))})"


def _generate_markers(block_list: anydoc.List) -> Iterator[str]:
    for number, item in enumerate(block_list.items, block_list.start):
        if block_list.marker == "bullet":
            yield "-"
            continue
        label = str(number)
        if block_list.marker.endswith("alpha"):
            label = chr(ord("a") + (number - 1) % 26) * ((number - 1) % 780 // 26 + 1)
        elif block_list.marker.endswith("roman") and 0 < number < 4000:
            label = ""
            remainder = number
            for numeral, value in _ROMAN_NUMERALS.items():
                count, remainder = divmod(remainder, value)
                label += numeral * count
        yield item.marker_label or f"{label.upper() if block_list.marker.startswith('upper') else label}."
