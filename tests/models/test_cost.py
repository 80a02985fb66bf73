import asyncio
import random
from contextlib import suppress

import pytest
from langchain_openai import ChatOpenAI
from openai import RateLimitError

from babyagi.errors import LimitReachedError, ModelError, SettingsError
from babyagi.models.embeddings import select_embedder
from babyagi.models.metering import meter_model_calls
from babyagi.models.pricing import Usage
from babyagi.settings import Settings
from tests.fakes.model import API_KEY, FakeError, FakeReply
from tests.models.harness import open_harness, request_text


@pytest.mark.parametrize(("seed", "worker_count", "budget"), [(0, 1, 0.1), (1, 8, 0.1), (2, 32, 0.02)])
async def test_bill_never_exceeds_budget(model, seed, worker_count, budget):
    rng = random.Random(seed)

    def respond_at_max_cost(request):
        ending = rng.choice(["stop", "stop", "length", "reset", "drop", "error", None])
        return (
            FakeReply("Words.", ending=ending, usage=(len(request.text.encode()), request.max_output_tokens))
            if ending
            else FakeError(500)
        )

    async def request_until_limit(harness):
        with pytest.raises(LimitReachedError, match="budget"):
            while True:
                await harness("字" * rng.randrange(1, 7000))

    model.responder = respond_at_max_cost
    async with open_harness(budget=budget) as harness:
        await asyncio.gather(*(request_until_limit(harness) for _ in range(worker_count)))
    assert budget / 2 < model.billed_dollars <= harness.spent.dollars + 1e-12 <= budget


async def test_cancelled_call_is_charged_its_reservation(model):
    model.script = [FakeReply("Half", ending="stall")]
    first_text_event = asyncio.Event()
    async with open_harness() as harness:
        request_task = asyncio.create_task(harness(on_text=lambda piece: first_text_event.set()))
        await first_text_event.wait()
        request_task.cancel()
        await asyncio.wait([request_task])
    assert harness.spent.dollars > model.billed_dollars > 0


async def test_prefix_match_is_not_priced(openai):
    with pytest.raises(SettingsError, match=r"--budget needs a price.*BABYAGI_PRICE.*--max-tokens"):
        await request_text("gpt-6-luna-ultra", budget=1)
    assert not openai.requests
    async with open_harness("gpt-6-luna-ultra") as harness:
        assert "no known price" in harness.notices
        await harness()
    assert str(harness.spent).startswith("cost unknown")


async def test_custom_server_is_unpriced_and_token_limited(model, monkeypatch):
    monkeypatch.delenv("BABYAGI_PRICE")
    model.responder = lambda request: FakeReply("Words.", usage=(10, request.max_output_tokens))
    async with open_harness("gpt-6-luna", max_tokens=5000) as harness:
        with pytest.raises(LimitReachedError, match="5,000 tokens"):
            while True:
                await harness()
    assert 0 < harness.spent.unpriced_tokens <= 5000


async def test_missing_usage_is_overestimated_with_notice(model):
    model.script = [FakeReply("Hello.", usage=False)]
    async with open_harness() as harness:
        await harness()
    assert harness.spent.dollars > model.billed_dollars
    assert "upper estimate" in harness.notices


async def test_low_budget_keeps_minimum_reasoning_tokens(openai):
    async with open_harness(budget=0.002) as harness:
        await harness()
    assert 3000 < openai.requests[0].max_output_tokens < 4000


async def test_embeddings_are_metered(model):
    async with open_harness() as harness:
        assert len(await select_embedder(Settings.load()).embed(["", "word " * 50_000])) == 2
        assert harness.spent.dollars == pytest.approx(model.billed_dollars)
        model.embedding_error = FakeError(400)
        with pytest.raises(ModelError):
            await select_embedder(Settings.load()).embed(["word"])


@pytest.mark.parametrize(
    ("usage", "expected_dollars"),
    [
        (Usage(100_000, 10_000), 0.015),
        (Usage(100_000, cache_read_tokens=100_000), 0.001),
        (Usage(100_000, cache_write_tokens=100_000), 0.0125),
        (Usage(300_000, 10_000), 0.0675),  # Past 272,000, input costs twice and output one and a half times.
    ],
)
async def test_cache_and_long_context_rates(openai, usage, expected_dollars):
    async with open_harness() as harness:
        assert harness.client.price(usage) == pytest.approx(expected_dollars)


@pytest.mark.parametrize(
    ("reply", "max_token_count"), [(FakeError(429), 0), (FakeReply("Hello.", usage=False), 100)], ids=repr
)
async def test_custom_runnable_is_not_charged_its_whole_reservation(model, reply, max_token_count):
    model.script = [reply]
    llm = ChatOpenAI(model="fake-1", base_url=model.url, api_key=API_KEY, max_retries=0, streaming=True)
    async with open_harness() as harness, meter_model_calls(harness.gateway) as callbacks:
        with suppress(RateLimitError):
            await llm.ainvoke("Hello?", {"callbacks": callbacks})
    assert model.billed_dollars <= harness.spent.dollars
    assert harness.spent.tokens <= max_token_count
