"""Drains a run before a handoff, so that no paid call is aborted and no effect has an unknown outcome."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, cast

from babyagi.run import Run, get_current_run

POLL_INTERVAL_SECONDS = 0.05


@dataclass(eq=False)
class _ActiveStep:
    parent: _ActiveStep | None
    is_idle: bool
    is_in_effect: bool


class StepGate:
    def __init__(self) -> None:
        self.is_closed = False
        self._active_steps: set[_ActiveStep] = set()

    @contextmanager
    def track_step(self, *, is_idle: bool = False, effect: bool = False) -> Iterator[_ActiveStep]:
        run = get_current_run()
        parent = run.active_step if isinstance(run, GatedRun) else None
        step = _ActiveStep(parent, is_idle, effect or bool(parent and parent.is_in_effect))
        self._active_steps.add(step)
        try:
            yield step
        finally:
            self._active_steps.remove(step)

    async def close(self) -> None:
        """Close the gate, and wait until each active step is blocked on the gate, an approval or a child step."""
        self.is_closed = True
        while any(
            not step.is_idle for step in self._active_steps - {step.parent for step in self._active_steps} if step
        ):
            await asyncio.sleep(POLL_INTERVAL_SECONDS)


class GatedRun(Run):
    """A run that starts no step after its gate closes, except child steps of an effect in progress."""

    def __init__(self, run: Run, gate: StepGate) -> None:
        super().__init__(run.state)
        self._gate = gate
        self.active_step: _ActiveStep | None = None  # The innermost step around this scope. Child scopes copy it.

    async def run_step[T](
        self, name: str, operation: Callable[[], Awaitable[T]], *, request: Any = None, effect: bool = False
    ) -> T:
        def start_operation() -> Awaitable[T]:
            cast(GatedRun, get_current_run()).active_step = step
            return operation()

        with self._gate.track_step(effect=effect) as step:
            if self._gate.is_closed and not (step.parent and step.parent.is_in_effect):
                step.is_idle = True
                await asyncio.Future()
            return await super().run_step(name, start_operation, request=request, effect=effect)
