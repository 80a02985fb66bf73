"""Web and scholarly search: engine selection, fallback and source policy filtering."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from babyagi.concurrency import run_in_thread
from babyagi.errors import LimitReachedError, ToolError
from babyagi.models.client import ModelClient
from babyagi.models.web_search import supports_web_search
from babyagi.run import Run, Spend
from babyagi.settings import Settings
from babyagi.sources.policy import SourcePolicy
from babyagi.sources.provenance import get_rank_shift
from babyagi.sources.search.client import ApiEngine
from babyagi.sources.search.engine import PAGE_SIZE, SearchHit, SearchKeyError, SearchQuotaError, SearchRequest
from babyagi.sources.search.keyless import KeylessEngine
from babyagi.sources.search.locale import Locale, detect_locale, parse_locale
from babyagi.sources.search.pacing import PacedEngine
from babyagi.sources.search.paper_apis import PAPER_APIS, merge_papers
from babyagi.sources.search.provider import ProviderEngine
from babyagi.sources.search.web_apis import WEB_APIS, WIKIPEDIA
from babyagi.sources.urls import normalize_uri

__all__ = ["SearchHit", "SearchResult", "WebSearch"]

MAX_HIT_COUNT = 10
MIN_HIT_COUNT = 3  # If the policy leaves fewer hits of a full page, the next page is requested.
MAX_URL_CHARS = 1000
SLOW_INDEX_TIMEOUT_SECONDS = 3.0  # For the other paper indexes, once one has hits.


class SearchResult(NamedTuple):
    hits: list[SearchHit]
    engine_names: list[str]


def _is_set(settings: Settings, name: str) -> bool:
    return bool(name) and getattr(settings, name) != Settings.model_fields[name].default


def _filter_hits(hits: Sequence[SearchHit], policy: SourcePolicy) -> list[SearchHit]:
    allowed_hits: dict[tuple[str, bool], SearchHit] = {}
    for hit in hits:
        is_valid_url = hit.address.startswith(("http://", "https://")) and len(hit.address) <= MAX_URL_CHARS
        if is_valid_url and not policy.get_violation(hit.address, hit.date):
            is_full_text_allowed = hit.is_jats or not policy.get_violation(hit.full_text_url)
            allowed_hit = hit if is_full_text_allowed else replace(hit, full_text_url="")
            allowed_hits.setdefault((normalize_uri(hit.address), hit.direct), allowed_hit)
    return list(allowed_hits.values())


class WebSearch:
    """Searches with the first engine that works.

    Args:
        settings: Select the engines and the locale.
        run: The run that is charged for the searches.
        model_clients: The run's models. The first whose provider has a web search is a fallback for keyless search.
    """

    def __init__(self, settings: Settings, run: Run, model_clients: Sequence[ModelClient] = ()) -> None:
        self._settings = settings
        self._run = run
        web_apis = [api for api in WEB_APIS if _is_set(settings, api.key_setting or api.url_setting)]
        self.configured_engines = [PacedEngine(ApiEngine(api, settings)) for api in web_apis]
        self.paper_engines = [PacedEngine(ApiEngine(api, settings)) for api in PAPER_APIS]
        self._wikipedia_engine = PacedEngine(ApiEngine(WIKIPEDIA, settings))
        self.keyless_engines = [
            PacedEngine(KeylessEngine()),
            *[PacedEngine(ProviderEngine(client)) for client in model_clients if supports_web_search(client)][:1],
            self._wikipedia_engine,
        ]
        self._locale_lock = asyncio.Lock()

    async def search(self, query: str, policy: SourcePolicy, *, scholarly: bool = False) -> SearchResult:
        """Return the hits that `policy` allows, preferred and primary sites first.

        It is charged as one search, retries and fallbacks included. A second page of results is another search.

        Raises:
            ToolError: Every engine failed.
            LimitReachedError: The run's search limit is reached.
            SettingsError: SerpAPI or SearXNG rejected its API key or configuration.
        """
        await self._charge_search()
        request = SearchRequest(query, policy)
        result = (await self._search_papers(request) if scholarly else None) or await self._search_web(request)
        ranked_hits = sorted(
            enumerate(result.hits),
            key=lambda pair: (
                not policy.is_preferred(pair[1].address),
                pair[0] + get_rank_shift(pair[1].address, query),
            ),
        )
        return result._replace(hits=[hit for _, hit in ranked_hits[:MAX_HIT_COUNT]])

    async def _charge_search(self) -> None:
        async with self._run.reserve_spend(Spend(searches=1)):
            pass

    async def _get_locale(self, query: str) -> Locale:
        if self._settings.search_locale:
            return parse_locale(self._settings.search_locale)
        async with self._locale_lock:  # Loads the language identifier only once.
            return await run_in_thread(detect_locale, self._settings.objective or query)

    async def _search_web(self, request: SearchRequest) -> SearchResult:
        failures: dict[str, ToolError] = {}
        result = await self._search_in_order(self.configured_engines, request, failures)
        # An outage of a configured engine does not send the query to services that the user did not choose.
        if not result and all(isinstance(error, SearchQuotaError) for error in failures.values()):
            request = replace(request, locale=await self._get_locale(request.query))
            result = await self._search_in_order(self.keyless_engines, request, failures)
        if not result:
            reasons = " ".join(
                f"{capitalize_name(name)} failed: {_format_error(error)}." for name, error in failures.items()
            )
            raise ToolError(f"{reasons} This says nothing about what exists.")
        if failures:
            self._run.notify_once(f"Searching with {result.engine_names[0]} in place of {' and '.join(failures)}.")
        return result

    async def _search_in_order(
        self, engines: Sequence[PacedEngine], request: SearchRequest, failures: dict[str, ToolError]
    ) -> SearchResult | None:
        """Return the result of the first of `engines` that works, and add the others' errors to `failures`."""
        for engine in engines:
            try:
                hits = await self._search_engine(engine, request)
                if not hits and engine is self._wikipedia_engine:
                    raise ToolError("no article matches")
                return SearchResult(hits, [engine.traits.name])
            except ToolError as error:
                failures[engine.traits.name] = error
                if engine.traits.is_exclusive:
                    break
        return None

    async def _search_papers(self, request: SearchRequest) -> SearchResult | None:
        """Return the merged hits of the paper indexes, or None if there are none and an index failed."""
        hits_by_name: dict[str, list[SearchHit]] = {}

        async def search_index(engine: PacedEngine) -> None:
            with suppress(ToolError):
                hits_by_name[engine.traits.name] = await self._search_engine(engine, request)

        tasks = [asyncio.create_task(search_index(engine)) for engine in self.paper_engines]
        try:
            async for finished_task in asyncio.as_completed(tasks):
                await finished_task
                if any(hits_by_name.values()):
                    await asyncio.wait(tasks, timeout=SLOW_INDEX_TIMEOUT_SECONDS)
                    break
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        names = [engine.traits.name for engine in self.paper_engines if engine.traits.name in hits_by_name]
        hits = merge_papers([hits_by_name[name] for name in names])
        return SearchResult(hits, names) if hits or len(names) == len(tasks) else None

    async def _search_engine(self, engine: PacedEngine, request: SearchRequest) -> list[SearchHit]:
        """Return the allowed hits of `engine`. Notify the user if it refuses its key or has no quota left."""
        traits = engine.traits
        try:
            hits = await engine.search(request)
        except SearchKeyError as error:
            if traits.is_key_error_fatal:
                raise
            self._run.notify_once(str(error))
            raise SearchQuotaError(str(error)) from None
        except SearchQuotaError as error:
            message = (
                f"{capitalize_name(traits.name)} gives no more searches ({_format_error(error)}). {traits.quota_hint}"
            )
            self._run.notify_once(message.strip())
            raise
        allowed_hits = _filter_hits(hits, request.policy)
        is_mostly_filtered = request.policy.is_restrictive and len(allowed_hits) < MIN_HIT_COUNT
        if traits.has_pages and len(hits) >= PAGE_SIZE and is_mostly_filtered:
            with suppress(ToolError, LimitReachedError):
                await self._charge_search()
                return _filter_hits([*hits, *await engine.search(replace(request, page_index=1))], request.policy)
        return allowed_hits


def capitalize_name(name: str) -> str:
    """Return an engine's `name` for the start of a sentence. A brand such as "arXiv" is unchanged."""
    return name[0].upper() + name[1:] if name.islower() else name


def _format_error(error: Exception) -> str:
    return str(error).rstrip(".")
