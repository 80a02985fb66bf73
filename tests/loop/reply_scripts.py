"""Helpers that script the fake model's replies by role."""

from tests.fakes.researcher import reply_as_researcher


def make_plan(*tasks, **fields):
    return {**fields, "tasks": [{"name": task, "offline": True} if isinstance(task, str) else task for task in tasks]}


def script_by_role(**replies):
    """Each reply is a value, a function of the request, or a list consumed in order whose last item repeats."""

    def get_reply(request):
        reply = replies.get(request.role, reply_as_researcher)
        if isinstance(reply, list):
            reply = reply.pop(0) if len(reply) > 1 else reply[0]
        return reply(request) if callable(reply) else reply

    return get_reply


def echo_task(request):
    return f"Did {request.task}"


def get_executed_tasks(model):
    return [request.task for request in model.get_requests("execute")]


DONE_PLAN = make_plan(done=True)
EMPTY_PLAN = make_plan(done=False)
