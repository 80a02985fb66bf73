import asyncio
import time
from pathlib import Path

import pytest

import babyagi
from babyagi.errors import SettingsError
from babyagi.models.client_config import ClientSpec
from babyagi.models.registry import create_gateway
from babyagi.settings import Settings
from tests.models.harness import open_harness, request_text


@pytest.fixture
def config_file(model, secondary_server, monkeypatch):
    secondary_server.api_key = "strong-key-0123456789"
    monkeypatch.setenv("STRONG_KEY", secondary_server.api_key)
    lines = ["[clients.strong]", 'model = "big"', f'base_url = "{secondary_server.url}"', 'api_key = "${STRONG_KEY}"']
    lines += ["price = [2, 1, 8]", "window = 9000", "temperature = 0.25", "[roles]", 'plan = "strong"']
    Path("babyagi.toml").write_text("\n".join(lines), encoding="utf-8-sig", newline="\r\n")


async def test_each_role_uses_its_client_and_price(config_file, model, secondary_server):
    async with open_harness() as harness:
        assert [(await harness(role=role)).text for role in ("plan", "order")] == ["From the other."] * 2
        assert harness.spent.dollars == pytest.approx(secondary_server.billed_dollars * 5)
        assert [(await harness(role=role)).text for role in ("execute", "report")] == ["Hello."] * 2
    assert (secondary_server.requests[0].body["temperature"], harness.gateway.clients["plan"].context_window) == (
        0.25,
        9000,
    )


async def test_arguments_override_configured_roles(config_file):
    async with open_harness(model="flagged") as harness:
        assert {client.name for client in harness.gateway.clients.values()} == {"flagged"}
    async with open_harness(
        clients={"x": ClientSpec(model="coded")}, roles={"plan": "x", "fallback": "strong"}
    ) as harness:
        assert (harness.gateway.clients["plan"].name, harness.gateway.fallback.name) == ("coded", "big")
        assert harness.gateway.clients["plan"].price is None  # BABYAGI_PRICE is the main model's.


def test_chat_model_returns_langchain_model(config_file):
    assert babyagi.chat_model("strong").invoke("Hi").text == "From the other."
    assert babyagi.chat_model().invoke("Hi").text == "Hello."


@pytest.mark.parametrize(
    ("config_text", "expected_pattern"),
    [
        ('[clients.a]\nmodle = "x"', "client a in babyagi.toml has an unknown key, modle: use model"),
        ("[clients.a]\nwindow = 5000", "needs a valid model"),
        ('[clients.a]\nmodel = "x"\nprice = 3', "needs a valid price"),
        ('[clients.a]\nmodel = "x"\nprice = [1, 2]', "input,cached,output"),
        ('[clients.a]\nmodel = "x"\napi_key = "${MISSING}"', "needs MISSING"),
        ('[clients.a]\nmodel = "x"\napi_key = "two words"', "paste it again"),
        ('[clients.a]\nmodel = "x"\nbase_url = "localhost:1"', "should start with http"),
        ('[clients]\na = "x"', "should be a table"),
        ('[roles]\nplanner = "x"', "no role planner"),
        ("[roles]\nplan = 3", "should name a client"),
    ],
)
async def test_invalid_config_error_names_the_cause(model, config_text, expected_pattern):
    Path("babyagi.toml").write_text(config_text)
    with pytest.raises(SettingsError, match=expected_pattern):
        await request_text("a")


async def test_concurrent_runs_share_client_and_limiter(model):
    active_requests = []
    concurrency_samples = []
    clients = {"slow": {"model": "slow", "concurrency": 2}}

    def record_concurrency(request):
        active_requests.append(request)
        concurrency_samples.append(len(active_requests))
        time.sleep(0.01)
        active_requests.pop()
        return "Hello."

    async def get_client_in_run():
        async with open_harness("slow", clients=clients) as harness:
            await harness()
            return (await create_gateway(Settings.load(), "slow", clients=clients)).clients["execute"]

    model.responder = record_concurrency
    assert len(set(await asyncio.gather(*(get_client_in_run() for _ in range(8))))) == 1
    assert max(concurrency_samples) <= 2
