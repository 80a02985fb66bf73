"""Selects a model on a running Ollama server and detects its effective context window."""

import contextlib
import ipaddress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import httpx2

from babyagi.errors import SettingsError
from babyagi.models.client import is_small_model, parse_parameter_count
from babyagi.models.local.endpoint import LocalEndpoint
from babyagi.net.transport import get_http_options, is_loopback_url

_DEFAULT_PORT = 11434
_FALLBACK_CONTEXT_TOKENS = 2048  # Ollama's smallest historical default, used if it reports no context length.
_LOAD_TIMEOUT_SECONDS = 330  # Just over Ollama's own 5-minute load timeout, whose error gives the cause.
_WILDCARD_TO_LOOPBACK = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}


@dataclass(frozen=True)
class _OllamaModel:
    name: str
    details: dict[str, Any]  # The response of /api/show.

    def has_capability(self, capability: str) -> bool:
        return capability in self.details.get("capabilities", ["completion"])

    def get_info_value(self, suffix: str) -> int:
        model_info = self.details.get("model_info") or {}
        return next((int(value) for key, value in model_info.items() if key.partition(".")[2] == suffix), 0)

    @property
    def is_chat_model(self) -> bool:
        return self.has_capability("completion") and not self.has_capability("embedding")

    @property
    def is_cloud_model(self) -> bool:
        return bool(self.details.get("remote_host")) or self.name.lower().endswith((":cloud", "-cloud"))

    @property
    def is_small(self) -> bool:
        return is_small_model(self.get_info_value("parameter_count") or parse_parameter_count(self.name))


def find_endpoint(
    host: str, model: str | None, context_window: int | None, headers: dict[str, str] | None = None
) -> LocalEndpoint | None:
    """Find a chat model on an Ollama server. Blocks while the model loads.

    Args:
        host: The server, in the format of OLLAMA_HOST.
        model: The model name, or None for the best local chat model that loads.
        context_window: An upper limit on Ollama's context window, in tokens.
        headers: Extra HTTP headers.

    Returns:
        The endpoint, or None if `host` is not an Ollama server, or `model` is None and no model is usable.

    Raises:
        SettingsError: `host` is invalid, or `model` is missing or unusable.
    """
    base_url = _parse_host(host)
    is_local = is_loopback_url(base_url)
    with httpx2.Client(base_url=base_url, headers=headers, timeout=30, **get_http_options(base_url)) as http_client:
        try:
            listing = http_client.get("/api/tags", timeout=httpx2.Timeout(3, connect=0.5 if is_local else 3)).json()
            installed_names = [entry["name"] for entry in listing["models"] or [] if not entry.get("remote_host")]
        except httpx2.HTTPError, ValueError, LookupError, TypeError:
            return None
        if model:
            return _create_endpoint(http_client, _fetch_model(http_client, model), context_window)
        for candidate in _rank_models(http_client, installed_names):
            with contextlib.suppress(SettingsError):  # A larger model may not fit in memory.
                return _create_endpoint(http_client, candidate, context_window)
        return None


def _parse_host(host: str) -> str:
    text = host.strip().strip("\"'").strip()
    with contextlib.suppress(ValueError):
        text = f"[{ipaddress.IPv6Address(text)}]"
    has_scheme = "://" in text
    try:
        parts = urlsplit(text if has_scheme else f"http://{text}")
        if parts.scheme not in ("http", "https"):
            raise ValueError("it is neither http nor https")
        url = httpx2.URL(
            scheme=parts.scheme,
            userinfo=parts.netloc.rpartition("@")[0].encode(),
            host=_WILDCARD_TO_LOOPBACK.get(parts.hostname or "", parts.hostname),
            port=parts.port or (None if has_scheme else _DEFAULT_PORT),
            path=parts.path.rstrip("/").removesuffix("/v1"),
        )
    except (ValueError, httpx2.InvalidURL) as error:
        raise SettingsError(f"OLLAMA_HOST is not an address such as 127.0.0.1:{_DEFAULT_PORT}: {error}") from error
    return str(url)


def _request_json(
    http_client: httpx2.Client, path: str, model: str, body: dict[str, Any] | None, timeout_seconds: int = 30
) -> dict[str, Any]:
    try:
        response = http_client.request("GET" if body is None else "POST", path, json=body, timeout=timeout_seconds)
        if response.status_code == 404:
            raise SettingsError(f"Ollama does not have the model {model}. Get it with: ollama pull {model}")
        if response.is_error:
            raise SettingsError(f"Ollama cannot serve {model} (HTTP {response.status_code}): {response.text[:500]}")
        return dict(response.json())
    except (httpx2.HTTPError, ValueError) as error:
        raise SettingsError(f"Ollama stopped answering when asked for {model}: {error}") from error


def _fetch_model(http_client: httpx2.Client, name: str) -> _OllamaModel:
    return _OllamaModel(name, _request_json(http_client, "/api/show", name, {"model": name}))


def _rank_models(http_client: httpx2.Client, names: list[str]) -> list[_OllamaModel]:
    models = []
    for name in names:
        with contextlib.suppress(SettingsError):  # Skip a broken model.
            models.append(_fetch_model(http_client, name))
    return sorted(
        (model for model in models if model.is_chat_model and not model.is_cloud_model),
        key=lambda model: (not model.is_small, model.has_capability("tools"), model.get_info_value("parameter_count")),
        reverse=True,
    )


def _create_endpoint(http_client: httpx2.Client, model: _OllamaModel, context_window: int | None) -> LocalEndpoint:
    if not model.is_chat_model:
        raise SettingsError(f"Ollama's {model.name} is not a chat model. See the others with: ollama list")
    server_window = (
        model.get_info_value("context_length") if model.is_cloud_model else _probe_context_window(http_client, model)
    )
    return LocalEndpoint(
        base_url=f"{str(http_client.base_url).rstrip('/')}/v1",
        api_key="ollama",
        model=model.name,
        context_window=min(filter(None, (server_window, context_window)), default=_FALLBACK_CONTEXT_TOKENS),
        supports_tools=model.has_capability("tools"),
        supports_images=model.has_capability("vision"),
        is_small=model.is_small,
        is_free=not model.is_cloud_model,
        truncates_prompt=not model.is_cloud_model,
    )


def _probe_context_window(http_client: httpx2.Client, model: _OllamaModel) -> int:
    # Another client may have loaded the model with a different window, so reload it through the API that we use.
    probe_request = {"model": model.name, "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}
    _request_json(http_client, "/v1/chat/completions", model.name, probe_request, _LOAD_TIMEOUT_SECONDS)
    loaded_models = _request_json(http_client, "/api/ps", model.name, None).get("models") or []
    name_matches = [
        entry
        for entry in loaded_models
        if entry["name"].lower() in (model.name.lower(), f"{model.name.lower()}:latest")
    ]
    # A copied model is listed under the name with which it was first loaded.
    signature_matches = [
        entry for entry in loaded_models if _get_model_signature(entry) == _get_model_signature(model.details)
    ]
    return min(
        (int(entry.get("context_length") or _FALLBACK_CONTEXT_TOKENS) for entry in name_matches or signature_matches),
        default=_FALLBACK_CONTEXT_TOKENS,
    )


def _get_model_signature(description: dict[str, Any]) -> list[str | None]:
    return [description.get("details", {}).get(detail) for detail in ("family", "parameter_size")]
