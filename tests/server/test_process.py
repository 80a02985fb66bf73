"""`babyagi serve` as a subprocess, and its interaction with separate CLI processes."""

import signal
import sys
from contextlib import suppress

import httpx
import psutil
import pytest

from tests.fakes.model import API_KEY, FakeError
from tests.fakes.process import launch_cli
from tests.fakes.servers import wait_until
from tests.loop.reply_scripts import get_executed_tasks
from tests.server.conftest import ApiClient
from tests.server.scenarios import BlockedTasks, script_letter_posts

pytestmark = [pytest.mark.integration, pytest.mark.skipif(sys.platform == "win32", reason="It sends signals.")]


@pytest.fixture
def service_launcher(model, web):
    processes = []

    def launch_service(*arguments):
        processes.append(process := launch_cli("serve", "--port", "0", *arguments))
        return process, ApiClient(*process.stderr.readline().split()[1].split("/#token="))

    yield launch_service
    for process in processes:
        process.kill()
        process.communicate(timeout=60)  # The runner process shares these pipes, so this waits for it too.


@pytest.mark.parametrize("signal_name", ["SIGTERM", "SIGKILL"])
def test_restarted_service_resumes_runs_and_streams(service_launcher, model, monkeypatch, signal_name):
    monkeypatch.setenv("BABYAGI_WORKERS", "1")
    scenario = BlockedTasks(model, "AB", blocked_tasks="B")
    (process, first_client) = service_launcher()
    run = first_client.start_run(budget=0.25)
    assert scenario.blocked_event.wait(60)
    event_ids = []
    with suppress(httpx.TransportError):
        for event_id, event in first_client.stream_events(run):
            event_ids += [int(event_id)] if event_id else []
            assert event["type"] != "end"
            if (event["type"], event.get("task")) == ("task_started", 2):
                process.send_signal(getattr(signal, signal_name))
    assert process.communicate(timeout=60) == ("", "") and (process.returncode == 0) == (signal_name == "SIGTERM")
    scenario.release_event.set()
    _, second_client = service_launcher()
    remaining_events = list(second_client.stream_events(run, **{"Last-Event-ID": str(event_ids[-1])}))
    event_ids += [int(event_id) for event_id, _ in remaining_events if event_id]
    assert event_ids == list(range(1, len(event_ids) + 1)) and remaining_events[-1][1] == {
        "type": "end",
        "status": "finished",
    }
    assert get_executed_tasks(model) == ["A", "B", "B"] and second_client.get(run).json()["limits"]["budget"] == 0.25
    assert second_client.get("/v1/service").json()["spent_today"] > 0


def test_service_survives_runner_process_crash(service_launcher, model):
    scenario = BlockedTasks(model, "A")
    (process, service) = service_launcher()
    run = service.start_run()
    assert scenario.blocked_event.wait(60)
    (runner,) = psutil.Process(process.pid).children()
    runner.kill()
    assert "ended with status" in process.stderr.readline()
    scenario.release_event.set()
    assert list(service.stream_events(run))[-1][1] == {"type": "end", "status": "finished"}
    model.responder = lambda request: FakeError(400, f"Neither {API_KEY} nor {service.token} will do")
    assert "Neither [key] nor [key]" in str(service.wait_for_end(service.start_run()))


def test_cli_and_service_control_each_others_runs(service_launcher, model, command):
    tool_settings = script_letter_posts(model, "one")
    _, service = service_launcher("--load-tools", tool_settings["load_tools"])
    run = service.start_run()
    (approval,) = service.wait_for_run(run, lambda detail: detail["approvals"])["approvals"]
    assert command("approve", run.rpartition("/")[2], approval["id"]).status == 0
    assert service.wait_for_end(run)["status"] == "finished" and "It was posted." in command("show").out

    scenario = BlockedTasks(model, "AB")
    cli_process = launch_cli("--objective", "From the terminal", "--workers", "1")
    try:
        assert scenario.blocked_event.wait(60)
        run = f"/v1/runs/{service.get('/v1/runs').json()[0]['id']}"
        assert service.post(f"{run}/tasks", json={"text": "C"}).status_code == 204
        service.wait_for_run(run, lambda detail: len(detail["tasks"]) == 3)
    finally:
        cli_process.kill()
        cli_process.communicate()
    assert list(service.stream_events(run))[-1][1] == {"type": "end", "status": "crashed"}
    assert service.post(f"{run}/resume").status_code == 202
    wait_until(lambda: get_executed_tasks(model).count("A") == 2)
    assert command("stop").status == 0 and service.wait_for_end(run)["status"] == "interrupted"
