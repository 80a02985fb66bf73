"""Interprets the user's column specifications, and completes them with the table planner's proposals."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import cast, get_args

from babyagi.chains.table.planning import ColumnProposal
from babyagi.errors import SettingsError
from babyagi.loop.table.units import is_known_unit
from babyagi.reports import Column, ColumnType
from babyagi.text import collapse_whitespace

_ANNOTATION_PATTERN = re.compile(r"(?P<name>.+?)\s*[(（](?P<annotation>[^()（）]+)[)）]")
_ANNOTATIONS_BY_TYPE: dict[ColumnType, tuple[str, ...]] = {
    "text": ("text", "string", "str"),
    "number": ("number", "numeric", "integer", "int", "float", "decimal", "count"),
    "boolean": ("yes/no", "y/n", "yesorno", "true/false", "boolean", "bool"),
    "date": ("date",),
}


@dataclass(frozen=True)
class ColumnSpec:
    """A column as the user wrote it. `type` is None if the planner is to choose it."""

    name: str
    type: ColumnType | None = None
    unit: str = ""
    description: str = ""

    def create_column(self, proposal: ColumnProposal | None = None) -> Column:
        column_type = self.type or (proposal.type if proposal else "text")
        unit = self.unit or (proposal.unit if proposal and column_type == "number" else "")
        return Column(self.name, column_type, unit, description=self.description)


def parse_columns(items: Sequence[str | dict[str, str]]) -> list[ColumnSpec]:
    """Parse the `columns` setting. A repeat is dropped, and columns that differ only in annotation keep it."""
    items_by_spec = {_parse_text(item) if isinstance(item, str) else _parse_fields(item): item for item in items}
    name_counts = Counter(get_column_key(spec.name) for spec in items_by_spec)
    specs: dict[str, ColumnSpec] = {}
    for spec, item in items_by_spec.items():
        is_ambiguous = name_counts[get_column_key(spec.name)] > 1 and isinstance(item, str)
        unique_spec = replace(spec, name=collapse_whitespace(str(item))) if is_ambiguous else spec
        specs.setdefault(get_column_key(unique_spec.name), unique_spec)
    return list(specs.values())


def get_column_key(name: str) -> str:
    return collapse_whitespace(name).casefold()


def find_proposal(name: str, proposals: Iterable[ColumnProposal]) -> ColumnProposal | None:
    """Return the proposal for the column `name`, which the model may have written with an annotation."""
    proposals_by_key = {get_column_key(_parse_text(proposal.name).name): proposal for proposal in proposals}
    proposals_by_key |= {get_column_key(proposal.name): proposal for proposal in proposals}
    return proposals_by_key.get(get_column_key(name))


def merge_columns(columns: Sequence[Column], new_columns: Iterable[Column]) -> list[Column]:
    """Append `new_columns`. One named like an input column takes its position, so that only its blanks are filled."""
    columns_by_key = {get_column_key(column.name): column for column in columns}
    if len(columns_by_key) < len(columns):  # Input names that differ only in case are distinct columns.
        columns_by_key = {column.name: column for column in columns}
    for column in new_columns:
        key = column.name if column.name in columns_by_key else get_column_key(column.name)
        existing_column = columns_by_key.setdefault(key, column)
        if existing_column.is_input:
            columns_by_key[key] = replace(column, name=existing_column.name)
    return list(columns_by_key.values())


def _parse_text(text: str) -> ColumnSpec:
    text = collapse_whitespace(text)
    name, annotation = match.groups() if (match := _ANNOTATION_PATTERN.fullmatch(text)) else (text, "")
    name = name.removeprefix('"').removesuffix('"') if name.startswith('"') else name
    type_text, _, unit = (part.strip() for part in annotation.partition(","))
    for column_type, annotations in _ANNOTATIONS_BY_TYPE.items():
        if type_text.casefold().replace(" ", "") in annotations and (not unit or column_type == "number"):
            return ColumnSpec(name, column_type, unit)
    if is_known_unit(unit := annotation.strip().removeprefix("in ")):
        return ColumnSpec(name, "number", unit)
    return ColumnSpec(text if annotation else name)  # The parentheses are part of the question, as in "Sales (2023)".


def _parse_fields(fields: dict[str, str]) -> ColumnSpec:
    column_type = fields.get("type")
    if fields.keys() - {"name", "type", "unit", "description"} or column_type not in (
        None,
        *get_args(ColumnType.__value__),
    ):
        raise SettingsError(
            f"The column {fields['name']!r} is invalid: its keys are name, unit, description and type, "
            "which is text, number, boolean or date."
        )
    unit = fields.get("unit", "")
    column_type = column_type or ("number" if unit else None)
    return ColumnSpec(fields["name"], cast(ColumnType | None, column_type), unit, fields.get("description", ""))
