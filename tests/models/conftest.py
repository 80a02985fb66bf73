from dataclasses import replace

import pytest

from babyagi.models.providers import PROVIDERS
from tests.fakes.model import FakeModel
from tests.models.harness import PROVIDER_API_KEY


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr("babyagi.models.retry.INITIAL_BACKOFF_SECONDS", 0.0001)


@pytest.fixture
def secondary_server():
    """A second server, which accepts any key and is not named by any environment variable."""
    server = FakeModel(lambda request: "From the other.")
    server.api_key = None
    yield server
    server.close()


@pytest.fixture
def provider_configurator(secondary_server, monkeypatch):
    """A function that configures `secondary_server` as a provider with its own key."""

    def configure_provider(name, base_url=secondary_server.url):
        secondary_server.api_key = PROVIDER_API_KEY
        monkeypatch.setenv(PROVIDERS[name].key_variables[-1], PROVIDER_API_KEY)
        monkeypatch.setenv(PROVIDERS[name].base_url_variable, base_url)
        return f"{name}:some-model"

    return configure_provider


@pytest.fixture
def openai(model, monkeypatch):
    """The fake model, treated as OpenAI's own host, with only the base URL and key set."""
    monkeypatch.setitem(PROVIDERS, "openai", replace(PROVIDERS["openai"], domains=("127.0.0.1",)))
    for name in ("LLM_MODEL", "BABYAGI_PRICE", "EMBEDDING_MODEL"):
        monkeypatch.delenv(name)
    return model
