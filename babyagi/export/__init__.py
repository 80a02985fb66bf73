"""Writes a `Report` in each output format. A format's library is imported on first use."""

from babyagi.export.formats import FORMATS, ExportedFile, Format, FormatName, export_report, get_format

__all__ = ["FORMATS", "ExportedFile", "Format", "FormatName", "export_report", "get_format"]
