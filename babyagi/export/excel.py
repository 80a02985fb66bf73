"""Writes a report as an Excel workbook: its tables with evidence in notes, its sources, its text and its charts."""

import re
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from io import BytesIO
from typing import Any

from xlsxwriter import Workbook

from babyagi.export.blocks import Block, Code, Paragraph, parse_blocks, walk_blocks
from babyagi.export.formats import ExportedFile
from babyagi.export.images import POINTS_PER_PIXEL, PageImage, convert_images
from babyagi.export.labels import describe_derivation, describe_status, get_web_url, is_right_to_left, sanitize_text
from babyagi.export.layout import measure_text
from babyagi.export.sheets import OutputSheet, SheetCell, create_sheets
from babyagi.export.values import CURRENCY, MAX_NUMBER_DIGITS
from babyagi.reports import Reference, Report

# Excel's limits.
MAX_CELL_CHARS, MAX_URL_CHARS, MAX_SHEET_NAME_CHARS, MAX_LINK_COUNT = 32_767, 2079, 31, 65_000
FIRST_DATE = date(1900, 3, 1)
MAX_COLUMN_CHARS = 50
MAX_PRINTED_PAGE_CHARS = 190  # A wider sheet prints across several pages.
ROW_HEIGHT_POINTS = 15
BOOLEAN_FORMAT = '"TRUE";"TRUE";"FALSE"'  # Without it, LibreOffice shows 1 and 0.
GRID_STYLE: dict[str, object] = {"border": 1, "border_color": "#D0CEC8"}


def write_report(report: Report) -> ExportedFile:
    blocks = parse_blocks(report)
    sheets = create_sheets(report, blocks)
    images, warnings = convert_images(report.images)
    writer = _WorkbookWriter(buffer := BytesIO())
    for sheet in sheets:
        writer.add_table_sheet(sheet)
    if report.references:
        writer.add_table_sheet(_create_sources_sheet(report.references), has_links=True)
    writer.add_text_sheet(report, blocks)
    if images:
        writer.add_image_sheet(list(images.values()))
    writer.workbook.close()
    return ExportedFile(buffer.getvalue(), warnings + writer.warnings)


def _create_sources_sheet(references: Sequence[Reference]) -> OutputSheet:
    rows = []
    for each in references:
        excerpt = describe_derivation(each.derivation) if each.derivation else each.excerpt
        texts = [each.title, each.address, ", ".join(each.authors), each.publisher, each.date, excerpt]
        rows.append([SheetCell(Decimal(each.number)), *(SheetCell(sanitize_text(text) or None) for text in texts)])
    return OutputSheet("Sources", ["Number", "Title", "Address", "Authors", "Publisher", "Date", "Excerpt"], rows)


class _WorkbookWriter:
    """Never calls `Worksheet.write`, which converts text to formulas and links."""

    def __init__(self, output: BytesIO) -> None:
        self.workbook = Workbook(output, {"in_memory": True})
        self.warnings: list[str] = []
        self._formats: dict[str, Any] = {}

    def add_table_sheet(self, sheet: OutputSheet, *, has_links: bool = False) -> None:
        worksheet = self._add_worksheet(sheet.name or "Table")
        widths = []
        for column, header in enumerate(sheet.headers):
            self._write_text(worksheet, 0, column, header, bold=True, bg_color="#F3F1EC", **GRID_STYLE)
            cells = [row[column] for row in sheet.rows]
            # Years and other numbers of four digits have no thousands separator, unless the column has larger ones.
            is_grouped = any(isinstance(cell.value, Decimal) and abs(cell.value) >= 10_000 for cell in cells)
            for row, cell in enumerate(cells, 1):
                self._write_cell(worksheet, row, column, cell, is_grouped)
                url = get_web_url(cell.value) if has_links and isinstance(cell.value, str) else ""
                if url and header == "Address" and len(url) <= MAX_URL_CHARS and row <= MAX_LINK_COUNT:
                    worksheet.write_url(
                        row, column, url, self._get_format(font_color="#1F5FBF", **GRID_STYLE), cell.value
                    )
            widths.append(min(MAX_COLUMN_CHARS, max([measure_text(header), *map(_measure_cell, cells)]) + 4))
            worksheet.set_column(column, column, widths[-1])
        worksheet.freeze_panes(1, 1)
        worksheet.autofilter(0, 0, len(sheet.rows), len(sheet.headers) - 1)
        worksheet.repeat_rows(0)
        worksheet.repeat_columns(0)
        worksheet.fit_to_pages(sum(widths) // MAX_PRINTED_PAGE_CHARS + 1, 0)
        if is_right_to_left(" ".join(sheet.headers)):
            worksheet.right_to_left()

    def add_text_sheet(self, report: Report, blocks: list[Block]) -> None:
        """Add the title, the status and the text around the tables, which holds the report's caveats."""
        worksheet = self._add_worksheet("Report")
        worksheet.set_column(0, 0, 120)
        worksheet.fit_to_pages(1, 0)
        self._write_text(worksheet, 0, 0, sanitize_text(report.title), bold=True, font_size=14)
        self._write_text(worksheet, 1, 0, sanitize_text(describe_status(report)), font_color="#626A73")
        text_blocks = [block for block in walk_blocks(blocks) if isinstance(block, Paragraph | Code)]
        for row, block in enumerate(text_blocks, 3):
            self._write_text(
                worksheet, row, 0, block.text, bold=isinstance(block, Paragraph) and block.heading_level > 0
            )

    def add_image_sheet(self, images: list[PageImage]) -> None:
        worksheet, row = self._add_worksheet("Charts"), 0
        page_breaks = []
        for image in images:
            scale = image.width_points / POINTS_PER_PIXEL / image.width_pixels
            worksheet.insert_image(
                row, 0, "chart.png", {"image_data": BytesIO(image.png), "x_scale": scale, "y_scale": scale}
            )
            row += int(image.height_points / ROW_HEIGHT_POINTS) + 2
            page_breaks.append(row)
        worksheet.set_h_pagebreaks(page_breaks[:-1])

    def _add_worksheet(self, name: str) -> Any:
        base = " ".join(re.sub(r"[\[\]:*?/\\']", " ", name).split())[: MAX_SHEET_NAME_CHARS - 4].strip() or "Table"
        used_names = {"history", *(worksheet.name.lower() for worksheet in self.workbook.worksheets())}
        candidates = [base, *(f"{base} {number}" for number in range(2, len(used_names) + 2))]
        worksheet = self.workbook.add_worksheet(next(each for each in candidates if each.lower() not in used_names))
        worksheet.set_landscape()
        worksheet.set_paper(9)  # A4
        return worksheet

    def _get_format(self, **properties: object) -> Any:
        if (key := repr(properties)) not in self._formats:
            self._formats[key] = self.workbook.add_format({"valign": "top", "text_wrap": True, **properties})
        return self._formats[key]

    def _write_cell(self, worksheet: Any, row: int, column: int, cell: SheetCell, is_grouped: bool) -> None:
        style = GRID_STYLE | ({"bg_color": "#FDECC0"} if cell.warning else {})
        match value := cell.value:
            case bool():
                worksheet.write_boolean(row, column, value, self._get_format(num_format=BOOLEAN_FORMAT, **style))
            case Decimal() if len(value.normalize().as_tuple().digits) <= MAX_NUMBER_DIGITS:
                cell_format = self._get_format(num_format=_create_number_format(value, cell.unit, is_grouped), **style)
                worksheet.write_number(row, column, float(value / 100 if cell.unit == "%" else value), cell_format)
            case date() if value >= FIRST_DATE:
                worksheet.write_datetime(row, column, value, self._get_format(num_format="yyyy-mm-dd", **style))
            case _:
                self._write_text(worksheet, row, column, cell.warning if value is None else str(value), **style)
        warning = "" if value is None or cell.note.startswith(cell.warning) else cell.warning
        if note := "\n".join(filter(None, [warning, cell.note]))[:MAX_CELL_CHARS]:
            line_count = sum(measure_text(line) // 60 + 1 for line in note.splitlines())
            worksheet.write_comment(row, column, note, {"width": 420, "height": min(600, 16 * line_count + 20)})

    def _write_text(self, worksheet: Any, row: int, column: int, text: str, **style: object) -> None:
        if len(text) > MAX_CELL_CHARS:
            self.warnings.append(f"Row {row + 1} of {worksheet.name} was cut at {MAX_CELL_CHARS:,} characters.")
            text = text[:MAX_CELL_CHARS]
        if text.startswith(("=", "+", "-", "@")):
            style["num_format"] = "@"  # Stays text when the user edits it.
        cell_format = self._get_format(reading_order=2 if is_right_to_left(text) else 0, **style)
        if text:
            worksheet.write_string(row, column, text, cell_format)
        else:
            worksheet.write_blank(row, column, None, cell_format)


def _create_number_format(value: Decimal, unit: str, is_grouped: bool) -> str:
    decimal_count = min(MAX_NUMBER_DIGITS, max(0, -int(value.as_tuple().exponent)))
    digits = ("#,##0" if is_grouped or unit else "0") + ("." + "0" * decimal_count if decimal_count else "")
    literal = unit.replace('"', "″")[:40]
    if unit in ("", "%"):
        return digits + unit
    return f'"{literal}"{digits}' if re.fullmatch(CURRENCY, unit) and not unit.isalpha() else f'{digits}" {literal}"'


def _measure_cell(cell: SheetCell) -> int:
    if isinstance(cell.value, Decimal):
        return measure_text(f"{cell.value:,f} {cell.unit}")
    return measure_text(cell.warning if cell.value is None else str(cell.value))
