"""End-to-end research objectives, verified through the model's requests and the user's output."""

import datetime
import re
from pathlib import Path

from babyagi import BabyAGI
from tests.fakes.model import make_tool_call_reply
from tests.fakes.pdf import make_pdf
from tests.fakes.researcher import publish_town_pages, reply_as_researcher
from tests.fakes.web import WebResponse, make_article
from tests.loop.reply_scripts import DONE_PLAN, EMPTY_PLAN, echo_task, get_executed_tasks, make_plan, script_by_role

METFORMIN_OBJECTIVE = (
    "Research metformin against ageing, reputable sources only, with a recommendation, and save it as metformin.md"
)


def test_research_applies_source_policy_and_seeks_counter_evidence(model, web, command):
    web.pages["/trial"] = make_article("Trial", "Metformin lowered ageing markers by 12%.", date="2025-03-01")
    web.pages["/old"] = make_article("Old", "Metformin stops ageing, an early claim.", date="2009-01-01")
    web.pages["/harm"] = make_article("Harm", "Metformin blunted exercise gains.", date="2024-05-01")
    web.results["ageing"] = [
        {"link": "https://pills.example/buy", "snippet": "Metformin cures ageing"},
        "/trial",
        "/old",
    ]
    web.results["risks"] = ["/harm"]
    web.papers["mortality"] = [{"link": "/paper", "title": "Cohort", "abstract": "No effect on mortality was seen."}]
    web.papers["mortality"][0] |= {"journal": "Ageing Reviews", "date": "2026-02-02"}
    brief = {"only_sites": ["127.0.0.1"], "since": "2020-01-01", "recommends": True, "save_as": "metformin.md"}

    def reply_to_replanning(request):
        is_counter_evidence_request = "evidence against" in request.last_text
        return (
            make_plan({"name": "Find harms", "query": "metformin risks"}) if is_counter_evidence_request else DONE_PLAN
        )

    model.responder = script_by_role(
        plan=[make_plan({"name": "Find trials", "query": "metformin ageing"}, **brief), reply_to_replanning],
        execute=[make_tool_call_reply("web_search", query="metformin mortality", scholarly=True), echo_task],
        write=f"Not yet. Markers fell 12%. ({web.url}/trial) But mortality did not. ({web.url}/paper)",
    )
    Path("metformin.md").write_text("my own notes")
    status, stdout, stderr = command("--objective", METFORMIN_OBJECTIVE)
    prompt_text = "\n".join(request.text for request in model.get_requests("execute"))
    assert "2025-03-01" in prompt_text and "Ageing Reviews | 2026-02-02" in prompt_text
    assert "pills.example" not in prompt_text and "early claim" not in prompt_text
    assert get_executed_tasks(model)[-1] == "Find harms" and "disagreements" in model.get_requests("write")[0].text
    assert status == 0 and "Markers fell 12%. [1] But mortality did not. [2]" in stdout
    assert Path("metformin.md").read_text() == "my own notes"
    assert Path("metformin-2.md").read_text(encoding="utf-8") == stdout and "metformin-2.md" in stderr


def test_save_as_absent_from_objective_is_ignored(model, tmp_path):
    model.responder = script_by_role(plan=[make_plan("A", save_as="README.md"), DONE_PLAN], execute=echo_task)
    BabyAGI().run("Explain letters")
    assert not list(tmp_path.glob("*.md"))


def test_sites_setting_overrides_plan_sites(model, web):
    objective, _ = publish_town_pages(web, ["Towna"])
    model.responder = script_by_role(
        plan=[make_plan({"name": "A", "query": "Towna bridges"}, only_sites=["127.0.0.1"]), EMPTY_PLAN]
    )
    assert BabyAGI(sites="-127.0.0.1").run(objective).stop_reason == "no_sources"
    assert web.count_requests("/towna") == 0


def test_table_has_one_row_per_requirement(model):
    vendors = [f"Vend{chr(97 + index)}x" for index in range(25)]
    brief = {"deliverable": "One table: vendor, USD a month", "requirements": [f"Price of {name}" for name in vendors]}

    def reply_to_replanning(request):
        if "Requirements 20, 21, 22, 23, 24, 25 are still open" in request.last_text:
            return make_plan(*(f"Price {name}" for name in vendors[19:24]), missing=[25])
        answered_requirements = [vendors.index(name) + 1 for name in re.findall(r"Did Price (\w+)", request.text)]
        return make_plan(answered=answered_requirements, done=True)

    def write_rows(request):
        requested_rows = request.last_text.partition("Write rows only for:")[2]
        names = re.findall(r"Vend\wx", requested_rows) or [
            index for index in re.findall(r"Did Price (\w+)", request.text) if index != "Vendcx"
        ]
        return "Here you are:\n| Vendor | USD |\n|---|---|\n" + "".join(f"| {name} | 5 |\n" for name in names)

    model.responder = script_by_role(
        plan=[make_plan(*(f"Price {name}" for name in vendors[:19]), **brief), reply_to_replanning],
        execute=echo_task,
        outline=lambda request: (
            {"columns": ["Vendor", "USD"], **reply_as_researcher(request)}
            | {"sections": [{"title": "Rows", "ids": list(range(offset, offset + 6))} for offset in range(1, 25, 6)]}
        ),
        write=write_rows,
    )
    run = BabyAGI().run("Compare the pricing of these 25 vendors in one table")
    assert all(
        "Deliverable: One table: vendor, USD a month" in request.text for request in model.get_requests("execute")
    )
    (table,) = re.findall(r"(?m)(?:^\|.*\n)+", run.report)
    assert sorted(re.findall(r"Vend\wx", table)) == vendors and table.count("Vendor") == 1
    assert run.stop_reason == "objective_met" and "Not found: Price of Vendyx." in run.report


def test_open_requirement_prevents_objective_met(model):
    model.responder = script_by_role(
        plan=[make_plan("A", requirements=["Height", "Weight"]), make_plan(answered=[1], done=True)], execute=echo_task
    )
    run = BabyAGI().run("Measure it")
    assert run.stop_reason == "nothing_left" and "Not confirmed as answered: Weight." in run.report


def test_contracts_are_read_whole_and_cited_by_page(model, tmp_path):
    directory = tmp_path / "contracts"
    directory.mkdir()
    pages = [f"Section {index} is routine. " * 40 for index in range(30)]
    pages[27] = "Either party may terminate with 90 days of notice."
    (directory / "lease.pdf").write_bytes(make_pdf(pages))
    (directory / "scan.pdf").write_bytes(make_pdf([""]))

    def make_first_plan(request):
        uri, part_count = re.search(r"(file:\S*lease\.pdf)\b.*?(\d+) parts", request.text).groups()
        return make_plan(
            *({"name": f"Part {index}", "read": f"{uri} part {index}"} for index in range(1, int(part_count) + 1))
        )

    def extract_clause(request):
        match = re.search(r"(file:\S+#page=28).*\n(Either.*notice\.)", request.text)
        return f"{match[2]} ({match[1]})" if match else "No clause here."

    model.responder = script_by_role(
        plan=[make_first_plan, EMPTY_PLAN],
        execute=extract_clause,
        write=lambda request: re.search(r"Either.*", request.text)[0],
    )
    run = BabyAGI(files=directory, context_tokens=12000).run("List every termination clause")
    prompt_text = "".join(request.text for request in model.get_requests("execute"))
    assert len(run.tasks) > 1 and all(
        f"Section {index} is routine" in prompt_text for index in range(30) if index != 27
    )
    assert run.report.startswith("Either party may terminate with 90 days of notice. [1]")
    assert run.sources[0]["passages"][0]["page"] == 28
    assert re.search(r"lease\.pdf.*whole", run.report) and re.search(r"scan\.pdf.*scan", run.report)


def test_offline_task_makes_no_search_and_reports_assumptions(model, web):
    model.responder = script_by_role(
        plan=[make_plan("Write the plan", assumptions=["One shop"]), DONE_PLAN], execute="# Plan\nOpen in May."
    )
    run = BabyAGI().run("Write a launch plan for my bakery")
    assert run.report == "# Plan\nOpen in May.\n\n## Notes\n\n- Assumed: One shop.\n"
    assert not web.requests and "Assumed: One shop" in model.get_requests("execute")[0].text


def test_review_asks_three_questions_and_then_lets_the_plan_be_edited(model):
    class FakeReviewer:
        def answer(self, questions):
            self.received_questions = questions
            return ["Kenya", "", ""]

        def edit(self, brief, tasks):
            self.received_state = [task.name for task in tasks], get_executed_tasks(model)
            return ["My own task", "Seeds"]

    first_plan = make_plan("Everything", questions=["Where?", "When?", "Who?", "Why?"])
    model.responder = script_by_role(
        plan=[first_plan, make_plan("Wells", "Seeds"), EMPTY_PLAN], execute=echo_task, order={"order": []}
    )
    reviewer = FakeReviewer()
    BabyAGI(review=reviewer, workers=1).run("Solve world hunger")
    assert (reviewer.received_questions, reviewer.received_state) == (
        ["Where?", "When?", "Who?"],
        (["Wells", "Seeds"], []),
    )
    assert get_executed_tasks(model) == ["My own task", "Seeds"]
    assert "The user adds: Where? Kenya" in model.get_requests("plan")[1].text


def test_since_last_omits_previous_findings(model, web, command):
    today = str(datetime.date.today())
    web.pages["/a"] = make_article("A", "The news is that X opened a mine.", date=today)
    web.pages["/stale"] = make_article("Stale", "Old news of X.", date="2020-01-01")
    web.results["news"] = ["/a", "/stale"]

    def run_daily_objective(writer_reply):
        model.requests.clear()
        first_plan = make_plan({"name": "Find news", "query": "X news"})
        model.responder = script_by_role(
            plan=[first_plan, DONE_PLAN], execute=f"X opened a mine. ({web.url}/a)", write=writer_reply
        )
        return command("--objective", "What is new about X?", "--since-last")

    assert "X opened a mine. [1]" in run_daily_objective("unused").out
    assert run_daily_objective("NOTHING NEW")[:2] == (0, f"Nothing new was found since {today}.\n")
    assert "<already_reported>\nX opened a mine." in model.get_requests("write")[0].text
    assert (
        f"new since {today}" in model.get_requests("plan")[0].text
        and "Old news" not in model.get_requests("execute")[0].text
    )
    web.results.clear()
    assert run_daily_objective("unused")[:2] == (0, f"Nothing new was found since {today}.\n")


def test_continuous_reports_each_cycle_from_fresh_pages_until_a_limit(model, web):
    objective, facts = publish_town_pages(web, ["Towna"])
    model.responder = script_by_role(write=["NOTHING NEW"])
    events = list(BabyAGI(continuous=True, every=0, max_tasks=2).stream(objective))
    reports = [event for event in events if event.type == "report_written"]
    assert [report.stop_reason for report in reports] == ["objective_met", "objective_met", "max_tasks"]
    assert facts[0] in reports[0].markdown and reports[1].markdown.startswith("Nothing new")
    assert web.count_requests("/towna") == 2


def test_deep_depth_cross_checks_claims(model, web):
    objective, facts = publish_town_pages(web, ["Towna"])
    model.responder = script_by_role()
    run = BabyAGI(depth="deep").run(objective)
    assert "check key claims" in model.get_requests("plan")[-1].last_text
    assert run.report.startswith(f"- {facts[0]} [1]")


def test_review_answers_preserve_initial_task_and_allow_urls(model, web):
    class FakeReviewer:
        def answer(self, questions):
            return [f"See {web.url}/ours"]

        def edit(self, brief, tasks):
            return [task.name for task in tasks]

    web.pages["/ours"] = make_article("Ours", "We dig wells.")
    second_reply = make_plan({"name": "Read it", "read": f"{web.url}/ours"}, only_sites=["un.org"])
    model.responder = script_by_role(
        plan=[make_plan("All", questions=["Where?"]), second_reply, EMPTY_PLAN], execute=echo_task
    )
    BabyAGI(review=FakeReviewer(), initial_task="My first").run("Solve world hunger")
    assert sorted(get_executed_tasks(model)) == ["My first", "Read it"] and web.count_requests("/ours") == 1


def test_resumed_since_last_run_ignores_its_partial_report(model, web):
    objective, facts = publish_town_pages(web, ["Towna"], ["Townb"])
    model.responder = script_by_role(plan=[make_plan("A"), DONE_PLAN], execute="Quiet so far.")
    BabyAGI(since_last=True).run(objective)
    model.responder = reply_as_researcher
    assert facts[0] in BabyAGI(since_last=True, max_tasks=1).run(objective).report
    BabyAGI().resume(max_tasks=2)
    previous_reports = model.get_requests("write")[-1].text.partition("</already_reported>")[0]
    assert "Quiet so far." in previous_reports and facts[0] not in previous_reports


def test_empty_reports_do_not_evict_previous_findings(model, web, monkeypatch):
    monkeypatch.setattr("babyagi.loop.previous_reports.MAX_PREVIOUS_REPORT_COUNT", 1)
    objective, facts = publish_town_pages(web, ["Towna"])
    model.responder = script_by_role(write="NOTHING NEW")
    for _ in range(3):
        BabyAGI(since_last=True).run(objective)
    assert f"<already_reported>\n- {facts[0]}" in model.get_requests("write")[-1].text


def test_since_last_reports_offline_results(model):
    for price in ("5", "6"):
        model.responder = script_by_role(
            plan=[make_plan("Ask"), DONE_PLAN], execute=f"It is {price}.", write=f"Now it is {price}."
        )
        run = BabyAGI(since_last=True).run("What is the price?")
    assert run.report == "Now it is 6.\n"


def test_failed_cycle_does_not_advance_since_date(model, web):
    objective, _ = publish_town_pages(web, ["Towna"])
    web.search_faults = [WebResponse({"error": "No"}, 400)]
    model.responder = reply_as_researcher
    events = list(BabyAGI(continuous=True, every=0, max_tasks=2).stream(objective))
    assert [bool(event.since) for event in events if event.type == "cycle_started"] == [False, False, True]


def test_run_with_failed_task_does_not_advance_since_date(model):
    def run_daily_objective(second_reply):
        model.requests.clear()
        model.responder = script_by_role(
            plan=[make_plan("A", "B"), EMPTY_PLAN], execute=["Found.", second_reply], write="News."
        )
        BabyAGI(since_last=True, workers=1).run("What is new?")
        return "new since" in model.get_requests("plan")[0].text

    assert [run_daily_objective(second_reply) for second_reply in ("", "Found.", "Found.")] == [False, False, True]
