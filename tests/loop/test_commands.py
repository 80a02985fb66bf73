import json
import threading
from pathlib import Path

import pytest

from babyagi import BabyAGI, BabyAGIError
from babyagi.concurrency import start_thread
from tests.fakes.researcher import generate_town_names, publish_town_pages, reply_as_researcher
from tests.loop.reply_scripts import DONE_PLAN, EMPTY_PLAN, echo_task, get_executed_tasks, make_plan, script_by_role


@pytest.fixture
def blocked_run(model):
    """Start tasks A to D on one worker. Task A blocks until the yielded function is called."""
    started_event = threading.Event()
    release_event = threading.Event()
    command_semaphore = threading.Semaphore(0)

    def reply_when_released(request):
        started_event.set()
        assert release_event.wait(20)
        return echo_task(request)

    def finish_run(command_count):
        assert all(command_semaphore.acquire(timeout=20) for _ in range(command_count))
        release_event.set()
        return run_future.result(20)

    model.responder = script_by_role(
        plan=[make_plan(*"ABCD"), EMPTY_PLAN], execute=reply_when_released, order={"order": [1, 2, 3, 4, 5]}
    )
    agi = BabyAGI(workers=1, on_event=lambda event: event.type == "inbox_read" and command_semaphore.release())
    run_future = start_thread(agi.run, "Letters")
    assert started_event.wait(20)
    yield finish_run
    release_event.set()
    run_future.exception(20)


def test_tasks_are_listed_added_dropped_and_promoted_in_a_live_run(model, command, blocked_run):
    assert command("tasks").out.split()[:6] == ["1", "running", "A", "2", "pending", "B"]
    assert "running" in command("runs").out
    for arguments in (["add", "E"], ["drop", 2], ["promote", 4]):
        assert command("tasks", *arguments).status == 0
    assert command("tasks", "drop", 9).status == command("tasks", "promote", 1).status == 2
    assert "still running" in command("resume").err
    blocked_run(3)
    assert get_executed_tasks(model) == ["A", "D", "C", "E"]


def test_running_task_can_be_dropped(command, blocked_run):
    command("tasks", "drop", 1)
    assert [task.state for task in blocked_run(1).tasks] == ["dropped", "done", "done", "done"]


def test_guidance_is_included_in_later_prompts(model, command, blocked_run):
    command("tell", "Use metric units")
    blocked_run(1)
    assert all(
        "The user adds: Use metric units" in model.get_requests(role)[-1].text for role in ("plan", "execute", "write")
    )


def test_follow_up_reuses_existing_results(model, web, command):
    objective, facts = publish_town_pages(web, ["Towna"], ["Townb"])
    model.responder = reply_as_researcher
    command("--objective", objective)
    model.requests.clear()
    model.responder = script_by_role(plan=DONE_PLAN, write=f"Townb, with 12. ({web.url}/townb)")
    status, stdout, _ = command("tell", "Which has more?")
    assert status == 0 and stdout.startswith("Townb, with 12. [1]")
    assert [request.role for request in model.requests] == ["plan", "write"] and len(web.searches) == 2
    assert all(
        facts[1] in request.text and "Objective now: Which has more?" in request.text for request in model.requests
    )
    assert command("show").out == stdout


def test_show_prints_tasks_prompts_and_replies(model, web, command):
    objective, facts = publish_town_pages(web, ["Towna"])
    model.responder = reply_as_researcher
    command("--objective", objective)
    assert facts[0] in command("show", "--tasks").out
    steps = [json.loads(line) for line in command("show", "--prompts").out.splitlines()]
    calls = [step for step in steps if "messages" in step["request"]]
    assert [step["request"]["messages"][-1]["content"] for step in calls] == [
        request.last_text for request in model.requests
    ]
    assert facts[0] in calls[1]["result"]["text"]


def test_delete_erases_only_selected_run_from_disk(model, command):
    Path("notes.txt").write_text("The vault code is zebra-5521.")
    read_plan = make_plan({"name": "Read", "query": "vault code"})
    model.responder = script_by_role(plan=[read_plan, DONE_PLAN], execute="It is zebra-5521.")
    secret_run = BabyAGI(files="notes.txt").run("Find the vault code")
    model.responder = script_by_role(plan=[make_plan("A"), DONE_PLAN], execute=echo_task)
    other_run = BabyAGI().run("Letters")

    def find_files_with_secret():
        return [path for path in Path(".babyagi").rglob("*") if path.is_file() and b"zebra" in path.read_bytes()]

    assert find_files_with_secret()
    assert command("runs", "delete", secret_run.id[-6:]).status == 0
    assert not find_files_with_secret()
    assert [json.loads(line)["id"] for line in command("runs", "--json").out.splitlines()] == [other_run.id]
    assert command("runs", "delete", "--all").status == 2
    assert command("runs", "delete", "--all", "--yes").status == 0
    assert command("runs").out == command("memory", "list").out == ""


def test_follow_up_prompt_includes_all_results(model, web):
    objective, facts = publish_town_pages(web, *([town] for town in generate_town_names(12)))
    model.responder = reply_as_researcher
    BabyAGI().run(objective)
    model.requests.clear()
    model.responder = script_by_role(plan=DONE_PLAN, write="The last.")
    BabyAGI().tell("Which has the most?")
    assert all(fact in request.text for fact in facts for request in model.requests)


def test_show_all_includes_report_before_follow_up(model, command):
    model.responder = script_by_role(plan=[make_plan("A"), DONE_PLAN], execute="The first report.", write="The answer.")
    command("--objective", "Letters")
    command("resume")
    command("tell", "And then?")
    assert command("show", "--all").out == "The first report.\n\n---\n\nThe answer.\n"


@pytest.mark.parametrize("text", ["", "x" * 20_001], ids=["blank", "too long"])
def test_python_api_validates_message_length(model, text):
    model.responder = script_by_role(plan=[make_plan("A"), DONE_PLAN], execute=echo_task)
    BabyAGI().run("Letters")
    with pytest.raises(BabyAGIError, match="20,000 characters"):
        BabyAGI().tell(text)
