"""Requested files and stored versions, from the command and Python."""

import json
import subprocess
import sys
import zipfile
from functools import partial
from pathlib import Path

import docx
import lxml.html
import pytest
import typst

from babyagi import BabyAGI
from tests.fakes.model import make_tool_call_reply
from tests.fakes.researcher import publish_town_pages
from tests.journal.samples import ASH_FACT
from tests.journal.test_formats import write_sqlite_journal
from tests.loop.reply_scripts import DONE_PLAN, make_plan, script_by_role

TABLE = "| Setting | Default |\n|---|---|\n| retries | 3 |\n| workers | 32 |"


@pytest.fixture
def objective(model, web):
    model.responder = script_by_role()
    return publish_town_pages(web, ["Towna"], ["Townb"])[0]


def script_answer(model, answer, **brief):
    model.responder = script_by_role(plan=[make_plan("A", **brief), DONE_PLAN], execute=answer, write=answer)


def read_word_text(path):
    return "\n".join(paragraph.text for paragraph in docx.Document(path).paragraphs)


def test_named_files_and_output_are_all_saved(command, objective):
    status, _, stderr = command("--objective", f"{objective}. Save it as memo.docx and memo.bib", "--output", "r.pdf")
    assert status == 0 and stderr.count("Saved ") == 3
    assert read_word_text("memo.docx").startswith(f"{objective}.\n")
    assert "Towna has 11 bridges. [1]" in read_word_text("memo.docx")
    assert Path("memo.bib").read_text().count("@misc") == 2
    assert Path("r.pdf").read_bytes().startswith(b"%PDF")


def test_spreadsheet_name_asks_for_a_table(command, model):
    script_answer(model, TABLE)
    assert command("--objective", "List the settings as settings.csv").status == 0
    assert Path("settings.csv").read_text() == "Setting,Default\nretries,3\nworkers,32\n"
    assert all("Markdown table" in model.get_requests(role)[0].text for role in ("plan", "execute"))


def test_planner_finds_a_name_in_another_language(command, model):
    script_answer(model, TABLE, save_as="werte.csv")
    assert command("--objective", "Liste die Werte auf und speichere sie als werte.csv").status == 0
    assert Path("werte.csv").exists() and "Markdown table" in model.get_requests("execute")[0].text


@pytest.mark.parametrize(("name", "reason"), [("settings.csv", "has no table"), ("settings.yaml", "cannot be written")])
def test_run_says_why_a_file_was_not_made(command, model, name, reason):
    script_answer(model, "There are two settings.")
    status, stdout, stderr = command("--objective", f"List the settings as {name}")
    assert status == 3 and "two settings" in stdout and reason in stderr and "objective is met" not in stderr
    assert not Path(name).exists()


@pytest.mark.parametrize(
    ("request_text", "reason"),
    [
        ("Plan a talk. Save it as talk.pptx", "can be saved as .md"),
        ("Plan a talk. Save it as plain/talk.docx", "not a writable directory"),
        ("เปรียบเทียบปั๊มความร้อน. Save it as talk.pdf", "no font for Thai"),
    ],
)
def test_impossible_file_is_refused_before_any_request(command, model, monkeypatch, request_text, reason):
    monkeypatch.setattr(typst, "Fonts", partial(typst.Fonts, include_system_fonts=False))
    Path("plain").touch()
    status, _, stderr = command("--objective", request_text)
    assert status == 2 and reason in stderr and not model.requests


def test_tell_saves_without_rewriting(command, model, objective):
    agi = BabyAGI()
    outcome, request_count = agi.run(objective), len(model.requests)
    assert command("tell", "save it as a.docx").status == 0
    assert agi.tell("Now save it as b.docx").report == outcome.report
    assert read_word_text("a.docx") == read_word_text("b.docx") == read_word_text(outcome.save("c.docx"))
    assert len(model.requests) == request_count
    assert "no report version 2" in command("show", "--version", 2).err


def test_follow_up_need_not_fit_the_earlier_output(command, model):
    script_answer(model, TABLE)
    command("--objective", "List the settings", "--output", "settings.xlsx")
    model.responder = script_by_role(plan=make_plan(), write="Workers.")
    assert command("tell", "Which is larger?").status == 0
    assert "Markdown table" not in model.get_requests("write")[-1].text


def test_each_version_has_its_own_status_and_cost(command, model, objective):
    command("--objective", objective, "--max-tasks", 1)
    command("resume", "--max-tasks", 5)
    model.responder = script_by_role(plan=make_plan(), write="Townb.")
    total_cost = BabyAGI().tell("Which has more?").cost
    for version in (1, 2, 3):
        command("show", "--version", version, "--output", f"{version}.json")
    partial_report, report, answer = (json.loads(Path(f"{version}.json").read_text()) for version in (1, 2, 3))
    assert [each["status"] for each in (partial_report, report, answer)] == ["partial", "finished", "finished"]
    assert 0 < partial_report["cost"] < report["cost"] and report["cost"] + answer["cost"] == pytest.approx(total_cost)
    assert "Partial: the limit of 1 tasks" in command("show", "--version", 1, "--html").out


def test_format_1_run_exports_with_its_cited_sentences(command):
    write_sqlite_journal("finished")
    for suffix in ("html", "docx", "pdf", "json", "bib"):
        assert command("show", "--version", 1, "--output", f"old.{suffix}").status == 0
    page = lxml.html.fromstring(Path("old.html").read_bytes())
    assert ASH_FACT in [mark.text for card in page.find_class("card") for mark in card.find_class("span")]
    assert ASH_FACT in read_word_text("old.docx")


def test_chart_reaches_every_format_that_holds_pictures(command, model):
    Path("sales.csv").write_text("Shop,Amount\nAsh,5\nBirch,7\n")
    chart_call = make_tool_call_reply("create_chart", sql="SELECT * FROM sales", kind="bar", title="Sales")
    model.responder = script_by_role(plan=[make_plan("Chart it"), DONE_PLAN], execute=[chart_call, TABLE], write=TABLE)
    objective = "Chart sales. Save it as out/r.md, out/r.docx and out/r.xlsx"
    assert command("--objective", objective, "--files", "sales.csv").status == 0
    assert command("show", "--output", "out/again.md").status == 0
    (chart_path,) = Path("out").glob("*.png")
    assert f"![Sales]({chart_path.name})" in Path("out/again.md").read_text()
    assert len(docx.Document("out/r.docx").inline_shapes) == 1
    assert "xl/media/image1.png" in zipfile.ZipFile("out/r.xlsx").namelist()


def test_guidance_can_name_a_file(command, objective):
    command("--objective", objective, "--max-tasks", 1)
    assert BabyAGI().tell("Use full sentences, and save it as memo.docx", max_tasks=5).status == "finished"
    assert "Townb has 12 bridges" in read_word_text("memo.docx")


def test_show_loads_no_model_library(command, objective):
    command("--objective", objective)
    script = "import sys; from babyagi.cli.app import run_command; run_command(['show', '--html']); print(*sys.modules)"
    stdout = subprocess.check_output([sys.executable, "-c", script], encoding="utf-8")
    assert "Towna has 11 bridges" in stdout and "langchain_core" not in stdout.split()
