"""Measures PDF pages a second and peak memory, against LangChain's PyPDFLoader on the same files.

    uv run --with langchain-community python benchmarks/pdf_reading.py DIRECTORY

Exits with status 1 if the reader misses MIN_SPEEDUP or MAX_MEMORY_MB.
"""

import argparse
import asyncio
import logging
import resource
import sys
import threading
import time
import warnings
from contextlib import suppress
from pathlib import Path

import psutil

from babyagi.sources.parsers import parse
from babyagi.sources.parsers.worker import terminate_idle_workers

MIN_SPEEDUP = 5
MAX_MEMORY_MB = 500
CONCURRENT_FILE_COUNT = 4  # As in a run that is given a directory.


def measure_cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def sample_memory(samples_mb: list[float], stop_event: threading.Event) -> None:
    """Appends the summed resident memory of this process and its workers."""
    parent = psutil.Process()
    while not stop_event.wait(0.1):
        with suppress(psutil.NoSuchProcess):
            samples_mb.append(sum(process.memory_info().rss for process in [parent, *parent.children()]) / 1e6)


async def read_with_babyagi(paths: list[Path]) -> int:
    """Returns the number of pages on which OCR found text."""
    semaphore = asyncio.Semaphore(CONCURRENT_FILE_COUNT)

    async def read_file(path: Path) -> int:
        async with semaphore:
            document = await parse(f"file:{path.name}", path.read_bytes())
        if document.is_partial:
            sys.exit(f"{path.name} was read only in part: {document.gaps}")
        return len({passage.page for passage in document.passages if passage.is_ocr})

    return sum(await asyncio.gather(*map(read_file, paths)))


def read_with_langchain(paths: list[Path]) -> tuple[int, float, float]:
    """Returns the page count, wall-clock seconds and CPU seconds, which exclude the import."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        from langchain_community.document_loaders import PyPDFLoader

    logging.getLogger("pypdf").setLevel(logging.ERROR)
    start_time = time.perf_counter()
    start_cpu_seconds = measure_cpu_seconds()
    page_count = sum(len(PyPDFLoader(path).load()) for path in paths)
    return page_count, time.perf_counter() - start_time, measure_cpu_seconds() - start_cpu_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--step", type=int, default=1, help="read only every STEP-th file")
    arguments = parser.parse_args()
    paths = sorted(arguments.directory.glob("*.pdf"))[:: arguments.step]
    if not paths:
        parser.error(f"{arguments.directory} has no PDF files")

    samples_mb: list[float] = []
    stop_event = threading.Event()
    threading.Thread(target=sample_memory, args=(samples_mb, stop_event), daemon=True).start()
    start_time = time.perf_counter()
    start_cpu_seconds = measure_cpu_seconds()
    ocr_page_count = asyncio.run(read_with_babyagi(paths))
    seconds = time.perf_counter() - start_time
    stop_event.set()
    terminate_idle_workers()  # A child's CPU time counts once it has ended.
    cpu_seconds = measure_cpu_seconds() - start_cpu_seconds
    print(f"babyagi: {seconds:.1f} s, {cpu_seconds:.1f} s of CPU, OCR text on {ocr_page_count} pages", flush=True)

    page_count, baseline_seconds, baseline_cpu_seconds = read_with_langchain(paths)
    speedup = baseline_seconds / seconds
    peak_mb = max(samples_mb)
    print(f"PyPDFLoader: {baseline_seconds:.1f} s, {baseline_cpu_seconds:.1f} s of CPU")
    print(f"{len(paths)} files, {page_count} pages, {psutil.cpu_count()} cores")
    print(f"Pages a second: {page_count / seconds:.1f} against {page_count / baseline_seconds:.1f}")
    print(f"Speed-up: {speedup:.1f} (target {MIN_SPEEDUP}); in CPU time {baseline_cpu_seconds / cpu_seconds:.1f}")
    print(f"Peak memory with workers: {peak_mb:.0f} MB (target under {MAX_MEMORY_MB})")
    sys.exit(speedup < MIN_SPEEDUP or peak_mb >= MAX_MEMORY_MB)


if __name__ == "__main__":
    main()
