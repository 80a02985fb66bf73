"""`query_tables` and `create_chart`, through the command, agents, chats and flows."""

import json
import re
import shlex
from pathlib import Path

import duckdb
import pytest

from babyagi import BabyAGI
from tests.fakes.model import make_tool_call_reply
from tests.loop.reply_scripts import DONE_PLAN, make_plan, script_by_role
from tests.tables.test_loader import save_workbook
from tests.tools.helpers import ENTRY_POINTS, ProcessKiller, ScriptedApprover, run_tool_calls

TOTAL_SQL = "SELECT sum(Amount) AS total FROM sales"
ROW_COUNT = 27_000


def write_sales(row_count=3, extra_cents=0):
    """Writes sales.csv as a German spreadsheet saves it, and returns the total of its amounts."""
    amounts = [index * 37 % 100_000 + 1 for index in range(row_count)]
    amounts[-1] += extra_cents
    lines = [f"01.02.2024;Shop {index % 9};{cents // 100},{cents % 100:02} €" for index, cents in enumerate(amounts)]
    total = f"{sum(amounts) // 100}.{sum(amounts) % 100:02}"
    lines = ["Sales 2024", "", "Date;Shop;Amount", *lines, f"Total;;{total.replace('.', ',')} €"]
    Path("sales.csv").write_text("\n".join(lines), encoding="cp1252")
    return total.rstrip("0").rstrip(".")


def build_query_call(sql):
    return make_tool_call_reply("query_tables", sql=sql)


def answer_with_total(request):
    if match := re.search(r"(\[S\d+\]) total\n(\S+)", request.text):
        return f"Sales were {match[2]} € {match[1]}."
    return build_query_call(TOTAL_SQL)


def copy_answer(request):
    return re.findall(r"Sales were .*", request.text)[-1]


def script_total(model, task, execute=answer_with_total):
    model.responder = script_by_role(plan=[make_plan(task), DONE_PLAN], execute=execute, write=copy_answer)


@pytest.mark.parametrize(
    ("task", "expected_request_count"), [({"name": "Add up"}, 2), ({"name": "Add up", "query": f"sql: {TOTAL_SQL}"}, 1)]
)
def test_total_of_a_large_csv_is_computed_and_cited(model, command, task, expected_request_count):
    total = write_sales(ROW_COUNT)
    script_total(model, task)
    status, report, _ = command("--objective", "Total sales?", "--files", "sales.csv")
    assert status == 0
    assert f"Sales were {total} €. [1]" in report
    assert f"[1] Query of sales.csv\n  Query: {TOTAL_SQL}" in report
    assert TOTAL_SQL in model.verifier_requests[0].text
    assert "sales.csv: loaded as a table of 27,000 rows." in report
    for text in (report, model.get_requests("plan")[0].text, model.get_requests("execute")[0].text):
        assert "01.02.2024 are ambiguous" in text
        assert "row 27004 (Total)" in text
    assert (
        "27,000 rows): Date DATE, Shop VARCHAR, Amount DOUBLE in €\n2024-02-01 | Shop 0 | 0.01"
        in model.requests[0].text
    )
    assert "file:sales.csv (1 part)" in model.requests[0].text  # The rows are not indexed as text.
    assert len(model.get_requests("execute")) == expected_request_count


def test_query_is_a_source_when_the_web_search_finds_none(model, web, command):
    total = write_sales()
    script_total(model, {"name": "Add up", "query": "web: sales totals"})
    status, report, _ = command("--objective", "Total sales?", "--files", "sales.csv")
    assert any("sales totals" in str(request.query) for request in web.requests)
    assert status == 0 and report.startswith(f"Sales were {total} €. [1]")


@pytest.mark.parametrize(("file_name", "has_tables"), [("sales.csv", True), ("notes.txt", False)])
def test_planner_is_told_of_sql_only_in_a_run_with_tables(model, command, file_name, has_tables):
    write_sales()
    Path("notes.txt").write_text("Sales were good.")
    model.responder = script_by_role(plan=[make_plan("Add up"), DONE_PLAN])
    command("--objective", "Total sales?", "--files", file_name)
    assert ("SciPy's tests" in model.get_requests("plan")[0].text) == has_tables


@pytest.mark.parametrize("extra_cents", [0, 500])
def test_resumed_run_queries_the_current_file(model, command, extra_cents):
    write_sales(ROW_COUNT)
    killer = ProcessKiller()
    script_total(model, "Add up", [build_query_call(TOTAL_SQL), lambda request: killer() or ""])
    killer.run_until_killed("--objective", "Total sales?", "--files", "sales.csv")
    total = write_sales(ROW_COUNT, extra_cents)
    execute = [build_query_call("SELECT count(*) FROM sales"), answer_with_total]
    model.responder = script_by_role(plan=DONE_PLAN, execute=execute, write=copy_answer)
    status, report, _ = command("resume")
    assert status == 0
    assert f"Sales were {total} €. [1]" in report
    assert "count_star()\n27000" in model.get_requests("execute")[-1].text


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_input_files_and_downloads_can_be_joined_without_approval(model, web, entry_point):
    write_sales()
    web.pages["/cities"] = b"Shop,City\nShop 1,Oslo\n"
    approver = ScriptedApprover(False)
    calls = [
        make_tool_call_reply("download", url=f"{web.url}/cities", path="cities.csv"),
        build_query_call("SELECT City, Amount FROM sales JOIN cities USING (Shop)"),
    ]
    Path("links.txt").write_text(f"See {web.url}/cities")
    calls.insert(0, make_tool_call_reply("read_page", url="file:links.txt"))
    files = ["sales.csv", "links.txt"]
    _, download_result, query_result = run_tool_calls(
        model, *calls, entry_point=entry_point, approve=approver, files=files
    )
    assert "Table cities (cities.csv; 1 row): Shop VARCHAR, City VARCHAR" in download_result
    assert query_result.endswith("City | Amount\nOslo | 0.38")
    assert "Table sales" in model.requests[0].text
    assert approver.previews == []


def test_rewritten_workspace_file_is_loaded_again(model):
    steps = [
        step
        for value in (1, 2)
        for step in (make_tool_call_reply("write_file", path="a.csv", text=f"n\n{value}"), build_query_call("FROM a"))
    ]
    assert [result[-3:] for result in run_tool_calls(model, *steps)[1::2]] == ["n\n1", "n\n2"]


def test_table_names(model, tmp_path):
    (directory := tmp_path / "data").mkdir()
    for index in range(25):
        (directory / f"part {index:02}.csv").write_text(f"n\n{index}\n")
    (directory / "broken.csv").write_text('a,b\n"1,2\n')
    save_workbook(directory / "book.xlsx", Plan=[["n"], [1]], Actual=[["n"], [2], [3]])
    duckdb.sql("SELECT 7 AS n").write_parquet(str(directory / "book.parquet"))
    names = ['"part 24"', "book", "book_2_Plan", "book_2", "missing"]
    *results, error = run_tool_calls(
        model, *(build_query_call(f"SELECT sum(n) FROM {name}") for name in names), files=[directory]
    )
    assert [result.split("\n")[-1] for result in results] == ["24", "7", "1", "5"]
    assert "missing does not exist" in error
    assert "book_2_Actual" in error
    assert "broken.csv is not a table: line 2 is not valid CSV" in model.requests[0].text
    assert "8 more data files" in model.requests[0].text


def test_long_result_is_cut_at_a_row_and_says_so(model):
    [result] = run_tool_calls(model, build_query_call("SELECT range, repeat('x', 1000) FROM range(500)"))
    assert re.search(r"x{1000}\n\(Only the first \d+ rows are shown\.", result)


def test_searching_for_a_sample_value_needs_approval(model, web):
    Path("clients.csv").write_text("name,n\n" + "Zorblatt Quux,1\n" * 12_000)
    [result] = run_tool_calls(
        model, make_tool_call_reply("web_search", query="Zorblatt"), approve=False, files=["clients.csv"]
    )
    assert "The query was not sent" in result
    assert web.searches == []


def test_run_without_data_files_is_not_offered_the_tools(model):
    Path("package.json").write_text('{"name": "app"}')
    model.responder = script_by_role(plan=[make_plan("Think"), DONE_PLAN], execute="Done.", write="Done.")
    BabyAGI(files=["package.json"]).run("Think")
    assert {"query_tables", "create_chart"}.isdisjoint(model.get_requests("execute")[0].tools)


@pytest.mark.parametrize("is_placed_by_writer", [False, True])
def test_chart_is_in_the_report_once(model, command, is_placed_by_writer):
    write_sales()
    sql = "SELECT Shop, Amount FROM sales"
    chart_call = make_tool_call_reply("create_chart", sql=sql, kind="bar", title="Выручка [2024]", y_label="€")

    def write_report(request):
        image = re.search(r"!\[.*\)", model.get_requests("execute")[-1].last_text)[0]
        return f"{image}\n\nShop 2 leads." if is_placed_by_writer else "Shop 2 leads."

    plan = [make_plan("Chart it"), DONE_PLAN]
    model.responder = script_by_role(plan=plan, execute=[chart_call, "Shop 2 leads."], write=write_report)
    status, report, _ = command("--objective", "Chart sales", "--files", "sales.csv", "--output", "out.html")
    assert status == 0
    assert report.count("![Выручка 2024](chart-") == 1
    assert Path("out.html").read_text(encoding="utf-8").count("data:image/png;base64,") == 1


def test_flow_step_can_query(model, command):
    total = write_sales()
    Path("flows.json").write_text(
        json.dumps({"flows": {"f": {"steps": [{"prompt": "Sum", "tools": ["query_tables"]}]}}})
    )
    model.responder = answer_with_total
    status, output, _ = command("flow", "run", "f", "x", "--files", "sales.csv")
    assert status == 0
    assert f"Sales were {total} €" in output
    assert "Amount DOUBLE in €" in model.requests[0].body["tools"][0]["function"]["description"]


def test_documentation_examples(model, command, capsys):
    page = (Path(__file__).parents[2] / "docs/data.md").read_text(encoding="utf-8")
    [csv_text, command_line, code, listing, total_sql, test_sql] = re.findall(r"(?s)```\w+\n(.*?)\n```", page)
    Path("sales.csv").write_text(csv_text, encoding="utf-8")

    def get_reply(request):
        if request.role == "plan":
            return DONE_PLAN if "Rank" in request.text else make_plan({"name": "Rank", "query": f"sql: {total_sql}"})
        match = re.search(r"(\[S\d+\]) Region \| total\n(\w+) \| (\d+)", request.text)
        return f"Sales were highest in {match[2]}, at {match[3]} € {match[1]}." if match else copy_answer(request)

    model.responder = get_reply
    status, report, _ = command(*shlex.split(command_line)[1:])
    assert status == 0
    assert listing in model.requests[0].text
    exec(code, {})
    for text in (report, capsys.readouterr().out):
        assert "highest in North, at 1300 €. [1]" in text
        assert total_sql in text
    [result] = run_tool_calls(model, build_query_call(test_sql), files=["sales.csv"])
    assert "statistic | p_value\n0.88" in result


def test_csv_that_a_task_read_from_the_web_is_a_table_for_later_tasks_and_after_a_resume(model, web, command):
    web.pages["/sales.csv"] = b"Shop,Amount\nA,1.5\nB,2\n"
    url = f"{web.url}/sales.csv"
    killer = ProcessKiller()
    plan = [make_plan({"name": "Fetch", "read": url}, {"name": "Add up", "after": [1]}), make_plan()]
    model.responder = script_by_role(plan=plan, execute=["It lists shops.", lambda request: killer() or ""])
    killer.run_until_killed("--objective", f"Total of {url}")
    del web.pages["/sales.csv"]
    model.responder = script_by_role(plan=DONE_PLAN, execute=answer_with_total, write=copy_answer)
    assert "Sales were 3.5 €. [1]" in command("resume").out
