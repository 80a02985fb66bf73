"""Journals written by released formats open and resume. The samples come from samples.py."""

import json
import os
import re
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from langchain_core.runnables import RunnableLambda

from babyagi import BabyAGI, Convo, Interface, events
from babyagi.cluster import input_files
from babyagi.errors import StorageError
from babyagi.journal import Journal
from babyagi.journal.journal import RUN_TABLES
from babyagi.journal.schema import MIGRATIONS
from babyagi.tools.output_files import OutputFile, read_output_files
from tests.conftest import yield_fake_server
from tests.fakes.alpaca import FakeAlpaca
from tests.fakes.model import make_tool_call_reply
from tests.fakes.researcher import publish_town_pages, reply_as_researcher
from tests.journal import samples
from tests.journal.samples import ASH_FACT, BIRCH_FACT, FILE_FACT, SAMPLES_DIRECTORY, SOURCE_HOST, ScriptedUI
from tests.loop.reply_scripts import DONE_PLAN, get_executed_tasks, script_by_role
from tests.server.conftest import InProcessService
from tests.tools.helpers import extract_tool_results

DATA_DIRECTORY = Path(".babyagi")
SAMPLE_NAMES = sorted(path.stem for path in SAMPLES_DIRECTORY.glob("format-1/*.sql"))
FORMAT_2_NAMES = sorted(f"format-2/{path.stem}" for path in SAMPLES_DIRECTORY.glob("format-2/*.sql"))
POSTGRES_TYPES = {
    "INTEGER PRIMARY KEY AUTOINCREMENT": "BIGSERIAL PRIMARY KEY",
    "REAL": "DOUBLE PRECISION",
    "BLOB": "BYTEA",
}


def read_sample(name):
    """Return the SQL of `name`, which is a scenario of format 1 or a path such as "format-2/order"."""
    return (SAMPLES_DIRECTORY / f"{'' if '/' in name else 'format-1/'}{name}.sql").read_text(encoding="utf-8")


def get_source_url(sample_name, path):
    return re.search(rf"http://{SOURCE_HOST}:\d+", read_sample(sample_name))[0] + path


def write_sqlite_journal(sample_name):
    DATA_DIRECTORY.mkdir()
    script = read_sample(sample_name).replace(f"'/{samples.DIRECTORY_PLACEHOLDER}", f"'{Path.cwd().as_posix()}")
    with closing(sqlite3.connect(DATA_DIRECTORY / "journal.sqlite3")) as database:
        database.executescript(script.replace(f'"/{samples.DIRECTORY_PLACEHOLDER}', f'"{Path.cwd().as_posix()}'))


def move_journal_to_postgres():
    """Copy the SQLite tables unmigrated, with the column types that format 1 had on PostgreSQL."""
    import psycopg

    path = DATA_DIRECTORY / "journal.sqlite3"
    with closing(sqlite3.connect(path)) as source, psycopg.connect(os.environ["BABYAGI_DATABASE_URL"]) as target:
        schema = source.execute("SELECT type, name, sql FROM sqlite_master WHERE name NOT LIKE 'sqlite%'").fetchall()
        for object_type, name, sql in schema:
            target.execute(re.sub("|".join(POSTGRES_TYPES), lambda match: POSTGRES_TYPES[match[0]], sql))
            for row in source.execute(f"SELECT * FROM {name}") if object_type == "table" else ():
                target.execute(f"INSERT INTO {name} VALUES ({', '.join(['%s'] * len(row))})", row)
            if "AUTOINCREMENT" in sql:
                target.execute(f"SELECT setval('{name}_id_seq', MAX(id)) FROM {name}")
    path.unlink()


@pytest.fixture
def restore_sample(database, journal_factory, model, web, monkeypatch):
    """Return a function that restores a sample and opens it. Fails the test if a stored page is fetched again."""
    getaddrinfo = socket.getaddrinfo
    source_lookups = []

    def resolve_host(host, *args, **kwargs):
        if host == SOURCE_HOST:
            source_lookups.append(host)
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return getaddrinfo(host, *args, **kwargs)

    def restore(name, extra_sql=""):
        write_sqlite_journal(name)
        with closing(sqlite3.connect(DATA_DIRECTORY / "journal.sqlite3")) as connection:
            connection.executescript(extra_sql)
        if database == "postgresql":
            move_journal_to_postgres()
        return journal_factory()

    monkeypatch.setattr(socket, "getaddrinfo", resolve_host)
    yield restore
    assert not source_lookups


@pytest.fixture
def alpaca(monkeypatch):
    monkeypatch.setattr("babyagi.tools.alpaca.RETRY_DELAYS_SECONDS", (0, 0, 0))
    yield from yield_fake_server(FakeAlpaca(), monkeypatch)


def get_cited_text(outcome):
    """Return the stored passages that support the report, by source URL."""
    return {source["address"]: json.dumps(source["passages"]) for source in outcome.sources}


def test_samples_contain_every_stored_event_type():
    event_types = json.loads((SAMPLES_DIRECTORY / "format-1/names.json").read_text())["events"].keys()
    sample_types = set(re.findall(r"'\{\"type\":\"(\w+)\"", "".join(map(read_sample, SAMPLE_NAMES))))
    assert event_types - sample_types == {"progress", "spent", "text"}  # These three are never journaled.


@pytest.mark.parametrize("sample_name", ["finished", "format-2/finished"])
def test_migrated_schema_equals_new_schema(sample_name):
    write_sqlite_journal(sample_name)
    schema_query = "SELECT name, sql FROM sqlite_master ORDER BY name"
    with Journal.open(DATA_DIRECTORY) as migrated_journal, Journal.open(None) as new_journal:
        assert migrated_journal.database.query(schema_query) == new_journal.database.query(schema_query)


@pytest.mark.parametrize("sample_name", [*SAMPLE_NAMES, *FORMAT_2_NAMES])
def test_sample_opens_with_all_events_steps_and_charges(restore_sample, sample_name):
    journal = restore_sample(sample_name)
    with closing(sqlite3.connect(":memory:")) as original:
        original.executescript(read_sample(sample_name))
        assert {run.id for run in journal.list_runs()} == {row[0] for row in original.execute("SELECT id FROM runs")}
        for run in journal.list_runs():
            event_rows = original.execute("SELECT data FROM events WHERE run = ? ORDER BY seq", [run.id])
            for (data,), event in zip(event_rows, events.parse_events(journal.list_events(run.id)), strict=True):
                assert json.loads(data).keys() <= event.to_json().keys() and json.loads(data)["type"] == event.type
            step_rows = original.execute("SELECT path, result IS NOT NULL FROM steps WHERE run = ?", [run.id])
            assert journal.get_step_states(run.id) == dict(step_rows)
            (dollars,) = original.execute("SELECT TOTAL(dollars) FROM charges WHERE run = ?", [run.id]).fetchone()
            assert run.cost == pytest.approx(dollars)


@pytest.mark.parametrize("sample_name", ["two_runs", "chat", "flow"])
def test_source_records_move_to_their_table_in_order(restore_sample, sample_name):
    journal = restore_sample(sample_name)
    expected_records = {}
    with closing(sqlite3.connect(":memory:")) as original:
        original.executescript(read_sample(sample_name))
        sql = "SELECT run, name, data FROM run_blobs JOIN blobs USING (key) WHERE name LIKE 'sources %' ORDER BY name"
        for run_id, name, data in original.execute(sql):
            expected_records.setdefault((run_id, name.split(" ")[1]), []).append(tuple(json.loads(data)))
    assert expected_records
    assert {key: journal.list_source_records(*key) for key in expected_records} == expected_records
    assert not journal.database.query("SELECT name FROM run_blobs WHERE substr(name, 1, 8) = 'sources '")


def test_every_state_of_output_files_and_orders_is_migrated(restore_sample):
    keys_by_name = {
        "made /sub/big 1.bin": "unsaved-abc",
        "made /removed.txt": "gone",
        "made over the user''s /removed.txt": "gone",
        "order/first/id-1": "confirmed",
        "order/second/id-2": "in doubt",
        "order call/call-1": "id-1",
    }
    extra_sql = "".join(
        f"INSERT INTO run_blobs SELECT id, '{name}', '{key}' FROM runs;" for name, key in keys_by_name.items()
    )
    journal = restore_sample("finished", extra_sql)
    run_id = journal.find_run().id
    output_files = read_output_files(journal, run_id)
    assert list(output_files) == ["notes.md", "sub/big 1.bin"]
    assert output_files["sub/big 1.bin"] == OutputFile("abc", is_persisted=False, is_user_owned=False)
    writer = journal.claim_run(run_id)
    writer.put_output_file("removed.txt", "hash", b"new", is_user_owned=False)
    assert read_output_files(journal, run_id)["removed.txt"].is_user_owned
    calls = [("call-2", "first"), ("call-3", "second"), ("call-1", "first")]
    assert [writer.assign_order_id(*call, "new-id") for call in calls] == ["new-id", "id-2", "id-1"]
    writer.release_lock()


@pytest.mark.parametrize("sample_name", ["finished", "order", "format-2/finished", "format-2/order"])
def test_deletion_empties_every_table_of_the_run(restore_sample, sample_name):
    journal = restore_sample(sample_name)
    run_id = journal.find_run().id
    journal.delete_runs(journal.create_run("objective", "Another run", {}))
    content_hashes = {output_file.content_hash for output_file in read_output_files(journal, run_id).values()}
    assert content_hashes <= journal.list_blob_keys()
    assert journal.database.query(f"SELECT 1 FROM {'orders' if 'order' in sample_name else 'output_files'}")
    journal.delete_runs(run_id)
    assert not [table for table in (*RUN_TABLES, "blobs") if journal.database.query(f"SELECT 1 FROM {table}")]


def test_deletion_covers_every_table_with_a_run_column():
    sql = "SELECT tables.name FROM sqlite_master tables, pragma_table_info(tables.name) c WHERE c.name = 'run'"
    with Journal.open(None) as journal:
        assert {name for (name,) in journal.database.query(sql)} == set(RUN_TABLES)


def test_command_shows_searches_and_resumes_runs(restore_sample, model, web, command):
    finished_run = restore_sample("two_runs").list_runs()[-1].id
    model.responder = reply_as_researcher
    _, facts = publish_town_pages(web, ["Townbirch"], ["Towncedar"])
    assert ASH_FACT in command("show", finished_run).out and ASH_FACT in command("show", finished_run, "--html").out
    assert ASH_FACT in json.loads(command("memory", "search", "Townash", "--json", "--limit", 1).out)["result"]
    status, stdout, _ = command("resume")
    assert status == 0 and all(fact in stdout for fact in facts)
    assert get_executed_tasks(model) == ["Look up Towncedar"] and not web.searches


def test_finished_run_keeps_report_tasks_and_output_files(restore_sample, command):
    journal = restore_sample("finished")
    assert all(text in command("show").out for text in (ASH_FACT, BIRCH_FACT, get_source_url("finished", "/townash")))
    task_states = {task["name"]: task["state"] for task in map(json.loads, command("tasks", "--json").out.splitlines())}
    assert task_states == {
        "Look up Townash": "done",
        "Look up Townbirch": "done",
        "Save the total": "done",
        "Count the tunnels": "dropped",
        "Count the ferries": "failed",
        "Check the total": "failed",
    }
    output_file = read_output_files(journal, journal.find_run().id)["notes.md"]
    assert output_file.is_user_owned and journal.get_blob(output_file.content_hash) == b"There are 23 bridges."


def test_follow_up_to_finished_run_cites_stored_sources(restore_sample, model, web):
    restore_sample("finished")
    url = get_source_url("finished", "/townbirch")
    judgement = {"supported": True, "mended": ""}
    model.responder = script_by_role(plan=DONE_PLAN, execute="None.", judge=judgement, write=f"{BIRCH_FACT} ({url})")
    outcome = BabyAGI().tell("Which town has more?")
    assert BIRCH_FACT in get_cited_text(outcome)[url] and not web.searches
    assert set(get_executed_tasks(model)) <= {
        "Count the ferries",
        "Check the total",
    }  # Only failed tasks may run again.


def test_private_run_resumes_without_repeating_paid_work(restore_sample, model, web):
    restore_sample("private")
    Path("cedar.txt").write_text(FILE_FACT)
    ash_url = get_source_url("private", "/townash")
    birch_url = get_source_url("private", "/townbirch")
    execution_replies = [
        make_tool_call_reply("web_search", query="Townash bridges"),
        make_tool_call_reply("read_page", url=f"{web.url}/?bridges=13"),
        f"{BIRCH_FACT} ({birch_url})",
    ]
    report = f"{ASH_FACT} ({ash_url})\n{BIRCH_FACT} ({birch_url})\n{FILE_FACT} (file:cedar.txt)"
    model.responder = script_by_role(plan=DONE_PLAN, execute=execution_replies, write=report)
    outcome = BabyAGI(sites=f"{SOURCE_HOST},-ads.example").resume()
    assert outcome.status == "finished" and get_executed_tasks(model) == ["Look up Townbirch"] * 3
    assert (
        BIRCH_FACT in model.get_requests("execute")[0].text
        and ASH_FACT in extract_tool_results(model.get_requests("execute")[1])[0]
    )
    assert web.requests == []
    cited_text = get_cited_text(outcome)
    assert ASH_FACT in cited_text[ash_url] and BIRCH_FACT in cited_text[birch_url]
    assert FILE_FACT in cited_text["file:cedar.txt"]


def test_continuous_run_resumes_its_cycle_with_the_readmitted_page(restore_sample, model, web):
    restore_sample("continuous")
    url = get_source_url("continuous", "/townash")
    model.responder = script_by_role(plan=DONE_PLAN, execute=f"{ASH_FACT} ({url})", write=f"{ASH_FACT} ({url})")
    outcome = BabyAGI(continuous=False).resume()
    assert get_executed_tasks(model) == ["Read Townash again"] and not web.searches
    assert ASH_FACT in get_cited_text(outcome)[url]


def test_custom_chain_runs_only_the_unfinished_task(restore_sample, model):
    restore_sample("custom_chain")
    model.responder = script_by_role(plan=DONE_PLAN, write="A report.")
    task_names = []
    chain = RunnableLambda(lambda values: task_names.append(values["task"]) or "New result.")
    outcome = BabyAGI(task_execution_chain=chain).resume()
    assert task_names == ["Second"]
    assert [task.result for task in outcome.tasks] == ["Stored result of First.", "New result."]


def test_flow_resumes_at_its_failed_step(restore_sample, model, web):
    journal = restore_sample("flow")
    function_calls = []
    model.script = ["The summary."]
    context = samples.create_flow(function_calls).resume()
    assert (context.text, context.memory["town"], context.memory["code"]) == ("The summary.", "Townash", "4711")
    assert len(model.requests) == 1 and ASH_FACT in model.requests[0].text and not function_calls and not web.searches
    assert journal.find_run().status == "partial"  # Its objective step had given a partial report.


def test_chat_resumes_with_its_history_and_repeats_no_payment(restore_sample, model):
    restore_sample("chat")
    model.script = ["Check Lee."]
    payments = []
    ui = ScriptedUI()
    Convo(interfaces=[Interface("pay", "Pays a person.", payments.append)], ui=ui, approve=True, resume=True).loop()
    (request,) = model.requests
    assert not payments and ui.output.endswith("Check Lee.") and "Forgotten" not in request.text
    assert all(text in request.text for text in ("Speak like a pilot.", "The user is Ana.", "Pay both", "Paid Kim."))


def test_chat_stays_private_after_resume(restore_sample, model, web):
    """Only the stored event makes this run private: it has no --files that would do so again."""
    restore_sample("chat")
    model.script = [make_tool_call_reply("read_page", url=f"{web.url}/?name=Ana"), "It cannot be read."]
    Convo(interfaces=[Interface("pay", "Pays a person.", str)], ui=ScriptedUI(), resume=True).loop()
    assert len(model.requests) == 2 and web.requests == []


def test_chat_with_fallback_calls_replays_the_tagged_call(restore_sample, model):
    restore_sample("fallback_calls")
    model.script = ["Kim is paid."]
    payments = []
    ui = ScriptedUI()
    Convo(tools=[Interface("pay", "Pays a person.", payments.append)], ui=ui, approve=True, resume=True).loop()
    (request,) = model.requests
    assert not payments and ui.output == "Kim is paid." and "Paid Kim." in request.text


def test_waiting_conversation_completes_without_a_model_call(restore_sample, model):
    path = f"/v1/conversations/{restore_sample('conversation').find_run().id}"
    service = InProcessService()
    try:
        pending_call = service.get(path).json()["pending"]
        assert (pending_call["command"], pending_call["arguments"]) == ("send", {"to": "555", "text": "42"})
        conversation = service.post(f"{path}/calls/{pending_call['id']}", json={}).json()
    finally:
        service.stop()
    (exchange,) = conversation["exchanges"]
    assert (conversation["state"], exchange["answer"], model.requests) == ("ready", "555", [])
    assert [tool_call["command"] for tool_call in exchange["calls"]] == ["find", "calculate", "send"]


@pytest.mark.parametrize("has_outage", [False, True], ids=["replayed call", "new call after an outage"])
def test_order_with_unknown_outcome_is_not_placed_again(restore_sample, model, alpaca, command, has_outage):
    restore_sample("order")
    client_order_id = re.search(r"babyagi-[0-9a-f]{16}", read_sample("order"))[0]
    alpaca.orders = [{"id": "stored-order", "client_order_id": client_order_id, "status": "accepted"}]
    alpaca.is_down = has_outage

    def retry_order(request):
        alpaca.is_down = False
        return samples.ORDER_CALL

    model.responder = script_by_role(plan=DONE_PLAN, execute=[*[retry_order] * has_outage, "Bought."])
    assert command("resume", "--yes").status == 0
    assert (
        len(model.get_requests("execute")) == 1 + has_outage
        and "stored-order" in extract_tool_results(model.get_requests("execute")[-1])[-1]
    )
    assert len(alpaca.orders) == 1


def test_submitted_run_keeps_its_input_files(restore_sample, tmp_path):
    journal = restore_sample("submitted")
    (path,) = input_files.download_files(journal, journal.find_run().id, tmp_path / "worker")
    assert (journal.find_run().status, path.name, path.read_text()) == ("new", "cedar.txt", FILE_FACT)


def test_unknown_event_type_is_rejected():
    with pytest.raises(StorageError, match="'future_event'"):
        events.parse_events([{"type": "future_event", "seq": 1}])


def test_newer_format_is_rejected(journal, journal_factory):
    journal.database.execute("INSERT INTO format VALUES (?)", len(MIGRATIONS) + 1)
    with pytest.raises(StorageError, match="from a newer release"):
        journal_factory()
