"""Writes a report as JSON, with the field names of `Report`."""

import base64
import json
from dataclasses import asdict

from babyagi.export.formats import ExportedFile
from babyagi.reports import Report


def write_report(report: Report) -> ExportedFile:
    images = {name: base64.b64encode(data).decode() for name, data in report.images.items()}
    text = json.dumps(asdict(report) | {"images": images}, ensure_ascii=False, indent=2)
    return ExportedFile(f"{text}\n".encode(errors="replace"))
