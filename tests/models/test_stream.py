"""Provider-specific forms of a successful stream, and what each is charged."""

import asyncio

import pytest

from babyagi.errors import ModelError
from babyagi.models.local.endpoint import LOCAL_TIMEOUT_SECONDS
from babyagi.models.parsing import extract_json
from babyagi.models.pricing import Usage, look_up_pricing
from babyagi.models.providers import PROVIDERS
from tests.fakes.model import PRICE_RATES, FakeError, FakeReply, make_tool_call_reply
from tests.models.harness import SCHEMA, open_harness, request_text


@pytest.mark.parametrize(
    ("preceding_message", "expected_text"),
    [
        (("commentary", "I will write it now."), "# Report"),
        (("final_answer", "# Report"), "# Report"),
        ((None, "Summary."), "Summary.\n\n# Report"),
    ],
)
async def test_commentary_and_duplicate_messages_are_omitted(openai, preceding_message, expected_text):
    openai.responder = lambda request: FakeReply("# Report", preceding_messages=[preceding_message])
    pieces = []
    async with open_harness() as harness:
        assert (await harness(on_text=pieces.append)).text == (await harness()).text == "".join(pieces) == expected_text


@pytest.mark.parametrize("server_name", ["model", "openai"])
async def test_refusal_is_reported_without_retry(request, server_name):
    server = request.getfixturevalue(server_name)
    server.script = [FakeReply(refusal="I cannot help with that.")]
    with pytest.raises(ModelError, match="refused the request: I cannot help with that"):
        await request_text()
    assert len(server.requests) == 1


async def test_priority_tier_doubles_the_charge_and_later_reservations(openai):
    cache_details = {"input_tokens_details": {"cached_tokens": 500, "cache_write_tokens": 0}}
    openai.script = [FakeReply("Hello.", usage=(1000, 100), service_tier="priority", extra_usage=cache_details)]
    async with open_harness() as harness:
        standard_reservation = harness.client.compute_max_spend(1000, 100).dollars
        await harness()
    assert harness.spent.dollars == pytest.approx((500 * 0.2 + 500 * 0.02 + 100 * 1) / 1e6)
    assert harness.client.compute_max_spend(1000, 100).dollars == pytest.approx(2 * standard_reservation)


@pytest.mark.parametrize("options", [{"repeats_usage": True}, {"hidden_reasoning_tokens": 2000}])
async def test_running_totals_and_unlisted_reasoning_are_charged_once(model, options):
    model.script = [FakeReply("word " * 400, **options)]
    async with open_harness() as harness:
        await harness()
    assert harness.spent.dollars == pytest.approx(model.billed_dollars)


async def test_repeated_finish_reason_is_recognized_as_truncation(model):
    model.script = [FakeReply("The tower", ending="length", repeats_finish_reason=True), " is tall."]
    assert await request_text() == "The tower is tall."


async def test_rate_limit_after_output_is_charged(model):
    model.script = [FakeReply("Half", ending="error", error={"message": "Slow down", "code": "rate_limit_exceeded"})]
    async with open_harness() as harness:
        await harness()
    assert harness.spent.tokens > model.requests[0].max_output_tokens


@pytest.mark.parametrize(
    ("usage", "expected_dollars"),
    [
        ({"cost": 0.002}, 0.002),
        ({"cost": 0.001, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.02}}, 0.021),
    ],
)
async def test_openrouter_is_charged_its_reported_cost(
    secondary_server, provider_configurator, usage, expected_dollars
):
    secondary_server.script = [FakeReply("Hello.", extra_usage=usage, repeats_finish_reason=True)]
    async with open_harness(provider_configurator("openrouter"), price=PRICE_RATES) as harness:
        await harness()
    assert harness.spent.dollars == pytest.approx(expected_dollars)


@pytest.mark.parametrize("field", ["text", "reasoning"])
async def test_stream_past_the_output_limit_is_closed_and_charged_for_what_arrived(model, field):
    model.script = [FakeReply(**{field: "word " * 1_000_000}, ignores_output_limit=True)]
    async with open_harness() as harness:
        await harness()
        assert await asyncio.to_thread(model.disconnect_event.wait, 20)
    assert model.requests[0].max_output_tokens * 6 / 4 < harness.spent.tokens < model.requests[0].max_output_tokens * 4


async def test_server_that_ignores_the_output_limit_stays_within_the_budget(model):
    model.responder = lambda request: FakeReply(f"part{len(model.requests)} " * 20_000, ignores_output_limit=True)
    async with open_harness(budget=0.025) as harness:
        reply = await harness()
    assert reply.incomplete
    assert len(reply.text) / 4 * PRICE_RATES[2] / 1e6 < harness.spent.dollars <= 0.025


async def test_reply_without_usage_is_charged_by_its_size(model):
    model.script = [FakeReply("A plain sentence. " * 50, usage=False)]
    async with open_harness() as harness:
        await harness("Some source text. " * 500)
    assert model.billed_dollars < harness.spent.dollars < 1.6 * model.billed_dollars


async def test_hidden_reasoning_without_usage_is_charged_up_to_the_output_limit(openai):
    openai.script = [FakeReply("Hello.", usage=False)]
    async with open_harness() as harness:
        await harness()
    assert harness.spent.tokens > openai.requests[0].max_output_tokens


@pytest.mark.parametrize("is_streamed", [True, False])
async def test_json_truncated_by_reasoning_is_retried_with_a_higher_limit(model, is_streamed):
    first_reply = FakeReply('{"answer": "' + "y" * 900, ending="length", reasoning="hmm " * 3900 * is_streamed)
    model.script = [first_reply, {"answer": "yes"}]
    async with open_harness() as harness:
        assert (await harness(role="plan", schema=SCHEMA, read=extract_json)).value == {"answer": "yes"}
    assert [request.max_output_tokens for request in model.requests] == [4000, 16_000]


@pytest.mark.parametrize(
    ("provider", "name", "depth", "effort"),
    [
        ("zhipu", "glm-5.3", "normal", "low"),
        ("zhipu", "GLM-5.4", "deep", "high"),
        ("gemini", "gemini-3-pro", "deep", "medium"),
    ],
)
async def test_known_reasoning_model_gets_an_effort_and_reasoning_tokens(
    secondary_server, provider_configurator, provider, name, depth, effort
):
    provider_configurator(provider)
    await request_text(f"{provider}:{name}", depth=depth, temperature=0.5)
    body = secondary_server.requests[0].body
    assert (body["reasoning_effort"], body["max_tokens"], body["temperature"]) == (effort, 15_000, 0.5)


@pytest.mark.parametrize(("provider", "expected_echo"), [("zhipu", "Check Oslo."), ("openrouter", None)])
async def test_reasoning_is_sent_back_only_where_required(
    secondary_server, provider_configurator, provider, expected_echo
):
    secondary_server.script = [FakeReply(calls=[("weather", {"city": "Oslo"})], reasoning="Check Oslo.")]
    async with open_harness(provider_configurator(provider)) as harness:
        await harness.run_tool_round_trip()
    assert secondary_server.requests[1].messages[1].get("reasoning_content") == expected_echo


def test_zai_host_has_its_own_price_table():
    provider = PROVIDERS["zhipu"]
    tables = [provider.get_price_table(f"https://{host}/api/paas/v4") for host in provider.domains]
    china_dollars, zai_dollars = (look_up_pricing(table, "glm-5.4")[0](Usage(10_000, 1000)) for table in tables)
    assert zai_dollars > 1.1 * china_dollars


@pytest.mark.parametrize(("deployment", "chat_request_count"), [("gpt-6-luna", 0), ("custom-name", 1)])
async def test_azure_reasoning_model_uses_the_responses_api(
    secondary_server, provider_configurator, deployment, chat_request_count
):
    replies = iter([make_tool_call_reply("weather", city="Oslo"), "It snows."])
    error = FakeError(400, "Function tools with reasoning_effort are not supported. Please use /v1/responses instead.")
    secondary_server.responder = lambda request: next(replies) if request.path.endswith("/responses") else error
    provider_configurator("azure")
    async with open_harness(f"azure:{deployment}") as harness:
        assert (await harness.run_tool_round_trip())[1].text == "It snows."
    body = secondary_server.requests[-1].body
    assert len(secondary_server.requests) == chat_request_count + 2
    assert (body["store"], body["reasoning"]["effort"], body["include"]) == (
        False,
        "low",
        ["reasoning.encrypted_content"],
    )


async def test_union_schema_gets_a_root_type(model):
    async with open_harness() as harness:
        await harness(schema={"anyOf": [SCHEMA]})
    assert model.requests[0].schema == {"type": "object", "anyOf": [SCHEMA]}


async def test_union_schema_uses_json_mode_at_openai(openai):
    async with open_harness() as harness:
        await harness(schema={"anyOf": [SCHEMA]})
        await harness(schema=SCHEMA)
    assert [request.body["text"]["format"]["type"] for request in openai.requests] == ["json_object", "json_schema"]
    assert "anyOf" in openai.requests[0].last_text


async def test_large_open_weights_model_on_loopback_gets_the_local_timeout(model):
    async with open_harness("gemma-3-27b-it") as harness:
        assert harness.client.timeout == LOCAL_TIMEOUT_SECONDS
