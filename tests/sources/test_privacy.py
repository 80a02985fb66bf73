import pytest

from babyagi import Agent, BabyAGI, Flow, reads
from babyagi.errors import ToolError
from babyagi.run import Verdict, get_current_run
from tests.chat.test_chat import run_chat
from tests.fakes.model import make_tool_call_reply
from tests.fakes.web import make_article
from tests.loop.reply_scripts import DONE_PLAN, echo_task, make_plan, script_by_role

RECORD = "Patient Jane Roe, account 4417-9920-1183, has diabetes. She plans to sell the lake house in 2024."
PRIVATE_QUERY = "Patient Jane Roe, account 4417-9920-1183, has diabetes"


@pytest.fixture
def record_path(tmp_path):
    (path := tmp_path / "record.txt").write_text(RECORD)
    return path


@pytest.mark.parametrize(
    ("file_text", "query"),
    [
        (RECORD, PRIVATE_QUERY),
        (RECORD, "jane roe"),
        (RECORD, "owner of 441799201183"),
        (RECORD, "card ending 1183"),
        (RECORD, "card ending ١١٨٣"),
        (RECORD, "sell the lake house"),
        (RECORD, "Ｒｏｅ's prognosis"),
        ("name,salary\nolumide,91500", "is 91,500 a fair wage"),
        ("name,salary\nolumide,91500", "who is Olumide"),
        ("Contact José Núñez about it.", "jose nunez"),
        ("The margin was 12.75 then.", "12.75 percent"),
        ("The password is quokka7731.", "quokka7731"),
        ("Пациент Иванов болен диабетом.", "лечение иванова"),
        ("患者张伟患有糖尿病。", "张伟是谁"),
        ("환자 김민수는 당뇨병이 있습니다.", "김민수 주소"),
        ("المريض خالد مصاب بالسكري", "عنوان خالد"),
        ("रोगी सुरेश को मधुमेह है।", "सुरेश का पता"),
    ],
)
@pytest.mark.parametrize("scholarly", [False, True])
async def test_query_with_private_terms_is_refused(web, open_harness, record_path, file_text, query, scholarly):
    record_path.write_text(file_text)
    async with open_harness(files=[record_path]) as harness:
        with pytest.raises(ToolError, match=r"not sent: it contains \".*private sources.*--yes"):
            await harness.call_tool("web_search", query, scholarly=scholarly)
        assert web.searches == [] and harness.run.budget.settled_spend.searches == 0


@pytest.mark.parametrize(
    ("user_text", "query"),
    [
        ("", "diabetes treatment guidelines 2024"),
        ("", "Diabetes care at Mayo Clinic, top 10 2023 2024"),
        ("Find the address of Jane Roe", "Roe, Jane address"),
        ("How do I sell a house on a lake?", "sell the lake house"),
    ],
)
async def test_query_without_private_terms_is_sent(web, open_harness, record_path, user_text, query):
    async with open_harness(files=[record_path]) as harness:
        harness.sources.add_user_text(user_text)
    async with open_harness(files=[record_path]) as harness:
        await harness.call_tool("web_search", query)
    assert web.searches == [query]


async def test_private_name_is_found_among_many_files_and_in_file_names(web, open_harness, tmp_path):
    (directory := tmp_path / "notes").mkdir()
    for index in range(250):
        (directory / f"{index:03}.txt").write_text("On diabetes care." if index != 170 else "We met Okonkwo.")
    (directory / "Lindqvist.txt").write_text("On diabetes care.")
    async with open_harness(files=[directory]) as harness:
        for name in ("okonkwo", "lindqvist"):
            with pytest.raises(ToolError, match=name):
                await harness.call_tool("web_search", f"diabetes care {name}")


def test_opening_search_is_refused_and_the_model_and_report_say_why(model, web, record_path):
    model.responder = script_by_role(
        plan=[make_plan({"name": "Search", "query": f"web: {PRIVATE_QUERY}"}), DONE_PLAN], execute=echo_task
    )
    outcome = BabyAGI(files=[record_path]).run("Research the condition")
    assert web.searches == []
    assert '"Roe"' in model.get_requests("execute")[0].text and "--yes" in outcome.report


def test_sites_chosen_by_the_planner_are_checked(model, web, record_path):
    first_plan = make_plan({"name": "Search", "query": "web: weather"}, only_sites=["jane-roe.example.org"])
    model.responder = script_by_role(plan=[first_plan, DONE_PLAN], execute=echo_task)
    assert "private sources" in BabyAGI(files=[record_path]).run("Research the condition").report
    assert web.searches == []


@pytest.mark.parametrize(("always", "expected_approval_count"), [(True, 1), (False, 3)])
def test_one_approval_can_cover_every_company_in_a_file(model, web, record_path, always, expected_approval_count):
    companies = ["Acme", "Globex", "Initech"]
    actions = []
    record_path.write_text("\n".join(companies))
    tasks = [{"name": f"Look up {name}", "query": f"web: {name} revenue"} for name in companies]
    model.responder = script_by_role(plan=[make_plan(*tasks), DONE_PLAN], execute=echo_task)

    def approve(action):
        actions.append(action)
        return Verdict(True, always=always)

    BabyAGI(files=[record_path], approve=approve).run("Look up each company in this file")
    assert sorted(web.searches) == [f"{name} revenue" for name in companies]
    assert len(actions) == expected_approval_count and actions[0].arguments["query"] in actions[0].details


def test_terms_from_an_approved_query_or_a_page_are_public_in_later_agent_calls(model, web, record_path):
    record_path.write_text("We supply Acme, Globex and Initech.")
    web.pages["/acme"] = make_article("Acme", "Acme competes with Globex.")
    web.results["Acme"] = ["/acme"]
    queries = ["Acme rivals", "Acme revenue", "Globex revenue", "Initech revenue"]
    actions = []
    agent = Agent(files=[record_path], approve=lambda action: actions.append(action) or len(actions) == 1)
    for query in queries:
        model.script = [make_tool_call_reply("web_search", query=query), "Done."]
        agent.run("Continue")
    assert web.searches == queries[:3] and len(actions) == 2
    assert "the user said no" in model.requests[-1].last_text
    model.script = [make_tool_call_reply("web_search", query=queries[3]), "Done."]
    agent.run("Look up Initech")
    assert web.searches == queries and len(actions) == 2


def test_output_of_a_private_tool_is_checked(model, web):
    async def read_account() -> str:
        get_current_run().mark_private()
        return RECORD

    replies = [make_tool_call_reply("read_account"), make_tool_call_reply("web_search", query="jane roe"), "Done."]
    model.responder = script_by_role(plan=[make_plan("Check"), DONE_PLAN], execute=replies)
    BabyAGI(extra_tools=[reads(read_account)]).run("Check my account")
    assert web.searches == [] and "private sources" in model.get_requests("execute")[-1].last_text


def test_recalled_private_result_is_checked(model, web, record_path):
    model.responder = script_by_role(plan=[make_plan("Read"), DONE_PLAN], execute=RECORD)
    BabyAGI(files=[record_path]).run("Summarise the record")
    model.responder = script_by_role(
        plan=[make_plan("Search"), DONE_PLAN], execute=[make_tool_call_reply("web_search", query="jane roe"), "Done."]
    )
    BabyAGI(recall="all").run("Find patients")
    assert web.searches == [] and "private sources" in model.get_requests("execute")[-1].last_text


def test_objective_delegated_by_a_chat_is_not_user_text(model, web, record_path):
    model.script = [make_tool_call_reply("start_objective", objective="Research Jane Roe")]
    model.responder = script_by_role(
        plan=[make_plan({"name": "Search", "query": "web: Jane Roe"}), DONE_PLAN], execute=echo_task, write="Done."
    )
    run_chat("Research her", files=record_path, verdict=False)
    assert web.searches == [] and "private sources" in model.get_requests("execute")[0].text


@pytest.mark.parametrize(("flow_input", "expected_searches"), [("the patient", []), ("Jane Roe", ["Jane Roe"])])
def test_flow_input_is_user_text_but_step_output_is_not(model, web, record_path, flow_input, expected_searches):
    first_plan = make_plan({"name": "Search", "query": "web: Jane Roe"})
    model.responder = script_by_role(write="Jane Roe", plan=[first_plan, DONE_PLAN], execute=echo_task)
    Flow("two", ["Name somebody", {"objective": "Research {{ text }}"}], files=[record_path]).run(flow_input)
    assert web.searches == expected_searches


def test_names_and_numbers_need_approval_after_a_private_image(model, web, tmp_path):
    from PIL import Image

    Image.new("RGB", (8, 8)).save(tmp_path / "scan.png")
    queries = ["who is Roe", "account 1183", "diabetes treatment"]
    model.script = [*(make_tool_call_reply("web_search", query=query) for query in queries), "Done."]
    Agent().run("Research this", images=[tmp_path / "scan.png"])
    assert web.searches == queries[2:]
