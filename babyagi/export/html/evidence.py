"""Renders what a claim rests on in one source. The elements are inline, as a card is inside a link."""

from html import escape
from urllib.parse import unquote

from babyagi.documents import FILE_SCHEME
from babyagi.export.labels import describe_derivation, describe_reference, describe_verdict
from babyagi.reports import Claim, Evidence, Reference
from babyagi.text import truncate_to_chars

CONTEXT_CHARS = 140


def get_evidence_id(claim_index: int, reference: Reference) -> str:
    return f"claim-{claim_index}-{reference.number}"


def render_card(reference: Reference, claim: Claim | None) -> str:
    name = _get_source_name(reference.address)
    title = reference.title or name
    details = filter(None, ["" if name in (title, reference.publisher) else name, describe_reference(reference)])
    source = f"<b>{escape(title)}</b><small>{escape(' · '.join(details))}</small>"
    return f'<span class="card" hidden>{source}{render_evidence(reference, claim)}</span>'


def render_evidence(reference: Reference, claim: Claim | None) -> str:
    """Return the spans of `claim` in `reference`, highlighted in their passages, its derivations and its verdict."""
    derivations = [*filter(None, [reference.derivation]), *(claim.derivations if claim else [])]
    evidence = [each for each in claim.evidence if _is_from(each, reference)] if claim else []
    if reference.derivation and reference.derivation.kind == "formula":  # Its own passage only repeats the formula.
        evidence = [each for operand in reference.derivation.operands for each in operand.evidence]
    parts = [
        *map(_render_passage, evidence),
        *(f'<code class="derivation">{escape(describe_derivation(each))}</code>' for each in derivations),
        f'<small class="verdict {claim.verdict}">{escape(describe_verdict(claim))}</small>' if claim else "",
    ]
    return "".join(dict.fromkeys(parts))


def _get_source_name(uri: str) -> str:
    """Return the file name of a `file:` URI, or the host of a URL."""
    if uri.startswith(FILE_SCHEME):
        return unquote(uri.removeprefix(FILE_SCHEME).partition("#page=")[0])
    return uri.partition("://")[2].partition("/")[0] or uri


def _is_from(evidence: Evidence, reference: Reference) -> bool:
    if evidence.reference_number is not None:
        return evidence.reference_number == reference.number
    return evidence.address == reference.address.partition("#page=")[0]


def _render_passage(evidence: Evidence) -> str:
    if not evidence.span:
        before, span, after = "", "", evidence.passage
    elif evidence.span in evidence.passage:
        before, span, after = evidence.passage.partition(evidence.span)
    else:
        before, span, after = "", evidence.span, ""
    before = "…" * (len(before) > CONTEXT_CHARS) + before[-CONTEXT_CHARS:]
    after = truncate_to_chars(after, CONTEXT_CHARS)
    highlight = f'<mark class="span">{escape(span)}</mark>' if span else ""
    return f'<span class="passage" dir="auto">{escape(before)}{highlight}{escape(after)}</span>'
