"""Heuristics that put a primary source before the pages that repeat it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from babyagi.documents import Document
from babyagi.sources.urls import get_host

PRIMARY_RANK_SHIFT = -2.5  # Small, because the engine's rank is the only evidence of relevance.
AGGREGATOR_RANK_SHIFT = 3.5
SHINGLE_WORD_COUNT = 5
MAX_COMPARED_CHARS = 100_000
MIN_COPY_OVERLAP_RATIO = 0.7
MIN_COPIED_PASSAGE_SHINGLES = 25  # A shorter passage, such as a price, may be a different fact on each page.
_OFFICIAL_HOST_PATTERN = re.compile(
    r"\.(?:gov|mil|int|europa\.eu|un\.org|gc\.ca|admin\.ch|bund\.de|(?:gov|gouv|gob|govt|go|gv)\.[a-z]{2})$"
)
_AGGREGATOR_HOST_PATTERN = re.compile(
    r"\.(?:(?:msn|aol|(?:news|finance)\.yahoo|newsbreak|flipboard|pinterest|quora|scribd|coursehero|studocu"
    r"|wikiwand|grokipedia|sciencedaily)\.com|(?:researchgate|slideshare)\.net|dbpedia\.org|academia\.edu)$"
)
_WORD_PATTERN = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|\w+")


@dataclass(frozen=True)
class Copy:
    """A page that repeats `original_url`. `passage_indexes` are the passages that the original also has."""

    original_url: str
    passage_indexes: set[int]


def get_rank_shift(url: str, query: str = "") -> float:
    """Return the offset for a hit's rank: negative for an official site or one that `query` names."""
    host = f".{get_host(url)}"
    site_name = re.search(r"([^.]{3,})\.(?:com?\.)?[a-z]+$", host)
    if _OFFICIAL_HOST_PATTERN.search(host) or (site_name and site_name[1] in _WORD_PATTERN.findall(query.casefold())):
        return PRIMARY_RANK_SHIFT
    return AGGREGATOR_RANK_SHIFT if _AGGREGATOR_HOST_PATTERN.search(host) else 0.0


def _compute_shingles(text: str) -> set[tuple[str, ...]]:
    words = _WORD_PATTERN.findall(text.casefold())
    return set(zip(*(words[offset:] for offset in range(SHINGLE_WORD_COUNT)), strict=False))


def _find_copied_passages(document: Document, original_shingles: set[tuple[str, ...]]) -> set[int]:
    return {
        index
        for index, passage in enumerate(document.passages)
        if len(shingles := _compute_shingles(passage.text)) >= MIN_COPIED_PASSAGE_SHINGLES
        and shingles <= original_shingles
    }


def find_copies(documents: Sequence[Document], query: str = "") -> dict[str, Copy]:
    """Return the `documents` that mostly repeat another, by URL.

    The original is on the more primary site, else is linked to by another, else is older, else ranks higher.
    """
    linked_urls = {link for document in documents for link in document.links if link != document.address}
    ordered_documents = sorted(
        documents,
        key=lambda document: (
            get_rank_shift(document.address, query),
            document.address not in linked_urls,
            document.date or "9999",
        ),
    )
    originals: dict[str, set[tuple[str, ...]]] = {}
    copies = {}
    for document in ordered_documents if len(documents) > 1 else ():
        shingles = _compute_shingles(" ".join(passage.text for passage in document.passages)[:MAX_COMPARED_CHARS])
        for url, original_shingles in originals.items():
            is_copy = len(shingles & original_shingles) >= MIN_COPY_OVERLAP_RATIO * len(shingles)
            if is_copy and (indexes := _find_copied_passages(document, original_shingles)):
                copies[document.address] = Copy(url, indexes)
                break
        else:
            originals[document.address] = shingles
    return copies


def list_original_passages(documents: Sequence[Document], copies: Mapping[str, Copy]) -> list[tuple[str, int]]:
    """Return the (URL, index) of each passage of `documents` that is not copied from another."""
    return [
        (document.address, index)
        for document in documents
        for index in range(len(document.passages))
        if document.address not in copies or index not in copies[document.address].passage_indexes
    ]
