"""The public Agent class: a tool loop with its own run, model and history."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from babyagi import agent as core
from babyagi.agent.calling import Calling
from babyagi.agent.resources import open_run_resources
from babyagi.agent.tool_loop import DEFAULT_MAX_STEPS, TextCallback, resolve_calling_style
from babyagi.api import runs
from babyagi.chains.answers import VerifiedReply
from babyagi.chat import ChatHistory
from babyagi.chat.attachments import ImageSource, load_image
from babyagi.chat.conversation import SYSTEM_PROMPT
from babyagi.chat.interface import AnyTool, convert_custom_tools
from babyagi.concurrency import iterate_blocking, iterate_callback, run_blocking, run_in_thread
from babyagi.errors import LimitReachedError, SettingsError
from babyagi.events import Json
from babyagi.models.registry import Model, create_gateway
from babyagi.reports import Claim
from babyagi.run import Approver, Listener, Run, ensure_run
from babyagi.run.run import CURRENT_RUN
from babyagi.settings import Settings
from babyagi.sources.privacy import record_text
from babyagi.ui.approval import create_terminal_approver
from babyagi.ui.factory import create_view

AGENT_RUN_KIND = "agent"


@dataclass(frozen=True)
class Step:
    """One model reply. `results` has one entry for each of `calls`."""

    text: str
    calls: list[Json]
    results: list[core.ToolResult]
    answer: Any = None  # The return value of `run`, set when `done` is true.
    claims: list[Claim] = field(default_factory=list)  # The cited claims of the answer, with their verdicts.

    @property
    def done(self) -> bool:
        return not self.calls


class BudgetSpent(LimitReachedError):
    """A spending limit stopped an agent. `steps` holds the completed steps of the current message."""

    def __init__(self, cause: LimitReachedError, steps: list[Step]) -> None:
        super().__init__(cause.limit, str(cause))
        self.steps = steps


class Agent:
    """A tool-calling agent that keeps its conversation history between calls.

    Args:
        tools: Tools that replace the built-in ones.
        llm: A model name or LangChain chat model; by default the configured model.
        fallback_llm: The model to use when `llm` keeps failing.
        budget: Spending limit in dollars, across all calls.
        prompt: The system prompt.
        output: A Pydantic model class that answers must match.
        quiet: Whether to hide progress output.
        approve: A bool or a callback that approves actions; by default the terminal prompts.
        calling: "native", "json", "tags", "program", or a Calling object.
        max_steps: Maximum number of model replies per message.
        on_event: Called with each event.
        **settings: Settings fields, such as `files`. Those passed to a method persist for later calls.

    Raises:
        SettingsError: An argument or setting is invalid.
    """

    def __init__(
        self,
        tools: Sequence[AnyTool] | None = None,
        llm: Model | None = None,
        *,
        fallback_llm: Model | None = None,
        budget: float | None = None,
        prompt: str = SYSTEM_PROMPT,
        output: type[BaseModel] | None = None,
        quiet: bool = False,
        approve: Approver | None = None,
        calling: str | Calling = "native",
        max_steps: int = DEFAULT_MAX_STEPS,
        on_event: Listener | None = None,
        **settings: Any,
    ) -> None:
        if output is not None and not (isinstance(output, type) and issubclass(output, BaseModel)):
            raise SettingsError(f"output should be a Pydantic model class, not {output!r}.")
        self.settings = Settings.load(budget=budget, **settings)
        self.id: str | None = None  # The run id, set by the first call.
        self._tools = None if tools is None else convert_custom_tools(tools)
        self._llm = llm
        self._fallback_llm = fallback_llm
        self._calling = resolve_calling_style(calling)
        self._output = output
        self._max_steps = max_steps
        self._quiet = quiet
        self._approve = approve
        self._listeners = [on_event] if on_event else []
        self._conversation = ChatHistory(prompt)
        self._call_lock = asyncio.Lock()
        self._call_count = 0

    def run(self, message: str | None = None, *, images: Sequence[ImageSource] = (), **settings: Any) -> Any:
        """Process a message until the model answers.

        Args:
            message: The user's message. None continues the unfinished one.
            images: Image bytes, file paths or URLs to attach.
            **settings: Settings to change.

        Returns:
            The answer as text, or as an instance of `output`.

        Raises:
            BudgetSpent: A spending limit was reached.
            ModelError: The model gave no usable reply, or exceeded `max_steps`.
        """
        return run_blocking(self.arun(message, images=images, **settings))

    async def arun(self, message: str | None = None, *, images: Sequence[ImageSource] = (), **settings: Any) -> Any:
        return (await self._process_message(message, images, settings)).answer

    def run_once(self, message: str | None = None, *, images: Sequence[ImageSource] = (), **settings: Any) -> Step:
        """Like `run`, but request one model reply, execute its tool calls, and return that Step."""
        return run_blocking(self.arun_once(message, images=images, **settings))

    async def arun_once(
        self, message: str | None = None, *, images: Sequence[ImageSource] = (), **settings: Any
    ) -> Step:
        return await self._process_message(message, images, settings, single_step=True)

    def stream(
        self, message: str | None = None, *, images: Sequence[ImageSource] = (), **settings: Any
    ) -> Iterator[str]:
        """Like `run`, but yield the reply in text chunks. Closing the iterator cancels the reply."""
        return iterate_blocking(self.astream(message, images=images, **settings))

    def astream(
        self, message: str | None = None, *, images: Sequence[ImageSource] = (), **settings: Any
    ) -> AsyncGenerator[str]:
        return iterate_callback(lambda on_text: self._process_message(message, images, settings, on_text))

    def reset_memory(self) -> None:
        """Clear the conversation history. The budget is not reset."""
        self._conversation = ChatHistory(self._conversation.system_prompt)

    async def _process_message(
        self,
        message: str | None,
        images: Sequence[ImageSource],
        setting_overrides: Json,
        on_text: TextCallback | None = None,
        *,
        single_step: bool = False,
    ) -> Step:
        conversation = self._conversation

        async def generate_reply(run: Run, settings: Settings) -> Step:
            gateway = await create_gateway(settings, self._llm, self._fallback_llm)
            async with open_run_resources(settings, gateway, include_builtin=self._tools is None) as resources:
                conversation.file_listing = resources.describe_files(gateway)
                with run.activate_scope():
                    if message:
                        resources.source_manager.add_user_text(message)
                        image_sources = [images] if isinstance(images, ImageSource) else images
                        conversation.add_message(
                            message, [await load_image(image, resources.source_manager) for image in image_sources]
                        )
                    agent = core.ToolLoop(
                        gateway,
                        [*resources.tools, *(self._tools or ())],
                        calling=self._calling,
                        output=self._output,
                        max_steps=self._max_steps,
                    )
                    try:
                        return self._create_step(
                            await conversation.generate_reply(
                                agent, resources.source_manager, on_text, single_step=single_step
                            )
                        )
                    except LimitReachedError as error:
                        raise BudgetSpent(
                            error, [self._create_step(VerifiedReply(turn, turn.text)) for turn in agent.turns]
                        ) from None

        async with self._call_lock:
            if not (conversation.pending_exchange if message is None else isinstance(message, str) and message.strip()):
                raise SettingsError("The agent needs a message: some text to work on.")
            self.settings = self.settings.copy_with(**setting_overrides)
            if CURRENT_RUN.get():  # Nested in another run: share its budget, approvals and journal.
                async with ensure_run(AGENT_RUN_KIND) as run:
                    return await generate_reply(run, self.settings)

            def record_message_and_reply(run: Run, settings: Settings) -> Awaitable[Step]:
                record_text(run, "user", message or "")
                return generate_reply(run, settings)

            return await self._execute_in_own_run(message or AGENT_RUN_KIND, record_message_and_reply)

    async def _execute_in_own_run(self, title: str, generate_reply: Callable[[Run, Settings], Awaitable[Step]]) -> Step:
        """Reopen the same run for every call, so that its journal accumulates the spend."""
        self._call_count += 1
        with create_view("quiet" if self._quiet else "auto") as view:
            approve = self.settings.yes or create_terminal_approver(view) if self._approve is None else self._approve
            async with runs.open_journal_async(self.settings) as journal:
                self.id = self.id or await run_in_thread(
                    runs.create, journal, self.settings, AGENT_RUN_KIND, title, {"in_code": True}
                )
                return await runs.execute_run(
                    journal,
                    self.id,
                    self.settings,
                    runs.RunHooks(approve, [view, *self._listeners]),
                    lambda run, settings, spec: generate_reply(run.create_child(f"call-{self._call_count}"), settings),
                )

    def _create_step(self, reply: VerifiedReply) -> Step:
        if reply.turn.calls:
            return Step(reply.turn.text, reply.turn.calls, reply.turn.results)
        answer = self._output.model_validate_json(reply.text) if self._output else reply.text
        return Step(reply.text, [], [], answer, reply.claims)
