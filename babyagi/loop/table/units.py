"""Conversion of a quantity to a column's unit and scale."""

import re
from dataclasses import dataclass
from decimal import Decimal

from babyagi.citations.units import parse_unit

_EXPONENTS_BY_SCALE = {"thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_SCALE_ABBREVIATIONS = {"k": "thousand", "m": "million", "mm": "million", "mn": "million", "b": "billion"}
_SCALE_ABBREVIATIONS["bn"] = "billion"
_CURRENCY_CODES = {"$": "USD", "us$": "USD", "dollar": "USD", "us dollar": "USD", "€": "EUR", "euro": "EUR"}
_CURRENCY_CODES |= {"£": "GBP", "₹": "INR"}
_SCALE_PATTERN = re.compile(
    rf"(?:\bin )?\b(?P<word>(?i:{'|'.join(_EXPONENTS_BY_SCALE)}))s?\b(?: of\b)?"
    rf"|(?:(?<=[$€£₹])|(?<=\b[A-Z]{{3}})) ?(?P<abbreviation>(?i:{'|'.join(_SCALE_ABBREVIATIONS)}))$"
)
# Contracts and plans count whole days, where an average month has 30.44.
_CALENDAR_FACTORS = {("months", "days"): 30, ("years", "days"): 365, ("years", "weeks"): 52}


@dataclass(frozen=True)
class ScaledUnit:
    """A unit such as "USD million", split into its base and its scale word. Either may be empty."""

    base: str
    scale: str = ""

    @property
    def multiplier(self) -> Decimal:
        return Decimal(10) ** _EXPONENTS_BY_SCALE.get(self.scale, 0)

    def __str__(self) -> str:
        return f"{self.base} {self.scale}".strip()


def split_scale(text: str) -> ScaledUnit:
    scale = ""
    if match := _SCALE_PATTERN.search(text):
        scale = match["word"].lower() if match["word"] else _SCALE_ABBREVIATIONS[match["abbreviation"].lower()]
        text = f"{text[: match.start()]} {text[match.end() :]}"
    base = " ".join(text.split()).strip(", ")
    return ScaledUnit(_CURRENCY_CODES.get(base.lower().removesuffix("s"), base), scale)


def is_known_unit(text: str) -> bool:
    unit = split_scale(text)
    return bool(parse_unit(unit.base) or (unit.scale and (not unit.base or unit.base.isupper())))


def find_conversion_factor(source: str, target: str) -> Decimal | None:
    """Return the factor from the base unit `source` to `target`, or None if none is fixed, as between currencies."""
    source_unit, target_unit = parse_unit(source), parse_unit(target)
    if not (source_unit and target_unit) or source_unit.dimension == "currency":
        return Decimal(1) if source.casefold().removesuffix("s") == target.casefold().removesuffix("s") else None
    if source_unit == target_unit:
        return Decimal(1)
    if factor := _CALENDAR_FACTORS.get((source_unit.name, target_unit.name)):
        return Decimal(factor)
    if divisor := _CALENDAR_FACTORS.get((target_unit.name, source_unit.name)):
        return 1 / Decimal(divisor)
    if source_unit.dimension == target_unit.dimension and source_unit.factor and target_unit.factor:
        return Decimal(str(source_unit.factor)) / Decimal(str(target_unit.factor))
    return None
