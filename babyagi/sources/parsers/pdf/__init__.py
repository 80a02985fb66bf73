"""Reading, rendering and searching PDF files with PDFium, in worker processes."""

import hashlib
import importlib
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any

from babyagi.concurrency import gather_or_cancel, run_in_thread
from babyagi.documents import Document
from babyagi.sources.parsers.errors import UnreadableContentError
from babyagi.sources.parsers.pdf.assembly import assemble_document
from babyagi.sources.parsers.pdf.elements import Box, Metadata, Page
from babyagi.sources.parsers.worker import WORKER_COUNT, Failure, WorkerPool, run_in_worker

__all__ = ["Box", "find_text_boxes", "read_pdf", "render_page"]

_BATCH_PAGE_COUNT = 32
_OCR_PAGE_COST = 200  # The time of OCR on one page, in pages of text layer.
_MAX_FAILED_PAGES = 5
_FAILURE_DESCRIPTIONS: dict[Failure, str] = {"timeout": "timed out", "crash": "failed"}

# One worker, because it holds about 270 MB. It recognises the lines of a page on several threads.
_ocr_pool = WorkerPool(1, idle_timeout_seconds=20)


async def read_pdf(address: str, data: bytes, on_progress: Callable[[float], None] | None = None) -> Document:
    """Parses a PDF on all cores, with OCR for the pages that need it.

    Args:
        address: The address of the resulting document.
        data: The content of the file.
        on_progress: Called on another thread with the completed share of the work, which never decreases.

    Raises:
        UnreadableContentError: The file is encrypted or damaged, or no page has text.
    """
    # Workers open a copy by path, which saves sending a large file with every batch of pages.
    with tempfile.TemporaryDirectory(prefix="babyagi-", ignore_cleanup_errors=True) as directory:
        path = Path(directory, "document.pdf")
        await run_in_thread(path.write_bytes, data)
        [metadata] = await _run_operation("read_metadata", path)
        reader = _PageReader(path, metadata, on_progress)
        pages = await reader.read_pages()
    document = await run_in_thread(assemble_document, address, metadata, pages)
    digest = await run_in_thread(hashlib.sha256, data)
    return replace(document, pdf_digest=digest.hexdigest(), is_partial=reader.failure_count > 0)


async def render_page(data: bytes, page_number: int, max_side_pixels: int = 1600) -> bytes:
    """Returns a PNG image of the one-based `page_number`, or raises UnreadableContentError."""
    image: bytes = (await _run_operation("render_page", data, page_number, max_side_pixels))[0]
    return image


async def find_text_boxes(data: bytes, page_number: int, text: str) -> list[Box]:
    """Locates `text`, a span of a passage, on the one-based `page_number`, by OCR if necessary.

    Returns:
        One box for each line, in fractions of the rendered page from its top left corner. Empty if there is no match.

    Raises:
        UnreadableContentError: The file cannot be opened, or has no such page.
    """
    return await _run_operation("find_text_boxes", data, page_number, text)


def _call_operation(name: str, *args: object) -> Iterator[Any]:
    """Runs in a worker. The import by name keeps PDFium and NumPy out of the main process."""
    yield from getattr(importlib.import_module(f"{__name__}.pages"), name)(*args)


async def _run_operation(name: str, *args: object) -> list[Any]:
    result = await run_in_worker(_call_operation, name, *args)
    if result.failure:
        raise UnreadableContentError(
            "the PDF took too long to open" if result.failure == "timeout" else "the PDF is damaged"
        )
    return result.items


class _PageReader:
    """Distributes pages over the workers. A page that stalls or crashes its worker is skipped."""

    def __init__(self, path: Path, metadata: Metadata, on_progress: Callable[[float], None] | None) -> None:
        self.failure_count = 0
        self._path = path
        self._on_progress = on_progress
        self._pages = {number: Page(number) for number in range(1, metadata.page_count + 1)}
        self._completed_cost = 0
        self._total_cost = metadata.page_count
        self._progress = 0.0
        self._lock = threading.Lock()

    async def read_pages(self) -> list[Page]:
        batches = batched(self._pages, _BATCH_PAGE_COUNT, strict=False)
        await gather_or_cancel(*(self._run_batches(batches, is_ocr=False) for _ in range(WORKER_COUNT)))
        ocr_batches = [(page.number,) for page in self._pages.values() if page.ocr_regions]
        await self._run_batches(iter(ocr_batches), is_ocr=True)
        return list(self._pages.values())

    async def _run_batches(self, batches: Iterator[Sequence[int]], *, is_ocr: bool) -> None:
        """Takes one batch at a time from `batches`, which concurrent calls share."""
        operation, stage = ("recognize_pages", "OCR") if is_ocr else ("read_pages", "reading")
        pool = _ocr_pool if is_ocr else None
        record_page = partial(self._record_page, is_ocr=is_ocr)
        for page_numbers in batches:
            while page_numbers and self.failure_count < _MAX_FAILED_PAGES:
                result = await run_in_worker(
                    _call_operation, operation, self._path, page_numbers, on_item=record_page, pool=pool
                )
                page_numbers = page_numbers[len(result.items) :]
                if result.failure and page_numbers:
                    self.failure_count += 1
                    problem = f"{stage} {_FAILURE_DESCRIPTIONS[result.failure]}"
                    record_page(replace(self._pages[page_numbers[0]], problem=problem))
                    page_numbers = page_numbers[1:]
            for number in page_numbers:
                record_page(replace(self._pages[number], problem=f"{stage} skipped after repeated failures"))

    def _record_page(self, page: Page, *, is_ocr: bool) -> None:
        with self._lock:
            self._pages[page.number] = page
            self._completed_cost += _OCR_PAGE_COST if is_ocr else 1
            self._total_cost += _OCR_PAGE_COST if page.ocr_regions and not is_ocr else 0
            self._progress = max(self._progress, self._completed_cost / self._total_cost)
            if self._on_progress:
                self._on_progress(self._progress)
