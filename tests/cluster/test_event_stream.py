import threading

from babyagi import events
from babyagi.api.event_stream import follow_events
from babyagi.journal import Journal


def test_following_resumed_run_skips_previous_events(tmp_path):
    def write_events(text):
        for event in (events.Notice(text), events.RunStopped("finished", "", {})):
            writer.add_event(event.to_json())

    def finish_run():
        write_events("New")
        writer.set_status("finished", "")
        writer.release_lock()

    with Journal.open(tmp_path) as journal:
        writer = journal.claim_run(journal.create_run("objective", "Letters", {}))
        write_events("Old")
        threading.Timer(0.1, finish_run).start()
        assert [event.text for event in follow_events(journal, writer.run_id) if isinstance(event, events.Notice)] == [
            "New"
        ]
