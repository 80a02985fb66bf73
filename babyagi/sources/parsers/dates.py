"""Parsing the dates in document metadata."""

import re
from datetime import date

_YEAR_FIRST = re.compile(r"\s*((?:1[5-9]|2\d)\d\d)(?:[-/.年](\d\d?)(?:[-/.月](\d\d?))?|(\d\d)(\d\d))?(?!\d)")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = f"(?P<month>{'|'.join(_MONTHS)})[a-z]*\\.?"
_MONTH_NAME_PATTERNS = [
    rf"\b(?P<day>\d\d?) {_MONTH},? (?P<year>\d{{4}})",
    rf"\b{_MONTH} (?:(?P<day>\d\d?)\w*,? )?(?P<year>\d{{4}})",
]


def parse_date(text: str) -> str:
    """Returns the date in ISO 8601 at the precision of `text`, or "" if it is invalid or ambiguous."""
    if numeric_match := _YEAR_FIRST.match(text):
        parts = [int(part) for part in numeric_match.groups() if part]
    elif match := next(filter(None, (re.search(pattern, text[:80].lower()) for pattern in _MONTH_NAME_PATTERNS)), None):
        parts = [int(match["year"]), _MONTHS.index(match["month"]) + 1, *([int(match["day"])] if match["day"] else [])]
    else:
        return ""
    try:
        return date(*[*parts, 1, 1][:3]).isoformat()[: 1 + 3 * len(parts)]
    except ValueError:
        return ""
