"""Loads the sources that a stored run cites, for a reader who opens a citation."""

import hashlib
import json
from collections.abc import Iterator

from babyagi.concurrency import run_in_thread
from babyagi.documents import FILE_SCHEME, Document
from babyagi.errors import NotFoundError, ToolError
from babyagi.journal import Journal, RunRecord
from babyagi.settings import Settings
from babyagi.sources.fetcher import Fetcher
from babyagi.sources.file_discovery import find_files
from babyagi.sources.urls import normalize_uri


def load_document(journal: Journal, run_id: str, uri: str, passage_text: str = "") -> Document:
    """Return the newest stored version of `uri` that contains `passage_text`, or else the newest. Blocking.

    Raises:
        NotFoundError: The run did not read `uri`. It may have seen only a search snippet or a recalled passage.
    """
    newest_document = None
    for blob_key in dict.fromkeys(_iter_blob_keys(journal, run_id, normalize_uri(uri))):
        if data := journal.get_blob(blob_key):
            document = Document.from_dict(json.loads(data))
            if any(passage_text in passage.text for passage in document.passages):
                return document
            newest_document = newest_document or document
    if newest_document is None:
        raise NotFoundError(f"Run {run_id} has no stored copy of this source.")
    return newest_document


def _iter_blob_keys(journal: Journal, run_id: str, source_key: str) -> Iterator[str]:
    for topic, record in journal.list_latest_source_records(run_id):
        if topic == "files":
            if source_key in record:
                yield record[source_key]
        elif (blob_key := record.get("saved") or record.get("kept")) and (
            source_key in map(normalize_uri, record.get("addresses", ()))
        ):
            yield blob_key


async def load_pdf(journal: Journal, settings: Settings, run: RunRecord, document: Document) -> bytes:
    """Return the bytes that `document` was parsed from: stored ones, or else those of its file or URL.

    Raises:
        ToolError: The PDF is unavailable or has changed. The message is the reason alone.
    """
    if data := await run_in_thread(journal.get_blob, document.pdf_digest):
        return data
    if document.address.startswith(FILE_SCHEME):
        data = await run_in_thread(_read_input_file, settings, run, document.address)
    else:
        data = (await Fetcher(settings.allow_hosts, contact=settings.contact).get(document.address)).data
    if hashlib.sha256(data).hexdigest() != document.pdf_digest:
        raise ToolError("it has changed since it was read")
    return data


def _read_input_file(settings: Settings, run: RunRecord, uri: str) -> bytes:
    paths, _ = run.spec["settings"].get("files", ([], ""))
    for file in find_files(paths, settings.home, missing_ok=True):
        if file.uri == uri and not file.error:
            try:
                return file.path.read_bytes()
            except OSError as error:
                raise ToolError(f"it cannot be opened ({error.strerror})") from None
    raise ToolError("it has been moved or deleted")
