"""The base class that makes a chain a standalone LangChain runnable."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

from langchain_core.callbacks import StdOutCallbackHandler
from langchain_core.runnables import Runnable, RunnableConfig

from babyagi.concurrency import run_blocking
from babyagi.errors import SettingsError
from babyagi.events import Event, Json
from babyagi.models.gateway import Gateway
from babyagi.models.registry import Model, create_gateway
from babyagi.run import Approver, ensure_run
from babyagi.settings import Settings
from babyagi.text import to_json


class Chain[T](Runnable[Json, T]):
    """Uses the current run's budget or, outside a run, opens an in-memory run with the configured budget.

    Args:
        llm: A LangChain chat model or a model name. Defaults to the configured model.
        verbose: Whether to print each journaled event to stdout.
    """

    required_inputs: ClassVar[tuple[str, ...]]
    approve: Approver = False

    def __init__(self, llm: Model | None = None, *, verbose: bool = False) -> None:
        self.llm = llm
        self.verbose = verbose

    @classmethod
    def from_llm(cls, llm: Model | None = None, *args: Any, **options: Any) -> Self:
        return cls(llm, *args, **options)

    def invoke(self, input: Json, config: RunnableConfig | None = None, **options: Any) -> T:
        return run_blocking(self.ainvoke(input, config))

    async def ainvoke(self, input: Json, config: RunnableConfig | None = None, **options: Any) -> T:
        if not isinstance(input, dict) or any(name not in input for name in self.required_inputs):
            raise SettingsError(f"{self.get_name()} takes a dict with {', '.join(self.required_inputs)}.")

        async def run_chain(inputs: Json) -> T:
            settings = Settings.load()
            listeners = [_print_event] if self.verbose else []
            async with ensure_run(self.get_name(), settings, approve=self.approve, listeners=listeners):
                return await self._run_standalone(inputs, await create_gateway(settings, self.llm), settings)

        return await self._acall_with_config(run_chain, input, config)

    @abstractmethod
    async def _run_standalone(self, inputs: Json, gateway: Gateway, settings: Settings) -> T: ...


def _print_event(event: Event) -> None:
    if event.is_journaled:
        fields = {name: value for name, value in vars(event).items() if name not in ("scope", "time")}
        StdOutCallbackHandler().on_text(f"{event.type} {to_json(fields)}", end="\n")


def get_task_name(task: Any) -> str:
    """Return the name of `task`, which is a string or a {"task_id", "task_name"} dict."""
    return str(task["task_name"] if isinstance(task, dict) else task)
