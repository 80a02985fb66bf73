"""Executes a conversation until it has an answer or a pending client call."""

from contextlib import suppress

from babyagi.agent import ToolLoop
from babyagi.agent.programs import ProgramCalls
from babyagi.agent.resources import open_run_resources
from babyagi.api import runs
from babyagi.chat.conversation import SYSTEM_PROMPT, ChatHistory
from babyagi.errors import InvalidInputError, RunInterruptedError
from babyagi.events import Json, MessageAnswered, MessageSent
from babyagi.journal import RunRecord
from babyagi.models.registry import create_gateway
from babyagi.models.transcription import request_transcription
from babyagi.run import Run
from babyagi.server.assistant.client_commands import (
    ClientTool,
    ConversationSuspendedError,
    request_client_approval,
    select_commands,
)
from babyagi.server.assistant.schemas import ConversationSetup, parse_time_zone
from babyagi.server.assistant.server_commands import create_server_tools, select_file_tools
from babyagi.server.assistant.transcript import NOT_APPROVED_ERROR, build_transcript
from babyagi.service import Service
from babyagi.service.limits import clamp_run_settings
from babyagi.settings import Settings, is_attachment_directory
from babyagi.text import to_json, truncate_to_tokens

ASSISTANT_RUN_KIND = "assistant"
MAX_MODEL_CALLS_PER_MESSAGE = 8
TRIGGER_HISTORY_LENGTH = 7  # Recent messages and answers searched for triggers, so that a follow-up keeps its commands.


async def advance_conversation(
    service: Service, record: RunRecord, message: str | bytes | None = None, limits: Json | None = None
) -> None:
    """Reply to `message`, which is text or audio. If it is None, resume the unanswered message."""

    async def generate_reply(run: Run, settings: Settings, spec: Json) -> None:
        setup = ConversationSetup.model_validate(spec["setup"])
        conversation = ChatHistory(_build_system_prompt(setup), run.history)
        conversation.time_zone = parse_time_zone(setup.time_zone)
        message_texts = [event.text for event in run.history if isinstance(event, MessageSent | MessageAnswered)]
        if message is not None:
            text = await request_transcription(settings, message) if isinstance(message, bytes) else message
            if not text:
                raise InvalidInputError("No words were heard in the recording.")
            message_texts += (
                [await _abandon_exchange(conversation, run), text] if conversation.pending_exchange else [text]
            )
            conversation.add_message(text)
        if not conversation.pending_exchange:
            return
        gateway = await create_gateway(settings)
        async with open_run_resources(settings, gateway, include_groups=False) as resources:
            tools = create_server_tools(service, settings, setup, gateway, resources.core_tools)
            if any(map(is_attachment_directory, settings.files)):
                tools += select_file_tools(setup, resources.core_tools)
                conversation.file_listing = resources.describe_files(gateway)
                for exchange in [*conversation.exchanges, conversation.pending_exchange]:
                    resources.source_manager.add_user_text(exchange.question)
            tools += map(
                ClientTool.from_command,
                select_commands(setup.commands, "\n".join(message_texts[-TRIGGER_HISTORY_LENGTH:])),
            )
            calling_strategy = ProgramCalls(zone=conversation.time_zone)
            try:
                agent = ToolLoop(gateway, tools, calling=calling_strategy, max_steps=MAX_MODEL_CALLS_PER_MESSAGE)
                await conversation.generate_reply(
                    agent, resources.source_manager, scope=f"message-{conversation.message_count}"
                )
            except ConversationSuspendedError as suspension:
                run.set_final_status("finished", str(suspension))

    settings = clamp_run_settings(service.settings, record, limits or {})
    hooks = runs.RunHooks(settings.yes or request_client_approval, daily_budget=service.daily_budget)
    with suppress(RunInterruptedError):
        await runs.execute_run(service.journal, record.id, settings, hooks, generate_reply)


def _build_system_prompt(setup: ConversationSetup) -> str:
    time_zone_note = f"The user's time zone is {setup.time_zone}."
    cost_note = "Of two functions that would do, use the one of lower cost." * any(
        command.cost for command in setup.commands
    )
    return "\n".join(filter(None, [SYSTEM_PROMPT, time_zone_note, cost_note, setup.instructions]))


async def _abandon_exchange(conversation: ChatHistory, run: Run) -> str:
    """Close the unanswered exchange with a note that tells the model which of its calls may have executed."""
    transcript = await run.call_journal(build_transcript, run.journal, run.id, run.state.history)
    transcript.close_pending_call()
    calls = transcript.exchanges[-1].calls
    sentences = [
        f"{label}: {'; '.join(f'{call.command} {truncate_to_tokens(to_json(call.arguments), 100)}' for call in group)}."
        for label, group in (
            ("These were begun, and may have been done", [call for call in calls if not call.error]),
            ("This was not approved, and did not run", [call for call in calls if call.error == NOT_APPROVED_ERROR]),
        )
        if group
    ]
    note = f"[Left unfinished. {' '.join(sentences)}]" if sentences else "[Left unanswered.]"
    conversation.close_exchange(note)
    return note
