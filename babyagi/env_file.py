"""Parses .env with python-dotenv, and corrects two of its rules that silently alter values."""

import io
import re
from collections.abc import Collection

from dotenv.parser import Binding, parse_stream

from babyagi.errors import SettingsError

PROSE_VARIABLES = ("OBJECTIVE", "INITIAL_TASK", "FIRST_TASK")
PATH_VARIABLES = ("BABYAGI_HOME", "BABYAGI_WORKSPACE")
_PROSE_COMMENT = re.compile(r"\s#+(?=\s|$)(?!\s*\d)")  # Not "#1", "# 1" or "#python".
_PATH_COMMENT = re.compile(r"\s#(?!\d)")  # Not "Project #1".
_QUOTED_VALUE = re.compile(r"""(["'])((?:\\.|(?!\1)[^\\])*)\1""", re.DOTALL)
_ESCAPED_BACKSLASH_OR_QUOTE = re.compile(r"""\\[\\"']""")
_DRIVE_PREFIX = re.compile(r"\b[C-Zc-z]:\\")


def parse_env_file(text: str, setting_variables: Collection[str]) -> dict[str, str]:
    """Return the variables that `text` defines, each also under its upper-case name, as other loaders ignore case.

    Args:
        text: The content of a .env file.
        setting_variables: The variables of `Settings`. Except for prose, none takes control characters.

    Raises:
        SettingsError: A line is not NAME=value.
    """
    values = {}
    for binding in parse_stream(io.StringIO(text)):
        if binding.error:
            source = binding.original.string
            line_number = binding.original.line + source.removesuffix(source.lstrip()).count("\n")
            raise SettingsError(
                f"Line {line_number} of .env is not NAME=value: check its quotes. "
                "A quoted value cannot end in a backslash."
            )
        if binding.key:
            values[binding.key] = _get_value(binding, binding.key.upper(), setting_variables)
    return {name.upper(): value for name, value in values.items()} | values


def _get_value(binding: Binding, name: str, setting_variables: Collection[str]) -> str:
    if binding.value is None:
        return ""
    raw_value = binding.original.string.partition("=")[2]
    if match := _QUOTED_VALUE.match(raw_value.lstrip()):
        has_other_escapes = "\\" in _ESCAPED_BACKSLASH_OR_QUOTE.sub("", match[2])
        is_single_line_setting = name in setting_variables and name not in PROSE_VARIABLES
        if has_other_escapes and (is_single_line_setting or _DRIVE_PREFIX.search(match[2])):
            return match[2].replace(f"\\{match[1]}", match[1])
    elif name in PROSE_VARIABLES:
        return _PROSE_COMMENT.split(raw_value, maxsplit=1)[0].strip()
    elif name in PATH_VARIABLES:
        return _PATH_COMMENT.split(raw_value, maxsplit=1)[0].strip()
    return binding.value
