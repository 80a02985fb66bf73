"""Selection of the spans that support a claim, and of the passages that the model verifier needs to judge it."""

import re
from collections.abc import Sequence

from babyagi.citations.figures import extract_stems
from babyagi.citations.matching import ClaimFeatures
from babyagi.citations.sources import CitedSource, Support
from babyagi.documents import Passage
from babyagi.retrieval.tokenizer import split_sentences

MAX_EVIDENCE_CHARS = 8000
_MAX_SPAN_COUNT = 3
_MAX_CANDIDATE_COUNT = 40
_MIN_NEW_STEM_COUNT = 2


def split_spans(text: str) -> list[str]:
    """Return the sentences and table rows of `text`."""
    return [span for line in text.splitlines() for span in ([line.strip()] if "|" in line else split_sentences(line))]


def select_spans(
    statement: str, source: CitedSource, passages: Sequence[Passage], known: list[Support]
) -> list[Support]:
    """Return the spans of `passages` that add the most words of `statement` to those in the `known` spans."""
    supports = [support for support in known if support.source is source]
    known_count = len(supports)
    candidates = [Support(source, passage, span) for passage in passages for span in split_spans(passage.text)]
    while candidates and len(supports) < _MAX_SPAN_COUNT:
        stems = extract_stems(statement).difference(*(extract_stems(support.span) for support in supports))
        # The first span comes from the best passage.
        pool = candidates if supports else [support for support in candidates if support.passage is passages[0]]
        best = max(pool or candidates, key=lambda support: len(stems & extract_stems(support.span)))
        if supports and len(stems & extract_stems(best.span)) < _MIN_NEW_STEM_COUNT:
            break
        supports.append(best)
    return supports[known_count:]


def select_passages(
    features: ClaimFeatures, sources: Sequence[CitedSource], supports: Sequence[Support]
) -> list[tuple[CitedSource, Passage]]:
    """Return the passages for the model verifier, in document order.

    If one passage has every word of the claim, it suffices. Otherwise a detail may be anywhere in the cited text,
    perhaps in other words, so passages are added up to MAX_EVIDENCE_CHARS: those with missing words first.
    """
    selected = dict.fromkeys((support.source, support.passage) for support in supports)
    stems = extract_stems(f"{features.row_label} {features.plain_text}")
    if not any(stems <= extract_stems(support.passage.text) for support in supports if stems):
        char_count = sum(len(passage.text) for _, passage in selected)
        for source, passage in _rank_candidates(features, stems, sources, list(selected)):
            if (source, passage) not in selected and char_count + len(passage.text) <= MAX_EVIDENCE_CHARS:
                selected[source, passage] = None
                char_count += len(passage.text)
    source_indexes = {source: index for index, source in enumerate(dict.fromkeys(source for source, _ in selected))}
    return sorted(selected, key=lambda item: (source_indexes[item[0]], item[0].document.passages.index(item[1])))


def is_verbatim(statement: str, supports: Sequence[Support]) -> bool:
    """Return whether `statement` is one whole sentence of its source, apart from case, spacing and the full stop."""

    def normalize_sentence(text: str) -> str:
        return re.sub(r"\s+", " ", text.casefold().replace("’", "'")).strip(" .。")

    return any(normalize_sentence(support.span) == normalize_sentence(statement) for support in supports)


def _rank_candidates(
    features: ClaimFeatures,
    stems: frozenset[str],
    sources: Sequence[CitedSource],
    selected: Sequence[tuple[CitedSource, Passage]],
) -> list[tuple[CitedSource, Passage]]:
    matches = [(source, *match) for source in sources for match in source.index.rank_passages(features)]
    matches.sort(key=lambda match: -match[2])
    ranked = [(source, passage) for source, passage, _ in matches[:_MAX_CANDIDATE_COUNT]]
    missing_stems = stems.difference(*(extract_stems(passage.text) for _, passage in selected))
    complements = []
    while ranked and missing_stems & extract_stems(
        (best := max(ranked, key=lambda item: len(missing_stems & extract_stems(item[1].text))))[1].text
    ):
        complements.append(best)
        missing_stems -= extract_stems(best[1].text)
    # An opening names the subject and the date. A translated claim shares no words, so the rest follows in order.
    openings = [(source, passage) for source in sources for passage in source.document.passages[:1]]
    rest = [(source, passage) for source in sources for passage in source.document.passages[:_MAX_CANDIDATE_COUNT]]
    return [*complements, *openings, *ranked, *rest]
