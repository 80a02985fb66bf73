import asyncio
import json

import pytest
from langchain_core.tools import StructuredTool
from pydantic import BaseModel, Field

from babyagi import Agent, BabyAGIError, BudgetSpent, Verdict, reads
from babyagi.agent import ToolResult, Turn
from babyagi.agent.context_window import fit_turns
from babyagi.agent.tool_loop import CALLING_STYLES, resolve_calling_style
from babyagi.errors import ModelError, SettingsError
from tests.fakes.model import FakeError, FakeReply, count_fake_tokens, make_tool_call_reply

PNG_BYTES = b"\x89PNG\r\n\x1a\n" + bytes(40)


@reads
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


class City(BaseModel):
    name: str
    people: int = Field(gt=0)


def format_tool_call(style, tool, /, **arguments):
    return {
        "native": FakeReply(calls=[(tool, arguments)]),
        "json": {"tool": tool, "arguments": arguments},
        "tags": f"[__{tool.upper()}__] {json.dumps(arguments)} [/__{tool.upper()}__]",
    }[style]


@pytest.mark.parametrize("style", ["native", "json", "tags"])
def test_tool_result_is_sent_to_model(model, style):
    model.script = [format_tool_call(style, "add", a=1700, b=25), "Done."]
    assert Agent([add], calling=style).run("Add") == "Done."
    assert "1725" in model.requests[1].last_text
    assert model.requests[0].tools == (["add"] if style == "native" else [])


@pytest.mark.parametrize("style", CALLING_STYLES)
def test_boolean_property_schema_is_accepted(model, style):
    schema = {"type": "object", "properties": {"value": True, "many": {"type": "array", "items": True}}}
    permissive_tool = StructuredTool(
        name="keep", description="Keep it.", args_schema=schema, func=lambda **arguments: "Kept."
    )
    assert Agent([permissive_tool], calling=style).run("Greet") == "Hello."


@pytest.mark.parametrize("style", ["native", "json", "tags"])
def test_structured_output_is_retried_until_valid(model, style):
    invalid_reply, valid_reply = (
        format_tool_call(style, "final_answer", name="Oslo", people=people) for people in (-1, 7)
    )
    model.script = ["Oslo is nice.", invalid_reply, valid_reply]
    assert Agent([add], output=City, calling=style).run("A city") == City(name="Oslo", people=7)
    assert "final_answer" in model.requests[1].last_text
    assert "people: Input should be greater than 0" in model.requests[2].last_text


def test_structured_output_without_tools_uses_response_schema(model):
    model.script = [{"name": "Oslo"}, {"name": "Oslo", "people": 7}]
    assert Agent([], output=City).run("A city").people == 7
    assert "people" in model.requests[0].schema["properties"]


@pytest.mark.parametrize("style", CALLING_STYLES)
def test_tool_images_follow_tool_result(style):
    image = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}
    result = ToolResult(tool="look", text="A plot", artifact={}, failed=False, images=[image])
    turn = Turn("", [{"id": "1", "name": "look", "args": {}}], results=[result])
    assert image in fit_turns([turn], resolve_calling_style(style), 5000)[-1].content


def test_rejected_native_tools_fall_back_to_json_calls(model):
    model.script = [FakeError(400, "fake-1 does not support tools"), format_tool_call("json", "add", a=1, b=2)]
    model.script.append(format_tool_call("json", "answer", text="Three."))
    assert Agent([add]).run("Add") == "Three."
    assert [bool(request.tools) for request in model.requests] == [True, False, False]


@pytest.mark.parametrize(
    "unparsed_call", ["add(a=1, b=2)\nResult: 4", '<tool_call>{"name": "add"}</tool_call> It is 4', '{"name": "add"}']
)
def test_unparsed_tool_call_is_retried(model, unparsed_call):
    model.script = [unparsed_call, make_tool_call_reply("add", a=1, b=2), "3"]
    assert Agent([add]).run("Add") == "3"
    assert "runs nothing" in model.requests[1].last_text


def test_invalid_calls_return_errors_to_model(model):
    model.script = [FakeReply(calls=[("nope", {}), ("add", '{"a": '), ("add", {"a": "x", "b": 1})]), "Sorry."]
    Agent([add]).run("Add")
    assert all(hint in model.requests[1].text for hint in ("no tool named", "whole JSON", "Wrong arguments"))


def test_step_limit_raises_and_conversation_continues(model):
    model.responder = lambda request: make_tool_call_reply("add", a=1, b=1)
    agent = Agent([add], max_steps=3)
    with pytest.raises(ModelError, match="after 3 steps"):
        agent.run("Add")
    assert len(model.requests) == 3 and "no tool calls left" in model.requests[-1].last_text
    model.script = ["Hello."]
    assert agent.run("Hi") == "Hello."


@pytest.mark.parametrize("style", ["native", "json", "tags"])
def test_long_results_fit_small_context_window(model, style):
    @reads
    def page(number: int) -> str:
        return f"Page {number}. " + "word " * 5000

    model.script = [*(format_tool_call(style, "page", number=number) for number in range(8)), "Read."]
    assert Agent([page], calling=style, context_tokens=2000).run("Read the book") == "Read."
    assert all(
        count_fake_tokens(request.text) + request.max_output_tokens < 2000 and "Read the book" in request.text
        for request in model.requests
    )
    assert "Page 7." in model.requests[-1].last_text


def test_history_persists_until_reset_and_prompts_are_logged(model, command):
    agent = Agent([], prompt="Be a pirate.", quiet=True)
    agent.run("I am Kim")
    agent.run("Who am I?")
    agent.reset_memory()
    agent.run("And now?")
    assert ["Kim" in request.text for request in model.requests] == [True, True, False]
    show_result = command("show", "--prompts")
    assert show_result.out.count("Be a pirate.") == 3 and not show_result.err


def test_run_once_takes_one_step(model):
    model.script = [make_tool_call_reply("add", a=1, b=2), "Three."]
    agent = Agent([add])
    first_step = agent.run_once("Add")
    assert (first_step.done, first_step.calls[0]["args"], first_step.results[0]["text"]) == (
        False,
        {"a": 1, "b": 2},
        "3",
    )
    assert agent.run_once().answer == "Three."
    with pytest.raises(SettingsError, match="needs a message"):
        agent.run_once()


def test_budget_spans_calls_and_error_includes_steps(model):
    model.script = [FakeReply("Hi", usage=(10_000, 0)), FakeReply(calls=[("add", {"a": 1, "b": 2})], usage=(14_000, 0))]
    agent = Agent([add], budget=0.01)
    agent.run("Hi")
    with pytest.raises(BudgetSpent) as error_info:
        agent.run("Add")
    assert error_info.value.steps[0].results[0]["text"] == "3" and model.billed_dollars <= 0.01
    assert agent.run(budget=1) == "Hello." and model.requests[-1].last_text == "3"


def test_nested_agent_shares_parent_budget(model):
    @reads
    def expert(question: str) -> str:
        return Agent([], budget=5).run(question)

    model.script = [FakeReply(calls=[("expert", {"question": "Why?"})], usage=(24_000, 0))]
    with pytest.raises(BudgetSpent, match=r"\$0.01"):
        Agent([expert], budget=0.01).run("Ask")
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("approve", "expected_text"),
    [(None, "nobody is there"), (True, "sent"), (lambda action: Verdict(False, "too rude"), "too rude")],
)
def test_undecorated_function_requires_approval(model, approve, expected_text):
    sent_messages = []

    def send(text: str) -> str:
        sent_messages.append(text)
        return "sent"

    model.script = [make_tool_call_reply("send", text="Oi")]
    Agent([send], approve=approve).run("Send")
    assert expected_text in model.requests[1].last_text and bool(sent_messages) == (approve is True)


async def test_streaming_and_blocking_calls_work_inside_event_loop(model):
    text = "A long answer. " * 9 + "End."
    model.responder = lambda request: text
    agent = Agent([add])
    chunks = list(agent.stream("One"))
    assert len(chunks) > 1 and "".join(chunks) == text
    assert "".join([chunk async for chunk in Agent([]).astream("Two")]) == text
    other_agent = Agent([])
    assert await asyncio.gather(other_agent.arun("Three"), other_agent.arun("Four")) == [text, text]


def test_images_load_from_files_and_private_urls_are_rejected(model, web, tmp_path):
    (tmp_path / "a.png").write_bytes(PNG_BYTES)
    Agent([]).run("What is it?", images=[tmp_path / "a.png"])
    assert "data:image/png;base64" in json.dumps(model.requests[0].messages)
    with pytest.raises(BabyAGIError, match=r"b\.png cannot be attached: No such file"):
        Agent([]).run("And this?", images=["b.png"])
    with pytest.raises(BabyAGIError, match=r"cannot be attached.*(private|public)"):
        Agent([], allow_hosts=["other.test"]).run("And this?", images=[f"{web.url}/a.png"])


def test_built_in_tools_read_input_files_and_write_to_workspace(model, tmp_path):
    (tmp_path / "notes.txt").write_text("The ferry leaves at nine.")
    model.script = [
        make_tool_call_reply("search_files", query="ferry"),
        make_tool_call_reply("write_file", path="ferry.txt", text="nine"),
    ]
    Agent(files="notes.txt", workspace="out").run("Note when the ferry leaves")
    assert "notes.txt" in model.requests[0].text and "leaves at nine" in model.requests[1].last_text
    assert (tmp_path / "out" / "ferry.txt").read_text() == "nine"
