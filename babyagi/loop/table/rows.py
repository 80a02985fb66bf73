"""Loads a table job's rows from the `rows` setting."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from babyagi.concurrency import run_in_thread
from babyagi.documents import FILE_SCHEME
from babyagi.errors import SettingsError
from babyagi.retrieval.tokenizer import extract_terms
from babyagi.settings import Settings
from babyagi.sources.file_discovery import find_files
from babyagi.sources.protected import is_protected
from babyagi.table_spec import DEFAULT_NAME_COLUMN, MAX_ROW_COUNT
from babyagi.tables.schema import TableError

DOCUMENT_COLUMN = "Document"
_SUBJECT_REGEX = r"company|supplier|vendor|organi[sz]ation|business|firma?|product|institution|lieferant"
# Another header with "name", such as "Contact name", is not the row's subject.
_NAME_HEADER_PATTERN = re.compile(rf"(?i)(?P<subject>{_SUBJECT_REGEX})s?(?:[ _-]?name)?|name|nom|nombre|nome|名称|名前")
_CODE_PATTERN = re.compile(r"[^\W\d]{0,4}[\W\d_]*\d[\W\d_]*[^\W\d]?|\S+@\S+")  # An id, number, date or email address.


@dataclass(frozen=True)
class InputRows:
    header: list[str]
    records: list[dict[str, str]]
    name_column: str  # The column that says what each row is about.
    notes: Sequence[str] = ()


def add_row_directory(settings: Settings) -> Settings:
    """Return `settings` with a `rows` directory among the `files`, so that its documents are parsed."""
    if isinstance(settings.rows, Path) and settings.rows.is_dir() and settings.rows not in settings.files:
        return settings.copy_with(files=[*settings.files, settings.rows])
    return settings


async def inline_rows(settings: Settings) -> Settings:
    """Return `settings` with records in place of a `rows` path, for a run that executes on another machine."""
    if not isinstance(settings.rows, Path):
        return settings
    settings = add_row_directory(settings)
    return settings.copy_with(rows=(await run_in_thread(load_rows, settings)).records)


def load_rows(settings: Settings) -> InputRows:
    """Return the rows that `settings.rows` holds or names. Blocking.

    Raises:
        SettingsError: The path is missing, protected or unreadable, or has no rows or more than MAX_ROW_COUNT.
    """
    if not isinstance(path := settings.rows, Path):
        records = path or []
        if not (header := list(dict.fromkeys(name for record in records for name in record))):
            raise SettingsError("rows has only empty records: give each row a name.")
        return InputRows(header, records, _select_name_column(header, records, settings.objective or ""))
    if not path.exists():
        raise SettingsError(f"--rows names {path}, which does not exist. It takes a CSV or Excel file, or a directory.")
    if is_protected(path, settings.home):
        raise SettingsError(f"--rows names {path}, which is protected: keys and settings are never read.")
    rows = _list_directory(path, settings) if path.is_dir() else _read_file(path, settings.objective or "")
    if not 1 <= len(rows.records) <= MAX_ROW_COUNT:
        raise SettingsError(f"--rows names {path}, which has {len(rows.records):,} rows, not 1 to {MAX_ROW_COUNT:,}.")
    return rows


def create_document_rows(uris: Iterable[str]) -> InputRows:
    return InputRows([DOCUMENT_COLUMN], [{DOCUMENT_COLUMN: get_document_name(uri)} for uri in uris], DOCUMENT_COLUMN)


def get_document_name(uri: str) -> str:
    return unquote(uri.removeprefix(FILE_SCHEME))


def _list_directory(directory: Path, settings: Settings) -> InputRows:
    files = find_files(settings.files, settings.home, missing_ok=True)
    return create_document_rows(file.uri for file in files if file.path.is_relative_to(directory.resolve()))


def _read_file(path: Path, objective: str) -> InputRows:
    from babyagi.tables.loader import read_text_table

    try:
        table = read_text_table(path)
    except TableError as error:
        raise SettingsError(f"--rows names {path}, which cannot be read as a table: {error}.") from None
    records = [dict(zip(table.header, row.cells, strict=True)) for row in table.rows]
    name_column = _select_name_column(table.header, records, objective)
    if len(table.header) == 1 and not _is_header(name_column, objective):  # A plain list: a spare row loses nothing.
        names = [name_column, *(record[name_column] for record in records)]
        note = f"{path.name} has no usual header such as Name, so its first line, {name_column}, was read as a row."
        records = [{DEFAULT_NAME_COLUMN: name} for name in names]
        return InputRows([DEFAULT_NAME_COLUMN], records, DEFAULT_NAME_COLUMN, [*table.notes, note])
    if records and not any(record[name_column].strip() for record in records):
        raise SettingsError(f"--rows names {path}, whose column {name_column} is empty: it should name each row.")
    return InputRows(table.header, records, name_column, table.notes)


def _is_header(text: str, objective: str) -> bool:
    """Return whether `text` is a usual header, or one word that `objective` uses, as "Port" in "Compare the ports"."""
    terms = extract_terms(text)
    return bool(_NAME_HEADER_PATTERN.fullmatch(text)) or (len(terms) == 1 and terms[0] in extract_terms(objective))


def _select_name_column(header: Sequence[str], records: Sequence[dict[str, str]], objective: str) -> str:
    """Prefer columns that hold words, then a subject that `objective` mentions, then a usual header, then the first."""
    objective_terms = set(extract_terms(objective))

    def rank_column(name: str) -> tuple[bool, bool, bool]:
        texts = [text for record in records if (text := record.get(name, "").strip())]
        has_words = 2 * sum(not _CODE_PATTERN.fullmatch(text) for text in texts) > len(texts)
        match = _NAME_HEADER_PATTERN.fullmatch(name)
        is_mentioned = match and not objective_terms.isdisjoint(extract_terms(match["subject"] or ""))
        return has_words or bool(match and not texts), bool(is_mentioned), bool(match)

    return max(header, key=rank_column)
