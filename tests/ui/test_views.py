import json
import os
import re
import sys

import pytest
from rich.console import Console

from babyagi import events
from babyagi.run.budget import Spend
from babyagi.ui.dashboard import Dashboard
from babyagi.ui.escape import sanitize_for_terminal
from babyagi.ui.factory import create_view

RUN_EVENTS = [
    events.TaskAdded(1, "Find \x1b[31m[bold]prices"),
    events.TaskStarted(1),
    events.ToolCalled("web_search", {"query": "热泵"}, scope="task-1.2/tool"),
    events.RunMarkedPrivate(),
    events.TextChunk("The \x1b]0;title\x07answer\u202e"),
    events.RunStopped("partial", "the budget was reached", Spend(0.5, 10)._asdict()),
]


def display_events(mode, run_events=RUN_EVENTS):
    with create_view(mode) as view:
        for event in run_events:
            view(event)


def test_control_sequences_are_removed():
    assert sanitize_for_terminal("a\x1b[2J\x9b1m\r\x00\u2066\tü\n") == "a\tü\n"


def test_progress_goes_to_stderr_and_report_to_stdout(capsys):
    display_events("auto")
    stdout, stderr = capsys.readouterr()
    assert stdout == "The answer\n"
    assert stderr.splitlines() == [
        "Task 1 added: Find [bold]prices",
        "Task 1 started",
        "Task 1: web_search 热泵",
        "Stopped early: the budget was reached ($0.5000, 10 tokens, 0 searches)",
    ]


@pytest.mark.parametrize(
    ("run_events", "expected_lines"),
    [
        ([events.Progress("Step", done, 1) for done in (0, 1)], ["Step"]),
        ([events.Progress("Step", done, 2) for done in (0, 1, 2)], ["Step: 0%", "Step: 50%", "Step: 100%"]),
        ([events.CycleStarted(2), events.CycleStarted(3, question="Why?")], ["Cycle 2", "Follow-up: Why?"]),
    ],
)
def test_log_prints_progress_and_cycles(capsys, run_events, expected_lines):
    display_events("auto", run_events)
    assert capsys.readouterr().err.splitlines() == expected_lines


def test_dashboard_shows_phase():
    dashboard = Dashboard()
    phases = []
    for run_events in (
        [events.PlanningStarted(1, [])],
        [events.TaskAdded(1, "Look"), events.PlanningFinished(1), events.TaskStarted(1)],
        [events.TaskFinished(1, "Found", [], 0)],
    ):
        for event in run_events:
            dashboard.apply_event(event)
        with (console := Console()).capture() as capture:
            console.print(dashboard)
        phases += re.findall("Planning|Working|Writing the report", capture.get())
    assert phases == ["Planning", "Working", "Writing the report"]


def test_dashboard_labels_reserved_dollars():
    dashboard = Dashboard()
    dashboard.apply_event(events.SpendUpdated(Spend(0.004, 10)._asdict(), Spend(1)._asdict(), reserved=0.078))
    with (console := Console(width=100)).capture() as capture:
        console.print(dashboard)
    assert "$0.0040 of $1.00 (+ $0.0780 reserved)" in capture.get()


def test_quiet_mode_prints_only_report(capsys):
    display_events("quiet")
    assert capsys.readouterr() == ("The answer\n", "")


def test_json_mode_prints_one_event_per_line(capsys):
    display_events("json")
    stdout, stderr = capsys.readouterr()
    assert [json.loads(line) for line in stdout.splitlines()] == [event.to_json() for event in RUN_EVENTS]
    assert not stderr


def test_paused_view_buffers_events(capsys):
    with create_view("auto") as view, view.pause_output():
        view(events.Notice("later"))
        with view.pause_output():
            assert capsys.readouterr().err == ""
    assert capsys.readouterr().err == "later\n"


def test_broken_stdout_pipe_is_ignored(capsys, monkeypatch):
    read_fd, write_fd = os.pipe()
    os.close(read_fd)
    with os.fdopen(write_fd, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        display_events("auto")
    assert "Stopped early" in capsys.readouterr().err


@pytest.mark.parametrize("height", [3, 8, 50])
def test_dashboard_fits_height_and_shows_running_tasks(height):
    dashboard = Dashboard()
    for task_id in range(600):
        dashboard.apply_event(events.TaskAdded(task_id, f"Task {task_id} " * 30, scope="step"))
    dashboard.apply_event(events.TaskStarted(400, scope="step"))
    dashboard.apply_event(events.ToolCalled("read_page", {"url": "x"}, scope="step/task-400/tool"))
    console = Console(width=60, height=height)
    lines = ["".join(part.text for part in line) for line in console.render_lines(dashboard)]
    assert len(lines) < height
    assert any("Task 400" in line and "read_page" in line for line in lines) == (height > 3)
