"""Selection of whole pages or sections for a query, from the user's files or a document that a model chose to read."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from operator import mul

from babyagi.documents import Document, Passage
from babyagi.retrieval.bm25 import compute_bm25_scores, compute_definition_boosts
from babyagi.retrieval.segments import split_into_segments
from babyagi.retrieval.selection import PassageMatch, select_passages
from babyagi.retrieval.tokenizer import compute_script_factor, extract_query_terms, extract_terms, split_words
from babyagi.text import count_tokens

# Token limits by `count_tokens`, which overestimates by about a third.
QUERY_TOKENS = 10_000
SHORT_DOCUMENT_TOKENS = 4500  # Documents of at most this total size are shown in full.
MIN_SEGMENT_BUDGET_TOKENS = 2000  # A lower limit, such as a small model's, is better spent on single passages.

_SEGMENT_BUDGET_FRACTION = 0.85  # The remainder is for the best passages of other segments.
_MIN_SEGMENT_SCORE_RATIO = 0.65
_MIN_PASSAGE_SCORE_RATIO = 0.55
# The weights of a segment's features, relative to the BM25 scores of its best passage and of its whole text.
_OPENING_WEIGHT = 0.3
_HEADING_WEIGHT = 0.3
_WORD_PAIR_WEIGHT = 0.3
_NEIGHBOR_WEIGHT = 0.15
_TABLE_BOOST = 0.3  # A table states each term once, where prose about the same facts repeats it.
_SIZE_PENALTY_EXPONENT = 0.1
_MIN_PENALIZED_TOKENS = 500
_OPENING_CHARS = 220
_RERANKED_SEGMENT_COUNT = 40  # The top segments that are also scored by pairs of adjacent words.
_HEADER_TOKENS = 25  # For the label and URI above a segment or passage.


@dataclass(frozen=True)
class SearchScope:
    """A document to select from.

    Attributes:
        document: The document.
        weight: Scales its scores. It is 1 for the document that the query most likely refers to.
        candidate_indexes: The only passages whose segments are ranked, or None for all.
    """

    document: Document
    weight: float = 1.0
    candidate_indexes: Collection[int] | None = None


@dataclass
class _Segment:
    scope: SearchScope
    indexes: range
    passage_scores: list[float] = field(default_factory=list)
    score: float = 0.0

    @property
    def passages(self) -> list[Passage]:
        return self.scope.document.passages[self.indexes.start : self.indexes.stop]

    @property
    def text(self) -> str:
        return "\n".join(map(_get_unique_text, self.passages))


def select_segments(
    query: str,
    scopes: Sequence[SearchScope],
    *,
    max_tokens: int,
    skip: Collection[tuple[str, int]] = (),
    breadth: float = 1.0,
) -> list[PassageMatch]:
    """Select the best segments for `query` in full, then the best passages of other segments.

    Args:
        query: The question or search query.
        scopes: The documents to select from.
        max_tokens: A hard limit on the selected text.
        skip: The (URI, index) of passages that were already shown.
        breadth: Scales QUERY_TOKENS.

    Returns:
        The selected passages, those of the best segment first. Without any match, the start of the documents.
    """
    if max_tokens < MIN_SEGMENT_BUDGET_TOKENS:
        return _select_single_passages(query, scopes, max_tokens, skip, breadth)
    segments = [
        _Segment(scope, indexes)
        for scope in scopes
        for indexes in split_into_segments(scope.document)
        if scope.candidate_indexes is None or any(index in scope.candidate_indexes for index in indexes)
    ]
    _score_segments(query, segments)
    excluded_locations = set(skip)

    def get_remaining_matches(segment: _Segment) -> list[PassageMatch]:
        document = segment.scope.document
        scores = zip(segment.indexes, segment.passage_scores, strict=True)
        matches = [PassageMatch(document, index, score) for index, score in scores]
        return [match for match in matches if (document.address, match.index) not in excluded_locations]

    ranked_segments = sorted(filter(get_remaining_matches, segments), key=lambda segment: -segment.score)
    if not ranked_segments:
        return []
    total_tokens = sum(_HEADER_TOKENS + count_tokens(segment.text) for segment in segments)
    is_short = total_tokens <= min(SHORT_DOCUMENT_TOKENS, max_tokens)
    token_budget = QUERY_TOKENS * breadth if ranked_segments[0].score else SHORT_DOCUMENT_TOKENS
    token_budget = min(max_tokens, token_budget * compute_script_factor(ranked_segments[0].text))
    min_score = _MIN_SEGMENT_SCORE_RATIO * ranked_segments[0].score / max(1, breadth)
    best_passage_score = max(match.score for segment in ranked_segments for match in get_remaining_matches(segment))
    selected_matches: list[PassageMatch] = []
    used_tokens = 0

    def add_if_affordable(matches: list[PassageMatch], soft_limit: float) -> bool:
        nonlocal used_tokens
        token_count = _HEADER_TOKENS + sum(count_tokens(_get_unique_text(match.passage)) for match in matches)
        if used_tokens + token_count > max_tokens or used_tokens + token_count / 2 > soft_limit:
            return False
        selected_matches.extend(sorted(matches, key=lambda match: -match.score))
        excluded_locations.update((match.document.address, match.index) for match in matches)
        used_tokens += token_count
        return True

    for segment in ranked_segments:
        soft_limit = max_tokens if is_short else _SEGMENT_BUDGET_FRACTION * token_budget
        if not (
            (is_short or segment.score >= min_score) and add_if_affordable(get_remaining_matches(segment), soft_limit)
        ):
            break
    other_matches = [match for segment in ranked_segments for match in get_remaining_matches(segment)]
    for match in sorted(other_matches, key=lambda match: -match.score):
        is_relevant = match.score > _MIN_PASSAGE_SCORE_RATIO * best_passage_score or not selected_matches
        if not (is_relevant and add_if_affordable([match], token_budget)):
            break
    return selected_matches


def _select_single_passages(
    query: str, scopes: Sequence[SearchScope], max_tokens: int, skip: Collection[tuple[str, int]], breadth: float
) -> list[PassageMatch]:
    candidates = [
        (scope.document.address, index)
        for scope in scopes
        for index in scope.candidate_indexes or range(len(scope.document.passages))
    ]
    return select_passages(
        query,
        [scope.document for scope in scopes],
        max_tokens=max_tokens,
        skip=skip,
        breadth=breadth,
        candidates=candidates,
        weights=[scope.weight for scope in scopes],
    )


def _score_segments(query: str, segments: Sequence[_Segment]) -> None:
    """Set the `score` and `passage_scores` of each segment."""
    query_terms = extract_query_terms(query).keys()

    def score_groups(groups: Sequence[Sequence[str]]) -> list[list[float]]:
        scores = iter(
            _normalize(_score_term_counts([_count_terms([text], query_terms) for group in groups for text in group]))
        )
        return [[next(scores) for _ in group] for group in groups]

    passage_scores = score_groups([list(map(_format_with_title, segment.passages)) for segment in segments])
    heading_scores = score_groups([_get_headings(segment.passages) for segment in segments])
    opening_scores = score_groups([[segment.text[:_OPENING_CHARS]] for segment in segments])
    segment_counts = [_count_terms(map(_get_unique_text, segment.passages), query_terms) for segment in segments]
    text_scores = _normalize(_score_term_counts(segment_counts, length_weight=0.75))
    for index, segment in enumerate(segments):
        boosts = compute_definition_boosts(query, segment.passages)
        scores = list(map(mul, passage_scores[index], boosts, strict=True))
        segment.passage_scores = [score * segment.scope.weight for score in scores]
        segment.score = segment.scope.weight * (
            max(scores)
            + text_scores[index]
            + _OPENING_WEIGHT * opening_scores[index][0]
            + _HEADING_WEIGHT * max(heading_scores[index])
        )
    top_segments = sorted(segments, key=lambda segment: -segment.score)[:_RERANKED_SEGMENT_COUNT]
    query_pairs = set(_extract_word_pairs(query))
    pair_counts = [
        (Counter(filter(query_pairs.__contains__, pairs)), len(pairs))
        for pairs in (_extract_word_pairs(segment.text) for segment in top_segments)
    ]
    for segment, pair_score in zip(top_segments, _normalize(_score_term_counts(pair_counts)), strict=True):
        segment.score += _WORD_PAIR_WEIGHT * pair_score * segment.scope.weight
    for segment in segments:
        segment.score *= 1 + _TABLE_BOOST * _compute_table_fraction(segment.text)
    neighbor_scores = [0.0] * len(segments)
    for index, (first, second) in enumerate(pairwise(segments)):
        if first.scope is second.scope and first.indexes.stop == second.indexes.start:
            neighbor_scores[index] = max(neighbor_scores[index], second.score)
            neighbor_scores[index + 1] = first.score
    for segment, neighbor_score in zip(segments, neighbor_scores, strict=True):
        size_penalty = max(count_tokens(segment.text), _MIN_PENALIZED_TOKENS) ** _SIZE_PENALTY_EXPONENT
        segment.score = (segment.score + _NEIGHBOR_WEIGHT * neighbor_score) / size_penalty


def _score_term_counts(counts: Sequence[tuple[Mapping[str, int], int]], length_weight: float = 0.5) -> list[float]:
    term_counts = [term_count for term_count, _ in counts]
    return compute_bm25_scores(term_counts, [length for _, length in counts], length_weight)[0]


def _normalize(scores: Sequence[float]) -> list[float]:
    max_score = max(scores, default=0) or math.inf
    return [score / max_score for score in scores]


def _count_terms(texts: Iterable[str], query_terms: Collection[str]) -> tuple[Counter[str], int]:
    """Return the frequency of each of `query_terms` in `texts`, and the number of all their terms."""
    frequencies: Counter[str] = Counter()
    length = 0
    for text in texts:
        term_counts, term_count = _index_text(text)
        length += term_count
        for term in term_counts.keys() & query_terms:
            frequencies[term] += term_counts[term]
    return frequencies, length


@lru_cache(maxsize=20_000)  # The tasks of a run search the same documents.
def _index_text(text: str) -> tuple[Counter[str], int]:
    terms = extract_terms(text)
    return Counter(terms), len(terms)


def _extract_word_pairs(text: str) -> list[str]:
    stems = [word.stem for word in split_words(text) if not word.is_stop_word]
    return [" ".join(sorted(pair)) for pair in pairwise(stems)]


def _get_headings(passages: Sequence[Passage]) -> list[str]:
    return [_get_title(passages[0]), *(heading.title for passage in passages for heading in passage.opening_headings)]


def _get_title(passage: Passage) -> str:
    return passage.heading.rpartition(" > ")[2]


def _format_with_title(passage: Passage) -> str:
    return f"{_get_title(passage)}\n{passage.text}"


def _get_unique_text(passage: Passage) -> str:
    """Return the headings that start at `passage` and its text, without a repeated table header."""
    return "\n".join([*(heading.title for heading in passage.opening_headings), passage.text[passage.repeated_chars :]])


def _compute_table_fraction(text: str) -> float:
    return sum(len(line) for line in text.split("\n") if " | " in line) / (len(text) + 1)
