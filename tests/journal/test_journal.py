"""Run ownership, transactions, memories and deletion, on both database backends."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from babyagi.errors import SettingsError, StorageError
from babyagi.journal import RunStillActiveError
from babyagi.journal.copies import find_runs_with_copies
from babyagi.journal.memories import MemoryRepository, get_vector_fingerprint, list_vectors_after
from babyagi.journal.schema import get_journal_id

SPECIAL_CHARACTER_TEXT = "50% of 'it' ? %s \\ \"é\" 橋 🌉; DROP TABLE runs --"
SAMPLE_SPEND = {"dollars": 0.1, "tokens": 7, "unpriced_tokens": 0, "searches": 1, "local_seconds": 0.5}


def store_memory(journal, writer, path, result="apples"):
    repository = MemoryRepository(journal.database, "table", "scope")
    repository.add_record(writer, path, "objective", "task", result, ["https://example.org"], 0.25, True)
    return repository, repository.list_newest(1)[0]


def test_runs_are_listed_newest_first_and_found_by_id_prefix_or_suffix(journal):
    for name, kind in (("20270101-aaaa", "objective"), ("20270102-bbbb", "flow")):
        journal.create_run(kind, SPECIAL_CHARACTER_TEXT, {"text": SPECIAL_CHARACTER_TEXT}, run=name)
    journal.create_run("chat", "Again", {}, run="20270101-aaaa")
    assert [run.kind for run in journal.list_runs()] == ["flow", "objective"]
    assert [run.spec for run in journal.list_runs(kind="flow", title=SPECIAL_CHARACTER_TEXT)] == [
        {"text": SPECIAL_CHARACTER_TEXT}
    ]
    assert [journal.find_run(name).kind for name in (None, "aaaa", "20270102")] == ["flow", "objective", "flow"]
    for name, expected_message in (("2027", "More than one"), ("%", "No run"), ("a\0z", "No run")):
        with pytest.raises(SettingsError, match=expected_message):
            journal.find_run(name)


def test_writes_are_visible_to_another_connection(writer, journal_factory):
    for text in (SPECIAL_CHARACTER_TEXT, "null \0 and half \ud83d"):
        writer.add_event({"type": "notice", "text": text})
    for path in ("done", "failed", "begun"):
        writer.begin_step(path, {"prompt": SPECIAL_CHARACTER_TEXT})
    writer.end_step("done", None)
    writer.fail_step("failed", "no\0 luck")
    writer.record_charge("one", "done", SAMPLE_SPEND | {"dollars": 5})
    writer.record_charge("one", "done", SAMPLE_SPEND)
    writer.record_charge("two", "begun", SAMPLE_SPEND)
    writer.put_blob("bytes", "key", bytes(range(256)))
    other_journal = journal_factory()
    assert [(event["seq"], event["text"]) for event in other_journal.list_events("first")] == [
        (1, SPECIAL_CHARACTER_TEXT),
        (2, "null \0 and half ?"),
    ]
    assert len(other_journal.list_events("first", after_seq=1)) == 1
    assert other_journal.get_step_states("first") == {"done": True, "failed": False, "begun": False}
    assert {step["path"]: step["error"] for step in other_journal.list_steps("first")}["failed"] == "no luck"
    assert other_journal.get_step_result("first", "done") is None
    assert other_journal.get_spend("first") == {name: 2 * amount for name, amount in SAMPLE_SPEND.items()}
    assert [type(amount) for amount in other_journal.get_spend("first").values()] == [float, int, int, int, float]
    assert other_journal.find_run().cost == 0.2
    assert (
        other_journal.get_blob(other_journal.get_blob_keys_by_name("first")["bytes"]) == bytes(range(256))
        and other_journal.get_blob("none") is None
    )


def test_pending_charge_is_reserved_until_its_owner_is_gone(writer, journal_factory):
    reader = journal_factory()
    writer.record_charge("settled", "step", SAMPLE_SPEND | {"dollars": 0.25})
    writer.record_charge("in flight", "step", SAMPLE_SPEND | {"dollars": 0.5}, pending=True)

    def get_totals():
        record = reader.find_run()
        return record.cost, reader.get_spend("first")["dollars"], record.reserved

    assert get_totals() == (0.25, 0.25, 0.5)
    writer.release_lock()
    assert get_totals() == (0.75, 0.75, 0)
    next_owner = reader.claim_run("first")
    assert get_totals() == (0.75, 0.75, 0)
    next_owner.release_lock()


def test_run_lock_is_exclusive_and_its_loss_marks_the_run_crashed(writer, journal_factory):
    other_journal = journal_factory()
    assert other_journal.find_run().status == "running"
    for operation in (other_journal.claim_run, other_journal.delete_runs):
        with pytest.raises(RunStillActiveError):
            operation("first")
    other_journal.recover_run("first")
    writer.add_event({"type": "still mine"})
    writer.release_lock()
    assert other_journal.find_run().status == "crashed"


@pytest.mark.parametrize("replaced_by", ["claim", "recover", "delete", "hand_over"])
def test_writer_with_stale_epoch_is_rejected(journal, writer, replaced_by):
    writer.release_lock()
    operations = {"claim": journal.claim_run, "recover": journal.recover_run, "delete": journal.delete_runs}
    new_writer = writer.requeue_run() if replaced_by == "hand_over" else operations[replaced_by]("first")
    writes = [
        lambda: writer.add_event({}),
        lambda: writer.begin_step("step", None),
        lambda: writer.record_charge("one", "step", SAMPLE_SPEND),
        lambda: writer.put_blob("name", "key", b"data"),
        lambda: writer.set_status("finished", ""),
        lambda: store_memory(journal, writer, "task-1"),
    ]
    for write in writes:
        with pytest.raises(StorageError, match="taken over"):
            write()
    assert not (journal.list_events("first") or journal.list_steps("first") or journal.list_blob_keys())
    assert [run.status for run in journal.list_runs()] == {"claim": ["running"], "delete": []}.get(replaced_by, ["new"])
    if replaced_by == "claim":
        new_writer.release_lock()


@pytest.mark.parametrize("is_waiting", [True, False])
def test_stop_request_persists_only_for_a_requeued_run(journal, writer, is_waiting):
    journal.post_message("first", "stop", {})
    journal.post_message("first", "tell", {"text": "Be brief"})
    writer.release_lock()
    if is_waiting:
        journal.recover_run("first")
    journal.claim_run("first").release_lock()
    kinds = [message.kind for message in journal.list_messages("first")]
    assert "tell" in kinds and ("stop" in kinds) == is_waiting


def test_repeated_crashes_at_one_step_fail_the_run(journal, writer):
    def simulate_crashes(crash_count):
        for _ in range(crash_count):
            journal.claim_run("first").release_lock()
            journal.recover_run("first")
            journal.recover_run("first")  # A second recovery from the same crash must not count.
        return journal.find_run().status

    writer.release_lock()
    assert simulate_crashes(4) == "new"
    next_writer = journal.claim_run("first")
    next_writer.begin_step("step", None)
    next_writer.end_step("step", "done")
    next_writer.release_lock()
    assert (
        simulate_crashes(4) == "new" and simulate_crashes(1) == "failed" and "died 5 times" in journal.find_run().reason
    )
    assert simulate_crashes(4) == "new"


def test_only_a_queued_run_can_be_rejected(journal, writer):
    journal.create_run("flow", "Waiting", {}, run="second")
    for name in ("first", "second"):
        journal.reject_run(name, "No key")
    assert [(run.status, run.reason) for run in journal.list_runs()] == [("failed", "No key"), ("running", "")]


def test_transaction_is_atomic(journal, writer):
    with pytest.raises(ZeroDivisionError), writer.owner_transaction():
        writer.add_event({"type": "lost"})
        raise ZeroDivisionError
    with pytest.raises(StorageError), writer.owner_transaction():
        writer.add_event({"type": "lost"})
        journal.database.execute("INSERT INTO nowhere VALUES (1)")
    writer.add_event({"type": "kept"})
    assert journal.list_events("first") == [{"type": "kept", "seq": 1}]


@pytest.mark.parametrize("kind", ["inbox", "memories", "vectors"])
def test_ids_commit_in_order(journal_factory, kind):
    """A writer that has generated an id blocks later writers until it commits."""
    reader = journal_factory()
    slow_journal = journal_factory()
    fast_journal = journal_factory()
    writers = {
        connection: connection.claim_run(connection.create_run("objective", "", {}))
        for connection in (slow_journal, fast_journal)
    }
    records = {connection: store_memory(connection, writer, "task-1") for connection, writer in writers.items()}
    write, read = {
        "inbox": (lambda connection: connection.post_message("run", "tell", {}), lambda: reader.list_messages("run")),
        "memories": (
            lambda connection: store_memory(connection, writers[connection], "task-2"),
            lambda: MemoryRepository(reader.database, "table").list_newest(9)[2:],
        ),
        "vectors": (
            lambda connection: records[connection][0].add_vectors("words", [records[connection][1]], [[1.0]]),
            lambda: list_vectors_after(reader.database, 0, 9),
        ),
    }[kind]
    with ThreadPoolExecutor() as pool, slow_journal.database.transaction():
        write(slow_journal)
        with pytest.raises(TimeoutError):
            pool.submit(write, fast_journal).result(0.1)
        assert not read()
    assert len(read()) == 2


def test_concurrent_writers_lose_no_rows(journal_factory):
    barrier = threading.Barrier(4)

    def write_run(name):
        barrier.wait()
        journal = journal_factory()  # They also race to make the tables.
        writer = journal.claim_run(journal.create_run("objective", name, {}, run=name))
        for index in range(20):
            writer.add_event({"number": index})
            writer.put_blob(str(index), f"shared-{index}", b"data")
            journal.post_message("a", "tell", {})
        writer.release_lock()
        return get_journal_id(journal.database)

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(write_run, "abcd"))) == 1
    journal = journal_factory()
    assert all([event["number"] for event in journal.list_events(name)] == list(range(20)) for name in "abcd")
    assert (len(journal.list_messages("a")), len(journal.list_blob_keys())) == (80, 20)


def test_vectors_are_stored_and_deleted_with_their_memory(journal, writer):
    repository, first_record = store_memory(journal, writer, "task-1", SPECIAL_CHARACTER_TEXT)
    assert store_memory(journal, writer, "task-1", "again")[1] == first_record and (
        first_record.result,
        first_record.private,
    ) == (SPECIAL_CHARACTER_TEXT, True)
    _, second_record = store_memory(journal, writer, "task-2")
    repository.add_vectors("words", [first_record], [[0.5, 2.0]])
    assert repository.list_without_vector("words", 9) == [second_record] and repository.list_embedders() == {"words"}
    assert repository.get_records([first_record.id, 2**40, 2**70]) == {
        first_record.id: first_record
    } and repository.list_newest(2**70) == [second_record, first_record]
    assert list(repository.iter_vector_pages("words", range(0))) == [[(first_record.id, b"\0\0\0?\0\0\0@")]]
    (entry,) = list_vectors_after(journal.database, 0, 9)
    assert get_vector_fingerprint(journal.database, entry.vector_id) == (1, first_record.time)
    repository.delete_records([first_record.id])
    assert repository.get_run_ids() == {second_record.id: "first"} and get_vector_fingerprint(
        journal.database, entry.vector_id
    ) == (0, 0)


def test_copies_are_found_by_text_and_not_by_a_shared_first_line(journal, writer):
    store_memory(journal, writer, "task-1", f"Facts:\n{SPECIAL_CHARACTER_TEXT}")
    for run_id, second_line in (("copy", SPECIAL_CHARACTER_TEXT), ("unrelated", "None.")):
        recalling_writer = journal.claim_run(journal.create_run("objective", "", {}, run=run_id))
        recalling_writer.begin_step("task-1/recall", None)
        recalling_writer.end_step("task-1/recall", f"Apples.\nLead from 2027-01-01: Facts:\n{second_line}")
        recalling_writer.release_lock()
    assert find_runs_with_copies(journal, ["first"]) == ["copy"]
    assert find_runs_with_copies(journal, ["first", "copy"]) == []


def test_run_deletion_preserves_only_shared_blobs(journal, writer):
    other_writer = journal.claim_run(journal.create_run("objective", "Other", {}))
    for key in ("own", "shared"):
        writer.put_blob(key, key, b"data")
    other_writer.put_blob("shared", "shared")
    writer.add_event({})
    writer.begin_step("step", None)
    writer.record_charge("one", "step", SAMPLE_SPEND)
    journal.post_message("first", "tell", {})
    repository, record = store_memory(journal, writer, "task-1")
    repository.add_vectors("words", [record], [[1.0]])
    writer.release_lock()
    journal.delete_runs("first")
    tables = ("events", "steps", "charges", "inbox", "memories", "vectors")
    assert not [table for table in tables if journal.database.query(f"SELECT 1 FROM {table}")]
    assert journal.list_blob_keys() == {"shared"} and [run.id for run in journal.list_runs()] == [other_writer.run_id]
    other_writer.release_lock()
