"""The search engine protocol, with its request, result and error types."""

import datetime
import html
import re
from dataclasses import dataclass, field, replace
from typing import Protocol

from babyagi.documents import Document
from babyagi.errors import SettingsError, ToolError
from babyagi.retrieval.tokenizer import split_words
from babyagi.sources.fetcher import UnreachableError
from babyagi.sources.parsers.dates import parse_date
from babyagi.sources.policy import SourcePolicy
from babyagi.sources.search.locale import ENGLISH_LOCALE, Locale
from babyagi.text import collapse_whitespace

PAGE_SIZE = 10
JATS_PATH_SUFFIX = "/fullTextXML"
_DAYS_BY_UNIT = {"second": 0, "minute": 0, "hour": 0, "day": 1, "week": 7, "month": 30, "year": 365}


@dataclass(frozen=True)
class SearchRequest:
    query: str
    policy: SourcePolicy = field(default_factory=SourcePolicy)
    locale: Locale = ENGLISH_LOCALE
    page_index: int = 0

    @property
    def site_query(self) -> str:
        """The query with the policy's sites as `site:` operators."""
        return self.policy.format_query(self.query)

    @property
    def plain_query(self) -> str:
        """The query without `site:` operators."""
        return collapse_whitespace(re.sub(r"-?\bsite:\S+", " ", self.query))

    @property
    def keywords(self) -> list[str]:
        """The words of the query without operators and stop words, for an index that requires every word."""
        words = re.sub(r"""[?*|!:;,"()\[\]{}^~\\/]|(?<!\S)[-+]""", " ", self.plain_query).split()
        return [word for word in words if not all(part.is_stop_word for part in split_words(word))] or words


@dataclass(frozen=True)
class SearchHit:
    address: str
    title: str = ""
    snippet: str = ""
    date: str = ""
    publisher: str = ""
    direct: bool = False  # The snippet is a complete source: an abstract, or the engine's answer box.
    authors: list[str] = field(default_factory=list)
    doi: str = ""
    full_text_url: str = ""  # An open-access version, which is read in place of `address`.
    text: str = ""  # The engine's copy of the page, which replaces a fetch. It is not journaled with the hit.

    @property
    def is_jats(self) -> bool:
        return self.full_text_url.endswith(JATS_PATH_SUFFIX)

    def apply_metadata(self, document: Document) -> Document:
        """Return `document` with this hit's metadata, which is more reliable than that of a PDF or extracted text."""
        return replace(
            document,
            title=self.title or document.title,
            publisher=self.publisher or document.publisher,
            date=self.date or document.date,
            authors=self.authors or document.authors,
            doi=self.doi or document.doi,
        )


class SearchThrottledError(UnreachableError):
    """The engine rate-limited the request."""


class SearchQuotaError(ToolError):
    """The account's search quota is exhausted."""


class SearchKeyError(SettingsError):
    """The engine refused its API key or configuration."""


@dataclass(frozen=True, kw_only=True)
class EngineTraits:
    """The limits of an engine, and how its failures are handled."""

    name: str
    max_concurrency: int = 4
    min_interval_seconds: float = 0.0  # Between the start times of consecutive searches, after the first burst.
    burst_size: int = 1
    throttled_interval_seconds: float = 0.0  # Replaces a shorter interval once the engine has throttled a search.
    has_quota: bool = False  # If true, throttling that persists through the retries means an exhausted quota.
    has_pages: bool = False
    is_retried: bool = True
    cooldown_seconds: float = 0.0  # The time for which it is skipped after a failed search.
    is_key_error_fatal: bool = False  # If false, a refused key only disables the engine.
    is_exclusive: bool = False  # No other engine replaces it when it fails.
    quota_hint: str = ""


class SearchEngine(Protocol):
    @property
    def traits(self) -> EngineTraits: ...

    async def search(self, request: SearchRequest) -> list[SearchHit]:
        """Return the hits, or [] if nothing matched. Raises ToolError or SearchKeyError on a failure."""


def parse_hit_date(text: object) -> str:
    """Return the ISO date for an absolute date or a relative one such as "2 days ago"."""
    text = str(text or "").strip()
    if match := re.fullmatch(rf"(\d{{1,3}}) ({'|'.join(_DAYS_BY_UNIT)})s? ago", text):
        day = datetime.date.today() - datetime.timedelta(days=int(match[1]) * _DAYS_BY_UNIT[match[2]])
        return day.isoformat()[: {"month": 7, "year": 4}.get(match[2], 10)]
    return parse_date(text)


def strip_markup(text: str | None) -> str:
    """Return the plain text of a snippet or abstract that has HTML formatting. Other uses of "<" are kept."""
    text = re.sub(r"</?(?:h\d|p|br)\s*/?>", " ", text or "").replace("<sup>", "^")
    text = re.sub(r'</?(?:b|i|em|strong|su[bp]|scp|span)(?: class="[^"]*")?>', "", text)
    return collapse_whitespace(html.unescape(text))
