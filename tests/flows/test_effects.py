"""A function step has side effects unless it is declared `reads`."""

import json
import signal
from pathlib import Path

import pytest

from babyagi import Flow, reads
from babyagi.api.flows import FlowError
from tests.fakes.model import make_tool_call_reply
from tests.fakes.process import launch_cli

BLOCKING_FUNCTION_SOURCE = """
import os, threading

def send(text):
    with open("calls.txt", "a") as file:
        print(text, file=file)
    if text == "b" and not os.path.exists("resumed"):
        print("blocked", flush=True)
        threading.Event().wait(60)

def get_functions():
    return [send]
"""


@pytest.fixture
def calls():
    return []


@pytest.fixture
def send(calls):
    def send(text):
        calls.append(text)
        return f"sent {text}"

    return send


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize(("is_read_only", "expected_calls"), [(False, "abc"), (True, "abbc")])
def test_resume_repeats_an_interrupted_function_only_if_read_only(command, stop_signal, is_read_only, expected_calls):
    Path("steps.py").write_text(BLOCKING_FUNCTION_SOURCE)
    Path("flows.json").write_text(
        json.dumps({"flows": {"f": {"steps": [{"function": "send", "reads": is_read_only}]}}})
    )
    Path("in.txt").write_text("a\nb\nc\n")
    process = launch_cli("flow", "run", "f", "--each", "in.txt", "--workers", "1", "--load-tools", "steps.py")
    assert process.stdout.readline().strip() == "blocked"
    process.send_signal(stop_signal)
    process.communicate()
    Path("resumed").touch()
    status, _, stderr = command("resume", "--load-tools", "steps.py")
    assert Path("calls.txt").read_text().split() == list(expected_calls)
    assert status == (0 if is_read_only else 3)
    assert ("Check whether it took effect for 'b'" in stderr) != is_read_only


def test_enclosing_retry_and_resume_reuse_the_function_result(model, send, calls):
    model.script = ["no", "no", "no", "yes"]
    inner_flow = Flow("inner", [send, "Confirm {{ text }}"])
    flow = Flow("outer", [{"flow": Flow("middle", [inner_flow]), "validate": {"contains": "yes"}}])
    with pytest.raises(FlowError, match="tried 3 times"):
        flow.run("x")
    assert flow.resume().text == "yes"
    assert calls == ["x"] and all(request.last_text.startswith("Confirm sent x") for request in model.requests)


def test_enclosing_retry_fails_if_the_function_arguments_changed(model, send, calls):
    model.script = ["no", "yes"]
    flow = Flow("outer", [{"flow": Flow("inner", ["Draft", send]), "validate": {"contains": "yes"}}])
    with pytest.raises(FlowError, match="not called again with other arguments"):
        flow.run()
    assert calls == ["no"]


def test_enclosing_retry_repeats_a_read_only_function(model, send, calls):
    model.script = ["no", "yes"]
    flow = Flow("outer", [{"flow": Flow("inner", ["Draft", reads(send)]), "validate": {"contains": "yes"}}])
    assert flow.run().text == "sent yes" and calls == ["no", "yes"]


def test_enclosing_retry_is_told_the_tool_calls_of_a_nested_flow(model, send, calls):
    model.script = [make_tool_call_reply("send", text="a"), "no", "yes"]
    inner_flow = Flow("inner", [{"prompt": "Go", "tools": [send]}])
    Flow("outer", [{"flow": inner_flow, "validate": {"contains": "yes"}}], approve=True).run()
    assert calls == ["a"] and 'do not repeat them: send {"text":"a"}' in model.requests[-1].last_text


def test_resume_does_not_repeat_a_function_whose_output_was_rejected(send, calls):
    flow = Flow("f", [{"function": send, "validate": {"contains": "yes"}}])
    for start in (lambda: flow.run("x"), flow.resume):
        with pytest.raises(FlowError, match="does not contain"):
            start()
    assert calls == ["x"]


def test_function_that_raised_is_repeated_only_once_declared_read_only(calls):
    async def fetch_record(context):
        calls.append(context.text)
        if len(calls) == 1:
            raise TimeoutError

    with pytest.raises(FlowError, match="TimeoutError"):
        Flow("f", [fetch_record]).run("x")
    with pytest.raises(FlowError, match="is not called again"):
        Flow("f", [fetch_record]).resume()
    assert calls == ["x"]
    assert Flow("f", [reads(fetch_record)]).resume().text == "x" and calls == ["x", "x"]


def test_flow_tool_needs_approval_only_for_a_function_with_side_effects(model, send, calls):
    for function, expected_calls in ((send, []), (reads(send), ["x"])):
        model.script = [make_tool_call_reply("inner", text="x"), "Done"]
        Flow("outer", [{"prompt": "Go", "tools": [Flow("inner", [function, reads(str.upper)])]}]).run()
        assert calls == expected_calls
