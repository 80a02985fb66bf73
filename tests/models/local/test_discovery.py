from pathlib import Path

import pytest
from langchain_openai import ChatOpenAI

from babyagi import BabyAGI
from babyagi.events import Notice, Progress
from babyagi.models.local import embedded
from babyagi.models.local.endpoint import LocalEndpoint
from tests.fakes.real_models import MODEL_CACHE_DIRECTORY, SMALLEST_MODEL
from tests.models.harness import open_harness


@pytest.fixture
def ollama(secondary_server):
    secondary_server.routes = {
        "/api/version": {"version": "0.30.0"},
        "/api/tags": {"models": [{"name": "tiny:1b"}]},
        "/api/show": {"capabilities": ["completion"], "model_info": {"general.parameter_count": 10**9}},
        "/api/ps": {"models": [{"name": "tiny:1b", "context_length": 4096}]},
    }
    return secondary_server


@pytest.mark.parametrize("configuration", ["unnamed", "named", "address", "own"])
async def test_ollama_model_is_small_free_and_limited_to_context_window(ollama, configuration):
    options = {
        "unnamed": {"ollama_host": ollama.url},
        "named": {"llm": "ollama:tiny:1b", "ollama_host": ollama.url},
        "address": {"llm": "tiny:1b", "openai_base_url": ollama.url, "context_tokens": 100_000},
        "own": {"llm": ChatOpenAI(model="tiny:1b", base_url=ollama.url, api_key="ollama")},
    }
    async with open_harness(**options[configuration], budget=0.01) as harness:
        await harness.request_with_material("1234567890" * 5000)
    client = harness.client
    request = ollama.requests[-1]
    assert (client.is_small, client.is_free, client.supports_images, client.limiter.max_concurrency) == (
        True,
        True,
        False,
        1,
    )
    assert "tools" in client.unsupported_options
    assert "THE OBJECTIVE" in request.text
    assert 2000 < len(request.text) < 4096 - request.body["max_tokens"]  # Each digit is a token.
    assert harness.spent.local_seconds > 0 == harness.spent.dollars
    assert ("Using tiny:1b in Ollama" in harness.notices) == (configuration == "unnamed")


async def test_llama_cpp_context_window_is_detected_at_custom_url(secondary_server):
    secondary_server.routes = {
        "/props": {"default_generation_settings": {"n_ctx": 2048}},
        "/v1/models": {"data": [{"meta": {"n_ctx_train": 32768, "n_params": 8 * 10**9}}]},
    }
    async with open_harness("any", openai_base_url=secondary_server.url) as harness:
        assert (harness.client.context_window, harness.client.is_small, harness.client.is_free) == (2048, False, False)


async def test_llama_cpp_model_name_is_detected_when_unset(secondary_server):
    secondary_server.routes = {
        "/props": {"default_generation_settings": {"n_ctx": 2048}},
        "/v1/models": {"data": [{"id": "/models/qwen.gguf", "meta": {"n_ctx_train": 32768, "n_params": 8 * 10**9}}]},
    }
    async with open_harness(model=None, openai_base_url=secondary_server.url) as harness:
        assert harness.client.name == "qwen.gguf"


async def test_fallback_to_embedded_model_reports_download_progress(secondary_server, monkeypatch):
    def fake_start_server(name, cache_directory, context_window, on_progress):
        for bytes_done in range(10_001):
            on_progress("Downloading", bytes_done, 10_000)
        return LocalEndpoint(
            secondary_server.url, "key", name, 8192, supports_tools=False, supports_images=False, is_small=True
        )

    monkeypatch.setattr(embedded, "start_server", fake_start_server)
    async with open_harness() as harness:
        assert (await harness()).text == "From the other."
    progress_values = [event.done for event in harness.events if isinstance(event, Progress)]
    assert (progress_values[0], progress_values[-1], len(progress_values)) == (0, 10_000, 201)
    user_events = [event for event in harness.events if isinstance(event, Notice | Progress)]
    assert "To use another, stop" in user_events[0].text  # The notice precedes the download.
    assert f"Using {embedded.DEFAULT_MODEL}" in harness.notices


@pytest.mark.integration
@pytest.mark.parametrize("server", ["ollama", "ollama's address", "embedded"])
def test_loop_runs_end_to_end_on_real_local_model(request, monkeypatch, web, server):
    if server == "embedded":
        monkeypatch.setattr("platformdirs.user_cache_path", lambda name: MODEL_CACHE_DIRECTORY)
        settings = {"model": f"local:{SMALLEST_MODEL}"}
    elif server == "ollama":
        settings = {"ollama_host": request.getfixturevalue("real_ollama").host}
    else:
        ollama_server = request.getfixturevalue("real_ollama")
        settings = {"model": ollama_server.model, "openai_base_url": f"http://{ollama_server.host}/v1"}
    Path("lighthouse.txt").write_text("The Skarv lighthouse was built in 1874 by Ingrid Holm.\n")
    question = "Who built the Skarv lighthouse?"
    agent = BabyAGI(files=["lighthouse.txt"], max_tasks=3, **settings)
    planned_run = agent.run(question)  # The smallest model's plans are valid, but not always sensible.
    assert {task.state for task in planned_run.tasks} >= {"done"}
    run = agent.run(question, initial_task=question, table_name="afresh")
    assert "Ingrid Holm" in run.report.partition("## Notes")[0]
    assert any("lighthouse.txt" in source["address"] for source in run.sources)
    assert "small" in run.report
    assert run.cost == 0 < run.spend.local_seconds
