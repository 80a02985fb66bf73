"""Parsing and indexing of a run's input files. Results are shared between runs while a file is unchanged."""

import asyncio
import json
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from babyagi.concurrency import run_in_thread
from babyagi.documents import FILE_SCHEME, Document
from babyagi.errors import ToolError
from babyagi.events import Json, Progress
from babyagi.journal import Journal
from babyagi.retrieval import PassageIndex, SearchScope
from babyagi.retrieval.document_ranking import MAX_CANDIDATE_COUNT, rank_documents
from babyagi.retrieval.outline import OutlineEntry, list_outline_entries
from babyagi.retrieval.parts import PassageSizes, measure_passages
from babyagi.retrieval.tokenizer import split_words
from babyagi.run import Run
from babyagi.settings import Settings
from babyagi.sources import parsers
from babyagi.sources.file_discovery import DiscoveredFile, find_files
from babyagi.sources.pages import convert_parser_errors
from babyagi.sources.store import DocumentStore
from babyagi.sources.table_provider import TableProvider
from babyagi.sources.urls import normalize_uri
from babyagi.text import compute_digest, encode_json

PARSER_VERSION = 3  # Increment when parser output changes, to invalidate cached documents.
PARTIAL_KEY_SEPARATOR = "-partial-"
MAX_PARSE_CONCURRENCY = 4
INDEX_BATCH_SIZE = 100
MAX_OUTLINE_ENTRY_COUNT = 60
MAX_CANDIDATES_PER_WORD = 5
INDEXING_LABEL = "Indexing files"
PROGRESS_INTERVAL_SECONDS = 0.2


@dataclass(frozen=True)
class ParsedFile:
    uri: str
    blob_key: str
    outline: PassageSizes
    gaps: list[str]
    sections: Sequence[OutlineEntry] = ()


def _summarize_document(document: Document, blob_key: str) -> ParsedFile:
    sections = list_outline_entries(document)[:MAX_OUTLINE_ENTRY_COUNT]
    return ParsedFile(document.address, blob_key, measure_passages(document), document.gaps, sections)


def _get_blob_key(file: DiscoveredFile, parser_version: int) -> str:
    return f"file-{compute_digest(parser_version, file.uri, file.path, file.stat_signature)}"


def _get_index_path(journal: Journal) -> Path | None:
    return journal.database.data_directory and journal.database.data_directory / "passages.sqlite3"


def prune_index(journal: Journal) -> None:
    """Remove from the passage index the files that no run references. This blocks."""
    if (path := _get_index_path(journal)) and path.exists():
        index = PassageIndex(path)
        index.remove_documents(index.list_keys() - journal.list_blob_keys())


class FileCollection:
    """The files that `--files` names, with their parsed documents and full-text index."""

    def __init__(self, settings: Settings, run: Run, store: DocumentStore, tables: TableProvider | None = None) -> None:
        self._tables = tables
        self._settings = settings
        self._run = run
        self._store = store
        self.parsed_files: dict[str, ParsedFile] = {}  # By normalized URI.
        self.failures: dict[str, str] = {}
        self.skipped_names: list[str] = []  # Of the hidden entries of the input directories.
        self.versions: dict[str, list[str]] = defaultdict(list)  # Blob keys by normalized URI, oldest first.
        self._input_files: dict[str, DiscoveredFile] = {}  # By URI.
        self._temporary_directory: tempfile.TemporaryDirectory[str] | None = None

    def apply_record(self, record: Json) -> None:
        for key, blob_key in record.items():
            self.versions[key].append(blob_key)

    async def open(self, on_change: Callable[[list[str]], None]) -> None:
        """Parse and index the files. `on_change` gets the keys of those whose content changed before a resume."""
        list_files = partial(
            find_files,
            missing_ok=bool(self.versions),
            on_skip=lambda path: self.skipped_names.append(path.name.encode(errors="replace").decode()),
        )
        input_files = await run_in_thread(list_files, self._settings.files, self._settings.home)
        self._run.mark_private()
        self._input_files = {file.uri: file for file in input_files}
        self.failures = {file.uri: file.error for file in input_files if file.error}
        if self._tables:
            self._tables.add_input_files([file for file in input_files if not file.error])
        files = {
            _get_blob_key(input_file, PARSER_VERSION): input_file for input_file in input_files if not input_file.error
        }
        parsed_files = await self._run.call_journal(self._reuse_parsed_files, files)
        if (path := _get_index_path(self._run.journal)) is None:
            self._temporary_directory = tempfile.TemporaryDirectory()
            path = Path(self._temporary_directory.name, "passages.sqlite3")
        self._index = PassageIndex(path)
        indexed_keys = await run_in_thread(self._index.list_keys)
        if unindexed_files := {
            blob_key: file
            for blob_key, file in files.items()
            if blob_key not in parsed_files or blob_key not in indexed_keys
        }:
            await self._parse_and_index(unindexed_files, parsed_files)
        self.parsed_files = {
            normalize_uri(parsed_files[blob_key].uri): parsed_files[blob_key]
            for blob_key in files
            if blob_key in parsed_files
        }
        if record := {
            key: file.blob_key for key, file in self.parsed_files.items() if self.versions[key][-1:] != [file.blob_key]
        }:
            if changed_keys := [key for key in record if await self._has_content_changed(key)]:
                on_change(changed_keys)
            self.apply_record(record)
            self._store.append_record("files", record)

    async def _has_content_changed(self, key: str) -> bool:
        """A blob key also changes when a file is touched, copied to another worker, or parsed again."""
        if not self.versions[key] or self._is_parse_of_current_file(key, self.versions[key][-1]):
            return False
        return await self._store.load_document(self.versions[key][-1]) != await self._store.load_document(
            self.parsed_files[key].blob_key
        )

    def _is_parse_of_current_file(self, key: str, blob_key: str) -> bool:
        input_file = self._input_files[self.parsed_files[key].uri]
        current_keys = {_get_blob_key(input_file, version) for version in range(1, PARSER_VERSION + 1)}
        return blob_key.partition(PARTIAL_KEY_SEPARATOR)[0] in current_keys

    def get_citable_versions(self, key: str) -> list[str]:
        """Return the latest blob key, preceded by those of partial reads and older parsers of the unchanged file."""
        versions = self.versions.get(key, [])
        earlier_versions = versions[:-1] if key in self.parsed_files else []
        return [*filter(partial(self._is_parse_of_current_file, key), earlier_versions), *versions[-1:]]

    @property
    def removed_keys(self) -> list[str]:
        """The files that were readable before a resume and no longer are."""
        return [key for key, blob_keys in self.versions.items() if blob_keys and key not in self.parsed_files]

    async def get_matching_texts(self, query: str) -> list[str]:
        """Return the file names and passages that best match `query` or any single word of it."""
        words = split_words(query)
        names = [unquote(uri.removeprefix(FILE_SCHEME)) for uri in self._input_files]
        stems = {word.stem for word in words}
        texts = await run_in_thread(
            lambda: [name for name in names if stems & {word.stem for word in split_words(name)}]
        )
        blob_keys = {file.blob_key for file in self.parsed_files.values()}
        limits = {f"{word.text} {word.stem}": MAX_CANDIDATES_PER_WORD for word in words if not word.is_stop_word}
        limits[query] = MAX_CANDIDATE_COUNT

        def search_index() -> set[tuple[str, int]]:
            return {
                match for text, limit in limits.items() for match in self._index.find_candidates(text, blob_keys, limit)
            }

        for blob_key, index in sorted(await run_in_thread(search_index)) if blob_keys else ():
            document = await self._store.load_document(blob_key)
            texts += [document.title, document.passages[index].heading, document.passages[index].text]
        return texts

    async def load_image(self, uri: str) -> bytes | None:
        """Read an input image on demand, so that a directory of photos is not copied into the journal."""
        return await _read_bytes(self._input_files[uri]) if uri in self._input_files else None

    def close(self) -> None:
        if self._temporary_directory:
            self._temporary_directory.cleanup()

    def _reuse_parsed_files(self, files: dict[str, DiscoveredFile]) -> dict[str, ParsedFile]:
        """Reference the documents that any run has cached, in one transaction to exclude a concurrent delete."""
        writer = self._run.journal_writer
        parsed_files = {}
        with writer.owner_transaction():
            for blob_key, file in files.items():
                if summary := self._run.journal.get_blob(f"{blob_key}-outline"):
                    parsed_files[blob_key] = ParsedFile(file.uri, blob_key, *json.loads(summary))
                    writer.put_blob(blob_key, blob_key)
                    writer.put_blob(f"{blob_key}-outline", f"{blob_key}-outline")
        return parsed_files

    async def _parse_and_index(
        self, unindexed_files: dict[str, DiscoveredFile], parsed_files: dict[str, ParsedFile]
    ) -> None:
        # The constant is the fixed cost of opening a file, expressed in bytes parsed.
        pending_files = iter(unindexed_files.items())
        weights = {blob_key: file.size_bytes + 10_000 for blob_key, file in unindexed_files.items()}
        total_weight = sum(weights.values())
        progress_ratios = dict.fromkeys(unindexed_files, 0.0)
        batch: dict[str, Document] = {}

        async def store_batch() -> None:
            documents = batch.copy()
            batch.clear()
            parsed_files.update(
                await self._run.call_journal(
                    self._save_documents,
                    {blob_key: document for blob_key, document in documents.items() if blob_key not in parsed_files},
                )
            )
            await run_in_thread(
                self._index.add_documents,
                [(parsed_files[key].blob_key, document) for key, document in documents.items()],
            )

        async def parse_pending_files() -> None:
            for blob_key, file in pending_files:
                try:
                    document = await (
                        self._store.load_document(blob_key)
                        if blob_key in parsed_files
                        else self._summarize_or_parse(file, partial(progress_ratios.__setitem__, blob_key))
                    )
                    batch[blob_key] = document
                    if len(batch) >= INDEX_BATCH_SIZE or len(document.passages) >= INDEX_BATCH_SIZE:
                        await store_batch()
                except ToolError as error:
                    self.failures[file.uri] = str(error)
                progress_ratios[blob_key] = 1

        async def report_progress() -> None:
            while True:
                completed_weight = sum(
                    weights[blob_key] * progress_ratio for blob_key, progress_ratio in progress_ratios.items()
                )
                self._run.emit_event(
                    Progress(INDEXING_LABEL, min(int(completed_weight), total_weight - 1), total_weight)
                )
                await asyncio.sleep(PROGRESS_INTERVAL_SECONDS)

        progress_task, *workers = map(
            asyncio.create_task, [report_progress(), *(parse_pending_files() for _ in range(MAX_PARSE_CONCURRENCY))]
        )
        try:
            await asyncio.gather(*workers)
            await store_batch()
        finally:
            for task in (progress_task, *workers):
                task.cancel()
        self._run.emit_event(Progress(INDEXING_LABEL, total_weight, total_weight))

    async def _summarize_or_parse(self, file: DiscoveredFile, on_progress: Callable[[float], None]) -> Document:
        summary = await self._tables.summarize_file(file) if self._tables else None
        return summary or await _parse_file(file, on_progress)

    def _save_documents(self, documents: dict[str, Document]) -> dict[str, ParsedFile]:
        writer = self._run.journal_writer
        parsed_files = {}
        with writer.owner_transaction():
            for blob_key, document in documents.items():
                if document.is_partial:
                    # Under its own key and with no outline blob, it is citable but never found in the cache.
                    data = encode_json(document)
                    partial_key = f"{blob_key}{PARTIAL_KEY_SEPARATOR}{compute_digest(data)}"
                    parsed_files[blob_key] = _summarize_document(document, partial_key)
                    writer.put_blob(partial_key, partial_key, data)
                    continue
                parsed_files[blob_key] = parsed_file = _summarize_document(document, blob_key)
                writer.put_blob(blob_key, blob_key, encode_json(document))
                writer.put_blob(
                    f"{blob_key}-outline",
                    f"{blob_key}-outline",
                    encode_json([parsed_file.outline, parsed_file.gaps, parsed_file.sections]),
                )
        return parsed_files

    async def find_candidates(self, query: str, extra_count: int) -> list[SearchScope]:
        """Return the documents to select from for `query`. `extra_count` passages were already shown."""
        passage_counts = {file.blob_key: len(file.outline) for file in self.parsed_files.values()}
        matches = await run_in_thread(rank_documents, self._index, query, passage_counts, extra_count)
        return [
            SearchScope(await self._store.load_document(match.key), match.weight, match.candidate_indexes)
            for match in matches
        ]


async def _read_bytes(file: DiscoveredFile) -> bytes:
    try:
        return await run_in_thread(file.path.read_bytes)
    except OSError as error:
        raise ToolError(f"it cannot be opened ({error.strerror})") from None


async def _parse_file(file: DiscoveredFile, on_progress: Callable[[float], None]) -> Document:
    data = await _read_bytes(file)
    with convert_parser_errors():
        return await parsers.parse(file.uri, data, on_progress=on_progress)
