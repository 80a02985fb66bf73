"""Submitting, watching and controlling detached runs from separate machines."""

import base64
import json
import os
import re
import subprocess
from pathlib import Path

import httpx
import pytest

from babyagi.journal.schema import get_journal_id
from babyagi.memory.chroma import connect_to_server
from tests.cluster.conftest import BlockingResponder
from tests.fakes.model import API_KEY, FakeError, FakeReply, make_tool_call_reply
from tests.fakes.process import launch_cli
from tests.fakes.researcher import generate_town_names, publish_town_pages, reply_as_researcher
from tests.fakes.servers import find_free_port, wait_until
from tests.fakes.web import SERPAPI_KEY
from tests.loop.reply_scripts import DONE_PLAN, EMPTY_PLAN, echo_task, get_executed_tasks, make_plan, script_by_role

pytestmark = pytest.mark.integration
FLOWS_TEMPLATE = """
clients:
  named: {{model: fake-1, base_url: "${{OPENAI_BASE_URL}}", api_key: "${{OPENAI_API_KEY}}", price: "1,1,1"}}
  typed: {{model: fake-1, base_url: "{url}", api_key: "${{OPENAI_API_KEY}}", price: "1,1,1"}}
flows:
  shout:
    steps: [{{prompt: "{{{{ text }}}}", client: named}}, {{function: backwards}}]
  leak:
    steps: [{{prompt: "{{{{ text }}}}", client: typed}}]
"""


def fetch_workflow_history(temporal, cluster, run):
    """Return the completed workflow's history as text, followed by its decoded payloads."""
    workflow_id = f"babyagi-{get_journal_id(cluster.journal.database)}-{run}"
    wait_until(
        lambda: (
            b"WORKFLOW_EXECUTION_COMPLETED"
            in temporal.run_cli("workflow", "show", "-w", workflow_id, "-o", "json").stdout
        )
    )
    text = temporal.run_cli("workflow", "show", "-w", workflow_id, "-o", "json").stdout.decode()
    return text + "".join(base64.b64decode(data).decode() for data in re.findall(r'"data":\s*"([^"]*)"', text))


def test_detached_run_is_watchable_remotely_and_leaks_no_key(
    cluster, command, machine_switcher, postgres, temporal, chroma
):
    objective, facts = publish_town_pages(cluster.web, generate_town_names(3))
    run = cluster.submit_run("--objective", objective)
    cluster.start_worker()
    machine_switcher("desktop")
    status, stdout, stderr = command("watch", run)
    assert status == 0 and all(fact in stdout for fact in facts) and "Look up" in stderr
    assert stdout == command("show", run).out == command("watch", run, "--quiet").out
    assert len(command("memory", "list", "--json").out.splitlines()) == 3
    collections = connect_to_server(chroma.url).list_collections()
    journal_collections = [
        collection for collection in collections if f"-{get_journal_id(cluster.journal.database)}-" in collection.name
    ]
    assert [collection.count() for collection in journal_collections] == [3]

    cluster.model.responder = lambda request: FakeError(401, f"Incorrect API key: {API_KEY}", "invalid_api_key")
    failed_run = cluster.submit_run("--objective", "Count again")
    status, _, stderr = command("watch", failed_run)
    assert status == 1 and f"resume {failed_run} --detach" in stderr
    histories = fetch_workflow_history(temporal, cluster, run) + fetch_workflow_history(temporal, cluster, failed_run)
    dump = subprocess.check_output([postgres.bin_directory / "pg_dump", os.environ["BABYAGI_DATABASE_URL"]], text=True)
    blobs = "".join(str(cluster.journal.get_blob(key)) for key in cluster.journal.list_blob_keys())
    assert '"finished"' in histories and "Town" not in histories and facts[0] in dump
    for key in (API_KEY, SERPAPI_KEY, postgres.password):
        assert key not in histories + dump + blobs + cluster.workers[0].log
    assert not list(cluster.directory.rglob("*.sqlite3"))


def test_run_is_controlled_from_another_machine(cluster, command, machine_switcher):
    answer = script_by_role(plan=[make_plan("One", "Two", "Three"), EMPTY_PLAN], execute=echo_task, write="A report.")
    cluster.model.responder = blocker = BlockingResponder(lambda request: request.task == "One", answer)
    run = cluster.submit_run("--objective", "Letters", "--workers", 1)
    tell_result = command("tell", "Use Latin")
    assert tell_result.status == 0 and tell_result.err.count(run) == 1  # A hint to resume would repeat the run id.
    cluster.start_worker()
    blocker.wait_until_blocked()
    machine_switcher("desktop")
    wait_until(lambda: "Three" in command("tasks").out)
    assert command("tasks", "drop", 2).status == command("tasks", "add", "Four").status == 0
    wait_until(lambda: "Four" in command("tasks").out)
    assert command("stop", run).status == 0
    status, _, stderr = command("watch", run)
    assert status == 130 and f"resume {run} --detach" in stderr
    assert cluster.submit_run("resume", run) == run and "A report." in cluster.wait_for_report(run)
    assert sorted(get_executed_tasks(cluster.model)) == ["Four", "One", "One", "Three"]
    assert "Use Latin" in cluster.model.get_requests("execute")[-1].text

    cluster.model.responder = script_by_role(plan=DONE_PLAN, write="Latin came first.")
    assert command("tell", "Which came first?").status == 0
    status, stdout, _ = command("watch", run)
    assert status == 0 and "Latin came first." in stdout and "A report." not in stdout


def test_file_transfer_and_approval_work_across_machines(cluster, command, machine_switcher):
    Path("notes").mkdir()
    Path("notes/gate.txt").write_text("The gate's code is 4417.")
    Path("notes/id_rsa").write_text("A private key")
    calls = [
        make_tool_call_reply("search_files", query="gate code"),
        make_tool_call_reply("write_file", path="out/code.txt", text="4417"),
        make_tool_call_reply("send", text="To a stranger"),
        make_tool_call_reply("send", text="To the porter"),
        "It is 4417.",
    ]
    cluster.model.responder = script_by_role(
        plan=[make_plan({"name": "Pass it on", "tools": ["files", "post"]}), DONE_PLAN], execute=calls
    )
    status, stdout, stderr = command("--objective", "Pass the code on", "--files", "notes", "--detach")
    assert status == 0 and "id_rsa was left out" in stderr
    Path("notes/gate.txt").unlink()
    run = stdout.strip()
    worker = cluster.start_worker()
    machine_switcher("desktop")
    assert "To a stranger" in (first_approval := cluster.wait_for_approval_request(run))["details"]
    assert command("approve", run, first_approval["question"], "--refuse", "Not to them").status == 0
    assert command("approve", run, cluster.wait_for_approval_request(run)["question"]).status == 0
    report = cluster.wait_for_report(run)
    assert "4417" in report and cluster.sent_path.read_text() == "To the porter\n"
    last_prompt = cluster.model.get_requests("execute")[-1].text
    assert "The gate's code is 4417." in last_prompt and "Not to them" in last_prompt
    assert command("files", run).status == 0 and Path("babyagi-output", run, "out/code.txt").read_text() == "4417"
    assert f"babyagi-output/{run}/out/code.txt" in report and worker.directory.name not in report
    wait_until(lambda: not list(worker.directory.rglob("*.txt")))


def test_flows_use_worker_keys_except_for_literal_base_url(cluster, command):
    Path("flows.yaml").write_text(FLOWS_TEMPLATE.format(url=f"{cluster.web.url}/v1"))
    Path("words.txt").write_text("one\ntwo\n")
    cluster.model.responder = lambda request: request.last_text.upper()
    worker = cluster.start_worker()
    run = cluster.submit_run("flow", "run", "shout", "--each", "words.txt", "--load-tools", cluster.tools_path)
    status, stdout, _ = command("watch", run)
    assert status == 0 and [json.loads(line)["text"] for line in stdout.splitlines()] == ["ENO", "OWT"]

    run = cluster.submit_run("flow", "run", "leak", "three")
    assert "define it in the workers' babyagi.toml" in cluster.wait_for_end(run).reason
    worker_config = (
        f'[clients.typed]\nmodel = "fake-1"\nbase_url = "{cluster.model.url}"\napi_key = "{API_KEY}"\nprice = "1,1,1"'
    )
    (worker.directory / "babyagi.toml").write_text(worker_config)
    assert cluster.wait_for_report(cluster.submit_run("resume", run)) == "THREE\n" and not cluster.web.requests


def test_workers_share_daily_budget(cluster):
    Path("flows.yaml").write_text('flows: {long: {steps: ["1", "2", "3", "4", "5", "6", "7", "8"]}}')
    blocker = BlockingResponder(
        lambda request: True, lambda request: FakeReply("ok", usage=(10, min(request.max_output_tokens, 1000)))
    )
    cluster.model.responder = blocker
    for worker in [cluster.start_worker("--max-runs", 1, "--daily-budget", 0.03) for _ in range(2)]:
        worker.wait_until_ready()
    runs = [cluster.submit_run("flow", "run", "long", "") for _ in range(4)]  # Each would cost $0.013.
    for worker in cluster.workers:
        worker.wait_for_log("Took run")
    blocker.release()
    reasons = {record.reason for record in map(cluster.wait_for_end, runs)}
    assert "the daily budget of $0.03 was reached" in reasons and 0.02 < cluster.model.billed_dollars <= 0.03


def test_service_submits_accepted_runs_after_restart_or_temporal_outage(cluster, temporal):
    objective, facts = publish_town_pages(cluster.web, generate_town_names(2))
    persisted_settings = {"objective": [objective, "an argument"]}
    orphaned_run = cluster.journal.create_run("objective", objective, {"settings": persisted_settings}, owner="service")
    Path("bridges.txt").write_text("Bridges are counted in spring.")
    file_responder = script_by_role(
        plan=[make_plan({"name": "When bridges are counted"}), DONE_PLAN], execute="In spring."
    )
    cluster.model.responder = lambda request: (reply_as_researcher if "Town" in request.text else file_responder)(
        request
    )
    service = launch_cli("serve", "--port", "0", "--files", "bridges.txt")
    try:
        worker = cluster.start_worker()
        base_url, token = re.search(r"(http://\S+)/#token=(\S+)", service.stderr.readline()).groups()
        with httpx.Client(base_url=base_url, headers={"Authorization": f"Bearer {token}"}, timeout=60) as client:
            assert facts[0] in cluster.wait_for_report(orphaned_run)
            temporal.stop()
            try:
                run = client.post("/v1/runs", json={"objective": "When are bridges counted?"}).json()["id"]
            finally:
                temporal.start()
            assert "run_stopped" in client.get(f"/v1/runs/{run}/events").text
            assert "In spring." in client.get(f"/v1/runs/{run}/report").text
    finally:
        service.kill()
        service.communicate()
    assert f"Took run {run}" in worker.log
    assert any("Bridges are counted in spring." in request.text for request in cluster.model.get_requests("execute"))
    assert Path(".babyagi/.gitignore").exists()  # The directory contains the token.


@pytest.mark.parametrize("arguments", [["worker"], ["serve"], ["--objective", "Letters", "--detach"]])
def test_invalid_temporal_settings_fail_fast(cluster, command, monkeypatch, arguments):
    monkeypatch.setattr("signal.signal", lambda *args: None)
    monkeypatch.setenv("TEMPORAL_NAMESPACE", "absent")
    status, _, stderr = command(*arguments)
    assert status == 1 and "Temporal at" in stderr and "absent" in stderr
    monkeypatch.setenv("BABYAGI_TEMPORAL_ADDRESS", f"127.0.0.1:{find_free_port()}")
    status, _, stderr = command(*arguments)
    assert status == 1 and "refused" in stderr and not cluster.journal.list_runs()
