"""Recognition of the unit and the billing period that accompany a number."""

import math
import re
from typing import NamedTuple


class Unit(NamedTuple):
    dimension: str
    name: str
    factor: float = 0  # Converts to the dimension's base unit. 0 if there is no fixed conversion.


def _expand_prefixes(dimension: str, symbol: str, word: str, prefixes: str) -> dict[str, Unit]:
    known_prefixes = {"n": ("nano", 1e-9), "µ": ("micro", 1e-6), "m": ("milli", 1e-3), "c": ("centi", 1e-2)}
    known_prefixes |= {"_": ("", 1), "k": ("kilo", 1e3), "M": ("mega", 1e6), "G": ("giga", 1e9), "T": ("tera", 1e12)}
    units = {}
    for prefix in prefixes:
        prefix_word, factor = known_prefixes[prefix]
        prefix_regex = {"_": "", "k": "[kK]", "µ": "(?:[µμ]|mc)"}.get(prefix, prefix)
        name = prefix.strip("_") + symbol
        symbol_regex = "" if name == "m" else f"{prefix_regex}{symbol}|"  # "5m" is as often 5 million.
        units[f"{symbol_regex}(?i:{prefix_word}{word}s?)"] = Unit(dimension, name, factor)
    return units


PERCENT = Unit("ratio", "%")
_CURRENCIES = {
    "dollars": (r"\$|USD", "dollars?|usd"),
    "euros": ("€|EUR", "euros?|eur"),
    "pounds sterling": ("£|GBP", "pounds sterling|gbp"),
    "yen or yuan": ("[¥￥]|JPY|CNY|RMB", "yen|yuan|jpy|cny|rmb"),
    "rupees": (r"₹|INR|\bRs\.?", "rupees?|inr"),
    "francs": ("CHF", "(?:swiss )?francs?|chf"),
    "kronor": ("SEK|NOK|DKK", "kron(?:or|er|a|e)|sek|nok|dkk"),
}
_PERIODS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800, "month": 2_629_800}
_PERIODS |= {"year": 31_557_600, "decade": 315_576_000}
# The first pattern that matches wins, so compound units precede their parts.
_UNITS_BY_REGEX: dict[str, Unit] = {
    r"(?i:percent(?:age)?[ -]points?|% points?|ppts?|pp)": Unit("ratio", "percentage points", 1),
    r"(?i:basis[ -]points?|bps)": Unit("ratio", "basis points", 0.01),
    r"[%％]|(?i:per ?cent|pct|prozent)": PERCENT,
    r"km/h|kph|(?:km|kilomet(?:re|er)s?) (?:per|an) hour": Unit("speed", "km/h", 1),
    r"mph|miles (?:per|an) hour": Unit("speed", "mph", 1.609344),
    r"knots": Unit("speed", "knots", 1.852),
    r"km[²2]|(?:square|sq\.?) ?(?:km|kilomet(?:re|er)s?)": Unit("area", "km²", 1e6),
    r"m[²2]|(?:square|sq\.?) ?(?:m|met(?:re|er)s?)": Unit("area", "m²", 1),
    r"(?:square|sq\.?)[ -]?(?:ft|f(?:ee|oo)t)": Unit("area", "square feet", 0.09290304),
    r"(?:square|sq\.?)[ -]?mi(?:les?)?": Unit("area", "square miles", 2_589_988.11),
    r"ha|hectares?": Unit("area", "hectares", 1e4),
    r"acres?": Unit("area", "acres", 4046.8564),
    **_expand_prefixes("energy", "Wh", "watt[ -]hour", "_kMGT"),
    **_expand_prefixes("power", "W", "watt", "m_kMGT"),
    **_expand_prefixes("frequency", "Hz", "hertz", "_kMG"),
    **_expand_prefixes("voltage", "V", "volt", "m_k"),
    **_expand_prefixes("data rate", "bps", "bit", "kMG"),
    **_expand_prefixes("data", "B", "byte", "kMGT"),
    **_expand_prefixes("length", "m", "met(?:re|er)", "nµmc_k"),
    **_expand_prefixes("mass", "g", "gram", "µm_k"),
    **_expand_prefixes("volume", "[lL]", "lit(?:re|er)", "m_"),
    r"mi|miles?": Unit("length", "miles", 1609.344),
    r"ft|f(?:ee|oo)t": Unit("length", "feet", 0.3048),
    r"inch(?:es)?": Unit("length", "inches", 0.0254),
    r"yards?": Unit("length", "yards", 0.9144),
    r"(?:metric )?ton(?:ne)?s?": Unit("mass", "tonnes", 1e6),
    r"oz|ounces?": Unit("mass", "ounces", 28.349523),
    r"gallons?": Unit("volume", "gallons", 3.785412),
    r"°\s?C|℃|(?i:(?:degrees? )?celsius)": Unit("temperature", "°C"),
    r"°\s?F|℉|(?i:(?:degrees? )?fahrenheit)": Unit("temperature", "°F"),
    r"ms|milliseconds?": Unit("duration", "milliseconds", 1e-3),
    **{f"{name}s?": Unit("duration", f"{name}s", seconds) for name, seconds in _PERIODS.items()},
    **{f"(?i:{words})": Unit("currency", name) for name, (_, words) in _CURRENCIES.items()},
    r"€": Unit("currency", "euros"),
    r"lbs?|pounds?": Unit("mass", "pounds", 453.59237),
}
_UNITS = list(_UNITS_BY_REGEX.values())
_UNIT_REGEX = "|".join(f"({regex})" for regex in _UNITS_BY_REGEX)
_SUFFIX_PATTERN = re.compile(rf"\)?[\s-]?(?:{_UNIT_REGEX})(?![^\W_])")
_HEADER_PATTERN = re.compile(rf"(?:\(|\bin |, )(?:{_UNIT_REGEX})(?![^\W_])")
_CURRENCY_REGEX = "|".join(f"({symbols})" for symbols, _ in _CURRENCIES.values())
_PREFIX_PATTERN = re.compile(rf"(?:{_CURRENCY_REGEX})\s?[(−-]?$")
_PERIOD_NAME_REGEX = "hour|day|week|month|quarter|year"
_PERIOD_PATTERN = re.compile(
    rf"(?i)(?:\s[^\W\d]+){{0,2}}?(?:\s?/\s?\w+)??(?:(?:\s(?:per|an?|each|every)\s|\s?/\s?)({_PERIOD_NAME_REGEX})\b"
    r"|\s(hourly|daily|weekly|monthly|quarterly|yearly|annually|per annum))"
)
_PERIODS_BY_ADVERB = {"daily": "day", "annually": "year", "per annum": "year"}


def find_unit(text: str, start: int, end: int) -> tuple[Unit | None, str]:
    """Return the unit of the number at `text[start:end]`, and its period, such as "month" in "$5 a month"."""
    # The "m" of "310 m" is parsed with the number, as it can also mean million.
    unit = Unit("length", "m", 1) if re.fullmatch(r"[\d.,]+\sm", text[start:end]) else None
    if suffix := _SUFFIX_PATTERN.match(text, end):
        unit, end = _UNITS[(suffix.lastindex or 1) - 1], suffix.end()
    if prefix := _PREFIX_PATTERN.search(text, max(0, start - 6), start):
        unit = Unit("currency", list(_CURRENCIES)[(prefix.lastindex or 1) - 1])
    period = _PERIOD_PATTERN.match(text, end)
    period_name = (period[1] or period[2]).lower() if period else ""
    return unit, _PERIODS_BY_ADVERB.get(period_name, period_name.removesuffix("ly"))


def parse_unit(text: str) -> Unit | None:
    """Return the unit that the whole of `text` names, such as "km" or "USD"."""
    if match := re.fullmatch(_UNIT_REGEX, text) or re.fullmatch(_UNIT_REGEX, text.lower()):
        return _UNITS[(match.lastindex or 1) - 1]
    match = re.fullmatch(_CURRENCY_REGEX, text)
    return Unit("currency", list(_CURRENCIES)[(match.lastindex or 1) - 1]) if match else None


def find_header_unit(header: str) -> Unit | None:
    """Return the unit that a table `header` such as "Range (km)" declares."""
    if match := _HEADER_PATTERN.search(header):
        return _UNITS[(match.lastindex or 1) - 1]
    match = re.search(_CURRENCY_REGEX, header)
    return Unit("currency", list(_CURRENCIES)[(match.lastindex or 1) - 1]) if match else None


def is_conversion_factor(value: float) -> bool:
    """Return whether `value` converts between a metric and an imperial unit, as 1.609 and 0.4536 do."""
    factors = {unit.factor * scale for unit in _UNITS if unit.factor % 1 > 0.02 for scale in (1e-4, 1e-3, 1, 100)}
    return bool(value % 1) and any(
        math.isclose(value, candidate, rel_tol=1e-3) for factor in factors for candidate in (factor, 1 / factor)
    )


def are_units_compatible(first: Unit | None, second: Unit | None) -> bool:
    """Return whether the same digits can denote the same quantity in both units."""
    if not (first and second) or first == second:
        return True
    return {first.name, second.name} == {"pounds", "pounds sterling"}
