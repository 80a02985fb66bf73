"""Rows that change after a table job has started: in the file or directory of `rows`, or by a message."""

from pathlib import Path

import pytest

from babyagi import BabyAGI
from tests.fakes.table_worker import list_row_requests, publish_suppliers, script_table

ROWS_PATH = Path("suppliers.csv")


@pytest.fixture
def names(model, web):
    model.responder = script_table()
    return [record["Name"] for record in publish_suppliers(web, 5)]


def write_rows(*lines):
    ROWS_PATH.write_text("\n".join(lines))


def start_job(**settings):
    return BabyAGI(workers=1, **settings).run("Supplier review", rows=ROWS_PATH, columns="Staff (number)")


def list_values(outcome):
    return [tuple(record.values()) for record in outcome.table]


@pytest.mark.parametrize(("max_tasks", "request_count"), [(100, 2), (1, 3)])
def test_only_new_and_edited_rows_are_researched(model, web, names, max_tasks, request_count):
    write_rows("Name,Contract", *(f"{name},old" for name in names[:4]))
    start_job(max_tasks=max_tasks)
    write_rows("Name,Contract", f"{names[4]},Nightjar", f"{names[3]},old", f"{names[1]},new", f"{names[0]},old")
    model.requests.clear()
    outcome = BabyAGI(max_tasks=100).resume()
    expected_values = [(names[4], "Nightjar", 104), (names[3], "old", 103), (names[1], "new", 101)]
    assert list_values(outcome) == [*expected_values, (names[0], "old", 100)]
    assert outcome.status == "finished" and len(list_row_requests(model)) == request_count
    assert "Rows unchanged: 2 of 4; new or edited: 2." in outcome.report
    model.requests.clear()
    assert BabyAGI().resume().report == outcome.report and not model.requests


def test_changes_made_by_messages_survive_a_new_input_column(model, names):
    write_rows("Name,Contract", f"{names[0]},old")
    start_job()
    update = {
        "rows": [names[1]],
        "removed_columns": ["Contract"],
        "columns": [{"name": "Headquarters", "type": "text"}],
    }
    model.responder = script_table(update=update)
    BabyAGI().tell("Add a row and a column, and remove the contract")
    write_rows("Name,Contract,Owner", f"{names[0]},old,Legal")
    model.requests.clear()
    assert list_values(BabyAGI().resume()) == [(names[0], "Legal", 100, "Oslo"), (names[1], None, 101, "Oslo")]
    assert not model.requests


def test_missing_file_keeps_the_stored_rows(names):
    write_rows("Name", *names[:2])
    start_job(max_tasks=1)
    ROWS_PATH.unlink()
    outcome = BabyAGI(max_tasks=100).resume()
    assert list_values(outcome) == [(names[0], 100), (names[1], 101)] and "may be out of date" in outcome.report


def test_document_added_to_the_directory_becomes_a_row(model, names):
    (directory := Path("contracts")).mkdir()
    (directory / "b.txt").write_text("Bolt requires notice of 30 days.")
    BabyAGI().run("Contract review", rows=directory, columns="Notice period (days)")
    (directory / "a.txt").write_text("Acme requires notice of 45 days.")
    model.requests.clear()
    assert list_values(BabyAGI().resume()) == [("a.txt", 45), ("b.txt", 30)] and len(list_row_requests(model)) == 1


def test_revision_that_removes_a_row_omits_the_outdated_cell_count(model, names):
    write_rows("Name", *names[:2])
    assert "Cells: 2 found" in start_job().report
    model.responder = script_table(other=lambda request: "{{1-3}}")
    report = BabyAGI().tell("Remove the last row").report
    assert names[1] not in report and "Cells:" not in report and "## Notes" not in report
