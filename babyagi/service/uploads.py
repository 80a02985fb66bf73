"""Accepts uploaded files within limits, and attaches them to runs. All functions block."""

import ntpath
import re
import tempfile
import time
import unicodedata
from collections.abc import Collection, Sequence
from itertools import count
from pathlib import Path, PurePosixPath

from babyagi.errors import CapacityError, InvalidInputError, NotFoundError
from babyagi.journal import Journal, uploads
from babyagi.journal.uploads import UploadRecord
from babyagi.sources.file_discovery import IGNORED_NAMES, SYSTEM_FILE_PREFIXES
from babyagi.sources.protected import has_protected_name
from babyagi.table_spec import MAX_ROW_COUNT
from babyagi.tables.schema import TableError

MAX_FILE_BYTES = 100_000_000
MAX_FILES_PER_RUN = 200
MAX_UNATTACHED_BYTES = 2_000_000_000
UNATTACHED_TTL_SECONDS = 86_400
MAX_STEM_BYTES = 180
MAX_SUFFIX_BYTES = 20
# Control characters, bidirectional overrides, surrogates, and what Windows forbids in a file name.
_UNSAFE_CHARACTER_PATTERN = re.compile(r'[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff<>:"|?*]')


def store_upload(journal: Journal, client_name: str, data: bytes) -> UploadRecord:
    """Store a file that a later request can attach, and delete those unattached for UNATTACHED_TTL_SECONDS.

    Raises:
        InvalidInputError: `data` is empty, or `client_name` is empty or protected.
        CapacityError: The unattached uploads would exceed MAX_UNATTACHED_BYTES.
    """
    name = sanitize_file_name(client_name)
    if not data:
        raise InvalidInputError(f"{name} is empty.")
    _delete_uploads(
        journal, uploads.list_uploads(journal.database, "", created_before=time.time() - UNATTACHED_TTL_SECONDS)
    )
    unattached_bytes = sum(upload.size_bytes for upload in uploads.list_uploads(journal.database, ""))
    if unattached_bytes + len(data) > MAX_UNATTACHED_BYTES:
        raise CapacityError(
            f"Uploads that belong to no run are limited to {MAX_UNATTACHED_BYTES // 1_000_000:,} MB in total: "
            "attach or delete some. They expire after a day."
        )
    return uploads.insert_upload(journal.database, name, data)


def sanitize_file_name(client_name: str) -> str:
    """Return the last component of `client_name`, as a name that is valid and not hidden on every file system."""
    base_name = unicodedata.normalize("NFC", re.split(r"[/\\]", client_name)[-1])
    path = PurePosixPath(_UNSAFE_CHARACTER_PATTERN.sub("_", base_name).strip().strip(". "))
    name = (_truncate_bytes(path.stem, MAX_STEM_BYTES) + _truncate_bytes(path.suffix, MAX_SUFFIX_BYTES)).rstrip(". ")
    if not name:
        raise InvalidInputError("name must end in a file name, such as report.pdf.")
    if has_protected_name(base_name) or has_protected_name(name):
        raise InvalidInputError(f"{name} has a protected name: keys and settings are never read.")
    is_reserved = ntpath.isreserved(name) or name in IGNORED_NAMES or name.startswith(SYSTEM_FILE_PREFIXES)
    return f"_{name}" if is_reserved else name


def get_upload(journal: Journal, upload_id: str, run_id: str = "") -> UploadRecord:
    """Return an upload that is unattached or belongs to `run_id`, or raise NotFoundError."""
    upload = uploads.find_upload(journal.database, upload_id)
    if upload is None or upload.run_id not in ("", run_id):
        raise NotFoundError(f"Upload {upload_id} has expired or belongs to another run: attach the file again.")
    return upload


def delete_upload(journal: Journal, upload_id: str) -> None:
    _delete_uploads(journal, [get_upload(journal, upload_id)])


def read_upload_rows(journal: Journal, upload_id: str) -> tuple[list[dict[str, str]], list[str]]:
    """Return the records of an unattached data file, and notes on what was left out.

    Raises:
        InvalidInputError: The file is not a table of 1 to MAX_ROW_COUNT rows.
    """
    from babyagi.tables.loader import read_text_table

    upload = get_upload(journal, upload_id)
    with tempfile.TemporaryDirectory() as directory:
        (path := Path(directory, upload.name)).write_bytes(journal.get_blob(upload.content_hash) or b"")
        try:
            table = read_text_table(path)
        except TableError as error:
            raise InvalidInputError(f"{upload.name} cannot be read as a table: {error}.") from None
    if not 1 <= len(table.rows) <= MAX_ROW_COUNT:
        raise InvalidInputError(f"{upload.name} has {len(table.rows):,} rows, not 1 to {MAX_ROW_COUNT:,}.")
    return [dict(zip(table.header, row.cells, strict=True)) for row in table.rows], list(table.notes)


def attach_uploads(journal: Journal, run_id: str, upload_ids: Sequence[str]) -> list[UploadRecord]:
    """Attach all of `upload_ids` or none, and return them. The run reads them when it is next opened.

    A name that the run already has gets a number. Attaching an upload to its own run again has no effect.

    Raises:
        NotFoundError: An upload does not exist, or belongs to another run.
        InvalidInputError: The run would have more than MAX_FILES_PER_RUN.
    """
    if not upload_ids:
        return []
    with journal.database.transaction():
        used_names = {upload.name.casefold() for upload in uploads.list_uploads(journal.database, run_id)}
        for upload_id in upload_ids:
            if not (upload := get_upload(journal, upload_id, run_id)).run_id:
                name = _create_unique_name(upload.name, used_names)
                used_names.add(name.casefold())
                uploads.assign_upload(journal.database, upload_id, run_id, name)
        if len(used_names) > MAX_FILES_PER_RUN:
            raise InvalidInputError(f"A run can have {MAX_FILES_PER_RUN} attached files, not {len(used_names)}.")
        return [get_upload(journal, upload_id, run_id) for upload_id in upload_ids]


def _create_unique_name(name: str, used_names: Collection[str]) -> str:
    path = PurePosixPath(name)
    candidates = (name if number == 1 else f"{path.stem}-{number}{path.suffix}" for number in count(1))
    return next(candidate for candidate in candidates if candidate.casefold() not in used_names)


def _truncate_bytes(text: str, max_bytes: int) -> str:
    return text.encode()[:max_bytes].decode(errors="ignore")


def _delete_uploads(journal: Journal, unattached_uploads: Sequence[UploadRecord]) -> None:
    for upload in unattached_uploads:
        uploads.delete_unattached_upload(journal.database, upload.id)
    if unattached_uploads:
        journal.delete_unreferenced_blobs()
