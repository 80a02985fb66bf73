"""Search without a key, through ddgs."""

import time

from babyagi.concurrency import run_in_thread
from babyagi.sources.fetcher import UnreachableError
from babyagi.sources.search.engine import PAGE_SIZE, EngineTraits, SearchHit, SearchRequest, SearchThrottledError
from babyagi.sources.search.locale import Locale

ENCYCLOPEDIA_ENGINES = ("wikipedia", "grokipedia")  # Excluded: they match titles only and would mask a block.
PROBE_QUERY = "weather"
SEARCH_TIMEOUT_SECONDS = 8
# The regions whose DuckDuckGo code is not COUNTRY-LANGUAGE.
IRREGULAR_REGIONS = {
    "gb-en": "uk-en",
    "jp-ja": "jp-jp",
    "kr-ko": "kr-kr",
    "sa-ar": "xa-ar",
    "si-sl": "sl-sl",
    "tw-zh": "tw-tzh",
    "hk-zh": "hk-tzh",
}


class KeylessEngine:
    # DuckDuckGo has blocked clients at 30 requests a minute.
    traits = EngineTraits(
        name="keyless search",
        max_concurrency=3,
        min_interval_seconds=3.0,
        burst_size=5,
        is_retried=False,
        cooldown_seconds=60,
    )

    async def search(self, request: SearchRequest) -> list[SearchHit]:
        time_range = request.policy.get_time_range()
        region = _format_region(request.locale)
        hits = await run_in_thread(_request_hits, request.site_query, region, time_range and time_range[0])
        # ddgs reports no results and a block identically. PROBE_QUERY always has hits, so it distinguishes them.
        if not hits and not await run_in_thread(_request_hits, PROBE_QUERY, region, None):
            raise SearchThrottledError("the engines refuse requests from here; a search key or SEARXNG_URL avoids that")
        return hits


def _format_region(locale: Locale) -> str:
    region = f"{locale.country}-{locale.language}" if locale.country else "wt-wt"
    return IRREGULAR_REGIONS.get(region, region)


def _request_hits(query: str, region: str, time_range: str | None) -> list[SearchHit]:
    from ddgs import DDGS
    from ddgs.engines import ENGINES
    from ddgs.exceptions import DDGSException, TimeoutException

    engines = ",".join(name for name in ENGINES["text"] if name not in ENCYCLOPEDIA_ENGINES)
    start_time = time.monotonic()
    try:
        results = DDGS(timeout=SEARCH_TIMEOUT_SECONDS).text(
            query, region=region, max_results=PAGE_SIZE, timelimit=time_range, backend=engines
        )
    except DDGSException as error:
        # ddgs silently drops an engine that times out, and then reports "No results found."
        if isinstance(error, TimeoutException) or time.monotonic() - start_time >= SEARCH_TIMEOUT_SECONDS:
            raise UnreachableError(f"no answer within {SEARCH_TIMEOUT_SECONDS} s") from None
        return []
    return [SearchHit(hit["href"], hit.get("title", ""), hit.get("body", "")) for hit in results if hit.get("href")]
