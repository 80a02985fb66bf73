"""The public BabyAGI class, which runs the task loop."""

from __future__ import annotations  # inspect.signature() would otherwise evaluate the unimported VectorStore.

from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from langchain_core.runnables import Runnable, RunnableConfig

from babyagi.api import run_control, runs
from babyagi.api.objective import Outcome, Overrides, execute_objective, validate_objective
from babyagi.concurrency import iterate_blocking, iterate_callback, run_blocking, run_in_thread
from babyagi.errors import SettingsError
from babyagi.events import Event, Json
from babyagi.loop.commands import Reviewer
from babyagi.loop.previous_reports import OBJECTIVE_RUN_KIND
from babyagi.models.client_config import ClientLike
from babyagi.models.registry import Model
from babyagi.run import Approver, Listener, ensure_run
from babyagi.run.run import CURRENT_RUN
from babyagi.settings import Settings
from babyagi.tools.base import ToolLike

if TYPE_CHECKING:
    from langchain_core.vectorstores import VectorStore


class BabyAGI(Runnable[str | Json, Outcome]):
    """Plans and executes tasks for an objective, and writes a report with verified citations.

    Args:
        llm: A model name or LangChain chat model; by default the configured model.
        vectorstore: A LangChain vector store that replaces the built-in memory.
        tools: Tools that replace the built-in ones.
        task_execution_chain: A runnable that executes each task instead of the default chain.
        max_iterations: Maximum number of tasks, as the setting `max_tasks`.
        extra_tools: Tools to add.
        fallback_llm: The model to use when `llm` keeps failing.
        clients: Model clients by name.
        roles: Models by role, such as "plan".
        approve: A bool or a callback that approves actions; by default they are denied.
        review: Answers the planner's questions and edits the first plan.
        on_event: Called with each event.
        verbose: Whether to print progress.
        **settings: Settings fields, such as `budget`, `files` or `depth`. The methods accept them too.

    Raises:
        SettingsError: A setting is invalid.
    """

    def __init__(
        self,
        llm: Model | None = None,
        vectorstore: VectorStore | None = None,
        tools: Sequence[ToolLike] | None = None,
        task_execution_chain: Runnable[Any, Any] | None = None,
        max_iterations: int | None = None,
        *,
        extra_tools: Sequence[ToolLike] = (),
        fallback_llm: Model | None = None,
        clients: Mapping[str, ClientLike] | None = None,
        roles: Mapping[str, Model] | None = None,
        approve: Approver = False,
        review: Reviewer | None = None,
        on_event: Listener | None = None,
        verbose: bool = False,
        **settings: Any,
    ) -> None:
        self.settings = Settings.load(**({"max_tasks": max_iterations} | settings))
        self._overrides = Overrides(
            llm, fallback_llm, vectorstore, tools, extra_tools, task_execution_chain, review, clients or {}, roles or {}
        )
        approve = approve or getattr(task_execution_chain, "approve", False)
        self._hooks = runs.RunHooks(approve, [on_event] if on_event else [])
        self._verbose = verbose

    @classmethod
    def from_llm(cls, llm: Model | None, *args: Any, **options: Any) -> Self:
        return cls(llm, *args, **options)

    def run(self, objective: str | None = None, **settings: Any) -> Outcome:
        """Run the task loop.

        Args:
            objective: The objective; by default the setting `objective`.
            **settings: Settings for this run.

        Returns:
            The Outcome. Its status is "partial" if a limit stopped the run.

        Raises:
            BabyAGIError: The run could not start or continue. Its `run` attribute is the id for `resume`, if any.
        """
        return run_blocking(self.arun(objective, **settings))

    async def arun(self, objective: str | None = None, **settings: Any) -> Outcome:
        return await self._start_run(self.settings.copy_with(objective=objective, **settings))

    def resume(self, run: str | None = None, **settings: Any) -> Outcome:
        """Resume `run` (an id; by default the latest run) with `settings`, such as higher limits."""
        return run_blocking(self.aresume(run, **settings))

    async def aresume(self, run: str | None = None, **settings: Any) -> Outcome:
        return await self._resume_run(run, None, settings)

    def tell(self, question: str, run: str | None = None, **settings: Any) -> Outcome:
        """Answer a follow-up `question` on the finished `run`, by default the latest."""
        return run_blocking(self.atell(question, run, **settings))

    async def atell(self, question: str, run: str | None = None, **settings: Any) -> Outcome:
        return await self._resume_run(run, question, settings)

    def invoke(self, input: str | Json, config: RunnableConfig | None = None, **settings: Any) -> Outcome:
        return run_blocking(self.ainvoke(input, config, **settings))

    async def ainvoke(self, input: str | Json, config: RunnableConfig | None = None, **settings: Any) -> Outcome:
        async def run_objective(values: str | Json) -> Outcome:
            return await self._start_run(self._resolve_settings(values, settings))

        return await self._acall_with_config(run_objective, input, config)

    def stream(self, input: str | Json, config: RunnableConfig | None = None, **settings: Any) -> Iterator[Event]:  # type: ignore[override]
        """Run the objective in `input` and yield its events. Closing the iterator interrupts the run."""
        return iterate_blocking(self.astream(input, config, **settings))

    def astream(  # type: ignore[override]
        self, input: str | Json, config: RunnableConfig | None = None, **settings: Any
    ) -> AsyncGenerator[Event]:
        return iterate_callback(lambda on_event: self._start_run(self._resolve_settings(input, settings), on_event))

    def _resolve_settings(self, values: str | Json, settings: Json) -> Settings:
        values = {"objective": values} if isinstance(values, str) else dict(values)
        values.setdefault("initial_task", values.pop("first_task", None))
        return self.settings.copy_with(**(values | settings))

    async def _start_run(self, settings: Settings, *listeners: Listener) -> Outcome:
        objective = validate_objective(settings)
        overrides = self._overrides
        if CURRENT_RUN.get():  # Nested in another run: share its budget and journal.
            async with ensure_run(OBJECTIVE_RUN_KIND) as run:
                return await execute_objective(run, settings, {}, overrides)
        spec = {"in_code": replace(overrides, reviewer=None) != Overrides()}
        with self._hooks.add_listeners(*listeners, verbose=self._verbose) as hooks:
            return await runs.start_run(
                settings, OBJECTIVE_RUN_KIND, objective, spec, partial(execute_objective, overrides=overrides), hooks
            )

    async def _resume_run(self, run_name: str | None, question: str | None, setting_overrides: Json) -> Outcome:
        settings = self.settings.copy_with(**setting_overrides)
        async with runs.open_journal_async(settings) as journal:
            record = await run_in_thread(journal.find_run, run_name)
            if record.kind != OBJECTIVE_RUN_KIND:
                raise SettingsError(f"Run {record.id} is a {record.kind}, not an objective.")
            if question is not None:
                await run_in_thread(run_control.send_message, journal, record, "tell", question)
            with self._hooks.add_listeners(verbose=self._verbose) as hooks:
                run_function = partial(execute_objective, overrides=self._overrides)
                return await runs.execute_run(journal, record.id, settings, hooks, run_function)
