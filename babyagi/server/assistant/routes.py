"""Conversation routes. Each responds once the conversation has an answer or a pending client call."""

from typing import Annotated

from fastapi import APIRouter, Depends

from babyagi.api import run_control, runs
from babyagi.concurrency import run_in_thread
from babyagi.errors import ConflictError, InvalidInputError, NotFoundError
from babyagi.journal import RunRecord
from babyagi.server.assistant.client_commands import OUTCOME_MESSAGE_KIND, is_of_type
from babyagi.server.assistant.execution import ASSISTANT_RUN_KIND, advance_conversation
from babyagi.server.assistant.schemas import (
    Conversation,
    ConversationMessage,
    ConversationRequest,
    ConversationSetup,
    Outcome,
)
from babyagi.server.assistant.transcript import build_conversation, read_outcomes
from babyagi.server.routes.audio import RECORDING_REQUEST_BODY, RecordingDependency
from babyagi.server.routes.dependencies import RunDependency, ServiceDependency
from babyagi.service import Service
from babyagi.service.limits import check_limit_raised, clamp_run_settings, get_limit_values, validate_limits
from babyagi.service.requests import Limits
from babyagi.service.uploads import attach_uploads

router = APIRouter(prefix="/conversations", tags=["assistant"])


async def _require_conversation(run: RunDependency) -> RunRecord:
    if run.kind != ASSISTANT_RUN_KIND:
        raise NotFoundError("There is no such conversation.")
    return run


ConversationDependency = Annotated[RunRecord, Depends(_require_conversation)]


async def _load_conversation(service: Service, run_id: str) -> Conversation:
    return await run_in_thread(build_conversation, service, run_id)


@router.post("", status_code=201)
async def open_conversation(request: ConversationRequest, service: ServiceDependency) -> Conversation:
    """Creates a conversation with the client's commands. It is one run, and the limits apply to all of it."""
    limits = request.model_dump(include=set(Limits.model_fields), exclude_none=True)
    validate_limits(service.settings, limits)
    settings = service.settings.copy_with(**limits)
    spec = {
        "setup": request.model_dump(include=set(ConversationSetup.model_fields)),
        "limits": get_limit_values(settings),
    }
    run_id = await run_in_thread(runs.create, service.journal, settings, ASSISTANT_RUN_KIND, request.title, spec)
    record = await run_in_thread(service.journal.find_run, run_id)
    await advance_conversation(service, record)  # Status `new` would look active.
    return await _load_conversation(service, run_id)


@router.get("/{run_id}")
async def read_conversation(run: ConversationDependency, service: ServiceDependency) -> Conversation:
    return await _load_conversation(service, run.id)


@router.post("/{run_id}/messages")
async def send_message(
    run: ConversationDependency, message: ConversationMessage, service: ServiceDependency
) -> Conversation:
    """Sends a text message, and attaches its `uploads`. An earlier unanswered message is abandoned."""
    async with service.hold_run_slot(run.id):
        await run_in_thread(attach_uploads, service.journal, run.id, message.uploads or [])
        await advance_conversation(service, run, message.text)
        return await _load_conversation(service, run.id)


@router.post("/{run_id}/audio", openapi_extra=RECORDING_REQUEST_BODY)
async def send_audio(
    run: ConversationDependency, recording: RecordingDependency, service: ServiceDependency
) -> Conversation:
    """Sends an audio message. Its transcription counts against the conversation's budget."""
    async with service.hold_run_slot(run.id):
        await advance_conversation(service, run, recording)
        return await _load_conversation(service, run.id)


@router.post("/{run_id}/calls/{call_id}")
async def resolve_call(
    run: ConversationDependency, call_id: str, outcome: Outcome, service: ServiceDependency
) -> Conversation:
    """Resolves the `pending` call and continues the conversation. The request is idempotent."""
    async with service.hold_run_slot(run.id):
        await run_in_thread(_record_outcome, service, run, call_id, outcome)
        await advance_conversation(service, run)
        return await _load_conversation(service, run.id)


def _record_outcome(service: Service, run: RunRecord, call_id: str, outcome: Outcome) -> None:
    if recorded_outcome := read_outcomes(service.journal, run.id).get(call_id):
        if recorded_outcome != outcome.model_dump():
            raise ConflictError("That call was already given another value.")
        return
    pending_call = build_conversation(service, run.id).pending
    if not pending_call or pending_call.id != call_id:
        raise ConflictError("The conversation is not waiting for that call.")
    if not (outcome.error or is_of_type(outcome.value, pending_call.returns)):
        expected = "no value" if pending_call.returns == "void" else f"a value of the type {pending_call.returns}"
        raise InvalidInputError(f"{pending_call.command} takes {expected}, or an error.")
    service.journal.post_message(run.id, OUTCOME_MESSAGE_KIND, {"call": call_id, "outcome": outcome.model_dump()})


@router.post("/{run_id}/resume")
async def resume_conversation(
    run: ConversationDependency, service: ServiceDependency, limits: Limits | None = None
) -> Conversation:
    """Resumes a `stopped` conversation, optionally with new limits. No call is repeated."""
    requested_limits = limits.model_dump(exclude_none=True) if limits else {}
    validate_limits(service.settings, requested_limits)
    async with service.hold_run_slot(run.id):
        history = await run_in_thread(run_control.load_history, service.reader, run.id)
        check_limit_raised(run, history, clamp_run_settings(service.settings, run, requested_limits))
        await advance_conversation(service, run, limits=requested_limits)
        return await _load_conversation(service, run.id)
