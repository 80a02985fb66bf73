"""Excel and CSV files."""

import csv
from datetime import datetime
from io import BytesIO, StringIO

import openpyxl
import pytest

from babyagi.errors import ExportError
from babyagi.export import export_report
from babyagi.reports import Report
from tests.export.samples import (
    MARKUP_TEXTS,
    SQL,
    STAFF_SENTENCE,
    URL,
    create_markup_report,
    create_memo,
    create_table_job,
    format_table,
)


def open_workbook(report):
    return openpyxl.load_workbook(BytesIO(export_report(report, "xlsx").data))


def read_csv(report):
    return list(csv.reader(StringIO(export_report(report, "csv").data.decode("utf-8-sig"))))


def create_column_report(texts, header="Value"):
    return Report("Title", format_table([header], [[text] for text in texts]))


def test_markdown_table_has_typed_cells_and_evidence():
    workbook = open_workbook(create_memo())
    assert workbook.sheetnames == ["Next steps", "Sources", "Report", "Charts"]
    table = workbook["Next steps"]
    assert list(table.values)[1:] == [
        ("Acme", 1200, 4.5, 0.125, True, datetime(2026, 3, 1)),
        ("3M", 61500, 1_200_000, 0.03, False, datetime(2025, 5, 4)),
        ("Zeta", "not found", 7, 0.8, True, "not found"),
    ]
    assert [table[name].number_format for name in ("C2", "D2")] == ['"$"#,##0.00', "#,##0.0%"]
    assert table["B2"].comment.text == f"Supported\n“{STAFF_SENTENCE}”\n[1] About Acme\n{URL}"
    assert "Not supported by the source" in table["B3"].comment.text
    assert workbook["Sources"]["C2"].hyperlink.target == URL
    assert SQL in workbook["Sources"]["G3"].value


def test_csv_keeps_units_sources_and_warnings():
    assert read_csv(create_memo()) == [
        ["Supplier", "Staff", "Price ($)", "Share (%)", "Certified", "Audited", "Sources", "Notes"],
        ["Acme", "1200", "4.50", "12.5", "TRUE", "2026-03-01", URL, ""],
        ["3M", "61500", "1200000", "3", "FALSE", "2025-05-04", URL, "Staff: not in source: 61,500"],
        ["Zeta", "", "7", "80", "TRUE", "", "", "Staff: not found; Audited: not found"],
    ]


def test_table_job_keeps_its_types_and_statuses():
    table = open_workbook(create_table_job())["Table"]
    assert list(table.values)[1:] == [
        ("007", 1200, datetime(2026, 3, 1)),
        ("=1+1", "sources disagree: 1200; 900", "not found"),
    ]
    assert STAFF_SENTENCE in table["B2"].comment.text
    assert STAFF_SENTENCE in table["B3"].comment.text
    assert read_csv(create_table_job())[2] == [
        "'=1+1",
        "",
        "",
        URL,
        "Staff: sources disagree: 1200; 900; Audited: not found",
    ]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1.200", "3,5"], [1200, 3.5]),
        (["1.200", "3.5"], [1.2, 3.5]),
        (["1.200", "3.500"], ["1.200", "3.500"]),
        (["1 200,50 €", "−3,00 €"], [1200.5, -3]),
        (["-$5", "$2.5bn", "$40K"], [-5, 2.5e9, 40_000]),
        (["1,23,456", "12"], [123456, 12]),
        (["30 days", "1 day", "10-20 days"], [30, 1, "10-20 days"]),
        (["5 m", "7 m"], [5, 7]),
        (["007", "012"], ["007", "012"]),
        (["3M", "7 Eleven", "1Password"], ["3M", "7 Eleven", "1Password"]),
        (["12345678901234567", "1"], ["12345678901234567", 1]),
        (["01/02/2024", "1.2.3"], ["01/02/2024", "1.2.3"]),
        (["1850-01-02"], ["1850-01-02"]),
    ],
)
def test_column_types(texts, expected):
    assert [value for (value,) in open_workbook(create_column_report(texts))["Table"].values][1:] == expected


def test_version_column_is_text():
    assert open_workbook(create_column_report(["3.10"], "Python version"))["Table"]["A2"].value == "3.10"


def test_csv_lists_differing_units_in_a_column():
    assert read_csv(create_column_report(["$5", "-€6"])) == [["Value", "Value unit"], ["5", "$"], ["-6", "€"]]


@pytest.mark.parametrize("text", MARKUP_TEXTS)
def test_text_is_not_a_formula(text):
    workbook = open_workbook(report := create_markup_report(text))
    assert [workbook["Table"][name].value for name in ("A1", "A2")] == [text, text]
    cells = [cell for sheet in workbook for row in sheet for cell in row]
    assert not [cell for cell in cells if cell.data_type == "f" or cell.hyperlink]
    assert read_csv(report)[1][0] == (f"'{text}" if text[0] in "=+@" else text)


def test_several_tables():
    tables = [format_table(headers, [["a"] * len(headers)]) for headers in (["A", "B"], ["C"], ["A", "B"])]
    report = Report("Title", "".join(f"## Q1/Q2: 'sales' [draft]\n\n{table}\n" for table in tables))
    assert open_workbook(report).sheetnames[:2] == ["Q1 Q2 sales draft", "Q1 Q2 sales draft 2"]
    assert read_csv(report) == [["A", "B"], ["a", "a"], ["a", "a"]]
    assert "1 of 3 were left out" in export_report(report, "csv").warnings[0]


@pytest.mark.parametrize("format_name", ["csv", "xlsx"])
def test_report_without_a_table_is_refused(format_name):
    with pytest.raises(ExportError, match="no table"):
        export_report(Report("Title", "Only text."), format_name)
