"""Provides the files that were uploaded for a run as input files, on whichever machine executes it."""

import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from babyagi.concurrency import run_in_thread
from babyagi.errors import StorageError
from babyagi.journal import Journal
from babyagi.journal.schema import get_journal_id
from babyagi.journal.uploads import UploadRecord, list_uploads
from babyagi.run import Run
from babyagi.settings import ATTACHMENT_DIRECTORY_PREFIX, Settings
from babyagi.text import compute_digest


@asynccontextmanager
async def open_attachments(run: Run, settings: Settings) -> AsyncIterator[Settings]:
    """Yield `settings` with a temporary directory of the run's uploads among its `files`, if it has any."""
    if not (uploads := await run_in_thread(list_uploads, run.journal.database, run.id)):
        yield settings
        return
    directory = await run_in_thread(_get_attachment_directory, run.journal, run.id)
    try:
        await run.call_journal(_write_uploads, run.journal, uploads, directory)
        yield settings.model_copy(update={"files": [*settings.files, directory]})
    finally:
        await run_in_thread(shutil.rmtree, directory, True)


def delete_attachment_directory(journal: Journal, run_id: str) -> None:
    """Delete the temporary copies that a killed process left. Blocking."""
    shutil.rmtree(_get_attachment_directory(journal, run_id), ignore_errors=True)


def _get_attachment_directory(journal: Journal, run_id: str) -> Path:
    """The path is constant for a run, because the parse cache and the memory scope depend on it."""
    digest = compute_digest(get_journal_id(journal.database), run_id)
    return Path(tempfile.gettempdir(), f"{ATTACHMENT_DIRECTORY_PREFIX}{digest}").resolve()


def _write_uploads(journal: Journal, uploads: Sequence[UploadRecord], directory: Path) -> None:
    shutil.rmtree(directory, ignore_errors=True)
    try:
        directory.mkdir(mode=0o700)
        for upload in uploads:
            if (data := journal.get_blob(upload.content_hash)) is None:
                raise StorageError(f"The journal has lost the attached file {upload.name}.")
            (path := directory / upload.name).write_bytes(data)
            os.utime(path, (0, 0))
    except OSError as error:
        raise StorageError(f"The attached files cannot be written to {directory}: {error.strerror}.") from None
