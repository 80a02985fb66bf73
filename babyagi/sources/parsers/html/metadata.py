"""Extracting a page's title, publisher, date, authors and DOI from its meta tags and JSON-LD."""

import re
from collections.abc import Iterator
from html import unescape
from itertools import islice
from typing import Any

from babyagi.sources.parsers.dates import parse_date
from babyagi.sources.parsers.html.elements import Element, extract_text
from babyagi.sources.parsers.json_data import load_json
from babyagi.sources.parsers.titles import is_descriptive_title
from babyagi.text import collapse_whitespace

_CITATION_DATE_NAMES = ("citation_publication_date", "citation_date")
_PUBLICATION_DATE_NAMES = (
    "article:published_time", "datepublished", "dc.date.issued", "dcterms.issued", "dc.date", "dcterms.date", "date",
    "pubdate",
)  # fmt: skip
_REVISION_DATE_NAMES = ("article:modified_time", "datemodified", "dcterms.modified")
_PUBLISHER_NAMES = ("citation_journal_title", "og:site_name", "citation_publisher", "dc.publisher", "publisher")
# These parts of JSON-LD describe the site, not the subject of the page.
_IGNORED_TYPES = ("BreadcrumbList", "WebSite", "WebPage", "ImageObject", "SiteNavigationElement")
_IGNORED_KEYS = ("image", "logo", "url", "sameAs", "thumbnailUrl", "mainEntityOfPage", "potentialAction", "isPartOf")
_FILING_TITLE_FACTS = ("dei:EntityRegistrantName", "dei:DocumentType", "dei:DocumentFiscalYearFocus")
_DOI = re.compile(r"\b10\.\d{4,9}/\S+")
_HTML_TAG = re.compile(r"</?[a-z][^<>]*>")
_MAX_JSON_LD_DEPTH = 20


class PageMetadata:
    def __init__(self, root: Element) -> None:
        self._root = root
        self._meta_values: dict[str, list[str]] = {}
        for tag in root.iter("meta"):
            name = (tag.get("property") or tag.get("name") or tag.get("itemprop") or "").lower()
            self._meta_values.setdefault(name, []).append(collapse_whitespace(tag.get("content", "")))
        scripts = [script for script in root.iter("script") if "ld+json" in script.get("type", "")]
        self._entities = [entity for script in scripts for entity in _flatten_graph(load_json(script.text or ""))]

    @property
    def title(self) -> str:
        """The first candidate that is not an identifier or a placeholder."""
        titles = [
            *self._get_meta_values("citation_title"),
            self._root.findtext("head/title", ""),
            *self._get_meta_values("og:title"),
            self._build_filing_title(),
            *map(extract_text, islice(self._root.iter("h1"), 1)),
        ]
        return next(filter(is_descriptive_title, map(collapse_whitespace, titles)), "")

    @property
    def publisher(self) -> str:
        publishers = [entity.get("publisher") for entity in self._entities]
        names: list[Any] = self._get_meta_values(*_PUBLISHER_NAMES)
        names += [publisher.get("name", "") if isinstance(publisher, dict) else publisher for publisher in publishers]
        return next((collapse_whitespace(name) for name in names if name and isinstance(name, str)), "")

    @property
    def date(self) -> str:
        """A paper's publication date, or the date of any other page's latest revision."""
        if citation_date := _find_first_date(self._get_meta_values(*_CITATION_DATE_NAMES)):
            return citation_date
        times = [tag.get("datetime") for tag in self._root.iter("time") if tag.get("datetime")]
        publication_dates = [
            *(entity.get("datePublished") for entity in self._entities),
            *self._get_meta_values(*_PUBLICATION_DATE_NAMES),
            *(tag.get("datetime") for tag in islice(self._root.iterfind(".//article//header//time"), 1)),
            *(times if len(set(times)) == 1 else []),  # One of several could date a comment or an event.
        ]
        revision_dates = [entity.get("dateModified") for entity in self._entities]
        revision_dates += self._get_meta_values(*_REVISION_DATE_NAMES)
        return max(_find_first_date(publication_dates), _find_first_date(revision_dates))

    @property
    def authors(self) -> list[str]:
        """A paper's authors, with the given name first. Publishers also write "Family, Given"."""
        names = self._get_meta_values("citation_author")
        names = names or [name for value in self._get_meta_values("citation_authors") for name in value.split(";")]
        parts_of_names = [name.split(",") for name in names if name.strip()]
        return [collapse_whitespace(" ".join([*parts[1:2], parts[0], *parts[2:]])) for parts in parts_of_names]

    @property
    def doi(self) -> str:
        match = _DOI.search(" ".join(self._get_meta_values("citation_doi", "prism.doi", "dc.identifier")))
        return match[0] if match else ""

    def extract_records(self, body_text: str) -> list[Any]:
        """Returns the JSON-LD entities without markup, and without long strings that `body_text` contains."""
        entities = [entity for entity in self._entities if entity.get("@type") not in _IGNORED_TYPES]
        return [record for entity in entities if (record := _simplify_value(entity, body_text))]

    def _build_filing_title(self) -> str:
        """Returns a title such as "Acme Inc. 10-K 2025" from the inline XBRL facts of an SEC filing."""
        facts = {fact.get("name"): fact for fact in self._root.iter("ix:nonnumeric")}
        return " ".join(extract_text(facts[name]) for name in _FILING_TITLE_FACTS if name in facts)

    def _get_meta_values(self, *names: str) -> list[str]:
        return [value for name in names for value in self._meta_values.get(name, []) if value]


def _find_first_date(candidates: list[Any]) -> str:
    return next((date for text in candidates if isinstance(text, str) and (date := parse_date(text))), "")


def _flatten_graph(value: Any) -> Iterator[dict[str, Any]]:
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict):
            yield from _flatten_graph(item["@graph"]) if "@graph" in item else [item]


def _simplify_value(value: Any, body_text: str, depth: int = 0) -> Any:
    if depth > _MAX_JSON_LD_DEPTH:
        return None
    if isinstance(value, list):
        return [result for item in value if (result := _simplify_value(item, body_text, depth + 1))]
    if isinstance(value, dict):
        fields = {key: item for key, item in value.items() if not key.startswith("@") and key not in _IGNORED_KEYS}
        return {key: result for key, item in fields.items() if (result := _simplify_value(item, body_text, depth + 1))}
    if not isinstance(value, str):
        return None if value is None else str(value).lower()
    text = collapse_whitespace(unescape(_HTML_TAG.sub(" ", value))).rpartition("://schema.org/")[2]
    return None if len(text) > 300 and text[:100] in body_text and text[-100:] in body_text else text
