from pathlib import Path

import pytest

from babyagi import Agent
from tests.fakes.model import make_tool_call_reply
from tests.tools.helpers import (
    ENTRY_POINTS,
    ProcessKiller,
    ScriptedApprover,
    get_tool_results,
    run_tool_calls,
    script_tool_calls,
)

PLUGIN_SOURCE = """
from urllib.request import urlopen
from langchain_core.tools import tool
from babyagi import reads

@reads
def double(number: int) -> int:
    "Twice a number."
    return number * 2

@tool
def pay(url: str) -> str:
    "Send money."
    return urlopen(url).read().decode()

def get_tools():
    return [double, pay]
"""


@pytest.fixture
def payment_call(web):
    Path("my_tools.py").write_text(PLUGIN_SOURCE)
    web.pages["/pay"] = "Paid."
    return make_tool_call_reply("pay", url=f"{web.url}/pay")


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_plugin_tools_need_approval_unless_read_only(model, web, payment_call, entry_point):
    approver = ScriptedApprover(False, True)
    steps = (make_tool_call_reply("double", number=21), payment_call, payment_call)
    double_result, denied_result, payment_result = run_tool_calls(
        model, *steps, entry_point=entry_point, approve=approver, load_tools="my_tools.py"
    )
    assert (double_result, payment_result) == ("42", "Paid.") and "the user said no" in denied_result
    assert web.count_requests("/pay") == 1 and len(approver.previews) == 2


def test_argument_named_config_is_passed_through(model):
    def deploy(config: str) -> str:
        return f"Deployed {config}"

    async def check(config: str = "nothing") -> str:
        return f"Checked {config}"

    script_tool_calls(
        model, make_tool_call_reply("deploy", config="a.yml"), make_tool_call_reply("check", config="b.yml")
    )
    Agent([deploy, check], approve=True, quiet=True).run("Deploy")
    assert get_tool_results(model) == ["Deployed a.yml", "Checked b.yml"]


def test_noninteractive_approval_requires_yes_flag(model, web, payment_call, command):
    script_tool_calls(model, payment_call)
    for flags, expected_count in [([], 0), (["--yes"], 1)]:
        assert command("--objective", "Pay", "--load-tools", "my_tools.py", *flags).status == 0
        assert web.count_requests("/pay") == expected_count


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("x = 1", "needs a function get_tools()"),
        ("\nimport absent_module", "line 2: ModuleNotFoundError"),
        ("def get_tools(:", "SyntaxError"),
        ("def get_tools(): return ['shell']", "neither a function nor a LangChain tool"),
    ],
)
def test_invalid_plugin_reports_its_error(model, command, code, reason):
    Path("bad.py").write_text(code)
    status, _, stderr = command("--objective", "Work", "--load-tools", "bad.py")
    assert status == 2 and reason in stderr and model.requests == []


@pytest.mark.integration
def test_resume_does_not_repeat_an_unrecorded_side_effect(model, web, payment_call, command):
    web.pages["/pay-2"] = lambda request: killer() or "Paid."
    script_tool_calls(
        model,
        payment_call,
        make_tool_call_reply("write_file", path="log.txt", text="Paid one"),
        make_tool_call_reply("pay", url=f"{web.url}/pay-2"),
    )
    flags = "--load-tools", "my_tools.py", "--yes"
    (killer := ProcessKiller()).run_until_killed("--objective", "Pay", "--workspace", "work", *flags)
    Path("work/log.txt").unlink()
    status, stdout, stderr = command("resume", *flags)
    assert status == 0 and web.count_requests("/pay") == web.count_requests("/pay-2") == 1
    assert "was not repeated" in stderr and "/pay-2" in stderr and "Do not repeat it" in get_tool_results(model)[2]
    assert Path("work/log.txt").read_text() == "Paid one" and "log.txt" in stdout
