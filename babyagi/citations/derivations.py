"""Derivations of computed figures: finding the formula, and a source for each operand."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import permutations

from babyagi.citations.arithmetic import evaluate_formula
from babyagi.citations.figures import Figure, extract_figures, extract_stems
from babyagi.citations.matching import ClaimFeatures
from babyagi.citations.numbers import NumericClaim, extract_numeric_claims
from babyagi.citations.sources import CitedSource, Support
from babyagi.citations.units import PERCENT, is_conversion_factor
from babyagi.errors import ToolError
from babyagi.reports import Derivation

# Counts of terms and periods, percentages, calendar lengths and unit prefixes need no source.
_CONSTANTS = frozenset({0, 1, 2, 3, 4, 7, 10, 12, 24, 52, 60, 100, 360, 365, 1000, 1024, 3600, 1e6, 1e9})
RESULT_SCALES = (1e-2, 1e-3, 1e-6, 1e-9)  # A result of 0.263 may be stated as 26.3%, and 1577 as $1.577 billion.
_OPERAND_SCALES = (1e3, 1e6, 1e9)
_OPERAND_PATTERN = re.compile(r"(?<![\w.])(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?:e[-+]?\d+)?|(?<![\w.])\.\d+")
_EQUATION_PATTERN = re.compile(
    r"(?<![\w.,])[($€£\d][\d\s.,()$€£%+*/×÷−^-]{3,200}(?=[=≈])|(?<=\()[$€£\d][\d\s.,$€£%+*/×÷−-]{3,99}(?=\))"
)
_SCALE_WORD_PATTERN = re.compile(r"(?<=\d)\s?(?:thousand|million|billion|bn|[MBK])\b")
_STARTING_VALUE_PATTERN = re.compile(r"(?i)\bfrom (?:about |around )?[*$€£]*$")
_MONTH_REGEX = (
    r"\b(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?|Oct(?:ober)?"
    r"|Nov(?:ember)?|Dec(?:ember)?)\b"
)
_MAX_IMPLIED_OPERAND_COUNT = 4
_MAX_DEPTH = 8
_MIN_LONG_NUMBER_DIGITS = 3


@dataclass(frozen=True)
class Calculation:
    """A formula and the origin of each operand: a source, an earlier calculation, or None if there is none."""

    derivation: Derivation
    operands: tuple[tuple[str, Support | Calculation | None], ...]

    def iter_inputs(self) -> Iterator[tuple[str, Support | None]]:
        """Yield the operands, with those of earlier calculations in place of their results."""
        for value, origin in self.operands:
            yield from origin.iter_inputs() if isinstance(origin, Calculation) else [(value, origin)]

    def __str__(self) -> str:
        steps = [str(origin) for _, origin in self.operands if isinstance(origin, Calculation)]
        return "; ".join([*steps, f"{self.derivation.expression} = {self.derivation.result}"])


def is_result_of(number: NumericClaim, derivation: Derivation, *, allow_scales: bool = True) -> bool:
    result = abs(float(derivation.result))
    if not allow_scales:
        return number.matches_value(result)
    is_percentage = any(low < 1 for low, _ in number.exact_ranges[1:])
    has_scale = not re.fullmatch(r"[\d.,]+", number.text)
    scales = RESULT_SCALES[:1] if is_percentage else RESULT_SCALES[1:] if has_scale else ()
    return number.apply_scales(scales).matches_value(result)


def list_operand_values(calculation: Calculation) -> list[float]:
    """Return the constants of `calculation`, and the operands that have an origin."""
    unsourced_values = {value for value, origin in calculation.operands if not origin}
    values = _OPERAND_PATTERN.findall(calculation.derivation.expression)
    return [float(value.replace(",", "")) for value in values if value not in unsourced_values]


def extract_equations(text: str) -> Iterator[Derivation]:
    """Yield the formulas that `text` spells out, as in "(1,200 - 950) / 950 = 26.3%"."""
    for match in _EQUATION_PATTERN.finditer(_SCALE_WORD_PATTERN.sub("", text).replace(" x ", " * ").replace("–", "-")):
        expression = match[0].strip()
        expression = expression[1:] if expression.count("(") > expression.count(")") else expression
        if re.search(r"[\d%)]\s*[-+*/×÷−^]", expression):
            with suppress(ToolError):
                yield evaluate_formula(expression)


def extract_formulas(text: str) -> Iterator[Derivation]:
    """Yield the valid formulas in a model's list of them, such as "982 + 160 = 1142; 969 + 160"."""
    for expression in re.split(r"[;=≈:]|,\s(?![^()]*\))", _SCALE_WORD_PATTERN.sub("", text)):
        if re.search(r"[\d%)]\s*[-+*/×÷−^]|\w\(", expression):
            with suppress(ToolError):
                yield evaluate_formula(expression)


def is_date_part(figure: Figure) -> bool:
    """Return whether `figure` is a year or a day of a month, which is no operand of an implied formula."""
    if figure.is_year or figure.unit or not re.fullmatch(r"[0-3]?\d", figure.text):
        return figure.is_year
    context = figure.span[max(0, figure.start - 11) : figure.start + 13]
    return bool(re.search(rf"{_MONTH_REGEX}\.? {figure.text}\b|\b{figure.text} {_MONTH_REGEX}", context))


def is_starting_value(figure: Figure) -> bool:
    """Return whether `figure` is the value that a change starts from."""
    return bool(_STARTING_VALUE_PATTERN.search(figure.span[max(0, figure.start - 30) : figure.start]))


def find_implied_formulas(number: NumericClaim, figure: Figure, operands: Sequence[Figure]) -> list[Derivation]:
    """Return each plausible difference, sum, share or relative change of two `operands` that equals `number`.

    Args:
        number: A number of a sentence.
        figure: The same number, with its unit and direction.
        operands: The other amounts of the sentence that a source contains.
    """
    operands = list({max(operand.values): operand for operand in operands}.values())
    formulas = []
    for pair in permutations(operands, 2) if len(operands) <= _MAX_IMPLIED_OPERAND_COUNT else ():
        for template in _list_plausible_templates(figure, *pair):
            with suppress(ToolError):
                formula = evaluate_formula(template.format(*(f"{max(item.values):,.15g}" for item in pair)))
                formulas += [formula] if is_result_of(number, formula, allow_scales=False) else []
    return formulas


def _list_plausible_templates(figure: Figure, first: Figure, second: Figure) -> list[str]:
    """Return the formulas of `first` and `second`, in this order, that the wording allows for `figure`."""
    is_rise = max(first.values) > max(second.values)  # From `second` to `first`.
    is_change = not is_starting_value(first) and figure.direction != (-1 if is_rise else 1)
    is_reverse_change = not is_starting_value(second) and figure.direction != (1 if is_rise else -1)
    difference = ["{0} - {1}"] if is_rise and (is_change or is_reverse_change) else []
    if figure.unit != PERCENT:
        return difference + (["{0} + {1}"] if is_rise else [])
    templates = difference if PERCENT in (first.unit, second.unit) else []
    return [*templates, *(["({0} - {1}) / {1} * 100"] if is_change else []), "{0} / {1} * 100"]


@dataclass
class OperandResolver:
    """Finds the origin of each operand of a claim's formulas.

    Attributes:
        features: The claim.
        preferred_sources: The sources that the claim cites, and the user's own words.
        shown_sources: Everything else that a model was shown, oldest first.
        topic: The objective, whose words also identify a relevant source.
        cited_sources: What the text or its task results cite. These are preferred among `shown_sources`.
    """

    features: ClaimFeatures
    preferred_sources: Sequence[CitedSource]
    shown_sources: Sequence[CitedSource]
    topic: str
    cited_sources: Sequence[CitedSource] = ()

    def resolve_operands(self, derivation: Derivation, ancestors: tuple[Derivation, ...] = ()) -> Calculation:
        values = list(dict.fromkeys(_OPERAND_PATTERN.findall(derivation.expression)))
        # A formula of constants alone would produce any number from nothing.
        values = [value for value in values if not _is_constant(value)] or values
        ancestors = (*ancestors, derivation)
        return Calculation(derivation, tuple((value, self._find_origin(value, ancestors)) for value in values))

    def _find_origin(self, value: str, ancestors: tuple[Derivation, ...]) -> Support | Calculation | None:
        if not (numbers := extract_numeric_claims(value)):
            return None
        number = numbers[0]
        if not _is_long_number(value):
            number = replace(number, rounded_ranges=())
        amount = float(value.replace(",", ""))
        source_number = number.apply_scales([*_OPERAND_SCALES, *([100] if amount < 1 else [])])
        if support := self._find_support(source_number, self.preferred_sources, min_shared_count=0):
            return support
        for source in reversed(self.shown_sources) if len(ancestors) < _MAX_DEPTH else ():
            if source.formula and source.formula not in ancestors and is_result_of(number, source.formula):
                return self.resolve_operands(source.formula, ancestors)
        return self._find_support(source_number, self.shown_sources, min_shared_count=1)

    def _find_support(
        self, number: NumericClaim, sources: Sequence[CitedSource], min_shared_count: int
    ) -> Support | None:
        stems = extract_stems(f"{self.features.plain_text} {self.features.row_label} {self.topic}")
        best_score, best_support = (-1, -1, -1, -1), None
        cited_passages = {passage for source in self.cited_sources for passage in source.document.passages}
        for source in (source for source in sources if not source.formula):
            for passage in source.index.find_number_passages(number):
                shared_count = len(stems & extract_stems(f"{source.document.label} {passage.heading} {passage.text}"))
                scales = {1, *source.index.get_scales(passage)}
                for figure in extract_figures(passage.text):
                    is_match = any(number.matches_value(value * scale) for value in figure.values for scale in scales)
                    is_exact = figure.text.replace(",", "") == number.text.replace(",", "")
                    score = (is_exact, passage in cited_passages, len(stems & extract_stems(figure.span)), shared_count)
                    # A long number is unlikely to occur by chance, so its passage need share no word with the claim.
                    is_distinctive = is_exact and _is_long_number(number.text) and not figure.is_year
                    is_relevant = shared_count >= min_shared_count or is_distinctive or not source.document.address
                    if is_match and is_relevant and score > best_score:
                        best_score, best_support = score, Support(source, passage, figure.span)
        return best_support


def _is_long_number(value: str) -> bool:
    return len(re.sub(r"\D", "", value).lstrip("0")) >= _MIN_LONG_NUMBER_DIGITS


def _is_constant(value: str) -> bool:
    amount = float(value.replace(",", ""))
    return amount in _CONSTANTS or is_conversion_factor(amount)
