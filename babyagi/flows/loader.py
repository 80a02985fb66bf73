"""Reading flow definition files. No code in them is executed."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

import yaml

from babyagi.errors import SettingsError
from babyagi.events import Json
from babyagi.flows.diagnostics import DefinitionOrigin, Location
from babyagi.settings import read_user_text_file

FLOW_FILE_SUFFIXES = (".yaml", ".yml", ".toml", ".json")
BYTES_PER_MEGABYTE = 1_000_000
MAX_FLOW_FILE_BYTES = BYTES_PER_MEGABYTE
MAX_YAML_NODE_COUNT = 100_000
MAX_YAML_DEPTH = 60
_YAML_SCALAR_PATTERNS = {
    "bool": "true|True|TRUE|false|False|FALSE",
    "null": "~|null|Null|NULL|",
    "int": "-?(0|[1-9][0-9]*)",
    "float": r"-?(0|[1-9][0-9]*)\.[0-9]+",
    "merge": "<<",
}

# Each entry: a regex for the line with the syntax error, the file suffixes it applies to, and the hint to print.
_SYNTAX_HINTS = [
    (r"^```", FLOW_FILE_SUFFIXES, "Remove the ``` lines."),
    (r"\xa0", FLOW_FILE_SUFFIXES, "Replace its no-break spaces with plain ones."),
    (r"\t", (".yaml", ".yml"), "Use spaces, not tabs."),
    (r"[:-] +\{[{%]|: .*: ", (".yaml", ".yml"), "Put quotes around text that starts with { or holds a colon."),
    (r"^\s*(//|/\*|#)", (".json",), "JSON takes no comments."),
]


class _YamlLoader(yaml.SafeLoader):
    """Unlike YAML 1.1, loads `no`, `12:30`, `007` and dates as strings."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        None: [
            (f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{pattern})$"))
            for tag, pattern in _YAML_SCALAR_PATTERNS.items()
        ]
    }


def check_file_size(path: Path, max_bytes: int) -> None:
    if path.is_file() and path.stat().st_size > max_bytes:
        raise SettingsError(f"{path} is larger than {max_bytes // BYTES_PER_MEGABYTE} MB: split it.")


def read_definitions(path: Path) -> tuple[Any, DefinitionOrigin]:
    if (suffix := path.suffix.lower()) not in FLOW_FILE_SUFFIXES:
        raise SettingsError(f"{path} is not a flow file: its name should end in {', '.join(FLOW_FILE_SUFFIXES)}.")
    check_file_size(path, MAX_FLOW_FILE_BYTES)
    text = read_user_text_file(path)
    try:
        if suffix == ".toml":
            return tomllib.loads(text), DefinitionOrigin(str(path))
        if suffix == ".json":
            return json.loads(text, object_pairs_hook=reject_duplicate_keys), DefinitionOrigin(str(path))
        return _read_yaml(text, path)
    except yaml.MarkedYAMLError as error:
        line_number = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = _get_syntax_hint(text, line_number, suffix) or "Check its indentation and quotes."
        raise SettingsError(f"{path}, line {line_number}, is not valid YAML: {error.problem}. {hint}") from None
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        hint = (
            _get_syntax_hint(text, int(line_match[1]), suffix)
            if (line_match := re.search(r"line (\d+)", str(error)))
            else ""
        )
        if "trailing comma" in str(error):  # `json` reports the line of the comma, which may not have the bracket.
            hint = "JSON does not allow a comma before a closing bracket: remove it."
        raise SettingsError(f"{path} is not valid {suffix[1:].upper()}: {error}. {hint}".strip()) from None


def reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> Json:
    result: Json = {}
    for key, value in pairs:
        if key in result:
            raise ValueError(f"{key!r} stands twice in one object")
        result[key] = value
    return result


def _read_yaml(text: str, path: Path) -> tuple[Any, DefinitionOrigin]:
    loader = _YamlLoader(text)
    line_numbers = dict[Location, int]()

    def record_line_numbers(node: yaml.Node, location: Location, line_number: int) -> None:
        if location in line_numbers:
            raise SettingsError(
                f"{path}, line {line_number}: {location[-1]!r} is already on line {line_numbers[location]}: remove one."
            )
        line_numbers[location] = line_number
        if len(line_numbers) > MAX_YAML_NODE_COUNT or len(location) > MAX_YAML_DEPTH:
            raise ValueError("it is nested too deeply, or its aliases repeat too much")
        if isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                record_line_numbers(value, (*location, str(key.value)), key.start_mark.line + 1)
        elif isinstance(node, yaml.SequenceNode):
            for index, value in enumerate(node.value):
                record_line_numbers(value, (*location, index), value.start_mark.line + 1)

    if (root := loader.get_single_node()) is None:
        return {}, DefinitionOrigin(str(path))
    record_line_numbers(root, (), 1)
    return loader.construct_document(root), DefinitionOrigin(str(path), line_numbers)


def _get_syntax_hint(text: str, line_number: int, suffix: str) -> str:
    line = "".join(text.split("\n")[line_number - 1 : line_number])
    return next(
        (hint for pattern, suffixes, hint in _SYNTAX_HINTS if suffix in suffixes and re.search(pattern, line)), ""
    )
