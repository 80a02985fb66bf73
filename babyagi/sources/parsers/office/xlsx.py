"""Excel workbooks. Cells are streamed here, as anydoc gives no coordinates and refuses large sheets."""

import re
from dataclasses import dataclass, field
from functools import cache

from lxml import etree

from babyagi.sources.parsers.chunking import Row
from babyagi.sources.parsers.errors import UnreadableContentError
from babyagi.sources.parsers.office.builder import DocumentBuilder
from babyagi.sources.parsers.office.drawings import read_chart, rewrite_drawing_scripts
from babyagi.sources.parsers.office.number_formats import StoredNumber, format_numbers
from babyagi.sources.parsers.office.package import (
    Element,
    Package,
    extract_paragraph_text,
    format_comment,
    format_script,
    get_attribute,
    get_local_name,
    get_relationship_id,
)
from babyagi.sources.parsers.tabular import Table, is_amount, repeat_merged_cell
from babyagi.text import collapse_whitespace

type Position = tuple[int, int]  # The one-based row and column.

_MAX_SHEET_BYTES = 200_000_000  # About 5 million cells, which fit in the time and memory of a worker.
_MAX_GRID_CELLS = 20_000_000
_TRUE_VALUES = ("1", "true")
_CELL_REFERENCE = re.compile(r"\$?([A-Z]{1,3})\$?(\d+)")
_ESCAPED_CHAR = re.compile(r"_x(00[0-9A-Fa-f]{2})_")
_HEADER_CODE = re.compile(r'&(?:"[^"]*"|K[0-9A-Fa-f+-]{6}|\d+|[A-Z])|&(&)')


@dataclass
class _Sheet:
    name: str
    part_name: str
    is_hidden: bool
    cells: dict[Position, str] = field(default_factory=dict)
    merged_ranges: list[str] = field(default_factory=list)
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: list[range] = field(default_factory=list)
    margin_texts: dict[str, list[str]] = field(default_factory=lambda: {"Header": [], "Footer": []})


def convert_xlsx(builder: DocumentBuilder, package: Package) -> None:
    main_part = package.find_main_part("xl/workbook.xml")
    if main_part.endswith(".bin"):
        for name, rows in builder.read_sheet_grids(builder.load_blocks(package.serialize())).items():
            builder.write_sheet(name, rows, is_hidden=False, extras=[])
        builder.gaps.append("the hidden cells, comments and charts of an .xlsb file are not read")
    else:
        _WorkbookReader(builder, package, main_part).write_workbook()


class _WorkbookReader:
    def __init__(self, builder: DocumentBuilder, package: Package, main_part: str) -> None:
        self._builder = builder
        self._package = package
        workbook = package.read_xml(main_part)
        relationships = package.read_relationships(main_part)
        self._uses_1904_dates = get_attribute(workbook.find("{*}workbookPr"), "date1904") in _TRUE_VALUES
        self._sheets = [
            _Sheet(entry.get("name", ""), relationship.part_name, entry.get("state", "visible") != "visible")
            for entry in workbook.iterfind("{*}sheets/{*}sheet")
            if (relationship := relationships.get(get_relationship_id(entry)))
        ]
        if not self._sheets:
            raise UnreadableContentError("the file is damaged (it lists no sheets)")
        if sum(package.part_sizes.get(sheet.part_name, 0) for sheet in self._sheets) > _MAX_SHEET_BYTES:
            raise UnreadableContentError(
                f"its sheets unpack to more than {_MAX_SHEET_BYTES // 1_000_000} MB: save them as CSV"
            )

        def read_related_part(relationship_type: str) -> Element:
            part_names = package.find_related_parts(main_part, relationship_type)
            return package.read_xml(next(iter(part_names), f"xl/{relationship_type}.xml"))

        self._shared_strings = list(map(_read_rich_text, read_related_part("sharedStrings")))
        self._authors = {person.get("id"): person.get("displayName", "") for person in read_related_part("person")}
        styles = read_related_part("styles")
        codes = {item.get("numFmtId"): item.get("formatCode") for item in styles.iterfind("{*}numFmts/{*}numFmt")}
        self._number_formats: dict[str, int | str] = {
            str(index): codes.get(style.get("numFmtId")) or int(style.get("numFmtId", "0"))
            for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        }

    def write_workbook(self) -> None:
        for sheet in self._sheets:
            try:
                self._read_cells(sheet)
            except etree.XMLSyntaxError, IndexError, ValueError:
                self._builder.gaps.append(f"sheet {sheet.name}: damaged")
        for sheet in self._sheets:
            extras = self._read_drawings(sheet)
            rows = _build_grid(sheet, self._read_comments(sheet))
            self._builder.write_sheet(sheet.name, rows, is_hidden=sheet.is_hidden, extras=extras)
        for label in ("Header", "Footer"):
            texts = [text for sheet in self._sheets for text in sheet.margin_texts[label]]
            self._builder.write_margin_text(label, texts)
        pictures = [name for name in self._package.part_sizes if name.startswith("xl/media/") and name[-1] != "/"]
        self._builder.omission_counts["picture"] += len(pictures)

    def _read_cells(self, sheet: _Sheet) -> None:
        numbers: dict[Position, StoredNumber] = {}
        row_number = 0
        tags = ("{*}row", "{*}col", "{*}mergeCell", "{*}headerFooter")
        with self._package.open_part(sheet.part_name) as file:
            for _, element in etree.iterparse(file, tag=tags, resolve_entities=False):
                is_hidden = element.get("hidden") in _TRUE_VALUES
                match get_local_name(element):
                    case "row":
                        row_number = int(element.get("r", row_number + 1))
                        sheet.hidden_rows.update([row_number] if is_hidden else [])
                        column = 0
                        for cell in element.iterchildren("{*}c"):
                            letters = cell.get("r", "").rstrip("0123456789")
                            column = _parse_column(letters) if letters else column + 1
                            value = self._read_value(cell)
                            if isinstance(value, StoredNumber):
                                numbers[row_number, column] = value
                            elif value:
                                sheet.cells[row_number, column] = value
                    case "col" if is_hidden:
                        sheet.hidden_columns.append(range(int(element.get("min")), int(element.get("max")) + 1))
                    case "mergeCell":
                        sheet.merged_ranges.append(element.get("ref", ""))
                    case "headerFooter":
                        for child in element:
                            label = "Header" if child.tag.endswith("Header") else "Footer"
                            text = _HEADER_CODE.sub(lambda match: match[1] or " ", child.text or "")
                            sheet.margin_texts[label].append(_unescape_text(text))
                element.clear()
        texts = format_numbers(numbers.values(), uses_1904_dates=self._uses_1904_dates)
        sheet.cells.update((position, texts[number]) for position, number in numbers.items())

    def _read_value(self, cell: Element) -> str | StoredNumber:
        if not len(cell):
            return ""
        cell_type = cell.get("t", "n")
        if cell_type == "inlineStr":
            return "".join(map(_read_rich_text, cell.iterchildren("{*}is")))
        value = cell.findtext("{*}v")
        if not value:
            formula = cell.findtext("{*}f")
            if formula is None or (cell_type == "str" and value == ""):  # The second is a stored empty string.
                return ""
            self._builder.omission_counts["uncalculated formula result"] += 1
            return f"={formula} (not calculated)" if formula else "(formula, not calculated)"
        match cell_type:
            case "n":
                return StoredNumber(value, self._number_formats.get(cell.get("s", "0"), 0))
            case "s":
                return self._shared_strings[int(value)]
            case "b":
                return "TRUE" if value in _TRUE_VALUES else "FALSE"
        return _unescape_text(value)

    def _read_comments(self, sheet: _Sheet) -> dict[Position, str]:
        comments: dict[str, str] = {}
        for part_name in self._package.find_related_parts(sheet.part_name, "threadedComment"):
            for comment in self._package.read_xml(part_name).iter("{*}threadedComment"):
                author = self._authors.get(comment.get("personId"), "")
                text = format_comment(author, collapse_whitespace(comment.findtext("{*}text", "")))
                comments[comment.get("ref", "")] = f"{comments.get(comment.get('ref', ''), '')} {text}".strip()
        for part_name in self._package.find_related_parts(sheet.part_name, "comments"):
            for comment in self._package.read_xml(part_name).iter("{*}comment"):
                # A threaded comment also has a copy here, for older versions of Excel.
                text = "".join(map(_read_rich_text, comment.iterchildren("{*}text")))
                comments.setdefault(comment.get("ref", ""), format_comment("", text))
        return {position: text for reference, text in comments.items() for position in _parse_range(reference)[:1]}

    def _read_drawings(self, sheet: _Sheet) -> list[Table | str]:
        contents: list[Table | str] = []
        for part_name in self._package.find_related_parts(sheet.part_name, "drawing"):
            drawing = self._package.read_xml(part_name)
            etree.strip_elements(drawing, "{*}Fallback")
            rewrite_drawing_scripts(drawing)
            contents += filter(None, map(extract_paragraph_text, drawing.iter("{*}txBody")))
            for chart_part in self._package.find_related_parts(part_name, "chart", "chartEx"):
                if table := read_chart(self._package.read_xml(chart_part), self._read_range):
                    contents.append(table)
                else:
                    self._builder.omission_counts["chart"] += 1
        return contents

    def _read_range(self, formula: str) -> list[str]:
        name, _, reference = formula.rpartition("!")
        sheet = next((sheet for sheet in self._sheets if sheet.name == name.strip("'").replace("''", "'")), None)
        if not sheet or not (corners := _parse_range(reference)):
            return []
        (top, left), (bottom, right) = corners[0], corners[-1]
        if top < bottom:
            return [sheet.cells.get((row, left), "") for row in range(top, min(bottom, top + len(sheet.cells)) + 1)]
        return [sheet.cells.get((top, column), "") for column in range(left, right + 1)]


def _build_grid(sheet: _Sheet, comments: dict[Position, str]) -> list[Row]:
    """Returns dense rows with merged cells repeated and hidden cells labelled. Runs of empty lines are shortened."""
    positions = [*sheet.cells, *comments]
    row_indexes = _compact_indexes({row for row, _ in positions}, max_gap=2)
    column_indexes = _compact_indexes({column for _, column in positions}, max_gap=1)
    width = max(column_indexes.values(), default=0) + 1
    height = max(row_indexes.values(), default=0) + 1
    if width * height > _MAX_GRID_CELLS:
        raise UnreadableContentError(f"sheet {sheet.name} spans more than {_MAX_GRID_CELLS:,} cells: split it")
    grid = [[""] * width for _ in range(height)]
    for (row, column), text in sheet.cells.items():
        grid[row_indexes[row]][column_indexes[column]] = text
    has_several_cells = [sum(map(bool, cells)) > 1 for cells in grid]
    for corners in map(_parse_range, sheet.merged_ranges):
        if len(corners) != 2 or not (text := sheet.cells.get(corners[0], "")):
            continue
        (top, left), (bottom, right) = corners
        columns = range(left, right + 1)
        # Only the label of a group of columns is repeated sideways. A title or a value appears once.
        is_group_label = not is_amount(text) and sum((bottom + 1, column) in sheet.cells for column in columns) > 1
        if not (is_group_label and has_several_cells[row_indexes[top]]):
            columns = columns[:1]
        for row in filter(row_indexes.__contains__, range(top, bottom + 1)):
            for column in filter(column_indexes.__contains__, columns):
                cells = grid[row_indexes[row]]
                cells[column_indexes[column]] = cells[column_indexes[column]] or repeat_merged_cell(text)
    for (row, column), text in comments.items():
        cells = grid[row_indexes[row]]
        cells[column_indexes[column]] = f"{cells[column_indexes[column]]} {text}".strip()
    for row in sheet.hidden_rows & row_indexes.keys():
        cells = grid[row_indexes[row]]
        cells[next(index for index, text in enumerate(cells) if text)] += " (hidden row)"
    for column, index in column_indexes.items():
        if any(column in columns for columns in sheet.hidden_columns):
            next(cells for cells in grid if cells[index])[index] += " (hidden column)"
    return list(grid)


def _compact_indexes(numbers: set[int], max_gap: int) -> dict[int, int]:
    """Maps row or column `numbers` to indexes that have at most `max_gap` unused indexes between them."""
    indexes = {}
    index = -1
    previous_number = 0
    for number in sorted(numbers):
        index += min(number - previous_number, max_gap + 1)
        indexes[number] = index
        previous_number = number
    return indexes


@cache
def _parse_column(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))


def _parse_range(reference: str) -> list[Position]:
    return [(int(digits), _parse_column(letters)) for letters, digits in _CELL_REFERENCE.findall(reference)]


def _read_rich_text(element: Element) -> str:
    text = element.findtext("{*}t", "")
    for run in element.iterchildren("{*}r"):
        text += format_script(run.findtext("{*}t", ""), get_attribute(run.find("{*}rPr/{*}vertAlign"), "val"), text)
    return _unescape_text(text)


def _unescape_text(text: str) -> str:
    return collapse_whitespace(_ESCAPED_CHAR.sub(lambda match: max(chr(int(match[1], 16)), " "), text))
