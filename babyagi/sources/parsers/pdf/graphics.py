"""Deciding which images and vector paths of a page show text that needs OCR."""

from typing import NamedTuple

import numpy as np
import pypdfium2

from babyagi.sources.parsers.pdf.elements import Box, PdfWord, merge_boxes
from babyagi.sources.parsers.pdf.native import Array
from babyagi.sources.parsers.pdf.objects import PageObjects

_MIN_IMAGE_WIDTH = 150  # Points. Smaller images are logos, icons and signatures.
_MIN_IMAGE_HEIGHT = 36
_MIN_IMAGE_AREA = 12_000
_MAX_TEXT_COVERAGE = 0.04  # An image with more text over it is a background, or a scan that has a text layer.
_MIN_TEXT_ROW_STROKES = 24
_MIN_TEXT_ROW_SHARE = 0.26  # Charts measure up to about 0.25, and text from 0.5.
_MIN_OUTLINE_PATH_COUNT = 200
_MAX_SPARSE_PAGE_WORDS = 30
_MIN_GLYPH_SEGMENT_COUNT = 9  # On average. Bars and markers have fewer.
_MIN_OUTLINE_GLYPH_COUNT = 12  # Shorter outlines on a page of text are logos.
_MIN_SPARSE_OUTLINE_GLYPH_COUNT = 5
_MIN_OUTLINE_AREA = 200
_MAX_GLYPH_HEIGHT = 80
_MAX_OUTLINE_REGION_COUNT = 6


class Graphics(NamedTuple):
    """`ocr_regions` may show text. `has_figure` is True for a picture that is neither text nor a photograph."""

    ocr_regions: list[Box]
    has_figure: bool = False


def classify_graphics(page: pypdfium2.PdfPage, objects: PageObjects, words: list[PdfWord]) -> Graphics:
    """Finds the content that is not among `words`, which are the page's text layer."""
    page_box = Box(0, 0, *page.get_size())
    image_boxes = [_intersect_boxes(box, page_box) for box in objects.image_boxes]
    if not words:
        has_content = image_boxes or (objects.object_count and measure_ink(page, page_box).max_stroke_count > 4)
        return Graphics([page_box] if has_content else [])
    is_sparse = len(words) <= _MAX_SPARSE_PAGE_WORDS
    if is_sparse:
        is_scan = sum(box.area for box in image_boxes) > 0.6 * page_box.area
        if is_scan or len(objects.path_boxes) >= _MIN_OUTLINE_PATH_COUNT:  # The paths may be outlines of letters.
            return Graphics([page_box])
    outlines = _find_outlined_text(objects, _MIN_SPARSE_OUTLINE_GLYPH_COUNT if is_sparse else _MIN_OUTLINE_GLYPH_COUNT)
    regions = [region for box in outlines if (region := _intersect_boxes(box, page_box)).area > _MIN_OUTLINE_AREA]
    has_figure = False
    for box in _merge_strips(image_boxes):
        width = box.right - box.left
        if width < _MIN_IMAGE_WIDTH or box.bottom - box.top < _MIN_IMAGE_HEIGHT or box.area < _MIN_IMAGE_AREA:
            continue
        text_area = sum(word_box.area for word in words if box.contains_center(word_box := word.page_box))
        if text_area > _MAX_TEXT_COVERAGE * box.area or any(region.contains_center(box) for region in regions):
            continue
        ink = measure_ink(page, box)
        if ink.is_text:
            regions.append(box)
        elif ink.background_share > 0.4 and ink.text_row_share > 0:
            has_figure = True
    return Graphics(regions, has_figure)


class Ink(NamedTuple):
    background_share: float  # Low in a photograph.
    text_row_share: float  # Of the pixel rows with ink, those that cross as many strokes as a line of text does.
    max_stroke_count: int

    @property
    def is_text(self) -> bool:
        return self.background_share > 0.4 and self.text_row_share > _MIN_TEXT_ROW_SHARE


def render_region(page: pypdfium2.PdfPage, region: Box, scale: float) -> Array:
    width, height = page.get_size()
    crop = (region.left, height - region.bottom, width - region.right, region.top)
    return np.array(page.render(scale=scale, crop=crop, draw_annots=False, may_draw_forms=False).to_numpy()[..., :3])


def measure_ink(page: pypdfium2.PdfPage, region: Box) -> Ink:
    scale = min(1000 / max(region.right - region.left, region.bottom - region.top), 1.5)
    pixels = render_region(page, region, scale)[..., 1].astype(np.int16)
    background_share = (np.abs(pixels - np.median(pixels)) < 24).mean()
    is_edge = np.abs(np.diff(pixels)) > 32
    stroke_counts = (is_edge[:, 1:] & ~is_edge[:, :-1]).sum(axis=1)
    text_row_share = (stroke_counts >= _MIN_TEXT_ROW_STROKES).sum() / max((stroke_counts >= 2).sum(), 1)
    return Ink(float(background_share), float(text_row_share), int(stroke_counts.max()))


def _intersect_boxes(first: Box, second: Box) -> Box:
    left = max(first.left, second.left)
    top = max(first.top, second.top)
    return Box(left, top, max(min(first.right, second.right), left), max(min(first.bottom, second.bottom), top))


def _merge_strips(boxes: list[Box]) -> list[Box]:
    """Joins the horizontal strips that printer drivers cut an image into. Returns the largest box first."""
    merged_boxes: list[Box] = []
    for box in sorted(boxes, key=lambda box: (round(box.left), round(box.right), box.top)):
        previous = merged_boxes[-1] if merged_boxes else None
        if (
            previous
            and abs(box.left - previous.left) + abs(box.right - previous.right) < 2
            and box.top < previous.bottom + 1
        ):
            merged_boxes[-1] = merge_boxes([previous, box])
        else:
            merged_boxes.append(box)
    return sorted(merged_boxes, key=lambda box: box.area, reverse=True)


def _find_outlined_text(objects: PageObjects, min_glyph_count: int) -> list[Box]:
    """Returns the regions with lines of letters that are drawn as paths, one path for each letter or for several."""
    segment_counts = objects.filled_segment_counts
    if not (segment_counts >= _MIN_GLYPH_SEGMENT_COUNT).any():
        return []
    lefts, tops, rights, bottoms = objects.path_boxes.T
    heights = bottoms - tops
    reaches = np.maximum(heights[1:], heights[:-1])
    is_adjacent = (np.abs(lefts[1:] - rights[:-1]) < 1.2 * reaches + 2) & (np.abs(np.diff(bottoms)) < 0.7 * reaches + 2)
    starts = np.flatnonzero(np.append(True, ~is_adjacent | (reaches > _MAX_GLYPH_HEIGHT)))
    is_complex = np.add.reduceat(segment_counts, starts) >= min_glyph_count * _MIN_GLYPH_SEGMENT_COUNT
    regions: list[Box] = []
    for start, end in zip(starts[is_complex], np.append(starts[1:], len(lefts))[is_complex], strict=True):
        box = merge_boxes(map(Box._make, objects.path_boxes[start:end].tolist()))
        height = box.bottom - box.top
        glyph_count = (box.right - box.left) / (0.55 * height + 0.01)
        counts = segment_counts[start:end]
        is_varied = len(counts) == 1 or len(set(counts.tolist())) > 3  # The markers of a chart are identical.
        is_text = glyph_count >= min_glyph_count and counts.sum() >= _MIN_GLYPH_SEGMENT_COUNT * glyph_count
        if is_text and is_varied and 4 < height < _MAX_GLYPH_HEIGHT:
            box = Box(box.left - height / 2, box.top - height / 2, box.right + height / 2, box.bottom + height / 2)
            while overlapping := [region for region in regions if _intersect_boxes(region, box).area]:
                regions = [region for region in regions if region not in overlapping]
                box = merge_boxes([box, *overlapping])
            regions.append(box)
    return regions if len(regions) <= _MAX_OUTLINE_REGION_COUNT else [merge_boxes(regions)]
