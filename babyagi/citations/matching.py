"""Matching of a claim's terms, numbers and quotations against one document."""

import math
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from babyagi.citations.markdown import CODE_SPAN_REGEX
from babyagi.citations.numbers import NumericClaim, extract_numeric_claims, extract_values, find_declared_scales
from babyagi.citations.quotations import extract_quotations, normalize_text, split_verbatim_parts
from babyagi.documents import Document, Passage
from babyagi.retrieval.tokenizer import extract_query_terms, extract_terms

_MAX_DOCUMENT_FREQUENCY = 300  # More frequent terms do not discriminate, and are slow to count.
MIN_RELATED_OVERLAP = 0.15  # The minimum fraction of a claim's terms in a related passage.
_MIN_SAME_SUBJECT_OVERLAP = 0.5
_MAX_SHORT_DOCUMENT_PASSAGES = 40

CheckableValue = NumericClaim | str  # A number or a quotation.


@dataclass(frozen=True)
class ClaimFeatures:
    """The searchable terms and checkable values of a claim."""

    terms: frozenset[str]
    values: tuple[CheckableValue, ...]
    row_label: str  # Set for a claim in a table cell.
    plain_text: str  # Without code, URIs and emphasis. `NumericClaim.start` is an index into it.

    @classmethod
    def from_text(cls, claim: str, subject: str = "", row_label: str = "") -> ClaimFeatures:
        text = re.sub(
            rf"{CODE_SPAN_REGEX}|(?:https?://|file:)\S+|\]\([^()]*\)|\\\[[\d, ]+\]|\*\*|(?<![\d) ])\*|\*(?![\d( ])",
            "",
            claim,
        )
        text = re.sub(r"\\(?=[^\w\s])", "", text)
        text = re.sub(r"(?<![@\w])([A-Za-z_]\w*)(?:\[\d+\])+", r"\1", text)  # An index is not a figure.
        claim_terms = frozenset(term for term in extract_query_terms(f"{subject} {text}") if not term.isdigit())
        return cls(claim_terms, (*extract_quotations(text), *extract_numeric_claims(text)), row_label, text)


class EvidenceIndex:
    """An inverted index of a document's terms and numbers, with normalized text for matching quotations.

    Args:
        document: The passages to index.
        full_document: The document that they were taken from, whose pages may declare a scale such as "in millions".
    """

    def __init__(self, document: Document, full_document: Document | None = None) -> None:
        self.document = document
        self._term_postings: defaultdict[str, list[int]] = defaultdict(list)
        self._number_postings: defaultdict[float | str, list[int]] = defaultdict(list)
        self._scales_by_page: defaultdict[int, set[float]] = defaultdict(set)
        pages = {passage.page for passage in document.passages}
        for passage in (full_document or document).passages:
            if passage.page and passage.page in pages:
                self._scales_by_page[passage.page] |= find_declared_scales(f"{passage.heading}\n{passage.text}")
        for index, passage in enumerate(document.passages):
            text = f"{passage.heading}\n{passage.text}"
            for term in set(extract_terms(text)):
                self._term_postings[term].append(index)
            for value in extract_values(text, self.get_scales(passage)):
                self._number_postings[value].append(index)
        self._metadata_text = f"{document.label}\n{document.publisher}\n{document.date}"
        for value in extract_values(self._metadata_text):
            self._number_postings[value].append(-1)
        self._sorted_numbers = sorted(value for value in self._number_postings if not isinstance(value, str))

    def get_scales(self, passage: Passage) -> frozenset[float]:
        """Return the scales that `passage` declares, or else those declared on its page."""
        scales = find_declared_scales(f"{passage.heading}\n{passage.text}")
        return scales or frozenset(self._scales_by_page.get(passage.page or 0, ()))

    @cached_property
    def _normalized_text(self) -> tuple[str, list[int]]:
        """The concatenated normalized passages, as a quotation may span several, and the end offset of each."""
        passages = self.document.passages
        parts = [normalize_text(passage.text) for passage in passages]
        headings = normalize_text(self._metadata_text + "".join(dict.fromkeys(passage.heading for passage in passages)))
        return "".join(parts) + headings, list(accumulate(map(len, parts)))

    def compute_overlaps(self, claim_terms: frozenset[str]) -> dict[int, float]:
        """Return, by passage index, the IDF-weighted fraction of `claim_terms` that the passage contains."""
        passage_count = len(self.document.passages)
        weights: defaultdict[int, float] = defaultdict(float)
        total_weight = 0.0
        for term in sorted(claim_terms):
            postings = self._term_postings.get(term, ())
            if len(postings) <= _MAX_DOCUMENT_FREQUENCY:
                weight = math.log(2 + passage_count / (len(postings) or 1))
                total_weight += weight
                for index in postings:
                    weights[index] += weight
        return {index: weight / total_weight for index, weight in weights.items()}

    def has_value(self, value: CheckableValue) -> bool:
        return bool(self._find_exact_passages(value))

    def rank_passages(self, features: ClaimFeatures) -> list[tuple[Passage, float]]:
        """Return the passages that share a term with `features`, best first, each with its term overlap."""
        passages = self.document.passages
        overlaps = self.compute_overlaps(features.terms)
        scores = dict(overlaps)
        # A cell such as "Yes" has no searchable terms, so match on its row label, unless that is the document's title.
        if (row_label := normalize_text(features.row_label)) not in normalize_text(self.document.label):
            for index in overlaps:
                heading, text = normalize_text(passages[index].heading), normalize_text(passages[index].text)
                scores[index] += (text.startswith(row_label) or heading.endswith(row_label)) + (row_label in text) / 2
        return [
            (passages[index], overlaps[index]) for index in sorted(scores, key=lambda index: (-scores[index], index))
        ]

    def find_value_passages(self, value: CheckableValue, features: ClaimFeatures) -> list[tuple[Passage | None, float]]:
        """Return the passages that contain `value`, best first, each with its term overlap. None is the metadata."""
        overlaps = self.compute_overlaps(features.terms)
        indexes = sorted(
            self._find_relevant_passages(value, overlaps), key=lambda index: (-overlaps.get(index, 0), index)
        )
        return [(self.document.passages[index] if index >= 0 else None, overlaps.get(index, 0)) for index in indexes]

    def find_number_passages(self, number: NumericClaim) -> list[Passage]:
        """Return the passages that contain `number`, exact or rounded, whatever their subject."""
        indexes = self._find_in_ranges(number.exact_ranges + number.rounded_ranges)
        return [self.document.passages[index] for index in sorted(indexes) if index >= 0]

    def _find_relevant_passages(self, value: CheckableValue, overlaps: dict[int, float]) -> set[int]:
        indexes = self._find_exact_passages(value)
        if isinstance(value, str):
            return indexes
        best_index = max(overlaps, key=overlaps.__getitem__, default=None)
        # With low term overlap the claim may be a translation, so accept the value in any passage.
        if best_index is None or overlaps[best_index] < _MIN_SAME_SUBJECT_OVERLAP:
            return indexes or self._find_in_ranges(value.rounded_ranges)
        # Require a related passage: small numbers and rounded matches often occur elsewhere by chance.
        if len(self.document.passages) <= _MAX_SHORT_DOCUMENT_PASSAGES:
            return indexes | (self._find_in_ranges(value.rounded_ranges) & overlaps.keys())
        indexes = {
            index
            for index in indexes
            if index < 0 or abs(index - best_index) < 3 or overlaps.get(index, 0) >= MIN_RELATED_OVERLAP
        }
        return indexes | {
            index
            for index in self._find_in_ranges(value.rounded_ranges)
            if overlaps.get(index, 0) >= overlaps[best_index] / 2
        }

    def _find_exact_passages(self, value: CheckableValue) -> set[int]:
        """Return the indexes of passages that contain `value` exactly; -1 denotes the title, date and headings."""
        if isinstance(value, NumericClaim):
            return self._find_in_ranges(value.exact_ranges).union(
                self._number_postings.get(value.label, ()) if value.label else ()
            )
        normalized_text, end_offsets = self._normalized_text
        parts = split_verbatim_parts(value)
        if not parts or not all(part in normalized_text for part in parts):
            return set()
        indexes = {
            bisect_right(end_offsets, match.start())
            for match in re.finditer(re.escape(max(parts, key=len)), normalized_text)
        }
        return {index if index < len(end_offsets) else -1 for index in indexes}

    def _find_in_ranges(self, ranges: Iterable[tuple[float, float]]) -> set[int]:
        return {
            index
            for low, high in ranges
            for value in self._sorted_numbers[
                bisect_left(self._sorted_numbers, low) : bisect_right(self._sorted_numbers, high)
            ]
            for index in self._number_postings[value]
        }
