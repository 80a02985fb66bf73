"""Stores uploaded files. An upload belongs to no run until a request attaches it to one. All functions block."""

import hashlib
import secrets
import time
from dataclasses import dataclass

from babyagi.journal.database import Database

_SELECT_UPLOADS_SQL = "SELECT id, run, name, content_hash, size_bytes FROM uploads"


@dataclass(frozen=True)
class UploadRecord:
    id: str
    run_id: str  # Empty until the upload is attached.
    name: str
    content_hash: str  # The key of its blob.
    size_bytes: int


def insert_upload(database: Database, name: str, data: bytes) -> UploadRecord:
    upload = UploadRecord(secrets.token_hex(12), "", name, hashlib.sha256(data).hexdigest(), len(data))
    with database.transaction():
        database.execute("INSERT INTO blobs VALUES (?, ?) ON CONFLICT DO NOTHING", upload.content_hash, data)
        database.execute("INSERT INTO uploads VALUES (?, ?, ?, ?, ?, ?)", *vars(upload).values(), time.time())
    return upload


def find_upload(database: Database, upload_id: str) -> UploadRecord | None:
    rows = database.query(f"{_SELECT_UPLOADS_SQL} WHERE id = ?", upload_id.replace("\0", ""))
    return UploadRecord(*rows[0]) if rows else None


def list_uploads(database: Database, run_id: str, *, created_before: float = 1e300) -> list[UploadRecord]:
    """Return the uploads of `run_id`, oldest first. An empty `run_id` selects the unattached ones."""
    sql = f"{_SELECT_UPLOADS_SQL} WHERE run = ? AND created < ? ORDER BY created"
    return [UploadRecord(*row) for row in database.query(sql, run_id, created_before)]


def assign_upload(database: Database, upload_id: str, run_id: str, name: str) -> None:
    database.execute("UPDATE uploads SET run = ?, name = ? WHERE id = ?", run_id, name, upload_id)


def delete_unattached_upload(database: Database, upload_id: str) -> None:
    """Delete the row. `Journal.delete_unreferenced_blobs` then deletes the content."""
    database.execute("DELETE FROM uploads WHERE id = ? AND run = ''", upload_id)
