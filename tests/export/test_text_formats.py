"""JSON and BibTeX files."""

import base64
import json

import pytest

from babyagi.errors import ExportError
from babyagi.export import export_report
from babyagi.reports import Reference, Report
from tests.export.samples import REFERENCES, STAFF_SENTENCE, create_memo


def test_json_has_claims_and_images():
    data = json.loads(export_report(report := create_memo(), "json").data)
    assert data["claims"][1]["evidence"][0]["span"] == STAFF_SENTENCE
    assert base64.b64decode(data["images"]["chart.png"]) == report.images["chart.png"]


def test_bibtex_has_one_escaped_entry_per_document():
    fields = {"title": r"Pumps & 5% }\input", "publisher": "Flow", "date": "2024-03", "authors": ["Ana Núñez", "Li Wu"]}
    pages = [Reference(page, f"https://a.example/{{a}}.pdf#page={page}", doi="10.1/a_b", **fields) for page in (3, 7)]
    references = [*pages, Reference(8, "https://b.example", **fields), REFERENCES[1]]
    first, second = export_report(Report("Title", "", references), "bib").data.decode().split("\n\n")
    assert first.splitlines() == [
        "@article{nunez2024pumps,",
        "  author = {Ana Núñez and Li Wu},",
        r"  title = {{Pumps \& 5\% \textbraceright{}\textbackslash{}input}},",
        "  journal = {Flow},",
        "  year = {2024},",
        "  doi = {10.1/a_b},",
        "  url = {https://a.example/%7Ba%7D.pdf},",
        "  note = {Cited at pages 3, 7},",
        "}",
    ]
    assert second.startswith("@misc{nunez2024pumps-2,")


def test_bibtex_is_refused_without_references():
    with pytest.raises(ExportError, match="cites no document"):
        export_report(Report("Title", "Text"), "bib")
