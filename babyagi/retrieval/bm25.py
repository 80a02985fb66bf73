"""BM25 scoring of passages, and classification of a query as narrow or broad."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import mul

from babyagi.documents import Passage
from babyagi.retrieval.tokenizer import IDENTIFIER_PATTERN, extract_query_terms, extract_terms, split_sentences

_BM25_K1 = 1.2
_BM25_B = 0.5
_DEFINITION_BOOST = 2.0
_RERANKED_PASSAGE_COUNT = 20  # The top passages that are also scored sentence by sentence.

_MIN_SPECIFIC_WORD_COUNT = 3
_MIN_SPECIFIC_WORD_RATIO = 0.7
_MIN_BROAD_MATCH_COUNT = 4
_QUESTION_MARKS = ("?", "？", "؟")
# These patterns override the language-independent classification by score distribution.
_BROAD_QUERY_PATTERN = re.compile(
    r"^\W*(?:survey|summari[sz]e|review) (?:the|all)\b"
    r"|\b(?:overview|pros and cons|risks of|(?:is known|tell me|everything) about)\b"
)
_FACTOID_QUERY_PATTERN = re.compile(
    r"^\W*(?:who|when|where|how (?:many|much|long|old)|(?:in )?wh\w+ year)\b|谁|哪(?!些)|多[少大久]"
)
# A task's name is its default query. No source contains the instruction that opens it.
_TASK_VERB_PATTERN = re.compile(
    r"(?i)^\W*(?:find(?: out)?|look (?:up|for)|search(?: for)?|research|identify|determine|check|verify|confirm|get)\s"
)


@dataclass(frozen=True)
class PassageScores:
    values: list[float]
    is_broad: bool


def format_with_heading(passage: Passage) -> str:
    return f"{passage.heading}\n{passage.text}"


def compute_definition_boosts(query: str, passages: Sequence[Passage]) -> list[float]:
    """Return a score factor for each passage. A title or line that opens with an identifier of `query` defines it."""
    if not (identifiers := IDENTIFIER_PATTERN.findall(query)):
        return [1.0] * len(passages)
    pattern = re.compile(rf"(?im)(?:^|> )[^\w\n]{{0,4}}(?:{'|'.join(identifiers)})\b")
    return [_DEFINITION_BOOST if pattern.search(format_with_heading(passage)) else 1.0 for passage in passages]


def is_direct_match(query: str, passage: Passage) -> bool:
    """Return whether a sentence of `passage` has most words of a specific `query`, and does not only restate it."""
    query_terms = extract_query_terms(_TASK_VERB_PATTERN.sub("", query))
    min_word_count = max(_MIN_SPECIFIC_WORD_COUNT, _MIN_SPECIFIC_WORD_RATIO * sum(query_terms.values()))
    return any(
        math.fsum(query_terms[term] for term in query_terms.keys() & extract_terms(sentence)) >= min_word_count
        and extract_query_terms(sentence).keys() - query_terms.keys()
        and not sentence.endswith(_QUESTION_MARKS)
        for sentence in split_sentences(passage.text)
    )


def compute_idf(match_count: int, total_count: int) -> float:
    return math.log(1 + (total_count - match_count + 0.5) / (match_count + 0.5))


def compute_bm25_scores(
    term_counts: Sequence[Mapping[str, int]], lengths: Sequence[int], length_weight: float
) -> tuple[list[float], dict[str, float]]:
    """Return the score of each text, from its frequencies of query terms and its length, and each term's IDF."""
    document_frequencies = Counter(term for term_count in term_counts for term in term_count)
    idf_weights = {term: compute_idf(frequency, len(lengths)) for term, frequency in document_frequencies.items()}
    mean_length = sum(lengths) / max(1, len(lengths)) or 1
    scores = []
    for length, term_count in zip(lengths, term_counts, strict=True):
        length_norm = _BM25_K1 * (1 - length_weight + length_weight * length / mean_length)
        scores.append(
            math.fsum(
                idf_weights[term] * frequency * (_BM25_K1 + 1) / (frequency + length_norm)
                for term, frequency in term_count.items()
            )
        )
    return scores, idf_weights


def score_passages(query: str, passages: Sequence[Passage]) -> PassageScores:
    """Score each passage by BM25 plus the IDF of the query terms that co-occur in its best sentence."""
    query_terms = extract_query_terms(query)
    terms_by_passage = [extract_terms(format_with_heading(passage)) for passage in passages]
    term_counts = [Counter(filter(query_terms.__contains__, passage_terms)) for passage_terms in terms_by_passage]
    scores, idf_weights = compute_bm25_scores(term_counts, list(map(len, terms_by_passage)), _BM25_B)
    matching_indexes = sorted(
        (index for index, term_count in enumerate(term_counts) if term_count), key=lambda index: -scores[index]
    )
    word_counts = {}
    for index in matching_indexes[:_RERANKED_PASSAGE_COUNT]:
        weight, word_counts[index] = _score_best_sentence(passages[index], query_terms, idf_weights)
        scores[index] += weight
    top_matches = sorted(((scores[index], word_count) for index, word_count in word_counts.items()), reverse=True)
    folded_query = query.casefold()
    is_dispersed = _are_matches_dispersed(top_matches, sum(query_terms.values())) and not _FACTOID_QUERY_PATTERN.search(
        folded_query
    )
    scores = list(map(mul, scores, compute_definition_boosts(query, passages), strict=True))
    return PassageScores(scores, is_dispersed or bool(_BROAD_QUERY_PATTERN.search(folded_query)))


def _score_best_sentence(
    passage: Passage, query_terms: Mapping[str, float], idf_weights: Mapping[str, float]
) -> tuple[float, float]:
    """Return the IDF sum and count of the query words in the best sentence, its heading included."""
    heading_terms = query_terms.keys() & extract_terms(passage.heading)
    groups = [
        heading_terms | (query_terms.keys() & extract_terms(sentence)) for sentence in split_sentences(passage.text)
    ] or [heading_terms]
    return max(
        (math.fsum(idf_weights.get(term, 0) for term in group), math.fsum(query_terms[term] for term in group))
        for group in groups
    )


def _are_matches_dispersed(top_matches: list[tuple[float, float]], query_word_count: float) -> bool:
    """Return whether many passages match about equally, which indicates a broad query.

    `top_matches` has each top passage's score and number of co-occurring query words, best first.
    """

    def count_close_matches(min_score_ratio: float, min_word_count: float = 0) -> int:
        return sum(
            score >= min_score_ratio * top_matches[0][0] and word_count >= min_word_count
            for score, word_count in top_matches
        )

    max_word_count = max((word_count for _, word_count in top_matches[:3]), default=0)
    if max_word_count >= _MIN_SPECIFIC_WORD_RATIO * query_word_count or max_word_count > _MIN_SPECIFIC_WORD_COUNT + 0.5:
        return count_close_matches(0.8) > 2 * _MIN_BROAD_MATCH_COUNT
    if (
        max_word_count >= _MIN_SPECIFIC_WORD_COUNT
    ):  # The words may be just a multi-word name that other passages also have.
        return count_close_matches(0.6, max_word_count - 0.7) >= _MIN_BROAD_MATCH_COUNT
    return count_close_matches(0.4) >= _MIN_BROAD_MATCH_COUNT
