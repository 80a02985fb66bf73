import base64
import os
import sys
import tracemalloc
from pathlib import Path

import psutil
import pytest

from babyagi import BabyAGI
from babyagi.tools import sandbox
from tests.fakes.model import API_KEY, make_tool_call_reply
from tests.fakes.servers import wait_until
from tests.loop.reply_scripts import DONE_PLAN, make_plan, script_by_role
from tests.server.conftest import InProcessService
from tests.tools.helpers import (
    ENTRY_POINTS,
    ProcessKiller,
    ScriptedApprover,
    extract_tool_results,
    get_tool_results,
    run_tool_calls,
    script_tool_calls,
)

pytestmark = [pytest.mark.integration, pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")]


@pytest.fixture
def bubblewrap():
    if sandbox_error := sandbox.get_sandbox_error():
        assert not os.environ.get("CI"), sandbox_error
        pytest.skip(sandbox_error)


@pytest.fixture(params=["sandbox", "no sandbox"])
def sandbox_options(request):
    if request.param == "sandbox":
        request.getfixturevalue("bubblewrap")
    return {"no_sandbox": request.param != "sandbox"}


def run_commands(model, *steps, **options):
    return run_tool_calls(model, *steps, **{"enable_dangerous": True, "workspace": "work"} | options)


def build_shell_call(command, **options):
    return make_tool_call_reply("shell", command=command, **options)


def build_python_call(code, **options):
    return make_tool_call_reply("python", code=code, **options)


def find_sleep_processes(seconds):
    return [process for process in psutil.process_iter(["cmdline"]) if process.info["cmdline"] == ["sleep", seconds]]


@pytest.fixture
def sleep_duration():
    """A `sleep` argument unique to this test process, which identifies its child processes."""
    return f"90.{os.getpid()}"


def test_command_tools_are_disabled_by_default(model):
    assert "no tool named 'shell'" in run_tool_calls(model, build_shell_call("echo"))[0]


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_each_call_needs_approval_and_python_variables_persist(model, bubblewrap, entry_point):
    approver = ScriptedApprover(False, True)
    steps = (
        build_shell_call("touch no"),
        build_shell_call("echo 6 > n"),
        build_python_call("n = int(open('n').read())"),
    )
    denied_result, write_result, _, error_result, value = run_commands(
        model, *steps, build_python_call("1 / 0"), build_python_call("n * 7"), entry_point=entry_point, approve=approver
    )
    assert (
        "not run" in denied_result
        and "Files written: n" in write_result
        and "ZeroDivisionError" in error_result
        and value == "42"
    )
    assert (
        approver.previews[0]
        == f"In the sandbox, without network, in {Path('work').resolve()}, for up to 120 s:\ntouch no"
    )
    assert [path.name for path in Path("work").iterdir()] == ["n"]


def test_sandbox_exposes_only_workspace_and_input_files(model, bubblewrap, tmp_path, monkeypatch):
    for name in ("home/diary", "beside", "data/table.csv", "data/.env", "work/sub/id_rsa", "work/.git/config"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("a,b" if name.endswith("csv") else "quokka")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    copy_result, write_result, read_result, environment, protected_name_result = run_commands(
        model,
        build_shell_call("cp ../data/table.csv copy.csv"),
        build_shell_call(
            "for f in ../data/table.csv ../data/new sub/id_rsa .git/config; do echo x > $f && echo did; done"
        ),
        build_shell_call("cat ~/diary ../home/diary ../beside ../data/.env sub/id_rsa .git/config; ls ../.babyagi"),
        build_python_call("import os; os.environ"),
        build_shell_call("echo x > babyagi.toml"),
        files="data",
    )
    assert "Exit status 0" in copy_result and Path("work/copy.csv").read_text() == "a,b"
    assert (
        "did" not in write_result
        and "Read-only" in write_result
        and "quokka" not in read_result
        and "journal" not in read_result
    )
    assert "PATH" in environment and "OPENAI" not in environment
    assert "renamed" in protected_name_result and not Path("work/babyagi.toml").exists()


def test_new_secret_file_is_hidden_from_a_running_interpreter(model, bubblewrap):
    def add_secret_and_read(results):
        Path("work/.env").write_text("quokka")
        return build_python_call("open('.env').read()")

    assert "PermissionError" in run_commands(model, build_python_call("1"), add_secret_and_read)[1]


@pytest.mark.parametrize("allow_network", [False, True])
def test_network_access_requires_allow_network(model, web, bubblewrap, allow_network):
    web.pages["/a"] = "Reached"
    code = f"from urllib.request import urlopen; urlopen('{web.url}/a').read()"
    assert (
        ("Reached" in run_commands(model, build_python_call(code), allow_network=allow_network)[0])
        == allow_network
        == bool(web.requests)
    )


@pytest.mark.parametrize("cause", ["--no-sandbox is set", "bubblewrap is not installed"])
def test_unsandboxed_command_warns_and_inherits_no_keys(model, monkeypatch, cause):
    monkeypatch.setenv("HARMLESS", "plain")
    monkeypatch.setenv("INNOCENT_NAME", API_KEY)
    monkeypatch.setattr(sandbox, "get_sandbox_error", lambda: cause)
    approver = ScriptedApprover(True)
    (output,) = run_commands(
        model,
        build_shell_call("echo $HARMLESS:$OPENAI_API_KEY:$INNOCENT_NAME:"),
        approve=approver,
        no_sandbox="--" in cause,
    )
    assert output.startswith("plain:::") and approver.previews[0].startswith(f"NOT SANDBOXED, as {cause}")


def test_shell_timeout_kills_the_process_tree(model, sandbox_options, sleep_duration):
    stdin_result, timeout_result, background_result = run_commands(
        model,
        build_shell_call("read line; echo ended"),
        build_shell_call(f"echo so far; sleep {sleep_duration} & while :; do sleep 0.1; done", seconds=2),
        build_shell_call(f"sleep {sleep_duration} & echo left"),
        **sandbox_options,
    )
    assert stdin_result == "ended\nExit status 0." and timeout_result == "so far\nStopped after 2 s."
    assert background_result == "left\nExit status 0."
    wait_until(lambda: not find_sleep_processes(sleep_duration), 10)


def test_python_timeout_kills_the_interpreter_and_its_children(model, sandbox_options, sleep_duration):
    spawn_code = f"import subprocess, time; x = 1; subprocess.Popen(['sleep', '{sleep_duration}']); print('so far')"

    def wait_for_child_exit(results):
        wait_until(lambda: not find_sleep_processes(sleep_duration), 10)
        return build_python_call(f"{spawn_code}\nwhile x: time.sleep(0.1)", seconds=2)

    steps = build_python_call("input()"), build_python_call(spawn_code), wait_for_child_exit, build_python_call("x")
    stdin_result, background_result, timeout_result, next_result = run_commands(model, *steps, **sandbox_options)
    assert "EOFError" in stdin_result and background_result == "so far"
    assert timeout_result == "so far\nStopped after 2 s. Its variables are gone." and "new interpreter" in next_result
    wait_until(lambda: not find_sleep_processes(sleep_duration), 10)


def test_large_output_is_truncated_in_bounded_memory(model, bubblewrap):
    flood_command = r"echo start; yes $'line \xff' | head -c 200000000; echo 'Error: the end' >&2; exit 1"
    run_commands(model, build_shell_call("true"))  # Exclude import allocations from the measurement.
    tracemalloc.start()
    (text,) = run_commands(model, build_shell_call(flood_command))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert text.startswith("start\nline �") and text.endswith("Error: the end\nExit status 1.")
    assert "199,984,021 bytes left out" in text and peak_bytes < 30_000_000


def test_concurrent_tasks_have_separate_variables_and_files(model, bubblewrap):
    def execute_task(request):
        task_name = request.task
        other_task_name = {"A": "B", "B": "A"}[request.task]
        barrier_code = (
            f"import os, time\nme = '{task_name}'; open(me, "
            f"'w').close()\nwhile not os.path.exists('{other_task_name}'): time.sleep(.05)"
        )
        steps = [
            build_python_call(barrier_code),
            build_python_call("me"),
            make_tool_call_reply("write_file", path=task_name, text="mine"),
        ]
        return (
            steps[len(tool_results)]
            if len(tool_results := extract_tool_results(request)) < 3
            else " ".join(tool_results[1:])
        )

    tasks = ({"name": name, "tools": ["code", "files"]} for name in "AB")
    model.responder = script_by_role(plan=[make_plan(*tasks), DONE_PLAN], execute=execute_task, write="Done.")
    approver = ScriptedApprover(True)
    finished_tasks = BabyAGI(enable_dangerous=True, approve=approver).run("Meet").tasks
    assert [task.result for task in finished_tasks] == [f"'{name}' Saved {name} (4 bytes)." for name in "AB"]
    assert len(approver.previews) == 4


def test_plot_is_embedded_in_every_html_report(model, bubblewrap, command):
    plot_code = "import matplotlib.pyplot as plt; plt.plot([1, 3, 2]); plt.savefig('sales.png'); plt.show()"
    script_tool_calls(
        model,
        build_python_call(plot_code),
        build_shell_call("touch draft"),
        build_shell_call("rm draft"),
        answer="Sales rose.\n\n![Sales](sales.png)",
    )
    flags = "--enable-dangerous", "--yes", "--workspace", "work", "--output", "x.html"
    status, stdout, _ = command("--objective", "Plot sales", *flags)
    assert status == 0 and "Files made: work/sales.png.\n" in stdout, get_tool_results(model)
    image = f'<img src="data:image/png;base64,{base64.b64encode(Path("work/sales.png").read_bytes()).decode()}"'
    pages = [Path("x.html").read_text(), command("show", "--html").out]
    service = InProcessService()
    try:
        report = f"/v1/runs/{command('runs').out.split()[0]}/report"
        pages += [service.get(f"{report}.html").text, service.get(report).json()["html"]]
    finally:
        service.stop()
    assert [page.count(image) for page in pages] == [1] * 4


def test_kill_terminates_sandbox_and_resume_does_not_repeat_command(model, web, bubblewrap, command, sleep_duration):
    web.pages["/done"] = lambda request: killer() or ""
    notify_command = f"python -c \"from urllib.request import urlopen; urlopen('{web.url}/done')\""
    script_tool_calls(model, build_shell_call(f"echo once >> log; {notify_command}; sleep {sleep_duration}"))
    flags = "--enable-dangerous", "--allow-network", "--yes"
    (killer := ProcessKiller()).run_until_killed("--objective", "Log", "--workspace", "work", *flags)
    status, _, stderr = command("resume", *flags)
    assert status == 0 and "was not repeated" in stderr and Path("work/log").read_text() == "once\n"
    assert not find_sleep_processes(sleep_duration)
