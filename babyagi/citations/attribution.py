"""Detection of factual sentences, and their attribution to a source when they cite none."""

import re
from collections.abc import Sequence

from babyagi.citations.derivations import is_result_of
from babyagi.citations.matching import MIN_RELATED_OVERLAP, ClaimFeatures
from babyagi.citations.numbers import NumericClaim
from babyagi.citations.parser import Sentence
from babyagi.citations.sources import CitedSource
from babyagi.retrieval.tokenizer import extract_terms, split_words

_MIN_ATTRIBUTION_OVERLAP = 0.5  # Applies to all of a sentence's terms, and to those that are not the user's.
_MIN_FACTUAL_WORD_COUNT = 3
_MAX_CANDIDATE_SOURCE_COUNT = 2
_NO_ANSWER_PATTERN = re.compile(
    r"(?i)(?:\b(?:not|no|nothing|cannot|unable to)|n't)\b.{0,30}"
    r"\b(?:found|find|mention|specif|information|provided?|stated?)"
)
_EMPTY_CELL_PATTERN = re.compile(
    r"(?i)\W*(?:n[/.]?[am]|unknown|unused|tbd|no data|(?:see|as) (?:above|below)"
    r"|not (?:available|applicable|reported|disclosed|needed|used|relevant|given|shown|computed|calculated))?\W*"
)
_ADDRESS_TO_READER_PATTERN = re.compile(r"(?i)\W*(?:I|let me|please|ask me|feel free|here (?:is|are))\b")


def is_assertion(sentence: Sentence) -> bool:
    """Return whether `sentence` states something: it is no empty cell, row label, or report that nothing was found."""
    if sentence.subject and sentence.text.strip() == sentence.row_label:
        return False
    is_no_answer = _NO_ANSWER_PATTERN.search(sentence.text) and len(sentence.text.split()) < 6
    return not (_EMPTY_CELL_PATTERN.fullmatch(sentence.text) or is_no_answer)


def is_factual(sentence: Sentence) -> bool:
    """Return whether a reader would expect `sentence` to have a source."""
    text = sentence.text.rstrip("*_ ")
    if not is_assertion(sentence) or text.endswith(("?", "？", ":", "：")) or states_absence(text):
        return False
    is_substantial = sentence.subject or re.search(r"\d", text) or len(split_words(text)) >= _MIN_FACTUAL_WORD_COUNT
    return bool(is_substantial and not _ADDRESS_TO_READER_PATTERN.match(text))


def states_absence(text: str) -> bool:
    return bool(_NO_ANSWER_PATTERN.search(text))


def find_supporting_source(sentence: Sentence, sources: Sequence[CitedSource], user_text: str) -> CitedSource | None:
    """Return the source with a passage that has at least half of the wording of `sentence`, if any."""
    features = ClaimFeatures.from_text(sentence.text, sentence.subject, sentence.row_label)
    terms = features.terms | {term for term in extract_terms(sentence.text) if term.isdigit()}
    answer_terms = terms - set(extract_terms(user_text)) or terms
    best_score, best_source = 0.0, None
    for source in sources:
        answer_overlaps = source.index.compute_overlaps(answer_terms)
        matched_count = sum(map(source.index.has_value, set(features.values)))  # Outweighs term overlap.
        for index, overlap in source.index.compute_overlaps(terms).items():
            answer_overlap = answer_overlaps.get(index, 0)
            has_answer = answer_overlap >= _MIN_ATTRIBUTION_OVERLAP or features.values
            if (
                overlap >= _MIN_ATTRIBUTION_OVERLAP
                and has_answer
                and matched_count + answer_overlap + overlap > best_score
            ):
                best_score, best_source = matched_count + answer_overlap + overlap, source
    return best_source


def find_figure_sources(
    sentence: Sentence, sources: Sequence[CitedSource], user_source: CitedSource
) -> list[CitedSource]:
    """Return those of `sources` that hold the amounts of the uncited `sentence`, or [] if one amount is in none."""
    features = ClaimFeatures.from_text(sentence.text, sentence.subject, sentence.row_label)

    def compute_score(source: CitedSource, amount: NumericClaim) -> float:
        if source.formula:
            return is_result_of(amount, source.formula)
        overlaps = [overlap for passage, overlap in source.index.find_value_passages(amount, features) if passage]
        # A page has many numbers, so it must also be on the subject. A tool's output need not name it.
        min_overlap = MIN_RELATED_OVERLAP if source.document.address else 0
        return max((1 + overlap for overlap in overlaps if overlap >= min_overlap), default=0)

    selected: list[CitedSource] = []
    for amount in (value for value in features.values if isinstance(value, NumericClaim) and not value.is_name):
        scores = {source: score for source in sources if (score := compute_score(source, amount))}
        if not (scores or user_source.index.has_value(amount)):
            return []
        if scores and scores.keys().isdisjoint(selected):
            selected.append(max(scores, key=scores.__getitem__))
    return selected


def find_candidate_sources(sentence: Sentence, sources: Sequence[CitedSource]) -> list[CitedSource]:
    """Return the sources against which to verify the uncited `sentence`: those closest to it in wording and figures."""
    features = ClaimFeatures.from_text(sentence.text, f"{sentence.heading} {sentence.subject}", sentence.row_label)

    def compute_score(source: CitedSource) -> float:
        value_matches = (source.index.find_value_passages(value, features)[:1] for value in features.values)
        overlap = max(source.index.compute_overlaps(features.terms).values(), default=0)
        return overlap + sum(value_overlap for matches in value_matches for _, value_overlap in matches)

    scores = {source: compute_score(source) for source in sources}
    ranked_sources = sorted(scores, key=lambda source: -scores[source])[:_MAX_CANDIDATE_SOURCE_COUNT]
    return [source for source in ranked_sources if scores[source] >= 0.8 * scores[ranked_sources[0]]]
