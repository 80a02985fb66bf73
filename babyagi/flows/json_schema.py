"""Parsing of a model's reply and its validation against a JSON Schema."""

import json
import re
from collections.abc import Iterator
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from babyagi.events import Json
from babyagi.models.parsing import extract_json
from babyagi.text import truncate_to_tokens

MAX_REPORTED_ERROR_COUNT = 5


def check_schema(schema: Json) -> None:
    try:
        validator_for(schema, Draft202012Validator).check_schema(schema)
        resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
        for reference in _iter_references(schema):
            resolver.lookup(reference)
    except SchemaError as error:
        raise ValueError(f"it is not a valid JSON Schema: at {error.json_path}, {error.message}") from None
    except Unresolvable as error:
        raise ValueError(f"$ref {error.ref} is not inside this schema: put it under $defs") from None


def _iter_references(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and isinstance(value.get("$ref"), str):
        yield value["$ref"]
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _iter_references(child)


def parse_and_validate(text: str, schema: Json) -> Any:
    """Return the JSON value in `text`. Raise ValueError if there is none or it violates `schema`."""
    value = _extract_json_value(text)
    validator_class = validator_for(schema, Draft202012Validator)
    errors = list(
        validator_class(schema, registry=Registry(), format_checker=validator_class.FORMAT_CHECKER).iter_errors(value)
    )
    if errors:
        reasons = (
            f"at {error.json_path}, {truncate_to_tokens(error.message, 100)}"
            for error in errors[:MAX_REPORTED_ERROR_COUNT]
        )
        raise ValueError(f"its JSON does not fit the schema: {'; '.join(reasons)}")
    return value


def _extract_json_value(text: str) -> Any:
    code_fence = re.search(r"(?s)```\w*\n(.*)```", text)
    for candidate in (text, code_fence[1] if code_fence else text[max(0, text.find("[")) : text.rfind("]") + 1]):
        # Accept an array embedded in prose only if it is not nested in an object.
        if candidate is text or code_fence or not 0 <= text.find("{") < text.find("["):
            try:
                return json.loads(candidate, strict=False)
            except json.JSONDecodeError:
                continue
    return extract_json(text)
