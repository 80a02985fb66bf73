"""Content that was skipped, cut or unreadable is reported in every kind of run."""

from pathlib import Path

import pytest

from babyagi import Agent, Convo, Flow
from babyagi.errors import SettingsError
from babyagi.events import Notice
from babyagi.sources import pages
from tests.chat.test_chat import RecordingUI

EXPECTED_NOTICES = [
    "Files that could not be read: lease.pdf (the PDF is damaged).",
    "Hidden files and folders that were skipped: .drafts; .notes.txt.",
]


@pytest.fixture
def input_directory():
    directory = Path("inputs")
    (directory / ".drafts").mkdir(parents=True)
    for name in ("a.txt", ".notes.txt", ".DS_Store", "~$a.docx"):
        (directory / name).write_text("The rent is 900.")
    (directory / "lease.pdf").write_bytes(b"%PDF-1.4 cut")
    return directory


def get_notices(events):
    return [event.text for event in events if isinstance(event, Notice)]


def test_agent_reports_omissions_once(model, input_directory):
    events = []
    agent = Agent(files=[input_directory], on_event=events.append, quiet=True)
    agent.run("One")
    agent.run("Two")
    assert get_notices(events) == EXPECTED_NOTICES


def test_chat_shows_omissions(model, input_directory):
    ui = RecordingUI("Hello")
    Convo(ui=ui, files=[input_directory]).loop()
    assert all(notice in "\n".join(ui.notes) for notice in EXPECTED_NOTICES)


def test_flow_shows_omissions(model, command, input_directory):
    Path("flows.yaml").write_text("flows: {read: {steps: [{prompt: Read, tools: [read_page]}]}}")
    status, _, output = command("flow", "run", "read", "Hello", "--files", input_directory)
    assert status == 0
    assert all(notice in output for notice in EXPECTED_NOTICES)


def test_flow_without_reading_tools_checks_its_files(model, input_directory):
    events = []
    flow = Flow("write", ["Write"], on_event=events.append)
    with pytest.raises(SettingsError, match="gone, which does not exist"):
        flow.run("", files=["gone"])
    assert not model.requests
    flow.run("", files=[input_directory])
    assert get_notices(events)[-1].startswith("--files is not used")


async def test_report_notes_list_hidden_files_and_cut_pages_after_a_resume(
    open_harness, web, input_directory, monkeypatch
):
    monkeypatch.setattr(pages, "MAX_DOWNLOAD_BYTES", 10_000)
    web.pages["/long"] = "<p>The rent is 900.</p>" * 1000
    url = f"{web.url}/long"
    cut_notice = f"Read with omissions: {url} (shortened: the download stopped at 0.01 MB)."
    async with open_harness(files=[input_directory]) as harness:
        harness.sources.add_user_text(url)
        await harness.call_tool("read_page", url)
        assert get_notices(harness.events) == [*EXPECTED_NOTICES, cut_notice]
    async with open_harness(files=[input_directory]) as harness:
        assert harness.sources.describe_coverage()[-2:] == [EXPECTED_NOTICES[1], cut_notice]
