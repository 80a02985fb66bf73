import asyncio
import random

import pytest

from babyagi.errors import LimitReachedError, RunInterruptedError, StorageError
from babyagi.journal import Journal
from babyagi.run import Spend, UnknownOutcomeError, open_run

LIMITS = Spend(dollars=1, unpriced_tokens=1000, searches=5, local_seconds=60)


@pytest.fixture
def journal(tmp_path):
    with Journal.open(tmp_path / "home") as journal:
        journal.create_run("test", "Title", {}, run="r")
        yield journal


@pytest.mark.parametrize("seed", range(20))
async def test_spend_stays_within_the_budget_under_any_interleaving(journal, seed):
    rng = random.Random(seed)
    billed_amounts = []
    active_reservations = []

    async def make_call(run):
        max_dollars = rng.uniform(0.01, 0.3)
        async with run.reserve_spend(Spend(max_dollars), Spend(max_dollars / 4)) as charge:
            active_reservations.append(charge.reserved_amount.dollars)
            assert sum(billed_amounts) + sum(active_reservations) <= 1 + 1e-9
            billed_dollars = charge.reserved_amount.dollars * rng.random()
            try:
                for _ in range(rng.randrange(5)):
                    await asyncio.sleep(0)
                if rng.random() < 0.2:
                    billed_dollars = charge.reserved_amount.dollars  # A broken stream may have cost all of it.
                    raise ConnectionError
                charge.actual_amount = Spend(billed_dollars)
            except asyncio.CancelledError:
                billed_dollars = charge.reserved_amount.dollars
                raise
            finally:
                active_reservations.remove(charge.reserved_amount.dollars)
                billed_amounts.append(billed_dollars)

    async with open_run(journal, "r", LIMITS) as run:
        calls = [
            asyncio.create_task(make_call(run.create_child("call", reserved_fraction=rng.choice([0, 0.2]))))
            for _ in range(60)
        ]
        for cancelled_call in rng.sample(calls, 10):
            await asyncio.sleep(0.0005)
            cancelled_call.cancel()
        outcomes = await asyncio.gather(*calls, return_exceptions=True)
    assert not any(isinstance(outcome, AssertionError) for outcome in outcomes)
    assert any(isinstance(outcome, LimitReachedError) for outcome in outcomes)
    assert 0.7 < sum(billed_amounts) <= 1
    assert journal.get_spend("r")["dollars"] == pytest.approx(sum(billed_amounts))


async def test_finished_step_is_replayed_and_unknown_outcome_is_not_retried(journal):
    executions = []

    async def run_operation():
        executions.append(1)
        return {"n": len(executions)}

    async def raise_cancellation():
        executions.append(1)
        raise asyncio.CancelledError

    with pytest.raises(asyncio.CancelledError):
        async with open_run(journal, "r", LIMITS) as run:
            await run.run_step("a", run_operation)
            await run.run_step("send", raise_cancellation, effect=True)
    async with open_run(journal, "r", LIMITS) as run:
        assert await run.run_step("a", run_operation) == {"n": 1}
        with pytest.raises(UnknownOutcomeError):
            await run.run_step("send", run_operation, effect=True)
        assert await run.run_step("a", run_operation) == {"n": 3}


async def test_stop_message_interrupts_only_current_owner(journal):
    with pytest.raises(RunInterruptedError):
        async with open_run(journal, "r", LIMITS):
            journal.post_message("r", "stop", {})
            await asyncio.sleep(20)
    assert journal.find_run("r").status == "interrupted"
    async with open_run(journal, "r", LIMITS) as run:
        await run.read_inbox()
        assert not run.inbox.messages


async def test_full_disk_aborts_run_and_preserves_recorded_steps(journal):
    async def generate_page():
        return "x" * 20_000

    ((page_count,),) = journal.database.query("PRAGMA page_count")
    journal.database.query(f"PRAGMA max_page_count = {page_count + 12}")
    with pytest.raises(StorageError, match="disk"):
        async with open_run(journal, "r", LIMITS) as run:
            for _ in range(50):
                await run.run_step("page", generate_page)
    journal.database.query("PRAGMA max_page_count = 100000")
    async with open_run(journal, "r", LIMITS) as run:
        assert await run.run_step("page", pytest.fail) == "x" * 20_000


async def test_open_run_raises_open_file_limit(journal):
    resource = pytest.importorskip("resource")
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    async with open_run(journal, "r", LIMITS):
        assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] >= 1024
