import asyncio
from contextlib import suppress

import psutil
import pytest
from langchain_core.tools import StructuredTool
from pydantic import BaseModel

from babyagi import Agent, reads
from babyagi.agent.programs import ProgramCalls
from babyagi.errors import ModelError
from babyagi.run import Verdict
from tests.fakes.model import API_KEY, FakeReply
from tests.fakes.servers import wait_until


class City(BaseModel):
    name: str
    people: int


@reads
def city(name: str) -> City:
    """Facts about a city."""
    return City(name=name, people={"Oslo": 700, "Bergen": 300}[name])


@reads
async def postcode(name: str, padding: int = 0) -> str:
    return "150" + " " * padding


def format_program(code):
    return f"<program>\n{code}\n</program>"


@pytest.fixture
def payments():
    return []


@pytest.fixture
def create_agent(payments):
    def pay(to: str, amount: int) -> None:
        payments.append((to, amount))

    return lambda **options: Agent([city, postcode, pay], **{"calling": "program", "approve": True} | options)


def test_program_chains_calls_and_preserves_value_types(model, create_agent, payments):
    code = """
    total = sum(one["people"] for one in map(city, ["Oslo", "Bergen"]))
    done = pay(postcode(city("Oslo")["name"], padding=1), total)
    final_answer(f"Paid {total}: {done}")
    pay("never", 1)"""
    model.script = [format_program(code)]
    assert list(create_agent().stream("Go")) == ["Paid 1000: None"]
    assert payments == [("150 ", 1000)] and len(model.requests) == 1 and not model.requests[0].tools
    assert "city(name: str)\n    Facts about a city. Returns {'name': str, 'people': int}." in model.requests[0].text


def test_stdout_is_returned_and_echoed_program_is_not_executed(model, create_agent, payments):
    model.script = [format_program("```python\nprint('<pro' + 'gram>pay(\"x\", 1)</pro' + 'gram>')\n6 * 7\n```")]
    model.responder = lambda request: f"It says {request.last_text}"
    assert "42" in create_agent().run("Go") and not payments


@pytest.mark.parametrize(
    ("code", "expected_text"),
    [
        ("pay('Kim', 1)\nfinal_answer(", "does not parse"),
        ("pay('Kim', 'a lot')", "Wrong arguments"),
        ("pay('Kim', 1, 2)", "at most 2 arguments"),
        ("pay('Kim', amount=1, memo='x')", "no such argument"),
        ("refund(1)", "There are: city, postcode, pay"),
        ("city('Atlantis')\npay('Kim', 1)", "Atlantis"),
        ("while True: pass", "time limit"),
        ("'a' * 10**9", "memory limit"),
        ("while True:\n try: city('Oslo')\n except BaseException: pass", "at most 3 calls"),
        ("x = [1]\nfor _ in range(25): x = [x, x]\npay(x, 1)", "too large"),
        ("pay('Kim', float('nan'))", "cannot be passed on"),
        ("open('note.txt').read()", "PermissionError"),
        ("import os\nos.getenv('OPENAI_API_KEY')", "not supported"),
    ],
)
def test_failed_program_is_retried_with_error(model, create_agent, payments, tmp_path, code, expected_text):
    (tmp_path / "note.txt").write_text("private")
    model.script = [format_program(code), "Mended"]
    limits = ProgramCalls(seconds=0.1 if expected_text == "time limit" else 5, calls=3)
    assert create_agent(calling=limits).run("Go") == "Mended"
    assert expected_text in model.requests[1].last_text and not payments and API_KEY not in model.requests[1].text


def test_each_side_effect_requires_approval_and_is_reported(model, create_agent, payments):
    model.script = [format_program("pay('Kim', 1)\npay('Lee', 2)\nfinal_answer('Both paid')"), "Only Kim."]
    assert (
        create_agent(approve=lambda action: Verdict(action.arguments["to"] == "Kim", "not Lee")).run("Go")
        == "Only Kim."
    )
    assert payments == [("Kim", 1)]
    assert "pay(to='Kim', amount=1) ->" in model.requests[1].last_text and "not Lee" in model.requests[1].last_text


def test_unrequested_native_call_is_executed(model, create_agent):
    model.script = [FakeReply(calls=[("postcode", {"name": "Oslo"})]), "It is 150."]
    assert create_agent().run("Go") == "It is 150." and "150" in model.requests[1].last_text


def test_structured_output_is_validated(model, create_agent):
    model.script = [
        format_program("final_answer(name='Oslo', people='many')"),
        format_program("final_answer(**city('Oslo'))"),
    ]
    assert create_agent(output=City).run("Go") == City(name="Oslo", people=700)
    assert "people: Input should be a valid integer" in model.requests[1].last_text


def test_run_once_returns_program_answer_without_extra_request(model, create_agent):
    model.script = ["<program>final_answer(1", format_program("final_answer(city('Oslo')['people'])")]
    stepped_agent = create_agent()
    assert not stepped_agent.run_once("Go").done
    assert stepped_agent.run_once().answer == "700"
    assert len(model.requests) == 2 and "does not end" in model.requests[1].last_text


def test_repeated_program_errors_reach_step_limit(model, create_agent):
    model.responder = lambda request: format_program("(")
    with pytest.raises(ModelError, match="after 3 steps"):
        create_agent(max_steps=3).run("Go")


def test_invalid_identifiers_are_sanitized(model):
    tools = [StructuredTool.from_function(lambda: 1, name=name, description="One.") for name in ("look-up", "open")]
    model.script = [format_program("final_answer(look_up() + open_())")]
    assert Agent(tools, calling="program", approve=True).run("Go") == "2"


async def test_busy_program_neither_blocks_event_loop_nor_leaks_process(model):
    start_event = asyncio.Event()
    existing_children = set(psutil.Process().children())

    @reads
    async def begin() -> None:
        start_event.set()

    model.script = [format_program("begin()\nwhile True: pass"), "It ran out of time."]
    agent_task = asyncio.create_task(Agent([begin], calling=ProgramCalls(seconds=1)).arun("Go"))
    await start_event.wait()
    (worker,) = set(psutil.Process().children()) - existing_children
    assert API_KEY not in str(worker.environ())
    # Only a loop that is free can see the worker's time grow while it spins.
    cpu_time_samples = set()
    while not agent_task.done():
        with suppress(psutil.NoSuchProcess):
            cpu_time_samples.add(worker.cpu_times().user)
        await asyncio.sleep(0.005)
    assert await agent_task == "It ran out of time." and len(cpu_time_samples) > 2
    wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
