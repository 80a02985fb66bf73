import base64
import json
import subprocess
import sys
from pathlib import Path

import pytest

from babyagi import Agent, BabyAGI, Convo, Verdict, reads
from babyagi.errors import SettingsError
from babyagi.models.images import ImagesUnsupportedError
from babyagi.tools.alpaca import create_alpaca_tools
from babyagi.tools.mail import create_mail_tools
from babyagi.tools.registry import open_tool_registry
from babyagi.tools.sandbox import Sandbox
from babyagi.tools.shell import CommandTools
from tests.chat.test_chat import RecordingUI
from tests.fakes.model import FakeError, make_tool_call_reply
from tests.fakes.web import WebResponse
from tests.loop.reply_scripts import DONE_PLAN, echo_task, make_plan, script_by_role
from tests.tools.helpers import (
    ENTRY_POINTS,
    PNG_BYTES,
    ScriptedApprover,
    get_tool_results,
    run_tool_calls,
    script_tool_calls,
)

FILE_TOOLS = {"write_file", "edit_file", "show_file", "list_files", "download", "query_tables", "create_chart"}


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


def build_write_call(path, text="new"):
    return make_tool_call_reply("write_file", path=str(path), text=text)


def has_image(request):
    return base64.b64encode(PNG_BYTES).decode() in json.dumps(request.body)


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_output_files_are_written_and_edited_without_approval(model, web, entry_point):
    web.pages["/logo"] = PNG_BYTES
    *_, file_content, file_list = run_tool_calls(
        model,
        build_write_call("notes/ä.md", "one\ntwo\n"),
        make_tool_call_reply("edit_file", path="notes/ä.md", old="two", new="2"),
        make_tool_call_reply("download", url=f"{web.url}/logo", path="logo.png"),
        make_tool_call_reply("show_file", path="notes/ä.md"),
        make_tool_call_reply("list_files"),
        entry_point=entry_point,
        approve=False,
    )
    assert "one\n2" in file_content and file_list == "logo.png 48\nnotes/ä.md 6"
    (output_directory,) = Path("babyagi-output").iterdir()
    assert (output_directory / "notes/ä.md").read_bytes() == b"one\n2\n" and (
        output_directory / "logo.png"
    ).read_bytes() == PNG_BYTES


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
def test_file_paths_stay_in_the_workspace(model, workspace, tmp_path):
    (sibling := tmp_path / "work-2").mkdir()
    (sibling / "a.txt").write_text("theirs")
    for name, target in {"live": sibling, "dangling": sibling / "new.txt", "loop": workspace / "loop"}.items():
        (workspace / name).symlink_to(target)
    paths = ["../out.txt", sibling / "a.txt", "live/a.txt", "live/b.txt", "dangling", "loop"]
    read_calls = [make_tool_call_reply("show_file", path="live/a.txt"), make_tool_call_reply("list_files", folder="..")]
    *rejected_results, accepted_result = run_tool_calls(
        model, *map(build_write_call, paths), *read_calls, build_write_call(workspace / "in.txt"), workspace=workspace
    )
    assert len(rejected_results) == 8 and all("outside the workspace" in result for result in rejected_results)
    assert [path.read_text() for path in sibling.iterdir()] == ["theirs"] and not (tmp_path / "out.txt").exists()
    assert "Saved in.txt" in accepted_result and (workspace / "in.txt").read_text() == "new"


def test_protected_paths_are_neither_read_nor_written(model, tmp_path):
    Path(".env").write_text("OTHER=quokka")
    write_calls = map(build_write_call, [".env", "babyagi.toml", ".git/hooks/pre-commit", "a/ID_RSA", "home/x"])
    read_calls = [
        make_tool_call_reply("show_file", path=".env"),
        make_tool_call_reply("read_page", url="file:.env"),
        make_tool_call_reply("list_files"),
    ]
    *rejected_results, read_result, file_list = run_tool_calls(
        model, *write_calls, *read_calls, workspace=".", home="home"
    )
    assert len(rejected_results) == 6 and all("is protected" in result for result in rejected_results)
    assert read_result.startswith("Error") and file_list == "No files." and "quokka" not in model.requests[-1].text
    for invalid_root in (".git", ".env", __file__):
        with pytest.raises(SettingsError, match="--workspace names"):
            run_tool_calls(model, workspace=invalid_root)


def test_overwriting_a_user_file_requests_approval_with_a_diff(model, workspace):
    (workspace / "plan.txt").write_bytes(b"\xef\xbb\xbfkeep\r\nold\r\n")
    approver = ScriptedApprover(Verdict(False, "keep the first line"), True)
    edits = [
        make_tool_call_reply("edit_file", path="plan.txt", old=old, new=new)
        for old, new in [("p\nold", "p\nnew"), ("new", "3")]
    ]
    assert (
        "keep the first line"
        in run_tool_calls(model, build_write_call("plan.txt"), *edits, workspace=workspace, approve=approver)[0]
    )
    assert (
        "-keep\n-old\n+new" in approver.previews[0]
        and " keep\n-old\n+new" in approver.previews[1]
        and len(approver.previews) == 3
    )
    assert (workspace / "plan.txt").read_bytes() == b"\xef\xbb\xbfkeep\r\n3\r\n"


def test_file_modified_during_approval_requires_new_approval(model, workspace):
    (path := workspace / "a.txt").write_text("first")
    approver = ScriptedApprover(True, False)
    run_tool_calls(
        model,
        build_write_call("a.txt"),
        workspace=workspace,
        approve=lambda action: bool(path.write_text("second")) and approver(action),
    )
    assert "-second" in approver.previews[1] and path.read_text() == "second"


def test_failed_write_preserves_the_original_file(model, workspace, monkeypatch):
    def raise_disk_full(*paths):
        raise OSError("No space left on device")

    (workspace / "a.txt").write_text("old")
    monkeypatch.setattr(Path, "replace", raise_disk_full)
    assert "No space left" in run_tool_calls(model, build_write_call("a.txt"), workspace=workspace)[0]
    assert [path.read_text() for path in workspace.iterdir()] == ["old"]


def test_edit_requires_exactly_one_match(model):
    edits = [
        make_tool_call_reply("edit_file", path=path, old=old, new="")
        for path, old in [("a", "x"), ("a", "y"), ("b", "x")]
    ]
    _, ambiguous_result, no_match_result, missing_file_result = run_tool_calls(
        model, build_write_call("a", "x x"), *edits
    )
    assert "2 places" in ambiguous_result and "not in the file" in no_match_result and "has no b" in missing_file_result


def test_download_enforces_network_policy_and_never_overwrites(model, web, workspace, monkeypatch):
    web.pages |= {"/a": b"new", "/gone": WebResponse("Gone", 404)}
    (workspace / "mine").write_text("old")
    not_found_call, overwrite_call = (
        make_tool_call_reply("download", url=web.url + url_path, path=target_name)
        for url_path, target_name in [("/gone", "b"), ("/a", "mine")]
    )
    not_found_result, overwrite_result = run_tool_calls(model, not_found_call, overwrite_call, workspace=workspace)
    assert "404" in not_found_result and "file of the user's" in overwrite_result
    monkeypatch.delenv("BABYAGI_ALLOW_HOSTS")
    assert run_tool_calls(model, make_tool_call_reply("download", url=f"{web.url}/a", path="b"), workspace=workspace)[
        0
    ].startswith("Error")
    assert web.count_requests("/a") == 1 and [path.read_text() for path in workspace.iterdir()] == ["old"]


def test_spreadsheet_csv_excerpt_includes_the_header(model):
    rows = [f"Town{number};{number},5;{number * 7}" for number in range(3000)]
    Path("t.csv").write_text("\r\n".join(["Bridges 2026;;", "Town;Toll;Cars", *rows]), encoding="utf-8-sig")
    (result,) = run_tool_calls(
        model, make_tool_call_reply("read_page", url="t.csv", question="Town2718"), files="t.csv"
    )
    assert "Town | Toll | Cars" in result and "Town2718 | 2718,5 | 19026" in result


def test_report_lists_only_written_files(model):
    script_tool_calls(
        model,
        build_write_call("real.md"),
        build_write_call("../refused.md"),
        answer="I saved real.md, refused.md and imagined.md.",
    )
    run = BabyAGI().run("Make files")
    assert f"- Files made: {Path('babyagi-output', run.id, 'real.md')}.\n" in run.report


def test_claimed_file_is_marked_unconfirmed_when_file_tools_were_not_called(model):
    task = {"name": "Save the summary to notes.md", "offline": True, "tools": ["files"]}
    model.responder = script_by_role(plan=[make_plan(task), DONE_PLAN], execute="I have saved it to notes.md.")
    run = BabyAGI().run("Keep a summary")
    assert "Unconfirmed" in run.report and "Files made" not in run.report


def test_file_tool_call_written_as_text_is_retried_until_executed(model):
    task = {"name": "Save the summary to notes.md", "offline": True, "tools": ["files"]}
    unparsed_call = 'write_file({"path": "notes.md", "text": "Invented"})\nResult: saved to notes.md.'
    replies = [unparsed_call, make_tool_call_reply("write_file", path="notes.md", text="Hi"), "Saved to notes.md."]
    model.responder = script_by_role(plan=[make_plan(task), DONE_PLAN], execute=replies)
    run = BabyAGI().run("Keep a summary")
    assert [path.read_text() for path in Path().rglob("notes.md")] == ["Hi"] and "Invented" not in run.report


def test_tool_group_is_offered_only_to_tasks_that_request_it(model):
    model.responder = script_by_role(
        plan=[make_plan("Think", {"name": "Save", "tools": ["files"]}), DONE_PLAN], execute=echo_task, write="Ok."
    )
    BabyAGI(initial_task="Begin").run("Work")
    tools_by_task = {request.task: set(request.tools) for request in model.get_requests("execute")}
    assert (
        tools_by_task["Save"] - tools_by_task["Think"] == FILE_TOOLS and tools_by_task["Begin"] == tools_by_task["Save"]
    )
    assert not Path("babyagi-output").exists()


@pytest.mark.integration
def test_default_tools_import_no_optional_modules():
    optional_definitions = (Sandbox, CommandTools, create_alpaca_tools, create_mail_tools)
    heavy_modules = {"mcp", "imapclient", "playwright", *(definition.__module__ for definition in optional_definitions)}
    code = f"import sys, {open_tool_registry.__module__}; print(sorted({heavy_modules} & sys.modules.keys()))"
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True).strip() == "[]"


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_input_image_is_sent_to_the_model(model, entry_point):
    Path("photo.png").write_bytes(PNG_BYTES)
    assert run_tool_calls(
        model, make_tool_call_reply("read_page", url="file:photo.png"), entry_point=entry_point, files="photo.png"
    ) == ["Source: file:photo.png"]
    assert any(map(has_image, model.requests)) and not has_image(model.requests[0])


def test_model_without_vision_reports_an_error_and_chat_continues(model):
    @reads
    def camera() -> bytes:
        """Take a picture."""
        return PNG_BYTES

    model.responder = lambda request: (
        FakeError(400, "This model does not support image input") if has_image(request) else "Hello."
    )
    model.script = [make_tool_call_reply("camera")]
    with pytest.raises(ImagesUnsupportedError, match="fake-1 cannot see images"):
        Agent([camera], quiet=True).run("Look")
    model.script = [make_tool_call_reply("camera")]
    Convo(interfaces=[camera], ui=(ui := RecordingUI("Look", "Hi"))).loop()
    assert "cannot see images" in "".join(ui.notes) and ui.text == "Hello." and "Image: " in get_tool_results(model)[0]
