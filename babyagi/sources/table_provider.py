"""The interface through which sources hand data files to the table catalog, which is in a higher layer."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from babyagi.documents import Document
from babyagi.sources.fetcher import Download
from babyagi.sources.file_discovery import DiscoveredFile


class TableStatus(NamedTuple):
    """For the report: a data file's row counts and notes, or why it was not loaded."""

    file_name: str
    text: str
    is_loaded: bool


class TableProvider(Protocol):
    """`babyagi.tools.table_catalog.TableCatalog` implements and documents these."""

    @property
    def has_tables(self) -> bool: ...
    @property
    def has_unindexed_tables(self) -> bool: ...
    def add_input_files(self, input_files: Sequence[DiscoveredFile]) -> None: ...
    async def add_download(self, download: Download) -> Document | None: ...
    async def summarize_file(self, input_file: DiscoveredFile) -> Document | None: ...
    async def refresh(self) -> None: ...
    def describe_tables(self, max_tokens: int, file_name: str | None = None) -> str: ...
    def get_file_statuses(self) -> list[TableStatus]: ...
