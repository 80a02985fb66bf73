"""Detection of the titles, headers and footnotes that divide a sheet's rows into tables."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby, islice, pairwise, zip_longest
from typing import NamedTuple

from babyagi.tables.formats import ValueKind, classify_value

LOOKAHEAD_ROW_COUNT = 60
_MAX_QUOTED_CHARS = 120
_MAX_UNIT_CHARS = 10
_TOTAL_WORDS = (
    "(?:grand |sub-? ?|overall )?totals?|sum|(?:gesamt|zwischen)?summe|(?:ins)?gesamt|totale|(?:sub)?totaal"
    "|(?:sous-)?total(?: général| general)?|totalt|summa|suma|razem|celkem|toplam"
    "|итого|всего|合计|合計|总计|總計|総計|小计|小計|합계|المجموع"
)
# These patterns are used by both Python and RE2, on lowercase text.
EXACT_TOTAL_LABEL = f"(?:{_TOTAL_WORDS}) ?[:：]?"
TOTAL_LABEL = f"(?:.* )?(?:{_TOTAL_WORDS})(?:[ :：(].*)?"
_FOOTNOTE = re.compile(r"[*†#©]|(?:sources?|notes?|quelle|fuente|generated|exported|printed|end of)\b", re.IGNORECASE)
_YEAR = re.compile(r"(?:19|20)\d\d")


class Row(NamedTuple):
    """Stripped cells without trailing empty ones. `number` is the one-based line or row number in the file."""

    number: int
    cells: list[str]

    @property
    def value_count(self) -> int:
        return len(self.cells) - self.cells.count("")


@dataclass
class Layout:
    """A table's header and surroundings. `notes` grows until the table's last row has been consumed."""

    header: list[str]
    title: str = ""
    header_row_number: int = 0  # 0 if the table has no header row.
    title_row_count: int = 0
    notes: list[str] = field(default_factory=list)


def create_row(number: int, cells: Iterable[str]) -> Row:
    stripped_cells = list(map(str.strip, cells))
    while stripped_cells and not stripped_cells[-1]:
        stripped_cells.pop()
    return Row(number, stripped_cells)


def is_total_row(row: Row) -> bool:
    return any(re.fullmatch(TOTAL_LABEL, cell.lower()) for cell in [cell for cell in row.cells if cell][:3])


def assign_layouts(rows: Iterable[Row]) -> Iterator[tuple[Layout, Row | None]]:
    """Yield each table's layout once with None, and then with each of its data rows. This streams `rows`."""
    layout: Layout | None = None
    column_kinds: list[ValueKind] = []
    pending_rows: list[Row] = []  # Text between blank rows: a title if a header follows, and else data or footnotes.
    for has_cells, block in groupby(rows, lambda row: bool(row.cells)):
        if not has_cells:
            continue
        head = list(islice(block, LOOKAHEAD_ROW_COUNT))
        is_short = len(head) < LOOKAHEAD_ROW_COUNT
        if is_short and len(pending_rows) < LOOKAHEAD_ROW_COUNT and _may_be_caption(head, layout):
            pending_rows += head
            continue
        if layout is None:
            head = pending_rows + head
            header_index = _find_header_index(head)
        else:
            header_index = len(pending_rows) + _find_header_index(head)
            head = pending_rows + head
        pending_rows = []
        if layout is None or _starts_table(head, header_index, layout, column_kinds):
            layout, head = _parse_layout(head, header_index)
            column_kinds = _get_column_kinds(head)
            yield layout, None
        yield from _filter_rows(layout, chain(head, block))  # noqa: B031  (`islice` consumed only the head.)
    if layout is None and pending_rows:
        layout, pending_rows = _parse_layout(pending_rows, _find_header_index(pending_rows))
        yield layout, None
    if layout is not None:
        yield from _filter_rows(layout, pending_rows)


def _may_be_caption(rows: list[Row], layout: Layout | None) -> bool:
    """Return whether the short block `rows` cannot be a table, or a part of the table that has `layout`."""
    if layout is not None:
        return sum(map(bool, layout.header)) > 1 and all(row.value_count == 1 for row in rows)
    header, *body = rows[_find_header_index(rows) :]
    has_labels = any(cell.endswith(":") for row in rows for cell in row.cells)
    return has_labels or not _count_text_over_values(header, _get_column_kinds(body))


def _filter_rows(layout: Layout, rows: Iterable[Row]) -> Iterator[tuple[Layout, Row]]:
    """Yield the data rows of one block, and record its repeated headers and trailing footnotes in `layout.notes`."""
    footnotes: list[Row] = []
    previous_row = Row(0, [])
    for row in rows:
        if row.cells == layout.header and len(row.cells) > 1:
            layout.notes.append(f"Row {row.number} repeats the header and is not data.")
        elif row.value_count == 1 < len(layout.header) and _is_footnote(row, previous_row, footnotes):
            footnotes.append(row)
        else:
            if footnotes:
                yield from ((layout, footnote) for footnote in footnotes)
                footnotes = []
            yield layout, row
            previous_row = row
    for row in footnotes:
        layout.notes.append(f"Row {row.number} was read as a footnote: {_join_cells([row])[:_MAX_QUOTED_CHARS]}")


def _is_footnote(row: Row, previous_row: Row, footnotes: list[Row]) -> bool:
    text = row.cells[-1]
    follows_total = any(re.fullmatch(EXACT_TOTAL_LABEL, cell.lower()) for cell in previous_row.cells[:1])
    return classify_value(text) == "text" and bool(footnotes or _FOOTNOTE.match(text) or follows_total)


def _join_cells(rows: Iterable[Row]) -> str:
    return " · ".join(" ".join(cell.split()) for row in rows for cell in row.cells if cell)


def _get_column_kinds(rows: Sequence[Row]) -> list[ValueKind]:
    kinds: list[ValueKind] = []
    for column in zip_longest(*(row.cells for row in rows), fillvalue=""):
        counts = Counter(map(classify_value, column))
        del counts["missing"]
        kinds.append(max(counts, key=lambda kind: (counts[kind], kind != "text"), default="missing"))
    return kinds


def _count_text_over_values(row: Row, column_kinds: Sequence[ValueKind]) -> int:
    """Return how many cells of `row` are text in a column of numbers, dates or booleans."""
    pairs = zip(map(classify_value, row.cells), column_kinds, strict=False)
    return sum(kind == "text" and column_kind not in ("text", "missing") for kind, column_kind in pairs)


def _find_header_index(rows: Sequence[Row]) -> int:
    """Return the index of the first row that is not a title or a "label: value" line above the table."""
    margin = min(next(index for index, cell in enumerate(row.cells) if cell) for row in rows)
    counts = Counter(row.value_count for row in rows)
    width = max(counts, key=lambda count: (count * counts[count], count))
    if width == 1 and rows[0].value_count > 1:
        return 0
    if max(counts) == 1:  # In a single column, only a blank row separates a title from the header.
        return int(len(rows) > 2 and rows[1].number > rows[0].number + 1 and rows[2].number == rows[1].number + 1)
    for index, row in enumerate(rows):
        has_empty_corner = not row.cells[margin]
        if row.value_count + has_empty_corner <= max(width / 2, 1):
            continue
        if row.cells[margin].startswith("# ") and _precedes_header(rows, index, min_value_count=width):
            continue
        next_row = rows[index + 1] if index + 1 < len(rows) else row
        if row.value_count <= 2 and index + 2 < len(rows):
            is_narrower = row.value_count + has_empty_corner < width
            is_metadata = row.cells[margin].endswith(":") or next_row.number > row.number + 1
            if (is_narrower or row.cells[margin].endswith(":")) and (
                is_metadata or _precedes_header(rows, index, row.value_count + 1)
            ):
                continue
        return index
    return 0


def _precedes_header(rows: Sequence[Row], index: int, min_value_count: int) -> bool:
    return any(
        row.value_count >= min_value_count and _count_text_over_values(row, _get_column_kinds(rows[start + 1 :]))
        for start, row in enumerate(rows[index + 1 : index + 8], index + 1)
    )


def _starts_table(rows: list[Row], header_index: int, layout: Layout, column_kinds: list[ValueKind]) -> bool:
    """Return whether the block `rows`, which follows a blank row, has a header of its own."""
    row, body = rows[header_index], rows[header_index + 1 :]
    if not body or row.value_count < 2:
        return False
    if row.cells == layout.header:
        return header_index > 0
    kinds = [classify_value(cell) for cell in row.cells if cell and not _YEAR.fullmatch(cell)]
    if any(kind != "text" for kind in kinds):
        return False
    if len(kinds) < row.value_count:  # Years are a header above numbers, but data in a column of years.
        return any(map(_YEAR.fullmatch, layout.header))
    is_text_table = all(kind in ("text", "missing") for kind in column_kinds)
    has_title = header_index > 0 and len(row.cells) != len(layout.header)
    return bool(_count_text_over_values(row, _get_column_kinds(body))) or (has_title and not is_text_table)


def _parse_layout(rows: list[Row], header_index: int) -> tuple[Layout, list[Row]]:
    """Return the layout of the table whose header is at `header_index`, and the rows below the header."""
    for top in (header_index - 1, header_index):
        if 0 <= top < len(rows) - 2 and (header := _merge_group_header(rows[top], rows[top + 1], rows[top + 2 :])):
            return Layout(header, _join_cells(rows[:top]), rows[top + 1].number, top), rows[top + 2 :]
    title = _join_cells(rows[:header_index])
    row, body = rows[header_index], rows[header_index + 1 :]
    if _is_data_row(row, body):
        note = f"Row {row.number} looks like data, not a header, so the columns are numbered."
        return Layout([], title, 0, header_index, [note]), [row, *body]
    if len(body) > 1 and _is_unit_row(body[0], body[1:]):
        pairs = zip_longest(row.cells, body[0].cells, fillvalue="")
        header = [f"{name} ({unit.strip('()[]')})" if unit else name for name, unit in pairs]
        note = f"Row {body[0].number} was read as the units of the columns."
        return Layout(header, title, body[0].number, header_index, [note]), body[1:]
    return Layout(row.cells, title, row.number, header_index), body


def _is_unit_row(row: Row, body: list[Row]) -> bool:
    """Return whether `row` has only short text without digits, all of it in columns of typed values."""
    units = [cell for cell in row.cells if classify_value(cell) != "missing"]
    if not units or is_total_row(row) or any(len(unit) > _MAX_UNIT_CHARS or re.search("[0-9]", unit) for unit in units):
        return False
    return _count_text_over_values(row, _get_column_kinds(body)) == len(units) < len(row.cells) + (len(units) > 1)


def _is_data_row(row: Row, body: list[Row]) -> bool:
    column_kinds = _get_column_kinds(body)
    pairs = [pair for pair in zip(map(classify_value, row.cells), column_kinds, strict=False) if "missing" not in pair]
    if any(kind != column_kind for kind, column_kind in pairs) or all(kind == "text" for kind, _ in pairs):
        return False
    labels = [cell for cell in row.cells if classify_value(cell) not in ("text", "missing")]
    if all(map(_YEAR.fullmatch, labels)):
        return False
    is_sequence = len(labels) > 2 and all(label.isdecimal() for label in labels)
    return not (is_sequence and all(int(right) == int(left) + 1 for left, right in pairwise(labels)))


def _merge_group_header(groups: Row, names: Row, body: list[Row]) -> list[str] | None:
    """Return the merged header if `groups` has labels that each span several of `names`, above typed columns."""
    columns = list(zip_longest(groups.cells, names.cells, fillvalue=""))
    spanned_names = [name for (left, _), (group, name) in pairwise(columns) if name and group in ("", left)]
    if groups.value_count < 2 or not spanned_names or groups.number + 1 != names.number:
        return None
    if any(classify_value(cell) != "text" and not _YEAR.fullmatch(cell) for cell in groups.cells + names.cells if cell):
        return None
    if groups.cells[next(index for index, cell in enumerate(groups.cells) if cell)].endswith(":"):
        return None
    has_repeated_names = len(set(names.cells) - {""}) < names.value_count
    has_offset = not groups.cells[0] or not names.cells[0]
    if not has_repeated_names and not (has_offset and _count_text_over_values(names, _get_column_kinds(body)) > 1):
        return None
    header = []
    current_group = ""
    for group, name in columns:
        current_group = group or current_group
        header.append(name if name == current_group else f"{current_group} {name}".strip())
    return header


def split_side_by_side(rows: list[Row]) -> list[list[Row]]:
    """Split `rows` at each empty column whose two sides are tables with different rows or a common column name."""
    used_indexes = sorted({index for row in rows for index, cell in enumerate(row.cells) if cell})
    for left_index, right_index in pairwise(used_indexes):
        if right_index == left_index + 1:
            continue
        left = [create_row(row.number, row.cells[:right_index]) for row in rows]
        right = [Row(row.number, row.cells[right_index:]) for row in rows]
        left_body, right_body = ([row for row in side if row.value_count > 1] for side in (left, right))
        if len(left_body) < 2 or len(right_body) < 2:
            continue
        is_contiguous = right_body[-1].number - right_body[0].number == len(right_body) - 1
        has_other_rows = [row.number for row in left_body] != [row.number for row in right_body]
        if (is_contiguous and has_other_rows) or set(left_body[0].cells) & set(right_body[0].cells) - {""}:
            return [left, *split_side_by_side(right)]
    return [rows]
