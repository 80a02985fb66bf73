"""Builds a conversation's API response from the journal."""

from collections.abc import Iterable

from babyagi import events
from babyagi.agent.programs import PROGRAM_TOOL_NAME
from babyagi.api import run_control
from babyagi.events import Json
from babyagi.export.html import render_body, render_markdown
from babyagi.journal import Journal
from babyagi.journal.uploads import list_uploads
from babyagi.loop.state import parse_report_event
from babyagi.server.assistant.client_commands import OUTCOME_MESSAGE_KIND
from babyagi.server.assistant.schemas import Call, Conversation, Exchange, Pending
from babyagi.server.schemas import Upload
from babyagi.service import Service
from babyagi.service.limits import find_reached_limit, get_run_limits
from babyagi.service.requests import Limits
from babyagi.tools.base import EFFECT_STEP

NOT_APPROVED_ERROR = "It was not run: the user sent another message in place of an approval."
MAX_NOTICE_COUNT = 3
SOURCES_HEADING = "\n## Sources\n"


class Transcript:
    """The exchanges of a conversation, built by applying its events in order."""

    def __init__(self, outcomes: dict[str, Json]) -> None:
        self.exchanges: list[Exchange] = []
        self.pending_call: Pending | None = None
        self.notices: list[str] = []
        self.calls_by_scope: dict[str, Call] = {}  # A replay emits the same call again.
        self._outcomes = outcomes

    def apply_event(self, event: events.Event) -> None:
        match event:
            case events.RunStarted():
                self.notices = []
            case events.Notice():
                self.notices.append(event.text)
            case events.MessageSent():
                self.exchanges.append(Exchange(message=event.text))
            case events.ToolCalled() if event.scope not in self.calls_by_scope:
                call = self.calls_by_scope[event.scope] = Call(command=event.tool, arguments=event.arguments)
                if event.tool == PROGRAM_TOOL_NAME:
                    self.exchanges[-1].programs.append(event.arguments["code"])
                else:
                    self.exchanges[-1].calls.append(call)
            case events.ToolFailed() if failed_call := self.calls_by_scope.get(
                event.scope.removesuffix(f"/{EFFECT_STEP}")
            ):
                failed_call.error = event.error
            case events.ClientCallRequested():
                self.pending_call = None if event.call["id"] in self._outcomes else Pending(**event.call)
            case events.MessageAnswered():
                self.close_pending_call()
                _set_answer(self.exchanges[-1], event)

    def close_pending_call(self) -> None:
        """Abandon the pending call. One that awaited approval has not run, whereas the client may have run its own."""
        if self.pending_call and self.pending_call.kind == "approval":
            calls = reversed(self.exchanges[-1].calls)
            next(call for call in calls if call.command == self.pending_call.command).error = NOT_APPROVED_ERROR
        self.pending_call = None


def _set_answer(exchange: Exchange, event: events.MessageAnswered) -> None:
    body = event.text
    if event.references:  # The verifier's statement follows the list of sources, after a blank line.
        text, _, footer = event.text.rpartition(SOURCES_HEADING)
        body = f"{text}\n{footer.lstrip().partition('\n\n')[2]}"
    report = parse_report_event(events.ReportWritten(event.text, body, event.references, "", claims=event.claims))
    exchange.answer = event.text
    exchange.cited_html = render_body(report)
    exchange.html = render_markdown(event.text) if event.references else exchange.cited_html
    exchange.claims, exchange.references = report.claims, report.references


def read_outcomes(journal: Journal, run_id: str) -> dict[str, Json]:
    return {
        message.data["call"]: message.data["outcome"]
        for message in journal.list_messages(run_id)
        if message.kind == OUTCOME_MESSAGE_KIND
    }


def build_transcript(journal: Journal, run_id: str, history: Iterable[events.Event]) -> Transcript:
    transcript = Transcript(read_outcomes(journal, run_id))
    for event in history:
        transcript.apply_event(event)
    step_states = journal.get_step_states(run_id)
    for scope, call in transcript.calls_by_scope.items():
        if call.command == "start_objective" and step_states.get(path := f"{scope}/{EFFECT_STEP}") and not call.error:
            started_id = journal.get_step_result(run_id, path)["text"]
            call.run_id = started_id if journal.get_run_versions([started_id]) else None
    return transcript


def build_conversation(service: Service, run_id: str) -> Conversation:
    journal = service.reader
    run = journal.find_run(run_id)
    history = run_control.load_history(journal, run_id)
    transcript = build_transcript(journal, run_id, history)
    exchanges = transcript.exchanges
    is_running = run.status == "running"
    pending_call = None if is_running else transcript.pending_call
    is_stopped = not (is_running or pending_call) and bool(exchanges) and exchanges[-1].answer is None
    return Conversation(
        id=run.id,
        state="working" if is_running else "waiting" if pending_call else "stopped" if is_stopped else "ready",
        reason=(run.reason or "it was interrupted") if is_stopped else "",
        pending=pending_call,
        exchanges=exchanges,
        notices=transcript.notices[-MAX_NOTICE_COUNT:] if is_running or is_stopped else [],
        attachments=[Upload(**vars(upload)) for upload in list_uploads(journal.database, run_id)],
        cost=run.cost,
        limits=Limits(**get_run_limits(service.settings, run)),
        reached_limit=find_reached_limit(run, history),
    )
