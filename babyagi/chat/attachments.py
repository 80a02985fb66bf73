"""Images that a user attaches to a message."""

from pathlib import Path

from babyagi.concurrency import run_in_thread
from babyagi.errors import BabyAGIError, ToolError
from babyagi.events import Json
from babyagi.models.images import MAX_IMAGE_BYTES, build_image_block
from babyagi.run import get_current_run
from babyagi.sources.manager import SourceManager
from babyagi.sources.privacy import record_text

ImageSource = str | Path | bytes


async def load_image(image: ImageSource, source_manager: SourceManager) -> Json:
    """Return a content block for an image given as bytes, a file path or a URL."""
    try:
        if isinstance(image, str) and image.lower().startswith(("http://", "https://")):
            download = await source_manager.fetcher.get(image, max_bytes=MAX_IMAGE_BYTES)
            if download.truncation_reason:
                raise ToolError(download.truncation_reason)
            data = download.data
        else:
            data = (
                image if isinstance(image, bytes) else await run_in_thread(_read_image_file, Path(image).expanduser())
            )
            get_current_run().mark_private()
            record_text(get_current_run(), "image")
        return await run_in_thread(build_image_block, data)
    except (OSError, ValueError, BabyAGIError) as error:
        name = "The image" if isinstance(image, bytes) else image
        raise ToolError(f"{name} cannot be attached: {getattr(error, 'strerror', None) or error}") from None


def _read_image_file(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_IMAGE_BYTES + 1)
