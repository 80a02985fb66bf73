"""The numbered references of a report, and the marks that follow a claim."""

from dataclasses import dataclass, field, replace
from urllib.parse import quote

from babyagi.citations.derivations import Calculation
from babyagi.citations.figures import extract_stems
from babyagi.citations.markdown import escape_markdown, escape_special_characters
from babyagi.citations.parser import add_page_fragment
from babyagi.citations.sources import CitedSource, Support
from babyagi.documents import Document, Passage
from babyagi.reports import (
    CitedPassage,
    Claim,
    Derivation,
    Evidence,
    Operand,
    Reference,
    format_numbers,
    format_operand,
)
from babyagi.text import collapse_whitespace

UNVERIFIED_MARK = "[unverified]"
MISSING_VALUE_PREFIX = "not in source: "
CALCULATION_TITLE = "Calculation"
_MAX_EXCERPT_CHARS = 220
_MAX_EXPRESSION_CHARS = 1000
_MAX_QUERY_ROW_CHARS = 500
_MIN_EXCERPT_IMPROVEMENT_FACTOR = 2


@dataclass
class _Entry:
    """A document, one page of a document that has pages, a tool's output or a calculation."""

    number: int
    document: Document
    page: int | None = None
    derivation: Derivation | None = None
    passages: list[Passage] = field(default_factory=list)
    excerpt: str = ""
    excerpt_overlap: int = 0

    def to_reference(self) -> Reference:
        document = self.document
        return Reference(
            self.number,
            add_page_fragment(document.address, self.page),
            document.label,
            document.publisher,
            document.date,
            [CitedPassage(passage.text, passage.page) for passage in self.passages],
            self.excerpt,
            document.authors,
            document.doi,
            is_ocr=any(passage.is_ocr for passage in self.passages),
            derivation=self.derivation,
        )


class ReferenceList:
    """Numbers sources in the order of their first citation.

    Args:
        user_source: The user's own words, which may supply an operand but get no number.
    """

    def __init__(self, user_source: CitedSource) -> None:
        self._user_source = user_source
        self._entries: dict[tuple[object, ...], _Entry] = {}

    def __len__(self) -> int:
        return len(self._entries)

    def get_references(self) -> list[Reference]:
        return [entry.to_reference() for entry in self._entries.values()]

    def has_document(self, address: str) -> bool:
        return any(entry.document.address == address for entry in self._entries.values())

    def add_source(self, source: CitedSource) -> int:
        """Return the number of `source`, for a citation that no particular passage supports."""
        return self._get_entry(source, source.page).number

    def add_support(self, support: Support, statement: str) -> Evidence:
        """Add the passage of `support` to its reference, and return it as evidence for `statement`."""
        passage = support.passage
        if support.source is self._user_source:
            return Evidence("", support.span, passage.text)
        entry = self._get_entry(support.source, passage.page)
        entry.passages += [passage] if passage not in entry.passages else []
        overlap = len(extract_stems(statement) & extract_stems(support.span))
        # Earlier claims matter most, so replace the excerpt only for a much higher overlap.
        if entry.derivation:
            entry.excerpt = entry.excerpt or _format_query_row(entry.derivation.result, support.span)
        elif not entry.excerpt or (
            overlap
            and overlap >= _MIN_EXCERPT_IMPROVEMENT_FACTOR * entry.excerpt_overlap
            and (_has_cell_value(support.span) or not _has_cell_value(entry.excerpt))
        ):
            entry.excerpt = _truncate_text(collapse_whitespace(support.span), _MAX_EXCERPT_CHARS)
            entry.excerpt_overlap = overlap
            entry.passages.sort(key=lambda other: other != passage)
        return Evidence(entry.document.address, support.span, passage.text, passage.page, entry.number, passage.is_ocr)

    def add_calculation(self, calculation: Calculation, statement: str) -> tuple[Derivation, Evidence]:
        """Add references for `calculation` and its operands. Return its derivation, and its equation as evidence."""
        operands = []
        for value, origin in calculation.operands:
            if isinstance(origin, Calculation):
                operands.append(Operand(value, [self.add_calculation(origin, statement)[1]]))
            else:
                operands.append(Operand(value, [self.add_support(origin, statement)] if origin else []))
        derivation = replace(calculation.derivation, operands=operands)
        equation = f"{derivation.expression} = {derivation.result}"
        entry = _Entry(
            len(self._entries) + 1, Document("", [], CALCULATION_TITLE), derivation=derivation, excerpt=equation
        )
        entry = self._entries.setdefault((equation, *map(format_operand, operands)), entry)
        return derivation, Evidence("", equation, equation, reference_number=entry.number)

    def _get_entry(self, source: CitedSource, page: int | None) -> _Entry:
        document = source.document
        key = (document.address, page) if document.address else (document.title, *document.passages)
        return self._entries.setdefault(key, _Entry(len(self._entries) + 1, document, page, source.derivation))


def format_reference(reference: Reference) -> str:
    """Return `reference` as an item of a Markdown list."""
    derivation = reference.derivation
    if derivation and derivation.kind == "formula":
        equation = escape_markdown(f"{derivation.expression} = {derivation.result}")
        inputs = "; ".join(map(format_operand, derivation.operands))
        return f"- [{reference.number}] {CALCULATION_TITLE}: {equation}\n" + (f"  Inputs: {inputs}\n" if inputs else "")
    page = reference.passages[0].page if reference.passages else None
    title = _truncate_text(reference.title, 150)
    metadata = [
        title if reference.address or derivation else f"Output of {title}",
        reference.publisher,
        reference.date,
        f"page {page}" if page else "",
        "read by OCR" if reference.is_ocr else "",
    ]
    uri = "".join(quote(char) if char in "<>`" or char.isspace() else char for char in reference.address)
    heading = " ".join(filter(None, [escape_markdown(", ".join(filter(None, metadata))), uri and f"<{uri}>"]))
    lines = [f"- [{reference.number}] {heading}"]
    lines += (
        [f"Query: {escape_markdown(_truncate_text(derivation.expression, _MAX_EXPRESSION_CHARS))}"]
        if derivation
        else []
    )
    # A table needs a delimiter row, which no line of a reference can be, so pipes need no escape.
    excerpt = "|".join(map(escape_special_characters, collapse_whitespace(reference.excerpt).split("|")))
    lines += [f"“{excerpt}”"] if excerpt else []
    return "\n  ".join(lines) + "\n"


def format_warning(claim: Claim) -> str:
    """Return the mark of a claim that failed or was not verified, or ""."""
    if claim.verdict != "unsupported":
        return UNVERIFIED_MARK if claim.verdict == "unverified" else ""
    reason = escape_markdown(claim.reason.replace("[", "(").replace("]", ")"))
    if reason.startswith(MISSING_VALUE_PREFIX):
        return f"[{reason}]"
    return f"[not supported by source: {reason}]" if reason else "[not supported by source]"


def format_marks(claim: Claim) -> str:
    """Return the marks that follow `claim`, such as "[1] [not in source: 1,300]"."""
    numbers = format_numbers(evidence.reference_number for evidence in claim.evidence)
    return " ".join(filter(None, [numbers, format_warning(claim)]))


def _has_cell_value(span: str) -> bool:
    """Return whether `span` is a table row with a number. Its header or caption must not replace it as an excerpt."""
    return any(map(str.isdigit, span.partition("|")[2]))


def _format_query_row(result: str, span: str) -> str:
    """Return the row `span` of a query's `result`, or else its first row, with each value after its column's name."""
    header, *rows = result.splitlines() or [""]
    row = next((row for row in rows if row.strip() == span), rows[0] if rows else "")
    names, cells = header.split(" | "), row.split(" | ")
    text = (
        "; ".join(map("{}: {}".format, names, cells, strict=True))
        if row and len(names) == len(cells)
        else row or header
    )
    return _truncate_text(collapse_whitespace(text), _MAX_QUERY_ROW_CHARS)


def _truncate_text(text: str, max_chars: int) -> str:
    return text if len(text) <= max_chars else text[:max_chars].rstrip() + "…"
