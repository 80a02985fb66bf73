"""The public chat API: Convo and start."""

from collections.abc import Sequence
from typing import Any

from babyagi.agent import ToolLoop
from babyagi.agent.calling import Calling
from babyagi.agent.resources import open_run_resources
from babyagi.agent.tool_loop import resolve_calling_style
from babyagi.api import objective, runs
from babyagi.chat import ChatHistory
from babyagi.chat.conversation import SYSTEM_PROMPT
from babyagi.chat.delegation import create_objective_tool
from babyagi.chat.interface import AnyTool, convert_custom_tools
from babyagi.chat.session import ChatSession
from babyagi.chat.ui_bridge import UIBridge
from babyagi.concurrency import run_in_thread
from babyagi.errors import SettingsError
from babyagi.events import Json, MessageSent, SystemPromptSet
from babyagi.journal import Journal
from babyagi.models.registry import Model, create_gateway
from babyagi.run import Approver, Run, ensure_run
from babyagi.settings import Settings
from babyagi.ui.chat import UI
from babyagi.ui.factory import create_default_ui
from babyagi.ui.formatting import format_one_line

CHAT_RUN_KIND = "chat"


class Convo:
    """An interactive chat with an agent.

    Args:
        model: A model name or LangChain chat model; by default the configured model.
        interfaces: Tools to add.
        tools: Tools that replace the built-in ones.
        fallback_llm: The model to use when `model` keeps failing.
        prompt: The system prompt.
        ui: The UI; by default one for the terminal or notebook.
        approve: A bool or a callback that approves actions; by default the UI prompts.
        calling: "native", "json", "tags", "program", or a Calling object.
        resume: The id of a chat to continue, or True for the latest.
        **settings: Settings fields, such as `budget`.

    Raises:
        SettingsError: An argument or setting is invalid.
    """

    def __init__(
        self,
        model: Model | None = None,
        interfaces: Sequence[AnyTool] = (),
        *,
        tools: Sequence[AnyTool] | None = None,
        fallback_llm: Model | None = None,
        prompt: str | None = None,
        ui: UI | None = None,
        approve: Approver | None = None,
        calling: str | Calling = "native",
        resume: bool | str = False,
        **settings: Any,
    ) -> None:
        self.settings = Settings.load(**settings)
        self.id: str | None = None  # The run id. None until the chat has a message.
        self.failure_count = 0  # Number of messages that ended in an error.
        self._model = model
        self._fallback_llm = fallback_llm
        self._prompt = prompt
        self._tools = convert_custom_tools([*(tools or ()), *interfaces])
        self._use_built_in_tools = tools is None
        self._ui = ui
        self._approve = approve
        self._calling = resolve_calling_style(calling)
        self._resume = resume

    def loop(self) -> None:
        """Run the chat until the user quits. A later call continues the same chat."""
        ui = self._ui or create_default_ui()
        ui_bridge = UIBridge()
        try:
            ui_bridge.run_until_complete(self._open_chat(ui, ui_bridge))
        finally:
            ui.end()

    async def _open_chat(self, ui: UI, ui_bridge: UIBridge) -> None:
        approve = self._approve
        if approve is None:
            approve = self.settings.yes or (lambda action: ui_bridge.await_call(ui.approve, action))
        hooks = runs.RunHooks(approve, [lambda event: ui_bridge.post_call(ui.show, event)])

        async def execute_chat(run: Run, settings: Settings, spec: Json) -> None:
            await self._run_session(run, settings, ui, ui_bridge)

        async with runs.open_journal_async(self.settings) as journal:
            self.id = run_id = self.id or await run_in_thread(self._find_or_create_run, journal)
            try:
                await runs.execute_run(journal, run_id, self.settings, hooks, execute_chat)
            finally:
                if (first_message := await run_in_thread(_get_first_message, journal, run_id)) is not None:
                    await run_in_thread(journal.rename_run, run_id, format_one_line(first_message) or "Chat")
                else:
                    self.id = None
                    await run_in_thread(journal.delete_runs, run_id)

    def _find_or_create_run(self, journal: Journal) -> str:
        if not self._resume:
            return runs.create(journal, self.settings, CHAT_RUN_KIND, "Chat", {})
        candidates = journal.list_runs(kind=CHAT_RUN_KIND) if self._resume is True else [journal.find_run(self._resume)]
        for record in candidates:
            if record.kind == CHAT_RUN_KIND and _get_first_message(journal, record.id) is not None:
                return record.id
        qualifier = "here" if self._resume is True else f"named {self._resume}"
        raise SettingsError(f"There is no chat {qualifier} to go on with: see `babyagi runs`, or start a new one.")

    async def _run_session(self, run: Run, settings: Settings, ui: UI, ui_bridge: UIBridge) -> None:
        conversation = ChatHistory(SYSTEM_PROMPT, run.history)
        if self._prompt:
            conversation.record_event(SystemPromptSet(self._prompt))
            self._prompt = None

        async def run_objective(text: str) -> str:
            overrides = objective.Overrides(self._model, self._fallback_llm, extra_tools=self._tools)
            async with ensure_run("objective") as child_run:
                return (
                    await objective.execute_objective(child_run, settings.copy_with(objective=text), {}, overrides)
                ).report

        gateway = await create_gateway(settings, self._model, self._fallback_llm)
        async with open_run_resources(settings, gateway, include_builtin=self._use_built_in_tools) as resources:
            source_manager = resources.source_manager
            conversation.file_listing = resources.describe_files(gateway)
            tools = [
                *resources.tools,
                *([create_objective_tool(run_objective, source_manager)] * self._use_built_in_tools),
                *self._tools,
            ]
            # Tagged calls can stream, but a small model follows the format only under a JSON schema.
            fallback_style = "json" if gateway.get_capabilities("execute").is_small else "tags"

            def create_agent() -> ToolLoop:
                return ToolLoop(
                    gateway, tools, calling=self._calling, fallback_calling=resolve_calling_style(fallback_style)
                )

            session = ChatSession(conversation, create_agent, source_manager, ui, ui_bridge)
            await session.run_loop()
            self.failure_count += session.failure_count


def _get_first_message(journal: Journal, run_id: str) -> str | None:
    return next((event["text"] for event in journal.list_events(run_id) if event["type"] == MessageSent.type), None)


def start(model: Model | None = None, interfaces: Sequence[AnyTool] = (), **options: Any) -> None:
    """Run a chat until the user quits. Takes the arguments of `Convo`."""
    Convo(model, interfaces, **options).loop()
