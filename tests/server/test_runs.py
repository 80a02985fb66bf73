import base64
import io
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from shutil import rmtree

from babyagi import BabyAGI
from babyagi.concurrency import start_thread
from babyagi.errors import RunInterruptedError
from babyagi.journal import Journal
from tests.fakes.model import FakeError, make_tool_call_reply
from tests.fakes.researcher import publish_town_pages, reply_as_researcher
from tests.fakes.servers import wait_until
from tests.loop.reply_scripts import get_executed_tasks
from tests.server.scenarios import BlockedTasks, script_letter_posts, script_tool_calls


def test_run_lifecycle_from_start_to_deletion(service, model, web, command):
    objective, facts = publish_town_pages(web, ["Towna", "Townb"])
    model.responder = reply_as_researcher
    run = service.start_run(objective)
    events = list(service.stream_events(run))
    numbered_events = [(event_id, event) for event_id, event in events if event_id]
    assert [event for _, event in numbered_events] == [
        json.loads(line) for line in command("show", "--json").out.splitlines()
    ]
    assert [int(event_id) for event_id, _ in numbered_events] == list(range(1, len(numbered_events) + 1))
    assert events[-1] == (None, {"type": "end", "status": "finished"})
    assert [pair for pair in service.stream_events(run, **{"Last-Event-ID": "5"}) if pair[0]] == numbered_events[5:]

    detail = service.get(run).json()
    report = service.get(f"{run}/report").json()
    assert [task["state"] for task in detail["tasks"]] == ["done", "done"] and detail["spend"]["searches"] == 2
    assert detail["cost"] == [event for _, event in events if event["type"] == "spent"][-1]["spend"]["dollars"] > 0
    assert all(fact in report["markdown"] and fact in report["html"] for fact in facts)
    assert facts[0] in report["references"][0]["passages"][0]["text"]
    assert service.get(f"{run}/report.md").text.strip() == command("show").out.strip()
    page = service.get(f"{run}/report.html")
    assert facts[1] in page.text and page.headers["Content-Disposition"].startswith("attachment")
    task = service.get(f"{run}/tasks/2").json()
    assert [task["excerpt"] for task in detail["tasks"]] == facts
    assert task["task"]["sources"] == [f"{web.url}/townb"]
    assert "web_search" in [(step["request"] or {}).get("tool") for step in task["steps"]]
    assert service.get("/v1/memory", params={"query": "Look up Townb"}).json()[0]["task"] == "Look up Townb"
    for missing_path in (run[:-1], f"{run}/tasks/3", f"{run}/report?number=2", f"{run}/files/x", "/v1/runs/x/events"):
        assert service.get(missing_path).status_code == 404
    assert service.post(f"{run}/stop").status_code == 409

    service.post(f"{run}/tell", json={"text": "And Towna again?"})
    assert service.post(f"{run}/resume").status_code == 202 and service.wait_for_end(run)["reports"] == 2
    questions = [service.get(f"{run}/report", params={"number": number}).json()["question"] for number in (1, 2)]
    assert questions == ["", "And Towna again?"]
    spent_dollars = service.get("/v1/service").json()["spent_today"]
    assert service.delete(run).status_code == 204
    assert service.get("/v1/runs").json() == service.get("/v1/memory").json() == []
    assert service.get("/v1/service").json()["spent_today"] >= spent_dollars > 0


def test_delete_lists_the_runs_that_recalled_the_result(service, model, web):
    objective, _ = publish_town_pages(web, ["Towna"])
    model.responder = reply_as_researcher
    source_url = service.start_run(objective)
    service.wait_for_end(source_url)
    copy_url = service.start_run(objective)
    copy_id = service.wait_for_end(copy_url)["id"]
    assert service.delete(source_url).headers["Runs-With-Copies"] == copy_id
    assert "Runs-With-Copies" not in service.delete(copy_url).headers


def test_an_idempotency_key_starts_one_run(service, model):
    BlockedTasks(model, "A", blocked_tasks="")

    def start_run(objective="Letters", key="order 7"):
        return service.post("/v1/runs", json={"objective": objective}, headers={"Idempotency-Key": key})

    with ThreadPoolExecutor(6) as pool:
        (run,) = {response.json()["id"] for response in pool.map(start_run, ["Letters"] * 6)}
    service.wait_for_end(f"/v1/runs/{run}")
    assert start_run().json()["status"] == "finished" and get_executed_tasks(model) == ["A"]
    assert start_run("Numbers").status_code == 409
    other_run = start_run(key="order 8").json()["id"]
    assert [
        summary["id"] for offset in (0, 1) for summary in service.get(f"/v1/runs?limit=1&offset={offset}").json()
    ] == [
        other_run,
        run,
    ]


def test_api_and_cli_control_same_run(service_factory, model, command):
    scenario = BlockedTasks(model)
    service = service_factory(workers=1)
    run = service.start_run()
    assert scenario.blocked_event.wait(20) and service.wait_for_run(run, lambda detail: len(detail["tasks"]) == 4)
    assert command("tasks", "drop", 2).status == 0
    assert service.post(f"{run}/tasks", json={"text": "E"}).status_code == 204
    assert service.post(f"{run}/tasks/4/promote").status_code == 204
    assert service.post(f"{run}/tell", json={"text": "Be brief"}).status_code == 204
    responses = [service.post(f"{run}/tasks/1/promote"), service.post(f"{run}/resume"), service.delete(run)]
    assert {response.status_code for response in responses} == {409}
    assert service.wait_for_run(run, lambda detail: "Guidance: Be brief" in detail["news"])["queue"] == [4, 3, 5]
    scenario.release_event.set()
    assert service.wait_for_end(run)["status"] == "finished" and get_executed_tasks(model) == ["A", "D", "C", "E"]


def test_external_run_is_stopped_and_resumed_within_service_limits(service_factory, model):
    scenario = BlockedTasks(model, "AB", blocked_tasks="B")
    service = service_factory(budget=0.5)
    external_future = start_thread(BabyAGI(workers=1, budget=9, max_tasks=7).run, "Letters")
    assert scenario.blocked_event.wait(20)
    run = f"/v1/runs/{service.get('/v1/runs').json()[0]['id']}"
    assert service.post(f"{run}/stop").status_code == 204 and isinstance(
        external_future.exception(20), RunInterruptedError
    )
    scenario.release_event.set()
    assert service.post(f"{run}/resume").status_code == 202
    detail = service.wait_for_end(run)
    assert (detail["status"], detail["limits"]["budget"], detail["limits"]["max_tasks"]) == ("finished", 0.5, 7)
    assert get_executed_tasks(model) == ["A", "B", "B"]


def test_restart_resumes_active_runs_only(service_factory, model):
    scenario = BlockedTasks(model, "AB", blocked_tasks="B")
    first_service = service_factory(workers=1)
    active_run = first_service.start_run("Going", budget=0.25)
    stopped_run = first_service.start_run("Stopped")
    wait_until(lambda: get_executed_tasks(model).count("B") == 2)
    first_service.post(f"{stopped_run}/stop")
    first_service.wait_for_end(stopped_run)
    next(stream := first_service.stream_events(active_run))
    stream_future = start_thread(list, stream)
    first_service.stop()
    assert "end" not in [event["type"] for _, event in stream_future.result(20)]  # So that the client reconnects.
    scenario.release_event.set()
    second_service = service_factory(budget=2)
    detail = second_service.wait_for_end(active_run)
    assert (detail["status"], detail["limits"]["budget"]) == ("finished", 0.25)
    assert sorted(get_executed_tasks(model)) == ["A", "A", "B", "B", "B"]
    assert second_service.get(stopped_run).json()["status"] == "interrupted"


def test_approval_requires_matching_id_across_restart(service_factory, model):
    tool_settings = script_letter_posts(model, "one", "two", "three")
    first_service = service_factory(**tool_settings)
    run = first_service.start_run()
    (stale_approval,) = first_service.wait_for_run(run, lambda detail: detail["approvals"])["approvals"]
    first_service.stop()
    service = service_factory(**tool_settings)

    def answer_approval(text, **verdict):
        (approval,) = service.wait_for_run(run, lambda detail: detail["approvals"])["approvals"]
        assert service.get("/v1/runs").json()[0]["waiting"]
        assert text in approval["details"] and not Path("posted.txt").exists()
        assert service.post(f"{run}/approvals/{stale_approval['id']}", json=verdict).status_code == 409
        statuses = [service.post(f"{run}/approvals/{approval['id']}", json=verdict).status_code for _ in range(2)]
        assert statuses == [204, 409]

    answer_approval("one", allowed=False, reason="Wrong address")
    answer_approval("two", allowed=True, always=True)
    assert service.wait_for_end(run)["approvals"] == [] and Path("posted.txt").read_text() == "twothree"
    assert "Wrong address" in model.get_requests("execute")[-1].text


def test_files_are_served_from_journal_as_attachments(service, model):
    script_tool_calls(
        model, "files", make_tool_call_reply("write_file", path="plans/été.html", text="<script>alert(1)</script>")
    )
    run = service.start_run()
    assert service.wait_for_end(run)["files"] == ["plans/été.html"]
    rmtree("babyagi-output")
    file = service.get(f"{run}/files/plans/été.html")
    assert (file.text, file.headers["Content-Type"]) == ("<script>alert(1)</script>", "application/octet-stream")
    assert file.headers["Content-Disposition"] == "attachment; filename*=UTF-8''%C3%A9t%C3%A9.html"
    assert service.get(f"{run}/files/..%2F..%2F.babyagi%2Ftoken").status_code == 404


def test_failed_run_reports_reason_and_releases_slot(service_factory, model):
    model.responder = lambda request: FakeError(401, "Incorrect API key provided", "invalid_api_key")
    service = service_factory(max_runs=1)
    for _ in range(2):
        detail = service.wait_for_end(service.start_run())
        assert detail["status"] == "failed" and "OPENAI_API_KEY" in detail["reason"]


def test_run_ending_during_read_includes_reason(monkeypatch):
    with Journal.open(Path("home")) as journal:
        writer = journal.claim_run(journal.create_run("objective", "Letters", {}))

        def fail_run_during_lock_check(name):
            writer.set_status("failed", "The key is wrong")
            return False

        monkeypatch.setattr(journal.database, "is_locked", fail_run_during_lock_check)
        run = journal.find_run(writer.run_id)
        assert (run.status, run.reason) == ("failed", "The key is wrong")
        writer.release_lock()


def test_stopped_crashed_run_is_not_recovered(service_factory, model):
    BlockedTasks(model, "A", blocked_tasks="")
    service = service_factory()
    run = service.start_run()
    service.wait_for_end(run)
    with Journal.open(service.settings.home) as journal:
        journal.claim_run(journal.find_run().id).release_lock()  # Simulates a crash of the owner.
    assert service.get(run).json()["status"] == "crashed"
    assert service.post(f"{run}/stop").status_code == 204
    service.stop()
    service = service_factory()
    assert service.wait_for_end(service.start_run()) and service.get(run).json()["status"] == "interrupted"
    assert service.post(f"{run}/resume").status_code == 202 and service.wait_for_end(run)["status"] == "finished"


def test_flows_are_listed_and_run(service_factory, model):
    flow = {"description": "Translates", "inputs": ["language"], "steps": ["Say {{ text }} in {{ language }}"]}
    Path("offered.json").write_text(json.dumps({"flows": {"say": flow}}))
    model.responder = lambda request: request.last_text.upper()
    service = service_factory(flows=[Path("offered.json")])
    [summary] = service.get("/v1/flows").json()
    assert summary.items() >= {"name": "say", "description": "Translates", "inputs": ["language"]}.items()

    def start_run(flow_input, name="say", **limits):
        return service.post(f"/v1/flows/{name}/runs", json={"input": flow_input, **limits})

    def run_flow(flow_input):
        service.wait_for_end(run := f"/v1/runs/{start_run(flow_input).json()['id']}")
        return service.get(f"{run}/report").json()["markdown"]

    valid_input = {"text": "yes", "memory": {"language": "Welsh"}}
    assert run_flow(valid_input) == "SAY YES IN WELSH"
    assert [
        json.loads(line)["text"][4:7] for line in run_flow([valid_input, valid_input | {"text": "no"}]).splitlines()
    ] == [
        "YES",
        "NO ",
    ]
    assert "language" in start_run({"text": "yes"}).json()["detail"]
    assert start_run(valid_input, "other").status_code == 404 and start_run(valid_input, budget=2).status_code == 403
    assert start_run(valid_input | {"images": [sys.executable + "."]}).status_code == 422
    assert "Image 1" in start_run(valid_input | {"images": [base64.b64encode(b"words").decode()]}).json()["detail"]


def test_cli_chat_is_served_as_transcript(service, command, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"Hi\n")))
    command("chat")
    (summary,) = service.get("/v1/runs").json()
    run = f"/v1/runs/{summary['id']}"
    assert (summary["title"], service.get(run).json()["reports"]) == ("Hi", 1)
    assert service.get(f"{run}/report.md").text == "> Hi\n\nHello.\n"
