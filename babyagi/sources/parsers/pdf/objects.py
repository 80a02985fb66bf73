"""Reading the images and vector paths of a page."""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise, repeat
from typing import Any

import numpy as np
import pypdfium2
import pypdfium2.raw as pdfium_api

from babyagi.sources.parsers.pdf.elements import Box
from babyagi.sources.parsers.pdf.native import Array, bind_function, convert_address, get_handle, read_outputs
from babyagi.sources.parsers.pdf.text_layer import PageGeometry

_MAX_FORM_DEPTH = 8
_MAX_RULE_THICKNESS = 2.1  # Points. A thicker filled rectangle may be the shading of a narrow cell.
_MAX_SEGMENT_COUNT = 20_000  # For one page. More are a map or a chart.
_RECTANGLE_SEGMENT_COUNT = 5


@dataclass
class PageObjects:
    """`path_boxes`, `rules` and `frames` have the fields of a Box in each row.

    A rule is a horizontal or vertical line, and a frame is an unfilled rectangle.
    """

    image_boxes: list[Box] = field(default_factory=list)
    path_boxes: Array = field(default_factory=lambda: np.empty((0, 4)))
    filled_segment_counts: Array = field(default_factory=lambda: np.empty(0))
    rules: Array = field(default_factory=lambda: np.empty((0, 4)))
    frames: Array = field(default_factory=lambda: np.empty((0, 4)))
    object_count: int = 0


def read_objects(page: pypdfium2.PdfPage, geometry: PageGeometry) -> PageObjects:
    objects = PageObjects()
    paths = []
    remaining_segment_count = _MAX_SEGMENT_COUNT
    for handles, types, matrix in _list_containers("FPDFPage", get_handle(page), pypdfium2.PdfMatrix()):
        objects.object_count += len(handles)
        for index in np.flatnonzero(types == pdfium_api.FPDF_PAGEOBJ_IMAGE):
            rectangle = _read_matrix(handles[index]).multiply(matrix).on_rect(0, 0, 1, 1)
            objects.image_boxes.append(geometry.convert_rectangle(*rectangle))
        if not (path_handles := [handles[i] for i in np.flatnonzero(types == pdfium_api.FPDF_PAGEOBJ_PATH).tolist()]):
            continue
        boxes = _convert_rectangles(read_outputs("FPDFPageObj_GetBounds", path_handles, "f", 4), matrix, geometry)
        is_thin = _is_thin(boxes)
        thick_indexes = np.flatnonzero(~is_thin)
        thick_handles = [path_handles[index] for index in thick_indexes.tolist()]
        segment_counts = np.zeros(len(boxes), int)
        segment_counts[thick_indexes] = list(map(bind_function("FPDFPath_CountSegments"), thick_handles))
        is_filled, is_stroked = read_outputs("FPDFPath_GetDrawMode", thick_handles, "i", 2).T != 0
        rules = [boxes[is_thin]]
        is_frame = np.zeros(len(boxes), bool)
        # A filled rectangle is shading. Any other path may consist of rules.
        for index in thick_indexes[is_stroked | (segment_counts[thick_indexes] > _RECTANGLE_SEGMENT_COUNT)]:
            if (remaining_segment_count := remaining_segment_count - segment_counts[index]) > 0:
                path_matrix = _read_matrix(path_handles[index]).multiply(matrix)
                edges = _convert_rectangles(_read_edges(path_handles[index]), path_matrix, geometry)
                rules.append(edges[_is_thin(edges)])
                is_frame[index] = len(edges) == len(rules[-1]) in (3, 4)
        segment_counts[thick_indexes[~is_filled]] = 0
        paths.append((boxes, segment_counts, np.concatenate(rules), boxes[is_frame & (segment_counts == 0)]))
    if paths:
        arrays = map(np.concatenate, zip(*paths, strict=True))
        objects.path_boxes, objects.filled_segment_counts, objects.rules, objects.frames = arrays
    return objects


def _list_containers(
    container_type: str, handle: Any, matrix: pypdfium2.PdfMatrix, depth: int = 0
) -> Iterator[tuple[list[Any], Array, pypdfium2.PdfMatrix]]:
    """Yields the object handles, object types and matrix of a page ("FPDFPage") and of each form XObject in it."""
    object_count = bind_function(f"{container_type}_CountObjects")(handle)
    get_object = bind_function(f"{container_type}_GetObject", ctypes.c_size_t)
    handles = list(map(convert_address, map(get_object, repeat(handle), range(object_count))))
    types = np.frombuffer(bytes(map(bind_function("FPDFPageObj_GetType"), handles)), np.uint8)
    yield handles, types, matrix
    if depth < _MAX_FORM_DEPTH:
        for index in np.flatnonzero(types == pdfium_api.FPDF_PAGEOBJ_FORM):
            form_matrix = _read_matrix(handles[index]).multiply(matrix)
            yield from _list_containers("FPDFFormObj", handles[index], form_matrix, depth + 1)


def _read_matrix(handle: Any) -> pypdfium2.PdfMatrix:
    return pypdfium2.PdfMatrix(*read_outputs("FPDFPageObj_GetMatrix", [handle], "f", 1, struct_length=6)[0].tolist())


def _read_edges(path_handle: Any) -> Array:
    """Returns the two end points of each straight segment. A path that is mostly curves has none."""
    segment_count = bind_function("FPDFPath_CountSegments")(path_handle)
    get_segment = bind_function("FPDFPath_GetPathSegment", ctypes.c_size_t)
    segments = list(map(convert_address, map(get_segment, repeat(path_handle), range(segment_count))))
    types = list(map(bind_function("FPDFPathSegment_GetType"), segments))
    if types.count(pdfium_api.FPDF_SEGMENT_BEZIERTO) > 12:  # A rounded rectangle has 12 control points.
        return np.empty((0, 4))
    points = read_outputs("FPDFPathSegment_GetPoint", segments, "f", 2).tolist()
    edges = [
        start + end
        for (start, end), segment_type in zip(pairwise(points), types[1:], strict=True)
        if segment_type == pdfium_api.FPDF_SEGMENT_LINETO
    ]
    return np.array(edges).reshape(-1, 4)


def _convert_rectangles(rectangles: Array, matrix: pypdfium2.PdfMatrix, geometry: PageGeometry) -> Array:
    """Converts rows of two opposite corners to rows with the fields of a Box."""
    points = rectangles[:, ::2] * complex(matrix.a, matrix.b) + rectangles[:, 1::2] * complex(matrix.c, matrix.d)
    corners = geometry.convert_points(points + complex(matrix.e, matrix.f)).view(float)
    return np.hstack([np.minimum(corners[:, :2], corners[:, 2:]), np.maximum(corners[:, :2], corners[:, 2:])])


def _is_thin(boxes: Array) -> Array:
    is_thin: Array = np.minimum(boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1]) <= _MAX_RULE_THICKNESS
    return is_thin
