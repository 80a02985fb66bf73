"""Search through the model provider's web search tool."""

import re

from babyagi.concurrency import run_in_thread
from babyagi.errors import LimitReachedError, ModelError, ProviderError, SettingsError, ToolError
from babyagi.models.client import ModelClient
from babyagi.models.web_search import get_search_fee, request_web_search
from babyagi.sources.fetcher import UnreachableError
from babyagi.sources.search.engine import EngineTraits, SearchHit, SearchQuotaError, SearchRequest


class ProviderEngine:
    """Returns the pages that the provider found. Its summary is model output, so no hit has a citable snippet."""

    def __init__(self, client: ModelClient) -> None:
        self.traits = EngineTraits(
            name=f"the web search of {client.name}", max_concurrency=8, is_retried=False, cooldown_seconds=60
        )
        self._client = client

    async def search(self, request: SearchRequest) -> list[SearchHit]:
        if (fee := await run_in_thread(get_search_fee, self._client)) is None:
            raise SearchQuotaError("its fee is not in the price table")
        policy = request.policy
        date_terms = [f"{name}:{day}" for name, day in (("after", policy.since), ("before", policy.until)) if day]
        query = " ".join([request.site_query, *date_terms])
        try:
            titles_by_url = await request_web_search(self._client, fee, query, request.locale.country)
        except LimitReachedError as error:
            raise ToolError(f"its cost does not fit, as {error}") from None
        except (ModelError, ProviderError, SettingsError) as error:
            raise UnreachableError(str(error)) from None
        if not titles_by_url:
            raise ToolError("it cited no page")
        return [SearchHit(re.sub(r"[?&]utm_source=openai$", "", url), title) for url, title in titles_by_url.items()]
