import asyncio
import datetime
import os
from pathlib import Path

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.runnables import RunnableLambda
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_openai import ChatOpenAI

from babyagi import (
    BabyAGI,
    BabyAGIError,
    ExecutionChain,
    TaskCreationChain,
    TaskPrioritizationChain,
    execute_task,
    reads,
)
from tests.fakes.model import FakeReply, make_tool_call_reply
from tests.fakes.researcher import publish_town_pages, reply_as_researcher
from tests.loop.reply_scripts import DONE_PLAN, echo_task, make_plan, script_by_role

CREATION_INPUT = {"objective": "O", "task_description": "Find it", "result": "Found.", "incomplete_tasks": ["Old one"]}
FIVE_TASK_NAMES = ["Audit costs", "Book hall", "Call press", "Draft memo", "Email staff"]


@pytest.fixture
def llm(model):
    return ChatOpenAI(model="fake-1")


@pytest.fixture
def vector_store():
    return InMemoryVectorStore(DeterministicFakeEmbedding(size=8))


@pytest.mark.parametrize(
    ("reply", "tasks"),
    [
        (
            "Here are the tasks:\n\n1) Compare v2.1 with v3.0\n\n- Check prices\n**3.** 3D-print a sample"
            "\n4.\n\nGood luck!",
            ["Compare v2.1 with v3.0", "Check prices", "3D-print a sample"],
        ),
        ("No new tasks.", []),
        (
            make_plan("old one.", "Find it", "2.5 GHz chips", "Learn C#", "Learn C"),
            ["2.5 GHz chips", "Learn C#", "Learn C"],
        ),
        (
            '<think>1. Draft {"tasks": ["No"]}</think>Here:\n```json\n{"tasks": [{"name": "Run ```ls```"}]}\n```',
            ["Run ```ls```"],
        ),
    ],
)
def test_creation_parses_every_list_format(model, llm, reply, tasks):
    model.script = [reply]
    assert TaskCreationChain.from_llm(llm).invoke(CREATION_INPUT) == tasks
    assert all(text in model.requests[0].text for text in ("Found.", "Find it", "Old one"))


@pytest.mark.parametrize("reply", ["I cannot say.", "<think>1. A draft that never closes", '{"tasks": [{"name": "A'])
def test_unparsable_reply_raises(model, llm, reply):
    model.responder = lambda request: reply
    with pytest.raises(BabyAGIError, match="no usable reply"):
        TaskCreationChain.from_llm(llm).invoke(CREATION_INPUT)


@pytest.mark.parametrize(
    ("reply", "expected_order"),
    [
        (
            FakeReply("1. Call press\n2. Call press\n3. Look over the costs\n4. Fix roof\n5. Ema", ending="length"),
            "CABDE",
        ),
        (FakeReply('{"order": [3, 3, 6, 1', ending="length"), "CABDE"),
        ({"order": [5, 4, 3, 2, 1]}, "EDCBA"),
        ("", "ABCDE"),
    ],
)
def test_prioritization_returns_permutation(model, llm, reply, expected_order):
    model.responder = lambda request: reply
    tasks = TaskPrioritizationChain.from_llm(llm).invoke({"objective": "O", "tasks": FIVE_TASK_NAMES})
    assert tasks == sorted(FIVE_TASK_NAMES, key=lambda name: expected_order.index(name[0]))


def test_error_names_missing_inputs(llm):
    with pytest.raises(BabyAGIError, match="objective, tasks"):
        TaskPrioritizationChain.from_llm(llm).invoke({"objective": "O"})


def test_execute_task_recalls_executes_and_stores(model, llm, vector_store):
    def price(item: str) -> str:
        """Look up a price."""
        return f"{item} costs 7"

    chain = ExecutionChain.from_llm(llm, [reads(price)])
    model.script = [make_tool_call_reply("price", item="Tea"), "Tea costs 7.", "Then 14."]
    assert execute_task(vector_store, chain, "Shop", {"task_id": 1, "task_name": "Price tea"}) == "Tea costs 7."
    assert execute_task(vector_store, chain, "Shop", "Double it", k=5) == "Then 14."
    assert model.requests[0].tools == ["price"] and model.requests[1].text.endswith("\n[S1] Tea costs 7")
    assert "<recalled>\nTea costs 7." in model.requests[2].text and len(vector_store.store) == 2
    assert not Path(".babyagi").exists()


@pytest.mark.parametrize("approve", [False, True])
def test_custom_tool_requires_approval(model, llm, approve):
    sent_messages = []

    def send(text: str) -> None:
        """Send a message."""
        sent_messages.append(text)

    chain = ExecutionChain.from_llm(llm, [send], approve=approve)
    model.responder = script_by_role(
        plan=[make_plan("Greet"), DONE_PLAN], execute=[make_tool_call_reply("send", text="hi"), "Over."]
    )
    BabyAGI.from_llm(llm, task_execution_chain=chain).run("Greet")
    assert sent_messages == (["hi"] if approve else [])


def test_loop_accepts_custom_vector_store_and_runnable(model, llm, vector_store):
    inner_chain = ExecutionChain.from_llm(llm, [])
    custom_executor = RunnableLambda(lambda inputs: {"output": f"Mine: {inner_chain.invoke(inputs)}"})
    model.responder = script_by_role(plan=[make_plan("A", "B", "C")], execute=echo_task, write="Joined.")
    agi = BabyAGI.from_llm(llm, vectorstore=vector_store, task_execution_chain=custom_executor, max_iterations=2)
    run = agi.invoke({"objective": "Letters"})
    assert [task.result for task in run.tasks] == ["Mine: Did A", "Mine: Did B", ""]
    assert run.stop_reason == "max_tasks" and len(vector_store.store) == 2
    assert run.cost == pytest.approx(model.billed_dollars)  # A chain inside the user's runnable shares the budget.


@pytest.mark.parametrize("is_blocking", [True, False])
def test_budget_applies_to_custom_runnable_model_calls(model, llm, is_blocking):
    def invoke_model(inputs):
        return llm.invoke(f"Your task: {inputs['task']}", max_tokens=1000)

    async def ainvoke_model(inputs):
        return await llm.ainvoke(f"Your task: {inputs['task']}", max_tokens=1000)

    expensive_reply = FakeReply("Done.", usage=(10, 1000))
    model.responder = script_by_role(
        plan=[make_plan(*"ABCDEFGHIJKLMNOP"), DONE_PLAN], execute=expensive_reply, write="Joined."
    )
    run = BabyAGI.from_llm(
        llm, task_execution_chain=RunnableLambda(invoke_model if is_blocking else ainvoke_model), budget=0.01
    ).run("O")
    assert run.stop_reason == "budget" and len(model.get_requests("execute")) == 4
    assert run.cost == pytest.approx(model.billed_dollars)


async def test_blocking_and_awaited_calls_work_inside_a_running_loop(model, llm):
    model.responder = script_by_role(plan=make_plan("A"), execute=echo_task)
    agi = BabyAGI.from_llm(llm)
    ticks = []
    assert [agi.run("One").report, agi.run("Two").report] == ["Did A\n"] * 2

    async def count_ticks():
        while True:
            ticks.append(await asyncio.sleep(0))

    tick_task = asyncio.create_task(count_ticks())
    assert (await agi.arun("Three")).report == "Did A\n"
    tick_task.cancel()
    assert len(ticks) > 10


def test_verbose_shows_the_steps(model, llm, capsys):
    model.script = [make_tool_call_reply("calculate", expression="6*7"), "42"]
    ExecutionChain.from_llm(llm, verbose=True).invoke({"objective": "O", "task": "Multiply"})
    assert "6*7" in capsys.readouterr().out


def test_prompts_match_snapshot(model, web):
    """To accept a change, run this with UPDATE_SNAPSHOTS=1 and review the difference."""
    objective, _ = publish_town_pages(web, ["Towna"], ["Townb"])
    model.responder = reply_as_researcher
    BabyAGI(workers=1).run(objective)
    text = "\n\n".join(f"======== {request.role} {request.tools}\n{request.text}" for request in model.requests) + "\n"
    text = text.replace(web.url, "http://site").replace(str(datetime.date.today()), "TODAY")
    snapshot = Path(__file__).with_name("prompts.txt")
    if os.environ.get("UPDATE_SNAPSHOTS"):
        snapshot.write_text(text, encoding="utf-8")
    assert text == snapshot.read_text(encoding="utf-8")
