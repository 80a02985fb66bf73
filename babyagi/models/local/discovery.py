"""Detects whether an OpenAI-compatible URL is an Ollama or llama.cpp server, whose context is often small."""

from contextlib import suppress
from dataclasses import replace
from pathlib import PureWindowsPath

import httpx2

from babyagi.models.client import is_small_model
from babyagi.models.local.endpoint import LocalEndpoint
from babyagi.models.providers import DEFAULT_MODEL
from babyagi.net.transport import get_http_options


def detect_local_endpoint(base_url: str, api_key: str, model: str, context_window: int | None) -> LocalEndpoint | None:
    root_url = base_url.removesuffix("/v1")
    headers = {"Authorization": f"Bearer {api_key}"}
    with (
        suppress(httpx2.HTTPError, httpx2.InvalidURL, ValueError, LookupError, TypeError),
        httpx2.Client(base_url=root_url, headers=headers, timeout=2, **get_http_options(base_url)) as http_client,
    ):
        if _has_response_field(http_client, "/api/version", "version"):
            from babyagi.models.local import ollama

            return ollama.find_endpoint(root_url, model, context_window, headers)
        if _has_response_field(http_client, "/props", "default_generation_settings"):
            return replace(fetch_llamacpp_endpoint(http_client, api_key, model, context_window), is_free=False)
    return None


def _has_response_field(http_client: httpx2.Client, path: str, field: str) -> bool:
    response = http_client.get(path)
    return response.is_success and f'"{field}":' in response.text


def fetch_llamacpp_endpoint(
    http_client: httpx2.Client, api_key: str, name: str, context_window: int | None
) -> LocalEndpoint:
    """Query the server through the authenticated `http_client`. `context_window` can only lower the server's limit."""
    props = http_client.get("/props").raise_for_status().json()
    model_entry = http_client.get("/v1/models").raise_for_status().json()["data"][0]
    metadata = model_entry["meta"]
    template_capabilities = props.get("chat_template_caps", {})
    if name == DEFAULT_MODEL:  # The server accepts any name. Its model id is an alias, or a POSIX or Windows path.
        name = PureWindowsPath(model_entry.get("id", name)).name
    return LocalEndpoint(
        base_url=f"{str(http_client.base_url).rstrip('/')}/v1",
        api_key=api_key,
        model=name,
        context_window=min(
            filter(None, (context_window, metadata["n_ctx_train"], props["default_generation_settings"]["n_ctx"]))
        ),
        supports_tools=bool(
            template_capabilities.get("supports_tools") and template_capabilities.get("supports_tool_calls")
        ),
        supports_images=props.get("modalities", {}).get("vision", False),
        is_small=is_small_model(metadata["n_params"]),
    )
