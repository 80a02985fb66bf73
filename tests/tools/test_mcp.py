import json
import shlex
import sys
from pathlib import Path

import psutil
import pytest

from babyagi import Agent, reads
from babyagi.errors import SettingsError
from tests.fakes.model import make_tool_call_reply
from tests.fakes.servers import ServerProcess, wait_until, yield_server
from tests.tools.helpers import ENTRY_POINTS, ScriptedApprover, get_tool_results, run_tool_calls, script_tool_calls
from tests.tools.test_files import has_image

SERVER_SCRIPT = Path(__file__).parents[1] / "fakes/mcp_server.py"
SERVER_COMMAND = shlex.join([sys.executable, str(SERVER_SCRIPT)])
TOKEN = "shop-token-0123456789"
STOCK_CALL = make_tool_call_reply("stock", item="bolts", config="M6")


class HttpMcpServer(ServerProcess):
    def build_command(self):
        return [sys.executable, SERVER_SCRIPT, self.port]


@pytest.fixture
def server_url():
    for server in yield_server(HttpMcpServer):
        yield f"http://127.0.0.1:{server.port}/mcp"


def write_server_config(*lines):
    Path("babyagi.toml").write_text("\n".join(["[mcp.shop]", *lines]))


@pytest.mark.integration
@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_server_tools_need_approval_despite_read_only_hint(model, entry_point):
    approver = ScriptedApprover(False, True)
    steps = (
        STOCK_CALL,
        STOCK_CALL,
        make_tool_call_reply("stock", item="nuts"),
        make_tool_call_reply("mcp_server_calculate"),
        make_tool_call_reply("photo"),
    )
    denied_result, stock_result, error_result, renamed_tool_result, _ = run_tool_calls(
        model, *steps, entry_point=entry_point, approve=approver, mcp=SERVER_COMMAND
    )
    assert "not run" in denied_result and stock_result == "412 bolts M6" and renamed_tool_result == "the shop's sum"
    assert error_result.startswith("Error") and "We have no nuts" in error_result
    assert approver.previews[0] == 'stock {"item":"bolts","config":"M6"}' and any(map(has_image, model.requests))


@pytest.mark.integration
def test_server_receives_only_its_configured_key_and_exits_with_the_run(model, web, command):
    Path(".env").write_text(f"SHOP={TOKEN}")
    write_server_config(
        f"command = {json.dumps(SERVER_COMMAND)}",
        'env.SHOP_TOKEN = "${SHOP}"',
        "env.PORT = 1",
        'reads = ["environment"]',
    )
    script_tool_calls(model, make_tool_call_reply("environment"), STOCK_CALL)
    assert command("--objective", "Look").status == 0
    server_environment = json.loads(get_tool_results(model)[0])
    denied_result = get_tool_results(model)[1]
    assert (
        server_environment["token"] == "[key]"
        and not {*model.env, *web.env} & {*server_environment["names"]}
        and "--yes" in denied_result
    )
    assert "shop (stock, " in model.requests[0].text and TOKEN not in command("show", "--prompts").out
    wait_until(lambda: not psutil.pid_exists(server_environment["pid"]), 10)


@pytest.mark.integration
def test_server_timeout_or_crash_fails_only_its_calls(model):
    pasted_command = SERVER_COMMAND.replace(f" {SERVER_SCRIPT}", f"\N{NO-BREAK SPACE}{SERVER_SCRIPT}")
    write_server_config(f"command = {json.dumps(pasted_command)}", "seconds = 3")
    timeout_result, stock_result, crash_result, next_result = run_tool_calls(
        model, make_tool_call_reply("hang"), STOCK_CALL, make_tool_call_reply("crash"), STOCK_CALL
    )
    assert (
        "no answer came in time" in timeout_result
        and "412" in stock_result
        and "may have acted" in crash_result
        and "failed" in next_result
    )


@pytest.mark.integration
def test_http_server_receives_configured_headers(model, server_url, monkeypatch):
    monkeypatch.setenv("SHOP_URL", server_url)
    write_server_config('url = "${SHOP_URL}"', f'headers.Authorization = "Bearer {TOKEN}"', "reads = true")
    assert run_tool_calls(model, make_tool_call_reply("authorization"), approve=False) == [f"Bearer {TOKEN}"[::-1]]

    @reads
    def own() -> str:
        return "mine"

    script_tool_calls(model, STOCK_CALL, make_tool_call_reply("own"))
    Agent([own], mcp=server_url, approve=True, quiet=True).run("Look")
    assert get_tool_results(model) == ["412 bolts M6", "mine"] and not {"write_file", "shop_calculate"} & {
        *model.requests[-1].tools
    }


@pytest.mark.integration
def test_server_startup_failure_stops_the_run_before_any_request(model, command, stub_server_url):
    failing_command = shlex.join([sys.executable, "-c", "raise SystemExit('no licence')"])
    for server, reason in {
        failing_command: "no licence",
        "./absent": "No such file",
        f"{stub_server_url}/mcp": "",
    }.items():
        status, _, stderr = command("--objective", "Look", "--mcp", server)
        assert status == 2 and "did not start" in stderr and reason in stderr
    assert model.requests == []


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("[mcp.shop]", "either command or url"),
        ('[mcp]\ncommand = "x"', r"write \[mcp.NAME\]"),
        ('[mcpServers.shop]\ncommand = "x"', r"in place of \[mcpServers.NAME\]"),
        ('[mcp.shop]\ncomand = "x"', r"\[mcp.shop\] in babyagi.toml: comand"),
        ('[mcp.shop]\nurl = "shop.test/mcp"', "should start with http"),
        ('[mcp.shop]\ncommand = "x ${UNSET_HERE}"', "needs UNSET_HERE"),
    ],
)
def test_invalid_server_table_reports_its_error(model, text, reason):
    Path("babyagi.toml").write_text(text)
    with pytest.raises(SettingsError, match=reason):
        run_tool_calls(model)
