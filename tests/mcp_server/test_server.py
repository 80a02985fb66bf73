"""`babyagi mcp` in a subprocess, driven by the SDK's client."""

import asyncio
import csv
import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import mcp
import pytest

from babyagi.errors import ForbiddenError, NotFoundError, SettingsError
from babyagi.mcp_server.file_access import FileAccess
from tests.fakes.process import CLI_SCRIPT, launch_cli
from tests.fakes.researcher import publish_town_pages, reply_as_researcher
from tests.fakes.table_worker import COLUMNS, publish_suppliers, script_table
from tests.server.scenarios import BlockedTasks, script_letter_posts


@asynccontextmanager
async def connect_client(*arguments):
    parameters = mcp.StdioServerParameters(
        command=sys.executable, args=[str(CLI_SCRIPT), "mcp", *arguments], env=dict(os.environ)
    )
    with Path("stderr.txt").open("a") as stderr_file:
        async with mcp.Client(mcp.stdio_client(parameters, errlog=stderr_file)) as client:
            yield client


async def call_tool(client, name, **arguments):
    result = await client.call_tool(name, arguments)
    assert not result.is_error, result.content[0].text
    return result.structured_content


async def get_error(client, name, **arguments):
    result = await client.call_tool(name, arguments)
    assert result.is_error
    return result.content[0].text


async def test_client_researches_with_progress_and_verifies_within_the_limits(model, web):
    objective, facts = publish_town_pages(web, ["Towna"])
    model.responder = reply_as_researcher
    Path("shared").mkdir()
    Path("shared/notes.txt").write_text("The harbour of Towna holds 240 boats.")
    Path("shared/draft.md").write_text("The harbour of Towna holds 420 boats.")
    Path("private.txt").write_text("Salaries")
    updates = []

    async def record_progress(progress, total, message):
        updates.append((progress, message))

    async with connect_client("--budget", "0.5", "--files", "shared") as client:
        result = await client.call_tool("research", {"objective": objective}, progress_callback=record_progress)
        run = result.structured_content
        assert (run["status"], run["task_counts"]) == ("finished", {"done": 1})
        assert f"{facts[0]} [1]" in run["report"]["text"] and run["cost"] > 0
        assert updates == sorted(dict(updates).items()) and updates[-1][1].startswith("Finished")
        assert not any("notes.txt" in request.text for request in model.requests)
        part = await call_tool(client, "get_report", run_id=run["run_id"], format="json")
        assert json.loads(part["text"])["claims"][0]["verdict"] == "supported"
        part = await call_tool(client, "get_report", run_id=run["run_id"], offset=5)
        assert part["text"] == run["report"]["text"][5:]

        paths = (await call_tool(client, "list_files"))["result"]
        assert [Path(path).name for path in paths] == ["draft.md", "notes.txt"]
        for document in ({"path": paths[0]}, {"text": "Towna's harbour holds 420 boats."}):
            run = await call_tool(client, "verify", files=["notes.txt"], **document)
            assert "420 boats. [1] [not in source: 420]" in run["report"]["text"]

        assert "at most 0.5" in await get_error(client, "research", objective="Boats", budget=2)
        assert "outside" in await get_error(client, "research", objective="Boats", files=["../private.txt"])
        assert "outside" in await get_error(client, "fill_table", objective="Boats", rows_path="../private.txt")
        assert "outside" in await get_error(client, "verify", path=str(Path("private.txt").absolute()))
        assert "either text or path" in await get_error(client, "verify")
        assert len((await call_tool(client, "list_runs"))["result"]) == 3


async def test_client_fills_a_table_from_names_and_from_a_file(model, web):
    names = [record["Name"] for record in publish_suppliers(web, 3)]
    Path("rows.csv").write_text("\n".join(["Name", *names]))
    model.responder = script_table()
    async with connect_client("--files", "rows.csv") as client:
        for rows in ({"rows": names}, {"rows_path": "rows.csv"}):
            run = await call_tool(client, "fill_table", objective="Suppliers", columns=COLUMNS.split(", "), **rows)
            part = await call_tool(client, "get_report", run_id=run["run_id"], format="csv")
            records = list(csv.DictReader(part["text"].splitlines()))
            assert [(record["Name"], record["Staff"]) for record in records] == [
                (name, str(100 + index)) for index, name in enumerate(names)
            ]


async def test_long_run_is_polled_stopped_and_resumed_after_a_restart(model, web, command):
    model.responder = reply_as_researcher
    command("--objective", "A run of the CLI")
    other_run_id = json.loads(command("runs", "--json").out)["id"]
    tasks = BlockedTasks(model, "AB")
    async with connect_client("--max-runs", "1") as client:
        assert "no such run" in await get_error(client, "get_report", run_id=other_run_id)
        run_id = (await call_tool(client, "research", objective="Letters", wait_seconds=0))["run_id"]
        assert await asyncio.to_thread(tasks.blocked_event.wait, 60)
        run = await call_tool(client, "get_run", run_id=run_id, wait_seconds=0.2)
        assert run["is_active"] and run["task_counts"]["running"] and not run["report"]
        assert "limit of 1 runs" in await get_error(client, "research", objective="Digits")
        assert (await call_tool(client, "stop_run", run_id=run_id))["status"] == "interrupted"

        tasks.blocked_event.clear()
        call = asyncio.create_task(client.call_tool("research", {"objective": "Cancelled"}))
        assert await asyncio.to_thread(tasks.blocked_event.wait, 60)
        call.cancel()
        cancelled_id = (await call_tool(client, "list_runs"))["result"][0]["run_id"]
        assert (await call_tool(client, "get_run", run_id=cancelled_id))["status"] == "interrupted"
        assert (await call_tool(client, "resume_run", run_id=run_id, wait_seconds=0))["is_active"]
    tasks.release_event.set()
    async with connect_client() as client:
        assert "All done." in (await call_tool(client, "get_run", run_id=run_id))["report"]["text"]


def request_research(process, **arguments):
    """Call the tool with raw JSON-RPC lines, as a client of an earlier protocol version does."""
    initialization = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": initialization},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "research", "arguments": arguments}},
    ]
    process.stdin.writelines(json.dumps(message | {"jsonrpc": "2.0"}) + "\n" for message in messages)
    process.stdin.flush()
    responses = [json.loads(process.stdout.readline()) for _ in range(2)]
    return responses[1]["result"]["structuredContent"]


@pytest.mark.skipif(sys.platform == "win32", reason="Needs SIGTERM")
def test_sigterm_queues_the_active_run_and_exits_while_stdin_is_open(model, web, command):
    tasks = BlockedTasks(model, "AB")
    with launch_cli("mcp", stdin=subprocess.PIPE) as process:
        request_research(process, objective="Letters", wait_seconds=0)
        assert tasks.blocked_event.wait(60)
        process.terminate()
        assert process.wait(30) == 0
    assert json.loads(command("runs", "--json").out)["status"] == "new"


def test_stdout_has_only_protocol_messages_and_actions_are_refused(model, web):
    script_letter_posts(model, "Dear all")
    with Path("letters.py").open("a") as file:
        file.write("\nprint('A plugin prints this.')\n")
    with launch_cli("mcp", "--load-tools", "letters.py", stdin=subprocess.PIPE) as process:
        run = request_research(process, objective="Post it")
        stdout, stderr = process.communicate(timeout=60)
    assert (process.returncode, stdout) == (0, "") and "A plugin prints this." in stderr
    assert "Not allowed: post_letter" in run["notices"][0]
    assert not Path("posted.txt").exists()


def test_file_access_allows_only_visible_files_under_its_roots(tmp_path):
    for name in ("shared/a.txt", "shared/.notes.txt", "shared/server.pem", "shared-2/b.txt", "one.txt", "two.txt"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("Text")
    Path("shared/link.txt").symlink_to(tmp_path / "two.txt")
    access = FileAccess([tmp_path / "shared", tmp_path / "one.txt"], tmp_path / ".babyagi")
    assert access.list_paths() == [access.resolve_path("one.txt"), access.resolve_path("a.txt")]
    for name in (".notes.txt", "server.pem", "link.txt", "../shared-2/b.txt", "../two.txt", "../missing.txt"):
        with pytest.raises(ForbiddenError):
            access.resolve_path(str(tmp_path / "shared" / name))
    with pytest.raises(NotFoundError):
        access.resolve_path("missing.txt")
    with pytest.raises(ForbiddenError, match="without --files"):
        FileAccess([], tmp_path / ".babyagi").resolve_path("one.txt")
    with pytest.raises(SettingsError, match="does not exist"):
        FileAccess([tmp_path / "missing"], tmp_path / ".babyagi")
