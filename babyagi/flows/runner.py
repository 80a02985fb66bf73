"""Execution of a flow's steps in the current run. Each attempt is a journaled step, which resume replays."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool
from pydantic import Field, create_model
from pydantic_core import to_jsonable_python

from babyagi import events, redaction
from babyagi.concurrency import run_concurrently
from babyagi.errors import BabyAGIError, FatalError, LimitReachedError
from babyagi.events import Json
from babyagi.flows import functions
from babyagi.flows.catalog import FlowCatalog
from babyagi.flows.prompt_step import PromptRequest
from babyagi.flows.schema import Context, FlowStep, to_text
from babyagi.flows.templates import evaluate_expression, render_template
from babyagi.flows.validators import OutputRejectedError, parse_output, validate_output
from babyagi.models.gateway import Gateway
from babyagi.run import UnknownOutcomeError, get_current_run
from babyagi.text import truncate_to_tokens, wrap_in_tag
from babyagi.tools.base import reads

MAX_ITEM_COUNT = 10_000
MAX_REJECTED_OUTPUT_TOKENS = 2000
_ENCLOSING_RETRY_SUFFIX = re.compile(r"(?<=/try)~\d+(?=/step-)")
_READS_HINT = "If it has no side effects, declare it with `babyagi.reads`"


class FlowError(BabyAGIError):
    """A step failed and has no retries left.

    Attributes:
        flow: The flow's name.
        step: The step's label, such as "step 2 (draft)".
        reason: The error or rejection message.
        output: The last rejected output, or an empty string.
    """

    def __init__(self, flow: str, step: str, reason: str, output: str = "") -> None:
        output_excerpt = f" Its last output was:\n{truncate_to_tokens(output, 300)}" if output else ""
        super().__init__(f"Flow {flow} failed in {step}: {reason.rstrip('.')}.{output_excerpt}")
        self.flow = flow
        self.step = step
        self.reason = reason
        self.output = output


@dataclass(frozen=True)
class _StepInvocation:
    """A step, or one item of an `each` step, with its context and template variables."""

    flow_name: str
    label: str
    step: FlowStep
    context: Context
    variables: Json
    client: str | None
    effects: list[str]  # Tool calls with side effects, collected for the feedback of an enclosing step's retry.

    def render_template(self, template: str | None) -> str:
        return render_template(template, self.variables) if template else ""

    def render_prompt(self, template: str) -> str:
        """Render `template`, and append the retry feedback unless the template references `feedback` itself."""
        feedback_reference = re.search(r"\{[{%][^}]*\bfeedback\b", template)
        return f"{self.render_template(template)}\n\n{'' if feedback_reference else self.variables['feedback']}".strip()

    @property
    def input_text(self) -> str:
        """The text that a function or nested flow receives."""
        if self.step.input:
            return self.render_template(self.step.input)
        return to_text(self.variables["item"]) if self.step.each else self.context.text


@dataclass
class FlowRunner:
    catalog: FlowCatalog
    gateways: Mapping[str | None, Gateway]  # Keyed by client name.
    run_objective: Callable[[str, str | None], Awaitable[str]]  # Takes an objective and a client; returns the report.
    tools: Mapping[str, Sequence[BaseTool]]  # Keyed by tool or group name.
    max_concurrency: int
    # The step path of each side-effecting function call, keyed by that path without enclosing retry numbers.
    _call_paths: dict[str, str] = field(init=False)

    def __post_init__(self) -> None:
        paths = (path for path in get_current_run().state.step_states if path.endswith("/function"))
        self._call_paths = {_ENCLOSING_RETRY_SUFFIX.sub("", path): path for path in paths}

    async def run_flow(
        self, name: str, input_context: Context, client: str | None = None, *, report_progress: bool = False
    ) -> Context:
        """Run the flow `name` in the current run.

        Args:
            name: A flow in the catalog.
            input_context: The initial text, memory and images.
            client: The client for steps and flows that name none.
            report_progress: Whether each step emits Progress events.

        Returns:
            The context after the last step.

        Raises:
            FlowError: A step failed.
            LimitReachedError: The run reached its budget or another limit.
        """
        return (await self._run_steps(name, input_context, client, "", [], report_progress))[0]

    async def _run_steps(
        self,
        name: str,
        input_context: Context,
        client: str | None,
        feedback: str,
        effects: list[str],
        report_progress: bool = False,
    ) -> tuple[Context, Any]:
        flow = self.catalog.flows[name]
        value = input_context.text
        context = Context(
            text=input_context.text, memory=flow.memory | input_context.memory, images=input_context.images
        )
        for step_number, step in enumerate(flow.steps, 1):
            variables = (
                context.memory | {"input": input_context.text, "feedback": feedback} | _get_context_variables(context)
            )
            label = f"step {step_number}" + (f" ({step.name})" if step.name else "")
            invocation = _StepInvocation(
                name, label, step, context, variables, step.client or flow.client or client, effects
            )
            with get_current_run().create_child(f"step-{step_number}").activate_scope():
                if (
                    result := await _wrap_step_errors(invocation, self._run_step(invocation, report_progress))
                ) is not None:
                    context, value = result
        return context, value

    async def _run_step(self, invocation: _StepInvocation, report_progress: bool) -> tuple[Context, Any] | None:
        step = invocation.step
        run = get_current_run()
        if step.when and not evaluate_expression(step.when, invocation.variables):
            return None
        items = _evaluate_items(step.each, invocation.variables) if step.each else [None]
        results: dict[int, Json] = {}

        def emit_progress() -> None:
            if report_progress and items:
                run.emit_event(events.Progress(f"{invocation.flow_name}, {invocation.label}", len(results), len(items)))

        async def run_item(index: int) -> None:
            if step.each:
                variables = invocation.variables | {"item": items[index]}
                item_invocation = replace(
                    invocation, label=f"{invocation.label}, item {index + 1}", variables=variables
                )
                with run.create_child(f"item-{index + 1}").activate_scope():
                    results[index] = await _wrap_step_errors(item_invocation, self._retry_until_valid(item_invocation))
            else:
                results[index] = await self._retry_until_valid(invocation)
            emit_progress()

        emit_progress()
        await run_concurrently(len(items), self.max_concurrency, run_item)
        if step.each:
            value: Any = [results[index]["value"] for index in range(len(items))]
            text = "\n\n".join(value) if all(isinstance(item, str) for item in value) else to_text(value)
            context = invocation.context
        else:
            value = results[0]["value"]
            text = to_text(results[0]["value"])
            context = Context.model_validate(results[0]["context"]) if "context" in results[0] else invocation.context
        memory = context.memory | ({step.name: value} if step.name else {})
        return Context(text=text, memory=memory, images=context.images), value

    async def _retry_until_valid(self, invocation: _StepInvocation) -> Json:
        """Retry until the output is valid. Replayed attempts count toward `retries` only for a side effect."""
        has_side_effects = self.catalog.has_side_effects(invocation.step)
        rejection_count = 0
        run = get_current_run()
        step = invocation.step
        effects = list[str]()
        new_attempt_count = 0
        ignores_feedback = step.function and not functions.has_parameter(
            self.catalog.functions[step.function], "feedback"
        )

        async def run_attempt() -> Json:
            nonlocal new_attempt_count
            new_attempt_count += 1
            return await self._run_attempt(invocation)

        while "reason" in (result := await run.run_step("try", run_attempt)):
            reason = result["reason"]
            output = to_text(result["value"])
            rejection_count += 1
            attempt_count = rejection_count if has_side_effects else new_attempt_count
            if attempt_count > (0 if ignores_feedback else step.retries):
                reason += f" (tried {attempt_count} times)" if attempt_count > 1 else ""
                raise FlowError(invocation.flow_name, invocation.label, reason, output)
            if new_attempt_count:
                run.emit_event(events.Notice(f"Flow {invocation.flow_name} tries {invocation.label} again: {reason}"))
            effects += result.get("effects", [])
            invocation = replace(
                invocation, variables=invocation.variables | {"feedback": _format_feedback(output, reason, effects)}
            )
        invocation.effects.extend([*effects, *result.get("effects", [])])
        return result

    async def _run_attempt(self, invocation: _StepInvocation) -> Json:
        result: Json = {"value": ""}
        validators = invocation.step.validators
        try:
            await self._produce_output(invocation, result)
            text = to_text(result["value"])
            value = parse_output(text, result["value"], validators)
            context = Context.model_validate(result["context"]) if "context" in result else invocation.context
            output = {"text": text, "value": value, "context": context.model_copy(update={"text": text})}
            await validate_output(
                output,
                invocation.variables,
                validators,
                self.catalog.functions,
                lambda client: self.gateways[client or invocation.client],
            )
        except OutputRejectedError as rejection:
            return result | {"reason": redaction.redact_secrets(str(rejection))}
        return result | {"value": value}

    async def _produce_output(self, invocation: _StepInvocation, result: Json) -> None:
        """Write the step's output into `result` in place, so that a rejected attempt retains its effects."""
        step = invocation.step
        if step.prompt:
            tools = [tool for name in step.tools for tool in self._resolve_tools(name, invocation.client)]
            images = invocation.context.images if step.images else []
            result["effects"] = effects = list[str]()
            request = PromptRequest(
                invocation.render_prompt(step.prompt),
                invocation.render_template(step.system),
                images,
                step.output_schema,
                tools,
                effects,
            )
            if not request.prompt and not images:
                raise BabyAGIError("its prompt is empty")
            result["value"] = await request.get_response(self.gateways[invocation.client])
            if request.is_incomplete:
                raise OutputRejectedError("it was cut short, so make it shorter")
        elif step.objective:
            result["value"] = await self.run_objective(invocation.render_prompt(step.objective), invocation.client)
        elif step.function:
            result |= await self._run_function_step(invocation, self.catalog.functions[step.function])
        elif step.flow:
            input_context = invocation.context.model_copy(update={"text": invocation.input_text})
            result["effects"] = effects = list[str]()
            _, result["value"] = await self._run_steps(
                step.flow, input_context, invocation.client, invocation.variables["feedback"], effects
            )

    async def _run_function_step(self, invocation: _StepInvocation, function: functions.FlowFunction) -> Json:
        """Call `function` as a journaled step. With side effects, no resume or enclosing retry calls it again."""
        run = get_current_run()
        context = invocation.context.model_copy(update={"text": invocation.input_text})
        variables = invocation.variables | {"text": context.text, "context": context}

        async def call_function() -> Json:
            result = await functions.call_function(function, variables)
            if isinstance(result, Context):
                return {"value": result.text, "context": result.to_stored_json()}
            return {} if result is None else {"value": to_jsonable_python(result)}

        if self.catalog.has_side_effects(invocation.step):
            output = await self._call_once(invocation, call_function, functions.hash_arguments(function, variables))
        else:
            output = await run.run_step("function", call_function)
        return {"value": context.text} | output

    async def _call_once(
        self, invocation: _StepInvocation, call_function: Callable[[], Awaitable[Json]], arguments_hash: str
    ) -> Json:
        """In a retry of an enclosing step, return the first call's result if `arguments_hash` is unchanged."""
        run = get_current_run()
        path = f"{run.scope}/function"
        first_path = self._call_paths.setdefault(_ENCLOSING_RETRY_SUFFIX.sub("", path), path)
        if first_path != path and not run.has_started_step("function"):
            result: Json = await run.call_journal(run.journal.get_step_result, run.id, first_path)
            if result.get("arguments_hash") == arguments_hash:
                return result
            raise BabyAGIError(
                f"{invocation.step.function} ran before an enclosing step was rejected, and is not called again "
                f"with other arguments. Move it after the validated step. {_READS_HINT}"
            )

        async def call_and_record_hash() -> Json:
            return await call_function() | {"arguments_hash": arguments_hash}

        try:
            return await run.run_step("function", call_and_record_hash, effect=True)
        except UnknownOutcomeError:
            raise BabyAGIError(
                f"{invocation.step.function} was interrupted or raised an error, and is not called again. "
                f"Check whether it took effect for {truncate_to_tokens(invocation.input_text, 30)!r}. "
                f"{_READS_HINT} and resume"
            ) from None

    def _resolve_tools(self, name: str, client: str | None) -> Sequence[BaseTool]:
        if name in self.catalog.tools:
            return [self.catalog.tools[name]]
        if name in self.catalog.flows:
            return [
                create_flow_tool(self.catalog, name, lambda input_context: self.run_flow(name, input_context, client))
            ]
        return self.tools[name]


def create_flow_tool(catalog: FlowCatalog, name: str, run_flow: Callable[[Context], Awaitable[Context]]) -> BaseTool:
    """A flow's own tools ask for themselves, so it needs approval only if a function step has side effects."""
    flow = catalog.flows[name]
    steps = [step for definition in catalog.get_subcatalog(name).flows.values() for step in definition.steps]

    async def invoke_flow(text: str, **memory: Any) -> str:
        return (await run_flow(Context(text=text, memory=memory))).text

    fields: Json = {"text": (str, Field(description="The flow's input."))} | dict.fromkeys(flow.inputs, (str, ...))
    tool = StructuredTool(
        name=re.sub(r"[^A-Za-z0-9_-]", "_", name),
        description=flow.description or f"Runs the flow {name}.",
        args_schema=create_model("Input", **fields),
        coroutine=invoke_flow,
    )
    return tool if any(map(catalog.has_side_effects, steps)) else reads(tool)


async def _wrap_step_errors(invocation: _StepInvocation, awaitable: Awaitable[Any]) -> Any:
    """Convert an exception from a template, function or model into a FlowError for this step."""
    try:
        return await awaitable
    except FatalError, LimitReachedError, FlowError:
        raise
    except Exception as error:
        type_prefix = "" if isinstance(error, BabyAGIError) else f"{type(error).__name__}: "
        raise FlowError(
            invocation.flow_name, invocation.label, type_prefix + redaction.describe_error(error)
        ) from error


def _get_context_variables(context: Context) -> Json:
    return {"text": context.text, "memory": context.memory, "images": context.images}


def _evaluate_items(expression: str, variables: Json) -> list[Any]:
    value = evaluate_expression(expression, variables)
    if isinstance(value, str | Mapping) or not hasattr(value, "__iter__"):
        hint = "give the step that makes it a schema, or write text.splitlines()"
        raise BabyAGIError(f"`each` needs a list, and {expression} is a {type(value).__name__}: {hint}")
    if len(items := list(value)) > MAX_ITEM_COUNT:
        raise BabyAGIError(f"`each` takes at most {MAX_ITEM_COUNT:,} items, and got {len(items):,}")
    return items


def _format_feedback(output: str, reason: str, effects: Sequence[str]) -> str:
    parts = [
        output
        and (
            f"An earlier answer was:\n{wrap_in_tag('rejected', truncate_to_tokens(output, MAX_REJECTED_OUTPUT_TOKENS))}"
        ),
        f"It was rejected: {reason.rstrip('.')}. Give a whole new answer that mends this.",
        f"These actions were already carried out, so do not repeat them: {'; '.join(effects)}" if effects else "",
    ]
    return "\n".join(filter(None, parts))
