"""Reads the state and output of each step of a flow run from its journaled attempts."""

import re
from dataclasses import dataclass
from typing import Literal

from babyagi.errors import NotFoundError
from babyagi.flows.schema import STEP_KINDS, Definition, FlowStep, to_text
from babyagi.journal import Journal, RunRecord

MAX_OUTPUT_COUNT = 50
MAX_OUTPUT_CHARS = 20_000
_ATTEMPT_PATTERN = re.compile(r"step-(?P<step>\d+)(?:/item-(?P<item>\d+))?/try(?:~(?P<attempt>\d+))?")

StepState = Literal["pending", "running", "done", "skipped", "failed", "interrupted", "unstarted"]


@dataclass(frozen=True)
class FlowStepProgress:
    """A step of a flow. An `each` step has one output per item, of which the first MAX_OUTPUT_COUNT are listed."""

    name: str
    kind: str
    state: StepState
    outputs: list[str]
    output_count: int
    error: str  # Why a validator rejected the latest attempt.


@dataclass(frozen=True)
class FlowProgress:
    input_count: int
    steps: list[FlowStepProgress]


def get_step_kind(step: FlowStep) -> str:
    return next(kind for kind in STEP_KINDS if getattr(step, kind))


def get_step_name(step: FlowStep) -> str:
    return step.name or step.function or step.flow or get_step_kind(step)


def load_flow_progress(journal: Journal, run: RunRecord, input_number: int = 1) -> FlowProgress:
    """Return the steps of the 1-based `input_number` of `run`. Blocking.

    Raises:
        NotFoundError: `run` is not a flow, or has no such input.
    """
    if "flow" not in run.spec:
        raise NotFoundError(f"Run {run.id} is not a flow.")
    if input_number > (input_count := len(run.spec["inputs"])):
        raise NotFoundError(f"Run {run.id} has no input {input_number}: the last is {input_count}.")
    flow = Definition.model_validate(run.spec["definitions"]["flows"][run.spec["flow"]])
    step_states = journal.get_step_states(run.id)
    paths_by_step = _find_latest_attempts(step_states, f"input-{input_number}/" if run.spec["each"] else "")
    last_started_number = max(paths_by_step, default=0)
    is_active = run.status in ("new", "running")
    steps = []
    for number, step in enumerate(flow.steps, 1):
        paths = paths_by_step.get(number, [])
        ended_paths = [path for path in paths if step_states[path]]
        results = [journal.get_step_result(run.id, path) for path in ended_paths[:MAX_OUTPUT_COUNT]]
        error = next((result["reason"] for result in results if "reason" in result), "")
        state: StepState
        if number < last_started_number or run.status == "finished":
            state = "done" if paths else "skipped"
        elif not paths:
            state = "pending" if is_active else "unstarted"
        elif len(ended_paths) == len(paths) and not error:
            state = "done"
        elif is_active:
            state = "running"
        else:
            state = "failed" if error or run.status == "failed" else "interrupted"
        outputs = [_truncate_output(to_text(result["value"])) for result in results]
        steps.append(
            FlowStepProgress(get_step_name(step), get_step_kind(step), state, outputs, len(ended_paths), error)
        )
    return FlowProgress(input_count, steps)


def _find_latest_attempts(step_states: dict[str, bool], prefix: str) -> dict[int, list[str]]:
    """Map each step number under `prefix` to the path of each item's latest attempt, in item order."""
    attempts = sorted(
        (int(match["step"]), int(match["item"] or 1), int(match["attempt"] or 1), path)
        for path in step_states
        if path.startswith(prefix) and (match := _ATTEMPT_PATTERN.fullmatch(path, len(prefix)))
    )
    paths_by_step: dict[int, dict[int, str]] = {}
    for step_number, item_number, _, path in attempts:
        paths_by_step.setdefault(step_number, {})[item_number] = path
    return {step_number: list(paths.values()) for step_number, paths in paths_by_step.items()}


def _truncate_output(text: str) -> str:
    omitted_count = len(text) - MAX_OUTPUT_CHARS
    return f"{text[:MAX_OUTPUT_CHARS]}\n[{omitted_count:,} more characters]" if omitted_count > 0 else text
