"""The elements of a PDF page. Coordinates are in points, from the top left corner of the page as it is displayed."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)

    def contains_center(self, other: Box) -> bool:
        center_x = (other.left + other.right) / 2
        center_y = (other.top + other.bottom) / 2
        return self.left <= center_x <= self.right and self.top <= center_y <= self.bottom

    def rotate(self, degrees: float) -> Box:
        """Returns the bounding box of this box after a clockwise rotation about the origin."""
        if not degrees:
            return self
        cosine = math.cos(math.radians(degrees))
        sine = math.sin(math.radians(degrees))
        corners = [(x, y) for x in (self.left, self.right) for y in (self.top, self.bottom)]
        x_values = [x * cosine - y * sine for x, y in corners]
        y_values = [x * sine + y * cosine for x, y in corners]
        return Box(min(x_values), min(y_values), max(x_values), max(y_values))


def merge_boxes(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return Box(min(lefts), min(tops), max(rights), max(bottoms))


@dataclass(slots=True)
class PdfWord:
    """Characters with one font size and baseline. Coordinates are rotated by -`angle`, so that the text is upright."""

    text: str
    left: float
    right: float
    baseline: float
    font_size: float
    stream_index: int  # The position in drawing order.
    is_bold: bool = False
    follows_space: bool = True
    angle: float = 0

    @property
    def page_box(self) -> Box:
        top = self.baseline - 0.8 * self.font_size
        return Box(self.left, top, self.right, top + self.font_size).rotate(self.angle)


@dataclass(slots=True)
class PdfCell:
    """Words of one line with no wide gap between them."""

    text: str
    left: float
    right: float
    words: list[PdfWord]


@dataclass(slots=True)
class Line:
    """Words on one baseline, from left to right."""

    words: list[PdfWord]
    cells: list[PdfCell]
    baseline: float
    font_size: float
    is_bold: bool

    @property
    def left(self) -> float:
        return self.cells[0].left

    @property
    def right(self) -> float:
        return self.cells[-1].right

    @property
    def text(self) -> str:
        if len(self.cells) == 1:
            return self.cells[0].text
        is_table_row = len(self.cells) > 2 and self.cells[1].left - self.cells[0].right > 1.5 * self.font_size
        return (" | " if is_table_row else " ").join([cell.text for cell in self.cells])

    @property
    def page_box(self) -> Box:
        top = self.baseline - 0.8 * self.font_size
        box = Box(self.words[0].left, top, self.words[-1].right, top + self.font_size)
        return box.rotate(self.words[0].angle)


@dataclass(slots=True)
class PdfParagraph:
    """`text` has a line break at each line wrap. `font_size` is 0 for text that cannot be a heading."""

    text: str
    box: Box
    font_size: float = 0
    is_bold: bool = False
    is_ocr: bool = False


@dataclass(slots=True)
class PdfTable:
    header: list[str]
    rows: list[list[str]]
    box: Box
    column_ranges: list[tuple[float, float]]
    caption: str = ""
    is_ocr: bool = False


type Block = PdfParagraph | PdfTable


@dataclass(slots=True)
class Page:
    """`ocr_regions` need OCR. `problem` describes content that could not be read.

    `has_implausible_text` means that OCR must confirm the text layer, whose fonts may map glyphs to wrong characters.
    """

    number: int
    height: float = 0
    blocks: list[Block] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    ocr_regions: list[Box] = field(default_factory=list)
    problem: str = ""
    has_implausible_text: bool = False


class Bookmark(NamedTuple):
    page_number: int
    level: int
    title: str


@dataclass(frozen=True)
class Metadata:
    page_count: int
    title: str
    author: str
    date: str
    bookmarks: list[Bookmark]
    attachment_count: int
