"""Inference of a column's format from its text values.

A format is a pair of SQL expressions: one validates a value and the other converts it. The format of an ambiguous
sample validates ambiguous values only, so a later value that resolves the ambiguity causes a new inference.
"""

import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Literal

from babyagi.tables.schema import quote_literal

type ValueKind = Literal["missing", "number", "date", "boolean", "text"]

VALUE = "{value}"  # The placeholder for the column in a format's expressions.
MISSING_MARKERS = ("", "-", "--", "–", "—", ".", "..", "?", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "\\n")

# These patterns are used by both Python and RE2.
_SPACE = "[ \u00a0\u202f]"
_GROUPING = " \u00a0\u202f'’"
_CURRENCY_CODES = (
    "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|RMB|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HUF|RUB|TRY|ZAR|KRW|SGD|HKD|AED"
)
_CURRENCY = rf"(?:US|CA|AU|NZ|HK|[ACRS])?\$|[€£¥￥₹₩₽₺₪฿₫₴₦₱]|{_CURRENCY_CODES}|kr\.?|zł|Kč|Ft|元|円"
_UNIT = rf"(?:{_CURRENCY}|%)"
_DOT_DIGITS = rf"(?:[1-9][0-9]{{0,2}}(?:[,{_GROUPING}][0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}|[0-9]+)"
_COMMA_DIGITS = rf"(?:[1-9][0-9]{{0,2}}(?:[.{_GROUPING}][0-9]{{3}})+|[0-9]+)"
_EXPONENT = "(?:[eE][-+]?[0-9]+)?"
_MAGNITUDES = {
    ".": rf"(?:{_DOT_DIGITS}(?:\.[0-9]*)?|\.[0-9]+){_EXPONENT}",
    ",": rf"{_COMMA_DIGITS}(?:,[0-9]+|,-)?{_EXPONENT}",
}
_PREFIX = rf"[-+−–(]?{_SPACE}*(?:{_UNIT}{_SPACE}*[-+−–(]?)?"
_SUFFIX = rf"\)?(?:{_SPACE}*{_UNIT})?[-)]?"
_NUMBERS = {separator: f"{_PREFIX}{magnitude}{_SUFFIX}" for separator, magnitude in _MAGNITUDES.items()}
_AMBIGUOUS_NUMBER = rf"{_PREFIX}[1-9][0-9]{{0,2}}[.,][0-9]{{3}}{_SUFFIX}"
_PLAIN_INTEGER = "-?(?:0|[1-9][0-9]{0,17})"
_PLAIN_NUMBER = rf"{_PLAIN_INTEGER}|-?[0-9]*\.[0-9]+{_EXPONENT}|-?[0-9][eE][-+][0-9]+"
# A leading zero, a phone number, or more digits than BIGINT holds.
_CODE = r"0[0-9]+|\+[0-9]{9,}|[0-9]{19,}"
_NEGATIVE = r"^[^0-9]*[-−–(]|[^,]-$"

_BOOLEANS = ("true", "false")
_TIME = re.compile(r"(?:(,? |T)\d{1,2}:\d\d(:\d\d(\.\d{1,6})?)?( ?[AaPp][Mm])?(Z| ?[-+]\d\d:?\d\d| UTC)?)$")
_DATE_TEMPLATES = {
    r"\d{4}([-/.])\d\d?\1\d\d?": "%Y{0}%m{0}%d",
    r"\d{4}年\d\d?月\d\d?日": "%Y年%m月%d日",
    r"\d\d?([-/.])\d\d?\1(?:\d{4}|\d\d)": "{first}{0}{second}{0}{year}",
    r"\d\d?(\.? |-|/)[A-Za-z]{3,9}(,? |-|/)(?:\d{4}|\d\d)": "%d{0}{month}{1}{year}",
    r"[A-Za-z]{3,9}(\.? |-)\d\d?(,? |-)\d{4}": "{month}{0}%d{1}%Y",
}
_ISO_DATE = "%Y-%m-%d"
_DATE_SERIAL = "[34][0-9]{4}"  # 1982 to 2036.
_DATE_COLUMN_NAME = re.compile(r"(?<!to[ _-])(?<![a-z])(?:date|datum|fecha)$", re.IGNORECASE)


@dataclass(frozen=True)
class ColumnFormat:
    """How to convert a column. `assumption` describes a choice that the values do not determine."""

    sql_type: str = "VARCHAR"
    validation_sql: str = "true"
    conversion_sql: str = VALUE
    unit: str = ""
    unit_sql: str = ""  # Extracts each value's unit. Set only if the units differ.
    assumption: str = ""

    @property
    def is_numeric(self) -> bool:
        return self.sql_type in ("BIGINT", "DOUBLE")


TEXT_FORMAT = ColumnFormat()


@dataclass(frozen=True)
class Conventions:
    """What the rest of a file shows about its locale. None means that it shows nothing, or both."""

    decimal_separator: str | None = None
    is_day_first: bool | None = None
    default_decimal_separator: str = "."


@lru_cache(maxsize=1 << 16)
def classify_value(value: str) -> ValueKind:
    if value.lower() in MISSING_MARKERS:
        return "missing"
    if value.lower() in _BOOLEANS:
        return "boolean"
    if _get_decimal_separators(value):
        return "number"
    return "date" if any(_get_date_formats(value)) else "text"


def infer_conventions(values: Collection[str], default_decimal_separator: str) -> Conventions:
    separators = _collect_decimal_evidence(values)
    day_orders = _collect_day_order_evidence(values)
    return Conventions(
        separators.pop() if len(separators) == 1 else None,
        day_orders.pop() if len(day_orders) == 1 else None,
        default_decimal_separator,
    )


def infer_format(column_name: str, values: Collection[str], conventions: Conventions) -> ColumnFormat:
    """Return the format of at least half of the distinct `values`, or else TEXT_FORMAT."""
    kinds = Counter(map(classify_value, values))
    del kinds["missing"]
    if not kinds:
        return ColumnFormat(validation_sql=f"lower({VALUE}) IN ({_join_literals(MISSING_MARKERS)})")
    kind = max(kinds, key=lambda kind: (kinds[kind], kind != "text"))
    if kind == "text" or kinds[kind] * 2 < kinds.total():
        return TEXT_FORMAT
    typed_values = sorted(value for value in values if classify_value(value) == kind)
    if _DATE_COLUMN_NAME.search(column_name) and all(re.fullmatch(_DATE_SERIAL, value) for value in typed_values):
        conversion_sql = f"DATE '1899-12-30' + CAST({VALUE} AS INTEGER)"
        assumption = f"numbers such as {typed_values[0]} were read as a spreadsheet's serial dates"
        return ColumnFormat("DATE", _build_match_sql(_DATE_SERIAL), conversion_sql, assumption=assumption)
    if kind == "number":
        return _infer_number_format(typed_values, conventions)
    if kind == "date":
        return _infer_date_format(typed_values, conventions)
    return ColumnFormat("BOOLEAN", f"lower({VALUE}) IN ({_join_literals(_BOOLEANS)})", f"lower({VALUE}) = 'true'")


def _join_literals(texts: Collection[str]) -> str:
    return ", ".join(map(quote_literal, texts))


def _build_match_sql(pattern: str) -> str:
    return f"regexp_full_match({VALUE}, {quote_literal(pattern)})"


@lru_cache(maxsize=1 << 16)
def _get_decimal_separators(value: str) -> str:
    """Return the decimal separators with which `value` is a valid number."""
    if value.count("(") != value.count(")"):
        return ""
    return "".join(separator for separator, pattern in _NUMBERS.items() if re.fullmatch(pattern, value))


def _collect_decimal_evidence(values: Collection[str]) -> set[str]:
    return {separators for value in values if len(separators := _get_decimal_separators(value)) == 1}


def _infer_number_format(values: list[str], conventions: Conventions) -> ColumnFormat:
    if any(re.fullmatch(_CODE, value) for value in values):
        return TEXT_FORMAT
    if all(re.fullmatch(_PLAIN_INTEGER, value) for value in values):
        return ColumnFormat("BIGINT", _build_match_sql(_PLAIN_INTEGER), f"CAST({VALUE} AS BIGINT)")
    evidence = _collect_decimal_evidence(values)
    if evidence == {"."} and all(re.fullmatch(_PLAIN_NUMBER, value) for value in values):
        return ColumnFormat("DOUBLE", _build_match_sql(_PLAIN_NUMBER), f"CAST({VALUE} AS DOUBLE)")

    ambiguous_value = next((value for value in values if re.fullmatch(_AMBIGUOUS_NUMBER, value)), None)
    known_separator = min(evidence) if len(evidence) == 1 else None if evidence else conventions.decimal_separator
    separator = known_separator or conventions.default_decimal_separator
    assumption = ""
    if ambiguous_value and not known_separator:
        role = "decimal" if separator in ambiguous_value else "thousands"
        assumption = (
            f"the separator in values such as {ambiguous_value} is ambiguous, and was read as a {role} separator"
        )

    matches = {candidate: _build_match_sql(pattern) for candidate, pattern in _NUMBERS.items()}
    if evidence:
        validation_sql = "(" + " OR ".join(matches[candidate] for candidate in sorted(evidence)) + ")"
    else:
        validation_sql = " AND ".join(matches.values())
    validation_sql += f" AND NOT {_build_match_sql(_CODE)}"
    if len(evidence) == 2 and not ambiguous_value:
        validation_sql += f" AND NOT {_build_match_sql(_AMBIGUOUS_NUMBER)}"

    units = sorted({match[0] for value in values if (match := re.search(_UNIT, value))})
    unit_sql = f"regexp_extract({VALUE}, {quote_literal(_UNIT)})"
    if len(units) < 2:
        validation_sql += f" AND {unit_sql} IN ({_join_literals(['', *units])})"

    conversion_sql = _build_magnitude_sql(separator)
    if len(evidence) == 2:
        other_sql = _build_magnitude_sql("," if separator == "." else ".")
        conversion_sql = f"CASE WHEN {matches[separator]} THEN {conversion_sql} ELSE {other_sql} END"
    conversion_sql = f"({conversion_sql}) * if(regexp_matches({VALUE}, {quote_literal(_NEGATIVE)}), -1, 1)"
    if len(units) > 1:
        return ColumnFormat("DOUBLE", validation_sql, conversion_sql, "", f"nullif({unit_sql}, '')", assumption)
    return ColumnFormat("DOUBLE", validation_sql, conversion_sql, "".join(units), "", assumption)


def _build_magnitude_sql(separator: str) -> str:
    magnitude_sql = f"regexp_extract({VALUE}, {quote_literal(f'[.]?[0-9][0-9.,{_GROUPING}]*{_EXPONENT}')})"
    # `translate` deletes the characters that have no replacement.
    characters = separator + ("," if separator == "." else ".") + _GROUPING
    return f"TRY_CAST(translate({magnitude_sql}, {quote_literal(characters)}, '.') AS DOUBLE)"


@lru_cache(maxsize=1 << 16)
def _get_date_formats(value: str) -> tuple[str, str]:
    """Return the strptime formats of `value` as day-first and as month-first; each is "" if `value` is invalid."""
    date_text, time_format = value, ""
    if time_match := _TIME.search(value):
        separator, seconds, fraction, meridiem, zone = time_match.groups("")
        date_text = value[: time_match.start()]
        time_format = separator + ("%I:%M" if meridiem else "%H:%M") + (seconds and ":%S") + (fraction and ".%f")
        time_format += re.sub("[A-Za-z]+", "%p", meridiem) + re.sub("[-+].+", "%z", zone)
    for pattern, template in _DATE_TEMPLATES.items():
        if match := re.fullmatch(pattern, date_text):
            fields = {
                "year": "%Y" if date_text[-4:].isdigit() else "%y",
                "month": "%B" if re.search("[A-Za-z]{4}", date_text) else "%b",
            }
            day_first = template.format(*match.groups(), first="%d", second="%m", **fields) + time_format
            month_first = template.format(*match.groups(), first="%m", second="%d", **fields) + time_format
            if re.fullmatch(r"\d\.\d\d?\.\d\d|\d\d\.\d\.\d\d", date_text):  # Usually a version or section number.
                break
            return _validate_date(value, day_first), _validate_date(value, month_first)
    return "", ""


def _validate_date(value: str, date_format: str) -> str:
    with suppress(ValueError):
        datetime.strptime(value, date_format)
        return date_format
    return ""


def _collect_day_order_evidence(values: Collection[str]) -> set[bool]:
    formats = (_get_date_formats(value) for value in values if classify_value(value) == "date")
    return {bool(day_first) for day_first, month_first in formats if not (day_first and month_first)}


def _infer_date_format(values: list[str], conventions: Conventions) -> ColumnFormat:
    formats = [_get_date_formats(value) for value in values]
    if all(day_first == _ISO_DATE for day_first, _ in formats):
        conversion_sql = f"TRY_CAST({VALUE} AS DATE)"
        return ColumnFormat(
            "DATE", f"strlen({VALUE}) BETWEEN 8 AND 10 AND {conversion_sql} > '0100-01-01'", conversion_sql
        )
    evidence = _collect_day_order_evidence(values)
    if len(evidence) == 2:
        return ColumnFormat(assumption="it mixes day-first and month-first dates, so it was left as text")
    is_day_first = min(evidence) if evidence else conventions.is_day_first
    assumptions = []
    ambiguous_value = next((value for value, pair in zip(values, formats, strict=True) if pair[0] != pair[1]), None)
    if is_day_first is None and ambiguous_value:
        is_day_first = _guess_day_first(values)
        order = "day" if is_day_first else "month"
        assumptions.append(f"dates such as {ambiguous_value} are ambiguous, and were read {order} first")

    def build_parse_sql(index: int) -> str:
        # `%Y` also accepts two digits, so `%y` must be tried first.
        ordered_formats = sorted({pair[index] for pair in formats}, key=lambda text: ("%y" not in text, text))
        # One call per format, because a list of formats carries one row's UTC offset over to the next.
        calls = (f"try_strptime({VALUE}, {quote_literal(text)})::TIMESTAMP" for text in ordered_formats)
        return f"coalesce({', '.join(calls)})"

    index = 0 if is_day_first else 1
    validated_indexes = (0, 1) if ambiguous_value and not evidence else (index,)
    validation_sql = " AND ".join(f"year({build_parse_sql(index)}) > 100" for index in validated_indexes)
    if any("%z" in pair[index] for pair in formats):
        assumptions.append("times with an offset were converted to UTC")
    sql_type = "TIMESTAMP" if any("%M" in pair[index] for pair in formats) else "DATE"
    conversion_sql = f"CAST({build_parse_sql(index)} AS {sql_type})"
    return ColumnFormat(sql_type, validation_sql, conversion_sql, assumption="; ".join(assumptions))


def _guess_day_first(values: list[str]) -> bool:
    """Return False for a US time of day, or for a monthly series such as 01/01, 02/01, 03/01."""
    fields = [re.split("[-/.]", value) for value in values]
    is_monthly = len({field[0] for field in fields}) > 2 and all(field[1:2] in (["1"], ["01"]) for field in fields)
    is_us_style = is_monthly or any(value.upper().endswith(("AM", "PM")) for value in values)
    return not (is_us_style and "/" in values[0])
