"""Batch execution of one flow over many inputs, under one budget."""

from collections.abc import Sequence

from babyagi import events
from babyagi.concurrency import run_concurrently
from babyagi.flows.runner import FlowError, FlowRunner
from babyagi.flows.schema import Context
from babyagi.run import get_current_run
from babyagi.text import to_json

InputResult = Context | FlowError


class FlowBatch:
    """Runs a flow for each input concurrently. A failed input does not stop the others."""

    def __init__(self, flow_name: str, inputs: Sequence[Context]) -> None:
        self.flow_name = flow_name
        self.inputs = inputs
        self.results: dict[int, InputResult] = {}

    async def run_inputs(self, runner: FlowRunner) -> None:
        run = get_current_run()

        def emit_progress() -> None:
            run.emit_event(
                events.Progress(f"{self.flow_name}, {len(self.inputs):,} inputs", len(self.results), len(self.inputs))
            )

        async def run_input(index: int) -> None:
            with run.create_child(f"input-{index + 1}").activate_scope():
                try:
                    self.results[index] = await runner.run_flow(self.flow_name, self.inputs[index])
                except FlowError as error:
                    self.results[index] = error
                    run.emit_event(events.Notice(f"Input {index + 1} failed in {error.step}: {error.reason}"))
            emit_progress()

        emit_progress()
        await run_concurrently(len(self.inputs), runner.max_concurrency, run_input)

    def format_json_lines(self) -> str:
        """Return one JSON line per input, in input order."""
        json_lines = []
        for index, input_context in enumerate(self.inputs):
            result = self.results.get(index, "The run stopped before this input was done.")
            result_fields = (
                result.model_dump(exclude={"images"}) if isinstance(result, Context) else {"error": str(result)}
            )
            json_lines.append(to_json({"input": input_context.text} | result_fields) + "\n")
        return "".join(json_lines)
