"""Bar, line and scatter charts of a query's result, as PNG."""

import io
import math
import textwrap
import unicodedata
from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import Any

import matplotlib
from matplotlib import dates, font_manager, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from babyagi.tables.engine import format_value
from babyagi.tables.schema import ChartKind, ChartSpec, TableError
from babyagi.text import truncate_to_width

type Series = dict[str, list[tuple[Any, float]]]

MAX_POINT_COUNT = 50_000
_MAX_BAR_CATEGORY_COUNT = 60
_MAX_TICK_COUNT = 12
_MAX_LABEL_CHARS = 40
_DEFAULT_FONT = "DejaVu Sans"
_COLORS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#555555", "#8C6D31", "#7B4FA3", "#A6B800")
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # Labels are the user's text, in which "$" is a currency.
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#E3E3E3",
}


def draw_chart(spec: ChartSpec, column_names: Sequence[str], rows: Sequence[Sequence[Any]]) -> bytes:
    """Return a PNG of `rows`, whose columns are x and one number per series, or x, a series name and a number.

    Raises:
        TableError: `rows` do not fit `spec.kind`, or no installed font has a character of the labels.
    """
    series = _group_series(spec.kind, column_names, rows)
    x_label = spec.x_label or column_names[0]
    y_label = spec.y_label or (column_names[-1] if len(series) == 1 or column_names[-1] not in series else "")
    x_values = list(dict.fromkeys(row[0] for row in rows if row[0] is not None or spec.kind == "bar"))
    texts = [spec.title, x_label, y_label, *series, *(value for value in x_values if isinstance(value, str))]
    with matplotlib.rc_context({**_STYLE, "font.family": _select_fonts("".join(texts))}):
        figure = Figure(figsize=(8, 4.5), dpi=160, layout="constrained")
        axes = figure.add_subplot()
        axes.set(xlabel=_wrap_text(x_label, 80), ylabel=_wrap_text(y_label, 45))
        if spec.kind == "bar":
            handles = _draw_bars(figure, axes, series, x_values)
        else:
            handles = _draw_points(axes, series, x_values, spec.kind)
        figure.suptitle(_wrap_text(spec.title, 70), fontsize=13)
        if len(series) > 1:
            labels = list(map(_truncate_label, series))
            column_count = max(1, min(5, 80 // (max(map(_measure_width, labels)) + 8)))
            figure.legend(handles, labels, loc="outside lower center", ncols=column_count, frameon=False)
        output = io.BytesIO()
        figure.savefig(output, format="png", metadata={"Software": None})
    return output.getvalue()


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def _group_series(kind: ChartKind, column_names: Sequence[str], rows: Sequence[Sequence[Any]]) -> Series:
    if not rows:
        raise TableError("The query returned no rows, so there is nothing to draw.")
    if len(rows) > MAX_POINT_COUNT:
        raise TableError(f"The query returned over {MAX_POINT_COUNT:,} rows. Aggregate them, or add USING SAMPLE.")
    if any(isinstance(row[0], list | dict) for row in rows):
        raise TableError(f"The x column {column_names[0]!r} must be text, a number or a date.")
    is_numeric = [all(row[index] is None or _is_number(row[index]) for row in rows) for index in range(len(rows[0]))]
    if is_numeric[1:] == [False, True]:
        points = [(format_value(name), x, y) for x, name, y in rows]
    elif len(is_numeric) > 1 and all(is_numeric[1:]):
        points = [(name, row[0], y) for row in rows for name, y in zip(column_names[1:], row[1:], strict=True)]
    else:
        raise TableError("Select x and then one numeric column per series, or x, a text series name and a number.")
    series: Series = {}
    for name, x, y in points:
        if x is not None or kind == "bar":
            series.setdefault(name, []).append((x, float(y) if y is not None and math.isfinite(y) else math.nan))
    if all(math.isnan(y) for pairs in series.values() for _, y in pairs):
        raise TableError("Every point has a NULL, so there is nothing to draw.")
    if len(series) > len(_COLORS):
        raise TableError(f"The query has {len(series):,} series, and a chart can have {len(_COLORS)}.")
    if kind != "scatter" and any(len(dict(pairs)) < len(pairs) for pairs in series.values()):
        raise TableError(f"{column_names[0]!r} has repeated values. Add GROUP BY, or select a series name as text.")
    return series


def _draw_bars(figure: Figure, axes: Axes, series: Series, categories: list[Any]) -> list[Any]:
    if len(categories) > _MAX_BAR_CATEGORY_COUNT:
        raise TableError(f"A bar chart can have {_MAX_BAR_CATEGORY_COUNT} categories, not {len(categories):,}.")
    labels = _format_categories(categories)
    is_crowded = _is_crowded(labels)
    # Dates and numeric bins stay on the horizontal axis.
    is_horizontal = is_crowded and not all(label[:1].isdigit() and len(label) <= 12 for label in labels)
    bar_count = len(categories) * len(series)
    thickness = 0.8 / len(series)
    handles = []
    for index, pairs in enumerate(series.values()):
        values_by_category = dict(pairs)
        values = [values_by_category.get(category, math.nan) for category in categories]
        positions = [position - 0.4 + thickness * (index + 0.5) for position in range(len(categories))]
        bars = (axes.barh if is_horizontal else axes.bar)(positions, values, thickness, color=_COLORS[index])
        value_labels = ["" if math.isnan(value) else _format_bar_value(value) for value in values]
        if bar_count <= 40 if is_horizontal else (max(map(len, value_labels)) + 1) * bar_count <= 90:
            axes.bar_label(bars, value_labels, padding=2, fontsize=8)
        handles.append(bars)
    category_axis, value_axis = (axes.yaxis, axes.xaxis) if is_horizontal else (axes.xaxis, axes.yaxis)
    category_axis.set_ticks(range(len(labels)), labels)
    value_axis.set_major_formatter(_format_tick)
    value_axis.grid(True)
    if is_horizontal:
        axes.set(xlabel=axes.get_ylabel(), ylabel=axes.get_xlabel(), ylim=(len(labels) - 0.4, -0.6))
        axes.margins(x=0.14)
        axes.locator_params(axis="x", nbins=5)
        figure.set_figheight(min(11, max(4.5, 1.5 + 0.2 * max(len(labels), bar_count * 0.8))))
    else:
        axes.margins(y=0.08)
        if is_crowded:
            axes.tick_params(axis="x", labelrotation=45 if len(labels) <= 30 else 90, labelrotation_mode="xtick")
    return handles


def _draw_points(axes: Axes, series: Series, x_values: list[Any], kind: ChartKind) -> list[Any]:
    positions: Mapping[Any, Any]
    if all(map(_is_number, x_values)):
        positions = {value: float(value) for value in x_values}
        are_integers = all(position.is_integer() for position in positions.values())
        are_years = are_integers and all(1000 <= value <= 2200 for value in x_values)
        axes.xaxis.set_major_locator(ticker.MaxNLocator(7, integer=are_integers, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter("{x:.0f}" if are_years else _format_tick)
    elif all(isinstance(value, date) for value in x_values):
        positions = {value: value for value in x_values}
        locator = dates.AutoDateLocator(minticks=3, maxticks=_MAX_TICK_COUNT)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        # Numeric formats, because month names would be English in a chart of any language.
        formatter = dates.AutoDateFormatter(locator)  # type: ignore[no-untyped-call]
        formatter.scaled |= {1 / 24: "%m-%d %H:%M", 1 / 1440: "%H:%M"}
        axes.xaxis.set_major_formatter(formatter)
        axes.tick_params(axis="x", labelrotation=30, labelrotation_mode="xtick")
    else:
        positions = {value: index for index, value in enumerate(x_values)}
        step = math.ceil(len(x_values) / _MAX_TICK_COUNT)
        labels = _format_categories(x_values[::step])
        axes.set_xticks(range(0, len(x_values), step), labels)
        if _is_crowded(labels):
            axes.tick_params(axis="x", labelrotation=30, labelrotation_mode="xtick")
    handles: list[Any] = []
    for color, pairs in zip(_COLORS, series.values(), strict=False):
        xs, ys = zip(*sorted(((positions[x], y) for x, y in pairs), key=lambda pair: pair[0]), strict=True)
        if kind == "line":
            handles += axes.plot(xs, ys, color=color, marker="o" if len(xs) <= 40 else "", markersize=4)
        else:
            handles.append(axes.scatter(xs, ys, s=22 if len(xs) < 500 else 7, color=color, alpha=0.7, linewidths=0))
    axes.yaxis.set_major_formatter(_format_tick)
    axes.grid(True)
    return handles


def _is_crowded(labels: Sequence[str]) -> bool:
    """Return whether `labels` would overlap along the horizontal axis."""
    return (max(map(_measure_width, labels)) + 1) * len(labels) > 84


def _format_categories(values: Sequence[Any]) -> list[str]:
    texts = ("—" if value is None else format_value(value).removesuffix(" 00:00:00") for value in values)
    return list(map(_truncate_label, texts))


def _format_tick(value: float, position: float) -> str:
    return f"{round(value, 14) + 0.0:,.12g}"


def _format_bar_value(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _measure_width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def _truncate_label(text: str) -> str:
    return truncate_to_width(text, _MAX_LABEL_CHARS)


def _wrap_text(text: str, width: int) -> str:
    character_count = width * len(text) // _measure_width(text) if text else width
    return textwrap.fill(text, character_count, max_lines=3, placeholder="…")


def _select_fonts(text: str) -> list[str]:
    """Return font families that together have every visible character of `text`."""
    missing = {ord(character) for character in text if unicodedata.category(character)[0] not in "CZ"}
    missing -= {*range(0xFE00, 0xFE10)}  # Variation selectors.
    families: list[str] = []
    # The variant of Han characters is chosen by the syllabary that accompanies them.
    region = "JP" if any("\u3040" <= character <= "\u30ff" for character in text) else "SC"

    def rank_font(font: font_manager.FontEntry) -> tuple[bool, ...]:
        is_regular = font.style == "normal" and font.weight in (400, "normal")
        return (
            font.name != _DEFAULT_FONT,
            not is_regular,
            "Sans" not in font.name,
            "Mono" in font.name,
            region not in font.name,
        )

    for font in sorted(font_manager.fontManager.ttflist, key=rank_font):
        if "Last Resort" in font.name or font.name in families:
            continue
        try:
            covered = missing & font_manager.get_font(font.fname).get_charmap().keys()
        except OSError, RuntimeError:  # The font was removed after matplotlib cached its list, or is a bitmap font.
            continue
        if covered or not families:
            families.append(font.name)
            missing -= covered
        if not missing:
            return families
    characters = "".join(map(chr, sorted(missing)[:10]))
    raise TableError(f"No installed font has the characters {characters!r}. Use other labels, or install Noto fonts.")
