"""The checks of `babyagi doctor`: effective settings, model, search, embeddings and sandbox."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from functools import partial
from typing import NamedTuple

from langchain_core.messages import HumanMessage
from pydantic import SecretStr

from babyagi import redaction
from babyagi.concurrency import run_in_thread
from babyagi.errors import BabyAGIError, ProviderError, SettingsError, ToolError
from babyagi.events import Event, Notice
from babyagi.models.client import ModelClient
from babyagi.models.client_config import Model, load_model_config
from babyagi.models.embeddings import select_embedder
from babyagi.models.factory import get_default_model
from babyagi.models.gateway import Request
from babyagi.models.providers import is_openai_url
from babyagi.models.registry import create_gateway
from babyagi.run import Listener, ensure_run, get_current_run
from babyagi.settings import ARGUMENT_SOURCE, Settings
from babyagi.sources.search import WebSearch, capitalize_name
from babyagi.sources.search.engine import SearchRequest
from babyagi.sources.search.pacing import PacedEngine
from babyagi.tools import sandbox

HOSTED_MODEL_TIMEOUT_SECONDS = 20  # Includes retries.


class CheckResult(NamedTuple):
    subject: str
    is_ok: bool
    text: str
    is_required: bool = True


class SettingRow(NamedTuple):
    name: str
    value: str
    source: str


def describe_settings(settings: Settings) -> list[SettingRow]:
    """Return each setting under its flag or variable name, with secrets masked."""
    rows = []
    for name, value in settings:
        origin = settings.origins.get(name)
        variables = Settings.get_field_metadata(name)["variables"]
        if origin:
            label = f"--{name.replace('_', '-')}" if origin.source == ARGUMENT_SOURCE else origin.name
            rows.append(SettingRow(label, _mask_secrets(value), origin.source))
        elif variables:
            rows.append(SettingRow(variables[0], _mask_secrets(value), "default"))
    return rows


def _mask_secrets(value: object) -> str:
    if isinstance(value, SecretStr):
        return f"set, {len(value)} characters"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else "" if value is None else str(value)
    return re.sub(r"[^/@\s]+:[^/\s]+@", "[login]@", redaction.redact_secrets(text)) or "unset"


async def run_health_checks(settings: Settings, listeners: Sequence[Listener] = ()) -> AsyncIterator[CheckResult]:
    """Send one small request to each model, each search engine and the embedder, within the budget."""
    async with ensure_run("doctor", settings, listeners=listeners):
        health_checker = _HealthChecker(settings)
        yield await _run_check("Model", health_checker.check_model)
        for name in await _list_additional_models(settings):
            yield await _run_check(f"Model {name}", partial(health_checker.check_model, name))
        async for search_result in _check_search_engines(settings, health_checker.model_clients):
            yield search_result
        yield await _run_check("Embeddings", health_checker.check_embeddings)
    error_message = await run_in_thread(sandbox.get_sandbox_error)
    text = f"{error_message}. Only the shell and Python tools need it." if error_message else "it starts"
    yield CheckResult(
        "Sandbox", not error_message, text, is_required=settings.enable_dangerous and not settings.no_sandbox
    )


async def _check_search_engines(settings: Settings, model_clients: list[ModelClient]) -> AsyncIterator[CheckResult]:
    """Try each engine by itself, with no fallback. Fallbacks for keyless search and paper indexes are optional."""
    web_search = WebSearch(settings, get_current_run(), model_clients)
    required_engines = web_search.configured_engines or web_search.keyless_engines[:1]
    engines_by_subject = {
        "Search": web_search.configured_engines or web_search.keyless_engines,
        "Papers": web_search.paper_engines,
    }
    for subject, engines in engines_by_subject.items():
        for engine in engines:
            result = await _run_check(subject, partial(_check_search_engine, engine))
            yield result._replace(is_required=engine in required_engines)


async def _check_search_engine(engine: PacedEngine) -> str:
    name = capitalize_name(engine.traits.name)
    try:
        hits = await engine.search(SearchRequest("weather"))
    except ToolError as error:
        raise ProviderError(f"{name} failed: {str(error).rstrip('.')}.") from None
    if not hits:
        raise ProviderError(f"{name} found nothing for a common word.")
    return f"{name} found {len(hits)} for a trial query"


async def _list_additional_models(settings: Settings) -> list[str]:
    try:
        config = await run_in_thread(load_model_config)
    except SettingsError:  # The first model check already reported this error.
        return []
    names = [*config.clients, *config.roles.values(), settings.fallback_model]
    if "execute" in config.roles and not config.roles.keys() >= {"plan", "report"}:
        names.append(get_default_model(settings))
    return list(dict.fromkeys(name for name in names if isinstance(name, str)))


async def _run_check(subject: str, check: Callable[[], Awaitable[str]]) -> CheckResult:
    try:
        return CheckResult(subject, True, _mask_secrets(await check()))
    except BabyAGIError as error:
        return CheckResult(subject, False, _mask_secrets(redaction.describe_error(error)))


class _HealthChecker:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.uses_openai_chat = False
        self.model_clients: list[ModelClient] = []
        self.last_notice = ""
        get_current_run().state.listeners.append(self._record_notice)

    def _record_notice(self, event: Event) -> None:
        if isinstance(event, Notice):
            self.last_notice = event.text

    async def check_model(self, name: Model | None = None) -> str:
        gateway = await create_gateway(self.settings, name, fallback=name)
        gateway.fallback = None  # A fallback would hide this model's failure.
        client = gateway.clients["execute"]
        self.last_notice = ""
        if name is None:
            self.uses_openai_chat = is_openai_url(client.base_url)
            self.model_clients.append(client)
        try:
            async with asyncio.timeout(client.timeout if client.is_local else HOSTED_MODEL_TIMEOUT_SECONDS):
                await gateway.request_reply(
                    Request("execute", lambda max_tokens: [HumanMessage("Reply with the word OK.")])
                )
        except TimeoutError:
            error_message = f"{client.name} did not answer in time: check {client.base_url}."
            raise ProviderError(f"{error_message} {self.last_notice}".strip()) from None
        return _describe_client(client)

    async def check_embeddings(self) -> str:
        embedder = select_embedder(self.settings, is_chat_at_openai=self.uses_openai_chat)
        (vector,) = await embedder.embed(["A trial."])
        return f"{embedder.name} gives {len(vector):,} dimensions"


def _describe_client(client: ModelClient) -> str:
    price = "free" if client.is_free else "price known" if client.price else "price unknown"
    return f"{client.name} answers (window of {client.context_window:,} tokens, {price}{', small' * client.is_small})"
