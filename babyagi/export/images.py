"""Converts a run's images to PNG, which Word, Excel and Typst all accept."""

from collections.abc import Mapping
from dataclasses import dataclass
from io import BytesIO

from PIL import Image, ImageOps

MAX_SIDE_PIXELS = 2400
MAX_WIDTH_POINTS, MAX_HEIGHT_POINTS = 450, 400
POINTS_PER_PIXEL = 0.75


@dataclass(frozen=True)
class PageImage:
    png: bytes
    width_pixels: int
    width_points: float
    height_points: float


def convert_images(images: Mapping[str, bytes]) -> tuple[dict[str, PageImage], list[str]]:
    """Return the decodable `images` by name, sized to fit a page, and a warning for each of the others."""
    page_images, warnings = {}, []
    for name, data in images.items():
        try:
            image = ImageOps.exif_transpose(Image.open(BytesIO(data))).convert("RGBA")
        except OSError, ValueError, SyntaxError, Image.DecompressionBombError:
            warnings.append(f"The image {name} could not be decoded and was left out.")
            continue
        image.thumbnail((MAX_SIDE_PIXELS, MAX_SIDE_PIXELS))
        image.save(buffer := BytesIO(), "PNG", dpi=(96, 96))
        scale = min(POINTS_PER_PIXEL, MAX_WIDTH_POINTS / image.width, MAX_HEIGHT_POINTS / image.height)
        page_images[name] = PageImage(buffer.getvalue(), image.width, image.width * scale, image.height * scale)
    return page_images, warnings
