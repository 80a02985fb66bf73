"""A document's outline for a prompt, and lookup of the pages or section that a URI's fragment names."""

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from babyagi.documents import Document, Section
from babyagi.retrieval.labels import escape_labels
from babyagi.retrieval.parts import PassageSizes
from babyagi.retrieval.segment_selection import SHORT_DOCUMENT_TOKENS
from babyagi.retrieval.tokenizer import extract_terms
from babyagi.text import collapse_whitespace, count_tokens

OUTLINE_HEADING = "Outline (to open, add #page=N or #section=TITLE to the address):"
MAX_TITLE_CHARS = 70
MIN_TITLE_OVERLAP = 0.7
_FRAGMENT_PATTERN = re.compile(r"#(?:page=(\d{1,6})(?:-(\d{1,6}))?|section=(.+)|(outline))\Z", re.DOTALL)

type OutlineEntry = tuple[int, int, str]  # The first passage index, the level, and a text such as "Risks (p. 12)".


class Fragment(NamedTuple):
    """What the end of a URI selects: `#page=4`, `#page=4-6`, `#section=TITLE` or `#outline`."""

    pages: range = range(0)
    section_title: str = ""
    is_outline: bool = False


def split_fragment(uri: str) -> tuple[str, Fragment]:
    """Return `uri` without a fragment that selects something, and that fragment."""
    if not (match := _FRAGMENT_PATTERN.search(uri := uri.strip())):
        return uri, Fragment()
    first_page, last_page, title, outline = match.groups()
    pages = range(int(first_page), max(int(first_page), int(last_page or 0)) + 1) if first_page else range(0)
    return uri[: match.start()], Fragment(pages, title or "", bool(outline))


def find_section(document: Document, title: str) -> Section | None:
    """Return the section whose title best matches `title`, preferring the longest of equal matches."""
    terms = set(extract_terms(title))

    def get_rank(section: Section) -> tuple[float, int]:
        section_terms = set(extract_terms(section.title))
        return len(terms & section_terms) / len(terms | section_terms), len(section.passage_indexes)

    matching_sections = [
        section
        for section in document.get_outline()
        if terms and len(terms.intersection(extract_terms(section.title))) >= MIN_TITLE_OVERLAP * len(terms)
    ]
    return max(matching_sections, key=get_rank, default=None)


def is_long_document(passage_sizes: PassageSizes) -> bool:
    """Return whether a document is too long to be shown in full, so that its outline is useful."""
    return sum(token_count for token_count, _ in passage_sizes) > SHORT_DOCUMENT_TOKENS


def list_outline_entries(document: Document) -> list[OutlineEntry]:
    """Return an entry for each section with a distinct title, the longest section first."""
    entries: dict[str, OutlineEntry] = {}
    for section in sorted(document.get_outline(), key=lambda section: -len(section.passage_indexes)):
        title = escape_labels(collapse_whitespace(section.title)[:MAX_TITLE_CHARS])
        text = f"{title} (p. {section.page})" if section.page else title
        entries.setdefault(title, (section.passage_indexes.start, section.level, text))
    return list(entries.values())


def format_outline(entries: Sequence[OutlineEntry], max_tokens: int) -> str:
    """Return the first `entries` that fit in `max_tokens` as one line in document order, or "" for fewer than two."""
    token_counts = accumulate(count_tokens(text) + 1 for _, _, text in entries)
    entry_count = sum(token_count <= max_tokens for token_count in token_counts)
    return "; ".join(text for _, _, text in sorted(entries[:entry_count])) if entry_count > 1 else ""
