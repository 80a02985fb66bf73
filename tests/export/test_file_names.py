import pytest

from babyagi.export.file_names import create_file_name, find_requested_names, is_save_request, remove_save_request
from babyagi.reports import Report


@pytest.mark.parametrize(
    ("request_text", "expected"),
    [
        ("Compare pumps. Save it as memo.docx.", ["memo.docx"]),
        ("List every setting with its default, as settings.csv", ["settings.csv"]),
        ("Export the table to out/Prices.XLSX and memo.pdf", ["out/Prices.XLSX", "memo.pdf"]),
        ('Put the results in a file called "Q1 review.xlsx"', ["Q1 review.xlsx"]),
        ("Write a summary of the data in sales.csv", []),
        ("Write a report comparing a.csv to b.csv", []),
        ("List files such as package.json", []),
        ("Write a script that dumps its results as out.csv", []),
        ("Explain how to save a dataframe as data.csv", []),
        ("Write a memo on the paper published as https://a.example/paper.pdf", []),
    ],
)
def test_find_requested_names(request_text, expected):
    assert find_requested_names(request_text) == expected


def test_is_save_request():
    assert is_save_request("Please also save the report as x.docx and x.pdf.")
    assert not is_save_request("Shorten it and save it as x.docx")
    assert not is_save_request("Save it")


def test_remove_save_request():
    assert remove_save_request("Compare pumps. Save it as memo.docx.") == "Compare pumps."
    assert remove_save_request("Compare pumps, and save it as memo.docx") == "Compare pumps"


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"title": "Which pump: A/B?"}, "which-pump-a-b.pdf"),
        ({"title": "कंपनी की स्थापना", "version": 2}, "कंपनी-की-स्थापना-v2.pdf"),
        ({"title": "???"}, "report.pdf"),
        ({"title": "word " * 100}, "-".join(["word"] * 12) + ".pdf"),
        ({"title": "Pumps", "objective": "Save it as ../up/memo.docx"}, "memo.pdf"),
    ],
)
def test_create_file_name(fields, expected):
    assert create_file_name(Report(body="", **fields), "pdf") == expected
