import asyncio
import os
import sys

import pytest

from babyagi.run import Action, Verdict
from babyagi.ui.approval import APPROVAL_PROMPT, create_terminal_approver, format_action, prompt_for_verdict
from babyagi.ui.factory import create_view

ACTION = Action("shell", {}, "ls")


@pytest.mark.parametrize(
    ("lines", "verdict"),
    [
        (["Y"], Verdict(True)),
        (["always"], Verdict(True, always=True)),
        (["no, use Trash"], Verdict(False, "use Trash")),
        (["", "yes but only one", "a bad idea", "n"], Verdict(False)),
    ],
)
def test_only_unqualified_yes_approves(lines, verdict):
    answers = iter(lines)
    assert prompt_for_verdict(lambda prompt: next(answers)) == verdict


def test_nonprintable_characters_are_escaped():
    prompt_text = format_action(Action("shell", {}, "rm é\r\x1b[2Kls\u202e\u200b\nAllow it?"))
    assert prompt_text.splitlines()[1:] == [r"  | rm é\r\x1b[2Kls\u202e\u200b", "  | Allow it?"]


def test_approver_is_false_without_terminal():
    with create_view("quiet") as view:
        assert create_terminal_approver(view) is False


@pytest.mark.skipif(sys.platform == "win32", reason="It needs a pseudo-terminal.")
async def test_type_ahead_is_discarded_and_cancelled_prompt_consumes_no_input(monkeypatch):
    master_fd, slave_fd = os.openpty()

    def wait_for_prompt():
        output = b""
        while APPROVAL_PROMPT.encode() not in output:
            output += os.read(master_fd, 1000)

    with os.fdopen(slave_fd) as stdin, os.fdopen(os.dup(slave_fd), "w") as stderr, monkeypatch.context() as patch:
        patch.setattr(sys, "stdin", stdin)
        patch.setattr(sys, "stderr", stderr)
        with create_view("quiet") as view:
            approve = create_terminal_approver(view)
            cancelled_prompt = asyncio.create_task(approve(ACTION))
            await asyncio.to_thread(wait_for_prompt)
            cancelled_prompt.cancel()
            await asyncio.wait([cancelled_prompt])
            os.write(master_fd, b"y\n")
            prompt_task = asyncio.create_task(approve(ACTION))
            await asyncio.to_thread(wait_for_prompt)
            os.write(master_fd, b"n not now\n")
            assert await asyncio.wait_for(prompt_task, 5) == Verdict(False, "not now")
    os.close(master_fd)
