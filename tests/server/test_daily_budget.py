import asyncio
import subprocess
import sys
from pathlib import Path

import pytest

from babyagi.errors import LimitReachedError
from babyagi.journal import Journal, daily_spend
from babyagi.run import Spend, ensure_run
from babyagi.run.daily_budget import DailyBudget
from tests.fakes.researcher import generate_town_names, publish_town_pages, reply_as_researcher

SPENDER_SCRIPT = """
import asyncio, pathlib, sys
from babyagi.errors import LimitReachedError
from babyagi.journal import Journal
from babyagi.run.daily_budget import DailyBudget

async def count_calls(budget):
    call_count = 0
    try:
        while reservation := await budget.reserve_dollars([1.0], 0):
            budget.settle_reservation(reservation, 0.25)
            call_count += 1
    except LimitReachedError:
        await budget.flush_writes()
        return call_count

async def main():
    budget = DailyBudget(Journal.open(pathlib.Path("home")).database, 100)
    print(flush=True)
    sys.stdin.read()
    print(sum(await asyncio.gather(*(count_calls(budget) for _ in range(5)))))

asyncio.run(main())
"""


@pytest.fixture
def journal():
    with Journal.open(Path("home")) as journal:
        yield journal


@pytest.fixture
def budget(journal):
    return DailyBudget(journal.database, 1)


async def reserve_and_settle(budget, *amounts, actual=None, while_reserved=lambda: asyncio.sleep(0)):
    async with (
        ensure_run("test", daily_budget=budget) as run,
        run.reserve_spend(*(Spend(size) for size in amounts)) as charge,
    ):
        await while_reserved()
        charge.actual_amount = charge.reserved_amount if actual is None else Spend(actual)
    return charge.reserved_amount.dollars


def test_concurrent_processes_exhaust_budget_without_exceeding_it(budget):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    spenders = [subprocess.Popen([sys.executable, "-c", SPENDER_SCRIPT], **pipes) for _ in range(3)]
    for spender in spenders:
        spender.stdout.readline()
    for spender in spenders:
        spender.stdin.close()
    call_count = sum(int(spender.stdout.read()) for spender in spenders)
    assert [spender.wait() for spender in spenders] == [0, 0, 0]
    assert call_count * 0.25 == budget.get_spent_dollars() == 99.25  # The last call reserved $1 at a spend of $99.


async def test_call_waits_for_reservations_then_takes_affordable_amount(budget):
    assert await asyncio.gather(*(reserve_and_settle(budget, 0.75, actual=0.125) for _ in range(3))) == [0.75] * 3
    assert await reserve_and_settle(budget, 0.75, 0.5) == 0.5 and budget.get_spent_dollars() == 0.875
    with pytest.raises(LimitReachedError, match=r"daily budget of \$1"):
        await reserve_and_settle(budget, 0.25)


async def test_orphaned_reservation_counts_until_next_day(budget, monkeypatch):
    await budget.reserve_dollars([0.75], 0)
    blocked_task = asyncio.create_task(reserve_and_settle(budget, 0.5))
    assert not (await asyncio.wait([blocked_task], timeout=0.05))[0]
    monkeypatch.setattr(daily_spend, "RESERVATION_TIMEOUT_SECONDS", 0)
    with pytest.raises(LimitReachedError):
        await blocked_task
    monkeypatch.setattr(daily_spend, "get_utc_date", lambda: "2999-01-01")
    assert await reserve_and_settle(budget, 1) == 1


async def test_cancelled_reservation_is_released(budget, journal):
    # The open transaction blocks the writer thread. Otherwise reserve() may return before it ever suspends, because
    # asyncio.wrap_future resolves a completed future synchronously, and cancel() would then find a finished task.
    with journal.database.transaction():
        reservation_task = asyncio.create_task(budget.reserve_dollars([1], 0))
        await asyncio.sleep(0)
        assert reservation_task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await reservation_task
    assert await asyncio.wait_for(reserve_and_settle(budget, 1), 5) == 1


def test_concurrent_runs_stay_within_budget_and_deletion_refunds_nothing(service_factory, model, web):
    objective, _ = publish_town_pages(web, *([town] for town in generate_town_names(4)))
    model.responder = reply_as_researcher
    service = service_factory(daily_budget=0.003)
    run_details = [
        service.wait_for_end(run) for run in [service.start_run(f"{objective} ({number})") for number in range(3)]
    ]
    assert 0 < model.billed_dollars <= 0.003 and any("daily budget" in detail["reason"] for detail in run_details)
    for detail in run_details:
        assert service.delete(f"/v1/runs/{detail['id']}").status_code == 204
    assert service.get("/v1/service").json()["spent_today"] >= model.billed_dollars - 1e-9
    assert (
        "daily budget" in service.wait_for_end(service.start_run(objective))["reason"] and model.billed_dollars <= 0.003
    )


def test_no_search_runs_for_task_that_exceeds_daily_budget(service_factory, model, web):
    objective, _ = publish_town_pages(web, *([town] for town in generate_town_names(40)))
    model.responder = reply_as_researcher
    service = service_factory(daily_budget=0.006)
    detail = service.wait_for_end(service.start_run(objective))
    done_count = sum(task["state"] == "done" for task in detail["tasks"])
    assert "daily budget" in detail["reason"] and 0 < len(web.searches) <= done_count + 1


def test_memory_search_counts_against_daily_budget(service_factory, model, web):
    publish_town_pages(web, names := generate_town_names(1))
    model.responder = reply_as_researcher
    service = service_factory(embedding_model="text-embedding-3-small")
    service.wait_for_end(service.start_run(f"Describe {names[0]}"))
    assert service.get("/v1/memory", params={"query": "town"}).json()
    response = service_factory(embedding_model="text-embedding-3-small", daily_budget=0.000001).get(
        "/v1/memory", params={"query": "village"}
    )
    assert response.status_code == 429 and "daily budget" in response.text
