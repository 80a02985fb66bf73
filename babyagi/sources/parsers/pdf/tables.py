"""Finding tables among the lines of a text column, from the alignment of their cells."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise, product
from statistics import median

from babyagi.sources.parsers.pdf.elements import Line, PdfCell, PdfTable, merge_boxes
from babyagi.sources.parsers.pdf.lines import NUMBER, create_cell

_YEAR = re.compile(r"(?:19|20)\d\d(?:[-–/]\d\d(?:\d\d)?)?[*⁰¹²³⁴-⁾]*")
_UNIT_NOTE = re.compile(
    r"\(.*(?:\w .*\w|\w{9}).*\)"
)  # Such as "(in tonnes)". A short one, like "(kg)", is one column's.
_FIELD_LABEL = re.compile(r"[^\d:：]{2,30}[:：]")
_MAX_ROW_DISTANCE = 4.0  # Between baselines, in multiples of the font size.
_MAX_WRAP_DISTANCE = 1.55
_MAX_SECTION_LABEL_LINES = 4
_MAX_HEADER_LINES = 8


@dataclass
class _TableColumn:
    left: float
    right: float
    line_indexes: set[int] = field(default_factory=set)


def find_tables(lines: list[Line]) -> Iterator[tuple[range, PdfTable]]:
    """Yields each table with the indexes of its lines, from top to bottom."""
    index = previous_end = 0
    while index < len(lines):
        if len(lines[index].cells) > 1 and not _has_form_fields(lines[index]):
            end = _find_table_end(lines, index)
            start = _find_table_start(lines, index, end, previous_end)
            if table := _build_table(lines[start:end]):
                yield range(start, end), table
                index = previous_end = end
                continue
        index += 1


def is_value(text: str) -> bool:
    """Years are not values, because they head columns."""
    return bool(NUMBER.fullmatch(text)) and not _YEAR.fullmatch(text)


def _has_values(line: Line) -> bool:
    return any(is_value(cell.text) for cell in line.cells[1:])


def _has_form_fields(line: Line) -> bool:
    return sum(bool(_FIELD_LABEL.match(cell.text)) for cell in line.cells) >= max(2, len(line.cells) / 2)


def _has_year_header(line: Line) -> bool:
    return len(line.cells) > 1 and sum(bool(_YEAR.fullmatch(cell.text)) for cell in line.cells) >= max(
        2, len(line.cells) / 2
    )


def _measure_distance(upper: Line, lower: Line) -> float:
    return (lower.baseline - upper.baseline) / max(upper.font_size, lower.font_size)


def _find_table_end(lines: list[Line], start: int) -> int:
    last_row = lines[start]
    end = start + 1
    left = last_row.left
    has_values = _has_values(last_row)
    label_count = wide_count = 0
    for index in range(start + 1, len(lines)):
        line = lines[index]
        distance = _measure_distance(lines[index - 1], line)
        if distance > _MAX_ROW_DISTANCE or line.font_size > 1.3 * last_row.font_size:
            break
        is_indented = line.left > max(last_row.cells[0].right, left + 4 * line.font_size)
        if len(line.cells) > 1:
            follows_header = (
                not has_values and _has_values(line) and len(line.cells) > 2 and index - start <= _MAX_HEADER_LINES
            )
            if (wide_count or distance > 2.5) and not follows_header and not _is_aligned(last_row, line):
                break
            is_separated = label_count > 0 or distance > _MAX_WRAP_DISTANCE or end < index
            is_header = _has_year_header(line) or (is_separated and (line.is_bold or is_indented))
            is_header |= label_count > 0 and lines[index - 1].font_size > 1.1 * line.font_size
            if has_values and is_header and not _has_values(line) and _has_values(last_row):
                break
            last_row = line
            end = index + 1
            left = min(left, line.left)
            has_values = has_values or _has_values(line)
            label_count = wide_count = 0
            continue
        is_wide = not is_indented and line.right > last_row.cells[1].left and last_row.left < left + 60
        is_wrapped = end == index and distance < _MAX_WRAP_DISTANCE and not is_wide
        if is_wrapped and (is_indented or line.text[0].islower()):
            end = index + 1
            continue
        if is_indented and end == start + 1 and len(last_row.cells) == 2:
            break  # A numbered heading or a running header, followed by a centered title.
        label_count += 1
        wide_count += is_wide
        if label_count > _MAX_SECTION_LABEL_LINES or wide_count > (2 if has_values else 0 if end - start < 2 else 1):
            break
    return end


def _is_aligned(upper: Line, lower: Line) -> bool:
    """Returns whether most cells after the first of the line with fewer cells overlap one cell of the other."""
    fewer, more = sorted([upper.cells, lower.cells], key=len)
    aligned_count = sum(sum(_has_overlap(cell, other) for other in more[1:]) == 1 for cell in fewer[1:])
    return aligned_count >= 0.7 * (len(fewer) - 1)


def _find_table_start(lines: list[Line], first_row_index: int, end: int, min_index: int) -> int:
    """Includes preceding single-cell lines that are above the value columns, such as a spanning header."""
    rows = [line for line in lines[first_row_index:end] if len(line.cells) > 1]
    left = min(line.left for line in rows)
    label_right = min(line.cells[1].left for line in rows if line.left < left + 30) - 3 * rows[0].font_size
    start = first_row_index
    while start > max(min_index, first_row_index - 4):
        line = lines[start - 1]
        is_above_values = line.left > max(label_right, left + 10) and line.left < rows[-1].right
        if (
            not is_above_values
            or _measure_distance(line, lines[start]) > 2
            or line.font_size > 1.15 * rows[0].font_size
        ):
            break
        start -= 1
    return start


def _has_overlap(first: PdfCell | _TableColumn, second: PdfCell | _TableColumn) -> bool:
    return first.left < second.right - 0.5 and second.left < first.right - 0.5


def _find_overlaps(cell: PdfCell, columns: list[_TableColumn]) -> list[int]:
    left = cell.left + 0.5
    right = cell.right - 0.5
    return [index for index, column in enumerate(columns) if column.left < right and left < column.right]


def _find_columns(lines: list[Line], header_count: int) -> list[_TableColumn]:
    """Narrow cells define columns first, so that a spanning cell does not join the columns under it."""
    cells = [(index, cell) for index, line in enumerate(lines) if len(line.cells) > 1 for cell in line.cells]
    cells.sort(key=lambda pair: (pair[0] < header_count, pair[1].right - pair[1].left))
    columns: list[_TableColumn] = []
    spanning_cells = []
    for line_index, cell in cells:
        indexes = _find_overlaps(cell, columns)
        if not indexes and line_index < header_count - 1:
            continue
        if not indexes:
            columns.append(_TableColumn(cell.left, cell.right, {line_index}))
        elif len(indexes) > 1:
            spanning_cells.append((line_index, cell))
        elif line_index >= header_count - 1:
            column = columns[indexes[0]]
            column.left = min(column.left, cell.left)
            column.right = max(column.right, cell.right)
            column.line_indexes.add(line_index)
    columns.sort(key=lambda column: column.left)

    # Indentation, or a header that is aligned differently from its values, splits one column in two.
    merged_columns = columns[:1]
    for column in columns[1:]:
        previous = merged_columns[-1]
        is_one_column = previous.line_indexes.isdisjoint(column.line_indexes) and (
            column.left - previous.right < lines[0].font_size
            or min(max(previous.line_indexes), max(column.line_indexes)) < header_count
            or any(_has_overlap(cell, previous) and _has_overlap(cell, column) for _, cell in spanning_cells)
        )
        if is_one_column:
            previous.right = max(previous.right, column.right)
            previous.line_indexes |= column.line_indexes
        else:
            merged_columns.append(column)
    return merged_columns


def _count_header_lines(lines: list[Line]) -> int:
    """Returns the number of leading lines that label the columns. A label is a cell in the first column."""
    rows = [line for line in lines if len(line.cells) > 1]
    if rows[0].cells[0].text.endswith(":") and rows[-1].cells[0].text.endswith(":"):
        return 0  # The fields of a form.
    left = min(line.left for line in lines)
    label_right = min((row.cells[1].left for row in rows if row.left < left + 60), default=left + 60)
    column_count = max(len(row.cells) for row in rows)
    is_drawn_by_row = _is_drawn_by_row(lines)
    header_count = last_stream_index = 0
    is_complete = False  # Whether one line so far has a cell for most columns.
    for index, (line, next_line) in enumerate(pairwise(lines[: _MAX_HEADER_LINES + 1])):
        has_label = line.cells[0].right < label_right and line.left < (left + label_right) / 2
        has_numbered_columns = index == 0 and not has_label and all(cell.text.isdecimal() for cell in line.cells)
        if _has_values(line) and not has_numbered_columns:
            break
        stream_indexes = [word.stream_index for word in line.words]
        is_wrapped = index > 0 and _measure_distance(lines[index - 1], line) < _MAX_WRAP_DISTANCE
        is_interleaved = is_wrapped and is_drawn_by_row and min(stream_indexes) < last_stream_index
        if has_label and len(line.cells) == 1 and not is_interleaved:
            continue  # A section label, unless more header lines follow.
        has_header_style = (
            not has_label
            or line.text[0] == "("
            or (line.is_bold and lines[0].is_bold and not all(row.is_bold for row in rows))
            or (line.text[0].islower() and _has_values(next_line))
        )
        is_above_values = not has_label and index == header_count and any(map(_has_values, rows))
        is_continuation = (
            is_interleaved or is_above_values or _has_year_header(line) or (is_wrapped and has_header_style)
        )
        has_two_labels = has_label and header_count > 0 and lines[header_count - 1].left < left + 2
        if (is_complete or has_two_labels or (has_label and 0 < header_count < index)) and not is_continuation:
            break
        header_count = index + 1
        last_stream_index = max(last_stream_index, *stream_indexes)
        is_complete |= len(line.cells) > 0.6 * column_count if has_label else _has_year_header(line)
    return header_count


def _is_drawn_by_row(lines: list[Line]) -> bool:
    """Returns whether some line is drawn after everything above it, and before everything below it."""
    index_ranges = [[word.stream_index for word in line.words] for line in lines]
    last_index = -1
    for upper, lower in pairwise(index_ranges):
        last_index = max(last_index, *upper)
        if min(lower) > last_index:
            return True
    return False


def _find_nearest_column(cell: PdfCell, columns: list[_TableColumn]) -> int:
    def measure_gap(index: int) -> float:
        return max(columns[index].left - cell.right, cell.left - columns[index].right)

    return min(range(len(columns)), key=measure_gap)


def _split_cell(cell: PdfCell, columns: list[_TableColumn]) -> list[PdfCell]:
    """Separates the cells of narrow columns, whose gap is only slightly wider than a space."""
    if len(cell.words) > 1 and len(_find_overlaps(cell, columns)) > 1:
        gaps = [second.left - first.right for first, second in pairwise(cell.words)]
        max_gap = max(gaps)
        index = gaps.index(max_gap) + 1
        word = cell.words[index]
        if max_gap > 0.42 * word.font_size and max_gap > 0.8 * (word.right - word.left) / len(word.text):
            first = create_cell(cell.words[:index], word)
            second = create_cell(cell.words[index:], word)
            is_monospaced = len(gaps) > 1 and max_gap < 1.2 * min(gaps) and not is_value(word.text)
            if not is_monospaced and set(_find_overlaps(first, columns)).isdisjoint(_find_overlaps(second, columns)):
                return _split_cell(first, columns) + _split_cell(second, columns)
    return [cell]


def _build_table(lines: list[Line]) -> PdfTable | None:
    if sum(len(line.cells) > 1 for line in lines) < 2 and not (len(lines) > 1 and len(lines[0].cells) > 2):
        return None
    header_count = _count_header_lines(lines)
    columns = _find_columns(lines, header_count)
    if sum(len(column.line_indexes) > 1 for column in columns) < 2 and not any(map(_has_values, lines)):
        return None
    if len(columns) < 2:
        return None
    lines = [
        replace(line, cells=[part for cell in line.cells for part in _split_cell(cell, columns)]) for line in lines
    ]
    grid = []
    spanning_count = 0
    for line in lines[header_count:]:
        row = [""] * len(columns)
        for cell in line.cells:
            indexes = _find_overlaps(cell, columns) or [_find_nearest_column(cell, columns)]
            index = indexes[-1] if len(indexes) > 1 and is_value(cell.text) else indexes[0]
            row[index] = f"{row[index]} {cell.text}".lstrip()
            spanning_count += len(indexes) > 1 and len(line.cells) > 1
        grid.append(row)
    if spanning_count > 0.7 * len(grid) and not any(map(_has_values, lines)):
        return None  # Justified prose with wide spaces.
    caption, header = _build_header(lines[:header_count], columns)
    rows = _merge_wrapped_rows(lines[header_count:], grid, columns[0], _is_drawn_by_row(lines))
    box = merge_boxes(line.page_box for line in lines)
    return PdfTable(header, rows, box, [(column.left, column.right) for column in columns], caption)


def _build_header(lines: list[Line], columns: list[_TableColumn]) -> tuple[str, list[str]]:
    """Returns the text that spans all value columns, and one label for each column that includes its group's."""
    labels = [""] * len(columns)
    caption = ""
    for line in reversed(_merge_wrapped_header_cells(lines)):
        overlaps = [_find_overlaps(cell, columns) for cell in line.cells]
        lower_labels = labels.copy()
        value_labels = list(filter(None, labels[1:]))
        has_duplicates = len(set(value_labels)) < len(value_labels)
        is_all_years = bool(value_labels) and all(map(_YEAR.fullmatch, value_labels))
        occupied = {index for indexes in overlaps for index in indexes}
        for cell, indexes in zip(line.cells, overlaps, strict=True):
            is_group = len(indexes) != 1 or has_duplicates or is_all_years
            indexes = indexes or [_find_nearest_column(cell, columns)]
            if indexes[0] == 0 and len(line.cells) > 1:
                indexes = [0]
            elif indexes[0] and value_labels and is_group:
                indexes = _expand_group(cell, indexes, columns, occupied - set(indexes), lower_labels, line.font_size)
                occupied.update(indexes)
            is_unit = len(line.cells) == 1 and _UNIT_NOTE.fullmatch(cell.text) and indexes[0] > 0
            if is_unit or (len(indexes) >= max(2, len(columns) - 1) and value_labels):
                caption = f"{cell.text} {caption}".rstrip()
                continue
            for index in indexes:
                labels[index] = f"{cell.text}\n{labels[index]}".rstrip()
    return caption, labels if any(labels) else []


def _merge_wrapped_header_cells(lines: list[Line]) -> list[Line]:
    """Moves each cell into the one under it, if drawing order shows that they are one cell in a row of several."""
    lines = [replace(line, cells=line.cells.copy()) for line in lines]
    for upper, lower in pairwise(lines):
        successors = {cell.words[0].stream_index - 1: index for index, cell in enumerate(lower.cells) if cell.words}
        row_start = min(word.stream_index for word in lines[-1].words)
        for cell in [cell for cell in upper.cells if cell.words and cell.words[0].stream_index > row_start]:
            index = successors.get(cell.words[-1].stream_index)
            if index is not None and _has_overlap(cell, successor := lower.cells[index]):
                upper.cells.remove(cell)
                lower.cells[index] = replace(
                    successor, text=f"{cell.text}\n{successor.text}", words=cell.words + successor.words
                )
    return lines


def _expand_group(
    cell: PdfCell,
    indexes: list[int],
    columns: list[_TableColumn],
    occupied: set[int],
    labels: list[str],
    font_size: float,
) -> list[int]:
    """Returns the columns of the group that `cell` labels. In doubt it returns too few, which mislabels none."""
    first = indexes[0]
    last = indexes[-1]
    while first > 1 and first - 1 not in occupied:
        first -= 1
    while last + 1 < len(columns) and last + 1 not in occupied:
        last += 1
    candidates = []
    for start, end in product(range(first, indexes[0] + 1), range(indexes[-1] + 1, last + 2)):
        group_labels = labels[start:end]
        width = end - start
        offset = abs(columns[start].left + columns[end - 1].right - cell.left - cell.right) / 2
        is_centered = offset < 2 * font_size
        has_distinct_labels = len(set(filter(None, group_labels))) == width - group_labels.count("")
        # The same labels, such as two years, under each of several groups.
        neighbor_labels = (labels[end : end + 1], labels[max(start - width, 0) : start][:1])
        is_period = (start - 1) % width == 0 and group_labels[0] != "" and group_labels[:1] in neighbor_labels
        is_full_width = is_centered and width == len(columns) - 1
        if width > 1 and (is_full_width or (has_distinct_labels and (is_centered or is_period))):
            candidates.append((is_period and is_centered, is_full_width, is_centered, -width, -offset, start, end))
    *_, start, end = max(candidates, default=(indexes[0], indexes[-1] + 1))
    return list(range(start, end))


def _merge_wrapped_rows(
    lines: list[Line], grid: list[list[str]], label_column: _TableColumn, is_drawn_by_row: bool
) -> list[list[str]]:
    rows: list[list[str]] = []
    last_stream_index = -1
    distances = [_measure_distance(upper, lower) for upper, lower in pairwise(lines)]
    row_distance = median(distances or [0])
    min_wrap_x = label_column.right - 0.3 * (label_column.right - label_column.left)
    for index, (line, cells) in enumerate(zip(lines, grid, strict=True)):
        stream_indexes = [word.stream_index for word in line.words]
        is_interleaved = is_drawn_by_row and min(stream_indexes) < last_stream_index
        distance = distances[index - 1] if index else math.inf
        # Tight spacing shows a wrap only after a line that fills its column.
        is_tight = distance < 0.85 * row_distance and lines[index - 1].right > min_wrap_x
        if distance < _MAX_WRAP_DISTANCE and _is_wrapped_row(rows[-1], cells, is_interleaved or is_tight):
            rows[-1] = ["\n".join(filter(None, pair)) for pair in zip(rows[-1], cells, strict=True)]
            last_stream_index = max(last_stream_index, *stream_indexes)
        else:
            rows.append(cells)
            last_stream_index = max(stream_indexes)
    return rows


def _is_wrapped_row(previous: list[str], cells: list[str], is_grouped: bool) -> bool:
    """`is_grouped` means that drawing order or line spacing puts `cells` in one row with `previous`."""
    cell_pairs = list(zip(previous, cells, strict=True))
    if any(upper and is_value(lower) for upper, lower in cell_pairs[1:]):
        return False
    is_previous_label = not any(previous[1:])
    if previous[0].endswith(":") and (is_previous_label or cells[0]):
        return False
    if is_grouped:
        return True
    if not cells[0]:
        texts = list(filter(None, cells))
        has_numbers = any(is_value(lower) or (lower and is_value(upper)) for upper, lower in cell_pairs)
        return is_previous_label or (not has_numbers and (len(texts) == 1 or any(text[0].islower() for text in texts)))
    continues_label = cells[0][0].islower() or previous[0].endswith((",", " and", " of"))
    return continues_label and (is_previous_label or not any(cells[1:]))
