"""Reading form values, comments and links, which are not in the text layer of a page."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium_api

from babyagi.sources.parsers.pdf.elements import Box, PdfParagraph, PdfWord
from babyagi.sources.parsers.pdf.text_layer import PageGeometry
from babyagi.text import collapse_whitespace

_MAX_FIELD_FONT_SIZE = 10
_SINGLE_LINE_FIELD_HEIGHT = 28
_FIRST_STREAM_INDEX = 10**9  # Annotations are drawn after the page's content.


@dataclass
class Annotations:
    field_values: list[PdfWord] = field(default_factory=list)
    comments: list[PdfParagraph] = field(default_factory=list)
    links: list[str] = field(default_factory=list)


def read_annotations(page: pypdfium2.PdfPage, geometry: PageGeometry) -> Annotations:
    annotations = Annotations()
    for index in range(pdfium_api.FPDFPage_GetAnnotCount(page)):
        annotation = pdfium_api.FPDFPage_GetAnnot(page, index)
        subtype = pdfium_api.FPDFAnnot_GetSubtype(annotation)
        if subtype == pdfium_api.FPDF_ANNOT_LINK:
            action = pdfium_api.FPDFLink_GetAction(pdfium_api.FPDFAnnot_GetLink(annotation))
            buffer = ctypes.create_string_buffer(pdfium_api.FPDFAction_GetURIPath(page.pdf, action, None, 0) + 1)
            pdfium_api.FPDFAction_GetURIPath(page.pdf, action, buffer, len(buffer))
            annotations.links.append(buffer.value.decode(errors="replace"))
        elif pdfium_api.FPDFAnnot_GetFlags(annotation) & pdfium_api.FPDF_ANNOT_FLAG_HIDDEN:
            pass
        elif subtype == pdfium_api.FPDF_ANNOT_WIDGET:
            if value := _read_field_value(page.pdf.formenv, annotation):
                annotations.field_values.append(_create_word(value, _read_box(annotation, geometry), index))
        elif subtype != pdfium_api.FPDF_ANNOT_POPUP and (
            text := _read_string(pdfium_api.FPDFAnnot_GetStringValue, annotation, b"Contents")
        ):
            if subtype == pdfium_api.FPDF_ANNOT_FREETEXT:  # Typed onto the page, often to fill in a form.
                annotations.field_values.append(_create_word(text, _read_box(annotation, geometry), index))
            else:
                annotations.comments.append(PdfParagraph(f"Comment: {text}", _read_box(annotation, geometry)))
        pdfium_api.FPDFPage_CloseAnnot(annotation)
    return annotations


def _read_field_value(form: Any, annotation: Any) -> str:
    if not form:
        return _read_string(pdfium_api.FPDFAnnot_GetStringValue, annotation, b"V")
    field_type = pdfium_api.FPDFAnnot_GetFormFieldType(form, annotation)
    if field_type in (pdfium_api.FPDF_FORMFIELD_CHECKBOX, pdfium_api.FPDF_FORMFIELD_RADIOBUTTON):
        return "☒" if pdfium_api.FPDFAnnot_IsChecked(form, annotation) else "☐"
    if field_type == pdfium_api.FPDF_FORMFIELD_PUSHBUTTON:
        return ""
    # The value of a choice field is an export code, and the page displays the option's label.
    selected_labels = [
        _read_string(pdfium_api.FPDFAnnot_GetOptionLabel, form, annotation, index)
        for index in range(pdfium_api.FPDFAnnot_GetOptionCount(form, annotation))
        if pdfium_api.FPDFAnnot_IsOptionSelected(form, annotation, index)
    ]
    return ", ".join(selected_labels) or _read_string(pdfium_api.FPDFAnnot_GetFormFieldValue, form, annotation)


def _read_string(function: Callable[..., int], *args: object) -> str:
    buffer = ctypes.create_string_buffer(function(*args, None, 0))
    function(*args, ctypes.cast(buffer, ctypes.POINTER(pdfium_api.FPDF_WCHAR)), len(buffer))
    return collapse_whitespace(buffer.raw.decode("utf-16-le", errors="replace").replace("\0", ""))


def _read_box(annotation: Any, geometry: PageGeometry) -> Box:
    rectangle = pdfium_api.FS_RECTF()
    pdfium_api.FPDFAnnot_GetRect(annotation, rectangle)
    return geometry.convert_rectangle(rectangle.left, rectangle.bottom, rectangle.right, rectangle.top)


def _create_word(text: str, box: Box, index: int) -> PdfWord:
    height = box.bottom - box.top
    font_size = max(min(height, _MAX_FIELD_FONT_SIZE), 1)
    baseline = box.top + (height / 2 + 0.35 * font_size if height < _SINGLE_LINE_FIELD_HEIGHT else font_size)
    right = min(box.right, box.left + 0.6 * font_size * len(text))
    return PdfWord(text, box.left, right, baseline, font_size, _FIRST_STREAM_INDEX + index)
