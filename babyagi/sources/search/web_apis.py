"""The web search APIs. `WEB_APIS` lists them in order of precedence."""

import datetime
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, quote_plus

from babyagi.events import Json
from babyagi.sources.fetcher import UnreachableError
from babyagi.sources.search.client import ErrorRule, SearchApi
from babyagi.sources.search.engine import (
    PAGE_SIZE,
    SearchHit,
    SearchKeyError,
    SearchQuotaError,
    SearchRequest,
    SearchThrottledError,
    parse_hit_date,
    strip_markup,
)

ANSWER_FIELDS = ("answer", "result", "snippet", "description", "list")
FACT_FIELDS = ("location", "date", "weather", "temperature", "unit", "stock", "price", "currency")
BRAVE_MAX_QUERY_WORDS = 50
BRAVE_MAX_QUERY_CHARS = 400
WIKIPEDIA_MAX_QUERY_CHARS = 300
MAX_SNIPPET_CHARS = 300  # For a snippet that is cut from the page's text.


def _map_hits(items: Iterable[Json] | None, url: str, snippet: str, date: str, text: str = "") -> list[SearchHit]:
    """Return the hits for `items`. The other arguments are the API's field names."""
    return [
        SearchHit(
            str(item[url]),
            strip_markup(item.get("title")),
            strip_markup(item.get(snippet) or (item.get(text) or "")[:MAX_SNIPPET_CHARS].rpartition(" ")[0]),
            parse_hit_date(item.get(date)),
            text=item.get(text) or "",
        )
        for item in items or []
        if item.get(url)
    ]


def _format_google_dates(request: SearchRequest) -> str:
    bounds = {"cd_min": request.policy.since, "cd_max": request.policy.until}
    terms = [f"{name}:{day:%m/%d/%Y}" for name, day in bounds.items() if day]
    return ",".join(["cdr:1", *terms]) if terms else ""


def _format_value(value: object) -> str:
    return "; ".join(map(str, value)) if isinstance(value, list) else str(value)


def _extract_answers(answer_box: Any, knowledge_graph: Any, query: str) -> list[SearchHit]:
    answers = []
    for answer in filter(None, [*(answer_box if isinstance(answer_box, list) else [answer_box]), knowledge_graph]):
        lines = [_format_value(answer[name]) for name in ANSWER_FIELDS if answer.get(name)]
        lines = lines or [f"{name}: {_format_value(answer[name])}" for name in FACT_FIELDS if answer.get(name)]
        source = answer.get("source")
        link = answer.get("link") or answer.get("descriptionLink") or (isinstance(source, dict) and source.get("link"))
        if lines:
            url = link or f"https://www.google.com/search?q={quote_plus(query)}"
            answers.append(SearchHit(url, answer.get("title") or "", "\n".join(lines), direct=True))
    return answers


def _parse_searxng(payload: Json, request: SearchRequest, base_url: str) -> list[SearchHit]:
    if not payload["results"] and payload.get("unresponsive_engines"):
        raise SearchThrottledError("the engines behind it did not answer")
    answers = [
        SearchHit(answer["url"], snippet=answer["answer"], direct=True)
        for answer in payload.get("answers") or []
        if isinstance(answer, dict) and answer.get("url") and answer.get("answer")
    ]
    return answers + _map_hits(payload["results"], "url", "content", "publishedDate")


def _parse_serpapi(payload: Json, request: SearchRequest, base_url: str) -> list[SearchHit]:
    if "organic_results" not in payload and payload["search_metadata"]["status"] != "Success":
        raise UnreachableError(f"its search ended with the status {payload['search_metadata']['status']}")
    answers = _extract_answers(payload.get("answer_box"), payload.get("knowledge_graph"), request.query)
    return answers + _map_hits(payload.get("organic_results"), "link", "snippet", "date")


def _parse_serper(payload: Json, request: SearchRequest, base_url: str) -> list[SearchHit]:
    answers = _extract_answers(payload.get("answerBox"), payload.get("knowledgeGraph"), request.query)
    return answers + _map_hits(payload["organic"], "link", "snippet", "date")


def _build_brave_parameters(request: SearchRequest) -> Json:
    policy = request.policy
    query = request.site_query
    if len(query) > BRAVE_MAX_QUERY_CHARS or len(query.split()) > BRAVE_MAX_QUERY_WORDS:
        query = " ".join(request.query.split()[:BRAVE_MAX_QUERY_WORDS])[:BRAVE_MAX_QUERY_CHARS]
    date_range = f"{policy.since or '1970-01-01'}to{policy.until or datetime.date.today()}"
    return {
        "q": query,
        "count": PAGE_SIZE,
        "offset": request.page_index,
        "freshness": (policy.since or policy.until) and date_range,
        "text_decorations": "false",
    }


def _parse_brave(payload: Json, request: SearchRequest, base_url: str) -> list[SearchHit]:
    if payload["type"] != "search":
        raise ValueError(f"Unexpected response type {payload['type']!r}.")
    return _map_hits((payload.get("web") or {}).get("results"), "url", "description", "page_age")


def _get_domains(sites: tuple[str, ...]) -> list[str]:
    """Return `sites` for a domain filter, or no filter if one is a bare suffix such as "edu"."""
    return list(sites) if all("." in site for site in sites) else []


def _parse_wikipedia(payload: Json, request: SearchRequest, base_url: str) -> list[SearchHit]:
    return [
        SearchHit(
            f"{base_url}/wiki/{quote(page['title'].replace(' ', '_'), safe='/:,')}",
            page["title"],
            strip_markup(page.get("snippet")),
            parse_hit_date(page.get("timestamp")),
            "Wikipedia",
        )
        for page in payload["query"]["search"]
    ]


SEARXNG = SearchApi(
    name="SearXNG",
    url_setting="searxng_url",
    is_exclusive=True,  # Its user may have chosen it for privacy.
    min_interval_seconds=0.2,
    has_pages=True,
    is_key_error_fatal=True,
    build_parameters=lambda request: {
        "q": request.site_query,
        "format": "json",
        "time_range": request.policy.get_time_range(),
        "pageno": request.page_index and request.page_index + 1,
    },
    parse_hits=_parse_searxng,
    error_rules=(
        ErrorRule("403", SearchKeyError, "SEARXNG_URL refuses JSON: add json to search.formats in its settings.yml"),
        ErrorRule("429", SearchThrottledError, "its limiter allows few searches: turn it off in its settings.yml"),
    ),
)
SERPAPI = SearchApi(
    name="SerpAPI",
    url_setting="serpapi_base_url",
    key_setting="serpapi_api_key",
    key_parameter="api_key",
    max_concurrency=16,
    has_quota=True,
    has_pages=True,
    is_key_error_fatal=True,
    build_parameters=lambda request: {
        "engine": "google",
        "output": "json",
        "q": request.site_query,
        "tbs": _format_google_dates(request),
        "start": request.page_index * PAGE_SIZE,
    },
    parse_hits=_parse_serpapi,
    error_rules=(ErrorRule("40[13]", SearchKeyError), ErrorRule("429.*out of searches", SearchQuotaError)),
)
SERPER = SearchApi(
    name="Serper",
    url_setting="serper_base_url",
    key_setting="serper_api_key",
    key_headers={"X-API-KEY": "{key}"},
    is_post=True,
    max_concurrency=16,
    throttled_interval_seconds=0.25,
    has_pages=True,
    build_parameters=lambda request: {
        "q": request.site_query,
        "tbs": _format_google_dates(request),
        "page": request.page_index + 1,
    },
    parse_hits=_parse_serper,
    error_rules=(ErrorRule("40[13]", SearchKeyError), ErrorRule("400.*not enough credits", SearchQuotaError)),
)
BRAVE = SearchApi(
    name="Brave",
    url_setting="brave_base_url",
    key_setting="brave_api_key",
    key_headers={"X-Subscription-Token": "{key}"},
    path="/res/v1/web/search",
    throttled_interval_seconds=1.1,  # The smallest plan allows one request a second.
    has_pages=True,
    build_parameters=_build_brave_parameters,
    parse_hits=_parse_brave,
    error_rules=(
        ErrorRule("40[13]|4.*(SUBSCRIPTION_TOKEN_INVALID|OPTION_NOT_IN_PLAN)", SearchKeyError),
        ErrorRule("402|429.*QUOTA_LIMITED", SearchQuotaError),
    ),
)
TAVILY = SearchApi(
    name="Tavily",
    url_setting="tavily_base_url",
    key_setting="tavily_api_key",
    key_headers={"Authorization": "Bearer {key}"},
    is_post=True,
    max_concurrency=8,
    throttled_interval_seconds=0.7,
    build_parameters=lambda request: {
        "query": request.query,
        "max_results": PAGE_SIZE,
        "include_raw_content": "markdown",
        "include_domains": _get_domains(request.policy.only),
        "exclude_domains": _get_domains(request.policy.exclude),
        "start_date": str(request.policy.since or ""),
        "end_date": str(request.policy.until or ""),
    },
    parse_hits=lambda payload, *_: _map_hits(payload["results"], "url", "content", "published_date", "raw_content"),
    error_rules=(ErrorRule("40[13]", SearchKeyError), ErrorRule("43[23]", SearchQuotaError)),
)
EXA = SearchApi(
    name="Exa",
    url_setting="exa_base_url",
    key_setting="exa_api_key",
    key_headers={"x-api-key": "{key}"},
    is_post=True,
    throttled_interval_seconds=0.25,
    build_parameters=lambda request: {
        "query": request.query,
        "numResults": PAGE_SIZE,
        "contents": {"text": True},
        "includeDomains": _get_domains(request.policy.only),
        "excludeDomains": not request.policy.only and _get_domains(request.policy.exclude),  # It takes one of the two.
        "startPublishedDate": request.policy.since and f"{request.policy.since}T00:00:00.000Z",
        "endPublishedDate": request.policy.until and f"{request.policy.until}T23:59:59.999Z",
    },
    parse_hits=lambda payload, *_: _map_hits(payload["results"], "url", "", "publishedDate", "text"),
    error_rules=(ErrorRule("401", SearchKeyError), ErrorRule("402", SearchQuotaError)),
)
WIKIPEDIA = SearchApi(
    name="Wikipedia",
    url_setting="wikipedia_url",
    path="/w/api.php",
    max_concurrency=2,
    min_interval_seconds=0.3,
    build_parameters=lambda request: {
        "action": "query",
        "list": "search",
        "srsearch": " ".join(request.keywords)[:WIKIPEDIA_MAX_QUERY_CHARS],
        "srlimit": PAGE_SIZE,
        "format": "json",
    },
    parse_hits=_parse_wikipedia,
)
WEB_APIS = (SEARXNG, SERPAPI, SERPER, BRAVE, TAVILY, EXA)
