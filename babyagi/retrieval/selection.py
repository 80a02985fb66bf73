"""Selection of ranked passages for a query within a token budget."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from babyagi.documents import Document, Passage
from babyagi.retrieval.bm25 import format_with_heading, is_direct_match, score_passages
from babyagi.retrieval.tokenizer import compute_script_factor, extract_query_terms, extract_terms, split_sentences
from babyagi.text import count_tokens

# Token budgets by `count_tokens`, which overestimates by about a third. They grow for multi-byte scripts.
NARROW_QUERY_TOKENS = 620
BROAD_QUERY_TOKENS = 2900
BROAD_SOURCE_COUNT = 5

_NEIGHBOR_WEIGHT = 0.05  # A passage adjacent to a match is probably relevant, even without query terms.
_MULTI_BYTE_NEIGHBOR_WEIGHT = 0.3  # Passages are sized in bytes, so in Greek or Thai a paragraph spans several.
_MIN_MULTI_BYTE_SCRIPT_FACTOR = 1.4
_RANK_PENALTY = 0.02
_MAX_PENALIZED_RANK = 5
_MIN_SCORE_RATIO = 0.55  # Relative to a direct match. A passage that scores less is a weak match.
_MIN_NOVELTY_RATIO = 0.3
_MIN_DISTINCTIVE_TOKENS = 60


@dataclass(frozen=True)
class PassageMatch:
    document: Document
    index: int
    score: float

    @property
    def passage(self) -> Passage:
        return self.document.passages[self.index]


def select_passages(
    query: str,
    documents: Sequence[Document],
    *,
    max_tokens: int,
    skip: Collection[tuple[str, int]] = (),
    breadth: float = 1.0,
    broad: bool = False,
    candidates: Collection[tuple[str, int]] | None = None,
    weights: Sequence[float] = (),
    omit_weak_matches: bool = False,
) -> list[PassageMatch]:
    """Select the passages to show for `query`.

    Args:
        query: The question or search query.
        documents: The documents to select from, in search rank order.
        max_tokens: A hard limit on the selected headings and texts.
        skip: The (URI, index) of passages that were already shown.
        breadth: Scales the token budget, which is NARROW_QUERY_TOKENS or BROAD_QUERY_TOKENS.
        broad: Treats the query as broad regardless of its score distribution.
        candidates: The (URI, index) of the only passages to rank, or None for all.
        weights: A factor for the scores of each document. The default is 1.
        omit_weak_matches: If the best passage is a direct match that was not shown, omits each passage that scores
            far lower, adds no query term and is not adjacent to it.

    Returns:
        The selected passages, best first.
    """
    ranked_matches, is_dispersed = _rank_passages(
        query, documents, None if candidates is None else set(candidates), weights
    )
    broad = broad or is_dispersed
    token_budget = (BROAD_QUERY_TOKENS if broad else NARROW_QUERY_TOKENS) * breadth
    token_budget *= compute_script_factor(ranked_matches[0].passage.text) if ranked_matches else 1
    skipped_locations = set(skip)
    duplicate_filter = _DuplicateFilter(query)
    remaining_matches = []
    for match in ranked_matches:
        if (match.document.address, match.index) in skipped_locations:
            duplicate_filter.add_if_novel(match)
        else:
            remaining_matches.append(match)
    selected_matches: list[PassageMatch] = []
    used_tokens = 0
    for match in _diversify_sources(remaining_matches) if broad else remaining_matches:
        token_count = count_tokens(format_with_heading(match.passage))
        if selected_matches and used_tokens + token_count / 2 > token_budget:
            break
        if used_tokens + token_count <= max_tokens and duplicate_filter.add_if_novel(match):
            selected_matches.append(match)
            used_tokens += token_count
    selected_matches.sort(key=lambda match: -match.score)
    is_best_selected = bool(selected_matches) and selected_matches[0] is ranked_matches[0]
    # In a multi-byte script, a paragraph spans several passages, so the answer is often in a weak match.
    can_omit = omit_weak_matches and not broad and is_best_selected and not _is_multi_byte(query)
    if can_omit and is_direct_match(query, ranked_matches[0].passage):
        return _omit_weak_matches(query, selected_matches)
    return selected_matches


def has_direct_match(query: str, documents: Sequence[Document]) -> bool:
    """Return whether `query` is narrow, and its best passage in `documents` is a direct match."""
    ranked_matches, is_broad = _rank_passages(query, documents, None)
    return bool(ranked_matches) and not is_broad and is_direct_match(query, ranked_matches[0].passage)


def is_broad_query(query: str, documents: Sequence[Document]) -> bool:
    return _rank_passages(query, documents, None)[1]


def _rank_passages(
    query: str, documents: Sequence[Document], candidates: set[tuple[str, int]] | None, weights: Sequence[float] = ()
) -> tuple[list[PassageMatch], bool]:
    locations = [
        (rank, index)
        for rank, document in enumerate(documents)
        for index in range(len(document.passages))
        if candidates is None or (document.address, index) in candidates
    ]
    scores = score_passages(query, [documents[rank].passages[index] for rank, index in locations])
    scores_by_location = dict(zip(locations, scores.values, strict=True))
    neighbor_weight = _MULTI_BYTE_NEIGHBOR_WEIGHT if _is_multi_byte(query) else _NEIGHBOR_WEIGHT
    ranked_matches = []
    for (rank, index), base_score in scores_by_location.items():
        neighbor_score = max(scores_by_location.get((rank, index - 1), 0), scores_by_location.get((rank, index + 1), 0))
        rank_penalty = (1 + _RANK_PENALTY * min(rank, _MAX_PENALIZED_RANK)) / (weights[rank] if weights else 1)
        ranked_matches.append(
            PassageMatch(documents[rank], index, (base_score + neighbor_weight * neighbor_score) / rank_penalty)
        )
    # Ties are broken by index, so a query without matches gets the first passages.
    return sorted(ranked_matches, key=lambda match: (-match.score, match.index)), scores.is_broad


def _is_multi_byte(query: str) -> bool:
    return compute_script_factor(query) >= _MIN_MULTI_BYTE_SCRIPT_FACTOR


def _omit_weak_matches(query: str, matches: list[PassageMatch]) -> list[PassageMatch]:
    missing_terms = set(extract_query_terms(query))
    best_match = matches[0]
    kept_matches = []
    for match in matches:
        new_terms = missing_terms.intersection(extract_terms(format_with_heading(match.passage)))
        is_adjacent = match.document is best_match.document and abs(match.index - best_match.index) == 1
        if new_terms or is_adjacent or match.score >= _MIN_SCORE_RATIO * best_match.score:
            kept_matches.append(match)
            missing_terms -= new_terms
    return kept_matches


def _diversify_sources(ranked_matches: list[PassageMatch]) -> list[PassageMatch]:
    best_by_source: dict[str, PassageMatch] = {}
    other_matches = []
    for match in ranked_matches:
        if len(best_by_source) < BROAD_SOURCE_COUNT and match.document.address not in best_by_source:
            best_by_source[match.document.address] = match
        else:
            other_matches.append(match)
    return [*best_by_source.values(), *other_matches]


class _DuplicateFilter:
    """Tracks the selected sentences, to filter out text duplicated across sites."""

    def __init__(self, query: str) -> None:
        self._query_terms = extract_query_terms(query).keys()
        self._sentences: set[tuple[str, ...]] = set()

    def add_if_novel(self, match: PassageMatch) -> bool:
        """Record `match` and return True, unless it is mostly duplicate and adds no query term or number."""
        passage = match.passage
        uri = match.document.address
        # Short passages ("$10 a month") and passages of files are duplicates only under the same URI and heading.
        is_source_specific = uri.startswith("file:") or count_tokens(passage.text) < _MIN_DISTINCTIVE_TOKENS
        namespace = f"{uri} {passage.heading}" if is_source_specific else ""
        sentence_keys = [
            (namespace, *(extract_terms(sentence) or [sentence]))
            for sentence in split_sentences(format_with_heading(passage))
        ]
        new_keys = [sentence_key for sentence_key in sentence_keys if sentence_key not in self._sentences]
        words = [word for sentence_key in new_keys for word in sentence_key[1:]]
        is_mostly_duplicate = sum(map(len, new_keys)) < _MIN_NOVELTY_RATIO * sum(map(len, sentence_keys))
        if is_mostly_duplicate and self._query_terms.isdisjoint(words) and not any(map(str.isdigit, words)):
            return False
        self._sentences.update(new_keys)
        return True
