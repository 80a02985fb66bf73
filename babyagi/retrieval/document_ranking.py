"""Ranking of a collection's documents, so that a query on one subject and year finds that file among similar ones."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from babyagi.retrieval.bm25 import compute_idf
from babyagi.retrieval.fts_index import PassageIndex
from babyagi.retrieval.tokenizer import extract_query_terms, extract_terms

MAX_CANDIDATE_COUNT = 200
MAX_FULLY_RANKED_COUNT = 3  # Documents whose every segment is ranked. The others contribute only their candidates.
MAX_FULLY_RANKED_PASSAGE_COUNT = 5000  # About 1,000 pages. It bounds the time of a search in a larger document.
_MAX_QUERY_TERM_COUNT = 60
_MAX_JOINED_WORD_COUNT = 3
_NAME_WEIGHT = 3.0
_OPENING_WEIGHT = 0.5
_FREQUENCY_WEIGHT = 1.0
_SCORE_DECAY = 0.15  # How fast a document's weight falls with the distance of its score from the best one.
_MIN_WEIGHT = 0.5  # A much better passage is found even in a document that the query does not seem to refer to.
_MIN_FULLY_RANKED_WEIGHT = 0.75


class DocumentMatch(NamedTuple):
    key: str
    weight: float
    candidate_indexes: set[int] | None  # None for all passages.


def rank_documents(
    index: PassageIndex, query: str, passage_counts: Mapping[str, int], extra_count: int = 0
) -> list[DocumentMatch]:
    """Return the documents to select passages from, best first. This blocks.

    Args:
        index: The index that holds the documents.
        query: The question or search query.
        passage_counts: The number of passages of each document to rank, by key.
        extra_count: The number of candidates to add for passages that were already shown.
    """
    if len(passage_counts) == 1 and sum(passage_counts.values()) <= MAX_FULLY_RANKED_PASSAGE_COUNT:
        return [DocumentMatch(key, 1.0, None) for key in passage_counts]
    scores = _score_documents(index, query, passage_counts)
    max_score = max(scores.values(), default=0)
    weights = {
        key: _MIN_WEIGHT + (1 - _MIN_WEIGHT) * math.exp(_SCORE_DECAY * (scores[key] - max_score))
        for key in sorted(passage_counts, key=lambda key: -scores[key])
    }
    max_count = MAX_CANDIDATE_COUNT + extra_count
    if sum(passage_counts.values()) <= max_count:
        return [DocumentMatch(key, weight, None) for key, weight in weights.items()]
    top_keys = [
        key
        for key in list(weights)[:MAX_FULLY_RANKED_COUNT]
        if weights[key] >= _MIN_FULLY_RANKED_WEIGHT and passage_counts[key] <= MAX_FULLY_RANKED_PASSAGE_COUNT
    ]
    candidates: dict[str, set[int]] = defaultdict(set)
    for key, position in index.find_candidates(query, weights.keys() - top_keys, max_count):
        candidates[key].add(position)
    return [
        DocumentMatch(key, weight, candidates.get(key))
        for key, weight in weights.items()
        if key in top_keys or key in candidates
    ]


def _score_documents(index: PassageIndex, query: str, passage_counts: Mapping[str, int]) -> dict[str, float]:
    """Score each document by the query's terms in its name and opening, and by how typical they are of its text."""
    scores: dict[str, float] = defaultdict(float)
    document_count = len(passage_counts)
    term_weights = dict(list(extract_query_terms(query).items())[:_MAX_QUERY_TERM_COUNT])
    joined_terms = _extract_joined_terms(query) - term_weights.keys()
    for term, counts in index.count_matches([*term_weights, *joined_terms], passage_counts).items():
        term_weight = term_weights.get(term) or 1.0
        name_keys = [key for key, count in counts.items() if count.name]
        opening_keys = [key for key, count in counts.items() if count.opening]
        for keys, field_weight in ((name_keys, _NAME_WEIGHT), (opening_keys, _OPENING_WEIGHT)):
            for key in keys:
                scores[key] += term_weight * field_weight * compute_idf(len(keys), document_count)
        frequencies = {key: count.passages / passage_counts[key] for key, count in counts.items() if count.passages}
        mean_frequency = sum(frequencies.values()) / document_count
        for key, frequency in frequencies.items():
            scores[key] += term_weight * _FREQUENCY_WEIGHT * math.log1p(frequency / mean_frequency)
    return scores


def _extract_joined_terms(query: str) -> set[str]:
    """Return terms that match how file names spell things: "bestbuy" for "Best Buy", and "2019" for "FY2019"."""
    words = re.findall(r"[^\W\d_]+|\d+", query)[:_MAX_QUERY_TERM_COUNT]
    names = [
        "".join(words[start : start + length])
        for length in range(2, _MAX_JOINED_WORD_COUNT + 1)
        for start in range(len(words) - length + 1)
        if all(word[0].isupper() for word in words[start : start + length])
    ]
    return {terms[0] for name in [*names, *filter(str.isdecimal, words)] if (terms := extract_terms(name))}
