"""Typed cell values: parsing a model's answer, converting it to the column's unit, and formatting it."""

import datetime
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

from babyagi.chains.table.cells import CellAnswer
from babyagi.citations.parser import add_page_fragment
from babyagi.loop.table.units import ScaledUnit, find_conversion_factor, split_scale
from babyagi.reports import Cell, Claim, Column, Derivation, Evidence, Operand, ResultTable

CONFLICT_PREFIX = "sources disagree: "
MAX_YEAR = 2100
CONVERTED_DIGIT_COUNT = 6  # The significant digits of a value that was converted between units.
_NUMBER_PATTERN = re.compile(
    r"(?P<sign>[-−+]?)(?P<currency>[$€£₹]?)"
    r"(?P<digits>(?:[0-9]{1,3}(?:[, ][0-9]{3}){1,6}|[0-9]{1,21})(?:\.[0-9]{1,21})?)"
    r" ?(?P<unit>%|[^\W\d][^\d]*)?"
)
_BOOLEANS = {"yes": True, "true": True, "no": False, "false": False}
_STATUS_TEXTS = {"not_found": "not found", "pending": "not researched yet"}


def format_answer(answer: CellAnswer, column: Column) -> str:
    """Return the value as its source states it, which is the text to verify."""
    if column.type != "number":
        return answer.value
    scale = "" if split_scale(f"{answer.value} {answer.unit}").scale else answer.scale
    unit = "" if answer.value.endswith(answer.unit) else answer.unit
    return " ".join(filter(None, [answer.value, scale, unit])).replace(" %", "%")


def create_cell(answer: CellAnswer, column: Column, claim: Claim) -> Cell:
    """Return the cell for `answer`. A value that is not of the column's type, such as a range, stays text."""
    if column.type == "number" and (match := _NUMBER_PATTERN.fullmatch(answer.value)):
        number = Decimal(re.sub(r"[, ]", "", match["digits"])) * (-1 if match["sign"].strip("+") else 1)
        units = [split_scale(text or "") for text in (answer.unit, match["currency"], match["unit"], answer.scale)]
        base = next((unit.base for unit in units if unit.base), "")
        scale = next((unit.scale for unit in units if unit.scale), "")
        return convert_cell(Cell("found", _to_json_number(number), str(ScaledUnit(base, scale)), claim), column.unit)
    if column.type == "boolean" and (key := answer.value.casefold().rstrip(".")) in _BOOLEANS:
        return Cell("found", _BOOLEANS[key], claim=claim)
    if column.type == "date":
        with suppress(ValueError):
            return Cell("found", str(datetime.date.fromisoformat(answer.value)), claim=claim)
    return Cell("found", format_answer(answer, column), claim=claim)


def convert_cell(cell: Cell, column_unit: str) -> Cell:
    """Return `cell` in `column_unit`. A quantity with no fixed conversion keeps its base unit and takes the scale."""
    if cell.alternatives:
        return replace(cell, alternatives=[convert_cell(each, column_unit) for each in cell.alternatives])
    if cell.status != "found" or not is_number(cell.value):
        return cell
    source, target = split_scale(cell.unit), split_scale(column_unit)
    factor = find_conversion_factor(source.base or target.base, target.base)
    number, claim = Decimal(str(cell.value)) * source.multiplier / target.multiplier, cell.claim
    if factor and factor != 1:
        operand, number = _format_number(number), _round_number(number * factor)
        expression = f"{operand} * {_format_number(_round_number(factor))}"
        if claim:
            derivation = Derivation("formula", expression, _format_number(number), [Operand(operand, claim.evidence)])
            claim = replace(claim, derivations=[*claim.derivations, derivation])
    unit = column_unit if factor else str(ScaledUnit(source.base, target.scale))
    return replace(cell, value=_to_json_number(number), unit=unit, claim=claim)


def combine_cells(cells: Sequence[Cell]) -> Cell:
    """Return one cell for the values that sources give. A value that failed verification yields to any other."""
    cells_by_value: dict[tuple[str, str], Cell] = {}
    for cell in [cell for cell in cells if not is_unsupported(cell)] or cells[:1]:
        cells_by_value.setdefault((str(cell.value).casefold(), cell.unit), cell)
    if len(cells_by_value) > 1:
        return Cell("conflicting", alternatives=list(cells_by_value.values()))
    return next(iter(cells_by_value.values()), Cell("not_found"))


def unify_units(table: ResultTable) -> ResultTable:
    """Give each number column without a unit its cells' most common one, and convert the other cells to it."""
    columns = list(table.columns)
    for index, column in enumerate(table.columns):
        if column.type == "number" and not column.is_input and not split_scale(column.unit).base:
            cells = [row[index] for row in table.rows if row[index].status == "found"]
            units = Counter(cell.unit for cell in cells if is_number(cell.value))
            columns[index] = replace(column, unit=max(units, key=units.__getitem__, default=column.unit))
    rows = [[convert_cell(cell, column.unit) for cell, column in zip(row, columns, strict=True)] for row in table.rows]
    return ResultTable(columns, rows)


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_unsupported(cell: Cell) -> bool:
    return bool(cell.claim and cell.claim.verdict == "unsupported")


def format_value(cell: Cell, implied_unit: str = "") -> str:
    """Return the value of `cell` for display, with its unit unless that is `implied_unit`."""
    if cell.value is None:
        return _STATUS_TEXTS.get(cell.status, "")
    if isinstance(cell.value, bool):
        return "yes" if cell.value else "no"
    if isinstance(cell.value, str) or cell.status == "input":
        return str(cell.value)
    number = Decimal(str(cell.value))
    may_be_year = not cell.unit and cell.value in range(MAX_YEAR)
    text = f"{number:f}" if may_be_year else f"{number:,f}"
    return text if cell.unit == implied_unit else f"{text} {cell.unit}".strip()


def list_evidence(cell: Cell) -> list[Evidence]:
    """Return the evidence of the cell's values, and of the operands that they were computed from."""
    claims = [each.claim for each in (cell, *cell.alternatives) if each.claim]
    operands = [operand for claim in claims for derivation in claim.derivations for operand in derivation.operands]
    evidence_lists = [*(claim.evidence for claim in claims), *(operand.evidence for operand in operands)]
    return [evidence for evidence_list in evidence_lists for evidence in evidence_list]


def describe_cells(row_name: str, cells: Sequence[tuple[Column, Cell]]) -> str:
    """Return one line per cell with its sources' URIs, for memory and for a model that writes about the table."""

    def describe_value(cell: Cell) -> str:
        uris = (add_page_fragment(each.address, each.page) for each in list_evidence(cell) if each.address)
        warning = " (its source does not support this)" if is_unsupported(cell) else ""
        return format_value(cell) + "".join(f" ({uri})" for uri in dict.fromkeys(uris)) + warning

    lines = []
    for column, cell in cells:
        text = " or ".join(map(describe_value, cell.alternatives or [cell]))
        lines.append(f"- {row_name}, {column.name}: {CONFLICT_PREFIX * bool(cell.alternatives)}{text}")
    return "\n".join(lines)


def _round_number(number: Decimal) -> Decimal:
    return round(number, max(0, CONVERTED_DIGIT_COUNT - 1 - number.adjusted())) if number % 1 else number


def _format_number(number: Decimal) -> str:
    return f"{number.normalize():f}"


def _to_json_number(number: Decimal) -> int | float:
    return int(number) if number == int(number) else float(number)
