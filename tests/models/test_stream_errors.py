"""Errors that arrive inside a 200 response."""

import pytest

from babyagi.errors import ModelError, ProviderError
from tests.fakes.model import ErrorEvent, FakeReply
from tests.models.harness import open_harness

pytestmark = pytest.mark.parametrize("style", ["nested", "flat", "failed"])


@pytest.mark.parametrize("code", ["rate_limit_exceeded", "server_is_overloaded"])
async def test_transient_error_before_output_is_free_and_uses_stated_delay(openai, style, code):
    openai.script = [ErrorEvent(code, "Please try again in 120ms.", style), FakeReply("Hello.", usage=(1000, 100))]
    async with open_harness() as harness:
        assert (await harness()).text == "Hello."
    assert "waiting 0.1 s" in harness.notices
    assert harness.spent.tokens == 1100


async def test_delay_over_the_maximum_is_not_awaited(openai, style):
    message = "Slow down." if style == "nested" else "Please try again in 1h6m0.5s."
    openai.script = [ErrorEvent("rate_limit_exceeded", message, style, headers={"Retry-After": "3960"})]
    async with open_harness() as harness:
        with pytest.raises(ProviderError, match="keeps failing"):
            await harness()
    assert len(openai.requests) == 1


async def test_quota_error_is_free(openai, style):
    openai.script = [ErrorEvent("insufficient_quota", style=style)]
    async with open_harness() as harness:
        with pytest.raises(ProviderError, match="no credit left"):
            await harness()
    assert harness.spent.dollars == 0


@pytest.mark.parametrize("code", ["bio_policy", "invalid_image", "image_parse_error", "data_residency_mismatch"])
async def test_permanent_error_is_reported_without_retry(openai, style, code):
    openai.script = [ErrorEvent(code, 'It can\'t be "done".', style)]
    async with open_harness() as harness:
        with pytest.raises(ModelError, match=r"rejected the request \(It can't be \"done\"\)"):
            await harness()
    assert (len(openai.requests), harness.spent.dollars) == (1, 0)


async def test_server_error_is_retried_and_charged(openai, style):
    openai.script = [ErrorEvent("server_error", style=style)]
    async with open_harness() as harness:
        assert (await harness()).text == "Hello."
    assert harness.spent.tokens > openai.requests[0].max_output_tokens
