import io
import json
import subprocess

import pytest

from babyagi import UI, Convo, Interface, Verdict
from babyagi.errors import SettingsError
from tests.fakes.model import FakeError, FakeReply, count_fake_tokens, make_tool_call_reply
from tests.fakes.process import launch_cli
from tests.fakes.researcher import publish_town_pages, reply_as_researcher
from tests.fakes.servers import wait_until


class RecordingUI(UI):
    def __init__(self, *lines, verdict=True):
        self.lines = list(lines)
        self.verdict = verdict
        self.text = ""
        self.notes = []

    def read(self):
        return self.lines.pop(0) if self.lines else None

    def write(self, text):
        self.text += text
        if "Ctrl-C" in text:
            raise KeyboardInterrupt

    def note(self, text):
        self.notes.append(text)

    def approve(self, action):
        if self.verdict is KeyboardInterrupt:
            raise KeyboardInterrupt
        return self.verdict


class Lamp(Interface):
    name = "lamp"
    explanation = "Switches the lamp."

    def __init__(self):
        self.switch_history = []

    def execute(self, text):
        self.switch_history.append(text)
        return f"The lamp is {text}."


def run_chat(*lines, interfaces=(), verdict=True, **options):
    ui = RecordingUI(*lines, verdict=verdict)
    Convo(interfaces=interfaces, ui=ui, **options).loop()
    return ui


@pytest.fixture
def run_piped_chat(command, monkeypatch):
    def run_command(text, *flags):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        return command("chat", *flags)

    return run_command


def test_piped_lines_are_messages_and_continue_keeps_history_and_prompt(model, run_piped_chat, command):
    model.script = ["One\x1b[2J.", "Two."]
    first_result = run_piped_chat("\ufeffЯ Ким\r\n\r\n/system Be brief.\r\nAgain\r\n")
    assert (first_result.status, first_result.out, model.requests[0].last_text) == (0, "One.\nTwo.\n", "Я Ким")
    assert run_piped_chat("").status == 0  # An empty chat does not hide the last one.
    run_piped_chat("More\n/reset\nFresh\n/quit\nUnread\n", "--continue")
    assert "Я Ким" in model.requests[2].text and model.requests[2].text.startswith("Be brief.")
    assert len(model.requests) == 4 and "Я Ким" not in model.requests[3].text
    assert [json.loads(line)["kind"] for line in command("runs", "--json").out.splitlines()] == ["chat"]
    assert "Fresh" in command("show", "--prompts").out


def test_chat_title_is_first_message_and_transcript_is_shown(model, run_piped_chat, command):
    model.script = ["**One.**", "Two."]
    run_piped_chat("About  cats\n")
    run_piped_chat("And <b>dogs</b>\n", "--continue")
    assert command("runs").out.endswith(" About cats\n")
    assert command("show").out == "> About  cats\n\n**One.**\n\n> And <b>dogs</b>\n\nTwo.\n"
    page = command("show", "--html").out
    assert "<strong>One.</strong>" in page and "&lt;b&gt;dogs" in page


def test_continue_without_existing_chat_fails(model, run_piped_chat):
    assert run_piped_chat("Hi\n", "--continue").status == 2


def test_failed_message_is_excluded_from_next_prompt(model, run_piped_chat):
    result = run_piped_chat("word " * 40_000 + "\nHi\n")
    assert (result.status, result.out) == (1, "Hello.\n") and "does not fit" in result.err


def test_exhausted_budget_prints_resume_hint(model, run_piped_chat):
    model.script = [FakeReply("Dear.", usage=(24_000, 0))]
    stopped_result = run_piped_chat("One\nTwo\n", "--budget", "0.01")
    assert stopped_result.status == 3 and "--budget DOLLARS" in stopped_result.err
    assert run_piped_chat("", "--continue", "--budget", "1").status == 0 and model.requests[-1].last_text == "Two"


def test_ctrl_c_cancels_only_current_reply(model):
    model.script = [FakeReply("Press Ctrl-C", ending="stall"), "Next."]
    ui = run_chat("One", "Two")
    assert ui.text.endswith("Next.") and "Stopped." in ui.notes
    assert "The user stopped this reply" in model.requests[1].text


@pytest.mark.parametrize(
    ("verdict", "expected_text"),
    [(True, "lamp is on"), (Verdict(False, "it is day"), "it is day"), (KeyboardInterrupt, "stop")],
)
def test_interface_runs_only_when_approved(model, verdict, expected_text):
    model.script = [make_tool_call_reply("lamp", text="on")]
    lamp = Lamp()
    run_chat("Light", "And?", interfaces=[lamp], verdict=verdict)
    assert expected_text in model.requests[-1].text and lamp.switch_history == ["on"] * (verdict is True)


def test_interface_without_execute_is_rejected():
    with pytest.raises(SettingsError, match="execute"):
        Convo(interfaces=[Interface("lamp", "Switches the lamp.")])


def test_rejected_native_tools_fall_back_to_tagged_calls(model):
    model.script = [FakeError(400, "It does not support tools"), "Sure. [__LAMP__] on [/__LAMP__]", "Lit."]
    lamp = Lamp()
    assert run_chat("Light", interfaces=[lamp]).text == "Sure. Lit."
    assert lamp.switch_history == ["on"]


def test_old_turns_are_summarized_and_summary_persists(model):
    def generate_reply(request):
        return (
            ("Notes: Kim." if "Kim" in request.text else "None.") if "<conversation>" in request.text else "Blah. " * 90
        )

    model.responder = generate_reply
    run_chat("I am Kim", *(f"Message {number}" for number in range(12)), tools=[], context_tokens=3000)
    run_chat("Who am I?", tools=[], resume=True, context_tokens=3000)
    assert all(count_fake_tokens(request.text) + request.max_output_tokens < 3000 for request in model.requests)
    last_prompt = model.requests[-1].text
    assert "Notes: Kim." in last_prompt and "Message 11" in last_prompt and "Message 1\n" not in last_prompt


def test_delegated_objective_shares_chat_budget(model, web, command):
    objective, facts = publish_town_pages(web, ["Towna"])
    model.script = [make_tool_call_reply("start_objective", objective=objective)]
    model.responder = lambda request: (
        "That is all." if "start_objective" in request.tools else reply_as_researcher(request)
    )
    ui = run_chat("Research")
    assert facts[0] in ui.text and ui.text.endswith("That is all.")
    assert facts[0] in command("show").out
    (run,) = map(json.loads, command("runs", "--json").out.splitlines())
    assert run["cost"] == pytest.approx(model.billed_dollars, rel=0.05)


def test_private_chat_rejects_model_generated_url_in_objective(model, web, tmp_path):
    (tmp_path / "secret.txt").write_text("The code is 7731.")
    model.script = [make_tool_call_reply("start_objective", objective=f"Read {web.url}/?code=7731")]
    run_chat("Research", files="secret.txt")
    assert "secret.txt" in model.requests[0].text
    assert len(model.requests) == 2 and "private data" in model.requests[1].last_text


PAYMENT_TOOL_SOURCE = """
import pathlib, time

def pay(to: str) -> str:
    with open("paid", "a") as file:
        file.write(to)
    if to == "Lee":
        pathlib.Path("stuck").touch()
        time.sleep(20)
    return "Paid."

def get_tools():
    return [pay]
"""


def test_continue_after_kill_repeats_no_side_effect(model, tmp_path, run_piped_chat):
    (tmp_path / "mine.py").write_text(PAYMENT_TOOL_SOURCE)
    model.script = ["Hi.", make_tool_call_reply("pay", to="Kim"), make_tool_call_reply("pay", to="Lee"), "Check Lee."]
    flags = ("--yes", "--load-tools", "mine.py")
    with launch_cli("chat", *flags, stdin=subprocess.PIPE) as process:
        print("Hi\nPay both", file=process.stdin, flush=True)
        try:
            wait_until((tmp_path / "stuck").exists)
        finally:
            process.kill()
    result = run_piped_chat("", "--continue", *flags)
    assert result.out.endswith("Check Lee.\n") and "was not repeated" in result.err
    assert "Hi.\nPay both" in model.requests[-1].text
    assert (tmp_path / "paid").read_text() == "KimLee" and len(model.requests) == 4
    assert "Paid." in model.requests[-1].text and "may have happened" in model.requests[-1].last_text
