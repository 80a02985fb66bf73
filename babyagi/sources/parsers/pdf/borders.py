"""Reading tables that have a border around each cell. Unlike alignment, borders show which cells are merged."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise, product
from statistics import median
from typing import NamedTuple

import numpy as np

from babyagi.sources.parsers.pdf.elements import Block, Box, Line, PdfTable, PdfWord
from babyagi.sources.parsers.pdf.layout import build_blocks
from babyagi.sources.parsers.pdf.lines import build_fragments, build_lines, group_by_angle, is_right_to_left_text
from babyagi.sources.parsers.pdf.native import Array
from babyagi.sources.parsers.pdf.tables import is_value
from babyagi.sources.parsers.tabular import merge_header_rows, repeat_merged_cell

_TOLERANCE = 2.5  # Points. Rules that are closer than this are one border.
_MAX_RULE_COUNT = 400  # In one direction, after joining. More are a chart or a pattern.
_MAX_CELL_CHARS = 1200  # A longer cell is a frame around prose.
_MIN_FILLED_SHARE = 0.25  # The grid of a chart has fewer cells with text.
_MAX_HEADER_ROW_COUNT = 4
_MIN_COLUMN_ENTRY_COUNT = 4

type _Position = tuple[int, int]  # A row index and a column index.


class _Grid(NamedTuple):
    """`origins` has the top left position of the cell that covers each position."""

    x_values: list[float]
    y_values: list[float]
    origins: list[list[_Position]]


class BorderedRegion(NamedTuple):
    box: Box
    blocks: list[Block]


def extract_bordered_regions(
    rules: Array, words: list[PdfWord], page_height: float
) -> tuple[list[BorderedRegion], list[PdfWord]]:
    """Returns the tables and text columns that `rules` enclose, and the `words` that are outside them."""
    regions = []
    for grid in _find_grids(rules):
        cell_words, other_words = _assign_words(grid, words)
        cell_lines = _build_cell_lines(cell_words)
        if column_region := _read_text_columns(grid, cell_words, cell_lines, page_height):
            regions.append(column_region)
            words = [word for word in words if not column_region.box.contains_center(word.page_box)]
            continue
        if split_grid := _split_unruled_rows(grid, cell_lines):
            grid = split_grid
            cell_words, _ = _assign_words(grid, words)
            cell_lines = _build_cell_lines(cell_words)
        is_whole_table = _is_fully_bordered(grid, cell_lines) and not _continues_outside(grid, other_words)
        if is_whole_table and not _splits_phrases(words, cell_words) and (table := _build_table(grid, cell_lines)):
            regions.append(BorderedRegion(table.box, [table]))
            words = other_words
    return regions, words


def _assign_words(grid: _Grid, words: list[PdfWord]) -> tuple[dict[_Position, list[PdfWord]], list[PdfWord]]:
    """Returns the `words` of each non-empty cell, and those outside `grid`."""
    cell_words: defaultdict[_Position, list[PdfWord]] = defaultdict(list)
    other_words: list[PdfWord] = []
    for word in words:
        left, top, right, bottom = word.page_box
        row, column = bisect(grid.y_values, (top + bottom) / 2) - 1, bisect(grid.x_values, (left + right) / 2) - 1
        is_inside = 0 <= row < len(grid.origins) and 0 <= column < len(grid.origins[0])
        (cell_words[grid.origins[row][column]] if is_inside else other_words).append(word)
    return dict(cell_words), other_words


def _build_cell_lines(cell_words: dict[_Position, list[PdfWord]]) -> dict[_Position, list[Line]]:
    return {
        origin: [line for part in group_by_angle(group) for line in build_lines(build_fragments(part))]
        for origin, group in cell_words.items()
    }


def _read_text_columns(
    grid: _Grid, cell_words: dict[_Position, list[PdfWord]], cell_lines: dict[_Position, list[Line]], page_height: float
) -> BorderedRegion | None:
    """Reads a grid row cell by cell, if each cell has its own labels and values, on other baselines than the next."""

    def get_entry_baselines(origin: _Position) -> set[int]:
        return {
            round(line.baseline)
            for line in cell_lines[origin]
            if len(line.cells) > 1 and line.cells[0].text[0].isalpha() and is_value(line.cells[-1].text)
        }

    for index, row in enumerate(grid.origins):
        origins = sorted(cell_lines.keys() & row)
        if len(origins) < 2 or any(len(cell_lines[origin]) < _MIN_COLUMN_ENTRY_COUNT for origin in origins):
            continue
        baselines = list(map(get_entry_baselines, origins))
        box = Box(grid.x_values[0], grid.y_values[index], grid.x_values[-1], grid.y_values[index + 1])
        if (
            min(map(len, baselines)) >= _MIN_COLUMN_ENTRY_COUNT
            and len(baselines[0] & baselines[1]) < 0.75 * min(map(len, baselines[:2]))
            and all(box.contains_center(word.page_box) for origin in origins for word in cell_words[origin])
        ):
            blocks = [block for origin in origins for block in build_blocks(cell_words[origin], page_height)]
            return BorderedRegion(box, blocks)
    return None


def _split_unruled_rows(grid: _Grid, cell_lines: dict[_Position, list[Line]]) -> _Grid | None:
    """Adds the borders that are omitted between rows of values. Returns None if there are none to add.

    Only a grid with a label that spans several ruled rows needs them, because alignment cannot show that span.
    """
    spanning_origins = {upper[0] for upper, lower in pairwise(grid.origins) if upper[0] == lower[0]} & cell_lines.keys()
    if not spanning_origins:
        return None
    y_values = grid.y_values[:1]
    origins: list[list[_Position]] = []
    new_origins: dict[_Position, _Position] = {}
    for row, bottom in zip(grid.origins, grid.y_values[1:], strict=True):
        columns = [cell_lines[origin] for origin in row[1:] if origin in cell_lines]
        borders = _find_row_borders(columns) if row[0] in spanning_origins else []
        origins.append([new_origins.setdefault(origin, (len(origins), origin[1])) for origin in row])
        for _ in borders:
            origins.append([new_origins[origin] if origin == row[0] else (len(origins), origin[1]) for origin in row])
        y_values += [*borders, bottom]
    is_split = len(y_values) > len(grid.y_values) and y_values == sorted(y_values)
    return _Grid(grid.x_values, y_values, origins) if is_split else None


def _find_row_borders(columns: list[list[Line]]) -> list[float]:
    """Returns the y values between the lines of `columns`, if the lines are aligned and most columns hold values."""
    value_count = sum(all(is_value(line.text) for line in lines) for lines in columns)
    if value_count < max(2, len(columns) / 2) or len(set(map(len, columns))) > 1:
        return []
    rows = list(zip(*columns, strict=True))
    if any(abs(line.baseline - row[0].baseline) > 0.4 * line.font_size for row in rows for line in row):
        return []
    return [(upper.page_box.bottom + lower.page_box.top) / 2 for upper, lower in pairwise(columns[0])]


def _find_grids(rules: Array) -> Iterator[_Grid]:
    """Yields a grid for each group of connected rules that has at least two rows and two columns."""
    widths, heights = (rules[:, 2:] - rules[:, :2]).T
    is_vertical = (heights > widths) & (heights > 2 * _TOLERANCE)
    if not is_vertical.any():
        return
    verticals = _join_rules(rules[is_vertical])
    horizontals = _join_rules(rules[(widths > heights) & (widths > 2 * _TOLERANCE)][:, [1, 0, 3, 2]])
    if max(len(verticals), len(horizontals)) > _MAX_RULE_COUNT:
        return
    intersects = (
        _compute_coverage_mask(horizontals, verticals[:, 0]) & _compute_coverage_mask(verticals, horizontals[:, 0]).T
    )
    while intersects.any():
        is_member = np.arange(len(horizontals)) == intersects.any(axis=1).argmax()
        while ((connected := intersects[:, intersects[is_member].any(axis=0)].any(axis=1)) != is_member).any():
            is_member = connected
        row_rules, column_rules = horizontals[is_member], verticals[intersects[is_member].any(axis=0)]
        intersects[is_member] = False
        x_values, y_values = _list_borders(column_rules, row_rules), _list_borders(row_rules, column_rules)
        if len(x_values) > 2 < len(y_values) and len(row_rules) > 1:
            has_left_border = _find_drawn_edges(column_rules, x_values, y_values).T
            has_top_border = _find_drawn_edges(row_rules, y_values, x_values)
            yield _Grid(x_values, y_values, _find_origins(has_left_border[:, :-1], has_top_border[:-1]))


def _join_rules(boxes: Array) -> Array:
    """Joins collinear vertical `boxes` that touch. Returns rows of offset, start and end."""
    offsets = (boxes[:, 0] + boxes[:, 2]) / 2
    order = offsets.argsort()
    is_new_offset = np.diff(offsets[order], prepend=-np.inf) > _TOLERANCE
    offsets[order] = offsets[order][is_new_offset][is_new_offset.cumsum() - 1]
    rules: list[list[float]] = []
    for offset, start, end in sorted(np.column_stack([offsets, boxes[:, 1], boxes[:, 3]]).tolist()):
        if rules and rules[-1][0] == offset and start < rules[-1][2] + _TOLERANCE:
            rules[-1][2] = max(rules[-1][2], end)
        else:
            rules.append([offset, start, end])
    return np.array(rules).reshape(-1, 3)


def _compute_coverage_mask(rules: Array, coordinates: Array) -> Array:
    """Returns a matrix that says whether each of `rules` extends over each of `coordinates`."""
    is_covered: Array = (rules[:, 1:2] - _TOLERANCE < coordinates) & (coordinates < rules[:, 2:] + _TOLERANCE)
    return is_covered


def _list_borders(rules: Array, crossing_rules: Array) -> list[float]:
    """Returns the offsets of `rules`, and the ends of `crossing_rules` for a table with no outer frame."""
    offsets = sorted(set(rules[:, 0].tolist()))
    start, end = float(np.median(crossing_rules[:, 1])), float(np.median(crossing_rules[:, 2]))
    return [start] * (start < offsets[0] - 3 * _TOLERANCE) + offsets + [end] * (end > offsets[-1] + 3 * _TOLERANCE)


def _find_drawn_edges(rules: Array, offsets: list[float], crossing_offsets: list[float]) -> Array:
    """Returns a matrix that says whether a rule at each of `offsets` covers each interval of `crossing_offsets`."""
    midpoints = np.convolve(crossing_offsets, [0.5, 0.5], "valid")
    is_drawn: Array = np.equal.outer(offsets, rules[:, 0]) @ _compute_coverage_mask(rules, midpoints)
    return is_drawn


def _find_origins(has_left_border: Array, has_top_border: Array) -> list[list[_Position]]:
    origins: list[list[_Position]] = [[] for _ in has_left_border]
    for row, column in product(*map(range, has_left_border.shape)):
        if column and not has_left_border[row, column]:
            origins[row].append(origins[row][-1])
        elif row and not has_top_border[row, column]:
            origins[row].append(origins[row - 1][column])
        else:
            origins[row].append((row, column))
    return origins


def _is_fully_bordered(grid: _Grid, cell_lines: dict[_Position, list[Line]]) -> bool:
    """Returns False for a chart, a form, a page frame, or a table that has borders only around groups of cells."""
    cell_count = len({origin for row in grid.origins for origin in row})
    if len(cell_lines) < max(4, _MIN_FILLED_SHARE * cell_count):
        return False
    if median(len(set(row)) for row in grid.origins) < 0.6 * len(grid.origins[0]):
        return False
    for row in grid.origins[1:]:
        line_counts = Counter(len(cell_lines[origin]) for origin in set(row) if origin in cell_lines)
        if any(line_count > 2 < count > 0.7 * len(row) for line_count, count in line_counts.items()):
            return False  # Each line is a row.
    rotated_count = split_count = stacked_count = 0
    for lines in cell_lines.values():
        if sum(len(line.text) for line in lines) > _MAX_CELL_CHARS:
            return False
        value_counts = [sum(is_value(cell.text) for cell in line.cells) for line in lines]
        rotated_count += lines[0].words[0].angle != 0
        split_count += any(len(line.cells) > 1 for line in lines) + 2 * (max(value_counts) > 1)
        stacked_count += sum(map(bool, value_counts)) > 1
    return rotated_count < len(cell_lines) / 2 and max(split_count, 3 * stacked_count) <= len(cell_lines) / 5


def _continues_outside(grid: _Grid, other_words: list[PdfWord]) -> bool:
    """Returns whether a row of values follows directly, as it does when only the header has borders."""
    bottom = grid.y_values[-1]
    words = [
        word
        for word in other_words
        if bottom < word.baseline < bottom + 3 * word.font_size and grid.x_values[0] < word.right < grid.x_values[-1]
    ]
    return any(sum(is_value(cell.text) for cell in line.cells) > 1 for line in build_lines(build_fragments(words)))


def _splits_phrases(words: list[PdfWord], cell_words: dict[_Position, list[PdfWord]]) -> bool:
    """Returns whether many rules pass between the words of a phrase, which shows that they are not borders."""
    origins = {word.stream_index: origin for origin, group in cell_words.items() for word in group}
    split_count = sum(
        origins.get(first.stream_index) != origins.get(second.stream_index)
        for first, second in pairwise(words)
        if first.baseline == second.baseline and abs(second.left - first.right) < 0.35 * first.font_size
    )
    return split_count > len(cell_words) / 8


def _build_table(grid: _Grid, cell_lines: dict[_Position, list[Line]]) -> PdfTable | None:
    texts = {origin: "\n".join(line.text for line in lines) for origin, lines in cell_lines.items()}
    row_indexes, column_indexes = (sorted(set(indexes)) for indexes in zip(*texts, strict=True))
    if is_right_to_left_text("".join(texts.values())):
        column_indexes.reverse()
    origins = [[grid.origins[row][column] for column in column_indexes] for row in row_indexes]
    caption = texts[origins.pop(0)[0]] if len(set(origins[0])) == 1 and origins[0][0] in texts else ""
    if len(origins) < 2 or len(column_indexes) < 2:
        return None
    header_count = _count_header_rows(origins, texts, cell_lines)
    header = merge_header_rows([[texts.get(origin, "") for origin in row] for row in origins[:header_count]])
    rows = []
    remaining_texts = texts.copy()
    for row in origins[header_count:]:
        cells = []
        for origin in row[:1] if len(set(row)) == 1 else row:  # A section label spans the row, and is not repeated.
            cells.append(remaining_texts.get(origin, ""))
            remaining_texts[origin] = repeat_merged_cell(cells[-1])
        rows.append(cells)
    box = Box(grid.x_values[0], grid.y_values[0], grid.x_values[-1], grid.y_values[-1])
    column_ranges = [(grid.x_values[column], grid.x_values[column + 1]) for column in column_indexes]
    return PdfTable(list(header), rows, box, column_ranges, caption)


def _count_header_rows(
    origins: list[list[_Position]], texts: dict[_Position, str], cell_lines: dict[_Position, list[Line]]
) -> int:
    def has_values(row: list[_Position]) -> bool:
        return any(is_value(texts.get(origin, "")) for origin in row[1:])

    def is_bold(row: list[_Position]) -> bool:
        return all(cell_lines[origin][0].is_bold for origin in row if origin in cell_lines)

    is_emphasized = is_bold(origins[0]) and not is_bold(origins[1])
    is_field_list = len(origins[0]) == 2 and not all(map(has_values, origins[1:]))
    has_field_labels = any(texts.get(origin, "").endswith((":", "：")) for origin in origins[0])
    if not is_emphasized and (has_values(origins[0]) or is_field_list or has_field_labels):
        return 0
    header_count = 1
    for upper, lower in pairwise(origins[:_MAX_HEADER_ROW_COUNT]):
        is_divided = len(set(zip(upper, lower, strict=True))) > len(set(upper))
        if not is_divided or (has_values(lower) and (upper[0] != lower[0] or lower is origins[-1])):
            break
        header_count += 1
    return header_count
