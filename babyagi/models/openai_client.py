"""OpenAI SDK setup: no automatic retries, stored responses, shared connection pools or leaked account headers."""

from functools import cached_property
from typing import TYPE_CHECKING

from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr

from babyagi.models.adapter import is_openai_model
from babyagi.models.providers import PLACEHOLDER_API_KEY, is_openai_url
from babyagi.net.transport import get_http_options
from babyagi.settings import Settings

if TYPE_CHECKING:
    from openai import AsyncOpenAI, OpenAI


def copy_without_retries(llm: BaseChatModel) -> BaseChatModel:
    """Return a copy of `llm` that never retries and shares no connection with another event loop."""
    if not is_openai_model(llm):
        llm = llm.model_copy(update={"max_retries": 0} if "max_retries" in type(llm).model_fields else {})
        for name in list(vars(llm)):
            if isinstance(getattr(type(llm), name, None), cached_property):
                del vars(llm)[name]
        return llm
    from openai import DefaultAsyncHttpxClient

    sdk = llm.root_async_client
    has_custom_http_client = not type(sdk._client).__module__.startswith("langchain_openai")
    http_client = None if has_custom_http_client else DefaultAsyncHttpxClient(**get_http_options(str(sdk.base_url)))
    sdk = sdk.with_options(max_retries=0, http_client=http_client)
    return llm.model_copy(update={"root_async_client": sdk, "async_client": sdk.chat.completions})


def create_sdk_client(base_url: str, api_key: SecretStr | None, timeout: float, settings: Settings) -> AsyncOpenAI:
    """Create an SDK client for embeddings or transcription. Blocks."""
    from openai import AsyncOpenAI, DefaultAsyncHttpxClient

    sdk = AsyncOpenAI(
        base_url=base_url,
        api_key=api_key.get_secret_value() if api_key else PLACEHOLDER_API_KEY,
        max_retries=0,
        timeout=timeout,
        http_client=DefaultAsyncHttpxClient(**get_http_options(base_url)),
    )
    remove_account_headers(sdk, settings)
    return sdk


def get_display_url(sdk: AsyncOpenAI) -> str:
    """Return the base URL of `sdk` without its userinfo."""
    return str(sdk.base_url.copy_with(userinfo=b"")).rstrip("/")


def copy_without_storage(llm: BaseChatModel, *, is_reasoning_model: bool = False) -> BaseChatModel:
    """Return a copy with store=False. Only a reasoning model accepts the request for encrypted reasoning."""
    assert is_openai_model(llm)
    is_reasoning_model = is_reasoning_model or bool((llm.profile or {}).get("reasoning_output"))
    reasoning_includes = ["reasoning.encrypted_content"] if is_reasoning_model else []
    return llm.model_copy(update={"store": False, "include": [*{*(llm.include or []), *reasoning_includes}] or None})


def remove_account_headers(sdk: OpenAI | AsyncOpenAI, settings: Settings) -> None:
    """Remove the organization, project and custom headers, which the SDK sends to any base URL."""
    base_url = str(sdk.base_url).rstrip("/")
    if not is_openai_url(base_url):
        sdk.organization = sdk.project = None
        if base_url != settings.openai_base_url:
            sdk._custom_headers = {}
