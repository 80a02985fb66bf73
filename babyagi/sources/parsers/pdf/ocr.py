"""Recognising the text in a region of a page with the models in the rapidocr package."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pypdfium2

from babyagi.sources.parsers.pdf.elements import Box, PdfWord
from babyagi.sources.parsers.pdf.graphics import render_region
from babyagi.sources.parsers.pdf.native import Array
from babyagi.sources.parsers.worker import WORKER_COUNT

if TYPE_CHECKING:
    from rapidocr import RapidOCR

_MAX_SIDE_PIXELS = 1800
_MAX_RENDER_SCALE = 2.5
_MIN_CONFIDENCE = 0.75
_THREAD_COUNT = min(WORKER_COUNT, 8)


class OcrResult(NamedTuple):
    words: list[PdfWord]
    has_illegible_text: bool


def recognize_words(page: pypdfium2.PdfPage, region: Box) -> OcrResult:
    """Returns the words in `region`, which may be rotated or skewed. Positions within a line are estimates."""
    scale = min(_MAX_SIDE_PIXELS / max(region.right - region.left, region.bottom - region.top), _MAX_RENDER_SCALE)
    image = render_region(page, region, scale)
    detections = _detect_text(image, 0)
    is_sideways = sum(detection.is_vertical for detection in detections) > len(detections) / 2
    if is_sideways:
        detections = _detect_text(image, 1)
    if detections and _measure_confidence(detections) < _MIN_CONFIDENCE:
        detections = max(detections, _detect_text(image, 2 + is_sideways), key=_measure_confidence)
    legible_detections = [detection for detection in detections if detection.confidence >= _MIN_CONFIDENCE]
    has_illegible_text = any(
        detection.confidence < _MIN_CONFIDENCE and detection.aspect_ratio > 5 for detection in detections
    )
    if not legible_detections:
        return OcrResult([], has_illegible_text)
    direction = sum(item.corners[1] - item.corners[0] for item in legible_detections if not item.is_vertical)
    angle = float(np.angle(direction, deg=True))
    words: list[PdfWord] = []
    for detection in legible_detections:
        corners = (detection.corners / scale + complex(region.left, region.top)) * np.exp(-1j * np.radians(angle))
        height = float(corners[2:].imag.mean() - corners[:2].imag.mean())
        font_size = max(0.8 * min(height, float(np.ptp(corners.real)) * 2), 1)
        # Detected boxes include padding, which would close the gaps between cells.
        padding = min(0.2 * font_size, float(np.ptp(corners.real)) / 4)
        left = float(corners.real.min()) + padding
        right = float(corners.real.max()) - padding
        baseline = float(corners.imag.mean()) + 0.3 * font_size
        char_width = (right - left) / len(detection.text)
        for match in re.finditer(r"\S+", detection.text):
            word_left, word_right = (left + offset * char_width for offset in match.span())
            words.append(PdfWord(match[0], word_left, word_right, baseline, font_size, len(words), angle=angle))
    # Box heights vary with ascenders and descenders, which must not look like a change of font size.
    median_size = float(np.median([word.font_size for word in words]))
    for word in words:
        if word.font_size < 1.45 * median_size:
            word.baseline += 0.3 * (median_size - word.font_size)
            word.font_size = median_size
    return OcrResult(words, has_illegible_text)


class _Detection(NamedTuple):
    text: str
    confidence: float
    corners: Array  # Complex pixel coordinates in the unrotated image, clockwise from the text's top left.
    aspect_ratio: float

    @property
    def is_vertical(self) -> bool:
        return self.aspect_ratio < 0.6


@lru_cache(maxsize=1)
def _load_detector(side_pixels: int) -> RapidOCR:
    return _create_engine({"Global.use_rec": False, "Det.limit_type": "max", "Det.limit_side_len": side_pixels})


@cache
def _load_recognizer() -> RapidOCR:
    return _create_engine({"Global.use_det": False, "Global.use_preprocess_img": False})


def _create_engine(stage_options: dict[str, object]) -> RapidOCR:
    from rapidocr import RapidOCR

    # With explicit paths rapidocr never downloads a model.
    model_paths = {
        f"{stage.title()}.model_path": str(path)
        for path in (files("rapidocr") / "models").iterdir()
        for stage in ("det", "rec", "cls")
        if f"_{stage}_" in path.name and path.name.endswith(".onnx")
    }
    options = {
        "Global.use_cls": False,
        "Global.text_score": 0.0,
        "Global.log_level": "critical",
        "EngineConfig.onnxruntime.intra_op_num_threads": 1,  # Its threads would spin on cores that parsers need.
    }
    return RapidOCR(params=model_paths | options | stage_options)


def _detect_text(image: Array, quarter_turns: int) -> list[_Detection]:
    """Runs OCR on `image` after rotating it counterclockwise by `quarter_turns`."""
    from rapidocr.utils.process_img import get_rotate_crop_image

    rotated_image = np.ascontiguousarray(np.rot90(image, quarter_turns))
    # Memory grows with the area that the detector sees, and a picture needs less of it than a page.
    boxes = getattr(_load_detector(1024 if max(image.shape) > 1500 else 640)(rotated_image), "boxes", None)
    if boxes is None:
        return []
    recognizer = _load_recognizer()

    def recognize_line(points: Array) -> tuple[str, float]:
        output: Any = recognizer(get_rotate_crop_image(rotated_image, points.astype(np.float32)))
        return (output.txts[0], output.scores[0]) if output.txts else ("", 0)

    # Threads share one copy of the model, which a worker for each core would not.
    with ThreadPoolExecutor(_THREAD_COUNT) as executor:
        lines = [line for line in zip(executor.map(recognize_line, boxes), boxes, strict=True) if line[0][0].strip()]
    rotated_center = complex(*rotated_image.shape[1::-1]) / 2
    center = complex(*image.shape[1::-1]) / 2
    detections = []
    for (text, confidence), points in lines:
        corners = (points[:, 0] + 1j * points[:, 1] - rotated_center) * 1j**quarter_turns + center
        aspect_ratio = abs(corners[1] - corners[0]) / max(abs(corners[3] - corners[0]), 1)
        detections.append(_Detection(text.strip(), confidence, corners, aspect_ratio))
    return detections


def _measure_confidence(detections: list[_Detection]) -> float:
    weights = [detection.aspect_ratio for detection in detections]
    return float(np.average([detection.confidence for detection in detections], weights=weights)) if weights else 0
