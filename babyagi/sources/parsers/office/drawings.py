"""DrawingML, which Word, Excel and PowerPoint share: the data of charts, and superscripts in shapes."""

from collections.abc import Callable

from babyagi.sources.parsers.office.number_formats import StoredNumber, format_numbers
from babyagi.sources.parsers.office.package import Element, extract_paragraph_text, format_script
from babyagi.sources.parsers.tabular import Table
from babyagi.text import collapse_whitespace

type RangeReader = Callable[[str], list[str]]


def rewrite_drawing_scripts(root: Element) -> None:
    preceding_text = ""
    for text in root.iterfind(".//{*}r/{*}t"):
        properties = text.getprevious()
        baseline = "0" if properties is None else properties.get("baseline", "0").rstrip("%")
        alignment = "" if baseline == "0" else "subscript" if baseline.startswith("-") else "superscript"
        preceding_text = text.text = format_script(text.text or "", alignment, preceding_text)


def read_chart(chart: Element, read_range: RangeReader = lambda _: []) -> Table | None:
    """Returns the plotted values, or None if there are none. `read_range` resolves references that have no cache."""
    rewrite_drawing_scripts(chart)

    def read_title(path: str) -> str:
        title = chart.find(f"{path}/{{*}}title")
        return "" if title is None else extract_paragraph_text(title) or title.findtext(".//{*}v", "")

    def read_points(series: Element, *tags: str) -> dict[int, str]:
        source = next(series.iterchildren(*(f"{{*}}{tag}" for tag in tags)), None)
        return {} if source is None else _read_points(source, read_range)

    axis_titles = [extract_paragraph_text(title) for title in chart.iterfind(".//{*}valAx/{*}title")]
    caption = f"Chart: {read_title('{*}chart')}".removesuffix(": ")
    caption += f" ({', '.join(axis_titles)})" if any(axis_titles) else ""
    names: list[str] = []
    point_rows: list[list[str]] = []
    values_by_category: dict[tuple[int, str], dict[int, str]] = {}
    for series_index, series in enumerate(chart.iter("{*}ser")):
        names.append(" ".join(read_points(series, "tx").values()) or f"Series {series_index + 1}")
        categories = read_points(series, "cat", "xVal")
        sizes = read_points(series, "bubbleSize")
        for index, value in read_points(series, "val", "yVal").items():
            category = categories.get(index, str(index + 1))
            point_rows.append([names[-1], category, value, sizes.get(index, "")])
            values_by_category.setdefault((index, category), {})[series_index] = value
    if not point_rows:
        return None
    if chart.find(".//{*}yVal") is not None:
        return Table(["Series", "X", "Y", "Size" if any(row[3] for row in point_rows) else ""], point_rows, caption)
    rows = [
        [category, *(values.get(index, "") for index in range(len(names)))]
        for (_, category), values in sorted(values_by_category.items())
    ]
    return Table([read_title(".//{*}catAx") or "Category", *names], rows, caption)


def _read_points(source: Element, read_range: RangeReader) -> dict[int, str]:
    """Returns the displayed text by point index. The levels of a multi-level category are joined."""
    if literal := source.findtext("{*}v"):
        return {0: literal}
    if source.find(".//{*}pt") is None:
        return {index: text for index, text in enumerate(read_range(source.findtext(".//{*}f", ""))) if text}
    levels = [
        {int(point.get("idx", "0")): collapse_whitespace(point.findtext("{*}v", "")) for point in level.iter("{*}pt")}
        for level in source.findall(".//{*}lvl") or [source]
    ]
    points = levels[0]
    for level in levels[1:]:
        group = ""
        for index in points:
            group = level.get(index, group)
            points[index] = f"{group} {points[index]}".strip()
    if next(source.iter("{*}numCache", "{*}numLit"), None) is None:
        return points
    format_code = source.findtext(".//{*}formatCode") or "General"
    texts = format_numbers(StoredNumber(value, format_code) for value in points.values())
    return {index: texts[StoredNumber(value, format_code)] for index, value in points.items()}
