import re

import pytest

from babyagi import BabyAGI
from babyagi.errors import ToolError
from tests.fakes.model import make_tool_call_reply
from tests.fakes.pdf import make_pdf
from tests.fakes.web import make_article
from tests.loop.reply_scripts import DONE_PLAN, make_plan, script_by_role
from tests.sources.harness import open_source_harness
from tests.tools.helpers import run_tool_calls

WARRANTY = "The compressor warranty lasts nine years."


def make_filler(page_number, sentence_count=45):
    return " ".join(f"Filler p{page_number}s{index} is about nothing at all." for index in range(sentence_count))


def get_pages(text):
    return [int(page) for page in re.findall(r"Source: \S+#page=(\d+)", text)]


@pytest.fixture
def manual_path(tmp_path):
    pages = [f"{WARRANTY * (number == 17)} {make_filler(number)}" for number in range(1, 31)]
    (tmp_path / "manual.pdf").write_bytes(make_pdf(pages))
    return tmp_path / "manual.pdf"


@pytest.fixture
def settings_path(tmp_path):
    descriptions = {
        "autovacuum_work_mem": "Sets the work memory of a vacuum worker. It is the work mem of autovacuum.",
        "maintenance_work_mem": "Sets the work memory for maintenance work.",
        "work_mem": "The limit of one sort. The default is 4MB.",
    } | {f"option_{letter}": "Something else." for letter in "abcdefghij"}
    sections = [f"## {name}\n\n{text}\n\n{make_filler(name[-1])}" for name, text in descriptions.items()]
    (tmp_path / "settings.md").write_text("\n\n".join(sections))
    return tmp_path / "settings.md"


@pytest.mark.parametrize("entry_point", ["agent", "chat", "loop"])
def test_file_search_shows_the_whole_matching_page(model, manual_path, entry_point):
    call = make_tool_call_reply("search_files", query="compressor warranty")
    (output,) = run_tool_calls(model, call, entry_point=entry_point, files=[manual_path])
    assert get_pages(output) == [17]
    assert WARRANTY in output and all(f"p17s{index} " in output for index in range(45))


async def test_question_does_not_repeat_the_cover_page(web, tmp_path, manual_path):
    async with open_source_harness(web, tmp_path, files=[manual_path]) as harness:
        assert get_pages(await harness.call_tool("read_page", "file:manual.pdf", "warranty")) == [17]


@pytest.mark.parametrize(("fragment", "expected"), [("#page=5", [5]), ("#page=5-7", [5, 6, 7])])
@pytest.mark.parametrize("question", ["", "compressor warranty"])
async def test_page_fragment_opens_those_pages(web, tmp_path, manual_path, fragment, question, expected):
    async with open_source_harness(web, tmp_path, files=[manual_path]) as harness:
        assert get_pages(await harness.call_tool("read_page", f"file:manual.pdf{fragment}", question)) == expected
        with pytest.raises(ToolError, match="last page with text is 30"):
            await harness.call_tool("read_page", "file:manual.pdf#page=31", question)


async def test_short_page_is_shown_in_full_when_read_and_briefly_as_a_hit(web, tmp_path):
    web.pages["/pump"] = make_article("Pump", *(make_filler(number, 15) for number in range(12)), WARRANTY)
    web.results["warranty"] = ["/pump"]
    async with open_source_harness(web, tmp_path) as harness:
        search_output = await harness.call_tool("web_search", "compressor warranty")
        harness.tool_context.artifacts.clear()
        page_output = await harness.call_tool("read_page", f"{web.url}/pump", "compressor warranty")
    assert WARRANTY in search_output and len(search_output) < len(page_output) / 2
    assert all(f"p{number}s0 " in page_output for number in range(12))


@pytest.mark.parametrize("max_result_tokens", [400, 8000])
async def test_identifier_finds_its_own_definition_first(web, tmp_path, settings_path, max_result_tokens):
    async with open_source_harness(web, tmp_path, files=[settings_path]) as harness:
        harness.tool_context.max_result_tokens = max_result_tokens
        await harness.call_tool("read_page", "file:settings.md", "What is work_mem?")
        uri, best_index = harness.tool_context.artifacts[0]["shown"][0]
        assert (await harness.sources.read_document(uri)).passages[best_index].heading == "work_mem"


@pytest.mark.parametrize("max_result_tokens", [400, 8000])
async def test_definition_list_entry_precedes_mentions_of_its_identifier(web, tmp_path, max_result_tokens):
    entries = {
        "autovacuum_work_mem": "Its default value is the value of maintenance_work_mem, not the default work_mem.",
        "work_mem": "The limit of one sort is 4MB by default.",
    } | {f"option_{letter}": "Its default value is off." for letter in "abcde"}
    body = "".join(f"<dt>{name} (integer)</dt><dd>{text} {make_filler(1, 14)}</dd>" for name, text in entries.items())
    web.pages["/settings"] = f"<html><body><dl>{body}</dl></body></html>"
    async with open_source_harness(web, tmp_path) as harness:
        harness.tool_context.max_result_tokens = max_result_tokens
        await harness.call_tool("read_page", f"{web.url}/settings", "default value of work_mem")
        uri, best_index = harness.tool_context.artifacts[0]["shown"][0]
        assert "4MB" in (await harness.sources.read_document(uri)).passages[best_index].text


async def test_outline_is_shown_once_and_opens_a_section(web, tmp_path, settings_path):
    async with open_source_harness(web, tmp_path, files=[settings_path]) as harness:
        outline = "maintenance_work_mem; work_mem; option_a"
        assert outline in harness.sources.describe_files(1000)
        assert outline in await harness.call_tool("search_files", "vacuum")
        assert outline not in await harness.call_tool("search_files", "maintenance")
        assert outline in await harness.call_tool("read_page", "file:settings.md#outline")
        output = await harness.call_tool("read_page", "file:settings.md#section=work_mem")
        assert "4MB" in output and "maintenance" not in output
        with pytest.raises(ToolError, match="no section of that title"):
            await harness.call_tool("read_page", "file:settings.md#section=Pricing")


@pytest.mark.parametrize("has_descriptive_names", [True, False])
async def test_subject_and_year_select_one_of_many_similar_files(web, tmp_path, has_descriptive_names):
    (directory := tmp_path / "reports").mkdir()
    reports = [(name, year) for name in ("Blue Fern", "Red Oak", "Grey Elm") for year in range(2019, 2024)]
    for index, (name, year) in enumerate(reports):
        sections = [f"# {name} in {year}", *(f"## Note {number}\n\n{make_filler(number)}" for number in range(6))]
        sections.append(f"## Staff\n\nHeadcount was {900 + index} in {year}, up from {year - 1}.")
        file_name = f"{name.replace(' ', '').upper()}_{year}" if has_descriptive_names else f"scan{index}"
        (directory / f"{file_name}.md").write_text("\n\n".join(sections))
    async with open_source_harness(web, tmp_path, files=[directory]) as harness:
        output = await harness.call_tool("search_files", "Red Oak headcount in 2021")
    assert re.search(r"Headcount was (\d+)", output)[1] == str(900 + reports.index(("Red Oak", 2021)))


async def test_document_above_the_ranking_limit_is_searched_through_the_index(web, tmp_path, manual_path, monkeypatch):
    monkeypatch.setattr("babyagi.retrieval.document_ranking.MAX_FULLY_RANKED_PASSAGE_COUNT", 10)
    monkeypatch.setattr("babyagi.retrieval.document_ranking.MAX_CANDIDATE_COUNT", 5)
    async with open_source_harness(web, tmp_path, files=[manual_path]) as harness:
        (scope,) = await harness.sources.search_files("compressor warranty", 0)
        output = await harness.call_tool("search_files", "compressor warranty")
    assert len(scope.candidate_indexes) == 1 and get_pages(output) == [17] and "p17s44 " in output


def test_small_budget_shrinks_a_search(model, manual_path):
    call = make_tool_call_reply("search_files", query="filler")
    lengths = [len(run_tool_calls(model, call, files=[manual_path], budget=budget)[0]) for budget in (1, 0.015)]
    assert lengths[0] > 20_000 and lengths[1] < 6000


def test_task_that_answers_from_an_earlier_run_is_verified(model, web):
    web.pages["/pump"] = make_article("Pump", WARRANTY)
    web.pages["/fan"] = make_article("Fan", "The fan is quiet.")
    web.results |= {"warranty": ["/pump"], "fan": ["/fan"]}

    def cite_warranty(request):
        recalled_match = re.search(rf"{WARRANTY} (\[S\d+\])", request.text)
        return f"{WARRANTY} {recalled_match[1] if recalled_match else '[S1]'}"

    runs = []
    for query in ("warranty", "fan"):
        plans = [make_plan({"name": "Find out", "query": query}), DONE_PLAN]
        model.responder = script_by_role(plan=plans, execute=cite_warranty, report=cite_warranty)
        runs.append(BabyAGI().run("How long is the compressor covered?"))
    assert [run.tasks[0].result for run in runs] == [f"{WARRANTY} ({web.url}/pump)"] * 2
    assert runs[1].report.startswith(f"{WARRANTY} [1]\n") and f"{web.url}/pump" in runs[1].report
