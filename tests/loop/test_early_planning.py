"""The last planning call overlaps the last tasks."""

import threading

from babyagi import BabyAGI
from tests.fakes.web import make_article, make_blocked_page
from tests.loop.reply_scripts import DONE_PLAN, EMPTY_PLAN, make_plan, script_by_role

FACTS = {"ash": "Ash has 11 bridges.", "birch": "Birch has 12 bridges."}


def test_last_plan_is_requested_while_the_last_tasks_answer_even_after_empty_plans(model, web):
    second_empty_plan_event = threading.Event()
    last_plan_event = threading.Event()
    was_planned_first = []

    def reply_with_second_empty_plan(request):
        threading.Timer(0.5, second_empty_plan_event.set).start()  # The loop has applied the reply by then.
        return EMPTY_PLAN

    def reply_with_last_plan(request):
        if not all(fact in request.text for fact in FACTS.values()):
            return EMPTY_PLAN
        last_plan_event.set()
        return DONE_PLAN

    def execute_task(request):
        if request.task in FACTS:
            was_planned_first.append(last_plan_event.wait(10))
        return FACTS.get(request.task, "Noted.")

    for name, fact in FACTS.items():
        web.pages[f"/{name}"] = make_blocked_page(make_article(name, fact), second_empty_plan_event)
        web.results[name] = [f"/{name}"]
    searches = [{"name": name, "query": name, "after": [2]} for name in FACTS]
    first_plan = make_plan("First", {"name": "Second", "after": [1]}, *searches)
    model.responder = script_by_role(
        plan=[first_plan, EMPTY_PLAN, reply_with_second_empty_plan, reply_with_last_plan], execute=execute_task
    )

    assert BabyAGI().run("Count the bridges").stop_reason == "objective_met"
    assert was_planned_first == [True, True]
