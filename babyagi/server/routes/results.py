"""Routes that serve a run's reports and output files from the journal."""

import re
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Depends, Query, Response

from babyagi import reports
from babyagi.api.reports import load_report
from babyagi.api.tables import load_table
from babyagi.errors import NotFoundError
from babyagi.export import FORMATS, FormatName, export_report
from babyagi.export.file_names import create_file_name
from babyagi.export.html import render_body, render_markdown
from babyagi.server.routes.dependencies import RunDependency, ServiceDependency
from babyagi.server.run_detail import get_output_files
from babyagi.server.schemas import Draft, Report

MARKDOWN_TABLE_PATTERN = re.compile(r"(?:^\|.*\n?)+", re.MULTILINE)
router = APIRouter(prefix="/runs/{run_id}", tags=["results"])


def _load_report(
    run: RunDependency,
    service: ServiceDependency,
    number: Annotated[int | None, Query(ge=1, description="Which of the run's reports; the latest by default.")] = None,
) -> reports.Report:
    return load_report(service.reader, run, number)


ReportDependency = Annotated[reports.Report, Depends(_load_report)]


def _make_attachment(content: bytes, name: str, media_type: str) -> Response:
    """Return `content` as an attachment, so that no script in it runs in the service's origin."""
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    return Response(content, media_type=media_type, headers={"Content-Disposition": disposition})


def _render_text(report: reports.Report) -> str:
    """Render the body without a table job's table. Blanking its characters keeps the claims' offsets valid."""
    if report.table and (tables := MARKDOWN_TABLE_PATTERN.findall(report.body)):
        table_text = max(tables, key=len)
        report = replace(report, body=report.body.replace(table_text, " " * (len(table_text) - 1) + "\n", 1))
    return render_body(report)


@router.get("/draft")
def read_draft(run: RunDependency, service: ServiceDependency) -> Draft:
    """Returns the verified lines of the report that is being written."""
    markdown = service.reader.get_draft(run.id) if run.status == "running" else ""
    return Draft(markdown=markdown, html=render_markdown(markdown))


@router.get("/report")
def read_report(report: ReportDependency) -> Report:
    formats = [
        name
        for name, file_format in FORMATS.items()
        if (report.table or not file_format.needs_table)
        and (name != "bib" or any(reference.address for reference in report.references))
    ]
    return Report.model_validate(vars(report) | {"html": _render_text(report), "formats": formats})


@router.get(
    "/report.{format}",
    response_class=Response,
    responses={200: {"content": {file_format.media_type: {} for file_format in FORMATS.values()}}},
)
def download_report(report: ReportDependency, format: FormatName) -> Response:
    """Downloads a report as a file named after its objective. Excel and CSV need a report that has a table."""
    data = export_report(report, format).data
    return _make_attachment(data, create_file_name(report, format), FORMATS[format].media_type)


@router.get("/table")
def read_table(run: RunDependency, service: ServiceDependency) -> reports.ResultTable:
    """Returns a table job's table with the cells filled so far. The `cells_filled` events update it."""
    return load_table(service.reader, run)


@router.get(
    "/files/{name:path}", response_class=Response, responses={200: {"content": {"application/octet-stream": {}}}}
)
def download_file(run: RunDependency, name: str, service: ServiceDependency) -> Response:
    """Downloads one of the run's `files`."""
    blob_key = get_output_files(service.reader, run.id).get(name)
    if blob_key is None or (content := service.reader.get_blob(blob_key)) is None:
        raise NotFoundError(f"Run {run.id} wrote no such file.")
    return _make_attachment(content, PurePosixPath(name).name, "application/octet-stream")
