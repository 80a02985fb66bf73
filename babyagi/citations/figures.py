"""Numbers with the context that gives them meaning: unit, direction, year, and the clause or table cell."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from babyagi.citations.numbers import iter_numbers
from babyagi.citations.units import Unit, find_header_unit, find_unit
from babyagi.retrieval.tokenizer import split_sentences, split_words

_CLAUSE_BOUNDARY_PATTERN = re.compile(
    r"[,;](?!\d)|[，；]|\s[–—]\s|\s\((?=[^\d$€£])|\b(?=(?:and|but|while|whereas|before|after|compared|versus|vs|against"
    r"|from|as|because|despite|due to|when|since|amid)\b)"
)
_YEAR_PATTERN = re.compile(r"(?<![\d.,$€£])((?:1[5-9]|20)\d\d)(?![\d%]|[.,]\d)|\bFY ?'?(\d\d)\b")
_NEGATIVE_PREFIX_PATTERN = re.compile(r"(?i)(?:(?:^|[\s(|:=])[-−]\s?[$€£]?|[$€£][-−]|\b(?:minus|negative) [$€£]?)$")
_DOWN_PATTERN = re.compile(
    r"(?i)\b(?:f[ae]ll(?:s|en|ing)?|down|drop\w*|declin\w+|decreas\w+|reduc\w+|lower\w*|shr[aiu]nk\w*|cuts?|fewer"
    r"|los[st]\w*|deficit|slump\w*|plung\w+"
    r"|contracted|slid|slip\w*|s[aiu]nk|dipped|slower|eased|tumbl\w+|less(?! than))\b"
)
_UP_PATTERN = re.compile(
    r"(?i)\b(?:r[io]se[ns]?|rising|up(?! to)|gr[eo]w(?:s|n|ing)?|increas\w+|gain\w*|higher|climb\w*|jump\w*"
    r"|surg(?:e[ds]?|ing)|rais(?:e[ds]?|ing)|earned|profit of|surplus|expanded|soar\w*|faster"
    r"|boost\w*|lifted|more(?! than))\b"
)
_LOWER_BOUND_PATTERN = re.compile(r"(?i)(?:\b(?:over|above|(?:more|greater) than|at least|exceed\w*)|>) ?[$€£]?$")
_UPPER_BOUND_PATTERN = re.compile(r"(?i)(?:\b(?:under|below|(?:less|fewer) than|at most|up to)|<) ?[$€£]?$")
NEGATION_PATTERN = re.compile(
    r"(?i)\b(?:not|no|never|none|neither|cannot|without|failed to|exclud\w+|non(?=-))\b|n['’]t\b"
)
# In such a clause a bound can be stated from either side: "no drivers under 21" and "only drivers over 21".
_RESTRICTION_PATTERN = re.compile(
    r"(?i)\b(?:only|must|bar(?:red|s)|ban(?:ned|s)?|prohibit\w*|forbid\w*|require\w*|exempt\w*)\b"
)
_RANGE_PATTERN = re.compile(r"\s?(?:[-–—]|to|and)\s?[$€£]?")
_LEVEL_PREFIX_PATTERN = re.compile(r"(?:^|:|\b(?:is|are|was|were|of|at|averag\w+|reached)) ?[$€£]?$")
_NOUN_PATTERN = re.compile(r"% of (?:the )?([^\W\d]+)")
_MAX_CONTEXT_CHARS = 300
_GENERIC_WORDS = frozenset({"total", "net", "other", "year", "years", "ended", "fiscal", "fy", "as", "at", "from"})


@dataclass(frozen=True)
class Figure:
    """One occurrence of a number.

    Attributes:
        values: Its possible values, without sign or table scale.
        span: The sentence or table row that contains it.
        line_index: The index of `span` among the passage's sentences and rows.
        direction: 1 if its clause describes a rise or profit, -1 for a fall or loss, else 0.
        bound: 1 after "more than", -1 after "less than", else 0.
        is_stated_level: Whether it follows a word such as "was" or "of", and not a verb that may imply a sign.
        label: Its clause, or its row's label.
        noun: What it is a share of: "nurses" in "62% of nurses".
        column: The header of its table column.
        column_index: The index of its table column; None in prose.
    """

    text: str
    start: int
    values: tuple[float, ...]
    span: str
    line_index: int
    unit: Unit | None
    period: str
    is_negative: bool
    is_year: bool
    direction: int
    bound: int
    is_stated_level: bool
    label: str
    noun: str
    years: frozenset[int]
    column: str = ""
    column_index: int | None = None

    @property
    def signed_text(self) -> str:
        return f"-{self.text}" if self.is_negative else self.text


def extract_years(text: str) -> frozenset[int]:
    return frozenset(int(full_year or f"20{short_year}") for full_year, short_year in _YEAR_PATTERN.findall(text))


@lru_cache(maxsize=4096)
def extract_stems(text: str) -> frozenset[str]:
    """Return the stems of the words in `text` that can distinguish one figure from another."""
    return frozenset(
        word.stem[:5]
        for word in split_words(text)
        if not (word.is_stop_word or word.folded in _GENERIC_WORDS or any(map(str.isdigit, word.folded)))
    )


def get_direction(text: str) -> int:
    if NEGATION_PATTERN.search(text):
        return 0
    return bool(_UP_PATTERN.search(text)) - bool(_DOWN_PATTERN.search(text))


def has_down_word(text: str) -> bool:
    return bool(_DOWN_PATTERN.search(text))


@lru_cache(maxsize=1024)
def extract_figures(text: str) -> tuple[Figure, ...]:
    """Return the figures in the prose and table rows of a passage's `text`."""
    figures: list[Figure] = []
    headers: list[list[str]] = []
    has_data_rows = False
    line_index = 0
    for line in map(str.strip, text.splitlines()):
        if "|" not in line:
            for sentence in split_sentences(line):
                figures += extract_sentence_figures(sentence, line_index := line_index + 1)
            continue
        cells = [cell.strip() for cell in (line[1:-1] if line[0] == line[-1] == "|" else line).split("|")]
        if re.fullmatch(r"[\s|:-]+", line):
            continue
        if headers and len(cells) != len(headers[0]):
            headers, has_data_rows = [], False
        row_figures = list(_iter_row_figures(line, cells, headers, line_index := line_index + 1))
        value_cells = [cell for cell in cells[1:] if cell]
        if any(re.fullmatch(r"\W*[\d.,]+\W*\w{0,10}\W*", cell) and not extract_years(cell) for cell in value_cells):
            has_data_rows = True
        elif not has_data_rows and len(headers) < 3:
            headers.append(cells)
        elif len(value_cells) > 1 and all(map(extract_years, value_cells)):  # The header of a second table.
            headers, has_data_rows = [cells], False
        figures += row_figures
    return tuple(figures)


def extract_sentence_figures(sentence: str, line_index: int = 0) -> list[Figure]:
    figures: list[Figure] = []
    previous_end = 0
    for start, end, values in iter_numbers(sentence):
        context_start = max(0, start - _MAX_CONTEXT_CHARS)
        prefix = sentence[context_start:start]
        clause = (
            _CLAUSE_BOUNDARY_PATTERN.split(prefix)[-1]
            + sentence[start:end]
            + _CLAUSE_BOUNDARY_PATTERN.split(sentence[end : end + _MAX_CONTEXT_CHARS])[0]
        )
        unit, period = find_unit(sentence, start, end)
        is_range_end = bool(figures and _RANGE_PATTERN.fullmatch(sentence, previous_end, start))
        if is_range_end and not figures[-1].unit:
            figures[-1] = replace(figures[-1], unit=unit, period=period)
        has_minus = _NEGATIVE_PREFIX_PATTERN.search(prefix[-12:]) and not re.search(r"-\s[$€£]?$", prefix)
        is_parenthesized = re.search(r"\([$€£]?$", prefix) and re.match(r"%?\)", sentence[end:])
        bound = bool(_LOWER_BOUND_PATTERN.search(prefix[-20:])) - bool(_UPPER_BOUND_PATTERN.search(prefix[-20:]))
        figures.append(
            Figure(
                sentence[start:end],
                start,
                values,
                sentence,
                line_index,
                unit,
                period,
                # In prose, parentheses enclose a remark; they mean a negative amount only in a cell of their own.
                is_negative=bool((has_minus and not is_range_end) or (is_parenthesized and len(prefix) < 4)),
                is_year=not unit and bool(_YEAR_PATTERN.fullmatch(sentence[start:end])),
                direction=get_direction(clause),
                bound=0 if NEGATION_PATTERN.search(clause) or _RESTRICTION_PATTERN.search(clause) else bound,
                is_stated_level=bool(_LEVEL_PREFIX_PATTERN.search(prefix[-20:])),
                label=clause,
                noun=noun[1] if (noun := _NOUN_PATTERN.match(sentence, end)) else "",
                years=extract_years(clause) or extract_years(sentence[context_start : end + _MAX_CONTEXT_CHARS]),
            )
        )
        previous_end = end
    return figures


def _iter_row_figures(row: str, cells: list[str], headers: list[list[str]], line_index: int) -> Iterator[Figure]:
    for column_index, cell in enumerate(cells):
        column = " ".join(header[column_index] for header in headers).strip()
        for figure in extract_sentence_figures(cell, line_index):
            label = cells[0] if column_index else ""
            yield replace(
                figure,
                span=row,
                unit=figure.unit or (None if figure.is_year else find_header_unit(column)),
                label=label,
                years=extract_years(cell) or extract_years(column) or extract_years(label),
                column=column,
                column_index=column_index,
            )
