"""The `flow` commands."""

import io
import json
import threading
from pathlib import Path

import pytest

from tests.fakes.model import FakeReply
from tests.fakes.process import launch_cli

FLOWS_YAML = """
flows:
  shout:
    description: Says it aloud.
    steps:
      - {prompt: "{{ text }}{{ mark | default('') }}", validate: {regex: "^[^?]*$"}, retries: 0}
  four:
    steps: ["1{{ text }}", "2{{ text }}", "3{{ text }}", "4{{ text }}"]
"""


@pytest.fixture(autouse=True)
def flow_file(model):
    Path("flows.yaml").write_text(FLOWS_YAML)
    model.responder = lambda request: request.last_text.upper()


def parse_json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_flow_list_and_check_print_flow_names(command):
    assert command("flow", "list").out.splitlines() == ["shout   1 step   Says it aloud.", "four    4 steps  "]
    assert command("flow", "check")[:2] == (0, "No mistakes in shout, four.\n")
    assert "Did you mean 'shout'?" in command("flow", "run", "shuot").err


def test_input_comes_from_stdin(command, monkeypatch):
    def run_with_stdin(data):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
        return command("flow", "run", "shout", "--quiet")

    assert run_with_stdin("é\r\nb\r\n".encode("utf-8-sig")) == (0, "É\nB\n", "")
    assert "needs an input" in run_with_stdin(b"").err and "not UTF-8" in run_with_stdin("é".encode("utf-16")).err


def test_each_line_is_run_in_parallel_and_resume_repeats_only_failures(model, command):
    Path("in.txt").write_bytes("a\r\n\r\nb?\r\nж\r\n".encode("utf-8-sig"))
    barrier = threading.Barrier(3, timeout=10)
    model.responder = lambda request: (barrier.wait(), request.last_text.upper())[1]
    status, stdout, stderr = command("flow", "run", "shout", "--each", "in.txt")
    assert status == 3 and "1 of 3 inputs failed" in stderr and "100%" in stderr
    assert [(row["input"], row.get("text")) for row in parse_json_lines(stdout)] == [
        ("a", "A"),
        ("b?", None),
        ("ж", "Ж"),
    ]
    model.script = ["B"]
    status, stdout, _ = command("resume")
    assert (
        status == 0
        and [row["text"] for row in parse_json_lines(stdout)] == ["A", "B", "Ж"]
        and len(model.requests) == 4
    )


def test_jsonl_inputs_override_memory_variables(command):
    Path("in.jsonl").write_text('{"text": "a", "mark": "!"}\n"b"\n')
    stdout = command("flow", "run", "shout", "--each", "in.jsonl", "--set", "mark=.").out
    assert [row["text"] for row in parse_json_lines(stdout)] == ["A!", "B."]
    Path("in.jsonl").write_text('"a"\n\n{oops\n')
    assert "in.jsonl, line 3" in command("flow", "run", "shout", "--each", "in.jsonl").err
    Path("in.jsonl").write_text('{"question": "a"}')
    assert 'has no "text"' in command("flow", "run", "shout", "--each", "in.jsonl").err


def test_inputs_share_one_budget_and_completed_results_are_printed(model, command):
    model.responder = lambda request: FakeReply("ok", usage=(10, 400))
    Path("in.txt").write_text("a\n" * 10)
    status, stdout, _ = command("flow", "run", "shout", "--each", "in.txt", "--budget", "0.003")
    assert status == 3 and model.billed_dollars <= 0.003
    assert (
        0
        < sum("text" in row for row in parse_json_lines(stdout))
        == len(model.requests)
        < len(parse_json_lines(stdout))
        == 10
    )


def test_a_flow_killed_in_its_third_step_resumes_there(model, command):
    reached_event = threading.Event()

    def block_third_step(request):
        if request.last_text.startswith("3") and not reached_event.is_set():
            reached_event.set()
            model.shutdown_event.wait()
        return request.last_text

    model.responder = block_third_step
    process = launch_cli("flow", "run", "four", "x")
    assert reached_event.wait(60)
    process.kill()
    process.communicate()
    Path("flows.yaml").unlink()
    assert command("resume")[:2] == (0, "4321x\n")
    assert [request.last_text for request in model.requests] == ["1x", "21x", "321x", "321x", "4321x"]
