from dataclasses import replace
from pathlib import Path

import pytest

from babyagi.errors import ProviderError, SettingsError
from babyagi.models.embeddings import select_embedder
from babyagi.models.gateway import NativeToolsUnsupportedError
from babyagi.models.parsing import extract_json
from babyagi.models.providers import PROVIDERS, is_openai_url
from babyagi.settings import Settings
from tests.fakes.model import FakeError, FakeReply, make_tool_call_reply
from tests.models.harness import PROVIDER_API_KEY, SCHEMA, TOOL, open_harness, request_text


def get_response_format_type(request):
    return request.body.get("response_format", {}).get("type")


# For each provider, a predicate that is true for a request that it would reject.
REJECTION_RULES = {
    "azure": lambda request: request.path != "/openai/v1/chat/completions" or "max_tokens" in request.body,
    "dashscope": lambda request: get_response_format_type(request) == "json_object" and "JSON" not in request.text,
    "zhipu": lambda request: (
        get_response_format_type(request) == "json_schema" or request.body.get("tool_choice", "auto") != "auto"
    ),
    "siliconflow": lambda request: "max_tokens" not in request.body,
    "openrouter": lambda request: request.body.get("provider") != {"require_parameters": True},
    "deepseek": lambda request: (
        get_response_format_type(request) == "json_schema" or request.body.get("thinking") != {"type": "disabled"}
    ),
}


@pytest.mark.parametrize("name", REJECTION_RULES)
async def test_provider_gets_supported_options_and_no_openai_headers(
    model, secondary_server, provider_configurator, monkeypatch, name
):
    for variable in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(variable, "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: private")
    secondary_server.script = [{"answer": "yes"}, make_tool_call_reply("weather", city="Oslo"), "It snows."]
    async with open_harness(
        provider_configurator(
            name, secondary_server.url.removesuffix("/v1") if name == "azure" else secondary_server.url
        )
    ) as harness:
        assert (await harness(schema=SCHEMA, read=extract_json)).value == {"answer": "yes"}
        assert (await harness.run_tool_round_trip())[1].text == "It snows."
    assert not any(map(REJECTION_RULES[name], secondary_server.requests))
    assert all(
        request.body["model"] == "some-model" and "private" not in str(request.headers)
        for request in secondary_server.requests
    )
    assert not model.requests


async def test_openai_receives_organization_header(openai, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    await request_text()
    assert "org-1" in openai.requests[0].headers.values()


@pytest.mark.parametrize(
    ("name", "error_reply"),
    [
        ("dashscope", FakeError(400, "'response_format.type' must be text or json_object")),
        (
            "siliconflow",
            FakeError(400, body={"code": 20024, "message": "json_schema is not supported for this model."}),
        ),
        ("openrouter", FakeError(404, "No endpoints found that can handle the requested parameters.")),
    ],
)
async def test_rejected_schema_falls_back_to_json_mode(secondary_server, provider_configurator, name, error_reply):
    secondary_server.responder = lambda request: (
        error_reply if request.schema or REJECTION_RULES[name](request) else {"answer": "yes"}
    )
    async with open_harness(provider_configurator(name)) as harness:
        assert (await harness(schema=SCHEMA, read=extract_json)).value == {"answer": "yes"}
    assert get_response_format_type(secondary_server.requests[-1]) == "json_object"
    assert '"answer"' in secondary_server.requests[-1].last_text


@pytest.mark.parametrize(
    ("name", "error_reply"),
    [
        ("dashscope", FakeError(429, "You exceeded your current quota", "insufficient_quota", "insufficient_quota")),
        ("zhipu", FakeError(429, "High concurrency", "1302")),
        ("openrouter", FakeError(402, "In-flight budget exceeded", headers={"Retry-After": "0.001"})),
        ("openrouter", FakeReply(ending="error", error={"code": 502, "message": "Provider disconnected"})),
        ("openrouter", FakeError(200, "Provider returned error", 502)),
    ],
)
async def test_provider_transient_error_is_retried(secondary_server, provider_configurator, name, error_reply):
    secondary_server.script = [error_reply]
    assert await request_text(provider_configurator(name)) == "From the other."


@pytest.mark.parametrize(
    ("name", "error_reply"),
    [
        ("dashscope", FakeError(400, "Access denied", "Arrearage")),
        ("zhipu", FakeError(429, "余额不足", "1113")),
        ("siliconflow", FakeError(403, body={"code": 30001, "message": "Sorry, your account balance is insufficient"})),
        ("openrouter", FakeError(402, "Insufficient credits", headers={})),
        ("openrouter", FakeReply(ending="error", error={"code": 402, "message": "Insufficient credits"})),
        ("deepseek", FakeError(402, "Insufficient Balance", headers={})),
    ],
)
async def test_provider_no_credit_error_is_recognized(secondary_server, provider_configurator, name, error_reply):
    secondary_server.script = [error_reply]
    with pytest.raises(ProviderError, match="no credit left"):
        await request_text(provider_configurator(name))
    assert len(secondary_server.requests) == 1


async def test_gemini_has_no_native_tools(secondary_server, provider_configurator):
    async with open_harness(provider_configurator("gemini")) as harness:
        with pytest.raises(NativeToolsUnsupportedError):
            await harness(tools=[TOOL])
    assert not secondary_server.requests


async def test_ignored_schema_is_repeated_in_retry_prompt(secondary_server):
    secondary_server.script = ["Prose.", {"answer": "yes"}]
    async with open_harness("any", openai_base_url=secondary_server.url) as harness:
        assert (await harness(schema=SCHEMA, read=extract_json)).value == {"answer": "yes"}
    assert '"answer"' in secondary_server.requests[-1].last_text


@pytest.mark.parametrize(
    ("name", "expected_pattern"),
    [
        ("openrouter:a/b", "needs OPENROUTER_API_KEY"),
        ("azure:mine", "set AZURE_OPENAI_ENDPOINT"),
        ("gpt-6-luna", "needs OPENAI_API_KEY"),
        ("zhipu:", "names no model"),
        ("antropic:claude", "no provider antropic.*anthropic"),
        ("upstage:solar", "pip install langchain-upstage"),
        ("ollama:llama3", "No Ollama answers"),
        ("local:./missing.gguf", "missing.gguf"),
    ],
)
async def test_setup_error_names_the_remedy(name, expected_pattern):
    with pytest.raises(SettingsError, match=expected_pattern):
        async with open_harness(name):
            pass


async def test_colon_in_model_name_is_kept_at_custom_url(model):
    await request_text("qwen3:8b")
    await request_text("openai:meta:8b")
    assert [request.body["model"] for request in model.requests] == ["qwen3:8b", "meta:8b"]


async def test_dotenv_key_and_url_are_used_as_a_pair(model, secondary_server, monkeypatch):
    Path(".env").write_text(f"DASHSCOPE_API_KEY={PROVIDER_API_KEY}\nDASHSCOPE_BASE_URL={secondary_server.url}\n")
    monkeypatch.setenv("DASHSCOPE_API_KEY", "from-the-environment")
    await request_text("dashscope:qwen")
    assert secondary_server.requests[0].headers["authorization"] == f"Bearer {PROVIDER_API_KEY}"
    monkeypatch.delenv("DASHSCOPE_API_KEY")
    monkeypatch.setenv("DASHSCOPE_BASE_URL", model.url)
    with pytest.raises(SettingsError, match="belongs to another address"):
        await request_text("dashscope:qwen")


async def test_custom_base_url_receives_no_other_key(model, secondary_server, monkeypatch):
    await request_text("mine", clients={"mine": {"model": "any", "base_url": secondary_server.url}})
    assert secondary_server.requests[0].headers["authorization"] == "Bearer none"
    monkeypatch.setenv("ZAI_API_KEY", PROVIDER_API_KEY)
    with pytest.raises(SettingsError, match="is not sent to"):
        await request_text("mine", clients={"mine": {"model": "zhipu:glm", "base_url": secondary_server.url}})


async def test_embeddings_are_remote_only_with_openai_chat_model(openai, secondary_server, provider_configurator):
    zhipu_model = provider_configurator("zhipu", secondary_server.url.replace("127.0.0.1", "localhost"))
    for name, expected_embedder in [(None, "text-embedding-3-small"), (zhipu_model, "all-MiniLM-L6-v2")]:
        async with open_harness(name) as harness:
            assert (
                select_embedder(Settings.load(), is_chat_at_openai=is_openai_url(harness.client.base_url)).name
                == expected_embedder
            )


async def test_embeddings_respect_provider_batch_size(model, monkeypatch):
    monkeypatch.setitem(PROVIDERS, "dashscope", replace(PROVIDERS["dashscope"], domains=("127.0.0.1",)))
    model.max_batch_size = 10
    async with open_harness():
        assert len(await select_embedder(Settings.load()).embed(["text"] * 11)) == 11


async def test_embedding_response_may_omit_index_and_prompt_tokens(model):
    data = [{"embedding": [0.5], "index": 1}, {"embedding": [1.0]}]
    model.routes["/v1/embeddings"] = {"data": data, "usage": {"total_tokens": 2}}
    async with open_harness():
        assert await select_embedder(Settings.load()).embed(["a", "b"]) == [[1.0], [0.5]]


async def test_loopback_bypasses_proxy(model, secondary_server, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", secondary_server.url.removesuffix("/v1"))
    assert await request_text() == "Hello."


async def test_anthropic_compatible_gets_schema_in_prompt(secondary_server):
    secondary_server.script = [{"answer": "yes"}]
    client = {"model": "anthropic_compatible:claude", "base_url": secondary_server.url, "api_key": PROVIDER_API_KEY}
    async with open_harness("mine", clients={"mine": client}) as harness:
        assert (await harness(schema=SCHEMA, read=extract_json)).value == {"answer": "yes"}
    assert get_response_format_type(secondary_server.requests[0]) is None
    assert '"answer"' in secondary_server.requests[0].last_text
