"""Normalizes the `rows` and `columns` settings of a table job to JSON values, which a run can store."""

import datetime
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

MAX_ROW_COUNT = 20_000
MAX_COLUMN_COUNT = 50
DEFAULT_NAME_COLUMN = "Name"
# A column ends at a separator outside parentheses and double quotes.
_COLUMN_PATTERN = re.compile(r'(?:"[^"]*"|[(（][^()（）]*[)）]|(?<=\d),(?=\d{3})|[^,;，、\n])+')
_COLUMN_TYPES = {bool: "boolean", int: "number", float: "number", Decimal: "number", datetime.date: "date"}


def normalize_rows(value: Any) -> Any:
    """Return a path unchanged, and names, mappings, Pydantic models or a DataFrame as records of strings."""
    if value is None or isinstance(value, str | Path):
        return value
    if hasattr(value, "to_dict") and hasattr(value, "columns"):
        value = value.to_dict("records")
    if isinstance(value, Mapping | bytes) or not isinstance(value, Iterable):
        raise ValueError("it should be a path, or a list of names or of records")
    records = [_normalize_record(item) for item in value]
    if not 1 <= len(records) <= MAX_ROW_COUNT:
        raise ValueError(f"it should have 1 to {MAX_ROW_COUNT:,} rows, and has {len(records):,}")
    return records


def normalize_columns(value: Any) -> Any:
    """Return a comma-separated string or a Pydantic model class as a list with one item per column."""
    if isinstance(value, type) and issubclass(value, BaseModel):
        value = [_describe_field(name, field) for name, field in value.model_fields.items()]
    elif isinstance(value, str):
        value = [text.strip() for text in _COLUMN_PATTERN.findall(value) if text.strip()]
        if not value:
            raise ValueError("it should name a column, as in: Headquarters, Staff (number)")
    if isinstance(value, list | tuple):
        if len(value) > MAX_COLUMN_COUNT:
            raise ValueError(f"it should have at most {MAX_COLUMN_COUNT} columns, and has {len(value)}")
        if not all(str(item.get("name", "") if isinstance(item, dict) else item).strip('" \t') for item in value):
            raise ValueError("each column should have a name")
    return value


def _normalize_record(item: Any) -> dict[str, str]:
    record = dict(item) if isinstance(item, Mapping | BaseModel) else {DEFAULT_NAME_COLUMN: item}
    return {str(name): "" if value is None or str(value) == "nan" else str(value) for name, value in record.items()}


def _describe_field(name: str, field: FieldInfo) -> dict[str, str]:
    annotation: Any = field.annotation
    if isinstance(annotation, UnionType):
        annotation = next(member for member in get_args(annotation) if member is not NoneType)
    options = get_args(annotation) if get_origin(annotation) is Literal else ()
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        options = tuple(member.value for member in annotation)
    descriptions = [field.description, options and f"One of: {', '.join(map(str, options))}"]
    return {
        "name": name,
        "type": _COLUMN_TYPES.get(annotation, "text"),
        "description": " ".join(text for text in descriptions if isinstance(text, str)),
    }
