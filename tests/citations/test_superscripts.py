import pytest

from babyagi.citations.numbers import extract_values


@pytest.mark.parametrize(
    ("source_text", "expected_values"),
    [("3 × 10⁵ cells", {300_000}), ("5 × 10⁻¹ m", {0.5}), ("2⁴⁸ keys", {2, 48}), ("$4,200¹ a year", {4200})],
)
def test_superscript_is_an_exponent_or_a_footnote_marker(source_text, expected_values):
    values = extract_values(source_text)
    assert expected_values <= values
    assert values.isdisjoint({105, 248, 42001})
