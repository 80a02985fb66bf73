"""RTF and the binary Office formats: the content that anydoc omits. Offsets follow [MS-DOC] and [MS-XLS]."""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import anydoc
from olefile import OleFileIO

from babyagi.sources.parsers.office.builder import DocumentBuilder
from babyagi.sources.parsers.typography import format_superscript
from babyagi.text import collapse_whitespace

_EXPONENT_CHARS = "0123456789+-"

# Control words between a character property and its text, other than those that reset it.
_RTF_FORMATTING = rb" ?(?:\\(?!nosupersub|plain|par\b|sub\b|up0|v0|u\d)[a-z]++-?\d*+ ?|\s*\n)*+"
_RTF_SUPERSCRIPT = re.compile(rb"(\\(?:super\b|up[1-9]\d*+)" + _RTF_FORMATTING + rb")([\d+,-]+)")
_RTF_HIDDEN_TEXT = re.compile(rb"(\\v\b" + _RTF_FORMATTING + rb")(?:[^\\{}]|\\'..|\\u-?\d+)+")
_RTF_MARGIN_GROUP = re.compile(rb"\{(?:\\\*)?\\(header|footer|annotation)[lrf]?(?![a-z])")
_RTF_BRACE = re.compile(rb"\\.|[{}]", re.DOTALL)
_RTF_PREAMBLE = re.compile(rb"\{\\rtf[^{]*")

_DOC_PAGE_BYTES = 512
_DOC_SUPERSCRIPT_PROPERTY = b"\x48\x2a\x01"  # sprmCIss = 1.
_DOC_FIELD_CODE = re.compile("\x13[^\x13\x14\x15]*")

_XLS_BOF, _XLS_SHEET, _XLS_FONT, _XLS_ROW, _XLS_COLUMN, _XLS_TEXT_OBJECT = 0x809, 0x85, 0x31, 0x208, 0x7D, 0x1B6
_XLS_CONTINUE, _XLS_PASSWORD, _XLS_CHART = 0x3C, 0x2F, 0x1002


def convert_rtf(builder: DocumentBuilder, data: bytes) -> None:
    def escape_superscript(match: re.Match[bytes]) -> bytes:
        escapes = "".join(f"\\u{ord(char)}?" for char in format_superscript(match[2].decode()))
        return match[1] + b"{\\uc1" + escapes.encode() + b"}"

    data = _RTF_SUPERSCRIPT.sub(escape_superscript, data)
    data, builder.omission_counts["hidden text span"] = _RTF_HIDDEN_TEXT.subn(rb"\1", data)
    if not data.rstrip(b"\0\r\n\t ").endswith(b"}"):
        builder.gaps.append("the file is truncated")
    builder.write_blocks(builder.load_blocks(data))
    # Each header, footer and comment is converted as a document with the same code page and fonts.
    preamble = b"".join(_RTF_PREAMBLE.findall(data)[:1])
    if (font_table_start := data.find(b"{\\fonttbl")) >= 0:
        preamble += b"{" + _read_rtf_group(data, font_table_start + 1)
    texts: dict[str, list[str]] = {"header": [], "footer": [], "annotation": []}
    group_end = 0
    for match in _RTF_MARGIN_GROUP.finditer(data):
        if match.start() >= group_end:
            group = _read_rtf_group(data, match.end())
            group_end = match.end() + len(group)
            texts[match[1].decode()].append(builder.format_blocks(anydoc.to_document(preamble + b" " + group).blocks))
    for label, group_texts in zip(("Header", "Footer", "Comment"), texts.values(), strict=True):
        builder.write_margin_text(label, group_texts)


def _read_rtf_group(data: bytes, start: int) -> bytes:
    """Returns the bytes from `start`, which is inside a group, up to and including the group's closing brace."""
    depth = 1
    for match in _RTF_BRACE.finditer(data, start):
        depth += (match[0] == b"{") - (match[0] == b"}")
        if not depth:
            return data[start : match.end()]
    return data[start:]


class _Piece(NamedTuple):
    """A range of the WordDocument stream that holds text."""

    start: int
    end: int
    encoding: str


def convert_doc(builder: DocumentBuilder, data: bytes) -> None:
    with OleFileIO(file := io.BytesIO(data), write_mode=True) as container:
        stream = bytearray(container.openstream("WordDocument").read())
        version, flags = struct.unpack_from("<2xH6xH", stream)
        is_supported = version >= 0xC1 and not flags & 0x100  # Word 97 or later, and not encrypted.
        text = ""
        if is_supported:
            table_stream = container.openstream("1Table" if flags & 0x200 else "0Table").read()
            pieces = list(_read_doc_pieces(stream, table_stream))
            builder.character_map = _rewrite_doc_superscripts(stream, table_stream, pieces)
            container.write_stream("WordDocument", bytes(stream))
            text = "".join(stream[start:end].decode(encoding, "replace") for start, end, encoding in pieces)
        builder.write_blocks(builder.load_blocks(file.getvalue()))
    if not is_supported:
        builder.gaps.append("the superscripts, headers and comments of a file older than Word 97 are not read")
        return
    body_chars, footnote_chars, header_chars, _, comment_chars = struct.unpack_from("<5I", stream, 0x4C)
    code_units = text.translate(builder.character_map).encode("utf-16-le")  # The counts are in UTF-16 code units.
    start = body_chars + footnote_chars
    for label, char_count in (("Header or footer", header_chars), ("Comment", comment_chars)):
        story = _DOC_FIELD_CODE.sub("", code_units[2 * start : 2 * (start + char_count)].decode("utf-16-le", "replace"))
        builder.write_margin_text(label, [re.sub("[\0-\x1f]", " ", line) for line in story.split("\r")])
        start += char_count


def _read_doc_pieces(stream: bytearray, table_stream: bytes) -> Iterator[_Piece]:
    [offset] = struct.unpack_from("<I", stream, 0x1A2)
    while table_stream[offset] == 1:  # Formatting entries precede the piece table.
        offset += 3 + struct.unpack_from("<H", table_stream, offset + 1)[0]
    piece_count = struct.unpack_from("<I", table_stream, offset + 1)[0] // 12
    char_offsets = struct.unpack_from(f"<{piece_count + 1}I", table_stream, offset + 5)
    for index, (start, end) in enumerate(pairwise(char_offsets)):
        [location] = struct.unpack_from("<2xI", table_stream, offset + 9 + 4 * piece_count + 8 * index)
        if location & 0x40000000:
            location = (location & 0x3FFFFFFF) // 2
            yield _Piece(location, location + end - start, "cp1252")
        else:
            yield _Piece(location, location + 2 * (end - start), "utf-16-le")


def _rewrite_doc_superscripts(stream: bytearray, table_stream: bytes, pieces: list[_Piece]) -> dict[int, str]:
    """Replaces superscript digits in place with unused Latin-1 letters. Returns the map from those to superscripts.

    The stream cannot grow, and its 8-bit pieces cannot encode most superscript digits.
    """
    used_chars = {char for start, end, encoding in pieces for char in stream[start:end].decode(encoding, "replace")}
    unused_codes = [code for code in range(0xC0, 0x100) if chr(code) not in used_chars]
    substitutes = dict(zip(_EXPONENT_CHARS.encode(), unused_codes, strict=False))
    offset, size = struct.unpack_from("<2I", stream, 0xFA)
    page_count = size // 8
    for page_number in struct.unpack_from(f"<{page_count}I", table_stream, offset + 4 * (page_count + 1)):
        page = stream[page_number * _DOC_PAGE_BYTES : (page_number + 1) * _DOC_PAGE_BYTES]
        run_count = page[-1]
        for index, (run_start, run_end) in enumerate(pairwise(struct.unpack_from(f"<{run_count + 1}I", page))):
            start = 2 * page[4 * (run_count + 1) + index]
            if not start or _DOC_SUPERSCRIPT_PROPERTY not in page[start + 1 : start + 1 + page[start]]:
                continue
            for piece in pieces:
                char_bytes = 1 if piece.encoding == "cp1252" else 2
                for position in range(max(run_start, piece.start), min(run_end, piece.end), char_bytes):
                    code = int.from_bytes(stream[position : position + char_bytes], "little")
                    stream[position] = substitutes.get(code, stream[position])
    return {substitute: format_superscript(chr(code)) for code, substitute in substitutes.items()}


@dataclass
class _XlsSheet:
    name: str
    is_hidden: bool
    notes: list[str] = field(default_factory=list)


def convert_xls(builder: DocumentBuilder, data: bytes) -> None:
    sheets: list[_XlsSheet] = []
    with OleFileIO(file := io.BytesIO(data), write_mode=True) as container:
        if container.exists("Workbook"):  # Excel 97 or later.
            stream = bytearray(container.openstream("Workbook").read())
            sheets = _scan_xls_records(builder, stream)
            container.write_stream("Workbook", bytes(stream))
        grids = builder.read_sheet_grids(builder.load_blocks(file.getvalue()))
    for sheet in sheets or [_XlsSheet(name, is_hidden=False) for name in grids]:
        rows = grids.pop(sheet.name, None) or grids.pop("", [])
        builder.write_sheet(sheet.name, rows, is_hidden=sheet.is_hidden, extras=sheet.notes)
    for name, rows in grids.items():
        builder.write_sheet(name, rows, is_hidden=False, extras=[])


def _scan_xls_records(builder: DocumentBuilder, stream: bytearray) -> list[_XlsSheet]:
    """Unhides the sheets, rows and columns in `stream`, and collects the comments and text boxes of each sheet."""
    sheets_by_offset: dict[int, _XlsSheet] = {}
    sheet = None
    previous_type = offset = 0
    has_superscripts = False
    while offset + 4 <= len(stream):
        record_type, size = struct.unpack_from("<2H", stream, offset)
        record = memoryview(stream)[offset + 4 : offset + 4 + size]
        if record_type == _XLS_PASSWORD:
            return []
        if record_type == _XLS_SHEET:
            name = _decode_xls_string(record[7:])[: record[6]]
            sheets_by_offset[int.from_bytes(record[:4], "little")] = _XlsSheet(name, is_hidden=bool(record[4] & 3))
            record[4] = 0
        elif record_type == _XLS_BOF:
            sheet = sheets_by_offset.get(offset, sheet)
        elif record_type == _XLS_ROW:
            record[12] &= 0xDF
        elif record_type == _XLS_COLUMN:
            record[8] &= 0xFE
        elif record_type == _XLS_FONT:
            has_superscripts |= record[8] == 1
        elif record_type == _XLS_CHART:
            builder.omission_counts["chart"] += 1
        elif (previous_type, record_type) == (_XLS_TEXT_OBJECT, _XLS_CONTINUE) and sheet:
            sheet.notes.append(f"Note: {collapse_whitespace(_decode_xls_string(record))}")
        previous_type = record_type
        offset += 4 + size
    if has_superscripts:
        builder.gaps.append("superscripts in an .xls file are read as normal digits: save it as .xlsx")
    return list(sheets_by_offset.values())


def _decode_xls_string(record: memoryview) -> str:
    return bytes(record[1:]).decode("utf-16-le" if record[0] & 1 else "latin-1", "replace")


def convert_ppt(builder: DocumentBuilder, data: bytes) -> None:
    builder.write_slide_content(builder.load_blocks(data))
    builder.gaps.append("table columns, superscripts and charts in a .ppt file are not read: save it as .pptx")
