"""Recovery from signals, concurrent processes and a corrupt journal."""

import json
import shutil
import signal
import sys
import threading
from pathlib import Path

import pytest

from babyagi import BabyAGI
from tests.fakes.process import launch_cli
from tests.fakes.researcher import generate_town_names, publish_town_pages, reply_as_researcher
from tests.loop.reply_scripts import get_executed_tasks


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("signal_name", "status", "listed_status"), [("SIGKILL", -9, "crashed"), ("SIGINT", 130, "interrupted")]
)
def test_signalled_run_resumes_at_the_interrupted_task(model, web, command, signal_name, status, listed_status):
    objective, facts = publish_town_pages(web, *([town] for town in generate_town_names(6)))
    reached_event = threading.Event()

    def block_fourth_task(request):
        if len(model.get_requests("execute")) == 4 and not reached_event.is_set():
            reached_event.set()
            model.shutdown_event.wait()
        return reply_as_researcher(request)

    model.responder = block_fourth_task
    process = launch_cli("--objective", objective, "--workers", "1")
    assert reached_event.wait(60)
    process.send_signal(getattr(signal, signal_name))
    _, stderr = process.communicate(timeout=30)
    assert process.returncode == status and listed_status in command("runs").out
    assert signal_name == "SIGKILL" or "babyagi_chroma.py resume" in stderr
    run = BabyAGI().resume()
    assert all(fact in run.report for fact in facts) and len(run.sources) == len(web.searches) == 6
    assert get_executed_tasks(model) == [task.name for task in [*run.tasks[:4], *run.tasks[3:]]]
    assert run.cost > model.billed_dollars  # The interrupted request is charged its full reservation.
    assert len(command("memory", "list", "--json").out.splitlines()) == 6


def test_concurrent_runs_preserve_memories_after_chroma_deletion(model, web, command):
    model.responder = reply_as_researcher
    names = generate_town_names(6)
    jobs = [publish_town_pages(web, *([town] for town in half)) for half in (names[:3], names[3:])]
    processes = [launch_cli("--objective", objective) for objective, _ in jobs]
    for process, (_, facts) in zip(processes, jobs, strict=True):
        stdout, _ = process.communicate(timeout=60)
        assert process.returncode == 0 and all(fact in stdout for fact in facts)
    shutil.rmtree(".babyagi/chroma")
    output_lines = command("memory", "search", "bridges", "--json", "--limit", 10).out.splitlines()
    assert sorted(json.loads(line)["task"] for line in output_lines) == [f"Look up {town}" for town in names]


def test_corrupt_journal_is_reported_and_not_modified(model, command):
    journal_path = Path(".babyagi/journal.sqlite3")
    journal_path.parent.mkdir()
    journal_path.write_bytes(b"not a database" * 100)
    status, _, stderr = command("resume")
    assert status == 1 and "journal.sqlite3 cannot be read" in stderr
    assert journal_path.read_bytes() == b"not a database" * 100
