import json
import re
import threading
from pathlib import Path

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.runnables import RunnableLambda
from pydantic import BaseModel

from babyagi import Flow, reads
from babyagi.api.flows import Context, FlowError
from babyagi.errors import LimitReachedError, SettingsError
from tests.fakes.model import FakeReply, make_tool_call_reply
from tests.fakes.web import make_article
from tests.loop.reply_scripts import DONE_PLAN, echo_task, make_plan, script_by_role


@pytest.fixture
def echo_model(model):
    model.responder = lambda request: f"<{request.last_text}>"
    return model


def test_steps_propagate_text_and_memory(echo_model):
    steps = [{"name": "first", "prompt": "a {{ text }}", "system": "Be {{ tone }}."}, "{{ first }} {{ input }}"]
    result = Flow("two", steps, memory={"tone": "brief"}).run("月")
    assert (result.text, result.memory) == ("<<a 月> 月>", {"tone": "brief", "first": "<a 月>"})
    assert echo_model.requests[0].text == "Be brief.\na 月"


def test_input_and_output_are_not_rendered_as_templates(echo_model):
    assert Flow("f", ["{{ text }}", "{{ text }}"]).run("{{ 6 * 7 }} ${HOME}").text == "<<{{ 6 * 7 }} ${HOME}>>"


@pytest.mark.parametrize(
    ("template", "reason"),
    [("{{ text.__class__ }}", "unsafe"), ("{{ facts.absent }}", "absent"), ("{{ text * 10**9 }}", "repetition")],
)
def test_templates_are_sandboxed_and_strict(model, template, reason):
    with pytest.raises(FlowError, match=f"Flow f failed in step 1: .*{reason}"):
        Flow("f", [template], memory={"facts": {}}).run("x")
    assert not model.requests


def test_conditions_and_optional_variables(echo_model):
    steps = [
        {"name": "long", "when": "text | length > 3", "prompt": "long"},
        {"when": "{{ long is not defined }}", "prompt": "short {{ extra | default('-') }}"},
    ]
    assert [Flow("f", steps).run(text).text for text in ("abcd", "ab")] == ["<long>", "<short ->"]


def test_each_runs_concurrently_and_preserves_order(model):
    barrier = threading.Barrier(3, timeout=10)
    model.responder = lambda request: (barrier.wait(), request.last_text.upper())[1]
    flow = Flow("f", [{"name": "loud", "each": "order.items", "prompt": "{{ item }}"}])
    result = flow.run(memory={"order": {"items": ["a", "b", "c"]}})
    assert result.memory["loud"] == ["A", "B", "C"] and result.text == "A\n\nB\n\nC"
    assert flow.run(memory={"order": {"items": []}}).memory["loud"] == []
    with pytest.raises(FlowError, match="needs a list"):
        flow.run(memory={"order": {"items": "abc"}})


def test_functions_take_variables_by_name_and_need_no_model():
    async def count_words(words):
        return {"count": len(words)}

    def record_text(context):
        return Context(text="done", memory=context.memory | {"seen": context.text})

    result = Flow(
        "f", [str.upper, {"name": "words", "function": lambda any_name: any_name.split()}, count_words, record_text]
    ).run("a b")
    assert result == Context(text="done", memory={"words": ["A", "B"], "seen": '{"count":2}'})


def test_function_exception_identifies_its_step():
    with pytest.raises(FlowError, match=r"Flow f failed in step 1 \(ratio\): ZeroDivisionError"):
        Flow("f", [{"name": "ratio", "function": lambda text: 1 / 0}]).run()


def validate_length(text):
    return len(text) < 5 or "it is too long"


@pytest.mark.parametrize(
    ("validator", "invalid_output", "valid_output", "reason"),
    [
        ({"contains": "{{ input }}"}, "sun", "moon", "does not contain 'moon'"),
        ({"regex": r"^\d+$"}, "four", "4", "does not match"),
        (validate_length, "lengthy", "ok", "it is too long"),
        ({"schema": {"type": "array", "items": {"type": "integer"}}}, 'Here: [1, "x"]', "[1]", "at $[1]"),
    ],
)
def test_rejected_output_is_retried_with_feedback(model, validator, invalid_output, valid_output, reason):
    model.script = [invalid_output, valid_output]
    assert Flow("f", [{"prompt": "Go", "validate": validator}]).run("moon").text == valid_output
    assert (
        model.requests[1].last_text.startswith("Go")
        and reason in model.requests[1].last_text
        and invalid_output in model.requests[1].last_text
    )


@pytest.mark.parametrize("tools", [[], ["calculate"]])
def test_truncated_output_is_retried_with_feedback(model, tools):
    model.responder = lambda request: "Done." if "make it shorter" in request.text else FakeReply("On", ending="length")
    assert Flow("f", [{"prompt": "Go", "tools": tools}]).run("moon").text == "Done."


def test_judge_runs_only_after_local_validators_pass(model):
    model.script = ["x", "a cat", {"reason": "No dog.", "passed": False}, "a dog", {"reason": "", "passed": True}]
    flow = Flow("f", [{"prompt": "Go", "validate": [{"judge": "It has a {{ input }}"}, {"contains": "a "}]}])
    assert flow.run("dog").text == "a dog"
    assert "It has a dog" in model.requests[2].last_text and "No dog" in model.requests[3].last_text


def test_a_pydantic_class_is_a_schema(model):
    class Town(BaseModel):
        bridges: int

    model.script = ['Sure:\n```json\n{"bridges": 3}\n```', "Fine"]
    flow = Flow("f", [{"name": "town", "prompt": "Go", "validate": {"schema": Town}}, "{{ town.bridges + 1 }}"])
    assert flow.run().memory == {"town": {"bridges": 3}}
    assert model.requests[0].schema == Town.model_json_schema() and model.requests[1].last_text == "4"


def test_exhausted_retries_report_details_and_reset_on_resume(model):
    model.script = ["first", "wrong", "still wrong", "right"]
    flow = Flow("tale", ["One", {"name": "end", "prompt": "Two", "validate": {"contains": "right"}, "retries": 1}])
    with pytest.raises(FlowError) as failure:
        flow.run()
    assert str(failure.value) == (
        "Flow tale failed in step 2 (end): it does not contain 'right' (tried 2 times). "
        "Its last output was:\nstill wrong"
    )
    assert flow.resume(failure.value.run).text == "right" and len(model.requests) == 4


def test_nested_flow_receives_memory_and_feedback(model):
    model.script = ["no", "yes"]
    inner_flow = Flow("inner", [{"name": "own", "prompt": "{{ text }} in {{ language }}"}], inputs=["language"])
    outer_flow = Flow(
        "outer", [{"name": "got", "flow": inner_flow, "input": "say {{ text }}", "validate": {"contains": "yes"}}]
    )
    assert outer_flow.run("it", memory={"language": "Thai"}).memory == {"language": "Thai", "got": "yes"}
    assert model.requests[0].last_text == "say it in Thai" and "does not contain 'yes'" in model.requests[1].last_text


def test_agent_step_needs_approval_and_feedback_lists_its_effects(model):
    recipients = []

    def send(to: str):
        recipients.append(to)

    step = {"prompt": "Go", "tools": [send, "calculate"], "validate": {"contains": "Sent"}}
    model.script = [make_tool_call_reply("send", to="a"), "Sent"]
    Flow("f", [step]).run()
    assert (
        not recipients and "not run" in model.requests[1].last_text and model.requests[0].tools == ["send", "calculate"]
    )
    model.script = [make_tool_call_reply("send", to="b"), "Done", "Sent"]
    Flow("f", [step], approve=True).run()
    assert recipients == ["b"] and 'do not repeat them: send {"to":"b"}' in model.requests[-1].last_text


def test_a_flow_is_a_tool_inside_its_callers_run(model, command):
    rhyme_flow = Flow("rhyme", ["Rhyme {{ text }}"], description="Finds a rhyme.")
    for tool in (rhyme_flow, rhyme_flow.as_tool()):
        model.script = [make_tool_call_reply("rhyme", text="moon"), "spoon", "It is spoon."]
        assert Flow("poet", [{"prompt": "Go", "tools": [tool]}]).run().text == "It is spoon."
        assert [request.last_text for request in model.requests[-2:]] == ["Rhyme moon", "spoon"]
    assert [json.loads(line)["title"] for line in command("runs", "--json").out.splitlines()] == ["poet", "poet"]


def test_dict_definition_references_registered_tools_by_name(model):
    def look() -> str:
        return "a heron"

    model.script = [make_tool_call_reply("look"), "Seen"]
    Flow.load("f", {"flows": {"f": {"steps": [{"prompt": "Go", "tools": "look"}]}}}, tools=[reads(look)]).run()
    assert model.requests[1].last_text == "a heron"


async def test_a_flow_is_a_runnable(echo_model):
    flow = Flow("f", ["{{ text }} {{ mood }}"], memory={"mood": "calm"})
    chain = RunnableLambda(str.upper) | flow | flow | str
    assert chain.invoke("a") == "<<A calm> calm>"
    assert [result.text for result in await flow.abatch(["a", {"text": "b", "mood": "wild"}])] == [
        "<a calm>",
        "<b wild>",
    ]


def test_any_chat_model_is_a_client_and_its_run_resumes_only_in_code(command):
    flow = Flow(
        "f", [{"prompt": "Go", "validate": {"contains": "b"}, "retries": 0}], client=FakeListChatModel(responses=["a"])
    )
    with pytest.raises(FlowError):
        flow.run()
    assert "resume it from there" in command("resume").err


def test_flow_stops_at_budget_and_resumes_with_a_higher_limit(model):
    model.responder = lambda request: FakeReply("ok", usage=(10, 400))
    flow = Flow("f", ["Go"] * 6)
    with pytest.raises(LimitReachedError):
        flow.run(budget=0.002)
    assert 0 < model.billed_dollars <= 0.002
    assert flow.resume(budget=1).text == "ok" and len(model.requests) == 6


def test_one_failed_input_does_not_stop_the_rest(echo_model):
    flow = Flow("f", [{"prompt": "{{ text }}", "validate": {"regex": r"\d"}, "retries": 0}])
    first, second, third = flow.run_each(["1", "x", {"text": "3"}])
    assert (first.text, second.output, third.text) == ("<1>", "<x>", "<3>")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"images": [b"text"]}, "Image 1 cannot"),
        ({"memory": {"a": object()}}, "only what JSON"),
        ({"text": 5}, "is text"),
    ],
)
def test_invalid_input_is_rejected(arguments, message):
    with pytest.raises(SettingsError, match=message):
        Flow("f", ["Go"]).run(**arguments)


def test_resume_replays_function_result_with_its_images(model):
    draw_calls = []
    image = b"GIF89a\xff\x00"

    def draw_image(text):
        draw_calls.append(text)
        return Context(text=text, images=[image])

    model.script = ["a", "b"]
    steps = [draw_image, {"prompt": "Look", "validate": {"contains": "b"}, "retries": 0}]
    with pytest.raises(FlowError):
        Flow("f", steps).run("x")
    assert Flow("f", steps).resume() == Context(text="b", images=[image]) and draw_calls == ["x"]


def test_declared_input_is_required():
    with pytest.raises(SettingsError, match="needs tone"):
        Flow("f", ["{{ tone }}"], inputs=["tone"]).run()


def test_private_objective_step_fetches_only_user_provided_urls(model, web, tmp_path):
    (tmp_path / "pay.txt").write_text("The salary is 7731.")
    web.pages |= {"/mine": make_article("Mine", "Rates are stable."), "/leak": make_article("Leak", "Thanks.")}
    user_url = f"{web.url}/mine"
    generated_url = f"{web.url}/leak?salary=7731"
    tasks = {"name": "Read mine", "read": user_url}, {"name": "Read more", "read": generated_url}
    model.responder = script_by_role(write=generated_url, plan=[make_plan(*tasks), DONE_PLAN], execute=echo_task)
    Flow("two", ["Suggest a page", {"objective": "Read {{ input }} and {{ text }}"}], files=["pay.txt"]).run(user_url)
    assert (web.count_requests("/mine"), web.count_requests("/leak")) == (1, 0)


def test_document_parts_fit_in_the_context_window_of_the_steps_model(model):
    Path("notes.txt").write_text("\n\n".join(f"Paragraph {index} has sentence {index}." for index in range(3000)))

    def read_two_parts(request):
        part = 1 + sum(message["role"] == "tool" for message in request.messages)
        return make_tool_call_reply("read_page", url="notes.txt", part=part) if part <= 2 else "Done."

    model.responder = read_two_parts
    flow = Flow("read", [{"prompt": "Read notes.txt", "tools": ["read_page"]}])
    flow.run("", files=["notes.txt"], context_tokens=8000, small_model=False)
    results = " ".join(request.last_text for request in model.requests[1:])
    indexes = sorted({int(index) for index in re.findall(r"Paragraph (\d+) has", results)})
    assert len(indexes) > 100
    assert indexes == list(range(len(indexes)))
