"""Choosing the date and publisher of a PDF. Its metadata often describes a conversion, so the pages must agree."""

import re

from babyagi.sources.parsers.dates import parse_date
from babyagi.sources.parsers.pdf.elements import Page, PdfParagraph
from babyagi.text import collapse_whitespace

_DATE = r"(?:\d\d? )?[A-Za-z]{3,9}\.?,? (?:\d\d?(?:st|nd|rd|th)?,? )?\d{4}|\d{4}-\d\d-\d\d|\d{4}年\d\d?月\d\d?日"
_LABELLED_DATE = re.compile(
    rf"(?:^|\| )(?:Date[d:]|(?:Publication|Issue|Release|Report) date|(?:Published|Issued)(?: on)?"
    rf"|arXiv:\S+ \S+):? ({_DATE})\b",
    re.IGNORECASE,
)
_STANDALONE_DATE = re.compile(rf"(?:^|\| )({_DATE})$")
_ANY_DATE = re.compile(rf"\b(?:{_DATE})")
_GENERIC_AUTHOR = re.compile(r"\W*(?:admin\w*|anonymous|author|owner|user|unknown|staff|office|microsoft)?\W*", re.I)


def choose_date(creation_date: str, pages: list[Page]) -> str:
    """Returns the date that page 1 labels as the document's, or that it prints in the month of `creation_date`.

    Any other date, such as the end of a fiscal year or the day of an event, need not be the date of publication.
    """
    lines = _list_lines(pages[:1])
    if len(labelled_dates := _find_dates(_LABELLED_DATE, lines)) == 1:
        return labelled_dates.pop()
    if creation_date in _find_dates(_ANY_DATE, lines):
        return creation_date
    standalone_dates = _find_dates(_STANDALONE_DATE, lines)
    date = standalone_dates.pop() if len(standalone_dates) == 1 else ""
    return date if date[:7] == creation_date[:7] else ""


def choose_publisher(author: str, pages: list[Page]) -> str:
    """Returns the metadata's `author` if the first two pages or the last one print it, or else ""."""
    author = collapse_whitespace(author)
    text = " ".join(_list_lines(pages[:2] + pages[2:][-1:]))
    is_printed = re.search(rf"(?<![A-Za-z]){re.escape(author)}(?![A-Za-z])", text, re.IGNORECASE)
    return author if is_printed and not _GENERIC_AUTHOR.fullmatch(author) and not author.islower() else ""


def _list_lines(pages: list[Page]) -> list[str]:
    lines: list[str] = []
    for page in pages:
        for block in page.blocks:
            if isinstance(block, PdfParagraph):
                lines += block.text.split("\n")
            else:
                lines += map(" | ".join, [block.header, *block.rows])
    return lines


def _find_dates(pattern: re.Pattern[str], lines: list[str]) -> set[str]:
    return {date for line in lines for text in pattern.findall(line) if (date := parse_date(text))}
