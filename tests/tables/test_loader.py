import json
from datetime import date, datetime

import duckdb
import openpyxl
import pytest

from babyagi.tables.loader import read_text_table
from babyagi.tables.schema import TableError

SALES = [("North", date(2024, 1, 31), 1200.5), ("Süd", date(2024, 2, 1), -30.0), ("East", date(2024, 2, 2), 7.25)]
PLAIN = "Region,Date,Amount\nNorth,2024-01-31,1200.5\nSüd,2024-02-01,-30\nEast,2024-02-02,7.25\n"
GERMAN = "Region;Date;Amount\nNorth;31.01.2024;1.200,50 €\nSüd;01.02.2024;-30,00 €\nEast;02.02.2024;7,25 €\n"


def get_names(table):
    return [column.name for column in table.columns]


def save_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return workbook


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", " | "),
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.replace("\n", "\r"),
        PLAIN.encode("utf-16"),
        PLAIN.replace("North", "North\0"),
        GERMAN,
        GERMAN.encode("cp1252"),
        "sep=;\n" + GERMAN,
        "Sales 2024\n" + PLAIN,
        "Sales, first quarter\n\n" + GERMAN,
        "Sales 2024,,\nExported:,2024-03-01,\n,,\n" + PLAIN + ",,\n,,\n",
        PLAIN.replace("\nSüd", "\n\nSüd"),
        PLAIN.replace("\n", ",,\n"),
        "".join(f",{line}\n" for line in PLAIN.splitlines()),
        PLAIN.replace("\nSüd", "\nRegion,Date,Amount\nSüd"),
        PLAIN + "Total,,1177.75\n",
        PLAIN + ",,1177.75\n",
        PLAIN + "Total,,1177.75\nAverage,,392.58\n",
        "# Exported by a, b, and c\n" + PLAIN,
        PLAIN + "\nGrand total,,1177.75\n\nSource: the ledger\n",
        GERMAN + "Summe;;1.177,75 €\n",
        'Region,Date,Amount\nNorth,1/31/2024,"$1,200.50"\nSüd,2/1/2024,($30.00)\nEast,2/2/2024,$7.25\n',
        "Region;Date;Amount\nNorth;31 Jan 2024;1 200,5\nSüd;01-Feb-24;30-\nEast;February 2, 2024;7,25\n",
    ],
)
def test_variants_of_one_table_load_to_the_same_rows(load_tables, select_rows, content):
    table = load_tables(content)[0]
    assert get_names(table) == ["Region", "Date", "Amount"]
    assert select_rows(table) == SALES


@pytest.mark.parametrize(
    ("cells", "expected_values", "expected_unit"),
    [
        (["02134", "10001"], ["02134", "10001"], ""),
        (["+4915112345678", "+4930123456"], ["+4915112345678", "+4930123456"], ""),
        (["1" * 22, "2"], ["1" * 22, "2"], ""),
        (["9007199254740993", "-2"], [9007199254740993, -2], ""),
        (["12.5%", "3 %"], [12.5, 3], "%"),
        (["CHF 1'200.50", "−4"], [1200.5, -4], "CHF"),
        (["₹12,34,567", "₹5"], [1234567, 5], "₹"),
        (["1.234", "5,5"], [1234, 5.5], ""),
        (["1,234", "5.5"], [1234, 5.5], ""),
        (["0,125", "1,250"], [0.125, 1.25], ""),
        (["1e3", "2.5E-1", ".5"], [1000, 0.25, 0.5], ""),
        (["1", "n/a", "", "-", "2"], [1, None, None, None, 2], ""),
        (["NA", "US"], ["NA", "US"], ""),
        (["TRUE", "false"], [True, False], ""),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"], ""),
        (["13/01/24 09:30", "14/01/2024"], [datetime(2024, 1, 13, 9, 30), datetime(2024, 1, 14)], ""),
        (["1/13/2024 1:05:09 PM"], [datetime(2024, 1, 13, 13, 5, 9)], ""),
        (
            ["2024-01-13T23:00:00-02:00", "2024-01-13T01:00:00Z"],
            [datetime(2024, 1, 14, 1), datetime(2024, 1, 13, 1)],
            "",
        ),
        (["2024年1月3日"], [date(2024, 1, 3)], ""),
    ],
)
def test_column_types(load_tables, select_rows, cells, expected_values, expected_unit):
    [table] = load_tables("name\tvalue\n" + "".join(f"x\t{cell}\n" for cell in cells))
    assert [value for _, value in select_rows(table)] == expected_values
    assert table.columns[1].unit == expected_unit


@pytest.mark.parametrize(
    ("content", "expected_value", "expected_note"),
    [
        ("a,b\nx,01/02/2024\ny,05/06/2024\n", date(2024, 2, 1), "01/02/2024 are ambiguous, and were read day first"),
        ("a,b\nx,02/01/2024\ny,03/01/2024\nz,04/01/2024\n", date(2024, 2, 1), "read month first"),
        ("a,b\nx,13/02/2024\ny,02/13/2024\n", "13/02/2024", "mixes day-first and month-first"),
        ("a;b\nx;1.234\ny;5\n", 1234, "1.234 is ambiguous, and was read as a thousands separator"),
        ("a,b\nx,1.234\ny,5\n", 1.234, "1.234 is ambiguous, and was read as a decimal separator"),
        ("a,b\nx,$5\ny,€6\n", 5, "'b' mixes units"),
        ("a,b\nx,pending\ny,6\nz,7\n", None, "1 of 3 values in 'b' are not a number ('pending')"),
        ("a,b\nx,1\ny,2,3\n", 1, "more cells than the header: 1, the first being row 3"),
        ("a,Order date\nx,45322\n", date(2024, 1, 31), "read as a spreadsheet's serial dates"),
        ("a,b\n,kg\nx,1\ny,2\n", 1, "Row 2 was read as the units"),
        ("x,1.5\ny,2.5\n", 1.5, "Row 1 looks like data"),
        ("a,b\nx,1\ny,2\nTotal,4\n", 1, "The total in row 4 is not the sum"),
        ("a,b\nTotal,9\nShell,2\nBP,4\n", 9, "Kept as data, but may be totals"),
    ],
)
def test_ambiguities_are_named(load_tables, select_rows, content, expected_value, expected_note):
    table = load_tables(content)[0]
    assert select_rows(table)[0][1] == expected_value
    assert expected_note in " ".join(table.notes)


def test_other_columns_resolve_an_ambiguity(load_tables, select_rows):
    [table] = load_tables("a\tb\tc\td\n1.234\t0,5\t01/02/2024\t01/31/2024\n")
    assert select_rows(table) == [(1234, 0.5, date(2024, 1, 2), date(2024, 1, 31))]
    assert table.notes == []


def test_rejected_values_and_mixed_units_are_kept_in_extra_columns(load_tables, select_rows):
    [table] = load_tables("c1,c0\npending,$1\n6,€2\n7,€3\n")
    assert get_names(table) == ["c1", "c1 (text)", "c0", "c0 (unit)"]
    assert select_rows(table)[:2] == [(None, "pending", 1, "$"), (6, "6", 2, "€")]


def test_subtotals_move_to_their_own_table(load_tables, select_rows):
    table, totals = load_tables("id,v\n1,10\n2,20\nSubtotal,30\n3,5\n4,6\nWest total,11\nTotal,41\n")
    assert select_rows(table) == [(1, 10), (2, 20), (3, 5), (4, 6)]
    assert (totals.name_suffix, select_rows(totals)) == (
        "totals",
        [("Subtotal", 30), ("West total", 11), ("Total", 41)],
    )
    assert table.notes == ["Totals are not among the data rows: row 4 (Subtotal), row 7 (West total), row 8 (Total)."]


def test_sparse_rows_and_names_with_total_are_data(load_tables, select_rows):
    [table] = load_tables("film,gross\nAlien,3\nTotal Recall,9\nHeat,\n\nJaws,\n")
    assert [film for film, _ in select_rows(table)] == ["Alien", "Total Recall", "Heat", "Jaws"]


def test_headers(load_tables):
    assert get_names(load_tables("a,b,c\n,[kg],$\nx,1,2\ny,3,4\n")[0]) == ["a", "b (kg)", "c ($)"]
    assert get_names(load_tables("Country,2023,2024\nPeru,1,2\n")[0]) == ["Country", "2023", "2024"]
    assert get_names(load_tables(',a,A,"b\n""c"""\nx,1,2,3\n')[0]) == ["column1", "a", "A_2", 'b "c"']
    grouped = ",2023,,2024,\nShop,Q1,Q2,Q1,Q2\nx,1,2,3,4\n"
    assert get_names(load_tables(grouped)[0]) == ["Shop", "2023 Q1", "2023 Q2", "2024 Q1", "2024 Q2"]
    assert load_tables("a,b\n")[0].row_count == 0
    assert load_tables("") == []


def test_single_column_with_decimal_commas(load_tables, select_rows):
    assert select_rows(load_tables("amount\n1,5\n2,25\n")[0]) == [(1.5,), (2.25,)]


def test_stacked_tables(load_tables, select_rows):
    revenue, debt = load_tables("Revenue\nShop,EUR\nA,1\nB,2\n\nDebt\n\nShop,Owed,Due\nA,5,2024-01-01\n")
    assert (revenue.name_suffix, select_rows(revenue)) == ("", [("A", 1), ("B", 2)])
    assert (debt.name_suffix, select_rows(debt)) == ("Debt", [("A", 5, date(2024, 1, 1))])


@pytest.mark.parametrize("row_count", [3000, 70_000])  # The larger file is parsed by DuckDB directly.
@pytest.mark.parametrize(
    ("late_line", "sql", "expected_value", "expected_note"),
    [
        ("7,01/02/2024,1", "sum(code) - 7 * count(*)", 0, "read day first"),
        ("7,01/31/2024,1", "min(day)", date(2024, 1, 2), ""),
        ("007,13/02/2024,1", "min(code)", "007", ""),
        ("7,13/02/2024,0.5", "min(amount)", 0.5, ""),
        ("7,13/02/2024", "count(*) - count(amount)", 1, ""),
        ("7,13/02/2024,void", "count(*) - count(amount)", 1, "not a number ('void')"),
        ("7,31/02/2024,1", "count(*) - count(day)", 1, "not a date ('31/02/2024')"),
        ("code,day,amount,text", "count(*) % 1000", 0, "repeats the header"),
    ],
)
def test_a_row_after_the_sample_changes_the_format(
    load_tables, select_rows, row_count, late_line, sql, expected_value, expected_note
):
    half = "7,01/02/2024,1,some more text here\n" * (row_count // 2)
    late_line += ",x" * (late_line.count(",") == 2)
    [table] = load_tables(f"Title\n\ncode,day,amount,text\n{half}{late_line}\n{half}", "a[1].csv")
    assert select_rows(table, f"SELECT {sql} FROM t") == [(expected_value,)]
    assert table.row_count == row_count + ("header" not in expected_note)
    assert expected_note in " ".join(table.notes) if expected_note else not table.notes


def test_total_of_a_large_file(load_tables, select_rows):
    table, _ = load_tables("name;amount\n" + "a rather long name of a product;0,25\n" * 70_000 + "Total;17.500,00\n")
    assert select_rows(table, "SELECT count(*), sum(amount) FROM t") == [(70_000, 17_500)]


def test_workbook_sheets_formats_and_merged_cells(load_tables, select_rows, tmp_path):
    path = tmp_path / "book.xlsx"
    shops = [["Shops"], [], ["Region", "Zip", "Share", "Cost", "Opened", "Ratio"]]
    shops += [
        ["North", 2134, 0.009, 1.234, date(2024, 1, 2), 1],
        [None, 10001, 1.25, 2400, date(2024, 3, 4), "#DIV/0!"],
    ]
    workbook = save_workbook(path, Shops=shops, Empty=[], Old=[["Item", "Price", "Sum"], ["a", 49, "=B2*2"]])
    sheet = workbook["Shops"]
    sheet.merge_cells("A4:A5")
    for column, number_format in zip("BCD", ["00000", "0.0%", "#,##0 [$€-407]"], strict=True):
        sheet[f"{column}4"].number_format = sheet[f"{column}5"].number_format = number_format
    workbook["Old"].sheet_state = "hidden"
    workbook.save(path)
    table, hidden = load_tables(path)
    assert select_rows(table) == [
        ("North", "02134", 0.9, 1.234, date(2024, 1, 2), 1, "1"),
        ("North", "10001", 125, 2400, date(2024, 3, 4), None, "#DIV/0!"),
    ]
    assert (table.name_suffix, table.title, [column.unit for column in table.columns[2:4]]) == (
        "Shops",
        "Shops",
        ["%", "€"],
    )
    assert "hidden" in hidden.notes[0]
    assert "unsaved result are NULL, the first in row 2" in hidden.notes[1]


def test_side_by_side_tables(load_tables, select_rows, tmp_path):
    rows = [["Shop", "Sales", None, "Tax", "Rate"], ["A", 1, None, "VAT", 19], ["B", 2]]
    save_workbook(tmp_path / "book.xlsx", Sheet=rows)
    assert list(map(select_rows, load_tables(tmp_path / "book.xlsx"))) == [[("A", 1), ("B", 2)], [("VAT", 19)]]


RECORDS = [{"id": "01", "price": {"net": 1.234}}, {"id": "02", "price": {"net": 2}}]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", json.dumps(RECORDS)),
        ("a.json", json.dumps({"meta": {"page": 1}, "result": {"items": RECORDS}})),
        ("a.json", json.dumps([{"page": 1}, RECORDS])),
        ("a.json", "\n".join(map(json.dumps, RECORDS))),
        ("a.jsonl", "\n\n".join(map(json.dumps, RECORDS))),
        ("a.json", json.dumps({"id": ["01", "02"], "price.net": [1.234, 2]})),
        ("a.json", json.dumps({"id": {"0": "01", "1": "02"}, "price.net": {"0": 1.234, "1": 2}})),
        ("a.json", json.dumps({"columns": ["id", "price.net"], "data": [["01", 1.234], ["02", 2]]})),
        ("a.json", json.dumps([["id", "price.net"], ["01", 1.234], ["02", 2]])),
    ],
)
def test_json_shapes(load_tables, select_rows, name, content):
    [table] = load_tables(content, name)
    assert (get_names(table), select_rows(table), table.notes) == (["id", "price.net"], [("01", 1.234), ("02", 2)], [])


def test_json_without_records_has_no_table(load_tables):
    assert load_tables('{"name": "app", "scripts": {"test": "pytest"}}', "package.json") == []


def test_parquet_keeps_its_types(load_tables, select_rows, tmp_path):
    path = tmp_path / "a.parquet"
    duckdb.sql("SELECT '5' AS code, [1, 2] AS items, NULL::INT AS n").write_parquet(str(path))
    assert select_rows(load_tables(path)[0]) == [("5", [1, 2], None)]
    assert read_text_table(path).rows == [(1, ["5", "[1, 2]", ""])]


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("a.csv", 'a,b\nx,1\n"y,2\nz,3\n', "line 3 is not valid CSV: a quotation mark is not closed"),
        ("a.csv", 'a,b\n"y,2\n"z",3\nq,4\n', "line 2 is not valid CSV"),
        ("a.csv", b"\x00\x01\x02", "binary file"),
        ("a.xlsx", b"PK\x03\x04junk", "damaged"),
        ("a.json", '[{"a": 1},\n{"a"}]', "line 2 is not valid JSON"),
        ("a.jsonl", '{"a": 1}\n\n{', "line 3 is not valid JSON"),
        ("a.parquet", "not parquet at all", "magic bytes"),
    ],
)
def test_malformed_files_are_refused(load_tables, name, content, expected_message):
    with pytest.raises(TableError, match=expected_message):
        load_tables(content, name)


def test_read_text_table_keeps_the_spelling_of_cells(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text('Suppliers\n\nName;Zip;Spend\n"A;\nB";01067;1,50 €\nC;;2,00 €\nTotal;;3,50 €\n', encoding="utf-8")
    table = read_text_table(path)
    assert (table.title, table.header, table.header_row_number) == ("Suppliers", ["Name", "Zip", "Spend"], 3)
    assert table.rows == [(4, ["A;\nB", "01067", "1,50 €"]), (6, ["C", "", "2,00 €"])]
    assert table.notes == ("Totals are not among the data rows: row 7 (Total).",)
