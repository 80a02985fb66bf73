"""Builds a `ModelClient` from a LangChain chat model, moving its request options under the gateway's control."""

import re
from typing import Any

from langchain_core.language_models import BaseChatModel

from babyagi import redaction
from babyagi.models.adapter import is_openai_model
from babyagi.models.claude import is_claude
from babyagi.models.client import DEFAULT_CONTEXT_WINDOW_TOKENS, ModelClient, is_small_model, parse_parameter_count
from babyagi.models.local.endpoint import LOCAL_TIMEOUT_SECONDS, LocalEndpoint
from babyagi.models.openai_client import copy_without_storage, get_display_url
from babyagi.models.pricing import Usage, look_up_pricing
from babyagi.models.providers import GENERIC_PROVIDER, Provider, get_provider_for_url, is_openai_url
from babyagi.models.stream import NON_STANDARD_TIERS
from babyagi.net.limiter import ConcurrencyLimiter
from babyagi.net.transport import is_loopback_url

PRICE_TABLE_BY_PROVIDER = {"google_genai": "google", "google_vertexai": "google", "xai": "x-ai"}


def build_client(llm: BaseChatModel, provider: Provider = GENERIC_PROVIDER) -> ModelClient:
    model_params = llm._get_ls_params()
    profile: dict[str, Any] = dict(llm.profile or {})
    client = ModelClient(
        name=model_params.get("ls_model_name") or type(llm).__name__,
        llm=llm,
        is_reasoning_model=bool(profile.get("reasoning_output")),
        temperature=getattr(llm, "temperature", None),
        supports_images=profile.get("image_inputs"),
        max_output_tokens=model_params.get("ls_max_tokens")
        or profile.get("max_output_tokens")
        or ModelClient.max_output_tokens,
    )
    client.is_small = is_small_model(parse_parameter_count(client.name))
    price_table = PRICE_TABLE_BY_PROVIDER.get(provider_name := model_params.get("ls_provider", ""), provider_name)
    if is_openai_model(llm):
        _configure_openai_client(client, provider, profile)
        if provider_name == "openai":  # Another server may charge anything for a model of the same name.
            price_table = client.provider.get_price_table(client.base_url)
    elif is_claude(llm) and not any(getattr(llm, name) for name in ("reasoning_effort", "output_config", "thinking")):
        client.reasoning_efforts = tuple(profile.get("reasoning_effort_levels", ()))
    if type(llm).bind_tools is BaseChatModel.bind_tools:
        client.unsupported_options.add("tools")
    client.price, context_window = look_up_pricing(price_table, client.name) if price_table else (None, None)
    if (service_tier := getattr(llm, "service_tier", None)) in NON_STANDARD_TIERS:
        client.update_reservation_factor(Usage(1000, 1000, service_tier=service_tier))
    client.context_window = min(
        filter(None, (context_window, profile.get("max_input_tokens"))), default=DEFAULT_CONTEXT_WINDOW_TOKENS
    )
    return client


def _configure_openai_client(client: ModelClient, provider: Provider, profile: dict[str, Any]) -> None:
    llm = client.llm
    assert is_openai_model(llm)
    redaction.register_secret(llm.root_async_client.api_key)
    client.base_url = get_display_url(llm.root_async_client)
    client.provider = get_provider_for_url(client.base_url) if provider is GENERIC_PROVIDER else provider
    client.unsupported_options.update(client.provider.unsupported_options)
    prefers_responses = is_openai_url(client.base_url) or (
        client.provider.supports_responses_api and client.is_reasoning_model
    )
    client.uses_responses_api = prefers_responses if llm.use_responses_api is None else llm.use_responses_api
    client.charges_for_cache_writes = is_openai_url(client.base_url) and "explicit" in profile.get("cache", {})
    client.sampling_options = {
        option: value for option in ("top_p", "stop") if (value := getattr(llm, option)) is not None
    }
    efforts = tuple(profile.get("reasoning_effort_levels", ()))
    if (pattern := client.provider.reasoning_model_pattern) and re.search(pattern, client.name, re.IGNORECASE):
        client.is_reasoning_model = True
        efforts = client.provider.reasoning_efforts
    if not (llm.reasoning or llm.reasoning_effort):
        # Chat Completions takes tools only without reasoning.
        client.reasoning_efforts = ("none",) if "none" in efforts and not client.uses_responses_api else efforts
    overrides: dict[str, Any] = dict.fromkeys(["temperature", "max_tokens", *client.sampling_options]) | {
        "use_responses_api": client.uses_responses_api
    }
    overrides |= {"stream_chunk_timeout": None, "extra_body": client.provider.extra_body | dict(llm.extra_body or {})}
    llm = copy_without_storage(llm) if client.uses_responses_api and llm.store is None else llm
    client.llm = llm.model_copy(update=overrides)


def switch_to_responses_api(client: ModelClient) -> None:
    """Reconfigure `client` after its model refused to combine tools and reasoning in Chat Completions."""
    client.llm = copy_without_storage(client.llm, is_reasoning_model=True).model_copy(
        update={"use_responses_api": True}
    )
    client.uses_responses_api = client.is_reasoning_model = True
    client.reasoning_efforts = client.reasoning_efforts or ("low", "medium")


def apply_endpoint_capabilities(client: ModelClient, endpoint: LocalEndpoint) -> None:
    """Override the capabilities inferred from the model's name with those that `endpoint` reports."""
    client.name = endpoint.model
    client.context_window = endpoint.context_window
    client.is_small = endpoint.is_small
    client.is_free = endpoint.is_free
    client.supports_images = endpoint.supports_images
    client.truncates_prompts = endpoint.truncates_prompt
    client.reasoning_efforts = ()
    if not endpoint.supports_tools:
        client.unsupported_options.add("tools")
    client.is_local = endpoint.is_free or is_loopback_url(endpoint.base_url)


def apply_local_model_defaults(client: ModelClient) -> None:
    """Limit a local server to 1 request and the local timeout; default a small model's temperature to 0."""
    if client.is_local or (client.is_small and is_loopback_url(client.base_url)):
        client.is_local = True
        client.limiter = ConcurrencyLimiter(1)
        client.timeout = LOCAL_TIMEOUT_SECONDS
    elif parse_parameter_count(client.name) and is_loopback_url(
        client.base_url
    ):  # Open weights, as in LM Studio or vLLM.
        client.timeout = max(client.timeout, LOCAL_TIMEOUT_SECONDS)  # A queued request receives nothing while it waits.
    if client.is_small and client.temperature is None:
        client.temperature = 0
