"""The public Flow and Flows classes, and the run function of flow runs."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Self, cast

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.tools import BaseTool

from babyagi import events
from babyagi.api import runs
from babyagi.api.flow_execution import FlowRunnerFactory, load_functions, open_validated_tools
from babyagi.concurrency import run_blocking, run_in_thread
from babyagi.errors import LimitReachedError, SettingsError
from babyagi.events import Json
from babyagi.flows.batch import FlowBatch, InputResult
from babyagi.flows.catalog import FlowCatalog, FlowSource
from babyagi.flows.functions import FlowFunction, get_function_name
from babyagi.flows.inputs import read_image
from babyagi.flows.runner import FlowError as FlowError
from babyagi.flows.runner import create_flow_tool
from babyagi.flows.schema import Context as Context
from babyagi.flows.schema import to_text
from babyagi.flows.serialization import FlowInputs, build_spec, restore_catalog
from babyagi.flows.validation import validate_flows
from babyagi.models.client_config import ClientLike
from babyagi.run import Approver, Listener, Run, ensure_run
from babyagi.run.run import CURRENT_RUN
from babyagi.settings import Settings
from babyagi.sources.privacy import record_text
from babyagi.text import collapse_whitespace
from babyagi.tools.base import ToolLike, as_tool

FLOW_RUN_KIND = "flow"
FlowInput = str | Context | Mapping[str, Any]
FlowImageSource = bytes | str | os.PathLike[str]


class Flows:
    """A catalog of the flows in `sources`, babyagi.toml and ./flows.*. The constructor does blocking I/O."""

    def __init__(
        self, settings: Settings, sources: Iterable[FlowSource] = (), *, catalog: FlowCatalog | None = None
    ) -> None:
        self.settings = settings
        self.catalog = catalog or FlowCatalog.load_sources(sources)
        self._loaded_functions = load_functions(settings)

    def describe(self) -> list[Json]:
        """Return the name, description, inputs, step count and file of each flow."""
        return [
            {"name": name, "description": flow.description, "inputs": flow.inputs, "steps": len(flow.steps)}
            | {"file": self.catalog.get_origin("flows", name).file}
            for name, flow in self.catalog.flows.items()
        ]

    def spec(self, name: str, flow_inputs: FlowInputs) -> Json:
        """Validate the flow `name` and return a spec for `runs.create`, for one input or a list. Runs nothing."""
        flow_catalog = self.catalog.get_subcatalog(name)
        validate_flows(
            self.catalog.with_functions(self._loaded_functions),
            list(flow_catalog.flows),
            _get_common_memory_keys(flow_inputs),
        )
        return build_spec(flow_catalog, name, flow_inputs)

    async def validate_flows(self, name: str | None = None) -> list[str]:
        """Validate the flow `name`, or all flows, with their tools. Returns the validated names."""
        names = list((self.catalog.get_subcatalog(name) if name else self.catalog).flows)
        catalog = self.catalog.with_functions(self._loaded_functions)
        async with ensure_run("check", self.settings), open_validated_tools(self.settings, catalog, names):
            return names

    async def start_run(self, name: str, flow_inputs: FlowInputs, hooks: runs.RunHooks) -> Context | list[InputResult]:
        spec = await run_in_thread(self.spec, name, flow_inputs)
        run_function = partial(execute_flow, custom_catalog=self.catalog)
        if CURRENT_RUN.get():  # Nested in another run: share its budget and journal.
            async with ensure_run(FLOW_RUN_KIND) as run:
                return await run_function(run, self.settings, spec)
        return await runs.start_run(self.settings, FLOW_RUN_KIND, format_run_title(spec), spec, run_function, hooks)


def format_run_title(spec: Json) -> str:
    inputs = spec["inputs"]
    input_summary = f"{len(inputs):,} inputs" if spec["each"] else collapse_whitespace(inputs[0].get("text", "")[:200])
    return f"{spec['flow']}: {input_summary}" if input_summary else spec["flow"]


def _get_common_memory_keys(flow_inputs: FlowInputs) -> set[str]:
    """Return the memory keys that every input has."""
    key_sets = [set(item.memory) for item in ([flow_inputs] if isinstance(flow_inputs, Context) else flow_inputs)]
    return set.intersection(*key_sets) if key_sets else set()


def _collect_trusted_text(catalog: FlowCatalog, inputs: Sequence[Context]) -> str:
    """Return the user-written text. A private run may fetch its URLs, but none that a step generated."""
    flows = catalog.flows.values()
    memories = [*(flow.memory for flow in flows), *(item.memory for item in inputs)]
    values = [value for memory in memories for value in memory.values()]
    templates = [step.prompt or step.objective or "" for flow in flows for step in flow.steps]
    return "\n".join([*(item.text for item in inputs), *map(to_text, values), *templates])


async def execute_flow(
    run: Run, settings: Settings, spec: Json, custom_catalog: FlowCatalog | None = None
) -> Context | list[InputResult]:
    """Execute or resume a flow run. `custom_catalog` holds the Python objects of the calling program."""

    def restore_spec() -> tuple[FlowCatalog, list[Context]]:
        catalog = restore_catalog(spec, custom_catalog or FlowCatalog()).with_functions(load_functions(settings))
        return catalog, [Context.model_validate(item) for item in spec["inputs"]]

    name = spec["flow"]
    (catalog, inputs) = await run_in_thread(restore_spec)
    if any(item.images for item in inputs):
        run.mark_private()
        record_text(run, "image")
    if not run.scope:
        run.state.listeners[:] = map(_filter_step_text, run.state.listeners)
    # A nested flow's input may be model-written.
    trusted_text = _collect_trusted_text(catalog, [] if run.scope else inputs)
    record_text(run, "user", trusted_text)
    runner_factory = FlowRunnerFactory(run, settings, catalog, trusted_text)
    result: Context | list[InputResult]
    gateways = await runner_factory.create_gateways(name)
    async with open_validated_tools(
        settings, catalog, list(catalog.flows), gateways, _get_common_memory_keys(inputs), trusted_text
    ) as tools:
        runner = runner_factory.create_runner(tools)
        if not spec["each"]:
            result = await runner.run_flow(name, inputs[0], report_progress=not run.scope)
            text = result.text
        else:
            batch = FlowBatch(name, inputs)
            try:
                await batch.run_inputs(runner)
            except LimitReachedError as error:
                _emit_result(run, batch.format_json_lines(), error.limit)
                raise
            result = [batch.results[index] for index in range(len(inputs))]
            text = batch.format_json_lines()
    _emit_result(run, text, "nothing_left")
    if isinstance(result, list) and (failure_count := sum(isinstance(item, FlowError) for item in result)):
        run.set_final_status(
            "failed" if failure_count == len(result) else "partial",
            f"{failure_count:,} of {len(result):,} inputs failed",
        )
    elif runner_factory.partial_reasons:
        run.set_final_status("partial", runner_factory.partial_reasons[0])
    return result


def _filter_step_text(listener: Listener) -> Listener:
    """Drop the text that objective steps stream: only the flow's result is the run's output."""
    return lambda event: None if event.scope and isinstance(event, events.TextChunk) else listener(event)


def _emit_result(run: Run, text: str, stop_reason: str) -> None:
    if not run.scope:
        run.emit_event(events.TextChunk(text))
        run.emit_event(events.ReportWritten(text, text, [], stop_reason))


class Flow(Runnable[FlowInput, Context]):
    """A named sequence of validated steps.

    Args:
        name: The flow's name.
        steps: Prompts, functions, flows, or dicts as in a flow file. None loads the flow by `name`.
        description: The description, which a model reads when the flow is a tool.
        client: The default model client of the steps.
        inputs: The memory keys that callers must provide.
        memory: Initial memory values.
        clients: Model clients by name.
        functions: Functions that steps refer to by name.
        tools: Tools that steps refer to by name.
        using: Files, dicts or other flows whose flows and clients are added.
        approve: A bool or a callback that approves actions; by default they are denied.
        on_event: Called with each event.
        verbose: Whether to print progress.
        **settings: Settings fields, such as `budget` or `workers`. The methods accept them too.

    Raises:
        SettingsError: The definition or a setting is invalid.
    """

    name: str

    def __init__(
        self,
        name: str,
        steps: Sequence[Any] | None = None,
        *,
        description: str = "",
        client: str | ClientLike | None = None,
        inputs: Sequence[str] = (),
        memory: Mapping[str, Any] | None = None,
        clients: Mapping[str, ClientLike] | None = None,
        functions: Sequence[FlowFunction] | Mapping[str, FlowFunction] = (),
        tools: Sequence[ToolLike] = (),
        using: Sequence[FlowSource] = (),
        approve: Approver = False,
        on_event: Listener | None = None,
        verbose: bool = False,
        **settings: Any,
    ) -> None:
        self.name = name
        self.settings = Settings.load(**settings)
        self._verbose = verbose
        self._hooks = runs.RunHooks(approve, [on_event] if on_event else [])
        definition = {"description": description, "client": client, "inputs": inputs, "memory": memory}
        definition = {key: value for key, value in definition.items() if value}
        if definition and steps is None:
            raise SettingsError(
                f"A flow that is loaded has its own {', '.join(definition)}: pass `clients` to replace one."
            )
        flows = {} if steps is None else {name: definition | {"steps": steps}}
        self.catalog = FlowCatalog.load_sources([*using, {"flows": flows}], include_default_files=steps is None)
        functions_by_name = (
            functions if isinstance(functions, Mapping) else {get_function_name(item): item for item in functions}
        )
        custom_catalog = FlowCatalog(
            functions=dict(functions_by_name), tools={tool.name: tool for tool in map(as_tool, tools)}
        )
        custom_catalog.add_source({"clients": clients or {}})
        self.catalog.merge_catalog(custom_catalog, replace=True)
        self.catalog.get_subcatalog(name)

    @classmethod
    def load(cls, name: str, *sources: FlowSource, **options: Any) -> Self:
        """Load the flow `name` from `sources`, babyagi.toml or ./flows.*. `options` go to the constructor."""
        return cls(name, using=sources, **options)

    def run(
        self,
        text: str = "",
        *,
        memory: Mapping[str, Any] | None = None,
        images: Sequence[FlowImageSource] = (),
        **settings: Any,
    ) -> Context:
        """Run the flow on one input.

        Args:
            text: The input of the first step.
            memory: Values that templates and functions can read.
            images: Image bytes or file paths.
            **settings: Settings for this run.

        Returns:
            The Context after the last step.

        Raises:
            FlowError: A step failed, or its output stayed invalid after all retries.
        """
        return run_blocking(self.arun(text, memory=memory, images=images, **settings))

    async def arun(
        self,
        text: str = "",
        *,
        memory: Mapping[str, Any] | None = None,
        images: Sequence[FlowImageSource] = (),
        **settings: Any,
    ) -> Context:
        context = await run_in_thread(_create_context, {"text": text, "memory": memory or {}, "images": images})
        return cast(Context, await self._start_run(context, settings))

    def run_each(self, inputs: Iterable[FlowInput], **settings: Any) -> list[InputResult]:
        """Run the flow on all `inputs` under one budget. Returns a Context or a FlowError for each, in order."""
        return run_blocking(self.arun_each(inputs, **settings))

    async def arun_each(self, inputs: Iterable[FlowInput], **settings: Any) -> list[InputResult]:
        flow_inputs = await run_in_thread(lambda: [_create_context(item) for item in inputs])
        return cast(list[InputResult], await self._start_run(flow_inputs, settings)) if flow_inputs else []

    def resume(self, run: str | None = None, **settings: Any) -> Context | list[InputResult]:
        """Resume `run` (an id; by default the latest run) with `settings`, such as higher limits."""
        return run_blocking(self.aresume(run, **settings))

    async def aresume(self, run: str | None = None, **settings: Any) -> Context | list[InputResult]:
        run_function = partial(execute_flow, custom_catalog=self.catalog)
        resolved_settings = self.settings.copy_with(**settings)
        async with runs.open_journal_async(resolved_settings) as journal:
            record = await run_in_thread(journal.find_run, run)
            if record.spec.get("flow") != self.name:
                raise SettingsError(f"Run {record.id} is not of the flow {self.name}: see `babyagi runs`.")
            with self._hooks.add_listeners(verbose=self._verbose) as hooks:
                return await runs.execute_run(journal, record.id, resolved_settings, hooks, run_function)

    def invoke(self, input: FlowInput, config: RunnableConfig | None = None, **settings: Any) -> Context:
        return run_blocking(self.ainvoke(input, config, **settings))

    async def ainvoke(self, input: FlowInput, config: RunnableConfig | None = None, **settings: Any) -> Context:
        async def run_flow(values: FlowInput) -> Context:
            return cast(Context, await self._start_run(await run_in_thread(_create_context, values), settings))

        return await self._acall_with_config(run_flow, input, config)

    def as_tool(self, *, name: str | None = None, description: str | None = None) -> BaseTool:  # type: ignore[override]
        """Return a tool that takes `text` and the flow's `inputs`, and returns the resulting text."""
        tool = create_flow_tool(self.catalog, self.name, self.ainvoke)
        return tool.model_copy(update={"name": name or tool.name, "description": description or tool.description})

    async def _start_run(self, flow_inputs: FlowInputs, setting_overrides: Json) -> Context | list[InputResult]:
        flows = await run_in_thread(lambda: Flows(self.settings.copy_with(**setting_overrides), catalog=self.catalog))
        with self._hooks.add_listeners(verbose=self._verbose) as hooks:
            return await flows.start_run(self.name, flow_inputs, hooks)


def _create_context(flow_input: Any) -> Context:
    """Convert text, a message or a dict. Keys other than text, memory and images are added to the memory."""
    if isinstance(flow_input, Context):
        return flow_input
    values = dict(flow_input) if isinstance(flow_input, Mapping) else {"text": getattr(flow_input, "text", flow_input)}
    text = values.pop("text", "")
    images = values.pop("images", ())
    memory = values.pop("memory", {})
    if not isinstance(text, str):
        raise SettingsError(f"A flow's input is text, not {type(text).__name__}: put other values in its memory.")
    images = [images] if isinstance(images, bytes | str | os.PathLike) else images
    image_payloads = [item if isinstance(item, bytes) else read_image(item) for item in images]
    return Context(text=str(text), memory={**memory, **values}, images=image_payloads)
