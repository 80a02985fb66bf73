"""Cache of a run's web pages, each fetched once per cycle and stored in full."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from babyagi.concurrency import run_in_thread
from babyagi.documents import Document
from babyagi.errors import BabyAGIError, ToolError
from babyagi.events import Json, Progress
from babyagi.run import Run
from babyagi.sources import browser, parsers
from babyagi.sources.fetcher import MAX_DOWNLOAD_BYTES, Download, Fetcher, HttpStatusError, is_transient_error
from babyagi.sources.jats import convert_jats_to_html
from babyagi.sources.parsers.errors import UnreadableContentError
from babyagi.sources.politeness import RequestNotSentError
from babyagi.sources.search import SearchHit
from babyagi.sources.store import DocumentStore
from babyagi.sources.table_provider import TableProvider
from babyagi.sources.urls import normalize_uri
from babyagi.text import encode_json

MAX_FETCH_CONCURRENCY = 128
PROGRESS_DELAY_SECONDS = 2.0
MAX_BROWSER_CONCURRENCY = 2
HTML_CONTENT_TYPE = "text/html; charset=utf-8"
MARKDOWN_CONTENT_TYPE = "text/markdown; charset=utf-8"
MAX_ATTEMPT_COUNT = 2  # For transient errors. Permanent errors are not retried.


@contextmanager
def convert_parser_errors() -> Iterator[None]:
    """Convert any parser exception to a ToolError whose message is the reason alone, so only that source fails."""
    try:
        yield
    except UnreadableContentError as error:
        raise ToolError(error.reason) from None
    except BabyAGIError:
        raise
    except Exception as error:
        raise ToolError(f"its content could not be parsed ({type(error).__name__})") from error


async def parse_with_progress(run: Run, uri: str, data: bytes, content_type: str = "") -> Document:
    """Parse `data`, and emit Progress events if that takes longer than PROGRESS_DELAY_SECONDS, as OCR does."""
    progress_ratios = [0.0]
    label = f"Reading {uri}"
    task = asyncio.create_task(parsers.parse(uri, data, content_type, progress_ratios.append))
    has_emitted = False
    try:
        while not (await asyncio.wait([task], timeout=PROGRESS_DELAY_SECONDS))[0]:
            run.emit_event(Progress(label, min(int(100 * progress_ratios[-1]), 99), 100))
            has_emitted = True
        return task.result()
    finally:
        task.cancel()
        if has_emitted:
            run.emit_event(Progress(label, 100, 100))


class PageCache:
    """Fetches and stores pages. `is_user_url` tells whether the user named a URL, which exempts it from robots.txt."""

    def __init__(
        self,
        run: Run,
        store: DocumentStore,
        fetcher: Fetcher,
        is_user_url: Callable[[str], bool],
        tables: TableProvider | None,
    ) -> None:
        self._is_user_url = is_user_url
        self._hits: dict[str, SearchHit] = {}  # Those with a page's text or a paper's metadata, by normalized URL.
        self._tables = tables
        self._run = run
        self._store = store
        self._fetcher = fetcher
        self.versions: dict[str, list[str]] = defaultdict(list)  # Blob keys by normalized URL, oldest first.
        self._current_blob_keys: dict[str, str] = {}
        self._failures: dict[str, tuple[str, str]] = {}
        self._attempt_counts: Counter[str] = Counter()
        self._fetch_tasks: dict[str, asyncio.Task[None]] = {}
        self._fetch_semaphore = asyncio.Semaphore(MAX_FETCH_CONCURRENCY)
        self._browser_semaphore = asyncio.Semaphore(MAX_BROWSER_CONCURRENCY)

    @property
    def failures(self) -> dict[str, str]:
        return dict(self._failures.values())

    def apply_record(self, record: Json) -> None:
        match record:
            case {"saved": blob_key, "addresses": urls}:
                for key in set(map(normalize_uri, urls)):
                    self._current_blob_keys[key] = blob_key
                    self.versions[key].append(blob_key)
                    self._failures.pop(key, None)
            case {"failed": url, "reason": reason, "final": is_permanent}:
                self._failures[normalize_uri(url)] = (url, reason)
                self._attempt_counts[normalize_uri(url)] += MAX_ATTEMPT_COUNT if is_permanent else 0
            case {"refresh": True}:
                for state in (self._current_blob_keys, self._failures, self._attempt_counts):
                    state.clear()

    def _record_state(self, **record: object) -> None:
        self.apply_record(record)
        self._store.append_record("pages", record)

    def add_hits(self, hits: Iterable[SearchHit]) -> None:
        """Use the page text, full-text URL and metadata of `hits` when their pages are read."""
        for hit in hits:
            if hit.text or hit.full_text_url or hit.authors or hit.doi:
                self._hits[normalize_uri(hit.address)] = hit

    def clear(self) -> None:
        self._hits = {key: hit for key, hit in self._hits.items() if not hit.text}
        self._record_state(refresh=True)

    async def read_page(self, url: str, date: str = "") -> Document:
        """Return the page at `url`. `date` is the default for an undated page. Cancelling does not stop the fetch."""
        key = normalize_uri(url)
        if key not in self._current_blob_keys and self._attempt_counts[key] < MAX_ATTEMPT_COUNT:
            if key not in self._fetch_tasks:
                self._fetch_tasks[key] = asyncio.create_task(self._fetch_page(url, date))
                self._fetch_tasks[key].add_done_callback(lambda _: self._fetch_tasks.pop(key))
            await asyncio.shield(self._fetch_tasks[key])
        if key not in self._current_blob_keys:
            raise ToolError(self._failures[key][1])
        return await self._store.load_document(self._current_blob_keys[key])

    async def close(self) -> None:
        for task in self._fetch_tasks.values():
            task.cancel()
        await asyncio.gather(*self._fetch_tasks.values(), return_exceptions=True)

    async def _fetch_page(self, url: str, date: str) -> None:
        key = normalize_uri(url)
        hit = self._hits.get(key)
        try:
            async with self._fetch_semaphore:
                document = (hit and await self._read_hit_content(hit)) or await self._download_document(url)
        except ToolError as error:
            if not isinstance(error, RequestNotSentError):
                self._attempt_counts[key] += 1 if is_transient_error(error) else MAX_ATTEMPT_COUNT
            # Only a permanent HTTP status persists across a resume: the network or settings may have been fixed.
            is_permanent = isinstance(error, HttpStatusError) and not is_transient_error(error)
            return self._record_state(failed=url, reason=str(error), final=is_permanent)
        if hit:
            document = hit.apply_metadata(document)
        document = replace(document, date=document.date or date)
        blob_key = self._store.save_document(document, await run_in_thread(encode_json, document))
        self._record_state(saved=blob_key, addresses=[url, document.address])

    async def _read_hit_content(self, hit: SearchHit) -> Document | None:
        """Return the engine's copy of the page or the paper's full text, or None to fetch the hit's own URL."""
        with suppress(ToolError), convert_parser_errors():
            if hit.text:
                return await parsers.parse(hit.address, hit.text.encode(errors="replace"), MARKDOWN_CONTENT_TYPE)
            if hit.is_jats:  # An API endpoint, to which robots.txt does not apply.
                html = await run_in_thread(convert_jats_to_html, (await self._fetcher.get(hit.full_text_url)).data)
                return await parsers.parse(hit.address, html, HTML_CONTENT_TYPE)
            if hit.full_text_url:
                return await self._download_document(hit.full_text_url)
        return None

    async def _download_document(self, url: str) -> Document:
        download = await self._fetcher.get(
            url.partition("#")[0], max_bytes=MAX_DOWNLOAD_BYTES, obey_robots=not self._is_user_url(url)
        )
        truncation_reason = download.truncation_reason
        try:
            with convert_parser_errors():
                document = await self._parse_download(replace(download, url=download.url.partition("#")[0]))
            if document.image and truncation_reason:
                raise ToolError("the image is not whole")
        except ToolError as error:
            raise ToolError(f"{error} ({truncation_reason})" if truncation_reason else str(error)) from None
        if document.image:
            self._store.save_image(download.data)
        return replace(document, gaps=[*document.gaps, *filter(None, [truncation_reason])])

    async def _parse_download(self, download: Download) -> Document:
        if self._tables and (summary := await self._tables.add_download(download)):
            return summary
        try:
            return await parse_with_progress(self._run, download.url, download.data, download.content_type)
        except parsers.JavaScriptRequiredError:
            if (executable := await run_in_thread(browser.find_browser)) is None:
                raise
        async with self._browser_semaphore:
            html = await browser.render_page(download, self._fetcher, executable)
        return await parsers.parse(download.url, html, HTML_CONTENT_TYPE)
