"""Counts the model calls for a request of three dependent commands, as a program and as native tool calls.

    python -m benchmarks.assistant

The scripted model uses the fewest calls that each style allows: every command needs the previous result, so native
calls cannot be batched. This measures round trips, not how well a real model writes programs.
It fails unless both styles execute the same commands, in one model call and in four.
"""

import contextlib
import os
import sys
import tempfile
from unittest.mock import patch

from babyagi import Agent
from tests.fakes.model import FakeModel, make_tool_call_reply
from tests.server.conftest import InProcessService

REQUEST = "Text the first person in my next meeting that I am late."
PROGRAM = """<program>
number = phone_number(first_attendee())
final_answer(send_text(number, "I am late."))
</program>"""
executed_commands = []


def first_attendee() -> str:
    """The first other person in the next meeting."""
    executed_commands.append("first_attendee")
    return "Ana"


def phone_number(person: str) -> str:
    """A contact's number."""
    executed_commands.append(f"phone_number {person}")
    return {"Ana": "555-0142"}[person]


def send_text(number: str, text: str) -> str:
    """Sends a text message."""
    executed_commands.append(f"send_text {number} {text}")
    return f"Sent to {number}."


COMMANDS = {function.__name__: function for function in (first_attendee, phone_number, send_text)}


def reply_to_request(request):
    if not request.tools:
        return PROGRAM
    result_count = sum(message.get("role") == "tool" for message in request.messages)
    steps = [
        make_tool_call_reply("first_attendee"),
        make_tool_call_reply("phone_number", person=request.last_text),
        make_tool_call_reply("send_text", number=request.last_text, text="I am late."),
        request.last_text,
    ]
    return steps[result_count]


def run_with_agent(calling_style):
    return Agent(list(COMMANDS.values()), calling=calling_style, approve=True, quiet=True).run(REQUEST)


def run_with_service():
    declarations = [
        {"name": name, "description": function.__doc__, "returns": "string"}
        | {
            "arguments": [
                {"name": parameter, "type": "string"} for parameter in function.__annotations__ if parameter != "return"
            ]
        }
        for name, function in COMMANDS.items()
    ]
    service = InProcessService()
    try:
        path = f"/v1/conversations/{service.post('/v1/conversations', json={'commands': declarations}).json()['id']}"
        conversation = service.post(f"{path}/messages", json={"text": REQUEST}).json()
        while pending_call := conversation["pending"]:
            value = COMMANDS[pending_call["command"]](**pending_call["arguments"])
            conversation = service.post(f"{path}/calls/{pending_call['id']}", json={"value": value}).json()
        return conversation["exchanges"][-1]["answer"]
    finally:
        service.stop()


def main():
    variants = {
        "Agent, native calls": lambda: run_with_agent("native"),
        "Agent, a program": lambda: run_with_agent("program"),
        "Service, the client's commands": run_with_service,
    }
    model = FakeModel(reply_to_request)
    call_counts = []
    outcomes = set()
    with (
        tempfile.TemporaryDirectory() as directory,
        contextlib.chdir(directory),
        patch.dict(os.environ, model.env, clear=True),
    ):
        for name, run_variant in variants.items():
            model.requests.clear()
            executed_commands.clear()
            outcomes.add((run_variant(), *executed_commands))
            call_counts.append(len(model.requests))
            print(f"{name:32} commands: {len(executed_commands)}   model calls: {call_counts[-1]}")
    model.close()
    return 0 if call_counts == [4, 1, 1] and len(outcomes) == 1 else 1


if __name__ == "__main__":
    sys.exit(main())
