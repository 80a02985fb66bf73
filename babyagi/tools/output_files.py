"""The journal's records of a run's output files. All journal access here is blocking."""

import hashlib
from dataclasses import dataclass

from babyagi.journal import Journal, JournalWriter
from babyagi.sources.parsers import is_image

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")


@dataclass(frozen=True)
class OutputFile:
    content_hash: str
    is_persisted: bool  # The journal stores its content.
    is_user_owned: bool  # It was the user's file before the run modified it, and remains so.


def hash_content(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def read_output_files(journal: Journal, run_id: str) -> dict[str, OutputFile]:
    """Return the run's output files, keyed by workspace-relative name."""
    return {
        name: OutputFile(content_hash, is_persisted, is_user_owned)
        for name, content_hash, is_persisted, is_user_owned in journal.list_output_files(run_id)
    }


def record_output_file(writer: JournalWriter, name: str, output_file: OutputFile, data: bytes) -> None:
    content = data if output_file.is_persisted else None
    writer.put_output_file(name, output_file.content_hash, content, is_user_owned=output_file.is_user_owned)


def record_removal(writer: JournalWriter, name: str) -> None:
    writer.remove_output_file(name)


def read_output_images(journal: Journal, run_id: str) -> dict[str, bytes]:
    """Return the last recorded content of the run's output images, keyed by workspace-relative name."""
    blobs = {
        name: journal.get_blob(output_file.content_hash)
        for name, output_file in read_output_files(journal, run_id).items()
        if output_file.is_persisted and name.lower().endswith(IMAGE_SUFFIXES)
    }
    return {name: data for name, data in blobs.items() if data and is_image(data)}
