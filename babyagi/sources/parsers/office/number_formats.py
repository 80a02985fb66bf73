"""Formatting numbers as Excel displays them. anydoc exposes its format engine only through a workbook."""

from collections.abc import Iterable
from itertools import batched
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr

import anydoc

from babyagi.sources.parsers.office.package import create_zip

_BATCH_SIZE = 100_000  # Stays under anydoc's limit on XML nodes.
_FIRST_CUSTOM_FORMAT_ID = 164
_MAIN_NAMESPACE = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_RELATIONSHIPS_URI = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


class StoredNumber(NamedTuple):
    value: str
    number_format: int | str  # The ID of a built-in format, or a format code.


def format_numbers(numbers: Iterable[StoredNumber], *, uses_1904_dates: bool = False) -> dict[StoredNumber, str]:
    """Maps each number to its displayed text, or to its stored value if the format displays nothing."""
    texts = {}
    for batch in batched(dict.fromkeys(numbers), _BATCH_SIZE, strict=False):
        table = anydoc.to_document(_create_workbook(batch, uses_1904_dates), "xlsx").blocks[0].table
        assert table
        for number, slots in zip(batch, table.grid, strict=True):
            blocks = [block for slot in slots[1:] if slot.cell for block in slot.cell.blocks]
            text = "".join(inline.text or "" for block in blocks for inline in block.content or [])
            texts[number] = " ".join(text.split()) or number.value
    return texts


def _create_workbook(numbers: tuple[StoredNumber, ...], uses_1904_dates: bool) -> bytes:
    style_indexes = {code: index for index, code in enumerate(dict.fromkeys(item.number_format for item in numbers))}
    formats = styles = ""
    for code, index in style_indexes.items():
        format_id = code if isinstance(code, int) else _FIRST_CUSTOM_FORMAT_ID + index
        formats += f'<numFmt numFmtId="{format_id}" formatCode={quoteattr(code)}/>' if isinstance(code, str) else ""
        styles += f'<xf numFmtId="{format_id}"/>'
    # The first cell keeps anydoc from trimming a row whose number displays as nothing.
    rows = "".join(
        f'<row><c t="b"><v>1</v></c><c s="{style_indexes[code]}"><v>{escape(value)}</v></c></row>'
        for value, code in numbers
    )
    parts = {
        "xl/workbook.xml": f'<workbook {_MAIN_NAMESPACE} xmlns:r="{_RELATIONSHIPS_URI}">'
        f'<workbookPr date1904="{uses_1904_dates:d}"/><sheets><sheet name="a" r:id="a"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/'
        f'relationships"><Relationship Id="a" Type="{_RELATIONSHIPS_URI}/worksheet" Target="a.xml"/></Relationships>',
        "xl/styles.xml": f"<styleSheet {_MAIN_NAMESPACE}><numFmts>{formats}</numFmts>"
        f"<cellXfs>{styles}</cellXfs></styleSheet>",
        "xl/a.xml": f"<worksheet {_MAIN_NAMESPACE}><sheetData>{rows}</sheetData></worksheet>",
    }
    return create_zip({name: content.encode() for name, content in parts.items()})
