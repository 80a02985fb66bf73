"""A command whose stdout cannot be written exits with status 1."""

import os
from pathlib import Path

import pytest

from tests.fakes.process import launch_cli
from tests.loop.reply_scripts import DONE_PLAN, echo_task, make_plan, script_by_role

FULL_DEVICE = Path("/dev/full")
pytestmark = pytest.mark.skipif(not FULL_DEVICE.exists(), reason="needs /dev/full")


@pytest.fixture(autouse=True)
def finished_run(model, command, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    model.responder = script_by_role(plan=[make_plan("A"), DONE_PLAN], execute=echo_task)
    assert command("--objective", "Letters").status == 0


@pytest.mark.parametrize(
    "arguments", ["show", "runs", "tasks --json", "memory", "watch", "resume", "flow schema", "--version", "--help"]
)
def test_full_disk_is_an_error(arguments):
    with FULL_DEVICE.open("w") as stdout:
        process = launch_cli(*arguments.split(), stdout=stdout)
        _, stderr = process.communicate(timeout=60)
    assert process.returncode == 1 and "No space left on device" in stderr and "Traceback" not in stderr


def test_closed_stdout_is_an_error():
    process = launch_cli("show", stdout=None, preexec_fn=lambda: os.close(1))
    _, stderr = process.communicate(timeout=60)
    assert process.returncode == 1 and "output cannot be written" in stderr


def test_closed_pipe_is_not_an_error():
    process = launch_cli("show")
    process.stdout.close()
    with process.stderr:
        assert (process.stderr.read(), process.wait(60)) == ("", 0)
