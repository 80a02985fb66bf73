import itertools
import threading
from contextlib import closing

import pytest

from babyagi import BabyAGI, BabyAGIError
from tests.fakes.model import FakeError, FakeReply, make_tool_call_reply
from tests.fakes.researcher import generate_town_names, publish_town_pages, reply_as_researcher
from tests.loop.reply_scripts import DONE_PLAN, EMPTY_PLAN, echo_task, get_executed_tasks, make_plan, script_by_role


def make_endless_planner(is_done):
    counter = itertools.count()
    return lambda request: make_plan(*(f"Extra {next(counter)}" for _ in range(3)), done=is_done)


def test_follow_up_tasks_are_created_until_objective_is_met(model, web):
    objective, facts = publish_town_pages(web, ["Towna", "Townb", "Townc"], ["Townd"])
    model.responder = reply_as_researcher
    run = BabyAGI().run(objective)
    assert all(fact in run.report for fact in facts)
    assert run.status == "finished"
    assert {source["address"] for source in run.sources} == {f"{web.url}/town{letter}" for letter in "abcd"}
    assert [task.parent for task in run.tasks if task.name == "Look up Townb"] == [1]
    assert run.cost == pytest.approx(model.billed_dollars)
    assert len(model.get_requests("execute")) == 4  # A task that names its search needs one model call.


def test_met_objective_ends_run(model):
    model.responder = script_by_role(
        plan=[make_plan("Add 17 and 25"), make_endless_planner(is_done=True)], execute="42"
    )
    run = BabyAGI().run("What is 17 plus 25?")
    assert (run.report, run.stop_reason, get_executed_tasks(model)) == ("42\n", "objective_met", ["Add 17 and 25"])


def test_unmet_objective_stops_at_default_max_tasks(model):
    model.responder = script_by_role(plan=make_endless_planner(is_done=False), execute="42", write="It is 42.")
    run = BabyAGI().run("What is 17 plus 25?")
    assert (run.stop_reason, run.status, len(get_executed_tasks(model))) == ("max_tasks", "partial", 100)
    assert "42" in run.report and "the limit of 100 tasks was reached" in run.report


def test_duplicate_tasks_are_not_executed(model):
    repeated_plan = make_plan(
        "list the main suppliers.", "3. List the main suppliers", "Find 2023 revenue", "Find 2024 revenue"
    )
    model.responder = script_by_role(plan=[make_plan("List the main suppliers"), repeated_plan], execute=echo_task)
    run = BabyAGI().run("Study the firm")
    assert sorted(get_executed_tasks(model)) == ["Find 2023 revenue", "Find 2024 revenue", "List the main suppliers"]
    assert run.stop_reason == "nothing_left"


def test_single_worker_alternates_execution_planning_and_prioritization(model):
    model.responder = script_by_role(
        plan=[make_plan("A", "B", "C"), make_plan("D"), EMPTY_PLAN], order={"order": [4, 3]}, execute=echo_task
    )
    BabyAGI(workers=1).run("Letters")
    steps = [request.task or request.role for request in model.requests]
    assert steps == ["plan", "order", "C", "plan", "order", "D", "plan", "A", "plan", "B", "plan", "write"]


def test_tasks_run_concurrently_while_plan_streams(model):
    barrier = threading.Barrier(3, timeout=10)
    stalled_reply = FakeReply(
        '{"tasks": [{"name": "A", "offline": true}, "B", {"name": "C", "offline": true}, {"na',
        ending="stall",
    )
    model.responder = script_by_role(plan=stalled_reply, execute=lambda request: str(barrier.wait()))
    finished_events = (event for event in BabyAGI().stream("Letters") if event.type == "task_finished")
    assert {event.task for event in itertools.islice(finished_events, 3)} == {1, 2, 3}


def test_prioritization_is_skipped_while_workers_are_free(model):
    model.responder = script_by_role(plan=[make_plan("A", "B"), EMPTY_PLAN], execute=echo_task)
    BabyAGI(workers=2).run("Letters")
    assert not model.get_requests("order")


def test_task_receives_dependency_results(model):
    first_plan = make_plan("Find the price", {"name": "Double it", "after": [1, 2, 99]})
    model.responder = script_by_role(plan=[first_plan, EMPTY_PLAN], execute=["It costs 7.", "14"])
    BabyAGI().run("Twice the price")
    assert "<needed_results>\n1. Find the price\nIt costs 7." in model.get_requests("execute")[1].text


def test_custom_initial_task_runs_before_planning(model):
    model.responder = script_by_role(plan=EMPTY_PLAN, execute="Three firms matter.")
    BabyAGI(initial_task="Survey the market").run("Pick a firm")
    assert [request.role for request in model.requests] == ["execute", "plan"]
    assert "Three firms matter." in model.requests[1].text


def test_empty_first_plan_falls_back_to_objective_as_task(model):
    model.responder = script_by_role(plan=DONE_PLAN, execute="Hello")
    assert BabyAGI().run("Say hello").report == "Hello\n"


def test_todo_adds_subtasks(model):
    replies = [make_tool_call_reply("todo", tasks=["Part one", "Part two"]), "Split up.", echo_task]
    model.responder = script_by_role(plan=[make_plan("Big job"), EMPTY_PLAN], execute=replies)
    run = BabyAGI().run("Do it")
    assert [(task.name, task.parent, task.state) for task in run.tasks[1:]] == [
        ("Part one", 1, "done"),
        ("Part two", 1, "done"),
    ]


def test_unparsable_plan_stops_with_planning_failed(model):
    model.responder = script_by_role(plan=[make_plan("A"), "Well, hmm."], execute=echo_task)
    run = BabyAGI().run("Letters")
    assert (run.stop_reason, run.status) == ("planning_failed", "partial")
    assert "Did A" in run.report and "could not be planned" in run.report
    model.responder = script_by_role(plan=[make_plan("B"), DONE_PLAN], execute=echo_task)
    assert [task.state for task in BabyAGI().resume().tasks] == ["done", "done"]


def test_unparsable_first_plan_fails_run(model):
    model.responder = script_by_role(plan="Well, hmm.")
    with pytest.raises(BabyAGIError, match="no usable reply"):
        BabyAGI().run("Letters")


def test_task_failure_is_isolated_and_not_stored_as_result(model):
    refusal = FakeError(400, "Flagged: content-91")
    model.responder = script_by_role(
        plan=[make_plan("A", "B", "C"), EMPTY_PLAN],
        execute=lambda request: refusal if request.task == "B" else echo_task(request),
    )
    run = BabyAGI().run("Letters")
    assert [task.state for task in run.tasks] == ["done", "failed", "done"]
    assert "Failed: B (" in run.report and run.status == "finished"
    assert "content-91" not in model.get_requests("write")[0].text + "".join(model.embedded_texts)


def test_chinese_tasks_are_queued_stored_and_recalled_as_characters(model):
    model.responder = script_by_role(
        plan=["1、查找价格\n2、比较能效", EMPTY_PLAN], execute=lambda request: f"{request.task}：完成"
    )
    run = BabyAGI(workers=1).run("比较三种家用热泵")
    assert [task.name for task in run.tasks] == ["查找价格", "比较能效"]
    assert "<recalled>\n查找价格：完成" in model.get_requests("execute")[1].text
    assert all("比较三种家用热泵" in request.text and "\\u" not in request.text for request in model.requests)
    assert all("objective's language" in request.text for request in model.requests if request.role != "order")


def test_recall_is_scoped_to_objective(model):
    model.responder = script_by_role(plan=[make_plan("Bake"), DONE_PLAN], execute="The marker is crumb-7731.")
    BabyAGI().run("Sourdough")

    def collect_prompts(objective, **settings):
        model.requests.clear()
        model.responder = script_by_role(plan=[make_plan("Check"), DONE_PLAN], execute="Fine.")
        BabyAGI(**settings).run(objective)
        return {request.role: request.text for request in model.requests}

    assert "crumb-7731" not in str(collect_prompts("Bicycle brakes"))
    assert "crumb-7731" in collect_prompts("Bicycle brakes", recall="all")["execute"]
    second_run_prompts = collect_prompts("Sourdough")
    assert "to check again: The marker is crumb-7731." in second_run_prompts["execute"]
    assert "crumb-7731" not in second_run_prompts["plan"]  # A lead never makes an objective met.


def test_run_without_sources_is_flagged_and_resumable(model, web):
    objective, facts = publish_town_pages(web, ["Towna"])
    web.pages["/search"] = {"error": "Forbidden", "search_metadata": {"status": "Error"}}
    model.responder = reply_as_researcher
    run = BabyAGI().run(objective)
    assert run.report.startswith("**No source could be found")
    assert (run.stop_reason, run.status, run.tasks[0].state) == ("no_sources", "partial", "failed")
    del web.pages["/search"]
    assert facts[0] in BabyAGI().resume().report


def test_max_searches_is_enforced_and_can_be_raised_on_resume(model, web):
    objective, facts = publish_town_pages(web, *([town] for town in generate_town_names(6)))
    model.responder = reply_as_researcher
    run = BabyAGI(max_searches=4).run(objective)
    assert (run.stop_reason, len(web.searches), run.spend.searches) == ("max_searches", 4, 4)
    assert sum(fact in run.report for fact in facts) == 4
    run = BabyAGI().resume(max_searches=6)
    assert all(fact in run.report for fact in facts) and len(web.searches) == 6


def test_resume_after_verdict_finishes_running_task(model, web):
    objective, facts = publish_town_pages(web, ["Towna"])
    request_event = threading.Event()

    def block_first_request(request):
        if not request_event.is_set():
            request_event.set()
            model.shutdown_event.wait(20)
        return reply_as_researcher(request)

    model.responder = script_by_role(plan=[reply_as_researcher, DONE_PLAN], execute=block_first_request)
    with closing(BabyAGI().stream(objective)) as events:
        next(event for event in events if event.type == "planning_finished" and event.done)
        assert request_event.wait(20)
    assert facts[0] in BabyAGI().resume().report


def test_same_name_tasks_with_different_uris_all_run(model, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text(f"Clause {name} ends it.")
    first_plan = make_plan(*({"name": "List the clauses", "read": f"file:{name}.txt"} for name in "abab"))
    model.responder = script_by_role(plan=[first_plan, first_plan | {"done": False}], execute=echo_task)
    run = BabyAGI(files=["a.txt", "b.txt"]).run("List every clause")
    assert len(run.tasks) == 2 and run.report.count("read whole") == 2


def test_full_plan_triggers_another_planning_call(model, monkeypatch):
    monkeypatch.setattr("babyagi.chains.plan_schema.MAX_PLAN_TASK_COUNT", 4)
    monkeypatch.setattr("babyagi.loop.planner.MAX_PLAN_TASK_COUNT", 4)
    names = [f"Visit {letter}{letter}" for letter in "abcdefghij"]

    def reply_as_planner(request):
        if "List them" not in request.text:
            return make_plan("List them")
        has_list_result = "Task 1: Did List them" in request.text
        return make_plan(*(name for name in names if has_list_result and name not in request.text))

    model.responder = script_by_role(plan=reply_as_planner, execute=echo_task)
    assert BabyAGI().run("Visit all").status == "finished"
    assert set(names) <= set(get_executed_tasks(model))
