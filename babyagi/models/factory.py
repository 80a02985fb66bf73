"""Creates a LangChain chat model from a model name. Every function here blocks."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr

from babyagi import redaction
from babyagi.concurrency import start_thread
from babyagi.config import expand_variables
from babyagi.errors import SettingsError
from babyagi.events import Event, Notice, Progress
from babyagi.models.adapter import is_openai_model
from babyagi.models.client_config import ClientSpec
from babyagi.models.local.endpoint import LOCAL_TIMEOUT_SECONDS, LocalEndpoint
from babyagi.models.openai_client import copy_without_retries, copy_without_storage, remove_account_headers
from babyagi.models.providers import (
    DEFAULT_MODEL,
    GENERIC_PROVIDER,
    OPENAI_BASE_URL,
    PLACEHOLDER_API_KEY,
    PROVIDERS,
    Provider,
    get_provider_for_url,
    get_retirement_date,
    is_openai_url,
    load_credentials,
)
from babyagi.net.transport import get_http_options, is_loopback_url
from babyagi.settings import Settings

AUTO_LOCAL_MODEL = "local:"  # The best model of a running Ollama, or else the embedded model.
KEY_VARIABLES = {"google_genai": ("GOOGLE_API_KEY", "GEMINI_API_KEY"), "mistralai": ("MISTRAL_API_KEY",)}


@dataclass
class ModelSetup:
    llm: BaseChatModel
    provider: Provider = GENERIC_PROVIDER
    endpoint: LocalEndpoint | None = None
    key_setting: str = "the model's key"
    notices: list[str] = field(default_factory=list)


def get_default_model(settings: Settings) -> str:
    return settings.model or (
        DEFAULT_MODEL if settings.openai_api_key or settings.openai_base_url else AUTO_LOCAL_MODEL
    )


def create_model(
    spec: ClientSpec, settings: Settings, emit: Callable[[Event], None], max_retries: int = 0
) -> ModelSetup:
    """Create the chat model for `spec`. Download progress goes to `emit`, on the calling thread."""
    return _ModelFactory(spec, settings, emit, max_retries).create_model()


def prepare_custom_model(llm: BaseChatModel, context_window: int | None) -> ModelSetup:
    """Copy a caller-provided `llm`, and detect whether a local server is behind it."""
    llm = copy_without_retries(llm)
    if is_openai_model(llm):
        sdk = llm.root_async_client
        return ModelSetup(
            llm,
            endpoint=_start_endpoint_discovery(
                str(sdk.base_url).rstrip("/"), sdk.api_key, llm.model_name, context_window
            )(),
        )
    return ModelSetup(llm)


class _ModelFactory:
    def __init__(self, spec: ClientSpec, settings: Settings, emit: Callable[[Event], None], max_retries: int) -> None:
        self.spec = spec
        self.settings = settings
        self.emit = emit
        self.max_retries = max_retries
        self.timeout = spec.timeout or settings.timeout
        error_label = f"The client for {spec.model}"
        self.base_url = spec.base_url and _validate_base_url(
            expand_variables(spec.base_url, error_label), f"{error_label}: base_url"
        )
        self.api_key = (
            redaction.register_secret(expand_variables(spec.api_key.get_secret_value(), error_label))
            if spec.api_key
            else None
        )
        self.temperature = settings.temperature if spec.temperature is None else spec.temperature
        self.last_progress: tuple[str, int] | None = None
        self.download_notice = ""

    def create_model(self) -> ModelSetup:
        prefix, separator, name = self.spec.model.partition(":")
        if not separator:
            return self._create_openai_model(prefix)
        if prefix == "local":
            return self._create_embedded_model(name) if name else self._create_default_local_model()
        if prefix == "ollama":
            return self._create_ollama_model(name)
        if not name:
            raise SettingsError(f"{self.spec.model} names no model: write {prefix}:MODEL.")
        if prefix in PROVIDERS:
            return (
                self._create_openai_model(name)
                if prefix == "openai"
                else self._create_provider_model(PROVIDERS[prefix], name)
            )
        from langchain.chat_models.base import _BUILTIN_PROVIDERS

        if prefix in _BUILTIN_PROVIDERS:
            return self._create_langchain_model(prefix, name, _BUILTIN_PROVIDERS[prefix][0])
        if prefix != "ft" and is_openai_url(self.base_url or self.settings.openai_base_url):
            provider_names = ", ".join(sorted({"local", *PROVIDERS, *_BUILTIN_PROVIDERS}))
            raise SettingsError(
                f"There is no provider {prefix} (for Ollama write ollama:{self.spec.model}): {provider_names}."
            )
        return self._create_openai_model(self.spec.model)

    def _create_openai_model(self, name: str) -> ModelSetup:
        configured_url = self.settings.openai_base_url or OPENAI_BASE_URL
        base_url = self.base_url or configured_url
        api_key = self.api_key
        notices = []
        if not api_key and base_url == configured_url and self.settings.openai_api_key:
            api_key = self.settings.openai_api_key.get_secret_value()
        if is_openai_url(base_url) and not api_key:
            raise SettingsError(
                f"{name} needs OPENAI_API_KEY, which is not set: put it in .env, or name no model to use a local one."
            )
        retirement_date = get_retirement_date(name) if is_openai_url(base_url) else None
        if retirement_date and date.today().isoformat() < retirement_date:
            notices = [f"OpenAI retires {name} on {retirement_date}. Its successor is {DEFAULT_MODEL}."]
        elif retirement_date:
            notices = [f"OpenAI has retired {name}: using its successor. Set LLM_MODEL={DEFAULT_MODEL}."]
            name = DEFAULT_MODEL
        wait_for_endpoint = _start_endpoint_discovery(
            base_url, api_key or PLACEHOLDER_API_KEY, name, self.spec.window
        )  # Runs during the LangChain import.
        llm = self._create_chat_openai(name, base_url, api_key, get_provider_for_url(base_url))
        key_setting = "the client's api_key" if self.api_key or base_url != configured_url else "OPENAI_API_KEY"
        return ModelSetup(llm, get_provider_for_url(base_url), wait_for_endpoint(), key_setting, notices)

    def _create_provider_model(self, provider: Provider, name: str) -> ModelSetup:
        key_variable = provider.key_variables[0]
        api_key, configured_url = load_credentials(provider.key_variables, provider.base_url_variable)
        if not (base_url := self.base_url or configured_url or provider.base_url):
            raise SettingsError(f"{self.spec.model} needs its address: set {provider.base_url_variable}.")
        if base_url != configured_url and get_provider_for_url(base_url) is not provider and not self.api_key:
            raise SettingsError(
                f'{key_variable} is not sent to {base_url} unless the client has api_key = "${{{key_variable}}}".'
            )
        if not (api_key := self.api_key or api_key):
            raise SettingsError(f"{self.spec.model} needs {key_variable}, which is not set: put it in .env.")
        base_url = _validate_base_url(base_url, provider.base_url_variable)
        base_url += "" if urlsplit(base_url).path else provider.default_path
        key_setting = (
            "the client's api_key" if self.api_key else f"{key_variable}, and that it is for this region's address"
        )
        return ModelSetup(
            self._create_chat_openai(name, base_url, api_key, provider), provider, key_setting=key_setting
        )

    def _create_langchain_model(self, prefix: str, name: str, module: str) -> ModelSetup:
        from langchain.chat_models import init_chat_model

        key_variables = KEY_VARIABLES.get(prefix, (f"{prefix.upper()}_API_KEY",))
        api_key, base_url = load_credentials(key_variables, f"{prefix.upper()}_BASE_URL")
        if self.base_url and self.base_url != base_url:
            api_key = PLACEHOLDER_API_KEY
            base_url = self.base_url
        options: dict[str, Any] = {
            "api_key": self.api_key or api_key,
            "base_url": base_url,
            "temperature": self.spec.temperature,
        }
        options = {option: value for option, value in options.items() if value is not None}
        try:
            llm = init_chat_model(name, model_provider=prefix, **options)
        except ImportError:
            package = module.partition(".")[0].replace("_", "-")
            raise SettingsError(f"{self.spec.model} needs a package: run pip install {package}") from None
        except Exception as error:
            raise SettingsError(f"{self.spec.model} cannot be set up: {redaction.describe_error(error)}") from None
        llm = llm if self.max_retries else copy_without_retries(llm)
        return ModelSetup(self._remove_account_headers(llm), key_setting=key_variables[0])

    def _create_default_local_model(self) -> ModelSetup:
        from babyagi.models.local import embedded, ollama

        endpoint = ollama.find_endpoint(self.settings.ollama_host, None, self.spec.window)
        self.download_notice = (
            "No key is set and no Ollama offers a model, so a small one is downloaded, once, into "
            f"{_get_cache_directory()}. To use another, stop with Ctrl-C and set OPENAI_API_KEY or --model."
        )
        model_setup = (
            self._create_local_model(endpoint) if endpoint else self._create_embedded_model(embedded.DEFAULT_MODEL)
        )
        model_description = f"{endpoint.model} in Ollama" if endpoint else f"{embedded.DEFAULT_MODEL} on this computer"
        model_setup.notices.append(f"Using {model_description}. For a stronger model, set OPENAI_API_KEY or --model.")
        return model_setup

    def _create_ollama_model(self, name: str) -> ModelSetup:
        from babyagi.models.local import ollama

        headers = {"Authorization": f"Bearer {self.api_key}"} if self.api_key else None
        if endpoint := ollama.find_endpoint(
            self.base_url or self.settings.ollama_host, name, self.spec.window, headers
        ):
            return self._create_local_model(endpoint)
        qualifier = "" if name else " with a chat model"
        raise SettingsError(f"No Ollama{qualifier} answers: start it with `ollama serve`, or check OLLAMA_HOST.")

    def _create_embedded_model(self, name: str) -> ModelSetup:
        from babyagi.models.local import embedded

        return self._create_local_model(
            embedded.start_server(
                name,
                cache_directory=_get_cache_directory(),
                context_window=self.spec.window,
                on_progress=self._report_progress,
            )
        )

    def _report_progress(self, label: str, completed_bytes: int, total_bytes: int) -> None:
        if self.download_notice and not self.last_progress:
            self.emit(Notice(self.download_notice))
        if (progress := (label, 200 * completed_bytes // max(total_bytes, 1))) != self.last_progress:
            self.last_progress = progress
            self.emit(Progress(label, completed_bytes, total_bytes))

    def _create_local_model(self, endpoint: LocalEndpoint) -> ModelSetup:
        self.timeout = self.spec.timeout or LOCAL_TIMEOUT_SECONDS
        llm = self._create_chat_openai(
            endpoint.model, endpoint.base_url, self.api_key or endpoint.api_key, GENERIC_PROVIDER
        )
        return ModelSetup(llm, endpoint=endpoint)

    def _create_chat_openai(self, name: str, base_url: str, api_key: str | None, provider: Provider) -> BaseChatModel:
        from openai import DefaultAsyncHttpxClient, DefaultHttpxClient

        from babyagi.models.compatible_chat import CompatibleChatOpenAI

        if api_key and not re.fullmatch(r"[!-~]+", api_key):
            raise SettingsError(f"The key for {name} holds a space or an unusual character, so paste it again.")
        options: dict[str, Any] = {}
        if is_loopback_url(base_url):
            options["http_client"] = DefaultHttpxClient(**get_http_options(base_url))
            options["openai_proxy"] = None
            options["http_async_client"] = DefaultAsyncHttpxClient(**get_http_options(base_url))
        llm = CompatibleChatOpenAI(
            model=name,
            base_url=base_url,
            api_key=SecretStr(api_key or PLACEHOLDER_API_KEY),
            use_responses_api=None if provider.supports_responses_api else is_openai_url(base_url),
            reports_cost=provider.reports_cost,
            requires_reasoning_echo=provider.requires_reasoning_echo,
            temperature=self.temperature,
            extra_body=provider.extra_body or None,
            max_retries=self.max_retries,
            timeout=self.timeout,
            **options,
        )
        return self._remove_account_headers(copy_without_storage(llm) if is_openai_url(base_url) else llm)

    def _remove_account_headers(self, llm: BaseChatModel) -> BaseChatModel:
        for sdk in (llm.root_client, llm.root_async_client) if is_openai_model(llm) else ():
            remove_account_headers(sdk, self.settings)
        return llm


def _get_cache_directory() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("babyagi")


def _validate_base_url(base_url: str, label: str) -> str:
    if not re.match(r"https?://[^/\s]", base_url):
        raise SettingsError(f"{label} should start with http:// or https://.")
    return base_url.rstrip("/")


def _start_endpoint_discovery(
    base_url: str, api_key: str, model: str, context_window: int | None
) -> Callable[[], LocalEndpoint | None]:
    """Start probing `base_url` for a local server, and return a function that waits for the result."""
    if get_provider_for_url(base_url) is not GENERIC_PROVIDER or not base_url.endswith("/v1"):
        return lambda: None
    from babyagi.models.local.discovery import detect_local_endpoint

    return start_thread(detect_local_endpoint, base_url, api_key, model, context_window).result
