"""Access to a run's searches, pages and files."""

import asyncio
import hashlib
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from typing import Self
from urllib.parse import unquote

from babyagi.concurrency import run_in_thread
from babyagi.documents import FILE_SCHEME, Document, Passage
from babyagi.errors import ToolError
from babyagi.events import Json
from babyagi.models.client import ModelClient
from babyagi.retrieval import SearchScope
from babyagi.retrieval.parts import MAX_PART_TOKENS, measure_passages, split_into_parts
from babyagi.run import Run
from babyagi.settings import Settings
from babyagi.sources import coverage
from babyagi.sources.access import PolicyViolationError, UrlAccessPolicy
from babyagi.sources.fetcher import Download, Fetcher
from babyagi.sources.files import FileCollection, prune_index
from babyagi.sources.pages import PageCache, convert_parser_errors, parse_with_progress
from babyagi.sources.parsers.markdown import parse_text
from babyagi.sources.policy import SourcePolicy
from babyagi.sources.privacy import QueryGuard, record_text
from babyagi.sources.search import SearchHit, WebSearch
from babyagi.sources.store import DocumentStore
from babyagi.sources.table_provider import TableProvider
from babyagi.sources.tracker import ReadTracker
from babyagi.sources.urls import extract_urls, make_file_uri, normalize_uri
from babyagi.text import collapse_whitespace, compute_digest, count_tokens, encode_json

__all__ = ["PolicyViolationError", "SourceManager", "SourcePolicy", "prune_index"]

PDF_DOWNLOAD_TIMEOUT_SECONDS = 30.0
WORKSPACE_PREFIX = "workspace/"  # Selects the workspace's file when --files has one of the same name.


class SourceManager:
    """The sources of one run. It is an async context manager, and restores its state from the journal on resume.

    Args:
        settings: Provides the input files, site rules, allowed hosts and search engine.
        run: The run whose journal stores the documents.
        part_tokens: The size of a part for sequential reading. A resumed run keeps its original value.
        fetcher: Replaces the default fetcher, which is built from `settings.allow_hosts`.
        tables: Loads data files as tables. Without it, they are only parsed as text.
        workspace_reader: Returns the content of a workspace file by name, or None.
        model_clients: The run's models, whose provider may have a web search.
    """

    def __init__(
        self,
        settings: Settings,
        run: Run,
        *,
        part_tokens: int = MAX_PART_TOKENS,
        fetcher: Fetcher | None = None,
        tables: TableProvider | None = None,
        workspace_reader: Callable[[str], Awaitable[bytes | None]] | None = None,
        model_clients: Sequence[ModelClient] = (),
    ) -> None:
        self.settings = settings
        self.part_tokens = part_tokens
        self.tables = tables
        self.fetcher = fetcher or Fetcher(settings.allow_hosts, contact=settings.contact)
        self._workspace_reader = workspace_reader
        self._run = run
        self._store = DocumentStore(run)
        self._files = FileCollection(settings, run, self._store, tables)
        self.access = UrlAccessPolicy(run, SourcePolicy.from_sites(settings.sites), self._record_state)
        self.tracker = ReadTracker(run, self._files, tables, self._record_state)
        self._pages = PageCache(run, self._store, self.fetcher, self.access.is_user_url, tables)
        self._web_search = WebSearch(settings, run, model_clients)
        self._query_guard = QueryGuard(run, self._files.get_matching_texts)
        self._hits_by_query: dict[str, list[SearchHit]] = {}
        self._query_locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._snippets: dict[str, list[SearchHit]] = defaultdict(list)
        self._tool_documents: dict[str, list[tuple[str, str]]] = defaultdict(list)  # (URI, blob key) pairs.

    async def __aenter__(self) -> Self:
        records = await self._store.load_records()
        for topic, apply_record in (
            ("library", self._apply_record),
            ("pages", self._pages.apply_record),
            ("files", self._files.apply_record),
        ):
            for record in records[topic]:
                apply_record(record)
        if self.settings.files:
            await self._files.open(lambda keys: self._record_state(changed=keys))
            self.tracker.report_input_files()
        if self.settings.sites:
            record_text(self._run, "user", " ".join(self.settings.sites))
        if not records["library"]:
            self._record_state(part_tokens=self.part_tokens)
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._pages.close()
        self._files.close()

    def _record_state(self, **record: object) -> None:
        self._apply_record(record)
        self._store.append_record("library", record)

    def _apply_record(self, record: Json) -> None:
        self.access.apply_record(record)
        self.tracker.apply_record(record)
        match record:
            case {"query": query, "hits": fields}:
                self._hits_by_query[query] = hits = [SearchHit(**hit) for hit in fields]
                self._pages.add_hits(hits)
                for hit in hits:
                    if hit.snippet:
                        self._snippets[normalize_uri(hit.address)].append(hit)
            case {"kept": blob_key, "addresses": uris}:
                for uri in uris:
                    self._tool_documents[normalize_uri(uri)].append((uri, blob_key))
            case {"part_tokens": tokens}:
                self.part_tokens = tokens
            case {"refresh": True}:
                self._hits_by_query.clear()

    def add_user_text(self, text: str) -> None:
        """Exempt the URLs in the user's `text` from the source policy, and its URLs and words from privacy checks."""
        if not (self._run.scope and self._run.is_private):  # A child run's text may be a model's copy of private data.
            record_text(self._run, "user", text)
        self.access.add_user_urls(extract_urls(text))

    def clear_caches(self) -> None:
        """Invalidate cached searches and pages. Documents that were already read remain citable."""
        self._record_state(refresh=True)
        self._pages.clear()

    async def get_document(self, uri: str) -> Document | None:
        """Return the citable text of `uri`: the latest version, plus passages found only in snippets or older pages.

        Versions of a file before an edit are excluded, so a claim that an edit made false fails verification.
        """
        key = self._resolve_file_key(uri) or normalize_uri(uri)
        if self.access.is_rejected(key):
            return None
        blob_keys = dict.fromkeys(
            reversed(self._files.get_citable_versions(key) or self._pages.versions.get(key) or [])
        )
        tool_documents = dict.fromkeys(reversed(self._tool_documents.get(key, [])))
        documents = [await self._store.load_document(blob_key) for blob_key in blob_keys]
        documents += [
            replace(await self._store.load_document(blob_key), address=uri) for uri, blob_key in tool_documents
        ]
        documents += [
            hit.apply_metadata(Document(hit.address, [Passage(hit.snippet, hit.title)]))
            for hit in self._snippets.get(key, [])
        ]
        if len(documents) < 2:
            return documents[0] if documents else None
        latest_document = documents[0]
        latest_passages = set(latest_document.passages)
        other_passages = dict.fromkeys(
            passage for document in documents[1:] for passage in document.passages if passage not in latest_passages
        )
        return replace(latest_document, passages=[*latest_document.passages, *other_passages])

    @property
    def file_uris(self) -> list[str]:
        """The URIs of the input files that were parsed."""
        return [file.uri for file in self._files.parsed_files.values()]

    @property
    def failures(self) -> dict[str, str]:
        """The error message for each unreadable file or page, by URI."""
        return self._files.failures | self._pages.failures

    def describe_files(self, max_tokens: int) -> str:
        table_listing = self.describe_tables(max_tokens * 2 // 3)
        max_tokens -= count_tokens(table_listing) if table_listing else 0
        file_listing = coverage.describe_files(
            self._files.parsed_files.values(), self._files.failures, self.part_tokens, max_tokens
        )
        return f"{file_listing}\n{table_listing}".strip()

    def describe_tables(self, max_tokens: int) -> str:
        return self.tables.describe_tables(max_tokens) if self.tables else ""

    def describe_coverage(self) -> list[str]:
        return self.tracker.describe_coverage(self.part_tokens)

    def count_file_parts(self) -> dict[str, int]:
        """Return the number of parts of each parsed file, by URI."""
        files = self._files.parsed_files.values()
        return {file.uri: len(split_into_parts(file.uri, file.outline, self.part_tokens)) for file in files}

    def split_into_parts(self, document: Document) -> list[range]:
        return split_into_parts(document.address, measure_passages(document), self.part_tokens)

    async def search(self, query: str, *, scholarly: bool = False) -> list[SearchHit]:
        """Return the hits for `query`, which is sent once per cycle. Every search must go through this method.

        Raises:
            ToolError: The engine failed, or `query` contains private terms and was not approved.
        """
        self.tracker.record_request("web")
        policy = self.access.policy
        key = compute_digest(collapse_whitespace(query).casefold(), scholarly, policy)
        async with self._query_locks[key]:
            if key not in self._hits_by_query:
                # A planner may have chosen the policy's sites, which are sent too.
                await self._query_guard.authorize_query(" ".join([query, *policy.only, *policy.exclude]))
                hits, engine_names = await self._web_search.search(query, policy, scholarly=scholarly)
                self._record_state(query=key, hits=[vars(hit) | {"text": ""} for hit in hits], engines=engine_names)
                self._pages.add_hits(hits)
        return self._hits_by_query[key]

    async def search_files(self, query: str, extra_count: int) -> list[SearchScope]:
        self.tracker.record_request("files")
        return await self._files.find_candidates(query, extra_count)

    async def read_document(self, uri: str, date: str = "") -> Document:
        """Return the file or page at `uri`, fetching it if needed. `date` is the default for a page without one.

        Raises:
            ToolError: It is unreadable or not permitted. The message is the reason alone, without `uri`.
        """
        self.tracker.record_request("address")
        file_key = self._resolve_file_key(uri)
        if file_key not in self._files.versions and (workspace_document := await self._read_workspace(uri.strip())):
            return workspace_document
        if file_key:
            return await self._read_file(file_key)
        uri = self.access.authorize_url(uri)
        self.access.check_policy(uri, uri)
        document = await self._pages.read_page(uri, date)
        self.access.admit_page(uri, document.address, document.date or document.creation_date)
        self.tracker.report_gaps(document)
        return document

    async def load_image(self, document: Document) -> bytes:
        return await self._files.load_image(document.address) or await self._store.load_image(document)

    async def load_pdf(self, document: Document) -> bytes:
        """Return the bytes of the PDF `document`. One from the web is downloaded again, as only its text is stored.

        Raises:
            ToolError: `document` is not a PDF, or is no longer available with the same content.
        """
        if not document.pdf_digest:
            raise ToolError("it is not a PDF")
        if document.address.startswith(FILE_SCHEME):
            data = await self.load_image(replace(document, image=document.pdf_digest))
        else:
            data = (await self.download(document.address, PDF_DOWNLOAD_TIMEOUT_SECONDS)).data
        if hashlib.sha256(data).hexdigest() != document.pdf_digest:
            raise ToolError("it has changed since it was read")
        return data

    async def add_page_image(self, document: Document, page_number: int) -> Document:
        """Render a page of the PDF `document` and store it as a citable image. Raises ToolError as `load_pdf` does."""
        from babyagi.sources.parsers.pdf import render_page

        with convert_parser_errors():
            data = await render_page(await self.load_pdf(document), page_number)
        title = f"{document.label or document.address}, image of page {page_number}"
        uri = f"{FILE_SCHEME}page-{page_number}-{document.pdf_digest[:8]}.png"
        image_document = Document(uri, [Passage(f"{title}.")], title, image=hashlib.sha256(data).hexdigest())
        self._store.save_image(data)
        await self.add_document(image_document)
        return image_document

    async def add_document(self, document: Document) -> None:
        """Make a tool's `document`, such as a mail message, readable and citable under its `file:` URI."""
        self._record_state(
            kept=self._store.save_document(document, await run_in_thread(encode_json, document)),
            addresses=[document.address],
        )

    async def add_file(self, uri: str, data: bytes) -> Document:
        """Parse `data` and pass it to `add_document`. Raises ToolError as `read_document` does."""
        with convert_parser_errors():
            document = await parse_with_progress(self._run, uri, data)
        if document.image or document.pdf_digest:
            self._store.save_image(data)
        await self.add_document(document)
        self.tracker.report_gaps(document)
        return document

    async def record_image(self, data: bytes) -> str:
        """Store an image returned by a tool, and return its citable URI."""
        return (await self.add_file(f"{FILE_SCHEME}image-{hashlib.sha256(data).hexdigest()[:8]}", data)).address

    def record_tool_output(self, text: str) -> None:
        """Make each URL in a custom tool's output citable, with `text` as its content, but not fetchable."""
        urls = dict.fromkeys(uri.partition("\\")[0] for uri in extract_urls(text))  # Cut at JSON escapes.
        if uris := [uri for uri in urls if uri in text and not self.access.policy.get_violation(uri)]:
            document = Document("", parse_text("", text, markdown=False).passages)
            self._record_state(kept=self._store.save_document(document, encode_json(document)), addresses=uris)

    async def download(self, url: str, timeout: float) -> Download:
        """Download `url` under the same access rules as `read_document`, raising ToolError in the same way."""
        url = self.access.authorize_url(url)
        self.access.check_policy(url, url)
        download = await self.fetcher.get(url, timeout=timeout, obey_robots=not self.access.is_user_url(url))
        self.access.check_policy(url, download.url)
        return download

    def record_shown(self, passages: Iterable[tuple[str, int]], texts: Sequence[str]) -> None:
        """Record that a model was shown `passages`, as (URI, index) pairs, and the URLs in `texts`."""
        shown_indexes = defaultdict(list)
        shown_urls = {uri for text in texts for uri in extract_urls(text)}
        for uri, index in passages:
            if file := self._files.parsed_files.get(normalize_uri(uri)):
                shown_indexes[file.blob_key].append(index)
            else:
                shown_urls.add(uri)
        shown_urls = {uri for uri in shown_urls if not self.access.is_shown(uri)}
        if shown_indexes or shown_urls or not self.tracker.has_found_sources:
            self._record_state(shown=shown_indexes, offered=sorted(shown_urls))

    def _resolve_file_key(self, uri: str) -> str | None:
        """Return the normalized file URI, or None for a URL. The `file:` prefix is optional, as models omit it."""
        uri = uri.strip()
        if uri.startswith(FILE_SCHEME):
            key = normalize_uri(uri)
            return (
                key
                if key in self._files.versions
                else normalize_uri(FILE_SCHEME + uri.removeprefix(FILE_SCHEME).lstrip("/"))
            )
        return key if (key := normalize_uri(FILE_SCHEME + uri)) in self._files.versions else None

    async def _read_file(self, key: str) -> Document:
        if file := self._files.parsed_files.get(key):
            return await self._store.load_document(file.blob_key)
        if tool_documents := self._tool_documents.get(key):
            return await self._store.load_document(tool_documents[-1][1])
        reasons = (reason for uri, reason in self._files.failures.items() if normalize_uri(uri) == key)
        raise ToolError(next(reasons, "it is not among the user's files, nor in the workspace"))

    async def _read_workspace(self, uri: str) -> Document | None:
        if self._workspace_reader is None or ("://" in uri and not uri.startswith(FILE_SCHEME)):
            return None
        name = normalize_uri(uri).removeprefix(FILE_SCHEME) if uri.startswith(FILE_SCHEME) else uri
        for candidate_name in dict.fromkeys([name, unquote(name), name.removeprefix(WORKSPACE_PREFIX)]):
            if (data := await self._workspace_reader(candidate_name)) is not None:
                return await self.add_file(make_file_uri(name), data)
        return None
