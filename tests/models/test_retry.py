import asyncio
import time
from email.utils import formatdate

import pytest

from babyagi.errors import ModelError, ProviderError, RequestTooLargeError, SettingsError
from babyagi.models.registry import create_gateway
from babyagi.models.retry import MAX_ATTEMPTS
from babyagi.net.limiter import ConcurrencyLimiter
from babyagi.settings import Settings
from tests.fakes.model import API_KEY, FakeError, FakeReply, count_fake_tokens
from tests.fakes.real_models import find_free_port
from tests.models.harness import open_harness, request_text


@pytest.mark.parametrize(
    "error_reply",
    [
        FakeError(429, code="rate_limit_exceeded"),
        FakeError(429, code="slow_down"),
        *(FakeError(status) for status in (408, 409, 500, 502, 503, 529)),
        *(FakeReply("Half a rep", ending=ending) for ending in ("reset", "drop", "error", "stall")),
        FakeReply(ending="error", error={"message": "Slow down", "code": "rate_limit_exceeded"}),
    ],
    ids=repr,
)
async def test_transient_error_is_retried_and_partial_text_discarded(model, error_reply):
    model.script = [error_reply]
    async with open_harness() as harness:
        harness.client.timeout = 0.3 if getattr(error_reply, "ending", "") == "stall" else 60
        assert (await harness()).text == "Hello."
    assert "to try again" in harness.notices
    assert harness.spent.dollars >= model.billed_dollars - 1e-12


@pytest.mark.parametrize(
    ("build_headers", "expected_seconds"),
    [
        (lambda: {"Retry-After": "2"}, 2),
        (lambda: {"retry-after-ms": "1500", "Retry-After": "9"}, 1.5),
        (lambda: {"Retry-After": formatdate(time.time() + 60, usegmt=True)}, pytest.approx(59, abs=3)),
    ],
)
async def test_retry_after_header_sets_delay(model, monkeypatch, build_headers, expected_seconds):
    delays = []
    original_sleep = asyncio.sleep
    monkeypatch.setattr(ConcurrencyLimiter, "throttle", lambda self, delay: None)
    monkeypatch.setattr(
        asyncio, "sleep", lambda delay: original_sleep(0 if delay > 1 and not delays.append(delay) else delay)
    )
    async with open_harness() as harness:
        model.script = [FakeError(429, code="rate_limit_exceeded", headers=build_headers())] * 2
        assert (await harness()).text == "Hello."
    assert delays == [expected_seconds] * 2
    assert "is rate-limited; waiting" in harness.notices
    assert harness.spent.dollars == pytest.approx(model.billed_dollars)


async def test_persistent_rate_limit_raises_provider_error(model):
    model.responder = lambda request: FakeError(429, code="rate_limit_exceeded")
    with pytest.raises(ProviderError, match="keeps failing"):
        await request_text()
    assert len(model.requests) == MAX_ATTEMPTS


async def test_low_concurrency_limit_completes_all_requests(model):
    active_requests = []

    def reject_concurrent_requests(request):
        active_requests.append(request)
        is_concurrent = len(active_requests) > 1
        time.sleep(0.003)
        active_requests.pop()
        return FakeError(429, code="rate_limit_exceeded") if is_concurrent else "Hello."

    model.responder = reject_concurrent_requests
    async with open_harness() as harness:
        assert {reply.text for reply in await asyncio.gather(*(harness() for _ in range(16)))} == {"Hello."}


@pytest.mark.parametrize(
    "code",
    [
        "insufficient_quota",
        "credit_balance_exhausted",
        "project_spend_limit_exceeded",
        "organization_usage_limit_exceeded",
        "billing_not_active",
    ],
)
async def test_no_credit_error_is_not_retried(model, code):
    model.script = [FakeError(429, code=code, type=code if code == "billing_not_active" else "insufficient_quota")]
    with pytest.raises(ProviderError, match=r"no credit left.*billing"):
        await request_text()
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("error_reply", "error_class", "expected_pattern"),
    [
        (FakeError(400, "Your prompt was flagged"), ModelError, "Your prompt was flagged"),
        (FakeError(401, f"Incorrect API key {API_KEY}"), SettingsError, r"\[key\].*check OPENAI_API_KEY"),
        (FakeError(403, "Country not supported"), SettingsError, "Country not supported"),
        (FakeError(404, code="model_not_found"), SettingsError, "does not serve fake-1.*LLM_MODEL"),
        (FakeError(400, body=[{"error": {"message": "In a list"}}]), ModelError, r"\(In a list\)"),
        (FakeReply(ending="error", error={"message": "No", "type": "invalid_request_error"}), ModelError, r"\(No\)"),
    ],
)
async def test_permanent_error_is_reported_and_not_retried(model, error_reply, error_class, expected_pattern):
    model.script = [error_reply]
    with pytest.raises(error_class, match=expected_pattern):
        await request_text()
    assert len(model.requests) == 1


async def test_unreachable_url_is_reported_without_password(model):
    base_url = f"http://127.0.0.1:{find_free_port()}/v1"
    with pytest.raises(ProviderError, match=f"cannot be reached at {base_url}"):
        await request_text(openai_base_url=base_url.replace("//", "//me:hush@"))


@pytest.mark.parametrize("message", ["This model's maximum context length is 8000 tokens.", "Too long."])
async def test_context_overflow_reduces_context_window(model, message):
    overflow_error = FakeError(400, message, "context_length_exceeded")
    model.responder = lambda request: (
        overflow_error if count_fake_tokens(request.text) + request.max_output_tokens > 8000 else "Fits."
    )
    async with open_harness() as harness:
        assert (await harness.request_with_material("word " * 20_000)).text == "Fits."
        initial_request_count = len(model.requests)
        assert (await harness.request_with_material("word " * 20_000)).text == "Fits."
    assert len(model.requests) == initial_request_count + 1
    assert all("THE OBJECTIVE" in request.text for request in model.requests)


async def test_failed_overflow_retry_keeps_context_window(model):
    model.responder = lambda request: FakeError(413, "Request too large")
    async with open_harness() as harness:
        max_prompt_tokens = harness.gateway.get_max_prompt_tokens("execute")
        with pytest.raises(RequestTooLargeError):
            await harness("word " * 500)
        assert harness.gateway.get_max_prompt_tokens("execute") == max_prompt_tokens


async def test_rejected_output_limit_is_reduced(model):
    model.responder = lambda request: (
        FakeError(400, "max_tokens must be at most 2048") if request.max_output_tokens > 2048 else "Short."
    )
    assert await request_text() == "Short."


async def test_fallback_replaces_client_for_rest_of_run(model):

    model.responder = lambda request: FakeError(503) if request.body["model"] == "fake-1" else "Spare."
    async with open_harness(fallback="spare") as harness:
        assert (await harness()).text == "Spare."
        initial_request_count = len(model.requests)
        harness.gateway = await create_gateway(Settings.load(), fallback="spare")
        assert (await harness(role="plan")).text == "Spare."
    assert len(model.requests) == initial_request_count + 1
    assert harness.notices.count("spare takes over") == 1


async def test_invalid_key_does_not_trigger_fallback(model):
    with pytest.raises(SettingsError, match="refused the key"):
        await request_text(fallback="spare", openai_api_key="sk-another-0123456789")


async def test_cancelled_waiter_wakes_next_waiter():
    limiter = ConcurrencyLimiter(1)
    acquired_names = []

    async def acquire_and_record(name):
        async with limiter.acquire_slot():
            acquired_names.append(name)

    async with limiter.acquire_slot():
        tasks = [asyncio.create_task(acquire_and_record(name)) for name in "abc"]
        await asyncio.sleep(0)
    tasks[0].cancel()
    await asyncio.wait(tasks, timeout=5)
    assert acquired_names == ["b", "c"]


def test_rate_limited_run_resumes_without_repeating_tasks(model, command):
    def respond_by_role(request):
        if request.role == "plan":
            return {"tasks": ["A", "B"]} if request is model.requests[0] else {"tasks": []}
        return (
            FakeError(429, code="rate_limit_exceeded")
            if request.task == "B" and is_rate_limited
            else f"Did {request.task}"
        )

    model.responder = respond_by_role
    is_rate_limited = True
    first_result = command("--objective", "Letters", "--workers", 1)
    assert first_result.status == 1 and "babyagi resume" in first_result.err
    is_rate_limited = False
    assert command("resume").status == 0
    assert [request.task for request in model.requests if request.task] == ["A", *["B"] * (MAX_ATTEMPTS + 1)]
