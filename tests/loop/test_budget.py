import json
import threading

import pytest

from babyagi import BabyAGI
from tests.fakes.model import FakeReply, make_tool_call_reply
from tests.fakes.researcher import generate_town_names, publish_town_pages, reply_as_researcher
from tests.loop.reply_scripts import DONE_PLAN, EMPTY_PLAN, echo_task, make_plan, script_by_role


def add_max_usage(reply):
    return lambda request: FakeReply(reply.text, reply.calls, usage=(len(request.text) // 4, request.max_output_tokens))


@pytest.mark.parametrize("workers", [1, 8])
def test_budget_holds_for_nonterminating_tasks(model, workers):
    """At this price, an execution call that reaches max_tokens costs $0.03."""
    endless_reply = add_max_usage(FakeReply(calls=[("calculate", {"expression": "1+1"})]))
    first_plan = make_plan("Quick", *({"name": f"Endless {index}", "after": [1]} for index in range(8)))
    model.responder = script_by_role(plan=[first_plan, EMPTY_PLAN], execute=["Partial result.", endless_reply])
    run = BabyAGI(budget=0.10, workers=workers, price="0.4,0.1,10", max_tasks=50).run("Count")
    assert 0.06 < run.cost <= 0.10
    assert run.stop_reason == "budget"
    assert "Partial result." in run.report and "the budget of $0.1 was reached" in run.report


def test_low_budget_yields_report_and_resume_repeats_no_call(model, web):
    objective, facts = publish_town_pages(web, *([town] for town in generate_town_names(20)))
    model.responder = reply_as_researcher
    run = BabyAGI(budget=0.005).run(objective)
    finished_tasks = [task for task in run.tasks if task.state == "done"]
    assert run.stop_reason == "budget" and model.billed_dollars <= 0.005
    assert len(finished_tasks) >= 5 and sum(fact in run.report for fact in facts) == len(finished_tasks)
    run = BabyAGI().resume(budget=0.05)
    assert all(fact in run.report for fact in facts)
    assert len(model.get_requests("execute")) == len(web.searches) == 20
    assert run.cost == pytest.approx(model.billed_dollars)


def test_budget_below_one_call_sends_no_request(model):
    run = BabyAGI(budget=0.00001).run("Anything")
    assert (run.stop_reason, run.cost, model.requests) == ("budget", 0, [])


def test_resume_uses_stored_budget(model, monkeypatch):
    monkeypatch.setenv("BABYAGI_BUDGET", "0.00001")
    BabyAGI().run("Anything")
    monkeypatch.delenv("BABYAGI_BUDGET")
    assert (BabyAGI().resume().stop_reason, model.requests) == ("budget", [])


def test_unpriced_model_has_unknown_cost_and_token_limit(model, monkeypatch):
    monkeypatch.delenv("BABYAGI_PRICE")
    model.responder = script_by_role(plan=[make_plan(*"ABCDEFGHIJKLMNOPQRST"), EMPTY_PLAN], execute="Done.")
    run = BabyAGI(max_tokens=8000, workers=1).run("Letters")
    assert (run.stop_reason, run.cost) == ("max_tokens", None)
    assert run.spend.unpriced_tokens <= 8000


def test_run_list_does_not_show_unknown_cost_as_zero(model, monkeypatch, command):
    monkeypatch.delenv("BABYAGI_PRICE")
    model.responder = script_by_role(plan=[make_plan("A"), EMPTY_PLAN], execute="Done.")
    BabyAGI().run("Letters")
    assert "unknown" in command("runs").out and "$0" not in command("runs").out
    assert json.loads(command("runs", "--json").out)["cost"] is None


def test_low_budget_prioritizes_started_tasks(model):
    def reply_in_three_calls(request):
        reply = (
            FakeReply(echo_task(request))
            if request.text.count("1+1 = 2") == 2
            else make_tool_call_reply("calculate", expression="1+1")
        )
        return FakeReply(reply.text, reply.calls, usage=(800, 200))

    model.responder = script_by_role(
        plan=[make_plan(*generate_town_names(30)), EMPTY_PLAN], execute=reply_in_three_calls
    )
    run = BabyAGI(budget=0.02).run("Count")
    finished_tasks = [task for task in run.tasks if task.state == "done"]
    assert run.stop_reason == "budget" and len(finished_tasks) >= 3 and model.billed_dollars <= 0.02


def test_task_at_search_limit_answers_from_retrieved_passages(model, web):
    objective, facts = publish_town_pages(web, ["Towna"])
    model.responder = script_by_role(
        execute=[make_tool_call_reply("web_search", query="Towna again"), reply_as_researcher]
    )
    run = BabyAGI(max_searches=1).run(objective)
    assert run.report.startswith(f"- {facts[0]} [1]") and len(web.searches) == 1


def test_early_verdict_still_requires_its_source_task(model, web):
    """The planner returns done=True from the task's passages. The task then exceeds the budget."""
    objective, facts = publish_town_pages(web, ["Towna"])
    objective_met_event = threading.Event()

    def reply_expensively(request):
        assert objective_met_event.wait(20)
        return FakeReply(calls=[("calculate", {"expression": "1+1"})], usage=(199_500, 0))

    model.responder = script_by_role(
        plan=[reply_as_researcher, DONE_PLAN], execute=[reply_expensively, reply_as_researcher]
    )
    agi = BabyAGI(on_event=lambda event: event.type == "planning_finished" and event.done and objective_met_event.set())
    run = agi.run(objective, budget=0.1)
    assert run.stop_reason == "budget" and "Not done: Look up Towna." in run.report
    assert facts[0] in agi.resume(budget=1).report


@pytest.mark.parametrize("budget", [0.003, 0.005, 0.01])
def test_search_is_spent_only_on_a_task_that_the_budget_covers(model, web, budget):
    objective, facts = publish_town_pages(web, *([town] for town in generate_town_names(60)))
    model.responder = reply_as_researcher
    run = BabyAGI(budget=budget).run(objective)
    done_count = sum(task.state == "done" for task in run.tasks)
    assert run.stop_reason == "budget" and model.billed_dollars <= budget
    assert done_count <= len(web.searches) <= done_count + 1
    assert sum(fact in run.report for fact in facts) == len(web.searches)


def test_task_stopped_by_the_budget_keeps_its_findings_and_resumes(model, web):
    objective, facts = publish_town_pages(web, ["Towna"])
    expensive_reply = FakeReply(calls=[("calculate", {"expression": "6*7"})], usage=(199_500, 0))
    model.responder = script_by_role(
        plan=[reply_as_researcher, EMPTY_PLAN], execute=[expensive_reply, reply_as_researcher]
    )
    run = BabyAGI(budget=0.1).run(objective)
    assert run.stop_reason == "budget" and [task.state for task in run.tasks] == ["pending"]
    assert f"{facts[0]} [1]" in run.report and "= 42" in run.report and "no results" not in run.report
    assert BabyAGI().resume().report == run.report
    run = BabyAGI().resume(budget=1)
    assert run.report.startswith(f"- {facts[0]} [1]") and "unfinished" not in run.report and len(web.searches) == 1
