"""Arranging the words of a page into paragraphs and tables, in reading order."""

import re
from collections.abc import Iterator
from itertools import pairwise
from statistics import median_low

from babyagi.sources.parsers.pdf.columns import split_columns
from babyagi.sources.parsers.pdf.elements import Block, Line, PdfParagraph, PdfWord, merge_boxes
from babyagi.sources.parsers.pdf.lines import (
    LIST_MARKER,
    NUMBER,
    build_fragments,
    build_lines,
    group_by_angle,
    mirror_right_to_left,
)
from babyagi.sources.parsers.pdf.tables import find_tables

_ENDS_WITH_AMOUNT = re.compile(r"\d[.,]\d\d$")
_MARGIN_SHARE = 0.085  # Of the page height.
_MAX_LINE_SPACING = 2.6  # Between baselines, in multiples of the font size.


def build_text_columns(words: list[PdfWord]) -> Iterator[list[Line]]:
    """Yields the lines of each text column in reading order. Rotated text follows the page's main text."""
    for angle_words in group_by_angle(words):
        yield from map(build_lines, split_columns(build_fragments(angle_words)))


def build_blocks(words: list[PdfWord], page_height: float) -> list[Block]:
    blocks: list[Block] = []
    for column in build_text_columns(words):
        for lines in _split_off_margins(mirror_right_to_left(column), page_height):
            index = 0
            for line_indexes, table in find_tables(lines):
                blocks += [*_build_paragraphs(lines[index : line_indexes.start]), table]
                index = line_indexes.stop
            blocks += _build_paragraphs(lines[index:])
    return _join_continued_paragraphs(blocks)


def _join_continued_paragraphs(blocks: list[Block]) -> list[Block]:
    """Joins a sentence that continues at the top of the next text column."""
    joined_blocks = blocks[:1]
    for block in blocks[1:]:
        previous = joined_blocks[-1]
        if (
            isinstance(previous, PdfParagraph)
            and isinstance(block, PdfParagraph)
            and block.text[0].islower()
            and block.box.left > previous.box.right
            and block.font_size == previous.font_size
            and len(previous.text) > 30
            and previous.text[-1] not in ".!?:"
        ):
            previous.text += f"\n{block.text}"
        else:
            joined_blocks.append(block)
    return joined_blocks


def _split_off_margins(lines: list[Line], page_height: float) -> list[list[Line]]:
    """Separates a running header or footer, which would otherwise become a row of an adjacent table."""

    def is_in_margin(line: Line, neighbor: Line, next_neighbor: Line) -> bool:
        distance = abs(line.baseline - neighbor.baseline)
        return (
            len(line.cells) <= 3
            and not _MARGIN_SHARE < line.baseline / page_height < 1 - _MARGIN_SHARE
            and distance > max(2 * line.font_size, 1.3 * abs(neighbor.baseline - next_neighbor.baseline))
        )

    if len(lines) < 4:
        return [lines]
    start = int(is_in_margin(*lines[:3]))
    end = len(lines) - is_in_margin(*lines[:-4:-1])
    return [lines[:start], lines[start:end], lines[end:]]


def _build_paragraphs(lines: list[Line]) -> Iterator[PdfParagraph]:
    for group in _group_adjacent_lines(lines):
        right_margin = max(line.right for line in group)
        # In wrapped prose some lines start in mid-sentence. Addresses, receipts and lists have none that do.
        has_wraps = len(group) < 4 or any(map(_starts_mid_sentence, group[1:]))
        start = 0
        for index in range(1, len(group) + 1):
            if index == len(group) or not (has_wraps and _is_line_wrap(group[index - 1], group[index], right_margin)):
                yield _create_paragraph(group[start:index])
                start = index


def _starts_mid_sentence(line: Line) -> bool:
    """Returns True for a lowercase letter, and for any letter of a script without case."""
    first_char = line.cells[0].text[0]
    return first_char.isalpha() and not first_char.isupper()


def _group_adjacent_lines(lines: list[Line]) -> list[list[Line]]:
    """Starts a group at extra vertical space, or at a change of font size or weight."""
    spacings = [(lower.baseline - upper.baseline) / lower.font_size for upper, lower in pairwise(lines)]
    wrap_spacings = [spacing for spacing, line in zip(spacings, lines[1:], strict=True) if _starts_mid_sentence(line)]
    max_spacing = min(max(1.2 * median_low(wrap_spacings or [1.25]), 1.4), _MAX_LINE_SPACING)
    groups = [[line] for line in lines[:1]]
    for spacing, (upper, lower) in zip(spacings, pairwise(lines), strict=True):
        has_same_size = (
            abs(upper.font_size - lower.font_size) < (0.3 if lower.text[0].islower() else 0.1) * lower.font_size
        )
        has_same_weight = (
            upper.is_bold == lower.is_bold
            or lower.text[0].islower()
            or upper.words[-1].is_bold == lower.words[0].is_bold
        )
        if spacing <= max_spacing and has_same_size and has_same_weight:
            groups[-1].append(lower)
        else:
            groups.append([lower])
    return groups


def _is_line_wrap(upper: Line, lower: Line, right_margin: float) -> bool:
    first_word = lower.cells[0].text.partition(" ")[0]
    if LIST_MARKER.fullmatch(first_word) and (not first_word[0].isalnum() or not upper.text[-1].islower()):
        return False
    if len(upper.cells) > 1 and NUMBER.fullmatch(upper.cells[-1].text):
        return False
    if _ENDS_WITH_AMOUNT.search(upper.text[-16:]) and not _starts_mid_sentence(lower):
        return False
    width = right_margin - upper.left
    if first_word[:1].islower() and upper.right - upper.left > max(0.6 * width, 6 * upper.font_size):
        return True
    first_word_width = min(len(first_word), 15) * 0.6 * lower.font_size
    is_full_line = upper.right + first_word_width + lower.font_size > right_margin and width > 12 * upper.font_size
    is_indented = 0.8 < (lower.left - upper.left) / lower.font_size < 5 and upper.text[-1] in ".!?:。"
    is_field = ": " in lower.text[:30] and ": " in upper.text[:30]
    return is_full_line and not is_indented and not is_field


def _create_paragraph(lines: list[Line]) -> PdfParagraph:
    text = "\n".join(line.text for line in lines)
    box = merge_boxes(line.page_box for line in lines)
    can_be_heading = all(len(line.cells) <= 2 for line in lines)
    return PdfParagraph(text, box, lines[0].font_size if can_be_heading else 0, all(line.is_bold for line in lines))
