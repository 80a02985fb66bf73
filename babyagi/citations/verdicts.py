"""The verdict on a sentence, from the findings of the rules and the answer of the model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from babyagi.citations import evidence
from babyagi.citations.attribution import states_absence
from babyagi.citations.derivations import extract_formulas
from babyagi.citations.figures import extract_stems
from babyagi.citations.matching import CheckableValue
from babyagi.citations.model_verifier import ModelVerdict, VerificationRequest
from babyagi.citations.numbers import find_declared_scales
from babyagi.citations.parser import Sentence, parse_line
from babyagi.citations.quotations import normalize_text
from babyagi.citations.references import MISSING_VALUE_PREFIX
from babyagi.citations.rules import RuleContext, RuleResult, check_sentence
from babyagi.citations.sources import CitedSource
from babyagi.documents import Document, Passage
from babyagi.reports import ClaimVerdict
from babyagi.text import truncate_to_chars

MIN_WORD_OVERLAP = 0.3  # Without a model, a claim with fewer of its words in its passages is unsupported.
_MIN_CORRECTION_OVERLAP = 0.4  # With fewer of the claim's words, a correction would be another claim.
_MAX_QUOTATION_CHARS = 30
_MAX_CONTEXT_CHARS = 200
_SCALED_AMOUNT_PATTERN = re.compile(
    r"(?i)[$€£¥]|\b(?:usd|eur|gbp|dollar|euro|pound|thousand)|illi[oa]|\d ?(?:[kmb]|bn)\b"
)


@dataclass(frozen=True)
class Assessment:
    """A sentence, perhaps corrected, with its findings. `verdict` is None while it awaits the model."""

    sentence: Sentence
    result: RuleResult
    context: RuleContext
    cited_sources: Sequence[CitedSource]
    verdict: ClaimVerdict | None = None
    reason: str = ""
    verified_by: Literal["rules", "model", ""] = ""
    is_verbatim: bool = False
    is_model_judged: bool = False


def assess_by_rules(
    sentence: Sentence, sources: Sequence[CitedSource], context: RuleContext, *, has_model: bool
) -> Assessment:
    """Apply the rules to `sentence`, and set the verdict if the model is not needed or not available. This blocks."""
    result = check_sentence(sentence, sources, context)
    assessment = Assessment(sentence, result, context, sources)
    has_passages = any(source.document.passages and not source.document.image for source in result.sources)
    if any(source.document.image for source in result.sources) and (result.has_failed or not has_passages):
        return replace(assessment, verdict="unverified", reason="its source is an image")
    if not (has_passages or result.calculations or result.has_failed):
        return replace(assessment, verdict="unverified", reason="its source no longer has the cited text")
    # The same words can say something else in a table cell, or where they refer to an earlier sentence.
    is_self_contained = not (sentence.subject or sentence.opens_with_pronoun)
    if (
        not result.has_failed
        and is_self_contained
        and evidence.is_verbatim(result.features.plain_text, result.supports)
    ):
        return replace(assessment, verdict="supported", verified_by="rules", is_verbatim=True)
    if has_model and (has_passages or result.list_all_supports()):
        return assessment
    reason = describe_failure(result)
    has_figures = result.matched_value_count or result.calculations
    if not (reason or has_figures or states_absence(sentence.text)) and result.word_overlap < MIN_WORD_OVERLAP:
        reason = "it shares few words with the source"
    return replace(assessment, verdict="unsupported" if reason else "supported", reason=reason, verified_by="rules")


def describe_failure(result: RuleResult) -> str:
    """Return the findings of the rules, or "" if they have none."""
    reasons = list(dict.fromkeys(result.conflicts))
    if result.unsourced_operands:
        reasons.insert(0, f"its calculation uses {', '.join(result.unsourced_operands)}, which no source gives")
    if result.missing_values:
        reasons.insert(0, MISSING_VALUE_PREFIX + "; ".join(map(_format_value, result.missing_values)))
    return "; ".join(reasons)


def build_request(assessment: Assessment) -> VerificationRequest:
    """Return the question to the model about `assessment`. This blocks."""
    sentence, result = assessment.sentence, assessment.result
    passages = []
    selected_passages = evidence.select_passages(result.features, result.sources, result.list_all_supports())
    for source, passage in selected_passages:
        document = source.document
        details = [
            document.label or "the user's request" * (not document.address),
            document.publisher,
            document.date[:10],
        ]
        details += [f"page {passage.page}" if passage.page else "", passage.heading]
        details += [source.derivation.expression] if source.derivation else []
        passages.append((", ".join(dict.fromkeys(filter(None, details))), passage.text))
    notes = [f"Under the heading: {sentence.heading[:_MAX_CONTEXT_CHARS]}"] if sentence.heading else []
    if sentence.previous_text and not sentence.subject and sentence.opens_with_pronoun:
        notes.append(f"Follows, for context only: {sentence.previous_text[:_MAX_CONTEXT_CHARS]}")
    notes += [f"An item of the list: {sentence.lead_in[-_MAX_CONTEXT_CHARS:]}"] if sentence.lead_in else []
    if sentence.scales or _SCALED_AMOUNT_PATTERN.search(f"{sentence.subject} {sentence.text}"):
        notes += _describe_page_scales(selected_passages)
    notes += [f"Computed by code; check the choice of inputs: {calculation}" for calculation in result.calculations]
    claim = f"{sentence.subject}: {sentence.text}" if sentence.subject else sentence.text
    return VerificationRequest(claim, tuple(passages), tuple(notes), describe_failure(result))


def _describe_page_scales(passages: Sequence[tuple[CitedSource, Passage]]) -> list[str]:
    """Return a note for each scale that applies to one of `passages`, but is declared elsewhere on its page."""
    notes = (
        f"Page {passage.page} declares amounts in units of {scale:,.0f}"
        for source, passage in passages
        if not find_declared_scales(f"{passage.heading}\n{passage.text}")
        for scale in sorted(source.index.get_scales(passage))
    )
    return list(dict.fromkeys(notes))


def apply_model_verdict(
    assessment: Assessment, request: VerificationRequest, verdict: ModelVerdict, *, can_correct: bool
) -> Assessment:
    """Return `assessment` with its final verdict. A finding of the rules stands unless the model refutes it."""
    rule_reason = request.flag
    if verdict.error:
        if rule_reason:
            return replace(assessment, verdict="unsupported", reason=rule_reason, verified_by="rules")
        return replace(assessment, verdict="unverified", reason=f"the model did not check it: {verdict.error}")
    assessment = replace(assessment, is_model_judged=True)
    if verdict.is_supported:
        result = _refute_findings(assessment, request, verdict) if rule_reason else assessment.result
        if result.has_failed:
            return replace(
                assessment, result=result, verdict="unsupported", reason=describe_failure(result), verified_by="rules"
            )
        return replace(assessment, result=result, verdict="supported", verified_by="model")
    reason = verdict.reason or rule_reason
    if can_correct and (corrected := _apply_correction(assessment, verdict.correction)):
        return replace(corrected, verdict="corrected", reason=reason, verified_by="model")
    return replace(assessment, verdict="unsupported", reason=rule_reason or reason, verified_by="model")


def _refute_findings(assessment: Assessment, request: VerificationRequest, verdict: ModelVerdict) -> RuleResult:
    """Apply the model's justification. An amount that no source contains needs a formula: a quote is not enough."""
    result = assessment.result
    if sources := [CitedSource(Document("", []), derivation=item) for item in extract_formulas(verdict.formula)]:
        new_result = check_sentence(assessment.sentence, [*assessment.cited_sources, *sources], assessment.context)
        if len(new_result.missing_values) < len(result.missing_values) or not new_result.has_failed:
            result = new_result
    quote = normalize_text(verdict.quote)
    if not (quote and quote in normalize_text("".join(part for passage in request.passages for part in passage))):
        return result
    missing_amounts: list[CheckableValue] = [
        value for value in result.missing_values if not (isinstance(value, str) or value.is_name)
    ]
    return replace(result, conflicts=[], missing_values=missing_amounts)


def _apply_correction(assessment: Assessment, correction: str) -> Assessment | None:
    """Return the assessment of `correction` if it is a revision of the same claim and passes the rules."""
    sentence = assessment.sentence
    parts = [part for part in parse_line(correction, {}, []) if isinstance(part, Sentence)]
    text = "".join(part.text + part.trailing_space for part in parts).strip()
    has_new_markup = "|" in text or any(citation.uri for part in parts for citation in part.citations)
    if sentence.subject or not text or text == sentence.text or has_new_markup:
        return None
    stems = extract_stems(sentence.text)
    if len(stems & extract_stems(text)) < _MIN_CORRECTION_OVERLAP * len(stems):
        return None
    corrected = assess_by_rules(
        replace(sentence, text=text), assessment.cited_sources, assessment.context, has_model=False
    )
    return replace(corrected, is_verbatim=False, is_model_judged=True) if corrected.verdict == "supported" else None


def _format_value(value: CheckableValue) -> str:
    if not isinstance(value, str):
        return value.text
    return f"“{truncate_to_chars(value, _MAX_QUOTATION_CHARS)}”"
