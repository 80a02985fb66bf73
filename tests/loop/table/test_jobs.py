import csv
import datetime
import json
import re
from pathlib import Path
from typing import Literal

import pytest
from openpyxl import load_workbook
from pydantic import BaseModel, Field

from babyagi import BabyAGI, events
from babyagi.errors import BabyAGIError, SettingsError
from babyagi.loop.table_state import TableState
from tests.fakes.model import FakeError, make_tool_call_reply
from tests.fakes.pdf import make_pdf
from tests.fakes.table_worker import (
    COLUMNS,
    answer_row,
    get_requested_columns,
    list_row_requests,
    publish_company,
    publish_suppliers,
    script_table,
)
from tests.fakes.web import WebResponse
from tests.loop.reply_scripts import DONE_PLAN, echo_task, make_plan, script_by_role


@pytest.fixture(autouse=True)
def table_model(model, web):
    model.responder = script_table()


def list_names(records):
    return [record["Name"] for record in records]


def run_suppliers(records, **settings):
    return BabyAGI(**settings).run("Supplier review", rows=list_names(records), columns=COLUMNS)


def test_csv_rows_keep_their_columns_order_duplicates_and_blank_names(command, model, web):
    first, second = list_names(publish_suppliers(web, 2))
    lines = ["Id,Supplier,Note", f"007,{second},Project Nightjar", "008,,=1+1", f"009,{first},a|b", f"009,{first},a|b"]
    Path("suppliers.csv").write_text("\n".join(lines))
    result = command("--objective", "Review", "--rows", "suppliers.csv", "--columns", COLUMNS, "--output", "out.xlsx")
    assert result.status == 0, result.err
    rows = list(load_workbook("out.xlsx").worksheets[0].iter_rows(values_only=True))
    assert [row[:6] for row in rows] == [
        ("Id", "Supplier", "Note", "Headquarters", "Staff", "ISO 27001"),
        ("007", second, "Project Nightjar", "Oslo", 101, False),
        ("008", None, "=1+1", "not found", "not found", "not found"),
        *[("009", first, "a|b", "Oslo", 100, True)] * 2,
    ]
    assert f"| 009 | {first} | a\\|b | Oslo [2] | 100 [2] | yes [2] |" in result.out
    assert "Rows with a blank Supplier, which were not researched: 1." in result.out
    assert sorted(web.searches) == [f"{name} Headquarters Staff ISO 27001" for name in (first, second)]
    assert len(list_row_requests(model)) == 2


def test_other_columns_reach_the_model_but_no_search_engine(model, web):
    publish_company(web, "Acme", "is based in Oslo")

    def leak_note(request):
        if request.tools and "needs approval" not in request.text:
            return make_tool_call_reply("web_search", query="Acme Nightjar staff")
        return {"cells": [*answer_row(request)["cells"], {"column": 2, "value": "", "query": "Nightjar"}]}

    model.responder = script_table(answer=leak_note)
    rows = [{"Company": "Acme", "Note": "Project Nightjar"}]
    run = BabyAGI().run("Review", rows=rows, columns="Headquarters, Staff (number)")
    assert run.table == [rows[0] | {"Headquarters": "Oslo", "Staff": None}]
    assert "Note: Project Nightjar" in list_row_requests(model)[0].text and "needs approval" in model.requests[-1].text
    assert web.searches == ["Acme Headquarters Staff", "Acme Staff"]


def test_only_missing_cells_are_searched_for_again(model, web):
    publish_company(web, "Acme", "is based in Oslo", query="Acme Headquarters")
    publish_company(web, "Acme", "employs 1,200 people", query="Acme head count")

    def propose_query(request):
        cells = answer_row(request)["cells"]
        return {"cells": cells if request.tools else [*cells, {"column": 2, "value": "", "query": "head count"}]}

    model.responder = script_table(answer=propose_query)
    run = BabyAGI().run("Review", rows=["Acme"], columns=COLUMNS)
    assert run.status == "finished"
    assert run.table == [{"Name": "Acme", "Headquarters": "Oslo", "Staff": 1200, "ISO 27001": None}]
    assert sorted(web.searches[1:]) == ["Acme ISO 27001", "Acme head count"]
    assert get_requested_columns(list_row_requests(model)[1]) == ["Staff", "ISO 27001"]
    staff, certification = run.result_table.rows[0][2:]
    assert (staff.claim.verdict, certification.status) == ("supported", "not_found")
    assert "employs 1,200 people" in staff.claim.evidence[0].span
    assert run.sources[staff.claim.evidence[0].reference_number - 1]["address"] == f"{web.url}/page-1"
    assert [run.document.body[claim.start : claim.end] for claim in run.claims] == ["Oslo [1]", "1200 [2]"]


def test_a_column_named_like_the_users_fills_only_its_blanks(web):
    publish_company(web, "Acme", "is based in Oslo")
    rows = [{"Name": "Acme", "Headquarters": None, "Id": 1}, {"Name": "Bolt", "Headquarters": "Rome", "Id": 2}]
    run = BabyAGI().run("Review", rows=rows, columns="headquarters")
    assert [list(record.values()) for record in run.table] == [["Acme", "Oslo", 1], ["Bolt", "Rome", 2]]
    assert web.searches == ["Acme Headquarters"]


def test_a_column_has_one_unit_and_scale_and_shows_disagreement(web):
    publish_company(web, "Acme", "had revenue of USD 1.2 billion")
    publish_company(web, "Bolt", "had revenue of USD 450,000")
    publish_company(web, "Core", "had revenue of EUR 2 billion")
    publish_company(web, "Dyna", "had revenue of USD 7 million")
    publish_company(web, "Dyna", "had revenue of USD 9 million")
    publish_company(web, "Edge", "had revenue of USD 3 billion", "had revenue of USD 3,000 million")
    run = BabyAGI().run("Review", rows=["Acme", "Bolt", "Core", "Dyna", "Edge"], columns="Revenue (USD millions)")
    cells = [row[1] for row in run.result_table.rows]
    assert [cell.value for cell in cells] == [1200, 0.45, 2000, None, 3000]
    assert [cell.unit for cell in cells[:3]] == ["USD millions", "USD millions", "EUR million"]
    assert [(each.value, each.claim.verdict) for each in cells[3].alternatives] == [(7, "supported"), (9, "supported")]
    assert "| Dyna | sources disagree: 7 [4]; 9 [5] |" in run.report
    assert "Revenue has values in EUR million, which have no fixed conversion." in run.report


@pytest.mark.parametrize(("is_corrected", "expected"), [(True, 120), (False, None)])
def test_a_value_that_its_source_lacks_is_retried_then_marked(model, web, is_corrected, expected):
    publish_company(web, "Acme", "employs 120 people")

    def invent_value(request):
        (cell,) = answer_row(request)["cells"]
        return {"cells": [cell if is_corrected and "Rejected: 999" in request.text else cell | {"value": 999}]}

    model.responder = script_table(answer=invent_value)
    run = BabyAGI().run("Review", rows=["Acme"], columns="Staff (number)")
    assert run.table[0]["Staff"] == expected
    assert ("999 [1] [not in source: 999]" in run.report) != is_corrected


def test_a_computed_cell_has_its_formula(model, web):
    publish_company(web, "Acme", "employs 120 people in Oslo", "employs 45 people in Rome")
    answer = {"cells": [{"column": 1, "value": "165", "sources": ["S1"], "formula": "120+45"}]}
    model.responder = script_table(answer=lambda request: answer)
    run = BabyAGI().run("Review", rows=["Acme"], columns="Staff (number)")
    claim = run.result_table.rows[0][1].claim
    assert (run.table[0]["Staff"], claim.verdict, claim.derivations[0].expression) == (165, "supported", "120+45")
    assert "Inputs: 120 [1]" in run.report


def write_contracts(**texts):
    Path("contracts").mkdir()
    for name, text in texts.items():
        Path(f"contracts/{name} (signed).txt").write_text(text)


def test_a_document_row_is_answered_from_that_document_alone(command, model, web):
    filler = "\n\n".join(f"Clause {number}. The parties shall keep records of item {number}." for number in range(2500))
    write_contracts(
        a=f"{filler}\n\nEnding this agreement requires notice of 3 months.\n\n{filler}",
        b="Termination requires notice of 2 weeks.",
        c="This agreement says nothing of its end.",
    )

    def borrow_source(request):
        is_silent = request.task.endswith("c (signed).txt")
        borrowed_cell = {
            "column": 1,
            "value": "2",
            "unit": "weeks",
            "sources": ["S1", "S2", "file:b%20%28signed%29.txt"],
        }
        own_labels = re.findall(r"^\[(S\d+)\]", request.text, re.M)
        borrowed_cell["sources"] = [source for source in borrowed_cell["sources"] if source not in own_labels]
        return {"cells": [borrowed_cell]} if is_silent else answer_row(request)

    plan = {"columns": [{"name": "Notice period", "type": "number", "queries": ["ending requires notice"]}]}
    model.responder = script_table(plan=plan, answer=borrow_source)
    arguments = ["--rows", "contracts", "--columns", "Notice period (days)", "--output", "terms.csv"]
    result = command("--objective", "Contract review", *arguments)
    assert result.status == 0, result.err
    assert re.findall(r"^\| (\w) \(signed\).txt \| (\d+|not found)", result.out, re.M) == [
        ("a", "90"),
        ("b", "14"),
        ("c", "not found"),
    ]
    assert list(csv.reader(Path("terms.csv").read_text("utf-8-sig").splitlines()))[1][:2] == ["a (signed).txt", "90"]
    assert [len(set(re.findall(r"Source: (\S+)", each.text))) for each in list_row_requests(model)] == [1, 1, 1]
    assert not web.searches


def test_a_long_pdf_shows_its_first_page_and_the_pages_for_each_column(model):
    pages = [[f"Paragraph {page}.{line} describes the premises in detail." for line in range(30)] for page in range(40)]
    pages[0][0], pages[17][3], pages[33][3] = "Report of Acme", "Acme employs 120 people.", "Acme is based in Oslo."
    Path("reports").mkdir()
    Path("reports/acme.pdf").write_bytes(make_pdf(list(map("\n".join, pages))))
    columns = [{"name": "Staff", "queries": ["employs people"]}, {"name": "Headquarters", "queries": ["based in"]}]
    model.responder = script_table(plan={"columns": [column | {"type": "text"} for column in columns]})
    run = BabyAGI().run("Review", rows="reports", columns="Staff (number), Headquarters")
    assert [(cell.value, cell.claim.evidence[0].page) for cell in run.result_table.rows[0][1:]] == [
        (120, 18),
        ("Oslo", 34),
    ]
    (request,) = list_row_requests(model)
    assert "Report of Acme" in request.text and "Paragraph 25.1 " not in request.text


def test_a_small_model_answers_one_column_at_a_time_without_tools(model, web):
    records = publish_suppliers(web, 1)
    assert run_suppliers(records, small_model=True).table == records
    assert [(len(get_requested_columns(each)), each.tools) for each in list_row_requests(model)] == [(1, [])] * 3


def test_a_changed_document_is_researched_again_on_resume(model):
    write_contracts(a="It requires notice of 30 days.", b="It requires notice of 60 days.")
    assert BabyAGI().run("Review", rows="contracts", columns="Notice period (days)", max_tasks=1).status == "partial"
    Path("contracts/a (signed).txt").write_text("It now requires notice of 45 days.")
    assert [record["Notice period"] for record in BabyAGI().resume(max_tasks=5).table] == [45, 60]


def test_default_limits_follow_the_row_count_and_events_rebuild_the_table(model, web):
    records, history = publish_suppliers(web, 105), []
    run = run_suppliers(records, on_event=history.append)
    assert (run.status, run.table, run.spend.searches) == ("finished", records, 105)
    live_table = TableState(events.parse_events(json.loads(json.dumps([each.to_json() for each in history]))))
    assert [[cell.value for cell in row] for row in live_table.build_table().rows] == [
        list(record.values()) for record in records
    ]
    (projection,) = re.findall(r"Projected cost: about \$([\d.]+)", str(history))
    assert float(projection) == pytest.approx(run.cost, rel=0.15)


@pytest.mark.parametrize(("limit", "value"), [("--budget", 0.006), ("--max-tasks", 5), ("--max-searches", 5)])
def test_a_limit_delivers_a_partial_table_that_resume_fills(command, model, web, limit, value):
    records = publish_suppliers(web, 20)
    Path("rows.csv").write_text("\n".join(["Name", *list_names(records)]))
    arguments = ["--rows", "rows.csv", "--columns", COLUMNS, "--output", "out.csv", "--workers", 2]
    result = command("--objective", "Review", *arguments, limit, value)
    assert result.status == 3 and "not researched yet" in result.out and "Oslo [1]" in result.out
    assert len(Path("out.csv").read_text("utf-8-sig").splitlines()) == 21
    if limit == "--budget":
        assert model.billed_dollars <= value and "resume with a higher --budget" in result.err
    Path("rows.csv").unlink()
    assert BabyAGI().resume(budget=1, max_tasks=50, max_searches=50).table == records
    assert len(list_row_requests(model)) == len(web.searches) == 20
    assert "not researched yet" not in Path("out.csv").read_text("utf-8-sig")


def test_a_failed_row_stays_pending_until_resume(model, web):
    records = publish_suppliers(web, 2)
    web.search_faults = [WebResponse({"error": "Unsupported query"}, status=400)]
    run = run_suppliers(records, workers=1)
    assert (run.status, run.stop_reason) == ("partial", "rows_failed")
    assert [row[1].status for row in run.result_table.rows] == ["pending", "found"]
    assert BabyAGI().resume().table == records and len(list_row_requests(model)) == 2


def test_tell_adds_a_column_or_a_row_and_pays_for_those_cells_only(model, web):
    publish_company(web, "Acme", "is based in Oslo", "was founded on 1987-05-04")
    publish_company(web, "Bolt", "is based in Rome", "was founded on 2001-01-31")
    BabyAGI().run("Review", rows=["Acme"], columns="Headquarters")
    model.responder = script_table(update={"columns": [{"name": "Founded", "type": "date"}], "rows": ["acme", "Bolt"]})
    run = BabyAGI(workers=1).tell("Add a column with the founding date, and a row for Bolt")
    assert run.table == [
        {"Name": "Acme", "Headquarters": "Oslo", "Founded": datetime.date(1987, 5, 4)},
        {"Name": "Bolt", "Headquarters": "Rome", "Founded": datetime.date(2001, 1, 31)},
    ]
    requested_columns = list(map(get_requested_columns, list_row_requests(model)))
    assert requested_columns == [["Headquarters"], ["Founded"], ["Headquarters", "Founded"]]
    model.responder = script_table(update={"removed_columns": ["Headquarters"]})
    assert list(BabyAGI().tell("Remove the headquarters").table[0]) == ["Name", "Founded"]
    assert len(list_row_requests(model)) == 3


def test_tell_on_a_partial_table_adds_the_column_to_every_row(model, web):
    records = publish_suppliers(web, 2)
    BabyAGI().run("Review", rows=list_names(records), columns="Headquarters", max_tasks=1)
    model.responder = script_table(update={"columns": [{"name": "Staff", "type": "number"}]})
    run = BabyAGI().tell("Add a column for staff", max_tasks=10)
    assert [list(record.values())[1:] for record in run.table] == [["Oslo", 100], ["Oslo", 101]]


def test_a_question_about_the_table_is_answered_from_its_stored_rows(command, model, web):
    records = publish_suppliers(web, 2)
    run_suppliers(records)
    model.responder = script_table(other=script_by_role(plan=DONE_PLAN, write="The second."))
    run = BabyAGI().tell("Which is larger?")
    assert run.report.startswith("The second.") and run.table == records
    assert f"{records[1]['Name']}, Staff: 101 ({web.url}/page-1)" in model.requests[-1].text
    assert "Headquarters: Oslo" in command("memory", "list", "--json").out


def test_a_follow_up_is_answered_if_the_table_planner_fails(model, web):
    run_suppliers(records := publish_suppliers(web, 1))
    model.responder = script_table(other=script_by_role(plan=DONE_PLAN, write="It is in Oslo."))
    model.script = [FakeError(400, "The request was refused", code="content_policy_violation")]
    history = []
    run = BabyAGI(on_event=history.append).tell("Where is it?")
    assert run.report.startswith("It is in Oslo.") and run.table == records and "were not changed" in str(history)


def test_the_planner_chooses_a_table_and_a_summary_opens_it(model, web):
    records = publish_suppliers(web, 3)
    columns = [{"name": "Staff", "type": "number"}]
    plan = {"columns": columns, "rows": list_names(records), "row_header": "Vendor", "needs_summary": True}
    summary = f"{records[2]['Name']} employs 102 people ({web.url}/page-2)."
    first_plan = make_plan(is_table=True, requirements=["Staff of each"])
    model.responder = script_table(plan=plan, other=script_by_role(plan=first_plan, write=summary))
    run = BabyAGI().run(f"Compare these vendors on staff: {', '.join(list_names(records))}")
    assert run.table == [{"Vendor": record["Name"], "Staff": record["Staff"]} for record in records]
    assert re.match(r"Firmaaac employs 102 people\.? \[1\]\.?\n\n\| Vendor \| Staff \|\n", run.report)
    assert "| Firmaaac | 102 [1] |" in run.report and "Not confirmed" not in run.report
    assert (run.status, len(model.get_requests("plan"))) == ("finished", 1)


def test_a_task_discovers_the_rows(model, web):
    records = publish_suppliers(web, 2)
    publish_company(web, "The registry", "lists Firmaaaa and Firmaaab", query="List the suppliers")
    other = script_by_role(execute="Firmaaaa and Firmaaab.")
    model.responder = script_table(plan={"discovery_task": "List the suppliers"}, rows=list_names(records), other=other)
    run = BabyAGI().run("Review the suppliers in the registry", columns=COLUMNS)
    assert run.table == records and run.tasks[0].name == "List the suppliers"


def test_a_table_without_rows_falls_back_to_a_task_or_is_refused(model):
    other = script_by_role(plan=[make_plan(is_table=True), DONE_PLAN], execute=echo_task)
    model.responder = script_table(other=other)
    run = BabyAGI().run("Write a poem", depth="quick")
    assert (run.table, run.status, [task.name for task in run.tasks]) == (None, "finished", ["Write a poem"])
    with pytest.raises(BabyAGIError, match="No rows were found for the table: pass --rows"):
        BabyAGI().run("Write a poem", columns="Length")


def test_given_rows_and_columns_survive_a_failed_table_planner(model, web):
    records = publish_suppliers(web, 1)
    model.script = [FakeError(400, "The request was refused", code="content_policy_violation")]
    assert run_suppliers(records).table == records


def test_pydantic_fields_are_columns(model, web):
    class Supplier(BaseModel):
        headquarters: Literal["Oslo", "Rome"]
        staff: int | None = Field(description="Full-time employees")
        iso_27001: bool

    (record,) = publish_suppliers(web, 1)
    run = BabyAGI().run("Review", rows=[record["Name"]], columns=Supplier)
    assert Supplier(**run.table[0]) == Supplier(headquarters="Oslo", staff=100, iso_27001=True)
    assert "One of: Oslo, Rome" in model.requests[-1].text and "Full-time employees" in model.requests[-1].text


def test_custom_tools_fill_the_cells(model, web):
    def look_up_company(company: str) -> str:
        """Return the registry's entry."""
        return f"{company} employs 77 people."

    def call_tool(request):
        return (
            answer_row(request)
            if "employs" in request.text
            else make_tool_call_reply("look_up_company", company="Acme")
        )

    model.responder = script_table(answer=call_tool)
    run = BabyAGI(tools=[look_up_company], approve=True).run("Review", rows=["Acme"], columns="Staff (number)")
    assert run.table == [{"Name": "Acme", "Staff": 77}] and not web.searches
    with pytest.raises(SettingsError, match="cannot use task_execution_chain"):
        BabyAGI(task_execution_chain=BabyAGI()).run("Review", rows=["Acme"], columns="Staff")


def test_a_reviewer_can_drop_a_row(web):
    class KeepLastTask:
        def edit(self, brief, tasks):
            return [tasks[-1].name]

    run = run_suppliers(publish_suppliers(web, 2), review=KeepLastTask())
    assert [record["Staff"] for record in run.table] == [None, 101]


@pytest.mark.parametrize(
    ("name", "content", "expected_error"),
    [("absent.csv", None, "does not exist"), ("empty.csv", "", "empty.csv, which"), (".env", "A=1", "protected")],
)
def test_a_bad_rows_file_is_refused_before_any_request(command, model, name, content, expected_error):
    if content is not None:
        Path(name).write_text(content)
    result = command("--objective", "Review", "--rows", name, "--columns", "Staff")
    assert (result.status, model.requests) == (2, []) and expected_error in result.err
