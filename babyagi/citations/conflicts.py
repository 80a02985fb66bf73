"""Rules that detect a figure whose digits are in the source, but with another unit, sign, year, column or subject.

A rule fires only on positive evidence of a conflict. Wording that it cannot interpret is left to the model verifier.
"""

import re
from collections.abc import Sequence

from babyagi.citations.figures import NEGATION_PATTERN, Figure, extract_stems, extract_years, has_down_word
from babyagi.citations.units import PERCENT, are_units_compatible

_PROFIT_ROW_PATTERN = re.compile(r"(?i)^(?:net|operating|gross)? ?(?:\(loss\)\W*)?(?:income|profit|earnings)\b(?! tax)")
_UNSCALED_ROW_PATTERN = re.compile(r"(?i)\b(?:per|price|average|eps|basic|diluted|dividends?)\b")
_EARLY_MONTH_PATTERN = re.compile(r"(?i)\b(?:jan|feb|mar)")  # A fiscal year that ends then may bear the prior year.
_NAME_PATTERN = re.compile(r"(?<=\w )[A-Z][a-z]+")
_COMPARISON_PATTERN = re.compile(r"(?i)\b(?:exceed\w*|above|below|than|outside|within|beyond)\b|[<>≤≥]")
_MAX_EXTRA_WORD_COUNT = 2


def find_conflict(
    figure: Figure, statement: str, occurrence: Figure, passage_figures: Sequence[Figure], antecedent: str = ""
) -> str:
    """Return why `occurrence` does not support `figure`, which has the same value, or "" if it may.

    Args:
        figure: A figure of `statement`.
        statement: The claim, with its row label and column name if it is a table cell.
        occurrence: A figure of the source.
        passage_figures: The figures of the passage of `occurrence` that a writer could have mistaken it for.
        antecedent: The earlier text that names the subject of `statement`, if it does not name its own.
    """
    return (
        _find_unit_conflict(figure, occurrence)
        or _find_sign_conflict(figure, statement, occurrence)
        or _find_rival_figure(figure, statement, occurrence, passage_figures, antecedent)
    )


def can_identify_query_cell(statement: str, amount_count: int) -> bool:
    """Return whether the words of `statement` can select a cell of a query's result.

    Its column names are aliases such as `pearson_r`, which prose does not repeat. So a column's name in a sentence
    with several amounts, or with a comparison, usually belongs to another figure.
    """
    return amount_count == 1 and not _COMPARISON_PATTERN.search(statement)


def is_scale_omitted(figure: Figure, occurrence: Figure) -> bool:
    """Return whether `figure` copies an amount of money from a scaled table, such as one in millions, as it stands."""
    is_whole_amount = figure.unit and figure.unit.dimension == "currency" and re.fullmatch(r"[\d,]{3,}", figure.text)
    return bool(
        is_whole_amount
        and occurrence.column_index
        and not set(figure.values).isdisjoint(occurrence.values)
        and not _UNSCALED_ROW_PATTERN.search(f"{occurrence.label} {occurrence.column}")
    )


def find_negation_conflict(statement: str, sentences: Sequence[str]) -> str:
    """Return a reason if `statement` repeats one of `sentences` with a negation added or removed, else ""."""
    stems = extract_stems(NEGATION_PATTERN.sub(" ", statement))
    is_negated = bool(NEGATION_PATTERN.search(statement))
    polarities = set()
    for sentence in sentences if len(stems) > 1 else ():
        sentence_stems = extract_stems(NEGATION_PATTERN.sub(" ", sentence))
        if stems <= sentence_stems:
            # A further word may itself negate, and a negation in a much longer sentence may belong to another clause.
            is_same_wording = len(sentence_stems - stems) <= (0 if is_negated else _MAX_EXTRA_WORD_COUNT)
            polarities.add(bool(NEGATION_PATTERN.search(sentence)) if is_same_wording else is_negated)
    return "the source says the opposite" if polarities == {not is_negated} else ""


def _find_unit_conflict(figure: Figure, occurrence: Figure) -> str:
    if figure.unit and occurrence.unit and not are_units_compatible(figure.unit, occurrence.unit):
        # A table's "Change" column gives percentage points as %, and its header's currency does not apply to a ratio.
        is_table_ratio = occurrence.column_index and figure.unit.dimension == "ratio"
        if not (is_table_ratio and (occurrence.unit == PERCENT or occurrence.unit.dimension == "currency")):
            return f"the source gives {occurrence.text} in {occurrence.unit.name}, not {figure.unit.name}"
    if figure.period and occurrence.period and figure.period != occurrence.period:
        return f"the source gives {occurrence.text} per {occurrence.period}, not per {figure.period}"
    return ""


def _find_sign_conflict(figure: Figure, statement: str, occurrence: Figure) -> str:
    if figure.is_year:
        return ""
    if figure.bound * occurrence.bound < 0:
        return f"the source says {'more' if occurrence.bound > 0 else 'less'} than {occurrence.text}"
    is_signed_unit = any(unit and unit.dimension in ("ratio", "temperature") for unit in (figure.unit, occurrence.unit))
    if occurrence.is_negative and not figure.is_negative:
        # Statements of account also show payments as negative amounts, which prose gives without a sign.
        is_signed = is_signed_unit or occurrence.column_index is None or _PROFIT_ROW_PATTERN.match(occurrence.label)
        has_negative_wording = has_down_word(statement) or re.search(
            r"(?i)negative|below|benefit|shortfall|outflow|in the red", statement
        )
        is_positive = figure.direction > 0 or figure.is_stated_level
        if is_signed and is_positive and not has_negative_wording and f"({figure.text}" not in statement:
            return f"{occurrence.text} is negative in the source"
    elif figure.is_negative and not occurrence.is_negative:
        if is_signed_unit and not has_down_word(f"{occurrence.span} {occurrence.column}"):
            return f"{occurrence.text} is positive in the source"
    elif figure.direction * occurrence.direction < 0:
        direction = "a rise or gain" if occurrence.direction > 0 else "a fall or loss"
        return f"the source gives {occurrence.text} as {direction}"
    return ""


def _find_rival_figure(
    figure: Figure, statement: str, occurrence: Figure, passage_figures: Sequence[Figure], antecedent: str
) -> str:
    """Return a reason if the year or wording of `statement` selects another figure of the passage, and not this one."""
    stems = extract_stems(statement)
    years = frozenset() if figure.is_year else figure.years or extract_years(statement)
    own_years = occurrence.years
    if _EARLY_MONTH_PATTERN.search(occurrence.column) and re.search(r"(?i)\bfiscal|\bFY", statement):
        own_years |= {year - 1 for year in own_years}
    is_year_wrong = len(years) == 1 and own_years and own_years.isdisjoint(extract_years(statement))
    for rival in passage_figures:
        if rival.text == occurrence.text or not _are_comparable(rival, occurrence):
            continue
        if is_year_wrong and rival.years == years and len(occurrence.years) == 1:
            return f"the source gives {occurrence.signed_text} for {max(occurrence.years)}, not {max(years)}"
        if rival.text in statement or rival.text.isalpha():
            continue
        if rival.column_index is None:
            if _is_prose_rival(figure, stems, occurrence, rival):
                return f"the source gives {rival.signed_text} for this, and {occurrence.signed_text} for something else"
        elif rival.line_index == occurrence.line_index:
            if _selects_rival(stems, occurrence.column, rival.column):
                return f"the source gives {occurrence.signed_text} under “{occurrence.column}”, not “{rival.column}”"
        # A synonym of the right row may share one word with another row, so require all of that row's words.
        elif extract_stems(rival.label) <= stems and _selects_rival(
            stems | extract_stems(antecedent), occurrence.label, rival.label
        ):
            return f"the source gives {occurrence.signed_text} for “{occurrence.label}”, not “{rival.label}”"
    return ""


def _selects_rival(stems: frozenset[str], own_text: str, rival_text: str) -> bool:
    """Return whether `stems` has a word that only `rival_text` has, and none of those that only `own_text` has."""
    own_stems, rival_stems = extract_stems(own_text), extract_stems(rival_text)
    own_only_stems = own_stems - rival_stems
    return bool(own_only_stems and own_only_stems.isdisjoint(stems) and (rival_stems - own_stems) & stems)


def _is_prose_rival(figure: Figure, stems: frozenset[str], occurrence: Figure, rival: Figure) -> bool:
    if _selects_rival(stems, occurrence.noun, rival.noun) and extract_stems(figure.noun) == extract_stems(rival.noun):
        return True
    if (rival.line_index, rival.start) > (occurrence.line_index, occurrence.start):
        rival_stems = extract_stems(rival.label)
        is_main_wording = 2 * len(rival_stems & stems) >= len(rival_stems)
        return is_main_wording and _selects_rival(stems, occurrence.label, rival.label)
    # A later clause inherits the subject of an earlier one, unless it names its own.
    own_names = " ".join(_NAME_PATTERN.findall(occurrence.label)) if not occurrence.is_year else ""
    rival_names = " ".join(_NAME_PATTERN.findall(f"_ {rival.label.strip()}"))
    return _selects_rival(stems, own_names, rival_names) and _selects_rival(stems, occurrence.label, rival.label)


def _are_comparable(first: Figure, second: Figure) -> bool:
    """Return whether a writer could mistake one figure for the other: they are of one kind, and adjacent."""
    if first.is_year != second.is_year:
        return False
    if first.column_index is None or second.column_index is None:
        is_adjacent = first.column_index == second.column_index and abs(first.line_index - second.line_index) <= 1
        return is_adjacent and first.unit == second.unit
    is_aligned = first.line_index == second.line_index or first.column_index == second.column_index
    return is_aligned and first.column_index > 0 and second.column_index > 0
