"""Streams a run's events over SSE. They are read from the journal, so any process may own the run."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Header, Request
from fastapi.sse import EventSourceResponse, ServerSentEvent

from babyagi.api.event_stream import is_run_active
from babyagi.concurrency import run_in_thread
from babyagi.errors import NotFoundError
from babyagi.server.routes.dependencies import RunDependency, ServiceDependency
from babyagi.text import to_json

router = APIRouter(tags=["runs"])


@router.get("/runs/{run_id}/events", response_class=EventSourceResponse)
async def stream_events(
    request: Request,
    run: RunDependency,
    service: ServiceDependency,
    last_event_id: Annotated[int, Header(ge=0, lt=2**31)] = 0,
) -> AsyncIterator[ServerSentEvent]:
    """Streams the events after Last-Event-ID, in the format of `--json`.

    Three kinds have no id: `spent`, whenever the settled spend or the reserved dollars change; `text`, which replaces
    the report being written from its character `offset` on; and `end`, once the run has stopped. A stream that closes
    without `end` should be opened again.
    """
    sent_draft = ""
    last_spend = None
    try:
        async for record, events, spend in service.follower.follow_run(run.id, last_event_id):
            for event in events:
                yield ServerSentEvent(raw_data=to_json(event), id=str(event["seq"]))
            draft = await run_in_thread(service.reader.get_draft, run.id) if record.status == "running" else ""
            if draft and draft != sent_draft:
                offset = len(sent_draft) if draft.startswith(sent_draft) else 0
                yield ServerSentEvent(data={"type": "text", "offset": offset, "text": draft[offset:]})
            sent_draft = draft
            if (spend, record.reserved) != last_spend:
                last_spend = spend, record.reserved
                yield ServerSentEvent(data={"type": "spent", "spend": spend, "reserved": record.reserved})
            if request.app.state.closing.is_set() and is_run_active(record):
                return
        status = record.status
    except NotFoundError:
        status = "deleted"
    yield ServerSentEvent(data={"type": "end", "status": status})
