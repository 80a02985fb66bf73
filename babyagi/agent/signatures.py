"""Tools as Python functions for model-written programs: signatures, argument binding and return values."""

import builtins
import json
import keyword
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import wraps
from typing import Any, get_type_hints

from langchain_core.tools import BaseTool, StructuredTool, Tool
from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from babyagi.agent.tool_result import ToolResult
from babyagi.errors import ToolError
from babyagi.events import Json
from babyagi.text import collapse_whitespace, to_json

VALUE_ARTIFACT_KEY = "value"  # This artifact entry is returned to programs instead of the result text.
PYTHON_TYPE_NAMES = {
    "string": "str",
    "integer": "int",
    "number": "float",
    "boolean": "bool",
    "null": "None",
    "object": "dict",
}


def assign_identifiers(names: Iterable[str]) -> dict[str, str]:
    """Map a unique Python identifier, neither a keyword nor a builtin, to each of the tool `names`."""
    names_by_identifier: dict[str, str] = {}
    for name in names:
        identifier = re.sub(r"\W|^(?=\d)", "_", name)
        while keyword.iskeyword(identifier) or hasattr(builtins, identifier) or identifier in names_by_identifier:
            identifier += "_"
        names_by_identifier[identifier] = name
    return names_by_identifier


def format_signature(identifier: str, function: Json) -> str:
    """Return the Python signature and description of the OpenAI function description `function`."""
    schema = function.get("parameters", {})
    parameters = []
    descriptions = [function.get("description", "")]
    for name, value_schema in schema.get("properties", {}).items():
        default_suffix = f" = {value_schema['default']!r}" if "default" in value_schema else " = ..."
        default = "" if name in schema.get("required", ()) else default_suffix
        parameters.append(f"{name}: {format_type(value_schema, schema)}{default}")
        descriptions += [f"{name}: {value_schema['description']}"] if "description" in value_schema else []
    return f"{identifier}({', '.join(parameters)})\n    {collapse_whitespace(' '.join(descriptions))}"


def format_type(value_schema: Any, root_schema: Json, depth: int = 0) -> str:
    """Return a JSON schema as a Python type expression."""

    def format_subschema(subschema: Any) -> str:
        return format_type(subschema, root_schema, depth + 1)

    match value_schema if depth < 8 else None:
        case {"$ref": str(reference)}:
            return format_subschema(root_schema.get("$defs", {}).get(reference.rpartition("/")[2]))
        case {"enum": choices}:
            return " | ".join(map(repr, choices))
        case {"anyOf": options} | {"oneOf": options}:
            return " | ".join(map(format_subschema, options))
        case {"properties": fields} if fields:
            return "{" + ", ".join(f"{name!r}: {format_subschema(field)}" for name, field in fields.items()) + "}"
        case {"type": "array"}:
            return f"list[{format_subschema(value_schema.get('items'))}]"
        case {"type": list(json_types)}:
            return " | ".join(format_subschema(value_schema | {"type": json_type}) for json_type in json_types)
        case {"type": json_type} if json_type in PYTHON_TYPE_NAMES:
            return PYTHON_TYPE_NAMES[json_type]
    return "Any"


def bind_arguments(function: Json, positional_arguments: Sequence[Any], keyword_arguments: Json) -> Json:
    """Return the arguments by name. An optional argument that is None is omitted unless its schema accepts null."""
    schema = function.get("parameters", {})
    properties = schema.get("properties", {})
    if len(positional_arguments) > len(properties):
        raise ToolError(f"{function['name']} takes at most {len(properties)} arguments.")
    arguments = dict(zip(properties, positional_arguments, strict=False))
    for name in keyword_arguments:
        if name in arguments or (name not in properties and properties and not schema.get("additionalProperties")):
            raise ToolError(f"{function['name']} got {name} twice, or has no such argument.")

    def is_omitted(name: str, value: Any) -> bool:
        is_optional = name in properties and name not in schema.get("required", ())
        return value is None and is_optional and "None" not in format_type(properties[name], schema)

    return {name: value for name, value in (arguments | keyword_arguments).items() if not is_omitted(name, value)}


def capture_return_value(tool: BaseTool) -> BaseTool:
    """Return `tool` with its function's return value in the artifact, and its return type in the description."""
    if not isinstance(tool, StructuredTool | Tool) or tool.response_format != "content":
        return tool
    sync_function = tool.func
    coroutine = tool.coroutine
    changes: Json = {"response_format": "content_and_artifact"}
    if sync_function:
        changes["func"] = wraps(sync_function)(
            lambda *args, **kwargs: _attach_value_artifact(sync_function(*args, **kwargs))
        )
    if coroutine:

        @wraps(coroutine)
        async def call_async_function(*args: Any, **kwargs: Any) -> Any:
            return _attach_value_artifact(await coroutine(*args, **kwargs))

        changes["coroutine"] = call_async_function
    return tool.model_copy(
        update=changes | {"description": tool.description + _describe_return_type(sync_function or coroutine)}
    )


def _attach_value_artifact(output: Any) -> tuple[Any, Json]:
    with suppress(ValueError):
        return output, {VALUE_ARTIFACT_KEY: to_jsonable_python(output, fallback=str)}
    return output, {}


def _describe_return_type(function: Callable[..., Any] | None) -> str:
    with suppress(Exception):  # The return annotation is missing or has no JSON schema.
        schema = TypeAdapter(get_type_hints(function)["return"]).json_schema(mode="serialization")
        return f" Returns {format_type(schema, schema)}."
    return ""


def get_return_value(result: ToolResult) -> Any:
    """Return the value that a program receives for `result`, or raise ToolError if the call failed."""
    if result["failed"]:
        raise ToolError(result["error"])
    value = result["text"] if "images" in result else result["artifact"].get(VALUE_ARTIFACT_KEY, result["text"])
    return json.loads(to_json(value).encode(errors="replace"))  # Monty rejects lone surrogates.
