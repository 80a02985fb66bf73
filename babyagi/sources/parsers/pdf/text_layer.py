"""Reading positioned words from the text layer of a page."""

import ctypes
import re
import unicodedata
from itertools import compress, repeat

import numpy as np
import pypdfium2
import pypdfium2.raw as pdfium_api

from babyagi.sources.parsers.pdf.elements import Box, PdfWord
from babyagi.sources.parsers.pdf.lines import RIGHT_TO_LEFT
from babyagi.sources.parsers.pdf.native import Array, bind_function, convert_address, get_handle, read_outputs

UNDECODABLE_CHAR = "\ufffd"
_LINE_END_HYPHENS = (0x02, 0xFFFE, 0xAD)
# Symbol and Wingdings glyphs, which Office maps to the private use area.
_SYMBOLS = dict.fromkeys((0xF0B7, 0xF0A7, 0xF0D8, 0xF076, 0xF06E, 0xF09F, 0xF0A1), "•") | {
    0xF0FC: "✓",
    0xF0FE: "☒",
    0xF0FD: "☒",
    0xF078: "☒",
    0xF0A8: "☐",
    0xF06F: "☐",
    0xF020: " ",
    0xF02D: "−",
    0xF0B1: "±",
    0xF0B0: "°",
    0xF0B3: "≥",
    0xF0A3: "≤",
    0xF0B4: "×",
    0xF06D: "µ",
}
_SPACES = (
    *range(0x09, 0x0E),
    0x85,
    0xA0,
    0x1680,
    *range(0x2000, 0x200C),
    0x2028,
    0x2029,
    0x202F,
    0x205F,
    0x3000,
    0xFEFF,
)
_TRANSLATION = _SYMBOLS | dict.fromkeys(_LINE_END_HYPHENS, "-") | dict.fromkeys(_SPACES, " ")
# The characters of _TRANSLATION, and the control and private use characters that stand for unmapped glyphs.
_SPECIAL_CHAR = re.compile(f"[\x00-\x1f\x7f-\x9f\ue000-\uf8ff{''.join(map(chr, _TRANSLATION))}]")
# The math fonts of many journals do not map their minus sign.
_UNDECODABLE_SIGN = re.compile(rf"{UNDECODABLE_CHAR}(?= ?\.?\d)")
_LEADER = re.compile(r"[.·…_=-](?:(?<=[.·…])(?: ?[.·…]){3,}|(?<=_)_{2,}|(?<=[=-])[=-]{4,})")
# Ligatures, Kangxi radicals and Arabic presentation forms.
_COMPATIBILITY_CHARS = re.compile("[\ufb00-\ufdff\ufe70-\ufefc\u2f00-\u2fdf]+")
_UNNORMALIZED_CHAR = re.compile("[\ufb00-\ufdff\ufe70-\ufefc\u2f00-\u2fdf\ud800-\udfff]")
_BOLD_FONT_NAME = re.compile(r"bold|black|heavy|demi|-medi(?!um)|cmbx|sfbx|-bd", re.IGNORECASE)
_ANGLE_STEP_DEGREES = 15
_STYLE = np.dtype([("angle", float), ("baseline", float), ("font_size", float), ("is_bold", bool)], align=True)


class PageGeometry:
    """Converts from PDF user space to the coordinates of the displayed page."""

    def __init__(self, page: pypdfium2.PdfPage) -> None:
        self.width, self.height = page.get_size()
        self.rotation: int = page.get_rotation()
        self._bounds = self._rotate_rectangle(*page.get_bbox())

    def convert_rectangle(self, left: float, bottom: float, right: float, top: float) -> Box:
        box = self._rotate_rectangle(left, bottom, right, top)
        x, y = self._bounds[:2]
        return Box(box.left - x, box.top - y, box.right - x, box.bottom - y)

    def convert_points(self, points: Array) -> Array:
        """`points` are complex numbers, x + iy."""
        converted_points: Array = points.conj() * 1j ** (self.rotation // 90) - complex(*self._bounds[:2])
        return converted_points

    def _rotate_rectangle(self, left: float, bottom: float, right: float, top: float) -> Box:
        return Box(min(left, right), -max(top, bottom), max(left, right), -min(top, bottom)).rotate(self.rotation)


def read_words(text_page: pypdfium2.PdfTextPage, geometry: PageGeometry) -> list[PdfWord]:
    """Returns the words in drawing order. A word ends at whitespace, a gap, or a change of size or baseline.

    Calls into PDFium dominate the cost. So styles are read once for each text object, and boxes are not read for
    lowercase letters in the middle of a word.
    """
    handle = get_handle(text_page)
    text = _read_text(text_page)
    code_points = np.frombuffer(f" {text} ".encode("utf-32-le", "surrogatepass"), np.uint32)
    is_space = code_points == ord(" ")
    is_lowercase = (code_points >= ord("a")) & (code_points <= ord("z"))
    is_letter = is_lowercase | ((code_points >= ord("A")) & (code_points <= ord("Z")))
    is_interior = is_letter[:-2] & is_lowercase[1:-1] & is_lowercase[2:]
    char_indexes = np.flatnonzero(~is_space[1:-1] & ~is_interior)
    if not len(char_indexes):
        return []
    is_token_start = is_space[char_indexes]
    rectangles = read_outputs("FPDFText_GetLooseCharBox", char_indexes.tolist(), "f", 1, struct_length=4, owner=handle)
    token_styles = _read_styles(handle, char_indexes[is_token_start], rectangles[is_token_start], geometry)
    token_indexes = np.cumsum(is_token_start) - 1

    page_corners = geometry.convert_points(rectangles.view(np.complex128))
    corners = page_corners.T
    if token_styles["angle"].any():
        corners = corners * np.exp(-1j * np.radians(token_styles["angle"]))[token_indexes]
    lefts, rights = np.minimum(*corners.real), np.maximum(*corners.real)
    tops, bottoms = np.minimum(*corners.imag), np.maximum(*corners.imag)
    heights = bottoms - tops
    precedes_interior = np.flatnonzero(is_interior[char_indexes[:-1] + 1])
    rights[precedes_interior] = np.maximum(rights[precedes_interior], lefts[precedes_interior + 1])
    gaps = np.maximum(lefts[1:] - rights[:-1], lefts[:-1] - rights[1:])
    has_gap = gaps > 0.5 * heights[1:]
    has_shift = np.maximum(np.abs(np.diff(tops)), np.abs(np.diff(bottoms))) > 0.08 * heights[1:]
    is_word_start = is_token_start | np.append(True, has_gap | has_shift)
    if not text.isascii() and RIGHT_TO_LEFT.search(text):
        is_right_to_left = np.array([bool(RIGHT_TO_LEFT.match(text[index])) for index in char_indexes])
        is_word_start[1:] |= is_right_to_left[1:] != is_right_to_left[:-1]
        is_in_ligature = is_right_to_left[1:] & ~is_word_start[1:] & (np.diff(lefts) == 0) & (np.diff(rights) == 0)
        text = _restore_ligatures(text, char_indexes[1:][is_in_ligature].tolist())

    offsets = np.flatnonzero(is_word_start)
    starts = char_indexes[offsets]
    ends = np.minimum(
        np.append(starts[1:], len(text)), np.flatnonzero(is_space[1:] & ~is_space[:-1])[token_indexes[offsets]]
    )
    styles = token_styles[token_indexes[offsets]]
    is_mid_token = ~is_token_start[offsets]
    if is_mid_token.any():
        styles[is_mid_token] = _read_styles(handle, starts[is_mid_token], rectangles[offsets[is_mid_token]], geometry)
    # Type 3 fonts have a nominal size that is unrelated to their glyphs.
    is_implausible = np.abs(np.log((styles["font_size"] + 0.01) / (heights[offsets] + 0.01))) > np.log(4)
    font_sizes = np.where(is_implausible, heights[offsets], styles["font_size"])
    texts = [text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    if not text.isascii() and _UNNORMALIZED_CHAR.search(text):
        texts = list(map(_normalize_text, texts))
    words = map(
        PdfWord,
        texts,
        np.minimum.reduceat(lefts, offsets).tolist(),
        np.maximum.reduceat(rights, offsets).tolist(),
        styles["baseline"].tolist(),
        np.maximum(font_sizes, 1).round(1).tolist(),
        range(len(texts)),
        styles["is_bold"].tolist(),
        is_token_start[offsets].tolist(),
        styles["angle"].tolist(),
        strict=True,
    )
    centers = page_corners[offsets].mean(axis=1)
    distances = np.maximum(np.abs(centers.real / geometry.width - 0.5), np.abs(centers.imag / geometry.height - 0.5))
    return list(compress(words, (distances < 0.52).tolist()))  # Text outside the page is not displayed.


def has_invisible_text(text_page: pypdfium2.PdfTextPage) -> bool:
    """Returns whether most text is invisible, as is the text layer that OCR software adds to a scan."""
    char_count = text_page.count_chars()
    indexes = range(0, char_count, char_count // 9 + 1)
    text_objects = filter(None, (pdfium_api.FPDFText_GetTextObject(text_page, index) for index in indexes))
    modes = [pdfium_api.FPDFTextObj_GetTextRenderMode(text_object) for text_object in text_objects]
    return modes.count(pdfium_api.FPDF_TEXTRENDERMODE_INVISIBLE) > len(modes) / 2


def _read_text(text_page: pypdfium2.PdfTextPage) -> str:
    """Returns a string with exactly one character for each PDFium character index. All whitespace becomes " "."""
    char_count = text_page.count_chars()
    buffer = (ctypes.c_ushort * (2 * char_count + 1))()
    unit_count = pdfium_api.FPDFText_GetText(text_page, 0, char_count, buffer) - 1
    text = bytes(buffer)[: 2 * unit_count].decode("utf-16-le", "surrogatepass")
    if not char_count == unit_count == len(text):  # FPDFText_GetText omitted or expanded a character.
        code_points = map(
            bind_function("FPDFText_GetUnicode", ctypes.c_uint), repeat(get_handle(text_page)), range(char_count)
        )
        text = "".join([chr(code_point) if code_point < 0x110000 else UNDECODABLE_CHAR for code_point in code_points])
    text = _SPECIAL_CHAR.sub(lambda match: _TRANSLATION.get(ord(match[0]), UNDECODABLE_CHAR), text)
    if UNDECODABLE_CHAR in text:
        text = _UNDECODABLE_SIGN.sub(lambda match: "−" if _is_dash(text_page, match.start()) else match[0], text)
    return _LEADER.sub(lambda match: " " * len(match[0]), text)


def _is_dash(text_page: pypdfium2.PdfTextPage, char_index: int) -> bool:
    left, bottom, right, top = text_page.get_charbox(char_index)
    return bool(right - left > 4 * (top - bottom) > 0)


def _restore_ligatures(text: str, indexes: list[int]) -> str:
    """Undoes PDFium's reversal of the letters in right-to-left ligatures. `indexes` omits the first letter of each."""
    chars = list(text)
    start = previous_index = -2
    for index in indexes:
        start = start if index == previous_index + 1 else index - 1
        chars.insert(start, chars.pop(index))
        previous_index = index
    return "".join(chars)


def _normalize_text(text: str) -> str:
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return _COMPATIBILITY_CHARS.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)


def _read_styles(handle: object, char_indexes: Array, rectangles: Array, geometry: PageGeometry) -> Array:
    """Returns a _STYLE record for each of `char_indexes`, whose loose boxes are `rectangles`."""
    get_text_object = bind_function("FPDFText_GetTextObject", ctypes.c_size_t)
    text_objects = np.array(list(map(get_text_object, repeat(handle), char_indexes.tolist())), np.uint64)
    is_new_object = np.append(True, text_objects[1:] != text_objects[:-1])
    get_font = bind_function("FPDFTextObj_GetFont", ctypes.c_size_t)
    object_fonts = np.array(list(map(get_font, map(convert_address, text_objects[is_new_object].tolist()))), np.uint64)
    # Upright text objects that share a font and a vertical extent also share a size and a baseline.
    extents = rectangles[is_new_object, 1::2]
    is_new_style = is_new_object.copy()
    is_new_style[is_new_object] = np.append(
        True, (object_fonts[1:] != object_fonts[:-1]) | (extents[1:] != extents[:-1]).any(axis=1)
    )
    for is_read in (is_new_style, is_new_object):
        indexes = char_indexes[is_read].tolist()
        matrices = read_outputs("FPDFText_GetMatrix", indexes, "f", 1, struct_length=6, owner=handle)
        if not matrices[:, 1].any():
            break
    nominal_sizes = np.array(list(map(bind_function("FPDFText_GetFontSize", ctypes.c_double), repeat(handle), indexes)))
    origins = read_outputs("FPDFText_GetCharOrigin", indexes, "d", 2, owner=handle).view(np.complex128)[:, 0]
    fonts = object_fonts[is_read[is_new_object]].tolist()
    bold_fonts = set(filter(_is_bold_font, set(fonts)))

    styles = np.zeros(len(indexes), _STYLE)
    angles = (
        geometry.rotation - np.degrees(np.arctan2(matrices[:, 1], matrices[:, 0])) + 180 * np.less(nominal_sizes, 0)
    )
    styles["angle"] = np.round(angles / _ANGLE_STEP_DEGREES) * _ANGLE_STEP_DEGREES % 360
    styles["baseline"] = (geometry.convert_points(origins) * np.exp(-1j * np.radians(styles["angle"]))).imag
    styles["font_size"] = np.abs(nominal_sizes) * np.hypot(matrices[:, 2], matrices[:, 3])
    styles["is_bold"] = [font in bold_fonts for font in fonts]
    char_styles: Array = styles[np.cumsum(is_read) - 1]
    return char_styles


def _is_bold_font(font_address: int) -> bool:
    name = ctypes.create_string_buffer(256)
    font = ctypes.cast(font_address, pdfium_api.FPDF_FONT)
    pdfium_api.FPDFFont_GetBaseFontName(font, name, len(name))
    return (
        bool(_BOLD_FONT_NAME.search(name.value.decode(errors="replace"))) or pdfium_api.FPDFFont_GetWeight(font) == 700
    )
