"""Transfers a run's --files to a worker as journal blobs. All functions block."""

import json
from pathlib import Path

from babyagi.errors import SettingsError
from babyagi.journal import Journal, JournalWriter
from babyagi.settings import Settings
from babyagi.sources.file_discovery import DiscoveredFile, find_files
from babyagi.text import to_json
from babyagi.tools.output_files import hash_content

MANIFEST_BLOB_NAME = "inputs"


def find_input_files(settings: Settings) -> list[DiscoveredFile]:
    """Return the files matched by `settings.files`, including rejected ones, which are not uploaded."""
    files = find_files(settings.files, settings.home) if settings.files else []
    if files and all(file.error for file in files):
        raise SettingsError(f"None of --files can be sent to a worker. Of {files[0].path}: {files[0].error}.")
    return files


def has_uploaded_files(journal: Journal, run_id: str) -> bool:
    return MANIFEST_BLOB_NAME in journal.get_blob_keys_by_name(run_id)


def upload_files(writer: JournalWriter, settings: Settings, files: list[DiscoveredFile]) -> None:
    """Store `files` as blobs. The manifest is written last, so a partial upload counts as no upload."""
    blob_keys = {}
    for file in files:
        if not file.error:
            try:
                data = file.path.read_bytes()
            except OSError as error:
                raise SettingsError(f"{file.path} cannot be sent to a worker: {error.strerror}.") from None
            blob_key = blob_keys[_to_portable_path(file.path)] = hash_content(data)
            writer.put_blob(f"{MANIFEST_BLOB_NAME} {blob_key}", blob_key, data)
    manifest = to_json(
        {"roots": [_to_portable_path(root.resolve()) for root in settings.files], "files": blob_keys}
    ).encode()
    writer.put_blob(MANIFEST_BLOB_NAME, hash_content(manifest), manifest)


def download_files(journal: Journal, run_id: str, directory: Path) -> list[Path]:
    """Write the files under `directory` in the submitter's layout, so citations match, and return the root paths."""
    if (blob_key := journal.get_blob_keys_by_name(run_id).get(MANIFEST_BLOB_NAME)) is None:
        return []
    manifest = json.loads(_read_blob(journal, blob_key))
    for name, blob_key in manifest["files"].items():
        (path := _resolve_in_directory(directory, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(_read_blob(journal, blob_key))
    return [path for name in manifest["roots"] if (path := _resolve_in_directory(directory, name)).exists()]


def _to_portable_path(path: Path) -> str:
    return path.as_posix().replace(path.drive, path.drive.rstrip(":"), 1).lstrip("/").encode(errors="replace").decode()


def _resolve_in_directory(directory: Path, name: str) -> Path:
    if not (path := (directory / name).resolve()).is_relative_to(directory.resolve()):
        raise SettingsError(f"The file {name} has a name that this worker cannot use.")
    return path


def _read_blob(journal: Journal, blob_key: str) -> bytes:
    if (data := journal.get_blob(blob_key)) is None:
        raise SettingsError("The journal has lost one of the run's --files: submit it anew.")
    return data
