import pytest

from babyagi.errors import SettingsError
from babyagi.models.local.endpoint import LocalEndpoint
from babyagi.models.local.ollama import find_endpoint
from tests.fakes.real_models import find_free_port
from tests.models.local.http_helpers import post_json, send_chat, serve_handler


class FakeOllama:
    def __init__(self):
        self.models = {}
        self.loaded_windows = {}
        self.oversized_models = set()
        self.context_window = 4096

    def add_model(self, name, parameter_billions, *capabilities, **extra):
        model_info = {"general.parameter_count": int(parameter_billions * 1e9), "llama.context_length": 131072}
        self.models[name] = {"capabilities": capabilities, "model_info": model_info, **extra}

    def handle_request(self, method, path, body):
        if path == "/api/tags":
            return 200, {"models": [{"name": name} for name in self.models]}, {}
        if path == "/api/ps":
            return (
                200,
                {"models": [{"name": name, "context_length": size} for name, size in self.loaded_windows.items()]},
                {},
            )
        name = body["model"] if ":" in body["model"] else f"{body['model']}:latest"
        if name not in self.models:
            return 404, {"error": f"model '{name}' not found"}, {}
        if path == "/api/show":
            return 200, self.models[name], {}
        if name in self.oversized_models:
            return 500, {"error": {"message": "model requires more system memory"}}, {}
        self.loaded_windows[name] = self.context_window
        return 200, {}, {}


@pytest.fixture
def ollama():
    fake = FakeOllama()
    with serve_handler(fake.handle_request) as fake.host:
        yield fake


def test_named_model_uses_loaded_context_window(ollama):
    ollama.add_model("seer:latest", 8, "completion", "tools", "vision")
    ollama.loaded_windows = {"seer:latest": 65536, "other:1b": 512}
    assert find_endpoint(ollama.host, "seer", None) == LocalEndpoint(
        f"http://{ollama.host}/v1",
        "ollama",
        "seer",
        4096,
        supports_tools=True,
        supports_images=True,
        is_small=False,
        truncates_prompt=True,
    )


@pytest.mark.parametrize(
    ("server_window", "requested_window", "expected_window"),
    [(4096, 3000, 3000), (4096, 32000, 4096), (None, None, 2048)],
)
def test_context_window_is_capped_by_server(ollama, server_window, requested_window, expected_window):
    ollama.add_model("a:1b", 1, "completion")
    ollama.context_window = server_window
    assert find_endpoint(ollama.host, None, requested_window).context_window == expected_window


def test_best_loadable_local_chat_model_is_selected(ollama):
    ollama.add_model("embedder:70b", 70, "embedding")
    ollama.add_model("giant:cloud", 400, "completion", "tools")
    ollama.add_model("renamed:latest", 400, "completion", "tools", remote_host="https://cloud.example")
    assert find_endpoint(ollama.host, None, None) is None
    assert not ollama.loaded_windows

    ollama.add_model("tiny:1b", 1, "completion", "tools")
    ollama.add_model("plain:27b", 27, "completion")
    ollama.add_model("able:8b", 8, "completion", "tools")
    ollama.add_model("able:14b", 14, "completion", "tools")
    for expected_model in ("able:14b", "able:8b", "plain:27b", "tiny:1b"):
        assert find_endpoint(ollama.host, None, None).model == expected_model
        ollama.oversized_models.add(expected_model)


def test_a_cloud_model_is_not_free_and_is_not_called(ollama):
    ollama.add_model("renamed:latest", 400, "completion", remote_host="https://cloud.example")
    endpoint = find_endpoint(ollama.host, "renamed", None)
    assert (endpoint.is_free, endpoint.context_window, endpoint.is_small) == (False, 131072, False)
    assert not ollama.loaded_windows


@pytest.mark.parametrize(
    ("name", "cause"),
    [("absent:3b", "ollama pull absent:3b"), ("embedder", "not a chat model"), ("huge", "more system memory")],
)
def test_unusable_named_model_raises_with_cause(ollama, name, cause):
    ollama.add_model("embedder:latest", 1, "embedding")
    ollama.add_model("huge:latest", 400, "completion")
    ollama.oversized_models.add("huge:latest")
    with pytest.raises(SettingsError, match=cause):
        find_endpoint(ollama.host, name, None)


@pytest.mark.parametrize(
    "host_template", [":{}", "0.0.0.0:{}", ' "127.0.0.1:{}" ', "http://127.0.0.1:{}/", "http://127.0.0.1:{}/v1"]
)
def test_host_is_parsed_like_ollama_and_bypasses_proxy(ollama, host_template, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{find_free_port()}")
    monkeypatch.setenv("no_proxy", "")
    ollama.add_model("a:1b", 1, "completion")
    assert (
        find_endpoint(host_template.format(ollama.host.split(":")[1]), None, None).base_url
        == f"http://{ollama.host}/v1"
    )


@pytest.mark.parametrize("host", ["127.0.0.1:port", "ftp://127.0.0.1", "[::1"])
def test_invalid_host_is_rejected(host):
    with pytest.raises(SettingsError, match="OLLAMA_HOST"):
        find_endpoint(host, None, None)


def test_closed_port_returns_none():
    assert find_endpoint(f"127.0.0.1:{find_free_port()}", "any", None) is None


@pytest.mark.parametrize("body", [b"<html>Welcome</html>", [], {"status": "ok"}])
def test_non_ollama_server_returns_none(body):
    with serve_handler(lambda *request: (200, body, {})) as host:
        assert find_endpoint(host, None, None) is None


@pytest.mark.integration
def test_real_ollama_is_detected_and_completes_chat(real_ollama):
    endpoint = find_endpoint(real_ollama.host, None, None)
    assert (endpoint.model, endpoint.context_window) == (f"{real_ollama.model}:latest", real_ollama.context_window)
    assert (endpoint.supports_tools, endpoint.supports_images, endpoint.is_small, endpoint.is_free) == (
        False,
        False,
        True,
        True,
    )
    assert "Paris" in send_chat(endpoint, "What is the capital of France?")["choices"][0]["message"]["content"]
    with pytest.raises(SettingsError, match="ollama pull absent"):
        find_endpoint(real_ollama.host, "absent", None)


@pytest.mark.integration
def test_context_window_matches_real_ollama_truncation(real_ollama, request):
    real_ollama.create_model("narrow", f"FROM {real_ollama.model}\nPARAMETER num_ctx 512\n")
    request.addfinalizer(lambda: real_ollama.run_cli("rm", "narrow"))
    post_json(
        find_endpoint(real_ollama.host, "narrow", None), "/api/generate", model="narrow", options={"num_ctx": 2048}
    )

    endpoint = find_endpoint(real_ollama.host, "narrow", None)

    assert endpoint.context_window == 512
    assert send_chat(endpoint, "word " * 1000, max_tokens=1)["usage"]["prompt_tokens"] in (511, 512)


@pytest.mark.integration
def test_model_copy_inherits_loaded_context_window(real_ollama, request):
    real_ollama.run_cli("cp", real_ollama.model, "copy")
    request.addfinalizer(lambda: real_ollama.run_cli("rm", "copy"))
    find_endpoint(real_ollama.host, real_ollama.model, None)
    assert find_endpoint(real_ollama.host, "copy", None).context_window == real_ollama.context_window
