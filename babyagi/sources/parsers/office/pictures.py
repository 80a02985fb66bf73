"""Selecting the pictures of an Office file that need OCR, which the PDF reader applies."""

import io
from contextlib import closing

import pypdfium2
from PIL import Image

from babyagi.sources.parsers.pdf.elements import Box
from babyagi.sources.parsers.pdf.graphics import measure_ink

_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP")
_MIN_WIDTH_PIXELS = 200  # Narrower pictures are icons.
_MAX_SIDE_PIXELS = 2000
_PAGE_SIDE_POINTS = 720


def convert_text_picture(data: bytes, *, is_text_expected: bool) -> bytes | None:
    """Returns the picture `data` as a PDF of one page, or None if it does not look like text or cannot be decoded."""
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as source:
            source.thumbnail((_MAX_SIDE_PIXELS, _MAX_SIDE_PIXELS))
            image = Image.alpha_composite(Image.new("RGBA", source.size, "white"), source.convert("RGBA"))
    except OSError, ValueError, SyntaxError, Image.DecompressionBombError:
        return None
    if image.width < _MIN_WIDTH_PIXELS:
        return None
    file = io.BytesIO()
    image.convert("RGB").save(file, "PDF", quality=90, resolution=max(72 * max(image.size) / _PAGE_SIDE_POINTS, 96))
    with closing(pypdfium2.PdfDocument(file.getvalue())) as document, closing(document[0]) as page:
        is_text = is_text_expected or measure_ink(page, Box(0, 0, *page.get_size())).is_text
    return file.getvalue() if is_text else None
