"""A persistent SQLite FTS5 index that selects candidate passages from a large collection."""

import contextlib
import re
import sqlite3
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from babyagi.documents import FILE_SCHEME, Document, join_passages
from babyagi.errors import StorageError
from babyagi.journal.database import reclaim_free_space
from babyagi.retrieval.tokenizer import TOKENIZER_VERSION, extract_query_terms, extract_terms
from babyagi.text import to_json

_SCHEMA = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS passages (id INTEGER PRIMARY KEY, key TEXT NOT NULL, position INTEGER NOT NULL);
    CREATE UNIQUE INDEX IF NOT EXISTS places ON passages (key, position);
    CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (terms, tokenize = ascii);
    PRAGMA user_version = {TOKENIZER_VERSION};
    COMMIT;
"""
_KEY_FILTER_SQL = "key IN (SELECT value FROM json_each(?))"
_BUSY_TIMEOUT_SECONDS = 60
_MAX_QUERY_TERM_COUNT = 200
# The positions of two extra rows that identify a document.
_NAME_POSITION = -2
_OPENING_POSITION = -1
_OPENING_CHARS = 1500


class MatchCounts(NamedTuple):
    """Whether a term is in a document's file name and in its title or opening, and how many passages have it."""

    name: int
    opening: int
    passages: int


class PassageIndex:
    """A full-text index. It can be rebuilt, so a missing, corrupt or wrong-version file is treated as empty.

    Methods block, and are safe to call from any thread or process.
    """

    def __init__(self, path: Path) -> None:
        self._path = path

    def list_keys(self) -> set[str]:
        """Return the keys of the indexed documents. Call this first: it detects and deletes a corrupt index."""
        try:
            with self._connect() as connection:
                return {key for (key,) in connection.execute("SELECT key FROM passages WHERE position = 0")}
        except _CorruptIndexError:
            return set()

    def add_documents(self, documents: Iterable[tuple[str, Document]]) -> None:
        """Insert or replace (key, document) pairs in one transaction."""
        texts = {key: [" ".join(extract_terms(text)) for text in _list_texts(document)] for key, document in documents}
        with self._connect() as connection:
            connection.execute("BEGIN IMMEDIATE")
            _delete_documents(connection, texts)
            for key, passages in texts.items():
                for position, text in enumerate(passages, _NAME_POSITION):
                    row_id = connection.execute("INSERT INTO passages VALUES (NULL, ?, ?)", (key, position)).lastrowid
                    connection.execute("INSERT INTO words (rowid, terms) VALUES (?, ?)", (row_id, text))

    def remove_documents(self, keys: Collection[str]) -> None:
        """Delete the documents with `keys`, and erase their text from the file."""
        with contextlib.suppress(_CorruptIndexError), self._connect() as connection:
            connection.execute("BEGIN IMMEDIATE")
            _delete_documents(connection, keys)
            connection.commit()
            reclaim_free_space(connection)

    def find_candidates(self, query: str, keys: Collection[str], limit: int) -> list[tuple[str, int]]:
        """Return the (key, index) of up to `limit` passages, best first; without a match, the first passages."""
        match_expression = (
            " OR ".join(f'"{term}"' for term in [*extract_query_terms(query)][:_MAX_QUERY_TERM_COUNT]) or '""'
        )
        match_sql = f"""
            SELECT key, position FROM words CROSS JOIN passages ON id = words.rowid
            WHERE words MATCH ? AND position >= 0 AND {_KEY_FILTER_SQL} ORDER BY bm25(words) LIMIT ?
        """
        fallback_sql = f"""
            SELECT key, position FROM passages WHERE position >= 0 AND {_KEY_FILTER_SQL} ORDER BY position, id LIMIT ?
        """
        parameters = (to_json(list(keys)), limit)
        with self._connect() as connection:
            return (
                connection.execute(match_sql, (match_expression, *parameters)).fetchall()
                or connection.execute(fallback_sql, parameters).fetchall()
            )

    def count_matches(self, terms: Iterable[str], keys: Collection[str]) -> dict[str, dict[str, MatchCounts]]:
        """Return where each of `terms` occurs in the documents with `keys`, by term and key."""
        sql = f"""
            SELECT key, sum(position = {_NAME_POSITION}), sum(position = {_OPENING_POSITION}), sum(position >= 0)
            FROM words CROSS JOIN passages ON id = words.rowid WHERE words MATCH ? GROUP BY key
        """
        with self._connect() as connection:
            return {
                term: {key: MatchCounts(*row) for key, *row in connection.execute(sql, [f'"{term}"']) if key in keys}
                for term in terms
            }

    @contextlib.contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with (
                contextlib.closing(sqlite3.connect(self._path, timeout=_BUSY_TIMEOUT_SECONDS)) as connection,
                connection,
            ):
                connection.execute("PRAGMA secure_delete = ON")
                (version,) = connection.execute("PRAGMA user_version").fetchone()
                if not version:
                    connection.executescript(_SCHEMA)
                elif version != TOKENIZER_VERSION:
                    raise sqlite3.DatabaseError(f"its version is {version}, expected {TOKENIZER_VERSION}")
                yield connection
        except (sqlite3.OperationalError, OSError) as error:
            raise StorageError(f"The passage index {self._path} cannot be used: {error}") from error
        except sqlite3.DatabaseError as error:
            self._path.unlink(missing_ok=True)
            raise _CorruptIndexError(
                f"The passage index {self._path} was unusable ({error}), and will be rebuilt"
            ) from error


class _CorruptIndexError(StorageError):
    pass


def _list_texts(document: Document) -> list[str]:
    """Return the text of each row of `document`, from _NAME_POSITION on."""
    name = unquote(document.address.removeprefix(FILE_SCHEME))
    name_parts = re.findall(r"\d+|[A-Z][a-z]+|[A-Z]+(?![a-z])|[a-z]+", name)  # Splits "AcmeReport2024Q2".
    return [
        " ".join([name, *name_parts]),
        f"{document.title}\n{join_passages(document.passages[:50])[:_OPENING_CHARS]}",
        *(f"{document.title}\n{passage.heading}\n{passage.text}" for passage in document.passages),
    ]


def _delete_documents(connection: sqlite3.Connection, keys: Collection[str]) -> None:
    parameters = [to_json(list(keys))]
    connection.execute(
        f"DELETE FROM words WHERE rowid IN (SELECT id FROM passages WHERE {_KEY_FILTER_SQL})", parameters
    )
    if connection.execute(f"DELETE FROM passages WHERE {_KEY_FILTER_SQL}", parameters).rowcount:
        connection.execute("INSERT INTO words (words) VALUES ('optimize')")  # Purges terms marked as deleted.
