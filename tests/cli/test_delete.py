"""`babyagi runs delete`: selection, disk space, and copies in other runs."""

import json
import os
import time
from pathlib import Path

import pytest

from babyagi.journal import Journal
from tests.loop.reply_scripts import DONE_PLAN, make_plan, script_by_role

SECRET = 'The "code" is quux-4417.'


@pytest.fixture
def journal():
    with Journal.open(Path(".babyagi")) as journal:
        yield journal


@pytest.fixture
def run_objective(model, command):
    def run_with_result(objective, result, *flags):
        model.responder = script_by_role(plan=[make_plan("A"), DONE_PLAN], execute=result, write="Another report.")
        assert command("--objective", objective, *flags).status == 0
        return json.loads(command("runs", "--json").out.splitlines()[0])["id"]

    return run_with_result


def create_run(journal, run_id, age_days=0, blob_size=1):
    writer = journal.claim_run(journal.create_run("objective", run_id, {}, run=run_id))
    writer.put_blob("data", run_id, os.urandom(blob_size))
    writer.set_status("finished", "")
    writer.release_lock()
    journal.database.execute("UPDATE runs SET updated = ? WHERE id = ?", time.time() - age_days * 86_400, run_id)


def is_secret_stored():
    return any(b"quux-4417" in path.read_bytes() for path in Path(".babyagi").rglob("*") if path.is_file())


@pytest.mark.parametrize("result", [SECRET, f"Facts:\n{SECRET}\n" + "More text. " * 300], ids=["short", "truncated"])
@pytest.mark.parametrize("flags", [[], ["--since-last", "--table-name", "other"]], ids=["recall", "since_last"])
def test_runs_with_copies_are_listed_with_the_command_that_deletes_them(command, run_objective, result, flags):
    source_id = run_objective("Safe", result)
    copy_id = run_objective("Safe", "Facts:\nNothing.", *flags)
    unrelated_ids = [run_objective("Garden", "Facts:\nApples.") for _ in range(2)]
    status, _, stderr = command("runs", "delete", source_id, "--yes")
    assert status == 0 and stderr.endswith(f"babyagi runs delete {copy_id}\n") and is_secret_stored()
    assert not any(run_id in stderr for run_id in unrelated_ids)
    assert command("runs", "delete", copy_id).err == "Deleted 1 run.\n" and not is_secret_stored()


@pytest.mark.parametrize("is_confirmed", [True, False])
def test_terminal_user_is_offered_deletion_of_copies(command, run_objective, monkeypatch, is_confirmed):
    source_id = run_objective("Safe", SECRET)
    run_objective("Safe", "Nothing.")
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("typer.confirm", lambda *args, **kwargs: is_confirmed)
    assert command("runs", "delete", source_id).status == 0
    assert is_secret_stored() != is_confirmed


def test_forget_lists_runs_that_recalled_the_result(command, run_objective):
    run_ids = [run_objective("Safe", SECRET), run_objective("Safe", "Nothing.")]
    assert json.loads(command("memory", "forget", 1, "--json").out)["runs"] == sorted(run_ids)
    assert run_ids[1] in command("runs", "delete", run_ids[0]).err


def test_older_than_selects_by_last_activity(command, journal):
    for age_days in (0, 29, 31, 400):
        create_run(journal, f"age-{age_days}", age_days)
    status, _, stderr = command("runs", "delete", "--older-than", "30d")
    assert status == 2 and "--yes to delete 2 runs" in stderr
    assert command("runs", "delete", "--older-than", "30", "--yes").err == "Deleted 2 runs.\n"
    assert {run.id for run in journal.list_runs()} == journal.list_blob_keys() == {"age-0", "age-29"}


@pytest.mark.parametrize("arguments", ["", "--older-than 6m", "--older-than -1", "--all --older-than 1", "old missing"])
def test_invalid_selection_deletes_nothing(command, journal, arguments):
    create_run(journal, "old", age_days=400)
    assert command("runs", "delete", "--yes", *arguments.split()).status == 2
    assert len(journal.list_runs()) == 1


def test_all_skips_a_running_run_and_shrinks_the_journal(command, journal):
    for index in range(20):
        create_run(journal, f"run-{index}", blob_size=200_000)
    writer = journal.claim_run(journal.create_run("objective", "Active", {}, run="active"))
    status, _, stderr = command("runs", "delete", "--all", "--yes")
    writer.add_event({"type": "notice"})
    writer.release_lock()
    assert status == 2 and "Deleted 20 runs" in stderr and "still running: active" in stderr
    assert sum(path.stat().st_size for path in Path(".babyagi").glob("journal.*")) < 400_000


def test_deletion_shrinks_the_passage_index(command, run_objective):
    Path("large.txt").write_text("\n\n".join(f"Item {index} has the code c{index * 7919}." for index in range(20_000)))
    run_id = run_objective("Codes", "Nothing.", "--files", "large.txt")
    [index_path] = Path(".babyagi").rglob("passages.sqlite3")
    original_size = index_path.stat().st_size
    assert command("runs", "delete", run_id).status == 0
    assert index_path.stat().st_size < original_size / 4


def test_whole_journal_operations_run_once_per_deletion(journal, monkeypatch):
    for run_id in "abc":
        create_run(journal, run_id)
    statements = []
    execute = journal.database.execute
    monkeypatch.setattr(
        journal.database, "execute", lambda sql, *values: statements.append(sql) or execute(sql, *values)
    )
    monkeypatch.setattr(journal.database, "purge_deleted_data", lambda: statements.append("scrub"))
    journal.delete_runs(*"abc")
    assert statements.count("scrub") == sum("DELETE FROM blobs" in sql for sql in statements) == 1
    assert not journal.list_blob_keys()
