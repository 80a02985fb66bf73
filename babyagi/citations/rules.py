"""Verification of one sentence by rules: its numbers, units, scales, signs, years and quotations."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from babyagi.citations import conflicts, derivations, evidence
from babyagi.citations.derivations import Calculation, OperandResolver
from babyagi.citations.figures import Figure, extract_figures, extract_sentence_figures, extract_stems
from babyagi.citations.matching import MIN_RELATED_OVERLAP, CheckableValue, ClaimFeatures
from babyagi.citations.numbers import NumericClaim, find_declared_scales
from babyagi.citations.parser import Sentence
from babyagi.citations.quotations import normalize_text, split_verbatim_parts
from babyagi.citations.sources import CitedSource, Support
from babyagi.documents import Passage
from babyagi.reports import Derivation

_MAX_CANDIDATE_PASSAGES = 12
_MAX_BARE_OUTPUT_CHARS = 300  # A tool output this short is an answer, which need share no word with the claim.
_MIN_MOVE_OVERLAP = 0.5  # A claim without figures moves only to a passage that has this much of its wording.


@dataclass
class RuleResult:
    """What the rules found for one sentence.

    Attributes:
        sources: The sources that the sentence cites, after any move to other passages that were shown.
        missing_values: The numbers and quotations that no source contains.
        unsourced_operands: The operands of `calculations` that no source contains.
        conflicts: Why numbers that a source does contain do not support the sentence.
        word_overlap: The fraction of the sentence's words that occur in the supporting passages.
        is_moved: Whether a citation moved to another page.
    """

    features: ClaimFeatures
    sources: list[CitedSource]
    supports: list[Support] = field(default_factory=list)
    calculations: list[Calculation] = field(default_factory=list)
    missing_values: list[CheckableValue] = field(default_factory=list)
    unsourced_operands: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    matched_value_count: int = 0
    word_overlap: float = 0
    is_moved: bool = False

    @property
    def has_failed(self) -> bool:
        return bool(self.missing_values or self.unsourced_operands or self.conflicts)

    def list_all_supports(self) -> list[Support]:
        """Return the sentence's own supports, then those of its operands."""
        inputs = (support for calculation in self.calculations for _, support in calculation.iter_inputs() if support)
        return list(dict.fromkeys([*self.supports, *inputs]))


@dataclass(frozen=True)
class RuleContext:
    """What a sentence may rely on besides its own citations.

    Attributes:
        user_source: The objective and the user's other words, whose numbers and quotations need no citation.
        shown_sources: Every passage and tool output that a model was shown, for the operands of formulas.
        earlier_sources: Sources cited earlier in the text, which a sentence without its own citation may repeat.
        cited_sources: Sources that the task results or the lines being verified cite, preferred for operands.
    """

    user_source: CitedSource
    shown_sources: Sequence[CitedSource] = ()
    earlier_sources: Sequence[CitedSource] = ()
    cited_sources: Sequence[CitedSource] = ()


def check_sentence(sentence: Sentence, sources: Sequence[CitedSource], context: RuleContext) -> RuleResult:
    """Apply the rules to `sentence`, which cites `sources`. This blocks."""
    return _SentenceChecker(sentence, sources, context).run_checks()


class _SentenceChecker:
    def __init__(self, sentence: Sentence, sources: Sequence[CitedSource], context: RuleContext) -> None:
        self._sentence = sentence
        self._context = context
        self._features = ClaimFeatures.from_text(
            sentence.text or sentence.context, sentence.subject, sentence.row_label
        )
        self._statement = f"{sentence.subject} {self._features.plain_text}".strip()
        self._formulas = [source.formula for source in sources if source.formula]
        self._result = RuleResult(self._features, [source for source in dict.fromkeys(sources) if not source.formula])
        self._figures = {figure.start: figure for figure in extract_sentence_figures(self._features.plain_text)}
        self._user_text = " ".join(passage.text for passage in context.user_source.document.passages)
        self._scales = sentence.scales | find_declared_scales(f"{self._statement}\n{self._user_text}")
        self._amounts = {
            value.start: value
            for value in self._features.values
            if isinstance(value, NumericClaim) and not value.is_name
        }
        self._sourced_figures: list[Figure] = []  # The amounts that a source contains.
        self._conflicts: list[tuple[CheckableValue, str, Support]] = []

    def run_checks(self) -> RuleResult:
        result = self._result
        values = self._features.values if self._sentence.text else ()
        cited_sources = list(result.sources)
        # A cited formula takes precedence over a chance occurrence of its result.
        unmatched_values = [value for value in values if not self._match_formulas(value, self._formulas)]
        # A year occurs on many pages, so amounts choose the page first.
        unmatched_values.sort(key=lambda value: isinstance(value, NumericClaim) and value.is_name)
        unmatched_values = [value for value in unmatched_values if not self._match_sources(value, cited_sources)]
        unmatched_values = [value for value in unmatched_values if not self._match_computed_value(value)]
        unmatched_values = [value for value in unmatched_values if not self._match_other_sources(value)]
        unmatched_values = [value for value in unmatched_values if not self._match_implied_formula(value)]
        result.missing_values = list(dict.fromkeys(unmatched_values))
        for value, reason, support in self._conflicts:
            if not self._is_chance_occurrence(value, support):
                result.conflicts.append(reason)
                result.supports.append(support)
        if not result.calculations:  # The sentence may state a conclusion, such as "higher", and not the result.
            result.calculations = [self._resolve_operands(formula) for formula in self._formulas]
        missing_texts = {value.text for value in unmatched_values if isinstance(value, NumericClaim)}
        result.unsourced_operands = list(
            dict.fromkeys(
                value
                for calculation in result.calculations
                for value, support in calculation.iter_inputs()
                if not support and value not in missing_texts
            )
        )
        self._select_spans(cited_sources)
        return result

    def _match_sources(self, value: CheckableValue, sources: Sequence[CitedSource], *, is_cited: bool = True) -> bool:
        """Record the support or conflict for `value` in `sources`, and return whether there is one.

        A source that is not cited must be on the sentence's subject, and cannot cause a conflict.
        """
        unscaled_value = value
        if isinstance(value, NumericClaim) and re.fullmatch(r"[\d.,]+", value.text):
            value = value.apply_scales(self._scales)
        figure = self._figures.get(value.start) if isinstance(value, NumericClaim) else None
        candidates = [
            (source, passage, overlap)
            for source in sources
            for passage, overlap in source.index.find_value_passages(value, self._features)
            if is_cited or (passage and (overlap >= MIN_RELATED_OVERLAP or _is_bare_output(source, passage)))
        ]
        is_in_title = any(not passage for _, passage, _ in candidates)  # Then it identifies no particular passage.
        # The title and date vouch for a year or a name, but do not excuse a conflict in the text.
        if any(passage for _, passage, _ in candidates) and not (isinstance(value, NumericClaim) and value.is_name):
            candidates = [candidate for candidate in candidates if candidate[1]]
        pages = {(support.source, support.passage.page) for support in self._result.supports}
        candidates.sort(key=lambda item: ((item[0], item[1].page if item[1] else 0) not in pages, -item[2]))
        reasons: list[str] = []
        for source, passage, _ in candidates[:_MAX_CANDIDATE_PASSAGES]:
            span, reason = self._find_span(value, figure, source, passage) if passage else ("", "")
            if not reason:
                self._record_match(
                    figure, Support(source, passage, span) if passage and span and not is_in_title else None
                )
                return True
            if passage and is_cited and not reasons:
                conflicting_support = Support(source, passage, span)
            reasons.append(reason)
        if isinstance(value, NumericClaim) and figure and (support := self._find_conversion(value, figure, sources)):
            self._record_match(figure, support)
            return True
        if reasons and is_cited:
            self._conflicts.append((unscaled_value, reasons[0], conflicting_support))
        return bool(reasons and is_cited)

    def _is_chance_occurrence(self, value: CheckableValue, support: Support) -> bool:
        """Return whether `value` has another origin than the conflicting `support`, and record that origin."""
        if self._context.user_source.index.has_value(value) and not support.source.index.has_value(value):
            return True  # The user's threshold, which a figure of the source only rounds to.
        has_change = any(map(derivations.is_starting_value, self._sourced_figures))
        equations = list(derivations.extract_equations(self._statement))
        return self._match_formulas(value, equations) or (has_change and self._match_implied_formula(value))

    def _record_match(self, figure: Figure | None, support: Support | None) -> None:
        self._result.matched_value_count += 1
        self._sourced_figures += [figure] if figure and not derivations.is_date_part(figure) else []
        if support and support not in self._result.supports:
            self._result.supports.append(support)

    def _find_span(
        self, value: CheckableValue, figure: Figure | None, source: CitedSource, passage: Passage
    ) -> tuple[str, str]:
        """Return the span of `passage` that contains `value`, and the reason if it conflicts with the sentence."""
        if isinstance(value, str):
            parts = split_verbatim_parts(value)
            spans = evidence.split_spans(passage.text)
            return next(
                (span for span in spans if all(part in normalize_text(span) for part in parts)), passage.text
            ), ""
        scales = source.index.get_scales(passage)
        passage_figures = extract_figures(passage.text)
        stems = extract_stems(self._statement)
        occurrences = [
            occurrence
            for occurrence in passage_figures
            if any(value.matches_value(amount * scale) for amount in occurrence.values for scale in (1, *scales))
        ]
        occurrences.sort(key=lambda occurrence: -len(stems & extract_stems(occurrence.span)))
        outcomes = []
        is_ambiguous = source.derivation and not conflicts.can_identify_query_cell(self._statement, len(self._amounts))
        rivals = () if is_ambiguous else passage_figures
        antecedent = self._sentence.antecedent
        for occurrence in occurrences[:_MAX_CANDIDATE_PASSAGES]:
            reason = conflicts.find_conflict(figure, self._statement, occurrence, rivals, antecedent) if figure else ""
            if figure and scales and not self._scales and conflicts.is_scale_omitted(figure, occurrence):
                reason = reason or f"the source gives {occurrence.text} in units of {max(scales):,.0f}"
            outcomes.append((occurrence.span, reason))
        # Without an occurrence, the number is in the heading, or in a form such as a month's name.
        return min(outcomes, key=lambda outcome: bool(outcome[1]), default=("", ""))

    def _find_conversion(self, number: NumericClaim, figure: Figure, sources: Sequence[CitedSource]) -> Support | None:
        """Return the span that gives the quantity of `figure` in another unit, such as miles for kilometres."""
        if not (figure.unit and figure.unit.factor):
            return None
        for source in sources:
            for passage, _ in source.index.rank_passages(self._features)[:3]:
                for occurrence in extract_figures(passage.text):
                    if (unit := occurrence.unit) and unit.dimension == figure.unit.dimension and unit != figure.unit:
                        amounts = (amount * unit.factor / figure.unit.factor for amount in occurrence.values)
                        if unit.factor and any(map(number.matches_value, amounts)):
                            return Support(source, passage, occurrence.span)
        return None

    def _match_formulas(self, value: CheckableValue, formulas: Sequence[Derivation]) -> bool:
        if isinstance(value, str) or value.is_name:
            return False
        number = value.apply_scales([1 / scale for scale in self._scales])
        formula = next((formula for formula in formulas if derivations.is_result_of(number, formula)), None)
        if formula:
            self._record_match(None, None)
            if (calculation := self._resolve_operands(formula)) not in self._result.calculations:
                self._result.calculations.append(calculation)
        return bool(formula)

    def _match_computed_value(self, value: CheckableValue) -> bool:
        """Match `value` with the user's words, a name elsewhere in a cited document, or the result of a formula."""
        if self._context.user_source.index.has_value(value):
            return True
        is_name = isinstance(value, NumericClaim) and (value.is_name or value.label)
        if is_name and any(source.whole and source.whole.index.has_value(value) for source in self._result.sources):
            return True
        tool_formulas = [source.formula for source in reversed(self._context.shown_sources) if source.formula]
        return self._match_formulas(value, [*derivations.extract_equations(self._statement), *tool_formulas])

    def _match_other_sources(self, value: CheckableValue) -> bool:
        """Match `value` with an operand, another passage shown of a cited document, or a tool's output."""
        result = self._result
        for calculation in result.calculations if isinstance(value, NumericClaim) else ():
            operands = derivations.list_operand_values(calculation)
            if isinstance(value, NumericClaim) and any(
                map(value.apply_scales(derivations.RESULT_SCALES).matches_value, operands)
            ):
                return True
        other_sources = [source.shown for source in result.sources if source.shown]
        other_sources += self._context.earlier_sources if not self._sentence.citations else ()
        other_sources += [
            source for source in self._context.shown_sources if not (source.document.address or source.formula)
        ]
        return self._match_sources(value, list(dict.fromkeys(other_sources)), is_cited=False)

    def _match_implied_formula(self, value: CheckableValue) -> bool:
        """Match `value` with simple arithmetic on other figures of the sentence: "from 950 to 1,200, up 26%"."""
        if isinstance(value, str) or value.is_name or not (figure := self._figures.get(value.start)):
            return False
        formulas = derivations.find_implied_formulas(value, figure, self._sourced_figures)
        if len(formulas) > 1:  # The figure is consistent, but any one derivation would be a guess.
            self._record_match(None, None)
            return True
        return self._match_formulas(value, formulas)

    def _resolve_operands(self, formula: Derivation) -> Calculation:
        preferred_sources = [*self._result.sources, self._context.user_source]
        shown_sources = [*self._context.earlier_sources, *self._context.shown_sources]
        cited_sources = [*self._context.earlier_sources, *self._context.cited_sources]
        resolver = OperandResolver(self._features, preferred_sources, shown_sources, self._user_text, cited_sources)
        return resolver.resolve_operands(formula)

    def _select_spans(self, cited_sources: Sequence[CitedSource]) -> None:
        result = self._result
        result.sources = []
        for source in cited_sources:
            supported_sources = {support.source for support in result.list_all_supports()}
            ranking = source.index.rank_passages(self._features)
            overlap = max((overlap for _, overlap in ranking), default=0)
            if source.shown and source not in supported_sources and overlap < MIN_RELATED_OVERLAP:
                shown_ranking = source.shown.index.rank_passages(self._features)
                if source.shown in supported_sources or (shown_ranking and shown_ranking[0][1] >= _MIN_MOVE_OVERLAP):
                    result.is_moved = result.is_moved or bool(source.page)
                    source, ranking = source.shown, shown_ranking
            result.sources.append(source)
            passages = [
                passage for passage, _ in ranking[: 1 if self._sentence.subject else 3]
            ] or source.document.passages[:1]
            # One page is enough for a citation of a whole document, unless figures came from several.
            pages = {support.passage.page for support in result.supports if support.source is source}
            passages = [passage for passage in passages if passage.page in (pages or {passages[0].page})]
            result.supports += evidence.select_spans(self._statement, source, passages, result.supports)
        supports = result.list_all_supports()
        stems = extract_stems(self._statement)
        texts = (
            f"{support.source.document.label} {support.passage.heading} {support.passage.text}" for support in supports
        )
        result.word_overlap = (
            1 - len(stems.difference(*map(extract_stems, texts))) / len(stems) if len(stems) > 2 else 1
        )
        spans = [span for support in result.supports for span in evidence.split_spans(support.passage.text)]
        if self._sentence.text and (reason := conflicts.find_negation_conflict(self._statement, spans)):
            result.conflicts.append(reason)


def _is_bare_output(source: CitedSource, passage: Passage) -> bool:
    return not source.document.address and len(passage.text) <= _MAX_BARE_OUTPUT_CHARS
