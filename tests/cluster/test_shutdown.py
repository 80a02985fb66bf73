"""The step gate, which drains a run before a worker hands it off."""

import asyncio

import pytest

from babyagi.cluster.shutdown import GatedRun, StepGate
from babyagi.concurrency import cancel_tasks
from babyagi.run import ensure_run, get_current_run


@pytest.mark.parametrize(("effect", "expected_steps"), [(False, ["first"]), (True, ["first", "second"])])
async def test_closed_gate_awaits_the_active_step_and_starts_only_steps_of_an_effect(effect, expected_steps):
    gate = StepGate()
    started_event = asyncio.Event()
    release_event = asyncio.Event()
    completed_steps = []

    async def run_child_step(name):
        async def operation():
            started_event.set()
            await release_event.wait()
            completed_steps.append(name)

        with get_current_run().create_child("scope").activate_scope() as scope:
            await scope.run_step(name, operation)

    async def run_child_steps():
        await run_child_step("first")
        await run_child_step("second")

    async def run_steps():
        await get_current_run().run_step("parent", run_child_steps, effect=effect)
        await run_child_step("third")

    async with ensure_run("test") as run:
        with GatedRun(run, gate).activate_scope():
            steps_task = asyncio.create_task(run_steps())
        await started_event.wait()
        close_task = asyncio.create_task(gate.close())
        assert not (await asyncio.wait([close_task], timeout=0.1))[0]
        release_event.set()
        await asyncio.wait_for(close_task, 10)
        assert completed_steps == expected_steps and not steps_task.done()
        await cancel_tasks(steps_task)
