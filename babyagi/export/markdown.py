"""Writes a report as Markdown."""

from babyagi.export.formats import ExportedFile
from babyagi.reports import Report


def write_report(report: Report) -> ExportedFile:
    return ExportedFile((report.markdown or report.body).encode(errors="replace"))
