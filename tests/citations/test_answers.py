"""Verification of the answers of an Agent, a chat and a flow step."""

import re

import pytest
from pydantic import BaseModel

from babyagi import Agent, Convo, Flow
from tests.chat.test_chat import RecordingUI
from tests.fakes.model import make_tool_call_reply
from tests.fakes.web import make_article

DRAFT = "Towna has 11 bridges. [S1]\nIt has 99 towers. [S1]\nSee <b x> https://docs.example/a[1] for more."


@pytest.fixture
def url(model, web):
    web.pages["/towna"] = make_article("Towna", "The river freezes in some winters.", "Towna has 11 bridges.")
    model.script = [make_tool_call_reply("read_page", url=f"{web.url}/towna")]
    return f"{web.url}/towna"


@pytest.mark.parametrize("is_streamed", [False, True])
def test_agent_answer_is_verified_and_uncited_line_is_unchanged(model, url, is_streamed):
    model.responder = lambda request: DRAFT
    agent = Agent(quiet=True)
    answer = "".join(agent.stream(f"Read {url}")) if is_streamed else agent.run(f"Read {url}")
    body, _, footer = answer.partition("\n\n## Sources\n\n")
    assert body == "Towna has 11 bridges. [1]\nIt has 99 towers. [1] [not in source: 99]\n" + DRAFT.splitlines()[-1]
    assert f"<{url}>" in footer and "1 supported, 1 marked as unsupported" in footer


def test_follow_up_sees_and_can_cite_the_labels_of_an_earlier_answer(model, url):
    model.responder = lambda request: "Towna has 11 bridges. [S1]"
    agent = Agent(quiet=True)
    agent.run(f"Read {url}")
    step = agent.run_once("How many again?")
    assert "11 bridges. [S1]" in model.requests[-1].text and "## Sources" not in model.requests[-1].text
    assert step.answer.startswith("Towna has 11 bridges. [1]\n")
    assert [claim.evidence[0].span for claim in step.claims] == ["Towna has 11 bridges."]


def test_labels_in_structured_output_become_addresses(model, url):
    class Finding(BaseModel):
        text: str

    model.responder = lambda request: make_tool_call_reply("final_answer", text="It has 11 bridges. [S1]")
    assert Agent(quiet=True, output=Finding).run(f"Read {url}").text == f"It has 11 bridges. ({url})"


def test_flow_step_is_verified_by_the_model(model, url):
    model.responder = lambda request: "Towna has no river. [S1]"
    model.verifier = lambda request: {"unsupported": [{"id": 1, "reason": "it has one", "correction": ""}]}
    text = Flow("f", [{"prompt": "Read {{ input }}", "tools": ["read_page"]}]).run(url).text
    assert text.startswith("Towna has no river. [1] [not supported by source: it has one]\n")
    assert not re.search(r"\[S\d", text)


def test_invented_label_is_marked_when_no_tool_was_used(model):
    model.responder = lambda request: "Episode [S4] aired first. [S2] See a[0] and ["
    expected_text = "Episode [S4] aired first. [unverified] See a[0] and ["
    assert "".join(Agent(quiet=True).stream("When did [S4] air?")) == expected_text
    assert Agent(quiet=True).run("When did [S4] air?") == expected_text


def test_chat_shows_the_verified_answer_and_stores_it(model, url, command):
    model.responder = lambda request: "It has 99 towers. [S1]"
    ui = RecordingUI(f"Read {url}")
    Convo(ui=ui).loop()
    assert ui.text.startswith("It has 99 towers. [1] [not in source: 99]\n\n## Sources\n")
    assert ui.text in command("show").out


def test_labels_in_a_written_file_become_addresses_but_code_is_unchanged(model, url, tmp_path):
    texts = {"notes.md": "It has 11 bridges. [S1]", "code.py": "print(states[S1])"}
    model.script += [make_tool_call_reply("write_file", path=path, text=text) for path, text in texts.items()]
    Agent(quiet=True, workspace=tmp_path / "out").run(f"Read {url}")
    assert (tmp_path / "out/notes.md").read_text() == f"It has 11 bridges. ({url})"
    assert (tmp_path / "out/code.py").read_text() == texts["code.py"]
