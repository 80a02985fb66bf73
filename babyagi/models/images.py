"""Validation and counting of images, as LangChain content blocks."""

import base64

from langchain_core.messages import BaseMessage

from babyagi.errors import ModelError, ToolError
from babyagi.events import Json

MAX_IMAGE_BYTES = 20_000_000
IMAGE_MIME_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
# Providers downscale images. The typical count is for the context window, the maximum for reservations.
TYPICAL_IMAGE_TOKENS = 1600
MAX_IMAGE_TOKENS = 20_000


class InvalidImageError(ToolError):
    """The data is not an image of a supported type and size."""


class ImagesUnsupportedError(ModelError):
    def __init__(self, model_name: str) -> None:
        super().__init__(f"{model_name} cannot see images: choose a model that can, or leave the images out.")


def build_image_block(data: bytes) -> Json:
    import filetype

    if len(data) > MAX_IMAGE_BYTES:
        raise InvalidImageError(
            f"The image of {len(data):,} bytes is over {MAX_IMAGE_BYTES // 1_000_000} MB: scale it down."
        )
    if (mime_type := filetype.guess_mime(data) if data else None) == "image/apng":
        mime_type = "image/png"
    if mime_type not in IMAGE_MIME_TYPES:
        raise InvalidImageError(
            f"Models take PNG, JPEG, GIF and WebP images, and this is {mime_type or 'none of them'}."
        )
    return {"type": "image", "base64": base64.b64encode(data).decode(), "mime_type": mime_type}


def is_image(block: str | Json) -> bool:
    return isinstance(block, dict) and block.get("type") in ("image", "image_url")


def count_images(*messages: BaseMessage) -> int:
    return sum(
        is_image(block) for message in messages if isinstance(message.content, list) for block in message.content
    )
