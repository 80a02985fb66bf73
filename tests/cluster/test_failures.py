"""Failover when workers are killed, paused or terminated, and recovery from server outages."""

import signal
import time
from pathlib import Path

import pytest

from babyagi.cluster.temporal import HEARTBEAT_TIMEOUT, get_task_queue
from babyagi.journal.leases import LEASE_DURATION_SECONDS
from tests.cluster.conftest import BlockingResponder
from tests.fakes.model import make_tool_call_reply
from tests.fakes.researcher import generate_town_names, publish_town_pages, reply_as_researcher
from tests.fakes.servers import wait_until
from tests.loop.reply_scripts import DONE_PLAN, EMPTY_PLAN, make_plan, script_by_role

pytestmark = pytest.mark.integration
# The tool calls of each task, one per model turn.
TOOL_CALLS_BY_TASK = {
    "Write": [
        make_tool_call_reply("write_file", path="letter.txt", text="Dear porter"),
        make_tool_call_reply("send", text="First"),
    ],
    "Check": [
        make_tool_call_reply("send", text="Second"),
        make_tool_call_reply("show_file", path="letter.txt"),
        make_tool_call_reply("search_files", query="gate"),
    ],
}


def reply_with_tool_calls(request):
    if request.role == "plan":
        tasks = [{"name": name, "tools": ["files", "post"]} for name in TOOL_CALLS_BY_TASK]
        return make_plan(*tasks) if "deliverable" in request.schema["properties"] else EMPTY_PLAN
    if request.role != "execute":
        return script_by_role(write="All was sent.")(request)
    turn_index = sum(message["role"] == "tool" for message in request.messages)
    return [*TOOL_CALLS_BY_TASK[request.task], "Done."][turn_index]


@pytest.fixture
def blocked_run(cluster):
    """A run blocked on the model in its second task on the first worker, with a second worker idle."""
    Path("gate.txt").write_text("The gate's code is 4417.")
    cluster.model.responder = BlockingResponder(lambda request: request.task == "Check", reply_with_tool_calls)
    cluster.start_worker("--yes")
    run = cluster.submit_run("--objective", "Send letters", "--workers", 1, "--files", "gate.txt")
    cluster.model.responder.wait_until_blocked()
    cluster.start_worker("--yes").wait_until_ready()
    return run


def assert_run_completed(cluster, run):
    assert "All was sent." in cluster.wait_for_report(run) and cluster.sent_path.read_text() == "First\nSecond\n"
    last_prompt = cluster.model.get_requests("execute")[-1].text
    assert "Dear porter" in last_prompt and "4417" in last_prompt
    assert f"Took run {run}" in cluster.workers[1].log and len(cluster.get_events(run, "run_started")) == 2


@pytest.mark.parametrize("workflow", ["alive", "stuck"])
def test_run_fails_over_within_30_seconds_of_worker_kill(cluster, blocked_run, command, temporal, workflow):
    if workflow == "stuck":  # Simulates a workflow task queued behind a burst of new runs.
        termination = temporal.run_cli(
            "workflow", "terminate", "-w", f"{get_task_queue(cluster.journal)}-{blocked_run}"
        )
        assert termination.returncode == 0, termination.stderr
    cluster.workers[0].process.kill()
    kill_time = time.time()
    status, stdout, _ = command("watch", blocked_run)
    assert status == 0 and "All was sent." in stdout
    assert_run_completed(cluster, blocked_run)
    assert cluster.get_events(blocked_run, "run_started")[1]["time"] - kill_time < 30
    assert cluster.find_repeated_tasks() == ["Check"]  # Only the interrupted call.


def test_paused_worker_is_fenced_after_takeover(cluster, blocked_run):
    paused_worker = cluster.workers[0]
    paused_worker.process.send_signal(signal.SIGSTOP)
    cluster.model.responder.release()  # After SIGCONT, the worker receives a reply that calls `send`.
    assert_run_completed(cluster, blocked_run)

    def snapshot_journal():
        journal = cluster.journal
        return (
            journal.find_run(blocked_run),
            journal.list_events(blocked_run),
            journal.list_steps(blocked_run),
            journal.get_blob_keys_by_name(blocked_run),
        )

    snapshot = snapshot_journal()
    request_count = len(cluster.model.requests)
    paused_worker.process.send_signal(signal.SIGCONT)
    paused_worker.wait_for_log("was taken over").wait_for_log(f"Run {blocked_run} is finished")
    assert (
        snapshot_journal() == snapshot
        and len(cluster.model.requests) == request_count
        and cluster.sent_path.read_text() == "First\nSecond\n"
    )


def test_sigterm_hands_off_run_without_aborting_call(cluster, blocked_run):
    stopping_worker = cluster.workers[0]
    stopping_worker.process.terminate()
    stopping_worker.wait_for_log("Stopping")
    cluster.model.responder.release()
    assert stopping_worker.process.wait(60) == 0 and f"Handed run {blocked_run} over" in stopping_worker.log
    assert_run_completed(cluster, blocked_run)
    assert cluster.find_repeated_tasks() == [] and not cluster.get_events(blocked_run, "run_stopped")[:-1]
    assert cluster.journal.find_run(blocked_run).cost == pytest.approx(cluster.model.billed_dollars, abs=1e-5)
    assert not list((stopping_worker.directory / "tmp").glob("babyagi-*"))


def test_failover_repeats_approval_request_but_not_interrupted_effect(cluster, command):
    cluster.tools_path.write_text(
        cluster.tools_path.read_text().replace('return "Sent."', '__import__("time").sleep(120)')
    )
    replies = [make_tool_call_reply("send", text="Once"), "It may have gone."]
    cluster.model.responder = script_by_role(
        plan=[make_plan({"name": "Send", "tools": ["post"]}), DONE_PLAN], execute=replies
    )
    first_worker = cluster.start_worker()
    run = cluster.submit_run("--objective", "Send a letter")
    stale_approval_id = cluster.wait_for_approval_request(run)["question"]
    second_worker = cluster.start_worker().wait_until_ready()
    first_worker.process.terminate()
    assert first_worker.process.wait(15) == 0  # Shutdown does not wait for an approval.
    approval_id = cluster.wait_for_approval_request(run)["question"]
    assert approval_id != stale_approval_id
    command("approve", run, approval_id)
    wait_until(cluster.sent_path.read_text)
    second_worker.process.kill()
    cluster.start_worker("--yes")
    assert "It may have gone." in cluster.wait_for_report(run) and cluster.sent_path.read_text() == "Once\n"
    assert any("was not repeated" in notice["text"] for notice in cluster.get_events(run, "notice"))


@pytest.mark.parametrize(
    ("name", "seconds"),
    [("postgres", LEASE_DURATION_SECONDS + 1), ("temporal", HEARTBEAT_TIMEOUT.seconds + 1), ("chroma", 1)],
)
def test_server_outage_causes_no_lost_or_duplicate_work(cluster, request, name, seconds):
    """The PostgreSQL and Temporal outages exceed the lease and heartbeat timeouts, respectively."""
    server = request.getfixturevalue(name)
    (objective, facts) = publish_town_pages(cluster.web, generate_town_names(4))
    outage_blocker = BlockingResponder(lambda request: request.task == "Look up Townaac", reply_as_researcher)
    cluster.model.responder = initial_blocker = BlockingResponder(
        lambda request: request.task == "Look up Townaab", outage_blocker
    )
    cluster.start_worker("--max-runs", 1)
    run = cluster.submit_run("--objective", objective, "--workers", 1)
    initial_blocker.wait_until_blocked()
    other_objective, other_facts = publish_town_pages(cluster.web, ["Townzzz"])
    queued_run = cluster.submit_run("--objective", other_objective)
    server.stop()
    try:
        initial_blocker.release()
        time.sleep(seconds)
        if name != "postgres":
            outage_blocker.wait_until_blocked()  # The run continues during the outage.
        if name == "chroma":
            wait_until(lambda: any("Chroma at" in notice["text"] for notice in cluster.get_events(run, "notice")))
    finally:
        server.start()
    outage_blocker.release()
    report = cluster.wait_for_report(run)
    assert all(fact in report for fact in facts) and other_facts[0] in cluster.wait_for_report(queued_run)
    assert cluster.find_repeated_tasks() == [] and len(cluster.web.searches) == 5
    assert len(cluster.get_events(run, "run_started")) == 1 and cluster.workers[0].process.poll() is None
    assert len(cluster.command("memory", "list", "--json").out.splitlines()) == 5
