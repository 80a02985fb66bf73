"""Resolves settings, client names and LangChain models to a `Gateway`."""

import asyncio
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, get_args

from langchain_core.language_models import BaseChatModel

from babyagi.errors import SettingsError
from babyagi.events import Event
from babyagi.models.client import ModelClient
from babyagi.models.client_builder import apply_endpoint_capabilities, apply_local_model_defaults, build_client
from babyagi.models.client_config import (
    ClientLike,
    ClientSpec,
    ModelConfig,
    load_model_config,
    validate_clients,
    validate_roles,
)
from babyagi.models.client_config import Model as Model
from babyagi.models.factory import create_model, get_default_model, prepare_custom_model
from babyagi.models.gateway import Gateway, Role
from babyagi.models.pricing import create_fixed_price
from babyagi.net.limiter import ConcurrencyLimiter
from babyagi.run import Run, get_current_run
from babyagi.run.shared_cache import SharedCache
from babyagi.settings import ARGUMENT_SOURCE, Settings

EMPTY_MAPPING: Mapping[str, Any] = MappingProxyType({})
CLIENT_SETTINGS = ("openai_api_key", "openai_base_url", "ollama_host", "temperature", "timeout")
_CONFIG_CACHE = SharedCache[ModelConfig]()
_CLIENT_CACHE = SharedCache[tuple[tuple[ModelClient, list[str]], BaseChatModel | None]]()


async def create_gateway(
    settings: Settings,
    llm: Model | None = None,
    fallback: Model | None = None,
    *,
    clients: Mapping[str, ClientLike] = EMPTY_MAPPING,
    roles: Mapping[str, Model] = EMPTY_MAPPING,
) -> Gateway:
    """Create the gateway for the current run, which receives any setup notices.

    Runs that are open at the same time share each client and its concurrency limiter, so later calls are cheap.

    Args:
        settings: The run's settings, which name the default model.
        llm: The model for every role that `roles` omits. Overrides the roles in babyagi.toml.
        fallback: The model that replaces a client that keeps failing.
        clients: Named clients, added to those in babyagi.toml.
        roles: A model or client name per role.

    Returns:
        A gateway with one client per role.

    Raises:
        SettingsError: A model cannot be set up, or `settings.budget` is set and a model has no price.
    """
    run = get_current_run()
    file_config = await _CONFIG_CACHE.get_or_create(run, run.id, load_model_config)
    named_clients = file_config.clients | validate_clients(clients)
    main_model = llm or get_default_model(settings)
    is_model_explicit = llm or ("model" in settings.origins and settings.origins["model"].source == ARGUMENT_SOURCE)
    model_by_role = ({} if is_model_explicit else file_config.roles) | validate_roles(roles)
    fallback_model = fallback or roles.get("fallback") or settings.fallback_model or file_config.roles.get("fallback")

    async def resolve_client(model: Model) -> ModelClient:
        if not isinstance(model, Model):
            raise SettingsError(f"A model is a name or a LangChain chat model, not {type(model).__name__}.")
        named_client = named_clients.get(model) if isinstance(model, str) else None
        # BABYAGI_PRICE, BABYAGI_CONTEXT_TOKENS and BABYAGI_SMALL_MODEL describe one model.
        is_main_model = model == settings.model or (
            model is main_model and not named_client and not isinstance(model, ClientSpec)
        )
        return await _get_client(run, settings, named_client or model, is_main_model)

    client_by_role = {
        role: await resolve_client(model_by_role.get(role, main_model)) for role in ("plan", "execute", "report")
    }
    gateway = Gateway(
        {role: client_by_role.get(role, client_by_role["plan"]) for role in get_args(Role)},
        await resolve_client(fallback_model) if fallback_model else None,
        is_deep=settings.depth == "deep",
    )
    gateway.replace_failed_clients()
    return gateway


async def _get_client(run: Run, settings: Settings, model: Model, is_main_model: bool) -> ModelClient:
    loop = asyncio.get_running_loop()
    custom_llm = model if isinstance(model, BaseChatModel) else None
    spec = model if isinstance(model, ClientSpec) else ClientSpec(model=model if isinstance(model, str) else "own")
    if is_main_model:
        setting_overrides = {"price": settings.price, "window": settings.context_tokens, "small": settings.small_model}
        spec = spec.model_copy(
            update={key: value for key, value in setting_overrides.items() if getattr(spec, key) is None}
        )

    def emit_event(event: Event) -> None:
        if not run.state.is_closing:  # A download can outlive the run that started it.
            loop.call_soon_threadsafe(run.emit_event, event)

    key = (spec, id(custom_llm), *(getattr(settings, name) for name in CLIENT_SETTINGS))
    # The cached value references `custom_llm`, so that its id cannot be reused.
    (client, notices), _ = await _CLIENT_CACHE.get_or_create(
        run, key, lambda: (_create_client(settings, spec, custom_llm, emit_event), custom_llm)
    )
    for notice in notices:
        run.notify_once(notice)
    _check_price(run, settings, client, is_main_model)
    return client


def _create_client(
    settings: Settings, spec: ClientSpec, custom_llm: BaseChatModel | None, emit_event: Callable[[Event], None]
) -> tuple[ModelClient, list[str]]:
    model_setup = (
        prepare_custom_model(custom_llm, spec.window) if custom_llm else create_model(spec, settings, emit_event)
    )
    client = build_client(model_setup.llm, model_setup.provider)
    custom_timeout = getattr(custom_llm, "request_timeout", None)
    client.timeout = custom_timeout if isinstance(custom_timeout, int | float) else settings.timeout
    client.key_setting = model_setup.key_setting
    client.context_window = spec.window or client.context_window
    if not custom_llm:
        client.model_setting = "the model's name (LLM_MODEL) and its address"
    if model_setup.endpoint:
        apply_endpoint_capabilities(client, model_setup.endpoint)
    client.is_small = client.is_small if spec.small is None else spec.small
    apply_local_model_defaults(client)
    if spec.price:
        client.price = create_fixed_price(*spec.price)
        client.is_free = False
    if spec.concurrency:
        client.limiter = ConcurrencyLimiter(spec.concurrency)
    client.timeout = spec.timeout or client.timeout
    client.max_output_tokens = spec.max_output or client.max_output_tokens
    return client, model_setup.notices


def _check_price(run: Run, settings: Settings, client: ModelClient, is_main_model: bool) -> None:
    if client.price or client.is_free:
        return
    price_instruction = "set BABYAGI_PRICE" if is_main_model else "in a named client, set price"
    remedy = f"{price_instruction} to its input,cached,output dollars per million tokens"
    if settings.budget is not None:
        raise SettingsError(f"--budget needs a price for {client.name}: {remedy}, or use --max-tokens instead.")
    run.notify_once(
        f"{client.name} has no known price, so the cap is {settings.max_tokens:,} tokens; for a budget, {remedy}."
    )
