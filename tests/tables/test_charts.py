import io
from datetime import date

import pytest
from PIL import Image, ImageColor

from babyagi.tables.charts import draw_chart
from babyagi.tables.schema import ChartSpec, TableError

FIRST_COLOR, SECOND_COLOR = "#0072B2", "#E69F00"


def count_pixels(png, color):
    counts = {rgb: count for count, rgb in Image.open(io.BytesIO(png)).convert("RGB").getcolors(1 << 20)}
    return counts.get(ImageColor.getrgb(color), 0)


@pytest.mark.parametrize("category", ["A", "A category whose long name makes the bars horizontal"])
def test_bar_areas_are_proportional_to_values(category):
    rows = [(category, 10, 30), ("B", None, None), ("C", 10, 30)]
    png = draw_chart(ChartSpec("bar", "From $5 to $^{"), ["x", "low", "high"], rows)
    assert count_pixels(png, SECOND_COLOR) / count_pixels(png, FIRST_COLOR) == pytest.approx(3, rel=0.05)


@pytest.mark.parametrize("kind", ["bar", "line", "scatter"])
@pytest.mark.parametrize("xs", [[date(2024, 1, 1), date(2024, 6, 1)], [2023, 2024], ["Jan", "Feb"]])
def test_long_and_wide_results_draw_the_same_chart(kind, xs):
    spec = ChartSpec(kind, "Sales", "Period", "EUR")
    long_rows = [(xs[0], "a", 1), (xs[0], "b", 2), (xs[1], "a", 3), (xs[1], "b", 5)]
    png = draw_chart(spec, ["x", "series", "y"], long_rows)
    assert png == draw_chart(spec, ["x", "a", "b"], [(xs[0], 1, 2), (xs[1], 3, 5)])
    assert png != draw_chart(spec, ["x", "a", "b"], [(xs[0], 1, 2), (xs[1], 4, 5)])


@pytest.mark.filterwarnings("error")  # matplotlib warns of each missing glyph.
def test_other_scripts_have_glyphs():
    assert count_pixels(
        draw_chart(ChartSpec("bar", "Выручка"), ["x", "y"], [("القاهرة", 1), ("Αθήνα", 2)]), FIRST_COLOR
    )


@pytest.mark.parametrize(
    ("rows", "expected_message"),
    [
        ([], "no rows"),
        ([("a", "b")], "numeric column"),
        ([("a", None)], "NULL"),
        ([("a", 1), ("a", 2)], "repeated values"),
        ([(index, 1) for index in range(61)], "60 categories"),
        ([("\U00013f00", 1), ("\U0002a6d6\U000105c0", 2)], "No installed font"),
    ],
)
def test_unusable_results_are_refused(rows, expected_message):
    with pytest.raises(TableError, match=expected_message):
        draw_chart(ChartSpec("bar", "Title"), ["x", "y"], rows)
