"""The tables of one run: the data files among its inputs, its downloads and its workspace files."""

import asyncio
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from babyagi.concurrency import cancel_tasks, run_in_thread
from babyagi.documents import FILE_SCHEME, Document, Passage
from babyagi.errors import ToolError
from babyagi.retrieval.labels import hash_file
from babyagi.run import Run
from babyagi.sources.fetcher import Download
from babyagi.sources.file_discovery import DiscoveredFile
from babyagi.sources.parsers.worker import run_in_worker
from babyagi.sources.privacy import record_text
from babyagi.sources.table_provider import TableStatus
from babyagi.tables.descriptions import describe_tables, format_table_name
from babyagi.tables.jobs import run_load_job
from babyagi.tables.schema import (
    DATA_SUFFIXES,
    JSON_SUFFIXES,
    PARQUET_SUFFIXES,
    TableError,
    TableSchema,
    is_data_file,
    make_unique_name,
)
from babyagi.text import collapse_whitespace, compute_digest
from babyagi.tools.output_files import hash_content
from babyagi.tools.workspace import Workspace

MAX_EAGER_FILE_COUNT = 20  # Further files are loaded when a query names them.
MAX_INDEXED_ROW_COUNT = 10_000  # A file with more rows is not indexed as text.
_MIN_SUMMARIZED_BYTES = 20_000
_MAX_SUMMARY_TOKENS = 600
_MAX_LISTED_NAME_COUNT = 40
_MAX_STEM_CHARS = 80
_DOWNLOAD_BLOB_PREFIX = "table download/"
_SUFFIXES_BY_MEDIA_TYPE = {
    "text/csv": ".csv",
    "text/tab-separated-values": ".tsv",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": ".xlsx",
}


@dataclass
class _DataFile:
    name: str
    path: Path
    table_name: str
    is_input: bool
    content_hash: str = ""  # Of a workspace file, which may be rewritten.
    load_task: asyncio.Task[None] | None = None
    tables: list[TableSchema] = field(default_factory=list)
    error: str = ""

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    @property
    def row_count(self) -> int:
        return sum(table.row_count for table in self.tables)


async def run_table_job[T](job: Callable[..., Iterator[T | TableError]], *arguments: Any) -> T:
    """Run `job` in a worker process, which can be killed if DuckDB overruns its own time or memory limit."""
    result = await run_in_worker(job, *arguments)
    if not result.items:
        raise TableError("it took too long" if result.failure == "timeout" else "it ran out of memory or crashed")
    if isinstance(item := result.items[0], TableError):
        raise item
    return item


class TableCatalog:
    """Loads data files into a temporary directory. Only downloads are journaled: a resumed run loads again."""

    def __init__(self, run: Run) -> None:
        self.workspace: Workspace | None = None
        self._run = run
        self._files: dict[Path, _DataFile] = {}
        self._lowercase_names: set[str] = set()
        self._load_numbers = count()
        self._temporary_directory: tempfile.TemporaryDirectory[str] | None = None
        self._recorded_listings: set[str] = set()

    async def __aenter__(self) -> Self:
        if self._run.state.history:
            journal = self._run.journal
            blob_keys = await self._run.call_journal(journal.get_blob_keys_by_name, self._run.id)
            for blob_name in sorted(name for name in blob_keys if name.startswith(_DOWNLOAD_BLOB_PREFIX)):
                data = await self._run.call_journal(journal.get_blob, blob_keys[blob_name])
                await self._load_download(blob_name.removeprefix(_DOWNLOAD_BLOB_PREFIX), data or b"")
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await cancel_tasks(*(file.load_task for file in self._files.values() if file.load_task))
        if self._temporary_directory:
            await run_in_thread(self._temporary_directory.cleanup)

    def add_input_files(self, input_files: Sequence[DiscoveredFile]) -> None:
        """Register the data files among `input_files`, and start to load the first of them."""
        names = {unquote(file.uri.removeprefix(FILE_SCHEME)): file.path for file in input_files}
        # JSON is often configuration, so other formats have the first claim on a table name.
        for name in sorted(filter(is_data_file, names), key=lambda name: name.lower().endswith(JSON_SUFFIXES)):
            file = self._add_file(name, names[name], is_input=True)
            if len(self._files) <= MAX_EAGER_FILE_COUNT:
                self._start_loading(file)

    async def add_download(self, download: Download) -> Document | None:
        """Load `download` if it is a whole data file. Return a description if it has no text form, or else None.

        JSON is excluded, because most is an API's reply and not a data set.
        """
        path = PurePosixPath(unquote(urlsplit(download.url).path))
        media_type = download.content_type.partition(";")[0].strip().lower()
        suffix = _SUFFIXES_BY_MEDIA_TYPE.get(media_type, path.suffix.lower())
        if download.truncation_reason or "html" in media_type or suffix not in DATA_SUFFIXES or suffix in JSON_SUFFIXES:
            return None
        stem = collapse_whitespace(path.stem.replace("\0", ""))[:_MAX_STEM_CHARS] or "download"
        key = f"{compute_digest(download.url)}/{stem}{suffix}"
        content_hash = await run_in_thread(hash_content, download.data)
        self._run.enqueue_write(
            self._run.journal_writer.put_blob, _DOWNLOAD_BLOB_PREFIX + key, content_hash, download.data
        )
        file = await self._load_download(key, download.data)
        if not file.tables or suffix not in PARQUET_SUFFIXES:
            return None
        return Document(download.url, self._describe_file(file))

    async def _load_download(self, key: str, data: bytes) -> _DataFile:
        url_digest, _, name = key.partition("/")
        path = self._get_temporary_path(url_digest)
        await run_in_thread(path.write_bytes, data)
        file = self._files.get(path) or self._add_file(name, path, is_input=False)
        file.load_task = None
        await self._wait_for_loads([file])
        return file

    async def refresh(self) -> None:
        """Load the workspace's new and changed data files, and wait for all loads."""
        output_files = self.workspace.output_files if self.workspace else {}
        for name in filter(is_data_file, output_files):
            assert self.workspace
            path = self.workspace.root / name
            file = self._files.get(path) or self._add_file(name, path, is_input=False)
            if file.content_hash != output_files[name].content_hash:
                file.content_hash = output_files[name].content_hash
                file.load_task = asyncio.create_task(self._load_file(file))
        await self._wait_for_loads([file for file in self._files.values() if file.load_task])

    async def summarize_file(self, input_file: DiscoveredFile) -> Document | None:
        """Return a description to index in place of a large table's text, or None to parse the file as usual."""
        file = self._files.get(input_file.path)
        if file is None or (input_file.size_bytes < _MIN_SUMMARIZED_BYTES and file.suffix not in PARQUET_SUFFIXES):
            return None
        await self._wait_for_loads([file])
        if not _is_summarized(file):
            return None
        # The hash makes an edit to any row a change of the document, which a resumed run detects.
        content_hash = await run_in_thread(hash_file, file.path)
        return Document(input_file.uri, [*self._describe_file(file), Passage(f"SHA-256: {content_hash[:16]}")])

    def _describe_file(self, file: _DataFile) -> list[Passage]:
        passages = [
            Passage(describe_tables({name: (file.name, table)}, _MAX_SUMMARY_TOKENS))
            for name, (owner, table) in self._name_tables().items()
            if owner is file
        ]
        return [*passages, Passage(f"Only query_tables reads the rows of {file.name}.")]

    @property
    def has_tables(self) -> bool:
        return any(file.tables or not file.load_task for file in self._files.values())

    @property
    def has_unindexed_tables(self) -> bool:
        return any(file.is_input and _is_summarized(file) for file in self._files.values())

    async def resolve_tables(self, sql: str) -> tuple[dict[str, TableSchema], list[str]]:
        """Return the tables whose names occur in `sql`, or all if none does, and the names of the matching files."""
        await self.refresh()
        text = sql.lower().replace('""', '"')
        await self._wait_for_loads([file for file in self._files.values() if _has_name(text, file.table_name)])
        tables = self._name_tables()
        for file in self._files.values():  # The name of a workbook denotes its largest sheet.
            if file.tables:
                tables.setdefault(file.table_name, (file, max(file.tables, key=lambda table: table.row_count)))
        matches = {name: entry for name, entry in tables.items() if _has_name(text, name)}
        file_names = list(dict.fromkeys(file.name for file, _ in matches.values()))
        return {name: table for name, (_, table) in (matches or tables).items()}, file_names

    def list_input_paths(self, file_names: Sequence[str]) -> list[str]:
        """Return the absolute paths of the input files among `file_names`."""
        return [str(path) for path, file in self._files.items() if file.is_input and file.name in file_names]

    def describe_tables(self, max_tokens: int, file_name: str | None = None) -> str:
        """Describe the tables of `file_name`, or of every file, for a prompt. Returns "" if there are none."""
        files = [file for file in self._files.values() if file_name in (None, file.name)]
        tables = {
            name: (file.name, table)
            for name, (file, table) in self._name_tables().items()
            if file_name in (None, file.name)
        }
        lines = [describe_tables(tables, max_tokens)] if tables else []
        if names := [format_table_name(file.table_name) for file in files if not file.load_task]:
            listed_names = ", ".join(names[:_MAX_LISTED_NAME_COUNT])
            lines.append(f"{len(names):,} more data files are tables named after their files: {listed_names}")
        lines += [f"{file.name} is not a table: {file.error}" for file in files if _has_reportable_error(file)]
        listing = "\n".join(lines)
        if listing and self._run.is_private and listing not in self._recorded_listings:
            self._recorded_listings.add(listing)
            record_text(self._run, "private", listing)  # So that a search for a sample value needs approval.
        return listing

    def get_file_statuses(self) -> list[TableStatus]:
        statuses = []
        for file in self._files.values():
            notes = [
                f"{table.name_suffix}: {note}" if table.name_suffix else note
                for table in file.tables
                for note in table.notes
            ]
            if file.tables and (file.is_input or notes):
                data_row_counts = [f"{table.row_count:,}" for table in file.tables if not table.is_totals]
                noun = "a table" if len(data_row_counts) == 1 else "tables"
                text = " ".join([f"loaded as {noun} of {', '.join(data_row_counts)} rows.", *notes])
                statuses.append(TableStatus(file.name, text, is_loaded=True))
            elif _has_reportable_error(file):
                statuses.append(TableStatus(file.name, f"not loaded as a table: {file.error}.", is_loaded=False))
        return statuses

    def _add_file(self, name: str, path: Path, is_input: bool) -> _DataFile:
        table_name = make_unique_name(PurePosixPath(name).stem, self._lowercase_names)
        self._files[path] = _DataFile(name, path, table_name, is_input)
        return self._files[path]

    def _name_tables(self) -> dict[str, tuple[_DataFile, TableSchema]]:
        lowercase_names = self._lowercase_names.copy()
        tables = {}
        for file in self._files.values():
            for table in file.tables:
                name = f"{file.table_name}_{table.name_suffix}" if table.name_suffix else file.table_name
                is_reserved = name == file.table_name and name not in tables
                tables[name if is_reserved else make_unique_name(name, lowercase_names)] = (file, table)
        return tables

    def _start_loading(self, file: _DataFile) -> asyncio.Task[None]:
        file.load_task = file.load_task or asyncio.create_task(self._load_file(file))
        return file.load_task

    async def _wait_for_loads(self, files: Sequence[_DataFile]) -> None:
        """Cancelling a caller does not cancel a load, which other tasks share."""
        await asyncio.gather(*(asyncio.shield(self._start_loading(file)) for file in files))

    def _get_temporary_path(self, name: str) -> Path:
        if self._temporary_directory is None:
            self._temporary_directory = tempfile.TemporaryDirectory(prefix="babyagi-", ignore_cleanup_errors=True)
        return Path(self._temporary_directory.name, name)

    async def _load_file(self, file: _DataFile) -> None:
        output_directory = self._get_temporary_path(f"load-{next(self._load_numbers)}")
        try:
            path = file.path
            if self.workspace and file.content_hash:  # A command may have replaced it with a symlink.
                path = await run_in_thread(self.workspace.resolve_path, file.name)
            file.tables = await run_table_job(run_load_job, path, output_directory, file.suffix)
            file.error = ""
        except ToolError as error:
            file.tables = []
            file.error = str(error)


def _is_summarized(file: _DataFile) -> bool:
    return file.row_count > MAX_INDEXED_ROW_COUNT or (bool(file.tables) and file.suffix in PARQUET_SUFFIXES)


def _has_reportable_error(file: _DataFile) -> bool:
    return bool(file.error) and file.suffix != ".json"  # Configuration with comments is still read as text.


def _has_name(lowercase_sql: str, name: str) -> bool:
    return name.lower() in lowercase_sql and bool(re.search(rf"(?<!\w){re.escape(name.lower())}(?!\w)", lowercase_sql))
