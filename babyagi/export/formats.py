"""The registry of output formats."""

from dataclasses import dataclass, field
from importlib import import_module
from pathlib import PurePath
from typing import Literal

from babyagi.reports import Report

type FormatName = Literal["md", "html", "docx", "pdf", "xlsx", "csv", "json", "bib"]


@dataclass(frozen=True)
class ExportedFile:
    data: bytes
    warnings: list[str] = field(default_factory=list)  # What the file omits, as text for the user.


@dataclass(frozen=True)
class Format:
    name: FormatName
    media_type: str
    module: str  # The module of this package that defines `write_report(report) -> ExportedFile`.
    other_suffixes: tuple[str, ...] = ()
    needs_table: bool = False

    @property
    def suffixes(self) -> tuple[str, ...]:
        return f".{self.name}", *self.other_suffixes


_OFFICE_TYPE = "application/vnd.openxmlformats-officedocument"
FORMATS: dict[str, Format] = {
    file_format.name: file_format
    for file_format in (
        Format("md", "text/markdown", "markdown", (".markdown", ".txt")),
        Format("html", "text/html", "html.page", (".htm",)),
        Format("docx", f"{_OFFICE_TYPE}.wordprocessingml.document", "word"),
        Format("pdf", "application/pdf", "pdf"),
        Format("xlsx", f"{_OFFICE_TYPE}.spreadsheetml.sheet", "excel", needs_table=True),
        Format("csv", "text/csv", "csv_table", needs_table=True),
        Format("json", "application/json", "json_report"),
        Format("bib", "application/x-bibtex", "bibtex"),
    )
}


def get_format(path: PurePath) -> Format | None:
    """Return the format that the suffix of `path` selects, or None."""
    return next((each for each in FORMATS.values() if path.suffix.lower() in each.suffixes), None)


def export_report(report: Report, format_name: FormatName) -> ExportedFile:
    """Convert `report` to a file's content. Blocking; reads no file but fonts, and makes no request.

    Raises:
        ExportError: The format cannot hold this report, as CSV cannot hold a report with no table.
    """
    module = import_module(f"{__package__}.{FORMATS[format_name].module}")
    exported_file: ExportedFile = module.write_report(report)
    return exported_file
