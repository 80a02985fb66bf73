"""Reading checkboxes that are drawn as squares, as they are in a printed form."""

import numpy as np
import pypdfium2

from babyagi.sources.parsers.pdf.elements import Box, PdfWord
from babyagi.sources.parsers.pdf.graphics import render_region
from babyagi.sources.parsers.pdf.lines import RIGHT_TO_LEFT
from babyagi.sources.parsers.pdf.native import Array

_MIN_SIDE = 6  # Points.
_MAX_SIDE = 16
_MAX_LABEL_DISTANCE = 20
_MAX_CHECKBOX_COUNT = 200  # More are a pattern.
_MIN_MARK_SHARE = 0.06  # Of the pixels inside the square.


def mark_checkboxes(page: pypdfium2.PdfPage, frames: Array, words: list[PdfWord]) -> None:
    """Prefixes "☒" or "☐" to each of `words` that follows a small square among `frames`, the unfilled rectangles."""
    widths, heights = (frames[:, 2:] - frames[:, :2]).T
    squares = frames[(widths > _MIN_SIDE) & (widths < _MAX_SIDE) & (np.abs(widths - heights) < 1)]
    if not 1 < len(squares) <= _MAX_CHECKBOX_COUNT:
        return
    for box in map(Box._make, np.unique(squares.round(), axis=0).tolist()):
        nearby_words = [
            word
            for word in words
            if not word.angle
            and box.top < word.baseline - 0.3 * word.font_size < box.bottom
            and box.left < word.right
            and word.left < box.right + _MAX_LABEL_DISTANCE
        ]
        label = min(nearby_words, key=lambda word: word.left, default=None)
        # A square that contains text is a table cell, or has its mark in the text layer.
        # A right-to-left word has its checkbox on the other side.
        if label and label.left > box.right - 1 and label.text[0].isalpha() and not RIGHT_TO_LEFT.match(label.text):
            margin = (box.right - box.left) / 4
            interior = Box(box.left + margin, box.top + margin, box.right - margin, box.bottom - margin)
            is_checked = (render_region(page, interior, 4).min(axis=2) < 128).mean() > _MIN_MARK_SHARE
            label.text = f"{'☒' if is_checked else '☐'} {label.text}"
