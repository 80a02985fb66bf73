import pytest

from babyagi.text import count_tokens, truncate_to_tokens


@pytest.mark.parametrize("max_tokens", range(60, 120, 7))
def test_truncation_splits_no_url_or_number(max_tokens):
    words = ["https://a.example/some/page", "1,234,567"]
    truncated_text = truncate_to_tokens(" ".join(words * 40), max_tokens)
    start, _, end = truncated_text.split("\n")
    assert set(start.split()) | set(end.split()) == set(words) and count_tokens(truncated_text) <= max_tokens


def test_text_without_spaces_keeps_both_ends():
    assert all(len(part) > 10 for part in truncate_to_tokens("热泵" * 500, 100).split("\n"))
