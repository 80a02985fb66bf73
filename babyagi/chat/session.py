"""The chat's read-reply loop and its slash commands."""

import asyncio
import re
from collections.abc import Callable
from typing import Protocol

from babyagi.agent import ToolLoop
from babyagi.chat.attachments import load_image
from babyagi.chat.conversation import ChatHistory
from babyagi.chat.ui_bridge import UIBridge
from babyagi.concurrency import cancel_tasks
from babyagi.errors import ModelError, ProviderError, ToolError
from babyagi.events import HistoryCleared, Json, SystemPromptSet
from babyagi.run import get_current_run
from babyagi.sources.manager import SourceManager

COMMAND_DESCRIPTIONS = {
    "/image": "Attach an image, by file or address, to your next message",
    "/system": "Edit the system prompt, or replace it with the text that follows",
    "/reset": "Forget the conversation so far",
    "/cost": "Show what has been spent",
    "/help": "List these commands",
    "/quit": "Leave",
}


class ChatDisplay(Protocol):
    """The UI methods that a chat session calls."""

    def read(self) -> str | None: ...
    def edit(self, text: str) -> str: ...
    def write(self, text: str) -> None: ...
    def end(self) -> None: ...
    def note(self, text: str) -> None: ...


class ChatSession:
    def __init__(
        self,
        conversation: ChatHistory,
        create_agent: Callable[[], ToolLoop],
        source_manager: SourceManager,
        ui: ChatDisplay,
        ui_bridge: UIBridge,
    ) -> None:
        self.conversation = conversation
        self.create_agent = create_agent
        self.source_manager = source_manager
        self.ui = ui
        self.ui_bridge = ui_bridge
        self.failure_count = 0
        self._images: list[Json] = []

    async def run_loop(self) -> None:
        conversation = self.conversation
        for exchange in conversation.exchanges[-1:]:
            self._show_note(f"Last time you said: {exchange.question}")
            self.ui_bridge.post_call(self.ui.write, exchange.answer)
            self.ui_bridge.post_call(self.ui.end)
        if conversation.pending_exchange:
            self._show_note(f"Going on with: {conversation.pending_exchange.question}")
            await self._stream_reply()
        while (line := await self.ui_bridge.await_call(self.ui.read)) is not None and (text := line.strip()) != "/quit":
            if command := re.fullmatch(r"(/[a-z]+)(?:\s+(.*))?", text, re.DOTALL):
                await self._execute_command(command[1], command[2] or "")
            elif text:
                self.source_manager.add_user_text(text)
                conversation.add_message(text, self._images)
                self._images = []
                await self._stream_reply()

    def _show_note(self, text: str) -> None:
        self.ui_bridge.post_call(self.ui.note, text)

    async def _stream_reply(self) -> None:
        chunks: list[str] = []

        def show_chunk(chunk: str) -> None:
            chunks.append(chunk)
            self.ui_bridge.post_call(self.ui.write, chunk)

        reply_coroutine = self.conversation.generate_reply(
            self.create_agent(), self.source_manager, show_chunk, scope=f"message-{self.conversation.message_count}"
        )
        self.ui_bridge.interruptible_task = reply_task = asyncio.create_task(reply_coroutine)
        try:
            await asyncio.wait([reply_task])
        finally:
            self.ui_bridge.interruptible_task = None
            await cancel_tasks(reply_task)
            self.ui_bridge.post_call(self.ui.end)
        if reply_task.cancelled():
            self.conversation.close_exchange(f"{''.join(chunks)}\n[The user stopped this reply.]".strip())
            self._show_note("Stopped.")
        elif isinstance(error := reply_task.exception(), ModelError | ProviderError):
            self.conversation.abandon_exchange()
            self.failure_count += 1
            self._show_note(f"Error: {error}")
        elif error:
            raise error

    async def _execute_command(self, command: str, text: str) -> None:
        conversation = self.conversation
        budget = get_current_run().budget
        match command:
            case "/system":
                new_prompt = text or await self.ui_bridge.await_call(self.ui.edit, conversation.system_prompt)
                if new_prompt.strip() and new_prompt != conversation.system_prompt:
                    conversation.record_event(SystemPromptSet(new_prompt))
                    self._show_note("The system prompt is changed.")
            case "/image" if text:
                try:
                    self._images.append(await load_image(text.strip("'\""), self.source_manager))
                    self._show_note("It goes with your next message.")
                except ToolError as error:
                    self._show_note(f"Error: {error}")
            case "/reset":
                conversation.record_event(HistoryCleared())
                self._images = []
                self._show_note("The conversation is forgotten.")
            case "/cost":
                self._show_note(f"Spent: {budget.settled_spend}. The budget is ${budget.limits.dollars:g}.")
            case _:
                self._show_note(
                    "\n".join(f"{name:8} {description}" for name, description in COMMAND_DESCRIPTIONS.items())
                )
