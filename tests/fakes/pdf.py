"""Builders of small, valid PDF files. pypdf writes them, so they do not depend on the library under test."""

import io
import textwrap

from PIL import Image, ImageDraw
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject


def make_pdf(pages: list[str]) -> bytes:
    """Returns a PDF with one page for each Western European text. An empty string gives a picture with no text."""
    return build_pdf([draw_lines(wrap_text(text, 90), 50, 750) if text else _SOLID_IMAGE for text in pages])


def build_pdf(content_streams: list[str], edit=None) -> bytes:
    """Returns a PDF with one Letter page for each content stream. `edit` receives the PdfWriter before it writes."""
    writer = PdfWriter()
    fonts = {NameObject("/F1"): _create_font("/Helvetica"), NameObject("/F2"): _create_font("/Helvetica-Bold")}
    for content_stream in content_streams:
        page = writer.add_blank_page(612, 792)
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): DictionaryObject(fonts)})
        content = DecodedStreamObject()
        content.set_data(content_stream.encode())
        page.replace_contents(content)
    if edit:
        edit(writer)
    file = io.BytesIO()
    writer.write(file)
    return file.getvalue()


def wrap_text(text: str, width: int) -> list[str]:
    return [line for part in text.splitlines() for line in textwrap.wrap(part, width, break_on_hyphens=False)]


def draw_text(text: str, x: float, y: float, font_size: float = 10, *, is_bold: bool = False) -> str:
    return f"BT /F{1 + is_bold} {font_size} Tf {x} {y} Td <{text.encode('cp1252').hex()}> Tj ET\n"


def draw_lines(lines: list[str], x: float, y: float) -> str:
    return "".join(draw_text(line, x, y - 12 * index) for index, line in enumerate(lines))


def draw_scan(lines: list[str], *, y: float = 0, height: int = 792, rotation_degrees: int = 0) -> str:
    """Draws a page-wide picture of `lines`."""
    image = Image.new("L", (612, height), 255)
    for index, line in enumerate(lines):
        ImageDraw.Draw(image).text((100, min(height / 3, 150) + 26 * index), line, font_size=18)
    return draw_image(image.rotate(rotation_degrees, Image.Resampling.BICUBIC, fillcolor=255), y)


def draw_image(image: Image.Image, y: float) -> str:
    """Draws a grayscale `image` at one pixel a point."""
    width, height = image.size
    attributes = f"/W {width} /H {height} /BPC 8 /CS /G /F /AHx"
    return f"q {width} 0 0 {height} 0 {y} cm BI {attributes} ID {image.tobytes().hex()}> EI Q\n"


def _create_font(base_font: str) -> DictionaryObject:
    entries = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": base_font, "/Encoding": "/WinAnsiEncoding"}
    return DictionaryObject({NameObject(key): NameObject(value) for key, value in entries.items()})


_SOLID_IMAGE = "q 612 0 0 792 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 80> EI Q"
