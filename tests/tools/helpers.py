"""Helpers that script the fake model's tool calls and run them through an agent, a chat or the task loop."""

import re
import threading

from babyagi import Agent, BabyAGI, Convo
from tests.chat.test_chat import RecordingUI
from tests.fakes.model import FakeReply, get_message_text
from tests.fakes.process import launch_cli
from tests.loop.reply_scripts import DONE_PLAN, make_plan

ENTRY_POINTS = ("agent", "chat", "loop")
PNG_BYTES = b"\x89PNG\r\n\x1a\n" + bytes(40)


def extract_tool_results(request):
    """Return the tool results in `request`, without their labels."""
    texts = [get_message_text(message) for message in request.messages if message["role"] == "tool"]
    return [re.sub(r"^\[S\d+\] ", "", text) for text in texts]


def script_tool_calls(model, *steps, answer="All done."):
    """Script `steps`: each a tool call, or a function of the earlier results. The plan is one task with all groups."""

    def build_reply(request):
        if request.role == "plan":
            groups = request.schema["properties"]["tasks"]["items"]["properties"].get("tools", {"items": {"enum": []}})
            task = {"name": "Do the job", "offline": True, "tools": groups["items"]["enum"]}
            return DONE_PLAN if "Do the job" in request.text else make_plan(task)
        if len(tool_results := extract_tool_results(request)) >= len(steps):
            return answer
        step = steps[len(tool_results)]
        return step if isinstance(step, FakeReply) else step(tool_results)

    model.responder = build_reply


def get_tool_results(model):
    """Return the tool results in the latest model request that has any."""
    return next(filter(None, map(extract_tool_results, reversed(model.requests))), [])


def run_tool_calls(model, *steps, entry_point="agent", approve=True, **settings):
    script_tool_calls(model, *steps)
    if entry_point == "agent":
        Agent(approve=approve, quiet=True, **settings).run("Do it")
    elif entry_point == "chat":
        Convo(ui=RecordingUI("Do it"), approve=approve, **settings).loop()
    else:
        BabyAGI(approve=approve, **settings).run("Do it")
    return get_tool_results(model)


class ScriptedApprover:
    """An approver that returns `verdicts` in order, repeats the last one, and records each preview."""

    def __init__(self, *verdicts):
        self.verdicts = list(verdicts)
        self.previews = []

    def __call__(self, action):
        self.previews.append(action.details)
        return self.verdicts.pop(0) if len(self.verdicts) > 1 else self.verdicts[0]


class ProcessKiller:
    """Runs the CLI in a subprocess, and kills it when a fake server calls this object."""

    def __init__(self):
        self._triggered_event = threading.Event()
        self._killed_event = threading.Event()

    def __call__(self):
        self._triggered_event.set()
        self._killed_event.wait(60)

    def run_until_killed(self, *arguments):
        process = launch_cli(*arguments)
        was_triggered = self._triggered_event.wait(90)
        process.kill()
        _, stderr = process.communicate()
        self._killed_event.set()
        assert was_triggered, stderr
