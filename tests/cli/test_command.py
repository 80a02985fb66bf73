"""The default command: output streams, exit statuses and usage errors."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from babyagi.cli.app import run_command
from babyagi.journal import Journal
from tests.fakes.model import API_KEY, FakeError
from tests.fakes.process import launch_cli
from tests.fakes.researcher import publish_town_pages, reply_as_researcher
from tests.fakes.web import SERPAPI_KEY
from tests.loop.reply_scripts import DONE_PLAN, echo_task, make_plan, script_by_role


@pytest.fixture
def research_job(model, web):
    model.responder = reply_as_researcher
    objective, facts = publish_town_pages(web, ["Towna"], ["Townb"])
    return ["--objective", objective], facts


def test_report_goes_to_stdout_and_progress_to_stderr(command, research_job):
    status, stdout, stderr = command(*research_job[0])
    assert status == 0 and stdout.startswith(f"- {research_job[1][0]} [1]")
    assert "Look up Towna" in stderr and "2 searches" in stderr and "\x1b" not in stderr and "resume" not in stderr
    stored_bytes = b"".join(path.read_bytes() for path in Path(".babyagi").rglob("*") if path.is_file())
    assert (
        research_job[1][0].encode() in stored_bytes
        and API_KEY.encode() not in stored_bytes
        and SERPAPI_KEY.encode() not in stored_bytes
    )


def test_quiet_suppresses_progress_and_json_prints_events(command, research_job):
    assert command(*research_job[0], "--quiet").err == ""
    events = [json.loads(line) for line in command(*research_job[0], "--json").out.splitlines()]
    assert (events[0]["type"], events[-1]["type"], events[-1]["status"]) == ("run_started", "run_stopped", "finished")


def test_output_saves_html_report(command, research_job):
    command(*research_job[0], "--output", "out/report.html")
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert research_job[1][0] in page and "<svg" in page and "Look up Towna" in page


def test_limit_prints_partial_report_and_resume_command(command, research_job):
    status, stdout, stderr = command(*research_job[0], "--max-tasks", 1, "--output", "r.md")
    assert status == 3 and research_job[1][0] in stdout and "Not done: Look up Townb" in stdout
    arguments = stderr.splitlines()[-1].split("babyagi ")[1].split()
    assert arguments[0::2] == ["resume", "--max-tasks"]
    status, stdout, _ = command(*arguments[:-1], 5)
    assert status == 0 and research_job[1][1] in stdout
    assert [path.read_text(encoding="utf-8") for path in Path().glob("*.md")] == [stdout]


def test_quota_error_stops_immediately_and_run_is_resumable(model, command):
    quota_error = FakeError(429, "You exceeded your current quota", "insufficient_quota", "insufficient_quota")
    model.responder = script_by_role(plan=[make_plan("A"), DONE_PLAN], execute=[quota_error, echo_task])
    status, stdout, stderr = command("--objective", "Letters")
    assert (status, stdout, len(model.requests)) == (1, "", 2) and "billing" in stderr and "babyagi resume" in stderr
    assert sum("billing" in line for line in stderr.splitlines()) == 1
    assert command("resume")[:2] == (0, "Did A\n")
    assert [request.role for request in model.requests] == ["plan", "execute", "execute", "plan"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--objective"),
        (["--objective", "O", "--budget", "lots"], "--budget is 'lots'"),
        (["--objective", "O", "--files", "missing.pdf"], "missing.pdf"),
        (["--objective", "O", "--output", "report.pptx"], ".md, .html, .docx"),
        (["--objective", "O", "--review"], "terminal"),
        (["--objective", "O" * 20_001], "--files"),
        (["--budget", "2", "resume"], "after the subcommand"),
        (["resume"], "no runs"),
    ],
)
def test_usage_error_exits_2_without_model_requests(model, command, arguments, message):
    status, stdout, stderr = command(*arguments)
    assert (status, stdout, model.requests) == (2, "", [])
    assert message in stderr.splitlines()[-1] and "Traceback" not in stderr


def test_invalid_key_is_redacted_and_creates_no_run(model, command, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-wrong-0123456789")
    status, _, stderr = command("--objective", "O")
    assert status == 2 and stderr.count("OPENAI_API_KEY") == 1 and "sk-wrong" not in stderr
    assert command("runs").out == ""


def test_files_accepts_multiple_values(model, command):
    for name in "ab":
        Path(f"{name}.txt").write_text(name)
    model.responder = script_by_role(plan=[make_plan("A"), DONE_PLAN], execute=echo_task)
    assert command("--files", "a.txt", "b.txt", "--objective", "O").status == 0
    assert "file:a.txt" in model.requests[0].text and "file:b.txt" in model.requests[0].text


@pytest.mark.parametrize("arguments", [["--files", "*.txt", "c[1].md"], ["--files=?.txt", "--files", "c[1].md"]])
def test_files_expands_patterns_that_the_shell_did_not(model, command, arguments):
    for name in ("a.txt", "b.txt", "c[1].md", "c1.md"):
        Path(name).write_text(name)
    model.responder = script_by_role(plan=[make_plan("A"), DONE_PLAN], execute=echo_task)
    assert command(*arguments, "--objective", "*").status == 0
    record = json.loads(command("runs", "--json").out)
    with Journal.open(Path(".babyagi")) as journal:
        paths = journal.find_run().spec["settings"]["files"][0]
    assert ([Path(path).name for path in paths], record["title"]) == (["a.txt", "b.txt", "c[1].md"], "*")
    status, _, stderr = command("--files", "*.pdf", "--objective", "O")
    assert status == 2 and "*.pdf" in stderr


def test_piped_output_is_utf_8_without_control_characters(model):
    model.responder = script_by_role(plan=[make_plan("A"), DONE_PLAN], execute="热泵\x1b[2J é")
    stdout, _ = launch_cli("--objective", "比较", env=os.environ | {"PYTHONIOENCODING": "ascii"}).communicate(
        timeout=60
    )
    assert stdout.startswith("热泵") and "\x1b" not in stdout


def test_help_imports_no_large_library_and_writes_no_file():
    code = f"import sys, babyagi.cli.app; babyagi.cli.app.{run_command.__name__}(['--help']); print(*sys.modules)"
    stdout = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "--objective" in stdout and not {"langchain_core", "openai", "chromadb", "rich", "numpy"} & set(
        stdout.split()
    )
    assert not list(Path().iterdir())


@pytest.mark.parametrize("arguments", [["Compare heat pumps"], ["--objective", "Compare", "heat", "pumps"]])
def test_objective_without_flag_or_quotes_prints_usage_hint(command, model, arguments):
    status, _, stderr = command(*arguments)
    assert status == 2 and '--objective "' in stderr and not model.requests


def test_help_is_untruncated_and_version_is_printed(command):
    stdout = command("--help").out
    assert "quick|normal|deep" in stdout and "...\n" not in stdout.partition("Commands:")[2]
    assert command("--version").out.startswith("babyagi-chroma")
