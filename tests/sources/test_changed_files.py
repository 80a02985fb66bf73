import re
from dataclasses import replace

import pytest

from babyagi import BabyAGI
from babyagi.sources import parsers
from tests.fakes.model import make_tool_call_reply
from tests.fakes.table_worker import list_row_requests, script_table
from tests.loop.reply_scripts import DONE_PLAN, EMPTY_PLAN, get_executed_tasks, make_plan, script_by_role


def quote_amounts(request):
    """Answer with the amounts in the prompt, so that a stale recalled result shows."""
    if request.task == "Look at the pool":
        return "The pool is heated (file:pool.txt)."
    return " ".join(f"{fact} (file:rent.txt)." for fact in re.findall(r"The rent is \d+ euros", request.text)[:1])


@pytest.fixture
def input_directory(tmp_path, model):
    (directory := tmp_path / "docs").mkdir()
    (directory / "rent.txt").write_text("The rent is 900 euros.")
    (directory / "pool.txt").write_text("The pool is heated.")
    tasks = [{"name": f"Look at the {name}", "read": f"file:{name}.txt"} for name in ("rent", "pool")]
    model.responder = script_by_role(
        plan=[make_plan(*tasks, {"name": "Restate it", "offline": True, "after": [1]}), EMPTY_PLAN],
        execute=quote_amounts,
        write=quote_amounts,
    )
    return directory


@pytest.mark.parametrize("max_tasks", [100, 2])
def test_results_from_an_edited_file_are_redone_once(model, input_directory, max_tasks):
    assert "900" in BabyAGI(files=[input_directory], max_tasks=max_tasks, workers=1).run("Describe the flat").report
    (input_directory / "rent.txt").write_text("The rent is 950 euros.")
    model.requests.clear()
    report = BabyAGI(max_tasks=100).resume().report
    assert get_executed_tasks(model) == ["Look at the rent", "Restate it"]
    assert not any("is 900" in request.text for request in model.get_requests("execute"))
    assert "950 euros" in report and "900" not in report and "read again: rent.txt" in report
    model.requests.clear()
    assert "950 euros" in BabyAGI().resume().report and get_executed_tasks(model) == []


def test_redone_task_emits_a_notice_and_no_failure(model, input_directory):
    BabyAGI(files=[input_directory], workers=1).run("Describe the flat")
    (input_directory / "rent.txt").write_text("The rent is 950 euros.")
    events = []
    BabyAGI(on_event=events.append).resume()
    assert "A file changed, so task 1 is redone." in [event.text for event in events if event.type == "notice"]
    assert "task_failed" not in {event.type for event in events}


def test_rewriting_a_file_with_the_same_content_redoes_nothing(model, input_directory):
    BabyAGI(files=[input_directory], workers=1).run("Describe the flat")
    (input_directory / "rent.txt").write_text("The rent is 900 euros.")
    model.requests.clear()
    assert "read again" not in BabyAGI().resume().report and get_executed_tasks(model) == []


def test_newer_parser_does_not_count_as_an_edit(model, input_directory, monkeypatch):
    BabyAGI(files=[input_directory], workers=1).run("Describe the flat")
    parse_original = parsers.parse

    async def parse_with_title(*args, **kwargs):
        return replace(await parse_original(*args, **kwargs), title="New title")

    monkeypatch.setattr(parsers, "parse", parse_with_title)
    monkeypatch.setattr("babyagi.sources.files.PARSER_VERSION", 99)
    model.requests.clear()
    report = BabyAGI().resume().report
    assert "New title" in report and "read again" not in report and get_executed_tasks(model) == []


@pytest.mark.parametrize("pattern", [None, "*.txt"])
def test_results_from_a_removed_file_are_flagged(model, input_directory, pattern):
    paths = sorted(input_directory.glob(pattern)) if pattern else [input_directory]
    BabyAGI(files=paths, workers=1).run("Describe the flat")
    (input_directory / "rent.txt").unlink()
    report = BabyAGI().resume().report
    assert "900 euros" in report and "may be out of date: rent.txt" in report


def test_task_with_an_effect_is_flagged_and_not_repeated(model, input_directory):
    payments = []

    def pay_rent() -> str:
        payments.append(900)
        return "Paid."

    model.responder = script_by_role(
        plan=[make_plan({"name": "Pay the rent", "read": "file:rent.txt"}), DONE_PLAN],
        execute=[make_tool_call_reply("pay_rent"), "The rent is 900 euros (file:rent.txt)."],
    )
    agent = BabyAGI(files=[input_directory], extra_tools=[pay_rent], approve=True)
    verified_report = agent.run("Pay").report
    (input_directory / "rent.txt").write_text("The rent is 950 euros.")
    report = agent.resume().report
    assert payments == [900] and re.search("Not redone.*Pay the rent", report)
    assert verified_report.splitlines()[0] != report.splitlines()[0]  # The stale figure now fails verification.


def test_revision_names_the_changed_file_once(model, input_directory):
    BabyAGI(files=[input_directory], workers=1).run("Describe the flat")
    (input_directory / "rent.txt").write_text("The rent is 950 euros.")
    model.responder = script_by_role(write="{{1}}")
    for _ in range(2):
        report = BabyAGI().tell("Make it shorter").report
        assert report.count("read again: rent.txt") == report.count("may rest on an earlier version") == 1


@pytest.mark.parametrize("is_edited", [True, False])
@pytest.mark.parametrize("is_new_run", [True, False])
def test_query_result_supports_a_claim_only_while_its_file_is_unchanged(model, tmp_path, is_new_run, is_edited):
    (path := tmp_path / "rents.csv").write_text("flat,rent\nA,800\nB,100\n")
    claim = "The total is 900 euros [S1]."  # S1 is the first query's result, also when a new run recalls it.
    query = make_tool_call_reply("query_tables", sql="SELECT sum(rent) AS total FROM rents")
    plans = [make_plan("Add the rents"), DONE_PLAN]
    model.responder = script_by_role(plan=plans.copy(), execute=[query, claim], write=claim)
    agent = BabyAGI(files=[path])
    assert "1 supported" in agent.run("Total the rents").report
    path.write_text(f"flat,rent\nA,{850 if is_edited else 800}\nB,100\n")
    model.responder = script_by_role(plan=plans if is_new_run else DONE_PLAN, execute=claim, write=claim)
    report = (agent.run("Total the rents") if is_new_run else agent.resume()).report
    assert ("not in source: 900" if is_edited else "1 supported") in report


def test_adding_a_column_redoes_only_the_earlier_cells_of_an_edited_document(model, tmp_path):
    (directory := tmp_path / "contracts").mkdir()
    (directory / "a.txt").write_text("Acme requires notice of 30 days. It is based in Oslo.")
    (directory / "b.txt").write_text("Bolt is based in Oslo.")
    model.responder = script_table(update={"columns": [{"name": "Headquarters", "type": "text"}]})
    BabyAGI().run("Contract review", rows=directory, columns="Notice period (days)")
    (directory / "a.txt").write_text("Acme requires notice of 45 days. It is based in Rome.")
    outcome = BabyAGI().tell("Add a column with the headquarters")
    assert [tuple(record.values()) for record in outcome.table] == [("a.txt", 45, "Rome"), ("b.txt", None, "Oslo")]
    assert "Not redone" not in outcome.report and "30 days" not in outcome.report
    model.requests.clear()
    assert BabyAGI().resume().table == outcome.table and not list_row_requests(model)
