"""The indexes of scholarly papers, and the merging of their results."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from typing import Any

from babyagi.events import Json
from babyagi.sources.search.client import ErrorRule, SearchApi
from babyagi.sources.search.engine import (
    JATS_PATH_SUFFIX,
    PAGE_SIZE,
    SearchHit,
    SearchKeyError,
    SearchRequest,
    parse_hit_date,
    strip_markup,
)
from babyagi.text import collapse_whitespace

OPENALEX_FIELDS = "id,doi,title,publication_date,locations,best_oa_location,authorships,abstract_inverted_index"
ARXIV_NAMESPACES = {"atom": "http://www.w3.org/2005/Atom", "arxiv": "http://arxiv.org/schemas/atom"}
MAX_AUTHOR_COUNT = 100
MIN_UNIQUE_TITLE_CHARS = 25  # A shorter title, such as "Editorial", does not identify a paper.


def _build_openalex_parameters(request: SearchRequest) -> Json:
    policy = request.policy
    filters = {"is_retracted": "false", "from_publication_date": policy.since, "to_publication_date": policy.until}
    return {
        "search": re.sub(r"[?*|!]", " ", request.plain_query),
        "filter": ",".join(f"{name}:{value}" for name, value in filters.items() if value),
        "select": OPENALEX_FIELDS,
        "per_page": 25 if policy.only else PAGE_SIZE,
    }


def _parse_openalex_work(work: Json, request: SearchRequest) -> SearchHit | None:
    locations = work.get("locations") or [{}]
    urls = [*(location.get("landing_page_url") for location in locations), work.get("doi"), work.get("id")]
    url = next((url for url in urls if url and not request.policy.get_violation(url)), None)
    if url is None:
        return None
    words_by_position = {
        position: word
        for word, positions in (work.get("abstract_inverted_index") or {}).items()
        for position in positions
    }
    abstract = " ".join(words_by_position[position] for position in sorted(words_by_position))
    open_locations = [
        location for location in [work.get("best_oa_location"), *locations] if location and location.get("is_oa")
    ]
    open_urls = [location.get(name) for name in ("pdf_url", "landing_page_url") for location in open_locations]
    names = [(authorship.get("author") or {}).get("display_name") for authorship in work.get("authorships") or []]
    return SearchHit(
        url,
        strip_markup(work.get("title")),
        abstract,
        work.get("publication_date") or "",
        (locations[0].get("source") or {}).get("display_name") or "",
        direct=bool(abstract),
        authors=list(filter(None, names)),
        doi=(work.get("doi") or "").removeprefix("https://doi.org/"),
        full_text_url=next((open_url for open_url in open_urls if open_url and open_url != url), ""),
    )


def _build_arxiv_parameters(request: SearchRequest) -> Json:
    policy = request.policy
    terms = [f"all:{word}" if word.isalnum() else f'all:"{word}"' for word in request.keywords]
    if policy.since or policy.until:
        start, end = (str(day).replace("-", "") for day in (policy.since or "1991-01-01", policy.until or "2999-12-31"))
        terms.append(f"submittedDate:[{start}0000 TO {end}2359]")
    return {"search_query": " AND ".join(terms), "sortBy": "relevance", "max_results": PAGE_SIZE}


def _decode_xml(data: bytes) -> Any:
    from lxml import etree

    return etree.fromstring(data, etree.XMLParser(resolve_entities=False))


def _parse_arxiv(feed: Any, request: SearchRequest, base_url: str) -> list[SearchHit]:
    def get_text(element: Any, path: str) -> str:
        return collapse_whitespace(element.findtext(path, "", ARXIV_NAMESPACES))

    if not feed.tag.endswith("}feed"):
        raise ValueError(f"Unexpected root element {feed.tag!r}.")
    hits = []
    for entry in feed.findall("atom:entry", ARXIV_NAMESPACES):
        url = get_text(entry, "atom:id").replace("http://arxiv.org/", "https://arxiv.org/")
        identifier = re.sub(r"v\d+$", "", url.split("/abs/")[1])  # An error is an entry with another kind of id.
        hits.append(
            SearchHit(
                url,
                get_text(entry, "atom:title"),
                get_text(entry, "atom:summary"),
                parse_hit_date(get_text(entry, "atom:published")),
                "arXiv",
                direct=True,
                authors=[get_text(author, "atom:name") for author in entry.findall("atom:author", ARXIV_NAMESPACES)],
                doi=get_text(entry, "arxiv:doi") or f"10.48550/arXiv.{identifier}",
                full_text_url=url.replace("/abs/", "/pdf/"),
            )
        )
    return hits


def _build_europe_pmc_parameters(request: SearchRequest) -> Json:
    policy = request.policy
    query = f"({' '.join(request.keywords)})"
    if policy.since or policy.until:
        query += f" AND FIRST_PDATE:[{policy.since or '1800-01-01'} TO {policy.until or '2999-12-31'}]"
    query += ' NOT PUB_TYPE:"Retracted Publication"'
    return {"query": query, "format": "json", "resultType": "core", "pageSize": PAGE_SIZE}


def _parse_europe_pmc_result(result: Json, base_url: str) -> SearchHit:
    names = [
        f"{author['firstName']} {author['lastName']}"
        if author.get("firstName") and author.get("lastName")
        else author.get("fullName") or author.get("collectiveName")
        for author in (result.get("authorList") or {}).get("author") or []
    ]
    has_full_text = result.get("isOpenAccess") == "Y" and result.get("pmcid")
    return SearchHit(
        f"https://europepmc.org/article/{result['source']}/{result['id']}",
        strip_markup(result.get("title")).removesuffix("."),
        strip_markup(result.get("abstractText")),
        parse_hit_date(result.get("firstPublicationDate") or result.get("pubYear")),
        ((result.get("journalInfo") or {}).get("journal") or {}).get("title") or "",
        direct=bool(result.get("abstractText")),
        authors=list(filter(None, names)),
        doi=result.get("doi") or "",
        full_text_url=f"{base_url}/{result['pmcid']}{JATS_PATH_SUFFIX}" if has_full_text else "",
    )


def merge_papers(hit_lists: Sequence[Sequence[SearchHit]]) -> list[SearchHit]:
    """Interleave `hit_lists`, and merge the hits that have the same DOI or title."""
    papers: list[SearchHit] = []
    index_by_key: dict[str, int] = {}
    for hit in filter(None, chain.from_iterable(zip_longest(*hit_lists))):
        title_key = re.sub(r"\W", "", hit.title.casefold())
        keys = list(filter(None, [hit.doi.casefold(), title_key if len(title_key) >= MIN_UNIQUE_TITLE_CHARS else ""]))
        index = next((index_by_key[key] for key in keys if key in index_by_key), len(papers))
        index_by_key |= dict.fromkeys(keys, index)
        if index == len(papers):
            papers.append(hit)
        paper = papers[index]
        papers[index] = replace(
            paper,
            snippet=paper.snippet or hit.snippet,
            direct=paper.direct or hit.direct,
            authors=(paper.authors or hit.authors)[:MAX_AUTHOR_COUNT],
            doi=paper.doi or hit.doi,
            # Publishers often refuse their PDFs to programs, and Europe PMC's API does not.
            full_text_url=hit.full_text_url if hit.is_jats else paper.full_text_url or hit.full_text_url,
        )
    return papers


OPENALEX = SearchApi(
    name="OpenAlex",
    url_setting="openalex_url",
    key_setting="openalex_api_key",
    key_headers={"Authorization": "Bearer {key}"},
    path="/works",
    min_interval_seconds=0.15,
    has_quota=True,
    quota_hint="OPENALEX_API_KEY raises its daily limit.",
    build_parameters=_build_openalex_parameters,
    parse_hits=lambda payload, request, _: [
        hit for work in payload["results"] if (hit := _parse_openalex_work(work, request))
    ],
    error_rules=(ErrorRule("401", SearchKeyError),),
)
EUROPE_PMC = SearchApi(
    name="Europe PMC",
    url_setting="europe_pmc_url",
    min_interval_seconds=0.1,
    cooldown_seconds=30,
    build_parameters=_build_europe_pmc_parameters,
    parse_hits=lambda payload, _, base_url: [
        _parse_europe_pmc_result(result, base_url) for result in payload["resultList"]["result"]
    ],
)
ARXIV = SearchApi(
    name="arXiv",
    url_setting="arxiv_url",
    path="/api/query",
    max_concurrency=1,
    min_interval_seconds=3.0,  # Its terms of use require this interval and a single connection.
    is_retried=False,
    cooldown_seconds=30,
    build_parameters=_build_arxiv_parameters,
    media_type="application/atom+xml",
    decode_body=_decode_xml,
    parse_hits=_parse_arxiv,
)
PAPER_APIS = (OPENALEX, EUROPE_PMC, ARXIV)
