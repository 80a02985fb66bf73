"""Model scripts that hold a run in a known state for a test to inspect."""

import threading
from pathlib import Path

from tests.fakes.model import make_tool_call_reply
from tests.loop.reply_scripts import EMPTY_PLAN, echo_task, make_plan, script_by_role

TOOLS_SOURCE = '''
from pathlib import Path

def post_letter(text: str) -> str:
    """Posts a letter."""
    with Path("posted.txt").open("a") as file:
        file.write(text)
    return "It was posted."

def get_tools():
    return [post_letter]
'''


class BlockedTasks:
    """Scripts each run to plan `tasks`. Those in `blocked_tasks` block until `release_event` is set."""

    def __init__(self, model, tasks="ABCD", blocked_tasks="A"):
        self.blocked_event = threading.Event()
        self.release_event = threading.Event()

        def execute_task(request):
            if request.task in blocked_tasks:
                self.blocked_event.set()
                while not (self.release_event.wait(0.01) or model.shutdown_event.is_set()):
                    pass
            return echo_task(request)

        def plan_tasks(request):
            return make_plan(*tasks) if "deliverable" in request.schema["properties"] else EMPTY_PLAN

        model.responder = script_by_role(
            plan=plan_tasks, execute=execute_task, order={"order": list(range(1, 9))}, write="All done."
        )


def script_research(model, report, execute=None):
    """Script each cycle to plan one task that searches for "mill", and to answer with `report`."""

    def plan_tasks(request):
        is_first_plan = "deliverable" in request.schema["properties"]
        task = {"name": "Study the mill", "query": "mill wheels flour millers"}
        return make_plan(task) if is_first_plan else EMPTY_PLAN

    model.responder = script_by_role(plan=plan_tasks, execute=execute or report, write=report)


def script_tool_calls(model, tool_group, *calls):
    """Script one task that makes `calls` in sequence and answers with the last result."""
    task = {"name": "Use the tool", "offline": True, "tools": [tool_group]}

    def execute_task(request):
        completed_count = sum(message["role"] == "tool" for message in request.messages)
        return calls[completed_count] if completed_count < len(calls) else request.last_text

    model.responder = script_by_role(plan=[make_plan(task), EMPTY_PLAN], execute=execute_task)


def script_letter_posts(model, *texts):
    """Script a task that calls `post_letter` for each of `texts`. Return the settings that load the tool."""
    Path("letters.py").write_text(TOOLS_SOURCE)
    script_tool_calls(model, "letters", *(make_tool_call_reply("post_letter", text=text) for text in texts))
    return {"load_tools": "letters.py"}
