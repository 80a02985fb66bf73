"""Writes a report as one HTML page, with its evidence, task timeline and cost, that loads no external resource."""

from collections import defaultdict

from jinja2 import Environment, PackageLoader, StrictUndefined

from babyagi.export.formats import ExportedFile
from babyagi.export.html.body import build_data_uri, render_body
from babyagi.export.html.evidence import get_evidence_id, render_evidence
from babyagi.export.html.timeline import TIMELINE_WIDTH_PX, build_timeline
from babyagi.export.labels import describe_derivation, describe_reference, describe_status, get_web_url, sanitize_text
from babyagi.export.tokens import parse_report
from babyagi.reports import Report


def write_report(report: Report) -> ExportedFile:
    body_html = render_body(report, link_to_evidence=True)
    data_uris = {name: build_data_uri(name, content) for name, content in report.images.items()}
    environment = Environment(
        loader=PackageLoader("babyagi.export.html", ""), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    page = environment.get_template("page.html").render(
        report=report,
        status_line=describe_status(report),
        body_html=body_html,
        figures={name: data_uri for name, data_uri in data_uris.items() if data_uri and data_uri not in body_html},
        evidence_by_reference=_render_evidence_by_reference(report),
        tasks=report.tasks,
        timeline=build_timeline(report.tasks),
        width=TIMELINE_WIDTH_PX,
        get_web_url=get_web_url,
        describe_reference=describe_reference,
        describe_derivation=describe_derivation,
    )
    return ExportedFile(sanitize_text(page).encode())


def _render_evidence_by_reference(report: Report) -> dict[int, dict[str, str]]:
    """Return, by reference number and then by element id, the evidence of each claim that cites the reference."""
    evidence: dict[int, dict[str, str]] = defaultdict(dict)
    for token in (child for block in parse_report(report) for child in block.children or []):
        if token.type == "citation" and (claim := token.meta["claim"]):
            reference = token.meta["reference"]
            element_id = get_evidence_id(token.meta["claim_index"], reference)
            evidence[reference.number][element_id] = render_evidence(reference, claim)
    return evidence
