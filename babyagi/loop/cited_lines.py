"""Splits a report into lines that carry their claims, so that a revision can rearrange them."""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

from babyagi.chains.report.revision import CELL_SEPARATOR
from babyagi.citations.markdown import CODE_SPAN_REGEX
from babyagi.reports import SUBSCRIPT_REGEX, Claim, Derivation, Evidence, Reference

_CITATION = re.compile(rf"\\.|{CODE_SPAN_REGEX}|{SUBSCRIPT_REGEX}|\[(?P<number>[0-9]{{1,5}})\](?!\()")


@dataclass(frozen=True)
class CitedLine:
    text: str
    claims: list[Claim] = field(default_factory=list)  # Their ranges index `text`.


def split_lines(text: str, claims: Sequence[Claim]) -> list[CitedLine]:
    lines = [CitedLine(line) for line in text.split("\n")]
    offsets = [0, *accumulate(len(line.text) + 1 for line in lines)]
    for claim in claims:
        if claim.start < claim.end <= len(text):
            index = bisect_right(offsets, claim.start) - 1
            lines[index].claims.append(_shift_claim(claim, -offsets[index]))
    return lines


def join_lines(lines: Sequence[CitedLine]) -> tuple[str, list[Claim]]:
    offsets = accumulate((len(line.text) + 1 for line in lines), initial=0)
    claims = [
        _shift_claim(claim, offset) for line, offset in zip(lines, offsets, strict=False) for claim in line.claims
    ]
    return "\n".join(line.text for line in lines), claims


def select_columns(line: CitedLine, column_indexes: Sequence[int]) -> CitedLine:
    """Return the table row `line` with only the cells at `column_indexes`, and their claims."""
    boundaries = [match.start() for match in CELL_SEPARATOR.finditer(line.text)]
    if not line.text.lstrip().startswith("|"):
        boundaries.insert(0, -1)
    boundaries.append(len(line.text))
    text, claims = "|", []
    for index in column_indexes:
        if 0 <= index < len(boundaries) - 1:
            start, end = boundaries[index] + 1, boundaries[index + 1]
            claims += [_shift_claim(claim, len(text) - start) for claim in line.claims if start <= claim.start < end]
            text += f"{line.text[start:end]}|"
    return CitedLine(text, claims)


def replace_citations(text: str, format_citation: Callable[[int], str]) -> str:
    """Replace each mark [n] outside code spans with `format_citation(n)`."""
    return _CITATION.sub(lambda match: format_citation(int(match["number"])) if match["number"] else match[0], text)


def list_cited_numbers(text: str, claims: Sequence[Claim], references: Sequence[Reference]) -> set[int]:
    """Return the numbers of the references that `text` marks, and of those that its formulas take operands from."""
    numbers = {int(match["number"]) for match in _CITATION.finditer(text) if match["number"]}
    derivations_by_number = {reference.number: reference.derivation for reference in references}
    derivations = [*(each for claim in claims for each in claim.derivations), *map(derivations_by_number.get, numbers)]
    while derivations:
        operands = derivation.operands if (derivation := derivations.pop()) else []
        new_numbers = {each.reference_number or 0 for operand in operands for each in operand.evidence} - numbers
        numbers |= new_numbers
        derivations += map(derivations_by_number.get, new_numbers)
    return numbers


def renumber_line(line: CitedLine, numbers: dict[int, int]) -> CitedLine:
    """Return `line` with each reference number replaced by its value in `numbers`."""

    def renumber_text(text: str) -> str:
        return replace_citations(text, lambda number: f"[{numbers.get(number, number)}]")

    claims = [
        replace(
            claim,
            start=len(renumber_text(line.text[: claim.start])),
            end=len(renumber_text(line.text[: claim.end])),
            evidence=_renumber_evidence(claim.evidence, numbers),
            derivations=[renumber_derivation(derivation, numbers) for derivation in claim.derivations],
        )
        for claim in line.claims
    ]
    return CitedLine(renumber_text(line.text), claims)


def renumber_derivation(derivation: Derivation, numbers: dict[int, int]) -> Derivation:
    operands = [replace(each, evidence=_renumber_evidence(each.evidence, numbers)) for each in derivation.operands]
    return replace(derivation, operands=operands)


def _renumber_evidence(evidence: Sequence[Evidence], numbers: dict[int, int]) -> list[Evidence]:
    return [replace(each, reference_number=numbers.get(each.reference_number or 0)) for each in evidence]


def _shift_claim(claim: Claim, offset: int) -> Claim:
    return replace(claim, start=claim.start + offset, end=claim.end + offset)
