import asyncio
from pathlib import Path

import pytest

from babyagi.chains.table.cells import CellAnswer
from babyagi.errors import SettingsError
from babyagi.loop.table.columns import ColumnSpec, parse_columns
from babyagi.loop.table.rows import inline_rows, load_rows
from babyagi.loop.table.values import create_cell, unify_units
from babyagi.reports import Cell, Claim, Column, ResultTable
from babyagi.settings import Settings


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A, B (number),, C (Yes / No); D (date)", [("A",), ("B", "number"), ("C", "boolean"), ("D", "date")]),
        ("Notice (days), Sales (in $bn)", [("Notice", "number", "days"), ("Sales", "number", "$bn")]),
        ("Price (number, USD per seat)", [("Price", "number", "USD per seat")]),
        ("Sales (2022, audited), CEO (name)", [("Sales (2022, audited)",), ("CEO (name)",)]),
        ('"City, country", Over 1,000 staff (yes/no)', [("City, country",), ("Over 1,000 staff", "boolean")]),
        ("Mass (kg), Mass (lb), A, a", [("Mass (kg)", "number", "kg"), ("Mass (lb)", "number", "lb"), ("A",)]),
        ("本社、従業員数（number）", [("本社",), ("従業員数", "number")]),
    ],
)
def test_columns_are_parsed_with_their_types_and_units(text, expected):
    assert parse_columns(Settings.load(columns=text).columns) == [ColumnSpec(*fields) for fields in expected]


@pytest.mark.parametrize(
    ("settings", "expected_error"),
    [
        ({"columns": ", ,"}, "should name a column"),
        ({"columns": list(map(str, range(51)))}, "at most 50 columns"),
        ({"rows": []}, "1 to 20,000 rows"),
        ({"rows": range(20_001)}, "has 20,001"),
        ({"rows": {"Name": "Acme"}}, "a list of names or of records"),
    ],
)
def test_invalid_rows_and_columns_are_refused(settings, expected_error):
    with pytest.raises(SettingsError, match=expected_error):
        Settings.load(**settings)


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"Contact name": "Kim", "Vendor name": "Acme"}, "Vendor name"),
        ({"Name": "Kim", "Company": "Acme"}, "Company"),
        ({"Name": "Widget", "Vendor": "Acme"}, "Name"),
        ({"Nr.": "L-1042", "Mail": "kim@example.com", "Betrieb": "Acme"}, "Betrieb"),
        ({"Supplier": "1042", "Name": "Acme"}, "Name"),
        ({"ISBN": "978-3-16-148410-0"}, "ISBN"),
    ],
)
def test_the_name_column_is_the_rows_subject(record, expected):
    assert load_rows(Settings.load(objective="Review these companies", rows=[record])).name_column == expected


@pytest.mark.parametrize(
    ("answer", "column_unit", "expected"),
    [
        ({"value": "1,577", "scale": "million", "unit": "USD"}, "$bn", (1.577, "$bn")),
        ({"value": "$1.1 billion"}, "USD million", (1100, "USD million")),
        ({"value": "-10,192", "scale": "millions", "unit": "USD million"}, "USD million", (-10192, "USD million")),
        ({"value": 9497578, "scale": "thousand", "unit": "USD"}, "USD million", (9497.578, "USD million")),
        ({"value": "1.3", "scale": "million"}, "", (1_300_000, "")),
        ({"value": "3", "unit": "months"}, "days", (90, "days")),
        ({"value": "18", "unit": "months"}, "years", (1.5, "years")),
        ({"value": "10", "unit": "miles"}, "km", (16.0934, "km")),
        ({"value": "10", "unit": "business days"}, "days", (10, "business days")),
        ({"value": "10", "unit": "SEK"}, "NOK", (10, "SEK")),
        ({"value": "12.5%"}, "%", (12.5, "%")),
        ({"value": "51-200"}, "", ("51-200", "")),
        ({"value": "1,5"}, "", ("1,5", "")),
    ],
)
def test_a_number_is_converted_only_where_the_factor_is_fixed(answer, column_unit, expected):
    cell = create_cell(CellAnswer(column=1, **answer), Column("A", "number", column_unit), Claim("", "supported"))
    assert (cell.value, cell.unit) == expected


@pytest.mark.parametrize("first_line", ["Port", "Name", "Rotterdam"])
def test_a_list_without_a_header_keeps_its_first_name(first_line):
    Path("ports.txt").write_text("\n".join(dict.fromkeys([first_line, "Rotterdam", "Hamburg"])))
    rows = load_rows(Settings.load(objective="Compare the ports", rows="ports.txt"))
    assert [record[rows.name_column] for record in rows.records] == ["Rotterdam", "Hamburg"]


def test_an_empty_name_column_is_refused_so_that_no_other_is_searched_for():
    Path("rows.csv").write_text("Id,Supplier,Country\n1,,Norway\n2,,Italy\n")
    with pytest.raises(SettingsError, match="whose column Supplier is empty"):
        load_rows(Settings.load(rows="rows.csv"))


def test_paths_become_records_for_a_worker_on_another_machine():
    Path("rows.csv").write_text("Name,Id\nAcme,007\n")
    Path("contracts").mkdir()
    Path("contracts/a b.txt").write_text("A contract.")
    assert asyncio.run(inline_rows(Settings.load(rows="rows.csv"))).rows == [{"Name": "Acme", "Id": "007"}]
    settings = asyncio.run(inline_rows(Settings.load(rows="contracts")))
    assert (settings.rows, settings.files) == ([{"Document": "a b.txt"}], [Path("contracts").absolute()])


def test_a_column_without_a_unit_takes_its_most_common_one():
    rows = [[Cell("found", value, unit)] for value, unit in [(2, "weeks"), (30, "days"), (60, "days")]]
    table = unify_units(ResultTable([Column("Notice", "number")], rows))
    assert (table.columns[0].unit, [row[0].value for row in table.rows]) == ("days", [14, 30, 60])
