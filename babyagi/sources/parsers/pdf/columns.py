"""Splitting a page into text columns, in reading order.

A gutter alone cannot tell text columns from table columns. Drawing order can: text is drawn column by column and a
table row by row. Where drawing order says nothing, as after OCR, both sides of the gutter must be wrapped prose.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise
from operator import attrgetter
from typing import NamedTuple

from babyagi.sources.parsers.pdf.lines import LIST_MARKER, LineFragment

_MIN_PROSE_CHARS = 20
_MAX_DEPTH = 12
_MAX_GUTTER_CANDIDATES = 16
_MAX_FIGURE_LABEL_CHARS = 3


class _Split(NamedTuple):
    fragment_count: int
    gutter_x: float
    top: float
    bottom: float
    is_right_first: bool = False


def split_columns(fragments: list[LineFragment], depth: int = 0) -> list[list[LineFragment]]:
    """Returns regions that each hold a single column. `fragments` are in drawing order."""
    split = None
    if depth < _MAX_DEPTH:
        split = max(_find_splits(fragments), default=None) or max(_find_list_splits(fragments), default=None)
    if split is None:
        return [fragments] if fragments else []
    regions: list[list[LineFragment]] = [[], [], [], []]  # Above, first column, second column, below.
    for fragment in fragments:
        column_index = 1 + ((fragment.left > split.gutter_x) != split.is_right_first)
        index = 0 if fragment.baseline < split.top else 3 if fragment.baseline > split.bottom else column_index
        regions[index].append(fragment)
    return [column for region in regions for column in split_columns(region, depth + 1)]


def _find_splits(fragments: list[LineFragment]) -> Iterator[_Split]:
    left_margin = min((fragment.left for fragment in fragments), default=0)
    right_margin = max((fragment.right for fragment in fragments), default=0)
    long_fragments = [fragment for fragment in fragments if fragment.char_count >= _MIN_PROSE_CHARS / 2]
    edge_counts = Counter(round(fragment.left) - 3 for fragment in long_fragments)
    edge_counts.update(round(fragment.right) + 3 for fragment in long_fragments)
    sorted_fragments = sorted(fragments, key=attrgetter("baseline"))
    for x, edge_count in edge_counts.most_common(_MAX_GUTTER_CANDIDATES):
        if edge_count < 3 or not left_margin + 40 < x < right_margin - 40:
            continue
        for band in _list_bands(sorted_fragments, x):
            if split := _split_band(band, x):
                yield split


def _find_list_splits(fragments: list[LineFragment]) -> Iterator[_Split]:
    """Finds lists that are side by side and drawn one after the other. Their items may be as short as table cells."""
    markers = [
        fragment
        for index, fragment in enumerate(fragments)
        if LIST_MARKER.fullmatch(fragment.words[0].text) and _is_list_item(fragments[index : index + 2])
    ]
    marker_indexes = {marker.words[0].stream_index for marker in markers}
    edges = [x for x, count in Counter(round(marker.left) - 3 for marker in markers).items() if count > 1]
    for x in sorted(edges)[1:_MAX_GUTTER_CANDIDATES]:
        for band in _list_bands(sorted(fragments, key=attrgetter("baseline")), x):
            runs = _split_runs(band, x)
            if len(runs) > 3:  # The rows of a table.
                continue
            for first, second in pairwise(runs):
                first_baselines, second_baselines = (
                    [item.baseline for item in run if item.words[0].stream_index in marker_indexes]
                    for run in (first, second)
                )
                if len(first_baselines) > 1 < len(second_baselines) and (
                    min(first_baselines) < max(second_baselines) and min(second_baselines) < max(first_baselines)
                ):
                    yield _create_split(first + second, x)


def _is_list_item(fragments: list[LineFragment]) -> bool:
    """`fragments` start with a list marker. A dash or "(1)" that no text follows is a value."""
    marker, *words = (word for fragment in fragments for word in fragment.words[:2])
    return any(
        word.text[0].isalpha() and abs(word.baseline - marker.baseline) < word.font_size / 2 for word in words[:1]
    )


def _list_bands(sorted_fragments: list[LineFragment], x: float) -> Iterator[list[LineFragment]]:
    """Yields, in drawing order, the fragments of each horizontal strip of the page in which none crosses `x`."""
    for crosses_gutter, group in groupby(sorted_fragments, lambda fragment: fragment.left <= x <= fragment.right):
        if not crosses_gutter and len(band := list(group)) >= 6:
            yield sorted(band, key=lambda fragment: fragment.words[0].stream_index)


def _split_runs(band: list[LineFragment], x: float) -> list[list[LineFragment]]:
    """Groups the fragments that are drawn consecutively on one side of `x`."""
    return [list(run) for _, run in groupby(band, lambda fragment: fragment.left > x)]


def _split_band(band: list[LineFragment], x: float) -> _Split | None:
    runs = _split_runs(band, x)
    if 3 < len(runs) <= 6:  # The labels of a figure may be drawn between two columns.
        runs = _split_runs([fragment for run in runs if not _is_figure_label(run, band) for fragment in run], x)
    if len(runs) < 2:
        return None
    line_counts = [len(_get_baselines(run)) for run in runs]
    index = max(range(len(runs) - 1), key=lambda index: line_counts[index] * line_counts[index + 1])
    shorter, longer = sorted(line_counts[index : index + 2])
    # Many runs are the rows of a table, unless two of them are much taller than a cell.
    if (shorter >= 2 and longer >= 4 and len(runs) <= 6) or (shorter >= 4 and longer >= 9):
        first, second = runs[index : index + 2]
        if _are_separate_columns(first, second):
            is_right_first = first[0].left > x and any("\u0590" <= item.words[0].text < "\u0900" for item in first)
            # Footnotes are drawn after both columns, but belong to them.
            notes = [item for run in runs[index + 2 : 8] if _is_prose(run, min_count=4) for item in run]
            return _create_split(first + second + notes, x, is_right_first)
    left_side = [fragment for fragment in band if fragment.left < x]
    right_side = [fragment for fragment in band if fragment.left > x]
    if len(runs) > 0.8 * min(len(left_side), len(right_side)) and _is_prose(left_side) and _is_prose(right_side):
        return _create_split(band, x)
    if (
        _is_unordered_text(left_side)
        and _is_unordered_text(right_side)
        and not _has_aligned_baselines(left_side, right_side)
    ):
        return _create_split(band, x)
    return None


def _is_figure_label(run: list[LineFragment], band: list[LineFragment]) -> bool:
    """Unlike a list marker or a table cell, a label has no other text of `band` on its line."""
    return (
        len(run) == 1
        and run[0].char_count <= _MAX_FIGURE_LABEL_CHARS
        and sum(abs(item.baseline - run[0].baseline) < item.font_size / 2 for item in band) == 1
    )


def _is_unordered_text(fragments: list[LineFragment]) -> bool:
    """Returns True for text frames that are drawn in no vertical order. The rows of a table are drawn downwards."""
    upward_count = sum(
        second.baseline < first.baseline - 3 * first.font_size
        and second.left < first.right
        and first.left < second.right
        for first, second in pairwise(fragments)
    )
    return upward_count > 1 and _measure_long_share(fragments) > 0.8


def _create_split(fragments: list[LineFragment], x: float, is_right_first: bool = False) -> _Split:
    baselines = [fragment.baseline for fragment in fragments]
    return _Split(len(fragments), x, min(baselines) - 1, max(baselines) + 1, is_right_first)


def _are_separate_columns(first: list[LineFragment], second: list[LineFragment]) -> bool:
    """Returns False for runs that are not side by side, or that are a table drawn column by column."""
    shorter, longer = sorted([_get_baselines(first), _get_baselines(second)], key=len)
    if min(shorter) > max(longer) or max(shorter) < min(longer):
        return False
    long_shares = [_measure_long_share(first), _measure_long_share(second)]
    return min(long_shares) > 0.4 or not _has_aligned_baselines(first, second)


def _has_aligned_baselines(first: list[LineFragment], second: list[LineFragment]) -> bool:
    shorter, longer = sorted([_get_baselines(first), _get_baselines(second)], key=len)
    aligned_count = sum(not longer.isdisjoint((baseline - 1, baseline, baseline + 1)) for baseline in shorter)
    return aligned_count >= 0.75 * len(shorter)


def _get_baselines(fragments: list[LineFragment]) -> set[int]:
    return {round(fragment.baseline) for fragment in fragments}


def _measure_long_share(fragments: list[LineFragment]) -> float:
    """Returns the share of characters that are in fragments longer than a typical table cell."""
    counts = [item.char_count for item in fragments]
    long_counts = [item.char_count for item in fragments if item.right - item.left > 9 * item.font_size]
    return sum(long_counts) / sum(counts)


def _is_prose(fragments: list[LineFragment], min_count: int = 6) -> bool:
    if len(fragments) < min_count or _measure_long_share(fragments) < 0.8:
        return False
    wrap_count = sum(
        previous.char_count >= _MIN_PROSE_CHARS
        and not (start := fragment.words[0].text[0]).isupper()
        and start.isalpha()
        for previous, fragment in pairwise(fragments)
    )
    return wrap_count > 0.4 * len(fragments)
