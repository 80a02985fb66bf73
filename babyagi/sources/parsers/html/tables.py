"""Converting an HTML table to a header and rows."""

from collections.abc import Callable

from babyagi.sources.parsers.chunking import PASSAGE_BYTES, Row
from babyagi.sources.parsers.html.elements import Element, get_positive_integer, is_hidden
from babyagi.sources.parsers.tabular import Table, merge_header_rows, repeat_merged_cell

_MAX_COLUMN_COUNT = 100

type _RowSpans = dict[int, tuple[str, int]]  # By column: the text of a cell, and the last row index that it covers.


def parse_table(table: Element, get_cell_text: Callable[[Element], str]) -> Table | None:
    """Returns the data with each merged cell repeated, or None for a layout table."""
    if table.get("role") == "presentation" or next(table.iterdescendants("table", "h1", "pre"), None) is not None:
        return None
    header_rows: list[Row] = []
    rows: list[Row] = []
    row_spans: _RowSpans = {}
    for row_index, row_element in enumerate(table.iter("tr")):
        cells = [(cell, get_cell_text(cell)) for cell in row_element.iter("td", "th") if not is_hidden(cell)]
        if any(len(text) > 3 * PASSAGE_BYTES for _, text in cells):
            return None
        row_spans = {column: span for column, span in row_spans.items() if span[1] >= row_index}
        row = _expand_row(cells, row_index, row_spans)
        is_in_head = next(row_element.iterancestors("thead"), None) is not None
        is_header = not rows and (is_in_head or all(cell.tag == "th" or not text for cell, text in cells))
        if any(row):
            (header_rows if is_header else rows).append(row)
    column_count = max(map(len, [*header_rows, *rows]), default=0)
    if column_count < 2 or not rows:
        return None
    captions = [*map(get_cell_text, table.iter("caption")), *(row[0] for row in header_rows if not any(row[1:]))]
    header_rows = [row for row in header_rows if any(row[1:])]
    if not header_rows and column_count > 2:
        header_rows = [rows.pop(0)]
    return Table(merge_header_rows(header_rows), rows, " ".join(captions))


def _expand_row(cells: list[tuple[Element, str]], row_index: int, row_spans: _RowSpans) -> Row:
    """Returns the text of each column, and adds the cells that cover later rows to `row_spans`."""
    row = {column: text for column, (text, _) in row_spans.items()}
    column = 0
    for cell, text in cells:
        for offset in range(min(get_positive_integer(cell, "colspan"), max(1, _MAX_COLUMN_COUNT - column))):
            while column in row:
                column += 1
            row[column] = text if not offset else repeat_merged_cell(text) if len(cells) > 1 else ""
            if column < _MAX_COLUMN_COUNT and (extra_row_count := get_positive_integer(cell, "rowspan") - 1):
                row_spans[column] = (repeat_merged_cell(text), row_index + extra_row_count)
    return [row.get(index, "") for index in range(max(row, default=0) + 1)]
