"""Text that several formats show beside a report: its status, sources, verdicts and derivations."""

import re
from urllib.parse import quote

import regex

from babyagi.reports import Claim, ClaimVerdict, Derivation, Reference, Report, format_operand

VERDICT_LABELS: dict[ClaimVerdict, str] = {
    "supported": "Supported",
    "corrected": "Corrected to match the source",
    "unsupported": "Not supported by the source",
    "unverified": "Not verified",
}
# Characters that XML forbids, and bidirectional overrides, which could reverse the digits of a figure.
_UNSAFE_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
RIGHT_TO_LEFT_LETTER = r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]"


def sanitize_text(text: str) -> str:
    return _UNSAFE_CHARACTERS.sub("", text)


def is_right_to_left(text: str) -> bool:
    """Return whether at least a third of the letters are right-to-left, as such text often quotes Latin names."""
    letter_count = 0 if text.isascii() else len(regex.findall(RIGHT_TO_LEFT_LETTER, text))
    return letter_count > 0 and 3 * letter_count >= sum(map(str.isalpha, text))


def get_web_url(uri: str) -> str:
    """Return `uri` percent-encoded if it is an HTTP URL, or "". No format links to anything else."""
    is_web_url = re.match(r"(?i)https?://[^/\s]", uri)
    return quote(sanitize_text(uri), safe="%/:?#@!$&'()*+,;=[]") if is_web_url else ""


def describe_status(report: Report) -> str:
    """Return the line under the title, such as "2026-05-01 · Version 2 · The objective is met · $0.0123"."""
    stop_text = report.stop_text.rstrip(".")
    if report.status != "finished":
        stop_text = ": ".join(filter(None, [report.status, stop_text]))
    parts = [
        report.date,
        f"Version {report.version}" if report.version > 1 else "",
        stop_text[:1].upper() + stop_text[1:],
        "" if report.cost is None else f"${report.cost:.4f}",
    ]
    return " · ".join(filter(None, parts))


def describe_reference(reference: Reference) -> str:
    """Return the authors, publisher, date and page of `reference`."""
    authors = ", ".join(reference.authors[:3]) + " et al." * (len(reference.authors) > 3)
    page = reference.address.partition("#page=")[2]
    parts = [authors, reference.publisher, reference.date, page and f"page {page}", "read by OCR" * reference.is_ocr]
    return " · ".join(filter(None, parts))


def describe_verdict(claim: Claim) -> str:
    return ": ".join(filter(None, [VERDICT_LABELS[claim.verdict], claim.reason]))


def describe_derivation(derivation: Derivation) -> str:
    if derivation.kind == "sql":
        return f"SQL: {derivation.expression}"
    inputs = "; ".join(map(format_operand, derivation.operands))
    return f"Formula: {derivation.expression} = {derivation.result}" + (f". Inputs: {inputs}" if inputs else "")
