"""The embedder interface, its selection, and the client for OpenAI-compatible embedding APIs."""

from collections.abc import Sequence
from functools import cached_property
from itertools import batched
from typing import TYPE_CHECKING, Protocol

from babyagi.concurrency import run_in_thread
from babyagi.models.client import MeteredEndpoint
from babyagi.models.openai_client import create_sdk_client, get_display_url
from babyagi.models.pricing import Usage, look_up_pricing
from babyagi.models.providers import OPENAI_BASE_URL, get_provider_for_url, is_openai_url
from babyagi.models.retry import call_with_retry
from babyagi.models.token_counting import estimate_billed_tokens
from babyagi.settings import Settings
from babyagi.text import truncate_to_tokens

if TYPE_CHECKING:
    from openai import AsyncOpenAI

DEFAULT_EMBEDDING_MODEL = "text-embedding-3-small"
# At 1 token per byte, under the limits of 8,192 and 300,000.
MAX_TEXT_TOKENS = 2000
DEFAULT_BATCH_SIZE = 48
MAX_ATTEMPTS = 3
REQUEST_TIMEOUT_SECONDS = 15


class Embedder(Protocol):
    @property
    def name(self) -> str: ...

    async def embed(self, texts: Sequence[str]) -> list[list[float]]: ...


def select_embedder(settings: Settings, *, is_chat_at_openai: bool = True) -> Embedder:
    """Return the embedder for `settings`. Remote only if configured, or if the chat model is also at OpenAI."""
    model = settings.embedding_model
    if not model and is_chat_at_openai and settings.openai_api_key and is_openai_url(settings.openai_base_url):
        model = DEFAULT_EMBEDDING_MODEL
    if model and model != "local":
        return RemoteEmbedder(settings, model)
    from babyagi.models.minilm import MiniLM

    return MiniLM()


class RemoteEmbedder:
    def __init__(self, settings: Settings, name: str) -> None:
        self.name = name
        self._settings = settings

    @cached_property
    def _connection(self) -> tuple[AsyncOpenAI, MeteredEndpoint]:
        settings = self._settings
        base_url = settings.openai_base_url or OPENAI_BASE_URL
        sdk = create_sdk_client(base_url, settings.openai_api_key, REQUEST_TIMEOUT_SECONDS, settings)
        return sdk, MeteredEndpoint(
            name=self.name,
            price=look_up_pricing("openai", self.name)[0],
            base_url=get_display_url(sdk),
            provider=get_provider_for_url(base_url),
            key_setting="OPENAI_API_KEY",
            model_setting="EMBEDDING_MODEL",
        )

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        truncated_texts = [
            truncate_to_tokens(text.encode(errors="replace").decode(), MAX_TEXT_TOKENS).strip() or "-" for text in texts
        ]
        sdk, endpoint = await run_in_thread(lambda: self._connection)
        vectors: list[list[float]] = []
        batch_size = endpoint.provider.max_embedding_batch_size or DEFAULT_BATCH_SIZE
        for batch in batched(truncated_texts, batch_size, strict=False):
            vectors += await self._embed_batch(sdk, endpoint, list(batch))
        return vectors

    async def _embed_batch(self, sdk: AsyncOpenAI, endpoint: MeteredEndpoint, texts: list[str]) -> list[list[float]]:
        async def send_request(max_output_tokens: int) -> tuple[list[list[float]], Usage | None]:
            response = await sdk.embeddings.create(model=self.name, input=texts)
            if len(response.data) != len(texts):
                raise LookupError(f"{len(response.data)} vectors came for {len(texts)} texts")
            # The SDK does not validate responses, and some servers omit a field whose value is 0.
            vectors = [item.embedding for item in sorted(response.data, key=lambda item: item.index or 0)]
            token_count = response.usage and (response.usage.prompt_tokens or response.usage.total_tokens)
            return vectors, Usage(token_count) if token_count else Usage(
                sum(map(estimate_billed_tokens, texts)), is_estimate=True
            )

        max_input_tokens = sum(len(text.encode()) + 2 for text in texts)
        return await call_with_retry(
            endpoint, send_request, {endpoint.compute_max_spend(max_input_tokens): 0}, max_attempts=MAX_ATTEMPTS
        )
