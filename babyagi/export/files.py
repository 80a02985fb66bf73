"""Saves an exported report without overwriting the user's files."""

import itertools
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from urllib.parse import quote

from babyagi.errors import ExportError, SettingsError, StorageError
from babyagi.export.formats import FORMATS, Format, export_report, get_format
from babyagi.reports import Report
from babyagi.text import compute_digest


@dataclass(frozen=True)
class SavedFile:
    path: Path
    digest: str
    notices: list[str]


def validate_output_path(path: Path, sample_text: str = "") -> Format:
    """Return the format of `path`. Blocking.

    Raises:
        SettingsError: The suffix is unknown, the directory is not writable, or a PDF in the script of `sample_text`
            would lack a font.
    """
    if not (file_format := get_format(path)):
        suffixes = ", ".join(f".{name}" for name in FORMATS)
        raise SettingsError(f"{path.name} cannot be written: a report can be saved as {suffixes}.")
    directory = next(parent for parent in path.absolute().parents if parent.exists())
    if not (directory.is_dir() and os.access(directory, os.W_OK)):
        raise SettingsError(f"{path.name} cannot be written, as {directory} is not a writable directory.")
    if file_format.name == "pdf" and not sample_text.isascii():
        from babyagi.export.pdf import check_fonts

        try:
            check_fonts(sample_text)
        except ExportError as error:
            raise SettingsError(f"{path.name} cannot be written. {error}") from error
    return file_format


def save_report(report: Report, path: Path, replaceable_digests: Mapping[str, str] | None = None) -> SavedFile:
    """Write `report` to the first unused path of report.md, report-2.md and so on. Blocking.

    Args:
        report: The report.
        path: The requested path. Its suffix selects the format.
        replaceable_digests: By path, the digests of earlier saves that may be overwritten while they are unmodified.

    Raises:
        SettingsError: `path` is invalid.
        ExportError: The format cannot hold the report.
        StorageError: The write failed.
    """
    format_name = validate_output_path(path).name
    try:
        exported_file = export_report(_save_images(report, path.parent) if format_name == "md" else report, format_name)
        saved_path = _write_new_file(path, exported_file.data, replaceable_digests or {})
    except OSError as error:
        raise StorageError(f"The report could not be saved to {path}: {error.strerror}.") from error
    notices = [] if saved_path == path else [f"{path} exists and was left as it is."]
    return SavedFile(saved_path, _compute_file_digest(exported_file.data), notices + exported_file.warnings)


def _save_images(report: Report, directory: Path) -> Report:
    """Save the images that the Markdown links to in `directory`, and return `report` with links to those files."""
    markdown = report.markdown
    for name, data in report.images.items():
        if (link := f"]({quote(name)})") in markdown or (link := f"]({name})") in markdown:
            path = _write_new_file(directory / PurePath(name).name, data, {}, can_reuse_identical=True)
            markdown = markdown.replace(link, f"]({quote(path.name)})")
    return replace(report, markdown=markdown)


def _compute_file_digest(data: bytes) -> str:
    return compute_digest(data.decode(errors="backslashreplace"))


def _write_new_file(
    path: Path, data: bytes, replaceable_digests: Mapping[str, str], *, can_reuse_identical: bool = False
) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        target_path = path if number == 1 else path.with_stem(f"{path.stem}-{number}")
        if target_path.is_dir():
            continue
        if can_reuse_identical and target_path.is_file() and target_path.read_bytes() == data:
            break
        digest = replaceable_digests.get(str(target_path))
        is_replaceable = digest and target_path.is_file() and _compute_file_digest(target_path.read_bytes()) == digest
        try:
            with target_path.open("wb" if is_replaceable else "xb") as file:
                file.write(data)
        except FileExistsError:
            continue
        break
    return target_path
