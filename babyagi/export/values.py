"""Infers the types of a Markdown table's columns. A value that could be read in two ways stays text."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal

type Value = str | Decimal | bool | date | None

CURRENCY = r"(?:[A-Z]{1,2}\$|[$€£¥₹₩]|USD|EUR|GBP|JPY|CNY|CHF|INR|CAD|AUD)"
MAX_NUMBER_DIGITS = 15  # Excel rounds longer numbers.
_QUANTITY = re.compile(
    rf"(?P<sign>[-+−]?)(?:(?P<currency>{CURRENCY}) ?)?(?P<inner_sign>[-−]?)"
    r"(?P<digits>[0-9](?:[0-9.,'’ \u00a0\u202f]*[0-9])?)"
    r"(?:\s?(?P<scale>(?i:thousand|million|billion|trillion|bn)\b|(?(currency)[kKmMB]\b|(?!))))?"
    rf"\s?(?P<unit>{CURRENCY}|%|°[CF]|/?[^\W\d_][^\s\d()]{{0,14}})?"
)
_SCALES = {"k": 3, "thousand": 3, "m": 6, "million": 6, "b": 9, "bn": 9, "billion": 9, "trillion": 12}
# By decimal separator. A leading zero marks a code, such as 007.
_NUMBER_PATTERNS = {
    ".": re.compile(r"(?:0|[1-9]\d*|[1-9]\d{0,2}(?:[,'’\s]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d+)?"),
    ",": re.compile(r"(?:0|[1-9]\d*|[1-9]\d{0,2}(?:[.'’\s]\d{3})+)(?:,\d+)?"),
}
_BOOLEANS = {"yes": True, "true": True, "no": False, "false": False}
_DATE_FORMATS = ("%Y-%m-%d", "%d %B %Y", "%d %b %Y", "%B %d, %Y", "%b %d, %Y")
_MISSING_TEXTS = {"", "-", "–", "—", "n/a", "not found", "unknown", "not stated"}
_IDENTIFIER_HEADER = re.compile(r"(?i)\b(?:id|version|release|code|zip|postcode|phone|sku|isbn|section|clause)$")


@dataclass(frozen=True)
class TypedValue:
    value: Value
    unit: str = ""


def detect_decimal_separator(text: str) -> str:
    """Return the decimal separator that most of the unambiguous numbers in `text` use, or "" if there is none."""
    counts = Counter[str]()
    for digits in re.findall(r"[0-9][0-9.,]*[0-9]", text):
        separators = [separator for separator, pattern in _NUMBER_PATTERNS.items() if pattern.fullmatch(digits)]
        counts.update(separators if len(separators) == 1 else [])
    return "" if counts["."] == counts[","] else max(counts, key=counts.__getitem__)


def infer_column(header: str, texts: Sequence[str], default_separator: str) -> list[TypedValue]:
    """Convert `texts` if at least half of those that are not missing have one type. The others stay text."""
    text_values = [TypedValue(text or None) for text in texts]
    if _IDENTIFIER_HEADER.search(header):
        return text_values
    separator = detect_decimal_separator(" ".join(texts)) or default_separator
    candidates = [[_parse_boolean(text) for text in texts], [_parse_date(text) for text in texts]]
    candidates.append(_discard_rare_units([_parse_number(text, separator) for text in texts]))
    values = max(candidates, key=lambda column: sum(map(bool, column)))
    if 2 * sum(map(bool, values)) < sum(text.casefold() not in _MISSING_TEXTS for text in texts):
        return text_values
    return [value or text_value for value, text_value in zip(values, text_values, strict=True)]


def is_missing_text(value: Value) -> bool:
    return isinstance(value, str) and value.casefold() in _MISSING_TEXTS


def _parse_boolean(text: str) -> TypedValue | None:
    return TypedValue(_BOOLEANS[text.lower()]) if text.lower() in _BOOLEANS else None


def _parse_date(text: str) -> TypedValue | None:
    for date_format in _DATE_FORMATS if re.search(r"[0-9]{4}", text) else ():
        try:
            return TypedValue(datetime.strptime(text, date_format).date())
        except ValueError:
            continue
    return None


def _parse_number(text: str, separator: str) -> TypedValue | None:
    # Without evidence of the separator, 1,200 is read as grouped digits, and 1.200 stays text.
    if not (match := _QUANTITY.fullmatch(text)) or (not separator and re.fullmatch(r"\d+\.\d{3}", match["digits"])):
        return None
    separator = separator or "."
    if not _NUMBER_PATTERNS[separator].fullmatch(match["digits"]):
        return None
    number = Decimal(re.sub(rf"[^0-9{separator}]", "", match["digits"]).replace(",", "."))
    if len(number.as_tuple().digits) > MAX_NUMBER_DIGITS:
        return None
    number = number.scaleb(_SCALES.get((match["scale"] or "").lower(), 0))
    is_negative = bool(match["sign"].strip("+") or match["inner_sign"])
    return TypedValue(-number if is_negative else number, "".join(filter(None, [match["currency"], match["unit"]])))


def _discard_rare_units(values: list[TypedValue | None]) -> list[TypedValue | None]:
    """Keep a word as a unit only if several cells share it, so that "3M" and "7 Eleven" stay text."""
    unit_counts = Counter(value.unit.removesuffix("s") for value in values if value)

    def is_unit(unit: str) -> bool:
        return bool(re.match(rf"$|%|°|{CURRENCY}", unit)) or unit_counts[unit.removesuffix("s")] > 1

    return [value if value and is_unit(value.unit) else None for value in values]
