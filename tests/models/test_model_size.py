import pytest

from babyagi.models.client import is_small_model, parse_parameter_count
from tests.models.harness import open_harness

SMALL_MODEL_NAMES = (
    "HuggingFaceTB/SmolLM2-1.7B-Instruct SmolLM2-135M-Q8_0.gguf qwen2.5:0.5b llama3.2:3b-q4_K_M gemma-3n-E4B-it"
)
OTHER_MODEL_NAMES = (
    "qwen3-30b-a3b hunyuan-a3b mixtral-8x3b Qwen2.5-7B-1M glm-4-1m llama3_8b gpt-6-luna minimax-m2 big-4bit run-9f3b"
)


@pytest.mark.parametrize("name", f"{SMALL_MODEL_NAMES} {OTHER_MODEL_NAMES}".split())
def test_size_is_parsed_from_model_name(name):
    assert is_small_model(parse_parameter_count(name)) == (name in SMALL_MODEL_NAMES.split())


@pytest.mark.parametrize(
    ("name", "setting_value", "is_small"), [("tiny-1b", "", True), ("tiny-1b", "false", False), ("mine", "true", True)]
)
async def test_local_small_model_has_zero_temperature_and_concurrency_one(
    model, monkeypatch, name, setting_value, is_small
):
    monkeypatch.setenv("BABYAGI_SMALL_MODEL", setting_value)
    async with open_harness(name) as harness:
        await harness()
    assert harness.client.is_small == is_small == (harness.client.limiter.max_concurrency == 1)
    assert model.requests[0].body.get("temperature") == (0 if is_small else None)


async def test_named_client_overrides_size_and_temperature(model, secondary_server):
    model.routes["/props"] = {"default_generation_settings": {"n_ctx": 8192}}
    model.routes["/v1/models"] = {"data": [{"meta": {"n_ctx_train": 8192, "n_params": 10**9}}]}
    clients = {
        "said": {"model": "any", "base_url": secondary_server.url, "small": True, "temperature": 0.7},
        "denied": {"model": "any", "small": False},
    }
    async with open_harness(clients=clients, roles={"execute": "said", "plan": "denied"}) as harness:
        await harness()
    assert [harness.gateway.clients[role].is_small for role in ("execute", "plan", "report")] == [True, False, True]
    assert secondary_server.requests[0].body["temperature"] == 0.7
