"""Property test: the task queue's invariants hold for arbitrary model replies."""

import json
import random
import threading

import pytest

from babyagi import BabyAGI
from babyagi.tasks import normalize_task_name
from tests.fakes.model import FakeError, FakeReply

TASK_NAMES = [spelling.format(index) for index in range(10) for spelling in ("Task {}", "task {}.", "2) TASK  {}")]
INVALID_VALUES = [None, "", -1, 0, 99, "x", [], {}, True, 2.5, [[1]], "7"]


def make_random_responder(seed):
    rng = random.Random(seed)
    lock = threading.Lock()

    def generate_ids():
        return rng.choices([*range(1, 12), *INVALID_VALUES], k=rng.randrange(6))

    def generate_task():
        return rng.choice(
            [{"name": rng.choice(TASK_NAMES), "after": generate_ids(), "offline": True}] * 8
            + [rng.choice(INVALID_VALUES), {"name": None}]
        )

    def generate_reply(request):
        if request.role == "execute":
            return rng.choice(
                ["A result."] * 6
                + [FakeError(400), FakeReply(""), FakeReply(calls=[("todo", {"tasks": TASK_NAMES[:4]})])]
            )
        value = {
            "tasks": [generate_task() for _ in range(rng.randrange(7))],
            "order": generate_ids(),
            "answered": generate_ids(),
        }
        value |= {
            "sections": [{"title": "T", "ids": generate_ids()}, rng.choice(INVALID_VALUES)],
            "summary": rng.choice(INVALID_VALUES),
        }
        text = json.dumps(value)
        malformed_replies = [
            FakeReply(text[: rng.randrange(len(text))], ending="length"),
            json.dumps(dict.fromkeys(value, rng.choice(INVALID_VALUES))),
        ]
        return rng.choice([text] * 6 + malformed_replies)

    def get_reply(request):
        with lock:
            return generate_reply(request)

    return get_reply


@pytest.mark.parametrize("seed", range(8))
def test_each_task_runs_once_after_its_dependencies(model, seed):
    model.script = [{"tasks": ["First", "Second", {"name": "Third", "after": [2]}]}]
    model.responder = make_random_responder(seed)
    events = []
    run = BabyAGI(workers=[1, 2, 3, 32][seed % 4], on_event=events.append).run("Anything")
    added_events = {event.task: event for event in events if event.type == "task_added"}
    assert len({normalize_task_name(event.name) for event in added_events.values()}) == len(added_events)
    assert [(task.id, task.name) for task in run.tasks] == [
        (task_id, event.name) for task_id, event in added_events.items()
    ]
    started_ids = []
    ended_ids = set()
    for event in events:
        if event.type == "task_started":
            assert set(added_events[event.task].after) <= ended_ids
            started_ids.append(event.task)
        elif event.type in ("task_finished", "task_failed"):
            ended_ids.add(event.task)
    assert sorted(started_ids) == sorted(ended_ids) == sorted(added_events)
