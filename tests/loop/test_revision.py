"""`tell` revises a finished report."""

import re
from pathlib import Path

import lxml.html
import pytest
from langchain_core.runnables import RunnableLambda

from babyagi import BabyAGI
from tests.fakes.model import FakeError, make_tool_call_reply
from tests.fakes.table_worker import COLUMNS, publish_suppliers, script_table
from tests.fakes.web import make_article
from tests.journal.test_formats import write_sqlite_journal
from tests.loop.reply_scripts import DONE_PLAN, get_executed_tasks, make_plan, script_by_role

ROWS = ["| Ash | 11 [2] | 1901 [2] |", "| Birch | 12 [3] | 1902 [3] |"]


@pytest.fixture
def original(model, web):
    """A finished run. Its report has a sentence on line 1, a table on lines 3 to 6, and a sentence on line 8."""
    web.pages["/region"] = make_article("Region", "The region has 40 towns. Its river is 310 km long.")
    web.pages["/ash"] = make_article("Ash", "Ash has 11 bridges. Ash was founded in 1901.")
    web.pages["/birch"] = make_article("Birch", "Birch has 12 bridges. Birch was founded in 1902.")
    web.pages["/cedar"] = make_article("Cedar", "Cedar has 13 bridges.")
    web.results |= {"towns": ["/region", "/ash", "/birch"], "Cedar": ["/cedar"]}
    region, ash, birch = (f"({web.url}/{name})" for name in ("region", "ash", "birch"))
    report = (
        f"The region has 40 towns. {region}\n\n| Town | Bridges | Founded |\n|---|---|---|\n"
        f"| Ash | 11 {ash} | 1901 {ash} |\n| Birch | 12 {birch} | 1902 {birch} |\n\nIts river is 310 km long. {region}"
    )
    plan = make_plan({"name": "Find towns", "query": "towns"}, assumptions=["Road bridges only"])
    model.responder = script_by_role(plan=[plan, DONE_PLAN], execute=report)
    outcome = BabyAGI().run("Count the bridges. Save it as memo.md")
    assert all(row in outcome.report for row in ROWS)
    model.requests.clear()
    return outcome


def revise(model, reply, request="Make it shorter"):
    model.responder = script_by_role(write=reply, plan=make_plan(revises_report=True))
    return BabyAGI().tell(request)


def get_cited_spans(outcome):
    report = outcome.document
    return {report.body[claim.start : claim.end]: claim.evidence[0].span for claim in report.claims if claim.evidence}


def test_revision_copies_lines_and_keeps_the_earlier_version(model, command, original):
    outcome = revise(model, "{{3-6}}")
    (request,) = model.requests
    assert "{{5}} | Ash | 11 [2]" in request.text and "Make it shorter" in request.text
    assert outcome.report.startswith("| Town |") and all(row in outcome.report for row in ROWS)
    assert [source["number"] for source in outcome.sources] == [2, 3] and "/region" not in outcome.report
    assert "Assumed: Road bridges only" in outcome.report and outcome.report.endswith("\n\nSearched with SerpAPI.\n")
    assert outcome.report.count("Verification of") == 1 and "of 4 cited claims" in outcome.report
    assert get_cited_spans(outcome).items() < get_cited_spans(original).items()
    assert (outcome.status, outcome.document.revised_version) == ("finished", 1)
    assert outcome.document.title == "Count the bridges."
    assert command("show", "--version", 1).out == Path("memo.md").read_text() == original.report
    assert Path("memo-2.md").read_text() == outcome.report


def test_reworded_lines_are_verified(model, original):
    outcome = revise(model, "{{3-6}}\n\nBirch has 12 bridges. [3] The river is 999 km long. [1] It floods. [9]")
    assert "Birch has 12 bridges. [3] The river is 999 km long. [1] [not in source: 999" in outcome.report
    assert "[9]" not in outcome.report
    assert get_cited_spans(outcome)["Birch has 12 bridges. [3]"] == "Birch has 12 bridges."


def test_retyped_rows_are_restored(model, original):
    outcome = revise(
        model, "| Town | Bridges | Founded |\n|---|---|---|\n| Birch | a dozen | 1902 |\n| Ash | 17 [2] | 1901 |"
    )
    assert f"{ROWS[1]}\n{ROWS[0]}" in outcome.report


def test_replaced_row_is_verified(model, original):
    outcome = revise(model, "{{1-4}}\n{{replace 5}} | Ash | 17 [2] | 1901 [2] |\n{{6-8}}", "Ash has the wrong count")
    assert re.search(r"\| Ash \| 17 \[2\] \[not in source: 17\] \| 1901 \[2\] \|\n\| Birch", outcome.report)


def test_columns_are_selected_with_their_evidence(model, original):
    outcome = revise(model, "{{1}}\n{{3-6 columns 1,3}}\n{{8}}", "Remove the bridges column")
    assert "[1]\n\n| Town | Founded |\n|---|---|\n| Ash | 1901 [2] |\n| Birch | 1902 [3] |\n\nIts" in outcome.report
    assert get_cited_spans(outcome)["1902 [3]"] == "Birch was founded in 1902."
    assert "12 [3]" not in get_cited_spans(outcome)


def test_addition_researches_only_the_new_facts(model, web, original):
    model.responder = script_by_role(
        plan=[make_plan({"name": "Find Cedar", "query": "Cedar"}, revises_report=True), DONE_PLAN],
        execute=f"Cedar has 13 bridges. ({web.url}/cedar)",
        write=f"{{{{1-6}}}}\n| Cedar | 13 ({web.url}/cedar) | not found |\n\n{{{{8}}}}",
    )
    outcome = BabyAGI().tell("Add Cedar to the table")
    assert f"{ROWS[1]}\n| Cedar | 13 [4] | not found |" in outcome.report and f"<{web.url}/cedar>" in outcome.report
    assert get_executed_tasks(model) == ["Find Cedar"]


def test_question_gets_its_own_answer(model, web, original):
    model.responder = script_by_role(plan=make_plan(), write=f"Birch has 12 bridges. ({web.url}/birch)")
    outcome = BabyAGI().tell("Which has more?")
    assert outcome.report.startswith("Birch has 12 bridges. [1]") and outcome.document.revised_version is None
    assert not Path("memo-2.md").exists()


@pytest.mark.parametrize("reply", ["{{70-80}}", FakeError(400)])
def test_failed_revision_keeps_the_text_and_resumes(model, original, reply):
    outcome = revise(model, reply)
    assert outcome.stop_reason == "revision_failed" and outcome.report == original.report
    model.responder = script_by_role(write="{{1}}")
    outcome = BabyAGI().resume()
    assert outcome.status == "finished" and "40 towns" in outcome.report and "| Ash" not in outcome.report


def test_computed_figure_survives_rewording(model, web):
    web.pages["/ash"] = make_article("Ash", "Ash has 1,100 bridges. Ash has 3,300 residents.")
    web.results["Ash"] = ["/ash"]

    def cite_calculation(request):
        label = re.findall(r"\[S\d+\]", request.text)[-1]
        return f"Bridges and residents together come to 4,400. {label}\n\nThat is all."

    model.responder = script_by_role(
        plan=[make_plan({"name": "Add", "query": "Ash"}), DONE_PLAN],
        execute=[make_tool_call_reply("calculate", expression="1100 + 3300"), cite_calculation],
    )
    marks = re.search(r"4,400\. (\S+)", BabyAGI().run("Add the bridges and residents of Ash").report)[1]
    outcome = revise(model, f"Together: 4,400. {marks}")
    assert outcome.report.startswith(f"Together: 4,400. {marks}\n")
    assert outcome.document.claims[0].derivations[0].expression == "1100 + 3300"
    _, card = lxml.html.fromstring(outcome.export("html")).find_class("card")  # The input, then the calculation.
    assert [mark.text for mark in card.find_class("span")] == ["Ash has 1,100 bridges.", "Ash has 3,300 residents."]
    assert card.text_content().count("1100 + 3300 = 4400. Inputs: 1100 [1]; 3300 [1]") == 1


def test_table_larger_than_the_context_window_keeps_every_row(model):
    rows = [f"| Vendor {number} | {'long description ' * 3}|" for number in range(1000)]
    table = "\n".join(["| Vendor | Text |", "|---|---|", *rows])
    model.responder = script_by_role(plan=[make_plan("A"), DONE_PLAN])
    BabyAGI(task_execution_chain=RunnableLambda(lambda _: f"A long opening.\n\n{table}")).run("List vendors")
    model.responder = script_by_role(write="Short.\n{{3-1004}}")
    outcome = BabyAGI(context_tokens=16_000).tell("Make it shorter")
    assert "{{1004}} | Vendor 999" in model.requests[-1].text and "Vendor 500" not in model.requests[-1].text
    assert outcome.report.startswith(f"Short.\n\n{table}")


def test_limit_keeps_the_text(model, original):
    outcome = BabyAGI().tell("Make it shorter", budget=original.cost)
    assert (outcome.stop_reason, outcome.report) == ("budget", original.report)


def test_format_1_report_is_revised(model):
    write_sqlite_journal("finished")
    outcome = revise(model, "{{1}}")
    assert outcome.status == "finished" and outcome.claims[0].evidence[0].span in outcome.report


def test_spreadsheet_follows_the_revised_rows_of_a_table_job(model, web):
    model.responder = script_table()
    first_name, second_name = (record["Name"] for record in publish_suppliers(web, 2))
    lines = BabyAGI().run("Supplier review", rows=[first_name, second_name], columns=COLUMNS).report.split("\n")
    number = next(number for number, line in enumerate(lines, 1) if line.startswith(f"| {first_name} |"))
    reply = f"{{{{1-{number - 1}}}}}\n{{{{{number + 1}}}}}\n{{{{{number}}}}}"
    model.responder = script_table(other=script_by_role(write=reply))
    rows = BabyAGI().tell("Sort it by staff, largest first").export("csv").decode().splitlines()
    assert [row.split(",")[:3] for row in rows[1:]] == [[second_name, "Oslo", "101"], [first_name, "Oslo", "100"]]
