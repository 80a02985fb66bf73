"""A report's tables as typed cells with their evidence: the input of the Excel and CSV writers."""

from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

from babyagi.errors import ExportError
from babyagi.export.blocks import Block, Paragraph, TableBlock, walk_blocks
from babyagi.export.labels import describe_derivation, describe_verdict, sanitize_text
from babyagi.export.values import TypedValue, Value, detect_decimal_separator, infer_column
from babyagi.reports import Cell, Claim, Column, Reference, Report, ResultTable

_STATUS_TEXTS = {"not_found": "not found", "conflicting": "sources disagree", "pending": "not researched yet"}


@dataclass(frozen=True)
class SheetCell:
    value: Value
    unit: str = ""
    warning: str = ""  # Why the value is absent or doubtful.
    note: str = ""  # The evidence.
    source_uris: list[str] = field(default_factory=list)  # A computation has its title here.


@dataclass(frozen=True)
class OutputSheet:
    name: str
    headers: list[str]
    rows: list[list[SheetCell]]


def create_sheets(report: Report, blocks: list[Block]) -> list[OutputSheet]:
    """Return the table job's result, or else each Markdown table in `blocks`.

    Raises:
        ExportError: The report has no table.
    """
    references = {reference.number: reference for reference in report.references}
    if report.table:
        return [_convert_result_table(report.table, references)]
    sheets, heading, separator = [], "", detect_decimal_separator(report.body)
    for block in walk_blocks(blocks):
        if isinstance(block, Paragraph) and block.heading_level:
            heading = _get_value_text(block)
        elif isinstance(block, TableBlock):
            sheets.append(_convert_markdown_table(heading, block, references, separator))
    if not sheets:
        raise ExportError("The report has no table to write as a spreadsheet.")
    return sheets


def _convert_result_table(table: ResultTable, references: dict[int, Reference]) -> OutputSheet:
    def convert_cell(cell: Cell, column: Column) -> SheetCell:
        notes = [_describe_claim(cell.claim, references)] if cell.claim else []
        warning, claims = _STATUS_TEXTS.get(cell.status, ""), [each.claim for each in (cell, *cell.alternatives)]
        values = [f"{each.value} {each.unit}".strip() for each in cell.alternatives]
        for value, claim in zip(values, claims[1:], strict=True):
            notes.append(f"{value}\n{_describe_claim(claim, references) if claim else ''}")
        if values:
            warning += f": {'; '.join(values)}"
        elif cell.claim and cell.value is not None and cell.claim.verdict in ("unsupported", "unverified"):
            warning = describe_verdict(cell.claim)
        uris = [
            _get_page_uri(each.address, each.page)
            for claim in claims
            if claim
            for each in claim.evidence
            if each.address
        ]
        unit = sanitize_text(cell.unit or column.unit)
        return SheetCell(_convert_value(cell, column), unit, sanitize_text(warning), "\n\n".join(notes), uris)

    rows = [[convert_cell(*pair) for pair in zip(row, table.columns, strict=True)] for row in table.rows]
    return OutputSheet("", [sanitize_text(column.name) for column in table.columns], rows)


def _convert_value(cell: Cell, column: Column) -> Value:
    if isinstance(cell.value, str):
        try:
            return date.fromisoformat(cell.value) if column.type == "date" else sanitize_text(cell.value)
        except ValueError:
            return sanitize_text(cell.value)  # A year or a month alone.
    if cell.value is None or isinstance(cell.value, bool):
        return cell.value
    number = Decimal(f"{cell.value:.15g}" if isinstance(cell.value, float) else cell.value)
    return number if number.is_finite() else str(cell.value)


def _convert_markdown_table(
    name: str, table: TableBlock, references: dict[int, Reference], separator: str
) -> OutputSheet:
    def convert_cell(cell: Paragraph, typed_value: TypedValue) -> SheetCell:
        citations = [(references[span.reference_number], span.claim) for span in cell.spans if span.reference_number]
        uris = list(
            filter(None, [*(each.address or each.title for each, _ in citations), *(span.url for span in cell.spans)])
        )
        notes = [
            _describe_claim(claim, references) if claim and claim.evidence else _describe_citation(reference)
            for reference, claim in citations
        ]
        warning = "; ".join(span.text[1:-1] for span in cell.spans if "warning" in span.styles)
        value = typed_value.value
        if value is None and uris:  # A column of citations alone.
            value = "; ".join(dict.fromkeys(uris))
        note = "\n\n".join(dict.fromkeys([*notes, *(span.url for span in cell.spans if span.url)]))
        return SheetCell(value, typed_value.unit, warning, note, uris)

    headers, columns = [_get_value_text(cell) for cell in table.rows[0]], []
    for index, header in enumerate(headers):
        cells = [row[index] for row in table.rows[1:]]
        values = infer_column(header, [_get_value_text(cell) for cell in cells], separator)
        columns.append(list(map(convert_cell, cells, values, strict=True)))
    return OutputSheet(name, headers, [list(row) for row in zip(*columns, strict=True)])


def _get_value_text(cell: Paragraph) -> str:
    spans = [span for span in cell.spans if span.reference_number is None and "warning" not in span.styles]
    return "".join(span.text for span in spans).strip()


def _get_page_uri(address: str, page: int | None) -> str:
    return f"{address}#page={page}" if page else address


def _describe_claim(claim: Claim, references: dict[int, Reference]) -> str:
    lines = [describe_verdict(claim)]
    for evidence in claim.evidence:
        reference = references.get(evidence.reference_number or 0)
        lines += [f"“{evidence.span}”"] if evidence.span else []
        lines += [f"[{reference.number}] {reference.title}".strip()] if reference else []
        lines.append(_get_page_uri(evidence.address, evidence.page) + " (read by OCR)" * evidence.is_ocr)
    return sanitize_text("\n".join([*lines, *map(describe_derivation, claim.derivations)]))


def _describe_citation(reference: Reference) -> str:
    origin = describe_derivation(reference.derivation) if reference.derivation else reference.address
    return sanitize_text(f"[{reference.number}] {reference.title}\n{origin}")
