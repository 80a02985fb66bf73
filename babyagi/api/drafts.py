"""Journals a report's text while it is written, so that other processes can stream it."""

from babyagi import events
from babyagi.run import Listener, Run


def create_draft_recorder(run: Run) -> Listener:
    """Return a listener that appends each chunk of the report to the run's draft, and clears it when that ends."""
    run.enqueue_write(run.journal_writer.clear_draft)  # A crashed owner may have left one.

    def record_event(event: events.Event) -> None:
        if isinstance(event, events.TextChunk) and not event.scope:
            run.enqueue_write(run.journal_writer.append_draft, event.text)
        elif isinstance(event, events.ReportWritten | events.RunStopped):
            run.enqueue_write(run.journal_writer.clear_draft)

    return record_event
