"""Grouping words into lines, and the words of a line into cells. Distances are in multiples of the font size."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from operator import attrgetter
from statistics import median

from babyagi.sources.parsers.pdf.elements import Line, PdfCell, PdfWord
from babyagi.sources.parsers.typography import format_subscript, format_superscript

CURRENCY_SYMBOLS = "$€£¥₹₩"
NUMBER = re.compile(
    rf"[-−–+(<>~±{CURRENCY_SYMBOLS} ]*\.?\d[\d.,'’ ]*[%){CURRENCY_SYMBOLS}x* ]*(?:[⁰¹²³⁴-⁾]| ?\([a-z]\))*"
)
LIST_MARKER = re.compile(r"[•◦▪■●○·‣➢►✓*†‡☐☒–-]|\(?(?:\d{1,2}|[a-zA-Z]|[ivx]{1,4})[.)]|\d{1,2}(?:\.\d{1,2})+\.|\[\d+\]")
_SECTION_NUMBER = re.compile(r"\d{1,2}(?:\.\d{1,2})*")
_FOOTNOTE_MARKER = re.compile(r"(?:\([a-z]\))+|[⁰¹²³⁴-⁾,*†‡]+")
RIGHT_TO_LEFT = re.compile("[\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff]")
_LEFT_TO_RIGHT = re.compile("[A-Za-z]")
_NUMBER_SUFFIXES = frozenset([")", "%", ")%", "%)"])
_SPACING_ACCENTS = dict(zip("´`¨ˆ˜ˇ˚¸", "\u0301\u0300\u0308\u0302\u0303\u030c\u030a\u0327", strict=True))
_MIN_CELL_GAP = 0.8
_MIN_SPACE_GAP = 0.15


@dataclass(slots=True)
class LineFragment:
    """Words that are drawn consecutively and are adjacent on one line, so they belong to one text column."""

    words: list[PdfWord]
    left: float
    right: float
    baseline: float
    font_size: float
    char_count: int


def group_by_angle(words: list[PdfWord]) -> list[list[PdfWord]]:
    """Returns the largest group first."""
    words_by_angle: defaultdict[float, list[PdfWord]] = defaultdict(list)
    for angle, group in groupby(words, attrgetter("angle")):
        words_by_angle[angle] += group
    return sorted(words_by_angle.values(), key=len, reverse=True)


def build_fragments(words: list[PdfWord]) -> list[LineFragment]:
    fragments: list[LineFragment] = []
    fragment = None
    for word in words:
        if fragment:
            # The common case, without the cost of min() and max().
            if (
                word.baseline == fragment.baseline
                and word.font_size == fragment.font_size
                and 0 <= word.left - fragment.right < _MIN_CELL_GAP * word.font_size
            ):
                fragment.words.append(word)
                fragment.right = word.right
                fragment.char_count += len(word.text)
                continue
            font_size = max(fragment.font_size, word.font_size)
            max_shift = min(0.6 * font_size, 1.2 * min(fragment.font_size, word.font_size))
            gap = max(word.left - fragment.right, fragment.left - word.right)
            if gap < _MIN_CELL_GAP * font_size and abs(word.baseline - fragment.baseline) < max_shift:
                if word.font_size > fragment.font_size and fragment.char_count < 6:  # It began with a superscript.
                    fragment.baseline = word.baseline
                    fragment.font_size = word.font_size
                fragment.words.append(word)
                fragment.left = min(fragment.left, word.left)
                fragment.right = max(fragment.right, word.right)
                fragment.char_count += len(word.text)
                continue
        fragment = LineFragment([word], word.left, word.right, word.baseline, word.font_size, len(word.text))
        fragments.append(fragment)
    return fragments


def build_lines(fragments: list[LineFragment]) -> list[Line]:
    """Returns the lines from top to bottom."""
    groups: list[list[LineFragment]] = []
    anchor = None
    for fragment in sorted(fragments, key=attrgetter("baseline")):
        if anchor and _is_same_line(anchor, fragment):
            groups[-1].append(fragment)
            if fragment.font_size > anchor.font_size:
                anchor = fragment
        else:
            groups.append([fragment])
            anchor = fragment
    return list(map(_build_line, groups))


def mirror_right_to_left(lines: list[Line]) -> list[Line]:
    """Mirrors the cells of right-to-left text, so that its wraps and table columns follow the left-to-right rules."""
    text = "".join([cell.text for line in lines for cell in line.cells])
    if not is_right_to_left_text(text):
        return lines
    return [
        replace(line, cells=[PdfCell(cell.text, -cell.right, -cell.left, []) for cell in reversed(line.cells)])
        for line in lines
    ]


def is_right_to_left_text(text: str) -> bool:
    letter_count = 0 if text.isascii() else len(RIGHT_TO_LEFT.findall(text))
    return letter_count > 0 and letter_count > len(_LEFT_TO_RIGHT.findall(text))


def _is_same_line(upper: LineFragment, lower: LineFragment) -> bool:
    distance = lower.baseline - upper.baseline
    if upper.char_count <= 6 and upper.font_size < 0.85 * lower.font_size < 2 * upper.font_size:
        return distance < 0.6 * lower.font_size
    return distance < 0.45 * min(upper.font_size, lower.font_size)


def _build_line(fragments: list[LineFragment]) -> Line:
    fragments.sort(key=attrgetter("left"))
    words = [word for fragment in fragments for word in fragment.words]
    text = "".join([word.text for word in words])
    is_right_to_left = is_right_to_left_text(text)
    if is_right_to_left or len(fragments) == 1 or not _has_overprinted_text(fragments):
        words.sort(key=attrgetter("left"))
    middle_word = _find_middle_word(words, len(text))
    cells = [create_cell(group, middle_word, is_right_to_left=is_right_to_left) for group in _split_at_gaps(words)]
    is_bold = sum([len(word.text) for word in words if word.is_bold]) > 0.9 * len(text)
    return Line(words, _merge_cells(cells), middle_word.baseline, middle_word.font_size, is_bold)


def create_cell(words: list[PdfWord], line_word: PdfWord, *, is_right_to_left: bool = False) -> PdfCell:
    """`line_word` has the font size and baseline of the line."""
    text = _join_right_to_left(words) if is_right_to_left else _join_words(words, line_word)
    if 5 <= len(words) > len(text) / 4 and not is_right_to_left:
        text = _join_spaced_letters(words) or text
    if text[0] in CURRENCY_SYMBOLS and text[1:2] == " ":
        text = text[0] + text[2:]
    return PdfCell(text, words[0].left, max([word.right for word in words]), words)


def _join_spaced_letters(words: list[PdfWord]) -> str:
    """Returns the text if `words` are parts of words that letter spacing separates, or else ""."""
    if not all(word.text.isalpha() and word.font_size == words[0].font_size for word in words):
        return ""
    pairs = list(pairwise(words))
    if all(len(word.text) == 1 for word in words):
        # Without a wider gap between words, the letters may be a list.
        gaps = [second.left - first.right for first, second in pairs]
        has_spaces = [gap > 1.6 * median(gaps) for gap in gaps]
        is_letter_spaced = any(has_spaces) and median(gaps) > _MIN_SPACE_GAP * words[0].font_size
    else:
        # Letters are at a fixed pitch, which leaves a gap after each narrow one. A space takes one more position.
        pitch = min((second.left - first.left) / len(first.text) for first, second in pairs) or 1
        space_counts = [(second.left - first.left) / pitch - len(first.text) for first, second in pairs]
        has_spaces = [count > 0.5 for count in space_counts]
        joined_lengths = {len(word.text) for word, has_space in zip(words, has_spaces, strict=False) if not has_space}
        is_letter_spaced = len(joined_lengths) > 1 and all(abs(count - round(count)) < 0.01 for count in space_counts)
    parts = (" " * has_space + word.text for word, has_space in zip(words, [False, *has_spaces], strict=True))
    return "".join(parts) if is_letter_spaced else ""


def _has_overprinted_text(fragments: list[LineFragment]) -> bool:
    """Returns whether two long fragments overlap, in which case sorting by position would interleave their words."""
    return any(
        second.left < first.right - 2 * first.font_size
        and len(second.words) > 2 < len(first.words)
        and first.words[0].text != second.words[0].text
        for first, second in pairwise(fragments)
    )


def _find_middle_word(words: list[PdfWord], char_count: int) -> PdfWord:
    """Returns the word of median font size, weighted by length."""
    remaining_chars = char_count / 2
    for word in sorted(words, key=attrgetter("font_size"), reverse=True):
        remaining_chars -= len(word.text)
        if remaining_chars <= 0:
            break
    return word


def _split_at_gaps(words: list[PdfWord]) -> list[list[PdfWord]]:
    groups = [[words[0]]]
    previous = words[0]
    right = previous.right
    for word in words[1:]:
        gap = word.left - right
        if gap < 0 and word.text == previous.text and abs(word.left - previous.left) < 0.12 * word.font_size:
            continue  # Drawn twice to simulate bold.
        if (gap > 0.3 * word.font_size or word.text == "$") and _is_cell_boundary(previous, word, gap):
            groups.append([word])
        else:
            groups[-1].append(word)
        previous = word
        right = word.right if word.right > right else right
    return groups


def _is_cell_boundary(previous: PdfWord, word: PdfWord, gap: float) -> bool:
    if gap > previous.font_size and gap > word.font_size:
        return True
    if gap < _MIN_CELL_GAP * word.font_size and word.text[0].isalpha():
        return False
    # In a monospaced font a space is as wide as any other character.
    char_width = min((previous.right - previous.left) / len(previous.text), previous.font_size * 0.62)
    ends_number = previous.text in _NUMBER_SUFFIXES or (
        NUMBER.fullmatch(previous.text) and previous.text[-1] not in ",."
    )
    if ends_number and (word.text in CURRENCY_SYMBOLS or (gap > 1.1 * char_width and NUMBER.fullmatch(word.text))):
        return True
    return gap > max(_MIN_CELL_GAP * max(previous.font_size, word.font_size), 1.6 * char_width)


def _join_words(words: list[PdfWord], line_word: PdfWord) -> str:
    text = ""
    previous = base_word = None
    has_one_size = {word.font_size for word in words} == {line_word.font_size}
    for script, group in [("", words)] if has_one_size else groupby(words, _create_script_classifier(words, line_word)):
        part = ""
        for word in group:
            if previous:
                gap = word.left - previous.right
                if gap > _MIN_SPACE_GAP * word.font_size or (word.follows_space and gap > 0.04 * word.font_size):
                    part += " "
                elif gap < -0.2 * word.font_size and (accent := _SPACING_ACCENTS.get(part[-1:])):
                    part = part[:-1] + unicodedata.normalize("NFC", word.text[0] + accent) + word.text[1:]
                    previous = word
                    continue
                elif gap < -word.font_size or (
                    word.follows_space and word.stream_index < previous.stream_index and word.text[0].isupper()
                ):
                    part += " "
            part += word.text
            previous = word
        if script == "superscript":
            part = format_superscript(part).removeprefix("" if base_word else "^")
        elif script == "subscript":
            part = format_subscript(part, text)
        elif text[-1:].isalpha() and base_word is None and part[0] != " ":
            part = f" {part}"
        if not script:
            base_word = previous
        text += part
    return text


def _create_script_classifier(words: list[PdfWord], line_word: PdfWord) -> Callable[[PdfWord], str]:
    largest_word = max(words, key=attrgetter("font_size"))
    reference = largest_word if largest_word.font_size < 1.8 * line_word.font_size else line_word
    if reference.font_size < 0.85 * line_word.font_size and reference.baseline < line_word.baseline - 1:
        reference = line_word if len(words) == 1 and len(reference.text) <= 4 else reference

    def classify_script(word: PdfWord) -> str:
        if word.font_size > 0.9 * reference.font_size:
            return ""
        rise = (reference.baseline - word.baseline) / reference.font_size
        return "superscript" if rise > 0.18 else "subscript" if rise < -0.08 else ""

    return classify_script


def _join_right_to_left(words: list[PdfWord]) -> str:
    """Converts from visual to logical word order. Runs of left-to-right words keep their order."""
    parts: list[str] = []
    previous: PdfWord | None = None
    for is_latin, group in groupby(reversed(words), lambda word: bool(_LEFT_TO_RIGHT.search(word.text))):
        run = list(group)
        for unit in [run[::-1]] if is_latin else [[word] for word in run]:
            has_space = previous and previous.left - unit[-1].right > _MIN_SPACE_GAP * previous.font_size
            follows_latin = previous and _LEFT_TO_RIGHT.search(previous.text) and unit[0].text[0].isalpha()
            parts.append((" " if has_space or follows_latin else "") + _join_words(unit, unit[0]))
            previous = unit[0]
    return "".join(parts)


def _merge_cells(cells: list[PdfCell]) -> list[PdfCell]:
    """Joins cells that are only aligned separately: a currency symbol and its amount, a list marker, a field label."""
    if len(cells) == 1:
        return cells
    merged_cells = [cells[0]]
    for index, cell in enumerate(cells[1:], 1):
        previous = merged_cells[-1]
        next_text = cells[index + 1].text if index + 1 < len(cells) else ""
        is_symbol_prefix = (
            next_text[:1] in "(-−–—0123456789."
            and next_text
            and (cell.text in "$£¥" or previous.text[0] in CURRENCY_SYMBOLS or not NUMBER.fullmatch(previous.text))
        )
        if previous.text in CURRENCY_SYMBOLS:
            merged_cells[-1] = _join_cells(previous, cell, "")
        elif _FOOTNOTE_MARKER.fullmatch(cell.text) and cell.words[0].font_size < 0.9 * previous.words[0].font_size:
            merged_cells[-1] = PdfCell(previous.text + cell.text, previous.left, previous.right, previous.words)
        elif cell.text in _NUMBER_SUFFIXES and NUMBER.fullmatch(previous.text):
            merged_cells[-1] = _join_cells(previous, cell, "")
        elif cell.text in CURRENCY_SYMBOLS and not is_symbol_prefix and NUMBER.fullmatch(previous.text):
            merged_cells[-1] = _join_cells(previous, cell, " ")
        else:
            merged_cells.append(cell)
    labels = merged_cells[::2]
    values = merged_cells[1::2]
    is_list_item = (
        len(merged_cells) == 2 and LIST_MARKER.fullmatch(labels[0].text) and not NUMBER.fullmatch(values[0].text)
    )
    is_heading = (
        len(merged_cells) == 2
        and _SECTION_NUMBER.fullmatch(labels[0].text)
        and values[0].words[0].is_bold
        and values[0].text[0].isalpha()
    )
    if is_list_item or is_heading or (len(labels) == len(values) and all(label.text.endswith(":") for label in labels)):
        return [_join_cells(label, value, " ") for label, value in zip(labels, values, strict=True)]
    return merged_cells


def _join_cells(first: PdfCell, second: PdfCell, separator: str) -> PdfCell:
    return PdfCell(first.text + separator + second.text, first.left, second.right, first.words + second.words)
