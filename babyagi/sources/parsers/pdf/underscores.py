"""Reading underscores that are drawn as rules, as TeX draws them. They are missing from the text layer."""

from itertools import pairwise

import numpy as np

from babyagi.sources.parsers.pdf.elements import PdfWord
from babyagi.sources.parsers.pdf.native import Array

_MAX_WIDTH = 12  # Points.
_MAX_KERNING = 0.2  # In multiples of the font size.


def restore_underscores(rules: Array, words: list[PdfWord]) -> None:
    """Appends underscores to each of `words` whose gap to the next word is filled by short `rules` on the baseline."""
    widths, heights = (rules[:, 2:] - rules[:, :2]).T
    is_candidate = (widths < _MAX_WIDTH) & (widths > 2 * heights)
    if not is_candidate.any():
        return
    y_values = (rules[:, 1] + rules[:, 3]) / 2
    baselines = {y - depth for y in y_values[is_candidate].astype(int).tolist() for depth in range(-1, 4)}
    for word, next_word in pairwise(words):
        if int(word.baseline) not in baselines or word.angle or abs(next_word.baseline - word.baseline) > 0.1:
            continue
        kerning = _MAX_KERNING * word.font_size
        gap = next_word.left - word.right
        if not kerning < gap < 2 * word.font_size:
            continue
        is_on_baseline = np.abs(y_values - word.baseline - kerning / 3) < kerning
        is_adjacent = is_on_baseline & (rules[:, 2] > word.right - kerning) & (rules[:, 0] < next_word.left + kerning)
        # An underline or a border continues under the words.
        is_in_gap = is_candidate & (rules[:, 0] > word.right - kerning) & (rules[:, 2] < next_word.left + kerning)
        adjacent_widths = widths[is_adjacent]
        if (
            len(adjacent_widths)
            and is_in_gap[is_adjacent].all()
            and kerning < adjacent_widths.min() <= adjacent_widths.max() < 0.7 * word.font_size
            and abs(gap - adjacent_widths.sum()) < kerning * len(adjacent_widths)
        ):
            word.text += "_" * len(adjacent_widths)
            word.right = next_word.left
