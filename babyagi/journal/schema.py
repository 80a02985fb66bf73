"""The journal's tables. The format version is the number of applied migrations. Never edit a released migration."""

import secrets

from babyagi.errors import StorageError
from babyagi.journal.database import Database
from babyagi.journal.format_1 import move_named_blobs_to_tables

MIGRATIONS = [
    """
    CREATE TABLE identity (one INTEGER PRIMARY KEY, name TEXT NOT NULL);
    CREATE TABLE runs (
        id TEXT PRIMARY KEY, kind TEXT NOT NULL, title TEXT NOT NULL, spec TEXT NOT NULL,
        status TEXT NOT NULL, reason TEXT NOT NULL, epoch INTEGER NOT NULL, owner TEXT NOT NULL,
        created {real} NOT NULL, updated {real} NOT NULL);
    CREATE INDEX runs_by_time ON runs (created);
    CREATE TABLE events (
        run TEXT NOT NULL, seq INTEGER NOT NULL, data TEXT NOT NULL, PRIMARY KEY (run, seq));
    CREATE TABLE steps (
        run TEXT NOT NULL, path TEXT NOT NULL, started {real} NOT NULL, ended {real},
        request TEXT NOT NULL, result TEXT, error TEXT, PRIMARY KEY (run, path));
    CREATE TABLE charges (
        id TEXT PRIMARY KEY, run TEXT NOT NULL, path TEXT NOT NULL, time {real} NOT NULL,
        dollars {real} NOT NULL, tokens INTEGER NOT NULL, unpriced_tokens INTEGER NOT NULL,
        searches INTEGER NOT NULL, local_seconds {real} NOT NULL);
    CREATE INDEX charges_by_run ON charges (run);
    CREATE INDEX charges_by_time ON charges (time);
    CREATE TABLE days (day TEXT PRIMARY KEY, dollars {real} NOT NULL);
    CREATE TABLE holds (id TEXT PRIMARY KEY, day TEXT NOT NULL, dollars {real} NOT NULL, time {real} NOT NULL);
    CREATE TABLE inbox (id {serial}, run TEXT NOT NULL, kind TEXT NOT NULL, data TEXT NOT NULL);
    CREATE INDEX inbox_by_run ON inbox (run, id);
    CREATE TABLE blobs (key TEXT PRIMARY KEY, data {bytes} NOT NULL);
    CREATE TABLE run_blobs (run TEXT NOT NULL, name TEXT NOT NULL, key TEXT NOT NULL, PRIMARY KEY (run, name));
    CREATE INDEX run_blobs_by_key ON run_blobs (key);
    CREATE TABLE memories (
        id {serial}, table_name TEXT NOT NULL, scope TEXT NOT NULL, run TEXT NOT NULL, path TEXT NOT NULL,
        objective TEXT NOT NULL, task TEXT NOT NULL, result TEXT NOT NULL, sources TEXT NOT NULL,
        cost {real} NOT NULL, private INTEGER NOT NULL, time {real} NOT NULL, UNIQUE (run, path));
    CREATE INDEX memories_by_scope ON memories (table_name, scope, id);
    CREATE INDEX memories_by_table ON memories (table_name, id);
    CREATE TABLE vectors (
        id {serial}, memory BIGINT NOT NULL, embedder TEXT NOT NULL, vector {bytes} NOT NULL,
        UNIQUE (memory, embedder))
    """,
    """
    ALTER TABLE charges ADD COLUMN pending INTEGER NOT NULL DEFAULT 0;
    CREATE TABLE source_records (
        run TEXT NOT NULL, scope TEXT NOT NULL, seq BIGINT NOT NULL, topic TEXT NOT NULL, data TEXT NOT NULL,
        PRIMARY KEY (run, scope, seq));
    CREATE TABLE output_files (
        run TEXT NOT NULL, name TEXT NOT NULL, content_hash TEXT, persisted INTEGER NOT NULL,
        user_owned INTEGER NOT NULL, PRIMARY KEY (run, name));
    CREATE INDEX output_files_by_hash ON output_files (content_hash);
    CREATE TABLE orders (
        run TEXT NOT NULL, client_order_id TEXT NOT NULL, order_digest TEXT NOT NULL, confirmed INTEGER NOT NULL,
        PRIMARY KEY (run, client_order_id));
    CREATE TABLE order_calls (
        run TEXT NOT NULL, call_key TEXT NOT NULL, client_order_id TEXT NOT NULL, PRIMARY KEY (run, call_key));
    CREATE TABLE uploads (
        id TEXT PRIMARY KEY, run TEXT NOT NULL, name TEXT NOT NULL, content_hash TEXT NOT NULL,
        size_bytes BIGINT NOT NULL, created {real} NOT NULL);
    CREATE INDEX uploads_by_run ON uploads (run);
    CREATE INDEX uploads_by_hash ON uploads (content_hash);
    CREATE TABLE draft_chunks (id {serial}, run TEXT NOT NULL, text TEXT NOT NULL);
    CREATE INDEX draft_chunks_by_run ON draft_chunks (run, id)
    """,
]
DATA_MIGRATIONS = {2: move_named_blobs_to_tables}  # By target version. Each runs after that version's statements.


def get_journal_id(database: Database) -> str:
    """Return the journal's random id, which distinguishes it from other journals on a shared Chroma server."""
    while not (rows := database.query("SELECT name FROM identity")):
        database.execute("INSERT INTO identity VALUES (1, ?) ON CONFLICT DO NOTHING", secrets.token_hex(6))
    return str(rows[0][0])


def apply_migrations(database: Database) -> None:
    with database.transaction():
        database.acquire_transaction_lock("format")
        database.execute("CREATE TABLE IF NOT EXISTS format (version INTEGER PRIMARY KEY)")
        version = database.query("SELECT COUNT(*) FROM format")[0][0]
        if version > len(MIGRATIONS):
            raise StorageError(f"{database.name} has format {version}, from a newer release: upgrade babyagi-chroma.")
        for target_version, script in enumerate(MIGRATIONS[version:], version + 1):
            for statement in script.format(**database.column_types).split(";"):
                database.execute(statement)
            if migrate_data := DATA_MIGRATIONS.get(target_version):
                migrate_data(database)
            database.execute("INSERT INTO format VALUES (?)", target_version)
